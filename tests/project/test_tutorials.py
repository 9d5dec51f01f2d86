"""Follow each tutorial in an empty folder, and check what it tells its reader to expect."""

import json
import runpy
from pathlib import Path

import nbformat
import pytest
import torch
import transformers as hf
from common import ROOT
from mapping import hooked
from nbclient import NotebookClient
from pages import blocks, run_shell


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def page(name, patterns, **quicker):
        for language, block in blocks(name):
            if language == "sh":
                run_shell(cli, block, patterns, **quicker)
            elif block.startswith(("# ", "// ")):
                Path(block.split()[1]).write_text(block, encoding="utf-8")

    return page


def summary_of(folder):
    return json.loads(Path(folder, "summary.json").read_text(encoding="utf-8"))


def test_your_own_network(follow, usual_trials):
    patterns = {
        "check-grammar": r"Parsed: ([\d,]+) of \1 .* Word classes: .*DIGIT: 1 2 3 .* Features",
        "run": r"The network binds each word to .*position.* Verdict: .* sums/report\.html",
        "explain": r"\[bracket \( 1 - 3 \)\]\] 2 role \S+ .* 3 role \S+",
        "surgery": r"f\[7\]\S+ − f\[1\]\S+ → \+2 -7 \+3 ",
        # The brackets add over ten points of surgery, and a random factor adds under ten.
        "fit": r"× depth.* \+\d\d\.\d \[[^]]*\] × a random factor .* [+-]\d\.\d \[[^]]*\] Gains",
    }
    follow("tutorial.md", patterns, run=("--max-fitted-rules", 2, "--jobs", 1))
    summary = summary_of("sums")
    assert summary["data"]["own_accuracy"] > 0.99
    assert summary["data"]["hidden"] == ["DIGIT"]
    assert 'depth(bracket,"-")' in Path("sums/fitted.rules").read_text(encoding="utf-8")
    by_name = {row["name"]: row["substitution"] for row in summary["comparison"]}
    assert by_name["fitted.rules"] > by_name["LTR"] + 0.2


@pytest.mark.downloads
def test_find_a_mechanism(follow):
    """At one layer, with fewer edits. The change must do what the page says, under a plain hook."""
    patterns = {
        "layers": r"\^city1 .* last token holds .*city2.* goes with the word that .asked. repeats"
    }
    follow("transformers.md", patterns, layers=("--layers", 11, "--trials", 20))
    steer = runpy.run_path("steer.py")
    assert steer["site"].recovered > 0.8 > 0.3 > steer["site"].random
    name = "openai-community/gpt2"
    model, tokenizer = (
        hf.AutoModelForCausalLM.from_pretrained(name),
        hf.AutoTokenizer.from_pretrained(name),
    )
    ids = tokenizer.encode(steer["prompt"])
    rome, berlin = tokenizer.encode(" Rome Berlin")
    before, after = (
        hooked(model, ids, 11, len(ids) - 1, change)[0][-1]
        for change in (0, torch.tensor(steer["change"][0]))
    )
    assert before[rome] > before[berlin] and after[rome] < after[berlin]


@pytest.mark.downloads
def test_a_hypothesis(follow):
    """Number recovers about 95%, and spelling about 0%."""
    patterns = {
        "layers": r"group\(subject\)",
        "fit": r"Yours: (label\(subject\) 1 9\d%|ends_in_s 1 -?\d% .* It is worse)",
    }
    follow("hypothesis.md", patterns)


@pytest.mark.downloads
def test_whether_it_holds_elsewhere(cli, tmp_path, monkeypatch):
    """At one layer, and with only the first model."""
    monkeypatch.chdir(tmp_path)
    patterns = {
        "layers": "holds the group .* A program of",
        "audit": r"In the map .* subject 2 \d+ [89]\d% .* group\(subject\)",
        "sweep": r"2 of 2, at .* study/report\.html",
    }
    for language, block in blocks("elsewhere.md"):
        if language == "sh":
            run_shell(cli, block, patterns, layers=("--layers", 2), sweep=("--workers", 1))
        else:
            quick = block.replace("[grid]", "layers = [2]\n[grid]")
            text = quick.replace(', "hf:distilbert/distilgpt2"', "")
            Path(block.split()[1]).write_text(text, encoding="utf-8")


def test_word_by_word(follow):
    patterns = {"layers": r'open.* bound anew at the word after "after".* output in (9[5-9]|100)\.'}
    follow("reading.md", patterns, layers=("--max-fitted-rules", 2, "--budget", 20000))


@pytest.mark.downloads
def test_one_layer_in_depth(follow):
    """With fewer sentences and rows than it says."""
    patterns = {
        "run": r"Each token is the host.* Verdict: .* towns/report\.html",
        "explain": r"The state at word 1, I: I role \S+ .* The state at word 13, of: I role",
    }
    quicker = ("--sample", 50, "--budget", 500, "--max-fitted-rules", 1)
    follow("patching.md", patterns, run=quicker)
    summary = summary_of("towns")
    assert summary["data"]["own_accuracy"] > 0.5
    assert summary["data"]["hosts"]["causal"] and summary["audit"]["site_is_used"]


def test_roles_or_encodings_that_you_have(follow):
    patterns = {
        "induce": "3 rules.*Proved minimal",
        "verify": r"exact match 100\.00%",
        "explain": "red role agent .* cat role agent",
        "run": "where its phrase stands.* There is structure beyond bag-of-words",
        "diff": r"agree on 100\.00% of the words",
    }
    follow("existing.md", patterns, induce=("--effort", 0.05), run=("--jobs", 1))
    assert summary_of("vectors")["audit"]["verdict"] == "no causal claim"


def test_the_notebook(tmp_path):
    """With fewer inputs and trials than it says."""
    notebook = nbformat.read(ROOT / "docs/tour.ipynb", as_version=4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code)
    assert code[0].metadata.tags == ["parameters"]
    code[0].source += "\ncount = 200\nsettings.update(budget=2000, max_fitted_rules=1)"
    NotebookClient(notebook, timeout=300).execute(cwd=tmp_path)
    printed = "".join(output.get("text", "") for cell in code for output in cell.outputs)
    assert "The network binds each word to" in printed and "Verdict: " in printed
    assert "jump thrice after walk left -> I_TURN_LEFT I_WALK I_JUMP I_JUMP I_JUMP\n" in printed
