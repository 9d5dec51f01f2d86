"""The last stage of a run: its summary, and every file of its report."""

from pathlib import Path

from pydantic import BaseModel

from ..stage import Job, Stage
from ..stages import declared_stages
from ..stored.summary import SUMMARY, Summary, summarise
from . import audit_tables, run_tables
from .html import html_report
from .markdown import markdown_report


class ReportRecord(BaseModel):
    """The names of the files that the report wrote."""

    files: list[str]


STAGE = Stage(
    "report", ReportRecord, revision=9, after=tuple(declared_stages()), settings=("no_role",)
)


@STAGE.stored
def write_report(job: Job) -> ReportRecord:
    job.progress.begin("Writing the report")
    summary = summarise(job)
    stored = summary.model_dump_json(indent=1) + "\n"
    files = {SUMMARY: stored, **report_files(summary, job.folder.path)}
    for name, content in files.items():
        job.folder.write(name, content)
    return ReportRecord(files=list(files))


def report_files(summary: Summary, folder: Path) -> dict[str, str | bytes]:
    """Render the figures, tables and pages of a report, by their names in the folder."""
    from .plots import draw_all  # The finding should not wait for matplotlib.

    figures = draw_all(summary)
    files: dict[str, str | bytes] = {f"figures/{name}": image for name, image in figures.items()}
    tables = {table.name: table for table in run_tables.all_of(summary)}
    for account in summary.accounts:
        tables |= {account.prefix + t.name: t for t in audit_tables.all_of(account.audit)}
    for name, table in tables.items():
        files[f"tables/{name}.csv"] = table.csv()
        files[f"tables/{name}.tex"] = table.latex()
    files["report.md"] = markdown_report(summary)
    files["report.html"] = html_report(summary, figures, folder)
    return files
