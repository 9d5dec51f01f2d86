"""A map's claims without their layers and figures, so that maps can be compared."""

import re

from ..results import MapResult
from .contents import statements
from .passages import arrivals_at
from .words import place

# An example, or the names of some labels.
_PARTICULARS = re.compile(r' \((such as )?".*?" in the first prompt\)| \([^{}]* or [^{}]*\)$')


def gists(result: MapResult) -> dict[str, list[int]]:
    """Give each statement that passed its test, with the layers that it is about."""
    found: dict[str, list[int]] = {}
    for position in result.survey.positions:
        for (layer, _), arriving in arrivals_at(result, position).items():
            found |= {f"{noun} reaches {place(position, result)}": [layer] for noun, _ in arriving}
    for site in (site for site in result.sites if site.terms):
        for statement, _ in statements(result, site):
            text = _PARTICULARS.sub("", statement.text)
            holder = place(site.site.position, result)
            found.setdefault(f"{holder} holds {text}", []).append(site.site.layer)
    for node in result.program.variables if result.program else ():
        if node.is_rule:
            rule = re.sub(r"^([+-])[\d.e-]+", r"\1w", re.split(r": |\. With", node.definition)[0])
            found[f"the program has the rule: {rule}"] = []
    return found
