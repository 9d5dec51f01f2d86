"""Sites share the model's batches, whatever their size and the kernel."""

import numpy as np
import pytest
import tiny
import torch
import transformers as hf
from mapping import mapped, prompted

from rolerules.maps.sites import Site
from rolerules.networks.pretrained import kernels

WORDS = ["cat", "dog", "hen", "fox"]


def calls_and_sites(out, depth, slots, monkeypatch):
    monkeypatch.setattr("rolerules.maps.patching.room._CPU_TOKENS", 10**6)  # As on a GPU.
    torch.manual_seed(0)
    model = hf.LlamaForCausalLM(hf.LlamaConfig(**tiny.GROUPED | {"num_hidden_layers": depth}))
    calls = []
    model.register_forward_pre_hook(lambda *_: calls.append(1))
    names = "abcdef"[:slots]
    template = " and ".join(f"{{{name}}}" for name in names) + " saw"
    prompts = {"template": template, "slots": {n: [*WORDS, tiny.WORDS[11]] for n in names}}
    found = mapped(out, (model, tiny.tokenizer()), prompts=prompts, effects_only=True)
    assert not any(site.formula for site in found.sites) and found.program is None
    return len(calls), len(found.sites)


def test_calls_grow_with_the_depth_and_not_with_the_sites(tmp_path, monkeypatch):
    (calls, sites), (wide_calls, wide_sites), (deep_calls, _) = (
        calls_and_sites(tmp_path / f"{depth}-{slots}", depth, slots, monkeypatch)
        for depth, slots in ((2, 2), (2, 6), (8, 2))
    )
    assert wide_sites == 3 * sites and wide_calls < 1.3 * calls and deep_calls < 3 * calls


def test_a_batch_is_halved_when_memory_runs_out():
    model, prompts = prompted("llama", 24)
    changes = np.ones((24, 16), np.float32)
    wanted = model.patched(prompts, Site(1, "one"), changes)
    room = [5]

    def run_out(block, given):
        if len(given[0]) > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model.model.model.layers[2].register_forward_pre_hook(run_out)
    np.testing.assert_allclose(model.patched(prompts, Site(1, "one"), changes), wanted, atol=1e-3)
    room[0] = 0
    with pytest.raises(torch.OutOfMemoryError):
        model.patched(prompts, Site(1, "one"), changes)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN")
@pytest.mark.parametrize("name", ["gpt2", "llama"])
@pytest.mark.parametrize("gain", [0, 10**9])
def test_a_faster_kernel_changes_no_result_and_is_taken_off(monkeypatch, name, gain):
    monkeypatch.setattr(kernels, "_LEAST_WEIGHTS", 1)
    monkeypatch.setattr(kernels, "_CLEAR_GAIN", gain)
    model, prompts = prompted(name)
    given = prompts, Site(1, "one"), np.ones((12, 16), np.float32)

    def results():
        return np.hstack([model.patched(*given), model.gradients(*given, model.logits(prompts))])

    def is_packed():
        return any(
            "forward" in vars(module)
            for module in model.model.modules()
            if hasattr(module, "weight")
        )

    wanted = results()
    with kernels.fastest_kernel(model.model):
        assert is_packed() == (gain == 0)
        np.testing.assert_allclose(results(), wanted, rtol=1e-2, atol=1e-2)
    assert not is_packed()
