"""Say what arrives where, which positions work together, and how much was located."""

from collections.abc import Mapping, Sequence

from ...support.wording import layer_ranges, listed
from ..results import Claim, Effect, Joint, MapResult
from ..sites import Site
from .words import EFFECT, claim, place, share

_MOST_TOLD = 3  # Of each sort of claim. The map shows the rest.
_MOST_ARRIVING = 4  # The strongest kinds whose arrival is told.

ByLayer = Mapping[int, Effect]
Arrivals = dict[tuple[int, str], list[tuple[str, Effect]]]  # By the layer, and that in words.


def _tested_kinds(result: MapResult) -> list[str]:
    """List the kinds that are worth a claim, and have enough edits for one."""
    return [
        name
        for name, kind in result.survey.kinds.items()
        if kind.is_strong and kind.edits >= result.settings.first_edits
    ]


def arrivals_at(result: MapResult, position: str) -> Arrivals:
    """Find from which layer a fifth of each of the strongest slots' effects passes there."""
    survey = result.survey
    single = [name for name in _tested_kinds(result) if len(survey.kinds[name].slots) < 2]
    strongest = sorted(single, key=lambda name: -survey.kinds[name].moved)[:_MOST_ARRIVING]
    arrivals: Arrivals = {}
    for name in sorted(strongest, key=single.index):
        kind = survey.kinds[name]
        if position in (*survey.rows_of(kind.slots), *survey.retokenised):
            continue
        effects = {
            site.site.layer: site.passage.effects[name]
            for site in result.sites
            if site.site.position == position and name in site.passage.effects
        }
        is_copy = position in survey.rows_of(kind.touched)
        if when := _arrival(effects, result.settings.used_site, is_copy=is_copy):
            arrivals.setdefault(when, []).append((kind.noun, effects[when[0]]))
    return arrivals


def arrival_claims(result: MapResult) -> list[Claim]:
    survey = result.survey
    claims = {
        position: _arrival_claim(result, position, arrivals)
        for position in survey.positions
        if (arrivals := arrivals_at(result, position))
    }
    told = sorted(claims, key=lambda name: (name != survey.read_at, -claims[name].low))[:_MOST_TOLD]
    return [claims[position] for position in claims if position in told]


def _arrival(effects: ByLayer, used: float, *, is_copy: bool) -> tuple[int, str] | None:
    """Find the first layer that surely has the effect. Say as much as is sure of those before."""
    there = next((layer for layer, effect in effects.items() if effect.low >= used), 0)
    if there == 0:  # It never arrives, or the embeddings have it.
        return None
    absent = [layer for layer in effects if layer < there and effects[layer].high < used]
    if any(effects[layer].value >= used for layer in effects if layer < max(absent, default=0)):
        absent = []  # It may have come and gone.
    if not absent:
        # A copy of the slot may have had it from the start.
        is_given = is_copy and effects[min(effects)].value >= used
        return None if is_given else (there, f"by layer {there}")
    first = max(absent) + 1
    return there, f"at layer {there}" if first == there else f"between layers {first} and {there}"


def _arrival_claim(result: MapResult, position: str, arrivals: Arrivals) -> Claim:
    clauses: list[str] = []
    for (_, when), arriving in sorted(arrivals.items()):
        nouns = listed(noun for noun, _ in arriving)
        verb = "reach" if len(arriving) > 1 else "reaches"
        clauses.append(f"{nouns} {verb} {'it' if clauses else place(position, result)} {when}")
    text = "; ".join(clauses) if len(clauses) > 2 else ", and ".join(clauses)
    return claim(
        f"{text[0].upper()}{text[1:]}.",
        EFFECT,
        [effect for arriving in arrivals.values() for _, effect in arriving],
        [Site(layer, position) for layer, _ in arrivals],
    )


def together_claims(result: MapResult) -> list[Claim]:
    """Say where like positions together carry the order of other slots, as keys do."""
    claims = []
    for positions in result.survey.like_positions:
        joints = [joint for joint in result.together if set(joint.positions) == set(positions)]
        for name in _tested_kinds(result):
            kind = result.survey.kinds[name]
            if len(kind.slots) < 2 or not set(kind.slots).isdisjoint(positions):
                continue
            effects = _by_layer(joints, name)
            carried = {n: e for n, e in effects.items() if e.low >= result.settings.used_site}
            if carried:
                peak = max(carried.values(), key=lambda effect: effect.low).value
                text = (
                    f"At {layer_ranges(list(carried))}, "
                    f"{listed(place(p, result) for p in positions)} together carry {kind.noun}: "
                    f"{'up to ' if len(carried) > 1 else ''}{share(peak)} of its effect."
                )
                sites = [Site(layer, position) for layer in carried for position in positions]
                claims.append(claim(text, EFFECT, list(carried.values()), sites))
    return sorted(claims, key=lambda found: -len(found.sites))[:_MOST_TOLD]


def _by_layer(joints: Sequence[Joint], kind: str) -> ByLayer:
    return {j.layer: j.passage.effects[kind] for j in joints if kind in j.passage.effects}


def located_claims(result: MapResult) -> list[Claim]:
    """Say that the used sites carry nearly all of every kind's effect, or which they miss most."""
    good = result.settings.good
    kinds = _tested_kinds(result)
    located = {kind: _by_layer(result.located, kind) for kind in result.survey.strong_kinds}
    every = [effect for effects in located.values() for effect in effects.values()]
    if kinds and every and all(e.low >= good for e in every):
        text = (
            f"At each mapped layer, the used sites together carry over {good:.0%} of the effect of "
            "each kind of edit that is not weak."
        )
        return [claim(text, EFFECT, every)]
    missed = {k: {n: e for n, e in located[k].items() if e.high < good} for k in kinds}
    worst = max(kinds, key=lambda k: sum(1 - e.high for e in missed[k].values()), default=None)
    if worst is None or not missed[worst]:
        return []
    text = (
        f"At {layer_ranges(list(missed[worst]))}, the used sites together carry under {good:.0%} "
        f"of the effect of changing {result.survey.kinds[worst].noun}. The rest was not located."
    )
    return [claim(text, EFFECT, list(missed[worst].values()), is_upper_bound=True)]
