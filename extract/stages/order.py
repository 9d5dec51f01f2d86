"""Does some scheme that knows the order of words explain more than any that does not?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import islice

import numpy as np

from ..arrays import Floats
from ..audit.verdict import MIN_TRIALS
from ..corpus.corpus import Corpus
from ..progress import Progress
from ..rules.growth import rules_of
from ..rules.language import RuleList
from ..runs.summary import FITTED_ROW, Gain, OrderRecord, SchemeRow
from ..study import Study
from ..syntax.parsed import TAG, Parsed
from ..tasks.registry import NO_GRAMMAR, load_task
from ..tpr.fit import Approximation
from ..tpr.schemes import BAG, BY_LENGTH
from ..wording import percent

_BLIND_FEATURES = ("word", "class", TAG, "length")
_RESAMPLES = 1000
_MAX_RIVAL_RULES = 32
LITTLE = 0.05


def compare_with_bags(study: Study, rules: RuleList, progress: Progress) -> OrderRecord:
    """Roles can beat a bag of words without order: by averaging it, by giving common words more
    room, or by telling a word what else is in the bag. So the rules must beat those accounts too.

    With a decoder, the audit is the better test.
    """
    if study.benches is not None:
        return OrderRecord()
    progress.begin("Fitting rules that are blind to order")
    # The search can miss what a hand-made scheme has, and that would be no lack of evidence.
    ordered = {FITTED_ROW: study.fit(rules), **study.baselines}
    del ordered[BAG]
    figures = {name: study.figures(fit, "validation") for name, fit in ordered.items()}
    best = max(figures, key=lambda name: figures[name].r2)
    size = max(len(rules), min(figures[best].roles, _MAX_RIVAL_RULES))

    def blind_rules(other: Study, features: Collection[str] | None) -> tuple[Study, Approximation]:
        grower = other.grower_for(content=True, features=features)
        splits = list(islice(grower.by_fit(0.0), size - 1))
        sizes = sorted({len(splits), len(splits) // 2, len(splits) // 4})
        fits = (other.fit(rules_of(splits[:kept], other.task)) for kept in sizes)
        return other, max(fits, key=lambda fit: other.figures(fit, "validation").r2)

    rivals = {
        BAG: (study, study.baselines[BAG]),
        "Length": (study, study.fit(BY_LENGTH)),
        "Order-blind rules": blind_rules(study, _BLIND_FEATURES),
        "Rules on sorted words": blind_rules(_with_sorted_words(study), None),
    }
    own = _errors(study, ordered[best])
    gains = [_gain(name, own, _errors(*rival)) for name, rival in rivals.items()]
    statement = _statement(min(gains, key=lambda gain: gain.low), best)
    if len(set(study.splits.test.inputs)) < MIN_TRIALS:
        gains, statement = [], f"Under {MIN_TRIALS} test inputs are too few to test for structure."
    rows = [
        SchemeRow(name=name, **dict(other.figures(fit, "test")))
        for name, (other, fit) in rivals.items()
        if name != BAG
    ]
    return OrderRecord(rows=rows, scheme=best, gains=gains, statement=statement)


def _with_sorted_words(study: Study) -> Study:
    """The same encodings, with each input's words in the order of their frequency."""
    uses = Counter(word for words in study.splits.train.inputs for word in words)
    task = load_task(NO_GRAMMAR)

    def in_order(parsed: Parsed) -> Parsed:
        inputs = [tuple(sorted(words, key=lambda w: (-uses[w], w))) for words in parsed.inputs]
        return task.parse(Corpus(inputs, encodings=parsed.encodings))

    return replace(study, task=task, splits=study.splits.map(in_order), hidden=())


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


def _statement(gain: Gain, scheme: str) -> str:
    finding = "There is structure beyond bag-of-words"
    if gain.low <= 0:
        finding = "No evidence of structure beyond bag-of-words"
    elif gain.low < LITTLE:
        finding = "There is little structure beyond bag-of-words"
    return (
        f"{finding}: the best fitted or hand-made scheme that knows word order ({scheme}) "
        f"removes {percent(gain.value)} [{percent(gain.low)}, {percent(gain.high)}] of the error "
        f"that is left by its closest rival among those that do not ({gain.over})."
    )
