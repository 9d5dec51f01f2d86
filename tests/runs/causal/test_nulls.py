"""No roles are reported where there are none, and no figure where none can be computed."""

import json
from itertools import product

import numpy as np
import planted
import pytest
from common import planted_corpus
from planted_states import vector

import rolerules
from rolerules import Corpus, RoleRulesError
from rolerules.data.splits import complete_splits
from rolerules.runs.causal.evidence import Evidence
from rolerules.runs.causal.order import OrderTest
from rolerules.runs.finding import _interaction
from rolerules.stats.intervals import error_removed

WIDTH = 16
MIX = np.random.default_rng(0).normal(size=(WIDTH, WIDTH))
NULLS = {
    "noise": lambda v, random: random.normal(size=WIDTH),
    "noisy sum": lambda v, random: v.sum(0) + random.normal(size=WIDTH),
    "mean": lambda v, random: v.mean(0),
    "max": lambda v, random: v.max(0),
    "noisy max": lambda v, random: v.max(0) + random.normal(0, 0.2, WIDTH),
    "tanh": lambda v, random: np.tanh(v.sum(0)) @ MIX,
    "square": lambda v, random: v.sum(0) ** 2,
    "noise for each word": lambda v, random: random.normal(size=v.shape),
    "each word and the bag": lambda v, random: np.tanh(v + v.sum(0)),
    "running max": lambda v, random: np.maximum.accumulate(v),
}


def drawn(random, count, words, lengths):
    rows = (random.integers(words, size=random.choice(lengths)) for _ in range(count))
    return [*dict.fromkeys(tuple(f"w{n}" for n in row) for row in rows)]


def encoded(inputs, pool, seed=0):
    random = np.random.default_rng(seed)
    return [pool(np.array([vector(w, seed) for w in words]), random) for words in inputs]


def found_in(inputs, pool, grammar, out, seed=0, **settings):
    states = encoded(inputs, pool, seed)
    settings = {"max_fitted_rules": 2, **settings}
    return rolerules.find(
        train=inputs, train_encodings=states, grammar=grammar, out=out, **settings
    )


def corpora(toy, seed):
    """In the last, hardly any two inputs have the same words."""
    random = np.random.default_rng(seed)
    yield planted_corpus(150 + 150 * seed).inputs, toy
    yield (drawn(random, 400, 5, [3, 4, 5]) if seed else drawn(random, 400, 14, [5, 6])), "none"


def test_false_findings_stay_under_five_percent(toy, tmp_path):
    claims = {}
    for seed, name in product(range(2), NULLS):
        for number, (inputs, grammar) in enumerate(corpora(toy, seed)):
            out = tmp_path / f"{name}{seed}{number}"
            claims[out.name] = "binds" in found_in(inputs, NULLS[name], grammar, out, seed).text
    assert len(claims) == 40 and sum(claims.values()) < 0.05 * len(claims), claims


@pytest.mark.parametrize("seed", range(2))
def test_planted_roles_pass_the_same_test(toy, tmp_path, seed):
    def by_position(vectors, random):
        places = np.array([vector(place) for place in range(len(vectors))])
        return (vectors * places).sum(0) + random.normal(0, 0.2, WIDTH)

    for number, (inputs, grammar) in enumerate(corpora(toy, seed)):
        found = found_in(inputs, by_position, grammar, tmp_path / f"{number}", seed)
        assert found.formula == "position" and "binds each word to its position" in found.text
        assert "Word order matters as the formula predicts" in found.text


def test_words_that_interact_are_said_to(tmp_path, cli):
    every = rolerules.load_task("scan").data().train.inputs
    inputs = [every[row] for row in np.random.default_rng(0).permutation(len(every))[:1000]]
    (tmp_path / "all.txt").write_text("\n".join(map(" ".join, inputs)))
    np.save(tmp_path / "all.npy", encoded(inputs, NULLS["tanh"]))
    command = ["run", "--encodings", tmp_path / "all.npy", "--no-role", "--out", tmp_path / "run"]
    for more in (["--finding-only"], []):
        said = " ".join(cli(*command, "--max-fitted-rules", 1, *more).out.split())
        assert "Words interact, but their order is not stored" in said and "binds" not in said
    assert "No evidence of structure beyond bag-of-words" in said
    assert rolerules.Run(tmp_path / "run").summary.fitted_rules.roles == 1
    assert "binds" not in (tmp_path / "run/report.html").read_text("utf-8").split("<section")[0]


def test_order_is_tested_though_the_best_formula_is_blind_to_it(tmp_path):
    inputs = drawn(np.random.default_rng(0), 600, 8, [3, 4, 5])
    states = encoded(inputs, lambda v, random: v.sum(0) * vector(f"length {len(v)}"))
    settings = {"grammar": "none", "no_role": True, "max_fitted_rules": 1}
    summary = rolerules.run(train=inputs, train_encodings=states, out=tmp_path, **settings).summary
    assert summary.fitted_rules.formula == "length" and summary.order.scheme != "fitted.rules"
    assert summary.order.statement.startswith("No evidence")


def test_too_few_inputs_neither_show_nor_refute_order():
    explained = error_removed(np.array([0.0, 0.1, 1.4]), np.ones(3))
    assert (explained.value, explained.high) == (pytest.approx(0.5), 1) and explained.low < 0
    order = OrderTest(by="reordering", inputs=3, explained=explained)
    said = _interaction(Evidence(standing="no order", order=order), "the formula")
    assert said.startswith("There are too few inputs to tell") and "(3 pairs)" in said


def test_noise_is_no_finding(toy, tmp_path):
    found = found_in(planted_corpus(150).inputs, NULLS["noise"], toy, tmp_path)
    assert found.text.startswith("Nothing was found") and not found.formula


class Unordered:
    """It tells which words there are, from states in which they interact."""

    def __init__(self):
        self.bags = sorted({tuple(sorted(words)) for words in planted.language()})
        self.known = self.encode(self.bags)

    def encode(self, inputs):
        return np.array([(v := sum(map(vector, words))) + 0.12 * v**2 for words in inputs])

    def decode(self, encodings, inputs):
        nearness = encodings @ self.known.T - np.square(self.known).sum(axis=1) / 2
        return [self.bags[row] for row in nearness.argmax(axis=1)]


def test_a_decoder_lends_no_support_to_order_that_is_not_stored(toy_settings, tmp_path):
    inputs, grammar = planted_corpus(600).inputs, toy_settings["grammar"]
    settings = {"train": inputs, "grammar": grammar, "no_role": True, "max_fitted_rules": 1}
    run = rolerules.run(**settings, network=Unordered(), out=tmp_path)
    assert "binds" not in run.summary.fitted_rules.finding
    audit = run.audit("formula other(phrase).NOUN")
    assert audit.evidence.order.is_absent
    assert audit.verdict == "no role structure beyond a bag of words"
    assert "only stand in for interactions" in audit.reasons[0]


def test_no_input_stays_in_two_splits():
    inputs = [(f"w{n}",) for n in range(300)]
    train, others = Corpus(inputs[:200]), Corpus(inputs[190:])
    splits, notes = complete_splits(
        train, Corpus(inputs[180:250]), Corpus([*inputs[:10], *inputs[240:]])
    )
    assert (splits.validation.inputs, splits.test.inputs) == (inputs[200:240], inputs[240:])
    assert "10 of its 70 inputs" in notes[0] and "30 of its 70 inputs" in notes[1]
    splits, notes = complete_splits(train, others, others)
    assert splits.test.inputs == inputs[200:] and set(splits.validation.inputs) < set(train.inputs)
    assert not set(splits.validation.inputs) & set(splits.train.inputs)
    for validation in (None, train):
        with pytest.raises(RoleRulesError, match="200 of its 200 inputs also stand in"):
            complete_splits(train, validation, train)


@pytest.mark.parametrize("network", [None, planted.Planted()])
def test_one_test_input_has_no_r_squared(toy, tmp_path, network):
    inputs = planted_corpus(200).inputs
    states = planted.Planted().encode(inputs)
    run = rolerules.run(
        **{"train": inputs[1:], "train_encodings": states[1:], "grammar": toy, "out": tmp_path},
        **{"test": inputs[:1], "test_encodings": states[:1], "network": network},
        **{"max_fitted_rules": 1, "restarts": 1, "role_steps": 5, "max_rules": 2},
    )
    summary = json.loads((tmp_path / "summary.json").read_text("utf-8"))
    assert {row["r2"] for row in summary["comparison"]} == {summary["audit"]["r2"]} == {None}
    assert run.fit().r2 is None and run.summary.fitted_rules.formula
    for text in ((tmp_path / f"report.{end}").read_text("utf-8") for end in ("md", "html")):
        assert "one input has no variance to explain" in text
        assert "R² 0.000" not in text and "nan" not in text.lower().split()
