"""Rules as JSON. An outline's heading is the first test of each rule below it."""

import json

from ..rule_list import RuleList


def write(rules: RuleList) -> str:
    entries: list[dict[str, object]] = []
    for rule in rules.rules:
        role_key = "role_from" if rule.from_feature else "role"
        entries.append({role_key: rule.role, "tests": [vars(test) for test in rule.tests]})
    if formula := rules.formula:
        factors = [
            {"feature": factor.feature, "groups": dict(factor.groups), "classes": factor.classes}
            for factor in formula.factors
        ]
        entries.append({"formula": {"factors": factors, "terms": formula.terms}, "tests": []})
    record: dict[str, object] = {"format": 2, "grammar": rules.task.name, "rules": entries}
    if hosting := rules.task.hosting:
        record["hosts"] = "causal" if hosting.causal else "all"
    if rules.needs_output:
        stand_ins_by_class = rules.task.stand_ins_by_class
        record["trace"] = {
            "by": rules.traced_by,
            "swapped_in": stand_ins_by_class,
            "note": rules.caveat,
        }
    return json.dumps(record, indent=2, ensure_ascii=False) + "\n"
