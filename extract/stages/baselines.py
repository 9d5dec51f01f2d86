"""The hand-made rows of Table 1."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ..corpus.corpus import Assignment
from ..progress import Progress
from ..rules.growth import Split
from ..rules.language import Rule
from ..runs.summary import Baselines, SchemeRow
from ..study import Study
from ..syntax.parsed import Parsed
from ..tpr.fit import TooManyPairsError
from ..tpr.schemes import TOP_LEVEL_SLOT, RoleScheme, Scheme


def score_baselines(
    study: Study, user_schemes: Mapping[str, RoleScheme], size: int, progress: Progress
) -> Baselines:
    """`size` is the number of roles that the top-level slots are split into at random."""
    progress.begin("Fitting the hand-made schemes")
    fitted = dict(study.baselines)
    schemes = {**study.schemes, **user_schemes}
    if TOP_LEVEL_SLOT in fitted:
        schemes[f"{TOP_LEVEL_SLOT}, split at random"] = _split_at_random(
            study, schemes[TOP_LEVEL_SLOT], size
        )
    rows, too_large = [], []
    for name, scheme in schemes.items():
        try:
            approximation = (
                fitted[name] if name in fitted and name not in user_schemes else study.fit(scheme)
            )
        except TooManyPairsError:
            too_large.append(name)
            continue
        rows.append(SchemeRow(name=name, **dict(study.figures(approximation, "test"))))
    return Baselines(rows=rows, too_large=too_large)


def _split_at_random(study: Study, scheme: RoleScheme, size: int) -> RoleScheme:
    """Shows how much of a gain over the scheme comes from merely having more roles."""
    grower = study.grower
    start = scheme.assign(grower.parsed)
    splits: Sequence[Split] = list(grower.at_random(size, start.codes))
    numbers = {role: code for code, role in enumerate(start.roles)}
    count = len(numbers) + len(splits)

    def assign(parsed: Parsed) -> Assignment:
        roles = scheme.assign(parsed)
        codes = np.array([numbers.get(role, count) for role in roles.roles])[roles.codes]
        for new, split in enumerate(splits, start=len(numbers)):
            codes[(codes == split.role) & Rule("", split.tests).matches(parsed)] = new
        return Assignment(tuple(map(str, range(count + 1))), codes, parsed.offsets)

    return Scheme(assign)
