"""A pair that training never showed is predicted. An unknown word or role has no vector."""

import runpy
from itertools import product

import numpy as np
import pytest

import rolerules
from rolerules import RoleRulesError
from rolerules.explore.explorer import Explorer, Request
from rolerules.stats.completion import Completion

pytestmark = pytest.mark.filterwarnings("ignore:training never showed")

WORDS = "abcdefz"  # Training has no z, no input of five words, and no f in second place.
LANGUAGE = {n: list(product(WORDS, repeat=n)) for n in (3, 4)}


def tensor_product(fillers, roles, sizes, width=24):
    random = np.random.default_rng(0)
    factors = [random.normal(size=shape) for shape in zip((fillers, roles), sizes, strict=True)]
    return np.einsum("dij,fi,rj->frd", random.normal(size=(width, *sizes)), *factors)


class Positions:
    table = tensor_product(len(WORDS), 25, (3, 8))

    def __init__(self):
        self.known = {
            n: np.reshape(self.encode(rows), (len(rows), -1)) for n, rows in LANGUAGE.items()
        }

    def state(self, words, host=0):
        return sum(self.table[WORDS.index(word), 5 * host + at] for at, word in enumerate(words))

    def encode(self, inputs):
        return np.array([self.state(words) for words in inputs])

    def decode(self, encodings, inputs):
        def nearest(states, size):
            return np.square(self.known[size] - states.ravel()).sum(axis=1).argmin()

        pairs = zip(encodings, map(len, inputs), strict=True)
        return [LANGUAGE[n][nearest(s, n)] if n in LANGUAGE else [] for s, n in pairs]


class ForEachWord(Positions):
    def encode(self, inputs):
        return [np.array([self.state(w, host) for host in range(len(w))]) for w in inputs]


@pytest.fixture(scope="module", params=[Positions, ForEachWord])
def case(request, tmp_path_factory):
    inputs = [w for n in (3, 4) for w in LANGUAGE[n] if "z" not in w]
    inputs = [inputs[row] for row in np.random.default_rng(0).permutation(len(inputs))[:600]]
    test = [*[w for w in inputs if w[1] == "f"][:40], tuple("azb"), tuple("zab")]
    network, train = request.param(), [w for w in inputs if w[1] != "f"]
    settings = {"grammar": "none", "no_role": True, "max_fitted_rules": 2, "budget": 12_000}
    out = tmp_path_factory.mktemp("unseen")
    return rolerules.run(train=train, test=test, network=network, out=out, **settings), network


@pytest.mark.parametrize("sizes", [(3, 8), (8, 3)])
def test_either_small_fillers_or_small_roles_give_a_missing_pair(sizes):
    table = tensor_product(8, 8, sizes)
    table += np.random.default_rng(1).normal(0, 9, (1, 8, 24))  # What a fit cannot fix.
    seen = np.random.default_rng(0).random((8, 8)) > 0.1
    pairs = [(f"{f}", f"{r}") for f, r in np.argwhere(seen)]
    completion = Completion(pairs, table[seen], lambda word: "WORD")
    assert not seen.all()
    for f, r in np.argwhere(~seen):
        np.testing.assert_allclose(completion.vector(f"{f}", f"{r}"), table[f, r], atol=0.1)


def test_every_form_predicts_an_unseen_pair(case):
    (run, network), inputs = case, [list("abcd"), list("afcd")]
    before, after = network.encode(inputs)
    exported = runpy.run_path(run.path / "encoder.py")["encode"]
    for encode in (exported, run.equation().encode, rolerules.Run(run.path).equation().encode):
        old, new = encode(inputs)
        assert np.linalg.norm(new - old - after + before) < 0.05 * np.linalg.norm(after - before)
    step = run.surgery("a b c d", "b=f").steps[-1]
    assert step.succeeded and step.unseen
    assert "Predicted, as training never showed" in run.equation().expanded("a f c d")
    shown = Explorer(run).analyse(Request(input="a f c d", origin="a b c d"))
    assert {vector["output"] for vector in shown["vectors"]} == {"a f c d"}


@pytest.mark.parametrize(
    ("text", "message"), [("a z c", "the word 'z'"), ("a b c d e", "the role")]
)
def test_an_unknown_word_or_role_is_named(case, text, message):
    run = case[0]
    with pytest.raises(ValueError, match=message):
        runpy.run_path(run.path / "encoder.py")["encode"]([text])
    for ask in (lambda: run.equation().encode([text]), lambda: run.equation().expanded(text)):
        with pytest.raises(RoleRulesError, match=message):
            ask()
    closed = Explorer(run).analyse(Request(input=text))["vectors"][1]
    assert closed["values"] is None and message in closed["why"]


def test_surgery_needs_a_vector_only_for_what_it_moves(case):
    with pytest.raises(RoleRulesError, match="never showed the word 'z'"):
        case[0].surgery("a b c", "b=z")
    assert case[0].surgery("a z c", "a=b").steps[-1].succeeded


def test_a_trial_with_an_unknown_word_fails_and_is_counted(case):
    audit, figures = case[0].summary.audit, case[0].fit()
    assert audit.substitution.unknown == figures.unknown_inputs == 2
    assert audit.substitution.score.value == figures.substitution == pytest.approx(40 / 42)
    assert "Counted as failed: " in str(audit)
    assert "occurs in 2 test inputs, which count as failed" in case[0].summary.fitted_rules.finding
