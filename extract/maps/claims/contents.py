"""Say what each position holds, and at which layers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...stats.intervals import Estimate
from ...support.wording import listed
from ..prompts.prompt import braced
from ..results import Claim, MapResult, SiteResult
from ..roles.terms import Term
from . import evidence
from .evidence import Held
from .words import GAIN, LEFT_OVER, RECOVERED, claim, group_texts, holder, layer_span

_MOST_TOLD = 8  # The table of formulas has the rest.
_GROUP_WORDS = 3  # How many words of each group are quoted.


class _Statement(NamedTuple):
    """What can follow "the site holds". If it is only a `plain` term, it may share a sentence."""

    text: str
    measures: str
    plain: Term | None = None


def content_claims(result: MapResult) -> list[Claim]:
    claims = []
    for position in result.survey.positions:
        sites = [site for site in result.sites if site.site.position == position and site.terms]
        claims += _held_claims(result, sites)
    # What a position holds comes before how much, and a long stretch of layers before a short one.
    told = sorted(claims, key=lambda c: (c.measures != GAIN, -len(c.sites), -c.low))[:_MOST_TOLD]
    kept = [found for found in claims if found in told]
    return [*kept, *_group_claims(result), *_systematic_claims(result)]


def _statements(result: MapResult, site: SiteResult) -> Iterator[tuple[_Statement, Estimate]]:
    position = site.site.position
    first, *others = site.terms
    unexpected = evidence.nothing_else(result, site)
    if unexpected and not (others or first.factors or first.groups):
        order = ", in no order," if evidence.in_no_order(result, site, first) else ","
        text = f"{first.english(position)}{order} and nothing else that the edits change"
        yield _Statement(text, LEFT_OVER), unexpected
        return
    for term, figure in evidence.held_at(result, site):
        is_own_word = result.survey.rows_of(term.slots) == [position] and not term.factors
        if term.groups or not is_own_word:
            yield _Statement(term.english(position), GAIN, None if term.binds else term), figure
    if main := evidence.mainly(result, site):
        yield _Statement(f"mainly {main[0]}", RECOVERED), main[1]


def _held_claims(result: MapResult, sites: Sequence[SiteResult]) -> list[Claim]:
    """Make a claim of each statement about one position, with all the layers at which it holds."""
    shown: dict[_Statement, list[tuple[SiteResult, Estimate]]] = {}
    for site in sites:
        for statement, figure in _statements(result, site):
            # The groups may differ between layers. A claim of their own lists them.
            plain = statement.plain and replace(statement.plain, groups=())
            shown.setdefault(statement._replace(plain=plain), []).append((site, figure))
    sentences: dict[object, list[_Statement]] = {}
    for statement, found in shown.items():
        key = tuple(site.site for site, _ in found) if statement.plain else statement
        sentences.setdefault(key, []).append(statement)
    claims = []
    for statements in sentences.values():
        where = [site for site, _ in shown[statements[0]]]
        figures = [figure for statement in statements for _, figure in shown[statement]]
        text = f"At {layer_span(where)}, {holder(where, result)} holds {_joined(statements)}."
        measures = statements[0].measures
        named = [site.site for site in where]
        claims.append(claim(text, measures, figures, named, is_upper_bound=measures == LEFT_OVER))
    return claims


def _joined(statements: Sequence[_Statement]) -> str:
    """List some statements, with those of single words as one: "the words in {a} and {b}"."""
    words = [s for s in statements if s.plain and s.plain.slots and s.text == s.plain.english()]
    texts = [statement.text for statement in statements if statement not in words]
    if slots := sorted(slot for word in words if word.plain for slot in word.plain.slots):
        texts.append(Term(tuple(slots)).english())
    return ", and ".join(texts)


def _group_claims(result: MapResult) -> list[Claim]:
    """List the commonest groups of each slot, or of slots that share them."""
    found: dict[tuple[str, ...], dict[object, list[tuple[SiteResult, Held]]]] = {}
    for site in result.sites:
        for held in evidence.held_at(result, site):
            if held.term.groups:
                by_groups = found.setdefault(held.term.slots, {})
                by_groups.setdefault(held.term.groups, []).append((site, held))
    claims = []
    for slots, by_groups in found.items():
        alike = max(by_groups.values(), key=len)
        site, held = alike[0]
        assert site.formula
        texts = dict(zip(site.formula.groups, group_texts(site.formula, _GROUP_WORDS), strict=True))
        opening = f"At {len(alike)} of those sites, the" if len(by_groups) > 1 else "The"
        groups = " against ".join(texts[group] for group in held.term.groups)
        text = f"{opening} groups of {listed(map(braced, slots))} are {groups}."
        claims.append(claim(text, GAIN, [h.figure for _, h in alike], [s.site for s, _ in alike]))
    return claims


def _systematic_claims(result: MapResult) -> list[Claim]:
    claims = []
    for position in result.survey.positions:
        row = (site for site in result.sites if site.site.position == position)
        shown = [(site, gain) for site in row if (gain := evidence.systematic(result, site))]
        if sites := [site for site, _ in shown]:
            text = (
                f"At {layer_span(sites)}, the binding at {holder(sites, result)} is systematic: a "
                "word's vector in a withheld role can be predicted from the other vectors."
            )
            claims.append(claim(text, GAIN, [gain for _, gain in shown], [s.site for s in sites]))
    return claims
