"""Rules as a rules file."""

from ..rule_list import RuleList
from ..writing import format_rules


def write(rules: RuleList) -> str:
    return format_rules(rules, content_classes=rules.task.content_classes or ())
