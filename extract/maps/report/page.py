"""A map as HTML: its report with the files for a paper, and the parts that other pages show."""

from base64 import b64encode
from collections.abc import Mapping
from functools import partial
from hashlib import sha256
from importlib.resources import files as package_files

from ...render.html import svg_data_url, templates
from ...render.plots import rendered
from ...support import wording
from ..claims import evidence, words
from ..fitting.fit import SiteFit
from ..formats.layers import StoredMap, map_result
from ..results import MapResult
from ..roles import english
from ..sites import Site
from . import notes, picture, program, vectors
from .equations import table_equation
from .graph import graph_figure
from .overview import overview
from .tables import joint_table, main_tables, site_table

_HELPERS = (english, evidence, notes, picture, program, vectors, wording, words)


def html_of(template: str, result: MapResult, **context: object) -> str:
    """Fill in one of the map's templates. They call the `_HELPERS` by those modules' names."""
    environment = templates(__package__)
    environment.globals |= {module.__name__.rpartition(".")[2]: module for module in _HELPERS}
    environment.globals |= {"result": result, "share": words.share, "equation": table_equation}
    return environment.get_template(f"{template}.html.jinja").render(context)


def map_files(stored: StoredMap, fits: Mapping[Site, SiteFit]) -> dict[str, str | bytes]:
    """Give each file's content by its name."""
    result = map_result(stored)
    files: dict[str, str | bytes] = {}
    figures = {}
    if result.sites:
        plots = {"map": partial(picture.map_figure, result)}
        if result.program:
            plots["program"] = partial(graph_figure, result.program, result)
        figures = rendered(plots)
        files.update({f"figures/{name}": content for name, content in figures.items()})
        files["tables/sites.csv"] = site_table(result).csv()
    if joints := joint_table(result):
        files["tables/together.csv"] = joints.csv()
    tables = main_tables(result)
    tables += program.program_tables(result.program, result.sites) if result.program else []
    files.update({f"tables/{table.name}.tex": table.latex() for table in tables if table})
    scripts = (package_files(__package__) / name for name in ("grid.js", "report.js"))
    script = "".join(file.read_text("utf-8") for file in scripts)
    files["report.html"] = html_of(
        "map",
        result,
        answers=overview(stored, result),
        fits=fits,
        tables={table.name: table for table in tables},
        pictures={name: svg_data_url(content) for name, content in figures.items()},
        files=[*files, *stored.digests],
        script=script,
        script_digest=b64encode(sha256(script.encode()).digest()).decode(),
    )
    return files
