"""A map for its reader: the text for the terminal, the report, and tables for a paper."""

from __future__ import annotations

from functools import partial
from itertools import groupby

from ...causal.intervals import Estimate
from ...causal.patches import USED
from ...report.html import templates
from ...report.plots import rendered
from ...report.tables import Table, tabulate
from ...report.terminal import paragraphs, show, wrap
from ...schemes.terms import braced, in_words
from ...search.site_search import MOST_GROUPS, MOST_TERMS
from ...support.wording import counted, listed, quoted
from . import map_finding, map_picture
from .map_finding import share
from .results import Layers
from .site_formula import equation
from .site_results import GOOD, WEAK, Example, Measured, SiteResult

_HOW_TO_READ = (
    "Each cell is a site: the state of one position at one layer. Its number is the per cent of an "
    "edit's effect on the prediction that passes through it, for the slot whose effect passes "
    f"most. From {USED:.0%} the model uses the site, and a letter names the formula for what it "
    f"holds. A ? marks a formula that recovers under {GOOD:.0%}."
)
_RECOVERED = (
    "Recovered is 100% if patching in the formula's change does just what patching in the real "
    "state does, and 0% if it is no closer than no patch. It is measured on test edits. Random is "
    "the same for a change of that length in a random direction."
)


def marked_tokens(example: Example) -> list[tuple[str, str]]:
    """Each token, with the positions that are read there."""
    shown = (quoted(token)[1:-1].replace('\\"', '"') for token in example.tokens)
    return [
        (token, ", ".join(name for name, place in example.places.items() if place == number))
        for number, token in enumerate(shown)
    ]


def _tokens_text(example: Example) -> str:
    """The positions' names stand below their tokens."""
    lines = [["", ""]]
    for token, names in marked_tokens(example):
        mark = f"^{names} " * bool(names)
        width = max(len(token) + 1, len(mark))
        lines += [["", ""]] * (len(lines[-1][0]) + width > 98)
        lines[-1] = [lines[-1][0] + f"|{token}".ljust(width), lines[-1][1] + mark.ljust(width)]
    return "\n".join(f"  {line.rstrip()}" for pair in lines for line in pair if line.strip())


def predictions(found: Layers, example: Example) -> list[str]:
    """What comes after the prompt, and after its edit."""
    among = f" among the {len(found.answers)} answers" if found.answers else ""
    leaders = [max(example.chances, key=lambda row: row[1][case]) for case in (0, 1)]
    before, after = (f"{quoted(a)} ({share(c[n])})" for n, (a, c) in enumerate(leaders))
    return [
        f"The likeliest next token{among} is {before}.",
        f"After the edited prompt {quoted(example.edited)}, it is {after}.",
    ]


def notes(found: Layers, measured: Measured) -> list[str]:
    """What was measured, and what was left out."""
    texts = [found.legend] * bool(found.legend)
    if found.sites:
        texts.append(
            f"The map is of {counted(measured.validation_edits, 'validation edit')} of "
            f"{listed(map(braced, measured.edited))}. {share(measured.flipped)} of them change "
            "the likeliest answer."
        )
    if found.sites and (weak := [slot for slot in measured.moved if slot not in measured.edited]):
        texts.append(
            f"Edits of {listed(map(braced, weak))} were left out, as they move the prediction "
            f"under {WEAK:.0%} as much as the strongest slot's. Formulas may still use those words."
        )
    if measured.fitted_prompts:
        texts.append(
            f"Formulas were fitted to the states of {counted(measured.fitted_prompts, 'prompt')}. "
            f"Each has at most {MOST_TERMS} terms, and a term at most {MOST_GROUPS} groups."
        )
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


def _site_row(site: SiteResult) -> dict[str, object]:
    scores = {"value": site.recovered, "low": site.low, "high": site.high}
    return {
        "Position": site.position,
        "Layer": site.layer,
        "Effect": Estimate(value=site.effect, low=site.effect_low, high=site.effect_high),
        "Recovered": None if site.recovered is None else Estimate.model_validate(scores),
        "Random": site.random,
        "Test edits": site.test_edits,
        "Formula": site.formula,
    }


def map_text(found: Layers) -> str:
    measured = found.measured
    assert measured
    return paragraphs(
        f"{found.network} reads a first prompt as these tokens. Positions are marked with ^.\n"
        + _tokens_text(measured.example),
        wrap(" ".join(predictions(found, measured.example))),
        *([map_picture.grid_text(found), wrap(_HOW_TO_READ)] if found.sites else []),
        show(formula_table(found)),
        wrap(" ".join(notes(found, measured))),
        wrap(found.finding),
    )


def map_files(found: Layers) -> dict[str, str | bytes]:
    measured = found.measured
    assert measured
    plots = {"map": partial(map_picture.map_figure, found)} if found.sites else {}
    sites, formulas = (
        tabulate("sites", "", map(_site_row, found.sites), kinds={"Random": "real"}),
        formula_table(found),
    )
    page = templates().get_template("map.html.jinja")
    return {
        **{f"figures/{name}": content for name, content in rendered(plots).items()},
        "tables/sites.csv": sites.csv() if sites else "",
        "tables/formulas.tex": formulas.latex() if formulas else "",
        "report.html": page.render(
            found=found,
            example=measured.example,
            tokens=marked_tokens(measured.example),
            predictions=predictions(found, measured.example),
            notes=notes(found, measured),
            formulas=formulas,
            how_to_read=_HOW_TO_READ,
            recovered=_RECOVERED,
            picture=map_picture,
            words=map_finding,
            equation=equation,
            in_words=in_words,
            quoted=quoted,
            share=share,
        ),
    }
