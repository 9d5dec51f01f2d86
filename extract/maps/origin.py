"""What a map was made from: enough to recognise its model, and to set that up again."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .prompts.prompt import Prompt, Prompts
from .results import Precision

_SAME_OUTPUT = 0.01  # In log-probability, on top of what rounding may do.


@dataclass(frozen=True)
class Origin:
    """What a map was made from."""

    key: str  # A digest of all that decides the map. It omits `outputs`, which rounding moves.
    task: Prompts
    contexts: Sequence[Prompt]  # Some of the task's prompts, in which new words are measured.
    weights: Sequence[float]  # The model's fingerprint.
    outputs: Sequence[float]  # A sample of its log-probabilities. Old maps have none.
    precision: Precision
    chat: Mapping[str, Any] | None  # The chat template's options, if one was used.
    parts: Sequence[str]  # The kinds that are read besides the stream.
    blocks: str | None

    def has_outputs(self, outputs: Sequence[float]) -> bool:
        """Whether a model's sampled `outputs` match the mapped model's, within rounding."""
        # The floor is a divergence, and so goes with the square of the errors in the logits.
        allowed = _SAME_OUTPUT + 10 * math.sqrt(self.precision.floor)
        pairs = zip(self.outputs, outputs, strict=False)
        return all(abs(stored - given) <= allowed for stored, given in pairs)
