"""How good a list is, beside how short and how exact any list over its features could be."""

from collections.abc import Sequence
from functools import reduce

import networkx as nx
import numpy as np
from pydantic import BaseModel

from ....data.corpus import Assignment
from ....support.arrays import Ints, joint_codes
from ....support.set_cover import cheapest_cover
from ....support.wording import counted, percent
from ...features.parsed import Parsed, feature_names
from ...schemes.language import Test
from ...schemes.rule_list import RuleList
from .outlines import LINE_TESTS
from .problem import majorities
from .shortest import RuleOptions

SHORT_LIST = 0.95  # A list that matches fewer inputs than this does not describe the roles.
_NODE_LIMIT = 200  # This and the next trade the bound's tightness for time.
_MOST_CYCLES = 50


class Quality(BaseModel):
    """How good an induced list is, on the data that it was induced from."""

    lower_bound: int  # No list with fewer rules gets the same words right.
    proved_minimal: bool
    exceptions: int  # Words to which the list gives another role.
    ceiling: float  # The share of words that any list over these features could get right.
    at_limit: bool  # Whether it has all the rules that are allowed, and still errs.
    short_list_found: bool
    statement: str


def quality_of(rules: RuleList, parsed: Parsed, roles: Assignment, options: RuleOptions) -> Quality:
    """Measure a list on the words that it was induced from, and put the figures in English."""
    columns = [parsed.column(name).codes for name in feature_names(parsed, also=options.features)]
    right = rules.assign(parsed).agrees_with(roles)
    exceptions = int((~right).sum())
    exact_match = 1 - len(np.unique(parsed.input_of[~right])) / len(parsed)
    if any(rule.from_feature for rule in rules.rules):  # Such a rule serves many roles.
        bound = min(len(rules), 2)
    else:
        bound = lower_bound([codes[right] for codes in columns], roles.codes[right])
    group_of = reduce(joint_codes, columns, np.zeros_like(roles.codes))  # By identical features.
    ceiling = float(np.mean(majorities(group_of, roles.codes)[group_of] == roles.codes))
    at_limit = len(rules) >= options.max_rules and exceptions > 0
    # Below the limit, a few wrong words in many inputs are noise, or what the budget allowed.
    is_close = not at_limit and 1 - right.mean() <= max(options.error_budget or 0, 1 - SHORT_LIST)
    quality = Quality(
        lower_bound=bound,
        # The bound covers only the words that the list gets right, so no list may get more right.
        proved_minimal=bound == len(rules) and right.mean() >= ceiling,
        exceptions=exceptions,
        ceiling=ceiling,
        at_limit=at_limit,
        short_list_found=is_close or exact_match >= SHORT_LIST,
        statement="",
    )
    quality.statement = _statement(quality, rules, exact_match)
    return quality


def _statement(quality: Quality, rules: RuleList, exact_match: float) -> str:
    """Say in a few sentences how short and how exact the list is."""
    sentences = []
    if not quality.short_list_found:
        sentences.append(
            f"No short list was found: {'at the limit of' if quality.at_limit else 'with'} "
            f"{counted(len(rules), 'rule')}, the list "
            f"matches only {percent(exact_match)} of the inputs that it was induced from."
        )
    if rules.is_outline:
        below: list[Test] = []
        for rule in rules.rules:
            below += rule.tests[1:] if rule.headed else rule.tests
        sentences.append(
            f"The outline has {counted(len(rules), 'line')}, with {counted(len(below), 'test')} "
            f"below the headings, {sum(test.negated for test in below)} of them negated. A line "
            f"may have at most {LINE_TESTS} tests, so --style shortest may need fewer rules, or "
            "match more."
        )
    scope = "gets the same words right" if quality.exceptions else "gives these words their roles"
    if quality.proved_minimal:
        sentences.append(f"Proved minimal: no shorter list over these features {scope}.")
    else:
        sentences.append(
            "It is the best found, and not proved minimal. A list over these features that "
            f"{scope} needs at least {counted(quality.lower_bound, 'rule')}."
        )
    if quality.exceptions:
        sentences.append(f"It leaves {counted(quality.exceptions, 'word')} as exceptions.")
    if quality.ceiling < 1:
        sentences.append(
            "Words with identical features carry different roles, so no list can get more than "
            f"{percent(quality.ceiling, 2)} of the words right."
        )
    return " ".join(sentences)


def lower_bound(columns: Sequence[Ints], labels: Ints) -> int:
    """Return how many rules any list needs, at the least, to give all these words their labels.

    Every role needs a rule. If a role has only one, that rule matches every word that agrees
    with some word of the role on each feature, so the roles of all such words need a rule above
    it. These constraints cannot form a cycle, so each cycle has a role with a second rule. The
    bound is the number of roles, plus the fewest roles that meet every cycle that was found.
    """
    roles, labels = np.unique(labels, return_inverse=True)
    graph: nx.DiGraph[int] = nx.DiGraph()
    for role in range(len(roles)):
        members = np.flatnonzero(labels == role)
        others = np.flatnonzero(labels != role)
        for column in columns:
            allowed = np.bincount(column[members], minlength=int(column.max()) + 1) > 0
            others = others[allowed[column[others]]]
        graph.add_edges_from((role, int(other)) for other in np.unique(labels[others]))
    cycles = [[a, b] for a, b in graph.edges if a < b and graph.has_edge(b, a)]
    needed = 0
    for _ in range(_MOST_CYCLES):
        doubled: set[int] = set()
        if cycles:
            covers = np.array([np.isin(range(len(roles)), cycle) for cycle in cycles])
            taken = cheapest_cover(np.ones(len(roles)), covers, _NODE_LIMIT)
            if taken is None:
                break
            doubled = set(np.flatnonzero(taken).tolist())
            needed = len(doubled)
        try:
            cycles.append([edge[0] for edge in nx.find_cycle(graph.subgraph(set(graph) - doubled))])
        except nx.NetworkXNoCycle:
            break
    return len(roles) + needed
