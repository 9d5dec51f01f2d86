"""Say a rule's tests in plain English."""

from collections.abc import Sequence

from ...support.wording import listed
from ...tasks.grammars.shape import Value
from ..features.catalogue import feature_named
from ..features.feature import FeatureClaim
from .formula import Factor, Formula
from .labels import TIMES
from .language import Test
from .text import format_value


def say(test: Test) -> str:
    """Say one test as a statement about a word, which is called "it"."""
    if None in test.values and len(test.values) > 1:
        rest = tuple(value for value in test.values if value is not None)
        parts = [say(Test(test.feature, test.operator, values)) for values in (rest, (None,))]
        return f"either {parts[0]} or {parts[1]}" if test.operator == "=" else " and ".join(parts)
    shown = " or ".join(format_value(test.feature, value) for value in test.values)
    return feature_named(test.feature).say(FeatureClaim(test.operator, test.values, shown))


def say_condition(tests: Sequence[Test]) -> str:
    return "If " + ", and ".join(map(say, tests)) if tests else "Otherwise"


def ends_of_range(values: Sequence[Value]) -> tuple[int, int] | None:
    """Return the least and the greatest value, if all are three or more consecutive numbers."""
    numbers = sorted(value for value in values if isinstance(value, int))
    is_range = len(numbers) == len(values) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1
    return (numbers[0], numbers[-1]) if is_range else None


def say_values(feature: str, values: tuple[Value, ...]) -> str:
    """Say that the feature has one of these values. The numbers 2, 3, 4 read "from 2 to 4"."""
    if ends := ends_of_range(values):
        return f"{feature_named(feature).about} is from {ends[0]} to {ends[1]}"
    return say(Test(feature, "=", values))


def say_topic(factor: Factor) -> str:
    """Say what a factor is, such as "the length of its clause"."""
    only = f" (for {listed(factor.classes)} words only)" if factor.classes else ""
    return feature_named(factor.feature).about + only


def say_formula(formula: Formula) -> str:
    """Say how the factors combine into a role. A sum refers to them by number, as in 1×2 + 3."""
    text = f"The role joins the word's value of each factor with {TIMES}."
    if len(formula.terms) == 1:
        return text
    products = " + ".join("×".join(str(n + 1) for n in term) for term in formula.terms)
    return (
        f"{text} Its vector is a sum, with one vector for each of these products of factors: "
        f"{products}."
    )
