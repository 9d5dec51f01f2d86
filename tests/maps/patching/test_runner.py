"""Rows that set several sites, and spans. Plain hooks and nnsight are the oracles."""

import numpy as np
import pytest
import tiny
import torch
from mapping import PROMPTS, prompted

from rolerules.maps.patching.running import Intervention, Row
from rolerules.maps.prompts.reading import read_prompts
from rolerules.maps.sites import STREAM, Site
from rolerules.networks.pretrained.stream import Stream


def by_hooks(model, ids, interventions):
    def put(layer, stream):
        stream = stream.clone()
        for each in interventions:
            if each.layer == layer:
                stream[0, each.tokens] = each.states
        return stream

    def after(layer):
        return lambda _, __, out: (
            put(layer, out) if torch.is_tensor(out) else (put(layer, out[0]), *out[1:])
        )

    blocks = Stream(model).blocks
    hooks = [blocks[0].register_forward_pre_hook(lambda _, given: (put(0, given[0]), *given[1:]))]
    hooks += [block.register_forward_hook(after(n + 1)) for n, block in enumerate(blocks)]
    logits = model(torch.tensor([ids])).logits[0, -1]
    for hook in hooks:
        hook.remove()
    return logits


def random_rows(model, prompts):
    """Rows with up to three spans each, at any layers."""
    random = np.random.default_rng(0)
    rows = []
    for number, prompt in enumerate(prompts):
        ids = model.ids(prompt)
        starts = random.choice(range(2, len(ids) - 1, 2), number % 4, replace=False)
        states = torch.tensor(random.normal(size=(3, 2, 16))).float()
        layers = random.integers(1 if number else 0, 4, size=3).tolist()
        each = zip(layers, starts.tolist(), states, strict=False)
        rows.append(Row(ids, [Intervention(n, STREAM, [at, at + 1], new) for n, at, new in each]))
    return rows


@pytest.mark.parametrize("name", tiny.CONFIGS)
@torch.no_grad()
def test_a_row_sets_any_number_of_sites(name):
    model, prompts = prompted(name)
    rows = random_rows(model, prompts)
    for row, found in zip(rows, model._resuming.logits(rows), strict=True):
        np.testing.assert_allclose(found, by_hooks(model.model, *row), rtol=2e-3, atol=2e-3)


@torch.no_grad()
def test_nnsight_agrees():
    nnsight = pytest.importorskip("nnsight")
    model, prompts = prompted("gpt2")
    rows = random_rows(model, prompts)[1:]
    wanted = model._resuming.logits(rows)
    traced = nnsight.NNsight(tiny.model("gpt2"))
    for row, own in zip(rows, wanted, strict=True):
        with traced.trace(torch.tensor([row.ids])):
            for each in sorted(row.interventions, key=lambda each: each.layer):
                stream = traced.transformer.h[each.layer - 1].output
                stream[0, each.tokens] = each.states
            logits = traced.lm_head.output.save()
        np.testing.assert_allclose(own, logits[0, -1], rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("name", ["llama", "bloom", "mamba"])
def test_a_whole_span_brings_its_word_whatever_its_length(name):
    """These models' embeddings hold no position, so the patched prompt is the edited one."""
    model, _ = prompted(name)
    parse = read_prompts(PROMPTS).parse
    pairs = [
        parse("say : the cat saw the dog and dog", "say : the big cat saw the dog and dog"),
        parse("say : the foxs saw a b the dog and dog", "say : the cat saw the dog and dog"),
        parse("say : the hens saw the cat and cat", "say : the cat saw a b the hens and hens"),
    ]
    sites = [Site(0, position) for position in ("one", "how", "other", "last")]
    edited = model.logits([edited for _, edited in pairs])
    np.testing.assert_allclose(
        model.interchanged([(p, dict.fromkeys(sites, other)) for p, other in pairs]),
        edited,
        atol=2e-3,
    )
    at_the_top = model.interchanged([(p, {Site(3, "one"): other}) for p, other in pairs])
    np.testing.assert_allclose(at_the_top, model.logits([p for p, _ in pairs]), atol=2e-3)
