"""ROLE's rules in a report: how far they can be trusted, their roles, and their coverage."""

from ...render.tables import Table, tabulate
from ...support.wording import counted, listed, percent
from ..causal.results import SUPPORTED
from ..role.induction.quality import SHORT_LIST
from ..stages.role import RoleRecord
from ..stages.role_rules import ROLE_RULES, RoleRulesRecord
from ..stored.summary import Summary


def warning(summary: Summary, rules: RoleRulesRecord) -> str:
    """Say where the rules fall short of ROLE or of the formula, if they do."""
    fitted = summary.fitted_rules
    swaps = str(summary.data.chain)
    clauses = []
    if rules.exact_match < SHORT_LIST:
        clauses.append(f"their exact match is under {SHORT_LIST:.0%}")
    best_substitution = max(summary.data.own_accuracy or 0, fitted.substitution or 0)
    formula_surgery = fitted.surgery.get(swaps)
    for name, score, goal, formula_score in (
        ("substitution", rules.substitution, best_substitution, fitted.substitution),
        ("surgery", rules.surgery.get(swaps), formula_surgery, formula_surgery),
    ):
        if score is not None and score < SUPPORTED * (goal or 0):
            beside = f"(the formula: {percent(formula_score)})"
            clauses.append(f"their {name} is only {percent(score)} {beside}")
    return f"These rules fall short: {listed(clauses)}." if clauses else ""


def roles(record: RoleRulesRecord, prefix: str = "") -> Table:
    rows = (
        {"Role": p.role, "Its words": p.heading, "In the formula": p.in_formula or None}
        | {"Example": str(p.example) if p.example else None, "Share": p.share or None}
        for p in record.portraits
    )
    note = "A name may fit other words too: the rules define a role. Shares are of training words."
    if any(portrait.in_formula for portrait in record.portraits):
        note += (
            " Each label from the formula is that of nine in ten of the role's words, and “mixed” "
            "stands where no label is."
        )
    return tabulate(f"{prefix}role_names", "The words of each role", rows, note)


def coverage(record: RoleRulesRecord) -> Table:
    rows = (
        {"Split": name, "Inputs": split.inputs, "Exact match": split.exact_match}
        | {"By word": split.word_match, "Mismatches": split.mismatches}
        for name, split in record.coverage.items()
    )
    note = (
        f"The training inputs have {counted(record.patterns, 'pattern')}, or sequences with "
        f"content words taken as their class, and {percent(record.pattern_overlap, 2)} of the "
        "test inputs have one of those."
    )
    if held := record.held_out:
        note += (
            f" A second list ({counted(held.rules, 'rule')}), induced with a fifth of the patterns "
            f"held out, matches {percent(held.exact_match, 2)} of the "
            f"{counted(held.inputs, 'test input')} whose patterns it never saw."
        )
    title = f"Coverage: the saved {ROLE_RULES} against ROLE's snapped roles"
    return tabulate("coverage", title, rows, note, {"Exact match": "exact", "By word": "exact"})


def rule_use(record: RoleRulesRecord) -> Table:
    rows = []
    for uses in zip(*(split.by_rule for split in record.coverage.values()), strict=True):
        row: dict[str, object] = {"Rule no.": uses[0].number}
        for split, use in zip(record.coverage, uses, strict=True):
            row |= {f"{split} words": use.support, f"{split} errors": use.errors}
        rows.append(row | {"Rule": uses[0].rule})
    title = f"Each rule of {ROLE_RULES}: the words that it labels, and its errors"
    return tabulate("rule_use", title, rows)


def restarts(role: RoleRecord) -> Table:
    rows = (
        {"": "*" if r.chosen else "", "Regularisation": r.regularisation, "Roles": r.roles}
        | {"Rules": r.rules, "Exact match": r.exact_match, "R²": r.r2}
        | {"Substitution": r.substitution, "Guided": "yes" if r.features else None}
        for r in role.restarts
    )
    note = "Rules are from a quick search. The starred restart was kept."
    if any(restart.features for restart in role.restarts):
        note += " In a guided one, ROLE was told the formula's features."
    kinds = {"Regularisation": "small", "Exact match": "exact"}
    return tabulate("restarts", "ROLE's restarts, on validation data", rows, note, kinds)
