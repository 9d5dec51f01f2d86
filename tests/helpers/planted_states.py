"""Networks with a state for each word and known roles, written as a user would write their own."""

import zlib
from functools import cache

import numpy as np
from planted import LINKS, interpret, language
from scipy.spatial.distance import cdist

WIDTH = 16


@cache
def vector(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode())).normal(size=WIDTH)


def phrase_of(words, at):
    return None if words[at] in LINKS else sum(word in LINKS for word in words[:at])


class BothWays:
    """The formula is same(phrase) * host(position). It decodes to the nearest input's output."""

    bound = staticmethod(vector)  # Each pair has an unrelated vector, so nothing is systematic.

    def __init__(self):
        self.encoded = self.decoded = 0
        self.known = {}
        for words in language():
            self.known.setdefault(len(words), []).append(words)
        self.states = {
            n: np.reshape(self.encode(rows), (len(rows), -1)) for n, rows in self.known.items()
        }
        self.encoded = 0

    def state(self, words, host):
        own = phrase_of(words, host)
        same = [own is not None and phrase_of(words, at) == own for at in range(len(words))]
        return vector("bias") + sum(self.bound(*p, host) for p in zip(words, same, strict=True))

    def encode(self, inputs):
        self.encoded += len(inputs)
        return [np.array([self.state(w, host) for host in range(len(w))]) for w in inputs]

    def decode(self, encodings, inputs):
        self.decoded += len(inputs)
        nearest = (
            np.square(self.states[len(s)] - s.ravel()).sum(axis=1).argmin() for s in encodings
        )
        return [interpret(self.known[len(s)][n]) for s, n in zip(encodings, nearest, strict=True)]


@cache
def product(word, *role):
    """W (f ⊗ r), with fillers of size 4 and roles of size 3."""
    weights = np.random.default_rng(0).normal(size=(WIDTH, 4, 3))
    return weights @ vector("role", *role)[:3] @ vector("filler", word)[:4]


class Strict(BothWays):
    """Its decoder gives nothing unless the states are close to some input's."""

    def decode(self, encodings, inputs):
        self.decoded += len(inputs)
        outputs = []
        for states in encodings:
            gaps = cdist(states.reshape(1, -1), self.states[len(states)], "sqeuclidean")[0]
            nearest = self.known[len(states)][gaps.argmin()]
            outputs.append(interpret(nearest) if gaps.min() < WIDTH / 2 else [])
        return outputs


class Factored(Strict):
    bound = staticmethod(product)


class Shuffled(BothWays):
    """Each input has the states of a random other one."""

    def encode(self, inputs):
        others = (self.known[len(words)] for words in inputs)
        keys = (zlib.crc32(" ".join(words).encode()) for words in inputs)
        return super().encode(
            [rows[key % len(rows)] for rows, key in zip(others, keys, strict=True)]
        )


class Rereading(BothWays):
    """It goes on from its input, and takes no notice of the states."""

    def resume(self, encodings, inputs):
        return [interpret(words) for words in inputs]


def causal_states(words):
    """The formula is so_far(word) * distance."""
    return np.array(
        [
            sum(
                vector(w, words[: host + 1].count(w), host - at)
                for at, w in enumerate(words[: host + 1])
            )
            for host in range(len(words))
        ]
    )
