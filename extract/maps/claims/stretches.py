"""Say what the sites hold. A *stretch* is neighbouring layers with similar formulas."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from ...support.wording import counted, layer_ranges, listed
from ..results import MapResult, SiteResult
from ..roles.terms import Term, braced
from .words import group_texts, layer_span, place, share

_MOST_DESCRIBED = 6  # At most this many stretches get their own sentence. The table has the rest.
_GROUP_WORDS = 3  # How many words of each group are quoted.

Stretch = Sequence[SiteResult]
Groups = tuple[tuple[str, ...], ...]


def site_sentences(result: MapResult) -> list[str]:
    """Sum up the sites that only hold their own word, then describe the strongest stretches."""
    own_word = []
    others = []
    for stretch in _stretches(result):
        if _is_own_word(result, stretch[0]) and not _grouped_sites(result, stretch):
            own_word.append(stretch)
        else:
            others.append(stretch)
    strongest = sorted(others, key=lambda stretch: -sum(site.effect.value for site in stretch))
    sentences = [_own_word_sentence(result, own_word)] if own_word else []
    last_groups: Groups = ()
    sites_left_out = 0
    for stretch in others:
        if stretch not in strongest[:_MOST_DESCRIBED]:
            sites_left_out += len(stretch)
            continue
        sentences.append(_stretch_sentence(result, stretch))
        if grouped := _grouped_sites(result, stretch):
            same_groups = _groups(grouped[0]) == last_groups
            sentences.append(_groups_sentence(stretch, grouped, same_groups=same_groups))
            last_groups = _groups(grouped[0])
    if sites_left_out:
        sentences.append(f"The map has {counted(sites_left_out, 'more used site')}.")
    return sentences


def _trusted_terms(result: MapResult, site: SiteResult) -> list[Term]:
    """List a site's terms without their groups, or nothing if its formula does not do well."""
    return [replace(term, groups=()) for term in site.terms] if result.does_well(site) else []


def _is_own_word(result: MapResult, site: SiteResult) -> bool:
    return _trusted_terms(result, site) == [Term((site.site.position,))]


def _groups(site: SiteResult) -> Groups:
    return tuple(site.formula.groups) if site.formula else ()


def _grouped_sites(result: MapResult, stretch: Stretch) -> Stretch:
    """Find the sites that do well with a stretch's commonest grouping, if it has any."""
    grouped = [site for site in stretch if _groups(site) and result.does_well(site)]
    if not grouped:
        return []
    [(commonest, _)] = Counter(_groups(site) for site in grouped).most_common(1)
    return [site for site in grouped if _groups(site) == commonest]


def _stretches(result: MapResult) -> list[Stretch]:
    """Split each position's used sites wherever a layer's formula is unlike those before it."""

    def key(site: SiteResult) -> tuple[str, bool, bool]:
        return site.site.position, site.is_used, _is_own_word(result, site)

    stretches: list[Stretch] = []
    for (_, is_used, _), neighbours in groupby(result.sites, key):
        if not is_used:
            continue
        stretch: list[SiteResult] = []
        for site in neighbours:
            earlier = [_trusted_terms(result, other) for other in stretch]
            if not _continues(_trusted_terms(result, site), earlier):
                stretches.append(stretch)
                stretch = []
            stretch.append(site)
        stretches.append(stretch)
    return stretches


def _continues(terms: Sequence[Term], earlier: Sequence[Sequence[Term]]) -> bool:
    """Whether a site with these `terms` joins the stretch whose sites have the `earlier` ones.

    It does if all have the same terms. It also does if every earlier site has its leading (most
    important) term, and it has the leading term of the stretch's first site.
    """
    if all(set(terms) == set(other) for other in earlier):
        return True
    return bool(terms) and all(terms[0] in other for other in earlier) and earlier[0][0] in terms


def _own_word_sentence(result: MapResult, stretches: Sequence[Stretch]) -> str:
    layers: dict[str, list[int]] = {}
    for stretch in stretches:
        where = place(stretch[0].site.position, result)
        layers.setdefault(where, []).extend(site.site.layer for site in stretch)
    by_span: dict[str, list[str]] = {}
    for where, numbers in layers.items():
        by_span.setdefault(layer_ranges(numbers), []).append(where)
    (first_span, first_places), *rest = by_span.items()
    verb = "each hold their" if len(first_places) > 1 else "holds its"
    sentence = f"At {first_span}, {listed(first_places)} {verb} own word."
    if rest:
        more = [f"{listed(places)} at {span}" for span, places in rest]
        sentence += f" The same goes for {', and for '.join(more)}."
    return sentence


def _stretch_sentence(result: MapResult, stretch: Stretch) -> str:
    """Say what all of a stretch's sites hold, or why that cannot be said."""
    span = layer_span(stretch)
    position = stretch[0].site.position
    where = place(position, result)
    tested = [site for site in stretch if site.recovered is not None]
    if not tested:
        return f"The model uses {where} at {span}, but too few prompts test a formula there."
    best = max(tested, key=lambda site: site.recovered or 0)
    if not result.does_well(best):
        return (
            f"The model uses {where} at {span}, but no formula was found that does well there. "
            f"Those chosen, from sums of up to {result.settings.most_terms} terms, recover at most "
            f"{share(best.recovered)}."
        )
    by_site = [_trusted_terms(result, site) for site in stretch]
    shared = [t for t in _trusted_terms(result, best) if all(t in terms for terms in by_site)]
    first, *more = (term.english(position) for term in shared)
    return " ".join([f"At {span}, {where} holds {first}.", *(f"It also holds {m}." for m in more)])


def _groups_sentence(stretch: Stretch, grouped: Stretch, *, same_groups: bool) -> str:
    """Say where a word's group is enough. List the groups, unless they are the last ones listed."""
    when = "There" if len(grouped) == len(stretch) else f"At {layer_span(grouped)}"
    least = share(min(site.recovered or 0 for site in grouped))
    if same_groups:
        return f"{when} too, those groups are enough to recover {least} or more."
    formula = grouped[0].formula
    assert formula
    word = "the word"
    if len(formula.terms) > 1:
        slots = [braced(slot) for term in formula.terms if term.groups for slot in term.slots]
        word = f"the word in {listed(slots, 'or')}"
    groups = " against ".join(group_texts(formula, _GROUP_WORDS))
    return f"{when}, the group of {word} is enough to recover {least} or more: {groups}."
