"""A user's recurrent network. The link moves the first items from a buffer to their rack."""

import numpy as np

ITEMS = "abcdef"


class Racks:
    def read_on(self, states, inputs):
        racks = np.zeros((len(inputs), 3, 7)) if states is None else states.reshape(-1, 3, 7).copy()
        for (buffer, early, late), words in zip(racks, inputs, strict=True):
            for word in words:
                if word in ITEMS:
                    rack = late if early[6] > 0.5 else early if late[6] > 0.5 else buffer
                    rack[ITEMS.index(word)] += 1
                else:
                    rack = early if word == "then" else late
                    rack += buffer + np.eye(7)[6]
                    buffer[:] = 0
        return racks.reshape(len(inputs), -1)

    def encode(self, inputs):
        return self.read_on(None, inputs)

    def decode(self, encodings, inputs):
        counts = encodings.reshape(-1, 3, 7)[:, 1:, :6].round().clip(0, 2).astype(int)
        return [["".join(map(str.__mul__, ITEMS, n.tolist())) + ";" for n in c] for c in counts]


def network():
    return Racks()
