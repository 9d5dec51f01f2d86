"""The explorer and `surgery` say truly whether a trial worked, or why they cannot tell."""

import pytest
from common import PLANTED, ROOT

import rolerules
from rolerules.explore.explorer import Explorer, Request

FAILED = "failed: it does not give the correct output."
WORKED = "worked: it gives the correct output."
BEFORE, AFTER = "big cat on cat", "007 cat on cat"  # The toy run has seen neither.
TERMS = ("007 =1+1 on cat", "big =1+1 on cat", BEFORE, AFTER)


def surgery(explorer, before, after, **more):
    return explorer.analyse(Request(origin=before, input=after, **more))["edit"]["said"]


def analogy(explorer, *terms, **more):
    return explorer.analogy(Request(terms=list(terms), **more))["said"]


def test_the_default_run_tells_a_failed_surgery_from_one_that_worked(cli):
    folder, start = ROOT / "reports/scan", "walk right thrice and walk"
    explorer = Explorer(rolerules.Run(folder))
    assert surgery(explorer, start, "look right thrice and walk") == f"Surgery {FAILED}"
    assert surgery(explorer, start, "walk left thrice and walk") == f"Surgery {WORKED}"
    assert "shows nothing" in surgery(explorer, "walk and walk", "walk after walk")
    assert "holds for d = “walk left twice”" in analogy(explorer, "jump twice", "jump", "walk left")
    steps = ("--swap", "@1=look", "--to", "walk left thrice and walk", "--to", start)
    *chain, remark = cli("surgery", folder, start, *steps).out.splitlines()
    marks = [line.split()[-1] for line in chain if "→" in line]
    assert marks == ["(correct)", "(WRONG)", "(correct)", "(correct)"]
    assert remark.startswith("Step 3 shows nothing here")


def test_a_scheme_is_not_blamed_for_the_networks_own_mistake(toy_run, cli, tmp_path):
    code = tmp_path / "other.py"
    code.write_text(f"def task(w):\n    return ['x'] if w == {AFTER.split()} else w[::-1]\n")
    named = {"network": f"{PLANTED}:network", "interpreter": f"{code}:task"}
    explorer = Explorer(rolerules.Run(toy_run.path, **named))
    same = "gives the same wrong output as the network."
    assert surgery(explorer, BEFORE, AFTER) == f"Surgery {same}"
    assert same in analogy(explorer, *TERMS)
    flags = (f"--{name}={value}" for name, value in named.items())
    out = cli("surgery", toy_run.path, BEFORE, "--to", AFTER, *flags).out
    assert out.endswith(f"Step 1 {same} The network itself gets its input wrong.\n")
    assert "(the network's own mistake)" in out and "WRONG" not in out


def test_without_an_interpreter_nothing_is_called_correct(toy_run):
    explorer = Explorer(rolerules.Run(toy_run.path, network=f"{PLANTED}:network"))
    own = "gives the network's own output."
    assert surgery(explorer, BEFORE, AFTER) == f"Surgery worked: it {own}"
    assert explorer.analyse(Request(input=AFTER))["said"] == (
        f"Substitution worked: it {own} No correct output is known for this input."
    )
    assert f"{own} No correct output" in analogy(explorer, *TERMS)
    note = explorer.start(Request())["scores_note"]
    assert "sum decodes to the correct output" in note and "own output for the new" in note


def test_what_cannot_be_tested_is_said_with_its_cause(toy_run):
    explorer = Explorer(rolerules.Run(toy_run.path))
    no_network = "cannot be tested, because the page was started without --network."
    not_stored = f"cannot be tested, because the run has no encoding of “{BEFORE}”."
    assert surgery(explorer, "red cat", "blå cat") == f"Surgery {no_network}"
    assert surgery(explorer, BEFORE, AFTER) == f"Surgery {not_stored}"
    assert no_network in analogy(explorer, "red cat", "cat", "=1+1", "red =1+1")
    assert not_stored in analogy(explorer, "red cat", BEFORE, "=1+1")
    assert explorer.start(Request())["scores_note"] == ""


@pytest.fixture(scope="module")
def explorer(toy_run):
    return Explorer(toy_run)


@pytest.mark.parametrize(
    ("terms", "scheme", "result", "prediction"),
    [
        (["red cat", "cat", "=1+1"], "fitted.rules", "holds for d = “red =1+1”:", "so it predicts"),
        (["red cat", "cat", "=1+1", "red =1+1"], "LTR", "c gives the correct", "does not predict"),
        (["cat", "cat", "red cat"], "fitted.rules", "a or c alone", "so it predicts"),
        (["red cat", "big cat", "=1+1"], "fitted.rules", "found no d", "are left over"),
        (
            ["cat on =1+1", "cat", "cat", "=1+1 on cat"],
            "BOW",
            "The analogy fails",
            "so it predicts",
        ),
    ],
)
def test_an_analogys_result_and_its_prediction_are_apart(
    explorer, terms, scheme, result, prediction
):
    said = analogy(explorer, *terms, scheme=scheme)
    assert result in said and prediction in said


def test_a_scheme_that_cannot_work_fails(explorer):
    before, after = "cat on =1+1", "=1+1 on cat"
    assert surgery(explorer, before, after, scheme="BOW") == f"Surgery {FAILED}"
    said = {explorer.analyse(Request(input=w, scheme="BOW"))["said"] for w in (before, after)}
    assert f"Substitution {FAILED}" in said


def test_surgery_that_would_move_the_states_cannot_be_tested(both_ways):
    said = surgery(Explorer(both_ways[0]), "big cat", "cat")
    assert said.startswith("Surgery cannot be tested") and "each state in its place" in said
