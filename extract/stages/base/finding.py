"""The finding: a paragraph on what a formula claims, how well it does, and what it leaves out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
from pydantic import BaseModel

from ...audit.results import site_is_used
from ...audit.scorer import FitScores
from ...rules.formulas.legend import bound_to, example_row
from ...rules.formulas.rivals import Rivals
from ...rules.rule_list import RuleList
from ...rules.text import format_expression
from ...support.wording import counted, listed, percent, quoted
from ...syntax.features.catalogue import feature_named
from ...tpr.hand_made import BAG
from .study import Study

# Of the network's own accuracy. Below it, the paragraph does not speak of the network.
_CLOSE = 0.9
_NAMED = 3
_SHOWN = 5  # Of the words that one state holds.


class Labelled(BaseModel):
    """Where each word has a state, the roles are those in the last word's."""

    words: list[str]
    roles: list[str]
    held: list[list[str]] = []  # Then, the roles in each word's state.


def labelled_example(rules: RuleList, study: Study) -> Labelled:
    train = study.sample
    roles = rules.assign(train)
    row = example_row(roles, train)
    words = list(train.inputs[row])
    state = int(train.state_at(np.array([row]), np.array([len(words) - 1]))[0])
    held = []
    if train.sources.hosting:
        places = np.arange(len(words))
        held = [roles[state] for state in train.state_at(np.full(len(words), row), places).tolist()]
    return Labelled(words=words, roles=roles[state], held=held)


def finding(rules: RuleList, study: Study, example: Labelled, rivals: Rivals | None) -> str:
    """`rivals` is None unless validation chose this formula."""
    scorer, approximator = study.scorer, study.approximator
    bag = scorer.scores(approximator.baselines[BAG], "test", surgery=False)
    unused = _unused_site(study)
    opening = [unused, _states(study)]
    if (formula := rules.formula) is None:
        return " ".join(
            filter(None, [*opening, _bag_of_words(bag, rivals), *_limits(rivals, study)])
        )
    scores = scorer.scores(approximator.fit(rules), "test")
    own = scorer.own_accuracy()
    is_close = (
        not unused
        and scores.substitution is not None
        and scores.substitution >= _CLOSE * max(own or 1, 0.5)
    )
    topics = [
        f"to {bound_to(factor, study.data.splits.train, rules.task)}" for factor in formula.factors
    ]
    start = "The network binds each word" if is_close else "The best formula found binds each word"
    if unused:
        start = "The formula that fits its states best binds each word"
    sentences = [
        *opening,
        f"{start} {', '.join(topics[:-1])}{', and ' * (len(topics) > 1)}{topics[-1]}.",
    ]
    if len(formula.terms) > 1:
        sentences.append(f"These act as a sum of products: {format_expression(formula, ' × ')}.")
    if exceptions := len(rules.rules) - 1:
        sentences.append(f"The formula has {counted(exceptions, 'listed exception')}.")
    if unused:
        bag, scores = (s.model_copy(update={"substitution": None}) for s in (bag, scores))
    sentences += [_example(example, study), _figures(scores, bag, study), rules.caveat]
    if rivals is not None:
        sentences += [*_unneeded(rivals), *_alternatives(rivals), *_limits(rivals, study)]
    return " ".join(filter(None, sentences))


def _unused_site(study: Study) -> str:
    suite = study.scorer.test_suite
    if suite is None or not suite.answer_key.network.resumes or not len(trials := suite.swaps(1)):
        return ""
    with study.scorer.auditing():
        patched, unpatched = trials.score_of(trials.ceiling), trials.score_of(trials.unpatched)
    if patched is None or unpatched is None or site_is_used(patched, unpatched):
        return ""
    return "The model does not use this site for the task: patching it does not steer the output."


def _states(study: Study) -> str:
    if (hosting := study.data.task.hosting) is None:
        return ""
    unit, held = (
        "token" if hosting.in_tokens else "word",
        "the words up to it" if hosting.causal else "all the words",
    )
    return (
        f"Each {unit} has a state, and is called its host. We model the state as a sum over {held}."
    )


def _bag_of_words(bag: FitScores, rivals: Rivals | None) -> str:
    by = "in held-out error" if bag.substitution is None else "in substitution and surgery"
    tried = f"no factor (of {rivals.tried} tried)" if rivals else "no factor"
    substitution = (
        "" if bag.substitution is None else f", and substitution {percent(bag.substitution)}"
    )
    return (
        "Nothing beats a bag of words, in which all words have one role: on validation data, "
        f"{tried} gains clearly {by}. On the test inputs, the bag has R² {bag.r2:.3f}"
        f"{substitution}."
    )


def _example(example: Labelled, study: Study) -> str:
    task, pairs = study.data.task, list(zip(example.words, example.roles, strict=True))
    runs = [
        (quoted(" ".join(w for w, _ in run)), role) for role, run in groupby(pairs, lambda p: p[1])
    ]
    where = f"the state at the last word of {quoted(' '.join(example.words))}"
    if task.hosting is None:
        where = quoted(" ".join(example.words))
    elif len(runs) > _SHOWN:
        content = [p for p in pairs if task.grammar.class_of(p[0]) in study.data.hidden]
        runs = [(quoted(word), role) for word, role in (content or pairs)[:_SHOWN]]
    parts = [
        f"{words} {'has' if n else 'has the role'} {role}" for n, (words, role) in enumerate(runs)
    ]
    return f"For example, in {where}, {listed(parts)}."


def _figures(scores: FitScores, bag: FitScores, study: Study) -> str:
    start = f"There are {scores.roles} roles. A sum of vectors, one for each word in its role,"
    best = study.scorer.scores(study.approximator.baselines[study.baseline], "test", surgery=False)

    def rivals(figure: str, verb: str) -> str:
        baseline = f"the baseline, {study.baseline} with {counted(best.roles, 'role')},"
        own = percent(getattr(best, figure))
        if study.baseline == BAG:
            return f"the baseline, a bag of words, {verb} {percent(getattr(bag, figure))}"
        return f"{baseline} {verb} {own}, and a bag of words {percent(getattr(bag, figure))}"

    if scores.substitution is None:
        why = "That" if study.scorer.test_suite else "With no decoder, that"
        return (
            f"{start} explains {percent(scores.r2)} of the test encodings' variance; "
            f"{rivals('r2', 'explains')}. {why} is no causal claim."
        )
    own = study.scorer.own_accuracy()
    outcome = "the network's own output" if own is None else "the correct output"
    real = "" if own is None else f"the true encoding gives {percent(own)}; "
    text = (
        f"{start} decodes to {outcome} for {percent(scores.substitution)} of the test inputs "
        f"(substitution); {real}{rivals('substitution', 'gives')}."
    )
    if scores.surgery is not None:
        text += (
            f" Replacing the vectors of {counted(study.scorer.chain, 'word')} in a true encoding "
            f"with those of other words gives the edited input's output {percent(scores.surgery)} "
            "of the time (surgery)."
        )
    return text


def _about(names: Iterable[str]) -> str:
    return listed([feature_named(name).about for name in names], "or")


def _unneeded(rivals: Rivals) -> Iterator[str]:
    if familiar := [name for name in rivals.unneeded if name != rivals.best_addition]:
        yield f"A word's role does not need {_about(familiar)}."
    for name, share in rivals.by_output.items():
        yield (
            f"Adding {_about([name])} would gain {100 * share:.1f} points on validation data, "
            "too few for a factor that needs the output."
        )
    if rivals.best_addition in rivals.unneeded and not rivals.by_output:
        points = round(100 * rivals.unneeded[rivals.best_addition], 1)
        gain = f"only {points} points" if points > 0 else "nothing"
        if points > 1:
            gain = f"{points} points, too few to be sure of,"
        yield (
            f"Of {counted(rivals.tried, 'feature')}, the one that the search would add next, "
            f"{rivals.best_addition}, gains {gain} "
            "on validation data."
        )


def _alternatives(rivals: Rivals) -> Iterator[str]:
    for name, others in rivals.alternatives.items():
        yield f"In place of {_about([name])}, {_about(others)} does about as well."


def _limits(rivals: Rivals | None, study: Study) -> Iterator[str]:
    if rivals and rivals.screened and rivals.screened < rivals.tried:
        untraced = study.scorer.test_suite and study.data.splits.train.sources.tracer is None
        yield (
            f"As the encodings are wide, each step of the search fitted only the {rivals.screened} "
            "most promising factors"
            + ", and none that needs the output, which --interpreter would allow" * bool(untraced)
            + "."
        )
    if rivals and rivals.decoded and rivals.decoded < rivals.tried:
        yield (
            f"To keep within its budget, each step of the search decoded only the {rivals.decoded} "
            "best-fitting formulas."
        )
    if rivals and rivals.ran_out:
        yield "The search used up its budget, so a larger --budget might improve the formula."
    if rivals and rivals.at_limit:
        yield "The search stopped at its limit on factors, so more might help."
    if rivals and (names := rivals.passed_over):
        more = [f"{len(names) - _NAMED} more"] * (len(names) > _NAMED)
        yield (
            f"The search skipped {listed([*names[:_NAMED], *more])} at some step, "
            "where there were too many roles to fit or features to try."
        )
