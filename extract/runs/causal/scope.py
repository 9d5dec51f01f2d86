"""For which kinds of edit and of input a scheme is supported, and for which it is not."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

from ...support.wording import counted, listed, percent
from .results import ALL_INPUTS, MIN_TRIALS, SUPPORTED, Audit, Part, TrialScores

COMPETENT = 0.5  # Where the true encoding scores under this, the network cannot do the task.
_NAMED = 3  # The most kinds of input that a sentence names. The audit's table has the rest.


class Scope(NamedTuple):
    """What a scheme is and is not supported for, in phrases such as "adding a word (65%)"."""

    supported: list[str]
    short: list[str]  # Clearly short of support.
    unsure: list[str]  # Neither supported nor clearly short of it.
    untested: list[str]

    @property
    def sentences(self) -> list[str]:
        """A sentence for each of the four lists, or "" for an empty one."""
        too_few = "Too few trials, or too few that the true encoding passes, to judge"
        return [
            _sentence("Supported for", self.supported, "and"),
            _sentence("Not for" if self.supported else "Not supported for", self.short, "or"),
            _sentence(too_few, self.unsure, "or"),
            _sentence("Not tested:", self.untested, "and"),
        ]


def _sentence(start: str, phrases: list[str], conjunction: str) -> str:
    return f"{start} {listed(phrases, conjunction)}." if phrases else ""


def part_of(figure: TrialScores) -> Part:
    """Return a kind of trial's score and ceiling, under a name that fits in a sentence."""
    name = f"swapping {counted(figure.swaps, 'word')}" if figure.swaps else _gerund(figure.name)
    return Part(name, figure.score, figure.ceiling)


def _part_with_goal(figure: TrialScores, audit: Audit) -> Part:
    """Return the part, with the ceiling of one swap as the least score that it is measured against.

    A low ceiling of its own excuses a low score only if surgery gives the network's own outputs.
    """
    if figure is audit.substitution or figure.agreement.high >= SUPPORTED:
        return part_of(figure)
    return part_of(figure)._replace(least_goal=audit.swaps[0].ceiling)


def _gerund(kind: str) -> str:
    """Turn "add a word" into "adding a word"."""
    verb, _, rest = kind.partition(" ")
    return f"{verb.removesuffix('e')}ing {rest}" if rest else verb


def _is_supported(part: Part) -> bool:
    return part.ceiling >= COMPETENT and part.share_of_goal >= SUPPORTED


def _with_score(part: Part) -> str:
    """Write a part's name and score, with its count if that is small, and its ceiling if low."""
    score = percent(part.score.value, 0)
    if part.score.count < MIN_TRIALS:
        score += f" of {counted(part.score.count, 'trial')}"
    if part.ceiling < SUPPORTED:
        score += f"; the true encoding {percent(part.ceiling, 0)}"
        if part.goal > part.ceiling:
            score += ", which is no excuse, as their outputs often differ"
    return f"{part.name} ({score})"


def scope_of(audit: Audit) -> Scope:
    """Sort the kinds of trial and of input by whether the scheme is supported for them."""
    tested = {figure.name for figure in audit.figures}
    # Chains, whose names start with their length, are not listed as untested.
    left_out = [kind.name for kind in audit.left_out if not kind.name[0].isdecimal()]
    scope = Scope([], [], [], untested=[_gerund(name) for name in left_out if name not in tested])
    for family, figures in (
        ("substitution", [audit.substitution] if audit.substitution else []),
        ("swapping words", audit.swaps),
        ("edits of repeated words", audit.repeats),
        ("changes of structure", audit.structural),
    ):
        parts = [_part_with_goal(figure, audit) for figure in figures]
        supported = [part.name for part in parts if _is_supported(part)]
        short = [part for part in parts if part.falls_short]
        unsure = [part for part in parts if not _is_supported(part) and not part.falls_short]
        has_untested = figures is audit.structural and bool(scope.untested)
        if parts and len(supported) == len(parts) and not has_untested:
            supported = [family]
        elif figures is audit.swaps:  # Name the longest chain up to which all are supported.
            unbroken = len(list(takewhile(_is_supported, parts)))
            longest = figures[unbroken - 1].swaps if unbroken else None
            supported = [f"swapping up to {counted(longest, 'word')}"] if longest else []
        if figures is audit.swaps:  # Name only the shortest chain that fails, or else is unsure.
            short = short[:1]
            unsure = [] if short else unsure[:1]
        scope.supported.extend(supported)
        scope.short.extend(map(_with_score, short))
        scope.unsure.extend(map(_with_score, unsure))
    if short_inputs := list(_kinds_of_input(audit, lambda part: part.falls_short)):
        scope.short.extend(short_inputs)
    else:
        scope.unsure.extend(_kinds_of_input(audit, lambda p: p.score.value < SUPPORTED * p.goal))
    return scope


def _kinds_of_input(audit: Audit, is_weak: Callable[[Part], bool]) -> Iterator[str]:
    """Yield a phrase for each of the weakest kinds of input, and one that counts the rest."""
    # Skip a kind of trial that falls short overall, since that is reported already.
    wholes = {"substitution": audit.substitution, "surgery": audit.swaps[0]}
    passed = {trial for trial, whole in wholes.items() if whole and not part_of(whole).falls_short}
    weak = []
    for kind in audit.by_input:
        parts = [
            part._replace(name=f"{trial} on {kind.name}")
            for trial, part in kind.parts.items()
            if trial in passed and is_weak(part)
        ]
        if parts and kind.name != ALL_INPUTS:
            weak.append(min(parts, key=lambda part: part.score.value))
    yield from map(_with_score, sorted(weak, key=lambda part: part.score.value)[:_NAMED])
    if len(weak) > _NAMED:
        yield f"{counted(len(weak) - _NAMED, 'more kind')} of input"
