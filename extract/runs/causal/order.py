"""Do inputs with the same words in another order differ as a scheme predicts?

Roles can improve a fit with no order stored at all, by telling each word what else is in the bag.
Reordering an input leaves that unchanged, so it shows only what order adds.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import BaseModel

from ...data.corpus import Words
from ...networks.checked import CheckedNetwork
from ...stats.intervals import Estimate, error_removed, ratio
from ...support.arrays import Floats, Ints, at_most
from ...support.errors import RoleRulesError
from ..features.parsed import TAG, Parsed
from ..fit.approximator import Approximator
from ..fit.fit import Fit
from ..schemes.hand_made import BAG
from ..schemes.scheme import RoleScheme
from .edits import Editor

ROUNDING = 1e-6  # A smaller share of the states' variance is no difference.
_MOST_INPUTS = 1000
_ENOUGH_INPUTS = 30  # With fewer that have a reordering in the data, the network encodes more.
_LEAST_INPUTS = 10  # With fewer even then, the test is by sorting.


class OrderTest(BaseModel):
    """`explained` is the share of the difference between reorderings that the scheme predicts.

    Where there are too few, the scheme is fitted again to inputs whose words are sorted, and
    `explained` is the share of that fit's error which the true order removes.
    """

    by: Literal["reordering", "sorting"]
    inputs: int
    explained: Estimate | None = None
    is_aligned: bool = False  # Whether the differences clearly have the predicted direction.
    is_predicted: bool = True  # Whether the scheme predicts any difference.
    is_absent: bool = False  # Whether reorderings have the very same states.
    obstacle: str = ""  # Why nothing could be measured.


def order_test(
    scheme: RoleScheme, split: Parsed, approximator: Approximator, network: CheckedNetwork | None
) -> OrderTest:
    """`split` has inputs that no fit has seen."""
    held, train = split.sample(_MOST_INPUTS), approximator.data.splits.train
    try:
        sources = [held, train]
        pairs = _reordered_pairs(sources)
        if _inputs_of(pairs, held) < _ENOUGH_INPUTS and network is not None:
            sources += _reorderings(held, approximator, network)
            pairs = _reordered_pairs(sources)
        if _inputs_of(pairs, held) >= np.clip(len(held) // 2, 2, _LEAST_INPUTS):
            return _by_reordering(scheme, sources, pairs, approximator)
        if not approximator.data.task.hosting:  # Sorting would part each state from its word.
            return _by_sorting(scheme, held, approximator)
        obstacle = "too few inputs have the same words in another order"
    except RoleRulesError as error:  # A user's code need not accept inputs that they never gave.
        obstacle = str(error)
    return OrderTest(by="reordering", inputs=0, obstacle=obstacle)


def _inputs_of(pairs: Ints, held: Parsed) -> int:
    return len(set(held.input_of_state[pairs[:, 0]].tolist()))


def _reordered_pairs(sources: Sequence[Parsed]) -> Ints:
    """[pairs, 3]: a state of the first source, and another state's source and number.

    The two hold the same words in another order, at the same word. No state is used twice.
    """
    groups: dict[object, dict[tuple[Words, int], tuple[int, int]]] = {}
    for number, source in enumerate(sources):
        states = zip(source.held_words(), source.host_places(), source.kinds.codes, strict=True)
        for state, (words, host, kind) in enumerate(states):
            key = (*sorted(words), host >= 0 and words[host], source.kinds.values[kind])
            if not number or key in groups:
                groups.setdefault(key, {}).setdefault((words, host), (number, state))
    pairs = [
        (first[1], *other)
        for members in ([*group.values()] for group in groups.values())
        for first, other in zip(members[: len(members) // 2], reversed(members), strict=False)
        if first[0] == 0
    ]
    return np.array(pairs, dtype=np.int64).reshape(-1, 3)


def _reorderings(held: Parsed, approximator: Approximator, network: CheckedNetwork) -> list[Parsed]:
    """New inputs with their states, if the grammar allows any."""
    data = approximator.data
    known = {words for _, split in data.splits.items() for words in split.inputs}
    editor = Editor(held, data.task, (), range(held.lengths.max() + 1), data.seed)
    edits = {c.input: c.words for c in editor.reorderings(len(held)) if c.words not in known}
    if not edits:
        return []
    corpus = held.corpus.edited(list(edits), list(edits.values()))
    return [held.like(corpus).with_encodings(network.encode(corpus))]


def _by_reordering(
    scheme: RoleScheme, sources: Sequence[Parsed], pairs: Ints, approximator: Approximator
) -> OrderTest:
    """The scheme is fitted again without the training inputs that are compared."""
    held, train, validation = *sources[:2], approximator.data.splits.validation
    trained = np.flatnonzero(pairs[:, 1] == 1)
    spared = at_most(trained, len(train) // 4, np.random.default_rng(0))
    pairs = np.delete(pairs, np.setdiff1d(trained, spared), axis=0)
    gone = {train.inputs[row] for row in train.input_of_state[pairs[pairs[:, 1] == 1, 2]]}
    rest = train.take(row for row, words in enumerate(train.inputs) if words not in gone)
    fit = Fit.of(scheme, approximator.fitter, rest, validation)
    real, predicted = held.encodings[pairs[:, 0]], fit.encode(held)[pairs[:, 0]]
    for number in np.unique(pairs[:, 1]).tolist():
        source, among = sources[number], pairs[:, 1] == number
        rows = np.unique(source.input_of_state[pairs[among, 2]])
        states = np.searchsorted(source.corpus.state_rows(rows), pairs[among, 2])
        real[among] -= source.encodings[pairs[among, 2]]
        predicted[among] -= fit.encode(source.take(rows))[states]

    def by_input(one: Floats, other: Floats) -> Floats:
        products = np.einsum("pd,pd->p", one, other, dtype=np.float64)
        return np.bincount(held.input_of_state[pairs[:, 0]], products).astype(np.float64)

    size, claim, shared = (
        by_input(real, real),
        by_input(predicted, predicted),
        by_input(real, predicted),
    )
    rounding = ROUNDING * float(held.spread.sum()) * len(pairs) / len(held.encodings)
    is_absent, slope = size.sum() <= rounding, ratio(shared, claim)
    return OrderTest(
        by="reordering",
        inputs=_inputs_of(pairs, held),
        explained=None if is_absent else error_removed(size - 2 * shared + claim, size),
        is_aligned=not is_absent and slope is not None and slope.low > 0,
        is_predicted=claim.sum() > rounding,
        is_absent=is_absent,
    )


def _by_sorting(scheme: RoleScheme, held: Parsed, approximator: Approximator) -> OrderTest:
    """Words go where training mostly has them: the best guess at an order from the bag alone."""
    splits, words = approximator.data.splits, approximator.data.splits.train.words
    places = (splits.train.position_of + 0.5) / splits.train.lengths[splits.train.input_of]
    means = np.bincount(words.codes, places) / np.bincount(words.codes)
    usual = dict(zip(words.values, means, strict=True))

    def in_order(parsed: Parsed) -> Parsed:
        """Each word stays among the places of its class or tag, so that the parse still holds."""
        is_tagged = bool(parsed.corpus.word_features) and TAG in parsed.user_columns
        keys = (parsed.column(TAG if is_tagged else "class").codes, parsed.input_of)
        own = parsed.words
        ranks = np.array([usual.get(word, 0.5) for word in own.values])[own.codes]
        codes = np.empty_like(own.codes)
        codes[np.lexsort(keys)] = own.codes[np.lexsort((own.codes, ranks, *keys))]
        rows = np.split(np.array(own.values, dtype=object)[codes], parsed.offsets[1:-1])
        return parsed.like(replace(parsed.corpus, inputs=[*map(tuple, rows)]))

    fitter, sorted_held = approximator.fitter, in_order(held)
    rival = Fit.of(scheme, fitter, in_order(splits.train), in_order(splits.validation))
    own, bag, floor = approximator.fit(scheme), approximator.baselines[BAG], error_floor(held)
    states = own.encode(held)
    errors = (held.distances(s) + floor for s in (rival.encode(sorted_held), bag.encode(held)))
    least = min(errors, key=np.sum)
    explained = error_removed(held.distances(states) + floor, least)
    return OrderTest(
        by="sorting",
        inputs=len(held),
        explained=explained,
        is_aligned=explained is not None and explained.low > 0,
        is_predicted=np.square(states - own.encode(sorted_held)).sum(axis=1).mean() > floor,
    )


def error_floor(parsed: Parsed) -> float:
    """Added to each input's squared error, so that rounding is no evidence."""
    return ROUNDING * float(parsed.spread.mean())
