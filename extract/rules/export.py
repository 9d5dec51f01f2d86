"""Rules as JSON, as LaTeX, and as a Python program that needs only lark."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Sequence
from importlib.resources import files
from pprint import pformat

from ..latex import escape
from ..syntax.parsed import USER_PREFIX
from .language import Rule, RuleList, Test
from .text import FORMAT, format_value

_LATEX_SIGNS = {"=": "=", "!=": r"\neq", "<=": r"\leq", ">=": r"\geq"}
_PYTHON_RUNTIME = '''
_PARSER = WordParser([Production(*fields) for fields in PRODUCTIONS], TERMINALS, START)
_SHAPES: dict = {}


def _plain(value):
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if value is None or isinstance(value, int) else str(value)


def assign(words, features=None):
    """The role of each word of one input. `features` is the user's function, if rules use one."""
    words = words.split() if isinstance(words, str) else list(words)
    terminals = tuple(map(_PARSER.matches, words))
    if terminals not in _SHAPES:
        classes = [CLASSES.get(names) or "_".join(names) for names in terminals]
        _SHAPES[terminals] = Shape(_PARSER.parse(words)[0], classes)
    columns = {name: _SHAPES[terminals].evaluate(name, words) for name in FEATURES}
    if USER_FEATURES:
        features = features or globals().get("task_features")
        if features is None:
            raise ValueError(f"the rules use {USER_FEATURES}: pass the function as `features`")
        given = features(words)
        columns.update({name: list(map(_plain, given[name[1:]])) for name in USER_FEATURES})
    return [role({name: column[i] for name, column in columns.items()}) for i in range(len(words))]
'''


def to_json(rules: RuleList) -> str:
    record = {
        "format": FORMAT,
        "grammar": rules.task.name,
        "rules": [
            {
                "role_from" if rule.from_feature else "role": rule.role,
                "tests": [
                    {"feature": test.feature, "operator": test.operator, "values": test.values}
                    for test in rule.tests
                ],
            }
            for rule in rules.rules
        ],
    }
    return json.dumps(record, indent=2, ensure_ascii=False) + "\n"


def to_latex(rules: RuleList) -> str:
    """A `cases` environment (amsmath) for the role of word t."""

    def text(content: str) -> str:
        return rf"\texttt{{{escape(content)}}}"

    def test_of(test: Test) -> str:
        values = [text(format_value(test.feature, value)) for value in test.values]
        if len(values) == 1:
            return f"{text(test.feature)} {_LATEX_SIGNS[test.operator]} {values[0]}"
        sign = r"\in" if test.operator == "=" else r"\notin"
        return rf"{text(test.feature)} {sign} \{{{', '.join(values)}\}}"

    def case(rule: Rule) -> str:
        role = text(f"{{{rule.role}}}" if rule.from_feature else rule.role)
        tests = r" \land ".join(map(test_of, rule.tests))
        return rf"  {role} & \text{{if }} {tests}" if tests else rf"  {role} & \text{{otherwise}}"

    cases = " \\\\\n".join(map(case, rules.rules))
    return f"\\rho(t) = \\begin{{cases}}\n{cases}\n\\end{{cases}}"


def to_python(
    rules: RuleList, *, docstring: str | None = None, imports: Sequence[str] = (), ending: str = ""
) -> str:
    """A module with `assign(words)`. Users' text enters it only through `repr`."""
    parser = rules.task.grammar.parser
    docstring = docstring or "Role-assignment rules. `assign(words)` gives each word its role."
    constants = {
        "FEATURES": [name for name in rules.features() if not name.startswith(USER_PREFIX)],
        "USER_FEATURES": [name for name in rules.features() if name.startswith(USER_PREFIX)],
        "START": parser.start,
        "PRODUCTIONS": [tuple(production) for production in parser.productions],
        "TERMINALS": parser.terminals,
        "CLASSES": dict(sorted(rules.task.grammar.classes.names.items())),
    }
    modules = ("syntax/parser.py", "syntax/features.py", *rules.task.feature_modules)
    needed, bodies = zip(*map(_module_source, modules), strict=True)
    sections = [
        f'"""{docstring}\n\nWritten by rolerules.\n"""',
        "\n".join(dict.fromkeys(line for lines in (*needed, imports) for line in lines)),
        "\n".join(
            [
                "def role(x):",
                '    """The role of a word whose features are `x`. The first match wins."""',
                *map(_python_rule, rules.rules),
            ]
        ),
        "\n".join(
            f"{name} = {pformat(value, width=96, sort_dicts=False)}"
            for name, value in constants.items()
        ),
        "# How inputs are parsed, and what each feature means.",
        *bodies,
        _PYTHON_RUNTIME.strip(),
        ending.strip(),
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
    if not rule.tests:
        return f"    return {role}"
    return f"    if {' and '.join(map(test_of, rule.tests))}:\n        return {role}"


def _module_source(name: str) -> tuple[list[str], str]:
    """A module's absolute imports, and all that follows its imports."""
    source = files("rolerules").joinpath(name).read_text(encoding="utf-8")
    imports = [n for n in ast.parse(source).body if isinstance(n, ast.Import | ast.ImportFrom)]
    body = "\n".join(source.split("\n")[imports[-1].end_lineno :]).strip()
    absolute = [ast.unparse(node) for node in imports if not getattr(node, "level", 0)]
    return absolute, re.sub(r"  # type: ignore.*", "", body)
