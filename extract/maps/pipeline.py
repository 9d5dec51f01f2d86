"""Make a map: which edits matter, where they pass, and a tested formula for each such site."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations, groupby, product
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from ..networks.site import Site
from ..support.files import writing
from ..support.progress import Progress
from .fitting.fit import Fitter, SiteFit
from .fitting.search import Found, SiteSearch
from .fitting.testing import SiteTest
from .folder import MapFolder, Step
from .patching.behaviour import worked
from .patching.language_model import PromptedModel
from .patching.patches import USED, Patches, Slopes, divergence
from .prompts.edits import LEAST_EDITS, Edit, draw_families, first_edits, held_edits, shown_words
from .prompts.prompt import LAST, Prompt, Prompts
from .results import WEAK, Example, HeadResult, Measured, Result, SiteResult
from .steering import described

_GROUP_EDITS = 16  # On which groups are checked by real patches.
_SIGHTINGS = 12  # Each word should be in so many fitted prompts.
_USUAL_PROMPTS = (320, 2000)  # The fewest and the most to fit on, unless a list is very long.
_LEAST_SIGHTINGS = 3  # With fewer, most words would be compared with those of one family alone.

R = TypeVar("R", bound=Result)


class Mapped(NamedTuple):
    measured: Measured
    sites: list[SiteResult]
    heads: list[HeadResult]
    fits: dict[Site, Found]


@dataclass
class Mapping:
    """`trials` is the number of validation edits, and of test edits, if only one slot matters."""

    task: Prompts
    model: PromptedModel
    folder: MapFolder
    layers: Sequence[int]
    trials: int
    sample: int | None
    seed: int
    progress: Progress
    contexts: Sequence[Prompt]

    def run(self) -> Mapped:
        moved, validation, test = self._edits()
        fullest = max(validation, key=lambda edit: len(self.model.places(edit.prompt)))
        positions = self._positions(validation)
        same_token = self._same_token(positions, validation)
        positions = [name for name in positions if name not in same_token]
        sites = [Site(layer, position) for position in positions for layer in self.layers]
        patches = Patches(self.model, validation, sites)
        measured = Measured(
            moved=moved,
            edited=list(dict.fromkeys(edit.slot for edit in validation)),
            flipped=float(np.mean(patches.before.argmax(1) != patches.after.argmax(1))),
            validation_edits=len(validation),
            positions=positions,
            same_token=same_token,
            asked_for_heads=bool(self.model.heads),
            slots=sorted({p.position for e in validation for p in e.prompt.parts if p.slot} - {""}),
            example=self._example(*(self.task.first() or fullest[1:]), positions),
        )
        found = Mapped(measured, [], [], {})
        if measured.is_moved:
            found.sites.extend(self._stage(SiteResult, patches, test, found))
        heads = product(_arrivals(found.sites), range(self.model.depth), range(self.model.heads))
        if sites := [Site(block, position, head) for position, block, head in heads]:
            found.heads.extend(
                self._stage(HeadResult, Patches(self.model, validation, sites), test, found)
            )
        return found

    def _stage(self, kind: type[R], patches: Patches, test: list[Edit], found: Mapped) -> list[R]:
        """The results for the sites of `patches`. It adds their fits to what is `found`."""
        noun, measured = "heads" if kind is HeadResult else "sites", found.measured
        results, slopes = self._effects(kind, noun, patches)
        if slopes:
            held = [*patches.edits, *test]
            count = self.sample or self._usual_sample(measured.edited)
            families = draw_families(self.task, measured.edited, held, count, self.seed)
            measured.unfitted = self._unfitted(measured.edited, families)
            fitted = {prompt.text for family in families for prompt in family}
            measured.fitted_prompts, measured.test_edits = len(fitted), len(test)
            measured.test_edits_fitted = sum(
                bool({e.prompt.text, e.edited.text} & fitted) for e in test
            )
            fits = dict(self._fits(noun, patches, families, slopes))
            results |= self._tested(noun, test, fits, results)
            found.fits.update(fits)
        return list(results.values())

    def _usual_sample(self, slots: Sequence[str]) -> int:
        words = max(len(self.task.lists[slot]) for slot in slots)
        usual = int(np.clip(_SIGHTINGS * words, *_USUAL_PROMPTS))
        return max(usual, _LEAST_SIGHTINGS * words)

    def _unfitted(
        self, slots: Sequence[str], families: Sequence[Sequence[Prompt]]
    ) -> dict[str, int]:
        """For each slot that the prompts show, how many of its words the fit cannot learn there."""
        seen: dict[str, set[str]] = {}
        for part in (part for family in families for part in shown_words(family, slots)):
            seen.setdefault(part.slot, set()).add(part.text)
        unseen = {slot: set(self.task.lists[slot]) - seen[slot] for slot in slots if slot in seen}
        return {slot: len(words) for slot, words in unseen.items() if words}

    def _edits(self) -> tuple[dict[str, float], list[Edit], list[Edit]]:
        """How far each slot's edits move the prediction, and the edits of those that matter."""
        self.progress.begin("Trying edits of each slot")
        moved = {}
        for slot, edits in first_edits(self.task, self.seed).items():
            logits = self.model.logits([prompt for edit in edits for prompt in edit[1:]])
            moved[slot] = float(divergence(logits[::2], logits[1::2]).mean())
        slots = [slot for slot, each in moved.items() if each >= WEAK * max(moved.values())]
        validation, test = held_edits(self.task, slots, self.trials, self.seed)
        return moved, validation, test

    def _positions(self, edits: Sequence[Edit]) -> list[str]:
        """Those of at least a quarter of the edits, in their usual order."""
        found: dict[str, list[float]] = {}
        for _, prompt, edited in edits:
            places = self.model.places(prompt)
            for order, (name, token) in enumerate(places.items()):
                if name in self.model.places(edited):
                    found.setdefault(name, []).append(token + order / len(places))
        common = [name for name in found if len(found[name]) >= max(LEAST_EDITS, len(edits) / 4)]
        return sorted(common, key=lambda name: (name == LAST, np.mean(found[name])))

    def _same_token(self, positions: Sequence[str], edits: Sequence[Edit]) -> dict[str, str]:
        """Each position that is only ever read at a later one's token, with the last of those."""
        places = [self.model.places(prompt) for edit in edits for prompt in edit[1:]]
        same = {}
        for name, later in combinations(positions, 2):
            if all(each.get(later) == each[name] for each in places if name in each):
                same[name] = later
        return same

    def _example(self, prompt: Prompt, edited: Prompt, positions: Sequence[str]) -> Example:
        model, places = self.model, self.model.places(prompt)
        pair = prompt, edited
        predicted = worked(model, pair, model.logits(pair), lambda each: each.logits(pair))
        return Example(
            **dict(predicted),
            tokens=[*map(model.prompting.shown, model.ids(prompt))],
            places={name: places[name] for name in positions if name in places},
        )

    def _cost(self, site: Site, patches: Patches) -> int:
        """About how many tokens its patches take through a block."""
        position = site.position or LAST
        prompts = [patches.edits[row].prompt for row in patches.reaching(position)]
        tokens = sum(len(self.model.ids(p)) - self.model.places(p)[position] for p in prompts)
        return tokens * (self.model.depth + 1 - int(site.layer or 0))

    def _effects(
        self, kind: type[R], noun: str, patches: Patches
    ) -> tuple[dict[Site, R], dict[Site, Slopes]]:
        def measure(site: Site) -> Step:
            effects, real = patches.effects(site, kind.used)
            result = kind.of(site, effects)
            slopes = patches.slopes(site, real)._asdict() if result.is_used else {}
            return result.model_dump(), slopes

        costs = {site: self._cost(site, patches) for site in patches.sites}
        self.progress.begin(f"Patching {len(costs)} {noun}", sum(costs.values()))
        results, slopes = {}, dict[Site, Slopes]()
        # Layer by layer, cheap and dear sites mix, so the time left is right from early on.
        for number, site in sorted(enumerate(costs), key=lambda pair: int(pair[1].layer or 0)):
            record, arrays = self.folder.step(f"{noun}-effect-{number}", partial(measure, site))
            results[site] = kind.model_validate(record)
            slopes |= {site: Slopes(**arrays)} if arrays else {}
            self.progress.advance(costs[site])
        return {s: results[s] for s in costs}, {s: slopes[s] for s in costs if s in slopes}

    def _record(self, prompts: Sequence[Prompt], sites: Sequence[Site], path: Path) -> Step:
        """Write the states [sites, prompts, width] to a file, so that memory does not hold them."""
        self.progress.begin(f"Reading {len(prompts):,} prompts", len(prompts))
        with writing(path), path.open("wb") as file:
            for number, states in self.model.record(prompts, sites):
                for place, state in enumerate(states):
                    file.seek((place * len(prompts) + number) * state.nbytes)
                    file.write(state.tobytes())
                self.progress.advance()
        return None, {}

    def _fits(
        self,
        noun: str,
        patches: Patches,
        families: Sequence[Sequence[Prompt]],
        slopes: dict[Site, Slopes],
    ) -> Iterator[tuple[Site, Found]]:
        prompts, sites = [prompt for family in families for prompt in family], list(slopes)
        numbers = np.repeat(np.arange(len(families)), [*map(len, families)])
        path = self.folder.work / f"{noun}-states"
        self.folder.step(path.name, partial(self._record, prompts, sites, path))
        self.progress.begin(f"Finding formulas for {len(sites)} {noun}", len(sites))
        for position, alike in groupby(sites, lambda site: site.position or LAST):
            rows = np.flatnonzero([position in self.model.places(prompt) for prompt in prompts])
            if not len(rows):
                continue
            fitter = Fitter([prompts[row] for row in rows], numbers[rows], position)
            search = SiteSearch(
                fitter, [patches.edits[n][1:] for n in patches.searched(position)], self.seed
            )
            for site in alike:
                size = len(prompts) * slopes[site].gradients.shape[1]
                states = np.fromfile(path, np.float32, size, offset=4 * size * sites.index(site))
                states = states.reshape(len(prompts), -1)[rows]
                if found := search.best(states, slopes[site], _by_real_patches(patches, site)):
                    yield site, found
                self.progress.advance()

    def _tested(
        self, noun: str, test: Sequence[Edit], fits: dict[Site, Found], results: dict[Site, R]
    ) -> dict[Site, R]:
        def score(site: Site) -> Step:
            result = results[site].model_copy(
                update=described(fits[site], self.task, self.contexts)
            )
            if patches:
                SiteTest(patches, self.task, self.contexts, self.seed).score(
                    site, fits[site], result
                )
            return result.model_dump(), {}

        patches = Patches(self.model, test, list(fits)) if test and fits else None
        costs = {site: self._cost(site, patches) if patches else 1 for site in fits}
        self.progress.begin("Testing the formulas", sum(costs.values()))
        found = {}
        for number, site in enumerate(fits):
            record, _ = self.folder.step(f"{noun}-test-{number}", partial(score, site))
            found[site] = results[site].model_validate(record)
            self.progress.advance(costs[site])
        return found


def _arrivals(sites: Sequence[SiteResult]) -> list[str]:
    """The positions where more of some slot's effect passes at a layer than at the embeddings."""
    given = {site.position: site.effects for site in sites if site.layer == 0}
    arriving = (
        site.position
        for site in sites
        for slot, effect in site.effects.items()
        if effect - given.get(site.position, {site.position: 1.0}).get(slot, 0) >= USED
    )
    return list(dict.fromkeys(arriving))


def _by_real_patches(patches: Patches, site: Site) -> Callable[[SiteFit], float]:
    rows = patches.reaching(site.position or LAST)[:_GROUP_EDITS]
    real = cache(lambda: patches.patched(site, rows, patches.real_changes(site, rows)))

    def loss(fit: SiteFit) -> float:
        changes = fit.change([patches.edits[row][1:] for row in rows])
        before, wanted, found = patches.outcome(site, rows, changes, real())
        return float(divergence(wanted, found).sum() / divergence(wanted, before).sum())

    return loss
