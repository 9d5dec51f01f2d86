"""The report's figures. Lines differ in marker and dash as well as in colour."""

import math
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...render.plots import BLUE, GREEN, GREY, RED, as_shares, rendered
from ...stats.intervals import Score
from ...support.wording import counted
from ..causal.results import CONTROLS
from ..stages.fitted import FITTED_RULES
from ..stages.role_rules import CORE_RULES, ROLE_RULES
from ..stored.summary import Summary
from .run_tables import ALL_ROLES, roles_of_shares

_WIDTH = 4.0  # Inches. A phone shows that at nearly full size, and so does a column of a paper.
_PANELS = 3  # The panels in one row of the surgery figure.
_LETTER = 0.075  # The width of a label's letter, in inches.


def draw_all(summary: Summary) -> dict[str, bytes]:
    """Render every figure of a run, by file name."""
    plots = {"frontier": _frontier, "role_map": _role_map, "role_similarity": _similarity}
    if summary.audit.swaps:
        plots["surgery"] = _surgery
    return rendered({name: partial(plot, summary) for name, plot in plots.items()})


def _axes(width: float = _WIDTH, height: float = 4.2) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.add_subplot()


def _frontier(summary: Summary) -> Figure:
    """Plot the test scores of the best formula of each size, beside those of its random control."""
    figure, axes = _axes()
    rows = summary.frontier.rows
    sizes = np.array([row.rules for row in rows])
    controls = [row.added.random if row.added else None for row in rows]
    control_name = "last factor random" if summary.frontier.has_formulas else "random rules"
    series = [("r2", "R²", GREEN, "s")]
    if any(row.substitution is not None for row in rows):
        series = [
            ("substitution", "substitution", BLUE, "o"),
            ("surgery", f"surgery, {counted(summary.data.chain, 'swap')}", RED, "^"),
        ]
    # Small shifts along the x axis, so that curves with equal values all show.
    shifts = iter(0.06 * (np.arange(2 * len(series)) - len(series) + 0.5))
    for field, label, colour, marker in series:
        for figures, style, face, name in (
            (rows, "-", colour, label),
            (controls, ":", "white", f"{label}, {control_name}"),
        ):
            values = np.array([getattr(row, field, None) for row in figures], dtype=float)
            look: dict[str, Any] = {"color": colour, "marker": marker, "mfc": face, "ms": 6}
            if not np.isnan(values).all():
                axes.plot(sizes + next(shifts), values, style, label=name, clip_on=False, **look)
    chosen = summary.fitted_rules.rules
    axes.axvspan(chosen - 0.3, chosen + 0.3, color="#eeeeee", zorder=0, label="chosen size")
    as_shares(axes, _outcome(summary) if len(series) > 1 else "Variance explained (R²)")
    axes.set_xlabel("Factors and exceptions" if summary.frontier.has_formulas else "Rules")
    axes.set_xlim(sizes.min() - 0.5, sizes.max() + 0.5)
    figure.legend(loc="outside lower center", ncols=1)
    return figure


def _outcome(summary: Summary) -> str:
    """Label an axis of scores by what they are measured against."""
    by_agreement = summary.audit.measure == "agreement"
    return "Outputs that agree with the network's" if by_agreement else "Outputs that are correct"


def _surgery(summary: Summary) -> Figure:
    """Plot surgery by the number of swaps, in a panel for each curve lest they overlap."""
    curves = summary.audit.swaps
    panels: dict[str, list[Score | float | None]] = {FITTED_RULES: [c.score for c in curves]}
    for name, described in ((CORE_RULES, summary.core_rules), (ROLE_RULES, summary.role_rules)):
        if described:
            panels[name] = [described.surgery.get(str(curve.swaps)) for curve in curves]
    panels |= {name: [curve.controls.get(name) for curve in curves] for name in reversed(CONTROLS)}
    panels = {name: scores for name, scores in panels.items() if any(s is not None for s in scores)}
    rows = math.ceil(len(panels) / _PANELS)
    figure = Figure(figsize=(_WIDTH, 0.6 + 1.2 * rows), layout="constrained")
    grid = figure.subplots(rows, _PANELS, sharex=True, sharey=True, squeeze=False)
    for axes, (name, scores) in zip(grid.flat, panels.items(), strict=False):
        # A plain float has no interval, so it serves as its own value, low and high.
        values, low, high = (
            np.array([getattr(s, part, s) for s in scores], dtype=float)
            for part in ("value", "low", "high")
        )
        colour = {FITTED_RULES: BLUE, CORE_RULES: GREEN, ROLE_RULES: RED}.get(name, GREY)
        axes.fill_between(range(len(curves)), low, high, color=colour, alpha=0.2, linewidth=0)
        axes.plot(values, color=colour, marker="o", clip_on=False)
        axes.set_title(name, fontsize=10)
    for axes in grid.flat[len(panels) :]:
        axes.set_axis_off()
    first = grid[0, 0]  # The others share its axes.
    step = math.ceil(len(curves) / 4)
    first.set(ylim=(-0.05, 1.05), yticks=[0, 0.5, 1], yticklabels=["0%", "50%", "100%"])
    first.set_xticks(range(0, len(curves), step), [str(c.swaps) for c in curves[::step]])
    figure.supxlabel("Words swapped", fontsize=10)
    figure.supylabel(_outcome(summary), fontsize=10)
    return figure


def _heat_map(
    values: Any, rows: list[str], columns: list[str], x_label: str, label: str, **style: Any
) -> Figure:
    """Draw `values`, [rows, columns], in a figure that grows so that its labels fit."""
    left, below = (_LETTER * max(map(len, names)) for names in (rows, columns))
    width = max(_WIDTH, 0.5 + left + 0.18 * len(columns))
    figure, axes = _axes(width, height=1.3 + below + 0.2 * len(rows))
    mesh = axes.pcolormesh(np.ma.masked_invalid(values), **style)
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, rotation=90)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.set(xlabel=x_label, ylabel="Role")
    # A missing value gets a cross, which cannot be taken for a shade of the scale.
    ys, xs = np.nonzero(np.isnan(values))
    axes.plot(xs + 0.5, ys + 0.5, "x", color="#bbbbbb", ms=3)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    figure.colorbar(mesh, label=label, location="top")
    return figure


def _role_map(summary: Summary) -> Figure:
    drawn = summary.equation.role_map.commonest()
    label = "Share of the word's uses"
    if (roles := roles_of_shares(summary)) != ALL_ROLES:
        label += f" in {roles}"
    style = {"cmap": "viridis_r", "vmin": 0}
    return _heat_map(drawn.shares, drawn.roles, drawn.fillers, "Word", label, **style)


def _similarity(summary: Summary) -> Figure:
    drawn = summary.equation.role_map.commonest()
    style = {"cmap": "PuOr", "vmin": -1, "vmax": 1}
    values = np.array(drawn.similarity, dtype=float)
    return _heat_map(values, drawn.roles, drawn.roles, "Role", "Cosine of the same swaps", **style)
