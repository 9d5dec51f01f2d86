"""Score a site's formula on the test edits, which had no part in choosing it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...networks.site import Site
from ...support.arrays import Floats, Ints
from ..patching.behaviour import worked
from ..patching.patches import RANDOM_EDITS, Outcome, Patches, at_random, divergence
from ..prompts.prompt import LAST, Prompt, Prompts
from ..results import Beside, Result, Worked
from .fit import SiteFit
from .search import Found
from .unseen import Withheld, measuring_edits, with_word

# A formula that comes so close on validation gets a narrow interval from few test edits.
_CLOSE, _CLOSE_EDITS = 0.02, 24


@dataclass
class SiteTest:
    """New words are measured in the `contexts`, but in no prompt of a test edit."""

    patches: Patches
    task: Prompts
    contexts: Sequence[Prompt]
    seed: int

    def score(self, site: Site, found: Found, result: Result) -> None:
        """It fills in the result."""
        patches = self.patches
        if not len(rows := patches.reaching(site.position or LAST)):
            return
        rows = rows[: _CLOSE_EDITS if found.loss < _CLOSE and not found.compact else None]
        changes = found.fit.change([patches.edits[row][1:] for row in rows])
        outcome, few = patches.outcome(site, rows, changes), slice(RANDOM_EDITS)
        noise = at_random(changes[few], self.seed)
        control = patches.outcome(site, rows[few], noise, outcome.real[few]).recovered
        result.test_edits, result.random = len(rows), control.value if control else None
        result.worked = self._worked(site, rows, changes, outcome)
        if score := outcome.recovered:
            result.recovered, result.low, result.high = score.value, score.low, score.high

        def beside(fit: SiteFit, some: Sequence[int]) -> Beside | None:
            """Another fit on some of the edits, and the formula on the same."""
            if len(some) < 2:
                return None
            table = Outcome(*(logits[some] for logits in outcome))
            changes = fit.change([patches.edits[row][1:] for row in rows[some]])
            own, theirs = (
                patches.outcome(site, rows[some], changes, table.real).recovered,
                table.recovered,
            )
            if own is None or theirs is None:
                return None
            return Beside(**dict(own), table=theirs.value, edits=len(some))

        if found.compact:
            result.bilinear = beside(found.compact, range(len(rows)))
        if held := found.withheld:
            part, words = held.without_words.parts[held.number], {word for word, _ in held.pairs}
            changed = [part.changed(patches.edits[row][1:]) for row in rows]
            result.withheld = held.pairs
            with_pairs = [n for n, each in enumerate(changed) if each & set(held.pairs)]
            result.new_pairs, floor = (
                beside(fit, with_pairs) for fit in (held.without_pairs, held.blank)
            )
            if result.new_pairs and floor:
                result.new_pairs.floor = floor.value
            with_words = [n for n, c in enumerate(changed) if words & {word for word, _ in c}]
            result.new_words = beside(self._measured(site, held), with_words)

    def _measured(self, site: Site, held: Withheld) -> SiteFit:
        fit, words = held.without_words, [str(word) for word, _ in held.pairs]
        contexts = [p for p in self.contexts if not any(part.text in words for part in p.parts)]
        slots = fit.parts[held.number].term.slots
        kinds = (part.kind for prompt in contexts for part in prompt.parts if part.slot in slots)
        kind = next(kinds, "")
        tested = {prompt.text for edit in self.patches.edits for prompt in edit[1:]}
        for word in words:
            edits = measuring_edits(self.task, contexts, word, kind, tested)
            fit = with_word(fit, word, *self.patches.model.changes(edits, site))
        return fit

    def _worked(self, site: Site, rows: Ints, changes: Floats, outcome: Outcome) -> Worked:
        """The edit whose real patch does most, however the formula fares on it."""
        number = int(divergence(outcome.before, outcome.real).argmax())
        _, prompt, edited = self.patches.edits[rows[number]]
        [real] = self.patches.real_changes(site, rows[[number]])
        cases = np.stack([np.zeros_like(real), real, changes[number]])
        return worked(
            self.patches.model,
            (prompt, edited),
            np.stack([logits[number] for logits in outcome]),
            lambda model: model.patched([prompt] * len(cases), site, cases),
        )
