"""BLiMP's and SyntaxGym's own layouts, lists from files, and templates that lack a slot."""

import json
from random import Random

import pytest

from rolerules import RoleRulesError
from rolerules.maps.prompts.reading import read_prompts


def one_prefix(prefix, good, bad):
    return {"one_prefix_prefix": prefix, "one_prefix_word_good": good, "one_prefix_word_bad": bad}


def written(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_blimps_two_prefixes_are_a_pair(tmp_path):
    row = {"two_prefix_prefix_good": "Owls", "two_prefix_prefix_bad": "An owl", "pairID": "0"}
    assert read_prompts(written(tmp_path / "b.jsonl", [row])).rows == [("Owls", "An owl")]


def test_blimps_rows_with_one_prefix_are_paired_by_their_words(tmp_path, caplog):
    rows = [
        ("Ann saw", "herself", "himself"),
        ("Cy is", "a", "an"),
        ("Bo hid", "himself", "herself"),
    ]
    task = read_prompts(written(tmp_path / "b.jsonl", [one_prefix(*row) for row in rows]))
    assert task.rows == [("Ann saw", "Bo hid")] and "left out 1 row" in caplog.text
    assert [task.correct_answers(p) for p in task.first()] == [[" herself"], [" himself"]]
    with pytest.raises(RoleRulesError, match="no two rows have opposite"):
        read_prompts(written(tmp_path / "b.jsonl", [one_prefix(*rows[0])]))


def suite(formula):
    conditions = {"ss": "owl is", "sp": "owl are", "pp": "owls are", "ps": "owls is"}
    regions = {name: ["The", *text.split(), "here"] for name, text in conditions.items()}
    item = [
        {
            "condition_name": name,
            "regions": [{"region_number": n, "content": c} for n, c in enumerate(texts, start=1)],
        }
        for name, texts in regions.items()
    ]
    return {
        "predictions": [{"type": "formula", "formula": formula}],
        "items": [{"conditions": item}],
    }


def test_a_suite_of_syntaxgym_is_cut_before_the_predicted_region(tmp_path):
    both = suite("((3;%ss%) < (3;%sp%)) & ((3;%ps%) > (3;%pp%))")
    task = read_prompts(written(tmp_path / "s.json", [both]))
    assert task.rows == [("The owl", "The owls")]
    assert [task.correct_answers(p) for p in task.first()] == [[" is"], [" are"]]
    assert read_prompts(suite("(3;%ss%) < (3;%ps%)")).answers is None
    for document, cause in (
        (suite("(*;%ss%) < (*;%sp%)"), "no prediction names a region"),
        (suite("(1;%ss%) < (1;%sp%)"), "differ before region 1"),
        (both | {"items": [{}]}, "items.0.conditions"),
    ):
        with pytest.raises(RoleRulesError, match=cause):
            read_prompts(document)


def test_a_template_may_lack_a_slot_and_a_list_may_be_a_file(tmp_path):
    (tmp_path / "names.json").write_text('["Ann", "Bo"]')
    (tmp_path / "p.toml").write_text(
        'template = ["{a} ran", "At the {place}, {a} ran"]\n[slots]\n'
        'a = { file = "names.json" }\nplace.wet = ["sea"]\nplace.dry = ["hill"]\n'
    )
    task, random = read_prompts(tmp_path / "p.toml"), Random(0)
    prompts = {task.draw(random, "train") for _ in range(99)}
    assert {p.text for p in prompts if "place" not in p.words} == {"Ann ran", "Bo ran"}
    assert all((task.edit(p, "place", random) is None) == (p.layout == 0) for p in prompts)
    assert {task.own_variables()["label(place)"](p) for p in prompts} == {"", "wet", "dry"}


def test_spaces_around_a_records_headings_are_ignored(tmp_path):
    (tmp_path / "r.csv").write_text("land , city \nPeru,Lima\nChad,Sarh\n")
    slots = {"c": {"file": str(tmp_path / "r.csv"), "text": "land"}}
    task = read_prompts({"template": "{c} has", "correct": " {c.city}", "slots": slots})
    assert task.answers == [" Lima", " Sarh"]


def test_a_table_with_spaces_after_its_commas_keeps_those_in_quotes(tmp_path):
    (tmp_path / "p.csv").write_text(
        'clean, corrupted, clean_answer, corrupted_answer\nThe owl,   The owls, " is", " are"\n'
    )
    task = read_prompts(tmp_path / "p.csv")
    assert (task.rows, task.answers) == ([("The owl", "The owls")], [" is", " are"])
