"""Prompts from a table of pairs. The spans in which a pair differs are its slots."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cached_property, partial
from itertools import groupby
from random import Random
from typing import NamedTuple

from pydantic import Field

from ...data.table import Row, Table, folded, named, shortened
from ...support.arrays import common_prefix_length
from ...support.errors import RoleRulesError, log
from ...support.wording import counted, listed, quoted
from .prompt import Pair, Part, Prompt, Prompts, Tokenize
from .template_files import Source, checked_answers

CHANGED = "changed"
HEADINGS = (  # The usual names of the two columns: the prompts, and their edits.
    ("clean", "corrupted"),
    ("clean", "corrupt"),
    ("clean_prefix", "patch_prefix"),
    ("base", "source"),
    ("base", "src"),
    ("prompt", "edited"),
    ("two_prefix_prefix_good", "two_prefix_prefix_bad"),
)
ANSWER_HEADINGS = (["clean_answer"], ["patch_answer", "corrupted_answer"])
_MOST_SPANS = 3  # If a pair differs in more spans, the rest are merged into the last of these.
# A word with the spaces before it. Chinese and Japanese have none, so a character is a word.
_WORD = re.compile(r" *(?:[^\W\u3040-\u9fff]+|[^ ])| +")
_SURROGATE = re.compile("[\ud800-\udfff]")  # Half a character, which no tokenizer can encode.


class Columns(NamedTuple):
    """The names or numbers that a user gave for a table's columns."""

    prompt: str | None = None
    edited: str | None = None
    answer: str | None = None
    edited_answer: str | None = None


def _differences(one: Sequence[Hashable], other: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Find each (start, end) of `one` that differs in `other`. An insertion gives an empty span."""
    head = common_prefix_length(one, other)
    tail = common_prefix_length(one[head:][::-1], other[head:][::-1])
    one = one[head : len(one) - tail]
    other = other[head : len(other) - tail]
    if len(one) == len(other):
        runs = groupby(range(len(one)), lambda n: one[n] != other[n])
        differing = [list(run) for differs, run in runs if differs]
        spans = [(run[0], run[-1] + 1) for run in differing]
    elif repr(one) > repr(other):  # A fixed order gives both prompts of a pair the same alignment.
        steps = SequenceMatcher(None, other, one, autojunk=False).get_opcodes()
        spans = [(start, end) for tag, _, _, start, end in steps if tag != "equal"]
    else:
        steps = SequenceMatcher(None, one, other, autojunk=False).get_opcodes()
        spans = [(start, end) for tag, start, end, _, _ in steps if tag != "equal"]
    if len(spans) > _MOST_SPANS:
        spans[_MOST_SPANS - 1 :] = [(spans[_MOST_SPANS - 1][0], spans[-1][1])]
    return [(head + start, head + end) for start, end in spans]


def _numbered(name: str, span: int) -> str:
    """Name spans 0, 1 and 2 as in "changed", "changed2" and "changed3"."""
    return f"{name}{span + 1}" if span else name


def _columns(table: Table, prompt: str | None, edited: str | None) -> tuple[int, int]:
    """Find the columns of the prompts and of their edits: as named, or else by usual headings."""
    present = [pair for pair in HEADINGS if all(named(table.names, [name]) for name in pair)]
    headings = present[:1] if present else HEADINGS
    first = table.find(prompt, [one for one, _ in headings], "--input-column")
    second = table.find(edited, [other for _, other in headings], "--edited-column")
    if first is None or second is None or first == second:
        known = listed((f"{one} and {other}" for one, other in HEADINGS), "or")
        raise table.heading_error(
            f"the headings of two columns should be {known}. Otherwise name them with "
            "--input-column and --edited-column."
        )
    return first, second


def _checked_pair(table: Table, row: Row, columns: tuple[int, int]) -> tuple[str, str]:
    """Give a row's two prompts. They must be text, and end in the same white space."""
    one, other = (row.cells[column] for column in columns)
    for cell in (one, other):
        if not isinstance(cell, str) or not cell.strip() or _SURROGATE.search(cell):
            cause = f"a prompt must be text, but is {shortened(cell)}"
            raise RoleRulesError(f"{table.where(row)}: {cause}")
    if one.removeprefix(one.rstrip()) != other.removeprefix(other.rstrip()):
        raise RoleRulesError(
            f"{table.where(row)}: the prompts end in different white space, "
            f"{quoted(one[-20:])} and {quoted(other[-20:])}, so the model would not "
            "predict the same kind of token after them. Make the two ends alike."
        )
    return one, other


def _answers_by_pair(
    table: Table, given: Columns, pairs: Sequence[tuple[str, str]]
) -> dict[tuple[str, str], str]:
    """Read the answer of each prompt, by its text and its partner's, if the table has answers."""
    first = table.find(given.answer, ANSWER_HEADINGS[0], "--answer-column")
    second = table.find(given.edited_answer, ANSWER_HEADINGS[1], "--edited-answer-column")
    if first is None or second is None:
        if given.answer or given.edited_answer:
            raise table.heading_error("give both --answer-column and --edited-answer-column.")
        return {}
    answers = {}
    for row, (one, other) in zip(table.rows, pairs, strict=True):
        for pair, column in (((one, other), first), ((other, one), second)):
            cell = row.cells[column]
            is_text = isinstance(cell, str) and cell and not _SURROGATE.search(cell)
            if not is_text and type(cell) is not int:
                cause = f"an answer must be text, but is {shortened(cell)}"
                raise RoleRulesError(f"{table.where(row)}: {cause}")
            answers[pair] = str(cell)
    return answers


def _other_columns(
    table: Table, columns: tuple[int, int], pairs: Sequence[tuple[str, str]]
) -> dict[str, dict[tuple[str, str], str]]:
    """Read each further column's value for each prompt, by its text and its partner's.

    Two columns such as clean_number and corrupted_number are the two sides of one, number.
    """
    prefixes = [f"{folded(table.names[column])}_" for column in columns]
    values: dict[str, dict[tuple[str, str], str]] = {}
    for number, heading in enumerate(table.names):
        sides = [folded(heading).startswith(prefix) for prefix in prefixes]
        name = heading.strip(' "')[len(prefixes[sides.index(True)]) :] if any(sides) else heading
        for (one, other), cell in zip(pairs, table.column(number), strict=True):
            for pair, is_own in zip(((one, other), (other, one)), sides, strict=True):
                if number not in columns and (is_own or not any(sides)):
                    values.setdefault(name, {})[pair] = str(cell)
    whole = {pair for one, other in pairs for pair in ((one, other), (other, one))}
    return {name: each for name, each in values.items() if each.keys() == whole}


class Pairs(Prompts):
    """Prompts from a table's rows. The edit of a prompt is the other prompt of its row."""

    words: list[str]  # Each word that any row changes. It is a slot in the other rows too.
    rows: list[tuple[str, str]] = Field(default=[], exclude=True)
    row_answers: dict[tuple[str, str], str] = Field(default={}, exclude=True)
    columns: dict[str, dict[tuple[str, str], str]] = Field(default={}, exclude=True)

    @classmethod
    def of(cls, table: Table, given: Columns) -> Pairs:
        """Read a table's distinct pairs, and their answers if it has those."""
        if not table.rows:
            raise RoleRulesError(f"{table.path} has no rows")
        columns = _columns(table, given.prompt, given.edited)
        pairs = [_checked_pair(table, row, columns) for row in table.rows]
        rows = list(dict.fromkeys((one, other) for one, other in pairs if one != other))
        alike = [row for row, (one, other) in zip(table.rows, pairs, strict=True) if one == other]
        if alike:
            where = table.where(alike[0])
            if not rows:
                raise RoleRulesError(f"{where}: in every row, the prompts are the same")
            left_out = counted(len(alike), "row")
            log.warning("%s: left out %s whose prompts are the same", where, left_out)
        parser = cls(words=[])  # As it knows no words, its only slots are the changed spans.
        words: set[str] = set()
        for pair in rows:
            for parsed in parser.parse(*pair):
                words.update(part.text.strip() for part in parsed.parts if part.slot)
        task = cls(
            words=sorted(words),
            rows=rows,
            row_answers=_answers_by_pair(table, given, pairs),
            columns=_other_columns(table, columns, pairs),
        )
        if task.row_answers:
            task.answers = checked_answers(task.row_answers.values(), Source(str(table.path)))
        return task

    @cached_property
    def _slot_words(self) -> set[str]:
        return set(self.words) - {""}

    @property
    def lists(self) -> dict[str, list[str]]:
        return {CHANGED: self.words}

    @property
    def is_closed(self) -> bool:
        return False

    @property
    def most_edits(self) -> float:
        return max(2, len(self.rows) // 4)

    @property
    def contents(self) -> object:
        return self.rows, list(self.row_answers.values())

    @property
    def legend(self) -> str:
        return (
            "{changed} is the text in which a pair differs. If there is a position next, that is "
            "the token after it. Any {other1} or {other2} is a word that a pair shares, but that "
            "some row changes."
        )

    def draw(self, random: Random, split: str) -> Prompt:
        return self.parse(*random.choice(self.rows))[0]

    def first(self) -> Pair:
        return self.parse(*self.rows[0])

    def edit(self, prompt: Prompt, slot: str, random: Random) -> Prompt | None:
        return self._parsed(prompt.partner, prompt.text)

    def sides(self, prompt: Prompt) -> Sequence[Prompt]:
        return self.parse(prompt.text, prompt.partner)

    def correct_answers(self, prompt: Prompt) -> list[str]:
        if self.judge or not self.row_answers:
            return super().correct_answers(prompt)
        answer = self.row_answers.get((prompt.text, prompt.partner))
        return [answer] if answer else []

    def rival_answers(self, prompt: Prompt) -> Sequence[str]:
        """A row's own two answers, if they differ. Those of other rows may fit it just as well."""
        pairs = [(prompt.text, prompt.partner), (prompt.partner, prompt.text)]
        own = sorted({self.row_answers[pair] for pair in pairs if pair in self.row_answers})
        return own if len(own) == 2 and not self.judge else super().rival_answers(prompt)

    def own_variables(self) -> dict[str, Callable[[Prompt], str]]:
        def cell(name: str, prompt: Prompt) -> str:
            return self.columns[name].get((prompt.text, prompt.partner), "")

        return {name: partial(cell, name) for name in self.columns}

    def elsewhere(self, pair: Pair, host: Prompt) -> list[Prompt]:
        """If the host has the edit's own frame, the edit follows it instead, on a new line."""
        texts = [prompt.text for prompt in super().elsewhere(pair, host)]
        if not texts or pair[0].text in texts:
            texts = [f"{host.text}\n{prompt.text}" for prompt in pair]
        return list(self.parse(*texts))

    def renamed(self, prompt: Prompt, old: str, new: str) -> Prompt:
        partner = super().renamed(self._parsed(prompt.partner, prompt.text), old, new)
        return replace(super().renamed(prompt, old, new), partner=partner.text)

    def parse(self, text: str, edited: str) -> Pair:
        return self._parsed(text, edited), self._parsed(edited, text)

    def _parsed(self, text: str, partner: str) -> Prompt:
        """Split a text into its words. Each span in which `partner` differs becomes one slot."""
        words = _WORD.findall(text)
        spans = list(enumerate(_differences(words, _WORD.findall(partner))))
        next_names = {end: _numbered("next", span) for span, (_, end) in spans}
        chunks = [Part(word, next_names.get(n, "")) for n, word in enumerate(words)]
        for span, (start, end) in reversed(spans):  # So that the other spans keep their indices.
            name = _numbered(CHANGED, span)
            chunks[start:end] = [Part("".join(words[start:end]), position=name, slot=name)]
        parts = []
        others = 0
        for word, position, slot, _ in chunks:
            if not slot and word.strip() in self._slot_words:
                others += 1
                slot = f"other{others}"
            bare = word.lstrip(" ")
            parts += [Part(word.removesuffix(bare)), Part(bare, position, slot, CHANGED)]
        return self.made(parts, partner=partner)

    def spans(self, prompt: Prompt, tokenize: Tokenize) -> dict[str, range]:
        """Find the positions by comparing the pair's tokens, which need not align with words."""
        ids = tokenize(prompt.text).ids
        spans = {}
        for span, (start, end) in enumerate(_differences(ids, tokenize(prompt.partner).ids)):
            spans[_numbered(CHANGED, span)] = range(start, end)
            spans[_numbered("next", span)] = range(end, end + 1)
        return {name: tokens for name, tokens in spans.items() if 0 < tokens.stop <= len(ids)}
