"""Score each site's formula on the test edits, which had no part in choosing it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..fitting.description import describe
from ..fitting.fit import SiteFit
from ..fitting.search import Chosen
from ..fitting.unseen import Withheld, measuring_edits, with_word
from ..folder import Arrays
from ..patching.behaviour import predictions
from ..patching.patches import Outcome, Patches, at_random, divergence
from ..results import Beside, Predictions, ProductTests, Score, SiteResult
from ..sites import Site
from .drawing import Drawn
from .effects import noun_for
from .job import Job


def score_formulas(
    job: Job, drawn: Drawn, results: Sequence[SiteResult], formulas: Mapping[Site, Chosen]
) -> list[SiteResult]:
    """Return the results, with the formula and its scores added at each site that has one."""
    by_site = {result.site: result for result in results}
    if formulas:
        sites = list(formulas)
        patches = Patches(job.model, drawn.test, sites, job.settings)
        job.progress.begin("Testing the formulas", sum(patches.cost(site) for site in sites))
        for number, site in enumerate(sites):
            score = partial(_scored, job, patches, by_site[site], formulas[site])
            step_name = f"{noun_for(sites)}-test-{number}"
            by_site[site], _ = job.folder.step(step_name, SiteResult, score)
            job.progress.advance(patches.cost(site))
    return list(by_site.values())


def _scored(
    job: Job, patches: Patches, result: SiteResult, chosen: Chosen
) -> tuple[SiteResult, Arrays]:
    result = replace(result, formula=describe(chosen, job.task, job.contexts, job.settings))
    if len(patches.reaching(result.site.position)):
        test = _SiteTest(job, patches, result.site, chosen)
        result = replace(result, score=test.score(), product_tests=test.product_tests())
    return result, {}


class _SiteTest:
    """One formula's patches on the test edits that reach its site, beside the real ones."""

    def __init__(self, job: Job, patches: Patches, site: Site, chosen: Chosen) -> None:
        self._job = job
        self._patches = patches
        self._site = site
        self._chosen = chosen
        self._rows = patches.reaching(site.position)
        if chosen.loss < job.settings.close_loss and not chosen.compact:
            # A near-perfect formula needs fewer edits, unless the tests of its roles need them.
            self._rows = self._rows[: job.settings.close_edits]
        self._changes = chosen.fit.change(patches.pairs(self._rows))
        self._outcome = patches.outcome(site, self._rows, self._changes)

    def score(self) -> Score:
        few = slice(self._job.settings.random_edits)
        noise = at_random(self._changes[few], self._job.settings.seed)
        control = self._patches.outcome(self._site, self._rows[few], noise, self._outcome.real[few])
        return Score(
            edits=len(self._rows),
            recovered=self._outcome.recovered,
            random=control.recovered.value if control.recovered else None,
            worked=self._worked_example(),
        )

    def _worked_example(self) -> Predictions:
        """Show the edit whose real patch does most, however the formula fares on it."""
        number = int(divergence(self._outcome.before, self._outcome.real).argmax())
        edit = self._patches.edits[self._rows[number]]
        [real] = self._patches.real_changes(self._site, self._rows[[number]])
        cases = np.stack([np.zeros_like(real), real, self._changes[number]])  # As in `Outcome`.
        return predictions(
            self._job.model,
            edit.pair,
            np.stack([logits[number] for logits in self._outcome]),
            lambda model: model.patched([edit.prompt] * len(cases), self._site, cases),
        )

    def product_tests(self) -> ProductTests:
        """Test the bilinear form, withheld pairs and new words, if the formula has roles."""
        compact = self._chosen.compact
        bilinear = self._beside(compact, range(len(self._rows))) if compact else None
        withheld = self._chosen.withheld
        if withheld is None:
            return ProductTests(bilinear)
        part = withheld.without_words.parts[withheld.term_number]
        words = {word for word, _ in withheld.pairs}
        with_pairs = []
        with_words = []
        for number, pair in enumerate(self._patches.pairs(self._rows)):
            changed = part.changed(pair)
            if changed & set(withheld.pairs):
                with_pairs.append(number)
            if words & {word for word, _ in changed}:
                with_words.append(number)
        new_pairs = self._beside(withheld.predicted, with_pairs)
        floor = self._beside(withheld.floor, with_pairs)
        if new_pairs and floor:
            new_pairs = replace(new_pairs, floor=floor.value)
        new_words = self._beside(self._with_measured_words(withheld), with_words)
        return ProductTests(bilinear, withheld.pairs, new_pairs, new_words)

    def _beside(self, fit: SiteFit, numbers: Sequence[int]) -> Beside | None:
        """Score another fit on the test edits with these `numbers`, and the formula on them."""
        if len(numbers) < 2:
            return None
        rows = self._rows[numbers]
        formula = Outcome(*(logits[numbers] for logits in self._outcome))
        changes = fit.change(self._patches.pairs(rows))
        other = self._patches.outcome(self._site, rows, changes, formula.real).recovered
        if other is None or formula.recovered is None:
            return None
        return Beside(other.value, other.low, other.high, formula.recovered.value, len(numbers))

    def _with_measured_words(self, withheld: Withheld) -> SiteFit:
        """Measure the withheld words in other prompts, and add them to the fit that lacks them."""
        job = self._job
        fit = withheld.without_words
        words = [str(word) for word, _ in withheld.pairs]
        contexts = [p for p in job.contexts if not any(part.text in words for part in p.parts)]
        slots = fit.parts[withheld.term_number].term.slots
        lists = (part.kind for prompt in contexts for part in prompt.parts if part.slot in slots)
        kind = next(lists, "")
        tested = {prompt.text for edit in self._patches.edits for prompt in edit.pair}
        for word in words:
            edits = measuring_edits(job.task, contexts, word, kind, job.settings, barred=tested)
            fit = with_word(fit, word, *job.model.changes(edits, self._site))
        return fit
