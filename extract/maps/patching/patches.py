"""Patch a language model's sites on some edits, and score what that does to its prediction.

No right answer is needed: what the model does on the edited prompt is what is to be explained.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from ...networks.site import Site
from ...stats.intervals import Estimate, ratio
from ...support.arrays import Floats, Ints
from ..prompts.edits import Edit

if TYPE_CHECKING:
    from .language_model import PromptedModel

USED = 0.2  # A site is used if so much of some slot's effect passes through it.
HEAD_USED = 0.04  # The same for a head, with either sign. Many heads share each step of the work.
_AT_ONCE = 16  # Edits whose prompts are read together.
FIRST_LOOK = 4  # Edits of each slot. A site that shows under half of what counts gets no more.
RANDOM_EDITS = 12  # For the control with random changes. They need only show a large gap.
SEARCH_EDITS = 256  # At most. The cost of choosing a formula grows with their square.
_ROUNDING = 1e-4  # A change this close to the real one, for its length, is not run again.
_NEGLIGIBLE = 0.02  # Of all that a site's patches do. Edits that do less together get no more work.


def shift(before: Floats, after: Floats) -> Floats:
    """[trials, answers]: the change in the probabilities."""
    return np.asarray(softmax(after, axis=1) - softmax(before, axis=1))


def divergence(one: Floats, other: Floats) -> Floats:
    """[trials]: the symmetric KL divergence of two predictions, from their logits."""
    logs = log_softmax(other, axis=1) - log_softmax(one, axis=1)
    return np.asarray((shift(one, other) * logs).sum(axis=1, dtype=np.float64))


class Effect(Estimate):
    """One slot's effect at a site, on so many of that slot's `edits`."""

    edits: int


class Slopes(NamedTuple):
    """How the prediction depends on a site's state, for each edit that the search uses.

    A change that is wrong by e [width] has about the share (e · gradient)² of the divergence that
    no change would have on all of them. `wanted` [edits, gradients] has the real changes
    along them.
    """

    gradients: Floats
    wanted: Floats


class Outcome(NamedTuple):
    """The logits [trials, answers] with no patch, with the real one and with another."""

    before: Floats
    real: Floats
    other: Floats

    @property
    def recovered(self) -> Estimate | None:
        """A few edits often make most of the error, so the interval is that of its logarithm."""
        left = ratio(divergence(self.real, self.other), divergence(self.real, self.before))
        if left is None:
            return None
        factor = math.exp((left.high - left.value) / left.value) if left.value > 0 else 1
        return Estimate(
            value=1 - left.value, low=1 - left.value * factor, high=1 - left.value / factor
        )


class Patches:
    """Edits, with the predictions [edits, answers] `before` and `after` each."""

    def __init__(self, model: PromptedModel, edits: Sequence[Edit], sites: Sequence[Site]) -> None:
        self.model, self.edits, self.sites = (
            model,
            edits,
            {site: n for n, site in enumerate(sites)},
        )
        changes, logits = [], []
        for start in range(0, len(edits), _AT_ONCE):
            prompts = [prompt for edit in edits[start : start + _AT_ONCE] for prompt in edit[1:]]
            states = dict(model.record(prompts, sites, keep=True))
            changes += [states[n + 1] - states[n] for n in range(0, len(prompts), 2)]
            logits.append(model.logits(prompts))
        self._changes, both = changes, np.concatenate(logits)
        self.before, self.after = both[::2], both[1::2]
        self.moved = divergence(self.before, self.after)
        self.slots = np.array([edit.slot for edit in edits])

    def having(self, position: str) -> Ints:
        """The edits whose two prompts both have this position."""
        places = self.model.places
        return np.flatnonzero([all(position in places(p) for p in edit[1:]) for edit in self.edits])

    def reaching(self, position: str) -> Ints:
        """Those of them that change a token up to there. Others cannot change its state."""
        model = self.model

        def differs(edit: Edit) -> bool:
            one, other = (model.ids(p)[: model.places(p)[position] + 1] for p in edit[1:])
            return one != other

        return np.array([n for n in self.having(position) if differs(self.edits[n])], dtype=int)

    def searched(self, position: str) -> Ints:
        """Those of them on which a formula is chosen."""
        return self.reaching(position)[:SEARCH_EDITS]

    def real_changes(self, site: Site, rows: Ints) -> Floats:
        return np.stack([self._changes[row][self.sites[site]] for row in rows])

    def patched(self, site: Site, rows: Ints, changes: Floats) -> Floats:
        found = self.before[rows]
        if len(some := np.flatnonzero(changes.any(axis=1))):
            prompts = [self.edits[row].prompt for row in rows[some]]
            found[some] = self.model.patched(prompts, site, changes[some])
        return found

    def effects(self, site: Site, used: float) -> tuple[dict[str, Effect], Floats]:
        """Each slot's effect by real patches, and the patched logits.

        The first look takes the edits that move the prediction most, since those weigh most.
        Only if that shows an effect do the rest follow, for the slots whose patches did anything.
        """
        assert site.position
        rows, reaching = self.having(site.position), self.reaching(site.position)
        rows, real = rows[np.argsort(-self.moved[rows], kind="stable")], self.before.copy()
        by_slot = {str(slot): rows[self.slots[rows] == slot] for slot in dict.fromkeys(self.slots)}

        def patch(some: Ints) -> None:
            if len(some := np.intersect1d(some, reaching)):
                real[some] = self.patched(site, some, self.real_changes(site, some))

        tried = {slot: each[:FIRST_LOOK] for slot, each in by_slot.items()}
        patch(first := np.concatenate([*tried.values()]))
        found = (self._effect(each, real) for each in tried.values())
        if any(each and abs(each.value) >= used / 2 for each in found):
            done = {slot: divergence(self.before[e], real[e]).sum() for slot, e in tried.items()}
            tried |= {s: by_slot[s] for s in tried if done[s] > _NEGLIGIBLE * sum(done.values())}
            patch(np.setdiff1d(np.concatenate([*tried.values()]), first))
        effects = {slot: each for slot in tried if (each := self._effect(tried[slot], real))}
        return effects, real

    def _effect(self, rows: Ints, real: Floats) -> Effect | None:
        before = self.before[rows]
        gained = log_softmax(real[rows], axis=1) - log_softmax(before, axis=1)
        toward = (shift(before, self.after[rows]) * gained).sum(axis=1, dtype=np.float64)
        estimate = ratio(toward, self.moved[rows])
        return Effect(**dict(estimate), edits=len(rows)) if estimate else None

    def slopes(self, site: Site, real: Floats) -> Slopes:
        """Halfway along each real patch, in the direction in which that moved the probabilities."""
        assert site.position
        rows = self.searched(site.position)
        changes, before = self.real_changes(site, rows), self.before[rows]
        moved, gradients = divergence(before, real[rows]), np.zeros_like(changes)
        order = np.argsort(moved)
        some = np.sort(order[np.cumsum(moved[order]) > _NEGLIGIBLE * moved.sum()])
        directions = shift(before, real[rows])[some] / np.sqrt(moved[some, None])
        prompts = [self.edits[row].prompt for row in rows[some]]
        gradients[some] = self.model.gradients(prompts, site, changes[some] / 2, directions)
        # Where the patch's effect sets in steeply, the slope there overstates it.
        steepness = np.abs((gradients * changes).sum(axis=1))[some] / np.sqrt(moved[some])
        gradients[some] /= np.maximum(1, steepness)[:, None]
        wanted = changes @ gradients.T
        size = np.linalg.norm(wanted.diagonal())
        return Slopes(gradients / size, wanted / size)

    def outcome(
        self, site: Site, rows: Ints, changes: Floats, real: Floats | None = None
    ) -> Outcome:
        """Of patching `changes` [rows, width]. `real` spares the real patches, if it is known."""
        wanted = self.real_changes(site, rows)
        real = self.patched(site, rows, wanted) if real is None else real
        gaps, sizes = (np.linalg.norm(each, axis=1) for each in (changes - wanted, wanted))
        other, some = real.copy(), np.flatnonzero(gaps > _ROUNDING * sizes)
        other[some] = self.patched(site, rows[some], changes[some])
        return Outcome(self.before[rows], real, other)


def at_random(changes: Floats, seed: int) -> Floats:
    """As long, but each in a random direction."""
    noise = np.random.default_rng(seed).normal(size=changes.shape).astype(np.float32)
    lengths = (np.linalg.norm(each, axis=1, keepdims=True) for each in (changes, noise))
    return np.asarray(noise * np.divide(*lengths))
