"""Scores by the length and the shape of the input, and the kind of input that fares worst."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..networks.budget import BudgetSpentError
from ..support.arrays import Bools, Ints
from ..support.wording import counted, listed
from ..syntax.parsed import Parsed
from ..syntax.shape import Shape
from ..tpr.approximation import Approximation
from .edits import EditedInput
from .intervals import score
from .results import InputSlice, WeakestSlice
from .suite import Edits, TrialSuite
from .trials import Trials

_ENOUGH = 200  # A rare shape gets further trials, up to so many.
_MOST_SHAPES = 24  # The rarer shapes of a larger grammar are pooled.
_MOST_LENGTHS = 16  # More lengths are pooled into ranges.
_LEAST_INPUTS = 3
_DOUBT = 0.05  # Divided among all the slices.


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

    def shortfall(self) -> tuple[float, float]:
        """Below the ceiling, and its standard error. Trials on one input count as one draw."""
        trials = np.bincount(self.rows)
        lost = np.bincount(self.rows, self.ceiling.astype(float) - self.hits)
        gap = lost.sum() / trials.sum()
        # One more input is supposed to have gone the other way, so that a few prove little.
        spread = np.square(lost - gap * trials).sum() + trials[trials > 0].mean() ** 2
        return float(gap), float(np.sqrt(spread) / trials.sum())


def shapes_of(parsed: Parsed) -> list[str]:
    """For each input, the phrases that it is made of, such as "2 clauses"."""

    def name(shape: Shape) -> str:
        uses = Counter(n.label for n in shape.nodes if n.label in shape.phrases)
        return listed([counted(uses[n], n) for n in sorted(uses)] or ["no phrase"])

    names = [*map(name, parsed.shapes)]
    return [names[shape] for shape in parsed.shape_of.tolist()]


def _kinds_of_input(parsed: Parsed) -> tuple[dict[str, Bools], dict[str, Bools]]:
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
    return by_length if len(by_length) > 1 else {}, by_shape if len(by_shape) > 1 else {}


def by_kind_of_input(
    suite: TrialSuite, own: Approximation
) -> tuple[list[InputSlice], WeakestSlice | None]:
    single, (by_length, by_shape) = suite.swaps(1), _kinds_of_input(suite.parsed)
    substituted, swapped = _Outcomes.of(suite.substitution, own), _Outcomes.of(single, own)
    slices, candidates = [], []
    for name, inputs in {**by_length, **by_shape}.items():
        substitution, swaps = substituted.among(inputs), swapped.among(inputs)
        drawn = len(swaps.rows)
        if name in by_shape and drawn < min(_ENOUGH, len(swapped.rows) // 4):
            with suppress(BudgetSpentError):
                further = _further_swaps(suite, inputs, drawn)
                if len(further):
                    both = zip(swaps, _Outcomes.of(further, own), strict=True)
                    swaps = _Outcomes(*(np.concatenate(parts) for parts in both))
        example = " ".join(suite.parsed.inputs[int(inputs.argmax())])
        slices.append(
            InputSlice(
                name=name,
                example=example,
                inputs=int(inputs.sum()),
                substitution=score(substitution.hits, substitution.rows),
                substitution_ceiling=_share(substitution.ceiling),
                swaps=score(swaps.hits, swaps.rows),
                swaps_ceiling=_share(swaps.ceiling),
                further=len(swaps.rows) - drawn,
            )
        )
        candidates += [
            (name, example, trial, outcomes)
            for trial, outcomes in (("substitution", substitution), ("surgery", swaps))
            if len(set(outcomes.rows.tolist())) >= _LEAST_INPUTS
        ]
    return slices, _weakest(candidates or [("all inputs", "", "surgery", swapped)])


def _share(hits: Bools) -> float | None:
    return float(hits.mean()) if len(hits) else None


def _further_swaps(suite: TrialSuite, inputs: Bools, drawn: int) -> Trials:
    """Single swaps of these inputs that were not drawn, and when those run out, pairs of swaps."""
    single, rows = suite.swaps(1), np.flatnonzero(inputs)
    editor = suite.editor_of(suite.parsed.take(rows))
    done = set(zip(single.rows.tolist(), single.targets.inputs, strict=True))
    wanted = min(_ENOUGH, (suite.allowance.main or 4 * _ENOUGH) // 4) - drawn
    changes: list[EditedInput] = []
    for found in (editor.single_swaps(10 * _ENOUGH), editor.chains(2, 10 * _ENOUGH)):
        moved = (change._replace(row=int(rows[change.row])) for change in found)
        edits = suite.sorted_out([change for change in moved if change[:2] not in done])
        if edits.by_correctness == single.by_correctness:
            count = min(len(edits.changes), max(0, wanted - len(changes)))
            changes += random.Random(suite.seed).sample(edits.changes, count)
    return suite.trials(Edits(changes, single.by_correctness, 0, 0))


def _weakest(candidates: Sequence[tuple[str, str, str, _Outcomes]]) -> WeakestSlice:
    """The largest shortfall that is sure, after Bonferroni's correction. Else the likeliest one."""
    gaps, errors = np.array([outcomes.shortfall() for *_, outcomes in candidates]).T
    sure = gaps - ndtri(1 - _DOUBT / len(candidates)) * errors
    chosen = int(sure.argmax() if sure.max() > 0 else (gaps / errors).argmax())
    name, example, trial, outcomes = candidates[chosen]
    return WeakestSlice(
        name=name,
        count=len(outcomes.rows),
        score=float(outcomes.hits.mean()),
        ceiling=float(outcomes.ceiling.mean()),
        trial=trial,
        example=example,
        among=len(candidates),
        is_clear=bool(sure[chosen] > 0),
    )
