"""The formula's figures as tables: the frontier, and what one factor adds."""

from __future__ import annotations

from itertools import pairwise

from ..causal.addition import Addition
from ..causal.intervals import Estimate
from ..causal.study import FitScores
from ..store.stages.frontier import FrontierRow
from ..store.stages.stored.summary import Summary
from ..support.wording import counted, fit_text, listed, percent
from .tables import Table

_NAMES = {"substitution": "subst.", "surgery": "surgery", "repeats": "repeats", "r2": "R²"}


def _gain(gain: Estimate | None) -> str | None:
    if gain is None:
        return None
    return f"{100 * gain.value:+.1f} [{100 * gain.low:+.1f}, {100 * gain.high:+.1f}]"


def frontier(summary: Summary) -> Table:
    rows = summary.frontier.rows
    if summary.frontier.limit is None:
        return _frontier_of_lists(summary)
    figure = "surgery" if rows[0].surgery is not None else next(iter(rows[0].validation))
    how = (
        "the user chose it"
        if summary.fitted_rules.chosen_by == "user"
        else ("on validation data, it is the smallest that is not clearly worse than the best")
    )
    return Table(
        "frontier",
        "The best formula of each size, on the test inputs",
        {
            **{"": "text", "Size": "count", "Last factor": "text", "Roles": "count", "R²": "real"},
            **{"Subst.": "share", "Surgery": "share", "It adds": "count", "A random one": "count"},
            **_validation_columns(rows[0]),
        },
        [
            [
                "*" if row.rules == summary.fitted_rules.rules else "",
                *(
                    row.rules,
                    row.added.factor
                    if row.added
                    else (row.factors or ["none: a bag of words"])[-1],
                ),
                *(row.roles, row.r2, row.substitution, row.surgery),
                row.added and _gain(row.added.gains.get(figure)),
                row.added and _gain(row.added.random_gains.get(figure)),
                *row.validation.values(),
            ]
            for row in rows
        ],
        f"Size counts factors and exceptions. The starred row is fitted.rules: {how}. What the "
        f"last factor adds to the row without it is in points of {_NAMES[figure]}, with a 95% "
        f"interval, beside a random factor with as many values.{_swaps(summary)} Subst. is "
        "substitution, and Val. marks validation data. Each row merges its own values, so a row "
        "without its last factor need not be the one above."
        + "".join(
            f" Row {row.rules} starts from {', '.join(row.factors[:-1])}."
            for before, row in pairwise(rows)
            if row.factors[: len(before.factors)] != before.factors
        ),
    )


def _validation_columns(row: FrontierRow) -> dict[str, str]:
    return {f"Val. {_NAMES[name]}": "real" if name == "r2" else "share" for name in row.validation}


def _swaps(summary: Summary) -> str:
    return f" Surgery is at {counted(summary.data.chain, 'swap')}." if summary.data.chain else ""


def _frontier_of_lists(summary: Summary) -> Table:
    """A run of version 0.1 has a list of rules in each row."""
    rows = summary.frontier.rows
    return Table(
        "frontier",
        "Rules fitted to the encodings: size against accuracy",
        {
            "": "text",
            **dict.fromkeys(("Rules", "Tests", "Roles"), "count"),
            **{"R²": "real", "Subst.": "share", "Surgery": "share"},
            **{"Random R²": "real", "Random subst.": "share", "Random surgery": "share"},
            **_validation_columns(rows[0]),
        },
        [
            [
                "*" if row.rules == summary.fitted_rules.rules else "",
                *(row.rules, row.tests, row.roles, row.r2, row.substitution, row.surgery),
                *(getattr(row.control, name) for name in ("r2", "substitution", "surgery")),
                *row.validation.values(),
            ]
            for row in rows
        ],
        f"The starred row was chosen by {summary.fitted_rules.chosen_by}. The random columns are "
        f"a control of the same size, made of random splits.{_swaps(summary)}",
    )


def addition_table(added: Addition, base: str, chain: int) -> Table:
    rows: tuple[tuple[str, FitScores | None, dict[str, Estimate]], ...] = (
        (base, added.before, {}),
        (f"× {added.factor}", added.after, added.gains),
        (
            f"× a random factor of {counted(added.values, 'value')}",
            added.random,
            added.random_gains,
        ),
    )
    return Table(
        "addition",
        f"What {added.factor} adds, on the test inputs",
        {
            **{
                "Scheme": "text",
                "Roles": "count",
                "R²": "real",
                "Subst.": "share",
                "Surgery": "share",
            },
            **{f"Gain in {_NAMES[name]}": "count" for name in added.gains},
        },
        [
            [
                name,
                s.roles,
                s.r2,
                s.substitution,
                s.surgery,
                *map(_gain, map(gains.get, added.gains)),
            ]
            for name, s, gains in rows
            if s is not None
        ],
        "Gains are in points, with 95% intervals. A factor tells something where its gain is "
        "clearly above both zero and the random factor's."
        + (f" Surgery is at {counted(chain, 'swap')}." if "surgery" in added.gains else ""),
    )


def content_finding(summary: Summary) -> str:
    gap, fitted = summary.frontier.content_gap, summary.fitted_rules
    if fitted.classes_read is None:  # A run of version 0.1.
        named = any('"' in detail.rule for detail in fitted.details)
        said = "The rules name some words." if named else ""
    elif fitted.classes_read:
        said = f"A role depends on which words of {listed(fitted.classes_read)} an input holds."
    else:
        said = "No role depends on which word of a class an input holds."
    if gap is None or gap.content is None or not gap.used:
        return said
    plain, rich = (
        fit_text(s.r2) if s.substitution is None else f"{percent(s.substitution)} substitution"
        for s in (gap.structure, gap.content)
    )
    return (
        f"{said} With tests or factors on content words ({listed(summary.data.hidden)}), the fit "
        f"has {rich}, and without, {plain}."
    ).strip()
