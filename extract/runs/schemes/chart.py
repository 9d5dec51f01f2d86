"""A formula's roles as a chart: its factors' labels as rows and columns, with real examples."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from ...data.corpus import Assignment
from ..features.catalogue import feature_named
from ..features.parsed import Parsed
from .formula import Factor
from .labels import ANY, TIMES
from .rule_list import RuleList

_MOST_COLUMNS = 6
_MOST_ROWS = 16
_LEAST_WORDS = 3  # A shorter example shows too little, unless there is no other.


class ChartCell(BaseModel):
    role: str
    share: float  # Of the words in the training sample.
    words: list[str]
    marked: list[int]  # The places of the example's words that have this role.
    host: int | None  # The place of the word whose state holds them so.


class RoleChart(BaseModel):
    """The columns are one factor's labels, and the rows those of the others, by their numbers."""

    column_factor: int
    row_factors: list[int]
    columns: list[str]
    rows: list[str]
    cells: list[list[ChartCell | None]]
    roles_left_out: int


def role_chart(rules: RuleList, parsed: Parsed) -> RoleChart | None:
    """Of too many rows or columns, the commonest are shown."""
    if (formula := rules.formula) is None:
        return None
    roles = rules.assign(parsed)
    uses = np.bincount(roles.codes, minlength=len(roles.roles))
    exceptions = {rule.role for rule in rules.conditional}
    labels = {
        code: role.split(TIMES)
        for code, role in enumerate(roles.roles)
        if uses[code] and role not in exceptions
    }
    sizes = [len({own[n] for own in labels.values()}) for n in range(len(formula.factors))]
    across = min(range(len(sizes)), key=lambda n: (sizes[n] > _MOST_COLUMNS, -n))
    others = [n for n in range(len(sizes)) if n != across]
    if not others:
        across, others = -1, [0]
    places: dict[tuple[tuple[str, ...], tuple[str, ...]], int] = {
        (tuple(own[n] for n in others), (own[across],) if across >= 0 else ()): code
        for code, own in labels.items()
    }

    def shown(side: int, factors: Sequence[int], most: int) -> list[tuple[str, ...]]:
        totals: Counter[tuple[str, ...]] = Counter()
        for place, code in places.items():
            totals[place[side]] += int(uses[code])
        orders = [_in_order(formula.factors[n], parsed) for n in factors]
        kept = (key for key, _ in totals.most_common(most))
        return sorted(kept, key=lambda key: [o.index(k) for o, k in zip(orders, key, strict=False)])

    rows, columns = shown(0, others, _MOST_ROWS), shown(1, [across], _MOST_COLUMNS)
    cells = [
        [
            None if (code := places.get((r, c))) is None else _cell(code, roles, parsed)
            for c in columns
        ]
        for r in rows
    ]
    return RoleChart(
        column_factor=across + 1,
        row_factors=[n + 1 for n in others],
        columns=[*map(TIMES.join, columns)],
        rows=[*map(TIMES.join, rows)],
        cells=cells,
        roles_left_out=roles.roles_used - sum(cell is not None for row in cells for cell in row),
    )


def _in_order(factor: Factor, parsed: Parsed) -> list[str]:
    values = sorted(parsed.column(factor.feature).values, key=lambda value: value is None)
    named = [] if feature_named(factor.feature).kind == "number" else list(dict(factor.groups))
    return [*named, *map(factor.label, values), ANY]


def _cell(code: int, roles: Assignment, parsed: Parsed) -> ChartCell:
    words = np.flatnonzero(roles.codes == code)
    lengths = parsed.lengths[parsed.input_of[words]]
    word = int(words[np.where(lengths < _LEAST_WORDS, 1000, lengths).argmin()])
    state = int(np.searchsorted(roles.offsets, word, "right")) - 1
    inputs = parsed.inputs[parsed.input_of[word]]
    host = int(parsed.hosts[state])
    return ChartCell(
        role=roles.roles[code],
        share=len(words) / len(roles.codes),
        words=list(inputs),
        marked=[at for at, role in enumerate(roles[state]) if role == roles.roles[code]],
        host=host if 0 <= host < len(inputs) else None,
    )
