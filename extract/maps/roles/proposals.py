"""The variables that a position can know, and the steps by which a formula may grow from them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations

from ..prompts.prompt import Part, Prompt
from ..settings import MapSettings
from ..variables import KINDS, NO_REPEAT, Rule, Scene, Variable, number_of
from .terms import Term, size_of


class Proposals:
    """What may be tried at one position, judging by the `prompts` that are fitted there.

    If the position's word `is_retokenised` by a template, that must not pass for a role.
    """

    def __init__(
        self,
        prompts: Sequence[Prompt],
        position: str,
        settings: MapSettings,
        *,
        is_retokenised: bool = False,
    ) -> None:
        self._scenes = [prompt.scene(position) for prompt in dict.fromkeys(prompts)]
        self._settings = settings
        self._values = cache(self._find_values)
        self._rules = cache(self._find_rules)
        self._kinds = {word.slot: word.kind for scene in self._scenes for word in scene.words}
        self._texts = {slot: self._values(Variable("word", (slot,))) for slot in self._kinds}
        varying = [slot for slot in self._kinds if len(self._texts[slot]) > 1]
        self.slots = [s for s in varying if s == position or not self._is_mention(s)]
        self.copies = [slot for slot in self.slots if self._is_copy(slot)]
        given = (table.variable for table in prompts[0].given.values())
        self.given = [self.counted(v) for v in given if set(v.of) <= self._kinds.keys()]
        self._of_prompt = [Variable("source", (slot,)) for slot in reversed(self.copies)]
        if not is_retokenised:
            self._of_prompt.append(Variable("template"))
        numbers = [slot for slot in self.slots if self.are_numbers([slot])]
        for two in combinations(numbers, 2):
            self._of_prompt += [
                self.counted(Variable(k, two)) for k in ("order", "sum", "difference")
            ]

    def _find_values(self, variable: Variable) -> set[str]:
        return {variable.value(scene) for scene in self._scenes}

    def _is_mention(self, slot: str) -> bool:
        """Whether a slot always repeats the same earlier one."""
        sources = self._values(Variable("source", (slot,)))
        return len(sources) == 1 and _repeats(self._scenes[0], slot)

    def _is_copy(self, slot: str) -> bool:
        """Whether a slot often repeats an earlier one.

        Chance repeats count only for the latest slot of a list, or a long list of few words would
        give every slot its own rules.
        """
        repeats = [_repeats(scene, slot) for scene in self._scenes if slot in scene.texts]
        *_, latest = (other for other in self.slots if self._kinds[other] == self._kinds[slot])
        chance = 1 - (1 - 1 / len(self._texts[slot])) ** len(self.sources(slot))
        least = self._settings.repeating + (0 if slot == latest else chance)
        return all(repeats) or sum(repeats) > least * len(repeats)

    def sources(self, copy: str) -> tuple[str, ...]:
        """List the slots before a copy that draw on its words."""
        earlier = self.slots[: self.slots.index(copy)]
        return tuple(slot for slot in earlier if self._kinds[slot] == self._kinds[copy])

    def counted(self, variable: Variable, slots: Sequence[str] = ()) -> Variable:
        """Note a variable's number of values. One that is said of a word needs the `slots`."""
        if KINDS[variable.kind].is_of_word:
            return variable._replace(values=len(self.values_at(slots, variable)))
        values = len(self._values(variable))
        most = max((len(self._texts[slot]) for slot in variable.of), default=0)
        return variable._replace(values=values, is_joint=len(variable.of) > 1 and values > most)

    def are_numbers(self, slots: Sequence[str]) -> bool:
        return all(number_of(text) is not None for slot in slots for text in self._texts[slot])

    def offset(self, slots: Sequence[str], copy: str) -> Variable:
        """Give the offset of some slots' words from the word that a copy repeats."""
        is_within = self._kinds.get(copy) == self._kinds.get(slots[0])
        return Variable("offset" if is_within else "offset across", (copy,))

    def lists(self) -> list[tuple[str, ...]]:
        """Find the sets of slots that draw on one list, less those that are always copies."""
        by_kind: dict[str, list[str]] = {}
        for slot in self.slots:
            if not all(_repeats(scene, slot) for scene in self._scenes if slot in scene.texts):
                by_kind.setdefault(self._kinds[slot], []).append(slot)
        return [tuple(slots) for slots in by_kind.values() if len(slots) > 1]

    def values_at(self, slots: Sequence[str], variable: Variable) -> list[str]:
        """List a variable's values for the words of some slots."""
        words = ((s, word) for s in self._scenes for word in s.words if word.slot in slots)
        return sorted({variable.value(scene, word) for scene, word in words})

    def _find_rules(self, slots: tuple[str, ...]) -> list[Rule]:
        """List the tests that pick some of a list's words, the plainest first."""
        count = Variable("count")
        counts = sorted(self.values_at(slots, count), key=lambda value: value != "once")
        rules = [Rule(count, value) for value in counts]
        for copy in reversed(self.copies):
            offset = self.offset(slots, copy)
            values = set(self.values_at(slots, offset)) - {NO_REPEAT}
            nearest = sorted(map(int, values), key=lambda n: (abs(n), -n))
            # An offset that only one slot can have would just tell which slot is repeated.
            reach = min(self._settings.reach, len(slots) - 2)
            rules += [Rule(offset, str(n)) for n in nearest if abs(n) <= reach]
        return rules

    def seeds(self) -> list[Term]:
        """List the terms that may be added to a formula, the simplest first."""
        terms = [Term((slot,)) for slot in reversed(self.slots)]
        # What depends on one slot alone can only group its words, which is a later step.
        given = [v for v in self.given if len(v.of) > 1 or v.kind == "named"]
        terms += [Term((), (variable,)) for variable in (*self._of_prompt, *given)]
        for slots in self.lists():
            terms.append(Term(slots))
            for rule in self._rules(slots):
                terms += [Term(slots, rules=(rule,)), Term(slots, rules=(rule, Rule()))]
        return sorted(terms, key=lambda term: size_of([term]))

    def variants(self, term: Term, found: Sequence[Variable] = ()) -> Iterator[Term]:
        """Give a term with one rule or one factor more or less. `found` are further factors."""
        if not term.slots:
            return
        for factor in term.factors:
            yield replace(term, factors=tuple(f for f in term.factors if f != factor))
        for rule in term.rules:
            rest = tuple(other for other in term.rules if other != rule)
            yield replace(term, rules=rest if rest != (Rule(),) else ())
        if len(term.slots) > 1:
            named = tuple(rule for rule in term.rules if rule.variable)
            last = term.rules[len(named) :]
            for rule in self._rules(term.slots):
                if rule not in named:
                    yield replace(term, rules=(*named, rule, *last))
            if named and not last:
                yield replace(term, rules=(*named, Rule()))
        if not term.factors:
            yield from (replace(term, factors=(f,)) for f in self._factors(term, found))

    def _factors(self, term: Term, found: Sequence[Variable]) -> Iterator[Variable]:
        """Give the variables with so few values that each word is seen often with each."""
        settings = self._settings
        if len(term.slots) > 1:
            yield self.counted(Variable("slot"), term.slots)
        words = len(set().union(*(self._texts[slot] for slot in term.slots)))
        most = min(settings.most_roles, len(self._scenes) / words / settings.sightings_per_pair)
        others = [Variable("word", (slot,)) for slot in self.slots]
        for variable in (*self._of_prompt, *self.given, *found, *others):
            is_own = bool(variable.of) and set(variable.of) <= set(term.slots)
            if variable.kind == "source" or (not is_own and len(self._values(variable)) <= most):
                yield self.counted(variable)


def _repeats(scene: Scene, slot: str) -> bool:
    """Whether a slot holds the same word as an earlier one."""
    source: Part | None = scene.source_of(slot)
    slots = list(scene.texts)
    return source is not None and slots.index(source.slot) < slots.index(slot)
