"""Attention heads as sites."""

import numpy as np
import pytest
import tiny
import torch
from browsing import visiting
from mapping import mapped, prompted
from playwright.sync_api import expect

from rolerules import RoleRulesError
from rolerules.maps.patching.running import Intervention, Row
from rolerules.maps.sites import HEAD, ModelPart, Site
from rolerules.networks.pretrained.stream import Stream


def attention_of(model, block):
    names = ("attn", "attention", "self_attn")
    return next(m for n, m in Stream(model).blocks[block].named_children() if n in names)


@pytest.mark.parametrize("name", ["gpt2", "neox", "llama", "qwen2", "qwen3"])
@torch.no_grad()
def test_patching_all_heads_is_patching_the_attention_output(name):
    model, (prompt, edited) = prompted(name, 2, heads=True)
    sites = [Site(1, "last", ModelPart(HEAD, head)) for head in range(model.heads)]
    changes = [torch.tensor(model.changes([(prompt, edited)], site)[1][0]) for site in sites]
    token, others = (model.places(each)["last"] for each in (prompt, edited))
    attention, seen = attention_of(model.model, 1), []

    def put(module, arguments, output):
        output[0][0, token] = seen[0]

    with attention.register_forward_hook(lambda m, a, out: seen.append(out[0][0, others].clone())):
        model.model(torch.tensor([model.ids(edited)]))
    with attention.register_forward_hook(put):
        wanted = model.model(torch.tensor([model.ids(prompt)])).logits[0, -1]

    runner = model._resuming
    [reading] = runner.keep([model.ids(edited)])
    every = [
        Intervention(1, site.part, token, runner.states(reading, 1, site.part)[[others]])
        for site in sites
    ]
    np.testing.assert_allclose(runner.logits([Row(model.ids(prompt), every)])[0], wanted, atol=2e-3)
    alone = model.patched([prompt], sites[2], changes[2][None].numpy())[0]
    assert (
        np.abs(alone - wanted.numpy()).max() > 0.01 < np.abs(alone - model.logits([prompt])).max()
    )


def test_another_layout_is_refused():
    with pytest.raises(RoleRulesError, match="not that of bloom"):
        prompted("bloom", heads=True)


def test_a_planted_head_is_found_with_what_it_writes(tmp_path, browser):
    """Only head 1.2 writes anything. It attends evenly, and so adds up the words."""
    model = tiny.model("llama")
    with torch.no_grad():
        for number, block in enumerate(model.model.layers):
            block.mlp.down_proj.weight.zero_()
            block.self_attn.q_proj.weight.zero_()
            block.self_attn.o_proj.weight.view(16, 4, 8)[:, [0, 1, 3] if number == 1 else ...] = 0
    slots = {"one": ["cat", "dog", "hen", "fox", "big"], "other": "one"}
    prompts = {"template": "{one} and {other} saw the", "slots": slots}
    found = mapped(tmp_path, (model, tiny.tokenizer()), prompts=prompts, heads=True)
    [head] = [head for head in found.heads if abs(head.effect) > 1e-3]
    assert (head.block, head.head, head.position, len(found.heads)) == (1, 2, "last", 16)
    assert head.effect == pytest.approx(1, abs=0.01) and head.recovered > 0.99
    assert "head 1.2 (+100%) writes the words in {one} and {other}" in found.finding
    change = found.site(1, "last", head=2).change(["cat and dog saw the"], ["cat and hen saw the"])
    assert change.shape == (1, 8) and change.any()
    with visiting(browser, f"file://{tmp_path}/report.html") as page:
        page.get_by_role("link", name="1.2", exact=True).click()
        expect(page.locator(".site:visible")).to_contain_text("Head 1.2, the last token")
