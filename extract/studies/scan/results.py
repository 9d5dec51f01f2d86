"""What a scan over layers finds, as its `layers.json` holds it."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, ConfigDict

from ...runs.causal.results import TRUE_ENCODING
from ...runs.stored.summary import Summary
from ...stats.intervals import Score
from ...storage.layers_file import LayersRecord


class LayerResult(BaseModel):
    """One layer's run. Surgery, its ceiling and `unpatched` are on single swaps of test inputs."""

    model_config = ConfigDict(frozen=True)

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
        audit = summary.audit
        fitted = summary.fitted_rules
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


class Scan(LayersRecord):
    """A scan has a run for each of its `layers`."""

    kind: Literal["scan"] = "scan"
    budget: int  # For each layer's run.
    layers: list[LayerResult]

    @property
    def failed(self) -> list[LayerResult]:
        return [result for result in self.layers if result.failure is not None]
