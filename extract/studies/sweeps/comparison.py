"""Gather the runs of a sweep: their figures, the spread of each, and what their rules share."""

import statistics
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from ...data.corpus import Assignment
from ...data.inputs import read_stored
from ...runs.features.parsed import Parsed, parse
from ...runs.opened import Run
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

_MAX_COMPARED = 40  # Every pair of runs is compared, so the time grows with the square of this.
_SETTLED = 0.99  # Roles decide a test if they remove this share of the errors of the word alone.
_LEAST_OPEN = 0.005  # A test is skipped if the word alone predicts it for all but this share.
_SHOWN_TESTS = 12


def compare_cells(cells: Sequence[Cell], folder: Path, failures: Mapping[str, str]) -> Sweep:
    """Read the cells' runs from `folder` and compare them. `failures` has each failure's cause."""
    sweep = Sweep(cells=[], spreads=[], comparisons=[], notes=[])
    runs: dict[str, Run] = {}
    for cell in cells:
        result = CellResult(name=cell.name, labels=cell.labels, failure=failures.get(cell.name))
        sweep.cells.append(result)
        if result.failure is not None:
            continue
        try:
            runs[cell.name] = run = Run(folder / cell.name)
        except RoleRulesError as error:
            result.failure = f"{error}. Do the workers share this disk?"
            continue
        audit = run.summary.audit
        result.verdict = audit.verdict
        result.figures = _figures(run.summary)
        result.formula = run.summary.fitted_rules.formula
        result.measure = audit.substitution.measure if audit.substitution else None
    sweep.spreads = list(_spreads(sweep.cells))
    sweep.recurrences = recurrences(runs.values())
    if runs:
        name, first = next(iter(runs.items()))
        sweep.network = f"The first run is {name}. {opening.network(first.summary.data)}"
        sweep.example = first.summary.fitted_rules.example
    note = sweep.notes.append
    if len(runs) > _MAX_COMPARED:
        note(f"Rules are compared among the first {_MAX_COMPARED} runs only.")
    if len({result.measure for result in sweep.cells if result.verdict}) > 1:
        note("Some runs score accuracy and others agreement or nothing; the means mix them.")
    if any(run.task.hosting for run in runs.values()):
        note("Runs with a state for each word are compared by their factors only.")
    one_state = {name: run for name, run in runs.items() if not run.task.hosting}
    for file in (FITTED_RULES, ROLE_RULES):
        comparable = [(name, run) for name, run in one_state.items() if file in run.rules_files]
        try:
            if len(comparable) > 1:
                sweep.comparisons.append(_compare_rules(file, dict(comparable[:_MAX_COMPARED])))
        except RoleRulesError as error:
            note(f"The runs' {file} cannot be compared on the same inputs: {error}")
    return sweep


def _figures(summary: Summary) -> dict[str, float]:
    described = summary.role_rules
    fitted = summary.fitted_rules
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
    """Summarise each figure over all cells and, if there are several axes, by each axis's value."""
    groups: dict[str, list[CellResult]] = {"all": list(results)}
    if len(results[0].labels) > 1:
        for result in results:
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
    """Count the runs that have each factor, the commonest first, each followed by its merges."""
    by_feature: dict[str, list[Factor]] = {}
    for run in runs:
        formula = run.summary.fitted_rules.rule_list(run.task).formula
        for factor in formula.factors if formula else ():
            by_feature.setdefault(factor.feature, []).append(factor)
    rows = []
    for name, factors in sorted(by_feature.items(), key=lambda item: -len(item[1])):
        rows.append(Recurrence(factor=name, runs=len(factors), among=len(runs)))
        rows += sorted(_merges(name, factors), key=lambda merge: -merge.runs)
    return rows


def _merges(feature: str, factors: Sequence[Factor]) -> Iterator[Recurrence]:
    """For each group of values in some run's factor, count the factors that give them one label."""
    groups = [values for factor in factors for _, values in factor.groups if len(values) > 1]
    for values in {frozenset(values): values for values in groups}.values():  # Each set once.
        merging = [factor for factor in factors if len(set(map(factor.label, values))) == 1]
        yield Recurrence(factor=feature, values=list(values), runs=len(merging), among=len(factors))


def _compare_rules(file: str, runs: Mapping[str, Run]) -> Comparison:
    """Compare the roles that a rules file, as each run saved it, gives the same test inputs."""
    first = next(iter(runs.values()))
    corpus = read_stored(first.path / "test.txt")
    parsed = parse(first.task, corpus)
    roles = {}
    for cell, run in runs.items():
        record = run.summary.fitted_rules if file == FITTED_RULES else run.summary.role_rules
        assert record is not None
        roles[cell] = record.rule_list(run.task).assign(corpus)
    agreements = []
    for a, b in combinations(roles, 2):
        difference = compare(parsed, roles[a], roles[b])
        alike = {"words": difference.word_agreement, "inputs": difference.input_agreement}
        rand = adjusted_rand_score(roles[a].codes, roles[b].codes)
        agreements.append(Agreement(first=a, second=b, adjusted_rand=rand, **alike))
    kinds = common_kinds(list(roles.values()))
    assignment = Assignment(tuple(map(str, range(kinds.max() + 1))), kinds, parsed.offsets)
    named = portraits(parsed, assignment, first.summary.data.hidden)
    named.sort(key=lambda kind: -kind.share)
    return Comparison(
        rules=file,
        inputs=len(parsed),
        agreements=agreements,
        kinds=[WordGroup(description=k.name, share=k.share) for k in named if k.is_exact],
        other_kinds=[kind.share for kind in named if not kind.is_exact],
        shared_tests=_shared_tests(parsed, first, list(roles.values())),
    )


def common_kinds(schemes: Sequence[Assignment]) -> Ints:
    """[words]: each word's kind. Kinds are the smallest groups that split no role of any scheme."""
    # Every role is a node, and a word links its role in the first scheme to those in the others.
    starts = np.cumsum([0, *(len(scheme.roles) for scheme in schemes)])
    others = np.concatenate([s.codes + start for s, start in zip(schemes, starts, strict=False)])
    firsts = np.tile(schemes[0].codes, len(schemes))
    links = sparse.coo_array((np.ones(len(others)), (firsts, others)), (starts[-1], starts[-1]))
    _, component = sparse.csgraph.connected_components(links, directed=False)
    return np.unique(component[schemes[0].codes], return_inverse=True)[1]


def _shared_tests(parsed: Parsed, run: Run, schemes: Sequence[Assignment]) -> list[str]:
    """List the tests that a word and its role predict in every run, but the word alone does not."""
    tests = candidates(parsed, run.summary.data.hidden)
    tests = [candidate for candidate in tests if candidate.test.operator in ("=", "<=")]
    tests, passes = distinct(tests, parsed, np.arange(parsed.word_count))
    bindings = [joint_codes(parsed.words.codes, scheme.codes) for scheme in schemes]

    def mispredicted(groups: Ints, passed: Ints) -> float:
        """Count the words whose result in the test differs from the majority of their group."""
        inside = np.bincount(groups, passed)
        return float(np.minimum(inside, np.bincount(groups) - inside).sum())

    shared = []
    for candidate, passed in zip(tests, passes, strict=True):
        by_word = mispredicted(parsed.words.codes, passed)
        is_open = by_word >= _LEAST_OPEN * parsed.word_count
        allowed = (1 - _SETTLED) * by_word
        if is_open and all(mispredicted(groups, passed) <= allowed for groups in bindings):
            shared.append(say(candidate.test))
    return shared[:_SHOWN_TESTS]
