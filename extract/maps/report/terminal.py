"""A map as the terminal prints it."""

from rich.cells import cell_len

from ...render.terminal import paragraphs, table_text, wrap
from ...support.wording import padded
from ..formats.layers import StoredMap, map_result
from ..results import Example
from .notes import (
    claim_figure,
    how_to_read,
    how_to_read_claims,
    marked_tokens,
    notes,
    prediction_sentences,
)
from .picture import grid_text
from .tables import main_tables

_COLUMNS = 98


def map_text(stored: StoredMap) -> str:
    result = map_result(stored)
    example = result.survey.example
    return paragraphs(
        f"{result.network} reads a first prompt as these tokens. Positions are marked with ^.\n"
        + _tokens_text(example),
        wrap(" ".join(prediction_sentences(example.predictions))),
        paragraphs(grid_text(result), wrap(how_to_read(result))) if result.sites else "",
        *(table_text(table) for table in main_tables(result)),
        wrap(" ".join(notes(result))),
        _finding_text(stored),
    )


def _finding_text(stored: StoredMap) -> str:
    if stored.claims is None:
        return wrap(stored.finding)
    claims = (wrap(f"- {c.text} {claim_figure(c)}", indent="  ") for c in stored.claims)
    return "\n".join(["The finding", *claims, wrap(how_to_read_claims(stored.claims))])


def _tokens_text(example: Example) -> str:
    """Write the tokens in lines, with the positions' names below them."""
    lines = []
    tokens = ""
    marks = ""
    for token, names in marked_tokens(example):
        mark = f"^{names} " if names else ""
        width = max(cell_len(token) + 1, cell_len(mark))
        if cell_len(tokens) + width > _COLUMNS:
            lines += [tokens, marks]
            tokens = marks = ""
        tokens += padded(f"|{token}", width)
        marks += padded(mark, width)
    return "\n".join(f"  {line.rstrip()}" for line in (*lines, tokens, marks) if line.strip())
