"""See which positions the prompts have, and what the edits do with no patch."""

from collections.abc import Sequence
from itertools import combinations, compress

import numpy as np

from ...support.arrays import Floats
from ...support.errors import log
from ...support.wording import quoted
from ..patching.behaviour import predictions
from ..patching.conduct import measure_conduct
from ..patching.patches import before_and_after, divergence, share_of
from ..prompts.edits import LEAST_EDITS, Drawn, Edit
from ..prompts.prompt import TEMPLATE, Pair, braced
from ..results import EditKind, Example, Survey
from .job import Job


def survey_edits(job: Job, drawn: Drawn) -> Survey:
    edits = drawn.validation
    before, after = before_and_after(job.model, edits)
    kinds = _kinds(job, edits, divergence(before, after))
    is_strong = np.array([kinds[edit.kind].is_strong for edit in edits])
    common = _common_positions(job, edits)
    same_token = _same_token(job, common, edits)
    positions = [name for name in common if name not in same_token]
    slots = {part.position for edit in edits for part in edit.prompt.parts if part.slot}
    like = ([same_token.get(s, s) for s in like if s in common] for like in job.task.like_slots)
    shown = max(compress(edits, is_strong), key=lambda edit: len(job.model.spans(edit.prompt)))
    return Survey(
        kinds=kinds,
        flipped=float(np.mean((before.argmax(axis=1) != after.argmax(axis=1))[is_strong])),
        validation_edits=len(edits),
        positions=positions,
        same_token=same_token,
        slots=sorted(slots - {""}),
        example=_example(job, job.task.first() or shown.pair, positions),
        conduct=measure_conduct(job.model, job.task, job.settings),
        like_positions=[names for names in like if len(names) > 1],
        retokenised=_retokenised(job, edits),
        depth=job.model.depth,
        read_at=job.model.readout.position,
        predicts=job.model.readout.predicts,
        renamings={
            name: given.reads[0]
            for name, given in job.task.given.items()
            if len(given.groups_of(list(slots))) == len(given.values)
        },
    )


def _kinds(job: Job, edits: Sequence[Edit], moved: Floats) -> dict[str, EditKind]:
    """Describe each kind that has edits. A weak one's effects are shares of very little."""
    names = np.array([edit.kind for edit in edits])
    means = {
        str(k): share_of(moved[names == k], np.ones(len(edits))[names == k]) for k in set(names)
    }
    strongest = max(mean.value for mean in means.values() if mean)
    kinds = {}
    for kind in job.task.kinds:
        if mean := means.get(kind.name):
            is_weak = mean.value < job.settings.weak_kind * strongest
            is_tiny = mean.value < min(job.settings.least_moved, strongest)
            own = [edit for edit in edits if edit.kind == kind.name]
            touched = {
                s
                for e in own
                for s, word in e.prompt.words.items()
                if e.edited.words.get(s) != word
            }
            kinds[kind.name] = EditKind(
                slots=kind.slots,
                touched=sorted(touched),
                noun=kind.noun,
                moved=mean.value,
                edits=len(own),
                is_strong=not (is_weak or is_tiny),
            )
    return kinds


def _retokenised(job: Job, edits: Sequence[Edit]) -> list[str]:
    """Find the slots whose word becomes other tokens when only the template changes, and warn."""
    model = job.model
    found: dict[str, list[str]] = {}
    for edit in edits:
        if edit.kind == TEMPLATE:
            for slot in edit.prompt.words:
                ids = [model.span_ids(p, slot) for p in edit.pair if slot in model.spans(p)]
                if len(set(ids)) > 1:
                    found.setdefault(slot, [quoted(model.readout.shown(*each)) for each in ids])
    for slot, (one, other) in found.items():
        log.warning(
            "The word in %s is tokenised differently between templates, as in %s and %s. No role "
            "is sought for that. Give the slot the same spacing in all of them.",
            braced(slot),
            one,
            other,
        )
    return list(found)


def _common_positions(job: Job, edits: Sequence[Edit]) -> list[str]:
    """List the positions that enough edits have in both prompts, in their usual order."""
    tokens: dict[str, list[float]] = {}
    for edit in edits:
        places = job.model.places(edit.prompt)
        for order, (name, token) in enumerate(places.items()):
            if name in job.model.places(edit.edited):
                # The fraction keeps positions that share a token in the order of the text.
                tokens.setdefault(name, []).append(token + order / len(places))
    least = max(LEAST_EDITS, job.settings.common_position * len(edits))
    common = [name for name in tokens if len(tokens[name]) >= least]
    return sorted(
        common, key=lambda name: (name == job.model.readout.position, np.mean(tokens[name]))
    )


def _same_token(job: Job, positions: Sequence[str], edits: Sequence[Edit]) -> dict[str, str]:
    """Map each position that always shares a token with a later one to the last such position."""
    every_prompt = [job.model.places(prompt) for edit in edits for prompt in edit.pair]
    same = {}
    for name, later in combinations(positions, 2):
        if all(places.get(later) == places[name] for places in every_prompt if name in places):
            same[name] = later
    return same


def _example(job: Job, pair: Pair, positions: Sequence[str]) -> Example:
    model = job.model
    prompt, _ = pair
    places = model.places(prompt)
    return Example(
        tokens=[model.readout.shown(token) for token in model.ids(prompt)],
        places={name: places[name] for name in positions if name in places},
        predictions=predictions(model, pair, model.logits(pair), lambda other: other.logits(pair)),
        starts={name: span.start for name, span in model.spans(prompt).items() if len(span) > 1},
    )
