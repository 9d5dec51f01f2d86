"""Generate edited inputs from the grammar: swaps of words, and changes of structure."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from ...data.corpus import Words
from ...data.trees import Node
from ...support.arrays import at_most
from ...tasks.task import Task
from ..features.parsed import Parsed

_ATTEMPTS = 40  # Per structural edit that is wanted: many random ones do not parse.


class EditedInput(NamedTuple):
    """The input with the number `input` becomes `words`. A single swap also has its `position`."""

    input: int
    words: Words
    position: int = -1


class Editor:
    """Edits of some inputs. New words come from `vocabulary`, and new lengths are in `lengths`."""

    def __init__(
        self, parsed: Parsed, task: Task, vocabulary: Iterable[str], lengths: range, seed: int
    ) -> None:
        self.parsed, self.lengths, self.seed = parsed, lengths, seed
        self.classes = task.word_classes(vocabulary)
        # For each word, its class as a list, and its own place in that list.
        self._swaps: dict[str, tuple[list[str], int]] = {}
        self._fixed: dict[str, tuple[list[str], int]] = {}
        for name, words in self.classes.items():
            target = (
                self._swaps if task.swappable is None or name in task.swappable else self._fixed
            )
            if len(words) > 1:
                target.update({word: (words, place) for place, word in enumerate(words)})
        self._open = [
            [position for position, word in enumerate(words) if word in self._swaps]
            for words in parsed.inputs
        ]
        self._neighbours = {
            pair for shape in parsed.shapes for pair in pairwise(["", *shape.classes, ""])
        }
        self.longest_chain = max(map(len, self._open))

    def single_swaps(self, limit: int | None) -> list[EditedInput]:
        """Every swap of one word, or a seeded sample if there are more than `limit`."""
        inputs = self.parsed.inputs
        places = [(origin, p) for origin, positions in enumerate(self._open) for p in positions]
        ends = np.cumsum(
            [len(self._swaps[inputs[origin][p]][0]) - 1 for origin, p in places], dtype=int
        )
        total = int(ends[-1]) if places else 0
        if limit is None or total <= limit:
            numbers = np.arange(total)
        else:
            numbers = np.sort(np.random.default_rng(self.seed).choice(total, limit, replace=False))
        found = np.searchsorted(ends, numbers, side="right")
        changes = []
        for place, offset in zip(found.tolist(), (ends[found] - numbers).tolist(), strict=True):
            origin, position = places[place]
            words = inputs[origin]
            members, own = self._swaps[words[position]]
            new = members[own - offset]
            changes.append(
                EditedInput(origin, (*words[:position], new, *words[position + 1 :]), position)
            )
        return changes

    def chains(self, swaps: int, count: int) -> list[EditedInput]:
        """Up to `count` different edits that each change `swaps` distinct words."""
        eligible = np.flatnonzero([len(positions) >= swaps for positions in self._open])
        origins = at_most(eligible, count, np.random.default_rng([self.seed, swaps])).tolist()
        chooser = random.Random(f"{self.seed} {swaps}")
        changes = []
        for origin in origins * (count // max(1, len(origins))):
            words = list(self.parsed.inputs[origin])
            for position in chooser.sample(self._open[origin], swaps):
                words[position] = _another(self._swaps[words[position]], chooser)
            changes.append(EditedInput(origin, tuple(words)))
        return list(dict.fromkeys(changes))

    def of_repeats(self, count: int) -> dict[str, list[EditedInput]]:
        """Up to `count` swaps of each kind that heeds which words an input repeats."""
        kinds = {
            "rename a word everywhere": self._rename,
            "exchange two words everywhere": self._exchange_words,
            "repeat a word in another's place": self._repeat,
        }
        return self._collect_all(kinds, count)

    def structural(self, count: int) -> dict[str, list[EditedInput]]:
        """Up to `count` edits of each kind that the grammar allows."""
        if self.parsed.corpus.word_features is not None:
            return {}  # A treebank has no parse for them.
        fixed = sorted({self.parsed.grammar.class_of(word) for word in self._fixed})
        unit = "word" if self.parsed.grammar.is_flat else "constituent"
        kinds = {
            f"change the {' or '.join(fixed)}": self._change_fixed,
            "add a word": self._add,
            "remove a word": self._remove,
            f"exchange two {unit}s": self._exchange,
            f"take a {unit} from another input": self._transplant,
        }
        return self._collect_all(kinds, count)

    def reorderings(self, count: int) -> list[EditedInput]:
        """Up to `count` of each kind of edit that keeps an input's words."""
        kinds = {"transpose": self._transpose}
        if self.parsed.corpus.word_features is None:
            kinds["exchange"] = self._exchange
        return [change for found in self._collect_all(kinds, count).values() for change in found]

    def _transpose(self, origin: int, chooser: random.Random) -> Words | None:
        """Two words change places. A stored parse still holds if they have the same tag."""
        words, stored = list(self.parsed.inputs[origin]), self.parsed.corpus.word_features
        tags = (stored[origin] if stored else {}).get("tag") or [None] * len(words)
        a = chooser.randrange(len(words))
        b = chooser.choice([at for at, tag in enumerate(tags) if tag == tags[a]])
        words[a], words[b] = words[b], words[a]
        return tuple(words)

    def _collect_all(
        self, kinds: Mapping[str, Callable[[int, random.Random], Words | None]], count: int
    ) -> dict[str, list[EditedInput]]:
        found = {kind: self._collect(kind, edit, count) for kind, edit in kinds.items()}
        return {kind: changes for kind, changes in found.items() if changes}

    def _collect(
        self, kind: str, edit: Callable[[int, random.Random], Words | None], count: int
    ) -> list[EditedInput]:
        chooser = random.Random(f"{self.seed} {kind}")
        changes: dict[EditedInput, None] = {}
        for attempt in range(_ATTEMPTS * count):
            if len(changes) == count or (attempt >= 400 and len(changes) * _ATTEMPTS < attempt):
                break
            origin = chooser.randrange(len(self.parsed))
            words = edit(origin, chooser)
            is_new = words and words != self.parsed.inputs[origin] and len(words) in self.lengths
            if words and is_new and self.parsed.grammar.accepts(words):
                changes[EditedInput(origin, words)] = None
        return sorted(changes)

    def _two_of_a_class(
        self, origin: int, chooser: random.Random, *, present: bool
    ) -> tuple[int, str] | None:
        """A position, and another word of its class that the input has too, or that it lacks."""
        if not self._open[origin]:
            return None
        words, at = self.parsed.inputs[origin], chooser.choice(self._open[origin])
        entry = self._swaps[words[at]]
        if not present:
            return None if (new := _another(entry, chooser)) in words else (at, new)
        others = [w for w in words if w != words[at] and self._swaps.get(w, [()])[0] is entry[0]]
        return (at, chooser.choice(others)) if others else None

    def _rename(self, origin: int, chooser: random.Random) -> Words | None:
        words, found = (
            self.parsed.inputs[origin],
            self._two_of_a_class(origin, chooser, present=False),
        )
        return found and tuple(found[1] if word == words[found[0]] else word for word in words)

    def _exchange_words(self, origin: int, chooser: random.Random) -> Words | None:
        if (found := self._two_of_a_class(origin, chooser, present=True)) is None:
            return None
        words = self.parsed.inputs[origin]
        others = {words[found[0]]: found[1], found[1]: words[found[0]]}
        return tuple(others.get(word, word) for word in words)

    def _repeat(self, origin: int, chooser: random.Random) -> Words | None:
        words, found = (
            self.parsed.inputs[origin],
            self._two_of_a_class(origin, chooser, present=True),
        )
        return found and (*words[: found[0]], found[1], *words[found[0] + 1 :])

    def _change_fixed(self, origin: int, chooser: random.Random) -> Words | None:
        words = self.parsed.inputs[origin]
        if not (positions := [p for p, word in enumerate(words) if word in self._fixed]):
            return None
        at = chooser.choice(positions)
        return (*words[:at], _another(self._fixed[words[at]], chooser), *words[at + 1 :])

    def _add(self, origin: int, chooser: random.Random) -> Words | None:
        """Nearly all insertions would not parse, so a class goes only between known neighbours."""
        words = self.parsed.inputs[origin]
        around = ["", *map(self.parsed.grammar.class_of, words), ""]
        places = [
            (at, name)
            for at, (before, after) in enumerate(pairwise(around))
            for name in self.classes
            if (before, name) in self._neighbours and (name, after) in self._neighbours
        ]
        if not places:
            return None
        at, name = chooser.choice(places)
        return (*words[:at], chooser.choice(self.classes[name]), *words[at:])

    def _remove(self, origin: int, chooser: random.Random) -> Words:
        words = self.parsed.inputs[origin]
        at = chooser.randrange(len(words))
        return (*words[:at], *words[at + 1 :])

    def _constituents(self, origin: int) -> Sequence[Node]:
        shape = self.parsed.shapes[self.parsed.shape_of[origin]]
        if self.parsed.grammar.is_flat:
            return [Node("word", [p], p, p + 1) for p in range(shape.root.end)]
        phrases = self.parsed.grammar.phrase_labels
        return [n for n in shape.nodes if n.label in phrases and n.end - n.start < shape.root.end]

    def _exchange(self, origin: int, chooser: random.Random) -> Words | None:
        nodes = sorted(self._constituents(origin), key=lambda node: node.start)
        pairs = [
            (a, b) for a, b in combinations(nodes, 2) if a.label == b.label and a.end <= b.start
        ]
        if not pairs:
            return None
        a, b = chooser.choice(pairs)
        w = self.parsed.inputs[origin]
        return (
            w[: a.start] + w[b.start : b.end] + w[a.end : b.start] + w[a.start : a.end] + w[b.end :]
        )

    def _transplant(self, origin: int, chooser: random.Random) -> Words | None:
        donor = chooser.randrange(len(self.parsed))
        if not (nodes := self._constituents(origin)):
            return None
        old = chooser.choice(nodes)
        if not (offers := [node for node in self._constituents(donor) if node.label == old.label]):
            return None
        new = chooser.choice(offers)
        words = self.parsed.inputs[origin]
        return (
            words[: old.start] + self.parsed.inputs[donor][new.start : new.end] + words[old.end :]
        )


def _another(entry: tuple[list[str], int], chooser: random.Random) -> str:
    members, own = entry
    return members[own - chooser.randrange(1, len(members))]
