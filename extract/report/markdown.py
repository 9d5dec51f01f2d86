"""The run's report as Markdown."""

from __future__ import annotations

import re

from ..schemes.nesting import HOW_TO_READ, outline_text
from ..store.stages.role_rules import ROLE_RULES
from ..store.summary import Summary
from . import audit_tables, formula_tables, run_tables
from .glossary import CONTROLS_MEAN, TRIALS, symbols
from .tables import Table, markdown_text
from .terminal import legend_text, paragraphs


def _table(table: Table) -> str:
    title = f"**{markdown_text(table.title)}**"
    return paragraphs(title, table.markdown(), markdown_text(table.note))


def _code(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _bullets(sentences: list[str]) -> str:
    return "\n".join(f"- {markdown_text(sentence)}" for sentence in sentences)


def markdown_report(summary: Summary) -> str:
    fitted, audit = summary.fitted_rules, summary.audit
    parts = [
        "# rolerules report",
        markdown_text(run_tables.full_setting(summary)),
        markdown_text(fitted.finding),
        _code(legend_text(fitted)) if fitted.legend else "",
        markdown_text(str(audit)),
        TRIALS if audit.substitution else "",
        markdown_text(summary.order.statement),
        _table(run_tables.headline(summary)),
        _bullets(summary.data.notes),
        _role_section(summary),
        f"## {markdown_text(run_tables.fitted_title(summary))}",
        _code(outline_text(fitted.outline, fitted.names)),
        markdown_text(run_tables.fitted_facts(summary)),
        "![Size against accuracy](figures/frontier.svg)",
        _table(formula_tables.frontier(summary)),
        _table(run_tables.comparison(summary, explained=True)),
        "## The equation",
        _code(run_tables.equation_text(summary)),
        _bullets([f"{name}: {text}" for name, text in symbols(summary).items()]),
        markdown_text(run_tables.equation_facts(summary)),
        "## The audit",
    ]
    if audit.swaps:
        parts.append("![Surgery by the number of swaps](figures/surgery.svg)")
        parts.append(_bullets([f"{name}: {text}" for name, text in CONTROLS_MEAN.items()]))
    else:
        parts.append(markdown_text(audit.reasons[0]))
    parts += map(_table, audit_tables.all_of(audit))
    if summary.example:
        parts += ["**One chain of swaps**", _code(audit_tables.chain_text(summary.example))]
    versions = ", ".join(f"{name} {version}" for name, version in summary.versions.items())
    return paragraphs(*parts, "## What produced this", _code(summary.command), versions) + "\n"


def _role_section(summary: Summary) -> str:
    if summary.role is None or (described := summary.role_rules) is None:
        return ""
    return paragraphs(
        f"## {ROLE_RULES}: rules that describe ROLE",
        HOW_TO_READ,
        _code(outline_text(described.outline, described.names)),
        _bullets(summary.role.regularities),
        markdown_text(summary.relation.statement),
        markdown_text(run_tables.role_facts(described)),
        _table(run_tables.coverage(described)),
        "Every mismatching input is in [mismatches.jsonl](mismatches.jsonl).",
        _table(run_tables.rule_use(described)),
        _table(run_tables.restarts(summary.role)),
    )
