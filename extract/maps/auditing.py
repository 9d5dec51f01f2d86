"""Test a saved map's formulas and its program again, on edits that had no part in them."""

from collections.abc import Mapping, Sequence
from itertools import compress
from statistics import fmean
from typing import Any

from ..support.errors import RoleRulesError, log
from ..support.wording import counted, listed
from .formats.audit import AuditedSite
from .origin import Origin
from .patching.conduct import are_correct
from .patching.language_model import PromptedModel
from .patching.patches import Patches
from .program.definition import Definition
from .program.interchanges import REAL_TURNS, draw_interchanges, make
from .program.source import Predict, predictor
from .program.testing import score_program
from .program_figures import ProgramTest
from .prompts.edits import Drawn, Edit, fresh_edits
from .prompts.families import Fitted
from .prompts.layouts import named_like
from .prompts.prompt import Prompt, braced
from .prompts.reading import read_prompts
from .results import MapResult
from .sites import Site
from .steering import SiteFormula


def other_edits(
    result: MapResult, origin: Origin, model: PromptedModel, prompts: Any
) -> tuple[PromptedModel, list[Edit]]:
    """Draw edits of other prompts, and set the model up for them.

    A fixed text takes the map's position that follows the same slot.
    """
    other = read_prompts(prompts)
    other.answers = other.answers or origin.task.answers
    drawn = fresh_edits(other, result.settings, ())
    slots = {slot for edit in drawn for slot in edit.prompt.words}
    if missing := sorted(set(result.survey.slots) - slots):
        raise RoleRulesError(f"the other prompts lack {listed(map(braced, missing))}")
    longest = max(origin.contexts, key=lambda prompt: len(prompt.parts))

    def like_own(prompt: Prompt) -> Prompt:
        parts = prompt.parts if prompt.partner else named_like(prompt.parts, longest.parts)
        return origin.task.made(parts, layout=prompt.layout, partner=prompt.partner)

    edits = [Edit(edit.kind, like_own(edit.prompt), like_own(edit.edited)) for edit in drawn]
    examples = [edit.prompt for edit in edits] + list(origin.contexts)
    tokenizer = model.readout.tokenizer
    chat = origin.chat
    return PromptedModel(model.model, tokenizer, other, examples, origin.blocks, chat=chat), edits


def own_edits(
    result: MapResult, origin: Origin, model: PromptedModel, trials: tuple[Drawn, Fitted]
) -> tuple[list[Edit], str]:
    """Draw edits of the map's task, and say which they are."""
    drawn, fitted = trials
    settings = result.settings
    task = origin.task
    edits = list(drawn.spare)
    if task.is_closed:
        edits = fresh_edits(task, settings, [*drawn.validation, *drawn.test])
        if settings.only_correct and any(task.correct_answers(edit.prompt) for edit in edits):
            right = are_correct(model, task, [prompt for edit in edits for prompt in edit.pair])
            edits = list(compress(edits, right[::2] & right[1::2]))
    seen = {prompt.text for prompt in fitted.prompts}
    edits = [edit for edit in edits if not edit.texts <= seen]
    if len(edits) >= settings.first_edits:
        return edits, counted(len(edits), "fresh edit")
    log.warning("The prompts allow too few fresh edits, so the map's own test edits serve again.")
    edits = [edit for edit in drawn.test if fitted.tests(edit)]
    return edits, f"the map's own {counted(len(edits), 'test edit')}"


def audit_sites(
    result: MapResult,
    model: PromptedModel,
    formulas: Mapping[Site, SiteFormula],
    claimed: set[str],
    edits: Sequence[Edit],
) -> list[AuditedSite]:
    """Score each formula. `claimed` names the sites that some claim is about."""
    width = len(next(iter(formulas.values())).bias)
    if max(site.layer for site in formulas) > model.depth:
        raise RoleRulesError(f"this model has only {counted(model.depth, 'block')}")
    [(_, states)] = model.record([edits[0].prompt], [Site(0, model.readout.position)])
    if states.shape[1] != width:
        raise RoleRulesError(f"this model's width is {states.shape[1]}, but the map's is {width}")
    patches = Patches(model, edits, list(formulas), result.settings)
    audited = []
    for site, formula in formulas.items():
        rows = patches.reaching(site.position)
        found = None
        if len(rows):
            formula.learn_words(patches.pairs(rows), model)
            found = patches.outcome(site, rows, formula.fit.change(patches.pairs(rows))).recovered
        mapped = formula.result.score.recovered if formula.result.score else None
        audited.append(
            AuditedSite(
                layer=site.layer,
                position=site.position,
                formula=str(formula.result.formula),
                edits=len(rows),
                recovered=found.value if found else None,
                low=found.low if found else None,
                high=found.high if found else None,
                mapped=formula.result.recovered,
                mapped_low=mapped.low if mapped else None,
                mapped_high=mapped.high if mapped else None,
                has_claim=str(site) in claimed,
            )
        )
    return audited


def audit_program(
    result: MapResult,
    model: PromptedModel,
    definition: Definition | None,
    own: Predict | None,
    edits: Sequence[Edit],
) -> ProgramTest | None:
    """Score a user's `own` program, or else the map's. That is taught to read these prompts."""
    if definition:
        definition = definition.reading([prompt for edit in edits for prompt in edit.pair])
        if definition.tokens:
            model = model.scoring(definition.tokens)
        else:  # Other prompts may have other answers. Those start from the usual score.
            usual = fmean(definition.answers.values())
            scores = {a: definition.answers.get(a, usual) for a in model.answers.texts or ()}
            definition = definition.model_copy(update={"answers": scores})
        own = own or predictor(definition)
    if own is None:
        return None
    if not model.answers.texts:
        raise RoleRulesError(
            "a program needs answers, and this map has neither those nor a program"
        )
    settings = result.settings
    turns = REAL_TURNS * max(1, settings.trials // 5)
    made = make(model, draw_interchanges(result, model, edits, turns, (settings.seed, "audit")), {})
    return score_program(own, made, model.answers.texts, result)
