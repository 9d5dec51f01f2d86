"""Patch a language model's sites on some edits, and score what that does to its prediction.

No right answer is needed: what the model does on the edited prompt is what is to be explained.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from ...stats.intervals import Estimate, ratio
from ...support.arrays import Floats, Ints
from ..prompts.edits import Edit
from ..prompts.prompt import Pair, Prompt
from ..results import Effect
from ..settings import MapSettings
from ..sites import Site

if TYPE_CHECKING:
    from .language_model import PromptedModel

_EDITS_AT_ONCE = 16  # Their prompts are read together, and stay in the model's cache meanwhile.


def shift(before: Floats, after: Floats) -> Floats:
    """[trials, answers]: the change in the probabilities, from two predictions' logits."""
    return np.asarray(softmax(after, axis=1) - softmax(before, axis=1))


def divergence(one: Floats, other: Floats) -> Floats:
    """[trials]: the symmetric KL divergence of two predictions, from their logits."""
    logs = log_softmax(other, axis=1) - log_softmax(one, axis=1)
    return np.asarray((shift(one, other) * logs).sum(axis=1, dtype=np.float64))


def _prompt_batches(edits: Sequence[Edit]) -> Iterator[list[Prompt]]:
    """Give the prompts of a few edits at a time. Each prompt is followed by its edit."""
    for start in range(0, len(edits), _EDITS_AT_ONCE):
        yield [prompt for edit in edits[start : start + _EDITS_AT_ONCE] for prompt in edit.pair]


def before_and_after(model: PromptedModel, edits: Sequence[Edit]) -> tuple[Floats, Floats]:
    """Give the logits [edits, answers] of the prompts, and those of their edits."""
    logits = np.concatenate([model.logits(prompts) for prompts in _prompt_batches(edits)])
    return logits[::2], logits[1::2]


def mean_divergence(model: PromptedModel, edits: Sequence[Edit]) -> float:
    """Measure how far some edits move the prediction."""
    return float(divergence(*before_and_after(model, edits)).mean())


def at_random(changes: Floats, seed: int) -> Floats:
    """Give changes that are as long as these, but each in a random direction."""
    noise = np.random.default_rng(seed).normal(size=changes.shape).astype(np.float32)
    lengths = np.linalg.norm(changes, axis=1, keepdims=True)
    return np.asarray(noise * (lengths / np.linalg.norm(noise, axis=1, keepdims=True)))


class Slopes(NamedTuple):
    """The gradient of the prediction with respect to a site's state, for each searched edit.

    They are scaled so that, if a formula's change for an edit is off by e [width], then
    (e · gradient)² estimates what it fails to recover, as a share of all the edits' divergence.
    """

    gradients: Floats  # [edits, width]
    wanted: Floats  # [edits, gradients]: each real change along each gradient.


class Outcome(NamedTuple):
    """The logits [trials, answers] with no patch, with the real one and with another."""

    before: Floats
    real: Floats
    other: Floats

    @property
    def recovered(self) -> Estimate | None:
        """One minus the divergence from the real patches, relative to that of no patch."""
        missed = ratio(divergence(self.real, self.other), divergence(self.real, self.before))
        if missed is None:
            return None
        # A few edits often make most of the error, so the interval is that of its logarithm.
        factor = math.exp((missed.high - missed.value) / missed.value) if missed.value > 0 else 1
        return Estimate(
            value=1 - missed.value, low=1 - missed.value * factor, high=1 - missed.value / factor
        )


class Patches:
    """Some edits, with what each really changes at each of some sites.

    `before` and `after` are the logits [edits, answers] of the prompts and of their edits. Methods
    take and give `rows`, which are numbers of edits.
    """

    def __init__(
        self,
        model: PromptedModel,
        edits: Sequence[Edit],
        sites: Sequence[Site],
        settings: MapSettings,
    ) -> None:
        self.model = model
        self.edits = edits
        self.sites = sites
        self._settings = settings
        self._site_numbers = {site: number for number, site in enumerate(sites)}
        self._changes: list[Floats] = []  # For each edit, [sites, width].
        logits = []
        for prompts in _prompt_batches(edits):
            states = dict(model.record(prompts, sites, keep=True))
            self._changes += [states[n + 1] - states[n] for n in range(0, len(prompts), 2)]
            logits.append(model.logits(prompts))
        both = np.concatenate(logits) if logits else np.zeros((0, 1))
        self.before = both[::2]
        self.after = both[1::2]
        self._moved = divergence(self.before, self.after)

    def pairs(self, rows: Ints) -> list[Pair]:
        return [self.edits[row].pair for row in rows]

    def having(self, position: str) -> Ints:
        """Find the edits whose two prompts both have a position."""
        places = self.model.places
        return np.flatnonzero([all(position in places(p) for p in e.pair) for e in self.edits])

    def reaching(self, position: str) -> Ints:
        """Find the edits that change a token up to a position. Others cannot change its state."""

        def tokens_so_far(prompt: Prompt) -> tuple[int, ...]:
            return self.model.ids(prompt)[: self.model.places(prompt)[position] + 1]

        rows = self.having(position)
        differs = [tokens_so_far(one) != tokens_so_far(other) for one, other in self.pairs(rows)]
        return np.compress(differs, rows)

    def searched(self, position: str) -> Ints:
        """Find the edits on which a position's formulas are chosen."""
        return self.reaching(position)[: self._settings.search_edits]

    def cost(self, site: Site) -> int:
        """Estimate how many tokens a site's patches take through a block."""
        prompts = [self.edits[row].prompt for row in self.reaching(site.position)]
        tokens = sum(len(self.model.ids(p)) - self.model.places(p)[site.position] for p in prompts)
        return tokens * (self.model.depth + 1 - site.layer)

    def real_changes(self, site: Site, rows: Ints) -> Floats:
        """[rows, width]: the edited prompt's state at a site, less the unedited one's."""
        return np.stack([self._changes[row][self._site_numbers[site]] for row in rows])

    def patched(self, site: Site, rows: Ints, changes: Floats) -> Floats:
        """[rows, answers]: the prompts' logits with `changes` [rows, width] added at a site."""
        logits = self.before[rows]
        changed = np.flatnonzero(changes.any(axis=1))
        if len(changed):
            prompts = [self.edits[row].prompt for row in rows[changed]]
            logits[changed] = self.model.patched(prompts, site, changes[changed])
        return logits

    def effects(self, site: Site) -> tuple[dict[str, Effect], Floats]:
        """Measure each slot's effect by real patches. Also give the logits [edits, answers].

        To save time, only each slot's strongest few edits are patched at first. The rest follow if
        some slot shows half the effect of a used site, but not for slots that did almost nothing.
        """
        real = self.before.copy()
        reaching = self.reaching(site.position)

        def patch(rows: Ints) -> None:
            rows = np.intersect1d(rows, reaching)
            if len(rows):
                real[rows] = self.patched(site, rows, self.real_changes(site, rows))

        by_slot = self._strongest_first(site.position)
        tried = {slot: rows[: self._settings.first_look] for slot, rows in by_slot.items()}
        first = np.concatenate(list(tried.values()))
        patch(first)
        used = self._settings.used_head if site.is_head else self._settings.used_site
        if any(abs(e.value) >= used / 2 for e in self._slot_effects(tried, real).values()):
            moved = {slot: divergence(self.before[r], real[r]).sum() for slot, r in tried.items()}
            for slot in moved:
                if moved[slot] > self._settings.negligible * sum(moved.values()):
                    tried[slot] = by_slot[slot]
            patch(np.setdiff1d(np.concatenate(list(tried.values())), first))
        return self._slot_effects(tried, real), real

    def _strongest_first(self, position: str) -> dict[str, Ints]:
        """List each slot's edits that have a position, by how far they move the prediction."""
        rows = self.having(position)
        rows = rows[np.argsort(-self._moved[rows], kind="stable")]
        slots = np.array([edit.slot for edit in self.edits])
        return {str(slot): rows[slots[rows] == slot] for slot in dict.fromkeys(slots)}

    def _slot_effects(self, tried: dict[str, Ints], real: Floats) -> dict[str, Effect]:
        """Work out the effect of each slot that has enough edits, from the patched logits."""
        effects = {}
        for slot, rows in tried.items():
            before = self.before[rows]
            gained = log_softmax(real[rows], axis=1) - log_softmax(before, axis=1)
            # This is the edit's own divergence if the patch does just what the whole edit does.
            toward = (shift(before, self.after[rows]) * gained).sum(axis=1, dtype=np.float64)
            if share := ratio(toward, self._moved[rows]):
                effects[slot] = Effect(share.value, share.low, share.high, len(rows))
        return effects

    def slopes(self, site: Site, real: Floats) -> Slopes:
        """Take a gradient halfway along each real patch, toward where it moved the prediction."""
        rows = self.searched(site.position)
        changes = self.real_changes(site, rows)
        before = self.before[rows]
        moved = divergence(before, real[rows])
        # The weakest edits, which together do a negligible share, keep a gradient of 0.
        order = np.argsort(moved)
        strong = np.sort(order[np.cumsum(moved[order]) > self._settings.negligible * moved.sum()])
        directions = shift(before, real[rows])[strong] / np.sqrt(moved[strong, None])
        prompts = [self.edits[row].prompt for row in rows[strong]]
        gradients = np.zeros_like(changes)
        gradients[strong] = self.model.gradients(prompts, site, changes[strong] / 2, directions)
        # If the effect sets in abruptly, the slope halfway overstates it, so scale that down.
        steepness = np.abs((gradients * changes).sum(axis=1))[strong] / np.sqrt(moved[strong])
        gradients[strong] /= np.maximum(1, steepness)[:, None]
        wanted = changes @ gradients.T
        size = np.linalg.norm(wanted.diagonal())
        return Slopes(gradients / size, wanted / size)

    def outcome(
        self, site: Site, rows: Ints, changes: Floats, real: Floats | None = None
    ) -> Outcome:
        """Patch in `changes` [rows, width], and the real ones unless `real` has their logits."""
        wanted = self.real_changes(site, rows)
        if real is None:
            real = self.patched(site, rows, wanted)
        gaps = np.linalg.norm(changes - wanted, axis=1)
        tolerance = self._settings.same_change * np.linalg.norm(wanted, axis=1)
        differing = np.flatnonzero(gaps > tolerance)
        other = real.copy()  # A change that is all but the real one need not be run again.
        other[differing] = self.patched(site, rows[differing], changes[differing])
        return Outcome(self.before[rows], real, other)
