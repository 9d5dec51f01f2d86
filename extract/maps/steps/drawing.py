"""Draw the edits and the prompts that a map works on."""

from collections.abc import Iterable
from functools import partial
from itertools import compress

from ...support.errors import RoleRulesError
from ..patching.conduct import are_correct
from ..prompts.edits import Drawn, Edit, fresh_edits, validation_and_test_edits
from ..prompts.families import Fitted, draw_families, unshown_words
from ..results import Coverage
from .effects import Effects
from .job import Job


def draw_trials(job: Job) -> Drawn:
    job.progress.begin("Drawing edits")
    allowed = partial(_answered_correctly, job) if job.settings.only_correct else None
    try:
        validation, test = validation_and_test_edits(job.task, job.settings, allowed)
    except RoleRulesError:  # The job has checked that there are enough edits in all.
        raise RoleRulesError("the model gets too few prompts right for --only-correct") from None
    if job.task.is_closed:
        return Drawn(validation, test)
    spare = fresh_edits(job.task, job.settings, [*validation, *test])
    return Drawn(validation, test, allowed(spare) if allowed else spare)


def _answered_correctly(job: Job, edits: list[Edit]) -> list[Edit]:
    right = are_correct(job.model, job.task, [prompt for edit in edits for prompt in edit.pair])
    return list(compress(edits, right[::2] & right[1::2]))


def draw_fitted(job: Job, drawn: Drawn, measured: Iterable[Effects]) -> tuple[Fitted, Coverage]:
    """Draw prompts to fit on, which vary whatever is felt at a used site."""
    used = (result for effects in measured for result in effects.results if result.is_used)
    felt = {kind for result in used for kind in result.passage.kinds_from(job.settings.negligible)}
    kinds = [kind for kind in job.task.kinds if kind.name in felt]
    if not kinds or job.settings.effects_only:
        return Fitted([], {}), Coverage()
    fitted = draw_families(job.task, kinds, drawn.validation, drawn.test, job.settings)
    if job.settings.only_correct:
        right = set(compress(fitted.prompts, are_correct(job.model, job.task, fitted.prompts)))
        families = ([prompt for prompt in family if prompt in right] for family in fitted.families)
        fitted = fitted._replace(families=[family for family in families if len(family) > 1])
    texts = {prompt.text for prompt in fitted.prompts}
    test = [edit for edit in drawn.test if fitted.tests(edit)]
    slots = list(dict.fromkeys(slot for kind in kinds for slot in kind.slots))
    return fitted, Coverage(
        fitted_prompts=len(texts),
        test_edits=len(test),
        test_edits_fitted=sum(not edit.texts.isdisjoint(texts) for edit in test),
        unfitted=unshown_words(job.task, slots, fitted.families),
    )
