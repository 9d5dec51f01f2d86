"""A map as a grid of positions and layers: for a page, the terminal and a figure."""

import textwrap
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count, groupby, product
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgb
from matplotlib.figure import Figure
from rich.cells import cell_len

from ...support.wording import layer_ranges, padded, visible
from ..claims.contents import minor_texts
from ..claims.evidence import described, held_at, on_curve
from ..claims.words import place
from ..results import MapResult, SiteResult
from ..roles.english import english, in_words
from ..roles.terms import Term
from ..sites import STREAM

_TEXT_LAYERS = 19  # How many layers fit on one line of the terminal.
_ROW_LETTERS = 100  # About how many letters fit across the grid of a page.
_FAINT = 0.05
NOT_MEASURED = "n/a"
ONLY_WEAK = "~"
WHICH_KIND = "Each cell shows the kind of edit that matters most there."
_COLOURS = LinearSegmentedColormap.from_list("effect", ["#f0a868", "#ffffff", "#5fb0e5"])


class Cell(NamedTuple):
    """One site, as the grid shows it."""

    result: SiteResult
    number: str  # Its effect in per cent.
    letter: str  # It names the formula.
    is_doubtful: bool  # That formula does not do well.
    shade: float

    @property
    def mark(self) -> str:
        return f"{self.letter}?" if self.is_doubtful else self.letter

    @property
    def colour(self) -> str:
        if self.number == NOT_MEASURED:
            return "#dddddd"
        return to_hex(_COLOURS((1 + self.shade) / 2))


def grid(result: MapResult) -> dict[str, list[Cell]]:
    """Give each position's cells. Formulas that differ only in order or knots share a letter."""
    unused_letters = _letters()
    letters: dict[frozenset[str], str] = {frozenset(): ""}
    rows: dict[str, list[Cell]] = {}
    for site in map(result.as_drawn, result.sites):
        terms = frozenset(str(replace(term, knots=min(1, term.knots))) for term in site.terms)
        if terms not in letters:
            letters[terms] = next(unused_letters)
        is_doubtful = site.formula is not None and not result.does_well(site)
        cell = Cell(site, number(result, site), letters[terms], is_doubtful, shade(result, site))
        rows.setdefault(site.site.position, []).append(cell)
    return rows


def stretches(result: MapResult, row: Iterable[SiteResult]) -> dict[str, dict[int, bool]]:
    """Give each thing that a position holds, with its layers and whether a test showed it there."""
    held: dict[str, dict[int, bool]] = {}
    for site in row:
        position = site.site.position
        plain = [described(site, replace(term, knots=0)) for term in site.terms]
        confirmed = held_at(result, site)
        shown = [each.text for each in confirmed]
        if on_curve(result, site):
            curves = [english(Term(term.slots), position) for term in site.terms if term.knots]
            shown = [text for text in shown if text not in curves]
            shown += [f"{curve}, as a number" for curve in curves]
        elif site.score and site.score.is_table:  # It may hold whatever follows from that word.
            is_own = result.survey.rows_of(site.terms[0].slots) == [position]
            shown = plain if is_own else [f"what depends on {text} alone" for text in plain]
        for text in shown or plain:
            held.setdefault(text, {})[site.site.layer] = bool(shown)
        # A word that was confirmed alone would mislead, if its formula binds it to something.
        for term, text in zip(site.terms, plain, strict=True):
            if term.binds and term.factors and not any(each.term.binds for each in confirmed):
                held.setdefault(text, {}).setdefault(site.site.layer, False)
    return held


def minor_stretches(result: MapResult, row: Sequence[SiteResult]) -> set[str]:
    """Give the stretches that may have little effect, such as those below blank cells only."""
    felt = [site for site in row if is_marked(result, result.as_drawn(site))]
    blank = stretches(result, row).keys() - stretches(result, felt).keys()
    return blank | minor_texts(result, row[0].site.position)


def label_columns(text: str, held: Collection[int], layers: Sequence[int]) -> tuple[range, bool]:
    """Place a stretch's words: give their columns, and whether they end at the right of those.

    They go on its longest bar if they fit, and else on the side with more room.
    """
    columns = range(len(layers))
    bars = [list(bar) for is_held, bar in groupby(columns, lambda n: layers[n] in held) if is_held]
    longest = max(bars, key=len)
    before, after = columns[: bars[0][0]], columns[bars[-1][-1] + 1 :]
    fits = len(text) <= _ROW_LETTERS * len(longest) / len(layers)
    if fits or max(len(before), len(after)) < len(layers) / 3:
        return columns[longest[0] if fits else bars[0][0] :], False
    return (before, True) if len(before) > len(after) else (after, False)


def leaders(result: MapResult, row: Sequence[SiteResult]) -> list[tuple[str | None, int]]:
    """Give the kinds of edit whose numbers a row shows, each with its count of cells in a run.

    The position's own slot goes without saying. Then what else passes is given, or None.
    """
    survey = result.survey

    def leader(site: SiteResult) -> str | None:
        kind, position = site.leading_kind, site.site.position
        if kind is None or not is_marked(result, site):
            return None
        effects = {k: e for k, e in site.passage.effects.items() if k in survey.strong_kinds}
        if survey.rows_of(survey.kinds[kind].slots) != [position]:
            has_more = any(effects[k].value >= result.settings.good for k in effects if k != kind)
            return f"{kind} etc." if has_more else kind
        others = (other for other in survey.kinds_from_elsewhere(position) if other in effects)
        named = [other for other in others if effects[other].low >= result.settings.used_site]
        first = max(named, key=lambda other: survey.weighted(other, effects[other]), default=None)
        return first and f"also {first}{' etc.' if len(named) > 1 else ''}"

    kinds = [leader(result.as_drawn(site)) for site in row]
    return [(kind, len(list(run))) for kind, run in groupby(kinds)] if any(kinds) else []


def which_kinds(result: MapResult) -> str:
    """Say which kind of edit a cell is of, and name those that are not a row's own slot."""
    sentences = [WHICH_KIND]
    for position, cells in grid(result).items():
        layers: dict[str, list[int]] = {}
        for site in (cell.result for cell in cells):
            if site.leading_kind and is_marked(result, site):
                layers.setdefault(visible(site.leading_kind), []).append(site.site.layer)
        if layers.keys() - {visible(position)}:
            named = [f"{kind} at {layer_ranges(layers[kind])}" for kind in layers]
            kinds = "; ".join(named if len(named) > 1 else layers)
            sentences.append(f"For {place(position, result)}, that is {kinds}.")
    return " ".join(sentences)


def shade(result: MapResult, site: SiteResult) -> float:
    return result.survey.weighted(site.leading_kind, site.effect) if site.leading_kind else 0


def faint(result: MapResult, site: SiteResult) -> float:
    """Give the effect below which a cell is left blank."""
    return _FAINT if site.site.part == STREAM else result.settings.used_part / 2


def is_marked(result: MapResult, site: SiteResult) -> bool:
    """Whether a site's cell has a number."""
    return abs(site.effect.value) >= faint(result, site)


def is_unsure(result: MapResult, site: SiteResult) -> bool:
    """Whether a site of the stream has a large effect whose interval reaches down to none."""
    is_large = site.effect.value >= result.settings.used_site
    return site.site.part == STREAM and is_large and site.effect.low <= 0


def number(result: MapResult, site: SiteResult) -> str:
    if site.leading_kind is None:
        return NOT_MEASURED
    if is_marked(result, site):
        text = f"{100 * site.effect.value:.0f}"
        return f"({text})" if is_unsure(result, site) else text
    weak = (effect.low for effect in site.passage.effects.values())
    return ONLY_WEAK if max(weak) >= result.settings.used_site else ""


def _letters() -> Iterator[str]:
    """Count a, b, … z, aa, ab and so on."""
    for length in count(1):
        yield from ("".join(letters) for letters in product(ascii_lowercase, repeat=length))


def grid_text(result: MapResult) -> str:
    rows = {visible(position): cells for position, cells in grid(result).items()}
    layers = [cell.result.site.layer for cell in next(iter(rows.values()))]
    name_width = max(cell_len(name) for name in ("Layer", *rows))
    blocks = []
    for start in range(0, len(layers), _TEXT_LAYERS):
        shown = slice(start, start + _TEXT_LAYERS)
        mark_width = max(1, *(len(cell.mark) for cells in rows.values() for cell in cells[shown]))
        heading = "".join(f"{layer:>4}{'':<{mark_width}}" for layer in layers[shown])
        lines = [padded("Layer", name_width) + heading]
        for name, cells in rows.items():
            texts = (f"{cell.number or '·':>4}{cell.mark:<{mark_width}}" for cell in cells[shown])
            lines.append(padded(name, name_width) + "".join(texts))
        blocks.append("\n".join(line.rstrip() for line in lines))
    return "\n\n".join(blocks)


def map_figure(result: MapResult) -> Figure:
    rows = grid(result)
    layers = [cell.result.site.layer for cell in next(iter(rows.values()))]
    width = max(7.0, 2.2 + 0.45 * len(layers))
    key = _key_lines(result, int(13 * width))
    heights = (0.42 * len(rows), 0.18 * len(key) + 0.01)
    figure = Figure(figsize=(width, sum(heights) + 1), layout="constrained")
    axes, below = figure.subplots(2, height_ratios=heights)
    colours = np.array([[to_rgb(cell.colour) for cell in cells] for cells in rows.values()])
    axes.pcolormesh(colours, edgecolors="#e8ebee", linewidth=0.5)
    write = partial(axes.text, ha="center", va="center")
    for y, cells in enumerate(rows.values()):
        for x, cell in enumerate(cells):
            write(x + 0.5, y + 0.3, cell.number, size=8, color="#333333")
            write(x + 0.5, y + 0.7, cell.mark, weight="bold")
    axes.set_xticks(np.arange(len(layers)) + 0.5, [str(layer) for layer in layers])
    axes.set_yticks(np.arange(len(rows)) + 0.5, [visible(position) for position in rows])
    axes.set(xlabel="Layer", ylim=(len(rows), 0))
    axes.set_title("Per cent of an edit's effect that passes, and the formula", size=10)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    below.axis("off")
    figure.text(0.02, 0.02, "\n".join(key), size=9, va="bottom", linespacing=1.35)
    return figure


def letter_key(result: MapResult) -> dict[str, list[Term]]:
    """Give the terms of the first formula that has each letter."""
    key: dict[str, list[Term]] = {}
    for cell in chain(*grid(result).values()):
        if cell.letter:
            key.setdefault(cell.letter, list(cell.result.terms))
    return key


def _key_lines(result: MapResult, width: int) -> list[str]:
    """Say what each letter stands for, in lines of at most so many characters."""
    cells = list(chain(*grid(result).values()))
    lines = ["Each letter names a formula. The finding says which of its parts were shown."]
    lines += textwrap.wrap(f"{which_kinds(result)} Smaller kinds are paler.", width)
    for letter, terms in letter_key(result).items():
        lines += textwrap.wrap(f"{letter}:  {in_words(terms)}", width, subsequent_indent="     ")
    if any(cell.is_doubtful for cell in cells):
        lines.append("?:  the formula does not do well")
    signs = {NOT_MEASURED: "not measured", ONLY_WEAK: "only weak edits pass"}
    if any(is_unsure(result, cell.result) for cell in cells):
        lines.append("( ):  the 95% interval reaches down to 0")
    lines += [f"{sign}:  {signs[sign]}" for sign in signs if any(c.number == sign for c in cells)]
    return lines
