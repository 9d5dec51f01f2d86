"""Programs, for models that are wired by hand."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import pytest
import tiny
import torch
import wired
from browsing import SCRIPT
from mapping import hooked, mapped

from rolerules import Layers, RoleRulesError
from rolerules.maps.program.definition import Definition, Expression, Step
from rolerules.maps.program.runtime import CausalModel, Reader, combined
from rolerules.maps.program.vocabulary import Vocabulary
from rolerules.maps.program_figures import BEHAVIOUR
from rolerules.maps.report.terminal import map_text
from rolerules.maps.settings import MapSettings
from rolerules.maps.steps.programming import _unbeaten_baseline
from rolerules.stats.intervals import Estimate

pytestmark = pytest.mark.xdist_group("programs")
PROMPT = "n0 c0 n1 c1 n0 is"
EXCHANGED = "n1 c0 n0 c1 n0 is"


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    def made(name):
        network, prompts = wired.case(name)
        return mapped(tmp_path_factory.mktemp(name), network, True, prompts=prompts, trials=40)

    return {name: made(name) for name in ("keys", "pointer")}


def likeliest(chances):
    return max(chances, key=chances.get)


def test_two_models_that_behave_alike_each_get_their_own_program(maps):
    keys, pointer = (Layers(found.folder).program for found in maps.values())
    assert "whose key is the word in {q}" in keys.rules[0] and "points to" not in str(keys.rules)
    assert "{slot_of_q} points to" in pointer.rules[0] and "key" not in str(pointer.rules)
    assert keys.recovered > 0.95 and pointer.recovered > 0.95
    at_cities = {(1, "x"): EXCHANGED, (1, "y"): EXCHANGED}
    for patches, answers in (
        (at_cities, [" c1", " c0"]),
        ({(1, "last"): EXCHANGED}, [" c0", " c1"]),
    ):
        assert [likeliest(each.predict(PROMPT, patches)) for each in (keys, pointer)] == answers
    assert nx.has_path(keys.graph(), "a", "key_of_x") and nx.has_path(keys.graph(), "q", "answer")


def test_no_variable_is_read_where_a_patch_does_nothing(maps):
    for found in maps.values():
        idle = [(s.layer, s.position) for s in found.sites if s.layer == 3 and s.position != "last"]
        held = found.program_definition().sites.values()
        assert idle and not any(at in sites.get(n, {}) for sites in held for n, at in idle)
        assert str(found) == map_text(found) and len(repr(found)) < 200


@torch.no_grad()
@pytest.mark.parametrize("name", ["keys", "pointer"])
def test_it_predicts_a_patch_at_any_site(maps, name):
    model, tokenizer = wired.case(name)[0]
    other = "n2 c2 n3 c3 n3 is"
    ids, other_ids = tokenizer.encode(PROMPT), tokenizer.encode(other)
    columns = [wired.WORDS.index(city) for city in wired.CITIES]
    for layer in range(4):
        for token, position in enumerate(["a", "x", "b", "y", "q", "is"]):
            own, theirs = (hooked(model, each, layer, token, 0)[1] for each in (ids, other_ids))
            real = hooked(model, ids, layer, token, theirs - own)[0][-1, columns].softmax(0)
            predicted = maps[name].program.predict(PROMPT, {(layer, position): other})
            assert list(predicted.values()) == pytest.approx(real.tolist(), abs=0.15), position


def test_patches_of_several_layers_are_made_in_turn():
    def copy(a):
        return a

    def rule(answer, copy):
        return 20 * (answer == copy)

    sites = {"a": {0: {"a": 1}, 1: {"a": 1}}, "copy": {1: {"last": 1}}}
    model = CausalModel([copy, rule], sites, dict.fromkeys("xyz", 0))
    x, y, z = ({"a": word} for word in "xyz")
    cases = [
        ({(0, "a"): y}, "y"),
        ({(1, "a"): y}, "x"),
        ({(0, "a"): y, (1, "a"): z}, "y"),
        ({(0, "a"): y, (1, "last"): z}, "z"),
    ]
    assert [likeliest(model.chances(x, patches)) for patches, _ in cases] == [a for _, a in cases]


def test_the_file_runs_with_the_standard_library_alone(maps):
    found = maps["keys"]
    patches = {(1, "x"): EXCHANGED}
    code = f"import json, program; print(json.dumps(program.predict({PROMPT!r}, {patches!r})))"
    done = subprocess.run([sys.executable, "-SBc", code], cwd=found.folder, capture_output=True)
    assert json.loads(done.stdout) == found.program.predict(PROMPT, patches)
    stored = json.loads(Path(found.folder, "layers.json").read_text())["program"]
    assert stored["rules"] == found.program.rules and stored["similarity"] > 0.95
    assert stored["baselines"]["no change"]["similarity"]["high"] < 0.9


def test_what_it_cannot_predict_is_refused(maps):
    predict = maps["keys"].program.predict
    for arguments, cause in ((["hello"], "fits none"), ([PROMPT, {(9, "x"): PROMPT}], "no site")):
        with pytest.raises(RoleRulesError, match=cause):
            predict(*arguments)


def test_a_word_that_a_table_lacks_is_refused():
    frames = [(0, [("", "a"), (" and", ""), ("", "b")])]
    reader = Reader(frames, {"a": ["cat"], "b": [" dog"]}, [], {}, tabled=["b"])
    assert reader.words("hen and dog")["a"] == "hen"
    with pytest.raises(ValueError, match="no entry for 'hen'"):
        reader.words("cat and hen")


def test_a_stored_program_cannot_carry_code(maps):
    stored = json.loads(Path(maps["keys"].folder, "program.json").read_text())
    stored["steps"][0]["expressions"][0]["lists"] = [["print(1)"]]
    with pytest.raises(ValueError, match="is no name"):
        Definition.model_validate(stored)


def test_odd_names_and_words_stay_text(tmp_path, monkeypatch):
    """The model's weights are random, so its program is kept however it scores."""
    monkeypatch.setattr("rolerules.maps.steps.programming._unbeaten_baseline", lambda *_: None)
    slots = {
        "class": ["cat", "dog", SCRIPT, 'hen """\n#'],
        "answer": "class",
        "2 b": ["{class}", "{answer}"],
    }
    prompts = {
        "template": "the {class} saw {answer} {2 b}",
        "slots": slots,
        "answers": [" cat", " dog", " hen"],
    }
    program = mapped(tmp_path, program=True, prompts=prompts, trials=20).program
    assert sum(program.predict(f"the {SCRIPT} saw cat cat").values()) == pytest.approx(1)


def test_an_audit_passes_the_model_and_fails_another(maps):
    folder = maps["keys"].folder
    same = Layers(folder, network=wired.case("keys")[0]).audit()
    assert "fresh" in same.edits and not same.short_of(0.9)
    other = Layers(folder, network=wired.case("pointer")[0]).audit()
    assert "the program" in other.short_of(0.9)
    with pytest.raises(RoleRulesError, match="width"):
        Layers(folder, network=(tiny.model("llama"), wired.tokenizer())).audit()


def test_a_users_own_version_is_tested(maps, tmp_path):
    found = maps["keys"]
    text = Path(found.folder, "program.py").read_text()
    (tmp_path / "same.py").write_text(text)
    (tmp_path / "wrong.py").write_text(text.replace("zip([x, y]", "zip([y, x]"))
    (tmp_path / "broken.py").write_text("def predict(prompt, patches): return {}")
    assert found.audit(program=tmp_path / "same.py").program == found.audit().program
    assert found.audit(program=tmp_path / "wrong.py").program.recovered < 0.3
    with pytest.raises(RoleRulesError, match="no probability"):
        found.audit(program=tmp_path / "broken.py")


def test_the_command_is_a_gate(cli, tmp_path):
    for part in (tiny.model("gpt2"), tiny.tokenizer()):
        part.save_pretrained(tmp_path / "model")
    lists = '[slots]\na = ["cat", "dog", "hen", "fox", "big", "bot"]\nb = "a"\nc = "a"\n'
    for name, template in (("p", "the {a} saw {b} {c}"), ("q", "say {a} and {b} {c}")):
        (tmp_path / f"{name}.toml").write_text(f'template = "{template}"\n{lists}')
    mapped(
        tmp_path / "map", str(tmp_path / "model"), True, prompts=tmp_path / "p.toml", layers=[1, 3]
    )
    audited = json.loads(cli("audit", tmp_path / "map", "--json", "--min-recovered", 0).out)
    assert {"layer", "position", "recovered"} <= audited["sites"][0].keys() and "program" in audited
    assert "is not met" in cli("audit", tmp_path / "map", "--min-recovered", 1, status=1).err
    assert "other prompts" in cli("audit", tmp_path / "map", "--prompts", tmp_path / "q.toml").out
    assert "folder of a run" in cli("audit", tmp_path / "map", "--exhaustive", status=2).err


@pytest.mark.parametrize(("lead", "is_kept"), [(-0.003, True), (-0.05, False)])
def test_a_program_is_not_refused_for_a_trifle(lead, is_kept):
    """The same rules, weighed on behaviour alone, can be surely but only slightly better."""
    behaviour = SimpleNamespace(lead=Estimate(value=lead, low=lead - 0.001, high=lead + 0.001))
    test = SimpleNamespace(baselines={BEHAVIOUR: behaviour})
    assert _unbeaten_baseline(test, MapSettings().next_to_nothing) == (
        None if is_kept else BEHAVIOUR
    )


def test_a_row_of_a_table_favours_only_what_the_others_do_not(maps):
    definition = Layers(maps["keys"].folder).program_definition()
    table = Expression(operation="table", lists=(("number",),))
    rows = {"one": {"is": 4, "are": 1}, "many": {"is": 3, "are": 2}}
    definition = definition.model_copy(update={"tables": {"by_number": rows}})
    said = definition.english(Step(name="by_number", expressions=(table,), weight=1))
    assert said.endswith('one favours "is"; many favours "are"')


def test_a_slot_that_occurs_twice_is_one_variable_in_two_places(tmp_path):
    prompts = {
        "template": "{one} saw {other} and {one} a",
        "slots": {"one": ["cat", "dog", "hen", "the", "b"], "other": "one"},
        "answers": [" {one}"],
        "correct": " {one}",
    }
    found = mapped(tmp_path, prompts=prompts)
    seen = found.trials(found.origin)[1].prompts
    vocabulary = Vocabulary(found.result, seen, seen)
    [again] = [s for s in found.result.sites if str(s.site) == "layer 0, one (2)"]
    assert list(vocabulary.first_shares(again)) == ["one"]
    assert not vocabulary.steps  # Nor is the correct answer a variable beside that word.


def test_many_mixed_parents_keep_their_likeliest_combinations():
    few = combined([{"a": 0.75, "b": 0.25}, {"c": 1}])
    assert dict(few) == {
        ("a", "c"): 0.75,
        ("b", "c"): 0.25,
    }
    many = dict(combined([{0: 0.9, 1: 0.1}] * 40))
    assert len(many) == 32 and max(many, key=many.get) == (0,) * 40
    assert sum(many.values()) == pytest.approx(1)


def test_a_slots_groups_are_its_own_labels_and_not_those_of_a_like_slot(tmp_path):
    words = wired.WiredForCausalLM([], 0).words.detach()
    of_name, of_city = (words[n : n + 4].sum(0) - words[n + 4 : n + 8].sum(0) for n in (5, 13))

    def by_second(word, key):
        return {"output": 0.3 * (wired.earlier(word, 1) @ of_name)[..., None] * of_city}

    network = wired.WiredForCausalLM([by_second], 0).eval(), wired.tokenizer()
    names = {"early": wired.NAMES[:4], "late": wired.NAMES[4:]}
    found = mapped(tmp_path, network, True, prompts=wired.task("{a} {b} is", a=names, b=names))
    assert found.site(1, "last").formula == "group(b)"
    [label] = [node for node in found.result.program.variables if node.name == "label_b"]
    assert label.sites[1]["last"] > 0.5 and found.result.program.unread == []
