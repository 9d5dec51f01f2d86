"""A scan over layers in words, as a table and as one picture."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...networks.site import ALL
from ...render.html import svg_data_url, templates
from ...render.plots import BLUE, GREEN, GREY, RED, as_shares, rendered
from ...render.tables import Table
from ...render.terminal import paragraphs, table_text, wrap
from ...runs.causal.results import SITE_USED
from ...support.wording import layer_ranges
from .results import LayerResult, Scan

_CAPTION = (
    "Above: each layer's factors, with the share of the fit's error that each removes, given the "
    "others. Below: surgery at one swap, with its 95% interval. Where even the true states of the "
    "edited input do not steer the model, the layer is shaded, and its formula is only a fit."
)


def scan_finding(scan: Scan) -> str:
    """Say at which layers the site is used, and at which of those surgery by the formula works."""
    token = "every" if scan.at == ALL else f"the {scan.at}"
    site = f"At {token} token of {scan.network}"
    finished = [result for result in scan.layers if result.failure is None]
    use = []
    for verb, is_used in (("is not used", False), ("is used", True)):
        if layers := [result.layer for result in finished if result.site_is_used is is_used]:
            use.append(f"{verb} at {layer_ranges(layers)}")
    if not use:
        cause = "no swap could be tested"
        if any(result.unpatched == 0 for result in finished):
            cause = "the unpatched model gets no edited input right"
        return f"{site}, {cause}, so the formulas are only fits."
    working = [
        r.layer
        for r in finished
        if r.site_is_used and r.surgery and r.surgery.value >= SITE_USED * (r.unpatched or 1)
    ]
    works = f"at {layer_ranges(working)}" if working else "at none"
    return (
        f"{site}, the site {', and '.join(use)}. A site is used if the true states of an edited "
        f"input, patched in, give that input's output at least {SITE_USED:.0%} as often as the "
        f"unpatched model does. Surgery by the layer's formula does so {works}. Each layer had a "
        f"budget of {scan.budget:,} rows."
    )


def scan_table(scan: Scan) -> Table:
    """Tabulate each layer's scores, verdict and formula. A note explains the formulas' features."""
    meanings = {name: text for result in scan.layers for name, text in result.meanings.items()}
    columns = {"Layer": "count", "R²": "real", "Subst.": "share", "Surgery [95%]": "score"}
    columns |= {"Ceiling": "share", "Verdict": "text", "Formula": "text"}
    rows = []
    for r in scan.layers:
        substitution = r.substitution.value if r.substitution else None
        verdict = "site not used" if r.site_is_used is False else (r.verdict or "failed")
        formula = r.failure or r.formula
        rows.append([r.layer, r.r2, substitution, r.surgery, r.ceiling, verdict, formula])
    note = (
        "Substitution puts the formula's states in place of the real ones. Surgery edits the real "
        "ones to swap one word, and its ceiling patches in the true states of the edited input."
    )
    note += "".join(f" {name} is {text}." for name, text in meanings.items())
    return Table("layers", "Each layer, on the test inputs", columns, rows, note)


def scan_text(scan: Scan) -> str:
    """Give the finding and the table, for the terminal."""
    return paragraphs(wrap(scan_finding(scan)), table_text(scan_table(scan)))


def scan_files(scan: Scan) -> dict[str, str | bytes]:
    """Give the contents of the report's files, by their paths in the folder."""
    table = scan_table(scan)
    figures = rendered({"layers": partial(_picture, scan)})
    page = templates(__package__).get_template("scan.html.jinja")
    return {
        **{f"figures/{name}": content for name, content in figures.items()},
        "tables/layers.csv": table.csv(),
        "tables/layers.tex": table.latex(),
        "report.html": page.render(
            scan=scan,
            finding=scan_finding(scan),
            table=table,
            picture=svg_data_url(figures["layers.svg"]),
            caption=_CAPTION,
        ),
    }


def _picture(scan: Scan) -> Figure:
    """Draw the layers side by side, with their factors above and their scores below."""
    factors = list(dict.fromkeys(name for result in scan.layers for name in result.factors))
    heights = (0.3 * max(1, len(factors)), 2.4)
    figure = Figure(figsize=(8, 1.3 + sum(heights)), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=heights)
    for x, result in enumerate(scan.layers):
        for name, share in result.factors.items():
            y = factors.index(name)
            alpha = 0.1 + 0.5 * max(0, share)
            above.bar(x, 0.86, 0.9, y - 0.43, facecolor=BLUE, alpha=alpha, linewidth=0)
            above.text(x, y, f"{share:.0%}", ha="center", va="center", size=8)
        if result.site_is_used is False:
            for axes in (above, below):
                axes.axvspan(x - 0.5, x + 0.5, color="#eeeeee", linewidth=0, zorder=0)
    above.set_yticks(range(len(factors)), factors)
    above.set(ylim=(max(1, len(factors)) - 0.5, -0.5), ylabel="Factor")
    above.tick_params(length=0)
    _plot_scores(below, scan.layers)
    figure.legend(loc="outside lower center", ncols=4, fontsize=9)
    return figure


def _plot_scores(axes: Axes, results: list[LayerResult]) -> None:
    """Plot surgery with its interval, its ceiling and substitution. A missing score is a gap."""
    x = np.arange(len(results))
    surgery = [r.surgery.value if r.surgery else np.nan for r in results]
    low = [r.surgery.low if r.surgery else np.nan for r in results]
    high = [r.surgery.high if r.surgery else np.nan for r in results]
    ceiling = [np.nan if r.ceiling is None else r.ceiling for r in results]
    substitution = [r.substitution.value if r.substitution else np.nan for r in results]
    axes.fill_between(x, low, high, color=RED, alpha=0.15, linewidth=0)
    axes.plot(x, surgery, color=RED, marker="o", linewidth=2, label="surgery")
    axes.plot(x, ceiling, "o--", color="black", linewidth=1, mfc="none", ms=9, label="true states")
    axes.plot(x, substitution, ":", color=GREEN, marker="x", label="substitution")
    axes.fill_between([], [], color="#eeeeee", edgecolor=GREY, label="site not used")  # A legend.
    as_shares(axes, "Outputs as expected")
    axes.set_xticks(x, [str(result.layer) for result in results])
    axes.set(xlabel="Layer: the residual stream after so many blocks", xlim=(-0.5, len(x) - 0.5))
