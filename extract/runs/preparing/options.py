"""Refuse an option that cannot apply to a run, so that none is silently ignored."""

from ...data.splits import SPLITS
from ...networks.checked import CheckedNetwork
from ...networks.loading import kind_of
from ...support.errors import RoleRulesError
from ..settings import FROM_PYTHON, Settings, flag_of

_FOR_FILES = ("format", "input_column", "output_column")
_FOR_ROLE = ("recipe", "restarts", "role_steps", "style", "error_budget")


def require_applicable(settings: Settings) -> None:
    """Refuse the options that the settings alone rule out, before anything is read."""
    given = {getattr(settings, key) for key in (*SPLITS, "encodings")} - {None}
    if not given:
        _refuse(settings, ("lowercase", "skip_unparsed"), "your own inputs, such as --train FILE")
    if given <= {FROM_PYTHON}:
        _refuse(settings, _FOR_FILES, "a file of inputs, such as --train FILE")
    if settings.no_role:
        _refuse(settings, _FOR_ROLE, "ROLE, which this run does not train")
    if kind_of(settings.network).has_sites and settings.at is None:
        # A user who names a pooling expects no patching, and wants the interpreter for features.
        keys = ("budget",) if settings.pooling else ("budget", "interpreter")
        why = "Without it the model's states are pooled, and nothing is patched or decoded"
        _refuse(settings, keys, f"--at all, last or first. {why}")


def require_applicable_to(
    settings: Settings, network: CheckedNetwork | None, *, has_interpreter: bool, is_hosted: bool
) -> None:
    """Refuse the options that this network, or a state for each word, rules out."""
    if network is None or not network.can_decode:
        keys = ("budget",) if has_interpreter else ("budget", "swappable")
        _refuse(settings, keys, "a --network that can decode")
    if is_hosted:
        _refuse(settings, (*_FOR_ROLE, "one_word_per_role"), "one state for each input")


def _refuse(settings: Settings, keys: tuple[str, ...], missing: str) -> None:
    """Stop if any of these options was given, and say that it needs what is `missing`."""
    for key in keys:
        if getattr(settings, key) != Settings.model_fields[key].default:
            raise RoleRulesError(f"{flag_of(key)} needs {missing}.")
