"""What the explorer's page can ask about a map: the next tokens under any patch."""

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
from ..maps.report.picture import grid
from ..maps.results import SiteResult
from ..maps.roles.english import in_words
from ..maps.sites import Site
from ..support.arrays import Floats
from ..support.errors import RoleRulesError
from ..support.wording import listed, quoted

_MIN_DIVERGENCE = 0.001  # Of a real patch. Below it, the share recovered is mostly rounding.


class MapRequest(BaseModel):
    """The state of the page: two prompts, and the site to patch."""

    prompt: str = ""
    edited: str = ""
    layer: int = 0
    position: str = ""


class MapExplorer:
    """Answers the page's requests about one map. Each of the `actions` is a method."""

    page = "map.html"
    script = "map.js"
    request = MapRequest
    actions = ("start", "patch")

    def __init__(self, mapped: Map, model: PromptedModel) -> None:
        if not mapped.sites:
            raise RoleRulesError(f"{mapped.folder} has no sites to explore. {mapped.finding}")
        self.folder = Path(mapped.folder)
        self._finding = mapped.finding
        self._map = mapped.result
        self._task = mapped.origin.task
        self._formula = cache(mapped.site)
        self._model = model

    def start(self, request: MapRequest) -> dict[str, Any]:
        """Give the grid, and open the example at the site with the longest good formula."""

        def interest(result: SiteResult) -> tuple[bool, int, float]:
            return self._map.does_well(result), len(str(result.formula or "")), result.effect.value

        site = max(self._map.sites, key=interest).site
        example = self._map.survey.example.predictions
        state = MapRequest(
            prompt=example.prompt, edited=example.edited, layer=site.layer, position=site.position
        )
        rows = [
            [position, [[c.result.site.layer, c.number, c.mark, c.colour] for c in cells]]
            for position, cells in grid(self._map).items()
        ]
        return {"finding": self._finding, "state": state.model_dump(), "rows": rows}

    def patch(self, request: MapRequest) -> dict[str, Any]:
        """Predict with no patch, the real patch and the formula's, and for the edited prompt."""
        site = Site(request.layer, request.position)
        result = next((result for result in self._map.sites if result.site == site), None)
        if result is None:
            raise RoleRulesError(f"the map has no site at {site}")
        prompt, edited = self._task.parse(request.prompt, request.edited)
        typed = self._typed_answers((prompt, edited))
        model = self._model
        if typed:
            model = model.comparing([*(model.answers.texts or ()), *typed], prompt)
        where = f"Layer {site.layer}, {place(site.position, self._map)}"
        pairs_with_site, real = model.changes([(prompt, edited)], site)
        if not pairs_with_site:
            raise RoleRulesError(f"{where}: these prompts have no such position")
        changes = {"No patch": np.zeros_like(real), "Real patch": real}
        about, by_formula = self._by_formula(result, request)
        if by_formula is not None:
            changes["Formula's patch"] = by_formula

        def logits(reader: PromptedModel) -> Floats:
            patched = reader.patched([prompt] * len(changes), site, np.vstack([*changes.values()]))
            return np.vstack([patched, reader.logits([edited])])

        compared = logits(model)
        if by_formula is not None:
            unpatched, by_real_patch, by_formulas_patch, _ = np.split(compared, 4)
            [moved] = divergence(unpatched, by_real_patch)
            [missed] = divergence(by_formulas_patch, by_real_patch)
            if moved > _MIN_DIVERGENCE:
                about += f" It recovers {share(1 - missed / moved)} of this patch."
        if typed:
            about += f" The answers here include {listed(map(quoted, typed))}, which you typed."
        return {
            "about": f"{where}. {about}",
            "cases": [*changes, "Edited prompt"],
            "chances": chance_sections(
                predictions(model, (prompt, edited), compared, logits, typed), self._map.survey
            ),
            "choices": self._task.choices(prompt, edited),
        }

    def _by_formula(self, result: SiteResult, request: MapRequest) -> tuple[str, Floats | None]:
        """Say what a site holds, and give its formula's change for the edit if it can make one."""
        if result.formula is None:
            return "The map has no formula for this site.", None
        about = f"Its formula has {in_words(result.terms, request.position)}."
        try:
            formula = self._formula(request.layer, request.position)
            return about, formula.change([request.prompt], [request.edited])
        except RoleRulesError as error:
            return f"{about} It cannot make this edit: {error}.", None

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
