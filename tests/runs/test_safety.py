"""Nothing of the user's is lost, damage is noticed and rebuilt, and bad numbers are refused."""

import numpy as np
import planted
import pytest
import torch
from common import contents, planted_corpus

import rolerules
from rolerules import RoleRulesError
from rolerules.networks.small.seeding import seeded_on_one_thread
from rolerules.runs.preparing.preparation import _input_digests
from rolerules.runs.role.search import RoleSearch
from rolerules.runs.settings import Settings, read_settings
from rolerules.support.progress import Progress


@pytest.mark.parametrize("flags", [(), ("--overwrite",)])
@pytest.mark.parametrize("name", ["train.txt", "report.md", "run.json"])
def test_a_strangers_folder_is_not_touched(cli, tmp_path, name, flags):
    for file in (name, ".mine.7.partial"):
        (tmp_path / file).write_text("{}")
    before = contents(tmp_path)
    cli("run", "--out", tmp_path, *flags, status=2)
    assert contents(tmp_path) == before


def test_no_output_replaces_an_input(cli, toy_settings, run_copy, tmp_path):
    (tmp_path / "mine.py").write_text("def f(words): return {}")
    (tmp_path / "net.safetensors").write_text("weights")
    before = contents(tmp_path)
    with pytest.raises(RoleRulesError, match="train.txt is an input of this run"):
        rolerules.run(
            **{**toy_settings, "train": run_copy / "train.txt"}, out=run_copy, overwrite=True
        )
    for command in (
        (
            "equation",
            run_copy,
            "--features",
            f"{tmp_path}/mine.py:f",
            "--out",
            tmp_path / "mine.py",
        ),
        ("equation", run_copy, "--out", tmp_path / "net.py"),
        ("export", run_copy, "--out", run_copy / "fitted.rules"),
        ("audit", run_copy, "--save", run_copy / "summary.json"),
    ):
        assert " would " in cli(*command, status=2).err
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "name", ["test.txt", "grammar.lark", "stages/audit.json", "encodings.safetensors"]
)
def test_damage_is_noticed(cli, run_copy, name):
    (run_copy / name).write_bytes((run_copy / name).read_bytes()[:-30])
    assert "with --overwrite" in cli("fit", run_copy, status=2).err


def test_damage_is_rebuilt_and_only_our_leftovers_are_removed(toy_settings, toy_run, run_copy):
    names = ["test.txt", "grammar.lark", "encodings.safetensors", "summary.json", "report.html"]
    for name in (*names, "stages/order.json"):
        (run_copy / name).write_bytes((run_copy / name).read_bytes()[:20])
    for name in (".test.txt.12.partial", ".mine.12.partial"):
        (run_copy / name).touch()
    with pytest.raises(RoleRulesError, match="is damaged.*--overwrite"):
        rolerules.run(**toy_settings, out=run_copy)
    rolerules.run(**toy_settings, out=run_copy, overwrite=True)
    for name in names:
        assert (run_copy / name).read_bytes() == (toy_run.path / name).read_bytes(), name
    assert [path.name for path in run_copy.glob("*.partial")] == [".mine.12.partial"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda states: 0 * states + 0.1, "every training input has the same encoding"),
        (lambda states: 0.1 + 1e-9 * states, "every training input has the same encoding"),
        (lambda states: 1e18 * states, r"input \d+: its encoding has a value of size"),
        (lambda states: 1e-25 * states, "differ by at most"),
    ],
)
def test_unusable_encodings_are_refused_before_any_work(tmp_path, change, message):
    inputs = planted_corpus(60).inputs
    states = change(planted.Planted().encode(inputs).astype(float))
    with pytest.raises(RoleRulesError, match=message):
        rolerules.run(train=inputs, train_encodings=states, grammar="none", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_width_that_differs_between_splits_is_refused(tmp_path):
    class Padding:
        def encode(self, inputs):
            width = 3 if ["z"] in inputs else 2
            return np.array([[len(words)] * width for words in inputs])

    train = [["a"] * n for n in range(1, 30)]
    with pytest.raises(RoleRulesError, match="encodings of one width"):
        rolerules.run(
            train=train, test=["z", "a a"], grammar="none", network=Padding(), out=tmp_path
        )


def test_the_papers_recipe_takes_a_number_of_steps(study_of):
    settings = Settings(recipe="paper", role_steps=5)
    trained = RoleSearch(study_of(planted.Planted()).scheme_fitter, settings, Progress()).trained()
    assert len(trained.restarts) == 1


def test_only_the_options_that_are_typed_override_a_file(cli, monkeypatch):
    def run(*, out, overwrite, config, jobs, progress, **settings):
        asked.append(settings)
        raise RoleRulesError("stop here")

    asked = []
    monkeypatch.setattr("rolerules.runs.analysis.run", run)
    given = {"seed": 3, "error_budget": 0.5, "lowercase": True, "hidden": [], "layer": -1}
    given |= {"swappable": ["A", "B"], "schemes": ["a.py:f", "b.py:g"], "style": "shortest"}
    for options in ([], ["--seed", 0, "--layer", "all"], Settings(**given).command()[2:]):
        cli("run", *options, status=2)
    assert asked == [{}, {"seed": 0, "layer": "all"}, given]


def test_running_out_of_memory_is_no_missed_threshold(cli, monkeypatch):
    for exhaust in (lambda **_: np.empty(2**58), lambda **_: torch.empty(2**58)):
        monkeypatch.setattr("rolerules.runs.analysis.run", exhaust)
        assert "error: there is not enough memory" in cli("run", status=2).err


def test_seeding_leaves_the_callers_generators_alone(monkeypatch):
    monkeypatch.setattr(torch.cuda, "manual_seed_all", None)
    before = torch.get_rng_state()
    with seeded_on_one_thread(3):
        assert torch.rand(1) == torch.rand(1, generator=torch.Generator().manual_seed(3))
    assert torch.equal(torch.get_rng_state(), before)


def test_each_of_several_feature_files_is_found_and_digested(tmp_path):
    folder = tmp_path / "a,b"
    folder.mkdir()
    for name in "fg":
        (folder / f"{name}.py").write_text(f"def {name}(words): return words")
    (folder / "run.toml").write_text('features = "f.py:f,g.py:g"')
    settings = Settings(**read_settings(folder / "run.toml"))
    assert settings.features == f"{folder}/f.py:f,{folder}/g.py:g"
    assert list(_input_digests(settings, [])) == [str(folder / "f.py"), str(folder / "g.py")]
