"""Generate edited inputs from the grammar: swaps of words, and changes of structure."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, combinations, pairwise
from typing import NamedTuple

import numpy as np

from ...data.corpus import Words
from ...data.trees import Node
from ...support.arrays import at_most
from ...tasks.task import Task
from ..features.parsed import Parsed

_ATTEMPTS = 40  # Random tries for each edit that is wanted, since many do not parse.
_PATIENCE = 400  # After so many tries, give up on a kind if under 1 in `_ATTEMPTS` has succeeded.

# A recipe takes an input's number, and returns one random edit of it, or None if it finds none.
_Recipe = Callable[[int, random.Random], Words | None]


class EditedInput(NamedTuple):
    """The input with the number `input` becomes `words`. A single swap also has its `position`."""

    input: int
    words: Words
    position: int = -1


def with_word(words: Words, position: int, word: str) -> Words:
    return (*words[:position], word, *words[position + 1 :])


class _ClassMember(NamedTuple):
    """A word, as the words of its class and its own place among them."""

    words: list[str]
    place: int

    def another(self, chooser: random.Random) -> str:
        """Draw a different word of the class. A negative index wraps round to the later words."""
        return self.words[self.place - chooser.randrange(1, len(self.words))]


class Editor:
    """A seeded source of edits. New words come from `vocabulary`, and new lengths from `lengths`.

    Throughout, `origin` is the number of the input in `parsed` that is edited.
    """

    def __init__(
        self, parsed: Parsed, task: Task, vocabulary: Iterable[str], lengths: range, seed: int
    ) -> None:
        self.parsed = parsed
        self.lengths = lengths
        self.seed = seed
        self.classes = task.word_classes(vocabulary)
        self._swappable: dict[str, _ClassMember] = {}
        self._fixed: dict[str, _ClassMember] = {}  # Changing one is a change of structure.
        for name, words in self.classes.items():
            members = self._swappable if task.may_swap(name) else self._fixed
            if len(words) > 1:
                members.update({word: _ClassMember(words, at) for at, word in enumerate(words)})
        self._swap_positions = [
            [position for position, word in enumerate(words) if word in self._swappable]
            for words in parsed.inputs
        ]
        padded = (["", *shape.classes, ""] for shape in parsed.shapes)  # "" marks an input's ends.
        self._adjacent = {pair for classes in padded for pair in pairwise(classes)}
        self.longest_chain = max(map(len, self._swap_positions))

    def single_swaps(self, limit: int | None) -> list[EditedInput]:
        """Return every swap of one word, or a seeded sample if there are more than `limit`."""
        inputs = self.parsed.inputs
        places = [(origin, p) for origin, row in enumerate(self._swap_positions) for p in row]
        # The swaps are numbered place by place, so that a sample needs no list of them all.
        choices = [len(self._swappable[inputs[origin][p]].words) - 1 for origin, p in places]
        ends = np.cumsum(choices, dtype=int)
        total = sum(choices)
        if limit is None or total <= limit:
            numbers = np.arange(total)
        else:
            numbers = np.sort(np.random.default_rng(self.seed).choice(total, limit, replace=False))
        chosen = np.searchsorted(ends, numbers, side="right")
        changes = []
        for place, offset in zip(chosen.tolist(), (ends[chosen] - numbers).tolist(), strict=True):
            origin, position = places[place]
            old = self._swappable[inputs[origin][position]]
            words = with_word(inputs[origin], position, old.words[old.place - offset])
            changes.append(EditedInput(origin, words, position))
        return changes

    def chains(self, swaps: int, count: int) -> list[EditedInput]:
        """Draw up to `count` different edits that each change `swaps` distinct words."""
        eligible = np.flatnonzero([len(positions) >= swaps for positions in self._swap_positions])
        origins = at_most(eligible, count, np.random.default_rng([self.seed, swaps])).tolist()
        chooser = random.Random(f"{self.seed} {swaps}")
        changes = []
        for origin in origins * (count // max(1, len(origins))):
            words = list(self.parsed.inputs[origin])
            for position in chooser.sample(self._swap_positions[origin], swaps):
                words[position] = self._swappable[words[position]].another(chooser)
            changes.append(EditedInput(origin, tuple(words)))
        return list(dict.fromkeys(changes))

    def of_repeats(self, count: int) -> dict[str, list[EditedInput]]:
        """Draw up to `count` edits of each kind that renames, exchanges or repeats a word."""
        kinds = {
            "rename a word everywhere": self._rename_everywhere,
            "exchange two words everywhere": self._exchange_everywhere,
            "repeat a word in another's place": self._repeat_word,
        }
        return self._draw_kinds(kinds, count)

    def structural(self, count: int) -> dict[str, list[EditedInput]]:
        """Draw up to `count` edits of each kind of change of structure that the grammar allows."""
        if self.parsed.corpus.word_features is not None:
            return {}  # A treebank has no parse for them.
        fixed = sorted({self.parsed.grammar.class_of(word) for word in self._fixed})
        unit = "word" if self.parsed.grammar.is_flat else "constituent"
        kinds = {
            f"change the {' or '.join(fixed)}": self._change_fixed_word,
            "add a word": self._add_word,
            "remove a word": self._remove_word,
            f"exchange two {unit}s": self._exchange_constituents,
            f"take a {unit} from another input": self._transplant,
        }
        return self._draw_kinds(kinds, count)

    def reorderings(self, count: int) -> list[EditedInput]:
        """Draw up to `count` edits of each kind that changes only the order of an input's words."""
        kinds = {"transpose": self._transpose}
        if self.parsed.corpus.word_features is None:
            kinds["exchange"] = self._exchange_constituents
        return list(chain.from_iterable(self._draw_kinds(kinds, count).values()))

    def _draw_kinds(self, kinds: Mapping[str, _Recipe], count: int) -> dict[str, list[EditedInput]]:
        drawn = {kind: self._draw(kind, edit, count) for kind, edit in kinds.items()}
        return {kind: changes for kind, changes in drawn.items() if changes}

    def _draw(self, kind: str, edit: _Recipe, count: int) -> list[EditedInput]:
        """Edit random inputs until `count` different results parse, or too few tries succeed."""
        chooser = random.Random(f"{self.seed} {kind}")
        changes: set[EditedInput] = set()
        for attempt in range(_ATTEMPTS * count):
            is_hopeless = attempt >= _PATIENCE and len(changes) * _ATTEMPTS < attempt
            if len(changes) == count or is_hopeless:
                break
            origin = chooser.randrange(len(self.parsed))
            words = edit(origin, chooser)
            if not words or words == self.parsed.inputs[origin]:
                continue
            if len(words) in self.lengths and self.parsed.grammar.accepts(words):
                changes.add(EditedInput(origin, words))
        return sorted(changes)

    def _transpose(self, origin: int, chooser: random.Random) -> Words | None:
        """Exchange two words. Any tags must be the same, so that a stored parse still holds."""
        words = list(self.parsed.inputs[origin])
        stored = self.parsed.corpus.word_features
        tags = (stored[origin] if stored else {}).get("tag") or [None] * len(words)
        a = chooser.randrange(len(words))
        b = chooser.choice([at for at, tag in enumerate(tags) if tag == tags[a]])
        words[a], words[b] = words[b], words[a]
        return tuple(words)

    def _rename_everywhere(self, origin: int, chooser: random.Random) -> Words | None:
        """Replace every use of a word by another of its class that the input lacks."""
        if not self._swap_positions[origin]:
            return None
        words = self.parsed.inputs[origin]
        old = words[chooser.choice(self._swap_positions[origin])]
        new = self._swappable[old].another(chooser)
        return None if new in words else tuple(new if word == old else word for word in words)

    def _two_of_a_class(self, origin: int, chooser: random.Random) -> tuple[int, str] | None:
        """Pick a position, and another word of the input that is of the same class."""
        if not self._swap_positions[origin]:
            return None
        words = self.parsed.inputs[origin]
        at = chooser.choice(self._swap_positions[origin])
        swappable = (word for word in words if word in self._swappable and word != words[at])
        same_class = self._swappable[words[at]].words
        others = [word for word in swappable if self._swappable[word].words is same_class]
        return (at, chooser.choice(others)) if others else None

    def _exchange_everywhere(self, origin: int, chooser: random.Random) -> Words | None:
        picked = self._two_of_a_class(origin, chooser)
        if picked is None:
            return None
        at, other = picked
        words = self.parsed.inputs[origin]
        exchanged = {words[at]: other, other: words[at]}
        return tuple(exchanged.get(word, word) for word in words)

    def _repeat_word(self, origin: int, chooser: random.Random) -> Words | None:
        picked = self._two_of_a_class(origin, chooser)
        return None if picked is None else with_word(self.parsed.inputs[origin], *picked)

    def _change_fixed_word(self, origin: int, chooser: random.Random) -> Words | None:
        words = self.parsed.inputs[origin]
        positions = [position for position, word in enumerate(words) if word in self._fixed]
        if not positions:
            return None
        at = chooser.choice(positions)
        return with_word(words, at, self._fixed[words[at]].another(chooser))

    def _add_word(self, origin: int, chooser: random.Random) -> Words | None:
        """Insert a word between classes seen next to its class, since little else would parse."""
        words = self.parsed.inputs[origin]
        classes = ["", *map(self.parsed.grammar.class_of, words), ""]
        places = []
        for at, (before, after) in enumerate(pairwise(classes)):
            for name in self.classes:
                if (before, name) in self._adjacent and (name, after) in self._adjacent:
                    places.append((at, name))
        if not places:
            return None
        at, name = chooser.choice(places)
        return (*words[:at], chooser.choice(self.classes[name]), *words[at:])

    def _remove_word(self, origin: int, chooser: random.Random) -> Words:
        words = self.parsed.inputs[origin]
        at = chooser.randrange(len(words))
        return (*words[:at], *words[at + 1 :])

    def _constituents(self, origin: int) -> Sequence[Node]:
        """Return the phrases shorter than the whole input, or its words if the grammar is flat."""
        shape = self.parsed.shapes[self.parsed.shape_of[origin]]
        if self.parsed.grammar.is_flat:
            return [Node("word", [p], p, p + 1) for p in range(shape.root.end)]
        phrases = self.parsed.grammar.phrase_labels
        return [n for n in shape.nodes if n.label in phrases and n.end - n.start < shape.root.end]

    def _exchange_constituents(self, origin: int, chooser: random.Random) -> Words | None:
        pairs = combinations(sorted(self._constituents(origin), key=lambda node: node.start), 2)
        exchangeable = [(a, b) for a, b in pairs if a.label == b.label and a.end <= b.start]
        if not exchangeable:
            return None
        a, b = chooser.choice(exchangeable)
        words = self.parsed.inputs[origin]
        first, second = words[a.start : a.end], words[b.start : b.end]
        return words[: a.start] + second + words[a.end : b.start] + first + words[b.end :]

    def _transplant(self, origin: int, chooser: random.Random) -> Words | None:
        """Replace a constituent by one with the same label from a random input."""
        donor = chooser.randrange(len(self.parsed))
        nodes = self._constituents(origin)
        if not nodes:
            return None
        old = chooser.choice(nodes)
        offers = [node for node in self._constituents(donor) if node.label == old.label]
        if not offers:
            return None
        new = chooser.choice(offers)
        words, donor_words = self.parsed.inputs[origin], self.parsed.inputs[donor]
        return words[: old.start] + donor_words[new.start : new.end] + words[old.end :]
