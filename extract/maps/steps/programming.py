"""Induce the map's program on the validation edits, and test it on the test edits."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ...support.wording import percent
from ..fitting.search import Chosen
from ..folder import Arrays
from ..program.definition import Definition
from ..program.inducing import Inducer, case_of
from ..program.interchanges import ONE_TERM, REAL_TURNS, Interchange, Made, draw_interchanges, make
from ..program.source import listing, predictor
from ..program.testing import score_program
from ..program.vocabulary import TEMPLATE, Vocabulary
from ..program_figures import BEHAVIOUR, SHORT, Node, ProgramSummary, ProgramTest
from ..prompts.edits import Drawn, Edit
from ..prompts.families import Fitted
from ..prompts.given import sample_prompts
from ..prompts.prompt import Prompt
from ..results import MapResult
from ..sites import Site
from .job import Job


class Programmed(NamedTuple):
    """A program with its summary, or else why the map has none."""

    definition: Definition | None = None
    summary: ProgramSummary | None = None
    why_none: str = ""


def find_program(
    job: Job, result: MapResult, trials: tuple[Drawn, Fitted], formulas: Mapping[Site, Chosen]
) -> Programmed:
    drawn, fitted = trials
    settings = job.settings
    training = [edit for edit in drawn.validation if not fitted.tests(edit)]
    testing = [edit for edit in drawn.test if fitted.tests(edit)]
    if settings.effects_only:
        return Programmed(why_none="only the effects were asked for")
    if not any(site.formula for site in result.sites):
        return Programmed(why_none="no site has a formula")
    if min(len(training), len(testing)) < settings.first_edits:
        return Programmed(
            why_none="the prompts are too few to induce one and then test it on others"
        )
    if len(job.task.answers or ()) > settings.most_answers:
        return Programmed(why_none=f"one is sought only for up to {settings.most_answers} answers")
    job.progress.begin("Interchanging states", 2)
    plain = _unpatched_prompts(training, fitted, settings.fewest_prompts)
    tokens, share = ({}, None) if job.task.answers else _likely_tokens(job, plain)
    model = job.model.scoring(tokens) if tokens else job.model
    answers = list(model.answers.texts or ())
    fits = {site: chosen.fit for site, chosen in formulas.items()}

    def made(name: str, interchanges: Sequence[Interchange]) -> Made:
        def run() -> tuple[bool, Arrays]:
            _, before, real = make(model, interchanges, fits)
            return True, {"before": before, "real": real}

        _, logits = job.folder.step(name, bool, run)
        job.progress.advance()
        return Made(interchanges, **logits)

    rounds = max(1, settings.trials // 5)
    turns = [*REAL_TURNS, ONE_TERM] * rounds
    more = [*REAL_TURNS, *[ONE_TERM] * 6] * (rounds // 2)
    seen = draw_interchanges(result, model, training, turns + more, (settings.seed, "training"))
    fresh = made("tests", draw_interchanges(result, model, testing, turns, (settings.seed, "test")))
    seen_made = made("interchanges", [*seen, *map(Interchange, plain)])

    job.progress.begin("Inducing the program")
    vocabulary = Vocabulary(result, plain, fitted.prompts)
    inducer = Inducer(
        result, vocabulary, seen_made, _blank(job, result, vocabulary, tokens, trials)
    )
    from_behaviour = inducer.induce(from_behaviour=True)
    draft = inducer.no_worse_than(inducer.induce(), from_behaviour)
    definition = inducer.named(draft)
    rules = [rule.name for rule in definition.rules]

    def only(interchange: Interchange) -> Collection[str]:
        case = case_of(interchange, vocabulary, result)
        return {*(case.only or ()), *(rules if case.sets_rules else ())}

    drafts = {BEHAVIOUR: from_behaviour, SHORT: inducer.without_long_tables(draft)}
    rivals = {name: predictor(each.definition) for name, each in drafts.items() if each}
    test = score_program(predictor(definition), fresh, answers, result, only, rivals)

    why_none = f"none of up to {settings.most_rules} rules beat the baselines"
    if test is None or not rules:
        return Programmed(why_none=why_none)
    if name := _unbeaten_baseline(test, settings.next_to_nothing):
        rival = test.baselines[name].recovered
        return Programmed(
            why_none=f"{why_none}. The best recovers {percent(test.recovered, 0)}, and the "
            f'baseline "{name}" {percent(rival.value if rival else None, 0)}'
        )
    return Programmed(definition, _summary(result, vocabulary, definition, test, share))


def _unpatched_prompts(edits: Sequence[Edit], fitted: Fitted, count: int) -> list[Prompt]:
    """Give the edits' prompts, and fitted ones with the same slots, up to `count` in all."""
    prompts = [prompt for edit in edits for prompt in edit.pair]
    shapes = {tuple(prompt.words) for prompt in prompts}
    prompts += [prompt for prompt in fitted.prompts if tuple(prompt.words) in shapes]
    return list(dict.fromkeys(prompts))[:count]


def _likely_tokens(job: Job, prompts: Sequence[Prompt]) -> tuple[dict[str, int], float]:
    """Find the tokens that stand for the answers, by name, and their mean probability in all."""
    model = job.model
    chances = softmax(model.logits(prompts), axis=1)
    means = chances.mean(axis=0)
    ranked = np.argsort(-means)[: job.settings.most_answers]
    needed = max(2, int(np.searchsorted(np.cumsum(means[ranked]), job.settings.answers_cover)) + 1)
    tokens: dict[str, int] = {}
    for token in ranked[:needed].tolist():
        tokens.setdefault(model.answers.name(token), token)
    return tokens, float(means[list(tokens.values())].sum())


def _blank(
    job: Job,
    result: MapResult,
    vocabulary: Vocabulary,
    tokens: dict[str, int],
    trials: tuple[Drawn, Fitted],
) -> Definition:
    """Make a definition with no steps yet, which can read the task's prompts."""
    drawn, fitted = trials
    prompts = [*fitted.prompts, *(p for edits in drawn for edit in edits for p in edit.pair)]
    if not job.task.is_closed:
        prompts += sample_prompts(job.task, job.settings, job.settings.tabulated_prompts)
    names = vocabulary.slots
    survey = result.survey
    aliases = {**job.task.aliases, **survey.same_token}
    return Definition(
        slots={name: slot for slot, name in names.items()},
        steps=[],
        sites={},
        tables={},
        answers=dict.fromkeys(job.task.answers or tokens, 0),
        frames=[],
        lists={name: job.task.lists.get(slot, []) for slot, name in names.items()},
        layers=job.layers,
        tokens=tokens,
        positions=aliases | {position: position for position in survey.positions},
    ).reading(prompts)


def _unbeaten_baseline(test: ProgramTest, margin: float) -> str | None:
    """Rules from behaviour may be the very same, so those must only not lead by `margin`."""
    for name, baseline in test.baselines.items():
        lead = baseline.lead
        is_beaten = lead and (lead.high >= -margin if name == BEHAVIOUR else lead.low > 0)
        if name != SHORT and not is_beaten:
            return name
    return None


def _summary(
    result: MapResult,
    vocabulary: Vocabulary,
    definition: Definition,
    test: ProgramTest,
    answers_share: float | None,
) -> ProgramSummary:
    read = definition.read_by(definition.rules)
    sites = definition.sites_read()
    inputs = {name: f"the word in {{{slot}}}" for name, slot in definition.slots.items()}
    inputs[TEMPLATE] = "which template is used"
    nodes = [
        Node(
            name=name,
            definition=text,
            parents=[],
            sites=sites.get(name, {}),
            is_rule=False,
        )
        for name, text in inputs.items()
        if name in read
    ]
    nodes += [
        Node(
            name=step.name,
            definition=definition.english(step),
            parents=step.parents,
            sites=sites[step.name],
            is_rule=step.weight is not None,
        )
        for step in definition.steps
    ]
    texts = inputs | {step.name: step.english for step in vocabulary.steps}
    stored = {
        name
        for site in result.sites
        for term in site.terms
        if not term.rules
        for name in vocabulary.held_by(term, site.site.position)
    }
    return ProgramSummary(
        **dict(test),
        rules=[definition.english(rule) for rule in definition.rules],
        listing=listing(definition),
        variables=nodes,
        unread=[text for name, text in texts.items() if name in stored - read],
        answers=len(definition.answers),
        answers_share=answers_share,
    )
