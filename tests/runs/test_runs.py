import errno
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import planted
import pytest
from common import PLANTED, ROOT, planted_corpus

import rolerules
from rolerules import RoleRulesError
from rolerules.cli.progress import ShownProgress
from rolerules.runs.launching import STAGES
from rolerules.runs.preparing.preparation import prepare
from rolerules.runs.settings import make_settings, read_settings
from rolerules.storage.locks import locked

SMALL = {"restarts": 1, "role_steps": 20, "max_rules": 4, "max_fitted_rules": 5}


def finished_stages(folder):
    """Each stage that the folder holds, with the time at which its record was written."""
    if not (folder / "run.json").exists():
        return {}
    names = json.loads((folder / "run.json").read_text(encoding="utf-8"))["stages"]
    return {name: (folder / f"stages/{name}.json").stat().st_mtime_ns for name in names}


def stages_done_by_run(out, **settings):
    before = finished_stages(out)
    rolerules.run(out=out, **settings)
    return {name for name, written in finished_stages(out).items() if before.get(name) != written}


def test_folder_keeps_the_contract(toy_run, cli):
    folder = toy_run.path
    summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
    assert {"rules", "tests", "substitution"} <= summary["fitted_rules"].keys()
    files = ("--inputs", folder / "test.txt", "--roles", folder / "snapped.test.roles")
    assert summary["core_rules"].keys() == summary["role_rules"].keys()
    for stem in ("role", "core"):
        verified = json.loads(cli("verify", folder / f"{stem}.rules", *files, "--json").out)
        for key in ("rules", "tests", "exact_match"):
            assert verified[key] == summary[f"{stem}_rules"][key]
    marked = (folder / "role.rules").read_text(encoding="utf-8").count("dropped: worth")
    assert marked == summary["role_rules"]["rules"] - summary["core_rules"]["rules"]
    assert all(effect["aimed"] for effect in summary["core_rules"]["effects"])
    manifest = json.loads((folder / "run.json").read_text())
    assert (manifest["format"], manifest["settings"]["seed"], len(manifest["input_sha256"])) == (
        1,
        0,
        3,
    )
    assert manifest["versions"]["torch"]


def test_results_are_tables_that_display_themselves(toy_run):
    assert (
        toy_run.comparison.loc["fitted.rules", "substitution"]
        == toy_run.summary.fitted_rules.substitution
    )
    assert toy_run.frontier.loc[1, "added.before.r2"] == pytest.approx(
        toy_run.comparison.loc["BOW", "r2"]
    )
    for result in (toy_run, toy_run.summary.audit):
        assert "<table" in result._repr_html_() and "<script" not in result._repr_html_()


def test_folder_moves_and_runs_no_code_on_its_own(cli, run_copy, monkeypatch):
    monkeypatch.setattr("importlib.util.spec_from_file_location", None)
    before = (run_copy / "report.html").read_bytes()
    (run_copy / "report.html").unlink()
    cli("report", run_copy)
    assert (run_copy / "report.html").read_bytes() == before
    assert "--network" in cli("audit", run_copy, status=2).err
    assert "W(f[cat]⊗r[" in cli("equation", run_copy, "cat on cat").out
    assert "− f[red]⊗r[" in cli("equation", run_copy, "red cat", "--to", "blå cat").out


def test_edited_rules_and_other_rows_need_no_training(cli, run_copy, tmp_path):
    cli("frontier", run_copy, "--choose", 2, "--out", tmp_path / "two.rules")
    figures = json.loads(cli("fit", run_copy, "--rules", tmp_path / "two.rules", "--json").out)
    assert figures["r2"] == pytest.approx(rolerules.Run(run_copy).frontier.loc[2, "r2"])
    (run_copy / "fitted.rules").write_text("rolerules 1\nrole x otherwise\n")
    assert json.loads(cli("fit", run_copy, "--json").out)["roles"] == 1
    assert "Its rows have 1, 2" in cli("frontier", run_copy, "--choose", 99, status=2).err
    snapped = json.loads(cli("fit", run_copy, "--rules", "ROLE", "--json").out)
    assert snapped["r2"] == pytest.approx(rolerules.Run(run_copy).summary.role.discrete.r2)


def test_changed_setting_redoes_only_what_it_affects(toy_settings, run_copy):
    assert not stages_done_by_run(run_copy, **toy_settings)
    with pytest.raises(RoleRulesError, match="finished run with different choose.*--overwrite"):
        rolerules.run(**toy_settings, out=run_copy, choose=2)
    (run_copy / "fitted.rules").write_text("my edit")
    redone = stages_done_by_run(run_copy, **toy_settings, choose=2, overwrite=True)
    assert redone == set("fitted order equation audit role_rules core relation report".split())
    run = rolerules.Run(run_copy)
    assert (run.summary.fitted_rules.rules, run.summary.fitted_rules.chosen_by) == (2, "user")
    assert (run_copy / "fitted.edited.rules").read_text() == "my edit"


def test_released_folder_is_redone_only_where_the_code_has_changed(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/released/0.1", tmp_path / "old"))
    folder = Path("run")
    cli("report", folder)  # That must not pass the folder off as new.
    refused = cli("run", "--config", "run.toml", "--out", folder, "--jobs", 1, status=2).err
    assert "another version of rolerules" in refused and "already done" not in refused
    assert rolerules.Run(folder).summary.fitted_rules.rules == 2
    revised = {stage.name for stage in STAGES if max(stage.revisions.values()) > 1}
    assert stages_done_by_run(folder, config="run.toml", overwrite=True) == revised != set()
    assert not stages_done_by_run(folder, config="run.toml")


def test_new_revision_redoes_its_stage_and_those_that_build_on_it(
    toy_settings, run_copy, monkeypatch
):
    fitted = next(stage for stage in STAGES if stage.name == "fitted")
    monkeypatch.setitem(vars(fitted), "revision", fitted.revision + 1)
    with pytest.raises(
        RoleRulesError,
        match="stages: fitted, order, equation, audit, role_rules, core, relation, report.$",
    ):
        rolerules.run(**toy_settings, out=run_copy)


def test_other_folders_and_busy_folders_are_left_alone(toy_settings, run_copy, tmp_path):
    with locked(run_copy), pytest.raises(RoleRulesError, match="another run is using"):
        rolerules.run(**toy_settings, out=run_copy)
    with pytest.raises(RoleRulesError, match="holds other files"):
        rolerules.run(**toy_settings, out=tmp_path)


@pytest.fixture
def encodings_only(tmp_path):
    corpus = planted_corpus(200)
    (tmp_path / "e.txt").write_text(
        "".join(" ".join(w) + "\n" for w in corpus.inputs), encoding="utf-8"
    )
    np.save(tmp_path / "e.npy", planted.Planted().encode(corpus.inputs))
    return {"encodings": tmp_path / "e.npy", "grammar": "none", "error_budget": 0.9, **SMALL}


def test_killed_run_resumes_and_gives_the_same_result(encodings_only, tmp_path):
    command = [*make_settings(encodings_only).command(), "--out", tmp_path / "killed"]
    with subprocess.Popen(
        [sys.executable, "-m", *command], stderr=subprocess.PIPE, text=True
    ) as process:
        while process.poll() is None and "search" not in finished_stages(tmp_path / "killed"):
            time.sleep(0.01)
        process.kill()
        process.stderr.read()  # Until the second process, which shares the pipe, has gone too.
    with pytest.raises(RoleRulesError, match="not finished"):
        rolerules.Run(tmp_path / "killed")
    kept = set(finished_stages(tmp_path / "killed"))
    assert {"data", "search"} <= kept
    done = stages_done_by_run(tmp_path / "killed", **encodings_only)
    assert done == {stage.name for stage in STAGES} - kept
    resumed = rolerules.Run(tmp_path / "killed")
    whole = rolerules.run(**encodings_only, out=tmp_path / "whole")
    assert resumed.summary == whole.summary
    assert resumed.summary.audit.verdict == "no causal claim"
    assert "no output can be checked" in (resumed.path / "report.html").read_text(encoding="utf-8")


def test_full_disk_leaves_no_half_file(encodings_only, tmp_path, monkeypatch):
    def fsync(descriptor):
        if list((tmp_path / "out").glob(".role.rules.*")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with (
        monkeypatch.context() as patch,
        pytest.raises(RoleRulesError, match="cannot write .*: No space"),
    ):
        patch.setattr(os, "fsync", fsync)
        rolerules.run(**encodings_only, out=tmp_path / "out")
    assert not list((tmp_path / "out").glob("*role.rules*"))
    assert stages_done_by_run(tmp_path / "out", **encodings_only) == {
        "role_rules",
        "core",
        "relation",
        "report",
    }


def test_python_objects_and_test_data_choose_nothing(toy, tmp_path):
    inputs = planted_corpus(400).inputs
    encodings = planted.Planted().encode(inputs)

    def run(name, test_encodings):
        return rolerules.run(
            train=inputs[:300],
            train_encodings=encodings[:300],
            test=[*inputs[299:], "cat cat"],
            test_encodings=np.vstack([test_encodings, encodings[:1]]),
            grammar=toy,
            features=planted.features,
            schemes={"mine": planted.roles},
            skip_unparsed=True,
            out=tmp_path / name,
            **{**SMALL, "restarts": 2, "error_budget": 0.5},
        )

    real, scrambled = run("real", encodings[299:]), run("scrambled", encodings[:101])
    for name in ("role.rules", "core.rules", "fitted.rules", "encoder.safetensors"):
        assert (real.path / name).read_bytes() == (scrambled.path / name).read_bytes()
    assert real.comparison.loc["mine", "r2"] > 0.99 > 0 > scrambled.comparison.loc["mine", "r2"]
    assert "cat cat" in (real.path / "skipped.txt").read_text(encoding="utf-8")
    assert (real.summary.data.shared_inputs_left_out, real.summary.data.sizes["test"]) == (1, 100)


def test_settings_file(tmp_path):
    path = tmp_path / "run.toml"
    path.write_text('seed = 3\ntrain = "data/a.txt"\ngrammar = "scan"\nmax-rules = 9\n')
    assert read_settings(path) == {
        "seed": 3,
        "train": str(tmp_path / "data/a.txt"),
        "grammar": "scan",
        "max_rules": 9,
    }
    for text, message in (
        ("\nsead = 1", "line 2: there is no setting 'sead'. Did you mean 'seed'"),
        ('seed = "one"', "line 1: seed should be a valid integer"),
        ("seed = ", "not valid TOML.*line 1|end of document"),
    ):
        path.write_text(text)
        with pytest.raises(RoleRulesError, match=message):
            read_settings(path)


def test_damaged_or_newer_folder_is_refused(run_copy):
    (run_copy / "summary.json").write_text("{")
    with pytest.raises(RoleRulesError, match="summary.json is damaged"):
        rolerules.Run(run_copy)
    (run_copy / "run.json").write_text('{"format": 2}')
    with pytest.raises(RoleRulesError, match="format 2.*Upgrade"):
        rolerules.Run(run_copy)


def test_interpreter_that_contradicts_the_files(toy_settings, toy):
    with pytest.raises(RoleRulesError, match=r"the interpreter gives .*data.txt, line \d"):
        prepare(make_settings({**toy_settings, "interpreter": f"{PLANTED}:roles"}), {})
    task = replace(toy, interpreter=planted.roles)  # One that comes with a grammar is dropped.
    prepared = prepare(make_settings({**toy_settings, "interpreter": None}), {"grammar": task})
    assert prepared.study.data.task.interpreter is None
    assert any("interpreter is not used" in note for note in prepared.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--network hf:any/model --layer 3 --budget 600", "--budget needs --at"),
        ("--network hf:any/model --layer 3 --interpreter a.py:f", "--interpreter needs --at"),
        ("--encodings e.npy --grammar none --budget 600", "--budget needs a --network that can"),
        ("--encodings e.npy --grammar none --swappable WORD", "--swappable needs a --network"),
        ("--no-role --restarts 2", "--restarts needs ROLE"),
        ("--network scan_transformer --role-steps 9", "--role-steps needs one state for each"),
        ("--format csv", "--format needs a file of inputs"),
        ("--lowercase", "--lowercase needs your own inputs"),
    ],
)
def test_an_option_that_cannot_apply_stops_the_run(cli, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "e.txt").write_text("\n".join(f"a w{n}" for n in range(20)))
    np.save("e.npy", np.eye(20))
    assert message in cli("run", *options.split(), status=2).err


def test_finite_grammar_needs_no_inputs(toy_settings):
    splits = prepare(make_settings({**toy_settings, "train": None}), {}).study.data.splits
    assert sum(len(parsed) for _, parsed in splits.items()) == len(planted.language())
    with pytest.raises(RoleRulesError, match="Give --train"):
        prepare(make_settings({"grammar": "none"}), {})


def test_committed_scan_report_is_true(cli, usual_trials):
    run = rolerules.Run(ROOT / "reports/scan")
    covered = rolerules.verify(
        run.role_rules, run.path / "test.txt", run.path / "snapped.test.roles"
    )
    assert covered.exact_match == run.summary.role_rules.exact_match
    for rules, record in (
        (run.role_rules, run.summary.role_rules),
        (run.core_rules, run.summary.core_rules),
        (None, run.summary.fitted_rules),
    ):
        figures = run.fit(rules)
        assert figures.substitution == pytest.approx(record.substitution, abs=0.001)
        assert figures.surgery == pytest.approx(record.surgery["5"], abs=0.001)
    assert (
        "WRONG"
        not in cli("surgery", run.path, "jump opposite left", "--swap", "opposite=around").out
    )
    assert (run.path / "report.html").stat().st_size < 3_000_000


def test_a_run_can_stop_at_the_finding_and_go_on_later(cli, toy_settings, tmp_path, monkeypatch):
    settings = {**toy_settings, "max_fitted_rules": 1, "role_steps": 5, "max_rules": 1}
    options = [word for key, v in settings.items() for word in (f"--{key}".replace("_", "-"), v)]
    command = ("run", *options, "--out", tmp_path, "--jobs", 1)
    first = cli(*command, "--finding-only").out
    assert "binds each word" in first and "not audited yet" in first
    done = json.loads((tmp_path / "run.json").read_text())
    assert set(done["stages"]) == {"data", "search", "fitted"} and not done["finished"]
    monkeypatch.setattr("rolerules.runs.stages.search.search_formulas", None)
    finding = rolerules.find(**settings, out=tmp_path)
    assert finding.text in " ".join(first.split()) and finding.file == tmp_path / "fitted.rules"
    assert str(finding.rules) == str(rolerules.load_rules(finding.file))

    def failing_audit(*_, **__):
        raise RoleRulesError("no audit")

    with monkeypatch.context() as patched:
        patched.setattr("rolerules.runs.causal.audit.audit_scheme", failing_audit)
        printed = " ".join(cli(*command, status=2).out.split())
        assert finding.text.partition(" The baseline")[0] in printed and "its limit on" in printed
    whole = cli(*command).out
    assert whole.count("binds each word") == 1 and "Verdict" in whole


def test_a_second_count_of_the_same_thing_starts_its_own_clock(monkeypatch, capsys):
    clock, progress = iter([0, 1, 5000, 5060]), ShownProgress()
    monkeypatch.setattr("rolerules.cli.progress.time", SimpleNamespace(monotonic=clock.__next__))
    for done in (10, 30, 10, 20):
        progress.count("inputs encoded", done, 30)
    assert capsys.readouterr().err.endswith("the rest would take 1.0 minutes\n")
