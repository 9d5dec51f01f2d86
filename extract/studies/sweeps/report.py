"""A sweep's results, as text, as tables and as one HTML page."""

from collections import Counter
from dataclasses import replace

from ...render.tables import Table, tabulate
from ...render.terminal import paragraphs, table_text, wrap
from ...runs.features.catalogue import feature_named
from ...runs.report.html import run_templates
from ...runs.report.terminal import example_text
from ...runs.schemes.text import format_value
from ...runs.stages.fitted import FITTED_RULES
from ...runs.stages.role_rules import ROLE_RULES
from ...support.wording import counted, listed, percent
from .results import SWEEP, CellResult, Comparison, Spread, Sweep

# The main figures, each with its column's heading and kind.
_MAIN = {
    "network accuracy": ("Network", "exact"),
    f"{ROLE_RULES} rules": ("ROLE rules", "count"),
    f"{ROLE_RULES} exact match": ("Exact", "exact"),
    f"{ROLE_RULES} substitution": ("ROLE subst.", "exact"),
    f"{FITTED_RULES} rules": ("Formula size", "count"),
    f"{FITTED_RULES} R²": ("R²", "real"),
    f"{FITTED_RULES} substitution": ("Subst.", "exact"),
    f"{FITTED_RULES} agreement": ("Agrees", "exact"),
    f"{FITTED_RULES} lowest surgery": ("Surgery", "share"),
    "BOW R²": ("BOW R²", "real"),
}


def finding(sweep: Sweep) -> str:
    """Say how the runs differ, what their formulas share, and what their verdicts are."""
    varied = [
        "the seed of the analysis" if axis == "seed" else axis
        for axis in sweep.cells[0].labels
        if len({cell.labels[axis] for cell in sweep.cells}) > 1
    ]
    said = [f"The {len(sweep.cells)} runs differ in {listed(varied)}."] if varied else []
    factors = [row for row in sweep.recurrences if row.values is None]
    shared = [feature_named(row.factor).about for row in factors if row.runs == row.among]
    if shared:
        said.append(f"In every run, a word's vector depends on {listed(shared)}.")
    elif factors:
        said.append("No factor is found in every run.")
    if others := len(factors) - len(shared):
        verb = "occurs" if others == 1 else "occur"
        said.append(f"{counted(others, 'factor')} {verb} only in some.")
    if verdicts := Counter(cell.verdict for cell in sweep.cells if cell.verdict).most_common():
        counts = [f"“{verdict}” for {counted(count, 'run')}" for verdict, count in verdicts]
        said.append(f"The verdict is {listed(counts)}.")
    if sweep.failed:
        said.append(f"{counted(len(sweep.failed), 'run')} failed.")
    return " ".join(said)


def formulas_table(sweep: Sweep) -> Table:
    figures = {"Substitution": "substitution", "Surgery": "lowest surgery", "R²": "R²"}
    rows = (
        {"Run": cell.name, "Network": cell.figures.get("network accuracy")}
        | {name: cell.figures.get(f"{FITTED_RULES} {key}") for name, key in figures.items()}
        | {"Verdict": cell.verdict or "FAILED", "Formula": cell.formula or None}
        for cell in sweep.cells
    )
    meanings = {
        "Network": "Network is the share of the test inputs that it gets right.",
        "Substitution": "Substitution is the share that get the expected output when a sum of one "
        "vector for each word in its role replaces the encoding.",
        "Surgery": "Surgery is the share of edits by those vectors that give the edited input's "
        "output, at the worst number of swaps.",
        "R²": "R² is the share of the encodings' variance that the sum explains.",
    }
    table = tabulate("brief", "Each run's formula", rows)
    return replace(table, note=" ".join(meanings[h] for h in table.headings if h in meanings))


def cells_table(sweep: Sweep) -> Table:
    def shown(cell: CellResult, figure: str) -> float | None:
        value = cell.figures.get(figure)
        _, kind = _MAIN[figure]
        return round(value) if value is not None and kind == "count" else value

    axes = {f"[{axis}]": "text" for axis in sweep.cells[0].labels}
    columns = {**axes, **dict(_MAIN.values()), "Verdict": "text"}
    rows = [
        [*cell.labels.values(), *(shown(cell, name) for name in _MAIN), cell.verdict or "FAILED"]
        for cell in sweep.cells
    ]
    note = (
        f"The ROLE columns and Exact are for {ROLE_RULES}, and the later ones for {FITTED_RULES}. "
        "Agrees is substitution against the network's own output. Surgery is the lowest over "
        "chain lengths."
    )
    return Table("cells", "Each run, on its test inputs", columns, rows, note)


def spreads_table(sweep: Sweep, *, main_only: bool = False) -> Table:
    def shown(figure: str, value: float | None) -> str | None:
        if value is None:
            return None
        if figure.endswith((" rules", " factors")):
            return f"{value:.1f}"
        return f"{value:z.3f}" if figure.endswith("R²") else percent(value, 2)

    rows = []
    for spread in sweep.spreads:
        if not main_only or spread.figure in _MAIN:
            values = spread.mean, spread.deviation, spread.least, spread.most
            texts = [shown(spread.figure, value) for value in values]
            rows.append([spread.group, spread.figure, spread.runs, *texts])
    numbers = dict.fromkeys(("Runs", "Mean", "Std. deviation", "Least", "Most"), "count")
    columns = {"Group": "text", "Figure": "text", **numbers}
    return Table("spreads", "Means and spreads", columns, rows)


def recurring_table(sweep: Sweep) -> Table:
    rows = []
    for row in sweep.recurrences:
        merged = ", ".join(format_value(row.factor, value) for value in row.values or ())
        meaning = "" if row.values else feature_named(row.factor).about
        rows.append([row.factor, merged, row.runs, row.among, meaning])
    columns = {"Factor": "text", "Values taken as one": "text", "Runs": "count", "Of": "count"}
    title = "The formulas' factors and merges, and the runs that have each"
    note = "A merge is counted among the runs that have its factor."
    return Table("recurring", title, columns | {"It is": "text"}, rows, note)


def agreement_table(comparison: Comparison) -> Table:
    return Table(
        f"agreement_{comparison.rules.split('.')[0]}",
        f"Agreement between the runs' {comparison.rules}, up to a renaming of roles",
        {"Run": "text", "Other": "text", "Words": "share", "Inputs": "share", "Adj. Rand": "real"},
        [[a.first, a.second, a.words, a.inputs, a.adjusted_rand] for a in comparison.agreements],
        f"On the first run's {counted(comparison.inputs, 'test input')}. The adjusted Rand index "
        "is 0 for unrelated schemes, and 1 for equal ones.",
    )


def distinctions(comparison: Comparison) -> list[str]:
    """Describe, in a sentence each, the distinctions between words that every run makes."""
    lines = [f"A word's binding tells whether {test}." for test in comparison.shared_tests]
    if len(comparison.kinds) + len(comparison.other_kinds) > 1:
        lines += [
            f"No role of these words goes to any other: {kind.description} ({percent(kind.share)})."
            for kind in comparison.kinds
        ]
        if others := comparison.other_kinds:
            lines.append(
                f"{percent(sum(others))} of the words form {counted(len(others), 'set')} that "
                "no role leaves either, but with no short exact description."
            )
    return lines or ["None was found."]


def sweep_text(sweep: Sweep) -> str:
    """Summarise a sweep for the terminal. The HTML report has the rest."""
    parts = [wrap(sweep.network), example_text(sweep.example), wrap(finding(sweep))]
    tables = formulas_table(sweep), recurring_table(sweep), spreads_table(sweep, main_only=True)
    failures = [f"{cell.name} failed: {cell.failure}" for cell in sweep.failed]
    return paragraphs(*parts, *map(table_text, tables), *map(wrap, sweep.notes), *failures)


def sweep_files(sweep: Sweep) -> dict[str, str]:
    """Render the JSON, the tables and the HTML report, by their paths in the sweep's folder."""
    files = {SWEEP: sweep.model_dump_json(indent=1) + "\n"}
    agreements = map(agreement_table, sweep.comparisons)
    for table in (cells_table(sweep), recurring_table(sweep), spreads_table(sweep), *agreements):
        files[f"tables/{table.name}.csv"] = table.csv()
        files[f"tables/{table.name}.tex"] = table.latex()
    # The table of spreads holds rounded text, but a CSV file has every digit.
    unrounded = [list(spread.model_dump().values()) for spread in sweep.spreads]
    columns = dict.fromkeys(Spread.model_fields, "text")
    files["tables/spreads.csv"] = Table("spreads", "", columns, unrounded).csv()
    tables = formulas_table, cells_table, recurring_table, spreads_table, agreement_table
    functions = {function.__name__: function for function in (finding, distinctions, *tables)}
    template = run_templates(__package__).get_template("sweep.html.jinja")
    files["report.html"] = template.render(sweep=sweep, **functions)
    return files
