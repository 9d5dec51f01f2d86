"""Name the values of a factor, where possible by when their constituent shows up in the output."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...support.wording import ordinal
from ...tasks.grammars.shape import Value
from ..features.catalogue import feature_named
from ..features.families.output import order_of
from ..features.families.slot import BLANK, constituent_of, short_name
from ..features.hosts import without_host
from ..features.parsed import Parsed
from .english import ends_of_range
from .formula import Factor, Formula
from .labels import plain_label

_TRACED = 2000  # The inputs whose outputs are traced. More take longer, and give surer shares.
_USUAL = 0.95  # A turn counts as a label's usual one if this share of the label's words have it.


def with_groups(factor: Factor, members: Sequence[tuple[Value, ...]]) -> Factor:
    """Give a factor named groups. `members` is a partition of all the factor's values."""
    is_slot = feature_named(factor.feature).kind == "slot"
    names = [_group_name(values, short=is_slot) for values in members]
    uses = Counter(names)
    groups = []
    for name, values in zip(names, members, strict=True):
        if uses[name] > 1:  # Groups would share this name, so name each after its first value.
            name = plain_label(values[0]) + ("/…" if len(values) > 1 else "")
        is_own_name = len(values) == 1 and name == plain_label(values[0])
        if not is_own_name:
            groups.append((name, values))
    return replace(factor, groups=tuple(groups))


def _group_name(values: Sequence[Value], *, short: bool) -> str:
    """Name a group by its values, such as "2..5", "left/right" or "a/b/…"."""
    if ends := ends_of_range(values):
        return f"{ends[0]}..{ends[1]}"
    labels = (plain_label(short_name(v) if short and isinstance(v, str) else v) for v in values)
    distinct = list(dict.fromkeys(labels))
    return "/".join(distinct if len(distinct) <= 3 else [*distinct[:2], "…"])


def turns(factor: Factor, parsed: Parsed) -> dict[str, tuple[int, float]]:
    """For a factor such as `slot(clause)`, map each label to (usual turn, share of words with it).

    A turn is a rank in the output: in "jump after walk", the clause "walk" has turn 1. Labels with
    no usual turn are left out, and the result is empty for any other kind of factor.
    """
    factor = replace(factor, feature=without_host(factor.feature))
    constituent = constituent_of(factor.feature)
    if constituent is None or parsed.task.tracer is None:
        return {}
    parsed = parsed.sample(_TRACED).without_hosts
    labels = factor.column(parsed)
    orders = parsed.column(order_of(constituent))
    usual_turns = {}
    for code, name in enumerate(labels.values):
        counts = np.bincount(orders.codes[labels.codes == code])
        turn = orders.values[counts.argmax()]
        share = float(counts.max() / counts.sum())
        if isinstance(turn, int) and share >= _USUAL:
            usual_turns[str(name)] = turn, share
    return usual_turns


def with_names(formula: Formula, parsed: Parsed) -> Formula:
    """Sort each factor's groups by their turns, and name merged ones "first", "second", …"""
    for number, factor in enumerate(formula.factors):
        if not factor.groups:
            values = parsed.column(factor.feature).values
            factor = with_groups(factor, [(value,) for value in values])
        turn_of = {name: turn for name, (turn, _) in turns(factor, parsed).items()}
        with_siblings = {name for name, group in factor.groups if group != (BLANK,)}
        groups_in_turn = Counter(turn_of.get(name) for name in with_siblings)
        merged = {name for name, group in factor.groups if len(group) > 1}
        groups = []
        for name, group in sorted(factor.groups, key=lambda pair: turn_of.get(pair[0], math.inf)):
            # "first" must fit only one group, not counting a constituent that has no sibling.
            is_renamed = name in merged and name in turn_of and groups_in_turn[turn_of[name]] == 1
            groups.append((ordinal(turn_of[name]) if is_renamed else name, group))
        formula = formula.with_factor(number, replace(factor, groups=tuple(groups)))
    return formula
