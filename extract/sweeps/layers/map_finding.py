"""A map's finding in a few sentences. Neighbouring sites that hold the same are told together."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from statistics import median

from ...causal.patches import USED
from ...schemes.terms import Term, braced
from ...search.site_search import MOST_TERMS
from ...support.wording import counted, listed, percent, quoted
from ...tasks.prompts.prompt import LAST
from .results import Layers
from .site_results import SiteResult

_SENTENCES = 6  # About what the sites hold. The table has the rest.
_GROUP_WORDS = 3

Stretch = Sequence[SiteResult]  # Neighbouring layers at one position.


def map_finding(found: Layers) -> str:
    assert found.measured
    if not found.measured.is_moved:
        return (
            "The edits do not move the model's prediction, so there is nothing to map and no claim "
            "is made. Check that the prompts end just before a word that depends on a slot."
        )
    if not (used := [site for site in found.sites if site.is_used]):
        return (
            f"The edits move the model's prediction, but no site that was measured carries {USED:.0%} "
            "of that, so no formula was sought."
        )
    stretches = _stretches(found.sites)
    own = [each for each in stretches if _story(each[0]) == (str(Term((each[0].position,))), True)]
    others = [each for each in stretches if each not in own]
    told = sorted(others, key=lambda each: -sum(site.effect for site in each))[:_SENTENCES]
    seen: list[list[list[str]]] = []
    sentences = [_own_words(own, found)] if own else []
    in_order = sorted(told, key=lambda each: (each[0].position == LAST, others.index(each)))
    sentences += [_sentence(each, found, seen) for each in in_order]
    if rest := sum(len(each) for each in others if each not in told):
        sentences.append(f"The map has {counted(rest, 'more used site')}.")
    return " ".join([*sentences, *_evidence(used, found)])


def _story(site: SiteResult) -> tuple[str, bool]:
    """Its leading term, if it does well, and whether that is the only one."""
    return (site.terms[0], len(site.terms) == 1) if site.terms and site.does_well else ("", False)


def _stretches(sites: Sequence[SiteResult]) -> list[Stretch]:
    def key(site: SiteResult) -> object:
        lead, is_alone = _story(site)
        return site.position, site.is_used, lead, is_alone and lead == str(Term((site.position,)))

    return [each for _, alike in groupby(sites, key) if (each := list(alike))[0].is_used]


def layer_span(sites: Stretch) -> str:
    """Layers that were not measured are never implied."""
    layers = [site.layer for site in sites]
    if len(layers) > 2 and layers == [*range(layers[0], layers[-1] + 1)]:
        return f"layers {layers[0]} to {layers[-1]}"
    return f"layer{'s' * (len(layers) > 1)} {listed(map(str, layers))}"


def place(position: str, found: Layers) -> str:
    assert found.measured
    if position == LAST:
        return "the last token"
    return braced(position) if position in found.measured.slots else quoted(position)


def _own_words(stretches: Sequence[Stretch], found: Layers) -> str:
    by_span: dict[str, list[str]] = {}
    for each in stretches:
        by_span.setdefault(layer_span(each), []).append(place(each[0].position, found))
    where = "; ".join(f"{listed(places)} at {span}" for span, places in by_span.items())
    if len(stretches) == 1:
        return f"At {min(by_span)}, {where.partition(' at layer')[0]} holds its own word, with no role."
    return f"The word alone, with no role, explains {where}."


def _sentence(stretch: Stretch, found: Layers, seen: list[list[list[str]]]) -> str:
    """`seen` has the groups that were already spelt out."""
    span, where = layer_span(stretch), place(stretch[0].position, found)
    best = max(stretch, key=lambda site: site.recovered or 0)
    if best.recovered is None:
        return f"The model uses {where} at {span}, but too few edits reach it to test a formula."
    if not best.does_well:
        return (
            f"The model uses {where} at {span}, but no formula of up to {MOST_TERMS} terms does well "
            f"there: the best recovers {percent(best.recovered, 0)}."
        )
    shared = [t for t in best.structure or () if all(str(t) in (s.terms or ()) for s in stretch)]
    verb = "holds" if all(len(s.terms or ()) == len(shared) for s in stretch) else "mainly holds"
    holds = ", and ".join(term.english(best.position) for term in shared)
    text = f"At {span}, {where} {verb} {holds}."
    if best.groups and any(term.groups for term in shared) and best.groups not in seen:
        seen.append(best.groups)
        when = (
            "The"
            if all(s.groups == best.groups for s in stretch)
            else f"At layer {best.layer}, the"
        )
        text += f" {when} groups are {'; '.join(group_texts(best, _GROUP_WORDS))}."
    return text


def group_texts(site: SiteResult, most: int | None = None) -> list[str]:
    found = []
    for words, name in zip(site.groups or (), site.group_names or (), strict=True):
        shown = ", ".join([*map(quoted, words[:most]), *["…"] * (len(words) > len(words[:most]))])
        found.append(f"{name} ({shown})" if name else shown)
    return found


def _evidence(used: Sequence[SiteResult], found: Layers) -> list[str]:
    assert found.measured
    if not (scores := [site.recovered for site in used if site.recovered is not None]):
        return []
    sentences = [
        f"On test edits, the formulas recover a median of {percent(median(scores), 0)} of what the "
        f"real states do at {counted(len(scores), 'used site')}, and {percent(min(scores), 0)} at the worst."
    ]
    if loose := [s for s in used if s.does_well and (s.random or 0) >= 0.5]:
        sentences.append(
            f"At {len(loose)} of them, even a random change of the same length recovers half, so "
            "the formula is weakly tested there."
        )
    if fitted := found.measured.test_edits_fitted:
        sentences.append(
            f"Both prompts of {fitted} of the {found.measured.test_edits} test edits were among "
            "those that were fitted, so those edits do not test new prompts."
        )
    return sentences
