"""Say a rule's tests in plain English."""

from __future__ import annotations

from collections.abc import Sequence

from ..syntax.features.catalogue import feature_named
from ..syntax.features.feature import Claim
from .language import Test
from .text import format_value


def say(test: Test) -> str:
    """One test as a statement about a word, which is called "it"."""
    if None in test.values and len(test.values) > 1:
        rest = tuple(value for value in test.values if value is not None)
        parts = [say(Test(test.feature, test.operator, values)) for values in (rest, (None,))]
        return f"either {parts[0]} or {parts[1]}" if test.operator == "=" else " and ".join(parts)
    shown = " or ".join(format_value(test.feature, value) for value in test.values)
    return feature_named(test.feature).say(Claim(test.operator, test.values, shown))


def say_condition(tests: Sequence[Test]) -> str:
    return "If " + ", and ".join(map(say, tests)) if tests else "Otherwise"
