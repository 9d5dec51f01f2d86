"""A run's figures as tables, and the sentences that must go with them."""

from __future__ import annotations

from ..fit.equation import general_text
from ..fit.low_rank import MAX_ROLES
from ..schemes.hand_made import BAG
from ..store.stages.base.saved_rules import RulesRecord
from ..store.stages.data import DataRecord
from ..store.stages.fitted import FITTED_RULES
from ..store.stages.role import RoleRecord
from ..store.stages.role_rules import ROLE_RULES, RoleRulesRecord
from ..store.stages.stored.summary import Summary
from ..support.wording import NO_VARIANCE, counted, fit_text, percent
from .formula_tables import frontier
from .glossary import FIT, scheme_means
from .tables import Table

_POOLED = (
    f" In a scheme of over {MAX_ROLES} roles, all but the {MAX_ROLES - 1} commonest count as one."
)
_UNKNOWN = (
    " Unknown inputs and edits need a word or a role that training never showed. It adds nothing "
    "to the fit, and such a trial counts as failed."
)


def setting(data: DataRecord) -> str:
    sizes = ", ".join(f"{size:,} {name}" for name, size in data.sizes.items())
    on = f"a sample of {counted(data.sampled, 'test input')}" if data.sampled else "test"
    own = data.own_accuracy
    accuracy = "" if own is None else f", {percent(own, 2)} right on {on}"
    site = f"{data.site}; " if data.site else ""
    text = (
        f"Grammar {data.task}; {sizes} inputs. Network: "
        f"{data.network or 'none, only encodings'} "
        f"({site}width {data.width // data.layers}{accuracy})."
    )
    if data.shared_inputs_left_out:
        shared = counted(data.shared_inputs_left_out, "input")
        text += f" The test leaves out {shared} that training has too."
    if data.sizes["test"] == 1 and not data.hosts:
        text += f" There is no R² on the test split, since {NO_VARIANCE}."
    if data.test_inputs_in_train:
        shared = counted(data.test_inputs_in_train, "training input")
        text += f" The test includes {shared}, which inflates its figures: repeat the run."
    return text


def conditions(summary: Summary) -> str:
    """It goes wherever a figure of ours stands beside a published one."""
    if summary.role is None:
        return summary.why_no_role
    ours = f"ROLE's assigner saw {summary.role.assigner_saw}."
    paper = summary.published
    return ours + (f" The paper is {paper.source}: {paper.conditions}." if paper else "")


def _chain(summary: Summary) -> str:
    return f"Surgery, {counted(summary.data.chain, 'swap')}"


def _measure(summary: Summary) -> str:
    audit = summary.audit
    if audit.substitution is None:
        return "There is no decoder, so there is no substitution or surgery."
    by_agreement = [
        name
        for name, measure in (
            ("Substitution", audit.substitution.measure),
            ("Surgery", audit.measure),
        )
        if measure == "agreement"
    ]
    if not by_agreement:
        return ""
    return (
        f"{' and '.join(by_agreement).capitalize()}: "
        "agreement with the network's own output, since no correct output is known."
    )


def _baseline(summary: Summary) -> str:
    name = summary.baseline_row.name
    means = scheme_means(name)
    return (
        f"The baseline is the hand-made scheme that does best on validation data, {name}: "
        f"{means[0].lower()}{means[1:]}."
    )


def brief(summary: Summary) -> Table:
    """The formula beside the baseline."""
    rows = {FITTED_RULES: next(row for row in summary.table1 if row.name == FITTED_RULES)}
    rows[f"Baseline: {summary.baseline_row.name}"] = summary.baseline_row
    return Table(
        "brief",
        "",
        {
            "On the test inputs": "text",
            "Roles": "count",
            "R²": "real",
            "Substitution": "share",
            _chain(summary): "share",
        },
        [[name, r.roles, r.r2, r.substitution, r.surgery] for name, r in rows.items()],
    )


def headline(summary: Summary) -> Table:
    described, fitted, paper = summary.role_rules, summary.fitted_rules, summary.published
    baseline = summary.baseline_row
    held_out = described and described.held_out
    paper = paper if described else None

    def shares(*values: float | None, digits: int = 1) -> list[str | None]:
        return [None if value is None else percent(value, digits) for value in values]

    chain, fits = str(summary.data.chain), (described and described.r2, fitted.r2, baseline.r2)
    listed_rules = str(fitted.rules - len(fitted.factors)) if fitted.factors else str(fitted.rules)
    rows: list[list[object]] = [
        ["Factors", None, str(len(fitted.factors)) if fitted.finding else None, None, None],
        ["Rules", described and str(described.rules), listed_rules, None, paper and paper.rules],
        ["Tests", described and str(described.tests), str(fitted.tests), None, None],
        ["Roles", described and str(described.roles), str(fitted.roles), str(baseline.roles), None],
        [
            "Exact match with ROLE",
            *shares(described.exact_match if described else None, None, None, digits=2),
            *shares(paper.exact_match if paper else None),
        ],
        [
            "  on held-out patterns",
            *shares(held_out.exact_match if held_out else None, None, None, None, digits=2),
        ],
        ["R²", *(None if r2 is None else f"{r2:.3f}" for r2 in fits), None],
        [
            "Substitution",
            *shares(
                described.substitution if described else None,
                fitted.substitution,
                baseline.substitution,
                paper.table1["ROLE discrete"] if paper else None,
                digits=2,
            ),
        ],
        [
            "Surgery, 1 swap",
            *shares(
                described.surgery.get("1") if described else None,
                fitted.surgery.get("1"),
                None,
                None,
            ),
        ],
        [
            _chain(summary),
            *shares(
                described.surgery.get(chain) if described else None,
                fitted.surgery.get(chain),
                baseline.surgery,
                None,
            ),
        ],
    ]
    what = f"{FITTED_RULES} is the formula, with any exceptions. {_baseline(summary)} {FIT}"
    if described:
        what += (
            f" {ROLE_RULES} describes the roles of ROLE, a network that learns them; exact match "
            "is the share of inputs on which the two agree, also for patterns of word classes "
            "that the rules were not induced from. A test is one condition of a rule, or of its "
            "heading. ROLE's assigner is its part that picks roles."
        )
    if summary.data.chain == 1:
        del rows[-2]
    return Table(
        "headline",
        "Test-set figures",
        {
            "": "text",
            FITTED_RULES: "count",
            ROLE_RULES: "count",
            f"Baseline: {baseline.name}": "count",
            "The paper": "count",
        },
        [[name, own, other, *rest] for name, other, own, *rest in rows if own or other],
        " ".join(filter(None, [what, conditions(summary), _measure(summary)])),
    )


def comparison(summary: Summary, *, explained: bool = False) -> Table:
    paper = summary.published.table1 if summary.published and summary.role else {}
    too_large = ", ".join(summary.schemes_too_large)
    bag = next((row.mse for row in summary.table1 if row.name == BAG), 0.0)
    # The table's files are numbered as in the ROLE paper, whose second table has no decoder.
    number = 1 if summary.data.can_decode else 2
    return Table(
        f"table{number}",
        "Comparison of schemes, on the test inputs",
        {
            "Scheme": "text",
            "Roles": "count",
            "MSE": "small",
            "R²": "real",
            "Gain over BOW": "share",
            "Substitution": "exact",
            _chain(summary): "share",
            "Paper's substitution": "exact",
            "Unknown inputs": "count",
            "Unknown edits": "count",
            "A word's role": "text",
        },
        [
            [
                *(r.name, r.roles, r.mse, r.r2, 1 - r.mse / bag if number == 2 and bag else None),
                *(r.substitution, r.surgery, paper.get(r.name) if number == 1 else None),
                *(r.unknown_inputs or None, r.unknown_edits or None),
                scheme_means(r.name) if explained else None,
            ]
            for r in summary.table1
        ],
        f"{conditions(summary)} {_measure(summary)}".strip()
        + (" The gain is the share of BOW's error that a scheme removes." if number == 2 else "")
        + _UNKNOWN * any(r.unknown_inputs or r.unknown_edits for r in summary.table1)
        + " A dash can mean that the budget had no rows left." * bool(summary.data.budget)
        + (_POOLED if summary.equation.low_rank else "")
        + (f" Too many (filler, role) pairs to fit: {too_large}." if too_large else ""),
    )


def coverage(record: RoleRulesRecord) -> Table:
    note = (
        f"The training inputs have {counted(record.patterns, 'pattern')} "
        "as the assigner sees them, and "
        f"{percent(record.pattern_overlap, 2)} of the test inputs have one of those."
    )
    if held := record.held_out:
        note += (
            f" A second list ({counted(held.rules, 'rule')}), "
            "induced with a fifth of the patterns held out, matches "
            f"{percent(held.exact_match, 2)} of the "
            f"{counted(held.inputs, 'test input')} whose patterns it never saw."
        )
    return Table(
        "coverage",
        f"Coverage: the saved {ROLE_RULES} against ROLE's snapped roles",
        {
            "Split": "text",
            "Inputs": "count",
            "Exact match": "exact",
            "By word": "exact",
            "Mismatches": "count",
        },
        [
            [name, c.inputs, c.exact_match, c.word_match, c.mismatches]
            for name, c in record.coverage.items()
        ],
        note,
    )


def rule_use(record: RoleRulesRecord) -> Table:
    splits = record.coverage
    return Table(
        "rule_use",
        f"Each rule of {ROLE_RULES}: the words that it labels, and its errors",
        {
            "Rule no.": "count",
            **{f"{name} {what}": "count" for name in splits for what in ("words", "errors")},
            "Rule": "text",
        },
        [
            [uses[0].number, *(n for use in uses for n in (use.support, use.errors)), uses[0].rule]
            for uses in zip(*(split.by_rule for split in splits.values()), strict=True)
        ],
    )


def restarts(role: RoleRecord) -> Table:
    return Table(
        "restarts",
        "ROLE's restarts, on validation data",
        {
            "": "text",
            "Regularisation": "small",
            "Roles": "count",
            "Rules": "count",
            "Exact match": "exact",
            "R²": "real",
        },
        [
            ["*" if r.chosen else "", r.regularisation, r.roles, r.rules, r.exact_match, r.r2]
            for r in role.restarts
        ],
        "Rules are from a quick search. The starred restart was kept.",
    )


def rules_facts(record: RulesRecord) -> str:
    text = (
        f"{record.language} Two words share a role in "
        f"{percent(record.shared_role_inputs)} of the test states."
    )
    if record.unseen_pair_inputs:
        inputs = counted(record.unseen_pair_inputs, "test input")
        text += f" A (filler, role) pair that training never showed occurs in {inputs}."
    if record.unknown_inputs:
        text += f" In {record.unknown_inputs:,}, the word or the role itself is unknown."
    return text


def equation_facts(summary: Summary) -> str:
    e = summary.equation
    substitution = (
        ""
        if e.figures.substitution is None
        else f", substitution {percent(e.figures.substitution, 2)}"
    )
    if summary.data.hosts:
        return (
            f"h is a state's host, and ρ is {FITTED_RULES}. Each of {e.fillers:,} fillers has a "
            f"free vector in each of the {e.roles:,} roles that it takes, and each kind of token "
            f"has its own: {e.parameters:,} parameters, {fit_text(e.figures.r2)}{substitution}. "
            "Whether those vectors factor into smaller ones was not tested."
        )
    shared = ", and a full-width vector for each filler that its role scales," * e.low_rank
    return (
        f"ρ is {FITTED_RULES}. With {e.fillers:,} fillers of "
        f"size {e.filler_size} and {e.roles} roles of size "
        f"{e.role_size}{shared or ','} "
        f"it has {e.parameters:,} parameters (one free vector per pair takes "
        f"{e.table_parameters:,}): {fit_text(e.figures.r2)}{substitution}."
    ) + (not e.low_rank) * (
        " The headline's figures can differ, because they come from the free vectors, which this "
        "equation compresses."
    )


def fitted_title(summary: Summary) -> str:
    fitted = summary.fitted_rules
    size = f"the formula {fitted.formula}" if fitted.formula else counted(fitted.rules, "rule")
    return f"{FITTED_RULES}: {size}, fitted to the encodings"


def equation_text(summary: Summary) -> str:
    return f"{general_text(bool(summary.data.hosts))}\n{summary.equation.example}"


def all_of(summary: Summary) -> list[Table]:
    tables = [make(summary) for make in (headline, comparison, frontier)]
    if summary.role and (described := summary.role_rules):
        tables += [coverage(described), rule_use(described), restarts(summary.role)]
    return tables
