"""Do inputs with the same words in another order differ as a scheme predicts?

Roles can improve a fit even if no order is stored, since a word's role hints at which other words
the input has. Reordering keeps the words the same, so any difference is due to order alone.
"""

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
from ..features.dataset import Dataset
from ..features.parsed import TAG, Parsed
from ..fit.fit import Fit
from ..fit.scheme_fitter import SchemeFitter
from ..schemes.hand_made import BAG
from ..schemes.scheme import RoleScheme
from .edits import Editor

ROUNDING = 1e-6  # A smaller share of the states' variance is no difference.
_MOST_INPUTS = 1000  # Held-out inputs to test. More would narrow the interval, and take longer.
_ENOUGH_INPUTS = 30  # With fewer that have a reordering in the data, the network encodes more.
_LEAST_INPUTS = 10  # With fewer even then, the test is by sorting.
# States are paired from a list of sources: held-out inputs, training inputs, and perhaps new ones.
_HELD = 0
_TRAIN = 1


class OrderTest(BaseModel):
    """The result of testing whether word order changes the states as a scheme predicts.

    By reordering, `explained` is the share of the difference between reorderings that it predicts.
    By sorting, it is the share of the error of a fit to sorted words that the true order removes.
    """

    by: Literal["reordering", "sorting"]
    inputs: int
    explained: Estimate | None = None
    is_aligned: bool = False  # Whether the differences clearly have the predicted direction.
    is_predicted: bool = True  # Whether the scheme predicts any difference.
    is_absent: bool = False  # Whether reorderings have the very same states.
    obstacle: str = ""  # Why nothing could be measured.


def order_test(
    scheme: RoleScheme, split: Parsed, scheme_fitter: SchemeFitter, network: CheckedNetwork | None
) -> OrderTest:
    """Test by reordering if enough inputs allow it, or else by sorting. No fit has seen `split`."""
    held = split.sample(_MOST_INPUTS)
    try:
        sources = [held, scheme_fitter.data.splits.train]
        pairs = _reordered_pairs(sources)
        if _paired_inputs(pairs, held) < _ENOUGH_INPUTS and network is not None:
            sources += _new_reorderings(held, scheme_fitter.data, network)
            pairs = _reordered_pairs(sources)
        if _paired_inputs(pairs, held) >= np.clip(len(held) // 2, 2, _LEAST_INPUTS):
            return _by_reordering(scheme, sources, pairs, scheme_fitter)
        if not scheme_fitter.data.task.hosting:  # Sorting would part each state from its word.
            return _by_sorting(scheme, held, scheme_fitter)
        obstacle = "too few inputs have the same words in another order"
    except RoleRulesError as error:  # A user's code need not accept inputs that they never gave.
        obstacle = str(error)
    return OrderTest(by="reordering", inputs=0, obstacle=obstacle)


def _paired_inputs(pairs: Ints, held: Parsed) -> int:
    """Count the held-out inputs that have a state in some pair."""
    return len(set(held.input_of_state[pairs[:, 0]].tolist()))


def _reordered_pairs(sources: Sequence[Parsed]) -> Ints:
    """Pair held-out states with others at the same word that hold the same words, reordered.

    Each row of [pairs, 3] is (held-out state, other's source, other's state). No state is in two.
    """
    by_bag: dict[object, dict[tuple[Words, int], tuple[int, int]]] = {}
    for number, source in enumerate(sources):
        states = zip(source.held_words(), source.host_places(), source.kinds.codes, strict=True)
        for state, (words, host, kind) in enumerate(states):
            bag = (*sorted(words), words[host] if host >= 0 else None, source.kinds.values[kind])
            if number == _HELD or bag in by_bag:
                by_bag.setdefault(bag, {}).setdefault((words, host), (number, state))
    pairs = []
    for orders in by_bag.values():
        members = list(orders.values())  # Held-out ones come first, and are paired with the last.
        for index, (number, state) in enumerate(members[: len(members) // 2]):
            if number == _HELD:
                pairs.append((state, *members[-1 - index]))
    return np.array(pairs, dtype=np.int64).reshape(-1, 3)


def _new_reorderings(held: Parsed, data: Dataset, network: CheckedNetwork) -> list[Parsed]:
    """Reorder held-out inputs and encode them, as a list of one more source or of none."""
    known = {words for _, split in data.splits.items() for words in split.inputs}
    editor = Editor(held, data.task, (), range(held.lengths.max() + 1), data.seed)
    edits = {c.input: c.words for c in editor.reorderings(len(held)) if c.words not in known}
    if not edits:
        return []
    corpus = held.corpus.edited(list(edits), list(edits.values()))
    return [held.like(corpus).with_encodings(network.encode(corpus))]


def _fit_without_pairs(
    scheme: RoleScheme, pairs: Ints, scheme_fitter: SchemeFitter
) -> tuple[Fit, Ints]:
    """Refit without the paired training inputs. Return the fit, and the pairs that are kept."""
    train = scheme_fitter.data.splits.train
    validation = scheme_fitter.data.splits.validation
    with_train = np.flatnonzero(pairs[:, 1] == _TRAIN)
    kept = at_most(with_train, len(train) // 4, np.random.default_rng(0))  # The fit needs the rest.
    compared = {train.inputs[row] for row in train.input_of_state[pairs[kept, 2]]}
    rest = train.take(row for row, words in enumerate(train.inputs) if words not in compared)
    fit = Fit.of(scheme, scheme_fitter.fitter, rest, validation)
    return fit, np.delete(pairs, np.setdiff1d(with_train, kept), axis=0)


def _by_reordering(
    scheme: RoleScheme, sources: Sequence[Parsed], pairs: Ints, scheme_fitter: SchemeFitter
) -> OrderTest:
    """Compare the real difference within each pair of states with the one that a fit predicts."""
    held = sources[_HELD]
    fit, pairs = _fit_without_pairs(scheme, pairs, scheme_fitter)
    held_states, other_sources, other_states = pairs.T
    real = held.encodings[held_states]
    predicted = fit.encode(held)[held_states]
    for number in np.unique(other_sources).tolist():
        source = sources[number]
        among = other_sources == number
        rows = np.unique(source.input_of_state[other_states[among]])
        states = np.searchsorted(source.corpus.state_rows(rows), other_states[among])
        real[among] -= source.encodings[other_states[among]]
        predicted[among] -= fit.encode(source.take(rows))[states]

    def dot_by_input(one: Floats, other: Floats) -> Floats:
        products = np.einsum("pd,pd->p", one, other, dtype=np.float64)
        return np.bincount(held.input_of_state[held_states], products).astype(np.float64)

    real_size, predicted_size = dot_by_input(real, real), dot_by_input(predicted, predicted)
    overlap = dot_by_input(real, predicted)
    error = real_size - 2 * overlap + predicted_size  # |real − predicted|², by input.
    rounding = ROUNDING * float(held.spread.sum()) * len(pairs) / len(held.encodings)
    is_absent = real_size.sum() <= rounding
    slope = ratio(overlap, predicted_size)
    return OrderTest(
        by="reordering",
        inputs=_paired_inputs(pairs, held),
        explained=None if is_absent else error_removed(error, real_size),
        is_aligned=not is_absent and slope is not None and slope.low > 0,
        is_predicted=predicted_size.sum() > rounding,
        is_absent=is_absent,
    )


def _by_sorting(scheme: RoleScheme, held: Parsed, scheme_fitter: SchemeFitter) -> OrderTest:
    """Compare the scheme's fit with its fit to inputs whose words are sorted by usual position.

    The sorted input is a guess at the order from the words alone. A gain over it is due to order.
    """
    train = scheme_fitter.data.splits.train
    validation = scheme_fitter.data.splits.validation
    places = (train.position_of + 0.5) / train.lengths[train.input_of]
    means = np.bincount(train.words.codes, places) / np.bincount(train.words.codes)
    usual_place = dict(zip(train.words.values, means, strict=True))

    def sort_words(parsed: Parsed) -> Parsed:
        """Sort each word among the places of its class or tag, so that the parse still holds."""
        is_tagged = bool(parsed.corpus.word_features) and TAG in parsed.user_columns
        keys = (parsed.column(TAG if is_tagged else "class").codes, parsed.input_of)
        words = parsed.words
        ranks = np.array([usual_place.get(word, 0.5) for word in words.values])[words.codes]
        codes = np.empty_like(words.codes)
        codes[np.lexsort(keys)] = words.codes[np.lexsort((words.codes, ranks, *keys))]
        rows = np.split(np.array(words.values, dtype=object)[codes], parsed.offsets[1:-1])
        return parsed.like(replace(parsed.corpus, inputs=[tuple(row) for row in rows]))

    sorted_held = sort_words(held)
    sorted_fit = Fit.of(scheme, scheme_fitter.fitter, sort_words(train), sort_words(validation))
    fit = scheme_fitter.fit(scheme)
    bag = scheme_fitter.baselines[BAG]
    floor = error_floor(held)
    states = fit.encode(held)
    rivals = sorted_fit.encode(sorted_held), bag.encode(held)
    rival_error = min((held.distances(rival) + floor for rival in rivals), key=np.sum)
    explained = error_removed(held.distances(states) + floor, rival_error)
    return OrderTest(
        by="sorting",
        inputs=len(held),
        explained=explained,
        is_aligned=explained is not None and explained.low > 0,
        is_predicted=np.square(states - fit.encode(sorted_held)).sum(axis=1).mean() > floor,
    )


def error_floor(parsed: Parsed) -> float:
    """Return what to add to each input's squared error, so that rounding is no evidence."""
    return ROUNDING * float(parsed.spread.mean())
