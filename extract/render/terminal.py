"""Text and tables for a terminal."""

import textwrap

from .tables import Table


def wrap(text: str, indent: str = "") -> str:
    """Fill lines. A quoted token, such as " is", is not parted at its leading space."""
    glued = text.replace(' " ', ' "\0')
    lines = textwrap.fill(
        glued, 100, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return lines.replace('"\0', '" ')


def table_text(table: Table) -> str:
    """Return a table's title, rows and note as text, or nothing if it has no rows."""
    return "\n".join(filter(None, [table.title, table.text(), wrap(table.note)])) if table else ""


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
