"""What `layers` finds, as `layers.json` holds it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, JsonValue, PrivateAttr

from .maps.folder import LAYERS, read_made_from, read_vectors
from .maps.made_from import MadeFrom
from .maps.results import Behaviour, HeadResult, Measured, Precision, SiteResult
from .maps.steering import SiteFormula
from .networks.site import Site
from .runs.causal.results import TRUE_ENCODING
from .runs.stored.summary import Summary
from .stats.intervals import Score
from .storage.ownership import require_intact
from .storage.records import read_record
from .studies.reading.results import Reading
from .support.errors import RoleRulesError, suggest
from .support.records import Record


class LayerResult(BaseModel):
    """Surgery, its ceiling and the unpatched model are scored on single swaps of test inputs."""

    layer: int
    failure: str | None = None
    formula: str = ""
    factors: dict[str, float] = {}  # The share of the error that each removes.
    meanings: dict[str, str] = {}
    r2: float | None = None
    substitution: Score | None = None
    surgery: Score | None = None
    ceiling: float | None = None
    unpatched: float | None = None
    site_is_used: bool | None = None
    verdict: str | None = None

    @classmethod
    def of(cls, layer: int, summary: Summary) -> LayerResult:
        audit, fitted = summary.audit, summary.fitted_rules
        single = audit.swaps[0] if audit.swaps else None
        return cls(
            layer=layer,
            formula=fitted.formula or "a bag of words",
            factors=fitted.error_removed,
            meanings={entry.feature: entry.topic for entry in fitted.legend},
            r2=fitted.r2,
            substitution=audit.substitution.score if audit.substitution else None,
            surgery=single.score if single else None,
            ceiling=single.controls[TRUE_ENCODING].value if single else None,
            unpatched=single.unpatched.value if single and single.unpatched else None,
            site_is_used=audit.site_is_used,
            verdict=audit.verdict,
        )


class Layers(Record):
    """A map has `sites`, and a scan with a run for each layer has `layers`.

    `Layers(DIR)` opens the folder of either. With `network=`, a map can measure new words.
    """

    format: Literal[3] = 3
    network: str
    at: str
    finding: str = ""
    prefix: str = ""
    chat: bool = False
    chat_options: dict[str, JsonValue] = {}
    answers: list[str] | None = None
    behaviour: Behaviour | None = None
    precision: Precision | None = None
    legend: str = ""
    measured: Measured | None = None
    sites: list[SiteResult] = []
    heads: list[HeadResult] = []
    reading: Reading | None = None
    budget: int = 0  # For each layer's run.
    layers: list[LayerResult] = []
    folder: str = Field(default="", exclude=True)
    _model: Any = PrivateAttr(None)

    def __init__(self, path: str | Path | None = None, /, **fields: Any) -> None:
        model = None if path is None else fields.get("network")
        if path is not None:
            require_intact(Path(path), LAYERS)
            if not Path(path, LAYERS).is_file():
                raise RoleRulesError(f"{path} has no {LAYERS}. `rolerules layers` makes one.")
            fields = {**dict(read_record(Path(path, LAYERS), Layers)), "folder": str(path)}
        super().__init__(**fields)
        self._model = str(model) if isinstance(model, Path) else model

    @property
    def made_from(self) -> MadeFrom:
        if self.measured is None:
            raise RoleRulesError(
                f"{self.folder} has no map of a language model. --prompts makes one."
            )
        return read_made_from(Path(self.folder))

    def site(self, layer: int, position: str, head: int | None = None) -> SiteFormula:
        """The formula of a site that the model uses. With a `head`, `layer` is its block."""
        made_from, known = self.made_from, [*dict.fromkeys(site.position for site in self.sites)]
        aliases = made_from.task.aliases | (self.measured.same_token if self.measured else {})
        name = position if position in known else aliases.get(position)
        if name not in known:
            raise RoleRulesError(
                f"the map has no position {position!r}.{suggest(position, known)} It has {known}."
            )
        results = self.sites if head is None else self.heads
        alike = {r.site: r for r in results if r.position == name and r.formula}
        if result := alike.get(Site(layer, name, head)):
            return SiteFormula(result, made_from, read_vectors(Path(self.folder)), self._model)
        others = ", ".join(str(Site(site.layer, head=site.head)) for site in alike) or "none"
        raise RoleRulesError(
            f"the map has no formula at {Site(layer, head=head)} of {position!r}. At that "
            f"position, those that the model uses have one: {others}."
        )

    @property
    def failed(self) -> list[LayerResult]:
        return [result for result in self.layers if result.failure is not None]
