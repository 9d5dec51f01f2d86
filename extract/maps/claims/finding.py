"""A map's finding in a few sentences. Neighbouring sites that hold the same are told together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from statistics import median

from ...layers_results import Layers
from ...support.wording import counted, listed, percent, probability, quoted, runs_of, visible
from ..fitting.search import MOST_TERMS
from ..patching.patches import USED
from ..prompts.prompt import LAST
from ..results import GOOD, RARE, Beside, HeadResult, Result, SiteResult
from ..roles.terms import Term, braced

_SENTENCES = 6  # About what the sites hold. The table has the rest.
_GROUP_WORDS = 3
_HEADS = 6  # In one sentence.

Stretch = Sequence[SiteResult]  # Neighbouring layers at one position.


def share(value: float | None, digits: int = 0) -> str:
    """What falls short of 100% is not rounded up to it."""
    if value is not None and 0.9995 <= value < 1:
        return ">99.9%"
    if value is not None and value < -9.99:  # As the end of an interval from very few edits.
        return "<-999%"
    return percent(value, digits).replace("-0%", "0%")


def map_finding(found: Layers) -> str:
    chance = found.behaviour.answers_share if found.behaviour else None
    if chance is not None and chance < RARE:
        return (
            "The model would hardly ever give the answers: together they have "
            f"{probability(chance)}. What follows is only about how it ranks them. {_claims(found)}"
        )
    return _claims(found)


def _claims(found: Layers) -> str:
    assert found.measured
    if not found.measured.is_moved:
        return (
            "The edits do not move the model's prediction, so there is nothing to map and no claim "
            "is made. Check that the prompts end just before a word that depends on a slot."
        )
    if not (used := [site for site in found.sites if site.is_used]):
        return (
            "The edits move the model's prediction, but no site that was measured carries "
            f"{USED:.0%} of that, so no formula was sought."
        )
    stretches = _stretches(found.sites)
    own = [each for each in stretches if _is_own_word(each[0]) and not _with_groups(each)]
    others = [each for each in stretches if each not in own]
    told = sorted(others, key=lambda each: -sum(site.effect for site in each))[:_SENTENCES]
    sentences, seen = [_own_words(own, found)] if own else [], list[list[list[str]]]()
    for each in sorted(told, key=others.index):
        sentences += [_sentence(each, found), *_groups(each, seen)]
    if rest := sum(len(each) for each in others if each not in told):
        sentences.append(f"The map has {counted(rest, 'more used site')}.")
    return " ".join([*sentences, *_evidence(used, found), *_unseen(used), *_heads(found)])


def _held(site: Result) -> list[Term]:
    """Its terms without their groups, if they do well."""
    return [replace(term, groups=()) for term in site.structure or () if site.does_well]


def _is_own_word(site: SiteResult) -> bool:
    return _held(site) == [Term((site.position,))]


def _with_groups(stretch: Stretch) -> Stretch:
    return [site for site in stretch if site.groups and site.does_well]


def _stretches(sites: Sequence[SiteResult]) -> list[Stretch]:
    """In a stretch, every site has the leading term of the first, and of each later one."""
    found: list[list[SiteResult]] = []
    for _, alike in groupby(sites, lambda site: (site.position, site.is_used, _is_own_word(site))):
        found.append([])
        for site in (site for site in alike if site.is_used):
            held, before = _held(site), [*map(_held, found[-1])]
            is_same = all(set(held) == set(each) for each in before)
            if not is_same and not (
                held and all(held[0] in each for each in before) and before[0][0] in held
            ):
                found.append([])
            found[-1].append(site)
    return [each for each in found if each]


def layer_span(sites: Stretch) -> str:
    return runs_of([site.layer for site in sites])


def place(position: str, found: Layers) -> str:
    assert found.measured
    if position == LAST:
        return "the last token"
    return braced(position) if position in found.measured.slots else quoted(position)


def _own_words(stretches: Sequence[Stretch], found: Layers) -> str:
    layers: dict[str, list[int]] = {}
    for each in stretches:
        layers.setdefault(place(each[0].position, found), []).extend(s.layer for s in each)
    by_span: dict[str, list[str]] = {}
    for where, its in layers.items():
        by_span.setdefault(runs_of(its), []).append(where)
    (span, places), *others = by_span.items()
    verb = "each hold their" if places[1:] else "holds its"
    more = [f"{listed(its)} at {other}" for other, its in others]
    also = f" The same goes for {', and for '.join(more)}." * bool(more)
    return f"At {span}, {listed(places)} {verb} own word.{also}"


def _sentence(stretch: Stretch, found: Layers) -> str:
    span, where = layer_span(stretch), place(stretch[0].position, found)
    best = max(stretch, key=lambda site: (site.recovered is not None, site.recovered))
    if best.recovered is None:
        return f"The model uses {where} at {span}, but too few prompts test a formula there."
    if not best.does_well:
        return (
            f"The model uses {where} at {span}, but no formula was found that does well there. "
            f"Those chosen, from sums of up to {MOST_TERMS} terms, recover at most "
            f"{share(best.recovered)}."
        )
    shared = [term for term in _held(best) if all(term in _held(site) for site in stretch)]
    first, *more = (term.english(best.position) for term in shared)
    return f"At {span}, {where} holds {first}." + "".join(f" It also holds {m}." for m in more)


def _groups(stretch: Stretch, seen: list[list[list[str]]]) -> list[str]:
    """The commonest grouping in a stretch. `seen` has those that were already spelt out."""
    if not (grouped := _with_groups(stretch)):
        return []
    alike = max(([s for s in grouped if s.groups == one.groups] for one in grouped), key=len)
    when = "There" if len(alike) == len(stretch) else f"At {layer_span(alike)}"
    slots = [slot for term in alike[0].structure or () if term.groups for slot in term.slots]
    word = (
        f"the word in {listed(map(braced, slots), 'or')}"
        if (alike[0].terms or ())[1:]
        else "the word"
    )
    least = share(min(site.recovered or 0 for site in alike))
    if alike[0].groups in seen[-1:]:
        return [f"{when} too, those groups are enough to recover {least} or more."]
    seen.append(alike[0].groups or [])
    groups = " against ".join(group_texts(alike[0], _GROUP_WORDS))
    return [f"{when}, the group of {word} is enough to recover {least} or more: {groups}."]


def group_texts(site: Result, most: int | None = None) -> list[str]:
    found = []
    for words, name in zip(site.groups or (), site.group_names or (), strict=True):
        shown = ", ".join([*map(quoted, words[:most]), *["…"] * (len(words) > len(words[:most]))])
        found.append(f"{visible(name)} ({shown})" if name else f"({shown})")
    return found


def _evidence(used: Sequence[SiteResult], found: Layers) -> list[str]:
    assert found.measured
    if not (scores := [site.recovered for site in used if site.recovered is not None]):
        return []
    sentences = [
        f"On test edits, the formulas recover a median of {share(median(scores))} of what the real "
        f"states do at {counted(len(scores), 'used site')}, and {share(min(scores))} at the worst."
    ]
    if loose := [site for site in used if site.does_well and (site.random or 0) >= 0.5]:
        sentences.append(
            f"At {len(loose)} of them, even a random change of the same length recovers half, so "
            "the formula is weakly tested there."
        )
    if fitted := found.measured.test_edits_fitted:
        sentences.append(
            f"{fitted} of the {found.measured.test_edits} test edits have a prompt that was also "
            "fitted, so those do not test new prompts."
        )
    return sentences


def is_systematic(site: Result) -> bool | None:
    """Whether withheld pairs do clearly more like the table than like the floor, or clearly less.

    None if the edits cannot tell, or the table itself does badly or hardly needs those pairs.
    """
    pairs = site.new_pairs
    if not pairs or pairs.floor is None or not site.does_well or pairs.floor > GOOD * pairs.table:
        return None
    halfway = (pairs.floor + pairs.table) / 2
    return True if pairs.low > halfway else False if pairs.high < halfway else None


def _unseen(used: Sequence[SiteResult]) -> list[str]:
    def middle(found: Sequence[Beside], field: str) -> str:
        return share(median(getattr(each, field) or 0 for each in found))

    sentences, bound = [], [site for site in used if site.sizes]
    if pairs := [site.new_pairs for site in bound if site.new_pairs]:
        some = f"{len(pairs)} of " * (len(pairs) < len(bound))
        sentences.append(
            f"At {some}the {counted(len(bound), 'site')} with roles, some words were "
            f"withheld from one role. With their vectors predicted, a median of "
            f"{middle(pairs, 'value')} is recovered, against {middle(pairs, 'table')} with them "
            f"fitted and {middle(pairs, 'floor')} without them."
        )
    if words := [site.new_words for site in bound if site.new_words]:
        sentences.append(
            f"New words, measured in a few prompts, recover a median of {middle(words, 'value')}."
        )
    if failed := [visible(site.name) for site in bound if is_systematic(site) is False]:
        sentences.append(
            f"Binding is not systematic at {'; '.join(failed)}: a word's vector in one role does "
            "not follow from its vectors in the others."
        )
    return sentences


def _written(head: HeadResult) -> str:
    """Its leading term, or one role of that if the others are faint. Plain words are all listed."""
    if not (terms := head.structure):
        return ""
    if terms[0].groups:
        return terms[0].english()
    strong = (role for role, part in (head.role_shares or {}).items() if part >= GOOD)
    plain = sorted(slot for term in terms if not term.factors for slot in term.slots)
    lead = (
        terms[0].english()
        if terms[0].factors
        else f"the word{'s' * (len(plain) > 1)} in {listed(map(braced, plain))}"
    )
    return next(filter(None, map(terms[0].word_with, strong)), lead)


def _heads(found: Layers) -> list[str]:
    """Heads go together if they have one position, sign and leading term."""
    alike: dict[tuple[str, bool, str], list[HeadResult]] = {}
    for head in sorted(found.heads, key=lambda head: -abs(head.effect)):
        if head.is_used:
            alike.setdefault((head.position, head.effect < 0, _written(head)), []).append(head)
    sentences, where = [], None
    for (position, is_against, lead), heads in list(alike.items())[:_SENTENCES]:
        names = [f"{head.block}.{head.head} ({head.effect:+.0%})" for head in heads[:_HEADS]]
        names += [f"{len(heads) - _HEADS} more"] * (len(heads) > _HEADS)
        opening = f"At {place(position, found)}, head" if position != where else "Head"
        noun, verb = ("s", "") if heads[1:] else ("", "s")
        does = f"write{verb} {lead}"
        does = f"work{verb} against the edit, and {does}" if is_against else does
        sentences.append(f"{opening}{noun} {listed(names)} {does if lead else f'matter{verb}'}.")
        if lead and not all(head.does_well for head in heads):
            least = min(head.recovered or 0 for head in heads)
            sentences.append(f"That is rough: it recovers as little as {share(least)}.")
        where = position
    if found.heads and not alike:
        return [f"No single head carries {HeadResult.used:.0%} of an edit's effect."]
    return sentences
