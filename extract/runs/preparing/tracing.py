"""Give a task what it needs for the output's features: words to swap in, and whom to ask."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial

from ...data.corpus import Corpus, Words
from ...networks.checked import CheckedNetwork
from ...tasks.task import Task
from ..causal.allowance import is_wide

_BATCH = 8192


def with_tracing(task: Task, train: Corpus, network: CheckedNetwork | None) -> Task:
    """The words come from training, so the network knows them. The interpreter is asked first."""
    uses = Counter(word for words in train.inputs for word in words)
    stand_ins = tuple(
        word
        for name, words in task.word_classes(uses).items()
        if len(words) > 1 and (task.swappable is None or name in task.swappable)
        for word in sorted(words, key=lambda word: -uses[word])[:2]
    )
    task = task.traced(stand_ins=stand_ins)
    # Tracing decodes each input once for every word, which no budget or wide network allows.
    can_ask = network and network.can_decode and network.budget.limit is None and not is_wide(train)
    return asking(task, network) if network and can_ask and not task.interpreter else task


def asking(task: Task, network: CheckedNetwork) -> Task:
    return task.traced(own_outputs=partial(own_outputs, network), by_network=True)


def own_outputs(network: CheckedNetwork, inputs: Sequence[Words]) -> list[Words]:
    found = []
    for start in range(0, len(inputs), _BATCH):
        some = inputs[start : start + _BATCH]
        found += network.decode(network.encode(Corpus(some, source="the swapped inputs")), some)
    return found
