"""Name the values of a factor, where possible by when their constituent shows up in the output."""

from __future__ import annotations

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
from ..features.hosts import of_any_word
from ..features.parsed import Parsed
from .english import ends_of_run
from .formula import Factor, Formula
from .labels import plain_label

_TRACED = 2000  # Inputs.
_USUAL = 0.95  # A value is named after a turn that it has so often.


def with_groups(factor: Factor, members: Sequence[tuple[Value, ...]]) -> Factor:
    """`members` has every value. Slots get short names, and so does each group of several."""
    is_slot = feature_named(factor.feature).kind == "slot"
    names = [_name(values, short=is_slot) for values in members]
    if len(set(names)) < len(names):
        uses = Counter(names)
        names = [
            name if uses[name] == 1 else plain_label(values[0]) + "/…" * (len(values) > 1)
            for name, values in zip(names, members, strict=True)
        ]
    groups = zip(names, members, strict=True)
    return replace(factor, groups=tuple(g for g in groups if [g[0]] != [*map(plain_label, g[1])]))


def _name(values: Sequence[Value], *, short: bool) -> str:
    if ends := ends_of_run(values):
        return f"{ends[0]}..{ends[1]}"
    labels = (plain_label(short_name(v) if short and isinstance(v, str) else v) for v in values)
    distinct = list(dict.fromkeys(labels))
    return "/".join(distinct if len(distinct) <= 3 else [*distinct[:2], "…"])


def turns(factor: Factor, parsed: Parsed) -> dict[str, tuple[int, float]]:
    """For labels of a slot: its constituent's usual turn in the output, and how often it has it."""
    factor = replace(factor, feature=of_any_word(factor.feature))
    label = constituent_of(factor.feature)
    if label is None or parsed.task.tracer is None:
        return {}
    parsed = parsed.sample(_TRACED).plain
    own, orders = factor.column(parsed), parsed.column(order_of(label))
    found = {}
    for code, name in enumerate(own.values):
        counts = np.bincount(orders.codes[own.codes == code])
        turn, share = orders.values[counts.argmax()], float(counts.max() / counts.sum())
        if isinstance(turn, int) and share >= _USUAL:
            found[str(name)] = turn, share
    return found


def with_names(formula: Formula, parsed: Parsed) -> Formula:
    for number, factor in enumerate(formula.factors):
        if not factor.groups:
            values = parsed.column(factor.feature).values
            factor = with_groups(factor, [(value,) for value in values])
        found = turns(factor, parsed)
        named = {n: ordinal(found[n][0]) for n, v in factor.groups if n in found and v != (BLANK,)}
        merged = {name for name, values in factor.groups if len(values) > 1}
        # A name such as "first" must be true of that group alone.
        uses = Counter(named.values())
        renamed = {old: new for old, new in named.items() if old in merged and uses[new] == 1}
        in_turn = sorted(factor.groups, key=lambda group: found.get(group[0], (math.inf,))[0])
        groups = [(renamed.get(name, name), values) for name, values in in_turn]
        formula = formula.with_factor(number, replace(factor, groups=tuple(groups)))
    return formula
