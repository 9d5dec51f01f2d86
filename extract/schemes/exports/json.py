"""Rules as JSON. An outline's heading is the first test of each rule below it."""

from __future__ import annotations

import json

from ..language import Rule
from ..rule_list import RuleList


def write(rules: RuleList) -> str:
    record: dict[str, object] = {
        "format": 2 if rules.formula or rules.task.hosting else 1,
        "grammar": rules.task.name,
        "rules": [
            {
                **_role(rule),
                "tests": [
                    {"feature": test.feature, "operator": test.operator, "values": test.values}
                    for test in rule.tests
                ],
            }
            for rule in rules.rules
        ],
    }
    if hosting := rules.task.hosting:
        record["hosts"] = "causal" if hosting.causal else "all"
    if rules.needs_output:
        swapped_in = rules.task.swapped_in
        record["trace"] = {"by": rules.traced_by, "swapped_in": swapped_in, "note": rules.caveat}
    return json.dumps(record, indent=2, ensure_ascii=False) + "\n"


def _role(rule: Rule) -> dict[str, object]:
    if rule.formula is None:
        return {"role_from" if rule.from_feature else "role": rule.role}
    factors = [
        {"feature": factor.feature, "groups": dict(factor.groups), "classes": factor.classes}
        for factor in rule.formula.factors
    ]
    return {"formula": {"factors": factors, "terms": rule.formula.terms}}
