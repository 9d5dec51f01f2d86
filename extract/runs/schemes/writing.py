"""Write a rules file. `docs/rules.md` describes the format."""

import textwrap
from collections.abc import Collection, Mapping

from ...support.wording import quoted
from ...tasks.registry import is_bundled
from .language import Rule
from .rule_list import RuleList
from .text import format_lines

FORMAT = 2
GRAMMAR_MARK = "--- grammar ---"


def format_rules(
    rules: RuleList,
    *,
    title: str = "",
    content_classes: Collection[str] = (),
    names: Mapping[str, str] | None = None,
    remarks: Mapping[Rule, str] | None = None,
) -> str:
    """Return the text of a rules file. Comments give `remarks`, and mark tests on content words."""

    def note(rule: Rule) -> str:
        on_content = any(test.is_on_content(rules.task, content_classes) for test in rule.tests)
        notes = ["tests a content word" if on_content else "", (remarks or {}).get(rule, "")]
        return f"  # {'; '.join(filter(None, notes))}" if any(notes) else ""

    task = rules.task
    lines = [
        f"rolerules {FORMAT}",
        f"grammar {task.name if is_bundled(task.name) else quoted(task.name)}",
    ]
    if task.hosting:
        lines.append(f"hosts {'causal' if task.hosting.causal else 'all'}")
    if rules.needs_output:
        words = (quoted(word) for words in task.stand_ins_by_class.values() for word in words)
        lines.append(" ".join(["trace", rules.traced_by, *words]))
    comments = [*title.splitlines(), rules.caveat]
    if rules.rules:
        comments.append("The first rule that matches a word gives its role.")
    lines += ["", *(f"# {line}" for text in comments for line in textwrap.wrap(text, 98)), ""]
    lines += format_lines(rules.rules, rules.formula, note)
    if names:
        lines += ["", "# A name fits all of its role's words, and may fit others too."]
        lines += [f"# role {role}: {name}" for role, name in names.items()]
    if not is_bundled(task.name):
        lines += ["", GRAMMAR_MARK, (task.grammar.text or "").rstrip("\n")]
    return "\n".join(lines) + "\n"
