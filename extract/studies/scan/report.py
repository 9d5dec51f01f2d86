"""A scan over layers in words, as a table and as one picture."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...networks.site import ALL
from ...render.html import as_address, templates
from ...render.plots import BLUE, GREEN, GREY, RED, as_shares, rendered
from ...render.tables import Table
from ...render.terminal import paragraphs, show, wrap
from ...support.arrays import Floats
from ...support.wording import runs_of
from .results import Scan

_WORKS = 0.5  # Surgery works where it reaches so much of the unpatched model's score.
_CAPTION = (
    "Above: each layer's factors, with the share of the fit's error that each removes, given the "
    "others. Below: surgery at one swap, with its 95% interval. Where even the true states of the "
    "edited input do not steer the model, the layer is shaded, and its formula is only a fit."
)


def layer_finding(scan: Scan) -> str:
    results = [result for result in scan.layers if result.failure is None]
    site = f"At {'every' if scan.at == ALL else f'the {scan.at}'} token of {scan.network}"
    use = [
        f"{verb} at {runs_of(layers)}"
        for verb, is_used in (("is not used", False), ("is used", True))
        if (layers := [result.layer for result in results if result.site_is_used is is_used])
    ]
    if not use:
        return f"{site}, no swap could be tested, so the formulas are only fits."
    working = [
        r.layer
        for r in results
        if r.site_is_used and r.surgery and r.surgery.value >= _WORKS * (r.unpatched or 1)
    ]
    works = f"at {runs_of(working)}" if working else "at none"
    return (
        f"{site}, the site {', and '.join(use)}. A site is used if the true states of an edited "
        f"input, patched in, mostly give that input's output. Surgery by the layer's formula does "
        f"so {works}. Each layer had a budget of {scan.budget:,} rows."
    )


def layer_table(scan: Scan) -> Table:
    meanings = {name: text for result in scan.layers for name, text in result.meanings.items()}
    return Table(
        "layers",
        "Each layer, on the test inputs",
        {
            **{"Layer": "count", "R²": "real", "Subst.": "share", "Surgery [95%]": "score"},
            **{"Ceiling": "share", "Verdict": "text", "Formula": "text"},
        },
        [
            [
                *(r.layer, r.r2, r.substitution and r.substitution.value, r.surgery, r.ceiling),
                "site not used" if r.site_is_used is False else r.verdict or "failed",
                r.failure or r.formula,
            ]
            for r in scan.layers
        ],
        "Substitution puts the formula's states in place of the real ones. Surgery edits the real "
        "ones to swap one word, and its ceiling patches in the true states of the edited input."
        + "".join(f" {name} is {text}." for name, text in meanings.items()),
    )


def layers_text(scan: Scan) -> str:
    return paragraphs(wrap(layer_finding(scan)), show(layer_table(scan)))


def layer_files(scan: Scan) -> dict[str, str | bytes]:
    table, figures = layer_table(scan), rendered({"layers": partial(_picture, scan)})
    page = templates(__package__).get_template("scan.html.jinja")
    return {
        **{f"figures/{name}": content for name, content in figures.items()},
        "tables/layers.csv": table.csv(),
        "tables/layers.tex": table.latex(),
        "report.html": page.render(
            scan=scan,
            finding=layer_finding(scan),
            table=table,
            picture=as_address(figures["layers.svg"]),
            caption=_CAPTION,
        ),
    }


def _picture(scan: Scan) -> Figure:
    results = scan.layers
    names = list(dict.fromkeys(name for result in results for name in result.factors))
    heights = (0.3 * max(1, len(names)), 2.4)
    figure = Figure(figsize=(8, 1.3 + sum(heights)), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=heights)
    places = np.arange(len(results))
    for place, result in enumerate(results):
        for name, share in result.factors.items():
            shade = {"facecolor": BLUE, "alpha": 0.1 + 0.5 * max(0, share), "linewidth": 0}
            above.bar(place, 0.86, 0.9, names.index(name) - 0.43, **shade)
            above.text(place, names.index(name), f"{share:.0%}", ha="center", va="center", size=8)
        for axes in (above, below) if result.site_is_used is False else ():
            axes.axvspan(place - 0.5, place + 0.5, color="#eeeeee", linewidth=0, zorder=0)
    above.set_yticks(range(len(names)), names)
    above.set(ylim=(max(1, len(names)) - 0.5, -0.5), ylabel="Factor")
    above.tick_params(length=0)

    def values(scores: Iterable[Any], field: str | None = None) -> Floats:
        return np.array([getattr(s, field, None) if field else s for s in scores], dtype=float)

    surgery = [values((r.surgery for r in results), part) for part in ("value", "low", "high")]
    below.fill_between(places, *surgery[1:], color=RED, alpha=0.15, linewidth=0)
    below.plot(places, surgery[0], color=RED, marker="o", linewidth=2, label="surgery")
    ceiling = {"color": "black", "marker": "o", "mfc": "none", "ms": 9, "label": "true states"}
    below.plot(places, values(r.ceiling for r in results), "--", linewidth=1, **ceiling)
    substitution = values((r.substitution for r in results), "value")
    below.plot(places, substitution, ":", color=GREEN, marker="x", label="substitution")
    below.fill_between([], [], color="#eeeeee", edgecolor=GREY, label="site not used")
    as_shares(below, "Outputs as expected")
    below.set_xticks(places, [str(result.layer) for result in results])
    below.set(
        xlabel="Layer: the residual stream after so many blocks", xlim=(-0.5, len(places) - 0.5)
    )
    figure.legend(loc="outside lower center", ncols=4, fontsize=9)
    return figure
