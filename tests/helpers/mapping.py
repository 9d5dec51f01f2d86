"""Small maps of tiny models, and the plain hooks that they are checked against."""

from contextlib import nullcontext
from random import Random
from unittest.mock import patch

import tiny
import torch
from browsing import SCRIPT

import rolerules
from rolerules.maps.patching.language_model import PromptedModel
from rolerules.maps.prompts.reading import read_prompts
from rolerules.networks.pretrained.stream import Stream

ANIMALS = ["cat", "dog", "hens", "foxs", "big cat", SCRIPT]

PROMPTS = {
    "template": "say : the {one} saw{how} the {other} and {again}",
    "slots": {"one": ANIMALS, "other": "one", "how": ["", " a b"], "again": ["{one}", "{other}"]},
}


def hooked(model, ids, layer, token, change):
    """The logits at every token, and the state before the change was added."""
    blocks, seen = Stream(model).blocks, []

    def add(stream):
        seen.append(stream[0, token].detach().clone())
        return stream + (torch.arange(len(ids)) == token)[:, None] * change

    def after(block, arguments, out):
        return add(out) if torch.is_tensor(out) else (add(out[0]), *out[1:])

    with (
        blocks[layer - 1].register_forward_hook(after)
        if layer
        else blocks[0].register_forward_pre_hook(lambda _, given: (add(given[0]), *given[1:]))
    ):
        return model(torch.tensor([ids])).logits[0], seen[0]


def prompted(name, count=12, chat=None, parts=(), **keys):
    task, random = read_prompts(PROMPTS | keys), Random(0)
    prompts = [task.draw(random, "train") for _ in range(count)]
    return PromptedModel(
        tiny.model(name), tiny.tokenizer(), task, prompts, None, chat=chat, parts=parts
    ), prompts


def mapped(out, network=None, program=False, **options):
    """The `program` takes most of a tiny map's time, so it is left out unless it is asked for."""
    network = network or (tiny.model("llama"), tiny.tokenizer())
    options = {"prompts": PROMPTS, "trials": 16, **options}
    skipped = patch("rolerules.maps.pipeline.find_program", return_value=(None, None, ""))
    with nullcontext() if program else skipped:
        return rolerules.layers(**options, network=network, out=out)


PETS = {
    "template": "the {one} saw the {other} and {again} b",
    "answers": [" {one}"],
    "slots": {"one": ["cat", "dog", "hen"], "other": "one", "again": ["{one}", "{other}"]},
}
