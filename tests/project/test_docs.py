"""Run what the docs show."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from common import ROOT
from pages import blocks, one_line, run_shell

import rolerules
from rolerules.runs.report.terminal import run_text

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", ["commands.md", "rules.md"])
def test_commands_on_the_committed_run(cli, monkeypatch, page):
    monkeypatch.chdir(ROOT)
    patterns = {
        "explain": r"\[clause jump around left\] after .* jump role \d+ rule \d+ If ",
        "fit": r"position 9 0\.5\d+ .* × slot\(clause\) 30 0\.8\d+ .* × a random factor",
        "surgery": r"→ (I_TURN_RIGHT I_JUMP ){4}\(correct\)$",
        "equation": r"^e\(jump thrice\) = e\(jump twice\) \+ W\(f\[thrice\]\S+ − f\[twice\]\S+\)$",
        "diff": r"agree on [\d.]+% of the words and [\d.]+% of 20,910 inputs",
    }
    [commands] = [block for language, block in blocks(page) if language == "sh"]
    run_shell(cli, commands, patterns)


def test_rules_files_give_the_roles_that_the_page_says(cli, tmp_path):
    formula, outline = [text for _, text in blocks("rules.md") if text.startswith("rolerules 2")]
    for text, words, roles in (
        (formula, "jump around left and run", "first·around " * 3 + "none·none second·none"),
        (outline, "walk left twice after run", "11 11 8 none 1"),
        (outline, "walk and run", "1 30 1"),
    ):
        (tmp_path / "example").write_text(text, encoding="utf-8")
        printed = cli("explain", tmp_path / "example", words).out
        assert re.findall(r"^\w+ +role (\S+)", printed, re.M) == roles.split()


def test_python_on_the_committed_run(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    [(_, program)] = blocks("python.md")
    exec(program, {})
    finding, output = capsys.readouterr().out.splitlines()
    assert finding.startswith("The network binds each word to") and output == "I_JUMP I_JUMP I_JUMP"


def test_the_readme_quotes_what_the_committed_run_printed():
    summary = rolerules.Run(ROOT / "reports/scan").summary
    [quoted] = [block for language, block in blocks("../README.md") if language == "text"]
    assert one_line(quoted) in one_line(run_text(summary, ROOT))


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
    "fit": run.comparison.loc["BOW", "r2"],
    "features": rolerules.export(rules, "features"),
    "english": rolerules.export(rules, "english"),
    "roles": runpy.run_path("exported.py")["assign"]("c b c"),
}))
"""


def test_each_addition_takes_one_file(tmp_path):
    package = shutil.copytree(ROOT / "extract", tmp_path / "rolerules")
    recipes = [
        (language, block) for language, block in blocks("extending.md") if language != "text"
    ]
    assert len(recipes) == 7
    for language, block in recipes:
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
