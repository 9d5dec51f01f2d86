"""Say which attention heads matter, and what they write."""

from collections.abc import Sequence
from typing import NamedTuple

from ...support.wording import listed, visible
from ..results import Claim, Effect, MapResult, SiteResult
from ..roles.english import english
from ..roles.terms import Term
from .evidence import held_at, mainly
from .words import EFFECT, claim, place

_MOST_TOLD = 4  # For each position.
_MOST_NAMED = 6  # The most heads that one sentence names.


class _Work(NamedTuple):
    """What a head does. Heads that agree in all of this share a sentence."""

    position: str
    is_against: bool  # Their effect is negative.
    written: str


class _Head(NamedTuple):
    """A head, with the `kind` of edit for which its `effect` is largest and has a sure sign."""

    result: SiteResult
    kind: str
    effect: Effect


def _sure_effect(result: MapResult, head: SiteResult) -> _Head | None:
    sure = [
        _Head(head, kind, effect)
        for kind, effect in head.passage.effects.items()
        if kind in result.survey.strong_kinds
        and abs(effect.value) >= result.settings.used_head
        and (effect.low > 0 or effect.high < 0)
        and effect.edits >= result.settings.first_edits
    ]
    return max(sure, key=lambda each: abs(each.effect.value), default=None)


def head_claims(result: MapResult) -> list[Claim]:
    alike: dict[_Work, list[_Head]] = {}
    sure = filter(None, (_sure_effect(result, head) for head in result.heads))
    for head in sorted(sure, key=lambda head: -abs(head.effect.value)):
        written = _written(result, head.result)
        work = _Work(head.result.site.position, head.effect.value < 0, written)
        alike.setdefault(work, []).append(head)
    claims = []
    for position in result.survey.positions:
        for work in [work for work in alike if work.position == position][:_MOST_TOLD]:
            text = _sentence(result, alike[work], work)
            effects = [head.effect for head in alike[work]]
            sites = [head.result.site for head in alike[work]]
            claims.append(claim(text, EFFECT, effects, sites, is_upper_bound=work.is_against))
    return claims


def _sentence(result: MapResult, heads: Sequence[_Head], work: _Work) -> str:
    names = []
    for head, kind, effect in heads[:_MOST_NAMED]:
        of = "" if kind == head.leading_kind else f" of {visible(kind)}"  # The table has another.
        names.append(f"{head.site.number} ({effect.value:+.0%}{of})")
    if len(heads) > _MOST_NAMED:
        names.append(f"{len(heads) - _MOST_NAMED} more")
    plural, ending = ("s", "") if len(heads) > 1 else ("", "s")
    verbs = [f"work{ending} against the edit"] if work.is_against else []
    if work.written:
        verbs.append(f"write{ending} {work.written}")
    does = ", and ".join(verbs) or f"matter{ending}"
    return f"At {place(work.position, result)}, head{plural} {listed(names)} {does}."


def _written(result: MapResult, head: SiteResult) -> str:
    """Say what a head was shown to write: mainly one thing, one role's word, or else each thing."""
    if main := mainly(result, head):
        return f"mainly {main[0]}"
    held = held_at(result, head)
    if held and held[0].term.rules:
        return held[0].text
    plain = [each for each in held if each.term == Term(each.term.slots)]
    texts = [each.text for each in held if each not in plain]
    if plain:
        texts.append(english(Term(tuple(sorted(each.term.slots[0] for each in plain)))))
    return "; and ".join(sorted(texts))
