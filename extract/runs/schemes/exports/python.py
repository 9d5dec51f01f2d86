"""Rules as a Python program that needs only lark. Users' text enters it only through `repr`."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Mapping
from pprint import pformat
from typing import Any

from ...features.catalogue import feature_named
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
    """A module with `assign(words)`, and copies of `more` functions under those names."""
    grammar, task = rules.task.grammar, rules.task
    factors = rules.formula.factors if rules.formula else ()
    names = [*rules.features(), *("class" for factor in factors if factor.classes)]
    names += [base for name in names if (base := feature_named(name).base)]
    features = [*map(feature_named, dict.fromkeys(names))]
    computed = {f.name: (f.compute, f.arguments, f.reads, f.steps) for f in features if f.compute}
    related = {f.name: (f.relate, f.base) for f in features if f.relate}
    given = [f.name for f in features if not (f.compute or f.relate)]
    # Each name is bound to a copy of the function. A user's function cannot be copied.
    bound: dict[str, Callable[..., Any] | None] = {
        "assign": runtime.assign_by_host if task.hosting else runtime.assign,
        "TASK_FEATURES": task.features if given and is_ours(task.features) else None,
        "TASK_INTERPRETER": (
            task.interpreter if rules.needs_output and is_ours(task.interpreter) else None
        ),
        **more,
    }
    carried: list[Callable[..., Any]] = [
        runtime.require_lark,
        *filter(None, bound.values()),
        *(function for f in features if (function := f.compute or f.relate)),
        *([runtime.formula_roles] if factors else []),
    ]
    literals: dict[str, object] = {}
    if rules.formula:
        literals["FACTORS"] = [(factor.feature, factor.names, factor.classes) for factor in factors]
        literals["TERMS"] = rules.formula.terms
    literals |= {
        "USER_FEATURES": given,
        "START": grammar.parser.start,
        "PRODUCTIONS": [tuple(production) for production in grammar.parser.productions],
        "TERMINALS": grammar.parser.terminals,
        "CLASSES": dict(sorted(grammar.classes.names.items())),
        "PHRASES": grammar.phrase_labels,
        "FUNCTION_CLASSES": grammar.function_classes,
        "STAND_INS": task.swapped_in if rules.needs_output else None,
        "CAUSAL": bool(task.hosting and task.hosting.causal),
    }
    if rules.needs_output:
        docstring += f"\n\n{textwrap.fill(rules.caveat, 96)}"
        if not bound["TASK_INTERPRETER"]:
            docstring += "\nPass a function from words to output as `interpreter`."
    imports, definitions = copy_of(carried)
    sections = [
        f'"""{docstring}\n\nWritten by rolerules.\n"""',
        imports,
        "def role(x):\n"
        '    """The role of a word with the features `x`, then any that it is a sum of."""\n'
        + "\n".join(
            [
                *map(_python_rule, rules.rules),
                *["    return formula_roles(x)"] * bool(rules.formula),
            ]
        ),
        "\n".join(f"{n} = {pformat(v, width=96, sort_dicts=False)}" for n, v in literals.items()),
        "# How inputs are parsed, and what each feature means.",
        definitions,
        f"{runtime.require_lark.__name__}()",
        _table("FEATURES", computed),
        _table("OF_HOSTS", related),
        "\n".join(
            f"{name} = {copied}"
            for name, function in bound.items()
            if (copied := function and function.__name__) != name
        ),
    ]
    return "\n\n\n".join(sections) + "\n"


def _table(name: str, entries: Mapping[str, tuple[Any, ...]]) -> str:
    """The source of a dict. Each entry is a function that is carried, and then literals."""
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
