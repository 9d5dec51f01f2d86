"""Find the kind of a network from the way in which it is named, and load it."""

from ..support.discovery import modules_in
from ..support.errors import RoleRulesError
from . import kinds
from .checked import CheckedNetwork, Network
from .kinds import NetworkKind, factory
from .site import ALL, AUTO, EACH, INPUT_MARK, Setup

_KINDS: list[NetworkKind] = [module.KIND for module in modules_in(kinds.__name__)]


def kind_of(reference: str | None) -> NetworkKind:
    """Find the kind of a `--network` value, or else `factory`, whose errors say what to write."""
    return next((kind for kind in _KINDS if kind.matches(reference or "")), factory.KIND)


def load_network(
    reference: str | Network, device: str = "cpu", setup: Setup | None = None
) -> CheckedNetwork:
    if not isinstance(reference, str):
        return CheckedNetwork(reference, f"the {type(reference).__name__}")
    if device == AUTO:
        raise RoleRulesError("--device auto is for maps. Name a device, such as cpu or cuda.")
    require_device(device)
    return kind_of(reference).load(reference, device, setup or Setup())


def require_device(device: str) -> None:
    if device not in ("cpu", AUTO):
        import torch

        try:
            torch.zeros(1, device=device).cpu()
        except (RuntimeError, AssertionError, ImportError) as error:
            cause, *_ = str(error).splitlines()[0].split(". ")  # The rest is for its developers.
            raise RoleRulesError(f"torch cannot use the device {device!r}: {cause}") from None


def require_valid_setup(reference: str | None, setup: Setup) -> None:
    """Refuse options that do not go together, before anything is loaded."""
    if setup != Setup() and not kind_of(reference).has_sites:
        raise RoleRulesError(
            "--layer, --at, --prompt, --blocks, --precision and --pooling are for "
            "--network hf:NAME, or a model's folder"
        )
    if setup.site.position == EACH:
        raise RoleRulesError("--at each makes a map, so it is for `rolerules layers`")
    if setup.site.position is not None and setup.pooling is not None:
        raise RoleRulesError("give --at to patch tokens in place, or --pooling, but not both")
    if setup.site.position is None and (setup.site.layer == ALL or setup.blocks is not None):
        raise RoleRulesError("--layer all and --blocks need --at all, last or first")
    if setup.prompt is not None and setup.prompt.count(INPUT_MARK) != 1:
        raise RoleRulesError(f"--prompt must hold {INPUT_MARK} once, where the input goes")
