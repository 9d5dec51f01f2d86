"""A map's report as one page, with the figure and the tables for a paper beside it."""

from functools import partial

from ...render.html import svg_data_url, templates
from ...render.plots import rendered
from ...support.wording import quoted
from ..claims import words
from ..claims.evidence import held_at
from ..formats.layers import StoredMap, map_result
from ..roles.english import in_words, role_texts
from . import notes, program
from .equations import table_equation
from .picture import grid, map_figure
from .tables import joint_table, main_tables, site_table, used_parts


def map_files(stored: StoredMap) -> dict[str, str | bytes]:
    """Give each file's content by its name."""
    result = map_result(stored)
    files: dict[str, str | bytes] = {}
    figures = {}
    if result.sites:
        plots = {"map": partial(map_figure, result)}
        if result.program:
            plots["program"] = partial(program.graph_figure, result.program, result)
        figures = rendered(plots)
        files.update({f"figures/{name}": content for name, content in figures.items()})
        files["tables/sites.csv"] = site_table(result).csv()
    if joints := joint_table(result):
        files["tables/together.csv"] = joints.csv()
    tables = main_tables(result)
    tables += program.program_tables(result.program) if result.program else []
    files.update({f"tables/{table.name}.tex": table.latex() for table in tables if table})
    page = templates(__package__).get_template("map.html.jinja")
    files["report.html"] = page.render(
        result=result,
        finding=stored.finding,
        claims=stored.claims,
        rows=grid(result),
        heads=used_parts(result),
        tables={table.name: table for table in tables},
        pictures={name: svg_data_url(content) for name, content in figures.items()},
        held_at=held_at,
        notes=notes,
        program=program,
        words=words,
        share=words.share,
        equation=table_equation,
        in_words=in_words,
        role_texts=role_texts,
        quoted=quoted,
    )
    return files
