"""Every file of a run's report, made from what its folder records."""

from __future__ import annotations

from pathlib import Path

from ..runs.summary import Summary
from . import audit_tables, run_tables
from .html import html_report
from .markdown import markdown_report
from .plots import draw_all


def report_files(summary: Summary, folder: Path) -> dict[str, str | bytes]:
    figures = draw_all(summary)
    files: dict[str, str | bytes] = {
        f"figures/{name}": content for name, content in figures.items()
    }
    for table in (*run_tables.all_of(summary), *audit_tables.all_of(summary.audit)):
        files[f"tables/{table.name}.csv"] = table.csv()
        files[f"tables/{table.name}.tex"] = table.latex()
    files["report.md"] = markdown_report(summary)
    files["report.html"] = html_report(summary, figures, folder)
    return files
