"""Does a binding work for a (filler, role) pair that the fit never saw?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from scipy import sparse

from ..arrays import Bools, Ints, at_most
from ..corpus.corpus import Assignment
from ..study import Study
from ..syntax.parsed import Parsed
from ..tpr.factors import Factoriser
from ..tpr.fit import (
    Approximation,
    Bindings,
    Fit,
    Pair,
    count_matrix,
    fit_bindings,
    mean_squared_error,
    pairs_of,
)
from ..tpr.least_squares import Moments
from ..tpr.schemes import RoleScheme
from .bench import Bench
from .results import Generalisation, Systematicity
from .scores import Score, score

DRAWS = 3
BINDING, LOOKUP, ADDITIVE = "low-rank binding", "lookup table", "filler plus role, no binding"
_WITHHELD = 4  # Pairs per draw for the test, and as many again to choose the sizes.
_ROLE_SIZES = (2, 4, 8, 16)
_DECAY = 1e-4
_TRIALS = 800
_MAX_PAIRS = 2000


def systematicity(study: Study, bench: Bench, scheme: RoleScheme) -> Systematicity | None:
    """None if no pair can be withheld, because no role takes two words of one class."""
    train, validation = study.splits.train, study.splits.validation
    roles = scheme.assign(train)
    pairs, numbers = pairs_of(train, roles)
    swaps = bench.swaps(1).changing
    if len(pairs) > _MAX_PAIRS or not len(swaps):
        return None
    holders = {
        name: _Holder(parsed, scheme.assign(parsed))
        for name, parsed in (
            ("validation", validation),
            ("test", bench.parsed),
            ("swaps", swaps.targets),
        )
    }
    results: dict[str, list[list[tuple[Bools, Ints]]]] = {
        n: [[], []] for n in (BINDING, LOOKUP, ADDITIVE)
    }
    withheld, sizes = [], []
    for draw in range(DRAWS):
        random = np.random.default_rng([study.seed, draw])
        chosen = _draw_pairs(train, pairs, numbers, random)
        for_test, for_sizes = chosen[::2], chosen[1::2]
        tuning = np.flatnonzero(
            holders["validation"].holds(for_sizes) & ~holders["validation"].holds(for_test)
        )
        if not len(tuning):
            continue
        rest = train.take(np.flatnonzero(~_Holder(train, roles).holds(chosen)))
        rest_roles = scheme.assign(rest)
        size, binding = _low_rank(rest, rest_roles, validation.take(tuning), scheme)
        fits: dict[str, Bindings] = {
            BINDING: binding,
            LOOKUP: fit_bindings(rest, rest_roles, rest.encodings),
            ADDITIVE: _additive(rest, rest_roles),
        }
        in_test = holders["test"].holds(for_test) & ~holders["test"].holds(for_sizes)
        brought_in = (
            holders["swaps"].holds(for_test)
            & ~holders["swaps"].holds(for_sizes)
            & ~holders["test"].holds(chosen)[swaps.rows]
        )
        for kind, (trials, flags) in enumerate(
            ((bench.substitution, in_test), (swaps, brought_in))
        ):
            if not flags.any():
                continue
            trials = trials.take(at_most(np.flatnonzero(flags), _TRIALS, random))
            for name, fit in fits.items():
                outputs = trials.outputs(Approximation(scheme, fit))
                results[name][kind].append((outputs == trials.expected, trials.rows))
        withheld.append(for_test)
        sizes.append(size)
    if not withheld:
        return None
    encoders = [
        Generalisation(
            encoder=name,
            substitution=_pooled(substitution),
            surgery=_pooled(surgery),
            substitution_by_draw=[float(hits.mean()) for hits, _ in substitution],
            surgery_by_draw=[float(hits.mean()) for hits, _ in surgery],
        )
        for name, (substitution, surgery) in results.items()
    ]
    return Systematicity(withheld=withheld, sizes=sizes, encoders=encoders)


class _Holder:
    def __init__(self, parsed: Parsed, roles: Assignment) -> None:
        self.parsed = parsed
        self.pairs, self.numbers = pairs_of(parsed, roles)

    def holds(self, wanted: Collection[Pair]) -> Bools:
        """For each input, whether it holds one of these pairs."""
        words = np.array([pair in wanted for pair in self.pairs])[self.numbers]
        return np.bincount(self.parsed.input_of[words], minlength=len(self.parsed)) > 0


def _pooled(draws: Sequence[tuple[Bools, Ints]]) -> Score | None:
    return score(*map(np.concatenate, zip(*draws, strict=True))) if draws else None


def _draw_pairs(
    train: Parsed, pairs: Sequence[Pair], numbers: Ints, random: np.random.Generator
) -> list[Pair]:
    """Pairs whose filler keeps another role, and whose role keeps another word of the class."""
    class_of = train.grammar.class_of
    roles_left = Counter(filler for filler, _ in pairs)
    words_left = Counter((class_of(filler), role) for filler, role in pairs)
    uses = np.bincount(numbers)
    gone = np.zeros(len(train), dtype=bool)
    chosen: list[Pair] = []
    for number in random.permutation(len(pairs)).tolist():
        filler, role = pairs[number]
        if (
            min(roles_left[filler], words_left[class_of(filler), role]) < 2
            or uses[number] < len(train) / 500
        ):
            continue
        without = gone.copy()
        without[train.input_of[numbers == number]] = True
        if without.mean() <= 0.6:
            gone = without
            roles_left[filler] -= 1
            words_left[class_of(filler), role] -= 1
            chosen.append((filler, role))
        if len(chosen) == 2 * _WITHHELD:
            break
    return chosen


def _low_rank(
    train: Parsed, roles: Assignment, tuning: Parsed, scheme: RoleScheme
) -> tuple[tuple[int, int], Bindings]:
    """The factors that best predict the encodings of inputs with other withheld pairs."""
    factoriser = Factoriser(train, roles, train.encodings)
    widest = min(len(factoriser.fillers), 32)
    options = sorted(
        {(widest, min(size, len(factoriser.roles), 512 // widest)) for size in _ROLE_SIZES}
    )
    fits = {sizes: factoriser.fit(*sizes, decay=_DECAY).as_fit() for sizes in options}
    tuning_roles = scheme.assign(tuning)
    best = min(
        fits,
        key=lambda s: mean_squared_error(tuning.encodings, fits[s].predict(tuning, tuning_roles)),
    )
    return best, fits[best]


def _additive(train: Parsed, roles: Assignment) -> Fit:
    """A vector for each filler plus a vector for each role."""
    fillers = [str(word) for word in train.words.values]
    counts = sparse.hstack(
        [
            count_matrix(train.words.codes, train.offsets, len(fillers)),
            count_matrix(roles.codes, train.offsets, len(roles.roles)),
        ],
        format="csr",
    )
    moments = Moments(counts, train.encodings)
    vectors = moments.solve()
    table = vectors[: len(fillers), None] + vectors[None, len(fillers) :]
    pairs = [(filler, role) for filler in fillers for role in roles.roles]
    return Fit(pairs, table.reshape(len(pairs), -1), moments.bias(vectors))
