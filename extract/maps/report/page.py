"""A map's report as one page, with the figure and the tables for a paper beside it."""

from functools import partial

from ...render.html import templates
from ...render.plots import rendered
from ...support.wording import quoted
from ..claims import words
from ..claims.evidence import held_at
from ..formats.layers import StoredMap, map_result
from ..roles.terms import in_words
from . import notes
from .equations import table_equation
from .picture import grid, map_figure
from .tables import joint_table, main_tables, site_table, used_heads


def map_files(stored: StoredMap) -> dict[str, str | bytes]:
    """Give each file's content by its name."""
    result = map_result(stored)
    files: dict[str, str | bytes] = {}
    if result.sites:
        figures = rendered({"map": partial(map_figure, result)})
        files.update({f"figures/{name}": content for name, content in figures.items()})
        files["tables/sites.csv"] = site_table(result).csv()
    if joints := joint_table(result):
        files["tables/together.csv"] = joints.csv()
    tables = main_tables(result)
    files.update({f"tables/{table.name}.tex": table.latex() for table in tables if table})
    page = templates(__package__).get_template("map.html.jinja")
    files["report.html"] = page.render(
        result=result,
        finding=stored.finding,
        claims=stored.claims,
        rows=grid(result),
        heads=used_heads(result),
        tables={table.name: table for table in tables},
        held_at=held_at,
        notes=notes,
        words=words,
        share=words.share,
        equation=table_equation,
        in_words=in_words,
        quoted=quoted,
    )
    return files
