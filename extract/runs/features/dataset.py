"""What is to be explained: a task's inputs, parsed and split, with their encodings."""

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
    """A task with its parsed training, validation and test inputs."""

    task: Task
    splits: Splits[Parsed]
    content_classes: tuple[str, ...]  # As the task declares, or else chosen from the encodings.
    seed: int

    @cached_property
    def everything(self) -> Parsed:
        """The inputs of all splits, to check statements on. No choice may be made from them."""
        train, *others = (parsed.corpus for _, parsed in self.splits.items())
        return self.splits.train.like(train.joined(*others))

    def parse(self, chain: Sequence[Words]) -> Parsed:
        """Parse an input and its edits. From a treebank, the first must be a stored sentence."""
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

    It stores the features function's results in its place, so it has them only for these inputs.
    """

    def __init__(self, data: Dataset) -> None:
        self.name = data.task.name
        self.content_classes = data.content_classes
        self.seed = data.seed
        grammar = data.task.grammar
        self.text = grammar.text
        self.source = grammar.source
        self.is_flat = grammar.is_flat
        self.corpora = data.splits.map(lambda parsed: parsed.corpus)
        self.features = {}  # By input, what the features function gave.
        for _, parsed in data.splits.items():
            if computed := parsed.table.computed_features:
                bounds = pairwise(parsed.table.offsets)
                for words, (start, end) in zip(parsed.inputs, bounds, strict=True):
                    self.features[words] = {name: computed[name][start:end] for name in computed}

    def opened(self) -> Dataset:
        """Build the dataset again, by parsing its inputs."""
        grammar = Grammar(self.text, self.source, flat=self.is_flat)
        features = (lambda words: self.features[tuple(words)]) if self.features else None
        task = Task(self.name, grammar, features=features)
        splits = self.corpora.map(lambda corpus: parse(task, corpus))
        return Dataset(task, splits, self.content_classes, self.seed)
