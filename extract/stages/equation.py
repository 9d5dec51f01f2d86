"""Find the smallest factors that keep the rules' fit, and write the equation in each form."""

from __future__ import annotations

import numpy as np

from ..progress import Progress
from ..rules.language import RuleList
from ..runs.folder import RunFolder
from ..runs.summary import EquationRecord
from ..study import Study
from ..tpr.equation import Equation
from ..tpr.factors import Factoriser, Factors
from ..tpr.fit import Approximation, r_squared
from ..tpr.lexicon import UNKNOWN
from ..tpr.low_rank import LowRankFit
from ..tpr.role_map import role_map

WEIGHTS = "encoder.safetensors"
R2_TOLERANCE = 0.005
CAUSAL_TOLERANCE = 0.003


def compact_equation(study: Study, rules: RuleList) -> Equation:
    """On validation data, the factors stay within the two tolerances of the full table."""
    train, validation = study.splits.train, study.splits.validation
    table = study.fit(rules)
    if isinstance(table.fit, LowRankFit):
        return Equation(rules, table.fit, study.parse)
    least_r2 = r_squared(validation.encodings, table.encode(validation)) - R2_TOLERANCE
    merits = study.merits(table)

    def keeps_fit(factors: Factors) -> bool:
        compact = Approximation(rules, factors.as_fit())
        return r_squared(validation.encodings, compact.encode(validation)) >= least_r2 and (
            study.benches is None
            or all(
                share >= merits[name] - CAUSAL_TOLERANCE
                for name, share in study.merits(compact).items()
            )
        )

    return Equation(
        rules,
        Factoriser(train, rules.assign(train), train.encodings).smallest(keeps_fit),
        study.parse,
    )


def write_equation(
    study: Study, rules: RuleList, folder: RunFolder, progress: Progress
) -> EquationRecord:
    progress.begin("Fitting the equation")
    equation = compact_equation(study, rules)
    folder.write("encoder.py", equation.python())
    folder.write(WEIGHTS, equation.weights())
    folder.write("equation.tex", equation.latex())
    folder.write("equation.sympy.txt", f"{equation.sympy()}\n")
    factors, test = equation.factors, study.splits.test
    return EquationRecord(
        low_rank=isinstance(factors, LowRankFit),
        filler_size=factors.sizes[0],
        role_size=factors.sizes[1],
        fillers=len(set(factors.fillers) - {UNKNOWN}),
        roles=len(set(factors.roles) - {UNKNOWN}),
        parameters=factors.parameters,
        table_parameters=(len(factors.seen) + 1) * len(factors.b),
        figures=study.figures(Approximation(rules, equation.fit), "test"),
        role_map=role_map(study.fit(rules), study.splits.train),
        example=equation.expanded(test.inputs[int(np.abs(test.lengths - 4).argmin())]),
    )
