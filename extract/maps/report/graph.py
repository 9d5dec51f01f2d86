"""A program's causal graph, drawn over the layers and positions like a circuit diagram."""

import textwrap
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...render.plots import BLUE, RED
from ...support.wording import visible
from ..claims.words import place
from ..program_figures import HELD, Node, ProgramSummary
from ..results import MapResult

_LABEL_WIDTH = 52
_INK = "#222222"


class _Lane(NamedTuple):
    """A variable at one position, with the share of it that is held there at each mapped layer."""

    position: str
    node: Node
    shares: list[float]

    @property
    def start(self) -> int:
        return next(column for column, share in enumerate(self.shares) if share >= HELD)


def _lanes(program: ProgramSummary, result: MapResult, layers: Sequence[int]) -> list[_Lane]:
    every = (
        _Lane(position, node, [node.sites.get(layer, {}).get(position, 0) for layer in layers])
        for position in result.survey.positions
        for node in program.variables
    )
    return [lane for lane in every if max(lane.shares) >= HELD]


def _sources(lanes: Sequence[_Lane], lane: _Lane) -> dict[int, int]:
    """Find the lanes that held a lane's variable before it, or else its parents, and till when."""

    def latest(name: str) -> dict[int, int]:
        earlier = [
            (column, share, row)
            for row, other in enumerate(lanes)
            for column, share in enumerate(other.shares[: lane.start])
            if other.node.name == name and share >= HELD
        ]
        return {row: column for column, _, row in sorted(earlier)[-1:]}

    of_parents = {row: column for name in lane.node.parents for row, column in latest(name).items()}
    return latest(lane.node.name) or of_parents


def _draw_wires(axes: Axes, lanes: Sequence[_Lane]) -> None:
    """Give each lane one upright wire, with a dot on each source. A layer's wires run abreast."""
    wires = {row: found for row, lane in enumerate(lanes) if (found := _sources(lanes, lane))}
    draw = partial(axes.plot, color=_INK, linewidth=0.8)
    arrow = {"arrowstyle": "-|>", "color": _INK, "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}
    for row, sources in wires.items():
        start = lanes[row].start
        abreast = [other for other in wires if lanes[other].start == start]
        x = start - 0.55 - 0.9 * (abreast.index(row) + 0.5) / len(abreast)
        draw([x, x], [min(row, *sources), max(row, *sources)])
        for source, column in sources.items():
            draw([x], [source], marker="o", markersize=3.5)
            if column < start - 1:  # Its lane has faded by then.
                draw([column, x], [source, source], linestyle=":")
        axes.annotate("", (start - 0.2, row), (x, row), arrowprops=arrow, size=8)


def _label(lane: _Lane) -> str:
    """Say in at most three lines what a lane holds."""
    node = lane.node
    text = f"{{{node.name}}}: " if node.parents and not node.is_rule else ""
    text = visible(text + node.definition)
    return textwrap.fill(text, _LABEL_WIDTH, max_lines=3, placeholder=" …")


def graph_figure(program: ProgramSummary, result: MapResult) -> Figure:
    layers = [joint.layer for joint in result.located]
    lanes = _lanes(program, result, layers)
    size = (max(8.0, 4.8 + 0.4 * len(layers)), 1.2 + 0.4 * len(lanes))
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    firsts: dict[str, int] = {}
    for row, lane in enumerate(lanes):
        firsts.setdefault(lane.position, row)
        colour = RED if lane.node.is_rule else BLUE
        for column, share in enumerate(lane.shares):
            axes.barh(row, 0.94, 0.6, column - 0.47, color=colour, alpha=share * 0.7)
        axes.text(
            1.01, row, _label(lane), size=8, va="center", transform=axes.get_yaxis_transform()
        )
    for row in firsts.values():
        axes.axhline(row - 0.5, color="#bbbbbb", linewidth=0.6)
    _draw_wires(axes, lanes)
    axes.set_xticks(range(len(layers)), [str(layer) for layer in layers])
    axes.set_yticks(list(firsts.values()), [place(position, result) for position in firsts])
    axes.set(xlabel="Layer", xlim=(-0.6, len(layers) - 0.4), ylim=(len(lanes) - 0.4, -0.6))
    has_rules = any(lane.node.is_rule for lane in lanes)
    rules = " (blue) and rules' results (orange)" if has_rules else ""
    axes.set_title(f"Variables{rules}, by position", size=10)
    axes.tick_params(length=0)
    return figure
