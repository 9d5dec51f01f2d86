"""Switching a factor in the explorer's editor changes the rules, and loses nothing typed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rolerules
from rolerules.explore.explorer import Explorer, Request
from rolerules.explore.switching import Switchboard, has_switches
from rolerules.runs.schemes.reading import parse_rules

TYPED = """rolerules 2  # The heading's.
# Above.
factor length for NOUN  # Few.
  short: 1, 2  # Groups.
  # Between.
role first if position = 1
  formula: 3
factor word
  "#sums": "=1+1"

  formula class×length + word * length + position  # It is "#1".
# Below."""
FEATURES = ["class", "length", "word", "position"]
LONG = "factor length\n  long: 7\n"


def switched(task, text, *on):
    return Switchboard(text, task).switched(on)


def products(formula):
    return {frozenset(formula.factors[n] for n in term) for term in formula.terms}


@given(st.lists(st.tuples(st.sets(st.sampled_from(FEATURES)), st.integers(0, 12)), max_size=5))
def test_any_switches_and_edits_lead_back_to_what_was_typed(toy, steps):
    whole, text, notes = parse_rules(TYPED, task=toy), TYPED, []
    for on, row in steps:
        text = switched(toy, text, *sorted(on))
        rules, expected = parse_rules(text, task=toy), whole.formula
        for feature in set(FEATURES) - on:
            expected = expected.without(expected.features.index(feature))
        assert products(rules.formula) == products(expected) if on else rules.formula is None
        assert rules.conditional == whole.conditional and has_switches(rules)
        assert set(Switchboard(text, toy).features) == set(FEATURES)
        rows = text.split("\n")
        notes.append(f"# Note {len(notes)}.")
        text = "\n".join([*rows[:row], notes[-1], *rows[row:]])
    rows = switched(toy, text, *FEATURES).split("\n")
    assert [row for row in rows if row not in notes] == TYPED.split("\n")
    assert set(notes) <= set(rows)


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        ("long: 7", "longer: 6", "factor length\n  longer: 6\nformula length + class"),
        ("+ class", "+ class # Why?", f"{LONG}# Why?\nformula length + class"),
        ("# off: formula length + class\n", "", f"{LONG}formula class * length"),
        (
            "\nformula class",
            "\nformula word",
            f"{LONG}# off: formula length + class\nformula word * length",
        ),
        ("length + class", "lenght", f"{LONG}# off: formula lenght\nformula class * length"),
    ],
)
def test_an_edit_while_a_factor_is_off_is_kept(toy, old, new, result):
    text = switched(toy, f"rolerules 2\n{LONG}formula length + class", "class").replace(old, new)
    on = Switchboard(text, toy).on
    assert switched(toy, text, *on, "length") == f"rolerules 2\n{result}"


def test_a_factor_that_was_described_anew_comes_back_as_the_new_one(toy):
    text = switched(toy, f"rolerules 2\n{LONG}formula length")
    text = text.replace("role any otherwise", "factor length\n  one: 1\nformula length")
    text = switched(toy, switched(toy, text), "length")
    assert parse_rules(text, task=toy).formula.factors[0].groups == (("one", (1,)),)
    assert "long: 7" in text


def test_the_comments_of_the_file_and_a_default_of_the_users_own_are_kept(run_copy):
    (run_copy / "fitted.rules").write_text(TYPED, encoding="utf-8")
    explorer = Explorer(rolerules.Run(run_copy))
    saved = explorer.file(Request(factors=["class"]))["text"]
    assert all(row.removeprefix("rolerules 2  ") in saved for row in TYPED.split("\n")[:9])
    assert parse_rules(saved).formula.features == ["class"]
    mine = "rolerules 2\nrole {class} otherwise"
    answer = explorer.score(Request(rules=mine, factors=["length"]))
    assert answer["text"] == mine and not answer["factors"]
