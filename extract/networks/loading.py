"""Find the kind of a network from the way in which it is named, and load it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from importlib import import_module

from ..data.trees import TreeFunction
from ..support.errors import RoleRulesError
from .checked import CheckedNetwork, Network
from .kind import NetworkKind, NetworkRequest
from .site import ALL, INPUT_MARK, OWN_SITE, Site

# Modules of `kinds/`, in the order in which they are asked. `factory` takes all that is left.
KINDS = ("bundled", "pretrained", "trained", "factory")


def kind_of(reference: str | None) -> NetworkKind:
    kinds: Iterator[NetworkKind] = (import_module(f".kinds.{n}", __package__).KIND for n in KINDS)
    return next(kind for kind in kinds if kind.claims(reference or ""))


def load_network(
    reference: str | Network,
    device: str = "cpu",
    site: Site = OWN_SITE,
    tree_for: Callable[[str], TreeFunction | None] = lambda task: None,
) -> CheckedNetwork:
    if not isinstance(reference, str):
        return CheckedNetwork(reference, f"the {type(reference).__name__}")
    require_device(device)
    return kind_of(reference).load(NetworkRequest(reference, device, site, tree_for))


def require_device(device: str) -> None:
    if device != "cpu":
        import torch

        try:
            torch.zeros(1, device=device).cpu()
        except (RuntimeError, AssertionError, ImportError) as error:
            cause = str(error).splitlines()[0]
            raise RoleRulesError(f"torch cannot use the device {device!r}: {cause}") from None


def require_site(reference: str | None, site: Site) -> None:
    """Refuse options that do not go together, before anything is loaded."""
    if site != OWN_SITE and not kind_of(reference).has_sites:
        raise RoleRulesError(
            "--layer, --at, --prompt, --blocks, --precision and --pooling are for "
            "--network hf:NAME, or a model's folder"
        )
    if site.at is not None and site.pooling is not None:
        raise RoleRulesError("give --at to patch tokens in place, or --pooling, but not both")
    if site.at is None and (site.layer == ALL or site.blocks is not None):
        raise RoleRulesError("--layer all and --blocks need --at all, last or first")
    if site.prompt is not None and site.prompt.count(INPUT_MARK) != 1:
        raise RoleRulesError(f"--prompt must hold {INPUT_MARK} once, where the input goes")
