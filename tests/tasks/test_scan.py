"""The bundled tasks and networks."""

import json

import numpy as np
import pytest
import torch
from common import ROOT

import rolerules
from rolerules.data.splits import carve, overlap
from rolerules.networks.loading import load_network
from rolerules.networks.small.producing import split_digest
from rolerules.networks.small.writer import END
from rolerules.runs.causal.edits import Editor
from rolerules.runs.preparing.preparation import prepare
from rolerules.runs.schemes.rule_list import RuleList
from rolerules.runs.schemes.verify import parsed_language
from rolerules.runs.search.frontier import search_formulas
from rolerules.runs.settings import Settings
from rolerules.support.progress import Progress
from rolerules.tasks.bundled import arithmetic, edits


@pytest.fixture(scope="module")
def scan():
    return rolerules.load_task("scan")


def test_generated_commands_and_actions_equal_the_official_files(scan, shared):
    ours = {pair for _, c in scan.data().items() for pair in zip(c.inputs, c.outputs, strict=True)}
    for split in ("simple", "length", "addprim_jump"):
        official = set()
        for part in ("train", "test"):
            for line in (shared / f"data/scan/tasks_{part}_{split}.txt").read_text().splitlines():
                command, actions = line.removeprefix("IN: ").split(" OUT: ")
                official.add((tuple(command.split()), tuple(actions.split())))
        assert ours == official
    assert len(ours) == 20_910


@pytest.mark.parametrize("name", ["scan", "arithmetic", "edits"])
def test_bundled_network_has_its_recorded_split_and_accuracy(name):
    record = json.loads((ROOT / f"models/{name}.json").read_text())
    data = rolerules.load_task(name).data()
    assert {split: split_digest(corpus) for split, corpus in data.items()} == record["split_sha256"]
    assert overlap(data.train, data.test) == overlap(data.validation, data.test) == 0
    network = load_network(name)
    outputs = network.decode(network.encode(data.test), data.test.inputs)
    accuracy = np.mean([a == b for a, b in zip(outputs, data.test.outputs, strict=True)])
    assert accuracy >= 0.995
    assert accuracy == pytest.approx(record["accuracy"]["test"], abs=1e-3)


def test_fast_decoder_agrees_with_the_gru_that_was_trained():
    network = load_network("scan").network
    encodings = torch.randn(20, 100, generator=torch.Generator().manual_seed(0)).tanh()
    outputs = network.decode(encodings, [[]] * 20)
    assert len(set(outputs)) > 10
    for encoding, output in zip(encodings, outputs, strict=True):
        ids = [network.symbol_ids[symbol] for symbol in output]
        states, _ = network.decoder(network.symbols(torch.tensor([END, *ids])), encoding[None])
        emitted = network.readout(states).argmax(-1).tolist()
        assert emitted[: network.max_steps] == [*ids, END][: network.max_steps]


def test_train_network_repeats_and_keeps_existing_weights(cli, tmp_path):
    first, second = tmp_path / "a.safetensors", tmp_path / "b.safetensors"
    for out in (first, second):
        cli("train-network", "--task", "arithmetic", "--steps", 20, "--out", out)
    assert first.read_bytes() == second.read_bytes()
    assert load_network(str(first)).encode(rolerules.Corpus([("1", "+", "2")])).shape[0] == 1
    assert "--overwrite" in cli("train-network", "--out", first, status=2).err


def test_train_network_on_files_with_checkpoints(cli, tmp_path):
    data, out = tmp_path / "data.tsv", tmp_path / "n.safetensors"
    data.write_text("".join(f"{a} {b}\t{b}\n" for a in "abcdef" for b in "abcdef"))
    cli("train-network", "--train", data, "--steps", 150, "--checkpoint", 1, "--out", out)
    early, last = (json.loads((tmp_path / f"{n}.json").read_text()) for n in ("n-1", "n"))
    assert early["checkpoint"] == 1 and early["accuracy"]["train"] < 0.5 < last["accuracy"]["train"]


def test_appendix_a5_gives_the_papers_worked_example():
    rules = rolerules.load_rules("scan-appendix-a5")
    assert rules.assign(["jump around left after walk thrice"])[0] == "11 36 8 17 4 46".split()


@pytest.mark.parametrize("part", ["train", "test"])
def test_appendix_a5_equals_an_independent_program(shared, part):
    found = rolerules.verify(
        rolerules.load_rules("scan-appendix-a5"),
        shared / f"data/scan/tasks_{part}_simple.txt",
        shared / f"data/scan-roles/paper.{part}.roles",
    )
    assert found.exact_match == 1


def test_single_swaps_leave_the_connective_alone(scan):
    language = parsed_language(scan)
    swaps = Editor(language, scan, scan.grammar.vocabulary, range(1, 10), 0).single_swaps(None)
    assert len(set(swaps)) == 192_230
    assert not {swap.words[swap.position] for swap in swaps} & {"and", "after", "turn"}


def test_repeated_inputs_never_straddle_train_and_validation(shared):
    corpus = rolerules.read_inputs(shared / "data/scan/tasks_train_addprim_jump.txt")
    train, validation = carve(corpus, 0.125)
    assert overlap(train, validation) == 0
    assert train.inputs.count(("jump",)) == 1467
    assert len(train) + len(validation) == len(corpus)


def test_arithmetic_terms_add_up_to_the_expression():
    assert arithmetic.interpret("2 - ( 1 - 3 )".split()) == ["+2", "-1", "+3"]
    data = rolerules.load_task("arithmetic").data().test
    for words, terms in zip(data.inputs, data.outputs, strict=True):
        assert sum(map(int, terms)) == eval(" ".join(words))


def test_string_edits():
    for text, output in (
        ("reverse append a b , shift c d e", "c e d b a"),
        ("prepend copy a b , c", "c a b"),
        ("append prepend a , b , c d", "b a c d"),
    ):
        assert edits.interpret(text.split()) == output.split()


def test_formula_for_the_bundled_network(usual_trials):
    study = prepare(Settings(), {}).study
    rules = RuleList.of(search_formulas(study, 2, False, Progress()).choice, study.data.task)
    assert rules.formula.features == ["slot(clause)", "clause.ROTATION"]
    scores = study.scores(study.scheme_fitter.fit(rules), "test")
    assert scores.roles == 10 and scores.substitution >= 0.995 and scores.surgery >= 0.99
    assert rules.assign(["run and look", "look after run", "run"]).rows() == [
        ["first·none", "none·none", "second·none"],
        ["second·none", "none·none", "first·none"],
        ["alone·none"],
    ]
    # One-clause commands are too rare to show in those figures.
    suite, test = study.test_suite, study.data.splits.test
    rows = [n for n, words in enumerate(test.inputs) if not {"and", "after"} & set(words)]
    swaps = suite.like(test.take(rows)).swaps(1)
    ceiling = swaps.share_of(swaps.ceiling)
    assert swaps.share(study.scheme_fitter.fit(rules)) >= ceiling - 0.05
