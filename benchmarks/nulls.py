"""Count false findings: runs that claim roles for encodings in which word order is not stored.

    python benchmarks/nulls.py [--seeds N] [--data FOLDER]

`planted` is the check on the other side: its encodings do bind words to positions. The cases on
real sentences read `data/cogs/train.tsv` and `data/ewt/en_ewt-ud-dev.conllu` in the data folder.
"""

from __future__ import annotations

import argparse
import logging
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

import numpy as np

import rolerules

WIDTH = 32
Pooling = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def poolings(random: np.random.Generator) -> dict[str, Pooling]:
    """From an input's word vectors [words, width] to its encoding."""
    mix, by_place = random.normal(size=(WIDTH, WIDTH)), random.normal(size=(512, WIDTH))
    return {
        "noise": lambda v, noise: noise.normal(size=WIDTH),
        "sum + noise": lambda v, noise: v.sum(0) + noise.normal(size=WIDTH),
        "mean": lambda v, noise: v.mean(0),
        "max": lambda v, noise: v.max(0),
        "max + noise": lambda v, noise: v.max(0) + noise.normal(0, 0.2, WIDTH),
        "tanh": lambda v, noise: np.tanh(v.sum(0)) @ mix,
        "square": lambda v, noise: v.sum(0) ** 2,
        "planted": lambda v, noise: (v * by_place[: len(v)]).sum(0) + noise.normal(0, 0.2, WIDTH),
    }


def corpora(data: Path) -> dict[str, tuple[rolerules.Corpus, str, Sequence[int]]]:
    """Inputs with their grammar, and how many of them to draw."""
    found = {
        name: (rolerules.load_task(name).data().train, name, sizes)
        for name, sizes in (("scan", (150, 2000)), ("arithmetic", (600,)))
    }
    for name, file in (("cogs", "cogs/train.tsv"), ("ewt", "ewt/en_ewt-ud-dev.conllu")):
        if (path := data / "data" / file).exists():
            found[name] = rolerules.read_inputs(path), "none", (2000,)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    options = parser.parse_args()
    logging.getLogger("rolerules").setLevel(logging.ERROR)
    runs, claims = Counter[bool](), Counter[bool]()
    for name, (corpus, grammar, sizes) in corpora(options.data).items():
        for size, seed in product(sizes, range(options.seeds)):
            random = np.random.default_rng(seed)
            some = corpus.take(random.permutation(len(corpus))[:size])
            vocabulary = sorted({word for words in some.inputs for word in words})
            vectors = {word: random.normal(size=WIDTH) for word in vocabulary}
            for kind, pool in poolings(random).items():
                states = [pool(np.array([*map(vectors.get, w)]), random) for w in some.inputs]
                with tempfile.TemporaryDirectory() as out:
                    found = rolerules.find(
                        train=some, train_encodings=np.array(states), grammar=grammar, out=out
                    )
                runs[kind == "planted"] += 1
                claims[kind == "planted"] += (is_claim := "binds each word" in found.text)
                print(name, size, seed, kind, is_claim, found.formula, sep=" | ", flush=True)
    print(f"False findings: {claims[False]} of {runs[False]}")
    print(f"Planted roles found: {claims[True]} of {runs[True]}")


if __name__ == "__main__":
    main()
