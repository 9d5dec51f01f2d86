"""Does a binding work for a (filler, role) pair that the fit never saw?"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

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
from .suite import TrialSuite
from .trials import Trials

BINDING = "low-rank binding"
LOOKUP = "lookup table"
ADDITIVE = "filler plus role, no binding"
PREDICTED = "table, with missing pairs predicted"
SEEN = "table, with nothing withheld"
_WITHHELD = 4  # Pairs per draw to test on. As many more are withheld to choose the role size.
_MOST_WEIGHTS = 64_000  # It bounds W: the width × the filler size × the role size.
_DECAY = 1e-4  # The weight decay of the low-rank fits.
_AS_WELL = 0.05  # Scores this close count as equal: with four pairs, less is luck.
_MAX_PAIRS = 2000  # With more, the low-rank fits would take minutes.


class _Outcomes(NamedTuple):
    hits: Bools  # [trials]: whether each trial of one draw succeeded.
    inputs: Ints  # [trials]: the number of its input.


def systematicity(study: Study, scheme: RoleScheme) -> Systematicity | None:
    """Refit without a few pairs, and try inputs that hold them. Return None if there are none."""
    if study.test_suite is None or study.validation_suite is None:
        return None
    train = study.data.splits.train
    suite = study.test_suite
    roles = scheme.assign(train)
    most = suite.allowance.withheld
    has_few_pairs = pair_total(train, roles) <= _MAX_PAIRS
    substitutions, swaps, tunable = _trial_pools(study, suite, study.validation_suite)
    if not (has_few_pairs or _needs_own_trials(study)) or not len(swaps):
        return None
    in_train, in_validation, in_test, in_edited = (
        _PairIndex(parsed, scheme.assign(parsed))
        for parsed in (train, study.data.splits.validation, suite.parsed, swaps.edited)
    )
    outcomes: dict[str, dict[str, list[_Outcomes]]] = {}  # By encoder, and then by kind of trial.
    withheld, sizes = [], []
    for draw in range(DRAWS):
        random = np.random.default_rng([study.data.seed, draw])
        chosen = _draw_pairs(train, roles, random)
        for_test = chosen[::2]  # The encoders are scored on these, and tuned on the others.
        for_sizes = chosen[1::2]
        tuning = np.flatnonzero(in_validation.holds(for_sizes, but_not=for_test)[tunable.inputs])
        if not chosen or (has_few_pairs and not len(tuning)):
            continue
        rest = AssignedStates(train.take(np.flatnonzero(~in_train.holds(chosen))), scheme)
        binding = None
        if has_few_pairs:
            binding = _binding(rest, tunable.take(at_most(tuning, most, random)))
            sizes.append(binding.sizes)
        fits = _encoders(study, rest, binding)
        has_pair = in_test.holds(for_test, but_not=for_sizes)[substitutions.inputs]
        gains_pair = in_edited.holds(for_test, but_not=for_sizes)
        gains_pair &= ~in_test.holds(chosen)[swaps.inputs]
        pools = ("substitution", substitutions, has_pair), ("surgery", swaps, gains_pair)
        for kind, pool, mask in pools:
            usable = np.flatnonzero(mask)
            if _needs_own_trials(study) and len(usable):
                # Dropping inputs may have removed a whole role, which no encoder could then use.
                lost = pool.intervention.take(usable).unknown(fits[PREDICTED])
                usable = np.delete(usable, list(lost))
            trials = pool.take(at_most(usable, most, random)) if len(usable) else None
            if trials is not None and trials.is_scored.any():
                for name, fit in fits.items():
                    result = _Outcomes(~trials.counted.fails(fit), trials.counted.inputs)
                    outcomes.setdefault(name, defaultdict(list))[kind].append(result)
        withheld.append(for_test)
    encoders = [
        Generalisation(
            encoder=name,
            substitution=_pooled(draws["substitution"]),
            surgery=_pooled(draws["surgery"]),
            substitution_by_draw=[float(hits.mean()) for hits, _ in draws["substitution"]],
            surgery_by_draw=[float(hits.mean()) for hits, _ in draws["surgery"]],
        )
        for name, draws in outcomes.items()
    ]
    return Systematicity(withheld=withheld, sizes=sizes, encoders=encoders) if encoders else None


def _needs_own_trials(study: Study) -> bool:
    """Tell whether the audit's usual trials may be too few to hold a withheld pair."""
    return bool(study.budget or study.data.splits.train.hosting)


def _trial_pools(study: Study, test: TrialSuite, validation: TrialSuite) -> tuple[Trials, ...]:
    """Return the trials to draw from: test substitutions, test swaps, validation substitutions."""
    if not _needs_own_trials(study):
        return test.substitution, test.swaps(1).counted, validation.substitution
    room = limits.HOSTED_WORDS // int((test.parsed.sizes * test.parsed.lengths).max())
    swaps = test.trials(test.swap_edits(1), room)
    if swaps.by_correctness:  # Otherwise it takes decoding to tell which ones count.
        swaps = swaps.counted
    return test.every_substitution, swaps, validation.every_substitution


def _encoders(study: Study, rest: AssignedStates, binding: CompactFactors | None) -> dict[str, Fit]:
    """Return the encoders to compare, by name. `rest` has the inputs with no withheld pair."""
    scheme = rest.scheme
    table = TableFitter().fit(rest, AssignedStates(study.data.splits.validation, scheme))
    fits = {PREDICTED: Fit(scheme, table)}
    if binding is not None:
        fits[BINDING] = Fit(scheme, binding)
    unpredicted = {kind: replace(part, class_of=None) for kind, part in table.kinds.items()}
    fits[LOOKUP] = Fit(scheme, PairTable(unpredicted))
    if _needs_own_trials(study):  # The audit has no score on these trials to compare with.
        fits[SEEN] = study.scheme_fitter.fit(scheme)
    else:
        fits[ADDITIVE] = Fit(scheme, _additive(rest))
    return fits


class _PairIndex:
    """An index of which (filler, role) pairs each input holds."""

    def __init__(self, parsed: Parsed, roles: Assignment) -> None:
        self.parsed = parsed
        self.pairs, self.counts = pair_counts(parsed, roles)

    def holds(self, wanted: Collection[Pair], but_not: Collection[Pair] = ()) -> Bools:
        """Return a mask of the inputs that hold one of `wanted`, and none of `but_not`."""
        is_wanted = np.array([pair in wanted for pair in self.pairs])
        has_one = self.parsed.by_input(self.counts @ is_wanted) > 0
        return has_one & ~self.holds(but_not) if but_not else has_one


def _pooled(draws: Sequence[_Outcomes]) -> Score | None:
    hits, inputs = [draw.hits for draw in draws], [draw.inputs for draw in draws]
    return score(np.concatenate(hits), np.concatenate(inputs)) if draws else None


def _draw_pairs(train: Parsed, roles: Assignment, random: np.random.Generator) -> list[Pair]:
    """Draw pairs to withhold, such that the fit can still learn each pair's filler and role.

    The filler must remain in some other role, and the role with some other word of the same class.
    """
    class_of = train.grammar.class_of
    pairs, pair_of_binding = pairs_of(train, roles)
    _, bindings = roles.by_summand
    roles_left = Counter(filler for filler, _ in pairs)
    words_left = Counter((class_of(filler), role) for filler, role in pairs)
    is_rare = np.bincount(pair_of_binding) < len(train) / 500
    lost_inputs = np.zeros(len(train), dtype=bool)
    chosen: list[Pair] = []
    for number in random.permutation(len(pairs)).tolist():
        filler, role = pairs[number]
        if roles_left[filler] < 2 or words_left[class_of(filler), role] < 2 or is_rare[number]:
            continue
        would_lose = lost_inputs.copy()
        would_lose[train.input_of_state[bindings.input_of[pair_of_binding == number]]] = True
        if would_lose.mean() <= 0.6:  # The fit needs the rest.
            lost_inputs = would_lose
            roles_left[filler] -= 1
            words_left[class_of(filler), role] -= 1
            chosen.append((filler, role))
        if len(chosen) == 2 * _WITHHELD:
            break
    return chosen


def _binding(train: AssignedStates, tuning: Trials) -> CompactFactors:
    """Fit the smallest factors that do about as well as any on inputs with other withheld pairs.

    Squared error would choose larger ones, which predict too little of a pair that they never saw.
    """
    factoriser = Factoriser(train)
    filler_size = min(len(factoriser.fillers), 32)
    largest = int(np.clip(_MOST_WEIGHTS // train.states.shape[1], 256, 512)) // filler_size
    # One state for each word takes many more roles, so there the largest size is tried too.
    tried = (*ROLE_SIZES, largest) if train.parsed.hosting else ROLE_SIZES
    sizes = {min(size, len(factoriser.roles), largest) for size in tried}
    fits = list(in_threads(lambda size: factoriser.fit(filler_size, size, _DECAY), sorted(sizes)))
    shares = [tuning.share(Fit(train.scheme, fit)) or 0.0 for fit in fits]
    return next(f for f, share in zip(fits, shares, strict=True) if share >= max(shares) - _AS_WELL)


def _additive(train: AssignedStates) -> PairTable:
    """Fit the control with no binding: a pair's vector is its filler's plus its role's."""
    parsed = train.parsed
    word_of, roles = train.assignment.by_summand
    fillers = [str(word) for word in parsed.words.values]
    by_filler = count_matrix(parsed.words.codes[word_of], roles.offsets, len(fillers))
    by_role = count_matrix(roles.codes, roles.offsets, len(roles.roles))
    vectors, bias = Ridge(sparse.hstack([by_filler, by_role], format="csr")).solve(train.states)
    table = vectors[: len(fillers), None] + vectors[None, len(fillers) :]
    pairs = [(filler, role) for filler in fillers for role in roles.roles]
    return PairTable.of(pairs, table.reshape(len(pairs), -1), bias)
