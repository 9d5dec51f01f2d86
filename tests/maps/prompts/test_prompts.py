"""Templates, CausalGym's files and tables of pairs: what is drawn, and what is refused."""

import json
from collections import Counter
from random import Random

import networkx as nx
import pandas as pd
import pytest

from rolerules import RoleRulesError
from rolerules.maps.prompts.edits import validation_and_test_edits
from rolerules.maps.prompts.families import draw_families
from rolerules.maps.prompts.given import settle_variables
from rolerules.maps.prompts.pairs import Columns
from rolerules.maps.prompts.reading import read_prompts
from rolerules.maps.settings import MapSettings

GIFTS = """\
# template = "an old {try}"
template = "{first} and {second}\\n at the {place}{{s}}, {giver} gave to "
answers = [" Ann", " Bo"]

[slots]
first = ["Ann", "Bo", "Cy", "Di"]
second = "first"
place = ["", "car park", 7]
giver = ["{first}", "{second}"]
"""
GYM = {
    "templates": ["{opener}{the} {v.verb} {v.rest}"],
    "label": ["opener", "the"],
    "result_prepend_space": True,
    "labels": {"yes": ["they", "it"], "no": ["."]},
    "variables": {
        "opener": {"yes": ["If", "As"], "no": [""]},
        "the": {"yes": [" the"], "no": ["The"]},
        "v.verb": ["ate", "ran"],
        "v.rest": ["{food}", "far"],
    },
}
ROWS = [(" Hi, Ann and Bo.\nBo ", " Hi, Ann and Bo.\nCy "), ("# Cy saw Ann", "# Cy saw Di")]


@pytest.fixture
def written(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return str(tmp_path / name)

    return write


def words_of(prompt):
    return {part.slot: part.text for part in prompt.parts if part.slot}


def test_a_template_is_filled_and_edited_as_the_file_says(written):
    task, random = read_prompts(written("a.toml", GIFTS)), Random(0)
    places = set()
    for _ in range(100):
        old = words_of(prompt := task.draw(random, "train"))
        text = "{first} and {second}\n at the {place}{{s}}, {giver} gave to ".format(**old)
        assert prompt.text == text and old["first"] != old["second"]
        places.add(old["place"])
        for slot in task.lists:
            new = words_of(edited := task.edit(prompt, slot, random))
            follows = {"giver"} if old[slot] == old["giver"] else set()
            assert {name for name in old if old[name] != new[name]} == {slot} | follows
            assert new["giver"] in (new["first"], new["second"]) and new["first"] != new["second"]
            assert task.parse(prompt.text, edited.text) == (prompt, edited)
    assert places == {"", "car park", "7"}


def test_two_slots_that_use_up_a_list_swap_their_words():
    task = read_prompts({"template": "{a} {b}", "slots": {"a": ["x", "y"], "b": "a"}})
    prompt = task.draw(Random(0), "train")
    assert task.edit(prompt, "a", Random(0)).text == prompt.text[::-1]


def test_every_position_has_a_name_of_its_own():
    slots = {"last": ["x", "y"], "of": ["z", "w"]}
    templates = ["A {last} of {of} of {last}!", "The {last} of {of} of {last}!"]
    task = read_prompts({"template": templates, "slots": slots})
    names = [part.position for part in task.draw(Random(0), "train").parts]
    assert names == ["start", "last (slot)", "of (2)", "of", "of (3)", "last (2)", "!"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{place}", "{plaec}", "line 2: there is no slot 'plaec'. Did you mean 'place'"),
        ("{{s}}", "s}", "line 2: .*Single '}'"),
        ("{place}", "{place:>9}", "line 2: .*nothing else between the braces"),
        ("answers", "answer", "line 3: there is no key 'answer'. Did you mean 'answers'"),
        (', " Bo"]', "]", "line 3: there must be two answers"),
        ('= "first"', '= "frist"', "line 7: 'frist' is no slot with a list.*'first'"),
        ('"Ann", "Bo", "Cy", "Di"', '"Ann"', "line 6: 2 slots need different words"),
        (", 7]", ", 1.50]", "line 8: place holds 1.5, which is no text"),
        ('["", "car park", 7]', "[]", "line 8: place must be a list"),
        ('"{second}"]', '"{giver}"]', "line 9: giver is a copy of itself"),
        ('"{second}"]', '"{third}"]', "line 9: there is no slot 'third'"),
        ('"{second}"]', '"{second}"]\nprefix = "x"', "line 10: prefix must stand above"),
        ('"Di"]', '"Di]', "not valid TOML.*line 6"),
    ],
)
def test_a_mistake_is_named_with_its_line_before_any_model_loads(written, cli, old, new, message):
    path = written("a.toml", GIFTS.replace(old, new))
    error = cli("layers", "--network", "hf:no/such-model", "--prompts", path, status=2).err
    with pytest.raises(RoleRulesError, match=f"a.toml.*{message}") as raised:
        read_prompts(path)
    assert error == f"error: {raised.value}\n"


def test_a_causalgym_edit_changes_the_label_and_tied_variables_go_together(written):
    path = written("gym.json", json.dumps({"one": GYM, "two": GYM}, indent=1))
    task, random = read_prompts(f"{path}:two"), Random(0)
    assert task.answers == [" they", " it", " ."] and list(task.lists) == ["opener", "v.verb"]
    texts = Counter()
    for _ in range(200):
        prompt = task.draw(random, "train")
        texts[prompt.text] += 1
        assert (task.edit(prompt, "opener", random).text[0] == "T") != (prompt.text[0] == "T")
        assert task.correct_answers(prompt) == (
            [" ."] if prompt.text[0] == "T" else [" they", " it"]
        )
    settle_variables(task, MapSettings())
    assert "label(opener)" in task.given and "correct" not in task.given
    openers, rests = ("If the", "As the", "The"), ("ate {food}", "ran far")
    assert set(texts) == {f"{opener} {rest}" for opener in openers for rest in rests}
    assert task.slots["opener"].labels_by_value["If"] == {"yes"}
    for name, message in ((path, "name a task.* one and two"), (f"{path}:on", "Did you mean")):
        with pytest.raises(RoleRulesError, match=message):
            read_prompts(name)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", None])
@pytest.mark.parametrize("names", [("clean", "corrupted"), ("base", "source"), ("a", "b")])
def test_a_table_gives_exactly_its_text(tmp_path, suffix, names):
    given = frame = pd.DataFrame(ROWS, columns=names).assign(corrupted_hard="no", label=1)
    if suffix == "parquet":
        pytest.importorskip("pyarrow")
        frame.to_parquet(given := tmp_path / "a.parquet")
    elif suffix == "jsonl":
        frame.to_json(given := tmp_path / "a.jsonl", orient="records", lines=True)
    elif suffix:
        frame.to_csv(given := tmp_path / f"a.{suffix}", sep=",\t"[suffix == "tsv"], index=False)
    columns = names if names[0] == "a" else (None, None)
    task = read_prompts(given, "quotes" if suffix == "tsv" else None, Columns(*columns))
    assert task.rows == ROWS
    prompt, edited = task.first()
    assert (prompt.text, edited.text) == ROWS[0]
    assert words_of(prompt) == {"other1": "Ann", "other2": "Bo", "changed": "Bo"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("one,two\na,b\n", "line 1: the headings of two columns should be clean and corrupted"),
        ("clean,corrupted\na,b\nc,\n", "line 3: a prompt must be text"),
        ("clean,corrupted\na,a\n", "line 2: in every row, the prompts are the same"),
        ("clean,corrupted\n", "has no rows"),
    ],
)
def test_a_bad_table_is_refused(written, text, message):
    with pytest.raises(RoleRulesError, match=message):
        read_prompts(written("a.csv", text))


def drawn(task, sample=400, trials=40):
    """The validation edits, the test edits, and what is fitted beside them."""
    settings = MapSettings(trials=trials, sample=sample)
    validation, test = validation_and_test_edits(task, settings)
    return validation, test, draw_families(task, task.kinds, validation, test, settings)


def texts_of(fitted):
    return {prompt.text for family in fitted.families for prompt in family}


@pytest.mark.parametrize(
    ("others", "tested"), [({"b": "a", "c": "a"}, "all"), ({"b": ["x", "y"]}, "some"), ({}, "none")]
)
def test_a_test_edit_has_a_prompt_that_is_not_fitted_and_every_word_is(others, tested):
    slots = {"a": [f"w{n}" for n in range(20)], **others}
    task = read_prompts({"template": " ".join(f"{{{slot}}}" for slot in slots), "slots": slots})
    validation, test, fitted = drawn(task)
    assert not {edit.texts for edit in validation} & {edit.texts for edit in test}
    kept = [edit for edit in test if fitted.tests(edit)]
    assert all(edit.texts - texts_of(fitted) for edit in kept)
    assert {"all": kept == test, "some": 8 <= len(kept) < len(test), "none": not kept}[tested]
    if tested == "all":
        assert texts_of(fitted).isdisjoint(t for edit in validation + test for t in edit.texts)
    assert {text.split()[0] for text in texts_of(fitted)} == set(slots["a"])


def test_half_of_a_small_table_is_left_for_the_fit():
    task = read_prompts({"clean": [f"a {n}" for n in range(40)], "corrupted": ["a b"] * 40})
    validation, test, fitted = drawn(task)
    rows = {text for text in texts_of(fitted) if "\n" not in text}  # The rest measure new words.
    assert (len(validation), len(test), len(rows)) == (10, 10, 21)
    assert texts_of(fitted).isdisjoint(edit.prompt.text for edit in validation + test)
    assert all(map(fitted.tests, test))


def test_a_clean_prompt_with_several_corruptions_is_held_out_whole():
    rows = [(f"a {n}", f"a {n}{end}") for n in range(60) for end in "xy"]
    task = read_prompts(pd.DataFrame(rows, columns=["clean", "corrupted"]))
    validation, test, fitted = drawn(task, trials=10)
    assert len(texts_of(fitted)) > 60
    assert texts_of(fitted).isdisjoint(text for edit in validation + test for text in edit.texts)


def test_a_swap_that_two_slots_share_is_in_one_split_only():
    slots = {"a": ["x", "y"], "b": "a", "c": [*"mnopqr"]}
    validation, test, _ = drawn(read_prompts({"template": "{a} {b} {c}", "slots": slots}))
    one, other = ({edit.texts for edit in edits} for edits in (validation, test))
    assert one and other and not one & other


def test_every_word_of_a_template_is_fitted():
    slots = {"a": ["x", "y"], "b": [f"w{n}" for n in range(60)], "c": [*"mnopqrstuv"]}
    _, _, fitted = drawn(read_prompts({"template": "{a} {b} {c}", "slots": slots}), sample=80)
    assert {text.split()[1] for text in texts_of(fitted)} == set(slots["b"])


def test_every_word_of_a_long_list_is_linked_to_the_others_in_the_fit():
    words = [f"w{n}" for n in range(1500)]
    task = read_prompts({"template": "{a} {b}", "slots": {"a": words, "b": [*"xyz"]}})
    families = draw_families(task, task.kinds, [], [], MapSettings(sample=3 * len(words))).families
    links = nx.Graph()
    for family in families:
        nx.add_path(links, [words_of(prompt)["a"] for prompt in family])
    assert set(links) == set(words) and nx.is_connected(links)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"slots": {"a": [*range(10_001)]}}, "a can hold over 10,000 texts"),
        ({"slots": {"a": ["{b}{b}{b}{b}"], "b": [*range(1000)]}}, "a can hold over 10,000 texts"),
        ({"answers": [*range(10_001)]}, "over 10,000 answers"),
    ],
)
def test_what_is_past_a_limit_is_refused_at_once(keys, message):
    with pytest.raises(RoleRulesError, match=message):
        read_prompts({"template": "{a}", "slots": {"a": ["x", "y"]}} | keys)
