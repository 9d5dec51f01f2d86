"""Save a rule list, load it again, and measure what was loaded."""

from typing import Self

import numpy as np
from pydantic import BaseModel, PrivateAttr

from ..stats.intervals import Figure
from ..tasks.task import Task
from .causal.study import Study
from .features.dataset import Dataset
from .folder.folder import RunFolder
from .schemes.language import Rule
from .schemes.nesting import OutlineLine, outline
from .schemes.portraits import Example, example_among
from .schemes.reading import load_rules, parse_rules
from .schemes.rule_list import RuleList
from .schemes.verify import LanguageCheck, check_language


class HoldsRules(BaseModel):
    """A record with a rule list. Only `text` is stored; the parsed list is kept in memory."""

    text: str
    _rules: RuleList | None = PrivateAttr(None)

    def holding(self, rules: RuleList) -> Self:
        """Remember `rules` as the parsed form of `text`, and return this record."""
        self._rules = rules
        return self

    def rule_list(self, task: Task) -> RuleList:
        """Return the remembered list, or else parse `text`, as after reading from a folder."""
        return self._rules or parse_rules(self.text, task=task)


class RuleDetail(BaseModel):
    """One rule or factor of a saved list. `support` counts the test words that it labels."""

    rule: str
    role: str
    on_content: bool
    support: int
    examples: list[Example]


class RulesRecord(HoldsRules):
    """A saved rule list, with its figures on the test inputs."""

    rules: int
    tests: int
    roles: int
    content_tests: int
    mse: float
    r2: Figure
    substitution: float | None
    surgery: dict[str, float]  # By the number of swaps.
    shared_role_inputs: float  # The share of inputs in which two words have one role.
    unseen_pair_inputs: int  # Inputs with a (filler, role) pair that training never showed.
    unknown_inputs: int = 0  # Inputs with a word or a role that training never showed at all.
    unknown_edits: int = 0
    names: dict[str, str]  # What each role means.
    language: LanguageCheck
    outline: list[OutlineLine]
    details: list[RuleDetail]


def save_rules(
    study: Study, folder: RunFolder, name: str, text: str, names: dict[str, str]
) -> tuple[RuleList, RulesRecord]:
    """Write a rules file, and return the list as loaded from it, with its test figures."""
    data = study.data
    rules = load_rules(folder.write(name, text), data.task)
    test = data.splits.test
    fitted = study.scheme_fitter.fit(rules)
    return rules, RulesRecord(
        **study.scores(fitted, "test").model_dump(exclude={"surgery"}),
        rules=rules.size(data.splits.train),
        tests=rules.test_count,
        content_tests=sum(_content_tests(rule, data) for rule in rules.rules),
        surgery={},
        shared_role_inputs=rules.assign(test).sharing(),
        unseen_pair_inputs=int(fitted.has_unseen(test).sum()),
        names=names,
        language=check_language(rules, data.splits.train, data.seed),
        outline=outline(rules),
        details=_details(rules, data),
        text=text,
    )


def _content_tests(rule: Rule, data: Dataset) -> int:
    """Count the rule's tests that tell the words of a content class apart."""
    return sum(1 for test in rule.tests if test.is_on_content(data.task, data.content_classes))


def _details(rules: RuleList, data: Dataset) -> list[RuleDetail]:
    """Describe each rule, with a training input as its example, and each factor, with none."""
    splits = data.splits
    fired_in_train = rules.fired(splits.train)
    fired_in_test = rules.fired(splits.test)
    details = []
    for part in rules.parts():
        # A factor has no role or tests of its own.
        rule = rules.rules[part.rule] if part.rule < len(rules.rules) else Rule("")
        words = np.flatnonzero(fired_in_train == part.rule)
        detail = RuleDetail(
            rule=part.text,
            role=rule.role,
            on_content=_content_tests(rule, data) > 0,
            support=splits.test.distinct_words(fired_in_test == part.rule),
            examples=[example_among(splits.train, words)] if rule.role and len(words) else [],
        )
        details.append(detail)
    return details
