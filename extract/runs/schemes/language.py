"""What rules are made of: a test compares one feature, and a rule gives a role if all pass."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ...support.arrays import Bools
from ...tasks.grammars.shape import Value
from ...tasks.task import Task
from ..features.catalogue import feature_named
from ..features.feature import Operator
from ..features.parsed import Parsed


@dataclass(frozen=True)
class Test:
    """A comparison of one feature. With several values, `=` is "one of" and `!=` "none of"."""

    __test__ = False  # Not for pytest to collect.

    feature: str
    operator: Operator
    values: tuple[Value, ...]

    @property
    def negated(self) -> bool:
        return self.operator == "!="

    def passes(self, value: Value) -> bool:
        if self.operator in ("=", "!="):
            return (value in self.values) == (self.operator == "=")
        bound = self.values[0]
        if not isinstance(value, int) or not isinstance(bound, int):
            return False
        return value <= bound if self.operator == "<=" else value >= bound

    def holds(self, parsed: Parsed) -> Bools:
        """Return for each word [words] whether it passes."""
        column = parsed.column(self.feature)
        passing = [self.passes(value) for value in column.values]
        if passing.count(True) == 1:  # The usual case, and many times as fast as looking up.
            return np.equal(column.codes, passing.index(True))
        return np.take(passing, column.codes)

    def is_on_content(self, task: Task, content_classes: Collection[str]) -> bool:
        """Say whether the test can depend on which content word is used, as `word = "jump"` can."""
        feature = feature_named(self.feature)
        named_words = self.values if feature.kind == "word" else (feature.counted_word,)
        if feature.kind == "slot":
            parts = " ".join(map(str, self.values)).split()
            named_words = tuple(part for part in parts if part in task.grammar.vocabulary)
        classes = (task.grammar.class_of(word) for word in named_words if isinstance(word, str))
        return feature.is_content or any(name in content_classes for name in classes)


@dataclass(frozen=True)
class Rule:
    """A role for the words that pass all the tests.

    With `from_feature`, `role` names a feature, and the role is that feature's value. If `headed`,
    the first test is the `when` line that the rule stands under in an outline.
    """

    role: str
    tests: tuple[Test, ...] = ()
    from_feature: bool = False
    headed: bool = False

    @property
    def is_default(self) -> bool:
        """Whether this is an `otherwise` rule, which matches every word."""
        return not self.tests

    def matches(self, parsed: Parsed) -> Bools:
        matched = np.ones(parsed.word_count, dtype=bool)
        for test in self.tests:
            matched &= test.holds(parsed)
        return matched
