"""Patch a language model's sites on some edits, and score what that does to its prediction.

No right answer is needed: what the model does on the edited prompt is what is to be explained.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from ...stats.intervals import Estimate, ratio
from ...support.arrays import Floats, Ints
from ..prompts.edits import Edit
from ..prompts.prompt import Pair, Prompt
from ..settings import MapSettings
from ..sites import Site

if TYPE_CHECKING:
    from .language_model import PromptedModel

_EDITS_AT_ONCE = 16  # Their prompts are read together, and stay in the model's cache meanwhile.
_LARGEST_LOG = 50  # Keeps an interval from two edits finite.


def shift(before: Floats, after: Floats) -> Floats:
    """[trials, answers]: the change in the probabilities, from two predictions' logits."""
    return np.asarray(softmax(after, axis=1) - softmax(before, axis=1))


def divergence(one: Floats, other: Floats) -> Floats:
    """[trials]: the symmetric KL divergence of two predictions, from their logits."""
    logs = log_softmax(other, axis=1) - log_softmax(one, axis=1)
    return np.asarray((shift(one, other) * logs).sum(axis=1, dtype=np.float64))


def share_of(parts: Floats, totals: Floats) -> Estimate | None:
    """Estimate a ratio of sums of divergences. Its interval is that of its logarithm.

    A few edits often make most of such a sum, so it errs by a factor more than by an amount.
    """
    share = ratio(parts, totals)
    if share is None or share.value <= 0:
        return share
    factor = math.exp(min(_LARGEST_LOG, (share.high - share.value) / share.value))
    return Estimate(value=share.value, low=share.value / factor, high=share.value * factor)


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
    Each edit counts with its weight, which makes the kinds of edit count alike.
    """

    gradients: Floats  # [edits, width]
    wanted: Floats  # [edits, gradients]: each real change along each gradient.
    weights: Floats  # [edits]


class Outcome(NamedTuple):
    """The logits [trials, answers] with no patch, with the real one and with another."""

    before: Floats
    real: Floats
    other: Floats

    @property
    def wanted(self) -> Floats:
        """[trials]: the divergence that the real patch makes."""
        return divergence(self.real, self.before)

    @property
    def missed(self) -> Floats:
        """[trials]: the divergence of the other patch from the real one."""
        return divergence(self.real, self.other)

    @property
    def recovered(self) -> Estimate | None:
        missed = share_of(self.missed, self.wanted)
        if missed is None:
            return None
        return Estimate(value=1 - missed.value, low=1 - missed.high, high=1 - missed.low)

    def by_kind(self, kinds: Any, least: float) -> dict[str, Estimate]:
        """Give `recovered` for each of the trials' `kinds` that does a `least` share."""
        parts = {str(kind): self.of(np.flatnonzero(kinds == kind)) for kind in dict.fromkeys(kinds)}
        most = max(part.wanted.mean() for part in parts.values())
        kept = {k: part.recovered for k, part in parts.items() if part.wanted.mean() > least * most}
        return {kind: recovered for kind, recovered in kept.items() if recovered}

    def of(self, trials: Ints) -> Outcome:
        return Outcome(self.before[trials], self.real[trials], self.other[trials])


class Patches:
    """Some edits, with what each really changes at the last token of each of some sites.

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
        self.having = cache(self._having)
        self.reaching = cache(self._reaching)
        self.edits = edits
        self.sites = sites
        self._settings = settings
        self._site_numbers = {site: number for number, site in enumerate(sites)}
        self._changes: list[Floats] = []  # For each edit, [sites, width].
        self._other_states: dict[Prompt, Floats] = {}  # For further prompts, [sites, width].
        logits = []
        for prompts in _prompt_batches(edits):
            states = dict(model.record(prompts, sites, keep=True))
            self._changes += [states[n + 1] - states[n] for n in range(0, len(prompts), 2)]
            logits.append(model.logits(prompts))
        both = np.concatenate(logits) if logits else np.zeros((0, 1))
        self.before = both[::2]
        self.after = both[1::2]
        self.moved = divergence(self.before, self.after)
        self.kinds = np.array([edit.kind for edit in edits])

    def pairs(self, rows: Ints) -> list[Pair]:
        return [self.edits[row].pair for row in rows]

    def _having(self, position: str) -> Ints:
        """Find the edits whose two prompts both have a position."""
        spans = self.model.spans
        return np.flatnonzero([all(position in spans(p) for p in e.pair) for e in self.edits])

    def _reaching(self, position: str) -> Ints:
        """Find the edits that change a token that a position sees. No others change its state."""

        def tokens_so_far(prompt: Prompt) -> tuple[int, ...]:
            ids = self.model.ids(prompt)
            return ids if self.model.sees_later else ids[: self.model.spans(prompt)[position].stop]

        rows = self.having(position)
        differs = [tokens_so_far(one) != tokens_so_far(other) for one, other in self.pairs(rows)]
        return np.compress(differs, rows)

    def is_one_token(self, position: str, row: int) -> bool:
        return all(len(self.model.spans(p)[position]) == 1 for p in self.edits[row].pair)

    def cost(self, site: Site) -> int:
        """Estimate how many tokens a site's patches take through a block."""
        prompts = [self.edits[row].prompt for row in self.reaching(site.position)]
        tokens = sum(len(self.model.ids(p)) - self.model.places(p)[site.position] for p in prompts)
        return tokens * (self.model.depth + 1 - site.layer)

    def real_changes(self, site: Site, rows: Ints) -> Floats:
        """[rows, width]: the edited prompt's state at a site, less the unedited one's."""
        return np.stack([self._changes[row][self._site_numbers[site]] for row in rows])

    def other_changes(self, site: Site, pairs: Sequence[Pair]) -> tuple[list[Pair], Floats]:
        """Do as the model's `changes`, but read each prompt only once for all the sites."""
        pairs = [pair for pair in pairs if all(site.position in self.model.spans(p) for p in pair)]
        states = self._other_states
        unread = [prompt for pair in pairs for prompt in pair if prompt not in states]
        states.update((unread[n], each) for n, each in self.model.record(unread, self.sites))
        number = self._site_numbers[site]
        return pairs, np.array([states[new][number] - states[old][number] for old, new in pairs])

    def patched(self, site: Site, rows: Ints, changes: Floats) -> Floats:
        """[rows, answers]: the prompts' logits with `changes` [rows, width] added at a site."""
        logits = self.before[rows]
        changed = np.flatnonzero(changes.any(axis=1))
        if len(changed):
            prompts = [self.edits[row].prompt for row in rows[changed]]
            logits[changed] = self.model.patched(prompts, site, changes[changed])
        return logits

    def slopes(self, site: Site, rows: Ints, real: Floats) -> Slopes:
        """Take a gradient halfway along each real patch, toward where it moved the prediction.

        `real` has those patches' logits [rows, answers].
        """
        changes = self.real_changes(site, rows)
        before = self.before[rows]
        moved = divergence(before, real)
        _, kinds = np.unique(self.kinds[rows], return_inverse=True)
        by_kind = np.bincount(kinds, moved) / np.bincount(kinds)
        # At full weight, a kind that does little here would only add its noise.
        weights = (
            by_kind.max() / np.maximum(by_kind, self._settings.weighed_alike * by_kind.max())[kinds]
        )
        weighted = weights * moved
        # The weakest edits, which together do a negligible share, keep a gradient of 0.
        order = np.argsort(weighted)
        least = self._settings.negligible * weighted.sum()
        strong = np.sort(order[np.cumsum(weighted[order]) > least])
        directions = shift(before, real)[strong] / np.sqrt(moved[strong, None])
        prompts = [self.edits[row].prompt for row in rows[strong]]
        gradients = np.zeros_like(changes)
        gradients[strong] = self.model.gradients(prompts, site, changes[strong] / 2, directions)
        # If the effect sets in abruptly, the slope halfway overstates it, so scale that down.
        steepness = np.abs((gradients * changes).sum(axis=1))[strong] / np.sqrt(moved[strong])
        gradients[strong] *= (np.sqrt(weights[strong]) / np.maximum(1, steepness))[:, None]
        wanted = changes @ gradients.T
        size = np.linalg.norm(wanted.diagonal())
        return Slopes(gradients / size, wanted / size, weights)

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
