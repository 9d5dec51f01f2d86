"""What the explorer's page can ask about a map: the next tokens under any patch."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel
from scipy.special import softmax

from ..causal.patches import Patches, divergence
from ..causal.prompt_edits import Edit
from ..networks.pretrained.language_model import PromptedModel
from ..networks.site import Site
from ..schemes.terms import in_words
from ..support.errors import RoleRulesError
from ..support.wording import percent, quoted
from ..sweeps.layers import map_picture
from ..sweeps.layers.map_finding import place, share
from ..sweeps.layers.results import Layers
from ..sweeps.layers.site_results import likeliest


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
        model, site = self._model, Site(request.layer, request.position)
        if not (result := next((s for s in self._found.sites if s.site == site), None)):
            raise RoleRulesError(f"the map has no site at {site}")
        prompt, edited = self._task.parse(request.prompt, request.edited)
        patches = Patches(model, [Edit("", prompt, edited)], [site])
        where = f"Layer {site.layer}, {place(request.position, self._found)}"
        if not len(rows := patches.having(request.position)):
            raise RoleRulesError(f"{where}: these prompts have no such position")
        real = patches.patched(site, rows, patches.real_changes(site, rows))
        cases = {"No patch": patches.before, "Real patch": real}
        about = "The map has no formula for this site."
        if result.structure:
            about = f"By its formula, it holds {in_words(result.structure, request.position)}."
            try:
                formula = self._formula(request.layer, request.position)
                change = formula.change([request.prompt], [request.edited])
                cases["Formula's patch"] = own = patches.patched(site, rows, change)
                if (moved := divergence(real, patches.before)[0]) > 0.001:
                    recovered = 1 - divergence(real, own)[0] / moved
                    about += f" It recovers {share(recovered)} of this patch."
            except RoleRulesError as error:
                about += f" It cannot make this edit: {error}."
        cases["Edited prompt"] = patches.after
        chances = likeliest(softmax(np.concatenate([*cases.values()]), axis=1), model.answers.name)
        return {
            "about": f"{where}. {about}",
            "cases": list(cases),
            "chances": [[quoted(name), *map(percent, each)] for name, each in chances],
            "choices": self._task.choices(edited),
        }
