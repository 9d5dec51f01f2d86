import gc
import os
import shutil
from dataclasses import dataclass, replace
from unittest.mock import patch

import planted
import pytest
import torch
from common import BUDGET, PLANTED, ROOT, planted_corpus
from hypothesis import HealthCheck, settings
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from planted_states import BothWays
from playwright.sync_api import sync_playwright
from threadpoolctl import threadpool_limits

import rolerules
from rolerules.cli import main
from rolerules.data.inputs import format_inputs
from rolerules.data.splits import complete_splits
from rolerules.networks.checked import CheckedNetwork
from rolerules.runs.causal import suite
from rolerules.runs.causal.study import Study
from rolerules.runs.features.dataset import Dataset
from rolerules.runs.features.parsed import parse
from rolerules.runs.preparing.stored_states import encoded
from rolerules.support.threads import collect_seldom
from rolerules.tasks.registry import task_of_text

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The tests run side by side. More threads, here or in their commands, would only compete.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"


FEWER = {"CHAINS": 200, "OTHER_EDITS": 200}
USUAL = {name: getattr(suite, name) for name in FEWER}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests that share a slow run go to one worker, which makes it once."""
    for item in items:
        if {"toy_run", "both_ways", "browser"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group("runs"))


def pytest_collection_finish():
    """Spare the garbage collector from searching all that has been imported, again and again."""
    gc.freeze()
    collect_seldom()


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    """As in the public functions. Many tests call what lies below those."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture(autouse=True, scope="session")
def fewer_trials():
    with patch.multiple(suite, **FEWER):
        yield


@pytest.fixture(autouse=True)
def blank_figures(request, monkeypatch):
    """Saving figures is half of a small run. The shared runs, made before this, have real ones."""
    if "toy_run" not in request.fixturenames:
        monkeypatch.setattr(ConstrainedLayoutEngine, "execute", lambda *_: None)
        monkeypatch.setattr(Figure, "savefig", lambda _, stream, **__: stream.write(b"<svg/>"))


@pytest.fixture
def usual_trials():
    """For a test that compares its figures with recorded ones."""
    with patch.multiple(suite, **USUAL):
        yield


@pytest.fixture(scope="session")
def shared():
    """Data that is not part of the project: the official SCAN files and others."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("../shared is absent")
    return folder


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    def call(*arguments, status=0):
        try:
            main([str(argument) for argument in arguments])
            code = 0
        except SystemExit as stop:
            code = stop.code
        result = Result(code, *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return call


@pytest.fixture(scope="session")
def toy():
    task = task_of_text(planted.GRAMMAR, "toy.lark")
    return replace(task, content_classes=("NOUN", "COLOUR", "SIZE"), interpreter=planted.interpret)


@pytest.fixture(scope="session")
def study_of(toy):
    def make(network, change=lambda corpus: corpus):
        checked = CheckedNetwork(network, "the toy network")
        splits = encoded(complete_splits(planted_corpus(), None, None)[0], checked).map(change)
        return Study(
            Dataset(toy, splits.map(lambda c: parse(toy, c)), toy.content_classes, seed=0), checked
        )

    return make


@pytest.fixture(scope="session")
def toy_settings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    (folder / "toy.lark").write_text(planted.GRAMMAR, encoding="utf-8")
    (folder / "data.txt").write_text(format_inputs(planted_corpus()), encoding="utf-8")
    return {
        "train": folder / "data.txt",
        "grammar": folder / "toy.lark",
        "network": f"{PLANTED}:network",
        "interpreter": f"{PLANTED}:interpret",
        "restarts": 1,
        "role_steps": 400,
        "max_fitted_rules": 8,
    }


@pytest.fixture(scope="session")
def toy_run(toy_settings, tmp_path_factory):
    """Shared by many tests: use `run_copy` to change anything."""
    return rolerules.run(**toy_settings, out=tmp_path_factory.mktemp("runs") / "toy")


@pytest.fixture
def run_copy(toy_run, tmp_path):
    return shutil.copytree(toy_run.path, tmp_path / "moved")


@pytest.fixture(scope="session")
def both_ways(toy, tmp_path_factory):
    network, out = BothWays(), tmp_path_factory.mktemp("both")
    settings = {"train": planted_corpus(), "grammar": toy, "budget": BUDGET, "out": out}
    return rolerules.run(**settings, network=network), network.decoded, settings


@pytest.fixture(scope="session")
def browser():
    path = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    )
    if not path:
        pytest.skip("Chromium is not on PATH; set CHROMIUM to its location")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        yield chromium.new_context()


@pytest.fixture(scope="session")
def pointer_map(tmp_path_factory):
    """A wired model's map, and the model. At layer 1, the last token holds which name was asked."""
    import wired  # These load transformers.
    from mapping import SCRIPT, mapped

    network, prompts = wired.case("pointer")
    prompts = prompts | {"template": f"{SCRIPT} {prompts['template']}"}
    return mapped(
        tmp_path_factory.mktemp("map"), network, True, prompts=prompts, trials=20
    ), network
