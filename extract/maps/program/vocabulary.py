"""Turn a map's terms into a program's variables, and list what a rule may test."""

import builtins
import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

from ..prompts.prompt import Prompt
from ..results import MapResult, SiteResult
from ..roles.english import about
from ..roles.proposals import Proposals
from ..roles.terms import Term
from ..variables import Groups, Variable
from . import runtime
from .definition import Expression, Step, Table

TEMPLATE = "template"
_RESERVED = {*vars(runtime), *keyword.kwlist, TEMPLATE, "answer", "predict", "re", "zip"}


def _expression(operation: str, *lists: Sequence[str] | str, value: int | str = 0) -> Expression:
    names = tuple((each,) if isinstance(each, str) else tuple(each) for each in lists)
    return Expression(operation=operation, lists=names, value=value)


def new_name(text: str, taken: set[str]) -> str:
    """Make a name for Python that is not yet `taken`, and take it. Capitals are for constants."""
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", text).lower()).strip("_")
    name = name if name.isidentifier() else "slot"
    name = f"the_{name}" if name in _RESERVED else name
    options = (name, *(f"{name}_{n}" for n in range(2, len(taken))))
    name = next(option for option in options if option not in taken)
    taken.add(name)
    return name


class Vocabulary:
    """The variables of a map. `slots` has each slot's name in code, and `steps` the others."""

    def __init__(
        self, result: MapResult, prompts: Sequence[Prompt], fitted: Sequence[Prompt]
    ) -> None:
        self._result = result
        self._proposals = Proposals(prompts, result.survey.read_at, result.settings)
        self.taken = set(_RESERVED)
        every = dict.fromkeys(slot for prompt in (*prompts, *fitted) for slot in prompt.words)
        self.slots = {slot: new_name(slot, self.taken) for slot in every}
        self._slot_named = {name: slot for slot, name in self.slots.items()}
        self.taken.update(vars(builtins))  # A parameter may hide one of those, but a function not.
        # A slot that occurs again in the template is the same variable, held in one more place.
        self._meant = {slot: self.slots[self._first_mention(slot, prompts)] for slot in every}
        self.steps: list[Step] = []
        self.tables: dict[str, Table] = {}
        self._names: dict[str, str] = {TEMPLATE: TEMPLATE}  # By a variable's text in formulas.
        self._keys: dict[tuple[str, str], str] = {}  # A slot's word, as stored at another slot.
        terms = [term for site in result.sites for term in site.terms]
        for copy in self._proposals.copies:
            if sources := self._proposals.sources(copy):
                pointer = _expression("place", self._named(sources), self.slots[copy])
                self._add(f"source({copy})", f"slot_of_{copy}", pointer)
        for variable in self._proposals.given:
            values = prompts[0].given[variable.name].values
            rows = {
                runtime.row_name(*map(str.strip, k.split("\x1f"))): v for k, v in values.items()
            }
            table: Table = {words: value.strip() for words, value in rows.items()}
            # The correct answer is often a word or an attribute. Rules on such twins could cancel.
            twins = (s for s in self.steps if s.parents == self._named(variable.of))
            if len(variable.of) == 1 and all(word == value for word, value in table.items()):
                self._names[str(variable)] = self.slots[variable.of[0]]
            elif twin := next((s.name for s in twins if self.tables.get(s.name) == table), None):
                self._names[str(variable)] = twin
            else:
                self._add_listed(variable, table)
        self._add_groups(terms)
        for factor in (factor for term in terms for factor in term.factors):
            if factor.kind in ("order", "sum", "difference"):
                compared = _expression(factor.kind, *self._named(factor.of))
                self._add(str(factor), factor.kind, compared)
        self.tests = list(dict.fromkeys([*self._tests(), *self._tables(terms)]))

    def _first_mention(self, slot: str, prompts: Sequence[Prompt]) -> str:
        def words(name: str) -> list[str]:
            return [prompt.words.get(name, "").strip() for prompt in prompts]

        return next((first for first in self._proposals.slots if words(first) == words(slot)), slot)

    def _named(self, slots: Sequence[str]) -> list[str]:
        return [self.slots[slot] for slot in slots]

    def _add(self, text: str, name: str, expression: Expression) -> str:
        if text not in self._names:
            self._names[text] = new_name(name, self.taken)
            self.steps.append(Step(name=self._names[text], expressions=(expression,)))
        return self._names[text]

    def _add_listed(self, variable: Variable, table: Table) -> None:
        listed = _expression("listed", self._named(variable.of), value=about(variable))
        self.tables[self._add(str(variable), str(variable), listed)] = table

    def _add_groups(self, terms: Sequence[Term]) -> None:
        """Add each slot's commonest groups, unless a variable of the user's makes the same."""
        counts: Counter[tuple[str, Groups]] = Counter(
            (slot, groups) for term in terms for slots, groups in term.all_groups for slot in slots
        )
        # Of several that make the same, a rule is likeliest to read one whose values are answers.
        answers = {answer.strip() for answer in self._result.answers or ()}
        given = [step for step in self.steps if step.name in self.tables]
        given.sort(key=lambda step: answers.isdisjoint(map(str, self.tables[step.name].values())))
        for (slot, groups), _ in counts.most_common():
            variable = Variable("group", (slot,))
            table: Table = {
                w.strip(): f"like {group[0].strip()}" for group in groups for w in group
            }
            for name in (step.name for step in given if step.parents == self._named([slot])):
                other = self.tables[name]
                pairs = {(str(table[word]), str(other.get(word))) for word in table}
                if len(pairs) == len(groups) == len({value for _, value in pairs}):
                    self._names.setdefault(str(variable), name)
            if str(variable) not in self._names:
                self._add_listed(variable, table)

    def _key(self, slot: str, beside: str) -> str:
        """Name a slot's word as a key. If the map finds it at the slot `beside`, that is a copy."""
        row = (site for site in self._result.sites if site.site.position == beside)
        if not any(slot in term.slots for site in row for term in site.terms):
            return self.slots[slot]
        copy = _expression("copy", self.slots[slot], value=self.slots[beside])
        self._keys[slot, beside] = self._add(f"{slot} at {beside}", f"key_of_{beside}", copy)
        return self._keys[slot, beside]

    def _tests(self) -> Iterator[Expression]:
        proposals = self._proposals
        listed = [step.name for step in self.steps if step.name in self.tables]
        yield from (_expression("is", name) for name in (*self._named(proposals.slots), *listed))
        for slots in proposals.lists():
            yield _expression("in", self._named(slots))
            if not set(slots).isdisjoint(proposals.copies):
                yield _expression("count", self._named(slots), value=1)
            yield from self._lookups(slots, self._named(slots))
            for attribute in (text.partition(".")[2] for text in list(self._names)):
                names = [self._names.get(f"{slot}.{attribute}", "") for slot in slots]
                if all(names):
                    yield _expression("in", names)
                    yield from self._lookups(slots, names)
        numbers = self._named([slot for slot in proposals.slots if proposals.are_numbers([slot])])
        numbers += [
            s.name for s in self.steps if s.expressions[0].operation in ("sum", "difference")
        ]
        for name in numbers:
            yield from (_expression(operation, name) for operation in ("greater", "distance"))
            yield from (_expression("step", name, value=step) for step in (0, 1, -1))

    def _lookups(self, slots: Sequence[str], values: Sequence[str]) -> Iterator[Expression]:
        """Pick one of the `values` of a list's slots: by its position, or by a key beside it."""
        for copy, offset in product(self._proposals.copies, (0, 1, -1)):
            sources = self._proposals.sources(copy)
            pairs = [(n + offset, n) for n in range(len(sources)) if 0 <= n + offset < len(slots)]
            if len(pairs) < 2:
                continue
            pointer = self._names[f"source({copy})"]
            yield _expression("beside" if offset else "at", values, pointer, value=offset)
            if any(slots[value] != sources[key] for value, key in pairs):
                keys = [self._key(sources[key], slots[value]) for value, key in pairs]
                yield _expression(
                    "key", [values[n] for n, _ in pairs], keys, self.slots[copy], value=offset
                )

    def _tables(self, terms: Sequence[Term]) -> Iterator[Expression]:
        """Give a table for each variable, and for each pair that a term binds."""
        names = [step.name for step in self.steps if step.expressions[0].operation != "copy"]
        for name in (*names, *self._named(self._proposals.slots), TEMPLATE):
            yield _expression("table", name)
        for term in terms:
            if len(term.slots) == 1 and term.factors:
                group = self._name(Variable("group", term.slots))
                for held in filter(None, (group, *self._named(term.slots))):
                    yield _expression("table", sorted({held, *self._factors(term)}))

    def _factors(self, term: Term) -> set[str]:
        names = set()
        for factor in term.factors:
            names.add(self.slots[factor.of[0]] if factor.kind == "word" else self._name(factor))
        return names - {""}

    def _name(self, variable: Variable) -> str:
        return self._names.get(str(variable), "")

    def held_by(self, term: Term, position: str) -> set[str]:
        """Name the variables that a term of a site's formula holds."""
        names = self._factors(term)
        if not term.rules:  # The words that rules pick are the results of the program's rules.
            names.update(self._keys.get((s, position), self._meant[s]) for s in term.slots)
        if term.groups:
            names.update(self._name(Variable("group", (slot,))) for slot in term.slots)
        return names - {""}

    def first_shares(self, site: SiteResult) -> dict[str, float]:
        """Guess how much of each variable a site holds. Its own slot's word may be there too."""
        position = site.site.position
        held = {name for term in site.terms for name in self.held_by(term, position)}
        shares = dict.fromkeys(sorted(held), min(0.9, max(0.1, site.effect.value)))
        repeated = {name for slot, name in self._meant.items() if name != self.slots[slot]}
        # Few trials patch an idle site, so a share there would be fitted to noise.
        if not site.is_used and abs(site.effect.value) < self._result.settings.mattering:
            return shares
        for slot, name in self._meant.items():
            effect = site.passage.effects.get(self._slot_named[name])
            if self._result.survey.rows_of([slot]) == [position]:
                is_all = site.is_used and name not in repeated
                shares[name] = 1 if is_all or not effect else min(1, max(0, effect.value))
            elif name in shares and effect and name == self.slots[slot]:
                shares[name] = min(0.9, max(0.1, effect.value))
        return shares

    def words(self, prompt: Prompt) -> runtime.Words:
        words = {self.slots[s]: text.strip() for s, text in prompt.words.items() if s in self.slots}
        return {TEMPLATE: prompt.layout + 1, **words}
