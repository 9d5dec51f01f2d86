"""Save a rule list, load it again, and measure what was loaded."""

from __future__ import annotations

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
    """A record with a rule list. The `text` is for storing: stages hand on the list itself."""

    text: str
    _rules: RuleList | None = PrivateAttr(None)

    def holding(self, rules: RuleList) -> Self:
        self._rules = rules
        return self

    def rule_list(self, task: Task) -> RuleList:
        """Only a record that was read from a folder has to parse its text."""
        return self._rules or parse_rules(self.text, task=task)


class RuleDetail(BaseModel):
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
    unknown_inputs: int = 0  # Those in which it never showed the word or the role at all.
    unknown_edits: int = 0
    names: dict[str, str]
    language: LanguageCheck
    outline: list[OutlineLine]
    details: list[RuleDetail]


def save_rules(
    study: Study, folder: RunFolder, name: str, text: str, names: dict[str, str]
) -> tuple[RuleList, RulesRecord]:
    loaded = load_rules(folder.write(name, text), study.data.task)
    return loaded, _measure(loaded, study, names, text)


def _measure(rules: RuleList, study: Study, names: dict[str, str], text: str) -> RulesRecord:
    data, test = study.data, study.data.splits.test
    fitted, roles = study.approximator.fit(rules), rules.assign(test)
    return RulesRecord(
        **study.scores(fitted, "test").model_dump(exclude={"surgery"}),
        rules=rules.size(data.splits.train),
        tests=rules.test_count,
        content_tests=sum(
            t.is_on_content(data.task, data.content_classes) for r in rules.rules for t in r.tests
        ),
        surgery={},
        shared_role_inputs=roles.sharing(),
        unseen_pair_inputs=int(fitted.has_unseen(test).sum()),
        names=names,
        language=check_language(rules, data.splits.train, data.seed),
        outline=outline(rules),
        details=_details(rules, data),
        text=text,
    )


def _details(rules: RuleList, data: Dataset) -> list[RuleDetail]:
    """A rule's example is a training input. A factor has none, since it labels every word."""
    train, test, details = data.splits.train, data.splits.test, []
    in_train, fired = rules.fired(train), rules.fired(test)
    for part in rules.parts():
        rule = (*rules.rules, Rule(""))[part.rule]  # A factor has no role or tests of its own.
        words = np.flatnonzero(in_train == part.rule)
        details.append(
            RuleDetail(
                rule=part.text,
                role=rule.role,
                on_content=any(
                    t.is_on_content(data.task, data.content_classes) for t in rule.tests
                ),
                support=test.distinct_words(fired == part.rule),
                examples=[example_among(train, words)] if rule.role and len(words) else [],
            )
        )
    return details
