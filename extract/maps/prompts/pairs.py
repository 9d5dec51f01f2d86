"""Prompts from a table of pairs. Comparing the two shows their slots and positions."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import count, groupby
from random import Random

from pydantic import Field

from ...data.table import Table, named, shortened
from ...support.arrays import shared_start
from ...support.errors import RoleRulesError, log
from ...support.wording import counted, listed, quoted
from .prompt import LAST, Pair, Part, Prompt, Prompts, Tokenize

CHANGED = "changed"
HEADINGS = (
    ("clean", "corrupted"),
    ("clean", "corrupt"),
    ("clean_prefix", "patch_prefix"),
    ("base", "source"),
    ("base", "src"),
    ("prompt", "edited"),
)
_SPANS = 3  # Any further differences count as part of the last.
# A word with the spaces before it. Chinese and Japanese have none, so a character is a word.
_WORD = re.compile(r" *(?:[^\W\u3040-\u9fff]+|[^ ])| +")


def _differences(one: Sequence[Hashable], other: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The spans of `one` that `other` has otherwise. Where `other` only adds, a span is empty."""
    start = shared_start(one, other)
    shared = shared_start(one[start:][::-1], other[start:][::-1])
    one, other = one[start : len(one) - shared], other[start : len(other) - shared]
    if len(one) == len(other):
        runs = groupby(range(len(one)), lambda n: one[n] != other[n])
        spans = [(places[0], places[-1] + 1) for odd, run in runs if odd and (places := [*run])]
    else:
        is_swapped = repr(one) > repr(other)  # Both prompts of a pair must get the same alignment.
        left, right = (other, one) if is_swapped else (one, other)
        codes = SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
        spans = [(c, d) if is_swapped else (a, b) for tag, a, b, c, d in codes if tag != "equal"]
    spans[_SPANS - 1 :] = [(first, spans[-1][1]) for first, _ in spans[_SPANS - 1 : _SPANS]]
    return [(start + a, start + b) for a, b in spans]


def _end_differently(one: str, other: str) -> bool:
    """Whether two texts end in different white space."""
    return one[len(one.rstrip()) :] != other[len(other.rstrip()) :]


def _numbered(name: str, span: int) -> str:
    return f"{name}{span + 1}" if span else name


class Pairs(Prompts):
    """`words` are all that some row changes. Wherever else one stands, it fills a slot too."""

    words: list[str]
    rows: list[tuple[str, str]] = Field(default=[], exclude=True)

    @classmethod
    def of(cls, table: Table, prompt: str | None, edited: str | None) -> Pairs:
        if not table.rows:
            raise RoleRulesError(f"{table.path} has no rows")
        usual = next((pair for pair in HEADINGS if all(named(table.names, [n]) for n in pair)), ())
        columns = (
            table.find(prompt, usual[:1] or [one for one, _ in HEADINGS], "--input-column"),
            table.find(edited, usual[1:] or [other for _, other in HEADINGS], "--edited-column"),
        )
        if columns[0] is None or columns[1] is None or columns[0] == columns[1]:
            known = listed((f"{one} and {other}" for one, other in HEADINGS), "or")
            raise table.unsure(
                f"the headings of two columns should be {known}. Otherwise name them with "
                "--input-column and --edited-column."
            )
        rows, alike = dict[tuple[str, str], None](), []
        for row in table.rows:
            pair = row.cells[columns[0]], row.cells[columns[1]]
            for cell in pair:
                if (
                    not isinstance(cell, str)
                    or not cell.strip()
                    or re.search("[\ud800-\udfff]", cell)
                ):
                    raise RoleRulesError(
                        f"{table.where(row)}: a prompt must be text, but is {shortened(cell)}"
                    )
            if _end_differently(*pair):
                raise RoleRulesError(
                    f"{table.where(row)}: the prompts end in different white space, "
                    f"{quoted(pair[0][-20:])} and {quoted(pair[1][-20:])}, so the model would not "
                    "predict the same kind of token after them. Make the two ends alike."
                )
            if pair[0] == pair[1]:
                alike.append(row)
            else:
                rows[pair] = None
        if not rows:
            raise RoleRulesError(f"{table.where(alike[0])}: in every row, the prompts are the same")
        if alike:
            left_out = counted(len(alike), "row")
            log.warning(
                "%s: left out %s whose prompts are the same", table.where(alike[0]), left_out
            )
        changed = (cls(words=[]).parse(*pair) for pair in rows)
        words = {
            part.text.strip() for pair in changed for p in pair for part in p.parts if part.slot
        }
        return cls(words=sorted(words), rows=list(rows))

    @cached_property
    def _known(self) -> set[str]:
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
        return self.rows

    @property
    def legend(self) -> str:
        return (
            "{changed} is the text in which a pair differs, and next is the token after it. "
            "{other1}, {other2} and so on are words that a pair shares, but that some row changes."
        )

    def draw(self, random: Random, split: str) -> Prompt:
        return self.parse(*random.choice(self.rows))[0]

    def first(self) -> Pair:
        return self.parse(*self.rows[0])

    def edit(self, prompt: Prompt, slot: str, random: Random) -> Prompt | None:
        return self._parsed(prompt.partner, prompt.text)

    def renamed(self, prompt: Prompt, old: str, new: str) -> Prompt:
        partner = super().renamed(self._parsed(prompt.partner, prompt.text), old, new)
        return replace(super().renamed(prompt, old, new), partner=partner.text)

    def parse(self, text: str, edited: str) -> Pair:
        return self._parsed(text, edited), self._parsed(edited, text)

    def _parsed(self, text: str, other: str) -> Prompt:
        words, parts, done, numbers = _WORD.findall(text), list[Part](), 0, count(1)

        def add(word: str, position: str = "", slot: str = "") -> None:
            if not slot and word.strip() in self._known:
                slot = f"other{next(numbers)}"
            spaces = len(word) - len(word.lstrip(" "))
            parts.extend([Part(word[:spaces]), Part(word[spaces:], position, slot, CHANGED)])

        spans = _differences(words, _WORD.findall(other))
        for span, (start, end) in enumerate([*spans, (len(words), len(words))]):
            for n in range(done, start):
                add(words[n], _numbered("next", span - 1) if span and n == done else "")
            if span < len(spans):
                add("".join(words[start:end]), *[_numbered(CHANGED, span)] * 2)
            done = end
        return Prompt(tuple(parts), partner=other)

    def places(self, prompt: Prompt, tokenize: Tokenize) -> dict[str, int]:
        ids, found = tokenize(prompt.text).ids, dict[str, int]()
        for span, (_, end) in enumerate(_differences(ids, tokenize(prompt.partner).ids)):
            found |= {_numbered(CHANGED, span): end - 1, _numbered("next", span): end}
        return {name: n for name, n in found.items() if 0 <= n < len(ids)} | {LAST: len(ids) - 1}
