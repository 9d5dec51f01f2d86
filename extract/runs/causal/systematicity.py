"""Does a binding work for a (filler, role) pair that the fit never saw?"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from ...data.corpus import Assignment, Pair
from ...stats.intervals import Score, score
from ...stats.ridge import Ridge
from ...support import limits
from ...support.arrays import Bools, Ints, at_most
from ...support.threads import in_threads
from ..features.parsed import Parsed
from ..fit.bindings import AssignedStates
from ..fit.compact import CompactFactors, Factoriser
from ..fit.counts import count_matrix, pair_counts, pair_total, pairs_of
from ..fit.fit import Fit
from ..fit.table import PairTable, TableFitter
from ..schemes.scheme import RoleScheme
from .allowance import DRAWS, ROLE_SIZES
from .results import Generalisation, Systematicity
from .study import Study
from .trials import Trials

BINDING, LOOKUP, ADDITIVE = "low-rank binding", "lookup table", "filler plus role, no binding"
PREDICTED = "table, with missing pairs predicted"
SEEN = "table, with nothing withheld"
_WITHHELD = 4  # Pairs per draw for the test, and as many again to choose the sizes.
_MOST_WEIGHTS = 64_000  # In W, whose size is the width × the filler size × the role size.
_DECAY = 1e-4
_AS_WELL = 0.05  # With four pairs to choose by, smaller differences are luck.
_MAX_PAIRS = 2000  # With more, the low-rank fits would take minutes.


def systematicity(study: Study, scheme: RoleScheme) -> Systematicity | None:
    """None if no pair can be withheld, because no role takes two words of one class."""
    data, suite, tuner = study.data, study.test_suite, study.validation_suite
    if suite is None or tuner is None:
        return None
    train, validation, most = data.splits.train, data.splits.validation, suite.allowance.withheld
    roles, tunable = scheme.assign(train), tuner.every_substitution
    has_few_pairs = pair_total(train, roles) <= _MAX_PAIRS
    # A budget's own trials may hold no withheld pair, so the test draws others. Those have no
    # score in the rest of the audit, so the whole table is tried on them too.
    if draws_own := bool(study.budget or train.hosting):
        inputs = suite.every_substitution
        room = limits.HOSTED_WORDS // int((suite.parsed.sizes * suite.parsed.lengths).max())
        swaps = suite.trials(suite.swap_edits(1), room)
        swaps = swaps.counted if swaps.by_correctness else swaps  # Otherwise it takes decoding.
    else:
        inputs, swaps, tunable = suite.substitution, suite.swaps(1).counted, tuner.substitution
    if not (has_few_pairs or draws_own) or not len(swaps):
        return None
    in_train, held, tested, edited = (
        _PairIndex(parsed, scheme.assign(parsed))
        for parsed in (train, validation, suite.parsed, swaps.edited)
    )
    results: dict[str, list[list[tuple[Bools, Ints]]]] = defaultdict(lambda: [[], []])
    withheld, sizes = [], []
    for draw in range(DRAWS):
        random = np.random.default_rng([data.seed, draw])
        chosen = _draw_pairs(train, roles, random)
        for_test, for_sizes = chosen[::2], chosen[1::2]
        tuning = np.flatnonzero((held.holds(for_sizes) & ~held.holds(for_test))[tunable.inputs])
        if not (len(tuning) if has_few_pairs else chosen):
            continue
        rest = AssignedStates(train.take(np.flatnonzero(~in_train.holds(chosen))), scheme)
        table = TableFitter().fit(rest, AssignedStates(validation, scheme))
        fits = {PREDICTED: Fit(scheme, table)}
        if has_few_pairs:
            binding = _binding(rest, tunable.take(at_most(tuning, most, random)))
            fits[BINDING] = Fit(scheme, binding)
            sizes.append(binding.sizes)
        unpredicted = {kind: replace(own, class_of=None) for kind, own in table.kinds.items()}
        fits[LOOKUP] = Fit(scheme, PairTable(unpredicted))
        if draws_own:
            fits[SEEN] = study.approximator.fit(scheme)
        else:
            fits[ADDITIVE] = Fit(scheme, _additive(rest))
        in_test = (tested.holds(for_test) & ~tested.holds(for_sizes))[inputs.inputs]
        brought_in = (
            edited.holds(for_test) & ~edited.holds(for_sizes) & ~tested.holds(chosen)[swaps.inputs]
        )
        for kind, (pool, flags) in enumerate(((inputs, in_test), (swaps, brought_in))):
            usable = np.flatnonzero(flags)
            if draws_own and len(usable):  # A whole role may have gone, and nothing can bind that.
                lost = pool.intervention.take(usable).unknown(fits[PREDICTED])
                usable = np.delete(usable, list(lost))
            if len(usable) and (trials := pool.take(at_most(usable, most, random))).counts.any():
                for name, fit in fits.items():
                    hits = ~trials.counted.fails(fit)
                    results[name][kind].append((hits, trials.counted.inputs))
        withheld.append(for_test)
    if not results:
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
        self.parsed, (self.pairs, self.counts) = parsed, pair_counts(parsed, roles)

    def holds(self, wanted: Collection[Pair]) -> Bools:
        """For each input, whether it holds one of these pairs."""
        is_wanted = np.array([pair in wanted for pair in self.pairs])
        return self.parsed.by_input(self.counts @ is_wanted) > 0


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
        without[train.input_of_state[roles.bound[1].input_of[numbers == number]]] = True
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
    # One state for each word takes many more roles, so there the largest size is tried too.
    tried = (*ROLE_SIZES, largest) if train.parsed.hosting else ROLE_SIZES
    sizes = {min(size, len(factoriser.roles), largest) for size in tried}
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
