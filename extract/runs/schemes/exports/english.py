"""Rules as a nested list in English."""

from ..nesting import in_english
from ..rule_list import RuleList


def write(rules: RuleList) -> str:
    return in_english(rules)
