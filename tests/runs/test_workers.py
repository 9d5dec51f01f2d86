import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from functools import partial

import planted
import pytest
from common import ROOT, planted_corpus

import rolerules
from rolerules import RoleRulesError
from rolerules.data.splits import complete_splits
from rolerules.networks.loading import load_network
from rolerules.runs.features.dataset import Dataset, PortableDataset
from rolerules.runs.features.parsed import feature_names, parse
from rolerules.runs.role.restarts import Restart, Trained, best_of_restarts
from rolerules.runs.settings import Settings
from rolerules.support.threads import in_threads, using_cores
from rolerules.support.workers import InProcess, Workers, sharing_cores

# It has no `if __name__ == "__main__"`, its features cannot be pickled, and it has used `milp`.
SCRIPT = """
import os, planted, rolerules
from rolerules.runs.role import training
from rolerules.runs.stages import role

print("started")
os.fork = None
role.usable_cores = lambda: 8
rolerules.induce(["walk left", "run twice", "look"], ["a b", "a c", "a"], "scan")
inputs = planted.language()[::9]

def run(jobs):
    return rolerules.run(
        train=inputs,
        train_encodings=planted.Planted().encode(inputs),
        grammar="none",
        error_budget=0.9,
        features=lambda words: {"echo": planted.roles(words)},
        out=f"jobs-{jobs}",
        jobs=jobs,
        **{"restarts": 2, "role_steps": 20, "max_rules": 6, "max_fitted_rules": 3},
    )

alone = run(1)
training.train_role = None  # Only the workers have it now.
print(run(8).summary == alone.summary)
"""


def test_a_plain_script_gets_the_same_result_from_many_cores(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "work").mkdir()
    (tmp_path / "work/signal.py").write_text("raise SystemExit('a user module was imported')")
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"],
        cwd=tmp_path / "work",
        env={**os.environ, "PYTHONPATH": str(ROOT / "tests/helpers")},
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["started", "True"], done.stderr


def test_a_dataset_travels_with_the_values_of_its_features(toy):
    task = replace(toy, features=lambda words: planted.features(words))
    splits = complete_splits(planted_corpus(100), None, None)[0].map(
        lambda corpus: parse(task, corpus)
    )
    sent = PortableDataset(Dataset(task, splits, task.content_classes, seed=3))
    arrived = pickle.loads(pickle.dumps(sent)).opened()
    assert (arrived.content_classes, arrived.seed) == (task.content_classes, 3)
    here, there = splits.test.take([4, 1]), arrived.splits.test.take([4, 1])
    assert "@echo" in feature_names(here) and feature_names(there) == feature_names(here)
    for name in feature_names(here):
        assert there.as_roles(there.column(name)).rows() == here.as_roles(here.column(name)).rows()


def test_a_workers_errors_and_its_death_reach_the_caller():
    died = pytest.raises(RoleRulesError, match="worker process died.*--jobs 1")
    with died, sharing_cores(2, 3, ()) as workers:
        assert workers.count == 1 and workers.submit(os.getpid).result() != os.getpid()
        with pytest.raises(ValueError, match="invalid literal"):
            workers.submit(int, "x").result()
        workers.submit(os._exit, 1).result()


def test_workers_work_side_by_side_and_end_at_once():
    with Workers(2) as workers:
        sleeping = workers.submit(time.sleep, 3600)
        number = workers.submit(os.getpid).result()
        workers.submit(time.sleep, 3600)
        large = workers.submit(len, bytes(10**7))  # More than the pipe holds.
        while not large.running():
            time.sleep(0.01)
        assert workers.busy == 2
    with pytest.raises(BrokenExecutor):
        sleeping.result()
    with pytest.raises(ProcessLookupError):
        os.kill(number, 0)


def test_workers_end_when_their_caller_is_killed():
    code = (
        "import os, time; from rolerules.support.workers import Workers\n"
        "workers = Workers(2); workers.submit(time.sleep, 3600); workers.submit(int).result()\n"
        "os.kill(os.getpid(), 9)"
    )
    # A worker that lived on would keep the captured output open.
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=120)
    assert done.returncode == -9


def test_threads_keep_the_order_and_leave_making_the_items_to_the_caller():
    makers, three_at_once = set(), threading.Barrier(3, timeout=60)

    def items():
        for number in range(9):
            makers.add(threading.current_thread())
            yield number

    def squared(number):
        three_at_once.wait()
        return number**2

    with using_cores(lambda: 3):
        assert list(in_threads(squared, items())) == [n**2 for n in range(9)]
    assert makers == {threading.current_thread()}


def test_a_gru_decodes_alike_on_any_number_of_cores():
    network = load_network("scan").network
    states = network.encode(rolerules.load_task("scan").data().test.inputs[:2500])
    alone = network.decode(states, [])
    with using_cores(lambda: 3):
        assert network.decode(states, []) == alone


@pytest.mark.parametrize(
    ("matches", "weights", "kept"),
    [
        ([1, 1], [0.3, 0.15], 1),
        ([1, 0.9], [0.3, 0.15], 0),
        ([0.8, 0.9, 0.9, 1], [0.3, 0.6, 1.2, 2.4], 3),
        ([0.8, 0.95, 0.9, 0.9, 0.9, 0.9], [0.3, 0.6, 1.2, 2.4, 4.8, 9.6], 1),
    ],
)
def test_restarts_follow_their_results(matches, weights, kept):
    def restart(number, recipe):
        figures = Restart(
            regularisation=recipe.regularisation,
            roles=2,
            rules=2,
            exact_match=matches[number],
            r2=number / 10,
        )
        return Trained(bytes([number]), [figures], None, ())

    start = partial(InProcess().submit, restart)
    best = best_of_restarts(Settings(), None, start)
    assert [restart.regularisation for restart in best.restarts] == weights
    assert best.weights == bytes([kept]) and best.restarts[kept].chosen
