"""ROLE's rules in a report: how far they can be trusted, their roles, and their coverage."""

from ...render.tables import Table, tabulate
from ...support.wording import counted, listed, percent
from ..causal.results import SUPPORTED
from ..role.induction.quality import SHORT_LIST
from ..stages.role import RoleRecord
from ..stages.role_rules import ROLE_RULES, RoleRulesRecord
from ..stored.summary import Summary

ROLE_IS = (
    "This is a second account of the same encodings; the verdict is about the formula alone. ROLE "
    "is a network that learns a numbered role for each word, and these rules say which it gives."
)


def faults(summary: Summary, rules: RoleRulesRecord) -> list[str]:
    """List where the rules fall short of ROLE or of the formula, each as a clause."""
    fitted = summary.fitted_rules
    swaps = str(summary.data.chain)
    clauses = []
    if rules.exact_match < SHORT_LIST:
        share = percent(rules.exact_match)
        clauses.append(f"they give ROLE's role to every word of only {share} of the test inputs")
    best_substitution = max(summary.data.own_accuracy or 0, fitted.substitution or 0)
    formula_surgery = fitted.surgery.get(swaps)
    for name, score, goal, formula_score in (
        ("substitution", rules.substitution, best_substitution, fitted.substitution),
        ("surgery", rules.surgery.get(swaps), formula_surgery, formula_surgery),
    ):
        if score is not None and score < SUPPORTED * (goal or 0):
            beside = f"(the formula: {percent(formula_score)})"
            clauses.append(f"their {name} is only {percent(score)} {beside}")
    return clauses


def warning(summary: Summary, rules: RoleRulesRecord) -> str:
    clauses = faults(summary, rules)
    return f"These rules fall short: {listed(clauses)}." if clauses else ""


def match_text(summary: Summary, rules: RoleRulesRecord) -> str:
    """Say how well the rules match ROLE, and whether ROLE was guided by the formula."""
    text = (
        f"They agree with ROLE on every word of {percent(rules.exact_match, 2)} of the test "
        f"inputs, and use {counted(rules.roles, 'role')}."
    )
    if rules.substitution is not None:
        text += f" With them, substitution is {percent(rules.substitution)}."
    if summary.role and summary.role.features:
        before = next(r.substitution for r in summary.role.restarts if r.substitution is not None)
        text += (
            " They come from a guided restart, so they are no separate evidence for the formula: "
            f"ROLE was told each word's {listed(summary.role.features)}. Untold, its rules "
            f"substituted {percent(before)} of the validation inputs."
        )
    return text


def roles(record: RoleRulesRecord) -> Table:
    rows = (
        {"Role": p.role, "Typically": p.heading, "In the formula": p.in_formula or None}
        | {"Example": str(p.example) if p.example else None, "Share": p.share or None}
        for p in record.portraits
    )
    note = "A name describes a role, but only the rules define it. Shares are of training words."
    if any(portrait.in_formula for portrait in record.portraits):
        note += (
            " Each label from the formula is that of nine in ten of the role's words, and “any” "
            "stands where no label is."
        )
    return tabulate("role_names", "ROLE's roles", rows, note)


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
