"""A site's entry in `layers.json`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_serializer

from ...stats.intervals import Estimate
from .. import results
from ..roles.english import role_texts
from ..roles.terms import Term
from ..sites import HEAD, STREAM, ModelPart, Site
from ..variables import Groups, Rule, Variable

Chances = list[tuple[str, list[float]]]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class StoredPredictions(Stored):
    prompt: str
    edited: str
    chances: Chances
    top_tokens: Chances = []
    answers_share: list[float] = []

    def result(self) -> results.Predictions:
        return results.Predictions(
            **{key: getattr(self, key) for key in StoredPredictions.model_fields}
        )


class StoredShare(Stored):
    value: float
    low: float
    high: float
    edits: int

    def result(self) -> results.Effect:
        return results.Effect(**dict(self))


class StoredPassage(Stored):
    effects: dict[str, StoredShare]
    disturbances: dict[str, StoredShare]

    def result(self) -> results.Passage:
        return results.Passage(
            {kind: share.result() for kind, share in self.effects.items()},
            {kind: share.result() for kind, share in self.disturbances.items()},
        )


class StoredVariable(Stored):
    kind: str
    of: tuple[str, ...]
    name: str = ""
    groups: Groups = ()
    values: int = 2
    is_joint: bool = False

    @classmethod
    def of_variable(cls, variable: Variable) -> Self:
        return cls(**variable._asdict())

    def result(self) -> Variable:
        return Variable(**dict(self))


class StoredTerm(Stored):
    slots: tuple[str, ...]
    factors: list[StoredVariable]
    rules: list[tuple[StoredVariable | None, str]] = []
    groups: Groups
    knots: int = 0

    @classmethod
    def of(cls, term: Term) -> Self:
        return cls(
            slots=term.slots,
            factors=[StoredVariable.of_variable(factor) for factor in term.factors],
            rules=[
                (StoredVariable.of_variable(v) if v else None, value) for v, value in term.rules
            ],
            groups=term.groups,
            knots=term.knots,
        )

    def result(self) -> Term:
        factors = tuple(factor.result() for factor in self.factors)
        rules = tuple(Rule(v.result() if v else None, value) for v, value in self.rules)
        return Term(self.slots, factors, rules, self.groups, self.knots)


class StoredTermTests(Stored):
    gain: Estimate | None
    slots: dict[str, Estimate]
    roles: dict[str, Estimate]
    binding: Estimate | None
    role: str | None
    alone: Estimate | None


class StoredBeside(StoredShare):
    table: float
    floor: float | None
    gain: Estimate | None = None


class StoredSite(Stored):
    """A site's entry. `block`, with `head` or `part`, may replace `layer`. None is not written."""

    layer: int | None = None
    block: int | None = None
    head: int | None = None
    part: str | None = None
    position: str
    effects: dict[str, float]
    effect: float
    effect_low: float
    effect_high: float
    edits: int
    used: bool | None = None
    passage: StoredPassage | None = None
    last_token: StoredPassage | None = None
    formula: str | None = None
    terms: list[str] | None = None
    roles: int | None = None
    groups: list[list[str]] | None = None
    group_names: list[str | None] | None = None
    role_names: list[list[str]] | None = None
    role_texts: dict[str, str] | None = None
    role_examples: list[dict[str, str]] | None = None
    role_shares: dict[str, float] | None = None
    structure: list[StoredTerm] | None = None
    recovered: float | None = None
    low: float | None = None
    high: float | None = None
    random: float | None = None
    test_edits: int | None = None
    one_word: bool | None = None
    recovered_by_kind: dict[str, Estimate] | None = None
    term_tests: list[StoredTermTests] | None = None
    unexpected: Estimate | None = None
    unchanged_kinds: list[str] | None = None
    worked: StoredPredictions | None = None
    sizes: list[tuple[int, int]] | None = None
    full_sizes: list[tuple[int, int]] | None = None
    bilinear: StoredBeside | None = None
    withheld: list[tuple[str | None, str]] | None = None
    new_pairs: StoredBeside | None = None
    new_words: StoredBeside | None = None
    curve: StoredBeside | None = None

    @model_serializer(mode="wrap")
    def _without_blanks(self, dump: Any) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if value is not None}


def stored_site(result: results.SiteResult) -> StoredSite:
    site = result.site
    keys: dict[str, Any] = {
        "layer" if site.part == STREAM else "block": site.layer,
        "head": site.part.number,
        "part": None if site.part.kind in (STREAM.kind, HEAD) else site.part.kind,
        "position": site.position,
        "effects": {kind: effect.value for kind, effect in result.passage.effects.items()},
        "effect": result.effect.value,
        "effect_low": result.effect.low,
        "effect_high": result.effect.high,
        "edits": result.effect.edits,
        "used": result.is_used,
        "passage": asdict(result.passage) if result.passage.disturbances else None,
        "last_token": asdict(result.last_token) if result.last_token else None,
    }
    if formula := result.formula:
        keys["formula"] = str(formula)
        keys["terms"] = [str(term) for term in formula.terms]
        keys["roles"] = formula.most_roles
        keys["groups"] = formula.groups
        keys["group_names"] = formula.group_names
        keys["role_names"] = formula.role_names
        keys["role_texts"] = role_texts(formula.terms, formula.examples) or None
        keys["role_examples"] = formula.examples if any(formula.examples) else None
        keys["role_shares"] = formula.role_shares
        keys["structure"] = [StoredTerm.of(term) for term in formula.terms]
        keys["sizes"] = formula.sizes or None
        keys["full_sizes"] = formula.full_sizes or None
    if score := result.score:
        keys.update(random=score.random, test_edits=score.edits, worked=asdict(score.worked))
        keys.update(one_word=score.is_table, recovered_by_kind=score.by_kind or None)
        keys.update(unexpected=score.unexpected, unchanged_kinds=score.unchanged or None)
        keys["term_tests"] = [asdict(tests) for tests in score.terms] or None
        if estimate := score.recovered:
            keys.update(recovered=estimate.value, low=estimate.low, high=estimate.high)
    keys |= asdict(result.product_tests)
    keys["withheld"] = result.product_tests.withheld or None
    return StoredSite.model_validate(keys)


def site_result(stored: StoredSite, strong_kinds: Sequence[str]) -> results.SiteResult:
    part = ModelPart.of(stored.head, stored.part)
    effects = {kind: results.Effect(v, v, v, edits=0) for kind, v in stored.effects.items()}
    kinds = sorted(effects, key=lambda kind: kind not in strong_kinds)  # A weak one may tie.
    return results.SiteResult(
        site=Site(stored.layer or stored.block or 0, stored.position, part),
        passage=stored.passage.result() if stored.passage else results.Passage(effects, {}),
        leading_kind=next((k for k in kinds if effects[k].value == stored.effect), None),
        effect=results.Effect(stored.effect, stored.effect_low, stored.effect_high, stored.edits),
        is_used=bool(stored.used),
        last_token=stored.last_token.result() if stored.last_token else None,
        formula=_formula(stored),
        score=_score(stored),
        product_tests=results.ProductTests(
            bilinear=_beside(stored.bilinear),
            withheld=stored.withheld or (),
            new_pairs=_beside(stored.new_pairs),
            new_words=_beside(stored.new_words),
            curve=_beside(stored.curve),
        ),
    )


def _score(stored: StoredSite) -> results.Score | None:
    if stored.worked is None or stored.test_edits is None:
        return None
    recovered = None
    if stored.recovered is not None and stored.low is not None and stored.high is not None:
        recovered = Estimate(value=stored.recovered, low=stored.low, high=stored.high)
    return results.Score(
        edits=stored.test_edits,
        recovered=recovered,
        random=stored.random,
        worked=stored.worked.result(),
        is_table=bool(stored.one_word),
        by_kind=stored.recovered_by_kind or {},
        terms=[results.TermTests(**dict(tests)) for tests in stored.term_tests or ()],
        unexpected=stored.unexpected,
        unchanged=stored.unchanged_kinds or (),
    )


def _beside(stored: StoredBeside | None) -> results.Beside | None:
    return results.Beside(**dict(stored)) if stored else None


def _formula(stored: StoredSite) -> results.Formula | None:
    if not stored.structure:
        return None
    return results.Formula(
        terms=[term.result() for term in stored.structure],
        examples=stored.role_examples or [{} for _ in stored.structure],
        role_names=stored.role_names or (),
        group_names=stored.group_names or (),
        role_shares=stored.role_shares,
        sizes=stored.sizes or (),
        full_sizes=stored.full_sizes or (),
    )
