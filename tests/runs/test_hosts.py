"""A state for each word: planted networks, causal features, files of states, and the budget."""

import json
import runpy
from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np
import planted
import pytest
import sympy
import torch
from common import BUDGET, planted_corpus, r_squared
from planted_states import BothWays, Factored, Rereading, Shuffled, Strict, causal_states, vector
from planted_states import product as bound

import rolerules
from rolerules import RoleRulesError
from rolerules.data.encodings import with_encodings
from rolerules.data.hosts import Hosting, TokenCounts
from rolerules.explore.explorer import Explorer, Request
from rolerules.networks.loading import load_network
from rolerules.networks.small.transformer import Transformer
from rolerules.runs.causal.audit import audit_scheme
from rolerules.runs.causal.systematicity import BINDING, LOOKUP, PREDICTED, SEEN
from rolerules.runs.features.lookahead import with_hosting
from rolerules.runs.features.parsed import feature_names, parse
from rolerules.runs.fit.bindings import AssignedStates
from rolerules.runs.fit.compact import Factoriser
from rolerules.runs.fit.equation import Equation
from rolerules.runs.fit.role_map import role_map
from rolerules.runs.fit.weights import load_weights
from rolerules.runs.preparing.preparation import prepare
from rolerules.runs.report import opening
from rolerules.runs.report.audit_tables import systematicity
from rolerules.runs.report.terminal import run_text
from rolerules.runs.schemes.reading import parse_rules
from rolerules.runs.settings import Settings
from rolerules.support.progress import Progress
from rolerules.tasks.grammars.language import sample_language
from rolerules.tasks.registry import load_task

pytestmark = pytest.mark.filterwarnings("ignore:training never showed")


def study_of_states(toy, network, **settings):
    objects = {"train": planted_corpus(400), "grammar": toy, "network": network}
    return prepare(Settings(train="given", **{"budget": 3000, **settings}), objects).study


def audited(study, formula="same(phrase) * host(position)"):
    rules = parse_rules(f"rolerules 2\nformula {formula}", task=study.data.task)
    return audit_scheme(study, rules, name="rules", replay=[], progress=Progress())


def surgery_with_withheld_pairs(audit):
    return {entry.encoder: entry.surgery for entry in audit.systematicity.encoders}


def said_by(run):
    """The report and the terminal."""
    texts = (run.path / "report.md").read_text("utf-8"), run_text(run.summary, run.path, full=True)
    return [" ".join(text.split()) for text in texts]


def test_a_tensor_product_gets_its_sizes_and_is_systematic(toy, tmp_path):
    network, budget = Factored(), 33_000  # About the least with trials for choosing the sizes.
    settings = {"train": planted_corpus(600), "grammar": toy, "max_fitted_rules": 2}
    run = rolerules.run(**settings, network=network, budget=budget, out=tmp_path)
    equation = run.summary.equation
    inputs = run.study.data.splits.test.inputs
    assert (equation.filler_size, equation.role_size) == (4, 3) and equation.by_decoder
    assert equation.figures.substitution > 0.98 and network.decoded <= budget
    equation, real = rolerules.Run(tmp_path).equation(), np.concatenate(network.encode(inputs))
    states = np.concatenate(equation.encode(inputs))
    exported = runpy.run_path(tmp_path / "encoder.py")["encode"](inputs)
    np.testing.assert_allclose(np.concatenate(exported), states, atol=1e-3)
    assert r_squared(real, states) > 0.999
    assert {*"WFRb"} <= {t.base.name for t in equation.sympy("big cat").atoms(sympy.Indexed)}
    scores = surgery_with_withheld_pairs(run.summary.audit)
    assert min(scores[name].value for name in (BINDING, PREDICTED, SEEN)) > 0.95
    assert len({score.count for score in scores.values()}) == 1
    assert scores[LOOKUP].value < 0.5
    for text in said_by(run):
        assert "fillers of size 4" in text and "as systematic binding predicts" in text


def test_unrelated_vectors_are_not_passed_off_as_a_tensor_product(both_ways):
    run = both_ways[0]
    assert run.summary.equation.parameters == run.summary.equation.table_parameters
    for text in said_by(run):
        assert "The equation has a free vector for each" in text  # Its budget seeks no sizes.
        assert "as systematic binding predicts" not in text


def test_unrelated_vectors_are_said_not_to_be_systematic(toy):
    objects = {"train": planted_corpus(600), "grammar": toy, "network": Strict()}
    audit = audited(prepare(Settings(train="given", budget=20_000), objects).study)
    scores = surgery_with_withheld_pairs(audit)
    assert max(scores[BINDING].value, scores[PREDICTED].value) < 0.5 < scores[SEEN].value
    assert "Binding is not systematic" in str(audit)
    assert "Binding is not systematic" in systematicity(audit).note


def test_each_kind_of_token_has_its_own_roles_and_bias(toy, tmp_path):
    pieces = {word: (1 + (word == "cat"),) * 2 for word in planted.WORDS}
    counts = TokenCounts(before=1, after=1, words=pieces, exceptions={})
    task = replace(toy, hosting=Hosting(causal=True, counts=counts))
    rules = parse_rules("rolerules 2\nformula distance", task=task)
    parsed = parse(task, planted_corpus(200))
    kinds = (parsed.kinds.values[code] for code in parsed.kinds.codes)
    real = np.float32(
        [
            vector(kind) + sum(bound(*pair, kind) for pair in held)
            for kind, held in zip(kinds, parsed.bindings(rules.assign(parsed)), strict=True)
        ]
    )
    factors = Factoriser(AssignedStates(parsed.with_encodings(real), rules)).fit(5, 4)
    assert len(factors.kinds) == 4
    equation = Equation(rules, factors)
    (tmp_path / "e.py").write_text(equation.python(), encoding="utf-8")
    (tmp_path / "e.safetensors").write_bytes(equation.weights())
    loaded = Equation(rules, load_weights(tmp_path / "e.safetensors", toy.grammar.class_of))
    for encode in (equation.encode, loaded.encode, runpy.run_path(tmp_path / "e.py")["encode"]):
        assert r_squared(real, np.concatenate(encode(parsed.inputs))) > 0.999


def test_the_planted_formula_is_found_within_the_budget(both_ways):
    run, decoded, _ = both_ways
    fitted, audit = run.summary.fitted_rules, run.summary.audit
    assert sorted(fitted.factors) == ["host(position)", "same(phrase)"] and fitted.r2 > 0.9999
    assert "whether it is in the host's phrase" in fitted.finding
    assert audit.verdict == "supported" and audit.lowest_surgery > 0.98
    assert BUDGET / 3 < decoded <= BUDGET and "A budget of 9,000 rows" in str(audit)
    sample = f"a sample of {audit.substitution.score.count} test inputs"
    assert sample in fitted.finding and f"of {sample} right" in opening.network(run.summary.data)
    assert {"add a word", "remove a word"} <= {kind.name for kind in audit.left_out}
    assert run.summary.role is None and "ROLE did not run" in (run.path / "report.md").read_text(
        "utf-8"
    )
    with pytest.raises(RoleRulesError, match="ROLE did not run"):
        run.fit("ROLE")


def test_a_resumed_run_encodes_no_split_again(both_ways):
    network = BothWays()
    rolerules.run(**both_ways[2], network=network)
    assert network.encoded < 100  # To check the network, and to recognise it.
    with pytest.raises(RoleRulesError, match="different inputs, encodings or code"):
        rolerules.run(**both_ways[2], network=Shuffled())


def test_every_form_of_the_formula_gives_the_networks_states(both_ways, cli, tmp_path):
    run, words = rolerules.Run(both_ways[0].path), ["big", "cat", "on", "=1+1"]
    (real,), equation = BothWays().encode([words]), run.equation()
    exported = runpy.run_path(run.path / "encoder.py")
    for (states,) in (equation.encode([words]), exported["encode"]([words])):
        np.testing.assert_allclose(states, real, atol=0.02)
    assert run.fit().r2 == pytest.approx(run.summary.fitted_rules.r2)
    (tmp_path / "one.txt").write_text(" ".join(words), encoding="utf-8")
    *lines, blank = cli("assign", run.path, "--inputs", tmp_path / "one.txt").out.splitlines()
    assert not blank and [line.split() for line in lines] == exported["assign"](words)
    assert [role.count("same") for role in lines[0].split()] == [1, 1, 0, 0]
    assert "The state at word 3, on:" in cli("explain", run.path, *words).out
    assert json.loads(cli("export", run.path, "--to", "json").out)["hosts"] == "all"
    terms = equation.sympy(words).atoms(sympy.Indexed)
    pairs = {(t.indices[1].name, t.indices[2].name) for t in terms if t.base.name == "W"}
    assert pairs == set(zip(words, lines[-1].split(), strict=True))


def test_surgery_and_the_explorer_edit_every_state(both_ways):
    run = both_ways[0]
    assert run.surgery("big cat on =1+1", "big=007").steps[-1].output == "=1+1 on cat 007"
    with pytest.raises(RoleRulesError, match="edits each state in its place"):
        run.surgery("big cat", to="cat")
    shown = Explorer(run).analyse(
        Request(input="007 cat on =1+1", origin="big cat on =1+1", host=1)
    )
    assert ["same" in word["role"] for word in shown["words"]] == [True, True, False, False]
    assert {vector["output"] for vector in shown["vectors"]} == {"=1+1 on cat 007"}


def test_the_smallest_budget_is_kept_too(toy, tmp_path):
    network = BothWays()
    run = rolerules.run(
        train=planted_corpus(200), grammar=toy, network=network, budget=500, out=tmp_path
    )
    assert network.decoded <= 500 and "by the fit alone" in run.summary.fitted_rules.finding
    assert run.summary.audit.verdict != "supported" and run.summary.audit.swaps[0].score.low < 0.7
    assert surgery_with_withheld_pairs(run.summary.audit)[SEEN].count > 0
    assert "too few trials to tell whether binding is systematic" in said_by(run)[0]


def test_a_resumed_run_spends_its_budget_as_an_uninterrupted_one(toy, tmp_path, monkeypatch):
    """This budget is too small for some of the comparisons."""
    settings = {"train": planted_corpus(400), "grammar": toy, "budget": 2000}
    whole = rolerules.run(**settings, network=BothWays(), out=tmp_path / "whole").summary
    assert None in [row.surgery for row in (*whole.comparison, *whole.frontier.rows)]
    rolerules.find(**settings, network=BothWays(), out=tmp_path / "parts")
    with monkeypatch.context() as broken, pytest.raises(TypeError):
        broken.setattr("rolerules.runs.causal.audit.audit_scheme", None)
        rolerules.run(**settings, network=BothWays(), out=tmp_path / "parts")
    parts = rolerules.run(**settings, network=BothWays(), out=tmp_path / "parts").summary
    assert parts.model_dump() == whole.model_dump()


def test_counts_and_shares_are_of_the_words(both_ways, monkeypatch):
    run = both_ways[0]
    splits, fit = run.study.data.splits, run.study.scheme_fitter.fit(run.fitted_rules)
    words = sum(map(len, splits.test.inputs))
    assert (
        run.summary.fitted_rules.details[0].support == run.summary.audit.by_rule[0].support == words
    )
    whole = role_map(fit, splits.train)
    np.testing.assert_allclose(np.nansum(whole.shares, axis=0), 1)
    monkeypatch.setattr("rolerules.runs.fit.role_map._ROLES", 3)
    partial_map = role_map(fit, splits.train)
    rows = [whole.roles.index(role) for role in partial_map.roles]
    np.testing.assert_array_equal(partial_map.shares, whole.shares[rows])
    assert "Not tested: adding a word" in str(run.summary.audit)


def test_shuffled_states_and_an_untrained_transformer_are_not_supported(toy):
    assert audited(study_of_states(toy, Shuffled())).verdict == "not supported"
    torch.manual_seed(0)
    untrained = Transformer(planted.WORDS, planted.WORDS, width=16, layers=1, max_steps=8).eval()
    assert "cannot do the task" in str(audited(study_of_states(toy, untrained)))


def test_a_site_that_is_not_read_is_said_to_be_so(toy):
    audit = audited(study_of_states(toy, Rereading()))
    assert audit.substitution.score.value == 1 and audit.swaps[0].score.value == 0
    assert audit.verdict == "not supported" and audit.site_is_used is False
    assert audit.reasons[0].startswith("The site does not carry the information")


def test_edits_without_an_answer_are_counted_apart(toy):
    def picky(words):
        return None if "red" in words else planted.interpret(words)

    audit = audited(study_of_states(replace(toy, interpreter=picky), BothWays()))
    assert audit.measure == "accuracy" and audit.left_out[0].no_answer > 50


def test_the_bundled_transformer_does_its_task():
    network, test = load_network("scan_transformer"), load_task("scan").data().test.take(range(200))
    outputs = network.decode(network.encode(test), test.inputs)
    assert np.mean([a == b for a, b in zip(outputs, test.outputs, strict=True)]) > 0.98


def test_a_causal_formula_is_found_in_a_file_of_states(cli, tmp_path):
    inputs = [words for n in (3, 4, 5) for words in product("abcd", repeat=n)]
    (tmp_path / "all.txt").write_text("\n".join(map(" ".join, inputs)))
    np.savez(tmp_path / "all.npz", *map(causal_states, inputs))
    out = tmp_path / "run"
    said = cli("run", "--encodings", tmp_path / "all.npz", "--grammar", "none", "--out", out).out
    run = rolerules.Run(out)
    assert sorted(run.summary.fitted_rules.factors) == ["distance", "so_far(word)"]
    assert "the words up to it" in said and run.summary.audit.verdict == "no causal claim"
    first, second = runpy.run_path(out / "encoder.py")["encode"](["a b a c", "a b a a b"])
    np.testing.assert_array_equal(first[:3], second[:3])
    np.testing.assert_allclose(second, causal_states(list("abaab")), atol=0.02)
    for feature in ("next_word", "count(word)", "host(length)"):
        refused = cli("fit", out, "--rules", f"formula {feature}", status=2)
        assert "depends on words after the host" in refused.err


@pytest.mark.parametrize("name", ["scan", "ioi"])
def test_no_causal_feature_depends_on_a_later_word(name):
    """On other inputs than those by which the features were admitted."""
    task = load_task(name)
    inputs = sample_language(task.grammar, 350, max_words=15, seed=1, vocabulary="0123456789")
    task = with_hosting(task, Hosting(causal=True), rolerules.Corpus(inputs[:100]))
    parsed = parse(task, inputs[100:])
    names = feature_names(parsed, as_factors=True)
    assert {"so_far(word)", "distance", "host(class)"} <= set(names) and "count(word)" not in names
    for feature in names:
        seen = defaultdict(set)
        rows = parsed.as_roles(parsed.column(feature)).rows()
        for held, values in zip(parsed.held_words(), rows, strict=True):
            seen[held].add(tuple(values))
        assert max(map(len, seen.values())) == 1, feature


def test_states_are_read_in_each_form_and_misfits_are_located(tmp_path):
    corpus = rolerules.Corpus.of(["a b", "c", "a b c"] * 4)
    states = [np.float32(causal_states(words)) for words in corpus.inputs]
    right, left = (
        [np.pad(s, (pad(3 - len(s)), (0, 0))) for s in states]
        for pad in (lambda n: (0, n), lambda n: (n, 0))
    )
    np.savez(tmp_path / "each.npz", *states)
    for name, array in (("right", right), ("left", left), ("flat", np.concatenate(states))):
        np.save(tmp_path / f"{name}.npy", array)
    for path in tmp_path.iterdir():
        encoded = with_encodings(corpus, path)
        assert encoded.sizes == [2, 1, 3] * 4
        np.testing.assert_array_equal(encoded.take([10]).encodings, states[10])
    np.save(tmp_path / "tokens.npy", np.ones((12, 4, 5)))
    with pytest.raises(
        RoleRulesError, match=r"tokens.npy: .*'a b' .*shape \[4, 5\], not \[2, width\]"
    ):
        with_encodings(corpus, tmp_path / "tokens.npy")


def test_host_features_are_refused_where_an_input_has_one_state(toy_run, cli):
    assert (
        "needs a state for each word" in cli("fit", toy_run.path, "--add", "distance", status=2).err
    )


def test_the_test_inputs_do_not_change_the_validation_trials(toy):
    corpus, drawn = planted_corpus(800), []
    for size in (20, 400):
        objects = {"train": corpus.take(range(400)), "test": corpus.take(range(400, 400 + size))}
        settings = Settings(train="given", test="given", budget=5000)
        study = prepare(settings, objects | {"grammar": toy, "network": BothWays()}).study
        drawn.append(study.validation_suite.substitution.edited.inputs)
    assert drawn[0] == drawn[1]
