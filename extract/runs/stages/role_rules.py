"""Describe ROLE's snapped roles by rules, prune those, and measure the coverage of both lists."""

import json

import numpy as np
from pydantic import BaseModel, Field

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
from ..schemes.verify import Coverage, RuleUse, coverage
from ..schemes.writing import format_rules
from ..search.pruning import Pruned, pruned
from ..stage import Job, Stage
from . import fitted, role
from .audit import stored_replay

ROLE_RULES = "role.rules"
CORE_RULES = "core.rules"
MISMATCHES = "mismatches.jsonl"


class SplitCoverage(BaseModel):
    """How well the rules give ROLE's roles on one split: for whole inputs, and word by word."""

    inputs: int
    exact_match: float
    word_match: float
    mismatches: int
    by_rule: list[RuleUse]


class RoleRulesRecord(RulesRecord):
    """A list's match with ROLE, its effects, and what its roles mean."""

    exact_match: float
    word_match: float
    quality: Quality | None = None  # Of the induction. The core was not induced.
    coverage: dict[str, SplitCoverage]
    patterns: int  # Distinct training inputs, with each content word taken as its class.
    pattern_overlap: float  # The share of test inputs whose pattern is also in training.
    held_out: HeldOut | None = None
    effects: list[RuleEffect] = Field(default_factory=list)
    portraits: list[Portrait]
    terms: list[str]  # What the grammar's names in the rules stand for.
    # What each rule that the core lacks was worth, by its number.
    dropped: dict[int, str] = Field(default_factory=dict)
    pruned_by_fit: bool = False  # There were no trials to prune by.


class BothLists(BaseModel):
    whole: RoleRulesRecord
    core: RoleRulesRecord


_AFTER = (role.STAGE, fitted.STAGE)
STAGE = Stage("role_rules", BothLists, revision=8, after=_AFTER, settings=("error_budget",))


@STAGE.stored
def describe(
    job: Job,
    search: RoleSearch,
    snapped: Splits[Assignment],
    learned: role.RoleRecord,
    formula: Formula | None,
) -> BothLists:
    """Induce, prune, save and test the rules. `formula` only helps to name their roles."""
    study = job.study
    data = study.data
    splits = data.splits
    job.progress.begin("Inducing rules for ROLE's roles")
    rules_future, held_out_future = search.induced(snapped, learned.features)
    induced = rules_future.result()
    ordered = in_reading_order(RuleList(induced.rules, data.task), splits.train)
    job.progress.begin("Pruning the rules")
    core = pruned(ordered, study)
    job.progress.begin("Verifying the saved rules")
    patterns = splits.map(lambda parsed: parsed.patterns(data.content_classes))
    known = set(patterns.train)

    def saved(
        name: str, rules: RuleList, title: str, dropped: dict[int, str]
    ) -> tuple[RoleRulesRecord, dict[str, Coverage]]:
        """Write a rules file, and measure the list that is read back from it."""
        if learned.features:
            title += "\nROLE was told the formula's features, so they are no separate evidence."
        roles = rules.assign(splits.train)
        named = portraits(splits.train, roles, data.content_classes, formula, learned.features)
        names = {portrait.role: str(portrait) for portrait in named}
        remarks = {rules.rules[n - 1]: f"dropped: worth {worth}" for n, worth in dropped.items()}
        text = format_rules(
            rules, title=title, content_classes=data.content_classes, names=names, remarks=remarks
        )
        rules, record = save_rules(study, job.folder, name, text, names)
        covered = {n: coverage(rules, part, getattr(snapped, n)) for n, part in splits.items()}
        return RoleRulesRecord(
            **dict(record),
            exact_match=covered["test"].exact_match,
            word_match=covered["test"].word_match,
            coverage={
                name: SplitCoverage(**{**dict(split), "mismatches": len(split.mismatches)})
                for name, split in covered.items()
            },
            patterns=len(known),
            pattern_overlap=float(np.mean([pattern in known for pattern in patterns.test])),
            portraits=named,
            terms=[as_sentence(term) for term in explain_names(str(rules), splits.train)],
            dropped=dropped,
            pruned_by_fit=core.by_fit_alone,
        ).holding(rules), covered

    with study.comparing():
        whole, covered = saved(ROLE_RULES, ordered, _title_of_whole(core), core.dropped)
        title = f"These are the rules of {ROLE_RULES} that pruning kept, with alike roles merged."
        short, _ = saved(CORE_RULES, core.rules, title, {})
        for record in (short, whole):
            rules = record.rule_list(data.task)
            fit = study.scheme_fitter.fit(rules)
            record.surgery = study.surgery_by_length(fit)
        # Pruning has shown what each rule is worth, so none is left out again here.
        parts = [part._replace(without=None) for part in rules.parts()]
        whole.effects = rule_effects(study, fit, parts, stored_replay(job, rules, ROLE_RULES))
    lines = []
    for name in ("test", "validation", "train"):
        for mismatch in covered[name].mismatches:
            case = {"split": name, **mismatch.model_dump(exclude={"line"})}
            lines.append(json.dumps(case, ensure_ascii=False) + "\n")
    job.folder.write(MISMATCHES, "".join(lines))
    whole.quality = induced.quality
    whole.held_out = held_out_future.result()
    return BothLists(whole=whole, core=short)


def _title_of_whole(core: Pruned) -> str:
    title = "These rules describe the roles that ROLE learned."
    return f"{title} {worth_means(core.by_fit_alone)}" if core.dropped else title


def worth_means(by_fit_alone: bool) -> str:
    lost = "R² that was lost on the inputs" if by_fit_alone else "net loss among the trials"
    return (
        f"A rule marked as dropped is not in {CORE_RULES}. Its worth is the {lost} in which it "
        "fired, when pruning dropped it, often along with other rules. No test input was used."
    )
