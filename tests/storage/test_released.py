"""What a release stored still opens whole, and what its documentation shows still works."""

import json
import runpy
import shlex
import shutil
import threading
from http.client import HTTPConnection
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import typer
from releases import RELEASED, assert_kept, stored

import rolerules
from rolerules.cli import app
from rolerules.explore.explorer import Explorer
from rolerules.explore.server import make_server
from rolerules.networks.loading import load_network
from rolerules.networks.small.recipes import NetworkRecord
from rolerules.runs.causal.results import Audit
from rolerules.runs.folder.manifest import read_manifest
from rolerules.runs.launching import STAGES
from rolerules.runs.preparing.preparation import prepare
from rolerules.runs.report.html import notebook_html
from rolerules.runs.report.markdown import markdown_report
from rolerules.runs.report.run_tables import roles_of_shares
from rolerules.runs.settings import make_settings, read_settings
from rolerules.runs.stage import stage_keys
from rolerules.runs.stored.summary import Summary
from rolerules.storage.records import read_record
from rolerules.studies.scan.report import scan_files
from rolerules.studies.sweeps.report import sweep_files
from rolerules.studies.sweeps.results import Sweep

SHELF = {"network": "shelf.py:network", "interpreter": "shelf.py:interpret"}
CODE = {  # For each run, the code that its user names.
    "0.1/run": SHELF | {"features": "shelf.py:features"},
    "0.1/low-rank": {},
    "0.2/run": SHELF | {"features": "shelf.py:features,shelf.py:roles"},
    "0.2/each-word": SHELF | {"network": "shelf.py:each_word"},
    "0.2/pretrained": {"network": "pretrained/model"},
    "0.2/no-decoder": {},
    "0.3/run": SHELF | {"features": "shelf.py:features,shelf.py:roles"},
}
each_run = pytest.mark.parametrize("name", CODE)

# A scheme is fitted and its trials are drawn anew, so these figures may move by so much.
REFITTED = {"r2": 0.02, "substitution": 0.15, "surgery": 0.15}
# The error is judged by R². With an added factor, the test inputs have pairs that training never
# showed, which 0.2 did not predict. The random factor is drawn anew.
MAY_DIFFER = {"format", "mse", "after", "gains", "random", "random_gains"}


def recorded(kind):
    return [
        pytest.param(release, command, output, id=f"{release} {command.partition(' --netw')[0]}")
        for release in ("0.1", "0.2", "0.3")
        for command, output in stored(f"{release}/observed.json")[kind].items()
    ]


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    return shutil.copytree(RELEASED, tmp_path_factory.mktemp("copies") / "released")


@pytest.fixture
def run(name, copies, monkeypatch):
    monkeypatch.chdir((copies / name).parent)
    return rolerules.Run(Path(name).name, **CODE[name])


@each_run
def test_a_summary_opens_whole(name, run):
    old, new = stored(f"{name}/summary.json"), run.summary.model_dump(mode="json")
    if old.pop("format") == 1:
        old["comparison"] = old.pop("table1")
        for row in old["frontier"]["rows"]:
            if control := row.pop("control"):
                row["added"] = row.get("added", {}) | {"random": control}
    # These two become sentences among the finding's limits.
    old["fitted_rules"].pop("exceptions", None)
    del old["data"]["test_inputs_in_train"]
    # A command that replays a failure is typed inside the folder.
    old = json.loads(json.dumps(old).replace('"rolerules surgery run ', '"rolerules surgery . '))
    assert_kept(old, new)
    assert_kept(stored(f"{name}/run.json"), read_manifest(run.path).model_dump(mode="json"))
    assert list(run.comparison["roles"]) == [row["roles"] for row in old["comparison"]]
    assert list(run.frontier.index) == [row["rules"] for row in old["frontier"]["rows"]]


def test_a_stage_that_would_not_be_redone_has_todays_record():
    compared = 0
    for name, stage in product(CODE, STAGES):
        entry = read_manifest(RELEASED / name).stages.get(stage.name)
        if entry and entry.revisions == stage.revisions:
            file = f"{name}/stages/{stage.name}.json"
            record = read_record(RELEASED / file, stage.record).model_dump(mode="json")
            assert record == stored(file), f"raise the revision of the stage that wrote {file}"
            compared += 1
    assert compared, "every stage has been revised, so this test needs a newer release's run"


def test_the_slow_stages_of_version_0_3_keep_their_keys(monkeypatch):
    """The digest of the data stands in for the data, whose last digits vary by machine."""
    monkeypatch.chdir(RELEASED / "0.3")
    settings = make_settings(read_settings("run.toml"))
    prepared = prepare(settings, {})
    entries = read_manifest(Path("run")).stages
    prepared.digest = entries["data"].key
    keys = stage_keys(STAGES, prepared, settings)
    for name in ("search", "baselines", "role"):
        assert keys[name].inputs == entries[name].key


def upgraded_summary(summary, folder):
    (folder / "summary.json").write_text(json.dumps(summary))
    return read_record(folder / "summary.json", Summary)


def test_the_exceptions_of_an_old_formula_are_still_stated(tmp_path):
    old = stored("0.2/run/summary.json")
    old["fitted_rules"]["exceptions"] = {"odd": "it is the second word"}
    summary = upgraded_summary(old, tmp_path)
    for report in (notebook_html(summary), markdown_report(summary)):
        assert "a word has the role odd if it is the second word." in report


def test_shares_of_an_old_role_map_are_not_said_to_cover_roles_that_it_lacks(tmp_path):
    old = stored("0.2/run/summary.json")
    assert roles_of_shares(upgraded_summary(old, tmp_path)) == "all the roles"
    kept = len(old["equation"]["role_map"]["roles"])
    old["fitted_rules"]["roles"] = kept + 1
    assert roles_of_shares(upgraded_summary(old, tmp_path)) == f"{kept} common roles"


@each_run
def test_the_report_is_rebuilt_and_the_frontier_shown(run, cli):
    (run.path / "report.html").unlink()
    cli("report", run.path)
    summary, page = run.summary, (run.path / "report.html").read_text(encoding="utf-8")
    assert rolerules.Run(run.path).summary == summary
    assert f"Verdict: {summary.audit.verdict}" in page and f"{summary.fitted_rules.r2:.3f}" in page
    assert "fitted.rules," in (run.path / "tables/comparison.csv").read_text(encoding="utf-8")
    shown = cli("frontier", run.path).out
    assert all(f"{row.r2:.3f}" in shown for row in summary.frontier.rows)


def test_lists_of_rules_are_shown_as_lists_beside_their_controls(cli):
    shown = cli("frontier", RELEASED / "0.1/low-rank").out
    assert "formula" not in shown and "factor" not in shown
    for row in stored("0.1/low-rank/summary.json")["frontier"]["rows"]:
        assert f"{row['r2']:.3f} {row['control']['r2']:.3f}" in " ".join(shown.split())


@pytest.mark.parametrize("name", ["0.2/no-decoder"])
def test_training_inputs_in_an_old_test_split_are_named_and_then_left_out(run, caplog):
    assert "The test includes 4 training inputs" in run._repr_html_()
    assert len(run.study.data.splits.test) == run.summary.data.sizes["test"] - 4
    assert "Left out: 4 test inputs" in caplog.text


@each_run
def test_the_equation_gives_what_the_folders_own_program_gives(run):
    one, shelf = rolerules.read_inputs(run.path / "test.txt").take([1]), runpy.run_path("shelf.py")

    def features(words):
        if one.word_features:
            return one.word_features[0]
        return shelf["features"](words) | {"roles": shelf["roles"](words)}

    old = runpy.run_path(run.path / "encoder.py")["encode"](one.inputs, features)[0]
    new = rolerules.Run(run.path, features=features).equation().encode(one)[0]
    np.testing.assert_allclose(new, old, atol=1e-4 * np.abs(old).max())


@each_run
def test_the_explorer_starts(run):
    with make_server(Explorer(run)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for request in (("GET", "/", None), ("POST", "/api/start", "{}")):
            connection = HTTPConnection("127.0.0.1", server.server_port)
            connection.request(*request, {"Content-Type": "application/json"})
            response = connection.getresponse()
            assert response.status == 200, response.read()
        assert "fitted.rules" in response.read().decode()
        server.shutdown()


@pytest.mark.parametrize(("release", "command", "output"), recorded("figures"))
def test_a_command_gives_the_figures_that_it_gave(release, command, output, cli, monkeypatch):
    monkeypatch.chdir(RELEASED / release)
    # What a random model makes of an edited state turns on the last digits of the fit.
    ignored = MAY_DIFFER | ({"output"} if "pretrained" in command else set())
    assert_kept(output, json.loads(cli(*shlex.split(command)).out), REFITTED, ignored)


@pytest.mark.parametrize(("release", "command", "output"), recorded("text"))
def test_a_command_prints_what_it_printed(release, command, output, cli, monkeypatch):
    monkeypatch.chdir(RELEASED / release)
    assert cli(*shlex.split(command)).out == output


@pytest.mark.parametrize("release", ["0.2", "0.3"])
def test_the_documented_flags_remain(release):
    commands = typer.main.get_command(app).commands
    for name, flags in stored(f"{release}/observed.json")["flags"].items():
        options = [p for p in commands[name].params if p.param_type_name == "option"]
        takes_value = {flag: not option.is_flag for option in options for flag in option.opts}
        assert flags.items() <= takes_value.items(), name


@pytest.mark.parametrize("name", ["0.2/run"])
def test_the_documented_python_names_remain(run):
    inputs, roles = ["walk left", "run twice", "look"], ["a b", "a c", "a"]
    induced, added = rolerules.induce(inputs, roles, "scan"), run.add("position", "BOW")
    audit = run.audit("LTR")
    for result, names in (
        (rolerules, "run find sweep layers export load_rules load_task Corpus RoleRulesError"),
        (induced.quality, "lower_bound proved_minimal exceptions ceiling short_list_found"),
        (induced.quality, "statement"),
        (rolerules.verify(induced.rules, inputs, roles), "rules tests exact_match word_match"),
        (rolerules.verify(induced.rules, inputs, roles), "by_rule mismatches"),
        (rolerules.diff(induced.rules, induced.rules, inputs), "word_agreement input_agreement"),
        (rolerules.diff(induced.rules, induced.rules, inputs), "renaming splits merges examples"),
        (rolerules.read_inputs("run/test.txt"), "inputs outputs word_features"),
        (run.frontier_rules(1), "assign __len__ test_count"),
        (run, "fitted_rules role_rules"),
        (run.fit("LTR"), "roles mse r2 substitution surgery"),
        (added, "before after random gains random_gains"),
        (added.gains["r2"], "value low high"),
        (audit, " ".join(stored("0.2/audit.json"))),
        (run.surgery("red cup", "red=blue").steps[1], "edit output expected"),
        (run.analogies(count=5), "kinds schemes cases"),
        (run.equation(), "encode expanded latex sympy python weights"),
    ):
        assert not [name for name in names.split() if not hasattr(result, name)]
    assert not audit.passes(0.98) and len(run.summary.audit.table("by_rule")) == 1


def test_a_new_run_has_the_documented_files_and_the_summarys_parts(toy_run):
    old = {path.name for path in (RELEASED / "0.2/run").iterdir()} - {"shelf.py", "__pycache__"}
    assert old <= {path.name for path in toy_run.path.iterdir()}
    new = json.loads((toy_run.path / "summary.json").read_text(encoding="utf-8"))
    assert stored("0.2/run/summary.json").keys() - new.keys() == {"table1"}


@pytest.mark.parametrize(
    ("file", "kind"),
    [
        ("0.1/audit.json", Audit),
        ("0.1/sweep.json", Sweep),
        ("0.1/gru.json", NetworkRecord),
        ("0.1/tree.json", NetworkRecord),
        ("0.2/audit.json", Audit),
        ("0.2/sweep.json", Sweep),
    ],
)
def test_a_record_opens_whole(file, kind):
    record = read_record(RELEASED / file, kind).model_dump(mode="json")
    assert_kept(stored(file), record, ignored=["format"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 4}, "has format 4, but this release reads formats up to 3. Upgrade rolerules"),
        ({"frontier": {"limit": 1}}, "is damaged: it lacks 'rows'"),
        ({"fitted_rules": 7}, "is damaged"),
        ({"table1": [{}]}, "is damaged: comparison.0.roles"),
    ],
)
def test_a_newer_or_damaged_summary_is_refused(tmp_path, change, message):
    with pytest.raises(rolerules.RoleRulesError, match=f"summary.json {message}"):
        upgraded_summary(stored("0.2/run/summary.json") | change, tmp_path)


def test_sweeps_and_layers_can_be_reported_again():
    for file in ("0.1/sweep.json", "0.2/sweep.json"):
        page = sweep_files(read_record(RELEASED / file, Sweep))["report.html"]
        assert f"{stored(file)['cells'][0]['figures']['BOW R²']:.3f}" in page
    scan = rolerules.Layers(RELEASED / "0.2")
    assert_kept(stored("0.2/layers.json"), scan.model_dump(mode="json"), ignored=["format"])
    assert isinstance(scan, rolerules.Layers) and not scan.failed
    page = scan_files(scan)["report.html"]
    assert f"{stored('0.2/layers.json')['layers'][0]['r2']:.3f}" in page


def exported_roles(rules, inputs, folder):
    (folder / "exported.py").write_text(rolerules.export(rules, "python"), encoding="utf-8")
    return list(map(runpy.run_path(folder / "exported.py")["assign"], inputs))


@pytest.mark.parametrize("stem", ["formula", "outline", "hosts"])
def test_rules_export_as_they_did(stem, tmp_path):
    rules = rolerules.load_rules(RELEASED / f"0.2/{stem}.rules")
    now = json.loads(rolerules.export(rules, "json"))
    assert_kept(stored(f"0.2/exports/{stem}.json"), now, ignored=["format"])
    inputs = (RELEASED / "0.2/scan.txt").read_text(encoding="utf-8").splitlines()
    old = runpy.run_path(RELEASED / f"0.2/exports/{stem}.py")["assign"]
    assert exported_roles(rules, inputs, tmp_path) == list(map(old, inputs))


def test_rules_of_version_1_give_the_roles_that_they_gave(tmp_path):
    rules = rolerules.load_rules(RELEASED / "0.1/every-form.rules")
    sums = "( 2 - ( 1 + 3 ) ) + 4, 1 - ( ( 7 - 2 ) - 5 ), ( 1 + 2 ) + ( 3 + 4 ), 2 + ( 8 - 9 )"
    inputs, roles = sums.split(", "), stored("0.1/observed.json")["library"]["every form"]
    assert rules.assign(inputs).rows() == exported_roles(rules, inputs, tmp_path) == roles


def test_an_exported_equation_agrees_with_its_run():
    inputs = ["red cup under key", "clé"]
    old = runpy.run_path(RELEASED / "0.2/exports/encoder.py")["encode"](inputs)
    new = rolerules.Run(RELEASED / "0.2/no-decoder").equation().encode(inputs)
    np.testing.assert_allclose(new, old, atol=1e-4 * np.abs(old).max())


@pytest.mark.parametrize("stem", ["gru", "tree"])
def test_a_trained_network_has_its_recorded_accuracy(stem):
    test = rolerules.read_inputs(RELEASED / "0.1/run/test.txt")
    if stem == "tree":
        test = rolerules.load_task("digits-copy").data().test
    network = load_network(str(RELEASED / f"0.1/{stem}.safetensors"))
    outputs = network.decode(network.encode(test), test.inputs)
    right = sum(a == b for a, b in zip(outputs, test.outputs, strict=True)) / len(test)
    assert right == pytest.approx(stored(f"0.1/{stem}.json")["accuracy"]["test"], abs=1e-3)
    assert right > 0.5
