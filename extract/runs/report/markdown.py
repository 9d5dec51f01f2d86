"""The run's report as Markdown."""

import re

from ...render.tables import Table, markdown_text
from ...render.terminal import paragraphs
from ..stored.summary import Summary
from . import opening
from .document import Block, Marked, details, results
from .terminal import example_text, legend_text


def markdown_report(summary: Summary) -> str:
    fitted = summary.fitted_rules
    blocks: list[Block] = [
        opening.network(summary.data),
        Marked("lines", example_text(fitted.example)),
        " ".join([*fitted.lead, *fitted.limits]),
        *results(summary, full=True),
        Marked("lines", legend_text(fitted)),
        *details(summary),
        Marked("heading", "What produced this"),
        Marked("lines", summary.command),
        ", ".join(f"{name} {version}" for name, version in summary.versions.items()),
    ]
    return paragraphs("# rolerules report", *map(_written, blocks)) + "\n"


def _written(block: Block) -> str:
    if isinstance(block, str):
        return markdown_text(block)
    if isinstance(block, Table):
        title = f"**{markdown_text(block.title)}**" if block.title else ""
        return paragraphs(title, block.markdown(), markdown_text(block.note))
    if block.kind == "heading":
        return f"## {markdown_text(block.text)}"
    if block.kind == "figure":
        return f"![The {block.text} figure](figures/{block.text}.svg)"
    # The fence has more backticks than any run of them inside it.
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
    return f"{fence}text\n{block.text}\n{fence}" if block.text else ""
