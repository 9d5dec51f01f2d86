"""Run what the docs show."""

import json
import re
import runpy
import shlex
import subprocess
import sys

import pytest
from conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S)


def run_shell(cli, block):
    for line in block.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line)
        if program == "python":
            with open(arguments[-1], "w") as out:
                subprocess.run([sys.executable, arguments[0]], stdout=out, check=True)
        else:
            assert cli(*arguments).out


def test_tutorial(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, block in blocks("tutorial.md"):
        if language == "sh":
            run_shell(cli, block)
        else:
            (tmp_path / block.split()[1]).write_text(block)
    summary = json.loads((tmp_path / "sums/summary.json").read_text(encoding="utf-8"))
    assert summary["data"]["own_accuracy"] > 0.99
    assert summary["data"]["hidden"] == ["DIGIT"]
    by_name = {row["name"]: row["substitution"] for row in summary["table1"]}
    assert by_name["fitted.rules"] > by_name["LTR"] + 0.2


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
            assert "role 30" in cli("explain", example, "walk and run").out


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
