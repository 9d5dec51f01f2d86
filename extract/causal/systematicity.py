"""Does a binding work for a (filler, role) pair that the fit never saw?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from scipy import sparse

from ..data.corpus import Assignment, Pair
from ..features.parsed import Parsed
from ..fit.bindings import AssignedStates, Bindings
from ..fit.compact import CompactFactors, Factoriser
from ..fit.counts import count_matrix, pair_counts, pairs_of
from ..fit.fit import Fit
from ..fit.least_squares import Ridge
from ..fit.table import PairTable, TableFitter
from ..schemes.scheme import RoleScheme
from ..support.arrays import Bools, Ints, at_most
from ..support.threads import in_threads
from .intervals import Score, score
from .results import Generalisation, Systematicity
from .study import Study
from .trials import Trials

DRAWS = 3
BINDING, LOOKUP, ADDITIVE = "low-rank binding", "lookup table", "filler plus role, no binding"
PREDICTED = "table, with missing pairs predicted"
_WITHHELD = 4  # Pairs per draw for the test, and as many again to choose the sizes.
_ROLE_SIZES = (2, 4, 8, 16)
_MOST_WEIGHTS = 64_000  # In W, whose size is the width × the filler size × the role size.
_DECAY = 1e-4
_AS_WELL = 0.05  # With four pairs to choose by, smaller differences are luck.
_MAX_PAIRS = 2000


def systematicity(study: Study, scheme: RoleScheme) -> Systematicity | None:
    """None if no pair can be withheld, because no role takes two words of one class."""
    data, suite, tuner = study.data, study.test_suite, study.validation_suite
    if suite is None or tuner is None or not (most := study.allowance.withheld):
        return None
    train, validation = data.splits.train, data.splits.validation
    roles = scheme.assign(train)
    pairs, _ = pairs_of(train, roles)
    swaps = suite.swaps(1).counted
    if len(pairs) > _MAX_PAIRS or not len(swaps):
        return None
    pair_index = {
        name: _PairIndex(parsed, scheme.assign(parsed))
        for name, parsed in (
            ("validation", validation),
            ("test", suite.parsed),
            ("swaps", swaps.edited),
        )
    }
    results: dict[str, list[list[tuple[Bools, Ints]]]] = {
        n: [[], []] for n in (PREDICTED, BINDING, LOOKUP, ADDITIVE)
    }
    withheld, sizes = [], []
    for draw in range(DRAWS):
        random = np.random.default_rng([data.seed, draw])
        chosen = _draw_pairs(train, roles, random)
        for_test, for_sizes = chosen[::2], chosen[1::2]
        held = pair_index["validation"]
        is_for_sizes = held.holds(for_sizes) & ~held.holds(for_test)
        tuning = np.flatnonzero(is_for_sizes[tuner.substitution.inputs])
        if not len(tuning):
            continue
        rest = train.take(np.flatnonzero(~_PairIndex(train, roles).holds(chosen)))
        assigned = AssignedStates(rest, scheme), AssignedStates(validation, scheme)
        binding = _binding(assigned[0], tuner.substitution.take(at_most(tuning, most, random)))
        fits: dict[str, Bindings] = {
            PREDICTED: TableFitter().fit(*assigned),
            BINDING: binding,
            LOOKUP: TableFitter(predicts_unseen=False).fit(*assigned),
            ADDITIVE: _additive(assigned[0]),
        }
        in_test = pair_index["test"].holds(for_test) & ~pair_index["test"].holds(for_sizes)
        brought_in = (
            pair_index["swaps"].holds(for_test)
            & ~pair_index["swaps"].holds(for_sizes)
            & ~pair_index["test"].holds(chosen)[swaps.inputs]
        )
        for kind, (trials, flags) in enumerate(
            ((suite.substitution, in_test[suite.substitution.inputs]), (swaps, brought_in))
        ):
            if not flags.any():
                continue
            trials = trials.take(at_most(np.flatnonzero(flags), most, random))
            for name, fit in fits.items():
                hits = ~trials.fails(Fit(scheme, fit))
                results[name][kind].append((hits, trials.inputs))
        withheld.append(for_test)
        sizes.append(binding.sizes)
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


class _PairIndex:
    def __init__(self, parsed: Parsed, roles: Assignment) -> None:
        self.pairs, self.counts = pair_counts(parsed, roles)

    def holds(self, wanted: Collection[Pair]) -> Bools:
        """For each input, whether it holds one of these pairs."""
        held: Bools = self.counts @ np.array([pair in wanted for pair in self.pairs]) > 0
        return held


def _pooled(draws: Sequence[tuple[Bools, Ints]]) -> Score | None:
    return score(*map(np.concatenate, zip(*draws, strict=True))) if draws else None


def _draw_pairs(train: Parsed, roles: Assignment, random: np.random.Generator) -> list[Pair]:
    """Pairs whose filler keeps another role, and whose role keeps another word of the class."""
    class_of, (pairs, numbers) = train.grammar.class_of, pairs_of(train, roles)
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
        without[roles.bound[1].input_of[numbers == number]] = True
        if without.mean() <= 0.6:
            gone = without
            roles_left[filler] -= 1
            words_left[class_of(filler), role] -= 1
            chosen.append((filler, role))
        if len(chosen) == 2 * _WITHHELD:
            break
    return chosen


def _binding(train: AssignedStates, tuning: Trials) -> CompactFactors:
    """The smallest factors that do about as well as any on inputs with other withheld pairs.

    Squared error would choose larger ones, which predict too little of a pair that they never saw.
    """
    factoriser = Factoriser(train)
    widest = min(len(factoriser.fillers), 32)
    largest = int(np.clip(_MOST_WEIGHTS // train.states.shape[1], 256, 512)) // widest
    sizes = {min(size, len(factoriser.roles), largest) for size in _ROLE_SIZES}
    fits = list(in_threads(lambda size: factoriser.fit(widest, size, _DECAY), sorted(sizes)))
    shares = [tuning.share(Fit(train.scheme, fit)) or 0.0 for fit in fits]
    return next(f for f, share in zip(fits, shares, strict=True) if share >= max(shares) - _AS_WELL)


def _additive(train: AssignedStates) -> PairTable:
    """A vector for each filler plus a vector for each role."""
    parsed, (word_of, roles) = train.parsed, train.assignment.bound
    fillers = [str(word) for word in parsed.words.values]
    by_filler = count_matrix(parsed.words.codes[word_of], roles.offsets, len(fillers))
    by_role = count_matrix(roles.codes, roles.offsets, len(roles.roles))
    vectors, bias = Ridge(sparse.hstack([by_filler, by_role], format="csr")).solve(train.states)
    table = vectors[: len(fillers), None] + vectors[None, len(fillers) :]
    pairs = [(filler, role) for filler in fillers for role in roles.roles]
    return PairTable.of(pairs, table.reshape(len(pairs), -1), bias)
