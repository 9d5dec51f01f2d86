"""Attributes, correct answers, and what a map says of whether the model does the task."""

from random import Random

import pytest
import wired
from mapping import mapped

from rolerules import RoleRulesError
from rolerules.maps.prompts.pairs import Columns
from rolerules.maps.prompts.reading import read_prompts

KEYS, LOOKUP = wired.case("keys")
ASKED = [
    {"text": "{a}", "own": "{x}", "other": "{y}"},
    {"text": "{b}", "own": "{y}", "other": "{x}"},
]


def lookup(correct):
    return {
        "template": LOOKUP["template"],
        "correct": correct,
        "slots": LOOKUP["slots"] | {"q": ASKED},
    }


def test_attributes_follow_their_value_through_every_edit(tmp_path):
    (tmp_path / "towns.csv").write_text("town,tongue,note\nRome,Italian,\nLyon,French,x\n")
    (tmp_path / "a.toml").write_text(
        'template = "{a} {a.tongue} {b} {q}"\ncorrect = " {q.tongue}"\n[slots]\n'
        'a = { file = "towns.csv", text = "town" }\nb = "a"\n'
        'q = [{ text = "{a}", tongue = "{a.tongue}" }, { text = "{b}", tongue = "{b.tongue}" }]'
    )
    task, random = read_prompts(tmp_path / "a.toml"), Random(0)
    tongues = {"Rome": "Italian", "Lyon": "French"}
    assert sorted(task.answers) == [" French", " Italian"]
    assert [kind.name for kind in task.kinds] == ["a", "b", "q", "a<>b"]
    for kind in task.kinds * 5:
        prompt = kind.make(task.draw(random, "train"), random)
        a, tongue, b, q = prompt.text.split()
        assert (tongue, task.correct_answers(prompt)) == (tongues[a], [f" {tongues[q]}"]) and a != b


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"correct": " {q.owm}"}, "no slot 'q.owm'. Did you mean 'q.own'"),
        ({"correct": 3}, "correct must be text"),
        ({"answers": [" c0", " c1"]}, "which is not among the answers"),
        ({"slots": LOOKUP["slots"] | {"q": [ASKED[0], "{b}"]}}, "every value of q needs 'own'"),
        ({"slots": LOOKUP["slots"] | {"q": {"file": "a.csv"}}}, 'text = "COLUMN"'),
    ],
)
def test_a_mistake_is_named(tmp_path, keys, message):
    with pytest.raises(RoleRulesError, match=message):
        mapped(tmp_path, KEYS, prompts=lookup(" {q.own}") | keys)


@pytest.mark.parametrize(
    ("correct", "accuracy", "said"),
    [
        (" {q.own}", 1, "right, against 50% for a random answer from the prompt. {"),
        (" {q.other}", 0, "below chance, so the map describes what it does instead"),
        (" {x}", 0.5, "near chance, so the map describes what it does instead"),
    ],
)
def test_the_finding_opens_with_accuracy_beside_chance(tmp_path, correct, accuracy, said):
    found = mapped(tmp_path, KEYS, prompts=lookup(correct), layers=[2])
    assert found.behaviour.accuracy == pytest.approx(accuracy, abs=0.08)
    assert found.finding.startswith("The model gets") and said in found.finding


def test_only_what_it_gets_right_is_mapped(tmp_path):
    """It is right only if the first name is asked, so no edit of {q} is left."""
    found = mapped(tmp_path, KEYS, prompts=lookup(" {x}"), only_correct=True, layers=[1, 2])
    assert "q" not in found.measured.moved and found.site(2, "last").formula == "word(x)"
    with pytest.raises(RoleRulesError, match="too few prompts right"):
        mapped(tmp_path / "none", KEYS, prompts=lookup(" {q.other}"), only_correct=True)
    with pytest.raises(RoleRulesError, match="needs the correct answers"):
        mapped(tmp_path / "none", KEYS, prompts=LOOKUP, only_correct=True)


def test_a_function_gives_the_correct_answers_and_its_code_is_not_stored(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(
        "def right(w):\n    return ' ' + w['x' if w['q'] == w['a'] else 'y']  # secret\n"
        "def number(w):\n    return 3\n"
        "def failing(w):\n    return w['z']\n"
    )
    options = {"prompts": {**LOOKUP, "answers": None}, "layers": [2]}
    found = mapped(tmp_path / "map", KEYS, correct=f"{file}:right", **options)
    assert found.behaviour.accuracy == 1 and found.answers == LOOKUP["answers"]
    assert not any(b"secret" in f.read_bytes() for f in (tmp_path / "map").glob("*.*"))
    for function, message in (
        (f"{file}:number", "must give text"),
        (f"{file}:failing", r"KeyError: 'z' \(at .*mine.py"),
        (lambda words: " " + words["x"], "holds a finished map"),
    ):
        with pytest.raises(RoleRulesError, match=message):
            mapped(tmp_path / "map", KEYS, correct=function, **options)


def test_one_answer_nearly_always_is_said_first(tmp_path):
    def stubborn(word, key):
        return {"output": 0.5 * wired.earlier(word, 1) + wired.earlier(word, 2)}

    network = wired.WiredForCausalLM([stubborn], 0).eval(), wired.tokenizer()
    found = mapped(tmp_path, network, prompts=wired.task("c3 {a} is", a=wired.CITIES))
    assert found.finding.startswith('The model\'s likeliest answer is " c3" for 100% of 8 prompts')


@pytest.mark.parametrize("edited", ["patch_answer", "corrupted_answer", "mine"])
def test_a_tables_answers_are_read_as_text(tmp_path, edited):
    rows = [f"say {a} c0 c1 is,say {b} c0 c1 is, {a}, {b}" for a, b in [("c2", "c3"), ("c4", "c5")]]
    rows += [f"say c6 {c} c1 is,say c7 {c} c1 is, c6, c7" for c in wired.NAMES]
    rows.append("say c2 c0 c1 is,say c4 c0 c1 is, c2, c4")  # Both prompts are in other rows too.
    (tmp_path / "a.csv").write_text("\n".join([f"clean,corrupted,clean_answer,{edited}", *rows]))
    named = {"edited_answer_column": "mine"} if edited == "mine" else {}
    found = mapped(tmp_path / "map", wired.case("order")[0], prompts=tmp_path / "a.csv", **named)
    assert found.answers == [f" c{n}" for n in range(2, 8)]
    assert (found.behaviour.accuracy, found.behaviour.chance) == (1, 0.5)
    assert "of 20 prompts right" in found.finding and "its row's two answers" in found.finding


def test_headings_may_be_written_as_words(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Clean,Corrupted,Clean Answer,Corrupted-Answer,Clean Number,Corrupted Number\n"
        "The dog,The dogs, is, are,one,many\n"
    )
    task = read_prompts(tmp_path / "a.csv")
    assert task.answers == [" is", " are"]
    assert [task.own_variables()["Number"](prompt) for prompt in task.first()] == ["one", "many"]


def test_a_fault_in_the_headings_is_on_their_line(tmp_path):
    (tmp_path / "a.csv").write_text("My Prompt,My-Edit\nThe dog,The dogs\n")
    with pytest.raises(RoleRulesError, match="line 1: the headings of two columns"):
        read_prompts(tmp_path / "a.csv")
    task = read_prompts(tmp_path / "a.csv", None, Columns("my_prompt", "my edit", None, None))
    assert [prompt.text for prompt in task.first()] == ["The dog", "The dogs"]


def test_a_number_is_an_answers_text_and_an_empty_one_is_refused():
    table = {"base": ["1+1=", "2+2="], "source": ["1+2=", "2+3="], "x": [2, 4], "y": [3, 5]}
    assert read_prompts(table, None, Columns(None, None, "x", "y")).answers == [*"2345"]
    with pytest.raises(RoleRulesError, match="row 2: an answer must be text"):
        read_prompts(table | {"y": ["3", ""]}, None, Columns(None, None, "x", "y"))
