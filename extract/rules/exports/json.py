"""Rules as JSON."""

from __future__ import annotations

import json

from ..rule_list import RuleList

FORMAT = 1


def write(rules: RuleList) -> str:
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
