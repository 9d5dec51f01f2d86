"""What every form of a run's report opens with: the network, ROLE's rules, and a table."""

from itertools import groupby

from ...render.tables import Table, tabulate
from ...support.wording import NO_VARIANCE, counted, listed, percent
from ..finding import Labelled
from ..fit.equation import general_text
from ..schemes.hand_made import BAG
from ..stages.data import DataRecord
from ..stages.equation import EquationRecord
from ..stages.fitted import FITTED_RULES
from ..stages.role_rules import CORE_RULES, ROLE_RULES
from ..stored.summary import Summary
from .glossary import scheme_means
from .role_tables import warning


def network(data: DataRecord) -> str:
    """Say what the network does with an input, and how often it is right."""
    size = counted(data.width // data.layers, "number")
    made = f"turns an input into {size}, its encoding"
    if data.hosts:
        made = f"encodes an input as one state of {size} for each "
        made += "token" if data.hosts.tokens else "word"
    named = "; ".join(name for name in (data.network, data.site) if name)
    text = f"The network ({named}) {made}" if named else f"The network {made}"
    if not data.can_decode:
        return f"{text}. There is no decoder, so no output can be checked."
    text += ", and goes on from that to an output."
    if data.own_accuracy is None:
        return text
    of = f"a sample of {data.sampled:,}" if data.sampled else "the"
    return f"{text} It gets {percent(data.own_accuracy, 2)} of {of} test inputs right."


def setting(data: DataRecord) -> str:
    """Name the grammar and the sizes of the splits."""
    sizes = ", ".join(f"{size:,} {name}" for name, size in data.sizes.items())
    text = f"Grammar {data.task}; {sizes} inputs."
    if data.shared_inputs_left_out:
        shared = counted(data.shared_inputs_left_out, "input")
        text += f" The test leaves out {shared} that training has too."
    if data.sizes["test"] == 1 and not data.hosts:
        text += f" There is no R² on the test split, since {NO_VARIANCE}."
    return text


def stretches(example: Labelled) -> list[tuple[str, str]]:
    """Join the example's neighbouring words that have the same role, as (words, role)."""
    groups = groupby(zip(example.words, example.roles, strict=False), lambda pair: pair[1])
    return [(" ".join(word for word, _ in group), role) for role, group in groups]


def induction(summary: Summary) -> str:
    """Say how many rules describe ROLE's roles and how well, and whether it was guided."""
    rules = summary.role_rules
    if summary.role is None or rules is None:
        return summary.why_no_role
    text = (
        f"ROLE, a second network, learned a role for each word. A list of "
        f"{counted(rules.rules, 'rule')} ({ROLE_RULES}) gives ROLE's role to every word of "
        f"{percent(rules.exact_match, 2)} of the test inputs (exact match)."
    )
    if summary.role.features:
        before = next(r.substitution for r in summary.role.restarts if r.substitution is not None)
        text += (
            " They come from a guided restart, so they are no separate evidence for the formula: "
            f"ROLE was told each word's {listed(summary.role.features)}. Untold, its rules "
            f"substituted {percent(before)} of the validation inputs."
        )
    return f"{text} {warning(summary, rules)}".strip()


def pruning(summary: Summary) -> str:
    """Introduce the core, if the run has one."""
    core = summary.core_rules
    if core is None:
        return ""
    by = "the fit, as no output was tested," if core.pruned_by_fit else "the network's output"
    return (
        f"Pruning them while {by} is not clearly worse leaves a core of "
        f"{counted(core.rules, 'rule')} with {counted(core.roles, 'role')} ({CORE_RULES}). "
        "The first line that fits a word applies."
    )


def sizes(e: EquationRecord) -> str:
    """Say how large an equation's vectors are, and how many parameters that makes."""
    has = "a free vector for each (word, role) pair"
    if e.parameters != e.table_parameters:
        has = (
            f"{counted(e.fillers, 'filler')} of size {e.filler_size}, for the words, and "
            f"{counted(e.roles, 'role')} of size {e.role_size}"
        )
    scaled = " Each role also scales a full-width vector for each word." if e.low_rank else ""
    return f"The equation has {has}, with {e.parameters:,} parameters.{scaled}"


def core_equation(summary: Summary) -> str:
    """Give the equation that was fitted to the core's roles, with its sizes."""
    account = summary.core_account
    if account is None:
        return (
            "The budget has no rows for the core's equation or audit. For those, give "
            f"--rules {CORE_RULES} to `rolerules equation` and `rolerules audit`."
        )
    share = account.equation.figures.substitution
    return (
        f"With the core's roles as ρ, the encoding is fitted by {general_text(has_hosts=False)}. "
        + sizes(account.equation)
        + ("" if share is None else f" Its substitution is {percent(share)}.")
    )


def headline(summary: Summary) -> Table:
    """Tabulate the main figures of each rules file, beside the baselines' and the paper's."""
    audit = summary.audit
    surgery = f"Surgery, {counted(summary.data.chain, 'swap')}"
    scored = {row.name: row for row in summary.comparison}
    fits = {name: scored[name] for name in (ROLE_RULES, CORE_RULES) if name in scored}
    fits["Formula"] = scored[FITTED_RULES]
    notes = ["On the test inputs. R² is the variance that a sum of words in their roles explains."]
    if summary.baseline != BAG:
        fits["Hand-made"] = summary.baseline_row
    fits["No roles"] = scored[BAG]
    rows: dict[str, dict[str, object]] = {
        name: {"Roles": f.roles, "R²": f.r2, "Substitution": f.substitution, surgery: f.surgery}
        for name, f in fits.items()
    }
    if whole := summary.role_rules:
        rows[ROLE_RULES] |= {"Rules": whole.rules, "Exact match": whole.exact_match}
    if summary.core_rules:  # It is not meant to match ROLE.
        rows[CORE_RULES]["Rules"] = summary.core_rules.rules
    chains = next((f for f in audit.swaps if f.swaps == summary.data.chain), None)
    for column, trials, means in (
        ("Substitution", audit.substitution, "Substitution is how often that sum gives"),
        (surgery, chains, "Surgery is how often swapping words' vectors in a true encoding gives"),
    ):
        if trials:
            rows.setdefault("True encoding", {})[column] = trials.ceiling
            whose = "the right" if trials.measure == "accuracy" else "the network's own"
            notes.append(f"{means} {whose} output.")
    if "Hand-made" in fits:
        role = scheme_means(summary.baseline)
        notes.append(f"In Hand-made, the best fixed scheme, a role is {role[0].lower()}{role[1:]}.")
    if (paper := summary.published) and summary.role:
        rows["Paper"] = {"Rules": paper.lines, "Exact match": percent(paper.exact_match)}
        rows["Paper"]["Substitution"] = paper.table1["ROLE discrete"]
        notes.append(f"The paper is not like for like: {paper.source} had {paper.conditions}.")
    columns = ("Rules", "Exact match", "Roles", "R²", "Substitution", surgery)
    table = ({"Scheme": name} | {c: row.get(c) for c in columns} for name, row in rows.items())
    return tabulate("headline", "", table, " ".join(notes), {"Exact match": "exact"})
