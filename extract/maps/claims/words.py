"""How a map's texts name its figures, positions and groups."""

from collections.abc import Iterable, Sequence

from ...stats.intervals import Estimate
from ...support.wording import layer_ranges, listed, percent, quoted, visible
from ..prompts.prompt import READ_AT, braced
from ..results import Claim, EditKind, Effect, Formula, MapResult, SiteResult
from ..sites import Site

# What a claim's figure may measure, and what that means.
EFFECT = "effect"
GAIN = "gain"
RECOVERED = "recovered"
LEFT_OVER = "left over"
LEAD = "lead"
MEANINGS = {
    EFFECT: "Effect is as on the map. A slot reaches a position when a fifth of its effect does.",
    GAIN: "Gain is how much less is recovered without what is claimed, on edits that change it.",
    LEAD: "Lead is how much more the program recovers than those rules, on the same trials.",
    LEFT_OVER: "Left over is the share of what patches do there that the formula has no term for.",
}
NO_TEST_EDITS = (
    "Every prompt was needed for the fit, which leaves none to test on. Add a slot whose words "
    "vary the context, or give more rows."
)


def share(value: float | None, digits: int = 0) -> str:
    """Write a share in per cent. What falls short of 100% is not rounded up to it."""
    if value is not None and 0.9995 <= value < 1:
        return ">99.9%"
    if value is not None and abs(value) > 9.99:  # As the end of an interval from very few edits.
        return "<-999%" if value < 0 else ">999%"
    return percent(value, digits)


def share_range(values: Iterable[float | None]) -> str | None:
    known = [value for value in values if value is not None]
    if not known:
        return None
    lowest = share(min(known))
    highest = share(max(known))
    return lowest if lowest == highest else f"{lowest} to {highest}"


def claim(
    text: str,
    measures: str,
    figures: Sequence[Estimate | Effect],
    sites: Sequence[Site] = (),
    *,
    is_upper_bound: bool = False,
) -> Claim:
    """Make a claim with the least favourable of its figures. It says they are high, or bounded."""
    worst = (
        max(figures, key=lambda f: f.high) if is_upper_bound else min(figures, key=lambda f: f.low)
    )
    return Claim(text, measures, worst.value, worst.low, worst.high, [str(site) for site in sites])


def changed_by(kind: EditKind) -> str:
    """Say what a kind of edit changes, with any slots that follow."""
    following = [braced(slot) for slot in kind.touched if slot not in kind.slots]
    if following and kind.slots:
        return f"{kind.noun}, and with it {listed(following)} wherever that depends on it"
    return kind.noun


def layer_span(results: Sequence[SiteResult]) -> str:
    """Name some sites' layers, as in "layers 0 to 7 and 9"."""
    return layer_ranges([result.site.layer for result in results])


def place(position: str, result: MapResult) -> str:
    """Name a position: a slot in braces, fixed text in quotes, or where the prediction is read."""
    if position == result.survey.read_at:
        return READ_AT[position]
    # The name of fixed text has its escapes already.
    return braced(position) if position in result.survey.slots else f'"{visible(position)}"'


def holder(sites: Sequence[SiteResult], result: MapResult) -> str:
    """Name what the formulas of one position's sites are of: that position, or its last token."""
    where = place(sites[0].site.position, result)
    is_span = sites[0].site.position != result.survey.read_at and any(
        site.last_token for site in sites
    )
    return f"the last token of {where}" if is_span else where


def places(result: MapResult, sites: Sequence[SiteResult]) -> str:
    """Name some sites, as in "{a} at layers 1 to 3, and the last token at layer 9"."""
    by_position: dict[str, list[SiteResult]] = {}
    for site in sites:
        by_position.setdefault(site.site.position, []).append(site)
    named = [f"{holder(row, result)} at {layer_span(row)}" for row in by_position.values()]
    return "; ".join(named) if len(named) > 2 else ", and ".join(named)


def group_texts(formula: Formula, most: int | None = None) -> list[str]:
    """Write each of a formula's groups with its name, and with at `most` so many of its words."""
    texts = []
    for words, name in zip(formula.groups, formula.group_names, strict=True):
        shown = [quoted(word) for word in words[:most]]
        if len(shown) < len(words):
            shown.append("…")
        listing = f"({', '.join(shown)})"
        texts.append(f"{visible(name)} {listing}" if name else listing)
    return texts
