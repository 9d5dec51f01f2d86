"""Activation patching on the README's prompts, by rolerules and by TransformerLens.

    python benchmarks/lens.py

Both patch every position of the map before each block of GPT-2, on the same edits, and give the
answers' logits. Loading is not timed. TransformerLens needs prompts of one length.
"""

from __future__ import annotations

import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from scipy.special import log_softmax
from transformer_lens import TransformerBridge, patching

from rolerules.maps.patching.language_model import PromptedModel
from rolerules.maps.patching.patches import Patches
from rolerules.maps.patching.turns import by_turns
from rolerules.maps.prompts.edits import draw_edits, in_turns
from rolerules.maps.prompts.reading import read_prompts
from rolerules.maps.settings import MapSettings
from rolerules.maps.sites import Site
from rolerules.networks.pretrained.kernels import fastest_kernel

NAME, EDITS = "openai-community/gpt2", 30


def by_rolerules(model: PromptedModel, edits, sites) -> np.ndarray:
    """[sites, edits, answers]"""
    with fastest_kernel(model.model):
        patches = Patches(model, edits, sites, MapSettings())

        def at(site: Site) -> np.ndarray:
            rows, logits = patches.reaching(site.position), patches.before.copy()
            if len(rows):
                logits[rows] = patches.patched(site, rows, patches.real_changes(site, rows))
            return logits

        return np.array(by_turns([partial(at, site) for site in sites]))


@torch.no_grad()
def by_lens(lens, model: PromptedModel, edits, sites) -> np.ndarray:
    prompts, edited = (torch.tensor([model.ids(e.pair[side]) for e in edits]) for side in (0, 1))
    places, found = model.places(edits[0].prompt), []

    def keep_answers(logits: torch.Tensor) -> torch.Tensor:
        found.append(logits[:, -1, model.answers.first_tokens].numpy())
        return logits[0, 0, 0]

    patching.generic_activation_patch(
        lens,
        prompts,
        lens.run_with_cache(edited)[1],
        keep_answers,
        patching.layer_pos_patch_setter,
        "resid_pre",
        index_df=pd.DataFrame([{"layer": s.layer, "pos": places[s.position]} for s in sites]),
    )
    return np.array(found)


def main() -> None:
    task = read_prompts(Path(__file__).with_name("prompts") / "ioi.toml")
    gpt2 = transformers.AutoModelForCausalLM.from_pretrained(NAME)
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    drawn = in_turns(list(draw_edits(task, EDITS, MapSettings())["validation"].values()))
    model = PromptedModel(gpt2, tokenizer, task, [edit.prompt for edit in drawn], None)
    shortest = min(len(model.ids(edit.prompt)) for edit in drawn)
    edits = [e for e in drawn if all(len(model.ids(p)) == shortest for p in e.pair)][:EDITS]
    sites = [Site(*at) for at in product(range(model.depth), model.places(edits[0].prompt))]
    lens = TransformerBridge.boot_transformers(NAME, device="cpu")
    results = []
    for name, method in {
        "rolerules": by_rolerules,
        "TransformerLens": partial(by_lens, lens),
    }.items():
        started = time.perf_counter()
        results.append(log_softmax(method(model, edits, sites), axis=2))
        print(f"{name}: {time.perf_counter() - started:.1f} s", flush=True)
    gap = np.abs(np.subtract(*results)).max()
    print(f"{len(sites)} sites, {len(edits)} edits. Log-probabilities differ by up to {gap:.1e}.")


if __name__ == "__main__":
    main()
