"""Say which attention heads matter, and what they write."""

from collections.abc import Sequence
from typing import NamedTuple

from ...support.wording import listed
from ..results import Claim, MapResult, SiteResult
from ..roles.terms import Term
from .evidence import held_at, mainly
from .words import EFFECT, claim, place

_MOST_TOLD = 6
_MOST_NAMED = 6  # The most heads that one sentence names.


class _Work(NamedTuple):
    """What a head does. Heads that agree in all of this share a sentence."""

    position: str
    is_against: bool  # Their effect is negative.
    written: str


def head_claims(result: MapResult) -> list[Claim]:
    alike: dict[_Work, list[SiteResult]] = {}
    for head in sorted(result.heads, key=lambda head: -abs(head.effect.value)):
        is_large = abs(head.effect.value) >= result.settings.used_head
        has_sure_sign = head.effect.low > 0 or head.effect.high < 0
        if is_large and has_sure_sign and head.effect.edits >= result.settings.first_edits:
            work = _Work(head.site.position, head.effect.value < 0, _written(result, head))
            alike.setdefault(work, []).append(head)
    return [
        claim(
            _sentence(result, heads, work),
            EFFECT,
            [head.effect for head in heads],
            [head.site for head in heads],
            is_upper_bound=work.is_against,
        )
        for work, heads in list(alike.items())[:_MOST_TOLD]
    ]


def _sentence(result: MapResult, heads: Sequence[SiteResult], work: _Work) -> str:
    names = [f"{head.site.number} ({head.effect.value:+.0%})" for head in heads[:_MOST_NAMED]]
    if len(heads) > _MOST_NAMED:
        names.append(f"{len(heads) - _MOST_NAMED} more")
    plural, ending = ("s", "") if len(heads) > 1 else ("", "s")
    verbs = [f"work{ending} against the edit"] if work.is_against else []
    if work.written:
        verbs.append(f"write{ending} {work.written}")
    does = ", and ".join(verbs) or f"matter{ending}"
    return f"At {place(work.position, result)}, head{plural} {listed(names)} {does}."


def _written(result: MapResult, head: SiteResult) -> str:
    """Say what a head was shown to write: mainly one thing, or else each thing."""
    if main := mainly(result, head):
        return f"mainly {main[0]}"
    held = [each.term for each in held_at(result, head)]
    plain = [term for term in held if not term.factors and not term.groups]
    texts = [term.english() for term in held if term not in plain]
    if plain:
        slots = sorted({slot for term in plain for slot in term.slots})
        texts.append(Term(tuple(slots)).english())
    return "; and ".join(sorted(texts))
