"""What a site's tests allow to be said of it. Each holds at the low end of its interval."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

from ...stats.intervals import Estimate
from ...support.wording import listed, visible
from ..results import MapResult, Passage, Score, SiteResult, TermTests
from ..roles.english import english, word_in_role
from ..roles.terms import Term
from ..variables import Rule

_LABELS = 3  # The most that a sentence names.


class Held(NamedTuple):
    """Something that a site was shown to hold, and the figure that shows it."""

    term: Term
    figure: Estimate
    text: str


def tested_score(result: MapResult, site: SiteResult) -> Score | None:
    """Give a site's score, if it rests on enough edits and could have been low."""
    score = site.score
    if score is None or score.is_table or score.recovered is None:
        return None
    return score if score.edits >= result.settings.first_edits else None


def _term_tests(result: MapResult, site: SiteResult) -> list[tuple[Term, TermTests]]:
    score = tested_score(result, site)
    return list(zip(site.terms, score.terms, strict=True)) if score and score.terms else []


def _is_clear(result: MapResult, gain: Estimate | None) -> bool:
    return gain is not None and gain.low > result.settings.next_to_nothing


def described(site: SiteResult, term: Term) -> str:
    """Say what a part of a site's formula holds. If that ends in a few labels, name them."""
    formula = site.formula
    assert formula
    names: Sequence[str | None] = ()
    if term.groups and not term.binds:
        by_group = dict(zip(formula.groups, formula.group_names, strict=True))
        names = [by_group[group] for group in term.groups]
    elif [factor.kind for factor in term.factors] == ["label"]:
        roles = zip(formula.terms, formula.role_names, strict=True)
        names = next((named for t, named in roles if t.role_parts == term.role_parts), ())
    labels = sorted(visible(name) for name in names if name)
    text = english(term, site.site.position)
    return f"{text} ({listed(labels, 'or')})" if 1 < len(labels) == len(names) <= _LABELS else text


def _shown(result: MapResult, site: SiteResult, term: Term, tests: TermTests) -> list[Held]:
    """Give as much of a term as its tests show. Whether it is a curve has a test of its own."""
    term = replace(term, knots=0)
    is_joined = _is_clear(result, tests.binding)
    if not term.slots and (is_joined or not term.joins):
        gain = tests.binding or tests.gain
        is_shown = gain and _is_clear(result, gain)
        return [Held(term, gain, described(site, term))] if gain and is_shown else []
    if term.rules:
        held = _shown_roles(result, site, term, tests)
        has_rest = _is_clear(result, tests.roles.get(str(Rule())))
        if held and has_rest and tests.binding and is_joined:
            first = replace(term, factors=(), rules=(term.rules[0], Rule()))
            held.append(Held(first, tests.binding, english(first)))
        return held
    shown = {slot: gain for slot, gain in tests.slots.items() if _is_clear(result, gain)}
    slots = tuple(slot for slot in term.slots if slot in shown)
    # The rival of a binding has a vector for each word in each slot, so that factor is not tested.
    factors = tuple(factor for factor in term.factors if factor.kind != "slot")
    if slots and factors and tests.binding and is_joined:
        parts = {replace(term, slots=slots, factors=factors): tests.binding}
    else:
        parts = {term.without_binding(slot): gain for slot, gain in shown.items()}
    return [Held(part, gain, described(site, part)) for part, gain in parts.items()]


def _strength(site: SiteResult, term: Term, rule: Rule) -> float:
    """Give a rule's share of a formula's leading term. The other terms have no shares."""
    assert site.formula
    shares = (site.formula.role_shares or {}) if term.rules == site.terms[0].rules else {}
    return sum(share for role, share in shares.items() if term.rule_of(role) == rule)


def _shown_roles(result: MapResult, site: SiteResult, term: Term, tests: TermTests) -> list[Held]:
    """Give the word of each rule that is needed, if it can be named without the rules before it.

    The strongest role comes first. The words that pass no rule are named if they are that role,
    since a sentence about a weaker one alone would mislead.
    """
    assert site.formula
    examples = {role: word for each in site.formula.examples for role, word in each.items()}
    rules = sorted(term.rules, key=partial(_strength, site, term), reverse=True)
    held = []
    for rule in rules:
        gain = tests.roles.get(str(rule))
        is_named = rule.variable == term.rules[0].variable or (rule == rules[0] == Rule())
        if is_named and gain and _is_clear(result, gain):
            part = Term(term.slots, rules=(rule,), groups=term.groups)
            held.append(Held(part, gain, word_in_role(term, rule, examples.get(str(rule)))))
    is_rest_first = len(held) > 1 and held[0].term.rules == (Rule(),)
    is_spread = _strength(site, term, Rule()) < result.settings.good
    if is_rest_first and is_spread and tests.role in (None, str(Rule())):
        # No role stands out, so naming one would suggest that the model picks that word.
        words = Term(term.slots, groups=term.groups)
        return [Held(words, held[0].figure, english(words))]
    return held


def _is_whole(result: MapResult, site: SiteResult, term: Term, tests: TermTests) -> bool:
    """Whether all that a term says was shown."""
    shown = [held.term for held in _shown(result, site, term, tests)]
    return replace(term, knots=0) in shown or (not term.joins and len(shown) == len(term.slots) > 0)


def held_at(result: MapResult, site: SiteResult) -> list[Held]:
    """List what leaving out of a site's formula clearly costs something."""
    tested = _term_tests(result, site)
    shown = (held for each in tested for held in _shown(result, site, *each))
    return list({held.term: held for held in shown}.values())


def mainly(result: MapResult, site: SiteResult) -> tuple[str, Estimate] | None:
    """Name the one word or term that recovers most by itself, and without which most is lost."""
    for term, tests in _term_tests(result, site):
        if not tests.alone or tests.alone.low <= result.settings.poor:
            continue
        # A rule can single out a word even if a sum with no binding does the same.
        for held in _shown_roles(result, site, term, tests):
            if any(str(rule) == tests.role for rule in held.term.rules):
                return held.text, tests.alone
        if not tests.role and _is_whole(result, site, term, tests):
            return described(site, replace(term, knots=0)), tests.alone
    return None


def on_curve(result: MapResult, site: SiteResult) -> Estimate | None:
    """Give what a formula recovers with its numbers' vectors from a curve, if the curve holds."""
    curve = site.product_tests.curve
    if curve is None or curve.edits < result.settings.first_edits:
        return None
    is_good = curve.value >= result.settings.good and _is_clear(result, curve.gain)
    return Estimate(value=curve.value, low=curve.low, high=curve.high) if is_good else None


def explains(result: MapResult, site: SiteResult) -> bool:
    """Whether a formula surely does well in all, and on each kind of edit that matters there."""
    score = tested_score(result, site)
    if score is None or score.recovered is None or score.recovered.low < result.settings.good:
        return False
    kinds = (site.last_token or site.passage).kinds_from(result.settings.mattering)
    return all(k in score.by_kind and score.by_kind[k].low >= result.settings.poor for k in kinds)


def _are_quiet(result: MapResult, site: SiteResult, kinds: set[str]) -> bool:
    """Whether some kinds of edit do next to nothing at a site, alone and with like positions."""
    most = max(found.value for found in site.passage.disturbances.values())

    def is_quiet(passage: Passage, kind: str) -> bool:
        found = passage.disturbances.get(kind)
        return found is not None and found.high < result.settings.next_to_nothing * most

    for joint in result.together:
        if joint.layer == site.site.layer and site.site.position in joint.positions:
            # An edit of a like slot passes through that slot's own position.
            others = (
                k for k in kinds if set(result.survey.kinds[k].slots).isdisjoint(joint.positions)
            )
            if not all(is_quiet(joint.passage, kind) for kind in others):
                return False
    return all(is_quiet(site.passage, kind) for kind in kinds)


def nothing_else(result: MapResult, site: SiteResult) -> Estimate | None:
    """Give the share of what a site does that its formula has no term for, if that is tiny."""
    score = tested_score(result, site)
    if score is None or not score.unchanged or not score.unexpected or not explains(result, site):
        return None
    is_whole = all(_is_whole(result, site, *tested) for tested in _term_tests(result, site))
    is_tiny = score.unexpected.high < result.settings.next_to_nothing
    is_quiet = _are_quiet(result, site, set(score.unchanged))
    return score.unexpected if is_whole and is_tiny and is_quiet else None


def in_no_order(result: MapResult, site: SiteResult, term: Term) -> bool:
    """Whether a term's slots were all exchanged with each other, and that did next to nothing."""
    score = tested_score(result, site)
    if score is None or len(term.slots) < 2 or term.binds or not nothing_else(result, site):
        return False
    exchanged = {frozenset(result.survey.kinds[kind].slots) for kind in score.unchanged}
    return all(frozenset(pair) in exchanged for pair in combinations(term.slots, 2))


def systematic(result: MapResult, site: SiteResult) -> Estimate | None:
    """Give what predicted vectors of withheld pairs gain over no binding, if that is clear."""
    pairs = site.product_tests.new_pairs
    if pairs is None or pairs.edits < result.settings.first_edits:
        return None
    tested = next(((term, tests) for term, tests in _term_tests(result, site) if term.binds), None)
    is_bound = tested and _is_clear(result, tested[1].binding) and _shown(result, site, *tested)
    return pairs.gain if is_bound and _is_clear(result, pairs.gain) else None
