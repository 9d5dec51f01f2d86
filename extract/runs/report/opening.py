"""What every form of a run's report opens with: the network, ROLE's rules, and a table."""

from itertools import groupby

from ...render.tables import Table, tabulate
from ...support.wording import NO_VARIANCE, counted, listed, percent
from ..causal.results import TRUE_ENCODING
from ..finding import Labelled
from ..fit.equation import general_text
from ..schemes.hand_made import BAG
from ..stages.data import DataRecord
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
    by = "the fit alone, with no output tested" if core.pruned_by_fit else "what the network needs"
    return (
        f"Pruned by {by}, that leaves a core of {counted(core.rules, 'rule')} with "
        f"{counted(core.roles, 'role')} ({CORE_RULES}). The first line that fits a word applies."
    )


def core_equation(summary: Summary) -> str:
    """Give the equation that was fitted to the core's roles, with its sizes."""
    account = summary.core_account
    if account is None:
        return (
            "The budget has no rows for the core's equation or audit. For those, give "
            f"--rules {CORE_RULES} to `rolerules equation` and `rolerules audit`."
        )
    e = account.equation
    sizes = (
        f"{counted(e.fillers, 'word')} f of size {e.filler_size} and {counted(e.roles, 'role')} r "
        f"of size {e.role_size}"
    )
    if e.parameters == e.table_parameters:
        sizes = "a free vector for each word in each role, as no smaller f and r did as well"
    scored = ""
    if e.figures.substitution is not None:
        scored = f" Its substitution is {percent(e.figures.substitution)}."
    return (
        f"The encoding is fitted as {general_text(has_hosts=False)}, where ρ is the core. It has "
        f"{sizes}: {e.parameters:,} parameters.{scored}"
    )


def headline(summary: Summary) -> Table:
    """Tabulate the main figures of each rules file, beside the baselines' and the paper's."""
    audit = summary.audit
    paper = summary.published if summary.role else None
    surgery = f"Surgery, {counted(summary.data.chain, 'swap')}"
    scored = {row.name: row for row in summary.comparison}
    fits = {ROLE_RULES: scored.get(ROLE_RULES), CORE_RULES: scored.get(CORE_RULES)}
    fits["Formula"] = scored[FITTED_RULES]
    fits["Hand-made"] = summary.baseline_row if summary.baseline != BAG else None
    fits["No roles"] = scored[BAG]
    cells: dict[str, dict[str, str | None]] = {
        name: {} for name in ("Rules", "Exact match", "Roles", "R²", "Substitution", surgery)
    }
    for name, rules in ((ROLE_RULES, summary.role_rules), (CORE_RULES, summary.core_rules)):
        if rules:
            cells["Rules"][name] = f"{rules.rules:,}"
    if summary.role_rules:  # The core is not meant to match ROLE.
        cells["Exact match"][ROLE_RULES] = percent(summary.role_rules.exact_match, 2)
    for name, fit in fits.items():
        if fit:
            cells["Roles"][name] = f"{fit.roles:,}"
            cells["R²"][name] = "–" if fit.r2 is None else f"{fit.r2:z.3f}"
            for row, share in (("Substitution", fit.substitution), (surgery, fit.surgery)):
                if share is not None:
                    cells[row][name] = percent(share)
    notes = ["R² is the share of the encodings' variance that a sum of words in roles explains."]
    chains = next((f for f in audit.swaps if f.swaps == summary.data.chain), None)
    for row, trials, means in (
        ("Substitution", audit.substitution, "Substitution is how often that sum gives {}."),
        (
            surgery,
            chains,
            "Surgery is how often swapping words' vectors in a true encoding gives {}.",
        ),
    ):
        if trials:
            cells[row]["True encoding"] = percent(trials.controls[TRUE_ENCODING].value)
            output = (
                "the right output" if trials.measure == "accuracy" else "the network's own output"
            )
            notes.append(means.format(output))
    if fits["Hand-made"]:
        means = scheme_means(summary.baseline)
        notes.append(
            f"In Hand-made, the best fixed scheme, a role is {means[0].lower()}{means[1:]}."
        )
    if paper:
        cells["Rules"]["Paper"] = str(paper.lines or paper.rules)
        cells["Exact match"]["Paper"] = percent(paper.exact_match)
        if audit.substitution:
            cells["Substitution"]["Paper"] = percent(paper.table1["ROLE discrete"])
        notes.append(f"The paper, {paper.source}, is not like for like: it had {paper.conditions}.")
    columns = [*fits, "True encoding", "Paper"]
    rows = (
        {"On the test inputs": name} | {column: row.get(column) for column in columns}
        for name, row in cells.items()
        if row
    )
    return tabulate("headline", "", rows, " ".join(notes), dict.fromkeys(columns, "count"))
