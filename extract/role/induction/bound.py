"""How short any rule list over the same features could be, and how exact."""

from __future__ import annotations

from collections.abc import Sequence

import networkx as nx
import numpy as np

from ...data.corpus import Assignment
from ...features.parsed import Parsed
from ...support.arrays import Bools, Ints
from ...support.set_cover import cheapest_cover
from .problem import majorities

_NODE_LIMIT = 200


def lower_bound(columns: Sequence[Ints], labels: Ints) -> int:
    """No ordered list with fewer rules gives all these words their labels.

    Every role needs a rule. If a role has only one, that rule matches every word that agrees
    with some word of the role on each feature, so the roles of all such words need a rule above
    it. Roles with one rule therefore cannot form a cycle: a feedback vertex set needs two each.
    """

    roles, labels = np.unique(labels, return_inverse=True)
    graph: nx.DiGraph[int] = nx.DiGraph()
    for role in range(len(roles)):
        own, others = np.flatnonzero(labels == role), np.flatnonzero(labels != role)
        for column in columns:
            allowed = np.bincount(column[own], minlength=int(column.max()) + 1) > 0
            others = others[allowed[column[others]]]
        graph.add_edges_from((role, int(other)) for other in np.unique(labels[others]))
    cycles = [[a, b] for a, b in graph.edges if a < b and graph.has_edge(b, a)]
    needed = 0
    for _ in range(50):
        doubled: set[int] = set()
        if cycles:
            covers = np.array([np.isin(range(len(roles)), cycle) for cycle in cycles])
            if (taken := cheapest_cover(np.ones(len(roles)), covers, _NODE_LIMIT)) is None:
                break
            doubled = set(np.flatnonzero(taken).tolist())
            needed = len(doubled)
        try:
            cycles.append([edge[0] for edge in nx.find_cycle(graph.subgraph(set(graph) - doubled))])
        except nx.NetworkXNoCycle:
            break
    return len(roles) + needed


def attainable(parsed: Parsed, roles: Assignment, features: Sequence[str]) -> Bools:
    """For each word, whether it has the commonest role of the words with the same features."""
    random = np.random.default_rng(0)
    prints = np.zeros(parsed.word_count, dtype=np.uint64)
    for column in map(parsed.column, features):
        prints += random.integers(0, 2**64, len(column.values), dtype=np.uint64)[column.codes]
    group_of = np.unique(prints, return_inverse=True)[1]
    in_majority: Bools = majorities(group_of, roles.codes)[group_of] == roles.codes
    return in_majority
