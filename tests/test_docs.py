"""Run what the docs show."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S)


def run_shell(cli, block, **quicker):
    """Returns what each command printed. `quicker` has more options for some commands."""
    printed = {}
    for line in block.replace("\\\n", " ").splitlines():
        program, command, *arguments = shlex.split(line)
        if program == "python":
            script = line.removeprefix("python ")
            subprocess.run(f"{shlex.quote(sys.executable)} {script}", shell=True, check=True)
        else:
            printed[command] = cli(command, *arguments, *quicker.get(command, ())).out
            assert printed[command]
    return printed


@pytest.mark.parametrize("page", ["commands.md", "rules.md", "python.md"])
def test_examples_on_the_committed_run(cli, tmp_path, monkeypatch, page):
    monkeypatch.chdir(ROOT)
    for language, block in blocks(page):
        example = tmp_path / "example"
        example.write_text(block, encoding="utf-8")
        if language == "sh":
            run_shell(cli, block)
        elif language == "python":
            assert "rules" in runpy.run_path(example)
        else:
            assert re.search("role (30|none·none)", cli("explain", example, "walk and run").out)


USE_THE_ADDITIONS = """
import json, rolerules, runpy
run = rolerules.run(
    grammar="letters", network="counts:a,b,c,d", out="run",
    restarts=1, role_steps=5, max_rules=1, max_fitted_rules=2,
)
inputs = ["a b a", "a b c", "b b", "c d", "d a a d", "c a b"]
roles = ["2 1 2", "1 1 1", "2 2", "1 1", "2 2 2 2", "1 1 1"]
rules = rolerules.induce(inputs, roles, "letters").rules
open("exported.py", "w").write(rolerules.export(rules, "python"))
open("pairs.slots", "w").write("x y\\nz w\\n")
slotted = rolerules.induce(["x z", "y w"], ["1 2", "1 2"], "pairs.slots").rules
open("slotted.rules", "w").write(rolerules.export(slotted))
print(json.dumps({
    "slotted": rolerules.load_rules("slotted.rules").assign(["y z"]).rows(),
    "lengths": json.load(open("run/summary.json"))["lengths"]["inputs"],
    "test inputs": run.summary.data.sizes["test"],
    "fit": run.table1.loc["BOW", "r2"],
    "features": rolerules.export(rules, "features"),
    "english": rolerules.export(rules, "english"),
    "roles": runpy.run_path("exported.py")["assign"]("c b c"),
}))
"""


def test_each_addition_takes_one_file(tmp_path):
    package = shutil.copytree(ROOT / "extract", tmp_path / "rolerules")
    assert len(blocks("code.md")) == 8
    for language, block in blocks("code.md"):
        name, *lines = block.splitlines()
        path = package / name.removeprefix("# extract/")
        if language == "python":
            assert not path.exists()
            path.write_text(block, encoding="utf-8")
            continue
        assert sum(line.startswith("+") for line in lines) == 1
        old, new = ("\n".join(x[1:] for x in lines if x[0] != other) for other in "+-")
        source = path.read_text(encoding="utf-8")
        assert source.count(old) == 1
        path.write_text(source.replace(old, new), encoding="utf-8")
    command = [sys.executable, "-c", USE_THE_ADDITIONS]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    found = json.loads(done.stdout)
    assert sum(found["lengths"].values()) == found["test inputs"]
    assert found["fit"] > 0.999
    assert found["features"] == "copies\n" and "its role is its copies" in found["english"]
    assert found["roles"] == ["2", "1", "2"] and found["slotted"] == [["1", "2"]]


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
                assert anchor in {
                    re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
                }
