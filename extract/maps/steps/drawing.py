"""Find the slots whose edits matter, and draw the edits and prompts that a map works on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..patching.patches import mean_divergence
from ..prompts.edits import Edit, first_edits, validation_and_test_edits
from ..prompts.families import Family, draw_families, unshown_words
from ..prompts.prompt import Prompts
from ..results import Coverage
from ..settings import MapSettings
from .job import Job


@dataclass(frozen=True)
class Drawn:
    """The edits on which formulas are chosen and tested, and the prompts to fit them on."""

    task: Prompts
    settings: MapSettings
    moved: Mapping[str, float]  # The mean divergence that a few edits of each slot make.
    validation: Sequence[Edit]
    test: Sequence[Edit]

    @property
    def slots(self) -> list[str]:
        """The slots that are edited."""
        return list(dict.fromkeys(edit.slot for edit in self.validation))

    @cached_property
    def families(self) -> list[Family]:
        """The prompts to fit on. They are drawn only if some site is used."""
        return draw_families(self.task, self.slots, [*self.validation, *self.test], self.settings)

    def coverage(self) -> Coverage:
        fitted = {prompt.text for family in self.families for prompt in family}
        seen = [edit for edit in self.test if {edit.prompt.text, edit.edited.text} & fitted]
        return Coverage(
            fitted_prompts=len(fitted),
            test_edits=len(self.test),
            test_edits_fitted=len(seen),
            unfitted=unshown_words(self.task, self.slots, self.families),
        )


def draw_trials(job: Job) -> Drawn:
    """Try a few edits of each slot, and draw more of the slots that move the prediction enough."""
    job.progress.begin("Trying edits of each slot")
    tried = first_edits(job.task, job.settings)
    moved = {slot: mean_divergence(job.model, edits) for slot, edits in tried.items()}
    least = job.settings.weak_slot * max(moved.values())
    strong = [slot for slot in moved if moved[slot] >= least]
    validation, test = validation_and_test_edits(job.task, strong, job.settings)
    return Drawn(job.task, job.settings, moved, validation, test)
