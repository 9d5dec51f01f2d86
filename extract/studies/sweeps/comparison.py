"""Gather the runs of a sweep: their figures, the spread of each, and what their rules share."""

from __future__ import annotations

import statistics
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations, islice
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from ...data.corpus import Assignment
from ...data.inputs import read_stored
from ...runs.analysis import Run
from ...runs.features.parsed import Parsed, parse
from ...runs.report import opening
from ...runs.role.induction.candidates import candidates, distinct
from ...runs.schemes.diff import compare
from ...runs.schemes.english import say
from ...runs.schemes.formula import Factor
from ...runs.schemes.portraits import portraits
from ...runs.stages.fitted import FITTED_RULES
from ...runs.stages.role_rules import ROLE_RULES
from ...runs.stored.summary import Summary
from ...support.arrays import Ints, joint_codes
from ...support.errors import RoleRulesError
from .plan import Cell
from .results import Agreement, CellResult, Comparison, Recurrence, Spread, Sweep, WordGroup

_MAX_COMPARED = 40  # Every pair of so many runs.
_SHARED = 0.99  # A run makes a distinction if its roles tell so much of it.
_LEAST_OPEN = 0.005  # A test that the word alone decides for all but this share is no distinction.
_SHOWN_TESTS = 12


def compare_cells(cells: Sequence[Cell], folder: Path, failures: Mapping[str, str]) -> Sweep:
    results = [
        CellResult(name=c.name, labels=c.labels, failure=failures.get(c.name)) for c in cells
    ]
    sweep, runs = Sweep(cells=results, spreads=[], comparisons=[], notes=[]), {}
    for result in (result for result in sweep.cells if result.failure is None):
        try:
            runs[result.name] = run = Run(folder / result.name)
        except RoleRulesError as error:
            result.failure = f"{error}. Do the workers share this disk?"
            continue
        audit = run.summary.audit
        result.verdict, result.figures = audit.verdict, _figures(run.summary)
        result.formula = run.summary.fitted_rules.formula
        result.measure = audit.substitution.measure if audit.substitution else None
    sweep.spreads, sweep.recurrences = list(_spreads(sweep.cells)), recurrences(runs.values())
    for name, run in islice(runs.items(), 1):
        sweep.network = f"The first run is {name}. {opening.network(run.summary.data)}"
        sweep.example = run.summary.fitted_rules.example
    note = sweep.notes.append
    if len(runs) > _MAX_COMPARED:
        note(f"Rules are compared among the first {_MAX_COMPARED} runs only.")
    if len({result.measure for result in sweep.cells if result.verdict}) > 1:
        note("Some runs score accuracy and others agreement or nothing; the means mix them.")
    if any(run.task.hosting for run in runs.values()):
        note("Runs with a state for each word are compared by their factors only.")
    for name in (FITTED_RULES, ROLE_RULES):
        having = [(n, r) for n, r in runs.items() if name in r.rules_files and not r.task.hosting]
        try:
            if len(having) > 1:
                sweep.comparisons.append(_comparison(name, dict(having[:_MAX_COMPARED])))
        except RoleRulesError as error:
            note(f"The runs' {name} cannot be compared on the same inputs: {error}")
    return sweep


def _figures(summary: Summary) -> dict[str, float]:
    described, fitted = summary.role_rules, summary.fitted_rules
    figures = {
        "network accuracy": summary.data.own_accuracy,
        f"{ROLE_RULES} rules": described.rules if described else None,
        f"{ROLE_RULES} exact match": described.exact_match if described else None,
        f"{FITTED_RULES} rules": fitted.rules,
        f"{FITTED_RULES} factors": len(fitted.factors),
        f"{FITTED_RULES} lowest surgery": summary.audit.lowest_surgery,
    }
    for row in summary.comparison:
        figures.update({f"{row.name} R²": row.r2, f"{row.name} substitution": row.substitution})
    if summary.audit.substitution is not None:
        figures[f"{FITTED_RULES} agreement"] = summary.audit.substitution.agreement.value
    return {name: value for name, value in figures.items() if value is not None}


def _spreads(results: Sequence[CellResult]) -> Iterator[Spread]:
    groups: dict[str, list[CellResult]] = {"all": list(results)}
    for result in results if len(results[0].labels) > 1 else ():
        for axis, label in result.labels.items():
            groups.setdefault(f"{axis} = {label}", []).append(result)
    for group, members in groups.items():
        for figure in dict.fromkeys(name for member in members for name in member.figures):
            values = [member.figures[figure] for member in members if figure in member.figures]
            yield Spread(
                group=group,
                figure=figure,
                runs=len(values),
                mean=statistics.fmean(values),
                deviation=statistics.stdev(values) if len(values) > 1 else None,
                least=min(values),
                most=max(values),
            )


def recurrences(runs: Collection[Run]) -> list[Recurrence]:
    """In how many runs each factor recurs, the commonest first, each followed by its merges."""
    by_feature: dict[str, list[Factor]] = {}
    for run in runs:
        formula = run.summary.fitted_rules.rule_list(run.task).formula
        for factor in formula.factors if formula else ():
            by_feature.setdefault(factor.feature, []).append(factor)
    found = []
    for name, factors in sorted(by_feature.items(), key=lambda item: -len(item[1])):
        found.append(Recurrence(factor=name, runs=len(factors), among=len(runs)))
        merges = {frozenset(v): v for f in factors for _, v in f.groups if len(v) > 1}.values()
        counts = {v: sum(len(set(map(f.label, v))) == 1 for f in factors) for v in merges}
        found += [
            Recurrence(factor=name, values=list(values), runs=count, among=len(factors))
            for values, count in sorted(counts.items(), key=lambda item: -item[1])
        ]
    return found


def _comparison(name: str, runs: Mapping[str, Run]) -> Comparison:
    """Of the rules as each run saved them."""
    first = next(iter(runs.values()))
    corpus = read_stored(first.path / "test.txt")
    parsed = parse(first.task, corpus)
    roles = {}
    for cell, run in runs.items():
        record = run.summary.fitted_rules if name == FITTED_RULES else run.summary.role_rules
        assert record is not None
        roles[cell] = record.rule_list(run.task).assign(corpus)
    agreements = []
    for a, b in combinations(roles, 2):
        found = compare(parsed, roles[a], roles[b])
        alike = {"words": found.word_agreement, "inputs": found.input_agreement}
        rand = adjusted_rand_score(roles[a].codes, roles[b].codes)
        agreements.append(Agreement(first=a, second=b, adjusted_rand=rand, **alike))
    kinds = common_kinds(list(roles.values()))
    assignment = Assignment(tuple(map(str, range(kinds.max() + 1))), kinds, parsed.offsets)
    named = portraits(parsed, assignment, first.summary.data.hidden)
    named.sort(key=lambda kind: -kind.share)
    return Comparison(
        rules=name,
        inputs=len(parsed),
        agreements=agreements,
        kinds=[WordGroup(description=k.name, share=k.share) for k in named if k.is_exact],
        other_kinds=[kind.share for kind in named if not kind.is_exact],
        shared_tests=_shared_tests(parsed, first, list(roles.values())),
    )


def common_kinds(schemes: Sequence[Assignment]) -> Ints:
    """The finest division of the words that every scheme refines."""
    starts = np.cumsum([0, *(len(scheme.roles) for scheme in schemes)])
    others = np.concatenate([s.codes + start for s, start in zip(schemes, starts, strict=False)])
    firsts = np.tile(schemes[0].codes, len(schemes))
    links = sparse.coo_array((np.ones(len(others)), (firsts, others)), (starts[-1], starts[-1]))
    component = sparse.csgraph.connected_components(links, directed=False)[1]
    return np.unique(component[schemes[0].codes], return_inverse=True)[1]


def _shared_tests(parsed: Parsed, run: Run, schemes: Sequence[Assignment]) -> list[str]:
    """Tests whose outcome every run's bindings give away, though the word alone does not.

    A binding is a word with its role, so roles need not repeat what the word already says.
    """
    found = candidates(parsed, run.task, run.summary.data.hidden)
    found = [c for c in found if c.test.operator in ("=", "<=")]
    found, passes = distinct(found, parsed, np.arange(parsed.word_count))
    bindings = [joint_codes(parsed.words.codes, scheme.codes) for scheme in schemes]

    def undecided(groups: Ints, passed: Ints) -> float:
        """The words whose outcome is not the commoner one of their group."""
        inside = np.bincount(groups, passed)
        return float(np.minimum(inside, np.bincount(groups) - inside).sum())

    shared = []
    for candidate, passed in zip(found, passes, strict=True):
        by_word = undecided(parsed.words.codes, passed)
        is_open, allowed = by_word >= _LEAST_OPEN * parsed.word_count, (1 - _SHARED) * by_word
        if is_open and all(undecided(groups, passed) <= allowed for groups in bindings):
            shared.append(say(candidate.test))
    return shared[:_SHOWN_TESTS]
