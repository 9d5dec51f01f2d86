"""Draw the prompts that a map's formulas are fitted on.

They come in *families*, whose prompts differ only in the *varied* slots: the edited ones, and those
that share their lists. A fit takes each family's mean away, so it learns only the differences.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from random import Random

import networkx as nx

from ..settings import MapSettings
from .edits import Edit
from .prompt import Part, Prompt, Prompts

Family = list[Prompt]


def draw_families(
    task: Prompts, slots: Sequence[str], held: Sequence[Edit], settings: MapSettings
) -> list[Family]:
    """Draw the families for some edited slots, without the prompts of the `held` edits."""
    lists = task.lists
    varied = [name for name in lists if any(set(lists[name]) == set(lists[s]) for s in slots)]
    longest = max(len(lists[slot]) for slot in slots)
    count = settings.sample or _usual_count(longest, settings)
    draw = partial(_draw_family, task, varied, settings, Random(settings.seed))
    families = _new_families(draw, count, settings)
    if not task.is_closed:
        return _without(families, _held_prompts(families, held))
    # A user may steer with any of a template's words, so add prompts for those not yet drawn.
    patience = max(settings.patience, settings.draws_per_word * longest)
    small = partial(draw, settings.family_size // 2)
    families += _families_for_missing_words(small, families, varied, 2 * count, patience)
    return _without_unless_needed(families, _held_prompts(families, held), varied)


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
    task: Prompts, varied: Sequence[str], settings: MapSettings, random: Random, size: int
) -> Family:
    """Draw a prompt, and edit it again and again. Each step edits a random choice of the slots."""
    prompts = [task.draw(random, "train")]
    while len(prompts) < size:
        prompt = prompts[-1]
        chosen = [slot for slot in varied if random.random() < settings.slot_edit_chance]
        for slot in chosen or [random.choice(varied)]:
            prompt = task.edit(prompt, slot, random) or prompt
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
    """Take some prompts out, but keep those that a word cannot be fitted without."""
    met = {prompt for family in families for prompt in family}
    sightings = Counter(word for prompt in met for word in prompt.parts)
    left = Counter(word for prompt in met - excluded for word in prompt.parts)
    # Keep the prompts of any word that would otherwise lose over half of them.
    scarce = {word for word in sightings if word.slot and 2 * left[word] < sightings[word]}
    excluded = {prompt for prompt in excluded if scarce.isdisjoint(prompt.parts)}
    # A word may also lose the only prompts that it was compared with.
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
