"""Results as plain text, for standard output."""

from __future__ import annotations

import textwrap
from pathlib import Path

from ..audit.results import Audit
from ..rules.outline import HOW_TO_READ, outline_text
from ..stages.fitted import FITTED_RULES
from ..stages.role_rules import ROLE_RULES
from ..stages.stored.summary import Summary
from ..support.wording import counted, percent
from . import audit_tables, run_tables
from .tables import Table


def wrap(text: str) -> str:
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)


def show(table: Table) -> str:
    return "\n".join(filter(None, [table.title, table.text(), wrap(table.note)])) if table else ""


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def run_text(summary: Summary, folder: Path) -> str:
    """The rules and the main tables. The last screenful is the summary."""
    described, fitted = summary.role_rules, summary.fitted_rules
    curve = ", ".join(f"{swaps}: {percent(share)}" for swaps, share in described.surgery.items())
    return paragraphs(
        f"== {ROLE_RULES}: {counted(described.rules, 'rule')} that describe ROLE's roles ==",
        wrap(HOW_TO_READ),
        outline_text(described.outline, described.names),
        "\n".join(summary.role.regularities),
        show(run_tables.coverage(summary)),
        wrap(f"{described.quality.statement} {run_tables.rules_facts(described)}"),
        wrap(f"Surgery with these rules, by the number of swaps: {curve}.") if curve else "",
        f"== {FITTED_RULES}: {counted(fitted.rules, 'rule')} fitted to the encodings ==",
        outline_text(fitted.outline),
        wrap(f"{run_tables.content_finding(summary)} {run_tables.rules_facts(fitted)}"),
        show(run_tables.table1(summary)),
        show(audit_tables.surgery(summary.audit)),
        "== Summary ==",
        wrap(run_tables.setting(summary)),
        show(run_tables.headline(summary)),
        run_tables.equation_text(summary) + "\n" + wrap(run_tables.equation_facts(summary)),
        wrap(summary.order.statement),
        wrap(str(summary.audit)),
        f"Report: {folder / 'report.html'}",
    )


def audit_text(audit: Audit) -> str:
    size = f"{counted(audit.rules, 'rule')}, " if audit.rules else ""
    failures = [
        f"{failure.command}\n    expected {failure.expected}\n    got      {failure.got}"
        for failure in audit.failures
    ]
    return paragraphs(
        f"Audit of {audit.scheme} ({size}{counted(audit.roles, 'role')}, "
        f"R² {audit.r2:.3f}) on {audit.network or 'encodings alone'}",
        *map(show, audit_tables.all_of(audit, brief=True)),
        "\n".join(["The shortest failing cases", *failures]) if failures else "",
        "Failures gather under these rules, the worst first: "
        f"{', '.join(map(str, audit.suspects))}."
        if audit.suspects
        else "",
        show(audit_tables.changes(audit)),
        wrap(str(audit)),
    )
