"""How a map's texts name its figures, positions and groups."""

from collections.abc import Sequence

from ...support.wording import layer_ranges, percent, quoted, visible
from ..prompts.prompt import LAST
from ..results import Formula, MapResult, SiteResult
from ..roles.terms import braced


def share(value: float | None, digits: int = 0) -> str:
    """Write a share in per cent. What falls short of 100% is not rounded up to it."""
    if value is not None and 0.9995 <= value < 1:
        return ">99.9%"
    if value is not None and value < -9.99:  # As the end of an interval from very few edits.
        return "<-999%"
    return percent(value, digits)


def layer_span(results: Sequence[SiteResult]) -> str:
    """Name some sites' layers, as in "layers 0 to 7 and 9"."""
    return layer_ranges([result.site.layer for result in results])


def place(position: str, result: MapResult) -> str:
    """Name a position: a slot in braces, fixed text in quotes, or the last token."""
    if position == LAST:
        return "the last token"
    return braced(position) if position in result.survey.slots else quoted(position)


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
