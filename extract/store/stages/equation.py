"""Find the smallest factors that keep the rules' fit, and write the equation in each form."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from ...causal.scorer import FitScores
from ...fit.approximation import Approximation
from ...fit.equation import Equation
from ...fit.fit import Bindings
from ...fit.host_equation import HostEquation
from ...fit.host_table import HostTable
from ...fit.lexicon import UNKNOWN
from ...fit.role_map import RoleMap, role_map
from ...schemes.rule_list import RuleList
from . import fitted
from .base.stage import Job, Stage
from .base.study import Study

WEIGHTS = "encoder.safetensors"
R2_TOLERANCE = 0.005
CAUSAL_TOLERANCE = 0.003


class EquationRecord(BaseModel):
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


STAGE = Stage("equation", EquationRecord, revision=5, after=(fitted.STAGE,))


def compact_equation(study: Study, rules: RuleList) -> Equation:
    """On validation data, the factors stay within the two tolerances of the full fit."""
    scorer, validation = study.scorer, study.data.splits.validation
    full = study.approximator.fit(rules)
    if isinstance(full.bindings, HostTable):  # Its roles are too many to compress in good time.
        rules, layers = (
            replace(rules, task=study.data.task),
            study.network.layers if study.network else 1,
        )
        return HostEquation(rules, full.bindings, study.data.parse, layers)
    least_r2 = full.r_squared(validation) - R2_TOLERANCE
    least = {name: share - CAUSAL_TOLERANCE for name, share in scorer.causal_criteria(full).items()}

    def keeps_fit(bindings: Bindings) -> bool:
        compact = Approximation(rules, bindings)
        return compact.r_squared(validation) >= least_r2 and all(
            share >= least[name] for name, share in scorer.causal_criteria(compact).items()
        )

    return Equation(rules, study.approximator.compact(rules, keeps_fit), study.data.parse)


@STAGE.stored
def write(job: Job, rules: RuleList) -> EquationRecord:
    study, folder = job.study, job.folder
    job.progress.begin("Fitting the equation")
    equation = compact_equation(study, rules)
    folder.write("encoder.py", equation.python())
    folder.write(WEIGHTS, equation.weights())
    folder.write("equation.tex", equation.latex())
    folder.write("equation.sympy.txt", f"{equation.sympy()}\n")
    factors, train, full = equation.factors, study.data.splits.train, study.approximator.fit(rules)
    if isinstance(equation, HostEquation):
        fillers, roles = (len({pair[side] for pair in factors.pairs}) for side in (0, 1))
        fit, sizes, table_parameters = full, (fillers, roles), factors.parameters
    else:
        fillers, roles = (len(set(names) - {UNKNOWN}) for names in (factors.fillers, factors.roles))
        fit, sizes = Approximation(rules, factors), factors.sizes
        table_parameters = (len(factors.seen) + 1) * len(factors.b)
    return EquationRecord(
        low_rank=fit is not full and factors.has_word_term,
        filler_size=sizes[0],
        role_size=sizes[1],
        fillers=fillers,
        roles=roles,
        parameters=factors.parameters,
        table_parameters=table_parameters,
        figures=study.scorer.scores(fit, "test"),
        role_map=role_map(full, train),
        example=equation.expanded(train.inputs[int(np.abs(train.lengths - 4).argmin())]),
    )
