"""Sweeps, on local processes and on a real Dask scheduler with two workers."""

import json
import multiprocessing
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
from common import PLANTED, ROOT, planted_corpus

import rolerules
from rolerules import RoleRulesError
from rolerules.data.corpus import Assignment
from rolerules.runs.schemes.reading import parse_rules
from rolerules.studies.sweeps.comparison import common_kinds, recurrences
from rolerules.studies.sweeps.plan import read_cells
from rolerules.support.progress import Progress

NETWORK = f"""
import multiprocessing, os, runpy, time, torch
def network():
    with open(os.path.join(os.path.dirname(__file__), "starts"), "a+") as log:
        print(os.getppid(), torch.get_num_threads(), file=log, flush=True)
        log.seek(0)
        if len(log.readlines()) == 3:
            time.sleep(600)  # Until it is killed.
    planted = runpy.run_path({str(PLANTED)!r})["Planted"]()
    return type("Encoder", (), {{"encode": staticmethod(planted.encode)}})()
def broken():
    raise ValueError("<b>no weights</b>")
def deadly():
    os._exit(1)
def forking():
    with multiprocessing.Pool(1) as pool:
        raise ValueError(f"its pool gave {{pool.apply(abs, [-7])}}")
"""
SWEEP = """
train = "inputs.txt"
grammar = "{grammar}"
network = "mine.py:network"
hidden = ["NOUN", "COLOUR", "SIZE"]
restarts = 1
role_steps = 20
max_rules = 4
error_budget = 0.9
max_fitted_rules = 5

[grid]
case = [{{name = "bad", network = "mine.py:broken"}}, {{seed = 0}}, {{seed = 1}}, {{seed = 2}}]
"""


@pytest.fixture
def plan(tmp_path, toy_settings):
    inputs = "".join(" ".join(words) + "\n" for words in planted_corpus(300).inputs)
    (tmp_path / "inputs.txt").write_text(inputs, encoding="utf-8")
    (tmp_path / "mine.py").write_text(NETWORK)
    (tmp_path / "sweep.toml").write_text(SWEEP.format(grammar=toy_settings["grammar"]))
    return tmp_path / "sweep.toml"


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and the workers by their process ids."""
    distributed = pytest.importorskip("distributed")
    with ExitStack() as stack:
        scheduler = stack.enter_context(
            distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None)
        )
        workers = {}
        for _ in range(2):
            command = [sys.executable, "-m", "distributed.cli.dask_worker"]
            command += [scheduler.scheduler_address, "--host", "127.0.0.1", "--nthreads", "1"]
            command += ["--no-nanny", "--no-dashboard", "--local-directory", tmp_path]
            worker = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(worker.kill)
            workers[worker.pid] = worker
        scheduler.wait_for_workers(2, timeout=60)
        yield scheduler.scheduler_address, workers


def test_a_cell_may_start_processes_and_its_death_fails_no_other(plan, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)  # Only a scheduler needs it.
    names = ("deadly", "forking")
    cases = ", ".join(f'{{name = "{name}", network = "mine.py:{name}"}}' for name in names)
    plan.write_text(plan.read_text().partition("case =")[0] + f"case = [{cases}]")
    before = set(multiprocessing.active_children())
    died, forked = rolerules.sweep(plan, plan.parent / "out", workers=1).failed
    assert "its process died" in died.failure and "its pool gave 7" in forked.failure
    assert set(multiprocessing.active_children()) <= before


def test_a_killed_worker_loses_and_repeats_no_finished_cell(plan, cluster, cli):
    address, workers = cluster
    out, starts = plan.parent / "out", plan.parent / "starts"
    before_the_kill = {}

    def stamps():
        return {path: path.stat().st_mtime_ns for path in out.glob("cells/*/stages/report.json")}

    class Killer(Progress):
        ended = 0

        def advance(self):
            self.ended += 1
            if self.ended == 3:  # The bad cell, and the two good ones that started first.
                before_the_kill.update(stamps())
                while len(lines := starts.read_text().splitlines()) < 3:
                    time.sleep(0.02)
                workers[int(lines[2].split()[0])].kill()

    sweep = rolerules.sweep(plan, out, scheduler=address, progress=Killer())
    assert sum(worker.poll() is not None for worker in workers.values()) == 1
    assert len(stamps()) == 3 and before_the_kill.items() <= stamps().items()
    # Three cells, and the one that was cut off once more; all on one thread.
    assert [line.split()[1] for line in starts.read_text().splitlines()] == ["1"] * 4
    assert [cell.name for cell in sweep.failed] == ["case-bad"]

    spread = next(s for s in sweep.spreads if s.figure == "ROLE discrete R²")
    values = [rolerules.Run(out / f"cells/case-{n}").summary.role.discrete.r2 for n in (2, 3, 4)]
    assert (spread.mean, spread.deviation) == pytest.approx(
        (np.mean(values), np.std(values, ddof=1))
    )
    fitted = sweep.comparisons[0]
    assert len(fitted.agreements) == 3 and all(pair.words > 0.8 for pair in fitted.agreements)
    assert any('"on"' in test for test in fitted.shared_tests)
    assert (sweep.recurrences[0].factor, sweep.recurrences[0].runs) == ("slot(phrase)", 3)
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;no weights" in page and "<b>no" not in page

    # Again, on local processes: only the failed cell is tried.
    (out / "tables/cells.tex").write_text("my edit")
    again = cli("sweep", plan, "--out", out, status=2)
    assert "3 of 4 cells are already done" in again.err and "no weights" in again.out
    said = "In every run, a word's vector depends on where its phrase stands."
    assert said in " ".join(again.out.split()) and "1 run failed." in page
    assert again.out.index("Input ") < again.out.index("slot(phrase)")
    assert len(starts.read_text().splitlines()) == 4
    assert (out / "tables/cells.tex").read_text() == "my edit"
    assert json.loads((out / "sweep.json").read_text(encoding="utf-8"))["format"] == 1


def test_sweep_by_other_code_is_left_as_it_is(tmp_path):
    (tmp_path / "a.toml").write_text("[grid]\nseed = [0]")
    shutil.copytree(ROOT / "tests/released/0.1/run", tmp_path / "out/cells/seed-0")
    (tmp_path / "out/sweep.json").write_text("the earlier result")
    with pytest.raises(RoleRulesError, match="1 cell that another version.*--overwrite"):
        rolerules.sweep(tmp_path / "a.toml", tmp_path / "out")
    assert (tmp_path / "out/sweep.json").read_text() == "the earlier result"


def test_axes_multiply_and_folders_keep_their_names_as_the_grid_grows(tmp_path):
    path = tmp_path / "a.toml"
    path.write_text('max-rules = 9\n[grid]\nseed = [0]\nnetwork = ["../a.py:f", "b/a.py:f"]')
    few = read_cells(path)
    path.write_text(path.read_text().replace("[0]", "[1, 0]"))
    cells = read_cells(path)
    assert len({cell.name for cell in cells}) == 4 and cells[2:] == few
    assert cells[1].settings == {"max_rules": 9, "seed": 1, "network": f"{tmp_path}/b/a.py:f"}
    assert not any("/" in cell.name for cell in cells)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[gird]\nseed = [1]", "no \\[grid\\].*'gird'"),
        ("[grid]\nsead = [1]", "line 2: there is no setting 'sead'. Did you mean 'seed'"),
        ("[grid]\nseed = 1", "line 2: the axis seed must be a list"),
        ("[grid]\nseed = [1, 1]", "line 2: .*same value"),
        ("[grid]\n\nx = [{ layr = 1 }]", "line 3: there is no setting 'layr'"),
        ("[grid]\nseed = [1]\nx = [{ seed = 2 }]", "two axes both set seed"),
    ],
)
def test_bad_sweep_files_are_located(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(RoleRulesError, match=message):
        read_cells(tmp_path / "a.toml")


def test_common_kinds_keep_only_what_every_scheme_separates():
    schemes = [Assignment.of([roles]) for roles in ("a a b c d", "p q q r s", "x x x y y")]
    assert common_kinds(schemes).tolist() == [0, 0, 0, 1, 1]


def test_a_merge_is_counted_among_the_runs_with_its_factor():
    def run(text):
        rules = parse_rules(f"rolerules 2\ngrammar none\n{text}")
        record = SimpleNamespace(rule_list=lambda task: rules)
        return SimpleNamespace(task=rules.task, summary=SimpleNamespace(fitted_rules=record))

    texts = [
        "factor position\n late: 2, 3\nformula position * length",
        "factor position\n late: 2, 3, 4\nformula position",
        "formula position",
        "role any otherwise",
    ]
    assert [(r.factor, r.values, r.runs, r.among) for r in recurrences([*map(run, texts)])] == [
        ("position", None, 3, 4),
        ("position", [2, 3], 2, 3),
        ("position", [2, 3, 4], 1, 3),
        ("length", None, 1, 4),
    ]
