"""How a map is stored: `layers.json`, `prompts.json` and `vectors.safetensors`.

No other code knows these keys, so a type of `results.py` can change if its conversion here does.
`storage/upgrade.py` first brings an older file to today's format.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_serializer
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ..stats.intervals import Estimate
from ..storage.layers_file import LayersRecord
from ..storage.records import read_record
from ..support.arrays import Floats
from ..support.errors import RoleRulesError
from . import results
from .fitting.bilinear import Product
from .fitting.fit import SiteFit, TermColumns
from .fitting.search import Chosen
from .origin import Origin
from .prompts.pairs import Pairs
from .prompts.prompt import Part, Prompt, Prompts
from .prompts.sentences import Sentences
from .prompts.template import Template
from .roles.terms import Factor, Term
from .settings import MapSettings
from .sites import Site

PROMPTS = "prompts.json"
VECTORS = "vectors.safetensors"

Chances = list[tuple[str, list[float]]]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


# layers.json


class StoredPredictions(_Stored):
    prompt: str
    edited: str
    chances: Chances
    top_tokens: Chances = []
    answers_share: list[float] = []


class StoredExample(StoredPredictions):
    tokens: list[str]
    places: dict[str, int]


class StoredBehaviour(_Stored):
    prompts: int
    answers_share: float | None
    cut_short: dict[str, str]


class StoredPrecision(_Stored):
    weights: str
    computed: str
    floor: float


class StoredMeasured(_Stored):
    moved: dict[str, float]
    edited: list[str]
    flipped: float
    validation_edits: int
    test_edits: int
    test_edits_fitted: int
    fitted_prompts: int
    unfitted: dict[str, int] = {}
    positions: list[str]
    same_token: dict[str, str] = {}
    slots: list[str]
    example: StoredExample
    asked_for_heads: bool


class StoredTerm(_Stored):
    slots: tuple[str, ...]
    factors: tuple[tuple[str, str], ...]
    groups: tuple[tuple[str, ...], ...]


class StoredBeside(_Stored):
    value: float
    low: float
    high: float
    table: float
    floor: float | None
    edits: int


class StoredSite(_Stored):
    """A site's entry. A head has `block` and `head` in place of `layer`. None is not written."""

    layer: int | None = None
    block: int | None = None
    head: int | None = None
    position: str
    effects: dict[str, float]
    effect: float
    effect_low: float
    effect_high: float
    edits: int
    slot_edits: dict[str, int] = {}
    formula: str | None = None
    terms: list[str] | None = None
    roles: int | None = None
    groups: list[list[str]] | None = None
    group_names: list[str | None] | None = None
    role_names: list[list[str]] | None = None
    role_shares: dict[str, float] | None = None
    structure: list[StoredTerm] | None = None
    recovered: float | None = None
    low: float | None = None
    high: float | None = None
    random: float | None = None
    test_edits: int | None = None
    worked: StoredPredictions | None = None
    sizes: list[tuple[int, int]] | None = None
    full_sizes: list[tuple[int, int]] | None = None
    bilinear: StoredBeside | None = None
    withheld: list[tuple[str | None, str]] | None = None
    new_pairs: StoredBeside | None = None
    new_words: StoredBeside | None = None

    @model_serializer(mode="wrap")
    def _without_blanks(self, dump: Any) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if value is not None}


class StoredMap(LayersRecord):
    kind: Literal["map"] = "map"
    prefix: str
    chat: bool
    chat_options: dict[str, JsonValue] = Field(default={})
    answers: list[str] | None
    behaviour: StoredBehaviour | None = None
    precision: StoredPrecision | None = None
    legend: str
    measured: StoredMeasured
    sites: list[StoredSite]
    heads: list[StoredSite]
    settings: dict[str, JsonValue] = Field(default={})
    digests: dict[str, str] = Field(default={})  # Of the other files that are read back.


def stored_map(result: results.MapResult, finding: str, digests: Mapping[str, str]) -> StoredMap:
    example = result.survey.example
    measured = asdict(result.survey) | asdict(result.coverage)
    measured["asked_for_heads"] = result.settings.heads
    measured["example"] = asdict(example) | asdict(example.predictions)
    return StoredMap.model_validate(
        {
            "network": result.network,
            "at": "each",
            "finding": finding,
            "prefix": result.prefix,
            "chat": result.settings.chat,
            "chat_options": result.settings.template_options or {},
            "answers": result.answers,
            "behaviour": asdict(result.behaviour) if result.behaviour else None,
            "precision": asdict(result.precision) if result.precision else None,
            "legend": result.legend,
            "measured": measured,
            "sites": [stored_site(site) for site in result.sites],
            "heads": [stored_site(head) for head in result.heads],
            "digests": digests,
            "settings": result.settings.model_dump(mode="json", exclude={"answers"}),
        }
    )


def stored_site(result: results.SiteResult) -> StoredSite:
    site = result.site
    keys: dict[str, Any] = {
        "block" if site.is_head else "layer": site.layer,
        "head": site.head,
        "position": site.position,
        "effects": result.effects,
        "effect": result.effect.value,
        "effect_low": result.effect.low,
        "effect_high": result.effect.high,
        "edits": result.effect.edits,
        "slot_edits": result.slot_edits,
    }
    if formula := result.formula:
        keys["formula"] = str(formula)
        keys["terms"] = [str(term) for term in formula.terms]
        keys["roles"] = formula.most_roles
        keys["groups"] = formula.groups
        keys["group_names"] = formula.group_names
        keys["role_names"] = formula.role_names
        keys["role_shares"] = formula.role_shares
        keys["structure"] = [asdict(term) for term in formula.terms]
        keys["sizes"] = formula.sizes or None
        keys["full_sizes"] = formula.full_sizes or None
    if score := result.score:
        keys.update(random=score.random, test_edits=score.edits, worked=asdict(score.worked))
        if estimate := score.recovered:
            keys.update(recovered=estimate.value, low=estimate.low, high=estimate.high)
    keys |= asdict(result.product_tests)
    keys["withheld"] = result.product_tests.withheld or None
    return StoredSite.model_validate(keys)


def map_result(stored: StoredMap) -> results.MapResult:
    measured = stored.measured
    fields = MapSettings.model_fields  # Another version may have stored other settings.
    known = {key: value for key, value in stored.settings.items() if key in fields}
    known |= {"heads": measured.asked_for_heads, "chat": stored.chat}
    settings = MapSettings.model_validate(known)
    example = results.Example(
        measured.example.tokens, measured.example.places, _predictions(measured.example)
    )
    return results.MapResult(
        network=stored.network,
        settings=settings,
        prefix=stored.prefix,
        answers=stored.answers,
        legend=stored.legend,
        behaviour=results.Behaviour(**dict(stored.behaviour)) if stored.behaviour else None,
        precision=results.Precision(**dict(stored.precision)) if stored.precision else None,
        survey=results.Survey(
            moved=measured.moved,
            edited=measured.edited,
            flipped=measured.flipped,
            validation_edits=measured.validation_edits,
            positions=measured.positions,
            same_token=measured.same_token,
            slots=measured.slots,
            example=example,
        ),
        coverage=results.Coverage(
            fitted_prompts=measured.fitted_prompts,
            test_edits=measured.test_edits,
            test_edits_fitted=measured.test_edits_fitted,
            unfitted=measured.unfitted,
        ),
        sites=[_site_result(site, settings) for site in stored.sites],
        heads=[_site_result(head, settings) for head in stored.heads],
    )


def _site_result(stored: StoredSite, settings: MapSettings) -> results.SiteResult:
    site = Site(stored.layer or stored.block or 0, stored.position, stored.head)
    return results.SiteResult(
        site=site,
        effects=stored.effects,
        slot_edits=stored.slot_edits,
        effect=results.Effect(stored.effect, stored.effect_low, stored.effect_high, stored.edits),
        is_used=settings.is_used(stored.effect, is_head=site.is_head),
        formula=_formula(stored),
        score=_score(stored),
        product_tests=results.ProductTests(
            bilinear=_beside(stored.bilinear),
            withheld=stored.withheld or (),
            new_pairs=_beside(stored.new_pairs),
            new_words=_beside(stored.new_words),
        ),
    )


def _formula(stored: StoredSite) -> results.Formula | None:
    if not stored.structure:
        return None
    return results.Formula(
        terms=[
            Term(term.slots, tuple(Factor(*factor) for factor in term.factors), term.groups)
            for term in stored.structure
        ],
        role_names=stored.role_names or (),
        group_names=stored.group_names or (),
        role_shares=stored.role_shares,
        sizes=stored.sizes or (),
        full_sizes=stored.full_sizes or (),
    )


def _score(stored: StoredSite) -> results.Score | None:
    if stored.worked is None or stored.test_edits is None:
        return None
    recovered = None
    if stored.recovered is not None and stored.low is not None and stored.high is not None:
        recovered = Estimate(value=stored.recovered, low=stored.low, high=stored.high)
    return results.Score(stored.test_edits, recovered, stored.random, _predictions(stored.worked))


def _beside(stored: StoredBeside | None) -> results.Beside | None:
    return results.Beside(**dict(stored)) if stored else None


def _predictions(stored: StoredPredictions) -> results.Predictions:
    return results.Predictions(
        stored.prompt, stored.edited, stored.chances, stored.top_tokens, stored.answers_share
    )


# prompts.json


class _StoredTask(_Stored):
    answers: list[str] | None
    prefix: str | None


class StoredSlot(_Stored):
    values: list[str]
    labels: list[str]
    list_name: str
    unit: str
    tie: str
    switches: bool


class StoredTemplate(_StoredTask):
    kind: Literal["template"]
    templates: list[str]
    slots: dict[str, StoredSlot]


class StoredPairs(_StoredTask):
    kind: Literal["pairs"]
    words: list[str]


class StoredSentences(_StoredTask):
    kind: Literal["sentences"]
    classes: dict[str, list[str]]
    slots: dict[str, str]
    names: dict[str, str]
    final: str
    frame: tuple[str, str]


_TASKS: dict[str, type[Prompts]] = {"template": Template, "pairs": Pairs, "sentences": Sentences}


class StoredPrompt(_Stored):
    parts: list[tuple[str, str, str, str]]  # Each has its text, position, slot and list.
    layout: int
    origin: dict[str, int]
    partner: str


class StoredOrigin(_Stored):
    format: Literal[2] = 2
    key: str
    task: Annotated[StoredTemplate | StoredPairs | StoredSentences, Field(discriminator="kind")]
    weights: list[float]
    outputs: list[float]
    contexts: list[StoredPrompt]
    chat: bool
    chat_options: dict[str, JsonValue]
    heads: bool
    blocks: str | None
    precision: str
    computed_in: str
    floor: float


def origin_text(origin: Origin) -> str:
    kind = next(name for name, task_type in _TASKS.items() if isinstance(origin.task, task_type))
    stored = StoredOrigin.model_validate(
        {
            "key": origin.key,
            "task": {**origin.task.model_dump(), "kind": kind},
            "weights": origin.weights,
            "outputs": origin.outputs,
            "contexts": [asdict(prompt) for prompt in origin.contexts],
            "chat": origin.chat is not None,
            "chat_options": origin.chat or {},
            "heads": origin.heads,
            "blocks": origin.blocks,
            "precision": origin.precision.weights,
            "computed_in": origin.precision.computed,
            "floor": origin.precision.floor,
        }
    )
    return stored.model_dump_json() + "\n"


def read_origin(folder: Path) -> Origin:
    stored = read_record(folder / PROMPTS, StoredOrigin, "MapOrigin")
    return Origin(
        key=stored.key,
        task=_TASKS[stored.task.kind].model_validate(stored.task.model_dump(exclude={"kind"})),
        contexts=[
            Prompt(tuple(Part(*part) for part in p.parts), p.layout, p.origin, p.partner)
            for p in stored.contexts
        ],
        weights=stored.weights,
        outputs=stored.outputs,
        precision=results.Precision(stored.precision, stored.computed_in, stored.floor),
        chat=stored.chat_options if stored.chat else None,
        heads=stored.heads,
        blocks=stored.blocks,
    )


# vectors.safetensors


def packed(record: Any, arrays: Mapping[str, Floats]) -> bytes:
    """Put some arrays, and a record that JSON can hold, into one safetensors file."""
    contiguous = {name: array.copy(order="C") for name, array in arrays.items()}
    return save(contiguous, {"record": json.dumps(record)})


def unpacked(path: Path) -> tuple[Any, dict[str, Floats]]:
    try:
        with safe_open(path, "numpy") as file:
            names = file.keys()
            return json.loads(file.metadata()["record"]), {n: file.get_tensor(n) for n in names}
    except (SafetensorError, OSError, ValueError, TypeError, KeyError) as error:
        raise RoleRulesError(f"cannot read {path}: {error}") from None


def array_name(site: Site) -> str:
    """Name the array that has a site's weights, a row for each column, and then its bias."""
    part = f"{site.layer}.{site.head}" if site.is_head else site.layer
    return f"{part}/{site.position}"


def product_names(site: Site, term: int) -> list[str]:
    """Name the arrays f, r and w of one of a site's terms."""
    return [f"{term}{name}/{array_name(site)}" for name in "frw"]


def vectors_bytes(formulas: Mapping[Site, Chosen]) -> bytes:
    columns = {}
    arrays = {}
    for site, chosen in formulas.items():
        columns[array_name(site)] = [part.columns for part in chosen.fit.parts]
        arrays[array_name(site)] = np.vstack([chosen.fit.weights, chosen.fit.bias])
        for term, product in enumerate(chosen.products):
            arrays.update(zip(product_names(site, term), product, strict=True))
    return packed({"format": 1, "columns": columns}, arrays)


def read_vectors(
    folder: Path, site: Site, formula: results.Formula
) -> tuple[SiteFit, Sequence[Product]]:
    """Read one site's fit, and its tensor products if its formula has roles."""
    record, arrays = unpacked(folder / VECTORS)
    parts = [
        TermColumns(term, site.position, [(word, role) for word, role in columns])
        for term, columns in zip(formula.terms, record["columns"][array_name(site)], strict=True)
    ]
    rows = arrays[array_name(site)]
    products = [
        Product(*(arrays[name] for name in product_names(site, term)))
        for term in range(len(formula.sizes))
    ]
    return SiteFit(parts, weights=rows[:-1], bias=rows[-1]), products
