"""Scores by the length and the shape of the input, and the kind of input that fares worst."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..features.parsed import Parsed
from ..fit.approximation import Approximation
from ..support.arrays import Bools, Ints
from ..support.wording import counted, listed
from ..tasks.grammars.shape import Shape
from .edits import EditedInput
from .intervals import score
from .results import ALL_INPUTS, MIN_TRIALS, InputSlice, WeakestSlice
from .suite import Edits, TrialSuite
from .trials import Trials

_ENOUGH = 200  # A rare kind of input gets further trials, up to so many.
_MOST_SHAPES = 24  # The rarer shapes of a larger grammar are pooled.
_MOST_LENGTHS = 16  # More lengths are pooled into ranges.


class _Outcomes(NamedTuple):
    """For each trial: its input, and whether the scheme and the true states succeed."""

    rows: Ints
    hits: Bools
    ceiling: Bools

    @classmethod
    def of(cls, trials: Trials, own: Approximation) -> _Outcomes:
        counted = ~trials.unchanged
        hits, ceiling = (
            found == trials.expected for found in (trials.outputs(own), trials.ceiling)
        )
        return cls(trials.rows[counted], hits[counted], ceiling[counted])

    def among(self, inputs: Bools) -> _Outcomes:
        kept = inputs[self.rows]
        return _Outcomes(self.rows[kept], self.hits[kept], self.ceiling[kept])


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
    return {name: rows for name, rows in (by_length | by_shape).items() if not rows.all()}


def _wanted(main: int | None) -> int:
    """The trials that each kind of input should have."""
    return _ENOUGH if main is None else min(_ENOUGH, main // 4)


def further_trials(suite: TrialSuite, main: int) -> int:
    """About how many the rare kinds of input need, beside so many single swaps."""
    rows = np.array([change.row for change in suite.swap_edits(1).changes], dtype=np.int64)
    shares = (
        inputs[rows].sum() / (len(rows) or 1) for inputs in _kinds_of_input(suite.parsed).values()
    )
    return sum(max(0, _wanted(main) - int(share * min(main, len(rows)))) for share in shares)


def by_kind_of_input(
    suite: TrialSuite, own: Approximation
) -> tuple[list[InputSlice], WeakestSlice | None]:
    single = suite.swaps(1)
    substituted, swapped = _Outcomes.of(suite.substitution, own), _Outcomes.of(single, own)
    everything = {ALL_INPUTS: np.ones(len(suite.parsed), dtype=bool)}
    spare = further_trials(suite, suite.allowance.main or 0)
    slices: list[InputSlice] = []
    for name, inputs in (_kinds_of_input(suite.parsed) or everything).items():
        substitution, swaps = substituted.among(inputs), swapped.among(inputs)
        drawn = len(swaps.rows)
        wanted = _wanted(suite.allowance.main) - drawn
        if suite.is_budgeted:
            wanted = min(wanted, spare - sum(part.further for part in slices))
        if wanted > 0 and len(further := _further_swaps(suite, inputs, wanted)):
            both = zip(swaps, _Outcomes.of(further, own), strict=True)
            swaps = _Outcomes(*(np.concatenate(parts) for parts in both))
        slices.append(
            InputSlice(
                name=name,
                example=" ".join(suite.parsed.inputs[int(inputs.argmax())]),
                inputs=int(inputs.sum()),
                substitution=score(substitution.hits, substitution.rows),
                substitution_ceiling=_share(substitution.ceiling),
                swaps=score(swaps.hits, swaps.rows),
                swaps_ceiling=_share(swaps.ceiling),
                further=len(swaps.rows) - drawn,
            )
        )
    return slices, _weakest(slices)


def _share(hits: Bools) -> float | None:
    return float(hits.mean()) if len(hits) else None


def _further_swaps(suite: TrialSuite, inputs: Bools, wanted: int) -> Trials:
    """Single swaps of these inputs that were not drawn, and when those run out, pairs of swaps."""
    single, rows = suite.swaps(1), np.flatnonzero(inputs)
    editor = suite.editor_of(suite.parsed.take(rows))
    done = set(zip(single.rows.tolist(), single.targets.inputs, strict=True))
    changes: list[EditedInput] = []
    for found in (editor.single_swaps(10 * _ENOUGH), editor.chains(2, 10 * _ENOUGH)):
        moved = (change._replace(row=int(rows[change.row])) for change in found)
        edits = suite.sorted_out([change for change in moved if change[:2] not in done])
        if edits.by_correctness == single.by_correctness:
            count = min(len(edits.changes), max(0, wanted - len(changes)))
            changes += random.Random(suite.seed).sample(edits.changes, count)
    return suite.trials(Edits(changes, single.by_correctness, 0, 0))


def _weakest(slices: Sequence[InputSlice]) -> WeakestSlice | None:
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
