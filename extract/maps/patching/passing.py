"""Measure how much of each kind of edit passes through some sites, with few trials where few do."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import zip_longest

import numpy as np
from scipy.special import log_softmax

from ...stats.intervals import Estimate, ratio
from ...support.arrays import Floats, Ints
from ..results import Effect, Passage, Survey
from ..settings import MapSettings
from ..sites import Site
from .patches import Patches, divergence, share_of, shift


class Trials:
    """The real patches of some sites together, each made when it is first needed.

    `real` has the logits [edits, answers]. An edit that has not been patched has those of no patch.
    With `last_token`, there is one site, and only its last token is patched.
    """

    def __init__(
        self,
        patches: Patches,
        sites: Sequence[Site],
        survey: Survey,
        settings: MapSettings,
        *,
        last_token: bool = False,
    ) -> None:
        self._patches = patches
        self._sites = sites
        self._survey = survey
        self._settings = settings
        self._last_token = last_token
        self.real = patches.before.copy()
        self._unpatched = {row for site in sites for row in patches.reaching(site.position)}
        having = np.unique(np.concatenate([patches.having(site.position) for site in sites]))
        self._order = {k: self._in_order(having[patches.kinds[having] == k]) for k in survey.kinds}
        self._tried = dict.fromkeys(survey.kinds, 0)  # How far down its order each kind has got.

    def _in_order(self, rows: Ints) -> list[int]:
        """Put the strongest edits first, but let a copy's choices take turns."""
        by_choices: dict[object, list[int]] = {}
        for row in rows[np.argsort(-self._patches.moved[rows], kind="stable")]:
            by_choices.setdefault(self._patches.edits[row].choices, []).append(row)
        return [
            row for turn in zip_longest(*by_choices.values()) for row in turn if row is not None
        ]

    def of_last_token(self) -> Trials:
        """Give the trials of the one site's last token. Edits of one token are not run again."""
        [site] = self._sites
        other = Trials(self._patches, [site], self._survey, self._settings, last_token=True)
        patched = other._unpatched - self._unpatched
        same = [row for row in patched if self._patches.is_one_token(site.position, row)]
        other.real[same] = self.real[same]
        other._unpatched -= set(same)
        return other

    def until_sure(self, only: Sequence[str] = ()) -> Passage:
        """Patch a few edits of each kind, or `only` of some. Double them while a kind is unsure."""
        count = self._settings.first_look
        unsure = list(only or self._order)
        while unsure:
            self._try(unsure, count)
            unsure = [k for k in unsure if count < len(self._order[k]) and not self._is_sure(k)]
            count *= 2
        return self.passage()

    def complete(self) -> Passage:
        """Patch all edits of each kind that does more than a negligible part of what happens."""
        sizes = {kind: found.value for kind, found in self.passage().disturbances.items()}
        least = self._settings.negligible * max(sizes.values())
        self._try([kind for kind in sizes if sizes[kind] >= least], len(self._patches.edits))
        return self.passage()

    def passage(self) -> Passage:
        effects = {kind: self._effect(kind) for kind in self._order}
        disturbances = {kind: self._disturbance(kind) for kind in self._order}
        return Passage(
            effects={kind: found for kind, found in effects.items() if found},
            disturbances={kind: found for kind, found in disturbances.items() if found},
        )

    def _try(self, kinds: Collection[str], count: int) -> None:
        """Patch the first `count` edits of each of some kinds."""
        self._tried.update(dict.fromkeys(kinds, count))
        rows = sorted(self._unpatched & {row for kind in kinds for row in self._rows(kind)})
        self._unpatched -= set(rows)
        patches = self._patches
        site, *others = self._sites
        # The change at one token is at hand, and needs no second reading of the edited prompt.
        simple = [
            row
            for row in rows
            if not others and (self._last_token or patches.is_one_token(site.position, row))
        ]
        if simple:
            changes = patches.real_changes(site, np.array(simple))
            self.real[simple] = patches.patched(site, np.array(simple), changes)
        if rest := sorted(set(rows) - set(simple)):
            pairs = patches.pairs(np.array(rest))
            sources = [(prompt, dict.fromkeys(self._sites, edited)) for prompt, edited in pairs]
            self.real[rest] = patches.model.interchanged(sources)

    def _rows(self, kind: str) -> list[int]:
        return self._order[kind][: self._tried[kind]]

    def _is_sure(self, kind: str) -> bool:
        """Whether a kind's effect is known closely, or it is clear if the kind uses the sites."""
        settings = self._settings
        effect = self._effect(kind) if self._survey.kinds[kind].is_strong else None
        disturbance = self._disturbance(kind)
        assert disturbance
        half_used = settings.used_effect(self._sites[0].part) / 2
        if effect and abs(effect.value) >= half_used:
            return effect.high - effect.low <= half_used
        # Half an effect makes a quarter of the divergence.
        return disturbance.value < settings.disturbing / 4 or disturbance.low > settings.disturbing

    def _effect(self, kind: str) -> Effect | None:
        """Work out the share of a kind's effect that passes, if it has an effect to share."""
        if self._survey.kinds[kind].moved < self._settings.least_moved:
            return None
        rows = self._rows(kind)
        before = self._patches.before[rows]
        gained = log_softmax(self.real[rows], axis=1) - log_softmax(before, axis=1)
        # This is the edit's own divergence if the patch does just what the whole edit does.
        toward = (shift(before, self._patches.after[rows]) * gained).sum(axis=1, dtype=np.float64)
        return _on_edits(ratio(toward, self._patches.moved[rows]), len(rows))

    def _disturbance(self, kind: str) -> Effect | None:
        rows = self._rows(kind)
        moved = divergence(self._patches.before[rows], self.real[rows])
        strongest: Floats = np.full(len(rows), self._survey.strongest)
        return _on_edits(share_of(moved, strongest), len(rows))


def _on_edits(share: Estimate | None, edits: int) -> Effect | None:
    return Effect(share.value, share.low, share.high, edits) if share else None
