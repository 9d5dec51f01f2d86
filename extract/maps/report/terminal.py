"""A map as the terminal prints it."""

from collections.abc import Mapping

from rich.cells import cell_len

from ...render.tables import tabulate
from ...render.terminal import paragraphs, table_text, wrap
from ...stats.intervals import Estimate
from ...support.wording import padded
from ..claims.words import share
from ..formats.audit import MapAudit
from ..formats.hypothesis import Hypothesis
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
from .program import figures_text, program_section
from .tables import main_tables

_COLUMNS = 98


def map_text(stored: StoredMap) -> str:
    result = map_result(stored)
    example = result.survey.example
    return paragraphs(
        f"{result.network} reads a first prompt as these tokens. Positions are marked with ^.\n"
        + _tokens_text(example),
        wrap(" ".join(prediction_sentences(result.survey))),
        paragraphs(grid_text(result), wrap(how_to_read(result))) if result.sites else "",
        *(table_text(table) for table in main_tables(result)),
        wrap(" ".join(notes(result))),
        _finding_text(stored),
        program_section(result),
    )


def _worst_kind(by_kind: Mapping[str, Estimate]) -> str | None:
    worst = min(by_kind, key=lambda kind: by_kind[kind].value, default=None)
    return None if worst is None else f"{worst}, {share(by_kind[worst].value)}"


def hypothesis_text(found: Hypothesis) -> str:
    both = {"Yours": found} | ({"The map's": found.own} if found.own else {})
    rows = (
        {
            "Formula": f"{name}: {each.formula}",
            "Size": f"{each.size:g}",
            "Recovered": f"{share(each.recovered)} [{share(each.low)}, {share(each.high)}]",
            "Worst kind of edit": _worst_kind(each.recovered_by_kind),
        }
        for name, each in both.items()
    )
    lines = [f"Your formula has {found.english}."]
    if gap := found.difference:
        verdict = "better than" if gap.value > 0 else "worse than"
        if gap.low <= 0 <= gap.high:
            verdict = "not clearly better or worse than"
        lines.append(
            f"It is {verdict} the map's: the difference is {100 * gap.value:+z.1f} points "
            f"[{100 * gap.low:+z.1f}, {100 * gap.high:+z.1f}]."
        )
    if curve := found.on_unseen_numbers:
        lines.append(
            f"With each number's vector from a curve that never saw it, it recovers "
            f"{share(curve.value)} [{share(curve.low)}, {share(curve.high)}]."
        )
    title = f"At {found.site}, on {found.test_edits} test edits, with 95% intervals"
    return paragraphs(table_text(tabulate("fit", title, rows)), wrap(" ".join(lines)))


def audit_text(found: MapAudit) -> str:
    rows = (
        {
            "Position": site.position,
            "Layer": site.layer,
            "Edits": site.edits,
            "Recovered": site.recovered
            and f"{share(site.recovered)} [{share(site.low)}, {share(site.high)}]",
            "In the map": share(site.mapped),
            "Formula": site.formula,
        }
        for site in found.sites
    )
    table = tabulate("audit", f"The formulas, on {found.edits}", rows)
    return paragraphs(table_text(table), figures_text(found.program) if found.program else "")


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
