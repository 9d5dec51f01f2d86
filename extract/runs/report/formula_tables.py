"""The formula's figures as tables: the frontier, and what one factor adds."""

from __future__ import annotations

from itertools import pairwise

from ...render.tables import Table, tabulate
from ...stats.intervals import Estimate
from ...support.wording import counted, fit_text, listed, percent
from ..causal.addition import Addition
from ..causal.results import RuleEffect
from ..causal.study import FitScores
from ..features.catalogue import feature_named
from ..stages.frontier import FrontierRow
from ..stored.summary import Summary
from .glossary import captions

_NAMES = {"substitution": "subst.", "surgery": "surgery", "repeats": "repeats", "r2": "R²"}


def _gain(gain: Estimate | None) -> str | None:
    if gain is None:
        return None
    return f"{100 * gain.value:+z.1f} [{100 * gain.low:+z.1f}, {100 * gain.high:+z.1f}]"


def _figures(fit: FitScores) -> dict[str, object]:
    return {"Roles": fit.roles, "R²": fit.r2, "Subst.": fit.substitution, "Surgery": fit.surgery}


def _swaps(chain: int) -> str:
    return f" Surgery is at {counted(chain, 'swap')}." if chain else ""


def frontier(summary: Summary) -> Table:
    rows, fitted, words = summary.frontier.rows, summary.fitted_rules, captions(summary)
    figure = "surgery" if rows[0].surgery is not None else next(iter(rows[0].validation))

    def cells(row: FrontierRow) -> dict[str, object]:
        added, last = row.added, [f"{feature_named(n).about} ({n})" for n in row.factors[-1:]]
        # Where no gain was measured, the control's own figures show what it adds.
        control = added.random if added and not added.random_gains else None
        return {
            "": "*" if row.rules == fitted.rules else "",
            "Size": row.rules,
            words["added"]: last[0] if last else added.factor if added else "none: a bag of words",
            **_figures(row),
            "It adds": added and _gain(added.gains.get(figure)),
            "A random one": added and _gain(added.random_gains.get(figure)),
            "Random R²": control and control.r2,
            "Random subst.": control and control.substitution,
            "Random surgery": control and control.surgery,
            **{f"Val. {_NAMES[name]}": row.validation.get(name) for name in rows[0].validation},
        }

    how = "on validation data, it is the smallest that is not clearly worse than the best"
    note = (
        "Size counts factors and exceptions. The starred row is fitted.rules: "
        f"{'the user chose it' if fitted.chosen_by == 'user' else how}. What the last factor adds "
        f"to the row without it is in points of {_NAMES[figure]}, with a 95% interval, beside a "
        f"random factor with as many values.{_swaps(summary.data.chain)} Subst. is substitution, "
        "and Val. marks validation data. Each row merges its own values, so a row without its "
        "last factor need not be the one above."
    )
    for before, row in pairwise(rows):
        if row.factors[: len(before.factors)] != before.factors:
            note += f" Row {row.rules} starts from {', '.join(row.factors[:-1])}."
    note, kinds = words.get("frontier note", note), {"It adds": "count", "A random one": "count"}
    return tabulate("frontier", words["frontier"], map(cells, rows), note, kinds)


def addition_table(added: Addition, base: str, chain: int) -> Table:
    random = f"a random factor of {counted(added.values, 'value')}"
    schemes: list[tuple[str, FitScores | None, dict[str, Estimate]]] = [
        (base, added.before, {}),
        (f"× {added.factor}", added.after, added.gains),
        (f"× {random}", added.random, added.random_gains),
    ]
    gained = {f"Gain in {_NAMES[figure]}": figure for figure in added.gains}
    rows = (
        {"Scheme": name, **_figures(fit)} | {h: _gain(gains.get(f)) for h, f in gained.items()}
        for name, fit, gains in schemes
        if fit
    )
    note = (
        "Gains are in points, with 95% intervals. A factor tells something where its gain is "
        "clearly above both zero and the random factor's."
    ) + (_swaps(chain) if "surgery" in added.gains else "")
    title = f"What {added.factor} adds, on the test inputs"
    return tabulate("addition", title, rows, note, dict.fromkeys(gained, "count"))


def lost_without(effect: RuleEffect) -> str:
    """What a rule or a factor is worth, if that was measured."""
    losses = {"substitution": effect.substitution_loss, "surgery": effect.surgery_loss}
    changes = [f"{n} by {-100 * v:+z.1f} points" for n, v in losses.items() if v is not None]
    if effect.r2_loss is not None:
        changes.append(f"R² by {-effect.r2_loss:+z.3f}")
    return f"Leaving it out changes {listed(changes)}." if changes else ""


def content_finding(summary: Summary) -> str:
    gap, read = summary.frontier.content_gap, summary.fitted_rules.classes_read
    said = "No role depends on which word of a class an input holds."
    if read:
        said = f"A role depends on which words of {listed(read)} an input holds."
    said = summary.captions.get("content", said)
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
