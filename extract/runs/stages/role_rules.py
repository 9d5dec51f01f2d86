"""Describe ROLE's snapped roles by rules, and measure their coverage."""

import json

import numpy as np
from pydantic import BaseModel

from ...data.corpus import Assignment
from ...data.splits import Splits
from ...support.wording import as_sentence
from ..causal.failures import rule_effects
from ..causal.results import RuleEffect
from ..role.inducing import HeldOut
from ..role.induction.quality import Quality
from ..role.search import RoleSearch
from ..saved_rules import RulesRecord, save_rules
from ..schemes.formula import Formula
from ..schemes.legend import explain_names
from ..schemes.portraits import Portrait, portraits
from ..schemes.precedence import in_reading_order
from ..schemes.rule_list import RuleList
from ..schemes.verify import RuleUse, coverage
from ..schemes.writing import format_rules
from ..stage import Job, Stage
from . import fitted, role
from .audit import stored_replay

ROLE_RULES = "role.rules"
MISMATCHES = "mismatches.jsonl"


class SplitCoverage(BaseModel):
    """How well the rules give ROLE's roles on one split: for whole inputs, and word by word."""

    inputs: int
    exact_match: float
    word_match: float
    mismatches: int
    by_rule: list[RuleUse]


class RoleRulesRecord(RulesRecord):
    """The figures of `role.rules`: its match with ROLE, its effects, and what its roles mean."""

    exact_match: float
    word_match: float
    quality: Quality
    coverage: dict[str, SplitCoverage]
    patterns: int  # Distinct training inputs, with each content word taken as its class.
    pattern_overlap: float  # The share of test inputs whose pattern is also in training.
    held_out: HeldOut | None
    effects: list[RuleEffect]
    portraits: list[Portrait]
    terms: list[str]  # What the grammar's names in the rules stand for.


_AFTER = (role.STAGE, fitted.STAGE)
STAGE = Stage("role_rules", RoleRulesRecord, revision=7, after=_AFTER, settings=("error_budget",))


@STAGE.stored
def describe(
    job: Job,
    search: RoleSearch,
    snapped: Splits[Assignment],
    learned: role.RoleRecord,
    formula: Formula | None,
) -> RoleRulesRecord:
    """Induce and save `role.rules`, and test it. `formula` only helps to name its roles."""
    study = job.study
    data = study.data
    splits = data.splits
    job.progress.begin("Inducing rules for ROLE's roles")
    rules_future, held_out_future = search.induced(snapped, learned.features)
    induced = rules_future.result()
    job.progress.begin("Verifying the saved rules")
    title = "These rules describe the roles that ROLE learned."
    if learned.features:
        title += "\nIts assigner was told the formula's features, so they are no separate evidence."
    ordered = in_reading_order(RuleList(induced.rules, data.task), splits.train)
    roles = ordered.assign(splits.train)
    named = portraits(splits.train, roles, data.content_classes, formula, learned.features)
    names = {portrait.role: str(portrait) for portrait in named}
    text = format_rules(ordered, title=title, content_classes=data.content_classes, names=names)
    with study.comparing():
        rules, record = save_rules(study, job.folder, ROLE_RULES, text, names)
        fit = study.scheme_fitter.fit(rules)
        surgery = study.surgery_by_length(fit)
        effects = rule_effects(study, fit, stored_replay(job, rules, "--rules", ROLE_RULES))
    covered = {name: coverage(rules, part, getattr(snapped, name)) for name, part in splits.items()}
    lines = []
    for name in ("test", "validation", "train"):
        for mismatch in covered[name].mismatches:
            case = {"split": name, **mismatch.model_dump(exclude={"line"})}
            lines.append(json.dumps(case, ensure_ascii=False) + "\n")
    job.folder.write(MISMATCHES, "".join(lines))
    patterns = splits.map(lambda parsed: parsed.patterns(data.content_classes))
    known = set(patterns.train)
    return RoleRulesRecord(
        **{**dict(record), "surgery": surgery},
        exact_match=covered["test"].exact_match,
        word_match=covered["test"].word_match,
        quality=induced.quality,
        coverage={
            name: SplitCoverage(**{**dict(split), "mismatches": len(split.mismatches)})
            for name, split in covered.items()
        },
        patterns=len(known),
        pattern_overlap=float(np.mean([pattern in known for pattern in patterns.test])),
        effects=effects,
        portraits=named,
        terms=[as_sentence(term) for term in explain_names(str(rules), splits.train)],
        held_out=held_out_future.result(),
    )
