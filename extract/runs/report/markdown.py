"""The run's report as Markdown."""

import re
from collections.abc import Iterator

from ...render.tables import Table, markdown_text
from ...render.terminal import paragraphs
from ...support.wording import counted
from ..schemes.nesting import HOW_TO_READ, outline_text
from ..stages.role_rules import ROLE_RULES
from ..stored.summary import Account, Summary
from . import audit_tables, formula_tables, opening, role_tables, run_tables
from .glossary import CONTROLS_MEAN, TRIALS, symbols, verdict_means
from .terminal import example_text, legend_text


def _table(table: Table) -> str:
    title = f"**{markdown_text(table.title)}**" if table.title else ""
    return paragraphs(title, table.markdown(), markdown_text(table.note))


def _code(text: str) -> str:
    """Fence the text, with more backticks than any run of them inside it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _bullets(sentences: list[str]) -> str:
    return "\n".join(f"- {markdown_text(sentence)}" for sentence in sentences)


def _folded(title: str, *parts: str) -> str:
    return paragraphs(f"<details><summary>{title}</summary>", *parts, "</details>")


def markdown_report(summary: Summary) -> str:
    fitted = summary.fitted_rules
    versions = ", ".join(f"{name} {version}" for name, version in summary.versions.items())
    parts = [
        "# rolerules report",
        markdown_text(opening.network(summary.data)),
        _code(example_text(fitted.example)) if fitted.example else "",
        *_chain(summary),
        _table(opening.headline(summary)),
        _verdict(summary.core_account) if summary.core_account else "",
        "## The formula",
        markdown_text(" ".join(fitted.lead)),
        markdown_text(" ".join(fitted.limits)),
        _code(legend_text(fitted)) if fitted.legend else "",
        markdown_text(summary.order.statement),
        _verdict(summary.formula_account),
        markdown_text(opening.setting(summary.data)),
        "## The evidence",
        TRIALS if summary.audit.substitution else "",
        _bullets([*fitted.remarks, *summary.data.notes]),
        *(part for account in summary.accounts for part in _evidence(summary, account)),
        _bullets([f"{name}: {text}" for name, text in symbols(summary).items()]),
        _role_section(summary),
        "## In detail",
        _folded(
            "The formula, and what each factor adds",
            f"**{markdown_text(run_tables.fitted_title(summary))}**",
            _code(outline_text(fitted.outline, fitted.names)),
            markdown_text(run_tables.fitted_facts(summary)),
            "![Size against accuracy](figures/frontier.svg)",
            _table(formula_tables.frontier(summary)),
        ),
        _folded(
            "Other role schemes",
            _table(run_tables.comparison(summary, explained=True)),
        ),
        _folded(
            "Surgery by the number of swaps, and its controls",
            "![Surgery by the number of swaps](figures/surgery.svg)",
            _bullets([f"{name}: {text}" for name, text in CONTROLS_MEAN.items()]),
        )
        if summary.audit.swaps
        else "",
        "## What produced this",
    ]
    return paragraphs(*parts, _code(summary.command), versions) + "\n"


def _verdict(account: Account) -> str:
    verdict = f"**Verdict: {account.audit.verdict}.** {verdict_means(account)}"
    return paragraphs(verdict, _bullets(account.audit.gist))


def _chain(summary: Summary) -> Iterator[str]:
    if summary.role:
        yield "## ROLE's rules"
        yield markdown_text(f"{opening.induction(summary)} {opening.pruning(summary)}")
    if summary.core_rules and summary.core:
        yield _code(outline_text(summary.core_rules.outline))
        yield _table(role_tables.roles(summary.core_rules))
        yield markdown_text(opening.core_equation(summary))
        yield markdown_text(summary.core.relation.statement)


def _evidence(summary: Summary, account: Account) -> Iterator[str]:
    audit = account.audit
    yield f"### For {account.subject}"
    yield _bullets(audit.reasons[len(audit.gist) :])
    if audit.figures:
        chain = _code(audit_tables.chain_text(account.example)) if account.example else ""
        tables = map(_table, audit_tables.all_of(audit))
        yield _folded("Every trial beside its controls, and one chain of swaps", *tables, chain)
    yield _code(run_tables.equation_text(summary, account))
    yield markdown_text(run_tables.equation_facts(summary, account))


def _role_section(summary: Summary) -> str:
    described = summary.role_rules
    if summary.role is None or described is None:
        return ""
    return paragraphs(
        f"## {ROLE_RULES}: ROLE's roles, in {counted(described.rules, 'rule')}",
        markdown_text(" ".join([*described.terms, HOW_TO_READ])),
        _code(outline_text(described.outline)),
        _table(role_tables.roles(described)),
        _folded(
            "How well these rules match ROLE",
            _bullets(summary.role.regularities),
            markdown_text(summary.relation.statement),
            markdown_text(run_tables.role_facts(described)),
            _table(role_tables.coverage(described)),
            "Every mismatching input is in [mismatches.jsonl](mismatches.jsonl).",
            _table(role_tables.rule_use(described)),
            _table(role_tables.restarts(summary.role)),
        ),
    )
