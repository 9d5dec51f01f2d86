"""What the explorer's page can ask about a map: the next tokens under any patch."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from ..layers_results import Layers
from ..maps.claims.finding import place, share
from ..maps.patching.behaviour import worked
from ..maps.patching.language_model import PromptedModel
from ..maps.patching.patches import divergence
from ..maps.prompts.prompt import Pair
from ..maps.report import picture as map_picture
from ..maps.report.report import chance_sections
from ..maps.roles.terms import in_words
from ..networks.site import Site
from ..support.arrays import Floats
from ..support.errors import RoleRulesError
from ..support.wording import listed, quoted


class MapRequest(BaseModel):
    prompt: str = ""
    edited: str = ""
    layer: int = 0
    position: str = ""


class MapExplorer:
    page, script, request, actions = "map.html", "map.js", MapRequest, ("start", "patch")

    def __init__(self, found: Layers, model: PromptedModel) -> None:
        if not found.measured or not found.sites:
            raise RoleRulesError(f"{found.folder} has no sites to explore. {found.finding}")
        self._found, self._model, self._formula = found, model, cache(found.site)
        self.folder = Path(found.folder)
        self._task, self._example = found.made_from.task, found.measured.example

    def start(self, request: MapRequest) -> dict[str, Any]:
        found, names = self._found, map_picture.letters(self._found)
        first = max(
            found.sites, key=lambda site: (site.does_well, len(site.formula or ""), site.effect)
        )
        return {
            "finding": found.finding,
            "state": MapRequest(
                prompt=self._example.prompt,
                edited=self._example.edited,
                layer=first.layer,
                position=first.position,
            ).model_dump(),
            "rows": [
                [
                    position,
                    [[s.layer, *map_picture.cell(s, names), map_picture.colour(s)] for s in sites],
                ]
                for position, sites in map_picture.grid(found).items()
            ],
        }

    def patch(self, request: MapRequest) -> dict[str, Any]:
        site = Site(request.layer, request.position)
        if not (result := next((s for s in self._found.sites if s.site == site), None)):
            raise RoleRulesError(f"the map has no site at {site}")
        prompt, edited = self._task.parse(request.prompt, request.edited)
        typed = self._typed_answers((prompt, edited))
        model = self._model
        if typed:
            model = model.comparing([*(model.answers.texts or ()), *typed], prompt)
        where = f"Layer {site.layer}, {place(request.position, self._found)}"
        having, real = model.changes([(prompt, edited)], site)
        if not having:
            raise RoleRulesError(f"{where}: these prompts have no such position")
        changes = {"No patch": np.zeros_like(real), "Real patch": real}
        about = "The map has no formula for this site."
        if result.structure:
            about = f"By its formula, it holds {in_words(result.structure, request.position)}."
            try:
                formula = self._formula(request.layer, request.position)
                changes["Formula's patch"] = formula.change([request.prompt], [request.edited])
            except RoleRulesError as error:
                about += f" It cannot make this edit: {error}."

        def logits(each: PromptedModel) -> Floats:
            patched = each.patched([prompt] * len(changes), site, np.vstack([*changes.values()]))
            return np.vstack([patched, each.logits([edited])])

        compared = logits(model)
        if "Formula's patch" in changes:
            moved, missed = divergence(compared[[0, 2]], compared[[1, 1]])
            if moved > 0.001:
                about += f" It recovers {share(1 - missed / moved)} of this patch."
        predicted = worked(model, (prompt, edited), compared, logits, always=typed)
        if typed:
            about += f" The answers here include {listed(map(quoted, typed))}, which you typed."
        return {
            "about": f"{where}. {about}",
            "cases": [*changes, "Edited prompt"],
            "chances": chance_sections(predicted),
            "choices": self._task.choices(prompt, edited),
        }

    def _typed_answers(self, pair: Pair) -> list[str]:
        """New words in a slot whose own words are answers, each spelt as those answers are."""
        answers = self._model.answers
        spaces = {text.lstrip(): text.removesuffix(text.lstrip()) for text in answers.texts or ()}
        typed = {}
        for part in (part for prompt in pair for part in prompt.parts if part.slot and part.text):
            words = self._task.lists.get(part.kind) or self._task.lists.get(part.slot, [])
            space = next((spaces[word] for word in words if word in spaces), None)
            if space is not None and part.text not in words:
                ids = self._model.prompting.continuation(pair[0].text, space + part.text)
                if ids and ids not in answers.by_tokens:
                    typed[ids] = space + part.text
        return list(typed.values())
