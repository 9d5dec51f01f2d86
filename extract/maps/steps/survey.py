"""See which positions the prompts have, and what the edits do with no patch."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ..patching.behaviour import predictions
from ..patching.patches import before_and_after
from ..prompts.edits import LEAST_EDITS, Edit
from ..prompts.prompt import LAST, Pair
from ..results import Example, Survey
from .drawing import Drawn
from .job import Job


def survey_edits(job: Job, drawn: Drawn) -> Survey:
    edits = drawn.validation
    common = _common_positions(job, edits)
    same_token = _same_token(job, common, edits)
    positions = [name for name in common if name not in same_token]
    slots = {part.position for edit in edits for part in edit.prompt.parts if part.slot}
    with_most_positions = max(edits, key=lambda edit: len(job.model.places(edit.prompt)))
    before, after = before_and_after(job.model, edits)
    return Survey(
        moved=drawn.moved,
        edited=drawn.slots,
        flipped=float(np.mean(before.argmax(axis=1) != after.argmax(axis=1))),
        validation_edits=len(edits),
        positions=positions,
        same_token=same_token,
        slots=sorted(slots - {""}),
        example=_example(job, job.task.first() or with_most_positions.pair, positions),
    )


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
    return sorted(common, key=lambda name: (name == LAST, np.mean(tokens[name])))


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
        tokens=[model.prompting.shown(token) for token in model.ids(prompt)],
        places={name: places[name] for name in positions if name in places},
        predictions=predictions(model, pair, model.logits(pair), lambda other: other.logits(pair)),
    )
