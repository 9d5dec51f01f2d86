"""The exported equation does as well as the formula, however large its f and r must be."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from common import r_squared

from rolerules.runs.fit import compact
from rolerules.runs.fit.weights import load_weights
from rolerules.runs.preparing.preparation import prepare
from rolerules.runs.report.run_tables import equation_facts
from rolerules.runs.schemes.reading import parse_rules
from rolerules.runs.settings import Settings
from rolerules.runs.stages.equation import _does_as_well, compact_equation

WORDS = "abcd"
LENGTH = 10
INPUTS = [tuple(row) for row in np.random.default_rng(0).choice([*WORDS], (400, LENGTH)).tolist()]


class Unrelated:
    """Each word in each position has a dimension of its own, so no small r will do."""

    def encode(self, inputs):
        numbers = [[WORDS.index(word) for word in words] for words in inputs]
        return np.eye(len(WORDS))[numbers].reshape(len(inputs), -1)


class Decoding(Unrelated):
    def decode(self, encodings, inputs):
        scores = np.array(encodings)[:, : LENGTH * len(WORDS)].reshape(len(inputs), LENGTH, -1)
        return [[WORDS[number] for number in row] for row in scores.argmax(axis=2)]


class Faint(Decoding):
    """Nearly all its variance is a bag of words, which its decoder does not read."""

    loudness = 100

    def encode(self, inputs):
        bags = [[self.loudness * words.count(word) for word in WORDS] for words in inputs]
        return np.hstack([super().encode(inputs), bags])


class FaintForEachWord(Faint):
    def encode(self, inputs):
        return [np.tile(state, (LENGTH, 1)) for state in super().encode(inputs)]

    def decode(self, encodings, inputs):
        return super().decode([states[-1] for states in encodings], inputs)


def exported(network, folder, **settings):
    """The test inputs, and their states by the program that is written for the true formula."""
    objects = {"train": INPUTS, "network": network}
    study = prepare(Settings(train="given", grammar="none", **settings), objects).study
    rules = parse_rules("rolerules 2\nformula position", task=study.data.task)
    equation, inputs = compact_equation(study, rules), study.data.splits.test.inputs
    (folder / "encoder.py").write_text(equation.python(), encoding="utf-8")
    (folder / "encoder.safetensors").write_bytes(equation.weights())
    states = runpy.run_path(folder / "encoder.py")["encode"](inputs)
    np.testing.assert_allclose(states, equation.encode(inputs), atol=1e-3)
    stored = load_weights(folder / "encoder.safetensors", study.data.task.grammar.class_of)
    assert stored.parameters == equation.factors.parameters
    return inputs, states


@pytest.mark.parametrize("network", [Unrelated(), Decoding()], ids=["no decoder", "decoder"])
def test_many_pairs_are_not_forced_into_small_factors(network, tmp_path, monkeypatch):
    monkeypatch.setattr(compact, "_SEARCHED_PAIRS", len(WORDS) * LENGTH - 1)
    inputs, states = exported(network, tmp_path)
    assert r_squared(network.encode(inputs), states) > 0.999


@pytest.mark.parametrize("network", [Faint(), FaintForEachWord()], ids=["one", "each word"])
@pytest.mark.parametrize("budget", [3000, 40_000])
def test_what_only_the_decoder_needs_is_kept_under_any_budget(network, budget, tmp_path):
    inputs, states = exported(network, tmp_path, budget=budget)
    assert network.decode(states, inputs) == [list(words) for words in inputs]


class Heedless(Faint):
    """Its decoder reads only the bag of words, so that no trial shows the loss of the rest."""

    loudness = 20  # The rest is then 0.25% of the variance.

    def decode(self, encodings, inputs):
        counts = np.rint(encodings[:, -len(WORDS) :] / self.loudness).astype(int)
        return [[str(count) for count in row] for row in counts]


def test_few_trials_ask_for_a_closer_fit(tmp_path):
    inputs, states = exported(Heedless(), tmp_path)
    assert r_squared(Heedless().encode(inputs), states) > 0.9985


@pytest.mark.parametrize(
    ("by_decoder", "said"), [(True, "is only a table"), (None, "factor was not tested")]
)
def test_the_report_says_when_the_equation_is_the_table(toy_run, by_decoder, said):
    summary = toy_run.summary.model_copy(deep=True)
    assert "fillers of size" in equation_facts(summary, summary.formula_account)
    summary.equation.parameters = summary.equation.table_parameters
    summary.equation.by_decoder = by_decoder
    assert said in equation_facts(summary, summary.formula_account)


@pytest.mark.parametrize(
    ("count", "lost", "gained", "passes"),
    [(30, 0, 0, True), (30, 1, 1, False), (1500, 9, 5, True), (1500, 9, 4, False)],
)
def test_a_gain_offsets_a_loss_only_among_many_trials(count, lost, gained, passes):
    numbers = np.arange(count)
    failures = {"factors": numbers < lost, "table": numbers >= count - gained}
    trials = SimpleNamespace(fails=failures.get, is_scored=np.ones(count, bool))
    assert _does_as_well(trials, "factors", "table") == passes
