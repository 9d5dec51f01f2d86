"""Lay out a table for the page of LaTeX's stock `article`, with no package.

Long cells are wrapped. A table that is still too wide or too long becomes several. Widths are in
ems of the footnote size, estimated generously for Computer Modern.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, zip_longest

from .latex import escape

_PAGE_WIDTH = 38.5  # These two hold for an article of 10, 11 or 12 points.
_PAGE_LINES = 42
_GAP = 0.8  # Between two columns.
_WRAPPED = 11.0  # A column is made no narrower than this, or than its widest cell if that is less.
_WIDTHS = {
    **dict.fromkeys(" ,.:;'!il", 0.34),
    **dict.fromkeys("()[]fjrst-I", 0.41),
    **dict.fromkeys("0123456789aceogz*/", 0.51),
    **dict.fromkeys('bdhknpquvxy"_', 0.57),
    **dict.fromkeys("mw%", 0.85),
    **dict.fromkeys("MW", 1.05),
}

Rows = Sequence[Sequence[str]]


def tabulars(headings: Sequence[str], rows: Rows, right: Sequence[bool], repeated: int) -> str:
    """Write the table as `tabular`s. Each has the first `repeated` columns, which name a row."""
    full, least = [], []
    for heading, *cells in zip(headings, *rows, strict=True):
        full.append(max(map(_width, [heading, *cells])))
        least.append(min(_WRAPPED, max(map(_width, [*heading.split(), *cells, ""]))))
    parts = []
    for columns in _side_by_side(least, repeated):
        # Share out the spare room, in proportion to what each column lacks.
        spare = _PAGE_WIDTH - sum(least[n] + _GAP for n in columns)
        share = spare / (sum(full[n] - least[n] for n in columns) or math.inf)
        widths = {n: least[n] + share * (full[n] - least[n]) for n in columns}
        head, *body = (_lines(row, widths) for row in (headings, *rows))
        layout = "".join("r" if right[n] else "l" for n in columns)
        for lines in _pages(body, _PAGE_LINES - len(head)):
            ruled = [r"\hline", *head, r"\hline", *lines, r"\hline"]
            parts.append([rf"\noindent\begin{{tabular}}{{{layout}}}", *ruled, r"\end{tabular}"])
    body_text = "\n\\par\\medskip\n".join(map("\n".join, parts))
    return f"{{\\footnotesize\\setlength{{\\tabcolsep}}{{{_GAP / 2}em}}\n{body_text}\\par}}\n"


def _character_width(character: str) -> float:
    if not character.isascii() or not character.isprintable():
        return 6.5 if "U+" in escape(character) else 1.2
    return _WIDTHS.get(character, 0.8)


def _width(text: str) -> float:
    return sum(map(_character_width, text))


def _side_by_side(widths: Sequence[float], repeated: int) -> Iterator[list[int]]:
    """Divide the columns into groups that fit the page, each after the `repeated` ones."""
    names = list(range(min(repeated, len(widths))))
    group: list[int] = []
    for column in range(repeated, len(widths)):
        if group and sum(widths[n] + _GAP for n in (*names, *group, column)) > _PAGE_WIDTH:
            yield names + group
            group = []
        group.append(column)
    yield names + group


def _lines(row: Sequence[str], widths: dict[int, float]) -> list[str]:
    """Write some columns of a row, in as many lines as their widths need."""
    wrapped = (_wrapped(row[column], width) for column, width in widths.items())
    return [" & ".join(map(escape, line)) + r" \\" for line in zip_longest(*wrapped, fillvalue="")]


def _wrapped(text: str, width: float) -> Iterator[str]:
    """Break the text at spaces, or inside a word that is too long for a line."""
    while len(text) > 1 and _width(text) > width:
        fitting = max(1, sum(end <= width for end in accumulate(map(_character_width, text))))
        space = text.rfind(" ", 1, fitting + 1)
        cut = space if space > 0 else fitting
        yield text[:cut]
        text = text[cut:].removeprefix(" ")
    yield text


def _pages(rows: Rows, most: int) -> Iterator[list[str]]:
    """Gather the rows' lines into pages of at most so many, and keep each row whole."""
    page: list[str] = []
    for lines in rows:
        if page and len(page) + len(lines) > most:
            yield page
            page = []
        page += lines
    yield page
