"""Say which attention heads matter, and what they write."""

from collections.abc import Sequence
from typing import NamedTuple

from ...support.wording import listed
from ..results import MapResult, SiteResult
from ..roles.terms import braced
from .words import place, share

_MOST_SENTENCES = 6
_MOST_NAMED = 6  # The most heads that one sentence names.


class _Work(NamedTuple):
    """What a head does. Heads that agree in all of this share a sentence."""

    position: str
    is_against: bool  # Their effect is negative.
    written: str


def head_sentences(result: MapResult) -> list[str]:
    alike: dict[_Work, list[SiteResult]] = {}
    for head in sorted(result.heads, key=lambda head: -abs(head.effect.value)):
        if head.is_used:
            work = _Work(head.site.position, head.effect.value < 0, _written(result, head))
            alike.setdefault(work, []).append(head)
    if result.heads and not alike:
        return [f"No single head carries {result.settings.used_head:.0%} of an edit's effect."]
    sentences = []
    last_position = None
    for work, heads in list(alike.items())[:_MOST_SENTENCES]:
        is_new = work.position != last_position
        opening = f"At {place(work.position, result)}, head" if is_new else "Head"
        sentences.append(_sentence(opening, heads, work))
        if work.written and not all(result.does_well(head) for head in heads):
            least = min(head.recovered or 0 for head in heads)
            sentences.append(f"That is rough: it recovers as little as {share(least)}.")
        last_position = work.position
    return sentences


def _sentence(opening: str, heads: Sequence[SiteResult], work: _Work) -> str:
    names = [f"{h.site.layer}.{h.site.head} ({h.effect.value:+.0%})" for h in heads[:_MOST_NAMED]]
    if len(heads) > _MOST_NAMED:
        names.append(f"{len(heads) - _MOST_NAMED} more")
    subject = f"{opening}s {listed(names)}" if len(heads) > 1 else f"{opening} {listed(names)}"
    ending = "" if len(heads) > 1 else "s"
    if not work.written:
        return f"{subject} matter{ending}."
    if work.is_against:
        return f"{subject} work{ending} against the edit, and write{ending} {work.written}."
    return f"{subject} write{ending} {work.written}."


def _written(result: MapResult, head: SiteResult) -> str:
    """Say what a head writes: its leading term, or the word in one role if that role dominates."""
    if head.formula is None:
        return ""
    leading = head.formula.terms[0]
    if leading.groups:
        return leading.english()
    for role, part in (head.formula.role_shares or {}).items():
        word = leading.word_with(role)
        if word and part >= result.settings.good:
            return word
    if leading.factors:
        return leading.english()
    slots = sorted(slot for term in head.terms if not term.factors for slot in term.slots)
    return f"the {'words' if len(slots) > 1 else 'word'} in {listed(map(braced, slots))}"
