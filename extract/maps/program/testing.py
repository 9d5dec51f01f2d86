"""Score a program on interchanges by calling its `predict`, beside three baselines."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from random import Random
from typing import TypeVar

import numpy as np
from scipy.special import rel_entr, softmax

from ...stats.intervals import Estimate, ratio, score
from ...support.arrays import Floats
from ...support.errors import RoleRulesError
from ...support.usercode import describe_failure
from ...support.wording import quoted
from ..patching.patches import Outcome
from ..program_figures import (
    NO_CHANGE,
    SHUFFLED,
    Baseline,
    Figures,
    ProgramTest,
    WorstCase,
)
from ..results import MapResult
from ..sites import Site
from .interchanges import Interchange, Made
from .source import Predict

_WORST = 3
_LEAST_TRIALS = 4  # For a figure with an interval.
_LEAST_CHANCE = 1e-12  # A user's program may give an answer none.

Key = TypeVar("Key", bound=Hashable)
Only = Callable[[Interchange], Collection[str]]  # The variables that setting a term sets.


def _logs(predict: Predict, answers: Sequence[str], prompt: str, *more: object) -> list[float]:
    try:
        chances = predict(prompt, *more)
        logs = np.log(np.maximum(_LEAST_CHANCE, [float(chances[answer]) for answer in answers]))
    except Exception as error:
        cause = describe_failure(error)
        raise RoleRulesError(
            f"the program gives no probability for each answer to {quoted(prompt)}: {cause}"
        ) from error
    if not np.isfinite(logs).all():
        raise RoleRulesError(f"the program gives no finite probabilities for {quoted(prompt)}")
    return list(logs)


class _Predictions:
    """A program's log-probabilities [trials, answers], with the patches and without."""

    def __init__(self, made: Made, patched: Floats, unpatched: Floats) -> None:
        self.unpatched = unpatched
        self.chances = softmax(patched, axis=1)
        self.wanted = softmax(made.real.astype(float), axis=1)
        middle = (self.wanted + self.chances) / 2
        nats = (rel_entr(self.wanted, middle) + rel_entr(self.chances, middle)).sum(axis=1) / 2
        self.similarity = 1 - nats / np.log(2)
        self.agrees = self.wanted.argmax(axis=1) == self.chances.argmax(axis=1)
        self.outcome = Outcome(made.before, made.real, made.before + patched - unpatched)

    def figures(self, rows: Sequence[int]) -> Figures | None:
        if len(rows) < _LEAST_TRIALS:
            return None
        similarity = ratio(self.similarity[rows], np.ones(len(rows)), least=0)
        agreement = score(self.agrees[rows], np.arange(len(rows)))
        assert similarity and agreement
        return Figures(
            trials=len(rows),
            similarity=similarity.model_copy(update={"high": min(1, similarity.high)}),
            agreement=Estimate(value=agreement.value, low=agreement.low, high=agreement.high),
            recovered=self.outcome.of(np.array(rows)).recovered,
        )

    def by(self, keys: Mapping[int, Key]) -> dict[Key, Figures]:
        rows: dict[Key, list[int]] = {}
        for row, key in keys.items():
            rows.setdefault(key, []).append(row)
        return {key: found for key in rows if (found := self.figures(rows[key]))}


def _predictions(
    predict: Predict,
    made: Made,
    answers: Sequence[str],
    only: Only | None = None,
    moved: Mapping[Site, Site] | None = None,
) -> _Predictions:
    """Without `only`, no term is set. With `moved`, each patch is told to be at another site."""
    prompts = {each.prompt.text for each in made.interchanges}
    plain = {text: _logs(predict, answers, text, {}) for text in sorted(prompts)}
    patched = []
    for each in made.interchanges:
        sites = {(moved or {}).get(site, site): other for site, other in each.sources.items()}
        patches = {(site.layer, site.position): other.text for site, other in sites.items()}
        if each.term is None:
            patched.append(_logs(predict, answers, each.prompt.text, patches))
        elif only:
            patched.append(_logs(predict, answers, each.prompt.text, patches, only(each)))
        else:
            patched.append(plain[each.prompt.text])
    unpatched = [plain[each.prompt.text] for each in made.interchanges]
    return _Predictions(made, np.array(patched), np.array(unpatched))


def score_program(
    predict: Predict,
    made: Made,
    answers: Sequence[str],
    result: MapResult,
    only: Only | None = None,
    others: Mapping[str, Predict] | None = None,
) -> ProgramTest | None:
    """Give None if the real patches do nothing. `others` are further baselines, by name."""
    own = _predictions(predict, made, answers, only)
    every = dict(enumerate(made.interchanges))
    real = [row for row in every if not every[row].term]
    overall = own.figures(real)
    if overall is None or overall.recovered is None:
        return None
    sites = [each.site for each in result.sites]
    Random(result.settings.seed).shuffle(sites)
    moved = dict(zip(sites, [*sites[1:], *sites[:1]], strict=True))  # None stays where it was.
    rivals = {NO_CHANGE: _Predictions(made, made.before, made.before)}
    for name, other in (others or {}).items():
        rivals[name] = _predictions(other, made, answers)
    if len(result.survey.positions) > 1:
        rivals[SHUFFLED] = _predictions(predict, made, answers, moved=moved)
    baselines = {}
    for name, rival in rivals.items():
        lead = ratio((rival.outcome.missed - own.outcome.missed)[real], own.outcome.wanted[real])
        baselines[name] = Baseline(**dict(rival.figures(real) or {}), lead=lead)
    terms = {row: str(every[row].term) for row in every if every[row].term and only}
    worst = sorted(real, key=lambda row: own.similarity[row])[:_WORST]
    return ProgramTest(
        similarity=overall.similarity.value,
        agreement=overall.agreement.value,
        recovered=overall.recovered.value,
        overall=overall,
        baselines=baselines,
        by_sort=own.by({row: every[row].sort for row in sorted([*real, *terms])}),
        by_layer=own.by({row: every[row].layer for row in real}),
        by_variable=own.by(terms),
        worst=[_worst_case(made, row, answers, own) for row in worst],
    )


def _worst_case(made: Made, row: int, answers: Sequence[str], own: _Predictions) -> WorstCase:
    def likeliest(chances: Floats) -> tuple[str, float]:
        return answers[int(chances.argmax())], float(chances.max())

    each = made.interchanges[row]
    return WorstCase(
        prompt=each.prompt.text,
        patches=[(site.layer, site.position, other.text) for site, other in each.sources.items()],
        model=likeliest(own.wanted[row]),
        program=likeliest(own.chances[row]),
        model_unpatched=likeliest(softmax(made.before[row])),
        program_unpatched=likeliest(softmax(own.unpatched[row])),
    )
