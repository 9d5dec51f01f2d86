"""A sweep's results, as text, as tables and as one HTML page."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from ...render.tables import Table, tabulate
from ...render.terminal import paragraphs, show, wrap
from ...runs.features.catalogue import feature_named
from ...runs.report.html import run_templates
from ...runs.report.terminal import example_text
from ...runs.schemes.text import format_value
from ...runs.stages.fitted import FITTED_RULES
from ...runs.stages.role_rules import ROLE_RULES
from ...support.wording import counted, listed, percent
from .results import SWEEP, CellResult, Comparison, Recurrence, Spread, Sweep

# For each figure of the main table, its heading and its kind.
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
    """How the runs differ, what their formulas share, and their verdicts."""
    done, axes = [cell for cell in sweep.cells if cell.verdict], sweep.cells[0].labels
    varied = [
        "the seed of the analysis" if axis == "seed" else axis
        for axis in axes
        if len({cell.labels[axis] for cell in sweep.cells}) > 1
    ]
    said = [f"The {len(sweep.cells)} runs differ in {listed(varied)}."] if varied else []
    factors = [r for r in sweep.recurrences if r.values is None]
    shared = [feature_named(r.factor).about for r in factors if r.runs == r.among]
    if shared:
        said.append(f"In every run, a word's vector depends on {listed(shared)}.")
    elif factors:
        said.append("No factor is found in every run.")
    if others := len(factors) - len(shared):
        said.append(f"{counted(others, 'factor')} occur{'s' * (others == 1)} only in some.")
    verdicts = Counter(cell.verdict for cell in done).most_common()
    counts = [f"“{verdict}” for {counted(count, 'run')}" for verdict, count in verdicts]
    said += [f"The verdict is {listed(counts)}."] if counts else []
    said += [f"{counted(len(sweep.failed), 'run')} failed."] if sweep.failed else []
    return " ".join(said)


def brief(sweep: Sweep) -> Table:
    figures = {"Substitution": "substitution", "Surgery": "lowest surgery", "R²": "R²"}
    rows = (
        {"Run": cell.name, "Network": cell.figures.get("network accuracy")}
        | {name: cell.figures.get(f"{FITTED_RULES} {key}") for name, key in figures.items()}
        | {"Verdict": cell.verdict or "FAILED", "Formula": cell.formula or None}
        for cell in sweep.cells
    )
    means = {
        "Network": "Network is the share of the test inputs that it gets right.",
        "Substitution": "Substitution is the share that get the expected output when a sum of one "
        "vector for each word in its role replaces the encoding.",
        "Surgery": "Surgery is the share of edits by those vectors that give the edited input's "
        "output, at the worst number of swaps.",
        "R²": "R² is the share of the encodings' variance that the sum explains.",
    }
    table = tabulate("brief", "Each run's formula", rows)
    return replace(table, note=" ".join(means[name] for name in table.headings if name in means))


def cells(sweep: Sweep) -> Table:
    def shown(cell: CellResult, figure: str) -> float | None:
        value = cell.figures.get(figure)
        return round(value) if value is not None and _MAIN[figure][1] == "count" else value

    axes = {f"[{axis}]": "text" for axis in sweep.cells[0].labels}
    return Table(
        "cells",
        "Each run, on its test inputs",
        {**axes, **dict(_MAIN.values()), "Verdict": "text"},
        [
            [*cell.labels.values(), *(shown(cell, f) for f in _MAIN), cell.verdict or "FAILED"]
            for cell in sweep.cells
        ],
        f"The ROLE columns and Exact are for {ROLE_RULES}, and the later ones for {FITTED_RULES}. "
        "Agrees is substitution against the network's own output. Surgery is the lowest over "
        "chain lengths.",
    )


def spreads(sweep: Sweep, *, main: bool = False) -> Table:
    def shown(figure: str, value: float | None) -> str | None:
        if value is None:
            return None
        if figure.endswith((" rules", " factors")):
            return f"{value:.1f}"
        return f"{value:z.3f}" if figure.endswith("R²") else percent(value, 2)

    def row(s: Spread) -> list[object]:
        values = s.mean, s.deviation, s.least, s.most
        return [s.group, s.figure, s.runs, *(shown(s.figure, value) for value in values)]

    numbers = dict.fromkeys(("Runs", "Mean", "Std. deviation", "Least", "Most"), "count")
    rows = [row(spread) for spread in sweep.spreads if not main or spread.figure in _MAIN]
    return Table(
        "spreads", "Means and spreads", {"Group": "text", "Figure": "text"} | numbers, rows
    )


def recurring(sweep: Sweep) -> Table:
    def merged(r: Recurrence) -> str:
        return ", ".join(format_value(r.factor, value) for value in r.values or ())

    return Table(
        "recurring",
        "The formulas' factors and merges, and the runs that have each",
        {
            "Factor": "text",
            "Values taken as one": "text",
            "Runs": "count",
            "Of": "count",
            "It is": "text",
        },
        [
            [
                r.factor,
                merged(r),
                r.runs,
                r.among,
                "" if r.values else feature_named(r.factor).about,
            ]
            for r in sweep.recurrences
        ],
        "A merge is counted among the runs that have its factor.",
    )


def agreement(comparison: Comparison) -> Table:
    return Table(
        f"agreement_{comparison.rules.split('.')[0]}",
        f"Agreement between the runs' {comparison.rules}, up to a renaming of roles",
        {"Run": "text", "Other": "text", "Words": "share", "Inputs": "share", "Adj. Rand": "real"},
        [[a.first, a.second, a.words, a.inputs, a.adjusted_rand] for a in comparison.agreements],
        f"On the first run's {counted(comparison.inputs, 'test input')}. The adjusted Rand index "
        "is 0 for unrelated schemes, and 1 for equal ones.",
    )


def distinctions(comparison: Comparison) -> list[str]:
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
    """The report has the rest."""
    parts = [wrap(sweep.network), example_text(sweep.example), wrap(finding(sweep))]
    parts += [show(brief(sweep)), show(recurring(sweep)), show(spreads(sweep, main=True))]
    failures = [f"{cell.name} failed: {cell.failure}" for cell in sweep.failed]
    return paragraphs(*parts, *map(wrap, sweep.notes), *failures)


def sweep_files(sweep: Sweep) -> dict[str, str]:
    files = {SWEEP: sweep.model_dump_json(indent=1) + "\n"}
    tables = cells(sweep), recurring(sweep), spreads(sweep), *map(agreement, sweep.comparisons)
    for table in tables:
        files |= {
            f"tables/{table.name}.csv": table.csv(),
            f"tables/{table.name}.tex": table.latex(),
        }
    # The table of spreads holds rounded text, but a CSV file has every digit.
    unrounded = [list(spread.model_dump().values()) for spread in sweep.spreads]
    columns = dict.fromkeys(Spread.model_fields, "text")
    files["tables/spreads.csv"] = Table("spreads", "", columns, unrounded).csv()
    parts = {
        make.__name__: make
        for make in (finding, brief, cells, recurring, spreads, agreement, distinctions)
    }
    files["report.html"] = (
        run_templates(__package__).get_template("sweep.html.jinja").render(sweep=sweep, **parts)
    )
    return files
