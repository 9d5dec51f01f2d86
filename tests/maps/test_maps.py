"""The map of a language model. Plain hooks on the whole model are the oracle."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import sympy
import tiny
import torch
from mapping import ANIMALS, PETS, PROMPTS, hooked, mapped, prompted

from rolerules import Layers, RoleRulesError
from rolerules.maps.prompts.edits import validation_and_test_edits
from rolerules.maps.prompts.families import draw_families
from rolerules.maps.prompts.reading import read_prompts
from rolerules.maps.reopening import reopened
from rolerules.maps.settings import MapSettings
from rolerules.maps.sites import Site
from rolerules.support.progress import Progress

one_worker = pytest.mark.xdist_group("maps")


@pytest.mark.parametrize("name", tiny.CONFIGS)
def test_patches_and_gradients_are_those_of_the_whole_model(name):
    model, prompts = prompted(name, answers=[" cat", " a", " b"])
    assert model.is_fast == (name != "mamba")
    random = np.random.default_rng(0)
    changes, directions = random.normal(size=(12, 16)), random.normal(size=(12, 3))
    for site in (Site(0, "one"), Site(1, "how"), Site(2, "other"), Site(3, "last")):
        found = model.patched(prompts, site, changes)
        slopes = model.gradients(prompts, site, changes, directions)
        states = dict(model.record(prompts, [site]))
        for n, prompt in enumerate(prompts):
            change = torch.tensor(changes[n], dtype=torch.float32, requires_grad=True)
            where = site.layer, model.places(prompt)[site.position]
            logits, state = hooked(model.model, model.ids(prompt), *where, change)
            logits = logits[-1, [5, 13, 14]]
            [slope] = torch.autograd.grad(logits, change, torch.tensor(directions[n]).float())
            for own, plain in ((found[n], logits), (slopes[n], slope), (states[n][0], state)):
                np.testing.assert_allclose(own, plain.detach(), rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize(
    ("chat", "before", "after"),
    [(None, "[BOS] b", ""), ({"date": "2025-01-01"}, "[BOS] user : b", "bot :")],
)
def test_the_model_reads_the_text_and_a_position_is_its_last_token(chat, before, after):
    model, _ = prompted("llama", chat=chat, prefix=" b ")
    prompt, _ = read_prompts(PROMPTS).parse(*["say : the hens saw the big cat and hens"] * 2)
    tokens = [tiny.WORDS[n] for n in model.ids(prompt)]
    assert (
        " ".join(tokens)
        == f"{before} say : the hen ##s saw the big cat and hen ##s {after}".strip()
    )
    found = {name: tokens[n] for name, n in model.places(prompt).items()}
    ending = {"again": "##s", "last": ":" if chat else "##s"}
    fixed = {"say : the": "the", "saw": "saw", "the": "the", "and": "and"}
    assert found == {"one": "##s", "how": "saw", "other": "cat", **fixed, **ending}


def test_answers_that_begin_alike_are_scored_apart():
    model, prompts = prompted(
        "gpt2", 3, answers=[" big cat", " big dog runs", " hen", " hens", " a"]
    )
    for prompt, found in zip(prompts, model.logits(prompts), strict=True):

        def chance(words, after="", prompt=prompt):
            ids = [*model.ids(prompt), *map(tiny.WORDS.index, after.split())]
            with torch.no_grad():
                return (
                    model.model(torch.tensor([ids]))
                    .logits[0, -1]
                    .softmax(0)[tiny.WORDS.index(words)]
                )

        big, hen, plural = chance("big"), chance("hen"), chance("##s", "hen")
        wanted = [big * chance("cat", "big"), big * chance("dog", "big"), hen * (1 - plural)]
        wanted = np.log([*wanted, hen * plural, chance("a")])
        np.testing.assert_allclose(found - found[0], wanted - wanted[0], atol=1e-3)
    with pytest.raises(RoleRulesError, match="same tokens"):
        prompted("gpt2", answers=[" yak", " emu"])


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return mapped(tmp_path_factory.mktemp("map"))


@pytest.fixture(scope="module")
def ungrouped(tmp_path_factory):
    """Three words are too few for groups, so at layer 0 the formula is exact."""
    slots = PROMPTS["slots"] | {"one": ANIMALS[:3]}
    return mapped(tmp_path_factory.mktemp("map"), prompts=PROMPTS | {"slots": slots}, layers=[0])


@torch.no_grad()
def test_effect_and_recovered_are_as_defined_and_change_is_what_was_tested(tmp_path):
    prompts = {**PETS, "answers": None}
    prompts["slots"] = PETS["slots"] | {"one": ["cat", "dog", "hen", "fox", "big", "bot", "user"]}
    found, settings = mapped(tmp_path, prompts=prompts), MapSettings(trials=16)
    model, task = prompted("llama", **prompts)[0], read_prompts(prompts)
    validation, test = validation_and_test_edits(task, settings)
    fitted = draw_families(task, task.kinds, validation, test, settings)
    site = Layers(found.folder).site(2, "b")
    assert site.position == "last" and site.equation.startswith("h = b + ")

    def cases(edit):
        one, other = (
            hooked(model.model, model.ids(p), 2, len(model.ids(p)) - 1, 0) for p in edit.pair
        )
        change = torch.tensor(site.change([edit.prompt.text], [edit.edited.text])[0])
        ids = model.ids(edit.prompt)
        patched = (
            hooked(model.model, ids, 2, len(ids) - 1, c) for c in (other[1] - one[1], change)
        )
        return [logits[-1].log_softmax(0) for logits, _ in (one, other, *patched)]

    def along(start, end, other):
        return float((end.exp() - start.exp()) @ (other - start))

    assert set(site.effects) == {"one", "other", "again", "one<>other"}
    for kind, effect in site.effects.items():
        each = [cases(edit) for edit in validation if edit.kind == kind]
        whole = sum(along(before, after, after) for before, after, _, _ in each)
        assert effect == pytest.approx(sum(along(*c[:3]) for c in each) / whole, abs=1e-3)
    each = [cases(edit) for edit in test if fitted.tests(edit)]
    error, whole = (sum(along(c[2], c[n], c[n]) for c in each) for n in (3, 0))
    assert site.recovered == pytest.approx(1 - error / whole, abs=1e-3)
    assert site.low < site.recovered < site.high and site.random < site.recovered


@one_worker
def test_what_cannot_be_steered_is_refused(found):
    site, prompt = Layers(found.folder).site(0, "last"), "say : the cat saw the dog and cat"
    assert not site.change([prompt], [prompt.replace("dog", "yak")]).any()
    for call, message in (
        (
            lambda: site.change([prompt], [prompt.replace("cat", "yak")]),
            '"yak" is no word that the fit saw',
        ),
        (lambda: site.change([prompt], ["hello"]), "does not fit the template"),
        (lambda: site.change(prompt, prompt), "two lists"),
        (lambda: found.site(0, "lats"), "Did you mean 'last'"),
        (lambda: found.site(3, "one"), "no formula at layer 3"),
        (lambda: mapped(found.folder, seed=1), "holds a finished map"),
        (lambda: mapped(found.folder, budget=900), "--budget does not apply"),
    ):
        with pytest.raises(RoleRulesError, match=message):
            call()


@one_worker
def test_a_killed_map_goes_on_and_the_model_is_left_as_it_was(found, tmp_path):
    model, calls = tiny.model("llama").train(), []
    model.lm_head.eval()
    before = [(m, m.training, len(m._forward_pre_hooks)) for m in model.modules()]

    class Killing(Progress):
        def begin(self, what, steps=None):
            if what.startswith("Testing"):
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mapped(tmp_path, (model, tiny.tokenizer()), progress=Killing())
    with model.model.norm.register_full_backward_hook(lambda *_: calls.append(1)):
        again = mapped(tmp_path, model, tokenizer=tiny.tokenizer())
    assert not calls and again.finding == found.finding
    assert [s.recovered for s in again.sites] == pytest.approx(
        [s.recovered for s in found.sites], abs=1e-3
    )
    assert before == [(m, m.training, len(m._forward_pre_hooks)) for m in model.modules()]
    assert all(p.requires_grad and p.grad is None for p in model.parameters())
    assert not (tmp_path / ".unfinished").exists()


@one_worker
def test_a_new_word_is_measured_if_the_model_is_at_hand(ungrouped):
    prompt, network = "say : the cat saw the dog and cat", (tiny.model("llama"), tiny.tokenizer())
    site = Layers(ungrouped.folder, network=network).site(0, "last")
    table = network[0].get_input_embeddings().weight.detach()
    wanted = table[tiny.WORDS.index("bot")] - table[tiny.WORDS.index("cat")]
    np.testing.assert_allclose(
        site.change([prompt], [prompt.replace("cat", "bot")])[0], wanted, atol=0.01
    )
    with pytest.raises(RoleRulesError, match="other weights"):
        reopened(ungrouped.origin, (tiny.model("qwen2"), tiny.tokenizer())).__enter__()


@one_worker
def test_the_exported_equations_agree(found, tmp_path):
    result = next(site for site in found.sites if site.sizes)
    name = f"layer {result.layer}, {result.position}"
    site, program = (
        found.site(result.layer, result.position),
        runpy.run_path(f"{found.folder}/equation.py"),
    )
    prompt, state = found.origin.contexts[0], site.bias.copy()
    for number, (term, (f, r, w)) in enumerate(zip(site.result.terms, site.products, strict=True)):
        words, roles = site.fit.words(number), site.fit.roles(number)
        for word, role in term.bindings(prompt, site.position):
            state += np.einsum("m,n,mnd->d", f[words.index(word)], r[roles.index(role)], w)
    words = {part.slot: part.text for part in prompt.parts if part.slot}
    np.testing.assert_allclose(program["encode"](name, words), state, atol=1e-3)
    assert (
        site.latex() in Path(found.folder, "equation.tex").read_text() and "otimes" in site.latex()
    )
    lines = Path(found.folder, "equation.sympy.txt").read_text().splitlines()
    assert sympy.sympify(lines[0])[name] == site.sympy()
    shutil.copy(Path(found.folder, "equation.py"), tmp_path)
    vectors = Path(found.folder, "vectors.safetensors").read_bytes()
    (tmp_path / "vectors.safetensors").write_bytes(vectors[:-64] + bytes(64))
    with pytest.raises(ValueError, match="is damaged"):
        runpy.run_path(tmp_path / "equation.py")["encode"](name, words)


def test_half_precision_and_a_table_of_pairs(tmp_path):
    rows = [
        (f"{a} {b} saw the", f"{a} {b}s saw the") for a in tiny.WORDS[10:] for b in tiny.WORDS[5:9]
    ]
    network = tiny.model("gpt2").bfloat16(), tiny.tokenizer()
    found = mapped(
        tmp_path,
        network,
        prompts=dict(zip(["base", "source"], zip(*rows, strict=True), strict=True)),
    )
    assert found.measured.example.places == {"changed": 2, "next": 3, "last": 4}
    assert found.site(3, "last").recovered > 0.5 and network[0].dtype == torch.bfloat16


def test_edits_that_move_nothing_give_no_claim(tmp_path):
    found = mapped(tmp_path, prompts={"template": "a {x} b", "slots": {"x": ["yak", "emu", "gnu"]}})
    assert not found.sites and "do not move the model's prediction" in found.finding


def test_a_users_file_is_not_replaced(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(RoleRulesError, match="did not write"):
        mapped(tmp_path, overwrite=True)
    mapped(out := tmp_path / "map", layers=[0], trials=1)
    (out / "report.html").write_text("changed")
    mapped(
        out, prompts={"template": "a {x}", "slots": {"x": ["yak", "emu", "gnu"]}}, overwrite=True
    )
    assert (out / "report.edited.html").read_text() == "changed" and not [*out.glob("figures/*")]


def test_a_grammar_gets_a_position_for_each_word(cli, tmp_path):
    for part in (tiny.model("gpt2"), tiny.tokenizer()):
        part.save_pretrained(tmp_path / "model")
    grammar = 'start: "the" PET "saw" "big"? PET "and" PET\nPET: "cat" | "dog" | "hens" | "fox"'
    (tmp_path / "pets.lark").write_text(grammar)
    options = ["--network", tmp_path / "model", "--grammar", tmp_path / "pets.lark", "--at", "each"]
    assert "^PET3, last" in cli("layers", *options, "--trials", 8, "--out", tmp_path / "map").out
    sites = json.loads((tmp_path / "map/layers.json").read_text())["sites"]
    positions = ["the", "PET1", "saw", "big", "PET2", "and", "last"]
    assert [site["position"] for site in sites if site["layer"] == 0] == positions
    change = Layers(tmp_path / "map").site(0, "PET3").change
    assert change(["the cat saw dog and fox"], ["the cat saw dog and hens"]).any()
    assert "for `rolerules layers`" in cli("run", *options, status=2).err


def test_a_folder_of_other_options_names_the_option(tmp_path):
    network = tiny.model("gpt2"), tiny.tokenizer()
    mapped(tmp_path, network, effects_only=True)
    with pytest.raises(RoleRulesError, match="another value of the option effects_only"):
        mapped(tmp_path, network)
