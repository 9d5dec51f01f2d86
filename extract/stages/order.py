"""Does some scheme that knows the order of words explain more than any that does not?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import islice

from pydantic import BaseModel

from ..audit.intervals import ratio
from ..audit.scorer import SchemeRow
from ..audit.verdict import MIN_TRIALS
from ..corpus.corpus import Corpus
from ..rules.growth import RuleGrower, rules_of
from ..rules.rule_list import RuleList
from ..support.arrays import Floats
from ..support.progress import Progress
from ..support.wording import percent
from ..syntax.parsed import TAG, Parsed
from ..tasks.dataset import Dataset
from ..tasks.registry import NO_GRAMMAR, load_task
from ..tpr.approximation import Approximation
from ..tpr.hand_made import BAG, BY_LENGTH
from . import fitted
from .base.stage import Job, Stage
from .base.study import Study
from .fitted import FITTED_RULES

_BLIND_FEATURES = ("word", "class", TAG, "length")
_MAX_RIVAL_RULES = 32
LITTLE = 0.05


class ErrorReduction(BaseModel):
    """The share of another scheme's test error that a scheme removes, with its interval."""

    over: str
    value: float
    low: float
    high: float


class OrderRecord(BaseModel):
    """The scheme that is best on validation data, against those that ignore word order.

    It is empty with a decoder, and where each word has a state.
    """

    scheme: str = ""
    rows: list[SchemeRow] = []
    gains: list[ErrorReduction] = []
    statement: str = ""


STAGE = Stage("order", OrderRecord, revision=3, after=(fitted.STAGE,))


@STAGE.stored
def compare(job: Job, rules: RuleList) -> OrderRecord:
    return compare_with_bags(job.study, rules, job.progress)


def compare_with_bags(study: Study, rules: RuleList, progress: Progress) -> OrderRecord:
    """Roles can beat a bag of words without order: by averaging it, by giving common words more
    room, or by telling a word what else is in the bag. So the rules must beat those accounts too.

    With a decoder, the audit is the better test.
    """
    if study.scorer.test_suite is not None or study.data.task.hosting is not None:
        return OrderRecord()
    progress.begin("Fitting rules that are blind to order")
    # The search can miss what a hand-made scheme has, and that would be no lack of evidence.
    ordered = {FITTED_RULES: study.approximator.fit(rules), **study.approximator.baselines}
    del ordered[BAG]
    scores = {name: study.scorer.scores(fit, "validation") for name, fit in ordered.items()}
    best = max(scores, key=lambda name: scores[name].r2)
    size = max(
        len(rules), min(max(scores[n].roles for n in (best, FITTED_RULES)), _MAX_RIVAL_RULES)
    )

    def blind_rules(other: Study, features: Collection[str] | None) -> tuple[Study, Approximation]:
        grower = RuleGrower(other.approximator, content=True, features=features)
        splits = list(islice(grower.by_fit(0.0), size - 1))
        sizes = sorted({len(splits), len(splits) // 2, len(splits) // 4})
        fits = (other.approximator.fit(rules_of(splits[:kept], other.data.task)) for kept in sizes)
        return other, max(fits, key=lambda fit: fit.r_squared(other.data.splits.validation))

    rivals = {
        BAG: (study, study.approximator.baselines[BAG]),
        "Length": (study, study.approximator.fit(BY_LENGTH)),
        "Order-blind rules": blind_rules(study, _BLIND_FEATURES),
        "Rules on sorted words": blind_rules(_with_sorted_words(study), None),
    }
    own = _errors(study, ordered[best])
    gains = [_error_reduction(name, own, _errors(*rival)) for name, rival in rivals.items()]
    statement = _statement(min(gains, key=lambda gain: gain.low), best)
    if len(set(study.data.splits.test.inputs)) < MIN_TRIALS:
        gains, statement = [], f"Under {MIN_TRIALS} test inputs are too few to test for structure."
    rows = [
        SchemeRow(name=name, **dict(other.scorer.scores(fit, "test")))
        for name, (other, fit) in rivals.items()
        if name != BAG
    ]
    return OrderRecord(rows=rows, scheme=best, gains=gains, statement=statement)


def _with_sorted_words(study: Study) -> Study:
    """The same encodings, with each input's words in the order of their frequency."""
    uses = Counter(word for words in study.data.splits.train.inputs for word in words)
    task = load_task(NO_GRAMMAR)

    def in_order(parsed: Parsed) -> Parsed:
        inputs = [tuple(sorted(words, key=lambda w: (-uses[w], w))) for words in parsed.inputs]
        return task.parse(Corpus(inputs, encodings=parsed.encodings))

    return replace(study, data=Dataset(task, study.data.splits.map(in_order), (), study.data.seed))


def _errors(study: Study, fit: Approximation) -> Floats:
    """Each test input's squared error. Rounding error sets a floor, since it is no evidence."""
    test = study.data.splits.test
    return test.distances(fit.encode(test)) + (1e-6 * float(test.spread.mean()) or 1e-30)


def _error_reduction(name: str, own: Floats, other: Floats) -> ErrorReduction:
    return ErrorReduction(over=name, **dict(ratio(other - own, other)))


def _statement(gain: ErrorReduction, scheme: str) -> str:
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
