"""Compare the maps of a sweep: which claims they share, and at what depth."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Literal

from pydantic import BaseModel

from ...maps.claims.gists import gists
from ...maps.claims.words import share
from ...maps.opened import Map
from ...maps.prompts.prompt import braced
from ...render.html import templates
from ...render.tables import Table, tabulate
from ...render.terminal import paragraphs, table_text
from ...support.records import Record
from .plan import Cell
from .results import SWEEP, CellResult

_MAIN = "the main slot"
_PRINTED = 20  # The page has all statements.


class Shared(BaseModel):
    """A statement, with the first and last depth at which each cell's map makes it."""

    text: str
    depths: dict[str, tuple[float, float] | None]  # 0 is the embeddings, and 1 the last layer.


class MapSweep(Record):
    format: Literal[1] = 1
    kind: Literal["maps"] = "maps"
    cells: list[CellResult]
    networks: dict[str, str]  # Of each finished cell.
    claims: list[Shared]

    @property
    def failed(self) -> list[CellResult]:
        return [cell for cell in self.cells if cell.failure is not None]


def compare_maps(cells: Sequence[Cell], folder: Path, failures: Mapping[str, str]) -> MapSweep:
    maps = {cell.name: Map.open(folder / cell.name) for cell in cells if cell.name not in failures}
    are_alike = len({tuple(found.measured.slots) for found in maps.values()}) == 1
    depths: dict[str, dict[str, tuple[float, float] | None]] = {}
    for name, found in maps.items():
        kinds = found.result.survey.kinds
        main = max((k for k in kinds if kinds[k].slots == [k]), key=lambda k: kinds[k].moved)
        depth = found.measured.depth
        for text, layers in gists(found.result).items():
            text = text if are_alike else text.replace(braced(main), _MAIN)
            where = (min(layers) / depth, max(layers) / depth) if layers else None
            depths.setdefault(text[0].upper() + text[1:], {})[name] = where
    results = [
        CellResult(
            name=cell.name,
            labels=cell.labels,
            failure=failures.get(cell.name),
            figures=_figures(maps[cell.name]) if cell.name in maps else {},
        )
        for cell in cells
    ]
    claims = [Shared(text=text, depths=each) for text, each in depths.items()]
    return MapSweep(
        cells=results,
        networks={name: found.network for name, found in maps.items()},
        claims=sorted(claims, key=lambda claim: -len(claim.depths)),
    )


def _figures(found: Map) -> dict[str, float]:
    medians = (claim.value for claim in found.claims or () if claim.measures == "median recovered")
    figures = {
        "Accuracy": found.behaviour and found.behaviour.accuracy,
        "Formulas": next(medians, None),
        "Program": found.program and found.program.recovered,
    }
    return {name: value for name, value in figures.items() if isinstance(value, float)}


def _tables(sweep: MapSweep, most: int | None = None) -> list[Table]:
    def in_network(claim: Shared, network: str) -> str:
        cells = [name for name in sweep.networks if sweep.networks[name] == network]
        count = f"{sum(name in claim.depths for name in cells)} of {len(cells)}"
        ends = zip(*filter(None, map(claim.depths.get, cells)), strict=True)
        span = " to ".join(dict.fromkeys(f"{median(each):.2f}" for each in ends))
        return f"{count}, at {span}" if span else count

    shared = (
        {"Statement": claim.text} | {n: in_network(claim, n) for n in sweep.networks.values()}
        for claim in sweep.claims[:most]
    )
    note = (
        "Each entry counts the maps in which the statement passed its test. One that is not made "
        "may still be so. After that stand the medians of its first and last depth, from 0 for the "
        "embeddings to 1 for the last layer. Where the prompts have different slots, "
        f"{_MAIN} is the one whose edits move the prediction most."
    )
    cells = (
        {"Map": ", ".join(cell.labels.values()) or cell.name, "Failure": cell.failure}
        | {name: share(cell.figures.get(name)) for name in ("Accuracy", "Formulas", "Program")}
        for cell in sweep.cells
    )
    recovered = "Formulas is the median that they recover, and Program is what that recovers."
    title = "What the maps share" if most is None else f"What the maps share most (up to {most})"
    return [
        tabulate("shared", title, shared, note),
        tabulate("cells", "Each map", cells, recovered),
    ]


def map_sweep_text(sweep: MapSweep) -> str:
    return paragraphs(*map(table_text, _tables(sweep, _PRINTED)))


def map_sweep_files(sweep: MapSweep) -> dict[str, str]:
    tables = [table for table in _tables(sweep) if table]
    page = templates(__package__).get_template("maps.html.jinja")
    return {
        SWEEP: sweep.model_dump_json(indent=1) + "\n",
        "report.html": page.render(sweep=sweep, tables=tables),
        **{f"tables/{table.name}.csv": table.csv() for table in tables},
        **{f"tables/{table.name}.tex": table.latex() for table in tables},
    }
