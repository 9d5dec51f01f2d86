"""`prompts.json`: what a map was made from."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from ...storage.records import read_record
from .. import results
from ..origin import Origin
from ..prompts.given import revive_variables
from ..prompts.pairs import Pairs
from ..prompts.prompt import Given, Part, Prompt, Prompts
from ..prompts.sentences import Sentences
from ..prompts.template import Template
from ..sites import HEAD

PROMPTS = "prompts.json"


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class _StoredTask(_Stored):
    answers: list[str] | None
    prefix: str | None
    given: dict[str, Given] = {}
    is_read_whole: bool = False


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
    correct: str | None = None
    by_label: dict[str, list[str]] = {}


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

    @classmethod
    def of(cls, prompt: Prompt) -> Self:
        parts = [(part.text, part.position, part.slot, part.kind) for part in prompt.parts]
        origin = dict(prompt.origin)
        return cls(parts=parts, layout=prompt.layout, origin=origin, partner=prompt.partner)

    def result(self, task: Prompts) -> Prompt:
        parts = (Part(*part) for part in self.parts)
        return task.made(parts, layout=self.layout, origin=self.origin, partner=self.partner)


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
    parts: list[str] = []  # Besides the heads.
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
            "contexts": [StoredPrompt.of(prompt) for prompt in origin.contexts],
            "chat": origin.chat is not None,
            "chat_options": origin.chat or {},
            "heads": HEAD in origin.parts,
            "parts": [kind for kind in origin.parts if kind != HEAD],
            "blocks": origin.blocks,
            "precision": origin.precision.weights,
            "computed_in": origin.precision.computed,
            "floor": origin.precision.floor,
        }
    )
    return stored.model_dump_json() + "\n"


def read_origin(folder: Path) -> Origin:
    stored = read_record(folder / PROMPTS, StoredOrigin, "MapOrigin")
    task = _TASKS[stored.task.kind].model_validate(stored.task.model_dump(exclude={"kind"}))
    revive_variables(task)
    return Origin(
        key=stored.key,
        task=task,
        contexts=[prompt.result(task) for prompt in stored.contexts],
        weights=stored.weights,
        outputs=stored.outputs,
        precision=results.Precision(stored.precision, stored.computed_in, stored.floor),
        chat=stored.chat_options if stored.chat else None,
        parts=[HEAD, *stored.parts] if stored.heads else stored.parts,
        blocks=stored.blocks,
    )
