"""Find by experiment which features depend on a word after a state's own word, its host."""

import random
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...data.corpus import Assignment, Corpus, Words
from ...data.hosts import Hosting
from ...support.arrays import Ints, joint_codes
from ...tasks.grammars.language import sample_language
from ...tasks.task import Task
from .catalogue import feature_named
from .parsed import Parsed, parse
from .table import USER_PREFIX, WordTable

_SAMPLE = 600  # Inputs drawn from the grammar, beside the given ones.
_GIVEN = 100  # How many given inputs are also tried unchanged. More miss less, and take longer.
_MOST_WORDS = 200_000  # The most words that the states of all the tried inputs may hold.


class Lookahead:
    """A feature looks ahead if two inputs that agree up to a host give it different values there.

    To make inputs agree as far as their classes do, each is also spelled with one word per class.
    Each is tried with one word swapped, and cut short, too.
    """

    def __init__(self, given: Parsed) -> None:
        self._given = given
        self._known: dict[str, bool] = {}

    def __call__(self, name: str) -> bool:
        if name not in self._known:
            feature = feature_named(feature_named(name).base or name)
            stored = self._given.corpus.word_features or [{}]
            if feature.reads_output or feature.name.removeprefix(USER_PREFIX) in stored[0]:
                return True  # An output and a treebank's parse are those of the whole input.
            tried, groups = self._experiment
            pairs = joint_codes(groups, tried.column(name).codes)
            self._known[name] = bool(pairs.max() > groups.max())  # Some group has two values.
        return self._known[name]

    @cached_property
    def _experiment(self) -> tuple[Parsed, Ints]:
        """The parsed inputs, and a group for each held word: its place and its state's prefix."""
        inputs = self._inputs()
        held = np.cumsum([len(words) * (len(words) + 1) // 2 for words in inputs])
        inputs = inputs[: max(1, int(np.searchsorted(held, _MOST_WORDS)))]
        task = replace(self._given.task, hosting=Hosting(causal=True))
        corpus = Corpus(inputs, source="the inputs that test for looking ahead")
        tried = parse(task, corpus)
        prefixes = Assignment.of([tried.held_words()]).codes
        return tried, joint_codes(np.repeat(prefixes, np.diff(tried.offsets)), tried.position_of)

    def _inputs(self) -> list[Words]:
        """Make grammatical inputs of which many begin alike and then differ."""
        given = self._given
        grammar = self._given.grammar
        chooser = random.Random(0)
        vocabulary = [str(word) for word in given.words.values]
        classes = given.task.word_classes(vocabulary)
        longest = int(given.lengths.max())
        drawn = sample_language(grammar, _SAMPLE, max_words=longest, seed=0, vocabulary=vocabulary)
        each_shape = [given.inputs[n] for n in np.unique(given.shape_of, return_index=True)[1]]
        spelled = (
            tuple(classes.get(grammar.class_of(word), [word])[0] for word in words)
            for words in (*each_shape, *drawn)
        )
        starts = [*dict.fromkeys(spelled), *given.sample(_GIVEN).inputs]
        inputs = list(starts)
        for words in starts:
            for at in range(1, len(words)):
                members = classes.get(grammar.class_of(words[at]), [words[at]])
                earlier = [word for word in words[:at] if word in members]
                if earlier:  # A repeat changes the counts of earlier words.
                    inputs.append((*words[:at], chooser.choice(earlier), *words[at + 1 :]))
                inputs.append((*words[:at], chooser.choice(members), *words[at + 1 :]))
                if grammar.is_flat:
                    inputs.append(words[:at])
        return [words for words in dict.fromkeys(inputs) if grammar.accepts(words)]


def with_hosting(task: Task, hosting: Hosting | None, train: Corpus) -> Task:
    """Set a task's hosting. Add its features first: only those are tested for looking ahead."""
    task = replace(task, hosting=hosting)
    if hosting is None or not hosting.causal:
        return task
    return replace(task, looks_ahead=Lookahead(Parsed(WordTable(train, task))))
