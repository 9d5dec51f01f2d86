"""The formats of input files. To add one, write a reader and enter it in `READERS`."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from ..support.errors import RoleRulesError, place, suggest
from ..support.wording import counted
from .delimited import delimited
from .headings import TOP_LINES, stated_delimiter, table_start
from .records import json_document, json_lines, parquet
from .table import File, Row, Table, named, shortened
from .text import suffix_of
from .treebanks import brackets, conllu

SCAN_OUTPUT = re.compile(r"\sOUT:", re.IGNORECASE)
_SCAN_LINE = re.compile(r"\s*(IN: |(?i:in:.*\sout:))")
_JSON_LINE = re.compile(r'\s*\{\s*"[^"]*"\s*:')
_TREE = re.compile(r"\s*(\((ROOT|TOP|S|\s*\(S\w*)\s*(\(|$)|(\([^\s()]*\s*)+\(\S+ [^\s()]+\))")


def lines(file: File) -> Table:
    rows = [Row(number, [text]) for number, text in file.lines[bool(file.heading) :]]
    return Table(file.path, ["input"], rows)


def scan(file: File) -> Table:
    rows = []
    for number, text in file.lines:
        if text.lstrip()[:3].upper() != "IN:":
            raise RoleRulesError(
                f"{place(file.path, number)}: expected 'IN: … OUT: …', but found "
                f"{shortened(text)}. To read each whole line as an input, give --format lines."
            )
        rows.append(Row(number, [*SCAN_OUTPUT.split(text.lstrip()[3:], maxsplit=1), None][:2]))
    has_outputs = any(row.cells[1] is not None for row in rows)
    return Table(file.path, ["input", "output"] if has_outputs else ["input"], rows)


def words(file: File) -> Table:
    """A blank line ends an input. Each column gives a list, with a value for each word."""
    names: list[str] = []
    rows: list[Row] = []
    starts_input = True
    for number, text in enumerate(file.text.split("\n"), start=1):
        cells = [
            "_".join(cell.split()) for cell in text.strip().split("\t" if "\t" in text else None)
        ]
        is_comment = text.startswith(("# ", "-DOCSTART-")) and cells[:2] != ["#", "#"]
        if not text.strip() or (starts_input and is_comment):
            starts_input = True
        elif file.heading and not names:
            names = cells
        else:
            names = names or ["input", "tag", *[""] * len(cells)][: len(cells)]
            if len(cells) != len(names):
                advice = ". Remove any title above the words." if len(names) == 1 else ""
                raise RoleRulesError(
                    f"{place(file.path, number)}: {counted(len(cells), 'column')}, "
                    f"but the first line has {len(names)}{advice}"
                )
            rows += [Row(number, [[] for _ in names])] if starts_input else []
            for column, cell in zip(rows[-1].cells, cells, strict=True):
                column.append(cell)
            starts_input = False
    firsts = [word for row in rows for word in row.cells[0]]
    if firsts and all(re.fullmatch(r'".+"|.+[,;].+', word) for word in firsts):
        raise RoleRulesError(
            f"{place(file.path, rows[0].number)}: every word is like {shortened(firsts[0])}. Put a "
            "tab or a space between a word and its tag, and no quotation marks around them."
        )
    return Table(file.path, names, rows, tags=next(iter(named(names, ["tag"])), None))


# The name that --format takes, the reader, and the extensions that pick it.
READERS: dict[str, tuple[Callable[[File], Table], tuple[str, ...]]] = {
    "lines": (lines, ()),
    "scan": (scan, ()),
    "words": (words, ()),
    "csv": (partial(delimited, delimiter=","), (".csv",)),
    "tsv": (partial(delimited, delimiter="\t"), (".tsv", ".tab")),
    "semicolons": (partial(delimited, delimiter=";"), ()),
    "pipes": (partial(delimited, delimiter="|"), ()),
    "json": (json_document, (".json",)),
    "jsonl": (json_lines, (".jsonl", ".ndjson")),
    "parquet": (parquet, (".parquet", ".pq")),
    "conllu": (conllu, (".conllu", ".conll", ".conllup")),
    "brackets": (brackets, (".mrg", ".ptb", ".tree", ".trees", ".parse", ".parses")),
}
SUFFIXES = {suffix: name for name, (_, suffixes) in READERS.items() for suffix in suffixes}


def file_of(path: str | Path, option: str | None = None, *columns: str | None) -> File:
    """`option` is that of --format, such as "tsv,no-heading". Else the extension names a format."""
    given = (option or "").lower().replace(",", " ").split()
    for word in given:
        if word not in (known := (*READERS, "heading", "no-heading", "quotes", "no-quotes")):
            raise RoleRulesError(
                f"--format has no {word!r}; it has {', '.join(known)}.{suggest(word, known)}"
            )
    formats = [word for word in given if word in READERS]
    if len(formats) > 1:
        raise RoleRulesError(f"--format takes one of {' and '.join(formats)}")
    heading, quotes = (
        True if name in given else False if f"no-{name}" in given else None
        for name in ("heading", "quotes")
    )
    format = formats[0] if formats else SUFFIXES.get(suffix_of(path))
    return File(path, format, heading, quotes, [*filter(None, columns)])


def read_table(file: File) -> Table:
    """A file that names no format, such as a .txt, is read like the splits that a run stores."""
    format = file.format or marked_format(file) or ("tsv" if _is_table(file) else None)
    if format is not None:
        return READERS[format][0](file)
    _require_plain(file)
    return replace(lines(file), typed=False)


def _is_table(file: File) -> bool:
    """Whether a file that names no format shows in some other way that it is a table."""
    if file.columns or stated_delimiter(file)[0]:
        return True
    start = table_start(file, "\t")
    if start.heading and start.title_lines and start.delimiter == "\t":
        return len(start.heading.cells) > 1
    # A spreadsheet that is saved as text has tabs on every line. A gap would end a sentence.
    is_unbroken = all(after.number == line.number + 1 for line, after in pairwise(file.lines))
    return is_unbroken and all("\t" in line.text.strip() for line in file.lines)


def marked_format(file: File) -> str | None:
    """SCAN's format and JSON Lines mark every line, and their readers refuse an unmarked one."""
    for format, mark in (("scan", _SCAN_LINE), ("jsonl", _JSON_LINE)):
        if any(mark.match(line.text) for line in file.lines[:TOP_LINES]):
            return format
    return None


def _require_plain(file: File) -> None:
    def stop(number: int, sign: str, formats: str) -> RoleRulesError:
        return RoleRulesError(
            f"{place(file.path, number)}: {sign}, and the file's extension names no format. Give "
            f"{formats}; or --format lines to read each line as one input."
        )

    for number, text in file.lines[:TOP_LINES]:
        if "\t" in text.strip():
            raise stop(number, "there are tabs", "--format tsv, --format words or --format conllu")
    for number, text in file.lines[:1]:
        if _TREE.match(text):
            raise stop(number, "this may be a parse", "--format brackets")
    title_lines = table_start(file, ",").title_lines
    for number, text in [line for line in file.lines[:TOP_LINES] if line.number > title_lines][:1]:
        if file.heading is None and named(re.split(r"(?<! )[,;]", text), file.known):
            raise stop(number, "this may be a heading", "--format csv")
    steps = {after.number - line.number for line, after in pairwise(file.lines)}
    if 1 in steps and len(steps) > 1 and all(len(text.split()) == 1 for _, text in file.lines):
        raise stop(file.lines[0].number, "blank lines part words into groups", "--format words")
