"""How a map's cost grows, and how fast it is on a GPU. The models have random weights.

    python benchmarks/map_speed.py [CASE ...]

A case makes one thing ten times as large. It prints the time, the peak memory, the calls of the
model and the *work*: the tokens that went through a block. The case `gpu` maps a Llama of 8 billion
parameters, and compares its rate with that of plain large batches. It needs 80 GB on a GPU.
"""

from __future__ import annotations

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers

import rolerules

USUAL = {"depth": 3, "length": 10, "slots": 2, "words": 12, "answers": 8}
SMALL = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4}
LARGE = {"hidden_size": 4096, "intermediate_size": 14336, "num_attention_heads": 32}
LARGE |= {"num_key_value_heads": 8, "vocab_size": 128256, "initializer_range": 0.02}
WORDS = [f"w{n}" for n in range(400)]


def prompts_of(length: int, slots: int, words: int, answers: int) -> dict:
    names = [f"s{n}" for n in range(slots)]
    filler = WORDS[300 : 300 + max(2, length - slots)]
    template = " ".join([filler[0], *(f"{{{name}}}" for name in names), *filler[1:]])
    lists = dict.fromkeys(names, WORDS[:words])
    return {"template": template, "slots": lists, "answers": [f" {w}" for w in WORDS[-answers:]]}


def plain_rate(model) -> float:
    """Tokens through a block each second, in batches of 4,096 tokens."""
    ids = torch.randint(400, (256, 16), device=model.device)
    with torch.no_grad():
        model.model(ids)[0].sum().item()
        started = time.perf_counter()
        model.model(ids)[0].sum().item()
    return ids.numel() * len(model.model.layers) / (time.perf_counter() - started)


def run(case: str) -> None:
    sizes = {name: size * (10 if name == case else 1) for name, size in USUAL.items()}
    shape = {"vocab_size": len(WORDS), "initializer_range": 0.2, **SMALL}
    depth = sizes.pop("depth")
    if case == "gpu":
        shape, depth = shape | LARGE, 32
    torch.manual_seed(0)
    with torch.device("cuda" if case == "gpu" else "cpu"):
        model = hf.LlamaForCausalLM(hf.LlamaConfig(num_hidden_layers=depth, **shape)).eval()
    pieces = Tokenizer(models.WordLevel({w: n for n, w in enumerate(WORDS)}, unk_token="w299"))
    pieces.pre_tokenizer = pre_tokenizers.Whitespace()
    network = model, hf.PreTrainedTokenizerFast(tokenizer_object=pieces)
    plain, counts = plain_rate(model), Counter()
    model.register_forward_pre_hook(lambda *_: counts.update(calls=1))
    for block in model.model.layers:
        block.mlp.register_forward_pre_hook(lambda _, a: counts.update(work=a[0][..., 0].numel()))
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        rolerules.layers(network=network, prompts=prompts_of(**sizes), out=out, rare_answers=True)
        seconds = time.perf_counter() - started
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"{case}: {seconds:.1f} s, {memory:.2f} GB, {counts['calls']:,} calls, {counts['work']:,} "
        f"work, at {counts['work'] / seconds / plain:.0%} of the plain rate",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["usual", *USUAL])
    cases = parser.parse_args().cases
    if len(cases) == 1:
        run(cases[0])
        return
    for case in cases:  # Each in a process of its own, for its memory.
        subprocess.run([sys.executable, __file__, case], check=True)


if __name__ == "__main__":
    main()
