"""Paths, data and measures that many tests use."""

from pathlib import Path

import numpy as np
import planted

import rolerules

ROOT = Path(__file__).parents[2]

PLANTED = Path(planted.__file__)

CODE = ("--network", f"{PLANTED}:network", "--interpreter", f"{PLANTED}:interpret")

BUDGET = 9000


def r_squared(real, predicted):
    return 1 - np.square(real - predicted).mean() / real.var(axis=0).mean()


def planted_corpus(count=1200):
    """With all the inputs of one phrase: they are few, and a fit needs them for their role."""
    random = np.random.default_rng(0)
    rows = random.permutation(len(planted.language()))
    is_rare = np.array([not set(planted.LINKS) & set(planted.language()[row]) for row in rows])
    rows = random.permutation(rows[np.argsort(~is_rare, kind="stable")[:count]])
    inputs = [tuple(planted.language()[row]) for row in rows]
    return rolerules.Corpus(inputs, [tuple(planted.interpret(words)) for words in inputs])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
