"""Every command keeps a user's edits, notices damage and repairs it, and survives a full disk."""

import errno
import os
import resource
import shutil
from contextlib import contextmanager, suppress
from itertools import count, product
from pathlib import Path

import pytest
import tiny
from common import ROOT, contents

import rolerules
from rolerules import Layers, RoleRulesError
from rolerules.runs.preparing import stored_states
from rolerules.storage.ownership import OwnedFiles
from rolerules.support.progress import Progress

pytestmark = pytest.mark.xdist_group("ownership")

PROMPTS = {"template": "the {pet} saw", "slots": {"pet": ["cat", "dog", "hen"]}}
FIRST = {"report.html": "one", "tables/a.csv": "1", "tables/b.csv": "2", "result.json": "{}"}


def texts(folder):
    files = {path.relative_to(folder).as_posix(): data for path, data in contents(folder).items()}
    return {name: data.decode() for name, data in files.items() if name != ".written.json"}


def named(folder):
    return {path.relative_to(folder): data for path, data in contents(folder).items()}


def zero_the_end(file):
    file.write_bytes(file.read_bytes()[:-40] + bytes(40))


@pytest.fixture
def files_of_at_most(capsys):
    """`capsys` keeps what is printed out of pytest's files, which would hit the limit too."""

    @contextmanager
    def limit(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limit


class Killing(Progress):
    def __init__(self, at):
        self.at = at

    def begin(self, what, steps=None):
        if what.startswith(self.at):
            raise KeyboardInterrupt


def test_an_edit_stays_until_its_file_changes_and_is_then_renamed(tmp_path):
    OwnedFiles(tmp_path).replace(FIRST, overwrite=False)
    edits = {"report.html": "mine", "tables/b.csv": "mine too", "notes.txt": "notes"}
    for name, text in edits.items():
        (tmp_path / name).write_text(text)
    OwnedFiles(tmp_path).replace(FIRST, overwrite=False)
    assert texts(tmp_path) == FIRST | edits
    second = {"report.html": "two", "notes.txt": "ours"}
    OwnedFiles(tmp_path).replace(second, overwrite=False)
    kept = {"report.edited.html": "mine", "tables/b.edited.csv": "mine too"}
    kept["notes.edited.txt"] = "notes"
    assert texts(tmp_path) == second | kept
    (tmp_path / "report.html").write_text("again")
    OwnedFiles(tmp_path).replace(second, overwrite=True)
    assert texts(tmp_path) == second | kept | {"report.edited1.html": "again"}


@pytest.mark.parametrize("lose", [Path.unlink, zero_the_end])
def test_with_no_digests_only_what_would_come_out_otherwise_is_renamed(tmp_path, lose):
    OwnedFiles(tmp_path).replace(FIRST, overwrite=False)
    lose(tmp_path / ".written.json")
    (tmp_path / "report.html").write_text("mine")
    OwnedFiles(tmp_path).replace(FIRST, overwrite=False)
    assert texts(tmp_path) == FIRST | {"report.edited.html": "mine"}


def test_an_edit_is_not_replaced_through_a_link(tmp_path):
    out, paper = tmp_path / "out", tmp_path / "paper"
    OwnedFiles(out).replace(FIRST, overwrite=False)
    (out / "tables").rename(paper)
    (out / "tables").symlink_to(paper)
    (out / "report.html").unlink()
    (out / "report.html").symlink_to(paper / "page.html")
    for name in ("a.csv", "page.html"):
        (paper / name).write_text("mine")
    OwnedFiles(out).replace(FIRST, overwrite=True)
    assert texts(paper) == {"a.csv": "1", "a.edited.csv": "mine", "b.csv": "2", "page.html": "mine"}


def test_report_keeps_an_edit_behind_a_link(cli, tmp_path):
    run = shutil.copytree(ROOT / "tests/released/0.3/run", tmp_path / "run")
    (run / "report.md").unlink()
    (run / "report.md").symlink_to(tmp_path / "paper.md")
    (tmp_path / "paper.md").write_text("mine")
    cli("report", run)
    assert (tmp_path / "paper.md").read_text() == "mine" != (run / "report.md").read_text()


@pytest.fixture(scope="module")
def network():
    return tiny.model("llama"), tiny.tokenizer()


@pytest.fixture(scope="module")
def make_map(network):
    def make(out, **options):
        options = {"prompts": PROMPTS, "layers": [0], "trials": 2, "sample": 12, **options}
        return rolerules.layers(network=network, out=out, **options)

    return make


def steering(folder):
    return Layers(folder).site(0, "pet").change(["the cat saw"], ["the dog saw"])


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("vectors.safetensors", zero_the_end),
        ("vectors.safetensors", Path.unlink),
        ("prompts.json", zero_the_end),
        ("layers.json", zero_the_end),
        ("layers.json", Path.unlink),
    ],
)
def test_a_harmed_map_is_refused_and_its_command_repairs_it(make_map, tmp_path, name, harm):
    make_map(tmp_path)
    (tmp_path / "report.html").write_text("mine")
    whole = named(tmp_path)
    assert steering(tmp_path).any()
    harm(tmp_path / name)
    with pytest.raises(RoleRulesError, match=name):
        steering(tmp_path)
    with pytest.raises(RoleRulesError, match="(option seed|other options).*--overwrite"):
        make_map(tmp_path, seed=1)
    make_map(tmp_path)
    assert whole.items() <= named(tmp_path).items()


@pytest.mark.parametrize(
    ("name", "harm"), [("vectors.safetensors", zero_the_end), ("prompts.json", Path.unlink)]
)
def test_a_copy_without_hidden_files_is_checked_and_repaired(make_map, tmp_path, name, harm):
    make_map(tmp_path)
    wanted = steering(tmp_path)
    (tmp_path / ".written.json").unlink()
    harm(tmp_path / name)
    with pytest.raises(RoleRulesError, match=f"{name} is damaged or missing"):
        steering(tmp_path)
    make_map(tmp_path)
    assert (steering(tmp_path) == wanted).all()


def test_a_damaged_list_of_files_is_repaired(make_map, tmp_path):
    make_map(tmp_path)
    (tmp_path / ".written.json").write_text("")
    with pytest.raises(RoleRulesError, match="repairs it"):
        steering(tmp_path)
    make_map(tmp_path)
    assert steering(tmp_path).any()


@pytest.mark.parametrize(
    ("name", "overwrite"),
    [("report.html", False), (".written.json", False), ("prompts.json", True)],
)
def test_a_map_that_lacks_a_file_is_not_done(make_map, tmp_path, name, overwrite):
    make_map(tmp_path)
    whole = named(tmp_path)
    (tmp_path / name).unlink()
    make_map(tmp_path, overwrite=overwrite)
    assert named(tmp_path) == whole


def test_a_whole_map_is_not_made_again(make_map, tmp_path):
    finding = make_map(tmp_path).finding
    assert make_map(tmp_path, progress=Killing("Patching")).finding == finding


def test_a_released_map_with_damaged_vectors_does_not_steer(tmp_path):
    folder = shutil.copytree(ROOT / "tests/released/0.3/chat", tmp_path / "map")
    zero_the_end(folder / "vectors.safetensors")
    with pytest.raises(RoleRulesError, match="vectors.safetensors is damaged.*repairs it"):
        steering(folder)


@pytest.mark.parametrize(
    ("pattern", "harm"),
    [("*.safetensors", zero_the_end), ("*-states", zero_the_end)],
)
def test_harmed_steps_of_an_unfinished_map_are_redone(make_map, tmp_path, pattern, harm):
    make_map(tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        make_map(tmp_path / "killed", progress=Killing("Testing"))
    assert [harm(file) for file in tmp_path.glob(f"killed/.unfinished/*/{pattern}")]
    make_map(tmp_path / "killed")
    assert named(tmp_path / "killed") == named(tmp_path / "whole")


def test_a_map_goes_on_after_each_write_that_fails(make_map, tmp_path, monkeypatch):
    """Each start has room for a few more files than the last."""
    make_map(tmp_path / "whole")

    def fsync(descriptor):
        if next(writes) == room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    errors = []
    for room in range(0, 40, 3):  # noqa: B007
        writes = count()
        try:
            make_map(tmp_path / "full")
            break
        except RoleRulesError as error:
            errors.append(str(error))
    assert all(f"cannot write {tmp_path}" in e and "No space left" in e for e in errors)
    assert any(".unfinished" in e for e in errors) and ".unfinished" not in errors[-1]
    assert named(tmp_path / "full") == named(tmp_path / "whole")


def test_a_scan_survives_a_full_disk_and_damage_and_keeps_edits(
    network, make_map, tmp_path, files_of_at_most
):
    for part in network:
        part.save_pretrained(tmp_path / "model")
    inputs = [" ".join(words) for words in product(["cat", "dog", "hen", "fox"], repeat=3)]
    (tmp_path / "inputs.txt").write_text("\n".join(inputs))
    out = tmp_path / "out"

    def scan(**options):
        given = {"network": str(tmp_path / "model"), "train": tmp_path / "inputs.txt", "at": "last"}
        return rolerules.layers(**given, layers=[1], max_fitted_rules=1, out=out, **options)

    for size in (100, 4000):  # Too small for one split's states, and then for all of them.
        message = "cannot write .*layer-1.safetensors: .*File too large"
        with pytest.raises(RoleRulesError, match=message), files_of_at_most(size):
            scan()
    with suppress(KeyboardInterrupt):
        scan(progress=Killing("Running the cells"))
    states = stored_states.read_states(recorded := out / "states/layer-1.safetensors")
    wanted = {name: each.tolist() for name, each in states.arrays.items()}
    zero_the_end(recorded)
    assert not scan().failed
    states = stored_states.read_states(out / "cells/layer-1/encodings.safetensors")
    assert {name: each.tolist() for name, each in states.arrays.items()} == wanted

    edited = ["report.html", "tables/layers.tex", "figures/layers.svg"]
    for name in edited:
        (out / name).write_text("mine")
    (out / "cells/layer-1/summary.json").unlink()
    scan()
    assert {(out / name).read_text() for name in edited} == {"mine"}
    (out / ".written.json").unlink()  # Releases up to 0.3 kept no digests here.
    scan()
    assert [path.read_text() for path in out.rglob("*.edited.[hts][tev]*")] == ["mine"] * 3
    with pytest.raises(RoleRulesError, match="results of another kind"):
        make_map(out, overwrite=True)


def test_states_that_find_no_room_in_the_temporary_folder(
    tmp_path, toy_settings, monkeypatch, files_of_at_most
):
    monkeypatch.setattr(stored_states, "_IN_MEMORY", 1000)
    message = "cannot write the states to the temporary folder.*File too large"
    with pytest.raises(RoleRulesError, match=message), files_of_at_most(2000):
        rolerules.run(**toy_settings, out=tmp_path)


@pytest.mark.parametrize("harm", [Path.unlink, zero_the_end])
def test_a_run_that_lost_its_manifest_is_rebuilt_and_loses_nothing(tmp_path, harm):
    inputs = [" ".join(words) for words in product("abc", repeat=3)]
    states = [[*map(ord, text[::2])] for text in inputs]
    settings = {"train": inputs, "train_encodings": states, "grammar": "none", "out": tmp_path}
    rolerules.find(**settings, max_fitted_rules=1)
    harm(tmp_path / "run.json")
    (tmp_path / "fitted.rules").write_text("mine")
    with pytest.raises(RoleRulesError, match="run.json is missing or damaged.*--overwrite"):
        rolerules.find(**settings, max_fitted_rules=1)
    assert rolerules.find(**settings, max_fitted_rules=1, overwrite=True).file.exists()
    assert (tmp_path / "fitted.edited.rules").read_text() == "mine"


def test_training_replaces_only_its_own_network(cli, tmp_path):
    (tmp_path / "data.txt").write_text("".join(f"a w{n}\tb\n" for n in range(20)))
    for name in ("net.json", "net.safetensors"):
        (tmp_path / name).write_text("mine")
    options = ["--train", tmp_path / "data.txt", "--steps", 1, "--overwrite"]
    for _ in range(2):
        cli("train-network", *options, "--out", tmp_path / "net.safetensors")
    assert [path.read_text() for path in tmp_path.glob("*.edited*")] == ["mine"] * 2
