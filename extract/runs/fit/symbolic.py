"""The equation as a sympy expression."""

from collections.abc import Callable, Iterable
from typing import Any

import sympy

from ...tasks.grammars.shape import Value
from ..features.parsed import Parsed
from ..schemes.formula import Factor
from ..schemes.labels import ANY, TIMES, plain_label
from ..schemes.language import Rule, Test
from ..schemes.rule_list import RuleList

POSITION, LENGTH, COMPONENT = sympy.symbols("t T i", integer=True)


class Text(sympy.Symbol):  # type: ignore[misc]
    """A word, class or role. Unlike a symbol, it is known to differ from any other value."""

    def _eval_Eq(self, other: Any) -> Any:
        return sympy.sympify(self == other) if isinstance(other, Text | sympy.Number) else None

    def __str__(self) -> str:
        return str(self.name)

    def _sympystr(self, printer: Any) -> str:
        """Print it in quotes within an expression, lest it pass for a number or more formula."""
        return repr(self.name)


class Absent(Text):
    """The value `none`, which is not the word "none"."""

    def _sympystr(self, printer: Any) -> str:
        return "None"


class Role(sympy.Function):  # type: ignore[misc]
    """The role that is named by the labels of some factors."""

    @classmethod
    def eval(cls, *labels: Any) -> Any:
        known = all(isinstance(label, Text) for label in labels)
        return Text(TIMES.join(label.name for label in labels)) if known else None


class Label(sympy.Function):  # type: ignore[misc]
    """The name of a value that a factor does not list."""

    @classmethod
    def eval(cls, value: Any) -> Any:
        if isinstance(value, Text | sympy.Integer):
            return Text(plain_label(None if isinstance(value, Absent) else str(value)))
        return None


def constant(value: Value) -> Any:
    """Turn a feature's value into a sympy atom."""
    if value is None:
        return Absent("none")
    return sympy.Integer(value) if isinstance(value, int) else Text(value)


def _feature(name: str) -> Any:
    """Express a feature of the word at position t, as name[t]."""
    return sympy.IndexedBase(sympy.Symbol(name))[POSITION]


def _condition(test: Test) -> Any:
    feature = _feature(test.feature)
    values = [constant(value) for value in test.values]
    if test.operator == "=":
        return sympy.Or(*(sympy.Eq(feature, value) for value in values))
    if test.operator == "!=":
        return sympy.And(*(sympy.Ne(feature, value) for value in values))
    return feature <= values[0] if test.operator == "<=" else feature >= values[0]


def _label(factor: Factor) -> Any:
    """Express a word's label in a factor: ANY if its class is exempt, or its group or value."""
    cases = [(ANY, Test("class", "!=", factor.classes))] if factor.classes else []
    cases += [(name, Test(factor.feature, "=", values)) for name, values in factor.groups]
    listed = ((Text(name), _condition(test)) for name, test in cases)
    return sympy.Piecewise(*listed, (Label(_feature(factor.feature)), True), evaluate=not cases)


def _by_role(rules: RuleList, lookup: Callable[[Any], Any]) -> Any:
    """Express what `lookup` gives for a word's role, or its sum over the role's summands."""

    def role(rule: Rule) -> Any:
        return _feature(rule.role) if rule.from_feature else Text(rule.role)

    def by_first_match(outcomes: Iterable[Any]) -> Any:
        conditions = [sympy.And(*map(_condition, rule.tests)) for rule in rules.conditional]
        # The last outcome is the default. Evaluating would merge adjacent rules with one role.
        return sympy.Piecewise(*zip(outcomes, [*conditions, True], strict=True), evaluate=False)

    if rules.formula is None:
        return lookup(by_first_match(map(role, rules.rules)))
    labels = [_label(factor) for factor in rules.formula.factors]
    total = 0
    for term in rules.formula.terms:
        summand = Role(*(label if n in term else Text(ANY) for n, label in enumerate(labels)))
        total += lookup(summand)
    exceptions = [lookup(role(rule)) for rule in rules.rules]
    return by_first_match([*exceptions, total]) if exceptions else total


def general_form(rules: RuleList, sizes: tuple[int, int], has_word_term: bool) -> Any:
    """Express b[i] + Σ over t, j and k of W[i, j, k] F[word[t], j] R[ρ(t), k]."""
    j, k = sympy.symbols("j k", integer=True)
    weights, fillers, roles, bias = (sympy.IndexedBase(name) for name in "WFRb")
    binding = (
        weights[COMPONENT, j, k]
        * fillers[_feature("word"), j]
        * _by_role(rules, lambda role: roles[role, k])
    )
    over_words = (POSITION, 1, LENGTH)
    form = sympy.Sum(binding, (j, 0, sizes[0] - 1), (k, 0, sizes[1] - 1), over_words)
    if has_word_term:  # A low-rank fit adds Σ over t of g[ρ(t)] U[word[t], i].
        gain = _by_role(rules, lambda role: sympy.IndexedBase("g")[role])
        form += sympy.Sum(gain * sympy.IndexedBase("U")[_feature("word"), COMPONENT], over_words)
    return form + bias[COMPONENT]


def table_form(rules: RuleList) -> Any:
    """Express b[i] + Σ over t of W[i, word[t], ρ(t)], the form for one-hot fillers and roles."""
    weights, bias = (sympy.IndexedBase(name) for name in "Wb")
    binding = _by_role(rules, lambda role: weights[COMPONENT, _feature("word"), role])
    return sympy.Sum(binding, (POSITION, 1, LENGTH)) + bias[COMPONENT]


def with_input(form: Any, rules: RuleList, parsed: Parsed) -> Any:
    """Write a form out with a term for each word, whose role sympy works out from the rules."""
    return form.xreplace({total: _by_word(total, rules, parsed) for total in form.atoms(sympy.Sum)})


def _by_word(total: Any, rules: RuleList, parsed: Parsed) -> Any:
    """Expand one sum over t into the words of the last state, with their features put in."""
    columns = {name: parsed.column(name) for name in ("word", "class", *rules.features())}
    terms = []
    for position in range(parsed.offsets[-2], parsed.word_count):
        values = {_feature(n): constant(c.values[c.codes[position]]) for n, c in columns.items()}
        # An order comparison is false where the feature is not a number.
        untrue = {
            comparison: sympy.false
            for comparison in total.function.atoms(sympy.LessThan, sympy.GreaterThan)
            if not all(values.get(side, side).is_Number for side in comparison.args)
        }
        terms.append(total.function.xreplace({**values, **untrue}))
    inner = total.limits[:-1]
    return sympy.Sum(sympy.Add(*terms), *inner) if inner else sympy.Add(*terms)
