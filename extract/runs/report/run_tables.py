"""A run's figures as tables, and the sentences that must go with them."""

from ...render.tables import Table, tabulate
from ...support.wording import counted, percent, r2_text
from ..causal.study import FitScores
from ..fit.equation import general_text
from ..fit.low_rank import MAX_ROLES
from ..saved_rules import RulesRecord
from ..schemes.hand_made import BAG
from ..stages.core import PREFIX
from ..stages.fitted import FITTED_RULES
from ..stages.role_rules import RoleRulesRecord
from ..stored.summary import Account, Summary
from .formula_tables import content_finding, frontier
from .glossary import scheme_means
from .opening import headline, sizes
from .role_tables import coverage, restarts, roles, rule_use

ALL_ROLES = "all the roles"


def conditions(summary: Summary) -> str:
    """Say what input our ROLE and the paper's were given, for tables that compare the two."""
    if summary.role is None:
        return summary.why_no_role
    ours = f"ROLE's assigner saw {summary.role.assigner_saw}."
    paper = summary.published
    return ours + (
        f" The paper is {paper.source}: {paper.rules}, {paper.conditions}." if paper else ""
    )


def _agreement_note(summary: Summary) -> str:
    """Name the figures that are scored against the network's own output, if any are."""
    audit = summary.audit
    if audit.substitution is None:
        return "There is no decoder, so there is no substitution or surgery."
    measures = {"substitution": audit.substitution.measure, "surgery": audit.measure}
    names = " and ".join(name for name, measure in measures.items() if measure == "agreement")
    why = "agreement with the network's own output, since no correct output is known"
    return f"{names.capitalize()}: {why}." if names else ""


def comparison(summary: Summary, *, explained: bool = False) -> Table:
    """Tabulate every scheme's test figures. `explained` adds what each scheme's role is."""
    fits = summary.comparison
    decodes = summary.data.can_decode
    paper = summary.published.table1 if summary.published and summary.role and decodes else {}
    bag_error = next((fit.mse for fit in fits if fit.name == BAG), 0.0)
    rows = (
        {
            "Scheme": fit.name,
            "Roles": fit.roles,
            "MSE": fit.mse,
            "R²": fit.r2,
            "Gain over BOW": 1 - fit.mse / bag_error if bag_error and not decodes else None,
            "Substitution": fit.substitution,
            f"Surgery, {counted(summary.data.chain, 'swap')}": fit.surgery,
            "Paper's substitution": paper.get(fit.name),
            "Unknown inputs": fit.unknown_inputs or None,
            "Unknown edits": fit.unknown_edits or None,
            "A word's role": scheme_means(fit.name) if explained else None,
        }
        for fit in fits
    )
    note = (
        f"MSE is the mean squared error. {conditions(summary)} {_agreement_note(summary)}".strip()
    )
    if not decodes:
        note += " The gain is the share of BOW's error that a scheme removes."
    if any(fit.unknown_inputs or fit.unknown_edits for fit in fits):
        note += (
            " Unknown inputs and edits need a word or a role that training never showed. It adds "
            "nothing to the fit, and such a trial counts as failed."
        )
    if summary.data.budget:
        note += " A dash can mean that the budget had no rows left."
    if summary.equation.low_rank:
        rare = f"all but the {MAX_ROLES - 1} commonest"
        note += f" In a scheme of over {MAX_ROLES} roles, {rare} count as one."
    if summary.schemes_too_large:
        note += f" Too many (filler, role) pairs to fit: {', '.join(summary.schemes_too_large)}."
    kinds = {"MSE": "small", "Substitution": "exact", "Paper's substitution": "exact"}
    return tabulate("comparison", "Comparison of schemes, on the test inputs", rows, note, kinds)


def fitted_facts(summary: Summary) -> str:
    return f"{content_finding(summary)} {_facts(summary.fitted_rules)}".strip()


def role_facts(record: RoleRulesRecord) -> str:
    return f"{record.quality.statement} {_facts(record)}" if record.quality else _facts(record)


def _facts(record: RulesRecord) -> str:
    """Say what a rules file covers, and how often a role is shared or a pair unseen."""
    shared = percent(record.shared_role_inputs)
    text = f"{record.language} Two words share a role in {shared} of the test states."
    if record.unseen_pair_inputs:
        inputs = counted(record.unseen_pair_inputs, "test input")
        text += f" A (filler, role) pair that training never showed occurs in {inputs}."
    if record.unknown_inputs:
        text += f" In {record.unknown_inputs:,}, the word or the role itself is unknown."
    return text


def _scored(fit: FitScores | RulesRecord) -> str:
    decoded = "" if fit.substitution is None else f", substitution {percent(fit.substitution, 2)}"
    return r2_text(fit.r2) + decoded


def equation_facts(summary: Summary, account: Account) -> str:
    """Give the equation's sizes and test figures, and say whether it does as well as the table."""
    e = account.equation
    text = f"ρ is {account.file}. {sizes(e)} On the test inputs it has {_scored(e.figures)}."
    if summary.data.hosts:
        text += " Each kind of token has its own b, and its own vectors for the roles."
    if e.low_rank:
        return f"{text} A free vector for each pair would take {e.table_parameters:,} parameters."
    test = f"came within {e.r2_tolerance} of the table's validation R²"
    if e.by_decoder:
        test += " and did about as well on validation trials"
    if e.parameters != e.table_parameters:
        return (
            f"{text} The other figures come from a table with a free vector for each (word, role) "
            f"pair, and {e.table_parameters:,} parameters: {_scored(account.rules)}."
        ) + ("" if e.by_decoder is None else f" The sizes are the smallest found that {test}.")
    if e.by_decoder is None:  # No sizes were tried. False means that R² alone chose among them.
        return (
            f"{text} Whether those vectors factor was not tested. That takes validation trials, "
            "for which a small budget has no rows."
        )
    return (
        f"{text} It is only a table, and no compact tensor product. Of the sizes of f and r that "
        f"were tried, none with fewer parameters {test}."
    )


def fitted_title(summary: Summary) -> str:
    fitted = summary.fitted_rules
    size = f"the formula {fitted.formula}" if fitted.formula else counted(fitted.rules, "rule")
    return f"{FITTED_RULES}: {size}, fitted to the encodings"


def equation_text(summary: Summary, account: Account) -> str:
    return f"{general_text(bool(summary.data.hosts))}\n{account.equation.example}"


def roles_of_shares(summary: Summary) -> str:
    """Say which roles the heat map's shares are out of: all of them, or only the common ones."""
    role_map = summary.equation.role_map
    kept_uses = [sum(uses) for uses in zip(*role_map.counts, strict=True)]
    if role_map.totals == kept_uses and len(role_map.roles) < summary.fitted_rules.roles:
        return f"{len(role_map.roles)} common roles"  # Old folders' totals lack the rarer roles.
    return ALL_ROLES


def all_of(summary: Summary) -> list[Table]:
    """Make every table of a run but the audit's."""
    tables = [headline(summary), comparison(summary), frontier(summary)]
    described = summary.role_rules
    if summary.role and described:
        tables += [roles(described), coverage(described), rule_use(described)]
        tables.append(restarts(summary.role))
    if summary.core_rules:
        tables.append(roles(summary.core_rules, PREFIX))
    return tables
