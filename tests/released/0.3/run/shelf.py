"""A user's network. Its numbers are whole, so they are the same on every machine."""

import hashlib
from itertools import product

import numpy as np

COLOURS, THINGS = ([], ["red"], ["blue"]), ("cup", "key", "pen", "clé")
ITEMS = [[*colour, thing] for colour, thing in product(COLOURS, THINGS)]
LANGUAGE = ITEMS + [[*a, link, *b] for a, link, b in product(ITEMS, ("on", "under"), ITEMS)]


def roles(words):
    for at, word in enumerate(words):
        if word in ("on", "under"):
            before, after = ("top", "bottom") if word == "on" else ("bottom", "top")
            return [before] * at + ["link"] + [after] * (len(words) - at - 1)
    return ["top"] * len(words)


def interpret(words):
    pairs = list(zip(words, roles(words), strict=True))
    return [word for level in ("top", "link", "bottom") for word, role in pairs if role == level]


def features(words):
    return {"letters": [len(word) for word in words]}


def vector(text):
    return np.array(list(hashlib.sha256(text.encode()).digest()[:12]), np.float32) - 128


class Shelf:
    def __init__(self):
        self.known = self.encode(LANGUAGE)

    def encode(self, inputs):
        pairs = (zip(words, roles(words), strict=True) for words in inputs)
        return np.array([sum(vector(f"{word} {role}") for word, role in row) for row in pairs])

    def decode(self, encodings, inputs):
        distances = np.square(encodings[:, None] - self.known).sum(axis=2)
        return [interpret(LANGUAGE[row]) for row in distances.argmin(axis=1)]


def network():
    return Shelf()


class EachWord(Shelf):
    """A state for each word, which holds the words up to it by their distance."""

    def encode(self, inputs):
        def state(words):
            return sum(vector(f"{word} {back}") for back, word in enumerate(reversed(words)))

        return [np.array([state(words[: n + 1]) for n in range(len(words))]) for words in inputs]

    def decode(self, encodings, inputs):
        known = np.array([states[-1] for states in self.known])
        nearest = (np.square(states[-1] - known).sum(axis=1).argmin() for states in encodings)
        return [interpret(LANGUAGE[number]) for number in nearest]


def each_word():
    return EachWord()
