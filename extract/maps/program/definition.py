"""A program as data. Its code is written from this, so that a stored one holds no code."""

import keyword
from collections.abc import Iterable
from itertools import groupby
from statistics import fmean
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, FiniteFloat

from ...support.wording import listed, quoted
from ..prompts.prompt import Prompt

PROGRAM = "program.json"
SPELT_OUT = 4  # The most rows of a table whose favourite answers are named.


class Operation(NamedTuple):
    """In both texts, {0}, {1} … are the lists of variables that it reads."""

    code: str
    english: str
    name: str = ""  # For a rule that has it.


OPERATIONS = {
    # What a variable is.
    "copy": Operation("{0}", "a copy of the word in {0}, kept at the position of {{{value}}}"),
    "place": Operation("index_of({1}, [{0}])", "which of {0} is the word in {1}"),
    "listed": Operation("TABLES[{name!r}].get(row_name({0}))", "{value}"),
    "sum": Operation("as_number({0}) + as_number({1})", "the sum of {0} and {1}"),
    "difference": Operation("as_number({0}) - as_number({1})", "{0} minus {1}"),
    "order": Operation("compared({0}, {1})", "whether {0} is less or greater than {1}"),
    # What a rule may test.
    "is": Operation("answer == {0}", "it is the word in {0}", "is_{0}"),
    "in": Operation("answer in [{0}]", "it is the word in {0}", "in_{0}"),
    "count": Operation("[{0}].count(answer) == {value!r}", "it fills {value} of {0}", "once"),
    "at": Operation(
        "answer == word_at([{0}], {1})", "it is the one of {0} that {1} points to", "at_{1}"
    ),
    "beside": Operation(
        "answer == word_at([{0}], {1}, {value!r})",
        "it stands {value:+} from where {1} points in {0}",
        "{side}_{1}",
    ),
    "key": Operation(
        "(answer, {2}) in zip([{0}], [{1}])",
        "it is the one of {0} whose key is the word in {2} (their keys are {1})",
        "{side}_key_{2}",
    ),
    "greater": Operation(
        "as_number(answer) > as_number({0})", "it is greater than {0}", "above_{0}"
    ),
    "step": Operation(
        "as_number(answer) - as_number({0}) == {value!r}",
        "it {relation} {0}",
        "{side}_{0}",
    ),
    "points": Operation("{0} is not None", "{0} points to a slot", "if_repeated"),
    "equals": Operation("{0} == {value!r}", "{0} is {value!r}", "if_{value}"),
    # What a rule may add in place of a constant.
    "distance": Operation(
        "log_distance(answer, {0})", "the log of its distance from {0}", "far_from_{0}"
    ),
    "table": Operation(
        "TABLES[{name!r}].get(row_name({0}), {{}}).get(answer, 0)",
        "its entry in a table for {0}",
        "by_{0}",
    ),
}
_RELATIONS: dict[int | str, str] = {1: "is the next value after", -1: "is the value before"}
AMOUNTS = ("distance", "table")


def _checked_name(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError(f"{name!r} is no name")
    return name


def _checked_operation(name: str) -> str:
    if name not in OPERATIONS:
        raise ValueError(f"{name!r} is no operation")
    return name


Name = Annotated[str, AfterValidator(_checked_name)]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Expression(_Frozen):
    operation: Annotated[str, AfterValidator(_checked_operation)]
    lists: tuple[tuple[Name, ...], ...]
    value: int | str = 0
    is_negated: bool = False

    def code(self, name: str) -> str:
        """Write it for the function with this name."""
        lists = (", ".join(names) for names in self.lists)
        code = OPERATIONS[self.operation].code.format(*lists, name=name, value=self.value)
        return f"not ({code})" if self.is_negated else code

    @property
    def name(self) -> str:
        sides = {0: "with", 1: "after", -1: "before"}
        side = sides[self.value] if isinstance(self.value, int) and self.value in sides else ""
        lists = ("_".join(names) if len(names) < 3 else "list" for names in self.lists)
        name = OPERATIONS[self.operation].name.format(*lists, side=side, value=self.value)
        return f"not_{name}" if self.is_negated else name

    @property
    def english(self) -> str:
        last = "or" if self.operation == "in" else "and"
        lists = (listed((f"{{{name}}}" for name in names), last) for names in self.lists)
        relation = _RELATIONS.get(self.value, "equals")
        text = OPERATIONS[self.operation].english.format(
            *lists, value=self.value, relation=relation
        )
        if self.is_negated and text.startswith("it is "):
            return text.replace("it is ", "it is not ", 1)
        return f"it is false that {text}" if self.is_negated else text


class Step(_Frozen):
    """A variable, which has one expression, or a rule, which adds its `weight` if all hold."""

    name: Name
    expressions: tuple[Expression, ...]
    weight: FiniteFloat | None = None

    @property
    def parents(self) -> list[str]:
        return list(dict.fromkeys(n for e in self.expressions for names in e.lists for n in names))

    @property
    def is_table(self) -> bool:
        return self.expressions[0].operation == "table"

    @property
    def english(self) -> str:
        first = self.expressions[0]
        if self.weight is None:
            return first.english
        if self.is_table:
            return f"add {first.english}"
        if first.operation in AMOUNTS:
            return f"{self.weight:+.2g} × {first.english}"
        digits = 1 if abs(self.weight) >= 0.1 else 2
        return f"{self.weight:+.{digits}f} if {', and '.join(e.english for e in self.expressions)}"

    @property
    def code(self) -> str:
        body = " and ".join(expression.code(self.name) for expression in self.expressions)
        parameters = self.parents if self.weight is None else ["answer", *self.parents]
        if self.weight is not None and not self.is_table:
            is_amount = self.expressions[0].operation in AMOUNTS
            body = f"{self.weight!r} * {body}" if is_amount else f"{self.weight!r} if {body} else 0"
        return f"def {self.name}({', '.join(parameters)}):\n    return {body}"


Table = dict[str, str | dict[str, FiniteFloat]]


class Definition(_Frozen):
    """A whole program. See `CausalModel` and `Reader` for what the fields mean."""

    format: Literal[1] = 1
    slots: dict[Name, str]  # Each slot's name in the code, and in the user's file.
    steps: list[Step]  # Parents come first.
    sites: dict[Name, dict[int, dict[str, FiniteFloat]]]
    tables: dict[Name, Table]
    answers: dict[str, FiniteFloat]  # Each with its constant score.
    frames: list[tuple[int, list[tuple[str, str]]]]
    lists: dict[Name, list[str]]
    layers: list[int]
    positions: dict[str, str]
    tokens: dict[str, int]  # Each answer's token, if the user listed no answers.

    @property
    def rules(self) -> list[Step]:
        return [step for step in self.steps if step.weight is not None]

    def reading(self, prompts: Iterable[Prompt]) -> Self:
        """Give the same program, which can also split these prompts into their words."""
        names = {slot: name for name, slot in self.slots.items()}
        lists = {name: dict.fromkeys(words) for name, words in self.lists.items()}
        frames = dict.fromkeys((layout, tuple(parts)) for layout, parts in self.frames)
        for prompt in prompts:
            parts = []
            for slot, stretch in groupby(prompt.parts, lambda part: names.get(part.slot, "")):
                text = "".join(part.text for part in stretch)
                parts.append(("", slot) if slot else (text, ""))
                if slot:
                    lists[slot][text] = None
            frames[prompt.layout, tuple(parts)] = None
        return self.model_copy(
            update={
                "frames": [(layout, list(parts)) for layout, parts in frames],
                "lists": {name: list(words) for name, words in lists.items()},
            }
        )

    def english(self, step: Step) -> str:
        """Say what a step is. A short table is spelt out, and a long one is called a table."""
        if not step.is_table:
            values = sorted({str(value) for value in self.tables.get(step.name, {}).values()})
            is_short = 1 < len(values) <= SPELT_OUT
            return step.english + (f": {listed(map(quoted, values), 'or')}" if is_short else "")
        rows = {k: row for k, row in self.tables[step.name].items() if isinstance(row, dict)}
        if len(rows) > SPELT_OUT:
            listing = "counts as long, and just lists what the model does"
            return f"{step.english}. With {len(rows)} rows, it {listing}"
        favoured = []
        for name, row in rows.items():
            # What all rows add to an answer could as well be part of its constant.
            lead = {a: row[a] - fmean(other[a] for other in rows.values()) for a in row}
            best = sorted(row, key=lambda answer: -lead[answer])[: min(3, len(row) // 2)]
            favoured.append(f"{name.replace(' | ', ' with ')} favours {listed(map(quoted, best))}")
        return f"{step.english}: {'; '.join(favoured)}"

    def sites_read(self) -> dict[str, dict[int, dict[str, float]]]:
        """Scale each share by how much of the variable is still read at that layer."""
        parents = {step.name: step.parents for step in self.steps}
        slots = [name for name in self.sites if name not in parents]
        sites: dict[str, dict[int, dict[str, float]]] = {name: {} for name in (*slots, *parents)}
        for layer in self.layers:
            read = {rule.name: 1.0 for rule in self.rules}
            for name in reversed(sites):
                shares = self.sites.get(name, {}).get(layer, {})
                part = read.get(name, 0)
                sites[name][layer] = {at: round(share * part, 2) for at, share in shares.items()}
                for parent in parents.get(name, ()):
                    read[parent] = max(read.get(parent, 0), part * (1 - sum(shares.values())))
        return sites

    def read_by(self, rules: list[Step]) -> set[str]:
        """Name some rules, and all that they read, directly or not."""
        needed = {name for rule in rules for name in (rule.name, *rule.parents)}
        for step in reversed(self.steps):
            if step.name in needed:
                needed.update(step.parents)
        return needed
