"""The finding: what a formula claims, how well it does, and what it leaves out."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from ..support.wording import counted, listed, percent, r2_text
from .causal.addition import gains
from .causal.answer_key import NO_ANSWER
from .causal.evidence import Evidence
from .causal.results import site_is_used
from .causal.study import FitScores, Study
from .features.catalogue import feature_named
from .schemes.hand_made import BAG
from .schemes.legend import bound_to, example_row
from .schemes.rule_list import RuleList
from .search.rivals import Rivals

# The share of the network's accuracy that substitution needs for a claim about the network itself.
_NEAR_OWN_ACCURACY = 0.9
_MOST_NAMED = 3  # The finding names this many skipped features, and only counts the rest.
_UNUSED = "The model does not use this site for the task: patching it does not steer the output."


class Labelled(BaseModel):
    """An input with the network's output, if it gives one, and its roles, if any were found.

    Where each word has a state, `roles` are the words' roles in the last word's state.
    """

    words: list[str]
    output: str | None = None
    correct: str | None = None  # The correct output, if it is known and differs from `output`.
    roles: list[str] = []
    held: list[list[str]] = []  # Where each word has a state, the roles in each of them.


class Statement(NamedTuple):
    """The sentences of a finding, in the order in which they are read."""

    lead: list[str]  # The claim, with its main figure.
    figures: list[str]  # The baselines' figures, and surgery.
    remarks: list[str]  # More on the formula, and on the features that the search tried.
    limits: list[str]
    evidence: Evidence  # On the test inputs.


def labelled_example(rules: RuleList, study: Study, *, has_roles: bool) -> Labelled:
    """Pick a training input to show, with its output and, if `has_roles`, its roles."""
    train = study.sample
    roles = rules.assign(train)
    row = example_row(roles, train)
    example = Labelled(words=list(train.inputs[row]))
    if study.test_suite:
        key = study.test_suite.answer_key
        [output] = key.own([train.inputs[row]])
        [correct] = key.correct([train.inputs[row]])
        example.output = key.text(output)
        example.correct = None if correct in (output, NO_ANSWER) else key.text(correct)
    if has_roles:
        places = np.arange(len(example.words))
        held = [roles[state] for state in train.state_at(np.full_like(places, row), places)]
        example.roles = held[-1]
        example.held = held if train.task.hosting else []
    return example


def finding(rules: RuleList, study: Study, rivals: Rivals, set_aside: Evidence | None) -> Statement:
    """Test the formula on the test inputs, and say what it shows.

    `set_aside` is the evidence against a larger formula that validation rejected, if any.
    """
    bag_fit = study.scheme_fitter.baselines[BAG]
    fit = study.scheme_fitter.fit(rules)
    bag = study.scores(bag_fit, "test", surgery=False)
    scores = study.scores(fit, "test")
    unused = _site_is_unused(study)
    # Whether the formula clearly beats a bag of words on some measure of the decoder's output.
    helps_decoder = not unused and any(
        gain.low > 0 for name, gain in gains(study, bag_fit, fit).items() if name != "r2"
    )
    evidence = study.weigh(rules, "test", helps_decoder=helps_decoder)
    lead = list(_preamble(study, unused))
    if unused:  # Substitution says nothing where the model ignores what is put in.
        bag, scores = (s.model_copy(update={"substitution": None}) for s in (bag, scores))
    formula = rules.formula
    if formula is None:
        lead.append(_bag_of_words(bag, evidence, rivals, set_aside))
        return Statement(lead, [], [], list(_search_limits(rivals, study)), evidence)

    topics = [bound_to(factor, study.data.splits.train, rules.task) for factor in formula.factors]
    has_roles = evidence.standing == "roles"
    if has_roles:
        claimed_of = "The formula that fits its states best" if unused else "The best formula found"
        needed = _NEAR_OWN_ACCURACY * max(study.own_accuracy or 1, 0.5)
        if helps_decoder and (scores.substitution or 0) >= needed:
            claimed_of = "The network"
        lead.append(f"{claimed_of} binds each word {_listed_after('to', topics)}.")
        lead.append(f"This formula makes {counted(scores.roles, 'role')}.")
    else:
        lead.append(_no_roles(evidence, study))
        if not evidence.is_refuted:
            lead.append(f"The formula lets a word's vector depend {_listed_after('on', topics)}.")
    subject = "A sum of one vector for each word in its role" if has_roles else "Its fit"
    figure, *comparisons = _figures(subject, scores, bag, study)
    lead.append(figure)
    if rules.caveat:
        lead.append(rules.caveat)

    remarks = []
    if len(formula.terms) > 1 and not evidence.is_refuted:
        remarks.append(f"The factors act as a sum of products: {formula.expression(' × ')}.")
    if has_roles and not helps_decoder:
        remarks.append(f"Word order matters as the formula predicts: {evidence.reason}.")
    if has_roles:
        remarks += _unneeded(rivals)
    if set_aside is not None:
        remarks.append(f"A larger formula was set aside on validation data: {set_aside.reason}.")
    ties = _alternatives(rivals) if has_roles else ()
    limits = [*_unknown_note(scores), *ties, *_search_limits(rivals, study)]
    return Statement(lead, comparisons, remarks, limits, evidence)


def _listed_after(preposition: str, topics: Sequence[str]) -> str:
    """List the topics, each after the preposition: "to a, to b, and to c"."""
    *others, last = (f"{preposition} {topic}" for topic in topics)
    return f"{', '.join(others)}, and {last}" if others else last


def _no_roles(evidence: Evidence, study: Study) -> str:
    """Say why the formula shows no roles."""
    if evidence.standing == "untested":
        start = "Whether the best formula found shows roles could not be tested"
    elif evidence.standing == "no gain":
        start = "The best formula found is no finding"
    elif study.data.task.hosting:  # There a formula may just pick out the state's own word.
        start = "The best formula found does not show that word order is stored"
    else:
        return _interaction(evidence, "the best formula found")
    return f"{start}: {evidence.reason}."


def _interaction(evidence: Evidence, formula: str) -> str:
    """Say that the formula's gain may come from how words interact, and not from their order."""
    if evidence.is_undecided:
        return (
            f"There are too few inputs to tell whether {formula} describes word order, or only "
            f"how words interact: {evidence.reason}."
        )
    is_absent = evidence.order is not None and evidence.order.is_absent
    order = "their order is not stored" if is_absent else f"{formula} shows no role for their order"
    return f"Words interact, but {order}: {evidence.reason}."


def _unknown_note(scores: FitScores) -> Iterator[str]:
    if scores.unknown_inputs:
        outcome = "" if scores.substitution is None else ", which count as failed"
        yield (
            "A word or a role that training never showed occurs in "
            f"{counted(scores.unknown_inputs, 'test input')}{outcome}."
        )


def _site_is_unused(study: Study) -> bool:
    """Tell whether even the true states of an edited input fail to steer a patched model."""
    suite = study.test_suite
    if suite is None or not suite.answer_key.network.resumes:
        return False
    trials = suite.swaps(1)
    if not len(trials):
        return False
    patched = trials.share_of(trials.ceiling)
    unpatched = trials.share_of(trials.unpatched)
    return patched is not None and unpatched is not None and not site_is_used(patched, unpatched)


def _preamble(study: Study, site_is_unused: bool) -> Iterator[str]:
    """Say what a reader must know of the states before any claim about them."""
    if site_is_unused:
        yield _UNUSED
    if hosting := study.data.task.hosting:
        unit = "token" if hosting.in_tokens else "word"
        held = "the words up to it" if hosting.causal else "all the words"
        yield f"Each {unit} is the host of one state, which we model as a sum over {held}."


def _bag_of_words(
    bag: FitScores, evidence: Evidence, rivals: Rivals, set_aside: Evidence | None
) -> str:
    """State the finding of a search that ended with no factor."""
    by = "in held-out error" if rivals.by_fit_alone else "in what the decoder gives"
    tried = f"no factor (of {rivals.tried} tried)"
    text = (
        "Nothing beats a bag of words, in which all words have one role: on validation data, "
        f"{tried} gains clearly {by}."
    )
    if set_aside is not None and set_aside.standing == "no order":
        text = (
            f"{_interaction(set_aside, 'the formula that fits validation data best')} A formula "
            "can beat a bag of words merely by standing in for such interactions, so none is "
            "reported, and all words get one role."
        )
    elif evidence.over_mean is not None and evidence.over_mean.low <= 0:
        text = (
            f"Nothing was found. On validation data, {tried} gains clearly {by}, and not even a "
            "bag of words predicts the test encodings clearly better than their mean."
        )
    decoded = "" if bag.substitution is None else f", and substitution {percent(bag.substitution)}"
    return f"{text} On the test inputs, the bag has {r2_text(bag.r2)}{decoded}."


def _figures(subject: str, scores: FitScores, bag: FitScores, study: Study) -> Iterator[str]:
    """Yield the sentence with the main figure, and then those to compare it with."""
    best = study.scores(study.scheme_fitter.baselines[study.baseline], "test", surgery=False)

    def compare_baselines(figure: str, verb: str) -> str:
        of_bag = percent(getattr(bag, figure))
        if study.baseline == BAG:
            return f"The baseline is a bag of words. {verb} {of_bag}."
        return (
            f"The baseline is the best hand-made scheme, with {counted(best.roles, 'role')}. "
            f"{verb} {percent(getattr(best, figure))}, and a bag of words {of_bag}."
        )

    if scores.substitution is None:
        if scores.r2 is None:
            yield f"The formula has {r2_text(None)}."
            return
        explained = f"{percent(scores.r2)} of the test encodings' variance"
        yield f"{subject} explains {explained}, which is no causal claim."
        yield compare_baselines("r2", "It explains")
        return
    accuracy = study.own_accuracy
    outcome = "the network's own output" if accuracy is None else "the correct output"
    sampled = study.sampled
    inputs = f"a sample of {counted(sampled, 'test input')}" if sampled else "the test inputs"
    yield (
        f"{subject}, put in place of the encoding, gives {outcome} for "
        f"{percent(scores.substitution)} of {inputs} (substitution)."
    )
    real = "" if accuracy is None else f" The true encoding gives {percent(accuracy)}."
    yield compare_baselines("substitution", "In substitution, it gives") + real
    if scores.surgery is not None:
        yield (
            f"Replacing the vectors of {counted(study.chain, 'word')} in a true encoding "
            f"with those of other words gives the edited input's output {percent(scores.surgery)} "
            "of the time (surgery)."
        )


def _described(names: Iterable[str]) -> str:
    """Name these features in English, as alternatives."""
    return listed([feature_named(name).about for name in names], "or")


def _unneeded(rivals: Rivals) -> Iterator[str]:
    """Say which features the search tried and left out, and what the best of them would gain."""
    if familiar := [name for name in rivals.unneeded if name != rivals.best_addition]:
        yield f"A word's role does not need {_described(familiar)}."
    for name, share in rivals.by_output.items():
        yield (
            f"Adding {_described([name])} would gain {100 * share:z.1f} points on validation data, "
            "too few for a factor that needs the output."
        )
    if rivals.best_addition in rivals.unneeded and not rivals.by_output:
        points = round(100 * rivals.unneeded[rivals.best_addition], 1)
        gain = f"only {points} points" if points > 0 else "nothing"
        if points > 1:
            gain = f"{points} points, too few to be sure of,"
        yield (
            f"Of {counted(rivals.tried, 'feature')}, the search would next add "
            f"{_described([rivals.best_addition])}, which gains {gain} on validation data."
        )


def _alternatives(rivals: Rivals) -> Iterator[str]:
    for name, others in rivals.alternatives.items():
        yield f"For a word's role, {_described(others)} does about as well as {_described([name])}."


def _search_limits(rivals: Rivals, study: Study) -> Iterator[str]:
    """Say where the search took a short cut, or stopped early."""
    if rivals.by_fit_alone and study.test_suite:
        why = "the network mostly fails" if study.allowance.rating else "the budget is small"
        yield f"As {why}, the formula was chosen by the fit alone, and not by any output."
    if rivals.screened and rivals.screened < rivals.tried:
        yield (
            "At each step, the search ranked its candidates by a rough fit, and fitted only the "
            f"best {rivals.screened} in full."
        )
    if rivals.decoded:
        yield (
            "At each step, the search tested the network's output only for the "
            f"{rivals.decoded} candidates that fit best."
        )
    if study.test_suite and not study.data.task.hosting and study.data.task.tracer is None:
        yield "The search tried no factor that needs the output, which --interpreter would allow."
    if rivals.ran_out:
        yield "The search used up its budget, so a larger --budget might improve the formula."
    if rivals.at_limit:
        yield "The search stopped at its limit on factors, so more might help."
    if names := rivals.passed_over:
        skipped = [f"{_described([name])} ({name})" for name in names[:_MOST_NAMED]]
        if len(names) > _MOST_NAMED:
            skipped.append(f"{len(names) - _MOST_NAMED} more")
        yield (
            f"At some step there were too many roles to fit or features to try, so the search "
            f"skipped {listed(skipped)}."
        )
