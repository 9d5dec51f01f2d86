import os
import pickle
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import planted
import pytest
from conftest import ROOT, planted_corpus

import rolerules
from rolerules import RoleRulesError
from rolerules.corpus.splits import complete
from rolerules.support.second_process import SecondProcess
from rolerules.syntax.features.catalogue import feature_names
from rolerules.tasks.dataset import Dataset, PortableDataset

# It has no `if __name__ == "__main__"`, its features cannot be pickled, and it has used `milp`.
SCRIPT = """
import os, planted, rolerules
from rolerules.support import second_process
from rolerules.stages import role

print("started")
os.fork = None
second_process.usable_cores = lambda: 2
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
        **{"restarts": 1, "role_steps": 20, "max_rules": 6, "max_fitted_rules": 3},
    )

alone = run(1)
role.train_roles = None  # Only the second process has it now.
print(run(2).summary == alone.summary)
"""


def test_a_plain_script_gets_the_same_result_from_two_processes(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "work").mkdir()
    (tmp_path / "work/signal.py").write_text("raise SystemExit('a user module was imported')")
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"],
        cwd=tmp_path / "work",
        env={**os.environ, "PYTHONPATH": str(ROOT / "tests")},
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["started", "True"], done.stderr


def test_a_dataset_travels_with_the_values_of_its_features(toy):
    task = replace(toy, features=lambda words: planted.features(words))
    splits = complete(planted_corpus(100), None, None)[0].map(task.parse)
    sent = PortableDataset(Dataset(task, splits, task.hidden, seed=3))
    arrived = pickle.loads(pickle.dumps(sent)).opened()
    assert (arrived.hidden, arrived.seed) == (task.hidden, 3)
    here, there = splits.test.take([4, 1]), arrived.splits.test.take([4, 1])
    assert "@echo" in feature_names(here) and feature_names(there) == feature_names(here)
    for name in feature_names(here):
        assert there.as_roles(there.column(name)).rows() == here.as_roles(here.column(name)).rows()


def test_its_errors_and_its_death_reach_the_caller():
    with closing(SecondProcess(())) as process:
        assert process.submit(os.getpid)() != os.getpid()
        with pytest.raises(RoleRulesError, match="no grammar file 'scna'"):
            process.submit(rolerules.load_task, "scna")()
        with pytest.raises(ValueError, match="invalid literal"):
            process.submit(int, "x")()
        with pytest.raises(RoleRulesError, match="second process died.*--jobs 1"):
            process.submit(os._exit, 1)()
        with pytest.raises(RoleRulesError, match="second process died"):
            process.submit(os.getpid)


def test_closing_ends_its_work():
    with closing(SecondProcess(())) as process:
        number = process.submit(os.getpid)()
        process.submit(time.sleep, 3600)
        process.submit(len, bytes(10**7))  # More than the pipe holds.
    with pytest.raises(ProcessLookupError):
        os.kill(number, 0)
