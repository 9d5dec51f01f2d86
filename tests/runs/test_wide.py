"""A wide network gets a screened search and fewer trials, and the finding says so."""

from dataclasses import replace

import numpy as np
import planted
from common import planted_corpus

import rolerules

AXES = np.linalg.qr(np.random.default_rng(0).normal(size=(256, 24)))[0].T.astype(np.float32)


class Wide:
    def __init__(self):
        self.narrow = planted.Planted()

    def encode(self, inputs):
        return self.narrow.encode(inputs) @ AXES

    def decode(self, encodings, inputs):
        return self.narrow.decode(encodings @ AXES.T, inputs)


def test_planted_roles_are_found_frugally(toy, tmp_path):
    task = replace(toy, interpreter=None, content_classes=None)
    run = rolerules.run(
        train=planted_corpus(), grammar=task, network=Wide(), no_role=True, out=tmp_path
    )
    summary, inputs = run.summary, planted.language()
    assert (
        rolerules.diff(run.fitted_rules, map(planted.roles, inputs), inputs).word_agreement > 0.99
    )
    assert set(summary.data.hidden) == {"NOUN", "SIZE", "COLOUR"}
    assert "only for the 16 candidates" in summary.fitted_rules.finding
    assert "no factor that needs the output" in summary.fitted_rules.finding
    audit = summary.audit
    assert audit.verdict == "supported"
    assert audit.swaps[0].controls["hand-made"].count <= 400 < audit.swaps[0].score.count
    _, binding, lookup, _ = audit.systematicity.encoders
    assert binding.substitution.value > lookup.substitution.value + 0.3
