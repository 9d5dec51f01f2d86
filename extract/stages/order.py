"""Do the fitted rules explain more than any account that is blind to word order?"""

from __future__ import annotations

from itertools import islice

import numpy as np

from ..arrays import Floats
from ..progress import Progress
from ..rules.growth import rules_of
from ..rules.language import RuleList
from ..runs.summary import Gain, OrderRecord, SchemeRow
from ..study import Study
from ..syntax.parsed import TAG
from ..tpr.fit import Approximation
from ..tpr.schemes import BAG, BY_LENGTH
from ..wording import counted, percent

_BLIND_FEATURES = ("word", "class", TAG, "length")
_RESAMPLES = 1000
LITTLE = 0.05


def compare_with_bags(study: Study, rules: RuleList, progress: Progress) -> OrderRecord:
    """Roles can also beat a bag of words by averaging it, or by giving common words more room.

    So the rules must beat those accounts too. With a decoder, the audit is the better test.
    """
    if study.benches is not None:
        return OrderRecord()
    progress.begin("Fitting rules that are blind to order")
    grower = study.grower_for(content=True, features=_BLIND_FEATURES)
    splits = list(islice(grower.by_fit(0.0), len(rules) - 1))
    fits = {
        BAG: study.baselines[BAG],
        "Length": study.fit(BY_LENGTH),
        "Order-blind rules": study.fit(rules_of(splits, study.task)),
    }
    own = _errors(study, study.fit(rules))
    gains = [_gain(name, own, _errors(study, fit)) for name, fit in fits.items()]
    return OrderRecord(
        rows=[
            SchemeRow(name=name, **dict(study.figures(fit, "test")))
            for name, fit in fits.items()
            if name != BAG
        ],
        gains=gains,
        statement=_statement(min(gains, key=lambda gain: gain.low), len(rules)),
    )


def _errors(study: Study, fit: Approximation) -> Floats:
    """Each test input's squared error. Rounding error sets a floor, since it is no evidence."""
    test = study.splits.test
    floor = 1e-6 * float(test.encodings.var(axis=0).sum())
    errors: Floats = np.square(test.encodings - fit.encode(test), dtype=np.float64).sum(axis=1)
    return errors + (floor or 1e-30)


def _gain(name: str, own: Floats, other: Floats) -> Gain:
    random = np.random.default_rng(0)
    resamples = (random.integers(len(own), size=len(own)) for _ in range(_RESAMPLES))
    low, high = np.quantile([1 - own[r].sum() / other[r].sum() for r in resamples], [0.025, 0.975])
    return Gain(over=name, value=1 - own.sum() / other.sum(), low=low, high=high)


def _statement(gain: Gain, rules: int) -> str:
    finding = "There is structure beyond bag-of-words"
    if gain.low <= 0:
        finding = "No evidence of structure beyond bag-of-words"
    elif gain.low < LITTLE:
        finding = "There is little structure beyond bag-of-words"
    return (
        f"{finding}: the fitted list ({counted(rules, 'rule')}) removes {percent(gain.value)} "
        f"[{percent(gain.low)}, {percent(gain.high)}] of the error that is left by its closest "
        f"rival among the schemes that ignore word order ({gain.over})."
    )
