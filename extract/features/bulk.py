"""Work out the features of a parse for all inputs at once, from their `Forest`.

Each function gives what the one for a single shape gives, which defines the feature and is what
exported programs carry. A feature that is missing here is worked out shape by shape.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..support.arrays import Ints, joint_codes
from ..tasks.grammars.shape import Steps, Value
from . import repetition, slot
from .forest import NONE
from .parsed import Column, Parsed
from .structure import constituents, depth, words

_FACTS = (*constituents.NUMBERS, *constituents.EDGES, "parent")  # Any other is a word class.
_ALWAYS = (*constituents.NUMBERS, "first_word", "last_word")  # Those that every constituent has.
_WORD = "\n"  # In a slot, a word that is yet to be spelled out. No word holds it.


class _ByShape(NamedTuple):
    """For each word of each shape, a place in `values`, or without them a word's position."""

    codes: Ints
    values: Sequence[Value] | None = None

    def column(self, parsed: Parsed) -> Column:
        codes, values = self.codes.astype(np.int64)[parsed.slot_of], self.values
        if values is None:
            inside = (codes >= 0) & (codes < parsed.lengths[parsed.input_of])
            at = np.where(inside, parsed.start_of + codes, 0)
            codes, values = np.where(inside, parsed.words.codes[at], NONE), parsed.words.values
        return Column.of([None, *values], codes + 1)


def _numbers(codes: Ints) -> _ByShape:
    return _ByShape(codes, range(int(codes.max()) + 1))


def _facts(steps: Steps, fact: str, parsed: Parsed) -> _ByShape:
    forest = parsed.forest
    scope = forest.scope(steps)
    if fact not in _FACTS:
        return _ByShape(forest.heads(fact)[scope])
    if fact == "parent":
        return _ByShape(forest.alias[forest.parent[scope]], forest.names)
    start, end, own = forest.start[scope], forest.end[scope], forest.start[forest.leaves]
    found = {
        "position": lambda: own - start + 1,
        "position_from_end": lambda: end - own,
        "length": lambda: end - start,
        "index": lambda: forest.index[scope],
        "first_word": lambda: start,
        "last_word": lambda: end - 1,
        "word_before": lambda: start - 1,
        "word_after": lambda: end,
    }
    codes = np.where(scope < 0, NONE, found[fact]())  # type: ignore[no-untyped-call]
    return _numbers(codes) if fact in constituents.NUMBERS else _ByShape(codes)


def _neighbours(offset: int, parsed: Parsed) -> _ByShape:
    return _ByShape(parsed.forest.start[parsed.forest.leaves] + offset)


def _neighbour_classes(offset: int, parsed: Parsed) -> _ByShape:
    forest = parsed.forest
    other = np.roll(forest.leaves, -offset)
    is_same_shape = forest.start[other] == forest.start[forest.leaves] + offset
    return _ByShape(np.where(is_same_shape, forest.label[other], NONE), forest.names)


def _parent_labels(parsed: Parsed) -> _ByShape:
    forest = parsed.forest
    return _ByShape(forest.alias[forest.parent[forest.leaves]], forest.names)


def _places_in_parent(parsed: Parsed) -> _ByShape:
    return _numbers(parsed.forest.index[parsed.forest.leaves])


def _depths(
    label: str, place: int | str | None, holding: str | None, parsed: Parsed
) -> _ByShape | Column:
    forest = parsed.forest
    counted = forest.named(label)
    if holding is not None:
        holders = forest.parent[forest.named(holding, words=True)]
        counted &= np.bincount(holders, minlength=len(counted)) > 0
    elif isinstance(place, int):
        counted &= forest.index == place
    elif place is not None:
        return _depths_after(label, place, parsed)
    return _numbers(forest.sums(counted)[forest.leaves])


def _depths_after(label: str, word: str, parsed: Parsed) -> Column:
    forest, above = parsed.forest, parsed.forest.step("", label)
    is_word = np.array([word == other for other in parsed.words.values])[parsed.words.codes]
    total, rows = np.zeros(parsed.word_count, np.int64), np.arange(parsed.word_count)
    nodes = above[forest.leaves][parsed.slot_of]
    while len(rows := rows[(inside := forest.start[nodes] > 0)]):
        start, nodes = forest.start[nodes[inside]], above[nodes[inside]]
        total[rows] += is_word[parsed.start_of[rows] + start - 1] & (forest.start[nodes] != start)
    return Column.of(range(int(total.max()) + 1), total)


def _slots(of: str, spelled: str | None, parsed: Parsed) -> Column:
    forest, grammar, words = parsed.forest, parsed.grammar, parsed.words
    shown = grammar.function_classes if spelled is None else [spelled]
    is_shown, is_phrase = map(forest.among, (shown, grammar.phrase_labels))
    own = slot.in_slot(of, forest)
    texts: list[str | None] = [None, slot.BLANK, ""]
    rows: Ints = np.flatnonzero(forest.parent[own] >= 0)
    codes = forest.named(of)[forest.scope(())].astype(np.int64)
    codes[rows], own = 2, own[rows]
    starts, classes = rows - forest.start[forest.leaves[rows]], forest.label[forest.leaves]
    parts = [*(f" {name}" for name in forest.names), f" {_WORD}", f" {slot.BLANK}"]
    child, past = (ends[forest.parent[own]] for ends in (forest.first_child, forest.past_children))
    places = []
    while len(rows):  # Each round adds one more sibling to the slots that have one.
        label, first = forest.label[child], classes[starts + forest.start[child]]
        part = np.where(is_shown[first], len(parts) - 2, first)
        part = np.where(is_phrase[label] & ~forest.is_word[child], label, part)
        part[child == own] = len(parts) - 1
        if (is_word := part == len(parts) - 2).any():
            places.append(np.full(len(codes), NONE))
            places[-1][rows[is_word]] = forest.start[child[is_word]]
        codes[rows] = _extended(texts, codes[rows], part, lambda text, n: text + parts[n])
        more = child + 1 < past
        rows, own, starts = rows[more], own[more], starts[more]
        child, past = child[more] + 1, past[more]
    codes = codes[parsed.slot_of]
    for place in (place[parsed.slot_of] for place in places):
        rows = np.flatnonzero(place >= 0)
        found = words.codes[parsed.start_of[rows] + place[rows]]
        codes[rows] = _extended(
            texts, codes[rows], found, lambda text, n: text.replace(_WORD, str(words.values[n]), 1)
        )
    return Column.of([text and text.lstrip(" ") for text in texts], codes)


def _extended(
    texts: list[str | None], codes: Ints, more: Ints, change: Callable[[str, int], str]
) -> Ints:
    """Append a changed text for each distinct pair of the two, and give its place."""
    pairs, before = joint_codes(codes, more), len(texts)
    some = np.empty(pairs.max() + 1, np.int64)
    some[pairs] = np.arange(len(pairs))
    texts += map(change, [texts[code] or "" for code in codes[some].tolist()], more[some].tolist())
    return before + pairs


def _word_counts(parsed: Parsed) -> Column:
    same = joint_codes(parsed.input_of, parsed.words.codes)
    counts = np.bincount(same)
    return Column.of(range(int(counts.max()) + 1), counts[same])


def _occurrences(parsed: Parsed) -> Column:
    same = joint_codes(parsed.input_of, parsed.words.codes)
    order, ranks = np.argsort(same, kind="stable"), np.empty_like(same)
    ranks[order] = np.arange(len(same)) - np.searchsorted(same[order], same[order]) + 1
    return Column.of(range(int(ranks.max()) + 1), ranks)


_IN_BULK: dict[object, Callable[..., _ByShape | Column]] = {
    constituents.facts: _facts,
    words.neighbours: _neighbours,
    words.neighbour_classes: _neighbour_classes,
    words.parent_labels: _parent_labels,
    words.places_in_parent: _places_in_parent,
    depth.depths: _depths,
    slot.slots: _slots,
    repetition.word_counts: _word_counts,
    repetition.occurrences: _occurrences,
}


def column(compute: partial[Any], parsed: Parsed) -> Column | None:
    if compute.func not in _IN_BULK or not len(parsed):
        return None
    found = _IN_BULK[compute.func](*compute.args, parsed)
    return found if isinstance(found, Column) else found.column(parsed)


def varies(compute: partial[Any], parsed: Parsed) -> bool | None:
    """Whether a feature has several values, if the shapes alone tell. Most of many have one."""
    if not len(parsed):
        return None
    if compute.func is constituents.facts:
        steps, fact = compute.args
        if fact not in _FACTS:
            has = parsed.forest.heads(fact)[parsed.forest.reached(steps)] >= 0
            return None if has.all() else bool(has.any())
        if len(reached := parsed.forest.reached(steps)) and reached[0] == NONE:
            return len(reached) > 1 if len(reached) == 1 or fact in _ALWAYS else None
    if compute.func is depth.depths and not isinstance(compute.args[1], str):
        label, place, holding = compute.args
        codes = _depths(label, place, holding, parsed).codes
        return bool(codes.min() < codes.max())
    return None
