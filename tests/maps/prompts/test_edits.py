"""The kinds of edit, and how they are spread."""

from collections import Counter

import pytest

from rolerules.maps.prompts.edits import validation_and_test_edits
from rolerules.maps.prompts.reading import read_prompts
from rolerules.maps.settings import MapSettings

LIST = {"a": [*"klmnopqrst"], "b": "a", "c": "a", "d": "a", "q": ["{a}", "{b}", "{c}"]}


def edits_of(template, slots, seed=0):
    task = read_prompts({"template": template, "slots": slots})
    by_kind = {}
    for edit in validation_and_test_edits(task, MapSettings(seed=seed))[0]:
        by_kind.setdefault(edit.kind, []).append(edit)
    return by_kind


@pytest.mark.parametrize("seed", range(3))
def test_each_kind_is_spread_evenly_over_a_copys_choices(seed):
    for kind, edits in edits_of("{a} {b} {c} {d} {q}", LIST, seed).items():
        counts = Counter(edit.prompt.origin["q"] for edit in edits)
        # A copy cannot keep its word if that goes to {d}.
        assert len(counts) == (2 if kind.endswith("<>d") else 3)
        assert max(counts.values()) - min(counts.values()) <= 1


def test_in_an_exchange_a_copy_keeps_its_word_and_otherwise_it_follows():
    by_kind = edits_of("{a} {b} {c} {d} {q}", LIST)
    assert len(by_kind) == 5 + 6
    for edit in by_kind["a<>b"]:
        old, new = edit.prompt.words, edit.edited.words
        assert new == old | {"a": old["b"], "b": old["a"]}
    assert all(e.edited.words["q"] in e.edited.text.split()[:3] for e in by_kind["a"])


def test_slots_with_equal_lists_are_exchanged_and_of_many_only_neighbours():
    assert "a<>b" in edits_of("{a} + {b}", {"a": [*"12345"], "b": [*"54321"]})
    slots = {"a": [*"klmnopqrst"], **dict.fromkeys("bcde", "a")}
    exchanges = [kind for kind in edits_of("{a} {b} {c} {d} {e}", slots) if "<>" in kind]
    assert exchanges == ["a<>b", "b<>c", "c<>d", "d<>e"]


def test_an_edit_of_the_template_keeps_the_words():
    edits = edits_of(["x {a} {b}", "{b} y {a}"], {"a": [*"klmnop"], "b": [*"123"]})["(template)"]
    assert all(
        e.prompt.words == e.edited.words and e.prompt.layout != e.edited.layout for e in edits
    )
