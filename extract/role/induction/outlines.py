"""Induce an outline: a heading for each value of one feature, with a few short lines below it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ...data.corpus import Assignment
from ...features.catalogue import feature_named
from ...features.parsed import Parsed
from ...schemes.language import Rule, Test
from ...schemes.rule_list import RuleList
from ...support.arrays import Bools, Ints, joint_codes
from ...tasks.task import Task
from .candidates import Candidate
from .covering import by_covering
from .problem import MergedWords, Problem
from .search import Listing, Prices, Search
from .shortest import NOISE_PRICE, shortest_list

LINE_TESTS = 2  # Below the heading.
_MAX_HEADINGS = 12
_TRIED = 6  # So many features get a quick outline, to choose the one for the headings.
_NEGATION = 600.0  # As awkwardness. At this price a negated test must save more than a line.
_QUICK_ROWS = 1500
_LONG = 0.2  # Times its lines squared: what a long section costs a reader.
_EFFORT = 0.08  # Of a flat list's, for each heading. Their problems are small.


@dataclass(frozen=True, eq=False)
class _Section:
    """The words below one heading, and the tests that divide them."""

    heading: Test | None
    found: list[Candidate]
    problem: Problem
    words: int


def search_outline(
    parsed: Parsed,
    roles: Assignment,
    task: Task,
    tests: Sequence[Candidate],
    *,
    max_rules: int,
    budget: int | None,
    seed: int,
    effort: float,
    polish: bool,
) -> RuleList:
    """`budget` is the number of words that may be wrong."""
    found = [replace(c, awkwardness=c.awkwardness + _NEGATION * c.test.negated) for c in tests]
    rows = MergedWords.of(parsed, roles, found, is_exact=budget == 0)
    options = {name: _sections(name, rows, parsed) for name in _headings(rows, parsed, max_rules)}

    def quick_cost(name: str) -> float:
        listings = [
            _quick(section, _share(max_rules, options[name]), seed) for section in options[name]
        ]
        awkward = 5 * NOISE_PRICE * feature_named(name).cost_in(parsed.grammar)
        return awkward + sum(listing.cost + _LONG * len(listing) ** 2 for listing in listings)

    sections = options[min(options, key=quick_cost)] if options else _sections(None, rows, parsed)
    listings = [
        shortest_list(
            section.problem,
            _share(max_rules, sections),
            None if budget is None else budget * section.words // parsed.word_count,
            seed,
            effort * _EFFORT,
            LINE_TESTS,
        )
        for section in sections
    ]
    rules = []
    for section, listing in zip(sections, _within(listings, max_rules, seed), strict=True):
        if polish:
            listing = Search(listing.problem, listing.prices, seed).polish(listing)
        for rule in listing.as_rules(section.found, roles.roles, task).rules:
            under = (section.heading, *rule.tests) if section.heading else rule.tests
            rules.append(Rule(rule.role, under, headed=bool(section.heading)))
    # The last heading's "otherwise" also serves any value that has no heading.
    return RuleList((*rules[:-1], Rule(rules[-1].role)), task)


def _share(max_rules: int, sections: Sequence[_Section]) -> int:
    """No heading may take much more than its share of the lines, or the search would be slow."""
    return min(max_rules, 3 * max_rules // len(sections))


def _headings(rows: MergedWords, parsed: Parsed, max_rules: int) -> list[str]:
    """The slots, and the features that best tell a word's role once its class is known."""
    classes, labels = parsed.column("class").codes, rows.labels[rows.row_of]
    doubts = {}
    for name in dict.fromkeys(candidate.test.feature for candidate in rows.found):
        column = parsed.column(name)
        is_whole = np.array_equal(column.codes[rows.firsts][rows.row_of], column.codes)
        if is_whole and len(column.values) <= min(_MAX_HEADINGS, max_rules):
            groups = joint_codes(classes, column.codes)
            doubts[name] = _entropy(joint_codes(groups, labels)) - _entropy(groups)
    ranked = sorted(doubts, key=lambda name: round(doubts[name], 6))
    slots = [name for name in ranked if feature_named(name).kind == "slot"]
    return list(dict.fromkeys([*slots[:2], *ranked]))[:_TRIED]


def _entropy(codes: Ints) -> float:
    return float(special.entr(np.bincount(codes) / len(codes)).sum())


def _sections(feature: str | None, rows: MergedWords, parsed: Parsed) -> list[_Section]:
    headings: list[tuple[Test | None, Bools]] = [(None, np.ones(len(rows.labels), bool))]
    if feature is not None:
        column = parsed.column(feature)
        headings = [
            (Test(feature, "=", (value,)), column.codes[rows.firsts] == code)
            for code, value in sorted(enumerate(column.values), key=lambda v: v[1] is None)
        ]
    sections = []
    for heading, inside in headings:
        part = rows.among(inside)
        sections.append(_Section(heading, part.found, part.problem(), len(part.row_of)))
    return sections


def _quick(section: _Section, max_rules: int, seed: int) -> Listing:
    search = Search(section.problem, Prices(NOISE_PRICE, 0, max_rules, LINE_TESTS), seed)
    listing = by_covering(search, _QUICK_ROWS)
    return listing if listing.is_hopeless else search.improve(listing, work=0, patience=0)


def _within(listings: list[Listing], max_rules: int, seed: int) -> list[Listing]:
    """Drop the least useful lines of all, until the outline keeps to its limit."""

    def shortened(listing: Listing) -> Listing:
        search = Search(listing.problem, replace(listing.prices, max_rules=len(listing) - 1), seed)
        return search.prune(search.adopt(listing))

    shorter = {n: shortened(listing) for n, listing in enumerate(listings) if len(listing) > 1}
    while sum(map(len, listings)) > max_rules:
        number = min(shorter, key=lambda n: shorter[n].errors - listings[n].errors)
        listings[number] = shorter.pop(number)
        if len(listings[number]) > 1:
            shorter[number] = shortened(listings[number])
    return listings
