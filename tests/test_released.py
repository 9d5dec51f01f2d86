"""What a release stored still opens whole, and what it offered still works."""

import json
import os
import runpy
import shutil
from contextlib import chdir

import pytest
from conftest import ROOT
from released import observe

import rolerules
from rolerules.causal.results import Audit
from rolerules.networks.loading import load_network
from rolerules.networks.recipes import NetworkRecord
from rolerules.store.manifest import read_record
from rolerules.sweeps.report import sweep_files
from rolerules.sweeps.results import Sweep

RELEASE = ROOT / "tests/released/0.1"


def stored(name):
    return json.loads((RELEASE / name).read_text(encoding="utf-8"))


def assert_kept(old, new, path=""):
    """All of `old` is in `new`, which may have more keys. Machines differ in rounding."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), path
        for key, value in old.items():
            assert_kept(value, new[key], f"{path}/{key}")
    elif isinstance(old, list):
        assert len(old) == len(new), path
        for number, (one, other) in enumerate(zip(old, new, strict=True)):
            assert_kept(one, other, f"{path}/{number}")
    else:
        assert new == (pytest.approx(old, 1e-3, 1e-4) if isinstance(old, float) else old), path


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path):
    with chdir(shutil.copytree(RELEASE, tmp_path / "released")):
        yield


@pytest.mark.parametrize("name", observe.VALUES)
def test_it_gives_what_the_release_gave(name, usual_trials):
    assert_kept(stored("observed.json")[name], observe.VALUES[name]())


@pytest.mark.parametrize("name", observe.KEYS)
def test_it_has_every_key_that_the_release_had(name):
    now = observe.KEYS[name]()
    for source, keys in stored("observed.json")[name].items():
        assert not set(keys) - set(now[source]), source


def test_nothing_new_is_required():
    before = stored("observed.json")
    for name, parameters in observe.signatures().items():
        for new in parameters.keys() - before["signatures"].get(name, parameters).keys():
            assert parameters[new]["default"] is not None, (name, new)
    for name, command in observe.commands().items():
        for new in command["flags"].keys() - before["commands"].get(name, command)["flags"].keys():
            assert not command["flags"][new]["needed"], (name, new)


@pytest.mark.parametrize("folder", ["run", "low-rank"])
def test_run_folder_opens_whole_and_its_report_can_be_rebuilt(folder, cli):
    summary = rolerules.Run(folder).summary
    assert_kept(stored(f"{folder}/summary.json"), summary.model_dump(mode="json"))
    os.remove(f"{folder}/report.html")
    cli("report", folder)
    assert rolerules.Run(folder).summary == summary
    with open(f"{folder}/report.html", encoding="utf-8") as page:
        assert f"{summary.fitted_rules.r2:.3f}" in page.read()


@pytest.mark.parametrize("folder", ["run", "low-rank"])
def test_new_run_has_every_released_file_and_key(folder, tmp_path):
    new = rolerules.run(config=f"{folder}.toml", out=tmp_path / "new").path
    documented = [path for path in (RELEASE / folder).iterdir() if not path.name.startswith(".")]
    assert not [path.name for path in documented if not (new / path.name).exists()]
    for name in ("summary.json", "run.json"):
        now = observe.key_paths(json.loads((new / name).read_text(encoding="utf-8")))
        assert not set(observe.key_paths(stored(f"{folder}/{name}"))) - set(now)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("audit.json", Audit),
        ("sweep.json", Sweep),
        ("gru.json", NetworkRecord),
        ("tree.json", NetworkRecord),
    ],
)
def test_record_opens_whole(name, kind):
    assert_kept(stored(name), read_record(RELEASE / name, kind).model_dump(mode="json"))


def test_sweep_can_be_reported_again():
    page = sweep_files(read_record(RELEASE / "sweep.json", Sweep))["report.html"]
    assert f"{stored('sweep.json')['cells'][0]['figures']['BOW R²']:.3f}" in page


def test_rules_file_exports_a_program_that_gives_its_roles(tmp_path):
    program = rolerules.export(rolerules.load_rules("every-form.rules"), "python")
    (tmp_path / "exported.py").write_text(program, encoding="utf-8")
    assign = runpy.run_path(tmp_path / "exported.py")["assign"]
    assert list(map(assign, observe.SUMS)) == stored("observed.json")["library"]["every form"]


@pytest.mark.parametrize("name", ["gru", "tree"])
def test_trained_network_has_its_recorded_accuracy(name):
    digits = rolerules.load_task("digits-copy")
    test = digits.data().test if name == "tree" else rolerules.read_inputs("run/test.txt")
    network = load_network(f"{name}.safetensors")
    outputs = network.decode(network.encode(test), test.inputs)
    right = sum(a == b for a, b in zip(outputs, test.outputs, strict=True)) / len(test)
    assert right == pytest.approx(stored(f"{name}.json")["accuracy"]["test"], abs=1e-3)
    assert right > 0.5
