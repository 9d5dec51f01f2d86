"""For which kinds of edit and of input a scheme is supported, and for which it is not."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

from ...support.wording import counted, listed, percent
from .results import ALL_INPUTS, MIN_TRIALS, SUPPORTED, TRUE_ENCODING, Audit, Part, TrialScores

COMPETENT = 0.5  # The network's own accuracy.
_NAMED = 3  # Kinds of input. The audit's table has the rest.


class Scope(NamedTuple):
    """Each is a list of phrases, such as "adding a word (65%)"."""

    supported: list[str]
    short: list[str]
    unsure: list[str]
    untested: list[str]

    @property
    def sentences(self) -> list[str]:
        """One for each list, empty where that is."""
        starts = (
            ("Supported for", "and"),
            ("Not for" if self.supported else "Not supported for", "or"),
            ("Too few trials, or too few that the true encoding passes, to judge", "or"),
            ("Not tested:", "and"),
        )
        pairs = zip(starts, self, strict=True)
        return [f"{start} {listed(some, last)}." if some else "" for (start, last), some in pairs]


def part_of(figure: TrialScores) -> Part:
    name = f"swapping {counted(figure.swaps, 'word')}" if figure.swaps else _doing(figure.name)
    return Part(name, figure.score, figure.controls[TRUE_ENCODING].value)


def _judged(figure: TrialScores, audit: Audit) -> Part:
    """The network's own errors on a kind of edit excuse a scheme only if it makes the same ones.

    Otherwise the scheme is held to the ceiling of one swap.
    """
    if figure is audit.substitution or figure.agreement.high >= SUPPORTED:
        return part_of(figure)
    return part_of(figure)._replace(least_goal=part_of(audit.swaps[0]).ceiling)


def _doing(kind: str) -> str:
    """From "add a word" to "adding a word"."""
    verb, _, rest = kind.partition(" ")
    return f"{verb.removesuffix('e')}ing {rest}" if rest else verb


def _holds(part: Part) -> bool:
    return part.ceiling >= COMPETENT and part.of_goal >= SUPPORTED


def _scored(part: Part) -> str:
    own = f"; the true encoding {percent(part.ceiling, 0)}" * (part.ceiling < SUPPORTED)
    few = f" of {counted(part.score.count, 'trial')}" * (part.score.count < MIN_TRIALS)
    return f"{part.name} ({percent(part.score.value, 0)}{few}{own})"


def scope_of(audit: Audit) -> Scope:
    scope, tested = Scope([], [], [], []), {figure.name for figure in audit.figures}
    scope.untested.extend(
        _doing(kind.name)
        for kind in audit.left_out
        if kind.name not in tested and not kind.name[0].isdecimal()
    )
    for name, figures in (
        ("substitution", [audit.substitution] if audit.substitution else []),
        ("swapping words", audit.swaps),
        ("edits of repeated words", audit.repeats),
        ("changes of structure", audit.structural),
    ):
        parts = [_judged(figure, audit) for figure in figures]
        held = [part.name for part in parts if _holds(part)]
        short = [part for part in parts if part.falls_short]
        unsure = [part for part in parts if not _holds(part) and not part.falls_short]
        is_whole = len(held) == len(parts) and not (figures is audit.structural and scope.untested)
        if figures is audit.swaps:  # Their lengths make a range, so it says where support ends.
            longest = figures[: len([*takewhile(_holds, parts)])][-1:]
            held = [f"swapping up to {counted(f.swaps or 0, 'word')}" for f in longest]
            short, unsure = short[:1], [] if short else unsure[:1]
        scope.supported.extend([name] if parts and is_whole else held)
        scope.short.extend(map(_scored, short))
        scope.unsure.extend(map(_scored, unsure))
    if short_inputs := [*_kinds_of_input(audit, lambda part: part.falls_short)]:
        scope.short.extend(short_inputs)
    else:
        scope.unsure.extend(_kinds_of_input(audit, _may_fall_short))
    return scope


def _value(part: Part) -> float:
    return part.score.value


def _may_fall_short(part: Part) -> bool:
    return part.score.value < SUPPORTED * part.goal


def _kinds_of_input(audit: Audit, is_named: Callable[[Part], bool]) -> Iterator[str]:
    """Where a trial falls short on the whole, it is no news that it does on some inputs."""
    wholes = {"substitution": audit.substitution, "surgery": audit.swaps[0]}
    passed = {trial for trial, whole in wholes.items() if whole and not part_of(whole).falls_short}
    short = []
    for kind in audit.by_input:
        parts = [
            part._replace(name=f"{trial} on {kind.name}")
            for trial, part in kind.parts.items()
            if trial in passed and is_named(part)
        ]
        if parts and kind.name != ALL_INPUTS:
            short.append(min(parts, key=_value))
    yield from map(_scored, sorted(short, key=_value)[:_NAMED])
    if len(short) > _NAMED:
        yield f"{counted(len(short) - _NAMED, 'more kind')} of input"
