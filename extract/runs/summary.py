"""The record of each stage, and `summary.json`, which gathers them. Shares run from 0 to 1."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel

from ..audit.results import Audit, RuleEffect
from ..audit.surgery import Surgery
from ..records import Record
from ..rules.english import OutlineLine
from ..rules.induce import Quality
from ..rules.verify import LanguageCheck, RuleUse
from ..study import Figures
from ..tasks.task import Published
from ..tpr.role_map import RoleMap

MISMATCHES = "mismatches.jsonl"
SUMMARY = "summary.json"
ROLE_ROW, FITTED_ROW = "role.rules", "fitted.rules"


class DataRecord(BaseModel):
    task: str
    network: str | None
    can_decode: bool
    encodings_given: bool
    width: int
    sizes: dict[str, int]
    test_inputs_in_train: int
    skipped: int
    classes: dict[str, int]  # The number of words in each.
    hidden: list[str]
    swappable: list[str] | None
    used_interpreter: bool
    used_word_vectors: bool
    has_word_features: bool
    own_accuracy: float | None  # The network's, on the test inputs, if their outputs are known.
    chain: int  # The number of swaps behind each figure named `surgery` that is a single number.
    notes: list[str]


class Restart(BaseModel):
    """One training of ROLE, with a quick induction. Its figures are on validation data."""

    regularisation: float
    roles: int
    rules: int
    exact_match: float
    r2: float
    chosen: bool = False


class RoleRecord(BaseModel):
    recipe: str
    assigner_saw: str
    restarts: list[Restart]
    continuous: Figures
    snapped: Figures
    discrete: Figures
    regularities: list[str]


class Example(BaseModel):
    input: str
    position: int  # Of the word, from 0.


class RuleDetail(BaseModel):
    rule: str
    role: str
    on_content: bool
    support: int
    examples: list[Example]


class RulesRecord(BaseModel):
    """A saved rule list, with its figures on the test inputs."""

    rules: int
    tests: int
    roles: int
    content_tests: int
    mse: float
    r2: float
    substitution: float | None
    surgery: dict[str, float]  # By the number of swaps.
    shared_role_inputs: float  # The share of inputs in which two words have one role.
    unseen_pair_inputs: int  # Inputs with a (filler, role) pair that training never showed.
    names: dict[str, str]
    language: LanguageCheck
    outline: list[OutlineLine]
    details: list[RuleDetail]
    text: str


class SplitCoverage(BaseModel):
    inputs: int
    exact_match: float
    word_match: float
    mismatches: int
    by_rule: list[RuleUse]


class HeldOut(BaseModel):
    """A second list, induced without some patterns, scored on the test inputs that have them."""

    patterns: int
    inputs: int
    rules: int
    exact_match: float


class RoleRulesRecord(RulesRecord):
    exact_match: float
    word_match: float
    quality: Quality
    coverage: dict[str, SplitCoverage]
    patterns: int
    pattern_overlap: float  # The share of test inputs whose pattern is also in training.
    held_out: HeldOut | None
    effects: list[RuleEffect]


class SchemeRow(Figures):
    name: str


class Baselines(BaseModel):
    rows: list[SchemeRow]
    too_large: list[str]  # Schemes with too many (filler, role) pairs to fit.


class FrontierRow(Figures):
    """Test figures, apart from `validation`, which is the only one that chooses anything."""

    rules: int
    tests: int
    content_tests: int
    validation: dict[str, float]
    shared_role_inputs: float
    control: Figures
    text: str


class ContentGap(BaseModel):
    """The largest list with structure-only tests, and with any tests.

    The validation figures are substitution, or R² without a decoder. Where structure leaves too
    little to gain, the second list is not searched for.
    """

    used: bool = False
    structure: Figures
    content: Figures | None = None
    structure_validation: float
    content_validation: float | None = None


class Frontier(Record):
    rows: list[FrontierRow]
    default_choice: int
    content_gap: ContentGap | None


class FittedRecord(RulesRecord):
    chosen_by: Literal["validation", "user"]


class Gain(BaseModel):
    """The share of another scheme's test error that a scheme removes, with its interval."""

    over: str
    value: float
    low: float
    high: float


class OrderRecord(BaseModel):
    """The scheme that is best on validation data, against those that ignore word order.

    It is empty with a decoder.
    """

    scheme: str = ""
    rows: list[SchemeRow] = []
    gains: list[Gain] = []
    statement: str = ""


class EquationRecord(BaseModel):
    low_rank: bool  # Then each filler also has a vector of full width, and each role a gain.
    filler_size: int
    role_size: int
    fillers: int
    roles: int
    parameters: int
    table_parameters: int  # Of the fit that has one free vector for each pair.
    figures: Figures
    example: str
    role_map: RoleMap


class AuditRecord(BaseModel):
    audit: Audit
    example: Surgery | None


class Written(BaseModel):
    files: list[str]


class Summary(Record):
    format: Literal[1] = 1
    settings: dict[str, Any]
    command: str
    versions: dict[str, str]
    data: DataRecord
    role: RoleRecord
    role_rules: RoleRulesRecord
    fitted_rules: FittedRecord
    table1: list[SchemeRow]
    schemes_too_large: list[str]
    frontier: Frontier
    order: OrderRecord
    equation: EquationRecord
    audit: Audit
    example: Surgery | None
    published: Published | None


def table1(
    role: RoleRecord,
    role_rules: RulesRecord,
    fitted: RulesRecord,
    others: list[SchemeRow],
    chain: int,
) -> list[SchemeRow]:
    learned = [
        SchemeRow(name=f"ROLE {name}", **dict(getattr(role, name)))
        for name in ("continuous", "snapped", "discrete")
    ]
    rules = [
        SchemeRow(**{**dict(record), "name": name, "surgery": record.surgery.get(str(chain))})
        for name, record in ((ROLE_ROW, role_rules), (FITTED_ROW, fitted))
    ]
    return [*learned, *rules, *others]
