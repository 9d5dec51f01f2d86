"""Describe ROLE's snapped roles by rules, and measure their coverage."""

from __future__ import annotations

import json
from typing import NamedTuple

import numpy as np

from ..audit.failures import rule_effects
from ..corpus.corpus import Assignment
from ..corpus.roles import read_roles
from ..corpus.splits import Splits, shuffled_key
from ..progress import Progress
from ..rules.induce import Quality, induce_rules, search_rules
from ..rules.language import Rule, RuleList
from ..rules.verify import coverage
from ..runs.folder import RunFolder
from ..runs.settings import Settings
from ..runs.summary import MISMATCHES, HeldOut, RoleRulesRecord, SplitCoverage
from ..study import Study
from .saved_rules import save_rules

ROLE_RULES = "role.rules"
_HELD_OUT_SHARE = 0.2
_EFFORT = 0.25


class Induced(NamedTuple):
    rules: tuple[Rule, ...]
    quality: Quality
    held_out: HeldOut | None


def stored_roles(study: Study, folder: RunFolder) -> Splits[Assignment]:
    return Splits(
        *(
            read_roles(folder.path / f"snapped.{name}.roles", parsed.corpus)
            for name, parsed in study.splits.items()
        )
    )


def induce_for_roles(
    study: Study, settings: Settings, snapped: Splits[Assignment], progress: Progress
) -> Induced:
    """This never calls the network, so another process may do it."""
    progress.begin("Inducing rules for ROLE's roles")
    induction = induce_rules(
        study.splits.train,
        snapped.train,
        study.task,
        study.hidden,
        max_rules=settings.max_rules,
        error_budget=settings.error_budget,
        seed=study.seed,
        effort=_EFFORT,
    )
    progress.begin("Inducing again, without some patterns")
    return Induced(induction.rules.rules, induction.quality, _held_out(study, settings, snapped))


def describe_roles(
    study: Study, induced: Induced, folder: RunFolder, progress: Progress
) -> RoleRulesRecord:
    splits, snapped = study.splits, stored_roles(study, folder)
    progress.begin("Verifying the saved rules")
    title = "These rules describe the roles that ROLE learned."
    rules, record = save_rules(
        RuleList(induced.rules, study.task), study, folder, ROLE_RULES, title
    )
    covered = {
        name: coverage(rules, parsed, getattr(snapped, name)) for name, parsed in splits.items()
    }
    mismatches = [
        json.dumps({"split": name, **mismatch.model_dump(exclude={"line"})}, ensure_ascii=False)
        + "\n"
        for name in ("test", "validation", "train")
        for mismatch in covered[name].mismatches
    ]
    folder.write(MISMATCHES, "".join(mismatches))
    patterns = splits.map(lambda parsed: parsed.patterns(study.hidden))
    known = set(patterns.train)
    return RoleRulesRecord(
        **dict(record),
        exact_match=covered["test"].exact_match,
        word_match=covered["test"].word_match,
        quality=induced.quality,
        coverage={
            name: SplitCoverage(**{**dict(found), "mismatches": len(found.mismatches)})
            for name, found in covered.items()
        },
        patterns=len(known),
        pattern_overlap=float(np.mean([pattern in known for pattern in patterns.test])),
        effects=rule_effects(study, study.benches.test, rules, study.fit(rules))
        if study.benches
        else [],
        held_out=induced.held_out,
    )


def _held_out(study: Study, settings: Settings, snapped: Splits[Assignment]) -> HeldOut | None:
    """A lookup table of patterns would pass the test split, but it would fail this."""
    patterns = study.splits.map(lambda parsed: parsed.patterns(study.hidden))
    ordered = sorted(
        set(patterns.train), key=lambda pattern: shuffled_key((str(study.seed), *pattern))
    )
    kept = set(ordered[round(_HELD_OUT_SHARE * len(ordered)) :])
    train_rows = [row for row, pattern in enumerate(patterns.train) if pattern in kept]
    test_rows = [row for row, pattern in enumerate(patterns.test) if pattern not in kept]
    if not test_rows:
        return None
    rules = search_rules(
        study.splits.train.take(train_rows),
        Assignment.of(snapped.train[row] for row in train_rows),
        study.task,
        study.hidden,
        max_rules=settings.max_rules,
        error_budget=settings.error_budget,
        seed=study.seed,
        effort=_EFFORT,
    )
    found = coverage(
        rules,
        study.splits.test.take(test_rows),
        Assignment.of(snapped.test[row] for row in test_rows),
    )
    return HeldOut(
        patterns=len({patterns.test[row] for row in test_rows}),
        inputs=found.inputs,
        rules=found.rules,
        exact_match=found.exact_match,
    )
