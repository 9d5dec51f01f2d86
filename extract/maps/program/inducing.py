"""Induce a program from interchanges: choose its rules, weigh them, and place its variables."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from ...stats.intervals import ratio
from ...support.arrays import Bools, Floats
from ..patching.patches import Outcome
from ..results import MapResult
from .choosing import Chooser, Condition
from .definition import AMOUNTS, SPELT_OUT, Definition, Expression, Step
from .interchanges import Interchange, Made
from .placing import (
    Case,
    Claims,
    feature_of,
    fit_claims,
    place,
    shares_of,
    table_feature,
    values_in,
)
from .runtime import CausalModel
from .source import causal_model
from .vocabulary import TEMPLATE, Vocabulary, new_name
from .weights import Feature, Objective


class Draft(NamedTuple):
    """A program whose rules still have numbers for names, and how it does on the trials."""

    rules: list[Condition]
    claims: Claims
    definition: Definition
    loss: float
    outcome: Outcome


def case_of(interchange: Interchange, vocabulary: Vocabulary, result: MapResult) -> Case:
    prompt, sources, term = interchange
    patches = {(s.layer, s.position): vocabulary.words(other) for s, other in sources.items()}
    read_at = result.survey.read_at
    if term is None:
        return Case(vocabulary.words(prompt), patches, None, sets_rules=True, read_at=read_at)
    only = {name for site in sources for name in vocabulary.held_by(term, site.position)}
    last = (each for each in result.sites if each.site in sources and each.site.position == read_at)
    is_all_there = any(len(site.terms) == 1 for site in last)
    return Case(vocabulary.words(prompt), patches, only, bool(term.rules) or is_all_there, read_at)


class Inducer:
    """Induces programs from what was `made`. `blank` has all of a definition but the program."""

    def __init__(
        self, result: MapResult, vocabulary: Vocabulary, made: Made, blank: Definition
    ) -> None:
        self._settings = result.settings
        self._vocabulary = vocabulary
        self._made = made
        self._blank = blank
        self._answers = list(blank.answers)
        self._cases = [case_of(each, vocabulary, result) for each in made.interchanges]
        self._steps: dict[Condition, Step] = {}
        self._homes = {name: result.survey.rows_of([s])[0] for s, name in vocabulary.slots.items()}
        self._first_claims: Claims = {}
        for site in reversed(result.sites):
            layer = site.site.layer
            for name, share in vocabulary.first_shares(site).items():
                layers = self._first_claims.setdefault(name, {})
                layers.setdefault(layer, {})[site.site.position] = share
        self._read_at = result.survey.read_at
        self._at_last = [site for site in result.sites if site.site.position == self._read_at]

    def induce(self, *, from_behaviour: bool = False) -> Draft:
        """With `from_behaviour`, the rules and their weights come from unpatched prompts alone."""
        counted = np.array([not (from_behaviour and case.patches) for case in self._cases])
        claims = deepcopy(self._first_claims)
        truths = self._truths(claims)

        def chosen(claims: Claims, given: Sequence[Condition]) -> list[Condition]:
            feature = cache(partial(self._feature, claims))
            objective = partial(self._objective, counted)
            chooser = Chooser(feature, truths, objective, len(counted), self._settings)
            return chooser.choose(self._vocabulary.tests, given)

        draft = self._settled(chosen(claims, []), claims, counted)
        if from_behaviour:
            return self._settled(draft.rules, draft.claims, counted)
        # Rules that agree on every prompt differ only in the sites that they read, so each is
        # judged with its own best sites.
        for rule, twin in self._twins(draft.rules):
            if rule in draft.rules and twin not in draft.rules:
                rules = [twin if other == rule else other for other in draft.rules]
                draft = min(draft, self._settled(rules, claims, counted), key=lambda d: d.loss)
        # Which rules fit depends on where the variables are, and the other way round.
        return self._settled(chosen(draft.claims, draft.rules), draft.claims, counted)

    def no_worse_than(self, draft: Draft, rival: Draft) -> Draft:
        """Take a rival's rules if they recover more, though they are longer, and fit those anew."""
        lead = ratio(draft.outcome.missed - rival.outcome.missed, draft.outcome.wanted)
        if lead is None or lead.value <= self._settings.next_to_nothing:
            return draft
        return self._settled(rival.rules, rival.claims, np.ones(len(self._cases), bool))

    def without_long_tables(self, draft: Draft) -> Draft | None:
        """Weigh a program's other rules anew, or give None if it has no long table."""
        tables = draft.definition.tables
        rules = [r for r in draft.rules if len(tables.get(self._step(r).name, ())) <= SPELT_OUT]
        if rules == draft.rules:
            return None
        return self._weighed(rules, draft.claims, np.ones(len(self._cases), bool))

    def named(self, draft: Draft) -> Definition:
        """Give the finished program, in which each rule is named after its tests."""
        program = draft.definition
        taken = set(self._vocabulary.taken)
        names = {name: name for name in program.read_by(program.rules)}
        for rule in program.rules:
            names[rule.name] = new_name("_and_".join(t.name for t in rule.expressions), taken)
        return program.model_copy(
            update={
                "steps": [s.model_copy(update={"name": names[s.name]}) for s in program.steps],
                "sites": {names[name]: shares for name, shares in program.sites.items()},
                "tables": {names[name]: table for name, table in program.tables.items()},
            }
        )

    def _objective(self, counted: Bools, trials: Bools) -> Objective:
        return Objective(self._made.before, self._made.real, counted & trials)

    def _settled(self, rules: list[Condition], claims: Claims, counted: Bools) -> Draft:
        """Weigh some rules, place their variables, and weigh them again."""
        claims = deepcopy(claims)
        program = self._weighed(rules, claims, counted).definition
        model = causal_model(program.steps, program.tables, self._answers)
        model.answers = program.answers
        fit_claims(model, claims, self._cases, self._made.before, self._made.real)
        return self._weighed(rules, claims, counted)

    def _twins(self, rules: Sequence[Condition]) -> Iterator[tuple[Condition, Condition]]:
        """Pair each rule with every other test that gives the same on all unpatched prompts."""
        tests: list[Condition] = [
            (t,) for t in self._vocabulary.tests if t.operation not in AMOUNTS
        ]
        model = self._model([self._step(test) for test in tests], {})
        plain = [case.words for case in self._cases if not case.patches]
        gives = {t: [model.unpatched(self._step(t).name, words) for words in plain] for t in tests}
        for rule, test in product(rules, tests):
            if test != rule and gives[test] == gives.get(rule):
                yield rule, test

    def _step(self, rule: Condition) -> Step:
        """Give a condition's rule, with a weight of 1 and a number for a name."""
        step = Step(name=f"_{len(self._steps)}", expressions=rule, weight=1)
        return self._steps.setdefault(rule, step)

    def _model(self, rules: Sequence[Step], claims: Claims) -> CausalModel:
        tables = dict(self._vocabulary.tables)
        tables.update((rule.name, {}) for rule in rules)
        model = causal_model([*self._vocabulary.steps, *rules], tables, self._answers)
        for rule in rules:
            claims.setdefault(rule.name, self._first_claims_of(rule))
        place(model, claims)
        return model

    def _first_claims_of(self, rule: Step) -> dict[int, dict[str, float]]:
        """Guess how much of a rule's result the last token holds, where that may be any.

        Its formula must read a word that the rule needs, and not just hold all the rule's parents.
        """
        whole = self._blank.model_copy(update={"steps": [*self._vocabulary.steps, rule]})
        last = self._read_at
        needed = {name for name in whole.read_by([rule]) if self._homes.get(name, last) != last}
        claims = {}
        for site in self._at_last:
            layer = site.site.layer
            read = {self._vocabulary.slots[s] for term in site.terms for s in term.slots_read}
            held = (last in self._first_claims.get(p, {}).get(layer, ()) for p in rule.parents)
            if needed & read and not all(held):
                slots = (whole.slots[name] for name in needed)
                effects = [
                    site.passage.effects[s].value for s in slots if s in site.passage.effects
                ]
                claims[layer] = {last: float(np.clip(np.median(effects or [0]), 0, 1))}
        return claims

    def _feature(self, claims: Claims, condition: Condition) -> Feature | None:
        rule = self._step(condition)
        model = self._model([rule], claims)
        plain = {tuple(model.unpatched(p, c.words) for p in rule.parents) for c in self._cases}
        if rule.is_table:
            prompts = {tuple(case.words.values()) for case in self._cases}
            is_small = 1 < len(plain) <= len(prompts) / self._settings.prompts_per_row
            return table_feature(model, rule, self._cases) if is_small else None
        if len({model.computed(rule.name, *parents) for parents in plain}) < 2:
            return None
        return feature_of(model, rule.name, self._cases)

    def _truths(self, claims: Claims) -> dict[Expression, Bools]:
        """Work out each yes-or-no test [trials, answers], with each variable's likeliest value."""
        vocabulary = self._vocabulary
        names = [TEMPLATE, *vocabulary.slots.values(), *(step.name for step in vocabulary.steps)]
        model = self._model([], claims)
        values = {}
        pointers = [s.name for s in vocabulary.steps if s.expressions[0].operation == "place"]
        tests = [test for test in vocabulary.tests if test.operation not in AMOUNTS]
        for name in names:
            mixtures = (values_in(model, name, case) for case in self._cases)
            values[name] = [max(each, key=each.__getitem__) for each in mixtures]
            few = sorted(set(values[name]), key=str)
            is_answer = any(answer.strip() in few for answer in self._answers)
            if len(few) <= self._settings.role_groups and not is_answer:
                texts = (value for value in few if isinstance(value, str | int))
                tests += [Expression(operation="equals", lists=((name,),), value=v) for v in texts]
            if name in pointers:
                tests.append(Expression(operation="points", lists=((name,),)))
        steps = [self._step((test,)) for test in tests]
        model = self._model(steps, {})
        truths = {}
        for test, step in zip(tests, steps, strict=True):
            rows = zip(*(values[parent] for parent in step.parents), strict=True)
            truths[test] = np.array([model.computed(step.name, *row) for row in rows], bool)
        return {test: each for test, each in truths.items() if each.any() and not each.all()}

    def _weighed(self, conditions: list[Condition], claims: Claims, counted: Bools) -> Draft:
        """Fit the rules' weights and tables."""
        features = list(filter(None, (self._feature(claims, rule) for rule in conditions)))
        objective = self._objective(counted, counted)
        (constants, *weights), scores = objective.fit(features)
        tables = dict(self._vocabulary.tables)
        answers = [answer.strip() for answer in self._answers]
        rules = []
        for condition, (_, keys), weight in zip(conditions, features, weights, strict=True):
            rule = self._step(condition)
            if keys is None:
                rule = rule.model_copy(update={"weight": round(float(weight), 2)})
            else:
                rows = (dict(zip(answers, _listed(row), strict=True)) for row in weight)
                tables[rule.name] = dict(zip(keys, rows, strict=True))
            rules.append(rule)
        whole = self._blank.model_copy(update={"steps": [*self._vocabulary.steps, *rules]})
        read = whole.read_by(rules)
        sites = {
            name: {n: _rounded(shares_of(claims[name][n])) for n in sorted(claims[name])}
            for name in claims
            if name in read
        }
        definition = whole.model_copy(
            update={
                "steps": [step for step in whole.steps if step.name in read],
                "sites": sites,
                "tables": {name: table for name, table in tables.items() if name in read},
                "answers": dict(zip(self._answers, _listed(constants[0]), strict=True)),
            }
        )
        _, before, real = self._made
        outcome = Outcome(before, real, before + scores[0] - scores[1])
        return Draft(conditions, claims, definition, objective.loss(scores), outcome)


def _rounded(shares: dict[str, float]) -> dict[str, float]:
    """Round down, so that the shares never add up to more than 1."""
    rounded = {position: int(share * 100 + 1e-6) / 100 for position, share in shares.items()}
    return {position: share for position, share in rounded.items() if share}


def _listed(values: Floats) -> list[float]:
    return [round(float(value), 2) + 0.0 for value in values]
