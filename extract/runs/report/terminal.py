"""Results as plain text, for standard output."""

from itertools import cycle
from pathlib import Path

import typer

from ...render.terminal import paragraphs, table_text, wrap
from ...support.wording import counted, marked, percent, quoted, r2_text
from ..causal.results import Audit, Failure
from ..finding import Labelled
from ..schemes.labels import TIMES
from ..schemes.nesting import HOW_TO_READ, outline_text
from ..stages.data import DataRecord
from ..stages.fitted import FittedRecord
from ..stages.role_rules import CORE_RULES, ROLE_RULES
from ..stored.summary import Account, Summary
from . import audit_tables, formula_tables, opening, role_tables, run_tables
from .glossary import verdict_means

_SHORT_LEGEND = 14  # Lines. A longer legend would push the finding off the screen.
_SHORT_CORE = 25  # Rules. So would a longer core.
_STRETCHES = 8  # The most lines of roles that an example takes.
_COLOURS = ("blue", "magenta", "green", "red", "cyan")


def legend_text(fitted: FittedRecord) -> str:
    """Say what each factor's labels mean, so that a reader can give any word its role."""
    lines = []
    if len(fitted.legend) > 1:
        lines.append(f"A word's role joins its label for each factor with {TIMES}:")
    for number, factor in enumerate(fitted.legend, start=1):
        lines.append(wrap(f"{number}. {factor.heading}", "   "))
        width = min(40, max(map(len, factor.meanings)))
        lines += [
            wrap(f"   {label:<{width}}  {meaning}", " " * (width + 5))
            for label, meaning in factor.meanings.items()
        ]
    return "\n".join(lines)


def example_text(example: Labelled | None, *, coloured: bool = False) -> str:
    """Show an input with its output and roles. `coloured` adds escape codes, for a terminal."""
    if example is None:
        return ""
    rows = {"Input": " ".join(example.words), "Output": example.output, "Correct": example.correct}
    lines = [wrap(f"{name:<8}{text}", " " * 8) for name, text in rows.items() if text is not None]
    stretches = opening.stretches(example)
    colours = dict(zip(dict.fromkeys(example.roles), cycle(_COLOURS)))
    if example.held:
        lines.append(f"In the state whose host is the last word, {quoted(example.words[-1])}:")
    width = max((len(words) for words, _ in stretches), default=0)
    for number, (words, role) in enumerate(stretches[:_STRETCHES]):
        text = f"{words:<{width}}  {role}"
        text = typer.style(text, fg=colours[role]) if coloured else text
        lines.append(f"{'' if number else 'Roles':<8}{text}")
    if len(stretches) > _STRETCHES:
        lines.append(" " * 8 + "…")
    return "\n".join(lines)


def finding_text(data: DataRecord, fitted: FittedRecord, *, full: bool = False) -> str:
    """Write what a run prints first. Unless `full`, leave room on the screen for `run_text`."""
    return paragraphs(
        wrap(opening.network(data)),
        example_text(fitted.example, coloured=True),
        wrap(fitted.finding if full else " ".join([*fitted.lead, *fitted.limits])),
        legend_text(fitted) if full else "",
    )


def run_text(summary: Summary, folder: Path, *, full: bool = False) -> str:
    """Write ROLE's rules, the main figures and the verdicts. `full` adds all the rest."""
    fitted = summary.fitted_rules
    legend = legend_text(fitted)
    has_room = summary.role is None and legend.count("\n") < _SHORT_LEGEND
    factoring = run_tables.factoring(summary.formula_account) if summary.data.hosts else ""
    equation, full_stop, _ = factoring.partition(". ")  # Only its first sentence fits the screen.
    more = "" if full else " Add --full to print everything."
    return paragraphs(
        legend if full or has_room else "",
        wrap(" ".join(fitted.remarks)) if full else "",
        wrap(summary.order.statement),
        _chain(summary, full=full),
        table_text(opening.headline(summary)),
        *(_verdict(account, full=full) for account in summary.accounts),
        _details(summary) if full else wrap(equation + full_stop),
        wrap(f"{opening.setting(summary.data)} {summary.why_no_role}")
        + f"\nReport: {folder / 'report.html'}\n"
        + wrap(f"The rules files beside it are free to edit.{more}"),
    )


def _verdict(account: Account, *, full: bool) -> str:
    audit = account.audit
    reasons = audit.reasons if full else audit.gist
    return wrap(" ".join([f"Verdict: {audit.verdict}.", verdict_means(account), *reasons]))


def _chain(summary: Summary, *, full: bool) -> str:
    """Go from ROLE's rules to their core, and to its equation."""
    core = summary.core_rules
    if core is None or summary.core is None:
        return ""
    rules = f"They are too many for this screen: see {CORE_RULES}, or the report."
    if full or core.rules <= _SHORT_CORE:
        names = (wrap(f"role {p.role}: {p.heading}", "    ") for p in core.portraits)
        rules = paragraphs(outline_text(core.outline), "\n".join(names))
    formula = summary.fitted_rules.formula
    beside = f"The formula is {formula}. {summary.core.relation.statement}" if formula else ""
    return paragraphs(
        wrap(f"{opening.induction(summary)} {opening.pruning(summary)}"),
        rules,
        wrap(opening.core_equation(summary)),
        wrap(beside),
    )


def _details(summary: Summary) -> str:
    parts = [
        f"== {run_tables.fitted_title(summary)} ==",
        outline_text(summary.fitted_rules.outline),
        wrap(run_tables.fitted_facts(summary)),
        table_text(formula_tables.frontier(summary)),
        _role_details(summary),
        table_text(run_tables.comparison(summary)),
    ]
    for account in summary.accounts:
        parts.append(f"== The audit and the equation of {account.file} ==")
        parts += map(table_text, audit_tables.all_of(account.audit, brief=True))
        facts = wrap(run_tables.equation_facts(summary, account))
        parts.append(f"{run_tables.equation_text(summary, account)}\n{facts}")
    return paragraphs(*parts)


def _role_details(summary: Summary) -> str:
    described = summary.role_rules
    if summary.role is None or described is None:
        return ""
    curve = ", ".join(f"{swaps}: {percent(share)}" for swaps, share in described.surgery.items())
    return paragraphs(
        f"== {ROLE_RULES}: {counted(described.rules, 'rule')} that describe ROLE's roles ==",
        wrap(" ".join([*described.terms, HOW_TO_READ])),
        outline_text(described.outline, described.names),
        "\n".join(summary.role.regularities),
        wrap(summary.relation.statement),
        table_text(role_tables.coverage(described)),
        wrap(run_tables.role_facts(described)),
        wrap(f"Surgery with these rules, by the number of swaps: {curve}.") if curve else "",
    )


def _failure_text(case: Failure) -> str:
    expected = marked(case.expected, case.got)
    got = marked(case.got, case.expected)
    text = f"{case.command}\n    expected {expected}\n    got      {got}"
    return text if case.unedited is None else f"{text}\n    unedited {case.unedited}"


def audit_text(audit: Audit) -> str:
    size = f"size {audit.rules}, " if audit.rules else ""
    suspects = ", ".join(map(str, audit.suspects))
    failures = [
        "\n".join([wrap(title), *map(_failure_text, cases)])
        for title, cases in audit_tables.failing_cases(audit).items()
    ]
    return paragraphs(
        f"Audit of {audit.scheme} ({size}{counted(audit.roles, 'role')}, "
        f"{r2_text(audit.r2)}) on {audit.network or 'encodings alone'}",
        *map(table_text, audit_tables.all_of(audit, brief=True)),
        *failures,
        f"Failures gather under these rules, the worst first: {suspects}." if suspects else "",
        table_text(audit_tables.changes(audit)),
        wrap(str(audit)),
    )
