"""Which rule must precede which, and the grouping of rules that this leaves room for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, groupby

import networkx as nx
import numpy as np

from ...tasks.grammars.shape import Value
from ..features.catalogue import feature_named
from ..features.parsed import Parsed
from .language import Rule, Test
from .rule_list import RuleList
from .verify import parsed_language


@dataclass(frozen=True)
class Group:
    """Rules, given by index, and further groups, that all make the same test."""

    test: Test
    members: Sequence[Group | int]


def precedence(rules: RuleList) -> nx.DiGraph[int]:
    """Build a graph with an edge from rule i to j where swapping them could change a role.

    That needs a word which both rules match. If every input can be listed and the parse gives every
    feature, we look for such a word. Otherwise we assume one, unless the rules' tests contradict.
    """
    is_computed = all(feature_named(name).compute for name in rules.features())
    language = parsed_language(rules.task) if is_computed and not rules.needs_output else None
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(range(len(rules)))
    matches = [np.packbits(rule.matches(language)) for rule in rules.rules] if language else []
    for (i, first), (j, second) in combinations(enumerate(rules.rules), 2):
        if not second.tests:  # The default rule stays last.
            graph.add_edge(i, j)
        elif (first.role, first.from_feature) != (second.role, second.from_feature):
            overlap = (matches[i] & matches[j]).any() if matches else _compatible(first, second)
            if overlap:
                graph.add_edge(i, j)
    return graph


def grouped(rules: RuleList) -> list[Group | int]:
    """Nest the rules under shared tests. Read from the top, they mean what the list means."""
    if rules.is_outline or rules.formula:
        return list(_as_written(rules))
    return _nest(rules, precedence(rules), list(range(len(rules))), ())


def _as_written(rules: RuleList) -> Iterator[Group | int]:
    """Group the rules under the headings that they have, in their own order."""
    headings = [rule.tests[0] if rule.headed else None for rule in rules.rules]
    for heading, indices in groupby(range(len(headings)), key=lambda index: headings[index]):
        if heading is None:
            yield from indices
        else:
            yield Group(heading, list(indices))


def flattened(members: Sequence[Group | int]) -> Iterator[int]:
    """Yield the indices of the rules in nested groups, from the top."""
    for member in members:
        yield from flattened(member.members) if isinstance(member, Group) else [member]


def in_reading_order(rules: RuleList, parsed: Parsed) -> RuleList:
    """Reorder the rules so that they read best, and give the same roles.

    Under a heading, they are sorted by the mean position of their words, where precedence allows.
    """
    if not rules.is_outline:
        return replace(rules, rules=tuple(rules.rules[n] for n in flattened(grouped(rules))))
    fired = rules.fired(parsed)
    uses = np.bincount(fired, minlength=len(rules))
    mean_position = np.bincount(fired, parsed.position_of, len(rules)) / np.maximum(1, uses)
    headings = [rule.tests[:1] if rule.headed else () for rule in rules.rules]

    def key(n: int) -> tuple[int, bool, float]:
        is_otherwise = rules.rules[n].tests == headings[n]
        return headings.index(headings[n]), is_otherwise, mean_position[n]

    order = nx.lexicographical_topological_sort(precedence(rules), key)
    return replace(rules, rules=tuple(rules.rules[n] for n in order))


def _nest(
    rules: RuleList, graph: nx.DiGraph[int], waiting: list[int], enclosing: tuple[Test, ...]
) -> list[Group | int]:
    """Group the waiting rules greedily, each time under the test that most of them can share."""

    def ready_with(test: Test) -> list[int]:
        """List the rules with this test that no waiting rule outside the list must precede."""
        group: list[int] = []
        for index in waiting:
            blocked = any(p in waiting and p not in group for p in graph.predecessors(index))
            if test in rules.rules[index].tests and not blocked:
                group.append(index)
        return group

    nested: list[Group | int] = []
    while waiting:
        tests = dict.fromkeys(test for index in waiting for test in rules.rules[index].tests)
        groups = {test: ready_with(test) for test in tests if test not in enclosing}
        test = max(groups, key=lambda t: len(groups[t]), default=None)
        if test is None or len(groups[test]) < 2:
            nested.append(waiting[0])
            waiting = waiting[1:]
        else:
            nested.append(Group(test, _nest(rules, graph, groups[test], (*enclosing, test))))
            waiting = [index for index in waiting if index not in groups[test]]
    return nested


def _compatible(first: Rule, second: Rule) -> bool:
    """Tell whether each feature has some value that passes both rules' tests on it."""
    tests = [*first.tests, *second.tests]
    for feature in {test.feature for test in tests}:
        feature_tests = [test for test in tests if test.feature == feature]
        named = [value for test in feature_tests for value in test.values]
        near = [v + step for v in named if isinstance(v, int) for step in (-1, 1)]
        values: list[Value] = [*named, *near, None, "any other value"]  # One of each case.
        if not any(all(test.passes(value) for test in feature_tests) for value in values):
            return False
    return True
