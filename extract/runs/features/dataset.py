"""What is to be explained: a task's inputs, parsed and split, with their encodings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ...data.corpus import Corpus, Words
from ...data.splits import Splits
from ...support.errors import RoleRulesError
from ...tasks.grammars.grammar import Grammar
from ...tasks.task import Task
from .parsed import Parsed, parse


@dataclass(frozen=True, eq=False)
class Dataset:
    """`content_classes` is what the task declares, or else what was chosen from the encodings."""

    task: Task
    splits: Splits[Parsed]
    content_classes: tuple[str, ...]
    seed: int

    @cached_property
    def everything(self) -> Parsed:
        """The inputs of all splits, for statements that must hold of each. It chooses nothing."""
        train, *others = (parsed.corpus for _, parsed in self.splits.items())
        return self.splits.train.like(train.joined(*others))

    def parse(self, chain: Sequence[Words]) -> Parsed:
        """An input and its edits. From a treebank, the first must be a stored sentence."""
        corpus = Corpus(chain).checked()
        if self.splits.train.corpus.word_features is None:
            return parse(self.task, corpus)
        for _, parsed in self.splits.items():
            if chain[0] in parsed.inputs:
                stored = [parsed.inputs.index(chain[0])] * len(chain)
                return parsed.like(parsed.corpus.edited(stored, chain))
        raise RoleRulesError(f"the run's treebank has no parse of {' '.join(chain[0])!r}")


class PortableDataset:
    """A dataset as plain values, for another process. It holds none of a user's code.

    What their features function gave stands in for it, so other inputs have no such features.
    """

    def __init__(self, data: Dataset) -> None:
        grammar = data.task.grammar
        self.name, self.content_classes, self.seed = data.task.name, data.content_classes, data.seed
        self.text, self.source, self.is_flat = grammar.text, grammar.source, grammar.is_flat
        self.corpora = data.splits.map(lambda parsed: parsed.corpus)
        self.features = {
            words: {
                name: values[start:end] for name, values in parsed.table.computed_features.items()
            }
            for _, parsed in data.splits.items()
            if parsed.table.computed_features
            for words, (start, end) in zip(
                parsed.inputs, pairwise(parsed.plain.offsets), strict=True
            )
        }

    def opened(self) -> Dataset:
        task = Task(
            self.name,
            Grammar(self.text, self.source, flat=self.is_flat),
            features=(lambda words: self.features[tuple(words)]) if self.features else None,
        )
        return Dataset(
            task,
            self.corpora.map(lambda corpus: parse(task, corpus)),
            self.content_classes,
            self.seed,
        )
