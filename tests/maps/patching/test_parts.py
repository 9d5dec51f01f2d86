"""Heads, attention and MLPs as sites, beside plain hooks on modules that are named here."""

import numpy as np
import pytest
import tiny
import torch
import transformers as hf
from mapping import PETS, mapped

from rolerules import RoleRulesError
from rolerules.maps.patching.language_model import PromptedModel
from rolerules.maps.prompts.reading import read_prompts
from rolerules.maps.report.terminal import map_text
from rolerules.maps.sites import ATTENTION, HEAD, MLP, ModelPart, Site
from rolerules.networks.pretrained.stream import Stream

EXPERTS = {"num_local_experts": 4, "num_experts": 4, "num_experts_per_tok": 2}
EXPERTS |= {"moe_intermediate_size": 8}
LLAMA = "self_attn.o_proj", "self_attn", "mlp"
NORMED = "self_attn.o_proj", "post_attention_layernorm", "post_feedforward_layernorm"
BERT = "attention.output.dense", "attention.output.dense", "output.dense"
# For each type: the heads' projection, attention and the MLP.
MODULES = {
    **dict.fromkeys(
        "llama mistral qwen2 qwen3 gemma phi3 olmo stablelm starcoder2 cohere granite smollm3 "
        "qwen3_moe mixtral olmoe gpt_oss".split(),
        LLAMA,
    ),
    **dict.fromkeys(["gemma2", "gemma3_text", "olmo2"], NORMED),
    **dict.fromkeys(["gpt2", "gpt_bigcode"], ("attn.c_proj", "attn", "mlp")),
    "gpt_neox": ("attention.dense", "attention", "mlp"),
    "gptj": ("attn.out_proj", "attn", "mlp"),
    "phi": ("self_attn.dense", "self_attn", "mlp"),
    "opt": ("self_attn.out_proj", "self_attn", "fc2"),
    "bloom": ("self_attention.dense", "self_attention.dense", "mlp.dense_4h_to_h"),
    "falcon": ("self_attention.dense", "self_attention", "mlp"),
    "bert": BERT,
    "roberta": BERT,
}


def tiny_model(name):
    sizes = tiny.SIZES | {"num_key_value_heads": 2, "head_dim": 4, "ffn_dim": 16, "rotary_dim": 2}
    sizes |= EXPERTS | {"residual_multiplier": 0.3}
    if name in ("falcon", "gpt_bigcode"):
        del sizes["head_dim"], sizes["num_key_value_heads"]
    torch.manual_seed(0)
    config = hf.AutoConfig.for_model(name, **sizes, is_decoder=True)
    return hf.AutoModelForCausalLM.from_config(config).eval()


def by_hooks(model, pair, module, head):
    """The logits with a module's output, or one head of its input, from the edited prompt."""
    seen = []

    def visit(states):
        states = states.clone()
        last = states.view(-1, 1 if head is None else 4, 4 if head else 16)[-1, head or 0]
        seen.append(last.clone())
        last[:] = seen[0]
        return states

    def after(module, arguments, out):
        return visit(out) if torch.is_tensor(out) else (visit(out[0]), *out[1:])

    with (
        module.register_forward_pre_hook(lambda _, given: visit(given[0].contiguous()))
        if head
        else module.register_forward_hook(after)
    ):
        return [model(torch.tensor([ids])).logits[0, -1] for ids in pair[::-1]][1]


@pytest.mark.parametrize("name", MODULES)
@torch.no_grad()
def test_each_part_is_patched_as_by_plain_hooks(name):
    task, model = read_prompts(PETS | {"answers": None}), tiny_model(name)
    pair = task.parse("the cat saw the dog and cat b", "the hen saw the dog and dog b")
    prompted = PromptedModel(
        model, tiny.tokenizer(), task, pair, None, parts=[HEAD, ATTENTION, MLP]
    )
    parts = ModelPart(HEAD, 2), ModelPart(ATTENTION), ModelPart(MLP)
    for part, path in zip(parts, MODULES[name], strict=True):
        module = Stream(model).blocks[1].get_submodule(path)
        wanted = by_hooks(model, [*map(prompted.ids, pair)], module, part.number)
        site = Site(1, "last", part)
        [found] = prompted.patched(pair[:1], site, prompted.changes([pair], site)[1])
        moved = np.abs(wanted.numpy() - prompted.logits(pair[:1])).max()
        assert np.abs(found - wanted.numpy()).max() < 0.02 * moved


@pytest.mark.parametrize(
    ("part", "cause"), [("heads", "any attention"), ("mlp", "is not its input")]
)
def test_a_part_that_cannot_be_found_is_refused(tmp_path, part, cause):
    with pytest.raises(RoleRulesError, match=cause):
        mapped(tmp_path, (tiny.model("mamba"), tiny.tokenizer()), parts=[part])


def test_a_planted_head_is_found_with_what_it_writes(tmp_path):
    """Only head 1.2 writes anything. It attends evenly, and so adds up the words."""
    model = tiny.model("llama")
    with torch.no_grad():
        for number, block in enumerate(model.model.layers):
            block.mlp.down_proj.weight.zero_()
            block.self_attn.q_proj.weight.zero_()
            block.self_attn.o_proj.weight.view(16, 4, 8)[:, [0, 1, 3] if number == 1 else ...] = 0
    slots = {"one": ["cat", "dog", "hen", "fox", "big"], "other": "one"}
    prompts = {"template": "{one} and {other} saw the", "slots": slots}
    found = mapped(
        tmp_path, (model, tiny.tokenizer()), prompts=prompts, heads=True, parts=["attention", "mlp"]
    )
    [head] = [head for head in found.heads if abs(head.effect) > 1e-3]
    assert (head.block, head.head, head.position, len(found.heads)) == (1, 2, "last", 16)
    assert head.effect == pytest.approx(1, abs=0.01) and head.recovered > 0.99
    assert "head 1.2 (+100%) writes the words in {one} and {other}" in found.finding
    of_parts = map_text(found).partition("Which parts of the blocks matter?")[2]
    assert "head 1.2 (+100%) writes" in of_parts
    [whole] = [part for part in found.parts if abs(part.effect) > 1e-3]
    assert (whole.block, whole.part, whole.effect) == (1, "attention", pytest.approx(1, abs=0.01))
    assert "attention layer 1 (+100%) writes the words in" in found.finding
    assert found.fit(1, "last", "word(one)", part="attention").difference.value < -0.3
    change = found.site(1, "last", head=2).change(["cat and dog saw the"], ["cat and hen saw the"])
    assert change.shape == (1, 8) and change.any()
