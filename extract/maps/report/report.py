"""A map for its reader: the text for the terminal, the report, and tables for a paper."""

from __future__ import annotations

from functools import partial
from itertools import groupby

from rich.cells import cell_len

from ...layers_results import Layers
from ...render.html import templates
from ...render.plots import rendered
from ...render.tables import Table, tabulate
from ...render.terminal import paragraphs, show, wrap
from ...stats.intervals import Estimate
from ...support.wording import counted, listed, padded, probability, quoted, visible
from ..claims import finding as map_finding
from ..claims.finding import share
from ..fitting.groups import MOST_GROUPS
from ..fitting.search import MOST_TERMS
from ..fitting.unseen import MEASURING_PROMPTS
from ..patching.patches import FIRST_LOOK, RANDOM_EDITS, SEARCH_EDITS, USED
from ..results import GOOD, WEAK, Beside, Chances, Example, HeadResult, Measured, Result, Worked
from ..roles.terms import braced, in_words
from . import picture as map_picture
from .equations import table_equation

_TOKENS = 3  # Named in a sentence.
_HOW_TO_READ = (
    "Each cell is a site: the state of one position at one layer. Its number is the per cent of an "
    "edit's effect on the prediction that passes through it, for the slot whose effect passes "
    f"most. From {USED:.0%} the model uses the site, and a letter names the formula for what it "
    f"holds. A ? marks a formula that recovers under {GOOD:.0%}, or could not be tested."
)
_RECOVERED = (
    "Recovered is 100% if patching in the formula's change does just what patching in the real "
    "state does, and 0% if it is no closer than no patch. It is measured on test edits. Random is "
    f"the same for a change of that length in a random direction, on up to {RANDOM_EDITS} of them."
)


def marked_tokens(measured: Measured) -> list[tuple[str, str]]:
    """Each token of the example, with the positions that are read there."""
    example = measured.example
    shown = (quoted(token)[1:-1].replace('\\"', '"') for token in example.tokens)
    return [
        (
            token,
            ", ".join(visible(name) for name, place in example.places.items() if place == number),
        )
        for number, token in enumerate(shown)
    ]


def _tokens_text(measured: Measured) -> str:
    """The positions' names stand below their tokens."""
    lines = [["", ""]]
    for token, names in marked_tokens(measured):
        mark = f"^{names} " if names else ""
        width = max(cell_len(token) + 1, cell_len(mark))
        if cell_len(lines[-1][0]) + width > 98:
            lines.append(["", ""])
        lines[-1][0] += padded(f"|{token}", width)
        lines[-1][1] += padded(mark, width)
    return "\n".join(f"  {line.rstrip()}" for pair in lines for line in pair if line.strip())


def predictions(example: Example) -> list[str]:
    """What comes after the prompt, and after its edit."""

    def ranked(chances: Chances, case: int) -> list[str]:
        rows = sorted(chances, key=lambda row: -row[1][case])[:_TOKENS]
        return [f"{quoted(name)} ({probability(each[case])})" for name, each in rows]

    sentences = []
    openings = (
        "The likeliest next tokens",
        f"After the edited prompt {quoted(example.edited)}, they",
    )
    for case, opening in enumerate(openings):
        sentences.append(
            f"{opening} are {listed(ranked(example.top_tokens or example.chances, case))}."
        )
        if example.answers_share:
            answer, chances = max(example.chances, key=lambda row: row[1][case])
            sentences.append(
                f"The answers have {probability(example.answers_share[case])} together, and "
                f"{quoted(answer)} has {probability(chances[case])} of that."
            )
    return sentences


def chance_sections(worked: Worked) -> list[tuple[str, list[list[str]]]]:
    """The rows of a table of predictions, under headings that say what each per cent is of."""

    def rows(chances: Chances) -> list[list[str]]:
        return [[quoted(name), *map(probability, each)] for name, each in chances]

    if not worked.answers_share:
        return [("Of all next tokens", rows(worked.chances))]
    together = ["The answers together", *map(probability, worked.answers_share)]
    return [
        ("Of all next tokens", [*rows(worked.top_tokens), together]),
        ("Of the answers' total", rows(worked.chances)),
    ]


def _model_notes(found: Layers) -> list[str]:
    """What was compared, and in which precision."""
    texts = []
    if found.answers and found.behaviour and found.behaviour.answers_share is not None:
        texts.append(
            f"All scores compare only the {len(found.answers):,} answers. Together they have "
            f"{probability(found.behaviour.answers_share)} of the probability, on average over "
            f"{counted(found.behaviour.prompts, 'prompt')}."
        )
    if found.behaviour and (cut := found.behaviour.cut_short):
        answer, beginning = next(iter(cut.items()))
        texts.append(
            f"Of {counted(len(cut), 'answer')}, only the beginning that tells it from the others "
            f"is scored. So {quoted(beginning + '…')} stands for {quoted(answer)}."
        )
    if precision := found.precision:
        text = f"The model ran in {precision.computed}"
        if precision.weights != precision.computed:
            text += f", since rounding in its own {precision.weights} could change the map"
        texts.append(f"{text}.")
    return texts


def notes(found: Layers, measured: Measured) -> list[str]:
    """What was measured, and what was left out."""
    texts = [found.legend] if found.legend else []
    texts += _model_notes(found)
    for name, other in measured.same_token.items():
        texts.append(
            f"The positions {quoted(name)} and {quoted(other)} are one token, so they share a row."
        )
    if found.sites:
        texts.append(
            f"The map is of {counted(measured.validation_edits, 'validation edit')} of "
            f"{listed(map(braced, measured.edited))}. {share(measured.flipped)} of them change "
            f"the likeliest {'answer' if found.answers else 'token'}. A cell's number rests on one "
            f"slot's edits, and on only the {FIRST_LOOK} strongest where those showed little."
        )
    if found.sites and (weak := [slot for slot in measured.moved if slot not in measured.edited]):
        texts.append(
            f"Edits of {listed(map(braced, weak))} were left out, as they move the prediction "
            f"under {WEAK:.0%} as much as the strongest slot's. Formulas may still use those words."
        )
    if measured.fitted_prompts:
        texts.append(
            f"Formulas were fitted to the states of {counted(measured.fitted_prompts, 'prompt')}. "
            f"Each has at most {MOST_TERMS} terms, and a term at most {MOST_GROUPS} groups. At an "
            "early position, a test prompt often begins like a fitted one, and so has its state."
        )
        if measured.validation_edits > SEARCH_EDITS:
            texts.append(f"Each was chosen on at most {SEARCH_EDITS} of the validation edits.")
    if measured.unfitted:
        counts = (f"{counted(n, 'word')} of {braced(s)}" for s, n in measured.unfitted.items())
        texts.append(
            f"The fitted prompts lack {listed(counts)}. Steering with a word that the fit has not "
            "seen needs the model."
        )
    if found.heads:
        positions = dict.fromkeys(map_finding.place(head.position, found) for head in found.heads)
        few = sum(
            max(head.slot_edits.values(), default=0) <= FIRST_LOOK and not head.is_used
            for head in found.heads
        )
        texts.append(
            f"Heads were patched only where a slot's effect rises by {USED:.0%} after the "
            f"embeddings: at {listed(positions)}. "
            f"Each first got the {FIRST_LOOK} strongest edits of each slot, and the rest only if "
            f"those showed an effect of {HeadResult.used / 2:.0%}. {few} of {len(found.heads)} got "
            f"no more. A head gets a formula from {HeadResult.used:.0%}, with either sign."
        )
    elif measured.asked_for_heads:
        texts.append(f"No head was patched, as no effect rises by {USED:.0%} after the embeddings.")
    return texts


def _range(values: list[float | None]) -> str | None:
    known = [value for value in values if value is not None]
    ends = dict.fromkeys(share(end(known)) for end in (min, max) if known)
    return " to ".join(ends) or None


def formula_table(found: Layers) -> Table:
    names, rows = map_picture.letters(found), []
    runs = groupby(found.sites, lambda site: (site.position, names.get(site.formula or "")))
    for (position, letter), alike in runs:
        if letter and (sites := list(alike)):
            rows.append(
                {
                    "Position": position,
                    "Layers": map_finding.layer_span(sites).partition(" ")[2],
                    "Recovered": _range([site.recovered for site in sites]),
                    "Random": _range([site.random for site in sites]),
                    "Formula": f"{letter}: {sites[0].formula}",
                }
            )
    return tabulate("formulas", "The formulas", rows, _RECOVERED)


def _recovered(result: Result) -> str | None:
    if result.recovered is None:
        return None
    return f"{share(result.recovered)} [{share(result.low)}, {share(result.high)}]"


def used_heads(found: Layers) -> list[HeadResult]:
    return sorted((head for head in found.heads if head.is_used), key=lambda head: -head.effect)


def head_table(found: Layers) -> Table:
    rows = (
        {
            "Head": f"{head.block}.{head.head}",
            "Position": head.position,
            "Effect": f"{head.effect:+.0%} [{head.effect_low:+.0%}, {head.effect_high:+.0%}]",
            "Edited slot": head.leading_slot,
            "Recovered": _recovered(head),
            "Formula": head.formula,
        }
        for head in used_heads(found)
    )
    note = (
        "Head 2.5 is head 5 of block 2, both counted from 0. Its effect is that of patching its "
        "output alone, for the slot whose effect is furthest from 0. A negative one works against "
        "the edit."
    )
    return tabulate("heads", "The attention heads that matter", rows, note)


def beside_text(found: Beside | None) -> str | None:
    return f"{share(found.value)} ({share(found.table)})" if found else None


def binding_table(found: Layers) -> Table:
    verdicts = {True: "yes", False: "no", None: "cannot tell"}
    rows = (
        {
            "Site": result.name,
            "f, r (of)": "{}, {} ({}, {})".format(*result.sizes[first], *result.full_sizes[first]),
            "Bilinear": beside_text(result.bilinear),
            "Withheld pairs": beside_text(result.new_pairs),
            "Floor": share(result.new_pairs.floor) if result.new_pairs else None,
            "New words": beside_text(result.new_words),
            "Systematic": verdicts[map_finding.is_systematic(result)],
        }
        for result in (*found.sites, *used_heads(found))
        if result.sizes and result.full_sizes
        for first in [[term.binds for term in result.structure or ()].index(True)]
    )
    note = (
        "Bilinear is what W Σ f ⊗ r + b recovers, with f and r of those lengths in place of one "
        "number for each word and role. Withheld pairs is what a fit recovers that never saw some "
        "words in one role and predicts those vectors; Floor is the same with no prediction. New "
        f"words were left out of the fit, and then measured in up to {MEASURING_PROMPTS} prompts. "
        "In brackets is the full table, on the same edits. Withholding needs four words that each "
        "have two roles."
    )
    return tabulate("bindings", "Is each binding a tensor product?", rows, note)


def _row(result: Result) -> dict[str, object]:
    scores = {"value": result.recovered, "low": result.low, "high": result.high}
    return {
        "Position": result.position,
        "Layer": result.site.layer,
        "Head": result.site.head,
        "Effect": Estimate(value=result.effect, low=result.effect_low, high=result.effect_high),
        "Edited slot": result.leading_slot,
        "Validation edits": result.edits,
        "Recovered": None if result.recovered is None else Estimate.model_validate(scores),
        "Random": result.random,
        "Test edits": result.test_edits,
        "Formula": result.formula,
    }


def map_text(found: Layers) -> str:
    measured = found.measured
    assert measured
    return paragraphs(
        f"{found.network} reads a first prompt as these tokens. Positions are marked with ^.\n"
        + _tokens_text(measured),
        wrap(" ".join(predictions(measured.example))),
        *([map_picture.grid_text(found), wrap(_HOW_TO_READ)] if found.sites else []),
        *(show(table(found)) for table in (formula_table, binding_table, head_table)),
        wrap(" ".join(notes(found, measured))),
        wrap(found.finding),
    )


def map_files(found: Layers) -> dict[str, str | bytes]:
    measured = found.measured
    assert measured
    plots = {"map": partial(map_picture.map_figure, found)} if found.sites else {}
    sites = tabulate("sites", "", map(_row, (*found.sites, *found.heads)))
    tables = {t.name: t for t in (formula_table(found), binding_table(found), head_table(found))}
    page = templates(__package__).get_template("map.html.jinja")
    return {
        **{f"figures/{name}": content for name, content in rendered(plots).items()},
        "tables/sites.csv": sites.csv() if sites else "",
        **{f"tables/{name}.tex": table.latex() if table else "" for name, table in tables.items()},
        "report.html": page.render(
            found=found,
            example=measured.example,
            tokens=marked_tokens(measured),
            predictions=predictions(measured.example),
            chance_sections=chance_sections,
            notes=notes(found, measured),
            tables=tables,
            heads=used_heads(found),
            beside=beside_text,
            random_edits=RANDOM_EDITS,
            how_to_read=_HOW_TO_READ,
            picture=map_picture,
            words=map_finding,
            equation=table_equation,
            in_words=in_words,
            quoted=quoted,
            share=share,
        ),
    }
