"""The report's figures. Lines differ in marker and dash as well as in colour."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..audit.results import CONTROLS
from ..stages.fitted import FITTED_RULES
from ..stages.role_rules import ROLE_RULES
from ..stages.stored.summary import Summary
from ..support.wording import counted

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, PINK, SKY, GREY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#666666",
)
_CONTROL_STYLES = (
    (GREY, "x"),
    (SKY, "+"),
    (PINK, "v"),
    (GREEN, "D"),
    (ORANGE, "^"),
    ("black", "_"),
)
_STYLE = {
    "text.parse_math": False,  # A user's `$x$` is a word.
    "svg.hashsalt": "rolerules",
    "pdf.fonttype": 42,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 4,
}


def draw_all(summary: Summary) -> dict[str, bytes]:
    plots: dict[str, Callable[[Summary], Figure]] = {
        "frontier": _frontier,
        "role_map": _role_map,
        "role_similarity": _similarity,
    }
    if summary.audit.swaps:
        plots["surgery"] = _surgery
    return rendered({name: partial(plot, summary) for name, plot in plots.items()})


def rendered(plots: Mapping[str, Callable[[], Figure]]) -> dict[str, bytes]:
    """Each figure as SVG and as PDF, by file name."""
    files = {}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, plot in plots.items():
            figure = plot()
            # Saving would otherwise lay the figure out anew, by drawing it twice for each format.
            figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
            figure.set_layout_engine(None)
            for suffix, undated in (("svg", {"Date": None}), ("pdf", {"CreationDate": None})):
                stream = io.BytesIO()
                # In SVG, text stays text, so that a browser can find a font for any script.
                with matplotlib.rc_context({"svg.fonttype": "none"}):
                    figure.savefig(stream, format=suffix, metadata=undated)
                files[f"{name}.{suffix}"] = stream.getvalue()
    return files


def _axes(width: float = 6.4, height: float = 3.8) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.add_subplot()


def as_shares(axes: Axes, label: str) -> None:
    axes.set(ylabel=label, ylim=(-0.02, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(axis="y", alpha=0.25)


def _frontier(summary: Summary) -> Figure:
    figure, axes = _axes()
    rows = summary.frontier.rows
    sizes = [row.rules for row in rows]
    control = "random" if summary.frontier.limit is None else "last one random"
    series = [("r2", "R²", GREEN, "s")]
    if rows[0].substitution is not None:
        series = [
            ("substitution", "substitution", BLUE, "o"),
            ("surgery", f"surgery, {counted(summary.data.chain, 'swap')}", RED, "^"),
        ]
    for field, label, colour, marker in series:
        for figures, style, kind in (
            (rows, "-", "fitted"),
            ([row.control for row in rows], ":", control),
        ):
            values = np.array([getattr(row, field, None) for row in figures], dtype=float)
            face = colour if kind == "fitted" else "white"
            axes.plot(
                sizes,
                values,
                style,
                color=colour,
                marker=marker,
                mfc=face,
                label=f"{kind}: {label}",
            )
    axes.axvline(
        summary.fitted_rules.rules, color=GREY, linewidth=1, linestyle="--", label="chosen size"
    )
    as_shares(
        axes, "Outputs as expected" if len(series) > 1 else "Variance explained on test inputs"
    )
    axes.set_xlabel("Rules" if summary.frontier.limit is None else "Factors and exceptions")
    figure.legend(loc="outside lower center", ncols=3, fontsize=9)
    return figure


def _surgery(summary: Summary) -> Figure:
    figure, axes = _axes(height=4.2)
    curves = summary.audit.swaps
    swaps = [curve.swaps or 0 for curve in curves]

    def line(scores: list[Any], label: str, colour: str, **style: Any) -> None:
        axes.plot(swaps, [score.value for score in scores], color=colour, label=label, **style)
        axes.fill_between(
            swaps,
            [s.low for s in scores],
            [s.high for s in scores],
            color=colour,
            alpha=0.15,
            linewidth=0,
        )

    line([curve.score for curve in curves], FITTED_RULES, BLUE, marker="o", linewidth=2.2, zorder=3)
    if described := summary.role_rules and summary.role_rules.surgery:
        axes.plot(
            [*map(int, described)], [*described.values()], color=RED, marker="s", label=ROLE_RULES
        )
    for name, (colour, marker) in zip(CONTROLS, _CONTROL_STYLES, strict=True):
        if all(name in curve.controls for curve in curves):
            line(
                [curve.controls[name] for curve in curves],
                name,
                colour,
                marker=marker,
                linestyle="--",
                linewidth=1,
            )
    as_shares(
        axes,
        "Correct outputs" if summary.audit.measure == "accuracy" else "Agreement with the network",
    )
    axes.set_xlabel("Words swapped")
    figure.legend(loc="outside lower center", ncols=4, fontsize=9)
    return figure


def _heat_map(values: Any, rows: list[str], columns: list[str], label: str, **style: Any) -> Figure:
    figure, axes = _axes(max(5.0, 2.4 + 0.2 * len(columns)), max(3.0, 1.4 + 0.2 * len(rows)))
    mesh = axes.pcolormesh(np.ma.masked_invalid(values), **style)
    axes.set_xticks(
        np.arange(len(columns)) + 0.5, [name[:28] for name in columns], rotation=90, fontsize=9
    )
    axes.set_yticks(np.arange(len(rows)) + 0.5, [name[:28] for name in rows], fontsize=9)
    axes.set_ylabel("Role")
    axes.invert_yaxis()
    axes.tick_params(length=0)
    figure.colorbar(mesh, label=label, shrink=0.8)
    return figure


def _role_map(summary: Summary) -> Figure:
    found = summary.equation.role_map
    counts = np.array(found.counts, dtype=float)
    shares = np.where(counts > 0, counts / np.maximum(1, counts.sum(axis=0)), np.nan)
    return _heat_map(
        shares, found.roles, found.fillers, "Share of the filler's uses", cmap="cividis_r", vmin=0
    )


def _similarity(summary: Summary) -> Figure:
    found = summary.equation.role_map
    values = np.array(found.similarity, dtype=float)
    colours = matplotlib.colormaps["PuOr"].with_extremes(bad="#cccccc")
    return _heat_map(
        values, found.roles, found.roles, "Cosine of the same swaps", cmap=colours, vmin=-1, vmax=1
    )
