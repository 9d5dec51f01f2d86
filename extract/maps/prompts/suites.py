"""Turn the layouts of BLiMP and SyntaxGym into tables of pairs."""

import re
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

from pydantic import BaseModel, ValidationError

from ...data.table import Row, Table
from ...support.errors import RoleRulesError, log
from ...support.wording import counted

ONE_PREFIX = ("one_prefix_prefix", "one_prefix_word_good", "one_prefix_word_bad")
_HEADINGS = ["clean", "corrupted", "clean_answer", "corrupted_answer"]
_SURPRISAL = r"\(\s*(\d+)\s*;\s*%([^%]+)%\s*\)"


def from_one_prefix(table: Table) -> Table:
    """Pair each row of BLiMP with a later one whose good word is its bad one, and the reverse."""
    columns = [table.names.index(name) for name in ONE_PREFIX]
    waiting: dict[tuple[str, str], list[str]] = {}
    rows = []
    for row in table.rows:
        prefix, good, bad = cells = [row.cells[column] for column in columns]
        if not all(isinstance(cell, str) and cell.strip() for cell in cells):
            raise RoleRulesError(f"{table.where(row)}: {', '.join(ONE_PREFIX)} must all be text")
        if partners := waiting.get((bad, good)):
            rows.append(Row(row.number, [partners.pop(), prefix, f" {bad}", f" {good}"]))
        else:
            waiting.setdefault((good, bad), []).append(prefix)
    if not rows:
        raise RoleRulesError(
            f"{table.path}: each row has one prefix, and no two rows have opposite good and bad "
            "words, so there are no two prompts to compare"
        )
    if unpaired := sum(map(len, waiting.values())):
        left_out = counted(unpaired, "row")
        log.warning("%s: left out %s that no row has the opposite words of", table.path, left_out)
    return Table(table.path, _HEADINGS, rows, has_lines=table.has_lines)


class _Region(BaseModel):
    region_number: int
    content: str


class _Condition(BaseModel):
    condition_name: str
    regions: list[_Region]

    def texts(self, numbers: range) -> list[str]:
        contents = {region.region_number: region.content.strip() for region in self.regions}
        return [contents.get(number, "") for number in numbers]


class _Item(BaseModel):
    conditions: list[_Condition]


class _Prediction(BaseModel):
    formula: str = ""
    region_number: int | None = None  # Older suites have this in place of a formula.


class _Suite(BaseModel):
    predictions: list[_Prediction | str]
    items: list[_Item]


def is_syntaxgym(document: Any) -> bool:
    return isinstance(document, Mapping) and {"predictions", "items"} <= document.keys()


def from_syntaxgym(document: Mapping[str, Any], path: str) -> Table:
    """Cut each condition before the first region that is predicted, and pair those of an item.

    The answers are that region's words, if the predictions prefer one for every prompt.
    """
    try:
        suite = _Suite.model_validate(document)
    except ValidationError as error:
        fault = error.errors()[0]
        raise RoleRulesError(
            f"{path}, {'.'.join(map(str, fault['loc']))}: {fault['msg']}"
        ) from None
    predictions = [_Prediction(formula=p) if isinstance(p, str) else p for p in suite.predictions]
    formulas = " ".join(prediction.formula for prediction in predictions)
    regions = [int(number) for number, _ in re.findall(_SURPRISAL, formulas)]
    regions += [p.region_number for p in predictions if p.region_number]
    if not regions:
        raise RoleRulesError(f"{path}: no prediction names a region, so nothing says where to read")
    rows = [
        Row(number, cells)
        for number, item in enumerate(suite.items, start=1)
        for cells in _pairs(item, min(regions), formulas)
    ]
    if not rows:
        raise RoleRulesError(f"{path}: no item's conditions differ before region {min(regions)}")
    width = 4 if all(all(row.cells) and row.cells[2] != row.cells[3] for row in rows) else 2
    if width == 2:
        log.info("%s: its predictions give no answer to each prompt, so all tokens count", path)
    rows = [Row(row.number, row.cells[:width]) for row in rows]
    return Table(path, _HEADINGS[:width], rows, has_lines=False)


def _pairs(item: _Item, region: int, formulas: str) -> Iterator[list[str]]:
    """Give the pairs of prompts that differ in the fewest regions, each with its two answers."""
    conditions = {condition.condition_name: condition for condition in item.conditions}
    starts = {name: tuple(each.texts(range(1, region))) for name, each in conditions.items()}
    answers = {}
    for one, a, sign, other, b in re.findall(rf"{_SURPRISAL}\s*([<>])\s*{_SURPRISAL}", formulas):
        if int(one) == int(other) == region and a in starts and starts[a] == starts.get(b):
            [text] = conditions[a if sign == "<" else b].texts(range(region, region + 1))
            answers[starts[a]] = f" {text}" if text else ""
    gaps = {
        pair: sum(one != other for one, other in zip(*pair, strict=True))
        for pair in combinations(dict.fromkeys(filter(any, starts.values())), 2)
    }
    for pair in (pair for pair in gaps if gaps[pair] == min(gaps.values())):
        yield [
            *(" ".join(filter(None, start)) for start in pair),
            *(answers.get(s, "") for s in pair),
        ]
