"""What each stage depends on. A stage is redone when its key changes."""

from __future__ import annotations

import platform
from importlib.metadata import version

import numpy as np

from ..corpus.inputs import format_inputs
from .fillers import vector_bytes
from .folder import digest
from .gathering import Gathered
from .settings import Settings

_LIBRARIES = ("rolerules", "torch", "numpy", "scipy", "scikit-learn", "lark")
_PROBED = 200


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}


def stage_keys(gathered: Gathered, settings: Settings) -> dict[str, str]:
    """Files and a user's code count by what they give, so renaming one changes nothing."""
    study = gathered.study
    task, train = study.task, study.splits.train
    outputs = None
    if study.benches is not None:
        oracle, sample = study.benches.train.oracle, train.inputs[:_PROBED]
        # Halved encodings tell apart decoders that agree wherever both are right.
        decoded = [oracle.network.decode(train.encodings[:_PROBED] * s, sample) for s in (1, 0.5)]
        outputs = [decoded, [task.interpret(words) for words in sample]]
    data = digest(
        *(format_inputs(parsed.corpus) for _, parsed in study.splits.items()),
        *(np.ascontiguousarray(parsed.encodings).tobytes() for _, parsed in study.splits.items()),
        *(digest(n, c.values, c.codes.tobytes()) for n, c in train.user_columns.items()),
        vector_bytes(study.word_vectors) if study.word_vectors else None,
        [task.name, task.grammar.text, study.hidden, task.swappable, outputs, gathered.skipped],
    )

    def of(*parts: str | None) -> str:
        return digest(
            data,
            settings.seed,
            *(getattr(settings, p) if p in Settings.model_fields else p for p in parts),
        )

    role = of("recipe", "restarts", "role_steps", "max_rules", "device")
    role_rules = of(role, "error_budget")
    schemes = {name: scheme.assign(train).rows() for name, scheme in gathered.user_schemes.items()}
    frontier = of("max_fitted_rules", "one_word_per_role")
    fitted = of(frontier, "choose")
    keys = {
        "data": data,
        "role": role,
        "role_rules": role_rules,
        "baselines": of("max_rules", digest(schemes)),
        "frontier": frontier,
        "fitted": fitted,
        "order": fitted,
        "equation": fitted,
        "audit": fitted,
    }
    return {**keys, "report": digest(keys)}
