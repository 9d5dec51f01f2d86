"""A map's tables: its formulas, its tensor products, its heads, and every site."""

from dataclasses import asdict
from itertools import groupby

from ...render.tables import Table, tabulate
from ...stats.intervals import Estimate
from ..claims.evidence import systematic
from ..claims.words import changed_by, layer_span, share, share_range
from ..results import Beside, MapResult, SiteResult
from ..sites import STREAM
from .picture import grid

_WIDEST = 1  # An interval that is wider than all from 0 to 100% says nothing of a share.


def _used_parts(result: MapResult) -> list[SiteResult]:
    used = (result.as_drawn(part) for part in result.parts if part.is_used)
    return sorted(used, key=lambda part: (part.site.part.kind, -part.effect.value))


def main_tables(result: MapResult) -> list[Table]:
    """Make the tables that the page shows, each of which is also a file. One may have no rows."""
    return [
        _located_table(result),
        _formula_table(result),
        _binding_table(result),
        _part_table(result),
    ]


def _located_table(result: MapResult) -> Table:
    """Give each kind's size, and the least of its effect that the used sites of a layer carry."""
    rows = []
    for name, kind in result.survey.kinds.items() if result.located else ():
        located = {j.layer: j.passage.effects.get(name) for j in result.located if kind.is_strong}
        shares = {layer: effect.value for layer, effect in located.items() if effect}
        lowest = min(shares, key=shares.__getitem__, default=None)
        rows.append(
            {
                "Kind": name,
                "It changes": changed_by(kind),
                "Edits": kind.edits,
                "Size": share(kind.moved / result.survey.strongest)
                + ("" if kind.is_strong else ", weak"),
                "Located": share_range(shares.values()),
                "Least at layer": lowest,
            }
        )
    note = (
        "Size is how far a kind moves the prediction, beside the strongest. Located is the share "
        "of its effect that a layer's used sites carry together. The rest passes elsewhere."
    )
    return tabulate("edits", "The kinds of edit", rows, note)


def _formula_table(result: MapResult) -> Table:
    rows = []
    for position, cells in grid(result).items():
        for letter, neighbours in groupby(cells, lambda cell: cell.letter):
            if not letter:
                continue
            sites = [cell.result for cell in neighbours]
            is_table = all(site.score and site.score.is_table for site in sites)
            rows.append(
                {
                    "Position": position,
                    "Layers": layer_span(sites).partition(" ")[2],  # Without the word "layers".
                    "Recovered": share_range(site.recovered for site in sites),
                    "Random": share_range(site.score.random for site in sites if site.score),
                    "Formula": f"{letter}: {sites[0].formula}{' (one word)' if is_table else ''}",
                }
            )
    note = (
        "Recovered is 100% if patching in the formula's change does just what patching in the real "
        "state does, and 0% if it is no closer than no patch. It is measured on test edits. Random "
        "is the same for a change of that length in a random direction, on up to "
        f"{result.settings.random_edits} of them. Where only one word matters for the state, a "
        "vector for each word cannot fail, so it gets only a few edits and no claim."
    )
    return tabulate("formulas", "The formulas", rows, note)


def _binding_table(result: MapResult) -> Table:
    rows = []
    for site in (*result.sites, *_used_parts(result)):
        if site.formula is None or not site.formula.sizes:
            continue
        first = next(number for number, term in enumerate(site.terms) if term.binds)
        m, n = site.formula.sizes[first]
        words, roles = site.formula.full_sizes[first]
        tests = site.product_tests
        rows.append(
            {
                "Site": str(site.site),
                "f, r (of)": f"{m}, {n} ({words}, {roles})",
                "Bilinear": _beside_table(tests.bilinear),
                "Withheld pairs": _beside_table(tests.new_pairs),
                "Floor": share(tests.new_pairs.floor) if tests.new_pairs else None,
                "New words": _beside_table(tests.new_words),
                "Systematic": "yes" if systematic(result, site) else "not confirmed",
            }
        )
    note = (
        "Bilinear is what W Σ f ⊗ r + b recovers, with f and r of those lengths in place of one "
        "number for each word and role. Withheld pairs is what a fit recovers that never saw some "
        "words in one role and predicts those vectors; Floor is the best formula with no binding. "
        "New words were left out of the fit, and then measured in up to "
        f"{result.settings.measuring_prompts} prompts. In brackets is the full table, on the same "
        f"edits. Withholding needs {result.settings.words_per_withheld} words that each have two "
        "roles, and two test edits that move a withheld pair."
    )
    return tabulate("bindings", "Is each binding a tensor product?", rows, note)


def _beside_table(tested: Beside | None) -> str | None:
    return f"{share(tested.value)} ({share(tested.table)})" if tested else None


def _part_table(result: MapResult) -> Table:
    rows = (
        {
            "Part": head.site.name,
            "Position": head.site.position,
            "Effect": f"{head.effect.value:+.0%} [{head.effect.low:+.0%}, {head.effect.high:+.0%}]",
            "Kind of edit": head.leading_kind,
            "Recovered": with_interval(head.score.recovered if head.score else None),
            "Formula": str(head.formula) if head.formula else None,
        }
        for head in _used_parts(result)
    )
    note = (
        "Head 2.5 is head 5 of block 2, both counted from 0. A part's effect is that of patching "
        "it alone, for the kind whose effect is furthest from 0. A negative one works against "
        "the edit."
    )
    return tabulate("heads", "The parts that matter", rows, note)


def with_interval(estimate: Estimate | None) -> str | None:
    if estimate is None:
        return None
    if estimate.high - estimate.low > _WIDEST:
        return "cannot tell"
    return f"{share(estimate.value)} [{share(estimate.low)}, {share(estimate.high)}]"


def joint_table(result: MapResult) -> Table:
    """Make a row for each layer, kind of edit and set of positions that was patched together."""
    rows = (
        {
            "Set": name,
            "Layer": joint.layer,
            "Positions": ", ".join(joint.positions),
            "Kind of edit": kind,
            "Effect": Estimate(**asdict(effect)),
            "Validation edits": effect.edits,
        }
        for name, joints in (("used", result.located), ("like", result.together))
        for joint in joints
        for kind, effect in joint.passage.effects.items()
    )
    return tabulate("together", "", rows)


def site_table(result: MapResult) -> Table:
    """Make a row of unrounded figures for every site and head."""
    rows = (
        {
            "Position": site.site.position,
            "Layer": site.site.layer,
            "Head": site.site.part.number,
            "Part": None if site.site.part == STREAM else site.site.part.kind,
            "Effect": Estimate(**asdict(site.effect)) if site.leading_kind else None,
            "Edited slot": site.leading_kind,
            "Validation edits": site.effect.edits,
            "Recovered": site.score.recovered if site.score else None,
            "Random": site.score.random if site.score else None,
            "Test edits": site.score.edits if site.score else None,
            "Formula": str(site.formula) if site.formula else None,
        }
        for site in (*result.sites, *result.parts)
    )
    return tabulate("sites", "", rows)
