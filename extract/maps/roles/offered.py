"""List the terms that a search may try at a position."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from ..prompts.prompt import Part, Prompt
from ..settings import MapSettings
from .slot_roles import source_of
from .terms import Factor, Term


def offered(
    prompts: Sequence[Prompt], position: str, settings: MapSettings, *, is_retokenised: bool
) -> Iterator[Term]:
    """Give every term for the slots that vary up to a position, the simplest first.

    If the position's word `is_retokenised` by a template, that must not pass for a role.
    """
    templates = 1 if is_retokenised else len({prompt.layout for prompt in prompts})
    slots_by_prompt = [prompt.slots_up_to(position) for prompt in prompts]
    kinds: dict[str, str] = {}
    texts: dict[str, set[str]] = {}
    for words in slots_by_prompt:
        for word in words:
            kinds[word.slot] = word.kind
            texts.setdefault(word.slot, set()).add(word.text)
    slots = [slot for slot in kinds if len(texts[slot]) > 1]
    by_kind: dict[str, list[str]] = {}
    for slot in slots:
        by_kind.setdefault(kinds[slot], []).append(slot)
    shared_lists = [tuple(sharing) for sharing in by_kind.values() if len(sharing) > 1]
    latest_first = slots[::-1]
    copies = [s for s in latest_first if any(_repeats(words, s) for words in slots_by_prompt)]

    yield from (Term((slot,)) for slot in latest_first)
    yield from (Term((), (Factor("source", slot),)) for slot in copies)
    if templates > 1:
        yield Term((), (Factor("template"),))
    yield from (Term(sharing) for sharing in shared_lists)
    for sharing in shared_lists:  # Several slots' words with roles, as in word(a, b) * count.
        factors = [Factor("count"), Factor("slot")]
        factors += [Factor("same" if slot in sharing else "paired", slot) for slot in copies]
        yield from (Term(sharing, (factor,)) for factor in factors)
        yield from (Term(sharing, two) for two in combinations(factors, 2) if Factor("slot") in two)
    for slot in latest_first:  # One slot's word with a role, as in word(a) * word(b).
        factors = [Factor("source", copy) for copy in copies]
        roles_with_enough_data = len(set(prompts)) / len(texts[slot]) / settings.sightings_per_pair
        if 1 < templates <= roles_with_enough_data:
            factors.append(Factor("template"))
        most_roles = min(settings.most_word_roles, roles_with_enough_data)
        factors += [Factor("word", s) for s in slots if s != slot and len(texts[s]) <= most_roles]
        yield from (Term((slot,), (factor,)) for factor in factors)


def _repeats(words: Sequence[Part], slot: str) -> bool:
    """Whether a slot holds the same word as an earlier one."""
    source = source_of(words, slot)
    return source is not None and any(word.slot == slot for word in words[words.index(source) :])
