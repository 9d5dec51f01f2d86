"""A map as a grid of positions and layers: in the terminal, and as a figure."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from itertools import count, product
from string import ascii_lowercase

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure
from rich.cells import cell_len

from ...layers_results import Layers
from ...support.wording import padded, visible
from ..results import SiteResult
from ..roles.terms import in_words

_TEXT_LAYERS = 19  # On one line of the terminal.
_FAINT = 0.05  # A smaller effect is left blank.
_COLOURS = LinearSegmentedColormap.from_list("effect", ["#f0a868", "#ffffff", "#5fb0e5"])


def letters(found: Layers) -> dict[str, str]:
    """A short name for each formula. The order of its terms makes no difference."""
    names = ("".join(p) for size in count(1) for p in product(ascii_lowercase, repeat=size))
    sets = {site.formula: frozenset(site.terms or ()) for site in found.sites if site.formula}
    named = dict(zip(dict.fromkeys(sets.values()), names, strict=False))
    return {formula: named[terms] for formula, terms in sets.items()}


def grid(found: Layers) -> dict[str, list[SiteResult]]:
    rows: dict[str, list[SiteResult]] = {}
    for site in found.sites:
        rows.setdefault(site.position, []).append(site)
    return rows


def cell(site: SiteResult, names: Mapping[str, str]) -> tuple[str, str]:
    """Its effect in per cent, and its formula's letter."""
    effect = f"{100 * site.effect:.0f}" if abs(site.effect) >= _FAINT else ""
    return effect, names[site.formula] + "?" * (not site.does_well) if site.formula else ""


def colour(site: SiteResult) -> str:
    return to_hex(_COLOURS((1 + site.effect) / 2))


def grid_text(found: Layers) -> str:
    rows, names, blocks = grid(found), letters(found), []
    layers = [site.layer for site in next(iter(rows.values()))]
    width = max(cell_len(visible(name)) for name in ("Layer", *rows))
    for start in range(0, len(layers), _TEXT_LAYERS):
        some = slice(start, start + _TEXT_LAYERS)
        lines = {"Layer".ljust(width) + " ": [(str(layer), "") for layer in layers[some]]}
        lines |= {
            padded(visible(p), width) + "|": [cell(s, names) for s in sites[some]]
            for p, sites in rows.items()
        }
        size = max(1, *(len(letter) for cells in lines.values() for _, letter in cells))
        texts = (
            name[:-1] + "".join(f"{effect or '·':>4}{letter:<{size}}" for effect, letter in cells)
            for name, cells in lines.items()
        )
        blocks.append("\n".join(text.rstrip() for text in texts))
    return "\n\n".join(blocks)


def map_figure(found: Layers) -> Figure:
    rows, names = grid(found), letters(found)
    layers = [site.layer for site in next(iter(rows.values()))]
    width, key = max(7.0, 2.2 + 0.45 * len(layers)), list[str]()
    for letter in dict.fromkeys(names.values()):
        site = next(site for site in found.sites if names.get(site.formula or "") == letter)
        holds = in_words(site.structure or ())
        key += textwrap.wrap(f"{letter}:  {holds}", int(13 * width), subsequent_indent="     ")
    if any(site.formula and not site.does_well for site in found.sites):
        key.append("?:  the formula does not do well")
    heights = 0.42 * len(rows), 0.18 * len(key) + 0.01
    figure = Figure(figsize=(width, sum(heights) + 1), layout="constrained")
    axes, below = figure.subplots(2, height_ratios=heights)
    effects = np.array([[site.effect for site in sites] for sites in rows.values()])
    axes.pcolormesh(effects, cmap=_COLOURS, vmin=-1, vmax=1, edgecolors="#e8ebee", linewidth=0.5)
    for y, sites in enumerate(rows.values()):
        for x, (effect, letter) in enumerate(cell(site, names) for site in sites):
            axes.text(x + 0.5, y + 0.3, effect, ha="center", va="center", size=8, color="#333333")
            axes.text(x + 0.5, y + 0.7, letter, ha="center", va="center", weight="bold")
    axes.set_xticks(np.arange(len(layers)) + 0.5, map(str, layers))
    axes.set_yticks(np.arange(len(rows)) + 0.5, [*map(visible, rows)])
    axes.set(xlabel="Layer", ylim=(len(rows), 0))
    axes.set_title("Per cent of an edit's effect that passes, and what is stored", size=10)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    below.axis("off")
    figure.text(0.02, 0.02, "\n".join(key), size=9, va="bottom", linespacing=1.35)
    return figure
