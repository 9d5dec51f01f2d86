"""A tensor-product network with known roles, written as a user would write their own.

Some of its words are awkward on purpose: they must stay text in every output.
"""

from functools import cache
from itertools import product

import numpy as np

NOUNS = ["cat", "<script>alert(1)</script>", r"$\alpha_1$", "=1+1", '"50%"']
COLOURS = ["red", "blå"]
SIZES = ["big", "007"]
LINKS = ["on", "under"]
WORDS = NOUNS + COLOURS + SIZES + LINKS

GRAMMAR = r"""
start: phrase (LINK phrase)?
phrase: SIZE? COLOUR? NOUN
NOUN: "cat" | "<script>alert(1)</script>" | "$\\alpha_1$" | "=1+1" | "\"50%\""
COLOUR: "red" | "blå"
SIZE: "big" | "007"
LINK: "on" | "under"
"""

RULES = """rolerules 1
role top if phrase.word_after = "on"
role bottom if phrase.word_before = "on"
role low if phrase.word_after = "under"
role high if phrase.word_before = "under"
role other otherwise
"""
ROLES = ["top", "bottom", "low", "high", "other"]


def roles(words):
    for at, word in enumerate(words):
        if word in LINKS:
            before, after = ("top", "bottom") if word == "on" else ("low", "high")
            return [before] * at + ["other"] + [after] * (len(words) - at - 1)
    return ["other"] * len(words)


def interpret(words):
    return list(reversed(words))


def features(words):
    return {"is_long": [len(word) > 3 for word in words], "echo": roles(words)}


@cache
def language():
    phrases = [[w for w in p if w] for p in product(["", *SIZES], ["", *COLOURS], NOUNS)]
    return phrases + [[*a, link, *b] for a, link, b in product(phrases, LINKS, phrases)]


class Planted:
    """Its decoder gives the output of the input whose encoding is nearest."""

    def __init__(self, seed=0):
        random = np.random.default_rng(seed)
        fillers, role_vectors = random.normal(size=(len(WORDS), 8)), random.normal(size=(5, 3))
        role_vectors /= np.linalg.norm(role_vectors, axis=1, keepdims=True)
        table = np.einsum("dij,fi,rj->frd", random.normal(size=(24, 8, 3)), fillers, role_vectors)
        self.vectors = {
            (word, role): table[f, r].astype(np.float32)
            for (f, word), (r, role) in product(enumerate(WORDS), enumerate(ROLES))
        }
        self.known = self.encode(language())

    def encode(self, inputs):
        return np.array(
            [sum(self.vectors[p] for p in zip(w, roles(w), strict=True)) for w in inputs]
        )

    def decode(self, encodings, inputs):
        nearness = encodings @ self.known.T
        nearness -= np.square(self.known).sum(axis=1) / 2
        return [interpret(language()[row]) for row in nearness.argmax(axis=1)]


class Cheating(Planted):
    def decode(self, encodings, inputs):
        return [interpret(words) for words in inputs]


def network():
    return Planted()


def checkpoint():
    return Planted(seed=1)


def cheating():
    return Cheating()
