"""Draw the edits that a map is measured on, and the other prompts that it is fitted on."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, product, zip_longest
from random import Random
from typing import NamedTuple

from ..tasks.prompts.prompt import Prompt, Prompts

FEW_EDITS = 8  # Of each slot: enough to see whether it matters.
_PATIENCE = 300  # So many draws in a row that give nothing new mean that there are no more.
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
    for turn, slot, split in product(range(int(min(count, task.most_edits))), randoms, found):
        edits = found[split][slot]
        for _ in range(_PATIENCE if len(edits) == turn else 0):
            prompt = task.draw(randoms[slot], split)
            edited = task.edit(prompt, slot, randoms[slot])
            if edited is None or (slot, prompt, edited) in edits:
                continue
            if owners.setdefault(frozenset([prompt.text, edited.text]), split) == split:
                edits.append(Edit(slot, prompt, edited))
                break
    return found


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
    families, met, idle = list[list[Prompt]](), set[Prompt](), 0
    while sum(map(len, families)) < count and (idle := idle + 1) < _PATIENCE:
        family = [*dict.fromkeys(islice(_walk(task, varied, random), _FAMILY))]
        if not met.issuperset(family):
            families, idle = [*families, family], 0
            met.update(family)
    seen, idle = {word for prompt in met for word in prompt.parts}, 0
    # Any word of a template may be steered with, so those that chance left out get a few prompts.
    while task.is_closed and len(met) < 2 * count and (idle := idle + 1) < _PATIENCE:
        family = [*dict.fromkeys(islice(_walk(task, varied, random), _FAMILY // 2))]
        if not seen.issuperset(words := [word for prompt in family for word in prompt.parts]):
            families, idle = [*families, family], 0
            met.update(family)
            seen.update(words)
    texts = {edit.prompt.text for edit in held}
    excluded = {edit.edited for edit in held} | {prompt for prompt in met if prompt.text in texts}
    if task.is_closed:
        every, kept = (Counter(w for p in some for w in p.parts) for some in (met, met - excluded))
        scarce = {word for word, seen in every.items() if word.slot and 2 * kept[word] < seen}
        excluded = {prompt for prompt in excluded if scarce.isdisjoint(prompt.parts)}
    families = [[prompt for prompt in family if prompt not in excluded] for family in families]
    return [family for family in families if len(family) > 1]


def _walk(task: Prompts, slots: Sequence[str], random: Random) -> Iterator[Prompt]:
    """Each step edits a random choice of the slots, so that no two of them change in lockstep."""
    prompt = task.draw(random, "train")
    while True:
        yield prompt
        for slot in [slot for slot in slots if random.random() < 0.75] or [random.choice(slots)]:
            prompt = task.edit(prompt, slot, random) or prompt
