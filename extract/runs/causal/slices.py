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
_DRAWN = 2000  # Single swaps, and pairs of swaps, from which a rare kind's further ones are taken.
_MOST_SHAPES = 24  # The rarer shapes of a larger grammar are pooled.
_MOST_LENGTHS = 16  # More lengths are pooled into ranges.


def _shape_names(parsed: Parsed) -> list[str]:
    """Name each input by the phrases that it is made of, such as "2 clauses"."""

    def name(shape: Shape) -> str:
        uses = Counter(node.label for node in shape.nodes if node.label in shape.phrases)
        return listed([counted(uses[label], label) for label in sorted(uses)] or ["no phrase"])

    names = [name(shape) for shape in parsed.shapes]
    return [names[shape] for shape in parsed.shape_of.tolist()]


@lru_cache(maxsize=1)  # Planning a budget asks for them many times.
def kinds_of_input(parsed: Parsed) -> dict[str, Bools]:
    """Return a mask [inputs] for each length and shape. Those that all inputs have are omitted."""
    lengths = np.unique(parsed.lengths)
    kinds = {}
    for span in np.array_split(lengths, min(len(lengths), _MOST_LENGTHS)):
        start = f"{span[0]} to " if len(span) > 1 else ""
        kinds[f"inputs of {start}{counted(span[-1], 'word')}"] = np.isin(parsed.lengths, span)
    shapes = np.array(_shape_names(parsed))
    common = sorted(name for name, _ in Counter(shapes.tolist()).most_common(_MOST_SHAPES))
    kinds |= {f"inputs with {name}": shapes == name for name in common}
    kinds["inputs of all rarer shapes"] = ~np.isin(shapes, common)
    kinds = {name: among for name, among in kinds.items() if among.any() and not among.all()}
    return kinds or {ALL_INPUTS: np.ones(len(parsed), dtype=bool)}


def further_trials(suite: TrialSuite, allowance: Allowance) -> int:
    """Count the further swaps that top up every kind of input to `per_slice` trials, roughly."""
    origins = np.array([change.input for change in suite.swap_edits(1).changes], dtype=np.int64)
    share_tried = min(1, allowance.main / max(1, len(origins)))
    usual = [among[origins].sum() * share_tried for among in kinds_of_input(suite.parsed).values()]
    return sum(max(0, allowance.per_slice - int(count)) for count in usual)


@lru_cache(maxsize=1)  # Every audit of a run tries the same ones.
def further_swaps(suite: TrialSuite) -> dict[str, Trials]:
    """Draw more trials for each rare kind of input: untried single swaps, then pairs of swaps."""
    single = suite.swaps(1)
    tried = set(zip(single.inputs.tolist(), single.edited.inputs, strict=True))
    left_to_draw = further_trials(suite, suite.allowance)
    further = {}
    for name, among in kinds_of_input(suite.parsed).items():
        existing = among[single.inputs[single.is_scored]].sum()
        wanted = min(left_to_draw, suite.allowance.per_slice - existing)
        if wanted <= 0:
            continue
        inputs = np.flatnonzero(among)
        editor = suite.like(suite.parsed.take(inputs)).editor
        changes: list[EditedInput] = []
        for drawn in (editor.single_swaps(_DRAWN), editor.chains(2, _DRAWN)):
            renumbered = (change._replace(input=int(inputs[change.input])) for change in drawn)
            untried = [change for change in renumbered if (change.input, change.words) not in tried]
            edits = suite.scorable(FURTHER, untried)
            if edits.by_correctness == single.by_correctness:
                count = min(len(edits.changes), wanted - len(changes))
                changes += random.Random(suite.seed).sample(edits.changes, count)
        if changes:
            further[name] = suite.trials(Edits(FURTHER, changes, single.by_correctness))
            left_to_draw -= len(changes)
    return further


def by_kind_of_input(suite: TrialSuite, table: DataFrame) -> list[InputSlice]:
    """Score substitution and swaps for each length and shape of input, from a table of trials."""
    table = table[table["counts"]]
    slices = []
    for name, among in kinds_of_input(suite.parsed).items():
        rows = table[among[table["input"]]]
        is_further = rows["drawn_for"] == name
        substituted = rows[rows["kind"] == SUBSTITUTION]
        swaps = rows[(rows["kind"] == suite.swaps(1).kind) | is_further]
        slices.append(
            InputSlice(
                name=name,
                example=" ".join(suite.parsed.inputs[int(among.argmax())]),
                inputs=int(among.sum()),
                substitution=matching(substituted),
                substitution_ceiling=_ceiling(substituted),
                swaps=matching(swaps),
                swaps_ceiling=_ceiling(swaps),
                further=int(is_further.sum()),
            )
        )
    return slices


def _ceiling(table: DataFrame) -> float | None:
    share = matching(table, "ceiling")
    return share.value if share else None


def weakest(slices: Sequence[InputSlice]) -> WeakestSlice | None:
    """Find the kind of input with the lowest score, in surgery or in substitution."""
    candidates = []
    for kind in slices:
        for trial, part in kind.parts.items():
            # Substitution gets no further trials, so with few it counts only if clearly short.
            if trial == "surgery" or part.score.count >= MIN_TRIALS or part.falls_short:
                candidates.append((kind, trial, part))
    if not candidates:
        return None
    scores = [(part.score.value, part.score.low) for _, _, part in candidates]
    kind, trial, part = candidates[scores.index(min(scores))]
    return WeakestSlice(
        name=kind.name,
        count=part.score.count,
        score=part.score.value,
        low=part.score.low,
        high=part.score.high,
        ceiling=part.ceiling,
        trial=trial,
        example=kind.example,
        among=len(candidates),
        is_clear=part.falls_short,
    )
