"""Say what each position holds, and at which layers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from ...stats.intervals import Estimate
from ...support.wording import layer_ranges, listed
from ..prompts.prompt import braced
from ..results import Claim, MapResult, SiteResult, Standing
from ..roles.english import english
from ..roles.terms import Term
from ..variables import Groups
from . import evidence
from .words import (
    GAIN,
    LEFT_OVER,
    RECOVERED,
    claim,
    group_texts,
    holder,
    layer_span,
    places,
    share_range,
)

_MOST_TOLD = 8  # The table of formulas has the rest.
_GROUP_WORDS = 3  # How many words of each group are quoted.


class _Statement(NamedTuple):
    """What can follow "the site holds". If it is only a `plain` term, it may share a sentence."""

    text: str
    measures: str
    plain: Term | None = None

    @property
    def mainly(self) -> "_Statement":
        return _Statement(f"mainly {self.text}", RECOVERED)


_Shown = list[tuple[SiteResult, Estimate]]  # Sites at which a statement holds, with its figures.
_Row = dict[_Statement, _Shown]  # The statements about one position.


def content_claims(result: MapResult) -> list[Claim]:
    rows = {position: _row(result, position) for position in result.survey.positions}
    like_positions = result.survey.like_positions
    topics = [[found] for like in like_positions for found in _like_claims(result, like, rows)]
    topics += [topic for row in rows.values() for topic in _row_topics(result, row)]
    # What a position holds comes before how much, and a long stretch of layers before a short one.
    ranked = sorted(topics, key=lambda t: (t[0].measures == LEFT_OVER, -len(t[0].sites) * t[0].low))
    ranked.sort(key=lambda topic: topic[0].standing == "minor")
    told = list(chain(*ranked))[:_MOST_TOLD]
    kept = [found for found in chain(*topics) if found in told]
    return [*kept, *_group_claims(result), *_curve_claims(result), *_systematic_claims(result)]


def minor_texts(result: MapResult, position: str) -> set[str]:
    """Give those of the things that a position holds which may have little effect."""
    row = _row(result, position)
    return {statement.text for statement in row if _is_minor(result, statement, row[statement])}


def _row(result: MapResult, position: str) -> _Row:
    row: _Row = {}
    for site in result.sites:
        if site.terms and site.site.position == position:
            for statement, figure in statements(result, site):
                row.setdefault(statement, []).append((site, figure))
    return row


def statements(result: MapResult, site: SiteResult) -> Iterator[tuple[_Statement, Estimate]]:
    position = site.site.position
    first, *others = site.terms
    unexpected = evidence.nothing_else(result, site)
    if unexpected and not others and first == Term(first.slots):
        order = ", in no order," if evidence.in_no_order(result, site, first) else ","
        text = f"{english(first, position)}{order} and nothing else that the edits change"
        yield _Statement(text, LEFT_OVER), unexpected
        return
    for term, figure, text in evidence.held_at(result, site):
        is_own_word = result.survey.rows_of(term.slots) == [position] and not term.binds
        if term.groups or not is_own_word:
            # The groups may differ between layers. A claim of their own lists them.
            yield _Statement(text, GAIN, None if term.binds else replace(term, groups=())), figure
    if main := evidence.mainly(result, site):
        yield _Statement(main[0], GAIN).mainly, main[1]


def _claim(text: str, measures: str, shown: _Shown) -> Claim:
    sites = list(dict.fromkeys(site.site for site, _ in shown))
    figures = [figure for _, figure in shown]
    return claim(text, measures, figures, sites, is_upper_bound=measures == LEFT_OVER)


def _is_minor(result: MapResult, statement: _Statement, shown: _Shown) -> bool:
    """Whether a word's gain may be small at all its sites, or little from elsewhere passes."""
    settings = result.settings
    survey = result.survey
    position = shown[0][0].site.position
    if statement.measures != LEFT_OVER:
        if statement.plain is None:  # A binding's gain is only what it adds to its words.
            return False
        if all(figure.low < settings.used_site for _, figure in shown):
            return True
        if set(survey.rows_of(statement.plain.slots)) <= {position}:
            return False
    every = (site.passage.effects for site, _ in shown)
    kinds = survey.kinds_from_elsewhere(position)
    return all(e[kind].value < settings.mattering for e in every for kind in kinds if kind in e)


def _like_claims(result: MapResult, like: Sequence[str], rows: dict[str, _Row]) -> Iterator[Claim]:
    """Say once what several like positions hold alike, and take that out of their `rows`."""
    survey = result.survey
    slots = [name for name in survey.positions if name in survey.rows_of(survey.slots)]
    alike: dict[int | str, dict[str, _Statement]] = {}
    for position in like:
        for statement in rows[position]:
            word = statement.plain if statement.plain and len(statement.plain.slots) == 1 else None
            if word and statement.text == english(word) and word.slots[0] in slots:
                distance = slots.index(position) - slots.index(word.slots[0])
                alike.setdefault(distance, {})[position] = statement
            elif statement.text.startswith("its own word, and nothing"):
                alike.setdefault(statement.text, {})[position] = statement
    for key, told_at in alike.items():
        shown = {position: rows[position][each] for position, each in told_at.items()}
        positions, layers = _largest_block(shown)
        if len(positions) < 2:
            continue
        if isinstance(key, int):
            sources = listed(braced(slots[slots.index(position) - key]) for position in positions)
            key = f"the word {'in the slot' if key == 1 else f'{key} slots'} before it: {sources}"
        told = [each for p in positions for each in shown[p] if each[0].site.layer in layers]
        holders = listed(holder([site for site, _ in shown[p]], result) for p in positions)
        text = f"At {layer_ranges(layers)}, each of {holders} holds {key}."
        found = _claim(text, told_at[positions[0]].measures, told)
        is_minor = all(_is_minor(result, told_at[p], shown[p]) for p in positions)
        yield replace(found, standing="minor") if is_minor else found
        for position in positions:
            del rows[position][told_at[position]]


def _largest_block(shown: dict[str, _Shown]) -> tuple[list[str], list[int]]:
    """Find the most positions that share a layer, and then all the layers that they share."""
    layers = {position: {site.site.layer for site, _ in each} for position, each in shown.items()}
    blocks = []
    for layer in sorted(set().union(*layers.values())):
        positions = [position for position in layers if layer in layers[position]]
        blocks.append((positions, sorted(set.intersection(*(layers[p] for p in positions)))))
    return max(blocks, key=lambda block: (len(block[0]), len(block[1])))


def _row_topics(result: MapResult, row: _Row) -> Iterator[list[Claim]]:
    """Make a claim of each statement about one position, with all the layers at which it holds.

    If it is also the main thing at some of those, a short claim follows that says so.
    """
    sites = {statement: tuple(site.site for site, _ in row[statement]) for statement in row}
    sentences: dict[object, list[_Statement]] = {}
    for statement in row:
        if not set(sites[statement]) <= set(sites.get(statement.mainly, ())):
            sentences.setdefault(sites[statement] if statement.plain else statement, []).append(
                statement
            )
    sequels = {first.mainly for first, *others in sentences.values() if not others} & set(row)

    def told(joined: Sequence[_Statement], text: str, standing: Standing) -> Claim:
        where = [site for site, _ in row[joined[0]]]
        text = f"At {layer_span(where)}, {holder(where, result)} holds {text}."
        found = _claim(text, joined[0].measures, [each for s in joined for each in row[s]])
        return replace(found, standing=standing)

    for joined in sorted(sentences.values(), key=lambda each: each[0].measures != RECOVERED):
        if joined[0] not in sequels:
            mains = [s.mainly for s in joined if s.mainly in sequels]
            is_minor = not mains and all(_is_minor(result, s, row[s]) for s in joined)
            first = told(joined, _joined(joined), "minor" if is_minor else "main")
            yield [first, *(told([main], "mainly that", "sequel") for main in mains)]


def _joined(statements: Sequence[_Statement]) -> str:
    """List some statements, with those of single words as one: "the words in {a} and {b}"."""
    words = [s for s in statements if s.plain and s.plain.slots and s.text == english(s.plain)]
    texts = [statement.text for statement in statements if statement not in words]
    if slots := sorted(slot for word in words if word.plain for slot in word.plain.slots):
        texts.append(english(Term(tuple(slots))))
    return ", and ".join(texts)


def _group_claims(result: MapResult) -> Iterator[Claim]:
    """List the commonest groups of each slot, or of slots that share them."""
    found: dict[tuple[str, ...], dict[Groups, _Shown]] = {}
    for site in result.sites:
        for held in evidence.held_at(result, site):
            for slots, groups in held.term.all_groups:
                found.setdefault(slots, {}).setdefault(groups, []).append((site, held.figure))
    for slots, by_groups in found.items():
        groups, alike = max(by_groups.items(), key=lambda each: len(each[1]))
        if len(slots) > 1 and all(groups in found.get((slot,), {}) for slot in slots):
            continue  # They are listed for each of those slots.
        formula = alike[0][0].formula
        assert formula
        texts = dict(zip(formula.groups, group_texts(formula, _GROUP_WORDS), strict=True))
        listing = " against ".join(texts[group] for group in groups)
        names = dict(zip(formula.groups, formula.group_names, strict=True))
        are = "closely follow the given labels:" if all(names[group] for group in groups) else "are"
        text = f"The groups of {listed(map(braced, slots))} {are} {listing}."
        if len(_groupings(result, slots)) > 1:
            sites = list({site.site: site for site, _ in alike}.values())
            text += f" That is so for {places(result, sites)}; other sites have other groups."
        yield _claim(text, GAIN, alike)


def _groupings(result: MapResult, slots: tuple[str, ...]) -> set[Groups]:
    terms = (term for site in result.sites for term in site.terms)
    return {groups for term in terms for of, groups in term.all_groups if of == slots}


def _curve_claims(result: MapResult) -> Iterator[Claim]:
    for position in result.survey.positions:
        row = (site for site in result.sites if site.site.position == position)
        shown = [(site, figure) for site in row if (figure := evidence.on_curve(result, site))]
        if sites := [site for site, _ in shown]:
            curves = [term for site in sites for term in site.terms if term.knots]
            slots = tuple(dict.fromkeys(slot for term in curves for slot in term.slots))
            text = (
                f"At {layer_span(sites)}, {holder(sites, result)} holds "
                f"{english(Term(slots), position)} as a number: "
                f"a curve with up to {max(term.knots for term in curves)} knots recovers "
                f"{share_range(figure.value for _, figure in shown)} "
                "on values that it was not fitted to."
            )
            yield _claim(text, RECOVERED, shown)


def _systematic_claims(result: MapResult) -> Iterator[Claim]:
    for position in result.survey.positions:
        row = (site for site in result.sites if site.site.position == position)
        shown = [(site, gain) for site in row if (gain := evidence.systematic(result, site))]
        if sites := [site for site, _ in shown]:
            text = (
                f"At {layer_span(sites)}, {holder(sites, result)} binds words to roles in a "
                "systematic way: a word's vector can be predicted even for a role in which the fit "
                "never saw it."
            )
            yield _claim(text, GAIN, shown)
