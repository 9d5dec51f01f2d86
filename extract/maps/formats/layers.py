"""`layers.json`: all that a map found."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal

from pydantic import Field, JsonValue

from ...storage.layers_file import LayersRecord
from .. import results
from ..program_figures import ProgramSummary
from ..prompts.prompt import LAST, braced
from ..settings import MapSettings
from ..sites import HEAD
from .sites import (
    Stored,
    StoredPassage,
    StoredPredictions,
    StoredShare,
    StoredSite,
    site_result,
    stored_site,
)


class StoredExample(StoredPredictions):
    tokens: list[str]
    places: dict[str, int]
    starts: dict[str, int] = {}


class StoredConduct(Stored):
    accuracy: StoredShare | None
    chance: float | None
    guess: str
    commonest: tuple[str, StoredShare]
    copied: tuple[str, StoredShare] | None

    def result(self) -> results.Conduct:
        return results.Conduct(
            accuracy=self.accuracy.result() if self.accuracy else None,
            chance=self.chance,
            guess=self.guess,
            commonest=(self.commonest[0], self.commonest[1].result()),
            copied=(self.copied[0], self.copied[1].result()) if self.copied else None,
        )


class StoredBehaviour(Stored):
    prompts: int
    answers_share: float | None
    answers_low: float | None
    answers_high: float | None
    cut_short: dict[str, str]
    accuracy: float | None
    chance: float | None


class StoredPrecision(Stored):
    weights: str
    computed: str
    floor: float


class StoredKind(Stored):
    slots: list[str]
    touched: list[str] = []
    noun: str
    edits: int = 0


class StoredMeasured(Stored):
    moved: dict[str, float]
    edited: list[str]  # The strong kinds.
    kinds: dict[str, StoredKind] = {}  # A kind that is not listed draws its slot anew.
    flipped: float
    validation_edits: int
    test_edits: int
    test_edits_fitted: int
    fitted_prompts: int
    unfitted: dict[str, int] = {}
    positions: list[str]
    same_token: dict[str, str] = {}
    like_positions: list[list[str]] = []
    retokenised: list[str] = []
    renamings: dict[str, str] = {}
    slots: list[str]
    example: StoredExample
    conduct: StoredConduct | None = None
    asked_for_heads: bool
    read_at: str = LAST
    predicts: str = "next tokens"
    depth: int = 0


class StoredJoint(StoredPassage):
    layer: int
    positions: list[str]


class StoredClaim(Stored):
    text: str
    measures: str
    value: float
    low: float
    high: float
    sites: list[str]
    is_share: bool
    standing: results.Standing = "main"


class StoredMap(LayersRecord):
    kind: Literal["map"] = "map"
    claims: list[StoredClaim] | None = None  # None if the finding is from before they were tested.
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
    parts: list[StoredSite] = Field(default=[])
    together: list[StoredJoint] = Field(default=[])
    located: list[StoredJoint] = Field(default=[])
    program: ProgramSummary | None = None
    why_no_program: str = ""
    settings: dict[str, JsonValue] = Field(default={})
    digests: dict[str, str] = Field(default={})  # Of the other files that are read back.


def stored_map(
    result: results.MapResult, claims: Sequence[results.Claim], digests: Mapping[str, str]
) -> StoredMap:
    survey = result.survey
    measured = asdict(survey) | asdict(result.coverage)
    measured["moved"] = {name: kind.moved for name, kind in survey.kinds.items()}
    measured["edited"] = survey.strong_kinds
    measured["asked_for_heads"] = HEAD in result.settings.kinds
    measured["example"] = asdict(survey.example) | asdict(survey.example.predictions)
    return StoredMap.model_validate(
        {
            "network": result.network,
            "at": "each",
            "finding": " ".join(claim.text for claim in claims),
            "claims": [asdict(claim) for claim in claims],
            "prefix": result.prefix,
            "chat": result.settings.chat,
            "chat_options": result.settings.template_options or {},
            "answers": result.answers,
            "behaviour": _stored_behaviour(result),
            "precision": asdict(result.precision) if result.precision else None,
            "legend": result.legend,
            "measured": measured,
            "sites": [stored_site(site) for site in result.sites],
            "heads": [stored_site(each) for each in result.parts if each.site.part.kind == HEAD],
            "parts": [stored_site(each) for each in result.parts if each.site.part.kind != HEAD],
            "together": [asdict(joint) | asdict(joint.passage) for joint in result.together],
            "located": [asdict(joint) | asdict(joint.passage) for joint in result.located],
            "program": result.program,
            "why_no_program": result.why_no_program,
            "digests": digests,
            "settings": result.settings.model_dump(mode="json", exclude={"answers"}),
        }
    )


def _stored_behaviour(result: results.MapResult) -> dict[str, Any] | None:
    conduct = result.survey.conduct
    if result.behaviour is None or conduct is None:
        return None
    accuracy = conduct.accuracy.value if conduct.accuracy else None
    return asdict(result.behaviour) | {"accuracy": accuracy, "chance": conduct.chance}


def map_result(stored: StoredMap) -> results.MapResult:
    measured = stored.measured
    fields = MapSettings.model_fields  # Another version may have stored other settings.
    known = {key: value for key, value in stored.settings.items() if key in fields}
    known |= {"heads": measured.asked_for_heads, "chat": stored.chat}
    behaviour = stored.behaviour and stored.behaviour.model_dump(exclude={"accuracy", "chance"})
    survey = _survey(measured)
    return results.MapResult(
        network=stored.network,
        settings=MapSettings.model_validate(known),
        prefix=stored.prefix,
        answers=stored.answers,
        legend=stored.legend,
        behaviour=results.Behaviour(**behaviour) if behaviour else None,
        precision=results.Precision(**dict(stored.precision)) if stored.precision else None,
        survey=survey,
        coverage=results.Coverage(
            fitted_prompts=measured.fitted_prompts,
            test_edits=measured.test_edits,
            test_edits_fitted=measured.test_edits_fitted,
            unfitted=measured.unfitted,
        ),
        sites=[site_result(site, survey.strong_kinds) for site in stored.sites],
        parts=[site_result(each, survey.strong_kinds) for each in (*stored.heads, *stored.parts)],
        together=[results.Joint(j.layer, j.positions, j.result()) for j in stored.together],
        located=[results.Joint(j.layer, j.positions, j.result()) for j in stored.located],
        program=stored.program,
        why_no_program=stored.why_no_program,
    )


def _survey(measured: StoredMeasured) -> results.Survey:
    kinds = {}
    for name, moved in measured.moved.items():
        kind = measured.kinds.get(name) or StoredKind(slots=[name], noun=braced(name))
        kinds[name] = results.EditKind(**dict(kind), moved=moved, is_strong=name in measured.edited)
    example = measured.example
    return results.Survey(
        kinds=kinds,
        flipped=measured.flipped,
        validation_edits=measured.validation_edits,
        positions=measured.positions,
        same_token=measured.same_token,
        slots=measured.slots,
        example=results.Example(example.tokens, example.places, example.result(), example.starts),
        conduct=measured.conduct.result() if measured.conduct else None,
        like_positions=measured.like_positions,
        retokenised=measured.retokenised,
        renamings=measured.renamings,
        read_at=measured.read_at,
        predicts=measured.predicts,
        depth=measured.depth,
    )
