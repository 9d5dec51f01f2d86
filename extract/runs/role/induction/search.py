"""Search for a short ordered rule list: damage it, repair it, and keep what is better."""

import math

import numpy as np

from .conjunctions import BeamSearch
from .listing import Entry, Listing

_BEAM_TESTS = 7  # How long a rule the beam looks for, if there is no limit.
_FRESH_STARTS = 4  # The search restarts from scratch up to this often as its patience runs out.
_DAMAGE_CHANCES = {
    "merge": 0.2,
    "drop a test": 0.2,
    "move": 0.2,
    "drop a role": 0.15,
    "new default": 0.05,
    "drop some rules": 0.1,
    "new rule": 0.1,
}


def improved(listing: Listing, seed: int, work: float = 0, patience: int = 0) -> Listing:
    """Return the best list found before `work` is spent or `patience` tries gain too little."""
    problem = listing.problem
    prices = listing.prices
    if not len(problem.tests):
        return listing
    random = np.random.default_rng(seed)
    beam = BeamSearch(problem, prices.test, prices.max_tests or _BEAM_TESTS, random)
    best = current = _repaired(listing, beam, thorough=True)
    waited = 0
    while beam.work < work and waited < patience and len(current) > 1:
        trial = _repaired(_damaged(current, beam), beam, thorough=False)
        # As in annealing, a list that is worse by a few tests is sometimes taken.
        if trial.cost < current.cost - 3 * prices.test * math.log(random.random()):
            current = trial
        waited += 1
        if waited % (patience // _FRESH_STARTS + 1) == 0:
            fresh = Listing([Entry(int(random.integers(len(problem.labels))), ())], problem, prices)
            trial = _repaired(fresh, beam, thorough=True)
            current = trial if len(trial) > 1 else best
        if trial.cost < best.cost:
            waited = 0 if best.cost - trial.cost > prices.rule / 4 else waited
            best = trial
    return best


def _repaired(listing: Listing, beam: BeamSearch, *, thorough: bool) -> Listing:
    """Improve the rules and add new ones, until the list gets no cheaper."""
    searched: set[bytes] = set()
    while True:
        before = listing
        listing = _with_better_rules(listing, beam, searched, thorough).pruned()
        listing = _with_another_rule(listing, beam)
        if listing.cost > before.cost - 1e-9:
            return listing


def _with_better_rules(
    listing: Listing, beam: BeamSearch, searched: set[bytes], thorough: bool
) -> Listing:
    """Search for new tests for each rule that could mend an error, or for all if `thorough`."""
    could_take = (listing.reach & listing.of_role)[:-1]
    could_leave = listing.fired[:-1] & listing.right_from[1:]
    could_mend = (listing.wrong & (could_take | could_leave)).any(axis=1)
    for position in beam.random.permutation(np.flatnonzero(could_mend | thorough)).tolist():
        role = listing.entries[position].role
        wanted, unwanted = listing.at_stake(role, position, position + 1)
        key = wanted.tobytes() + unwanted.tobytes()
        if wanted.any() and key not in searched:
            searched.add(key)
            entry = Entry(role, beam.best(wanted, unwanted))
            listing = listing.replaced_if_cheaper(position, entry)
    default = listing.problem.weigh(listing.fired[-1] & listing.problem.labels).argmax()
    return listing.replaced_if_cheaper(len(listing) - 1, Entry(int(default), ()))


def _with_another_rule(listing: Listing, beam: BeamSearch) -> Listing:
    """Add a rule for one of the roles with the most errors, if it pays."""
    problem = listing.problem
    random = beam.random
    if len(listing) >= listing.prices.max_rules:
        return listing
    missing = problem.weigh(listing.wrong & problem.labels)
    order = np.argsort(-missing * random.uniform(0.3, 1, len(missing)))
    for role in order[missing[order] > listing.prices.rule][:4].tolist():
        lost = problem.weigh(listing.fired & (listing.wrong & problem.labels[role]))
        best = listing  # Try above the first rule that mislabels the role, and the worst such rule.
        for position in sorted({int(np.flatnonzero(lost)[0]), int(lost.argmax())}):
            entry = Entry(role, beam.best(*listing.at_stake(role, position, position)))
            best = best.or_cheaper(_placed(listing, entry, random))
        if best is not listing:
            return best.pruned()
    return listing


def _placed(listing: Listing, entry: Entry, random: np.random.Generator) -> Listing:
    """Insert a rule at one of the positions where it leaves the fewest errors."""
    problem = listing.problem
    taken = listing.fired & problem.passing(entry.tests)
    right_after = problem.weigh(taken & problem.labels[entry.role])
    effect = right_after - problem.weigh(taken & listing.of_role)
    gains = np.cumsum(effect[::-1])[::-1]  # A rule takes words from every rule below it.
    positions = np.flatnonzero(gains > gains.max() - 0.25)
    position = int(positions[random.integers(len(positions))])
    return listing.edited(position, position, entry)


def _damaged(listing: Listing, beam: BeamSearch) -> Listing:
    """Damage the list in a way whose repair may turn out shorter."""
    random = beam.random
    labels = listing.problem.labels
    last = len(listing) - 1  # The default's position.
    # Moving a few rules at no loss changes what the others have to keep out.
    for moved in random.integers(last, size=4).tolist():
        listing = _placed(listing.edited(moved, moved + 1), listing.entries[moved], random)
    position, place = random.integers(last, size=2).tolist()
    role, tests = listing.entries[position]
    others = listing.edited(position, position + 1)
    twins = [n for n, other in enumerate(others.entries[:-1]) if other.role == role]
    match random.choice(list(_DAMAGE_CHANCES), p=list(_DAMAGE_CHANCES.values())):
        case "merge" if twins:  # Into one rule, with those tests that the words of both pass.
            twin = int(random.choice(twins))
            both = (listing.fired[position] | others.fired[twin]) & labels[role]
            either = sorted({*tests, *others.entries[twin].tests})
            kept = [test for test in either if not (both & ~listing.problem.tests[test]).any()]
            merged = Entry(role, tuple(kept[: listing.prices.max_tests]))
            place = int(random.integers(min(position, twin), last - 1))
            return others.edited(twin, twin + 1).edited(place, place, merged)
        case "drop a test" if tests:
            fewer = np.delete(tests, random.integers(len(tests))).tolist()
            return others.edited(position, position, Entry(role, tuple(fewer)))
        case "move":
            return others.edited(place, place, Entry(role, tests))
        case "drop a role":
            return listing.edited(0, last, *(e for e in listing.entries[:-1] if e.role != role))
        case "new default":
            return listing.edited(last, last + 1, Entry(role, ()))
        case "new rule":  # For a random half of some role's groups.
            role = int(random.integers(len(labels)))
            reach = listing.reach[place]
            half = random.integers(2**64, size=len(reach), dtype=np.uint64)
            tests = beam.best(reach & labels[role] & half, reach & ~labels[role])
            return others.edited(place, place, Entry(role, tests))
    # Drop some rules: the one at `position`, and up to two more. This is also the fallback.
    for _ in range(min(int(random.integers(3)), last - 1)):
        position = int(random.integers(len(others) - 1))
        others = others.edited(position, position + 1)
    return others
