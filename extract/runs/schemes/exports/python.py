"""Rules as a Python program that needs only lark. Users' text enters it only through `repr`."""

import textwrap
from collections.abc import Callable, Mapping
from pprint import pformat
from typing import Any

from ...features.catalogue import feature_named
from ...features.feature import Feature
from ..language import Rule, Test
from ..rule_list import RuleList
from .standalone import runtime
from .standalone.copying import copy_of, is_ours


def write(rules: RuleList) -> str:
    docstring = "Role-assignment rules. `assign(words)` gives each word its role."
    if rules.task.hosting:
        docstring += "\nIt gives a list of them for each word as the host."
    return program(rules, docstring)


def program(rules: RuleList, docstring: str, **more: Callable[..., Any]) -> str:
    """Write a module with `assign(words)`, and copies of `more` functions under those names."""
    features = _needed_features(rules)
    computed = {f.name: (f.compute, f.arguments, f.reads, f.steps) for f in features if f.compute}
    of_hosts = {f.name: (f.relate, f.base) for f in features if f.relate}
    user_features = [f.name for f in features if not (f.compute or f.relate)]
    task = rules.task
    has_interpreter = rules.needs_output and is_ours(task.interpreter)
    # Each name is bound to a copy of the function. A user's function cannot be copied.
    bound: dict[str, Callable[..., Any] | None] = {
        "assign": runtime.assign_by_host if task.hosting else runtime.assign,
        "TASK_FEATURES": task.features if user_features and is_ours(task.features) else None,
        "TASK_INTERPRETER": task.interpreter if has_interpreter else None,
        **more,
    }
    to_copy = [runtime.require_lark, *bound.values(), *(f.compute or f.relate for f in features)]
    if rules.formula and rules.formula.factors:
        to_copy.append(runtime.formula_roles)
    imports, definitions = copy_of(function for function in to_copy if function)
    if rules.needs_output:
        docstring += f"\n\n{textwrap.fill(rules.caveat, 96)}"
        if not has_interpreter:
            docstring += "\nPass a function from words to output as `interpreter`."
    copies = {name: function.__name__ if function else None for name, function in bound.items()}
    sections = [
        f'"""{docstring}\n\nWritten by rolerules.\n"""',
        imports,
        _role_function(rules),
        _constants(rules, user_features),
        "# How inputs are parsed, and what each feature means.",
        definitions,
        f"{runtime.require_lark.__name__}()",
        _table("FEATURES", computed),
        _table("OF_HOSTS", of_hosts),
        "\n".join(f"{name} = {copy}" for name, copy in copies.items() if copy != name),
    ]
    return "\n\n\n".join(sections) + "\n"


def _needed_features(rules: RuleList) -> list[Feature]:
    """List the features that the rules use, and those that these are worked out from."""
    names = rules.features()
    if rules.formula and any(factor.classes for factor in rules.formula.factors):
        names.append("class")
    names += [feature_named(name).base for name in names]
    return [feature_named(name) for name in dict.fromkeys(names) if name]


def _role_function(rules: RuleList) -> str:
    lines = [
        "def role(x):",
        '    """The role of a word with the features `x`, then any that it is a sum of."""',
        *map(_python_rule, rules.rules),
    ]
    if rules.formula:
        lines.append("    return formula_roles(x)")
    return "\n".join(lines)


def _constants(rules: RuleList, user_features: list[str]) -> str:
    """Write the formula and the grammar as the constants that `runtime` declares."""
    grammar = rules.task.grammar
    literals: dict[str, object] = {}
    if rules.formula:
        literals["FACTORS"] = [(f.feature, f.names, f.classes) for f in rules.formula.factors]
        literals["TERMS"] = rules.formula.terms
    literals |= {
        "USER_FEATURES": user_features,
        "START": grammar.parser.start,
        "PRODUCTIONS": [tuple(production) for production in grammar.parser.productions],
        "TERMINALS": grammar.parser.terminals,
        "CLASSES": dict(sorted(grammar.classes.names.items())),
        "PHRASES": grammar.phrase_labels,
        "FUNCTION_CLASSES": grammar.function_classes,
        "STAND_INS": rules.task.stand_ins_by_class if rules.needs_output else None,
        "CAUSAL": bool(rules.task.hosting and rules.task.hosting.causal),
    }
    return "\n".join(f"{n} = {pformat(v, width=96, sort_dicts=False)}" for n, v in literals.items())


def _table(name: str, entries: Mapping[str, tuple[Any, ...]]) -> str:
    """Write the source of a dict. Each entry is a tuple of a copied function and some literals."""
    lines = (
        f"    {key!r}: ({', '.join([function.__name__, *map(repr, literals)])}),\n"
        for key, (function, *literals) in entries.items()
    )
    return f"{name} = {{\n{''.join(lines)}}}"


def _python_rule(rule: Rule) -> str:
    def test_of(test: Test) -> str:
        value = f"x[{test.feature!r}]"
        if test.operator in ("<=", ">="):
            return f"isinstance({value}, int) and {value} {test.operator} {test.values[0]!r}"
        equal = test.operator == "="
        if len(test.values) > 1:
            return f"{value} {'in' if equal else 'not in'} {test.values!r}"
        if test.values[0] is None:
            return f"{value} {'is' if equal else 'is not'} None"
        return f"{value} {'==' if equal else '!='} {test.values[0]!r}"

    role = f"{rule.role!r}"
    if rule.from_feature:
        role = f"'none' if x[{role}] is None else ''.join(str(x[{role}]).split())"
    if not rule.tests:
        return f"    return [{role}]"
    return f"    if {' and '.join(map(test_of, rule.tests))}:\n        return [{role}]"
