"""Test one site's formula by real patches, beside rivals that each lack one thing that it says."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...stats.intervals import Estimate, ratio
from ...support.arrays import Bools, Ints
from ..fitting.curves import on_unseen_numbers
from ..fitting.fit import SiteFit
from ..fitting.search import Chosen
from ..fitting.unseen import Withheld, measuring_edits, with_word
from ..patching.behaviour import predictions
from ..patching.patches import Outcome, Patches, at_random, share_of
from ..results import (
    Beside,
    Passage,
    Predictions,
    ProductTests,
    Score,
    SiteResult,
    Survey,
    TermTests,
)
from ..variables import Rule
from .job import Job


def _roles_of(fit: SiteFit, term: int, rule: Rule) -> list[str]:
    return [role for role in fit.roles(term) if fit.parts[term].term.rule_of(role) == rule]


class SiteTest:
    """One formula's patches on some test edits, beside the real ones. A *trial* is one of these."""

    def __init__(
        self, job: Job, patches: Patches, result: SiteResult, chosen: Chosen, rows: Ints
    ) -> None:
        self._job = job
        self._patches = patches
        self._result = result
        self._site = result.site
        self._chosen = chosen
        self._rows = rows
        self._kinds = patches.kinds[rows]
        self._changes = chosen.fit.change(patches.pairs(rows))
        self._outcome = patches.outcome(self._site, rows, self._changes)
        pairs = patches.pairs(rows)
        # [terms, trials]: whether a trial changes a term's bindings.
        self._changing = np.array([[bool(p.changed(e)) for e in pairs] for p in chosen.fit.parts])
        self._unbound = {n: self._rival(f, self._changing[n]) for n, f in chosen.unbound.items()}

    def surely_does_well(self) -> bool:
        recovered = self._outcome.recovered
        return recovered is not None and recovered.low >= self._job.settings.good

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
        number = int(self._outcome.wanted.argmax())
        edit = self._patches.edits[self._rows[number]]
        [real] = self._patches.real_changes(self._site, self._rows[[number]])
        cases = np.stack([np.zeros_like(real), real, self._changes[number]])  # As in `Outcome`.
        return predictions(
            self._job.model,
            edit.pair,
            np.stack([logits[number] for logits in self._outcome]),
            lambda model: model.patched([edit.prompt] * len(cases), self._site, cases),
        )

    def with_evidence(self, survey: Survey, passage: Passage) -> Score:
        """Give the score with all that claims rest on. `passage` says which kinds do anything."""
        settings = self._job.settings
        by_kind = self._outcome.by_kind(self._kinds, 0)
        mattering = passage.kinds_from(settings.mattering)
        is_felt = np.isin(self._kinds, passage.kinds_from(settings.negligible))
        is_unchanged = self._changing.sum(axis=0) == 0
        kinds = dict.fromkeys(self._kinds.tolist())
        wanted = self._outcome.wanted
        return replace(
            self.score(),
            by_kind={kind: by_kind[kind] for kind in mattering if kind in by_kind},
            terms=[
                self._term_tests(
                    number, is_felt, is_own_word=survey.rows_of(term.slots) == [self._site.position]
                )
                for number, term in enumerate(self._result.terms)
            ],
            unexpected=share_of(wanted * is_unchanged, wanted) if is_unchanged.sum() > 1 else None,
            unchanged=[kind for kind in kinds if is_unchanged[self._kinds == kind].all()],
        )

    def _term_tests(self, number: int, is_felt: Bools, *, is_own_word: bool) -> TermTests:
        """Leave a term out. Only trials of kinds that are felt at the site can show it is there."""
        parts = self._chosen.fit.parts
        changing = self._changing[number]
        pairs = self._patches.pairs(self._rows)
        edited = {  # [trials], for each slot of the formula: whether a trial changes its word.
            slot: np.array([one.words.get(slot) != other.words.get(slot) for one, other in pairs])
            for part in parts
            for slot in part.term.slots_tested
        }
        by_slot = {
            slot: self._purest(is_felt & changing & edited[slot], edited.values())
            for slot in parts[number].term.slots_tested
            if not parts[number].term.rules  # Those are tested rule by rule.
        }
        of_term = self._purest(is_felt & changing, self._changing)
        # That a position holds mainly its own word goes without saying.
        may_be_main = number == 0 and not is_own_word
        needed = changing if may_be_main else np.sum([of_term, *by_slot.values()], axis=0) > 0
        without = self._rival(self._chosen.without[number], needed)
        gains = {slot: self._gain(without, trials) for slot, trials in by_slot.items()}
        unbound = self._unbound.get(number)
        tests = TermTests(
            gain=self._gain(without, of_term),
            slots={slot: gain for slot, gain in gains.items() if gain},
            roles=self._role_gains(number, is_felt),
            binding=self._gain(unbound, changing) if unbound else None,
        )
        return self._with_main_part(tests, without, changing) if may_be_main else tests

    def _role_gains(self, number: int, is_felt: Bools) -> dict[str, Estimate]:
        """Leave out the words that each of a term's rules picks."""
        fit = self._chosen.fit
        part = fit.parts[number]
        changed = [part.changed(pair) for pair in self._patches.pairs(self._rows)]
        roles = {rule: _roles_of(fit, number, rule) for rule in part.term.rules}
        trials = {
            rule: np.array([any(role in roles[rule] for _, role in each) for each in changed])
            for rule in roles
        }
        gains = {}
        for rule in roles:
            kept = self._purest(is_felt & trials[rule], trials.values())
            if gain := self._gain(self._rival(fit.without_roles(number, roles[rule]), kept), kept):
                gains[str(rule)] = gain
        return gains

    def _purest(self, trials: Bools, changes: Iterable[Bools]) -> Bools:
        """Keep a number of the trials that make only one of some changes, unless too few do."""
        settings = self._job.settings
        pure = trials & (np.sum(list(changes), axis=0) == 1)
        kept: Bools = pure if pure.sum() >= settings.first_look else trials
        return kept & (np.cumsum(kept) <= settings.term_edits)

    def _gain(
        self, rival: Outcome, trials: Bools | None = None, own: Outcome | None = None
    ) -> Estimate | None:
        """Estimate how much more the formula, or its `own` stand-in, recovers than a rival."""
        kept = np.ones(len(self._rows), bool) if trials is None else trials
        if kept.sum() < self._job.settings.first_look:
            return None
        gained = rival.missed - (own or self._outcome).missed
        return ratio(gained[kept], self._outcome.wanted[kept])

    def _with_main_part(self, tests: TermTests, without: Outcome, changing: Bools) -> TermTests:
        """If the leading term or its strongest role is needed for most, try that by itself."""

        def is_most(gain: Estimate | None) -> bool:
            return gain is not None and gain.low > self._job.settings.poor

        fit = self._chosen.fit
        main = fit.only(0)
        role = None
        if not is_most(self._gain(without)):
            return tests
        shares = (self._result.formula and self._result.formula.role_shares) or {}
        roles = {rule: _roles_of(fit, 0, rule) for rule in fit.parts[0].term.rules if shares}
        by_strength = sorted(roles, key=lambda rule: -sum(shares[name] for name in roles[rule]))
        # What passes no rule may be many words, so a named role gets its turn even if it is weaker.
        for rule in by_strength:
            if is_most(self._gain(self._rival(fit.without_roles(0, roles[rule]), changing))):
                role = str(rule)
                main = main.without_roles(0, set(shares) - set(roles[rule]))
            if role or rule.variable:
                break
        if role is None and len(fit.parts) == 1:
            return tests
        alone = self._rival(main, np.ones(len(self._rows), bool)).recovered
        return replace(tests, alone=alone, role=role)

    def _rival(self, fit: SiteFit | None, trials: Bools) -> Outcome:
        """Patch with another fit, or with nothing, on some trials. The rest keep the formula's."""
        logits = self._outcome.other.copy()
        rows = self._rows[trials]
        if fit is None:
            logits[trials] = self._outcome.before[trials]
        elif len(rows):
            changes = fit.change(self._patches.pairs(rows))
            real = self._outcome.real[trials]
            logits[trials] = self._patches.outcome(self._site, rows, changes, real).other
        return self._outcome._replace(other=logits)

    def product_tests(self) -> ProductTests:
        """Test the bilinear form, withheld pairs and new words, if the formula has roles."""
        compact = self._chosen.compact
        bilinear = self._beside(compact, np.ones(len(self._rows), bool)) if compact else None
        withheld = self._chosen.withheld
        if withheld is None:
            return ProductTests(bilinear, curve=self._curve_test())
        part = withheld.without_words.parts[withheld.term_number]
        words = {word for word, _ in withheld.pairs}
        changed = [part.changed(pair) for pair in self._patches.pairs(self._rows)]
        with_pairs = np.array([not bindings.isdisjoint(withheld.pairs) for bindings in changed])
        with_words = np.array([any(word in words for word, _ in bindings) for bindings in changed])
        new_pairs = self._beside(
            withheld.predicted, with_pairs, self._unbound[withheld.term_number]
        )
        new_words = self._beside(self._with_measured_words(withheld), with_words)
        return ProductTests(bilinear, withheld.pairs, new_pairs, new_words, self._curve_test())

    def _curve_test(self) -> Beside | None:
        """Take each number's vector from a curve that never saw it. The floor has one for all."""
        fit = self._chosen.fit
        curved = on_unseen_numbers(fit, self._job.settings.folds)
        if curved is None:
            return None
        numbers = [n for n, part in enumerate(fit.parts) if part.term.knots]
        for number in numbers:
            fit = fit.without_roles(number, fit.roles(number))
        trials = self._changing[numbers].sum(axis=0) > 0
        return self._beside(curved, trials, self._rival(fit, trials))

    def _beside(self, fit: SiteFit, trials: Bools, floor: Outcome | None = None) -> Beside | None:
        """Score another fit on some trials, beside the formula and any `floor` on the same."""
        numbers = np.flatnonzero(trials)
        table = self._outcome.of(numbers).recovered
        if table is None:
            return None
        rival = self._rival(fit, trials)
        found = rival.of(numbers).recovered
        assert found
        beside = Beside(found.value, found.low, found.high, table.value, len(numbers))
        if floor and (lowest := floor.of(numbers).recovered):
            return replace(beside, floor=lowest.value, gain=self._gain(floor, trials, own=rival))
        return beside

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
            fit = with_word(fit, word, *self._patches.other_changes(self._site, edits))
        return fit
