"""Describe ROLE's snapped roles by rules, and measure their coverage."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from ..audit.failures import rule_effects
from ..audit.results import RuleEffect
from ..corpus.corpus import Assignment
from ..corpus.roles import read_roles
from ..corpus.splits import Splits, shuffled_key
from ..corpus.word_vectors import WordVectors
from ..rules.describe import role_names
from ..rules.induce import Quality, quality_of, search_rules
from ..rules.language import Rule
from ..rules.precedence import in_reading_order
from ..rules.rule_list import RuleList
from ..rules.verify import RuleUse, coverage
from ..rules.writing import format_rules
from ..runs.settings import Settings
from ..support.progress import Progress
from ..support.second_process import SecondProcess
from ..support.threads import torch_threads, with_one_blas_thread
from ..syntax.parsed import Parsed
from ..tasks.dataset import Dataset, PortableDataset
from ..tpr.approximator import Approximator
from . import role
from .audit import stored_replay
from .base.saved_rules import RulesRecord, save_rules
from .base.stage import Job, Stage
from .role import Trained, snapped_file, train_roles

ROLE_RULES = "role.rules"
MISMATCHES = "mismatches.jsonl"
SLOW_IMPORTS = (__name__, "torch._dynamo", "sklearn.tree")  # For the second process to start on.
_HELD_OUT_SHARE = 0.2
_EFFORT = 0.25


class SplitCoverage(BaseModel):
    inputs: int
    exact_match: float
    word_match: float
    mismatches: int
    by_rule: list[RuleUse]


class HeldOut(BaseModel):
    """A second list, induced without some patterns, scored on the test inputs that have them."""

    patterns: int
    inputs: int
    rules: int
    exact_match: float


class RoleRulesRecord(RulesRecord):
    exact_match: float
    word_match: float
    quality: Quality
    coverage: dict[str, SplitCoverage]
    patterns: int
    pattern_overlap: float  # The share of test inputs whose pattern is also in training.
    held_out: HeldOut | None
    effects: list[RuleEffect]


class Induced(NamedTuple):
    rules: tuple[Rule, ...]
    quality: Quality
    held_out: HeldOut | None


STAGE = Stage(
    "role_rules", RoleRulesRecord, revision=3, after=(role.STAGE,), settings=("error_budget",)
)


@contextmanager
def searching_ahead(
    job: Job, process: SecondProcess | None
) -> Iterator[Callable[[], tuple[Trained | None, Induced | None]]]:
    """Have the process train ROLE and induce its rules. Gives a function that waits for both."""
    is_wanted = not role.why_not(job.settings, job.study.data)
    if process is None or not is_wanted or job.folder.is_done(role.STAGE.name):
        yield lambda: (None, None)
        return
    data, vectors = PortableDataset(job.study.data), job.study.word_vectors
    result = process.submit(_search, data, vectors, job.settings)

    def wait() -> tuple[Trained, Induced]:
        job.progress.begin("Training ROLE and inducing its rules, on the second core")
        return result()

    with torch_threads(lambda now: now - 1):
        yield wait


@with_one_blas_thread
def _search(
    portable: PortableDataset, vectors: WordVectors | None, settings: Settings
) -> tuple[Trained, Induced]:
    data, silent = portable.opened(), Progress()
    with torch_threads(lambda _: 1):
        trained = train_roles(Approximator(data, vectors), settings, silent)
    return trained, _induce(data, settings, trained.snapped, silent)


def _induce(
    data: Dataset, settings: Settings, snapped: Splits[Assignment], progress: Progress
) -> Induced:
    progress.begin("Inducing rules for ROLE's roles")
    train, limit, budget = data.splits.train, settings.max_rules, settings.error_budget
    rules = _search_rules(train, snapped.train, data, settings)
    quality = quality_of(rules, train, snapped.train, limit, budget)
    progress.begin("Inducing again, without some patterns")
    return Induced(rules.rules, quality, _held_out(data, settings, snapped))


def _search_rules(parsed: Parsed, roles: Assignment, data: Dataset, settings: Settings) -> RuleList:
    return search_rules(
        parsed,
        roles,
        data.task,
        data.hidden,
        max_rules=settings.max_rules,
        error_budget=settings.error_budget,
        seed=data.seed,
        effort=_EFFORT,
        style=settings.style,
    )


@STAGE.stored
def describe(job: Job, induced: Induced | None) -> RoleRulesRecord:
    """`induced` is the second process's work, if there was one."""
    study, data, folder = job.study, job.study.data, job.folder
    splits, suite = data.splits, study.scorer.test_suite
    snapped = Splits(
        *(read_roles(folder.path / snapped_file(n), part.corpus) for n, part in splits.items())
    )
    induced = induced or _induce(data, job.settings, snapped, job.progress)
    job.progress.begin("Verifying the saved rules")
    title = "These rules describe the roles that ROLE learned."
    ordered = in_reading_order(RuleList(induced.rules, data.task))
    names = role_names(data.everything, ordered.assign(data.everything), data.task, data.hidden)
    text = format_rules(ordered, title=title, hidden=data.hidden, names=names)
    rules, record = save_rules(study, folder, ROLE_RULES, text, names)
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
    patterns = splits.map(lambda parsed: parsed.patterns(data.hidden))
    known = set(patterns.train)
    replay = stored_replay(job, rules, "--rules", ROLE_RULES)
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
        effects=rule_effects(study.approximator.fit(rules), study.approximator, suite, replay)
        if suite
        else [],
        held_out=induced.held_out,
    )


def _held_out(data: Dataset, settings: Settings, snapped: Splits[Assignment]) -> HeldOut | None:
    """A lookup table of patterns would pass the test split, but it would fail this."""
    patterns = data.splits.map(lambda parsed: parsed.patterns(data.hidden))
    ordered = sorted(
        set(patterns.train), key=lambda pattern: shuffled_key((str(data.seed), *pattern))
    )
    kept = set(ordered[round(_HELD_OUT_SHARE * len(ordered)) :])
    train_rows = [row for row, pattern in enumerate(patterns.train) if pattern in kept]
    test_rows = [row for row, pattern in enumerate(patterns.test) if pattern not in kept]
    if not test_rows:
        return None
    roles = Assignment.of(snapped.train[row] for row in train_rows)
    rules = _search_rules(data.splits.train.take(train_rows), roles, data, settings)
    found = coverage(
        rules,
        data.splits.test.take(test_rows),
        Assignment.of(snapped.test[row] for row in test_rows),
    )
    return HeldOut(
        patterns=len({patterns.test[row] for row in test_rows}),
        inputs=found.inputs,
        rules=found.rules,
        exact_match=found.exact_match,
    )
