"""The four answers with which a map's page and its terminal output both lead."""

from collections.abc import Sequence
from typing import NamedTuple

from ...support.wording import as_sentence, counted, listed, visible
from ..claims.words import EFFECT
from ..formats.layers import StoredClaim, StoredMap
from ..program.source import where_held
from ..results import MapResult
from ..sites import ATTENTION, HEAD, MLP, NOUNS
from . import notes

_OF_CONDUCT = ("accuracy", "share", "the answers' probability")  # What those claims measure.
_OF_QUALITY = "median recovered"
_REACHES = "A slot reaches a position once a fifth of its effect passes. A trace may come earlier."
_MINOR = "These passed their tests too, but may have little effect:"


class Answer(NamedTuple):
    """A question, with the tested `claims` that answer it, and other facts as `remarks`."""

    question: str
    claims: Sequence[StoredClaim]
    remarks: Sequence[str]

    @property
    def sections(self) -> dict[str, list[StoredClaim]]:
        """Its claims under their headings. The first heading is empty."""
        minor = [claim for claim in self.claims if claim.standing == "minor"]
        sections = {"": [claim for claim in self.claims if claim not in minor], _MINOR: minor}
        return {heading: claims for heading, claims in sections.items() if claims}


class Overview(NamedTuple):
    task: Answer
    stored: Answer
    program: Answer
    trust: Answer
    parts: Answer  # It is asked only of a map with heads or other parts.


def overview(stored: StoredMap, result: MapResult) -> Overview:
    """Share out the claims. Those on trust come last, from the formulas' median or with no site."""
    claims = stored.claims or []
    task = [claim for claim in claims if claim.measures in _OF_CONDUCT]
    parts = {str(part.site) for part in result.parts}
    of_parts = [claim for claim in claims if parts.intersection(claim.sites)]
    rest = [claim for claim in claims if claim not in (*task, *of_parts)]
    on_trust = (c.measures == _OF_QUALITY or (c.is_share and not c.sites) for c in rest)
    split = next((number for number, is_so in enumerate(on_trust) if is_so), len(rest))
    # The program's claims lead, since it is tested on the most.
    trust = sorted(rest[split:], key=lambda claim: bool(claim.sites) or claim.measures == EFFECT)
    untested = [stored.finding] if stored.claims is None else []
    on_effects = [_REACHES] if any(claim.measures == EFFECT for claim in rest[:split]) else []
    return Overview(
        Answer("Does the model do the task?", task, notes.on_answers(result)),
        Answer("What is stored where?", rest[:split], untested or on_effects),
        Answer("What is the program?", (), _on_program(result)),
        Answer("How far can I trust it?", trust, notes.caveats(result, bool(untested))),
        Answer("Which parts of the blocks matter?", of_parts, _on_parts(result)),
    )


def _on_parts(result: MapResult) -> list[str]:
    untried = [f"{NOUNS[k]}s" for k in (HEAD, ATTENTION, MLP) if k not in result.settings.kinds]
    return [f"No {listed(untried, 'or')} were patched."] if untried else []


def _on_program(result: MapResult) -> list[str]:
    """Give a sentence, followed by the program's rules and variables if the map has one."""
    if result.program is None:
        why = f": {result.why_no_program}" if result.why_no_program else ""
        return [f"The map has no program{why}."]
    rules = result.program.rules
    lines = [f"An answer's score is a constant of its own, plus {counted(len(rules), 'rule')}:"]
    lines += [as_sentence(visible(rule)) for rule in rules]
    for node in result.program.variables:
        if node.parents and not node.is_rule:
            held = f" The program reads it at {where}." if (where := where_held(node.sites)) else ""
            lines.append(f"{{{node.name}}} is {visible(node.definition)}.{held}")
    return lines
