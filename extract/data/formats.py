"""The formats of input files. To add one, write a reader and enter it in `READERS`."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from ..support.errors import RoleRulesError, place, suggest
from ..support.wording import counted
from .delimited import delimited
from .headings import DELIMITERS, TOP_LINES, stated_delimiter, table_start
from .records import json_document, json_lines, parquet
from .table import File, Row, Table, named, shortened
from .text import one_word, split_cells, suffix_of
from .treebanks import brackets, conllu

SCAN_OUTPUT = re.compile(r"\sOUT:", re.IGNORECASE)
_SCAN_LINE = re.compile(r"\s*(IN: |(?i:in:.*\sout:))")
_HEADING_LINE = re.compile(r"\bheading=([1-9]\d{0,6})\b")
_JSON_LINE = re.compile(r'\s*\{\s*"[^"]*"\s*:')
# The start of a bracketed parse: a root's label, or brackets down to a (TAG word).
_TREE = re.compile(r"\s*(\((ROOT|TOP|S|\s*\(S\w*)\s*(\(|$)|(\([^\s()]*\s*)+\(\S+ [^\s()]+\))")


def read_lines(file: File) -> Table:
    """Read each line as one input."""
    lines = file.lines[1:] if file.heading else file.lines
    return Table(file.path, ["input"], [Row(number, [text]) for number, text in lines])


def read_scan(file: File) -> Table:
    """Read lines like "IN: jump twice OUT: I_JUMP I_JUMP". The output is optional."""
    rows = []
    for number, text in file.lines:
        if text.lstrip()[:3].upper() != "IN:":
            raise RoleRulesError(
                f"{place(file.path, number)}: expected 'IN: … OUT: …', but found "
                f"{shortened(text)}. To read each whole line as an input, give --format lines."
            )
        command, *output = SCAN_OUTPUT.split(text.lstrip()[len("IN:") :], maxsplit=1)
        rows.append(Row(number, [command, output[0] if output else None]))
    has_outputs = any(row.cells[1] is not None for row in rows)
    return Table(file.path, ["input", "output"] if has_outputs else ["input"], rows)


def read_words(file: File) -> Table:
    """Read one word a line, with a blank line after each input. A cell has an item per word."""
    names: list[str] = []
    rows: list[Row] = []
    starts_input = True
    for number, text in enumerate(file.text.split("\n"), start=1):
        cells = [one_word(cell) for cell in split_cells(text)]
        # In Penn's tag set, the line "# #" is the word # with its tag.
        is_comment = text.startswith(("# ", "-DOCSTART-")) and cells[:2] != ["#", "#"]
        if not text.strip() or (starts_input and is_comment):
            starts_input = True
        elif file.heading and not names:
            names = cells
        else:
            if not names:
                names = ["input"] if len(cells) == 1 else ["input", "tag"] + [""] * (len(cells) - 2)
            if len(cells) != len(names):
                advice = ". Remove any title above the words." if len(names) == 1 else ""
                raise RoleRulesError(
                    f"{place(file.path, number)}: {counted(len(cells), 'column')}, "
                    f"but the first line has {len(names)}{advice}"
                )
            if starts_input:
                rows.append(Row(number, [[] for _ in names]))
            for column, cell in zip(rows[-1].cells, cells, strict=True):
                column.append(cell)
            starts_input = False
    words = [word for row in rows for word in row.cells[0]]
    if words and all(re.fullmatch(r'".+"|.+[,;].+', word) for word in words):
        raise RoleRulesError(
            f"{place(file.path, rows[0].number)}: every word is like {shortened(words[0])}. Put a "
            "tab or a space between a word and its tag, and no quotation marks around them."
        )
    tag_columns = named(names, ["tag"])
    return Table(file.path, names, rows, tags=tag_columns[0] if tag_columns else None)


# The name that --format takes, the reader, and the extensions that pick it.
READERS: dict[str, tuple[Callable[[File], Table], tuple[str, ...]]] = {
    "lines": (read_lines, ()),
    "scan": (read_scan, ()),
    "words": (read_words, ()),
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
    """Describe a file by its --format `option`, such as "tsv,no-heading", or by its extension."""
    option = (option or "").lower()
    line = _HEADING_LINE.search(option)
    given = _HEADING_LINE.sub("heading", option).replace(",", " ").split()
    known = (*READERS, "heading", "heading=LINE", "no-heading", "quotes", "no-quotes")
    for word in given:
        if word not in known:
            raise RoleRulesError(
                f"--format has no {word!r}; it has {', '.join(known)}.{suggest(word, known)}"
            )
    formats = [word for word in given if word in READERS]
    if len(formats) > 1:
        raise RoleRulesError(f"--format takes one of {' and '.join(formats)}")
    format = formats[0] if formats else SUFFIXES.get(suffix_of(path))
    chosen = [column for column in columns if column]
    file = File(path, format, _switch("heading", given), _switch("quotes", given), chosen)
    return replace(file, heading_line=int(line[1])) if line else file


def _switch(name: str, given: list[str]) -> bool | None:
    if name in given:
        return True
    return False if f"no-{name}" in given else None


def read_table(file: File) -> Table:
    """Read a file in the format that it names, or else that its lines show, or as plain lines."""
    format = file.format or marked_format(file) or ("tsv" if _is_table(file) else None)
    if file.heading_line and format not in DELIMITERS:
        raise RoleRulesError(f"--format heading=LINE is for {', '.join(DELIMITERS)}, not {format}")
    if format is not None:
        read, _ = READERS[format]
        return read(file)
    _require_one_input_per_line(file)
    return replace(read_lines(file), typed=False)


def _is_table(file: File) -> bool:
    """Tell whether a file that names no format shows in some other way that it is a table."""
    stated, _ = stated_delimiter(file)
    if file.columns or file.heading_line or stated:
        return True
    start = table_start(file, "\t")
    if start.heading and start.title_lines and start.delimiter == "\t":
        return len(start.heading.cells) > 1
    # A spreadsheet that is saved as text has tabs on every line. A gap would end a sentence.
    is_unbroken = all(after.number == line.number + 1 for line, after in pairwise(file.lines))
    return is_unbroken and all("\t" in line.text.strip() for line in file.lines)


def marked_format(file: File) -> str | None:
    """Return "scan" or "jsonl" if one of the top lines starts as that format's lines do."""
    for format, mark in (("scan", _SCAN_LINE), ("jsonl", _JSON_LINE)):
        if any(mark.match(line.text) for line in file.lines[:TOP_LINES]):
            return format
    return None


def _require_one_input_per_line(file: File) -> None:
    """Refuse a file that looks like something other than one input on each line."""

    def refusal(number: int, sign: str, formats: str) -> RoleRulesError:
        return RoleRulesError(
            f"{place(file.path, number)}: {sign}, and the file's extension names no format. Give "
            f"{formats}; or --format lines to read each line as one input."
        )

    for number, text in file.lines[:TOP_LINES]:
        if "\t" in text.strip():
            raise refusal(
                number, "there are tabs", "--format tsv, --format words or --format conllu"
            )
    if file.lines and _TREE.match(file.lines[0].text):
        raise refusal(file.lines[0].number, "this may be a parse", "--format brackets")
    title_lines = table_start(file, ",").title_lines
    top = next((line for line in file.lines[:TOP_LINES] if line.number > title_lines), None)
    if top and file.heading is None and named(re.split(r"(?<! )[,;]", top.text), file.known):
        raise refusal(top.number, "this may be a heading", "--format csv")
    line_gaps = {after.number - line.number for line, after in pairwise(file.lines)}
    has_groups = 1 in line_gaps and len(line_gaps) > 1  # Blank lines follow only some lines.
    if has_groups and all(len(text.split()) == 1 for _, text in file.lines):
        raise refusal(file.lines[0].number, "blank lines part words into groups", "--format words")
