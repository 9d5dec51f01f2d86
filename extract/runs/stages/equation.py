"""Find the smallest factors that keep the rules' fit, and write the equation in each form."""

from dataclasses import replace
from typing import cast

import numpy as np
from pydantic import BaseModel

from ..causal.study import FitScores, Study
from ..causal.trials import Trials
from ..fit.bindings import AssignedStates, Bindings
from ..fit.compact import CompactFactors, smallest_factors
from ..fit.equation import Equation
from ..fit.fit import Fit
from ..fit.lexicon import UNKNOWN
from ..fit.role_map import RoleMap, role_map
from ..fit.table import PairTable
from ..schemes.rule_list import RuleList
from ..stage import Job, Stage
from . import fitted

WEIGHTS = "encoder.safetensors"
R2_TOLERANCE = 0.005  # The validation R² that smaller factors may lose.
CLOSE_R2_TOLERANCE = 0.001  # Used when trials are few. It is the last digit of R² that is printed.
CAUSAL_TOLERANCE = 0.003  # The share of validation trials that smaller factors may lose.
_EXAMPLE_WORDS = 4  # The input that is written out has about this many words.


class EquationRecord(BaseModel):
    """The equation's sizes and test figures, with one input written out."""

    low_rank: bool  # Then each filler also has a vector of full width, and each role a gain.
    filler_size: int
    role_size: int
    fillers: int
    roles: int
    parameters: int
    table_parameters: int  # Of the fit that has one free vector for each pair.
    figures: FitScores
    example: str
    role_map: RoleMap
    # Whether validation trials helped R² to choose the sizes. None where no sizes were sought.
    by_decoder: bool | None = None
    r2_tolerance: float = R2_TOLERANCE


STAGE = Stage("equation", EquationRecord, revision=8, after=(fitted.STAGE,))


def _seeks_sizes(study: Study) -> bool:
    """Tell whether to look for smaller factors. With a decoder, that needs validation trials."""
    return study.test_suite is None or bool(study.tuning)


def _are_few(trials: Trials) -> bool:
    """Tell whether the trials are so few that one more failure exceeds CAUSAL_TOLERANCE."""
    return bool(CAUSAL_TOLERANCE * trials.is_scored.sum() < 1)


def _r2_tolerance(study: Study) -> float:
    """Return the R² that may be lost, which is less if trials are too few to show a small loss."""
    return CLOSE_R2_TOLERANCE if any(map(_are_few, study.tuning.values())) else R2_TOLERANCE


def _does_as_well(trials: Trials, compact: Fit, full: Fit) -> bool:
    """Tell whether the compact fit fails about as few of the trials as the full one."""
    fails, full_fails = (trials.fails(fit)[trials.is_scored] for fit in (compact, full))
    if _are_few(trials):  # Allow no new failure, since a lucky success could offset a real loss.
        return not (fails & ~full_fails).any()
    return bool(fails.sum() - full_fails.sum() <= CAUSAL_TOLERANCE * len(fails))


def compact_equation(study: Study, rules: RuleList) -> Equation:
    """Make the equation of the full fit, or of smaller factors that do as well in validation."""
    splits = study.data.splits
    full = study.scheme_fitter.fit(rules)
    factors = cast("CompactFactors | PairTable", full.bindings)
    least_r2 = full.r_squared(splits.validation) - _r2_tolerance(study)

    def keeps_fit(bindings: Bindings) -> bool:
        compact = Fit(rules, bindings)
        return compact.r_squared(splits.validation) >= least_r2 and all(
            _does_as_well(trials, compact, full) for trials in study.tuning.values()
        )

    # A low-rank fit is compact already.
    if isinstance(factors, PairTable) and _seeks_sizes(study):
        factors = smallest_factors(AssignedStates(splits.train, rules), factors, keeps_fit)
    layers = study.network.layers if study.network else 1
    return Equation(replace(rules, task=study.data.task), factors, study.data.parse, layers)


@STAGE.stored
def write(job: Job, rules: RuleList) -> EquationRecord:
    return written(job, rules)


def written(job: Job, rules: RuleList, prefix: str = "") -> EquationRecord:
    """Write the equation's files, whose names start with `prefix`, and record its test figures."""
    job.progress.begin("Fitting the equation")
    equation = compact_equation(job.study, rules)
    job.folder.write(f"{prefix}encoder.py", equation.python())
    job.folder.write(prefix + WEIGHTS, equation.weights())
    job.folder.write(f"{prefix}equation.tex", equation.latex())
    job.folder.write(f"{prefix}equation.sympy.txt", f"{equation.sympy()}\n")

    study = job.study
    factors = equation.factors
    train = study.data.splits.train
    full = study.scheme_fitter.fit(rules)
    if isinstance(factors, PairTable):  # In effect, its fillers and roles are one-hot vectors.
        fit = full
        filler_size = fillers = len({filler for filler, _ in factors.pairs})
        role_size = roles = len({role for _, role in factors.pairs})
        table_parameters = factors.parameters
    else:
        fit = Fit(rules, factors)
        fillers = len(set(factors.fillers) - {UNKNOWN})
        roles = len(set(factors.roles) - {UNKNOWN})
        filler_size, role_size = factors.sizes
        table_parameters = (len(factors.seen) + 1) * len(factors.W)
        if isinstance(full.bindings, PairTable):  # It counts a pair once for each kind of token.
            table_parameters = full.bindings.parameters
    low_rank = study.scheme_fitter.bag is not None
    return EquationRecord(
        low_rank=low_rank,
        filler_size=filler_size,
        role_size=role_size,
        fillers=fillers,
        roles=roles,
        parameters=factors.parameters,
        table_parameters=table_parameters,
        figures=study.scores(fit, "test"),
        role_map=role_map(full, train),
        by_decoder=bool(study.tuning) if _seeks_sizes(study) and not low_rank else None,
        r2_tolerance=_r2_tolerance(study),
        example=equation.expanded(
            train.inputs[int(np.abs(train.lengths - _EXAMPLE_WORDS).argmin())]
        ),
    )
