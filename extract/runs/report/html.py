"""The run's report as one HTML file that needs nothing else."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment
from latex2mathml.converter import convert

from ...data.text import read_text
from ...render.html import svg_data_url, templates
from ...support.errors import RoleRulesError
from ...support.wording import differences
from ..fit.equation import general_latex
from ..schemes.nesting import HOW_TO_READ, OutlineLine
from ..stages.role_rules import MISMATCHES, worth_means
from ..stored.summary import Summary
from . import audit_tables, formula_tables, glossary, opening, role_tables, run_tables
from .colours import colours_of, host_grids

_MAX_COUNTEREXAMPLES = 1000  # More would make the page large and its search slow.


class _Branch(NamedTuple):
    """A line of an outline, with the lines that stand under it."""

    line: OutlineLine
    children: list[_Branch]


@cache
def run_templates(*packages: str) -> Environment:
    """Load the templates of a run's report, and those of any packages that use its parts."""
    environment = templates(*packages, __package__)
    environment.filters.update(nested=_nested)
    environment.globals.update(
        opening=opening,
        run_tables=run_tables,
        role_tables=role_tables,
        differences=differences,
        formula_tables=formula_tables,
        audit_tables=audit_tables,
        glossary=glossary,
        colours_of=colours_of,
        host_grids=host_grids,
        zip=zip,
        worth_means=worth_means,
        how_to_read=HOW_TO_READ,
    )
    return environment


def html_report(summary: Summary, figures: Mapping[str, bytes], folder: Path) -> str:
    counterexamples = _counterexamples(folder / MISMATCHES) if summary.role else []
    svgs = {Path(name).stem: svg for name, svg in figures.items() if name.endswith(".svg")}
    hosts = summary.data.hosts
    latex = general_latex(hosts is not None, hosts is not None and hosts.causal)
    page = run_templates().get_template("report.html.jinja")
    return page.render(
        s=summary,
        images={name: svg_data_url(svg) for name, svg in svgs.items()},
        counterexamples=counterexamples,
        formula=convert(latex, display="block"),
    )


def _counterexamples(file: Path) -> list[object]:
    lines = [line for line in read_text(file).split("\n") if line]
    try:
        return [json.loads(line) for line in lines[:_MAX_COUNTEREXAMPLES]]
    except json.JSONDecodeError as error:
        raise RoleRulesError(f"{file} is damaged: {error}") from None


def notebook_html(summary: Summary) -> str:
    return run_templates().get_template("notebook.html.jinja").render(s=summary)


def _nested(outline: Sequence[OutlineLine]) -> list[_Branch]:
    """Turn an outline's lines into trees, by their depth."""
    levels: list[list[_Branch]] = [[]]  # For each depth, the list that its next line joins.
    for line in outline:
        branch = _Branch(line, [])
        levels[line.depth].append(branch)
        levels[line.depth + 1 :] = [branch.children]
    return levels[0]
