"""Find how much of each variable each site holds."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from ...support.arrays import Floats
from .definition import Step
from .runtime import CausalModel, Patches, Words, combined, row_name
from .weights import Feature, Objective

# For each variable and layer, the positions that may hold it, the last in the prompt first. Each
# takes this share of what those before it leave, so that any values from 0 to 1 are allowed.
Claims = dict[str, dict[int, dict[str, float]]]

_SWEEPS = 2
_PULL = 0.03  # What a step from none to all between two layers costs, as a share of the loss.


class Case(NamedTuple):
    """An interchange, as a `CausalModel` takes it."""

    words: Words
    patches: Patches
    only: Collection[str] | None
    sets_rules: bool  # Whether it also sets what rules have worked out, where a site holds that.
    read_at: str  # The position that may hold it.

    @property
    def layer(self) -> int:
        return next((layer for layer, _ in self.patches), -1)

    @property
    def at_last(self) -> Words:
        """The prompt whose rules' results the last token has."""
        source = self.patches.get((self.layer, self.read_at)) if self.sets_rules else None
        return source or self.words


def shares_of(claims: Mapping[str, float]) -> dict[str, float]:
    shares: dict[str, float] = {}
    for position, claim in claims.items():
        shares[position] = claim * (1 - sum(shares.values()))
    return shares


def place(model: CausalModel, claims: Claims) -> None:
    model.sites = {
        name: {layer: shares_of(each) for layer, each in layers.items()}
        for name, layers in claims.items()
    }


def values_in(model: CausalModel, name: str, case: Case) -> dict[Any, float]:
    only = case.only
    if only is not None and case.sets_rules:
        only = {*only, *model.rules}
    return model.values(name, case.words, case.patches, only)


def added_by(model: CausalModel, rule: str, cases: Sequence[Case]) -> Floats:
    """[cases, answers]: what a rule adds to the scores."""
    mixtures = (values_in(model, rule, case) for case in cases)
    return np.array([np.dot([*each.values()], [*each]) for each in mixtures], np.float32)


def feature_of(model: CausalModel, rule: str, cases: Sequence[Case]) -> Feature:
    unpatched = [model.unpatched(rule, case.words) for case in cases]
    return Feature(np.stack([added_by(model, rule, cases), np.array(unpatched, np.float32)]))


def table_feature(model: CausalModel, rule: Step, cases: Sequence[Case]) -> Feature:
    """Weigh a table's keys in each case. The last token may hold the key with the result."""

    def key_in(words: Words) -> str:
        return row_name(*(model.unpatched(parent, words) for parent in rule.parents))

    mixtures = []
    for case in cases:
        held = model.sites[rule.name].get(case.layer, {}).get(case.read_at, 0)
        mixture = {key_in(case.at_last): held}
        for chosen, weight in combined([values_in(model, p, case) for p in rule.parents]):
            name = row_name(*chosen)
            mixture[name] = mixture.get(name, 0) + (1 - held) * weight
        mixtures.append((mixture, {key_in(case.words): 1.0}))
    numbers = {name: n for n, name in enumerate(sorted({n for both in mixtures for n in both[1]}))}
    values = np.zeros((2, len(cases), len(numbers)), np.float32)
    for row, both in enumerate(mixtures):
        for side, mixture in enumerate(both):
            for name in mixture.keys() & numbers.keys():
                values[side, row, numbers[name]] = mixture[name]
    return Feature(values, list(numbers))


def fit_claims(
    model: CausalModel,
    claims: Claims,
    cases: Sequence[Case],
    before: Floats,
    real: Floats,
) -> None:
    """Improve the `claims` one at a time. The scores are linear in each, so one run shows all."""
    place(model, claims)
    readers = {name: _readers(model, name) for name in claims}
    added = {rule: feature_of(model, rule, cases).values for rule in model.rules}
    constant = np.array(list(model.answers.values()), np.float32)
    rows_at: dict[int, list[int]] = {}
    for row, case in enumerate(cases):
        rows_at.setdefault(case.layer, []).append(row)
    layers = sorted(rows_at.keys() - {-1})

    def improve(name: str, layer: int, position: str) -> None:
        rows = rows_at[layer]
        objective = Objective(before[rows], real[rows], np.ones(len(rows), bool))
        now = claims[name][layer][position]
        far = float(now < 0.5)
        claims[name][layer][position] = far
        model.sites[name][layer] = shares_of(claims[name][layer])
        there = np.array([added_by(model, r, [cases[n] for n in rows]) for r in readers[name]])
        here = np.array([added[rule][0, rows] for rule in readers[name]])
        slope = (there - here) / (far - now)
        scores = constant + np.sum([each[:, rows] for each in added.values()], axis=0)

        # Neighbouring layers pull on it. That settles what the trials of one layer leave open.
        index = layers.index(layer)
        beside = [n for n in layers[max(0, index - 1) : index + 2] if n != layer]
        near = np.array([claims[name].get(n, {}).get(position, 0) for n in beside])
        pull = _PULL * objective.loss(scores)

        def loss(claim: float) -> float:
            patched = scores[0] + (claim - now) * slope.sum(axis=0)
            gaps = float(np.square(claim - near).sum())
            return objective.loss(np.stack([patched, scores[1]])) + pull * gaps

        inner = minimize_scalar(loss, bounds=(0, 1), options={"xatol": 0.02}).x
        best = min((0, 1, round(float(inner), 2)), key=loss)
        claims[name][layer][position] = best
        model.sites[name][layer] = shares_of(claims[name][layer])
        for rule, each in zip(readers[name], here + (best - now) * slope, strict=True):
            added[rule][0, rows] = each

    for _ in range(_SWEEPS):
        for name in (name for name in reversed(claims) if readers[name]):
            for layer, positions in claims[name].items():
                for position in positions if layer in rows_at else ():
                    improve(name, layer, position)


def _readers(model: CausalModel, name: str) -> list[str]:
    """List the rules whose scores depend on a variable."""

    def reads(step: str) -> bool:
        return step == name or any(map(reads, model.parents.get(step, ())))

    return [rule for rule in model.rules if reads(rule)]
