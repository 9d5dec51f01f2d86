"""A map's claims, on models whose truth is known. Plain hooks try to refute every sentence."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import tiny
import wired
from mapping import PETS, mapped
from refuting import Refuter

from rolerules.maps.claims.contents import content_claims
from rolerules.maps.claims.finding import map_claims
from rolerules.maps.claims.gists import gists
from rolerules.maps.claims.quality import quality_claims
from rolerules.maps.formats.layers import stored_map
from rolerules.maps.prompts.reading import read_prompts
from rolerules.maps.report.notes import marked_tokens
from rolerules.maps.report.terminal import map_text
from rolerules.maps.results import Effect
from rolerules.stats.intervals import Estimate

WORDS = ["cat", "dog", "hen", "fox", "big", "bot"]
RANDOM = {"template": PETS["template"], "slots": PETS["slots"] | {"one": WORDS}}
# What must be said of each wired model, and what must not.
TOLD = {
    "keys": (
        [
            "{q} reaches the last token at layer 1, and {x} and {y} reach it at layer 2.",
            "At layer 1, {x} and {y} together carry the order of {a} and {b}",
            "At layer 1, each of {x} and {y} holds the word in the slot before it: {a} and {b}.",
            "mainly the word in {x} or {y} that goes with the word that {q} repeats",
        ],
        ["{x} holds its own word, and nothing", "in no order", "which slot"],
    ),
    "no order": (["{a}, {b} and {c}, in no order, and nothing else"], ["bound", "mainly"]),
    "order": (["mainly the word in {a}.", "holds the word in {b}."], ["no order", "bound", "{c}"]),
    "span": (["{a} and {b} reach the last token at layer 1."], ["not located", "bound"]),
}


def case(name, seed):
    if name in wired.CASES:
        return wired.case(name, seed)
    return (tiny.model(name), tiny.tokenizer()), RANDOM


def test_under_one_claim_in_twenty_is_false(tmp_path):
    verdicts = []
    for name in (*wired.CASES, "llama", "gpt2"):
        for seed in (0, 1) if name in wired.CASES else (0,):
            network, prompts = case(name, seed)
            out = tmp_path / f"{name}{seed}"
            found = mapped(out, network, not seed, prompts=prompts, seed=seed, trials=40)
            refuter = Refuter(found, *network, read_prompts(prompts))
            verdicts += [(refuter.verdict(claim), claim.text) for claim in found.claims]
            said, unsaid = TOLD.get(name, ([], []))
            assert [text for text in said if text not in found.finding] == []
            assert [text for text in unsaid if text in found.finding] == []
    false = [text for verdict, text in verdicts if verdict is not None and not verdict]
    checked = sum(verdict is not None for verdict, _ in verdicts)
    assert checked > 80 and len(false) < 0.05 * checked, false


def test_what_is_the_main_thing_at_only_some_layers_is_not_spelt_out_twice(pointer_map):
    result = pointer_map[0].result
    low, high = (
        site for site in result.sites if str(site.site) in ("layer 2, last", "layer 3, last")
    )
    terms = [replace(tests, alone=None) for tests in low.score.terms]
    result = replace(result, sites=[replace(low, score=replace(low.score, terms=terms)), high])
    first, second, *_ = (claim.text for claim in content_claims(result))
    assert first.startswith("At layers 2 and 3, the last token holds the word in {x} or {y} that")
    assert second == "At layer 3, the last token holds mainly that."


def test_the_refuter_refutes_false_sentences(tmp_path):
    network, prompts = wired.case("keys")
    found = mapped(tmp_path, network, prompts=prompts)
    refuter = Refuter(found, *network, read_prompts(prompts))
    for text, site in (
        ("At layer 1, {x} holds its own word, and nothing else that the edits change.", "1, x"),
        ("At layer 1, {y} holds the word in {a}.", "1, y"),
        ("At layer 1, {y} holds its own word, bound to the word in {x}.", "1, y"),
        ("At layer 2, the last token holds the word in {q}.", "2, last"),
        (
            "At layer 2, the last token holds the word in {x} or {y} that has appeared twice.",
            "2, last",
        ),
        ("{x} reaches the last token at layer 1.", "1, last"),
        ("{q} reaches the last token at layer 2.", "2, last"),
    ):
        claim = found.claims[0].model_copy(update={"text": text, "sites": [f"layer {site}"]})
        assert not refuter.verdict(claim), text


def test_a_span_is_patched_whole_and_a_table_is_no_finding(tmp_path):
    network, prompts = wired.case("span")
    found = mapped(tmp_path, network, prompts=prompts)
    [span] = [site for site in found.sites if (site.layer, site.position) == (0, "a")]
    assert span.effects["a"] == pytest.approx(1) and span.last_token.effects["a"].value == 0
    assert [names for _, names in marked_tokens(found.result.survey)][1:4] == ["a…", "a", "b"]
    assert span.formula is None and found.site(0, "b").one_word
    assert "At the 2 sites where they could fail" in found.finding
    stored = json.loads(Path(tmp_path, "layers.json").read_text())
    assert stored["finding"] == " ".join(claim["text"] for claim in stored["claims"])
    assert all(c["low"] <= c["value"] <= c["high"] for c in stored["claims"])


def test_a_table_of_one_word_is_called_one(tmp_path):
    network, _ = wired.case("order")
    found = mapped(tmp_path, network, prompts=wired.task("say {a} of of is", a=wired.CITIES))
    assert "only the word in {a} matters" in found.finding and "median" not in found.finding


def test_keys_that_only_work_together_are_found_and_located(tmp_path):
    """The model gives a city only if it is read from both of two positions."""

    def both(word, key):
        return {"output": 0.2 * (wired.earlier(word, 2) * 4).exp() * wired.earlier(word, 1)}

    network = wired.WiredForCausalLM([both], 0).eval(), wired.tokenizer()
    found = mapped(tmp_path, network, prompts=wired.task("{a} {b} is", a=wired.CITIES, b="a"))
    [joint] = [joint for joint in found.together if joint.layer == 0]
    assert joint.positions == ["a", "b"] and joint.effects["a<>b"].value == pytest.approx(1)
    assert found.site(0, "a").effects["a<>b"] != pytest.approx(1, abs=0.1)


def test_what_passes_outside_every_position_is_said_to_be_missing(tmp_path):
    """The word waits in the middle of a fixed text, whose last token alone is a position."""
    steps = [
        lambda word, key: {"key": wired.earlier(word, 1)},
        lambda word, key: {"output": wired.earlier(key, 2)},
    ]
    network = wired.WiredForCausalLM(steps, 0).eval(), wired.tokenizer()
    found = mapped(tmp_path, network, prompts=wired.task("{a} of say is", a=wired.CITIES))
    assert [round(joint.effects["a"].value) for joint in found.located] == [1, 0, 1, 1]
    assert "At layer 1, the used sites together carry under 80%" in found.finding


def test_a_word_is_not_singled_out_if_the_others_count_for_more(tmp_path):
    """The model adds up all three cities, and only leans towards the one that is asked for."""

    def leaning(word, key):
        every = sum(wired.earlier(word, by) for by in (2, 4, 6))
        return {"output": 0.6 * every + 0.2 * wired.look_up(word, key)["output"]}

    steps = [lambda word, key: {"key": wired.earlier(word, 1)}, leaning]
    network = wired.WiredForCausalLM(steps, 0).eval(), wired.tokenizer()
    names = {"a": wired.NAMES, "b": "a", "c": "a", "q": ["{a}", "{b}", "{c}"]}
    prompts = wired.task("{a} {x} {b} {y} {c} {z} {q} is", **names, x=wired.CITIES, y="x", z="x")
    found = mapped(tmp_path, network, prompts=prompts, layers=[2], trials=40)
    assert "offset(q) = 0, other" in found.site(2, "last").formula
    assert "holds the words in {x}, {y} and {z}." in found.finding
    assert "{z} that goes with" not in found.finding


def test_a_label_that_picks_a_words_vector_is_told_beside_that_word(tmp_path):
    """The model gives the city after the first four names, and anything but it after the others."""
    model = wired.WiredForCausalLM([], 0)
    sign = (model.words[5:9].sum(0) - model.words[9:13].sum(0)).detach()

    def signed(word, key):
        by_name = (wired.earlier(word, 2) @ sign)[..., None]
        return {"output": (0.3 + by_name) * wired.earlier(word, 1)}

    network = wired.WiredForCausalLM([signed], 0).eval(), wired.tokenizer()
    names = {"early": wired.NAMES[:4], "late": wired.NAMES[4:]}
    prompts = wired.task("{a} {b} is", a=names, b=wired.CITIES)
    found = mapped(tmp_path, network, prompts=prompts, layers=[1], trials=40)
    told = "the last token holds the word in {b}, bound to the label of the word in {a}"
    assert f"{told} (early or late)." in found.finding and told in gists(found.result)


def test_a_binding_of_two_labels_does_not_have_to_beat_its_own_mirror_image(tmp_path):
    """The model's answer depends on whether the two words' labels agree."""
    words = wired.WiredForCausalLM([], 0).words.detach()
    of_name, of_city = (words[n : n + 4].sum(0) - words[n + 4 : n + 8].sum(0) for n in (5, 13))

    def agreeing(word, key):
        signs = (wired.earlier(word, 2) @ of_name) * (wired.earlier(word, 1) @ of_city)
        return {"output": 0.3 * signs[..., None] * of_city}

    network = wired.WiredForCausalLM([agreeing], 0).eval(), wired.tokenizer()
    a, b = ({"early": each[:4], "late": each[4:]} for each in (wired.NAMES, wired.CITIES))
    found = mapped(tmp_path, network, prompts=wired.task("{a} {b} is", a=a, b=b), layers=[1])
    assert "bound to the label of the word in" in found.finding


def test_a_claim_with_little_gain_is_told_last_and_apart(pointer_map):
    result = pointer_map[0].result
    [before] = [claim for claim in content_claims(result) if "which slot" in claim.text]
    [site] = [site for site in result.sites if str(site.site) == "layer 1, last"]
    slight = Estimate(value=0.1, low=0.08, high=0.12)
    tests = replace(site.score.terms[0], gain=slight, alone=None)
    faint = replace(site, score=replace(site.score, terms=[tests], unexpected=None))
    result = replace(result, sites=[faint if each is site else each for each in result.sites])
    stored = stored_map(result, map_claims(result), {})
    [after] = [claim for claim in stored.claims if claim.text == before.text]
    assert (before.standing, after.standing) == ("main", "minor")
    assert after.text in map_text(stored).partition("may have little effect:")[2]


def test_a_missed_kind_is_told_with_its_effect_if_that_was_measured(pointer_map):
    result = pointer_map[0].result
    [site] = [site for site in result.sites if str(site.site) == "layer 1, last"]
    poor = {"q": Estimate(value=0.1, low=0, high=0.2)}
    passage = replace(site.passage, effects={"q": Effect(0.6, 0.5, 0.7, 8)})
    site = replace(site, passage=passage, score=replace(site.score, by_kind=poor))
    unmeasured = replace(site, passage=replace(site.passage, effects={}))
    missed = "The formulas miss most of what changing {q} does, for the last token at layer 1."
    for each, more in ((site, " Of that edit's effect, 60% passes there."), (unmeasured, "")):
        assert quality_claims(replace(result, sites=[each]))[-1].text == missed + more


def test_a_few_rows_give_no_claim(tmp_path):
    rows = {"clean": [f"the {word} saw" for word in WORDS], "corrupted": ["the user saw"] * 6}
    [claim] = mapped(tmp_path, prompts=rows).claims[-1:]
    assert "no statement about the sites passed" in claim.text


def test_what_was_not_measured_is_left_out_and_drawn_apart(tmp_path):
    network, prompts = wired.case("order")
    found = mapped(tmp_path, network, prompts=prompts)
    assert "c" in found.measured.moved and all("c" not in site.effects for site in found.sites)
    sites = [site.model_copy(update={"effects": {}, "passage": None}) for site in found.sites[:3]]
    text = map_text(found.model_copy(update={"sites": sites + found.sites[3:]}))
    assert "say   n/a  n/a  n/a" in text and "n/a was not measured" in " ".join(text.split())


def test_another_tokenisation_is_warned_of_and_is_no_role(tmp_path, caplog):
    prompts = {"template": ["the {a} saw b", "a {a}s saw b"], "slots": {"a": WORDS[:4]}}
    tokenizer = tiny.tokenizer()
    tokenizer.add_tokens([f"{word}s" for word in WORDS[:4]])
    model = tiny.model("llama")
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    found = mapped(tmp_path, (model, tokenizer), prompts=prompts)
    assert "{a} is tokenised differently" in caplog.text and found.measured.retokenised == ["a"]
    formulas = [site.formula for site in found.sites if site.position == "a" and site.formula]
    assert formulas and not any("template" in formula for formula in formulas)


@pytest.mark.downloads
def test_the_strongest_role_is_named_and_a_weak_edit_leads_no_cell(tmp_path):
    """The pronoun follows the repeated noun. Exchanging the two nouns hardly changes it."""
    nouns = ["king", "boy", "father", "uncle", "man", "queen", "girl", "mother", "aunt", "woman"]
    prompts = {
        "template": "The {a} met the {b}. The {who} raised",
        "answers": [" his", " her"],
        "slots": {"a": nouns, "b": "a", "who": ["{a}", "{b}"]},
    }
    found = mapped(tmp_path, "hf:EleutherAI/pythia-70m", prompts=prompts, layers=[4], trials=40)
    first = next(claim.text for claim in found.claims if "the last token holds" in claim.text)
    assert "that has appeared more than once" in first
    assert max(site.effect for site in found.sites) < 1.1


@pytest.mark.downloads
def test_a_close_fit_gets_all_the_test_edits_if_a_few_leave_it_unsure(tmp_path):
    singular = ["dog", "pilot", "child", "woman", "boss", "actress", "witness", "bus"]
    plural = ["dogs", "pilots", "authors", "keys", "children", "women", "men", "people"]
    prompts = {
        "template": "The {subject} near the {place}",
        "answers": [" is", " are"],
        "slots": {
            "subject": {"singular": singular, "plural": plural},
            "place": ["door", "car", "tree", "house", "bridge", "station"],
        },
    }
    found = mapped(tmp_path, "hf:openai-community/gpt2", prompts=prompts, layers=[4], trials=56)
    site = found.site(4, "subject")
    assert site.formula == "group(subject)" and site.test_edits > 8 and site.low > 0
