"""Choose a file's reader by `--format` or by its extension. `docs/files.md` gives the rule."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..support.errors import RoleRulesError, place, suggest
from .table import INPUT_NAMES, OUTPUT_NAMES, named
from .text import Line, suffix_of
from .treebanks import treebank_kind

_SUFFIXES = {
    "lines": (),
    "scan": (),
    "words": (),
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "json": (".json",),
    "jsonl": (".jsonl", ".ndjson"),
    "parquet": (".parquet", ".pq"),
    "conllu": (".conllu", ".conll", ".conllup"),
    "brackets": (".mrg", ".ptb", ".tree", ".trees", ".parse", ".parses"),
}
INPUT_SUFFIXES = tuple(suffix for some in _SUFFIXES.values() for suffix in some)
_SWITCHES = ("heading", "no-heading", "quotes", "no-quotes")
IN = re.compile(r"\s*IN:", re.IGNORECASE)
OUT = re.compile(r"\sOUT:", re.IGNORECASE)
_JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:')
_LOOKED_AT = 20


class Format(NamedTuple):
    """None is what the file itself must show. `is_told` if the user named the reader."""

    reader: str | None = None
    heading: bool | None = None
    quotes: bool | None = None
    is_told: bool = False

    @classmethod
    def of(cls, path: str | Path, option: str | None) -> Format:
        """`option` is such as "tsv,no-heading"."""
        words = (option or "").lower().replace(",", " ").split()
        for word in words:
            if word not in (known := (*_SUFFIXES, *_SWITCHES)):
                raise RoleRulesError(
                    f"--format has no {word!r}; it has {', '.join(known)}.{suggest(word, known)}"
                )
        readers = [word for word in words if word in _SUFFIXES]
        if len(readers) > 1:
            raise RoleRulesError(f"--format takes one of {' and '.join(readers)}")
        heading, quotes = (
            True if name in words else False if f"no-{name}" in words else None
            for name in ("heading", "quotes")
        )
        own = [name for name, suffixes in _SUFFIXES.items() if suffix_of(path) in suffixes]
        return cls((*readers, *own, None)[0], heading, quotes, bool(readers))


def reader_of(path: str | Path, text: str, lines: Sequence[Line], given: Format) -> str:
    """Some formats mark every line, and so are known under any name."""
    if given.reader and (given.is_told or given.reader not in ("csv", "tsv")):
        return given.reader
    head = [line.text for line in lines[:_LOOKED_AT]]
    if kind := treebank_kind(text, brackets=suffix_of(path) in ("", ".txt")):
        return kind
    marked = [line for line in head if IN.match(line)]
    is_rest_marked = marked == head[-len(marked) :] and len(marked) >= min(2, len(head))
    if marked and (is_rest_marked or any(map(OUT.search, marked))):
        return "scan"
    if 2 * sum(bool(_JSON_OBJECT.match(line)) for line in head) >= max(1, len(head)):
        return "jsonl"
    has_tabs = 2 * sum("\t" in line.strip() for line in head) >= max(1, len(head))
    reader = given.reader or ("tsv" if has_tabs else "lines")
    top = head[0].split("\t") if head else []
    if (
        reader != "csv"
        and given.heading is None
        and not (named(top, INPUT_NAMES) and named(top, OUTPUT_NAMES))
    ):
        _require_no_word_groups(path, text, lines, reader)
    return reader


def _require_no_word_groups(path: str | Path, text: str, lines: Sequence[Line], other: str) -> None:
    if any(len(line.text.strip().split("\t")[0].split()) > 1 for line in lines):
        return
    texts = text.split("\n")
    gaps = [not all(map(str.strip, texts[a.number : b.number - 1])) for a, b in pairwise(lines)]
    if any(gaps) and not all(gaps):
        words = [line.text.split()[0] for line in lines[: gaps.index(True) + 1]]
        raise RoleRulesError(
            f"{place(path, lines[0].number)}: each line has one word, and blank lines part them "
            f"into groups. Say which is the first input.\n"
            f"  --format words: {' '.join(words)[:80]!r}\n  --format {other}: {words[0]!r}"
        )
