"""Draw the prompts that a map's formulas are fitted on.

They come in *families*, whose prompts differ only in the *varied* slots: the edited ones, and those
that share their lists. A fit takes each family's mean away, so it learns only the differences.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from random import Random
from typing import NamedTuple

import networkx as nx

from ..settings import MapSettings
from .edits import TEST, VALIDATION, Edit, in_turns
from .prompt import Kind, Part, Prompt, Prompts

Family = list[Prompt]


class Fitted(NamedTuple):
    """The prompts to fit on, and the split that each of the edits' other prompts is kept for."""

    families: list[Family]
    kept_for: dict[str, str]  # By the prompt's text.

    @property
    def prompts(self) -> list[Prompt]:
        return [prompt for family in self.families for prompt in family]

    def tests(self, edit: Edit) -> bool:
        """Whether one of an edit's prompts has no part in fitting a formula, nor in choosing it."""
        return any(self.kept_for.get(text) == TEST for text in edit.texts)


def draw_families(
    task: Prompts,
    kinds: Sequence[Kind],
    validation: Sequence[Edit],
    test: Sequence[Edit],
    settings: MapSettings,
) -> Fitted:
    """Draw the families for some kinds of edit, as far as can be without the edits' prompts."""
    lists = task.lists
    slots = [slot for kind in kinds for slot in kind.slots]
    varied = [name for name in lists if any(set(lists[name]) == set(lists[s]) for s in slots)]
    # Drawing slots anew makes every order of their words, so no exchanges are needed.
    steps = [k for k in task.kinds if k.name in varied or (k in kinds and not k.slots)]
    longest = max((len(lists[slot]) for slot in slots), default=0)
    count = settings.sample or _usual_count(longest, settings)
    draw = partial(_draw_family, task, steps, settings, Random(settings.seed))
    families = _new_families(draw, count, settings)
    held = _in_order_of_need(validation, test)
    if task.is_closed:
        # A user may steer with any of a template's words, so add prompts for those not yet drawn.
        patience = max(settings.patience, settings.draws_per_word * longest)
        small = partial(draw, settings.family_size // 2)
        families += _families_for_missing_words(small, families, varied, 2 * count, patience)
        families = _without_unless_needed(families, _spared(families, held, settings), varied)
    else:
        families = _without(families, _held_prompts(families, [*validation, *test]))
        families += _measuring_families(task, families, [*validation, *test], settings)
    fitted = {prompt.text for family in families for prompt in family}
    return Fitted(families, {text: split for text, split in held.items() if text not in fitted})


def _measuring_families(
    task: Prompts, families: Sequence[Family], edits: Sequence[Edit], settings: MapSettings
) -> list[Family]:
    """Put each edit with a word that the families lack into other prompts, to measure it there."""
    seen = {word for family in families for prompt in family for word in prompt.words.values()}
    barred = {text for edit in edits for text in edit.texts}
    random = Random(settings.seed)
    added = []
    for edit in edits if families else ():
        words = {word for prompt in edit.pair for word in prompt.words.values()}
        for _ in range(0 if words <= seen else settings.hosts):
            family = task.elsewhere(edit.pair, random.choice(families)[0])
            if len(set(family)) > 1 and barred.isdisjoint(prompt.text for prompt in family):
                added.append(family)
    return added


def _in_order_of_need(validation: Sequence[Edit], test: Sequence[Edit]) -> dict[str, str]:
    """Give each of the edits' prompts to a split: first one of every edit, then the other."""
    split_of = {**dict.fromkeys(validation, VALIDATION), **dict.fromkeys(test, TEST)}
    edits = in_turns([test, validation])
    held: dict[str, str] = {}
    for edit in edits:
        if split_of[edit] not in map(held.get, edit.texts):
            free = edit.prompt if edit.edited.text in held else edit.edited
            held.setdefault(free.text, split_of[edit])
    for edit in edits:
        for prompt in edit.pair:
            held.setdefault(prompt.text, split_of[edit])
    return held


def _spared(families: Sequence[Family], held: Iterable[str], settings: MapSettings) -> set[Prompt]:
    """Choose the `held` prompts that the fit can spare, while every word keeps half of its own."""
    met = {prompt.text: prompt for family in families for prompt in family}
    sightings = Counter(word for prompt in met.values() for word in prompt.parts if word.slot)
    left = sightings.copy()
    spared: set[str] = set()
    for text in held:
        if text in met and len(spared) < settings.most_withheld_prompts * len(met):
            words = [word for word in met[text].parts if word.slot]
            if all(2 * (left[word] - 1) >= sightings[word] for word in words):
                spared.add(text)
                left.subtract(words)
    return {prompt for family in families for prompt in family if prompt.text in spared}


def unshown_words(
    task: Prompts, slots: Sequence[str], families: Sequence[Family]
) -> dict[str, int]:
    """Count each edited slot's words that a fit cannot learn there, if there are any."""
    shown: dict[str, set[str]] = defaultdict(set)
    for family in families:
        for word in _learnable_words(family, slots):
            shown[word.slot].add(word.text)
    counts = {slot: len(set(task.lists[slot]) - shown[slot]) for slot in slots if slot in shown}
    return {slot: count for slot, count in counts.items() if count}


def _usual_count(words: int, settings: MapSettings) -> int:
    bounded = min(max(settings.sightings * words, settings.fewest_prompts), settings.most_prompts)
    return max(bounded, settings.least_sightings * words)


def _draw_family(
    task: Prompts, kinds: Sequence[Kind], settings: MapSettings, random: Random, size: int
) -> Family:
    """Draw a prompt, and edit it again and again. Each step makes a random choice of the kinds."""
    prompts = [task.draw(random, "train")]
    while len(prompts) < size:
        prompt = prompts[-1]
        chosen = [kind for kind in kinds if random.random() < settings.slot_edit_chance]
        for kind in chosen or [random.choice(kinds)]:
            prompt = kind.make(prompt, random) or prompt
        prompts.append(prompt)
    return list(dict.fromkeys(prompts))


def _new_families(draw: Callable[[int], Family], count: int, settings: MapSettings) -> list[Family]:
    """Draw families that each have a new prompt, until there are `count` prompts or no more."""
    families = []
    met: set[Prompt] = set()
    size = 0
    attempt = 1
    while size < count and attempt < settings.patience:
        family = draw(settings.family_size)
        attempt += 1
        if not met.issuperset(family):
            families.append(family)
            met.update(family)
            size += len(family)
            attempt = 1
    return families


def _families_for_missing_words(
    draw: Callable[[], Family],
    earlier: Sequence[Family],
    varied: Collection[str],
    most_prompts: int,
    patience: int,
) -> list[Family]:
    """Draw families that each link a further word to those that the `earlier` ones link."""
    families = []
    met = {prompt for family in earlier for prompt in family}
    linked = _linked_words(earlier, varied)
    attempt = 1
    while len(met) < most_prompts and attempt < patience:
        family = draw()
        attempt += 1
        words = _learnable_words(family, varied)
        # A new word is learnt only by comparison with a word of its slot that is already linked.
        unlinked_slots = set(varied) - {word.slot for word in words & linked}
        new = {word for word in words - linked if word.slot not in unlinked_slots}
        if new:
            families.append(family)
            met.update(family)
            linked.update(new)
            attempt = 1
    return families


def _held_prompts(families: Sequence[Family], held: Sequence[Edit]) -> set[Prompt]:
    """Find the prompts that the validation and test edits use, which must not be fitted on.

    Unedited prompts are matched by text. Edited ones must be the same `Prompt`, with the same
    partner, because many rows of a table often share one edited text.
    """
    texts = {edit.prompt.text for edit in held}
    same_text = {prompt for family in families for prompt in family if prompt.text in texts}
    return same_text | {edit.edited for edit in held}


def _without(families: Sequence[Family], excluded: Collection[Prompt]) -> list[Family]:
    """Take some prompts out. Drop a family with only one left, as that is its own mean."""
    rest = ([prompt for prompt in family if prompt not in excluded] for family in families)
    return [family for family in rest if len(family) > 1]


def _without_unless_needed(
    families: Sequence[Family], excluded: set[Prompt], varied: Collection[str]
) -> list[Family]:
    """Take some prompts out, but keep the only ones that a word was compared with."""
    lost = _linked_words(families, varied) - _linked_words(_without(families, excluded), varied)
    kept = []
    for family in families:
        is_needed = not lost.isdisjoint(_learnable_words(family, varied))
        kept += _without([family], () if is_needed else excluded)
    return kept


def _learnable_words(family: Family, varied: Collection[str]) -> set[Part]:
    """List a family's parts, less a varied slot's word that never changes: centring cancels it."""
    counts = Counter(word for prompt in family for word in prompt.parts)
    return {word for word in counts if word.slot not in varied or counts[word] < len(family)}


def _linked_words(families: Sequence[Family], varied: Collection[str]) -> set[Part]:
    """List the words whose vectors a fit can compare: for a varied slot, its largest linked set.

    A family links the words that it has in one slot, and links chain from family to family.
    """
    linked: set[Part] = set()
    graphs: dict[str, nx.Graph[Part]] = defaultdict(nx.Graph)
    for family in families:
        first_in_slot: dict[str, Part] = {}
        for word in sorted(_learnable_words(family, varied)):
            if word.slot in varied:
                graphs[word.slot].add_edge(first_in_slot.setdefault(word.slot, word), word)
            else:
                linked.add(word)
    for graph in graphs.values():
        linked |= max(nx.connected_components(graph), key=len)
    return linked
