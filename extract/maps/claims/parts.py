"""Say which heads, attention layers and MLPs matter, and what they write."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from ...support.wording import listed
from ..results import Claim, Effect, MapResult, SiteResult
from ..roles.english import english
from ..roles.terms import Term
from ..sites import NOUNS
from .evidence import held_at, mainly, on_curve
from .words import EFFECT, claim, place

_MOST_TOLD = 4  # For each position and kind of part.
_MOST_NAMED = 6  # The most parts that one sentence names.


class _Work(NamedTuple):
    """What a part does. Parts that agree in all of this share a sentence."""

    kind: str
    position: str
    is_against: bool  # Their effect is negative.
    written: str


class _Part(NamedTuple):
    """A part, with the `kind` of edit for which it surely moves the prediction most."""

    result: SiteResult
    kind: str
    effect: Effect


def _sure_effect(result: MapResult, part: SiteResult) -> _Part | None:
    sure = [
        _Part(part, kind, effect)
        for kind, effect in part.passage.effects.items()
        if kind in result.survey.strong_kinds
        and abs(effect.value) >= result.settings.used_part
        and (effect.low > 0 or effect.high < 0)
        and effect.edits >= result.settings.first_edits
    ]
    return max(sure, key=lambda p: abs(result.survey.weighted(p.kind, p.effect)), default=None)


def part_claims(result: MapResult) -> list[Claim]:
    alike: dict[_Work, list[_Part]] = {}
    sure = filter(None, (_sure_effect(result, part) for part in result.parts))
    for part in sorted(sure, key=lambda part: -abs(part.effect.value)):
        site = part.result.site
        written = _written(result, part.result)
        work = _Work(site.part.kind, site.position, part.effect.value < 0, written)
        alike.setdefault(work, []).append(part)
    claims = []
    for where in product(NOUNS, result.survey.positions):
        for work in [work for work in alike if work[:2] == where][:_MOST_TOLD]:
            text = _sentence(result, alike[work], work)
            effects = [part.effect for part in alike[work]]
            sites = [part.result.site for part in alike[work]]
            claims.append(claim(text, EFFECT, effects, sites, is_upper_bound=work.is_against))
    return claims


def _sentence(result: MapResult, parts: Sequence[_Part], work: _Work) -> str:
    kinds = result.survey.kinds
    names = []
    for part, kind, effect in parts[:_MOST_NAMED]:
        of = "" if kind == result.as_drawn(part).leading_kind else f" for {kinds[kind].noun}"
        names.append(f"{part.site.number} ({effect.value:+.0%}{of})")
    if len(parts) > _MOST_NAMED:
        names.append(f"{len(parts) - _MOST_NAMED} more")
    plural, ending = ("s", "") if len(parts) > 1 else ("", "s")
    verbs = [f"work{ending} against the edit"] if work.is_against else []
    if work.written:
        verbs.append(f"write{ending} {work.written}")
    unknown = (
        f"pass{'' if plural else 'es'} on some of the effect, in a form that no test confirmed"
    )
    does = ", and ".join(verbs) or unknown
    return f"At {place(work.position, result)}, {NOUNS[work.kind]}{plural} {listed(names)} {does}."


def _written(result: MapResult, part: SiteResult) -> str:
    """Say what a part was shown to write: mainly one thing, one role's word, or else each thing."""
    if on_curve(result, part):
        slots = dict.fromkeys(slot for term in part.terms if term.knots for slot in term.slots)
        return f"{english(Term(tuple(slots)))} as a number"
    if part.score and part.score.is_table:
        return f"what depends on {english(Term(part.terms[0].slots))} alone"
    if main := mainly(result, part):
        return f"mainly {main[0]}"
    # What it writes for edits that hardly act through it would distract from what its effect is.
    kinds = [result.survey.kinds[k] for k in part.passage.kinds_from(result.settings.mattering)]
    acting = {slot for kind in kinds if kind.is_strong for slot in kind.touched}
    held = [h for h in held_at(result, part) if not h.term.slots or acting & set(h.term.slots)]
    if held and held[0].term.rules:
        return held[0].text
    plain = [each for each in held if each.term == Term(each.term.slots)]
    texts = [each.text for each in held if each not in plain]
    if plain:
        texts.append(english(Term(tuple(sorted(each.term.slots[0] for each in plain)))))
    return "; and ".join(sorted(texts))
