"""Find out whether a model's rounding could change its map, and then work in float32."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch

from ...networks.pretrained.borrowing import half_precision, in_float32
from ...networks.pretrained.kernels import fastest_kernel
from ...support.errors import RoleRulesError, log
from ..prompts.edits import Edit
from ..results import Precision
from ..settings import MapSettings
from ..sites import Site
from .language_model import PromptedModel
from .patches import at_random, divergence, mean_divergence


@contextmanager
def precise_enough(
    loaded: Any,
    prompted: Callable[[], PromptedModel],
    edits: Sequence[Sequence[Edit]],
    settings: MapSettings,
) -> Iterator[tuple[PromptedModel, Precision]]:
    """Give the model as `prompted` sets it up, in float32 if its own precision is too coarse.

    `edits` has a few of each kind.
    """
    half = half_precision(loaded)
    weights = half or str(loaded.dtype).removeprefix("torch.")
    kept = None
    if half:
        # An overflow in half precision falls back to float32. Any other error will recur there.
        with suppress(RoleRulesError):
            model = prompted()
            layers = range(0, model.depth, max(1, model.depth // settings.rounding_layers))
            floor = max(_noise_floor(model, some, n, half) for n in layers for some in edits)
            if floor <= settings.rounding_cost * _weakest_patch(model, edits, settings):
                kept = Precision(half, half, floor)
    if kept:
        yield model, kept
        return
    with in_float32(loaded), fastest_kernel(loaded):
        model = prompted()
        computed = "float32" if half else weights
        if half:
            log.info("Rounding in %s could change this map, so it is computed in float32.", half)
        yield model, Precision(weights, computed, _noise_floor(model, edits[0], 0, computed))


def _noise_floor(model: PromptedModel, edits: Sequence[Edit], layer: int, precision: str) -> float:
    """Measure the mean divergence that nudging a real patch in its last digit causes.

    The nudge makes all later layers round differently. Patched states are tested because they can
    round far worse than a prompt's own. The result is the larger of the divergences over the
    answers and over the whole vocabulary, whose likeliest tokens are printed too.
    """
    kind = edits[0].kind  # If it draws a slot anew, it has the name of that slot's position.
    site = Site(layer, kind if kind in model.spans(edits[0].prompt) else model.readout.position)
    pairs, changes = model.changes([edit.pair for edit in edits], site)
    if not pairs:
        return 0.0
    prompts = [prompt for prompt, _ in pairs]
    recorded = dict(model.record(prompts, [site], keep=True))
    states = np.concatenate([recorded[number] for number in range(len(prompts))])
    nudges = at_random(states * torch.finfo(getattr(torch, precision)).eps, 0)
    floor = 0.0
    for compared in (model, model.whole):
        patched = compared.patched(prompts, site, changes)
        nudged = compared.patched(prompts, site, changes + nudges)
        floor = max(floor, float(divergence(patched, nudged).mean()))
    return floor


def _weakest_patch(
    model: PromptedModel, edits: Sequence[Sequence[Edit]], settings: MapSettings
) -> float:
    """Estimate the least divergence that a patch can make and still get a formula."""
    moved = [mean_divergence(model, of_kind) for of_kind in edits]
    strongest = max(*moved, settings.least_moved)
    weakest = min(
        (size for size in moved if size >= settings.weak_kind * strongest), default=strongest
    )
    least_effect = settings.used_part if settings.kinds else settings.used_site
    return weakest * least_effect**2  # A divergence goes with the square of a change.
