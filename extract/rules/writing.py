"""Write a rules file. `docs/rules.md` describes the format."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ..support.wording import quoted
from ..tasks.registry import is_named
from .rule_list import RuleList
from .text import format_rule

FORMAT = 1
GRAMMAR_MARK = "--- grammar ---"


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
