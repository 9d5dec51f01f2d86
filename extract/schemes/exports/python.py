"""Rules as a Python program that needs only lark. Users' text enters it only through `repr`."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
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


def program(rules: RuleList, docstring: str, encode: Callable[..., Any] | None = None) -> str:
    """A module with `assign(words)`, and perhaps `encode`, whose results it prints as a script."""
    grammar, task = rules.task.grammar, rules.task
    carried: list[Callable[..., Any]] = [
        runtime.assign_by_host if task.hosting else runtime.assign,
        *([encode, runtime.print_encodings] if encode else []),
    ]
    computed, related, given = [], [], []
    factors = rules.formula.factors if rules.formula else ()
    names = [*rules.features(), *("class" for factor in factors if factor.classes)]
    names += [base for name in names if (base := feature_named(name).base)]
    for feature in map(feature_named, dict.fromkeys(names)):
        if feature.relate is not None:
            carried.append(feature.relate)
            related.append(
                f"    {feature.name!r}: ({feature.relate.__name__}, {feature.base!r}),\n"
            )
            continue
        if feature.compute is None:
            given.append(feature.name)
            continue
        carried.append(feature.compute.func)
        reads = "output" if feature.reads_output else "words" if feature.reads_words else None
        fields = (feature.compute.func.__name__, repr(feature.compute.args), repr(reads))
        computed.append(f"    {feature.name!r}: ({', '.join(map(str, fields))}),\n")
    own = {
        "TASK_FEATURES": task.features if given else None,
        "TASK_INTERPRETER": task.interpreter if rules.needs_output else None,
    }
    ours = {name: function for name, function in own.items() if function and is_ours(function)}
    carried += [*ours.values(), *([runtime.formula_roles] if factors else [])]
    literals: dict[str, object] = {
        "USER_FEATURES": given,
        "START": grammar.parser.start,
        "PRODUCTIONS": [tuple(production) for production in grammar.parser.productions],
        "TERMINALS": grammar.parser.terminals,
        "CLASSES": dict(sorted(grammar.classes.names.items())),
        "PHRASES": grammar.phrase_labels,
        "FUNCTION_CLASSES": grammar.function_classes,
        "STAND_INS": task.swapped_in if rules.needs_output else None,
    }
    if task.hosting:
        literals["CAUSAL"] = task.hosting.causal
    if rules.formula:
        literals = {
            "FACTORS": [(factor.feature, factor.names, factor.classes) for factor in factors],
            "TERMS": rules.formula.terms,
            **literals,
        }
    if rules.needs_output:
        docstring += f"\n\n{textwrap.fill(rules.caveat, 96)}"
        if "TASK_INTERPRETER" not in ours:
            docstring += "\nPass a function from words to output as `interpreter`."
    imports, definitions = copy_of(carried)
    sections = [
        f'"""{docstring}\n\nWritten by rolerules.\n"""',
        imports,
        "\n".join(
            [
                "def role(x):",
                '    """The role of a word with the features `x`, then any that it is a sum of."""',
                *map(_python_rule, rules.rules),
            ]
        ),
        "\n".join(
            f"{name} = {pformat(value, width=96, sort_dicts=False)}"
            for name, value in literals.items()
        ),
        "# How inputs are parsed, and what each feature means.",
        definitions,
        f"FEATURES = {{\n{''.join(computed)}}}",
        f"OF_HOSTS = {{\n{''.join(related)}}}\nassign = assign_by_host" if task.hosting else "",
        "\n".join(f"{name} = {ours[name].__name__ if name in ours else None}" for name in own),
        f"encode = {encode.__name__}" if encode and encode.__name__ != "encode" else "",
        'if __name__ == "__main__":\n    print_encodings(encode)' if encode else "",
    ]
    return "\n\n\n".join(filter(None, sections)) + "\n"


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
    role = "formula_roles(x)" if rule.formula else f"[{role}]"
    if not rule.tests:
        return f"    return {role}"
    return f"    if {' and '.join(map(test_of, rule.tests))}:\n        return {role}"
