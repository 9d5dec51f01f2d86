"""ROLE on a network that binds words to a content word, which the usual assigner cannot see."""

from collections import defaultdict

import numpy as np
import planted
import pytest
from common import planted_corpus

import rolerules
from rolerules.runs.report.terminal import run_text


class ByColour(planted.Planted):
    """Each word is bound to its planted role and to the input's first colour."""

    def __init__(self):
        random = np.random.default_rng(0)
        fillers = {word: random.normal(size=6) for word in planted.WORDS}
        maps = defaultdict(lambda: random.normal(size=(32, 6)))
        self.bound = lambda word, role: (maps[role] @ fillers[word]).astype(np.float32)
        self.known = self.encode(planted.language())

    def encode(self, inputs):
        return np.array([sum(map(self.bound, words, self.roles(words))) for words in inputs])

    def roles(self, words):
        colour = next((word for word in words if word in planted.COLOURS), None)
        return [(role, colour) for role in planted.roles(words)]


@pytest.fixture(scope="module")
def settings(toy):
    quick = {"role_steps": 150, "max_fitted_rules": 2}
    return {"train": planted_corpus(800), "grammar": toy, "network": ByColour(), **quick}


def test_a_guided_restart_mends_the_rules_and_is_marked(settings, tmp_path):
    run = rolerules.run(**settings, out=tmp_path)
    role, rules = run.summary.role, run.summary.role_rules
    [usual] = [r for r in role.restarts if r.substitution is not None and not r.features]
    assert role.features == run.summary.fitted_rules.factors and "COLOUR" in role.features
    assert usual.substitution < 0.6 and rules.substitution > 0.85 and not usual.chosen
    assert "guided restart" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "told the formula's features" in rules.text
    test = run.study.data.splits.test
    stored = (tmp_path / "snapped.test.roles").read_text().split()
    assert [role for row in run.scheme("ROLE").assign(test).rows() for role in row] == stored


def test_rules_that_fail_are_said_to_before_they_are_shown(settings, tmp_path):
    run = rolerules.run(**settings, restarts=1, out=tmp_path)
    assert not run.summary.role.features and run.summary.role_rules.substitution < 0.6
    first = run.summary.role_rules.outline[0].condition.split('"')[0]
    for name in ("report.html", "report.md"):
        text = (tmp_path / name).read_text(encoding="utf-8")
        assert text.index("These rules fall short: ") < text.index(first)
    assert "their substitution is only" in " ".join(run_text(run.summary, tmp_path).split())
