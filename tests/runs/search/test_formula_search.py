"""The search finds planted formulas, and its finding says what it found."""

import json
import runpy
from dataclasses import replace
from itertools import product

import numpy as np
import planted
import pytest
from common import r_squared
from jobs import job_of

import rolerules
from rolerules.data.splits import complete_splits
from rolerules.runs import stages
from rolerules.runs.causal.study import Study
from rolerules.runs.features.dataset import Dataset
from rolerules.runs.features.parsed import parse
from rolerules.runs.finding import finding
from rolerules.runs.schemes.reading import parse_rules
from rolerules.runs.search.merging import in_ranges
from rolerules.tasks.registry import task_of_text

LETTERS = "abcd"
GRAMMAR = """
start: wrapper
wrapper: group (LINK group)?
group: MARK? LETTER+
LINK: "then" | "since"
MARK: "up" | "down"
LETTER: "a".."d"
"""
NETWORK = """
import zlib

import numpy as np


def interpret(words):
    for at, word in enumerate(words):
        if word in ("then", "since"):
            left, right = interpret(words[:at]), interpret(words[at + 1 :])
            return left + right if word == "then" else right + left
    return words[:0:-1] if words[0] == "down" else [w for w in words if w != "up"]


def vector(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode())).normal(size=64)


class Network:
    # It binds each letter to its place in the output, and reads the places back.
    table = np.array([vector(letter, place) for place in range(8) for letter in "abcd"])

    def encode(self, inputs):
        rows = [[4 * n + "abcd".index(w) for n, w in enumerate(interpret(x))] for x in inputs]
        return np.array([self.table[row].sum(axis=0) for row in rows])

    def decode(self, encodings, inputs):
        held = (encodings @ np.linalg.pinv(self.table)).reshape(-1, 8, 4)
        return [["abcd"[p.argmax()] for p in row if p.max() > 0.5] for row in held]


def halves(words):
    return [len(word) % 2 + 2 * (at < len(words) / 3) for at, word in enumerate(words)]
"""


def grouped_inputs(count=900):
    random = np.random.default_rng(0)

    def group():
        mark = [str(random.choice(["up", "down"]))] * int(random.random() < 0.6)
        return [*mark, *map(str, random.choice(list(LETTERS), random.integers(1, 4)))]

    def drawn():
        link = str(random.choice(["then", "since"]))
        return tuple(group() if random.random() < 0.1 else [*group(), link, *group()])

    return list(dict.fromkeys(drawn() for _ in range(count)))


def flat_inputs():
    return [words for size in range(1, 6) for words in product(LETTERS, repeat=size)]


def study_for(inputs, task, bindings_of, noise=0.0):
    """Encodings alone. `bindings_of` gives a list of roles for each word."""
    vectors, random = {}, np.random.default_rng(0)

    def encode(words):
        pairs = [(w, r) for w, roles in zip(words, bindings_of(words), strict=True) for r in roles]
        total = sum(vectors.setdefault(pair, random.normal(size=24)) for pair in pairs)
        return total + noise * random.normal(size=24)

    corpus = rolerules.Corpus(inputs, encodings=np.array(list(map(encode, inputs)), dtype="f"))
    return Study(
        Dataset(
            task,
            complete_splits(corpus, None, None)[0].map(lambda corpus: parse(task, corpus)),
            (),
            seed=0,
        )
    )


def search(study, **settings):
    job = job_of(study, **settings)
    frontier = stages.frontier.score(job, stages.search.search(job))
    return frontier, frontier.row(None).rule_list(study.data.task)


def same_roles(rules, inputs, roles_of):
    planted = [[str(role).replace(" ", "") for role in roles_of(words)] for words in inputs]
    return rolerules.diff(rules, planted, inputs).input_agreement == 1


FLAT = rolerules.load_task("none")
GROUPED = task_of_text(GRAMMAR, "groups.lark")


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize(
    ("role", "factors"),
    [
        (lambda words, at: min(at, 2), ["position"]),  # One role spans three positions.
        (lambda words, at: (len(words) - at) % 2, ["position_from_end"]),
        (lambda words, at: words.count(words[at]) > 1, ["count(word)"]),
        (lambda words, at: (at > 0, len(words) > 4), ["length", "position"]),
    ],
)
def test_planted_formula_is_recovered_exactly(role, factors, noise):
    def roles_of(words):
        return [role(words, at) for at in range(len(words))]

    study = study_for(flat_inputs(), FLAT, lambda words: [[r] for r in roles_of(words)], noise)
    _, rules = search(study)
    assert sorted(rules.formula.features) == factors
    # Too few inputs repeat one letter five times to show that this count is like the others.
    assert same_roles(rules, [words for words in flat_inputs() if len(set(words)) > 1], roles_of)


def planted_rules(text):
    return parse_rules(f"rolerules 2\n{text}", task=GROUPED)


def study_of_rules(rules):
    def bindings_of(words):
        roles = rules.assign([words])
        return [roles.summands[c] if roles.summands else [roles.roles[c]] for c in roles.codes]

    return study_for(grouped_inputs(), GROUPED, bindings_of)


@pytest.mark.parametrize(
    "text",
    [
        'factor slot(group)\n x: "_ then group", "group since _"\nformula slot(group) * group.MARK',
        "factor group.length for LETTER\nformula slot(group) * group.length",
    ],
)
def test_slot_below_a_wrapper_is_recovered_with_its_merges_and_classes(text):
    planted = planted_rules(text)
    frontier, rules = search(study_of_rules(planted))
    assert sorted(rules.formula.features) == sorted(planted.formula.features)
    assert rolerules.diff(rules, planted, grouped_inputs()).input_agreement == 1
    added = frontier.row(2).added
    assert added.gains["r2"].low > max(0.05, added.random_gains["r2"].high)


def test_a_sum_is_fitted_with_a_vector_for_each_product():
    planted = planted_rules("formula slot(group) * group.MARK + group.position")
    study = study_of_rules(planted)
    fitted = study.scheme_fitter.fit(planted)
    assert fitted.r_squared(study.data.splits.test) > 0.999
    assert fitted.role_count == 5 * 3 + 1 + 5


def test_bag_of_words_is_said_to_be_one():
    study = study_for(flat_inputs(), FLAT, lambda words: [[0]] * len(words), noise=0.3)
    frontier, rules = search(study)
    assert rules.formula is None and [row.factors for row in frontier.rows] == [[]]
    [said] = finding(rules, study, frontier.rivals, None).lead
    assert said.startswith("Nothing beats a bag of words")


def test_limit_and_one_word_per_role():
    study = study_of_rules(planted_rules("formula slot(group) * group.MARK"))
    frontier, rules = search(study, max_fitted_rules=1)
    assert [row.rules for row in frontier.rows] == [1] and frontier.rivals.at_limit
    assert "stopped at its limit" in " ".join(finding(rules, study, frontier.rivals, None).limits)
    frontier, rules = search(study, one_word_per_role=True)
    assert all(row.shared_role_inputs == 0 for row in frontier.rows)
    assert frontier.row(None).r2 > 0.97


def test_users_scheme_can_be_the_factor(tmp_path, cli):
    (tmp_path / "mine.py").write_text(NETWORK)
    halves = runpy.run_path(tmp_path / "mine.py")["halves"]
    study = study_for(
        grouped_inputs(),
        replace(FLAT, schemes={"halves": halves}),
        lambda words: [[r] for r in halves(words)],
    )
    _, rules = search(study)
    assert rules.formula.features == ["@halves"]
    (tmp_path / "f.rules").write_text(rolerules.export(rules))
    (tmp_path / "in.txt").write_text("a b c\n")
    arguments = ("assign", tmp_path / "f.rules", "--inputs", tmp_path / "in.txt")
    assert "--features" in cli(*arguments, status=2).err
    assert cli(*arguments, "--features", f"{tmp_path}/mine.py:halves").out == "3 1 1\n"


@pytest.mark.parametrize("asked", ["interpreter", "network"])
def test_network_that_binds_words_to_their_place_in_the_output(asked, tmp_path, cli):
    (tmp_path / "mine.py").write_text(NETWORK)
    (tmp_path / "groups.lark").write_text(GRAMMAR)
    code = {
        "network": f"{tmp_path}/mine.py:Network",
        "interpreter": f"{tmp_path}/mine.py:interpret",
    }
    run = rolerules.run(
        train=grouped_inputs(500),
        grammar=tmp_path / "groups.lark",
        hidden=["LETTER"],
        swappable=["LETTER"],
        **{key: code[key] for key in {"network", asked}},
        **{"restarts": 1, "role_steps": 5, "max_rules": 1},
        out=tmp_path / "run",
    )
    fitted = run.summary.fitted_rules
    assert fitted.factors == ["output(position)"] and fitted.substitution == 1
    assert f"the {asked} shows where the output changes" in fitted.finding
    assert run.fitted_rules.assign(["a since down b c"])[0] == ["3", "none", "none", "2", "1"]

    (tmp_path / "in.txt").write_text("a since down b c\n")
    arguments = ("assign", run.path, "--inputs", tmp_path / "in.txt")
    assert "needs each input's output" in cli(*arguments, status=2).err
    result = cli(*arguments, f"--{asked}", code[asked])
    assert result.out == "3 none none 2 1\n" and "depend on the output" in result.err

    mine, encoder = (runpy.run_path(p) for p in (tmp_path / "mine.py", run.path / "encoder.py"))
    inputs = [["a", "since", "down", "b", "c"]]
    encoded = encoder["encode"](inputs, interpreter=mine["interpret"])
    assert mine["Network"]().decode(encoded, inputs) == [["c", "b", "a"]]


def test_fit_says_what_a_factor_adds_to_another_formula(toy_run, toy_settings, cli):
    def gain(rules, feature):
        code = ("--network", toy_settings["network"], "--interpreter", toy_settings["interpreter"])
        found = json.loads(
            cli("fit", toy_run.path, "--rules", rules, "--add", feature, *code, "--json").out
        )
        return found["gains"]["substitution"], found["random_gains"]["substitution"]

    real, random = gain("formula position", "slot(phrase)")
    assert real["low"] > max(0.1, random["high"])
    real, _ = gain("formula slot(phrase)", "position")
    assert real["low"] <= 0 and real["high"] < 0.02
    assert "× a random factor of 7 values" in cli("fit", toy_run.path, "--add", "position").out
    assert "Did you mean 'position'" in cli("fit", toy_run.path, "--add", "postion", status=2).err


def test_finding_and_legend_are_true_of_the_saved_formula(toy_run):
    fitted, rules = toy_run.summary.fitted_rules, toy_run.fitted_rules
    assert fitted.factors == ["slot(phrase)"]
    assert rules.assign([fitted.example.words])[0] == fitted.example.roles
    assert fitted.example.output.split() == fitted.example.words[::-1]
    assert "does not need its position in the input" in fitted.finding
    assert set(fitted.legend[0].meanings) == set(rules.assign(toy_run.study.data.splits.test).roles)
    assert '"_ on phrase"' in fitted.legend[0].meanings[rules.assign(["cat on cat"])[0][0]]
    assert toy_run.summary.relation.factor_from_role["slot(phrase)"] > 0.95


def test_a_number_with_many_values_is_offered_in_ranges_too():
    parsed = parse(FLAT, [["a"] * size for size in (*range(1, 20), 30)])
    factor = in_ranges("length", parsed)
    assert len(factor.groups) == 6 and sorted(factor.names) == list(range(1, 31))
    assert factor.label(1) == "1..8" and in_ranges("length", parsed.take(range(12))) is None


def test_a_sum_with_an_exception_works_in_every_command(toy_run, toy_settings, tmp_path, cli):
    file = tmp_path / "sum.rules"
    file.write_text(
        "rolerules 2\nrole link if class = LINK\nformula slot(phrase) + phrase.position\n"
    )
    run, words = toy_run, "red cat on cat"
    rules = rolerules.load_rules(file, run.task)
    assert rules.assign([words])[0] == ["_-on-phrase·1", "_-on-phrase·2", "link", "phrase-on-_·1"]
    audit = run.audit(file)
    assert audit.verdict == "supported" and audit.rules == len(audit.by_rule) == 3
    assert [effect.surgery_loss > 0.3 for effect in audit.by_rule] == [False, True, False]
    edit = run.surgery(words, "red=blå", scheme=file).steps[1].edit
    assert (edit.before, edit.add) == (words, [("blå", "_-on-phrase·*"), ("blå", "*·1")])

    equation = run.equation(file)
    (tmp_path / "encoder.py").write_text(equation.python(), encoding="utf-8")
    (tmp_path / "encoder.safetensors").write_bytes(equation.weights())
    encoded = runpy.run_path(tmp_path / "encoder.py")["encode"]([words])
    assert encoded == pytest.approx(equation.encode([words]), abs=1e-3)
    assert (
        r_squared(
            planted.Planted().encode([words.split(), ["cat"]]), equation.encode([words, "cat"])
        )
        > 0.9
    )
    explained = cli("explain", file, words, "--grammar", toy_settings["grammar"]).out
    assert '"_ on phrase"; it is the second word of its phrase' in explained
