"""A map's program in the explorer: its variables, and its predictions beside the model's."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from scipy.special import softmax

from ..maps.opened import Map
from ..maps.patching.language_model import PromptedModel
from ..maps.program.inducing import case_of
from ..maps.program.interchanges import Interchange
from ..maps.program.source import causal_model, predictor
from ..maps.program.vocabulary import Vocabulary
from ..maps.prompts.prompt import Pair, Prompt
from ..maps.results import SiteResult
from ..maps.sites import STREAM, Site
from ..support.arrays import Floats
from ..support.errors import RoleRulesError
from ..support.wording import listed, probability, quoted

NO_PATCH = "No patch"
REAL = "Real patch"
VARIABLE = "Variable's patch"
EDITED = "Edited prompt"
_TRIED = 30  # So many words of each slot are tried for the values of a variable.

Choices = Mapping[str, list[tuple[str, str]]]  # For each menu, its options with their prompts.


class Setting(NamedTuple):
    """The `changes` that set a variable in the model. For the program, they set `only` some."""

    about: str
    changes: dict[Site, Floats]
    only: set[str]


class ProgramPanel:
    """What the page shows of the program of a map that has one."""

    def __init__(self, mapped: Map, model: PromptedModel) -> None:
        assert mapped.program
        definition = mapped.program_definition()
        self._map = mapped.result
        self._task = mapped.origin.task
        self._nodes = {node.name: node for node in mapped.program.variables}
        self._steps = {step.name: step for step in definition.steps if step.weight is None}
        self._predict = predictor(definition)
        self._causal = causal_model(definition.steps, definition.tables, list(definition.answers))
        self._model = model.scoring(definition.tokens) if definition.tokens else model
        drawn, fitted = mapped.trials(mapped.origin)
        prompts = [prompt for edit in drawn.validation for prompt in edit.pair]
        self._vocabulary = Vocabulary(self._map, prompts, fitted.prompts)

    def setting(
        self, name: str, pair: Pair, picked: Sequence[SiteResult], formula: Callable[[Site], Any]
    ) -> Setting:
        """Set a variable as the program's test does: by the vectors of the terms that hold it."""
        if name not in self._nodes:
            raise RoleRulesError(f"the program has no variable {quoted(name)}")
        changes: dict[Site, Floats] = {}
        only: set[str] = set()
        for site, terms in ((each.site, each.terms) for each in picked if each.site.part == STREAM):
            for number, term in enumerate(terms):
                interchange = Interchange(pair[0], {site: pair[1]}, term)
                case = case_of(interchange, self._vocabulary, self._map)
                held = {*(case.only or ()), *(self._causal.rules if case.sets_rules else ())}
                if name in held:
                    formula(site).change([pair[0].text], [pair[1].text])  # It measures new words.
                    [change] = formula(site).fit.only(number).change([pair])
                    changes[site] = changes.get(site, 0) + change
                    only |= held
        about = f"{name}: {self._nodes[name].definition}."
        if self._value(name, pair[0]) == self._value(name, pair[1]):
            about += " The edit does not change it."
        if not changes:
            about += " No term of a formula here stands for it, so only whole states are patched."
        elif others := [other for other in self._nodes if other in only - {name}]:
            about += f" The vectors that set it also set {listed(others)}."
        return Setting(about, changes, only)

    def _value(self, name: str, prompt: Prompt) -> Any:
        return self._causal.unpatched(name, self._vocabulary.words(prompt))

    def values(self, name: str, pair: Pair, choices: Choices) -> Choices:
        """Make a menu for a computed variable: its values, each with an edit that gives it."""
        if name not in self._steps:
            return {}
        [expression] = self._steps[name].expressions
        options: dict[str, str] = {}
        edits = (text for _, text in chain(*(menu[:_TRIED] for menu in choices.values())))
        for text in (pair[1].text, *edits):
            value = self._value(name, self._task.parse(pair[0].text, text)[1])
            if expression.operation == "place" and value is not None:
                value = expression.lists[0][value]
            options.setdefault(str(value), text)
        return {name: list(options.items())}

    def beside(
        self,
        pair: Pair,
        sites: Collection[Site],
        setting: Setting | None,
        cases: Sequence[str],
        logits: Callable[[PromptedModel], Floats],
    ) -> tuple[str, list[list[str]]]:
        """Give a heading, and the model's and the program's row for each answer that ever leads."""
        prompt, edited = (each.text for each in pair)
        heading = "The model, and below it the program, among the program's answers"
        try:
            own = {NO_PATCH: self._predict(prompt), EDITED: self._predict(edited)}
        except ValueError as error:
            return f"The program has no prediction: {error}", []
        if all(site.part == STREAM for site in sites):
            own[REAL] = self._predict(prompt, {(s.layer, s.position): edited for s in sites})
        else:
            heading += ". It has no parts of blocks to patch"
        if setting and setting.changes:
            patches = {(site.layer, site.position): edited for site in setting.changes}
            own[VARIABLE] = self._predict(prompt, patches, setting.only)
        answers = list(own[NO_PATCH])
        real = softmax(logits(self._model), axis=1)
        leaders = [answers[column] for column in real.argmax(axis=1)]
        leaders += [max(chances, key=chances.__getitem__) for chances in own.values()]
        rows = []
        for answer in dict.fromkeys(leaders):
            measured = map(probability, real[:, answers.index(answer)])
            predicted = (probability(own[case][answer]) if case in own else "–" for case in cases)
            rows += [[quoted(answer), *measured], ["program", *predicted]]
        return heading, rows
