"""Scores by the length and the shape of the input, and the kind of input that fares worst."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from ...support.arrays import Bools
from ...support.wording import counted, listed
from ...tasks.grammars.shape import Shape
from ..features.parsed import Parsed
from .allowance import Allowance
from .edits import EditedInput
from .results import ALL_INPUTS, MIN_TRIALS, InputSlice, WeakestSlice
from .suite import SUBSTITUTION, Edits, TrialSuite
from .trials import Trials, matching

if TYPE_CHECKING:
    from pandas import DataFrame

FURTHER = "further swaps"
_DRAWN = 2000  # Of each length of chain, to take a rare kind's further swaps from.
_MOST_SHAPES = 24  # The rarer shapes of a larger grammar are pooled.
_MOST_LENGTHS = 16  # More lengths are pooled into ranges.


def shapes_of(parsed: Parsed) -> list[str]:
    """For each input, the phrases that it is made of, such as "2 clauses"."""

    def name(shape: Shape) -> str:
        uses = Counter(n.label for n in shape.nodes if n.label in shape.phrases)
        return listed([counted(uses[n], n) for n in sorted(uses)] or ["no phrase"])

    names = [*map(name, parsed.shapes)]
    return [names[shape] for shape in parsed.shape_of.tolist()]


@lru_cache(maxsize=1)  # Planning a budget asks for them many times.
def _kinds_of_input(parsed: Parsed) -> dict[str, Bools]:
    """By length, and by shape. A division that leaves all the inputs together is none."""
    lengths = np.unique(parsed.lengths)
    by_length = {}
    for some in np.array_split(lengths, min(len(lengths), _MOST_LENGTHS)):
        start = f"{some[0]} to " * (len(some) > 1)
        by_length[f"inputs of {start}{counted(some[-1], 'word')}"] = np.isin(parsed.lengths, some)
    shapes = np.array(shapes_of(parsed))
    common = sorted(name for name, _ in Counter(shapes.tolist()).most_common(_MOST_SHAPES))
    by_shape = {f"inputs with {name}": shapes == name for name in common}
    if (rest := ~np.isin(shapes, common)).any():
        by_shape["inputs of all rarer shapes"] = rest
    kinds = {name: among for name, among in (by_length | by_shape).items() if not among.all()}
    return kinds or {ALL_INPUTS: np.ones(len(parsed), dtype=bool)}


def _single_swaps_of(suite: TrialSuite, allowance: Allowance) -> dict[str, float]:
    """About how many each kind of input gets by chance."""
    owners = np.array([change.input for change in suite.swap_edits(1).changes], dtype=np.int64)
    tried = min(1, allowance.main / (len(owners) or 1))
    return {
        name: among[owners].sum() * tried for name, among in _kinds_of_input(suite.parsed).items()
    }


def further_trials(suite: TrialSuite, allowance: Allowance) -> int:
    """The most that the rare kinds of input get in all, besides the usual single swaps."""
    usual = _single_swaps_of(suite, allowance).values()
    return sum(max(0, allowance.per_slice - int(count)) for count in usual)


def further_swaps(suite: TrialSuite) -> dict[str, Trials]:
    """For each rare kind of input: single swaps that were not drawn, and then pairs of swaps."""
    single, spare, found = suite.swaps(1), further_trials(suite, suite.allowance), {}
    done = set(zip(single.inputs.tolist(), single.edited.inputs, strict=True))
    for name, among in _kinds_of_input(suite.parsed).items():
        wanted = min(spare, suite.allowance.per_slice - among[single.inputs[single.counts]].sum())
        if wanted <= 0:
            continue
        inputs, changes = np.flatnonzero(among), list[EditedInput]()
        editor = suite.like(suite.parsed.take(inputs)).editor
        for drawn in (editor.single_swaps(_DRAWN), editor.chains(2, _DRAWN)):
            moved = (change._replace(input=int(inputs[change.input])) for change in drawn)
            edits = suite.sorted_out(
                FURTHER, [change for change in moved if change[:2] not in done]
            )
            if edits.by_correctness == single.by_correctness:
                count = min(len(edits.changes), wanted - len(changes))
                changes += random.Random(suite.seed).sample(edits.changes, count)
        if changes:
            found[name] = suite.trials(Edits(FURTHER, changes, single.by_correctness))
            spare -= len(changes)
    return found


def by_kind_of_input(suite: TrialSuite, table: DataFrame) -> list[InputSlice]:
    table, slices = table[table["counts"]], []
    for name, among in _kinds_of_input(suite.parsed).items():
        own = table[among[table["input"]]]
        is_further = own["drawn_for"] == name
        substituted = own[own["kind"] == SUBSTITUTION]
        swaps = own[(own["kind"] == suite.swaps(1).kind) | is_further]
        ceilings = [matching(part, "ceiling") for part in (substituted, swaps)]
        slices.append(
            InputSlice(
                name=name,
                example=" ".join(suite.parsed.inputs[int(among.argmax())]),
                inputs=int(among.sum()),
                substitution=matching(substituted),
                substitution_ceiling=ceilings[0].value if ceilings[0] else None,
                swaps=matching(swaps),
                swaps_ceiling=ceilings[1].value if ceilings[1] else None,
                further=int(is_further.sum()),
            )
        )
    return slices


def weakest(slices: Sequence[InputSlice]) -> WeakestSlice | None:
    """The lowest score. Substitution cannot get further trials, so a few unclear ones name none."""
    parts = [
        (kind, trial, part)
        for kind in slices
        for trial, part in kind.parts.items()
        if trial == "surgery" or part.score.count >= MIN_TRIALS or part.falls_short
    ]
    if not parts:
        return None
    kind, trial, part = min(parts, key=lambda found: (found[2].score.value, found[2].score.low))
    return WeakestSlice(
        name=kind.name,
        count=part.score.count,
        score=part.score.value,
        low=part.score.low,
        high=part.score.high,
        ceiling=part.ceiling,
        trial=trial,
        example=kind.example,
        among=len(parts),
        is_clear=part.falls_short,
    )
