"""A map on other prompts, other ways to name a model, sweeps of maps, and a map's commands."""

import json

import numpy as np
import peft
import pytest
import tiny
import torch
import wired
from mapping import mapped

import rolerules
from rolerules import Layers, RoleRulesError
from rolerules.networks.pretrained.models import load_model

pytestmark = pytest.mark.xdist_group("elsewhere")
PETS = 'template = "the {a} saw {b} runs"\n[slots]\na = ["cat", "dog", "hen", "fox"]\nb = "a"\n'
IDS = torch.tensor([[2, 4, 5, 6]])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("elsewhere")
    for name in ("llama", "gpt2"):
        for part in (tiny.model(name), tiny.tokenizer()):
            part.save_pretrained(made / name)
    (made / "pets.toml").write_text(PETS)
    return made


def test_vectors_and_the_program_carry_to_another_template(tmp_path):
    network, prompts = wired.case("keys")
    found = mapped(tmp_path, network, prompts=prompts, program=True)
    site = found.site(2, "last")
    own = site.change(["n0 c0 n1 c1 n0 is"], ["n0 c2 n1 c1 n0 is"])
    other = site.change(["say n0 c0 , n1 c1 n0 of"], ["say n0 c2 , n1 c1 n0 of"])
    assert own.any() and np.array_equal(own, other)
    with pytest.raises(RoleRulesError, match="one listed word for each slot"):
        site.change(["say n0 c0"], ["say n0 c2"])
    with pytest.raises(RoleRulesError, match="lack .q."):
        found.audit(prompts=wired.task("{a} {x} {b} {y}", **dict.fromkeys("axby", wired.NAMES)))
    works = found.audit(prompts=prompts | {"template": "say {a} {x} , {b} {y} {q} of"})
    fails = found.audit(prompts=prompts | {"template": "{a} of {x} {b} of {y} {q} is"})
    assert not works.short_of(0.9) and "layer 1, y" in fails.short_of(0.9)


def test_a_folder_with_an_adapter_loads(folder, tmp_path):
    base, _ = load_model(str(folder / "llama"), "cpu", "float32", with_readout=True)
    plain = base(IDS).logits
    config = peft.LoraConfig(target_modules=["o_proj"], init_lora_weights=False)
    adapted = peft.get_peft_model(base, config)
    adapted.save_pretrained(tmp_path / "lora")
    model, _ = load_model(str(tmp_path / "lora"), "auto", "float32", with_readout=True)
    assert model(IDS).logits.allclose(adapted(IDS).logits) and not model(IDS).logits.allclose(plain)
    options = {"prompts": folder / "pets.toml", "layers": [3], "effects_only": True}
    assert mapped(tmp_path / "map", str(tmp_path / "lora"), heads=True, **options).heads
    adapted.save_pretrained(tmp_path / "pickled", safe_serialization=False)
    with pytest.raises(RoleRulesError, match="pickle"):
        load_model(str(tmp_path / "pickled"), "cpu", "float32", with_readout=True)


@pytest.mark.downloads
def test_a_revision_is_asked_for():
    model, _ = load_model("EleutherAI/pythia-14m@main", "cpu", "float32", with_readout=True)
    assert model.name_or_path == "EleutherAI/pythia-14m"
    with pytest.raises(RoleRulesError, match="cannot load the model .*@no-such-step"):
        load_model("EleutherAI/pythia-14m@no-such-step", "cpu", "float32", with_readout=True)


def test_a_model_that_is_too_large_is_spread(folder, tmp_path, monkeypatch, caplog):
    options = {"prompts": folder / "pets.toml", "layers": [1, 2], "parts": ["mlp"], "trials": 8}
    whole = mapped(tmp_path / "whole", str(folder / "llama"), **options)
    monkeypatch.setattr("accelerate.utils.get_max_memory", lambda: {"cpu": 32_000})
    with caplog.at_level("INFO", "rolerules"):
        spread = mapped(tmp_path / "spread", str(folder / "llama"), **options)
    assert "weights are on: cpu, disk" in caplog.text
    one, other = (
        [x for s in (*m.sites, *m.parts) for x in (s.effect, s.recovered or 0)]
        for m in (whole, spread)
    )
    assert one == pytest.approx(other, abs=1e-3)


def test_a_sweep_of_maps_says_what_they_share(cli, folder):
    (folder / "grid.toml").write_text(
        'prompts = "pets.toml"\neffects_only = true\n[grid]\n'
        'network = ["llama", "gpt2", "hf:./absent"]\n'
    )
    printed = cli("sweep", folder / "grid.toml", "--out", folder / "s", "--workers", 1, status=2)
    assert "1 of 3 cells failed" in printed.err and "{a} reaches the last token" in printed.out
    stored = json.loads((folder / "s/sweep.json").read_text())
    [shared] = [c for c in stored["claims"] if c["text"] == "{a} reaches the last token"]
    for name, (depth, _) in shared["depths"].items():
        sites = Layers(folder / "s/cells" / name).sites
        arrived = [s.layer for s in sites if s.position == "last" and s.effects["a"] > 0.2]
        assert round(3 * depth) in arrived
    (folder / "grid.toml").write_text('prompts = "pets.toml"\n[grid]\ntrials = [8, 0]\n')
    with pytest.raises(RoleRulesError, match="line 3: trials"):
        rolerules.sweep(folder / "grid.toml", folder / "other")


def test_commands_work_on_a_map_or_say_what_does(cli, folder, tmp_path):
    mapped(tmp_path, str(folder / "llama"), prompts=folder / "pets.toml", layers=[0], trials=8)
    assert "layer 0, b: h = b + V1[word(b)]" in cli("equation", tmp_path).out
    assert "V_{1}" in cli("equation", tmp_path, "--site", "0:b", "--form", "latex").out
    page = (tmp_path / "report.html").read_text()
    (tmp_path / "report.html").write_text("mine")
    cli("report", tmp_path)
    assert (tmp_path / "report.html").read_text() == page
    assert (tmp_path / "report.edited.html").read_text() == "mine"
    assert "A map takes fit" in cli("frontier", tmp_path, status=2).err
