"""What the terminal and `report.md` both say of a run, as blocks that each sets in its own way."""

from collections.abc import Iterator
from typing import NamedTuple

from ...render.tables import Table
from ...support.wording import counted, percent
from ..schemes.nesting import HOW_TO_READ, outline_text
from ..stages.role_rules import CORE_RULES, ROLE_RULES
from ..stored.summary import Summary
from . import audit_tables, formula_tables, glossary, opening, role_tables, run_tables

_SHORT_CORE = 25  # Rules. A longer core would push the figures off a terminal's screen.


class Marked(NamedTuple):
    """Text that is no prose: a "heading", "lines" to keep as they are, or a "figure" by name."""

    kind: str
    text: str


Block = str | Table | Marked


def results(summary: Summary, *, full: bool) -> Iterator[Block]:
    """Go from ROLE's rules to their core, its equation, the main figures and the verdicts."""
    yield summary.order.statement
    yield f"{opening.induction(summary)} {opening.pruning(summary)}".strip()
    if (core := summary.core_rules) and summary.core:
        if full or core.rules <= _SHORT_CORE:
            yield Marked(
                "lines", outline_text(core.outline, {p.role: p.heading for p in core.portraits})
            )
        else:
            yield f"They are too many for this screen: see {CORE_RULES}, or the report."
        yield opening.core_equation(summary)
        if formula := summary.fitted_rules.formula:
            yield f"The formula is {formula}. {summary.core.relation.statement}"
    elif summary.data.hosts:
        yield opening.sizes(summary.equation)
    yield opening.headline(summary)
    for account in summary.accounts:
        audit = account.audit
        reasons = audit.reasons if full else audit.gist
        yield " ".join([f"Verdict: {audit.verdict}.", glossary.verdict_means(account), *reasons])
    yield opening.setting(summary.data)


def details(summary: Summary) -> Iterator[Block]:
    """Give the formula, all of ROLE's rules, the other schemes, and each audit and equation."""
    fitted = summary.fitted_rules
    yield Marked("heading", run_tables.fitted_title(summary))
    yield Marked("lines", outline_text(fitted.outline, fitted.names))
    yield " ".join([*fitted.remarks, run_tables.fitted_facts(summary), *summary.data.notes])
    yield from (Marked("figure", "frontier"), formula_tables.frontier(summary))
    if summary.role and (whole := summary.role_rules):
        yield Marked("heading", f"{ROLE_RULES}: ROLE's roles, in {counted(whole.rules, 'rule')}")
        yield " ".join([*whole.terms, HOW_TO_READ])
        yield Marked("lines", outline_text(whole.outline, whole.names))
        yield " ".join([*summary.role.regularities, summary.relation.statement])
        yield from (run_tables.role_facts(whole), role_tables.coverage(whole))
        yield from (role_tables.rule_use(whole), role_tables.restarts(summary.role))
        if curve := ", ".join(f"{n}: {percent(share)}" for n, share in whole.surgery.items()):
            yield f"Surgery with these rules, by the number of swaps: {curve}."
    yield from (Marked("heading", "Other schemes"), run_tables.comparison(summary, explained=True))
    if summary.audit.swaps:
        yield from (Marked("heading", "The trials and their controls"), glossary.TRIALS)
        yield from (f"{name}: {text}" for name, text in glossary.CONTROLS_MEAN.items())
        yield Marked("figure", "surgery")
    for account in summary.accounts:
        yield Marked("heading", f"The audit and the equation of {account.file}")
        yield from audit_tables.all_of(account.audit, brief=True)
        yield Marked("lines", audit_tables.chain_text(account.example) if account.example else "")
        yield Marked("lines", run_tables.equation_text(summary, account))
        yield run_tables.equation_facts(summary, account)
    yield " ".join(f"{name}: {text}" for name, text in glossary.symbols(summary).items())
