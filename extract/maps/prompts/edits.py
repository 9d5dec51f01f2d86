"""Draw the edits that a map is measured on."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice, product, zip_longest
from random import Random
from typing import NamedTuple

from ...support.errors import RoleRulesError
from ..settings import MapSettings
from .prompt import Choice, Kind, Pair, Prompt, Prompts

LEAST_EDITS = 2  # A confidence interval needs at least two.
VALIDATION = "validation"
TEST = "test"


class Edit(NamedTuple):
    """A prompt, another prompt, and the name of the `Kind` of change between them."""

    kind: str
    prompt: Prompt
    edited: Prompt
    choices: tuple[Choice, ...] = ()  # Those of the first prompt.

    @property
    def pair(self) -> Pair:
        return self.prompt, self.edited

    @property
    def texts(self) -> frozenset[str]:
        return frozenset([self.prompt.text, self.edited.text])


class Drawn(NamedTuple):
    """The edits that measure effects and choose formulas, and those that test the formulas."""

    validation: Sequence[Edit]
    test: Sequence[Edit]
    spare: Sequence[Edit] = ()  # Others, for an audit of a data set. A template can draw its own.


EditsByKind = dict[str, list[Edit]]


def edits_per_kind(task: Prompts, settings: MapSettings) -> int:
    """A formula needs enough edits of each kind, but the time grows with their total."""
    return max(settings.first_edits, round(settings.trials / math.sqrt(len(task.kinds))))


def draw_edits(task: Prompts, count: int, settings: MapSettings) -> dict[str, EditsByKind]:
    """Draw up to `count` edits of each kind for each of validation and test: [split][kind].

    No pair of prompts is an edit in both splits. The splits draw by turns, so a small task has some
    edits in each, and a larger count begins with the same edits as a smaller one.
    """
    splits = (VALIDATION, TEST)
    randoms = {kind.name: Random(f"{settings.seed} {kind.name}") for kind in task.kinds}
    edits: dict[str, EditsByKind] = {split: {name: [] for name in randoms} for split in splits}
    tallies: dict[tuple[str, str], Counter[Choice]] = {}
    split_of: dict[frozenset[str], str] = {}
    drawn: set[Edit] = set()

    def new_edits(kind: Kind, split: str) -> Iterator[Edit]:
        random = randoms[kind.name]
        for _ in range(settings.patience):
            prompt = task.draw(random, split)
            if edited := kind.make(prompt, random):
                edit = Edit(kind.name, prompt, edited, task.choices_of(prompt))
                if edit not in drawn and split_of.get(edit.texts, split) == split:
                    yield edit

    for turn, kind, split in product(range(int(min(count, task.most_edits))), task.kinds, splits):
        if len(edits[split][kind.name]) < turn:  # An earlier turn found no more.
            continue
        tally = tallies.setdefault((split, kind.name), Counter())
        if edit := _evenest(islice(new_edits(kind, split), settings.spreading_draws), tally):
            edits[split][kind.name].append(edit)
            drawn.add(edit)
            split_of[edit.texts] = split
            tally.update(edit.choices)
    return edits


def _evenest(candidates: Iterator[Edit], tally: Counter[Choice]) -> Edit | None:
    """Take an edit whose choices have been made least often so far, or else the nearest to that."""

    def excess(edit: Edit) -> int:
        total = 0
        for choice in edit.choices:
            rarest = min(tally[choice._replace(taken=n)] for n in range(choice.options))
            total += tally[choice] - rarest
        return total

    uneven = []
    for edit in candidates:
        if not excess(edit):
            return edit
        uneven.append(edit)
    return min(uneven, key=excess, default=None)


def with_enough(by_kind: EditsByKind) -> EditsByKind:
    """Keep the kinds that have enough edits for an interval."""
    enough = {kind: edits for kind, edits in by_kind.items() if len(edits) >= LEAST_EDITS}
    if not enough:
        raise RoleRulesError("the prompts allow too few different edits. Give more words or rows.")
    return enough


def first_edits(task: Prompts, settings: MapSettings) -> EditsByKind:
    """Draw a few validation edits of each kind."""
    return with_enough(draw_edits(task, settings.first_edits, settings)[VALIDATION])


def in_turns(lists: Sequence[Sequence[Edit]]) -> list[Edit]:
    """Let some lists take turns, so that the first few edits cover all of them."""
    return [edit for turn in zip_longest(*lists) for edit in turn if edit is not None]


def fresh_edits(task: Prompts, settings: MapSettings, used: Collection[Edit]) -> list[Edit]:
    """Draw up to as many edits as a map tests on, with another seed and none that were `used`."""
    count = edits_per_kind(task, settings)
    drawn = draw_edits(task, count, settings.model_copy(update={"seed": settings.seed + 2**31}))
    pairs = {edit.texts for edit in used}
    by_kind = ([*drawn[TEST][kind], *drawn[VALIDATION][kind]] for kind in drawn[TEST])
    return in_turns([[e for e in edits if e.texts not in pairs][:count] for edits in by_kind])


def validation_and_test_edits(
    task: Prompts,
    settings: MapSettings,
    allowed: Callable[[list[Edit]], list[Edit]] | None = None,
) -> tuple[list[Edit], list[Edit]]:
    """Draw the validation edits and the test edits. `allowed` may pick among a larger number."""
    count = edits_per_kind(task, settings)
    drawn = draw_edits(task, count * settings.spare_edits if allowed else count, settings)
    if allowed:
        for by_kind in drawn.values():
            by_kind.update({kind: allowed(edits)[:count] for kind, edits in by_kind.items()})
    validation = with_enough(drawn[VALIDATION])
    return in_turns(list(validation.values())), in_turns([drawn[TEST][k] for k in validation])
