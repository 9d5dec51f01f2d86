"""Draw the edits that a map is measured on, and the other prompts that it is fitted on."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import islice, product, zip_longest
from random import Random
from typing import NamedTuple

import networkx as nx

from ...support.errors import RoleRulesError
from .prompt import Part, Prompt, Prompts

FEW_EDITS = 8  # Of each slot: enough to see whether it matters.
LEAST_EDITS = 2  # An interval needs them.
_PATIENCE = 300  # So many draws in a row that give nothing new mean that there are no more.
_DRAWS_PER_WORD = 4  # Of families. A word of a long list then goes unseen once in 100,000 times.
_FAMILY = 8  # A larger one would waste fewer prompts on its mean, but show fewer contexts.


class Edit(NamedTuple):
    slot: str
    prompt: Prompt
    edited: Prompt


def draw_edits(task: Prompts, count: int, seed: int) -> dict[str, dict[str, list[Edit]]]:
    """By split and slot: so many for validation, and for the test. No two prompts meet in both.

    They are dealt in turn, so a small task has some of each, and more edits begin with the same.
    """
    randoms = {slot: Random(f"{seed} {slot}") for slot in task.lists}
    found = {split: {slot: list[Edit]() for slot in randoms} for split in ("validation", "test")}
    owners: dict[frozenset[str], str] = {}
    drawn: set[Edit] = set()
    for turn, slot, split in product(range(int(min(count, task.most_edits))), randoms, found):
        edits = found[split][slot]
        for _ in range(_PATIENCE if len(edits) == turn else 0):
            prompt = task.draw(randoms[slot], split)
            edited = task.edit(prompt, slot, randoms[slot])
            if edited is None or (slot, prompt, edited) in drawn:
                continue
            if owners.setdefault(frozenset([prompt.text, edited.text]), split) == split:
                edits.append(Edit(slot, prompt, edited))
                drawn.add(edits[-1])
                break
    return found


def first_edits(task: Prompts, seed: int) -> dict[str, list[Edit]]:
    """A few validation edits of each slot that allows enough of them."""
    drawn = draw_edits(task, FEW_EDITS, seed)["validation"]
    edits = {slot: some for slot, some in drawn.items() if len(some) >= LEAST_EDITS}
    if not edits:
        raise RoleRulesError("the prompts allow too few different edits. Give more words or rows.")
    return edits


def held_edits(task: Prompts, slots: Sequence[str], trials: int, seed: int) -> list[list[Edit]]:
    """For validation, and for the test. Slots take turns, so any few edits are of all of them."""
    # A formula needs enough edits of each slot, but the time grows with their total.
    count = max(FEW_EDITS, round(trials / math.sqrt(len(slots))))
    return [
        [edit for turn in zip_longest(*(by_slot[slot] for slot in slots)) for edit in turn if edit]
        for by_slot in draw_edits(task, count, seed).values()
    ]


def draw_families(
    task: Prompts, slots: Sequence[str], held: Sequence[Edit], count: int, seed: int
) -> list[list[Prompt]]:
    """About `count` prompts to fit on. A family's differ only in slots with the lists of `slots`.

    The prompts of the `held` edits are left out, unless a template has too few others with a word.
    In a table, an edited prompt may stay as part of another row: often many rows share one.
    """
    lists, random = task.lists, Random(seed)
    varied = [name for name in lists if any(set(lists[name]) == set(lists[s]) for s in slots)]
    families: list[list[Prompt]] = []
    met: set[Prompt] = set()
    size = idle = 0
    while size < count and (idle := idle + 1) < _PATIENCE:
        family = [*dict.fromkeys(islice(_walk(task, varied, random), _FAMILY))]
        if not met.issuperset(family):
            families.append(family)
            met.update(family)
            size += len(family)
            idle = 0
    seen = _linked_words(families, varied)
    idle = 0
    # Any word of a template may be steered with, so those that chance left out get a few prompts.
    patience = max(_PATIENCE, _DRAWS_PER_WORD * max(len(lists[name]) for name in varied))
    while task.is_closed and len(met) < 2 * count and (idle := idle + 1) < patience:
        family = [*dict.fromkeys(islice(_walk(task, varied, random), _FAMILY // 2))]
        words = shown_words(family, varied)
        unlinked = set(varied) - {word.slot for word in words & seen}
        if new := {word for word in words - seen if word.slot not in unlinked}:
            families.append(family)
            met.update(family)
            seen.update(new)
            idle = 0
    texts = {edit.prompt.text for edit in held}
    excluded = {edit.edited for edit in held} | {prompt for prompt in met if prompt.text in texts}
    if task.is_closed:
        every, kept = (Counter(w for p in some for w in p.parts) for some in (met, met - excluded))
        scarce = {word for word, seen in every.items() if word.slot and 2 * kept[word] < seen}
        excluded = {prompt for prompt in excluded if scarce.isdisjoint(prompt.parts)}
    rest = [[prompt for prompt in family if prompt not in excluded] for family in families]
    if task.is_closed:  # A word may also lose the only prompts that it was compared with.
        lost = seen - _linked_words(rest, varied)
        for number, family in enumerate(families):
            if not lost.isdisjoint(shown_words(family, varied)):
                rest[number] = family
    return [family for family in rest if len(family) > 1]


def shown_words(family: Sequence[Prompt], varied: Container[str]) -> set[Part]:
    """Its words, but for any in a `varied` slot that all its prompts have: the mean hides that."""
    counts = Counter(word for prompt in family for word in prompt.parts)
    return {word for word in counts if word.slot not in varied or counts[word] < len(family)}


def _linked_words(families: Sequence[Sequence[Prompt]], varied: Container[str]) -> set[Part]:
    """The words that are shown. Of a varied slot's, those that families link to most of the rest.

    A fit learns only the differences within a family, so it cannot compare words with no link.
    """
    linked: set[Part] = set()
    links: dict[str, nx.Graph[Part]] = defaultdict(nx.Graph)
    for family in families:
        firsts: dict[str, Part] = {}
        for word in sorted(shown_words(family, varied)):
            if word.slot in varied:
                links[word.slot].add_edge(firsts.setdefault(word.slot, word), word)
            else:
                linked.add(word)
    return linked.union(*(max(nx.connected_components(each), key=len) for each in links.values()))


def _walk(task: Prompts, slots: Sequence[str], random: Random) -> Iterator[Prompt]:
    """Each step edits a random choice of the slots, so that no two of them change in lockstep."""
    prompt = task.draw(random, "train")
    while True:
        yield prompt
        for slot in [slot for slot in slots if random.random() < 0.75] or [random.choice(slots)]:
            prompt = task.edit(prompt, slot, random) or prompt
