"""The formula's figures as tables: the frontier, and what one factor adds."""

from itertools import pairwise

from ...render.tables import Table, tabulate
from ...stats.intervals import Estimate
from ...support.wording import counted, listed, percent, r2_text
from ..causal.addition import Addition
from ..causal.results import RuleEffect
from ..causal.study import FitScores
from ..features.catalogue import feature_named
from ..stages.frontier import FrontierRow
from ..stored.summary import Summary

_NAMES = {"substitution": "subst.", "surgery": "surgery", "repeats": "repeats", "r2": "R²"}


def _gain_text(gain: Estimate | None) -> str | None:
    """Write a gain in percentage points, with its interval."""
    if gain is None:
        return None
    return f"{100 * gain.value:+z.1f} [{100 * gain.low:+z.1f}, {100 * gain.high:+z.1f}]"


def _figures(fit: FitScores) -> dict[str, object]:
    return {"Roles": fit.roles, "R²": fit.r2, "Subst.": fit.substitution, "Surgery": fit.surgery}


def _at_swaps(swaps: int) -> str:
    return f" Surgery is at {counted(swaps, 'swap')}." if swaps else ""


def frontier(summary: Summary) -> Table:
    """Tabulate the best fit of each size, with what its last part adds beside a random control."""
    rows = summary.frontier.rows
    has_formulas = summary.frontier.has_formulas
    figure = "surgery" if rows[0].surgery is not None else next(iter(rows[0].validation))

    def cells(row: FrontierRow) -> dict[str, object]:
        added = row.added
        # The random control's own scores are shown only where its gains were not measured.
        control = added.random if added and not added.random_gains else None
        return {
            "": "*" if row.rules == summary.fitted_rules.rules else "",
            "Size": row.rules,
            "Last factor" if has_formulas else "List": _last_part(row),
            **_figures(row),
            "It adds": _gain_text(added.gains.get(figure)) if added else None,
            "A random one": _gain_text(added.random_gains.get(figure)) if added else None,
            "Random R²": control.r2 if control else None,
            "Random subst.": control.substitution if control else None,
            "Random surgery": control.surgery if control else None,
            **{f"Val. {_NAMES[name]}": row.validation.get(name) for name in rows[0].validation},
        }

    if has_formulas:
        title = "The best formula of each size, on the test inputs"
        note = _frontier_note(summary, figure)
    else:
        title = "Rules fitted to the encodings: size against accuracy"
        note = (
            f"The starred row was chosen by {summary.fitted_rules.chosen_by}. The random columns "
            f"are a control of the same size, made of random splits.{_at_swaps(summary.data.chain)}"
        )
    kinds = {"It adds": "count", "A random one": "count"}  # Already text, but laid out as numbers.
    return tabulate("frontier", title, map(cells, rows), note, kinds)


def _last_part(row: FrontierRow) -> str:
    if row.factors:
        return f"{feature_named(row.factors[-1]).about} ({row.factors[-1]})"
    return row.added.factor if row.added else "none: a bag of words"


def _frontier_note(summary: Summary, figure: str) -> str:
    """Explain the frontier's table, whose gains are in points of `figure`."""
    why = "on validation data, it is the smallest that is not clearly worse than the best"
    if summary.fitted_rules.chosen_by == "user":
        why = "the user chose it"
    note = (
        f"Size counts factors and exceptions. The starred row is fitted.rules: {why}. What the "
        f"last factor adds to the row without it is in points of {_NAMES[figure]}, with a 95% "
        f"interval, beside a random factor with as many values.{_at_swaps(summary.data.chain)} "
        "Subst. is substitution, and Val. marks validation data. Each row merges its own values, "
        "so a row without its last factor need not be the one above."
    )
    for before, row in pairwise(summary.frontier.rows):
        if row.factors[: len(before.factors)] != before.factors:
            note += f" Row {row.rules} starts from {', '.join(row.factors[:-1])}."
    return note


def addition_table(added: Addition, base: str, chain: int) -> Table:
    """Tabulate three schemes: `base`, `base` × the added factor, and `base` × a random factor."""
    random = f"a random factor of {counted(added.values, 'value')}"
    schemes: list[tuple[str, FitScores | None, dict[str, Estimate]]] = [
        (base, added.before, {}),
        (f"× {added.factor}", added.after, added.gains),
        (f"× {random}", added.random, added.random_gains),
    ]
    gained = {f"Gain in {_NAMES[figure]}": figure for figure in added.gains}
    rows = (
        {"Scheme": name, **_figures(fit)} | {h: _gain_text(gains.get(f)) for h, f in gained.items()}
        for name, fit, gains in schemes
        if fit
    )
    note = (
        "Gains are in points, with 95% intervals. A factor tells something where its gain is "
        "clearly above both zero and the random factor's."
    ) + (_at_swaps(chain) if "surgery" in added.gains else "")
    title = f"What {added.factor} adds, on the test inputs"
    return tabulate("addition", title, rows, note, dict.fromkeys(gained, "count"))


def lost_without(effect: RuleEffect) -> str:
    """Say what leaving out a rule or a factor changes, if that was measured."""
    losses = {"substitution": effect.substitution_loss, "surgery": effect.surgery_loss}
    changes = [f"{n} by {-100 * v:+z.1f} points" for n, v in losses.items() if v is not None]
    if effect.r2_loss is not None:
        changes.append(f"R² by {-effect.r2_loss:+z.3f}")
    return f"Leaving it out changes {listed(changes)}." if changes else ""


def content_finding(summary: Summary) -> str:
    """Say whether a role depends on which word of a class is used, and what that gains."""
    classes_read = summary.fitted_rules.classes_read  # None in runs of version 0.1.
    sentences = []
    if classes_read:
        sentences.append(f"A role depends on which words of {listed(classes_read)} an input holds.")
    elif classes_read is not None:
        sentences.append("No role depends on which word of a class an input holds.")
    gap = summary.frontier.content_gap
    if gap and gap.content and gap.used:
        sentences.append(
            f"With tests or factors on content words ({listed(summary.data.hidden)}), the fit "
            f"has {_main_figure(gap.content)}, and without, {_main_figure(gap.structure)}."
        )
    return " ".join(sentences)


def _main_figure(fit: FitScores) -> str:
    if fit.substitution is None:
        return r2_text(fit.r2)
    return f"{percent(fit.substitution)} substitution"
