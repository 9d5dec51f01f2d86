"""Find out whether a model's rounding could change its map, and then work in float32."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch

from ...networks.pretrained.borrowing import half_precision, in_float32
from ...networks.site import Site
from ...support.errors import RoleRulesError, log
from ..prompts.edits import Edit
from ..prompts.prompt import LAST, Prompt
from ..results import LEAST_MOVED, WEAK, Precision
from .language_model import PromptedModel
from .patches import HEAD_USED, USED, at_random, divergence

_ALLOWED = 0.01  # Rounding may cost a formula so much of what it recovers.


@contextmanager
def precise_enough(
    loaded: Any, prompted: Callable[[], PromptedModel], edits: Sequence[Sequence[Edit]]
) -> Iterator[tuple[PromptedModel, Precision]]:
    """Gives the model as `prompted` sets it up. `edits` has a few of each slot."""
    prompts = [edit.prompt for edit in edits[0]]
    half = half_precision(loaded)
    weights = half or str(loaded.dtype).removeprefix("torch.")
    if half is None:
        model = prompted()
        yield (
            model,
            Precision(weights=weights, computed=weights, floor=_floor(model, prompts, weights)),
        )
        return
    floor = None
    with suppress(RoleRulesError):  # It may overflow. Any other fault comes again in float32.
        model = prompted()
        measured = _floor(model, prompts, half)
        if measured <= _ALLOWED * _weakest_patch(model, edits):
            floor = measured
    if floor is not None:
        yield model, Precision(weights=half, computed=half, floor=floor)
        return
    with in_float32(loaded):
        model = prompted()
        log.info("Rounding in %s could change this map, so it is computed in float32.", half)
        yield (
            model,
            Precision(weights=half, computed="float32", floor=_floor(model, prompts, "float32")),
        )


def _floor(model: PromptedModel, prompts: Sequence[Prompt], precision: str) -> float:
    """The mean divergence when the first slot's state moves in its last digit.

    All that follows is then rounded anew. The answers count, and so does the whole vocabulary,
    since its likeliest tokens are printed.
    """
    slots = (part.position for part in prompts[0].parts if part.slot)
    position = next((name for name in slots if name in model.places(prompts[0])), LAST)
    prompts = [prompt for prompt in prompts if position in model.places(prompt)]
    site = Site(0, position)
    states = dict(model.record(prompts, [site], keep=True))
    sizes = np.concatenate([states[number] for number in range(len(prompts))])
    nudges = at_random(sizes * torch.finfo(getattr(torch, precision)).eps, 0)
    floor = 0.0
    for compared in (model, model.comparing(None, prompts[0])):
        before = compared.patched(prompts, site, np.zeros_like(nudges))
        after = compared.patched(prompts, site, nudges)
        floor = max(floor, float(divergence(before, after).mean()))
    return floor


def _weakest_patch(model: PromptedModel, edits: Sequence[Sequence[Edit]]) -> float:
    """About the least divergence that a patch can make and still get a formula."""
    moved = []
    for some in edits:
        before = model.logits([edit.prompt for edit in some])
        moved.append(float(divergence(before, model.logits([edit.edited for edit in some])).mean()))
    strongest = max(*moved, LEAST_MOVED)
    weakest = min((each for each in moved if each >= WEAK * strongest), default=strongest)
    return weakest * (HEAD_USED if model.heads else USED) ** 2  # A divergence goes with the square.
