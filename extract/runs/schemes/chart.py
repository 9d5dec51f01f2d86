"""A formula's roles as a chart: its factors' labels as rows and columns, with real examples."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from pydantic import BaseModel

from ...data.corpus import Assignment
from ..features.catalogue import feature_named
from ..features.parsed import Parsed
from .formula import Factor
from .labels import ANY, TIMES
from .portraits import example_word
from .rule_list import RuleList

_MOST_COLUMNS = 6  # A larger chart leaves out fewer roles, but no longer fits a page.
_MOST_ROWS = 16

_Labels = tuple[str, ...]  # Of a row or a column: one label for each of its factors.


class ChartCell(BaseModel):
    """One role, with an input that shows it."""

    role: str
    share: float  # Of the words in the training sample.
    words: list[str]
    marked: list[int]  # The places of the example's words that have this role.
    host: int | None  # The place of the word in whose state they have this role, if any.


class RoleChart(BaseModel):
    """A grid of roles. Factors count from 1, and `column_factor` is 0 if there is only one."""

    column_factor: int
    row_factors: list[int]
    columns: list[str]
    rows: list[str]
    cells: list[list[ChartCell | None]]
    roles_left_out: int


def role_chart(rules: RuleList, parsed: Parsed) -> RoleChart | None:
    """Chart the roles of the rules' formula, if any, in the commonest rows and columns."""
    if rules.formula is None:
        return None
    factors = rules.formula.factors
    roles = rules.assign(parsed)
    uses = np.bincount(roles.codes, minlength=len(roles.roles))
    no_exception = rules.fired(parsed) == len(rules.rules)  # An exception's role has no labels.
    codes = np.unique(roles.codes[no_exception]).tolist()
    labels_of = {code: roles.roles[code].split(TIMES) for code in codes}
    in_columns = _column_factors(labels_of.values(), len(factors))
    in_rows = [n for n in range(len(factors)) if n not in in_columns]
    code_at: dict[tuple[_Labels, _Labels], int] = {}
    for code, labels in labels_of.items():
        code_at[tuple(labels[n] for n in in_rows), tuple(labels[n] for n in in_columns)] = code
    row_uses: Counter[_Labels] = Counter()
    column_uses: Counter[_Labels] = Counter()
    for (row, column), code in code_at.items():
        row_uses[row] += int(uses[code])
        column_uses[column] += int(uses[code])
    rows = _commonest(row_uses, _MOST_ROWS, [factors[n] for n in in_rows], parsed)
    columns = _commonest(column_uses, _MOST_COLUMNS, [factors[n] for n in in_columns], parsed)
    cells = [[_cell(code_at.get((r, c)), roles, parsed) for c in columns] for r in rows]
    return RoleChart(
        column_factor=in_columns[0] + 1 if in_columns else 0,
        row_factors=[n + 1 for n in in_rows],
        columns=[TIMES.join(column) for column in columns],
        rows=[TIMES.join(row) for row in rows],
        cells=cells,
        roles_left_out=roles.roles_used - sum(len(row) - row.count(None) for row in cells),
    )


def _column_factors(role_labels: Collection[list[str]], count: int) -> list[int]:
    """Choose the last factor with few labels, or else the last. A sole factor is left for rows."""
    if count == 1:
        return []
    narrow = [n for n in range(count) if len({row[n] for row in role_labels}) <= _MOST_COLUMNS]
    return [max(narrow, default=count - 1)]


def _commonest(
    uses: Counter[_Labels], most: int, factors: Sequence[Factor], parsed: Parsed
) -> list[_Labels]:
    """Keep the most used rows or columns, in the order of their factors' labels."""
    orders = [_label_order(factor, parsed) for factor in factors]
    kept = [labels for labels, _ in uses.most_common(most)]
    return sorted(kept, key=lambda labels: [orders[n].index(x) for n, x in enumerate(labels)])


def _label_order(factor: Factor, parsed: Parsed) -> list[str]:
    named = [] if feature_named(factor.feature).kind == "number" else list(dict(factor.groups))
    return [*named, *factor.value_labels(parsed), ANY]


def _cell(code: int | None, roles: Assignment, parsed: Parsed) -> ChartCell | None:
    if code is None:
        return None
    words = np.flatnonzero(roles.codes == code)
    word = example_word(parsed, words)
    state = int(np.searchsorted(roles.offsets, word, "right")) - 1
    input_words = parsed.inputs[parsed.input_of[word]]
    host = int(parsed.hosts[state])
    return ChartCell(
        role=roles.roles[code],
        share=len(words) / len(roles.codes),
        words=list(input_words),
        marked=[at for at, role in enumerate(roles[state]) if role == roles.roles[code]],
        host=host if 0 <= host < len(input_words) else None,
    )
