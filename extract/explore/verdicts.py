"""The sentences in which the page says what a trial showed, or why it cannot tell."""

from typing import Any

from ..runs.causal.outcome import Outcome

Vector = dict[str, Any]  # Its `name` and `values`, and its `output` or else `why` it has none.


def outcome_of(
    vector: Vector, real: Vector, correct: str | None, unedited: str | None = None
) -> Outcome | None:
    """Judge a vector's output by the `correct` one or the `real` encoding's, if it has one."""
    output = vector["output"]
    return None if output is None else Outcome(output, correct, real["output"], unedited)


def on_trial(trial: str, vector: Vector, outcome: Outcome | None) -> str:
    if outcome is None:
        return f"{trial} cannot be tested, because {vector['why']}."
    return outcome.sentence(trial)


def on_input(real: Vector, correct: str | None) -> str:
    """State the correct output, unless it is shown as the network's, and any doubt about it."""
    said = []
    if correct not in (None, real["output"]):
        said.append(f"The correct output is {correct or '(nothing)'}.")
    if outcome := outcome_of(real, real, correct):
        said += outcome.caveats()
    return " ".join(said)


def on_analogy(d: str, total: Vector, outcome: Outcome | None) -> str:
    """Say whether a − b + c, which is `total`, gives the output of `d`. An empty d is none."""
    if total["output"] is None:
        return f"The analogy cannot be tested, because {total['why']}."
    if not d or outcome is None:
        return "The page found no d for which the analogy holds. Give your own to test it."
    if outcome.needs_no_edit:
        said = f"The analogy holds for d = “{d}”, but only as a or c alone gives its output."
    elif outcome.succeeded:
        said = f"The analogy holds for d = “{d}”: a − b + c gives {outcome.standard}."
    elif outcome.is_networks_mistake:
        said = f"For d = “{d}”, a − b + c gives the same wrong output as the network."
    else:
        said = f"The analogy fails for d = “{d}”: a − b + c does not give {outcome.standard}."
    return " ".join([said, *outcome.caveats("d")])


def on_bindings(scheme: str, *, has_d: bool, cancel: bool) -> str:
    """Say what the scheme predicts of an analogy, whatever the network does."""
    if not has_d:
        return f"Under {scheme}, these bindings are left over from a − b + c:"
    if cancel:
        return f"Under {scheme} the bindings cancel exactly, so it predicts the analogy."
    return (
        f"Under {scheme} the bindings do not cancel, so it does not predict the analogy. "
        "Left over from a − b + c − d:"
    )
