"""What the explorer's page can ask about a map: predictions under patches, and a formula's fit."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from ..maps.claims.words import place, share
from ..maps.opened import Map
from ..maps.patching.behaviour import predictions
from ..maps.patching.language_model import PromptedModel
from ..maps.patching.patches import divergence
from ..maps.prompts.prompt import Pair
from ..maps.report.notes import chance_sections
from ..maps.report.page import html_of
from ..maps.report.terminal import hypothesis_parts
from ..maps.results import SiteResult
from ..maps.roles.english import in_words
from ..maps.sites import Site
from ..support.arrays import Floats
from ..support.errors import RoleRulesError
from ..support.wording import listed, quoted
from .map_program import EDITED, NO_PATCH, REAL, VARIABLE, ProgramPanel

_MIN_DIVERGENCE = 0.001  # Of a real patch. Below it, the share recovered is mostly rounding.
_FORMULA = "Formula's patch"

Changes = dict[Site, Floats]  # What is added to each site's unpatched state, at its last token.


class MapRequest(BaseModel):
    """The state of the page. `sites` are named as in "layer 3, last"."""

    prompt: str = ""
    edited: str = ""
    sites: list[str] = []
    variable: str = ""  # Of the program.
    formula: str = ""


class MapExplorer:
    """Answers the page's requests about one map. Each of the `actions` is a method."""

    page = "map.html"
    script = "map.js"
    request = MapRequest
    actions = ("start", "patch", "fit")

    def __init__(self, mapped: Map, model: PromptedModel) -> None:
        if not mapped.sites:
            raise RoleRulesError(f"{mapped.folder} has no sites to explore. {mapped.finding}")
        self.folder = Path(mapped.folder)
        self._opened = mapped
        self._map = mapped.result
        self._task = mapped.origin.task
        self._formula = cache(
            lambda at: mapped.site(at.layer, at.position, at.part.number, part=at.part.kind)
        )
        self._model = model
        self._program = ProgramPanel(mapped, model) if mapped.program else None

    def start(self, request: MapRequest) -> dict[str, Any]:
        """Give the grids, and open the worked patch of the site with the longest good formula."""

        def interest(result: SiteResult) -> tuple[bool, int, float]:
            return self._map.does_well(result), len(str(result.formula or "")), result.effect.value

        first = max(self._map.sites, key=interest)
        shown = first.score.worked if first.score else self._map.survey.example.predictions
        state = MapRequest(prompt=shown.prompt, edited=shown.edited, sites=[str(first.site)])
        nodes = [dict(node) for node in self._map.program.variables] if self._map.program else []
        return {"state": dict(state), "grids": html_of("picker", self._map), "variables": nodes}

    def _picked(self, request: MapRequest) -> list[SiteResult]:
        known = {str(each.site): each for each in (*self._map.sites, *self._map.parts)}
        if not request.sites or not set(request.sites) <= known.keys():
            raise RoleRulesError("pick one or more of the map's cells")
        return [known[name] for name in dict.fromkeys(request.sites)]

    def fit(self, request: MapRequest) -> dict[str, Any]:
        """Fit the user's formula at the site that was picked last."""
        site = self._picked(request)[-1].site
        fitted = self._opened.fit(
            site.layer, site.position, request.formula, site.part.number, part=site.part.kind
        )
        table, verdict = hypothesis_parts(fitted)
        return {"verdict": f"{table.title}. {verdict}", "rows": [table.headings, *table.cells]}

    def patch(self, request: MapRequest) -> dict[str, Any]:
        """Predict with no patch, with each way to patch the sites, and for the edited prompt."""
        picked = self._picked(request)
        pair = prompt, edited = self._task.parse(request.prompt, request.edited)
        real = {each.site: self._real_change(pair, each.site) for each in picked}
        # A change is of one token. A longer word's real patch puts all of its tokens in place.
        is_span = any(len(self._model.spans(p)[s.position]) != 1 for p in pair for s in real)
        whole = [REAL] if is_span and len({(site.layer, site.part) for site in real}) == 1 else []
        at_token = "Last token's patch" if is_span else REAL
        about, by_formula = self._by_formula(picked, request)
        changes = {at_token: real, _FORMULA: by_formula} if by_formula else {at_token: real}
        choices = self._task.choices(prompt, edited)
        setting = None
        if self._program and request.variable:
            setting = self._program.setting(request.variable, pair, picked, self._formula)
            about = f"{setting.about} {about}"
            choices |= self._program.values(request.variable, pair, choices)
            if setting.changes:
                changes[VARIABLE] = setting.changes
        cases = [NO_PATCH, *whole, *changes, EDITED]

        def logits(reader: PromptedModel) -> Floats:
            before, after = reader.logits(pair)
            rows = [reader.interchanged([(prompt, dict.fromkeys(real, edited))]) for _ in whole]
            rows.append(reader.added([(prompt, each) for each in changes.values()]))
            return np.vstack([before, *rows, after])

        model = self._model
        if typed := self._typed_answers(pair):
            model = model.comparing([*(model.answers.texts or ()), *typed], prompt)
        compared = logits(model)
        if by_formula:
            by_case = dict(zip(cases, compared[:, None], strict=True))
            [moved] = divergence(by_case[NO_PATCH], by_case[at_token])
            [missed] = divergence(by_case[_FORMULA], by_case[at_token])
            if moved > _MIN_DIVERGENCE:
                about += f" The formula's patch recovers {share(1 - missed / moved)} here."
        if typed:
            about += f" The answers here include {listed(map(quoted, typed))}, which you typed."
        predicted = predictions(model, pair, compared, logits, typed)
        return {
            "about": about,
            "cases": cases,
            "program": self._program and self._program.beside(pair, real, setting, cases, logits),
            "chances": chance_sections(predicted, self._map.survey),
            "choices": choices,
        }

    def _real_change(self, pair: Pair, site: Site) -> Floats:
        pairs_with_site, changes = self._model.changes([pair], site)
        if not pairs_with_site:
            raise RoleRulesError(f"{site}: these prompts have no such position")
        return np.asarray(changes[0])

    def _by_formula(self, picked: Sequence[SiteResult], request: MapRequest) -> tuple[str, Changes]:
        """Name the sites, and give their formulas' changes for the edit if they all make one."""
        names = (f"{each.site.name}, {place(each.site.position, self._map)}" for each in picked)
        about = f"Patching {'; '.join(names)}."
        if lacking := [each.site for each in picked if not each.formula]:
            return f"{about} The map has no formula for {lacking[0]}.", {}
        if len(picked) == 1:
            about += f" Its formula has {in_words(picked[0].terms, picked[0].site.position)}."
        texts = [request.prompt], [request.edited]
        try:
            return about, {each.site: self._formula(each.site).change(*texts)[0] for each in picked}
        except RoleRulesError as error:
            return f"{about} A formula cannot make this edit: {error}.", {}

    def _typed_answers(self, pair: Pair) -> list[str]:
        """List new words typed into slots that hold answers, with those answers' leading space."""
        answers = self._model.answers
        spaces = {text.lstrip(): text.removesuffix(text.lstrip()) for text in answers.texts or ()}
        typed = {}
        for part in (part for prompt in pair for part in prompt.parts if part.slot and part.text):
            words = self._task.lists.get(part.kind) or self._task.lists.get(part.slot, [])
            space = next((spaces[word] for word in words if word in spaces), None)
            if space is not None and part.text not in words:
                ids = self._model.readout.continuation(pair[0].text, space + part.text)
                if ids and ids not in answers.by_tokens:
                    typed[ids] = space + part.text
        return list(typed.values())
