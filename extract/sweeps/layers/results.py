"""What a scan over layers finds, as `layers.json` holds it. Shares are on the test inputs."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, Field

from ...causal.intervals import Score
from ...causal.results import TRUE_ENCODING
from ...store.summary import Summary
from ...support.records import Record

LAYERS = "layers.json"


class LayerResult(BaseModel):
    """Surgery, its ceiling and the unpatched model are scored on single swaps."""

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
    format: Literal[1] = 1
    network: str
    at: str
    budget: int  # For each layer.
    layers: list[LayerResult]
    folder: str = Field(default="", exclude=True)

    @property
    def failed(self) -> list[LayerResult]:
        return [result for result in self.layers if result.failure is not None]
