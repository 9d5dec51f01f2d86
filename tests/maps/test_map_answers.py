"""A map prints the probabilities that the model really gives, for the tokens that it reads."""

import json
from copy import deepcopy
from pathlib import Path
from random import Random

import numpy as np
import pytest
import tiny
import torch
import transformers as hf
from mapping import PETS, PROMPTS, hooked, mapped, prompted
from rich.cells import cell_len

from rolerules import RoleRulesError
from rolerules.explore.map_explorer import MapExplorer, MapRequest
from rolerules.maps.patching.language_model import PromptedModel
from rolerules.maps.patching.prompting import Prompting
from rolerules.maps.prompts.reading import read_prompts
from rolerules.maps.reopening import reopened
from rolerules.maps.report.terminal import map_text
from rolerules.maps.sites import Site
from rolerules.support.wording import probability, quoted

TRIPS = {
    "template": "Ann went to {city}. Bo asked her about her trip to",
    "answers": [" {city}"],
    "slots": {"city": ["Paris", "London", "Oslo", "Rome"]},
}
DATED = (
    "{% set f = '%Y' %}{{ 'cat' if strftime_now(format=f) == '2025' else 'dog' }} "
    "{{ messages[0].content }}"
    "{{ ' big' if enable_thinking is not defined or enable_thinking }} :"
)
one_worker = pytest.mark.xdist_group("answers")


def printed(found):
    return map_text(found)


@torch.no_grad()
def real_chances(text):
    ids = tiny.tokenizer()(text, return_tensors="pt").input_ids
    return tiny.model("llama")(ids).logits[0, -1].softmax(0).numpy()


@pytest.fixture(scope="module")
def pets(tmp_path_factory):
    return mapped(tmp_path_factory.mktemp("pets"), prompts=PETS, layers=[0, 3], trials=20)


@pytest.fixture(scope="module")
def pythia():
    name = "EleutherAI/pythia-14m"
    model = hf.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return model, hf.AutoTokenizer.from_pretrained(name)


@one_worker
def test_the_real_top_tokens_and_the_answers_total_are_given(pets):
    assert pets.answers == [" cat", " dog", " hen"]
    share = np.mean([real_chances(prompt.text)[5:8].sum() for prompt in set(pets.origin.contexts)])
    stored = json.loads(Path(pets.folder, "layers.json").read_text())
    assert stored["behaviour"]["answers_share"] == pytest.approx(share, rel=1e-3)
    chances, text = real_chances(pets.measured.example.prompt), " ".join(printed(pets).split())
    top = f'" {tiny.WORDS[chances.argmax()]}" ({probability(chances.max())})'
    assert f"likeliest next tokens are {top}" in text
    assert f"The answers have {probability(chances[5:8].sum())} together" in text
    worked = pets.site(3, "last").worked
    for case, prompt in enumerate([worked.prompt, worked.edited]):
        assert worked.answers_share[case] == pytest.approx(real_chances(prompt)[5:8].sum(), 1e-3)
    for word in ("alone", "no role", "no order", "mainly", "only"):
        assert word not in pets.finding


@one_worker
def test_a_cell_cites_the_edits_that_its_figure_rests_on(pets):
    site = pets.site(0, "again")
    assert site.edits == 6 and pets.measured.validation_edits == 26
    page = Path(pets.folder, "report.html").read_text()
    assert ", on 6 validation edits of" in page and ", on 26 validation" not in page


@one_worker
def test_the_explorer_compares_a_typed_word_and_says_what_each_share_is_of(pets):
    prompt = "the fox saw the dog and dog b"
    with reopened(pets.origin, (tiny.model("llama"), tiny.tokenizer())) as model:
        request = MapRequest(prompt=prompt, edited=prompt, sites=["layer 3, last"])
        (whole, tokens), (among, answers) = MapExplorer(pets, model).patch(request)["chances"]
    chances = real_chances(prompt)
    assert (whole, among) == ("Of all next tokens", "Of the answers' total")
    assert tokens[0][:2] == [f'" {tiny.WORDS[chances.argmax()]}"', probability(chances.max())]
    assert tokens[-1][1] == probability(chances[5:9].sum())
    assert dict(row[:2] for row in answers)['" fox"'] == probability(
        chances[8] / chances[5:9].sum()
    )


def test_an_edit_in_the_explorer_moves_only_real_copies():
    task = read_prompts(PETS)
    pair = task.parse("the cat saw the dog and dog b", "the cat saw the cat and cat b")
    texts = {slot: dict(options).get("hen") for slot, options in task.choices(*pair).items()}
    assert texts == {
        "one": "the hen saw the cat and cat b",
        "other": "the cat saw the hen and hen b",
        "again": None,
    }
    table = read_prompts(
        {"clean": ["a cat b dog", "a hen b dog"], "corrupted": ["a dog b dog"] * 2}
    )
    assert dict(table.choices(*table.first())["changed"])["hen"] == "a hen b dog"


@one_worker
@pytest.mark.parametrize(
    ("end", "answers", "cause"),
    [
        ("", ["{city}"], 'Start each answer with a space, as in " Paris"'),
        (" ", [" {city}"], "The prompts end in a space: remove it. The answers then have"),
        ("\n", [" {city}"], "The prompts end in a newline: remove it. The"),
        ("", [" whereas", " Thursday"], "Reword the prompts"),
    ],
)
@pytest.mark.downloads
def test_answers_that_the_model_would_hardly_give_stop_a_map(pythia, tmp_path, end, answers, cause):
    prompts = TRIPS | {"template": TRIPS["template"] + end, "answers": answers}
    with pytest.raises(RoleRulesError, match=f"hardly ever give the answers.*{cause}.*--rare-ans"):
        mapped(tmp_path, pythia, prompts=prompts)
    assert not [*tmp_path.iterdir()]


@one_worker
@pytest.mark.downloads
def test_rare_answers_are_mapped_on_request_and_the_finding_says_so_first(pythia, tmp_path):
    options = {"answers": ["{city}"], "rare_answers": True, "layers": [0], "sample": 10}
    found = mapped(tmp_path, pythia, prompts=TRIPS, **options)
    assert found.finding.startswith("The model would hardly ever give the answers")
    assert found.behaviour.cut_short == {"Oslo": "O", "Rome": "R"}
    assert {"O…", "R…"} & dict(found.measured.example.chances).keys()


@one_worker
@pytest.mark.downloads
def test_a_real_models_float16_is_found_too_coarse(pythia, tmp_path):
    """Its rounding hardly shows on these prompts, but does under their patches."""
    half = deepcopy(pythia[0]).half(), pythia[1]
    slots = {"a": ["Tom", "Anna", "Mike", "Lucy"], "b": "a"}
    prompts = {"template": "{a} met {b}. Later, {b} called", "answers": [" {a}"], "slots": slots}
    found = mapped(tmp_path, half, prompts=prompts, layers=[6], sample=10, trials=1)
    assert found.precision.computed == "float32" and found.precision.floor < 1e-4


def test_a_chat_reply_that_starts_otherwise_is_named(tmp_path):
    model = tiny.model("llama")
    model.lm_head.register_forward_hook(lambda *call: call[2] + 50 * (torch.arange(20) == 11))
    with pytest.raises(RoleRulesError, match=r'tokens are " say" .*The reply starts otherwise'):
        mapped(tmp_path, (model, tiny.tokenizer()), prompts=PETS, chat=True)


@pytest.mark.parametrize("name", ["gpt2", "gemma2", "bloom", "mamba"])
def test_answers_that_begin_alike_follow_a_patch(name):
    answers = [" big cat", " big dog runs", " big dog a", " hen", " hens"]
    model, prompts = prompted(name, 4, answers=answers)
    changes = np.random.default_rng(0).normal(size=(4, 16))
    for site in (Site(0, "one"), Site(2, "other"), Site(3, "last")):
        scores = model.patched(prompts, site, changes)
        slopes = model.gradients(prompts, site, changes, np.tile([0, 1, 0, 0, -1], (4, 1)))
        for n, prompt in enumerate(prompts):
            change = torch.tensor(changes[n], dtype=torch.float32, requires_grad=True)
            where = site.layer, model.places(prompt)[site.position], change

            def chance(words, prompt=prompt, where=where):
                more = [*map(tiny.WORDS.index, words.split())]
                logits, _ = hooked(model.model, [*model.ids(prompt), *more[:-1]], *where)
                return logits[-len(more) :].log_softmax(1)[range(len(more)), more].sum()

            lead = chance("big dog runs") - chance("hen ##s")
            assert scores[n, 1] - scores[n, 4] == pytest.approx(lead.item(), abs=5e-3)
            np.testing.assert_allclose(slopes[n], torch.autograd.grad(lead, change)[0], 0.01, 0.01)


def test_an_answer_may_name_a_slot_and_other_braces_are_text():
    assert read_prompts(PETS | {"answers": ["{again}s", "{", "{}"]}).answers == [
        *("cats", "dogs", "hens", "{", "{}")
    ]
    with pytest.raises(RoleRulesError, match="no slot 'oen'"):
        read_prompts(PETS | {"answers": [" {oen}", " a"]})


@pytest.mark.parametrize(
    "rows", [("a b ", "c b"), ("a b", "a c "), ("a b\n", "c d"), ("a b  ", "c b ")]
)
def test_pairs_that_end_in_different_white_space_are_refused(rows):
    with pytest.raises(RoleRulesError, match="2: the prompts end in different white space"):
        read_prompts({"clean": ["a b\n", rows[0]], "corrupted": ["a c\n", rows[1]]})


def test_two_positions_that_are_one_token_have_one_row(tmp_path):
    rows = [(f"{a} the {b}", f"{a} the big") for a in tiny.WORDS[10:16] for b in tiny.WORDS[5:9]]
    prompts = dict(zip(["base", "source"], zip(*rows, strict=True), strict=True))
    found = mapped(tmp_path, prompts=prompts, layers=[0])
    assert [site.position for site in found.sites] == ["last"]
    assert found.site(0, "changed").position == "last"


@pytest.mark.parametrize("chat", [None, {"date": "2025-01-01"}])
def test_a_bos_that_the_model_gets_anyway_is_read_once(chat):
    plain = Prompting(tiny.tokenizer(), None, "", chat)
    prefixed = Prompting(tiny.tokenizer(), None, "[BOS]", chat)
    assert prefixed.prefix == "" and prefixed.tokens("a cat") == plain.tokens("a cat")
    assert plain.tokens("[BOS]a cat").ids == plain.tokens("a cat").ids
    assert plain.tokens("[BOS]a cat").starts[-1] == plain.tokens("a cat").starts[-1] + 5
    assert plain.tokens("a cat").ids.count(2) == 1


def test_a_chat_template_gets_a_fixed_date_and_the_users_options(cli, tmp_path):
    tokenizer = tiny.tokenizer()
    tokenizer.chat_template = DATED
    for part in (tiny.model("llama"), tokenizer):
        part.save_pretrained(tmp_path / "model")
    (tmp_path / "a.toml").write_text('template = "{x}"\nslots.x = ["yak", "emu", "gnu"]')
    command = [
        "layers",
        "--network",
        tmp_path / "model",
        "--prompts",
        tmp_path / "a.toml",
        "--chat",
    ]
    command += ["--out", tmp_path / "map", "--overwrite"]
    assert "| cat| [UNK]| big| :" in cli(*command).out
    options = ["--chat-option", "enable_thinking=False", "--chat-option", "date=2030-02-03"]
    assert "| dog| [UNK]| :" in cli(*command, *options).out
    stored = json.loads((tmp_path / "map/prompts.json").read_text())["chat_options"]
    assert stored == {"date": "2030-02-03", "enable_thinking": False}
    refusal = cli(*command, "--chat-option", "enable_thinkin=0", status=2).err
    assert "Did you mean 'enable_thinking'" in refusal


def test_odd_text_prints_as_itself_and_keeps_the_columns(tmp_path):
    assert quoted('José\n"猫"\x1b') == r'"José\n\"猫\"\u001b"'
    slots = {"a\nb": ["cat", "dog", "hen"], "名前": ["fox", "big"]}
    prompts = {"template": "José\n{a\nb} saw {名前} and", "slots": slots}
    text = printed(mapped(tmp_path, prompts=prompts, layers=[0, 1], trials=8))
    assert r"José\n" in text and "a\nb" not in text and "\\u00e9" not in text
    rows = [line for line in text.splitlines() if line.startswith((r"a\nb  ", "名前  "))]
    assert len({cell_len(row.rstrip("abcdefg?")) for row in rows[:2]}) == 1 < len(rows)


def test_a_template_draws_what_it_would_from_a_list_of_its_free_words():
    task = read_prompts(
        PROMPTS | {"template": "{one} {other}", "slots": {"one": [*"abca"], "other": "one"}}
    )
    random = Random(0)
    texts = {task.draw(random, "train").text for _ in range(200)}
    assert texts == {"a b", "a c", "b a", "b c", "c a", "c b"}


@pytest.mark.parametrize("trials", [0, -1, 10**9, 2.5])
def test_an_impossible_number_of_trials_is_refused(tmp_path, trials):
    with pytest.raises(RoleRulesError, match="trials should be .*, but is"):
        mapped(tmp_path, trials=trials)


def test_too_many_shared_beginnings_are_refused():
    words = [word for word in tiny.WORDS[4:] if word != "##s"]
    answers = [f" {one} {two} {end}" for one in words for two in words for end in "ab"]
    with pytest.raises(RoleRulesError, match="have 240 shared beginnings.*the limit is 128"):
        prompted("gpt2", answers=answers)


def test_words_that_the_fit_lacks_are_counted(tmp_path):
    words = [f"{one} {two}" for one in tiny.WORDS[10:] for two in tiny.WORDS[10:]]
    prompts = {"template": "the {word}", "slots": {"word": words}}
    found = mapped(tmp_path, prompts=prompts, layers=[0], sample=10)
    lacking = len(words) - len(found.site(0, "last").vectors[0])
    assert f"The fitted prompts lack {lacking} words of" in " ".join(printed(found).split())


@one_worker
@pytest.mark.downloads
def test_a_token_that_holds_part_of_a_character_is_named(pythia):
    task = read_prompts({"template": "{a}", "answers": ["{a}"], "slots": {"a": ["猫", "犬", "鳥"]}})
    model = PromptedModel(*pythia, task, [task.draw(Random(0), "train")], None)
    names = [model.answers.name(column) for column in range(3)]
    assert all(
        word in name and "\ufffd" not in name for word, name in zip("猫犬鳥", names, strict=True)
    )
