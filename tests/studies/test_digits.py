"""The digit tasks, their networks, and analogies."""

import json
import runpy
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

import rolerules
from rolerules import RoleRulesError
from rolerules.data.splits import Splits, overlap
from rolerules.networks.checked import CheckedNetwork
from rolerules.networks.small.recurrence import run_gru
from rolerules.networks.small.topologies import Transducer
from rolerules.runs.causal.analogies import (
    AMBIGUOUS,
    BOTH,
    LEFT,
    RIGHT,
    answers,
    generate,
    try_analogies,
)
from rolerules.runs.causal.study import Study
from rolerules.runs.features.dataset import Dataset
from rolerules.runs.features.parsed import parse
from rolerules.runs.preparing.stored_states import encoded
from rolerules.runs.schemes.reading import parse_rules
from rolerules.studies import digit_grid
from rolerules.tasks.bundled.digit_tree import digit_tree, task_features

DIGITS = list("0123456789")


@pytest.fixture(scope="module")
def copying():
    """The copying task, with a twentieth of its data."""
    task = rolerules.load_task("digits-copy")
    data = task.data().map(lambda corpus: corpus.take(range(len(corpus) // 20)))
    return replace(task, data=lambda: data)


@pytest.mark.parametrize(
    ("name", "output"),
    [("copy", "52719"), ("reverse", "91725"), ("sort", "12579"), ("interleave", "59217")],
)
def test_tasks(name, output):
    assert "".join(rolerules.load_task(f"digits-{name}").interpret(tuple("52719"))) == output


def test_data_has_the_papers_sizes_and_no_repeats():
    task = rolerules.load_task("digits-sort")
    data = task.data()
    assert [len(set(corpus.inputs)) for _, corpus in data.items()] == [40_000, 5_000, 5_000]
    assert overlap(data.train, data.test) == overlap(data.validation, data.test) == 0
    assert {len(words) for words in data.train.inputs} == {1, 2, 3, 4, 5, 6}
    with pytest.raises(RoleRulesError, match="no word 'x'"):
        parse(task, ["1 x"])


@pytest.mark.parametrize(
    ("digits", "paths"), [("3116", "L RLL RLR RR"), ("523197", "LL LRLL LRLR LRRL LRRR R")]
)
def test_tree_roles_are_those_of_table_3(digits, paths):
    assert task_features(list(digits))["path"] == paths.split()


def test_exported_rules_carry_the_tree(tmp_path):
    rules = parse_rules("rolerules 1\ngrammar digits-copy\nrole {@path} otherwise")
    (tmp_path / "exported.py").write_text(rolerules.export(rules, "python"))
    assert runpy.run_path(tmp_path / "exported.py")["assign"]("3 1 1 6") == [
        "L",
        "RLL",
        "RLR",
        "RR",
    ]


def test_fast_gru_has_the_values_and_gradients_of_torchs():
    torch.manual_seed(0)
    gru = torch.nn.GRU(4, 5).double()
    inputs, start, weights = (
        torch.randn(shape, dtype=torch.float64, requires_grad=True)
        for shape in ((6, 3, 4), (3, 5), (6, 3, 5))
    )
    ours, theirs = run_gru(gru, inputs, start), gru(inputs, start[None])[0]
    torch.testing.assert_close(ours, theirs)
    sources = [inputs, start, *gru.parameters()]
    torch.testing.assert_close(
        *(torch.autograd.grad((states * weights).sum(), sources) for states in (ours, theirs))
    )


@pytest.mark.parametrize("topologies", list(product(["uni", "bi", "tree"], repeat=2)), ids="/".join)
def test_every_pair_decodes_as_it_trains_and_only_from_the_encoding(topologies, copying):
    torch.manual_seed(0)
    network = Transducer(DIGITS, DIGITS, width=60, topologies=topologies, tree_of=digit_tree)
    inputs = [tuple("523197"), tuple("311690")]
    [(rows, merges)] = network.by_length(inputs)
    trained = network.train()(network.ids(inputs, rows), merges).argmax(-1).T.tolist()
    encodings = network.eval().encode(inputs)
    outputs = network.decode(encodings, inputs)
    assert [list(map(int, row)) for row in outputs] == trained
    # Other digits with the same trees.
    assert network.decode(encodings, [tuple("634280"), tuple("422781")]) == outputs
    CheckedNetwork(network, "untrained").check(copying.data().test)


def test_grid_trains_analyses_and_resumes(cli, tmp_path, monkeypatch, copying):
    for module in ("rolerules.studies.digit_grid", "rolerules.runs.preparing.inputs"):
        monkeypatch.setattr(f"{module}.load_task", lambda *_, **__: copying)
    (tmp_path / "small.toml").write_text(
        "restarts = 1\nrole_steps = 20\nmax_rules = 1\nmax_fitted_rules = 1"
    )
    options = ["--tasks", "copy", "--architectures", "tree/tree", "--steps", 500]
    options += ["--config", tmp_path / "small.toml", "--out", tmp_path]
    out = cli("digits", *options).out
    assert "Tree (Tree)" in out and "(96)" in out and "@path" in out
    record = json.loads((tmp_path / "tree-tree-copy-0.json").read_text())
    assert record["accuracy"]["test"] > 0.7
    monkeypatch.setattr(digit_grid, "produce_network", None)
    (tmp_path / "schemes.tex").write_text("my edit")
    assert cli("digits", *options).out == out
    assert (tmp_path / "schemes.tex").read_text() == "my edit"
    assert "another way" in cli("digits", *options, "--steps", 9, status=2).err
    assert "Did you mean 'sort'" in cli("digits", "--tasks", "srot", status=2).err
    assert "ENCODER/DECODER" in cli("digits", "--architectures", "uni", status=2).err


class Positional:
    """One-hot digits in slots that count from the left, or from the right."""

    def __init__(self, step):
        self.step = step

    def encode(self, inputs):
        slots = np.zeros((len(inputs), 8, 10), np.float32)
        for row, words in enumerate(inputs):
            slots[row, range(len(words)), list(map(int, words[:: self.step]))] = 1
        return slots.reshape(len(inputs), -1)

    def decode(self, encodings, inputs):
        best = encodings.reshape(-1, 8, 10).argmax(-1).tolist()
        return [row[: len(words)][:: self.step] for row, words in zip(best, inputs, strict=True)]


@pytest.mark.parametrize(
    ("step", "own", "other", "name"), [(1, LEFT, RIGHT, "LTR"), (-1, RIGHT, LEFT, "RTL")]
)
def test_analogies_find_the_planted_direction(copying, step, own, other, name):
    checked = CheckedNetwork(Positional(step), "positional")
    splits = Splits.map(encoded(copying.data(), checked), lambda c: parse(copying, c))
    study = Study(Dataset(copying, splits, ("DIGIT",), seed=0), checked)
    suite = study.test_suite
    found = try_analogies(suite, generate(suite, 60), study.scheme_fitter.hand_made)
    holds = {kind.kind: kind.holds.value for kind in found.kinds}
    assert holds[own] == holds[BOTH] == holds[AMBIGUOUS[own]] == 1
    assert holds[other] < 0.3 and holds[AMBIGUOUS[other]] == 0
    assert all(kind.without_arithmetic.value < 0.3 for kind in found.kinds)
    assert max(found.schemes, key=lambda scheme: scheme.right.value).scheme == name


def test_answers_to_the_authors_examples():
    assert answers(tuple("462"), tuple("46"), tuple("39")) == {LEFT: tuple("392")}
    assert answers(tuple("462"), tuple("62"), tuple("39")) == {RIGHT: tuple("439")}


def test_a_users_own_analogies(toy_run, tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text(
        "a,b,c,d\nred cat on cat,blå cat on cat,blå cat on =1+1\nred cat,cat,=1+1,big =1+1\n",
        encoding="utf-8",
    )
    good, bad = toy_run.analogies(path).cases
    assert good.holds and good.output == "=1+1 on cat red" and "fitted.rules" in good.predicted_by
    assert not bad.holds and not bad.predicted_by
    for text, message in (
        ("cat\tcat\tdog\n", "line 1: the grammar has no word 'dog'"),
        ("cat\tred cat\n", "line 1: expected the columns"),
        ("red cat\t=1+1\tcat\n", "line 1: positions from neither end"),
    ):
        path.write_text(text)
        with pytest.raises(RoleRulesError, match=message):
            toy_run.analogies(path)
