"""Draw the edits that a map is measured on."""

import math
from collections.abc import Sequence
from itertools import product, zip_longest
from random import Random
from typing import NamedTuple

from ...support.errors import RoleRulesError
from ..settings import MapSettings
from .prompt import Pair, Prompt, Prompts

LEAST_EDITS = 2  # A confidence interval needs at least two.
_SPLITS = ("validation", "test")


class Edit(NamedTuple):
    """A prompt, and the same prompt with one slot drawn anew."""

    slot: str
    prompt: Prompt
    edited: Prompt

    @property
    def pair(self) -> Pair:
        return self.prompt, self.edited


def draw_edits(
    task: Prompts, count: int, settings: MapSettings
) -> dict[str, dict[str, list[Edit]]]:
    """Draw up to `count` edits of each slot for each of validation and test: [split][slot].

    No pair of prompts is an edit in both splits. The splits draw by turns, so a small task has some
    edits in each, and a larger count begins with the same edits as a smaller one.
    """
    randoms = {slot: Random(f"{settings.seed} {slot}") for slot in task.lists}
    edits: dict[str, dict[str, list[Edit]]] = {split: {s: [] for s in randoms} for split in _SPLITS}
    split_of: dict[frozenset[str], str] = {}
    drawn: set[Edit] = set()
    for turn, slot, split in product(range(int(min(count, task.most_edits))), randoms, _SPLITS):
        if len(edits[split][slot]) < turn:  # An earlier turn found no more.
            continue
        for _ in range(settings.patience):
            prompt = task.draw(randoms[slot], split)
            edited = task.edit(prompt, slot, randoms[slot])
            if edited is None or Edit(slot, prompt, edited) in drawn:
                continue
            if split_of.setdefault(frozenset([prompt.text, edited.text]), split) == split:
                edits[split][slot].append(Edit(slot, prompt, edited))
                drawn.add(Edit(slot, prompt, edited))
                break
    return edits


def first_edits(task: Prompts, settings: MapSettings) -> dict[str, list[Edit]]:
    """Draw a few validation edits of each slot that allows enough of them."""
    drawn = draw_edits(task, settings.first_edits, settings)["validation"]
    enough = {slot: edits for slot, edits in drawn.items() if len(edits) >= LEAST_EDITS}
    if not enough:
        raise RoleRulesError("the prompts allow too few different edits. Give more words or rows.")
    return enough


def validation_and_test_edits(
    task: Prompts, slots: Sequence[str], settings: MapSettings
) -> tuple[list[Edit], list[Edit]]:
    """Draw the validation edits and the test edits of some slots. Neither kind is fitted on."""
    # A formula needs enough edits of each slot, but the time grows with their total.
    count = max(settings.first_edits, round(settings.trials / math.sqrt(len(slots))))
    drawn = draw_edits(task, count, settings)

    def in_turns(split: str) -> list[Edit]:
        """Let the slots take turns, so that the first few edits cover all of them."""
        turns = zip_longest(*(drawn[split][slot] for slot in slots))
        return [edit for turn in turns for edit in turn if edit is not None]

    return in_turns("validation"), in_turns("test")
