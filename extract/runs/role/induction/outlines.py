"""Induce an outline: a heading for each value of one feature, with a few short lines below it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from ....data.corpus import Assignment
from ....support.arrays import Ints, joint_codes
from ....tasks.grammars.shape import Value
from ...features.catalogue import feature_named
from ...features.parsed import Column, Parsed
from ...schemes.language import Rule, Test
from .candidates import Candidate
from .covering import by_covering
from .listing import Listing, Prices
from .problem import WordGroups
from .search import improved
from .shortest import NOISE_PRICE, RuleOptions, shortest_list

LINE_TESTS = 2  # Below the heading.
_MAX_HEADINGS = 12
_TRIED = 6  # So many features get a quick outline, to choose the one for the headings.
_NEGATION = 600.0  # As awkwardness. At this price a negated test must save more than a line.
_QUICK_GROUPS = 1500
_HOPELESS = 0.05  # With this share of its words wrong, a quick list is not worth improving.
_LONG = 0.2  # Times its lines squared: what a long section costs a reader.
_RARE = 0.1  # Times the words below the commonest heading.
_EFFORT = 0.08  # Of a flat list's, for each heading. Their problems are small.

Sections = dict[tuple[Test, ...], WordGroups]  # The words below each heading.


def outline(
    parsed: Parsed, roles: Assignment, tests: Sequence[Candidate], options: RuleOptions
) -> tuple[Rule, ...]:
    found = [replace(c, awkwardness=c.awkwardness + _NEGATION * c.test.negated) for c in tests]
    groups = WordGroups.of(parsed, roles, found, is_exact=options.budget(parsed.word_count) == 0)
    sections = _best_sections(groups, parsed, options)
    each = replace(options, max_rules=_share(options, sections), effort=options.effort * _EFFORT)
    listings = [
        shortest_list(words.problem(), each, options.budget(len(words.group_of)), LINE_TESTS)
        for words in sections.values()
    ]
    listings = _within(listings, options.max_rules)
    *lines, last = (
        Rule(rule.role, (*heading, *rule.tests), headed=bool(heading))
        for (heading, words), listing in zip(sections.items(), listings, strict=True)
        for rule in (listing.polished() if each.polish else listing).rules(words.found, roles.roles)
    )
    # The last heading's "otherwise" also serves any value that has no heading.
    return (*lines, Rule(last.role))


def _share(options: RuleOptions, sections: Sections) -> int:
    """No heading may take much more than its share of the lines, or the search would be slow."""
    return min(options.max_rules, 3 * options.max_rules // len(sections))


def _best_sections(groups: WordGroups, parsed: Parsed, options: RuleOptions) -> Sections:
    """Below the values of the feature whose quick outline costs least, if any feature will do."""
    best: Sections = {(): groups}
    least, firsts = math.inf, np.unique(groups.group_of, return_index=True)[1]
    for name in _promising_headings(groups, firsts, parsed, options.max_rules):
        column = parsed.column(name)
        sections: Sections = {
            (Test(name, "=", (value,)),): groups.among(column.codes[firsts] == code)
            for code, value in _in_order(column, parsed)
        }
        prices = Prices(NOISE_PRICE, 0, _share(options, sections), LINE_TESTS)
        cost = 5 * NOISE_PRICE * feature_named(name).cost_in(parsed.grammar)
        for words in sections.values():
            listing = by_covering(words.problem(), prices, options.seed, _QUICK_GROUPS)
            if listing.errors <= _HOPELESS * len(words.group_of):
                listing = improved(listing, options.seed)
            if (cost := cost + listing.cost + _LONG * len(listing) ** 2) >= least:
                break
        else:
            best, least = sections, cost
    return best


def _in_order(column: Column, parsed: Parsed) -> list[tuple[int, Value]]:
    """The codes and values. Numbers ascend; others go as an input is read, with rare ones last."""
    if any(isinstance(value, int) for value in column.values):
        return sorted(enumerate(column.values), key=lambda each: each[1] is None)
    uses = np.bincount(column.codes)
    is_rare, place = uses < _RARE * uses.max(), np.bincount(column.codes, parsed.position_of) / uses
    return sorted(enumerate(column.values), key=lambda each: (is_rare[each[0]], place[each[0]]))


def _promising_headings(groups: WordGroups, firsts: Ints, parsed: Parsed, limit: int) -> list[str]:
    """The slots, and the features that best tell a word's role once its class is known.

    `firsts` has a word of each group. A heading must not divide a group.
    """
    classes, labels = parsed.column("class").codes, groups.labels[groups.group_of]
    doubts = {}
    for name in dict.fromkeys(candidate.test.feature for candidate in groups.found):
        column = parsed.column(name)
        is_few = len(column.values) <= min(_MAX_HEADINGS, limit)
        if is_few and np.array_equal(column.codes[firsts][groups.group_of], column.codes):
            known = joint_codes(classes, column.codes)
            doubts[name] = _entropy(joint_codes(known, labels)) - _entropy(known)
    ranked = sorted(doubts, key=lambda name: round(doubts[name], 6))
    slots = [name for name in ranked if feature_named(name).kind == "slot"]
    return list(dict.fromkeys([*slots[:2], *ranked]))[:_TRIED]


def _entropy(codes: Ints) -> float:
    return float(special.entr(np.bincount(codes) / len(codes)).sum())


def _within(listings: list[Listing], max_rules: int) -> list[Listing]:
    """Drop the least useful lines of all, until the outline keeps to its limit."""
    while sum(map(len, listings)) > max_rules:
        shorter = {n: listing.shortened() for n, listing in enumerate(listings) if len(listing) > 1}
        number = min(shorter, key=lambda n: shorter[n].errors - listings[n].errors)
        listings[number] = shorter[number].pruned()
    return listings
