"""`trials.json`: a map's edits and fitted prompts, for testing other formulas."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ...storage.records import read_record
from ..prompts.edits import Drawn, Edit
from ..prompts.families import Fitted
from ..prompts.prompt import Prompts
from .prompts import StoredPrompt
from .sites import Stored

TRIALS = "trials.json"

_Edits = list[tuple[str, int, int]]  # Each has its kind, and the numbers of its two prompts.


class StoredTrials(Stored):
    format: Literal[1] = 1
    prompts: list[StoredPrompt]
    families: list[list[int]]
    kept_for: dict[str, str]
    validation: _Edits
    test: _Edits
    spare: _Edits  # Further edits for an audit, if the stored task cannot draw any.


def trials_text(drawn: Drawn, fitted: Fitted) -> str:
    pairs = (edit.pair for edits in drawn for edit in edits)
    prompts = dict.fromkeys(prompt for each in (*fitted.families, *pairs) for prompt in each)
    numbers = {prompt: number for number, prompt in enumerate(prompts)}

    def numbered(edits: Sequence[Edit]) -> _Edits:
        return [(edit.kind, numbers[edit.prompt], numbers[edit.edited]) for edit in edits]

    stored = StoredTrials(
        prompts=[StoredPrompt.of(prompt) for prompt in prompts],
        families=[[numbers[prompt] for prompt in family] for family in fitted.families],
        kept_for=fitted.kept_for,
        validation=numbered(drawn.validation),
        test=numbered(drawn.test),
        spare=numbered(drawn.spare),
    )
    return stored.model_dump_json() + "\n"


def read_trials(folder: Path, task: Prompts) -> tuple[Drawn, Fitted]:
    stored = read_record(folder / TRIALS, StoredTrials)
    prompts = [prompt.result(task) for prompt in stored.prompts]
    validation, test, spare = (
        [Edit(kind, prompts[one], prompts[other]) for kind, one, other in edits]
        for edits in (stored.validation, stored.test, stored.spare)
    )
    families = [[prompts[number] for number in family] for family in stored.families]
    return Drawn(validation, test, spare), Fitted(families, stored.kept_for)
