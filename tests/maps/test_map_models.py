"""A map is right, or is refused with the cause, however the user's model was made or wrapped."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import accelerate
import peft
import pytest
import tiny
import torch
import transformers as hf
from mapping import PETS, mapped, prompted

from rolerules import Layers, RoleRulesError
from rolerules.maps.reopening import reopened
from rolerules.networks.pretrained.models import load_model
from rolerules.networks.pretrained.stream import Stream
from rolerules.support.progress import Progress

pytestmark = pytest.mark.xdist_group("models")
VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
VISION |= {"num_attention_heads": 1, "image_size": 4, "patch_size": 4}


def quick(out, model, **options):
    options = {"prompts": PETS, "layers": [1], "trials": 8, "sample": 24} | options
    return mapped(out, (model, tiny.tokenizer()), **options)


def figures(found):
    return [figure for site in found.sites for figure in (site.effect, site.recovered or 0)]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    found = quick(tmp_path_factory.mktemp("plain"), tiny.model("llama"))
    assert any(site.recovered for site in found.sites)
    return found


def adapted(**options):
    config = peft.LoraConfig(target_modules=["q_proj", "v_proj"], **options)
    return peft.get_peft_model(tiny.model("llama"), config)


def compiled_in_place():
    if torch.__version__ < "2.7":
        pytest.skip("this torch cannot run a compiled Llama")
    model = tiny.model("llama")
    model.compile(backend="eager")
    model(torch.tensor([[4, 5]]))
    return model


def built_for_inference():
    with torch.inference_mode():
        return tiny.model("llama")


def in_mixed_precision():
    try:
        return accelerate.Accelerator(mixed_precision="bf16", cpu=True).prepare(tiny.model("llama"))
    finally:
        accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)


class LogitsOnly(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = tiny.model("llama")

    def forward(self, x):
        return self.inner(x).logits


def offloaded():
    return accelerate.cpu_offload(tiny.model("llama"), torch.device("cpu"))


@pytest.mark.parametrize(
    "make",
    [
        compiled_in_place,
        lambda: torch.compile(tiny.model("llama")),
        adapted,  # A new adapter adds nothing.
        built_for_inference,
        offloaded,
        in_mixed_precision,
        LogitsOnly,
    ],
)
def test_a_wrapped_model_gets_the_plain_ones_map(plain, tmp_path, make):
    model = make()
    before = [(weights.dtype, weights.is_inference()) for weights in model.parameters()]
    assert figures(quick(tmp_path, model)) == pytest.approx(figures(plain), abs=1e-3)
    assert before == [(weights.dtype, weights.is_inference()) for weights in model.parameters()]


def test_an_offloaded_models_map_knows_the_model_in_memory(tmp_path):
    with reopened(
        quick(tmp_path, offloaded()).origin, (tiny.model("llama"), tiny.tokenizer())
    ) as model:
        assert model.depth == 3


def test_half_precision_is_mapped_in_float32_and_left_as_it_was(tmp_path, monkeypatch):
    model = tiny.model("llama").bfloat16()
    weights = list(model.parameters())
    with monkeypatch.context() as patch, pytest.raises(RoleRulesError, match="no room for the"):
        patch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1000))
        quick(tmp_path, model)
    found = quick(tmp_path / "half", model)
    assert [*map(id, model.parameters())] == [*map(id, weights)] and model.dtype == torch.bfloat16
    with reopened(found.origin, (model, tiny.tokenizer())) as again:
        assert again.model.dtype == torch.float32
    assert figures(found) == figures(quick(tmp_path / "full", model.float()))
    assert "ran in float32, since rounding in its own bfloat16" in report_of(found)


def test_half_precision_stays_where_its_rounding_cannot_matter(tmp_path):
    torch.manual_seed(0)
    model = hf.LlamaForCausalLM(hf.LlamaConfig(**tiny.GROUPED | {"initializer_range": 0.2})).half()
    found = quick(tmp_path, model)
    assert found.precision.computed == "float16" and "ran in float16." in report_of(found)


def report_of(found):
    return Path(found.folder, "report.html").read_text()


def test_a_model_with_its_adapter_off_is_another_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = adapted(init_lora_weights=False)
    found = quick(None, model)
    with model.disable_adapter():
        with pytest.raises(RoleRulesError, match="holds a finished map"):
            quick(found.folder, model)
        with pytest.raises(RoleRulesError, match="predicts otherwise"):
            reopened(found.origin, (model, tiny.tokenizer())).__enter__()
        other = quick(None, model)
    assert other.folder != found.folder == quick(None, model).folder
    assert figures(other) != figures(found) == figures(Layers(found.folder))


def test_an_unfinished_map_does_not_go_on_with_the_adapter_off(plain, tmp_path):
    class Killing(Progress):
        def begin(self, what, steps=None):
            if what.startswith("Testing"):
                raise KeyboardInterrupt

    model = adapted(init_lora_weights=False)
    with pytest.raises(KeyboardInterrupt):
        quick(tmp_path, model, progress=Killing())
    with model.disable_adapter():
        assert figures(quick(tmp_path, model)) == pytest.approx(figures(plain), abs=1e-3)


@pytest.mark.parametrize("kind", [peft.PromptTuningConfig, peft.PrefixTuningConfig])
def test_virtual_tokens_are_refused(tmp_path, kind):
    config = kind(task_type="CAUSAL_LM", num_virtual_tokens=2)
    with pytest.raises(RoleRulesError, match="virtual tokens"):
        quick(tmp_path, peft.get_peft_model(tiny.model("gpt2"), config))


def test_a_looped_model_is_refused(tmp_path):
    model = tiny.model("llama")
    model.model.layers[2] = model.model.layers[1]
    with pytest.raises(RoleRulesError, match="runs block 1 2 times"):
        quick(tmp_path, model)


def test_a_patch_must_be_seen_to_act(monkeypatch):
    monkeypatch.setattr("rolerules.maps.patching.running._intervened", lambda *given: given[-1])
    with pytest.raises(RoleRulesError, match="patches do not reach it"):
        prompted("llama")


def test_the_short_cuts_are_checked_on_two_lengths(monkeypatch):
    model, _ = prompted("llama", 1)
    padded, run = [], type(model._resuming)._run

    def spy(self, patches, *rest):
        padded.append(len({len(patch.ids) for patch in patches}) > 1)
        return run(self, patches, *rest)

    monkeypatch.setattr(type(model._resuming), "_run", spy)
    for prompts in ([(2, 4, 5), (2, 4)], [(2, 4, 5)] * 2, [(2,)]):
        padded.clear()
        model._resuming.prepare(prompts)
        assert any(padded) and model._resuming.is_fast


def test_a_prompt_may_fill_the_context(tmp_path):
    torch.manual_seed(0)
    model = hf.GPT2LMHeadModel(hf.GPT2Config(**tiny.SIZES, n_positions=9))
    assert len(quick(tmp_path, model).measured.example.tokens) == 9
    with pytest.raises(RoleRulesError, match='no room for " big"'):
        quick(tmp_path, model, answers=[" big cat", " big dog"])


@pytest.mark.skipif(not hasattr(hf, "Gemma4TextConfig"), reason="transformers has no Gemma 4")
def test_shared_keys_and_values(tmp_path):
    sizes = {"num_hidden_layers": 4, "vocab_size_per_layer_input": 20, "global_head_dim": 8}
    sizes |= {"layer_types": ["sliding_attention", "full_attention"] * 2}
    config = hf.Gemma4TextConfig(
        **tiny.GROUPED | sizes, num_kv_shared_layers=2, hidden_size_per_layer_input=4
    )
    torch.manual_seed(0)
    found = quick(tmp_path, hf.Gemma4ForCausalLM(config), layers=[4], rare_answers=True)
    assert [site.effect for site in found.sites[-2:]] == pytest.approx([0, 1], abs=1e-3)


@pytest.mark.parametrize("name", ["Llava", "Mistral3"])
def test_a_model_that_also_sees_images_loads_by_name(tmp_path, name):
    text = {"model_type": "llama" if name == "Llava" else "mistral", **tiny.GROUPED}
    vision = {"model_type": "clip_vision_model" if name == "Llava" else "pixtral", **VISION}
    config = getattr(hf, f"{name}Config")(text_config=text, vision_config=vision)
    torch.manual_seed(0)
    for part in (getattr(hf, f"{name}ForConditionalGeneration")(config), tiny.tokenizer()):
        part.save_pretrained(tmp_path / "model")
    model, _ = load_model(str(tmp_path / "model"), "cpu", "float32", with_readout=True)
    assert len(Stream(model).blocks) == 3
    assert quick(tmp_path / "map", model, layers=[3]).sites[-1].effect == pytest.approx(1, abs=1e-3)


CONFIGS = {
    "pickled": {"model_type": "gpt2"},
    "unheard": {"model_type": "unheard-of"},
    "custom": {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}},
}


@pytest.fixture
def hub():
    """A hub on this machine, whose models have a configuration and no safetensors."""

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            name = next(name for name in (*CONFIGS, "gated", "absent") if name in self.path)
            is_there = name in CONFIGS and self.path.endswith("/config.json")
            body = json.dumps(CONFIGS[name]).encode() if is_there else b""
            refusals = {"gated": (403, "GatedRepo"), "absent": (404, "RepoNotFound")}
            status, code = (200, "") if is_there else refusals.get(name, (404, "EntryNotFound"))
            self.send_response(status)
            headers = {"X-Error-Code": code, "X-Repo-Commit": "a" * 40, "ETag": f'"{name}"'}
            for header in (headers | {"Content-Length": len(body)}).items():
                self.send_header(*header)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


LOAD_EACH = """
import os, sys, transformers.modeling_utils
from rolerules import RoleRulesError
from rolerules.networks.pretrained.models import load_model

transformers.modeling_utils.auto_conversion = lambda *_, **__: sys.exit("it asked for a conversion")
for name in sys.argv[1:]:
    try:
        load_model(f"some/{name}", "cpu", "float32", with_readout=True)
    except RoleRulesError as error:
        print(error)
assert "DISABLE_SAFETENSORS_CONVERSION" not in os.environ
"""


def test_a_model_that_cannot_be_loaded_gets_its_real_cause(hub, tmp_path):
    """In a process of its own, since the libraries keep the hub's address."""
    causes = {
        "gated": "it is gated",
        "absent": "the hub shows no model of that name",
        "unheard": "does not recognize this architecture",
        "custom": "it needs code of its own",
        "pickled": "it has no weights as safetensors",
    }
    environment = os.environ | {"HF_ENDPOINT": hub, "HF_HOME": str(tmp_path), "HF_TOKEN": ""}
    environment.pop("DISABLE_SAFETENSORS_CONVERSION", None)
    command = [sys.executable, "-c", LOAD_EACH, *causes]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    for (name, cause), message in zip(causes.items(), done.stdout.splitlines(), strict=True):
        assert cause in message and ("safetensors" in message) == (name == "pickled")
