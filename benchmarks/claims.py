"""Make maps, and try to refute each of their sentences with plain hooks on fresh edits.

    python benchmarks/claims.py [--network NAME] [--seeds N] [--out FOLDER] [PROMPTS ...]

Without prompts, it takes the six tasks in `prompts/unlike/`. It prints each sentence with its
verdict, and then the counts. With several seeds, the findings can be read side by side.
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from itertools import product
from pathlib import Path

import torch
import transformers

import rolerules
from rolerules.networks.pretrained.kernels import fastest_kernel

sys.path.append(str(Path(__file__).parents[1] / "tests/helpers"))
from refuting import Refuter

VERDICTS = {True: "true", False: "FALSE", None: "unchecked"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", nargs="*", type=Path)
    parser.add_argument("--network", default="openai-community/gpt2")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("reports/benchmarks"))
    options = parser.parse_args()
    files = options.prompts or sorted(Path(__file__).parent.glob("prompts/unlike/*.toml"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.network)
    model = transformers.AutoModelForCausalLM.from_pretrained(options.network, dtype=torch.float32)
    counts: Counter[str] = Counter()
    for file, seed in product(files, range(options.seeds)):
        out = options.out / f"claims-{Path(options.network).name}-{file.stem}-{seed}"
        found = rolerules.layers(network=(model, tokenizer), prompts=file, out=out, seed=seed)
        print(f"{file.stem}, seed {seed}")
        with fastest_kernel(model):
            refuter = Refuter(found, model.eval(), tokenizer, found.origin.task)
            for claim in found.claims:
                verdict = VERDICTS[refuter.verdict(claim)]
                counts[verdict] += 1
                print(f"  {verdict:9} {claim.text}", flush=True)
    print(", ".join(f"{counts[verdict]} {verdict.lower()}" for verdict in VERDICTS.values()))


if __name__ == "__main__":
    main()
