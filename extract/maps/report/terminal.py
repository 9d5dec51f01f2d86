"""A map as the terminal prints it."""

from collections.abc import Mapping

from rich.cells import cell_len

from ...render.tables import Table, tabulate
from ...render.terminal import paragraphs, table_text, wrap
from ...stats.intervals import Estimate
from ...support.wording import padded, visible
from ..claims.words import EFFECT, MEANINGS, share
from ..formats.audit import MapAudit
from ..formats.hypothesis import Hypothesis
from ..formats.layers import StoredMap, map_result
from ..results import MapResult, Survey
from ..roles.terms import formula_text
from .notes import claim_figure, how_to_read, marked_tokens, prediction_sentences
from .overview import Answer, overview
from .picture import grid_text, letter_key, which_kinds
from .program import figures_text

_COLUMNS = 98


def map_text(stored: StoredMap) -> str:
    """Give the four answers. The report has their evidence."""
    result = map_result(stored)
    task, where, program, trust, parts = overview(stored, result)
    prompt = (
        f"{result.network} reads a first prompt as these tokens. Positions are marked with ^.\n"
        f"{_tokens_text(result.survey)}\n{wrap(prediction_sentences(result.survey)[0])}"
    )
    opening, *rules = program.remarks
    return paragraphs(
        _answer_text(task, prompt),
        _answer_text(where, _grid_with_key(result) if result.sites else ""),
        _answer_text(parts) if parts.claims else "",
        "\n".join([program.question, wrap(opening), *map(_bullet, rules)]),
        _answer_text(trust),
    )


def _bullet(text: str) -> str:
    return wrap(f"- {text}", indent="  ")


def _answer_text(answer: Answer, opening: str = "") -> str:
    lines = [answer.question, opening]
    for heading, claims in answer.sections.items():
        lines += [heading, *(_bullet(f"{claim.text} {claim_figure(claim)}") for claim in claims)]
    measures = {claim.measures for claim in answer.claims} - {EFFECT}  # The map explains that.
    meanings = [meaning for measure, meaning in MEANINGS.items() if measure in measures]
    if any(len(claim.sites) > 1 for claim in answer.claims):
        meanings.append("A figure for several sites is the least favourable, unless a median.")
    lines.append(wrap(" ".join([*meanings, *answer.remarks])))
    return "\n".join(filter(None, lines))


def _grid_with_key(result: MapResult) -> str:
    about = f"{how_to_read(result)} A · is next to nothing. {which_kinds(result)}"
    if key := [f"  {mark}: {formula_text(terms)}" for mark, terms in letter_key(result).items()]:
        about += " A letter names the site's formula, apart from its order and any knots:"
    return "\n".join([grid_text(result), "", wrap(about), *map(visible, key), ""])


def _worst_kind(by_kind: Mapping[str, Estimate]) -> str | None:
    worst = min(by_kind, key=lambda kind: by_kind[kind].value, default=None)
    return None if worst is None else f"{worst}, {share(by_kind[worst].value)}"


def hypothesis_text(found: Hypothesis) -> str:
    table, verdict = hypothesis_parts(found)
    return paragraphs(table_text(table), wrap(verdict))


def hypothesis_parts(found: Hypothesis) -> tuple[Table, str]:
    """Compare a user's formula with the map's, in a table and in words."""
    both = {"Yours": found} | ({"The map's": found.own} if found.own else {})
    rows = (
        {
            "Formula": f"{name}: {each.formula}",
            "Size": f"{each.size:g}",
            "Recovered": f"{share(each.recovered)} [{share(each.low)}, {share(each.high)}]",
            "Worst kind that matters": _worst_kind(each.recovered_by_kind),
        }
        for name, each in both.items()
    )
    lines = [f"Your formula has {found.english}."]
    if gap := found.difference:
        verdict = "better than" if gap.value > 0 else "worse than"
        if gap.low <= 0 <= gap.high:
            verdict = "not clearly better or worse than"
        lines.append(
            f"It is {verdict} the map's: the difference is {100 * gap.value:+.1f} points "
            f"[{100 * gap.low:+.1f}, {100 * gap.high:+.1f}]."
        )
    if curve := found.on_unseen_numbers:
        lines.append(
            f"With each number's vector from a curve that never saw it, it recovers "
            f"{share(curve.value)} [{share(curve.low)}, {share(curve.high)}]."
        )
    title = f"At {found.site}, on {found.test_edits} test edits, with 95% intervals"
    return tabulate("fit", title, rows), " ".join(lines)


def audit_text(found: MapAudit) -> str:
    rows = (
        {
            "Position": site.position,
            "Layer": site.layer,
            "Edits": site.edits,
            "Recovered": site.recovered
            and f"{share(site.recovered)} [{share(site.low)}, {share(site.high)}]",
            "In the map": site.mapped
            and f"{share(site.mapped)} [{share(site.mapped_low)}, {share(site.mapped_high)}]",
            "Formula": site.formula,
        }
        for site in found.sites
    )
    table = tabulate("audit", f"The formulas, on {found.edits}", rows)
    untested = "The interchanges did nothing." if found.has_program else "The map has no program."
    return paragraphs(table_text(table), figures_text(found.program) if found.program else untested)


def _tokens_text(survey: Survey) -> str:
    """Write the tokens in lines, with the positions' names below them."""
    lines = []
    tokens = ""
    marks = ""
    for token, names in marked_tokens(survey):
        mark = f"^{names} " if names else ""
        width = max(cell_len(token) + 1, cell_len(mark))
        if cell_len(tokens) + width > _COLUMNS:
            lines += [tokens, marks]
            tokens = marks = ""
        tokens += padded(f"|{token}", width)
        marks += padded(mark, width)
    return "\n".join(f"  {line.rstrip()}" for line in (*lines, tokens, marks) if line.strip())
