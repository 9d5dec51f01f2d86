"""Write rules as the text that `reading.py` reads. `docs/rules.md` describes the format."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping

from ..syntax.catalogue import kind_of
from ..syntax.parsed import Value
from ..tasks.registry import is_named
from .language import Rule, RuleList, Test

FORMAT = 1
GRAMMAR_MARK = "--- grammar ---"


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def format_value(feature: str, value: Value) -> str:
    if not isinstance(value, str):
        return "none" if value is None else str(value)
    is_name = kind_of(feature) in ("class", "label") and value.isidentifier() and value != "none"
    return value if is_name else quoted(value)


def format_test(test: Test) -> str:
    values = [format_value(test.feature, value) for value in test.values]
    if len(values) == 1:
        return f"{test.feature} {test.operator} {values[0]}"
    return f"{test.feature} {'in' if test.operator == '=' else 'not in'} {{{', '.join(values)}}}"


def format_role(rule: Rule) -> str:
    if rule.from_feature:
        return f"{{{rule.role}}}"
    is_plain = re.fullmatch(r'[^\s"#{}]+', rule.role) and rule.role.isprintable()
    return rule.role if is_plain else quoted(rule.role)


def format_rule(rule: Rule) -> str:
    condition = "if " + " and ".join(map(format_test, rule.tests)) if rule.tests else "otherwise"
    return f"role {format_role(rule)} {condition}"


def format_rules(
    rules: RuleList,
    *,
    title: str = "",
    hidden: Collection[str] = (),
    names: Mapping[str, str] | None = None,
) -> str:
    """The text of a rules file. Tests on the words of `hidden` classes are marked in comments."""
    task = rules.task
    lines = [
        f"rolerules {FORMAT}",
        f"grammar {task.name if is_named(task.name) else quoted(task.name)}",
        "",
    ]
    lines += [f"# {line}" for line in title.splitlines()]
    lines += ["# The first rule that matches a word gives its role.", ""]
    for rule in rules.rules:
        on_content = any(test.is_on_content(task, hidden) for test in rule.tests)
        lines.append(format_rule(rule) + ("  # tests a content word" if on_content else ""))
    if names:
        lines += ["", *(f"# role {role}: {name}" for role, name in names.items())]
    if not is_named(task.name):
        lines += ["", GRAMMAR_MARK, (task.grammar.text or "").rstrip("\n")]
    return "\n".join(lines) + "\n"
