"""Masked models, encoder-decoders and classifiers, whose states also see later words."""

import numpy as np
import pytest
import tiny
import torch
import transformers as hf
from mapping import mapped
from tokenizers import processors

from rolerules import Layers, RoleRulesError
from rolerules.maps.patching.language_model import PromptedModel
from rolerules.maps.prompts.reading import read_prompts
from rolerules.maps.sites import Site
from rolerules.networks.pretrained.stream import Stream

SIZES = tiny.SIZES | {"vocab_size": len(tiny.WORDS) + 1}
LABELS = {"id2label": {0: "no", 1: "yes", 2: "maybe"}}
T5 = {"d_model": 16, "d_kv": 4, "d_ff": 16, "num_heads": 4, "decoder_start_token_id": 0}
BART = {"d_model": 16, "encoder_layers": 3, "decoder_layers": 2, "init_std": 0.5}
BART |= {f"{s}_{k}": 4 for s in ("encoder", "decoder") for k in ("attention_heads", "ffn_dim")}
# Each has a model, and the position at which it is read.
MODELS = {
    "masked": (lambda: hf.BertForMaskedLM(hf.BertConfig(**SIZES)), "mask"),
    "labels": (
        lambda: hf.BertForSequenceClassification(hf.BertConfig(**SIZES, **LABELS)),
        "(class)",
    ),
    "causal labels": (
        lambda: hf.GPT2ForSequenceClassification(
            hf.GPT2Config(**SIZES | {"pad_token_id": None}, **LABELS)
        ),
        "last",
    ),
    "t5": (
        lambda: hf.T5ForConditionalGeneration(hf.T5Config(vocab_size=21, num_layers=3, **T5)),
        "(decoder)",
    ),
    "bart": (
        lambda: hf.BartForConditionalGeneration(hf.BartConfig(vocab_size=21, **BART)),
        "(decoder)",
    ),
}
WORDS = ["cat", "dog", "hen", "big cat", "fox"]
PROMPTS = {"template": "the {one} saw [MASK] and {other}", "slots": {"one": WORDS, "other": "one"}}


def network(name):
    tokenizer = tiny.tokenizer()
    tokenizer.add_special_tokens({"mask_token": "[MASK]"})
    if name != "causal labels":
        tokenizer.cls_token = "[BOS]"
        framed = processors.TemplateProcessing("[BOS] $A [EOS]", None, [("[BOS]", 2), ("[EOS]", 3)])
        tokenizer.backend_tokenizer.post_processor = framed
    torch.manual_seed(0)
    return MODELS[name][0]().eval(), tokenizer


def by_hooks(name, texts, layer, position):
    """The first text's logits, with a state from the second."""
    model, tokenizer = network(name)
    stack = Stream(model, decoder=model.get_decoder() if position == "(decoder)" else None)
    token = {"one": 2, "mask": 4, "other": 6, "last": -1}.get(position, 0)
    seen = []

    def after(block, arguments, out):
        states = out if torch.is_tensor(out) else out[0]
        seen.append(states[0, token].clone())
        states[0, token] = seen[0]

    more = {}
    if model.config.is_encoder_decoder:
        more["decoder_input_ids"] = torch.tensor([[model.config.decoder_start_token_id]])
    with stack.blocks[min(layer, len(stack.blocks)) - 1].register_forward_hook(after):
        _, logits = (model(torch.tensor([tokenizer.encode(t)]), **more).logits for t in texts[::-1])
    return logits[0, 4] if name == "masked" else logits.flatten()


@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
def test_patches_are_those_of_plain_hooks(name):
    texts = "the cat saw [MASK] and dog", "the cat saw [MASK] and hen"
    task = read_prompts(PROMPTS)
    prompt, edited = pair = task.parse(*texts)
    model = PromptedModel(*network(name), task, pair, None)
    assert model.sees_later == (name != "causal labels") and model._resuming.skips_blocks
    for site in (Site(n, at) for n in (1, 2, 3) for at in ("one", "other", MODELS[name][1])):
        wanted = by_hooks(name, texts, site.layer, site.position)
        added = model.patched([prompt], site, model.changes([pair], site)[1])
        for [found] in (added, model.interchanged([(prompt, {site: edited})])):
            np.testing.assert_allclose(found, wanted, atol=1e-3)


@pytest.mark.parametrize("name", ["masked", "t5"])
@torch.no_grad()
def test_a_longer_word_leaves_the_other_states_alone(name):
    task = read_prompts(PROMPTS)
    prompt, edited = task.parse("the cat saw [MASK] and dog", "the cat saw [MASK] and big cat")
    model = PromptedModel(*network(name), task, [prompt], None)
    layer, wanted = (3, prompt) if name == "masked" else (0, edited)
    found = model.interchanged([(prompt, {Site(layer, "other"): edited})])
    np.testing.assert_allclose(found, model.logits([wanted]), atol=1e-3)


@pytest.mark.parametrize("name", ["masked", "labels", "t5"])
def test_a_site_may_hold_a_later_word(tmp_path, name):
    model, tokenizer = network(name)
    found = mapped(tmp_path, (model, tokenizer), prompts=PROMPTS, layers=[0, 3], parts=["mlp"])
    site = Layers(tmp_path).site(3, MODELS[name][1])
    assert site.effects["other"] == pytest.approx(1, abs=0.01) and "other" in site.formula
    assert site.change(["the cat saw [MASK] and dog"], ["the cat saw [MASK] and hen"]).any()
    assert "last" not in found.measured.positions and "last token " not in found.finding[:20]


@pytest.mark.parametrize(
    ("name", "keys", "cause"),
    [
        ("masked", {"template": "{one} saw {other}"}, "is read at one .MASK."),
        ("masked", {"answers": [" big cat", " big dog"]}, "a mask holds one token"),
        ("masked", {"answers": [" cat", " yak"]}, "has no token"),
        ("labels", {"correct": "{one}"}, 'no label "cat". It has "no", "yes" and "maybe"'),
    ],
)
def test_what_cannot_be_read_is_refused(tmp_path, name, keys, cause):
    with pytest.raises(RoleRulesError, match=cause):
        mapped(tmp_path, network(name), prompts=PROMPTS | keys)
