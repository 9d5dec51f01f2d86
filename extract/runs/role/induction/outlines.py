"""Induce an outline: a heading for each value of one feature, with a few short lines below it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from ....data.corpus import Assignment
from ....support.arrays import Ints, joint_codes
from ...features.catalogue import feature_named
from ...features.parsed import Column, Parsed
from ...schemes.language import Rule, Test
from .candidates import Candidate
from .first_lists import by_covering
from .listing import Listing, Prices
from .problem import WordGroups
from .search import improved
from .shortest import NOISE_PRICE, RuleOptions, shortest_list

LINE_TESTS = 2  # The most tests in a line, not counting its heading.
_MAX_HEADINGS = 12  # With more, an outline is no easier to read than a list.
_TRIED = 6  # So many features get a quick outline, to choose the one for the headings.
_NEGATION = 600.0  # Added to a negated test's awkwardness, so it must save more than a line.
_QUICK_GROUPS = 1500  # The sample for a quick outline. More would choose better, and slower.
_HOPELESS = 0.05  # With this share of its words wrong, a quick list is not worth improving.
_LENGTH_COST = 0.2  # A section costs this × its lines², since long ones are hard to read.
_RARE = 0.1  # A heading goes last if it has less than this share of the commonest one's words.
_EFFORT = 0.08  # Each section gets this share of a flat list's effort, since it is small.

Sections = dict[tuple[Test, ...], WordGroups]  # The words below each heading.


def outline(
    parsed: Parsed, roles: Assignment, tests: Sequence[Candidate], options: RuleOptions
) -> tuple[Rule, ...]:
    """Choose the headings, find a short list below each, and return all the lines as rules."""
    tests = [
        replace(c, awkwardness=c.awkwardness + _NEGATION) if c.test.negated else c for c in tests
    ]
    groups = WordGroups.of(parsed, roles, tests, is_exact=options.budget(parsed.word_count) == 0)
    sections = _best_sections(groups, parsed, options)
    most_lines = _most_lines(options, sections)
    brief = replace(options, max_rules=most_lines, effort=options.effort * _EFFORT)
    listings = [
        shortest_list(words.problem(), brief, options.budget(len(words.group_of)), LINE_TESTS)
        for words in sections.values()
    ]
    listings = _within(listings, options.max_rules)
    lines = []
    for (heading, words), listing in zip(sections.items(), listings, strict=True):
        final = listing.polished() if options.polish else listing
        for rule in final.rules(words.candidates, roles.roles):
            lines.append(Rule(rule.role, (*heading, *rule.tests), headed=bool(heading)))
    # The last heading's "otherwise" also serves any value that has no heading.
    return (*lines[:-1], Rule(lines[-1].role))


def _most_lines(options: RuleOptions, sections: Sections) -> int:
    """Limit a heading's lines to three times its even share, or the search would be slow."""
    return min(options.max_rules, 3 * options.max_rules // len(sections))


def _best_sections(groups: WordGroups, parsed: Parsed, options: RuleOptions) -> Sections:
    """Divide the words by the feature whose quick outline costs least, if any feature will do."""
    best: Sections = {(): groups}
    least_cost = math.inf
    _, firsts = np.unique(groups.group_of, return_index=True)
    for name in _promising_headings(groups, firsts, parsed, options.max_rules):
        column = parsed.column(name)
        sections: Sections = {
            (Test(name, "=", (column.values[code],)),): groups.among(column.codes[firsts] == code)
            for code in _in_order(column, parsed)
        }
        prices = Prices(NOISE_PRICE, 0, _most_lines(options, sections), LINE_TESTS)
        cost = 5 * NOISE_PRICE * feature_named(name).cost_in(parsed.grammar)
        for words in sections.values():
            listing = by_covering(words.problem(), prices, options.seed, _QUICK_GROUPS)
            if listing.errors <= _HOPELESS * len(words.group_of):
                listing = improved(listing, options.seed)
            cost = cost + listing.cost + _LENGTH_COST * len(listing) ** 2
            if cost >= least_cost:
                break
        if cost < least_cost:
            best = sections
            least_cost = cost
    return best


def _in_order(column: Column, parsed: Parsed) -> list[int]:
    """Order the values' codes. Numbers ascend; others go as an input is read, rare ones last."""
    codes = range(len(column.values))
    if any(isinstance(value, int) for value in column.values):
        return sorted(codes, key=lambda code: column.values[code] is None)
    uses = np.bincount(column.codes)
    mean_position = np.bincount(column.codes, parsed.position_of) / uses
    return sorted(codes, key=lambda code: (uses[code] < _RARE * uses.max(), mean_position[code]))


def _promising_headings(groups: WordGroups, firsts: Ints, parsed: Parsed, limit: int) -> list[str]:
    """List the features that best predict a word's role given its class, two slot features first.

    `firsts` has a word of each group. A feature must be constant within every group, and have at
    most `limit` values.
    """
    classes = parsed.column("class").codes
    labels = groups.labels[groups.group_of]
    entropies = {}  # The entropy of a word's role, given its class and the feature.
    for name in dict.fromkeys(candidate.test.feature for candidate in groups.candidates):
        column = parsed.column(name)
        is_few = len(column.values) <= min(_MAX_HEADINGS, limit)
        if is_few and np.array_equal(column.codes[firsts][groups.group_of], column.codes):
            known = joint_codes(classes, column.codes)
            entropies[name] = _entropy(joint_codes(known, labels)) - _entropy(known)
    ranked = sorted(entropies, key=lambda name: round(entropies[name], 6))
    slots = [name for name in ranked if feature_named(name).kind == "slot"]
    return list(dict.fromkeys([*slots[:2], *ranked]))[:_TRIED]


def _entropy(codes: Ints) -> float:
    return float(special.entr(np.bincount(codes) / len(codes)).sum())


def _within(listings: list[Listing], max_rules: int) -> list[Listing]:
    """Drop the least useful line of any section, until the outline keeps to its limit."""
    while sum(map(len, listings)) > max_rules:
        shorter = {n: listing.shortened() for n, listing in enumerate(listings) if len(listing) > 1}
        number = min(shorter, key=lambda n: shorter[n].errors - listings[n].errors)
        listings[number] = shorter[number].pruned()
    return listings
