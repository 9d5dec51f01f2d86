"""A larger network than the bundled ones, written in plain torch as a user would write it.

It turns a sentence into a question, or copies it.
There are 67 words in 12 classes and up to 18 words in a sentence, and the GRUs have
width 256. `python benchmarks/questions.py FOLDER` writes the sentences, and trains it.
"""

from __future__ import annotations

import random
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

ANIMALS = "newt orangutan peacock quail raven salamander tyrannosaurus unicorn vulture walrus yak"
CLASSES = {
    "DET": "the some my your our her",
    "ONE": ANIMALS,
    "MANY": " ".join(f"{noun}s" for noun in ANIMALS.split()),
    "DOES": "does doesn't",
    "DO": "do don't",
    "ACTS": "giggle smile sleep swim wait move change read eat",
    "TREATS": "entertain amuse applaud confuse admire accept remember comfort greet follow",
    "PREP": "around near with upon by behind above below beside",
    "REL": "who that",
    "STOP": ". !",
    "COPY": "decl say",
    "ASK": "quest",
}
GRAMMAR = """start: sentence STOP (COPY | ASK)
sentence: one DOES predicate | many DO predicate
predicate: ACTS | TREATS (one | many)
one: DET ONE [place | clause | REL DOES simple]
many: DET MANY [place | clause | REL DO simple]
place: PREP noun
clause: REL (DET ONE DOES | DET MANY DO) TREATS
simple: ACTS | TREATS noun
noun: DET (ONE | MANY)
""" + "".join(
    f"{name}: " + " | ".join(f'"{word}"' for word in words.split()) + "\n"
    for name, words in CLASSES.items()
)
WORDS = ["<end>", *" ".join(CLASSES.values()).split()]
NUMBERS = {word: number for number, word in enumerate(WORDS)}
WIDTH, LONGEST, STEPS = 256, 18, 3000


def pair(chooser: random.Random) -> tuple[list[str], list[str]]:
    def word(name: str) -> str:
        return chooser.choice(CLASSES[name].split())

    def noun() -> tuple[list[str], str]:
        kind, auxiliary = chooser.choice([("ONE", "DOES"), ("MANY", "DO")])
        return [word("DET"), word(kind)], auxiliary

    def phrase() -> tuple[list[str], str]:
        (head, auxiliary), (other, its) = noun(), noun()
        simple = chooser.choice([[word("ACTS")], [word("TREATS"), *other]])
        tails = (
            [],
            [word("PREP"), *other],
            [word("REL"), *other, word(its), word("TREATS")],
            [word("REL"), word(auxiliary), *simple],
        )
        return head + chooser.choice(tails), auxiliary

    subject, kind = phrase()
    auxiliary, asks = word(kind), chooser.random() < 0.5
    rest = [*chooser.choice([[word("ACTS")], [word("TREATS"), *phrase()[0]]]), word("STOP")]
    said = [*subject, auxiliary, *rest]
    output = [auxiliary, *subject, *rest] if asks else said
    return [*said, word("ASK" if asks else "COPY")], output


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.written = (nn.Embedding(len(WORDS), WIDTH) for _ in range(2))
        self.encoder, self.decoder = (nn.GRU(WIDTH, WIDTH, batch_first=True) for _ in range(2))
        self.readout = nn.Linear(WIDTH, len(WORDS))

    def encode(self, inputs: Sequence[Sequence[str]]) -> Tensor:
        states = self.encoder(self.words(padded(inputs)))[0]
        return states[torch.arange(len(inputs)), [len(words) - 1 for words in inputs]]

    def decode(self, encodings: Tensor, inputs: object) -> list[list[str]]:
        state, running = encodings[None].contiguous(), torch.arange(len(encodings))
        previous = torch.zeros_like(running)
        emitted = torch.zeros(len(running), LONGEST, dtype=torch.long)
        for step in range(LONGEST):
            output, state = self.decoder(self.written(previous)[:, None], state)
            emitted[running, step] = previous = self.readout(output[:, 0]).argmax(-1)
            if not (alive := previous != 0).any():
                break
            running, previous, state = running[alive], previous[alive], state[:, alive]
        return [[WORDS[number] for number in row if number] for row in emitted.tolist()]


def padded(rows: Sequence[Sequence[str]]) -> Tensor:
    longest = max(map(len, rows))
    return torch.tensor([[NUMBERS[w] for w in row] + [0] * (longest - len(row)) for row in rows])


def trained() -> Network:
    network = Network()
    network.load_state_dict(load_file(Path(__file__).with_suffix(".safetensors")))
    return network.eval()


def train(chooser: random.Random) -> Network:
    """On fresh sentences at every step, in batches of one length."""
    torch.manual_seed(0)
    network, waiting = Network(), dict[int, list[tuple[list[str], list[str]]]]()
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.003, STEPS, pct_start=0.1)
    while schedule.last_epoch < STEPS - 1:
        drawn = pair(chooser)
        waiting.setdefault(size := len(drawn[0]), []).append(drawn)
        if len(waiting[size]) < 48:
            continue
        inputs, outputs = zip(*waiting.pop(size), strict=True)
        wanted = padded([["<end>", *words, "<end>"] for words in outputs])
        states = network.decoder(network.written(wanted[:, :-1]), network.encode(inputs)[None])[0]
        optimiser.zero_grad()
        nn.functional.cross_entropy(network.readout(states).mT, wanted[:, 1:]).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return network


def prepared(folder: Path) -> list[object]:
    """The options of a run on 10,000 sentences. It trains the network unless the folder has it."""
    folder.mkdir(parents=True, exist_ok=True)
    chooser, lines = random.Random(0), dict[str, None]()
    while len(lines) < 10_000:
        lines["\t".join(map(" ".join, pair(chooser)))] = None
    (folder / "questions.tsv").write_text("\n".join(lines) + "\n")
    (folder / "questions.lark").write_text(GRAMMAR)
    shutil.copy(__file__, folder / "questions.py")
    if not (folder / "questions.safetensors").exists():
        save_file(train(chooser).state_dict(), folder / "questions.safetensors")
    return [
        *("--train", folder / "questions.tsv", "--grammar", folder / "questions.lark"),
        *("--network", f"{folder / 'questions.py'}:trained"),
    ]


if __name__ == "__main__":
    print("rolerules run", *prepared(Path(sys.argv[1])))
