"""Set a task up for tracing, which swaps each word to see what part of the output depends on it."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from ...data.corpus import Corpus, Words
from ...networks.checked import CheckedNetwork
from ...tasks.task import Task
from ..causal.allowance import is_wide

_BATCH = 8192  # Inputs that are decoded at once. More would take more memory.


def with_tracing(task: Task, train: Corpus, network: CheckedNetwork | None) -> Task:
    """Choose the words to swap in, and let the network give outputs if no interpreter does.

    The words are each swappable class's two commonest in training, so the network knows them.
    """
    uses = Counter(word for words in train.inputs for word in words)
    stand_ins: list[str] = []
    for name, words in task.word_classes(uses).items():
        if len(words) > 1 and task.may_swap(name):
            stand_ins += sorted(words, key=lambda word: -uses[word])[:2]
    task = task.traced(stand_ins=tuple(stand_ins))
    if task.interpreter or network is None or not network.can_decode:
        return task
    # Tracing decodes each input once for every word: too costly on a budget, or with wide states.
    if network.budget.limit is not None or is_wide(train):
        return task
    return with_network_outputs(task, network)


def with_network_outputs(task: Task, network: CheckedNetwork) -> Task:
    """Return the task, set to take its outputs from the network."""
    return task.traced(own_outputs=partial(own_outputs, network), by_network=True)


def own_outputs(network: CheckedNetwork, inputs: Sequence[Words]) -> list[Words]:
    outputs = []
    for start in range(0, len(inputs), _BATCH):
        batch = inputs[start : start + _BATCH]
        outputs += network.decode(network.encode(Corpus(batch, source="the swapped inputs")), batch)
    return outputs
