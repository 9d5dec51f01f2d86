"""What the model predicts over its whole vocabulary, and how much of that the answers get."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from ...support.arrays import Floats
from ...support.errors import RoleRulesError
from ...support.wording import counted, listed, probability, quoted
from ..prompts.prompt import Pair, Part, Prompt
from ..results import Behaviour, Chances, Predictions
from ..settings import MapSettings
from .language_model import PromptedModel
from .patches import share_of

_SHOWN = 3  # How many of the likeliest tokens are shown for each case.
_ANSWER_SPACINGS = {" ": "Start each answer with a space", "": "Start no answer with a space"}


class _Respacing(NamedTuple):
    """A change to the spaces, in words, with the probability that the answers would then have."""

    advice: str
    share: float


def _answers_share(answers: Floats, vocabulary: Floats) -> Floats:
    """[prompts]: the answers' probability together, from their logits and those of all tokens."""
    share = np.exp(logsumexp(answers.astype(np.float64), axis=1) - logsumexp(vocabulary, axis=1))
    return np.asarray(np.minimum(1, share))


def _likeliest(model: PromptedModel, logits: Floats, also: Sequence[int] = ()) -> Chances:
    """List the columns that lead in any of the cases [cases, columns], and `also` those."""
    chances = softmax(logits, axis=1)
    leaders = np.argsort(-chances, axis=1)[:, :_SHOWN].ravel().tolist()
    columns = dict.fromkeys([*leaders, *also])
    return [(model.answers.name(column), chances[:, column].tolist()) for column in columns]


def predictions(
    model: PromptedModel,
    pair: Pair,
    compared: Floats,
    logits: Callable[[PromptedModel], Floats],
    always: Sequence[str] = (),
) -> Predictions:
    """List the likeliest tokens in some cases, from the logits [cases, answers] a map `compared`.

    `logits` computes the same cases with the model that it is given, here one that scores the whole
    vocabulary. The answers in `always` are listed however unlikely they are.
    """
    prompt, edited = pair
    answers = model.answers.texts or []
    chances = _likeliest(model, compared, [n for n, text in enumerate(answers) if text in always])
    if not answers:
        return Predictions(prompt.text, edited.text, chances)
    whole = model.whole
    vocabulary = logits(whole)
    shares = _answers_share(compared, vocabulary).tolist()
    return Predictions(prompt.text, edited.text, chances, _likeliest(whole, vocabulary), shares)


def measure_behaviour(model: PromptedModel, prompts: Sequence[Prompt]) -> Behaviour:
    if not model.answers.texts:
        return Behaviour(len(prompts))
    vocabulary = model.whole.logits(prompts)
    share = share_of(_answers_share(model.logits(prompts), vocabulary), np.ones(len(prompts)))
    assert share
    return Behaviour(len(prompts), share.value, share.low, share.high, model.answers.cut_short)


def require_likely_answers(
    model: PromptedModel, prompts: Sequence[Prompt], behaviour: Behaviour, settings: MapSettings
) -> None:
    """Stop if the model would hardly ever give the answers, and name the likely cause."""
    share = behaviour.answers_share
    if share is None or share * settings.misspelt_factor > 1:
        return  # The answers are too likely for any respacing to gain that factor.
    best = max(_respacings(model, prompts), key=lambda fix: fix.share, default=_Respacing("", 0))
    if best.share >= max(settings.rare_answers_share, settings.misspelt_factor * share):
        advice = f"{best.advice} The answers then have {probability(best.share)}."
    elif share >= settings.rare_answers_share:
        return
    elif model.readout.is_chat:
        advice = (
            "The reply starts otherwise, and only its first token is read. Ask in the prompt for "
            "the answer alone, or leave out --chat. If the model thinks first, switch that off "
            "with --chat-option."
        )
    else:
        advice = "Reword the prompts, so that an answer comes next."
    whole = model.whole
    top = _likeliest(whole, whole.logits(prompts[:1]))
    tokens = listed(f"{quoted(token)} ({probability(chance)})" for token, [chance] in top)
    raise RoleRulesError(
        f"the model would hardly ever give the answers: together they have {probability(share)}, "
        f"on average over {counted(len(prompts), 'prompt')}. After {quoted(prompts[0].text)}, its "
        f"likeliest tokens are {tokens}. {advice} To map these answers regardless, add "
        "--rare-answers."
    )


def _respacings(model: PromptedModel, prompts: Sequence[Prompt]) -> Iterator[_Respacing]:
    """Try removing white space from the prompts' ends, respacing the answers' starts, or both."""
    answers = list(model.answers.texts or ())
    endings: list[tuple[list[str], Sequence[Prompt]]] = [([], prompts)]
    if any(prompt.text != prompt.text.rstrip() for prompt in prompts):
        kind = "a newline" if any(prompt.text.endswith("\n") for prompt in prompts) else "a space"
        trimmed = [Prompt((Part(prompt.text.rstrip()),)) for prompt in prompts]
        endings.append(([f"The prompts end in {kind}: remove it."], trimmed))
    for ending_advice, texts in endings:
        for space, spacing_advice in _ANSWER_SPACINGS.items():
            respelt = [space + answer.lstrip(" ") for answer in answers]
            advice = list(ending_advice)
            if respelt != answers:
                advice.append(f"{spacing_advice}, as in {quoted(respelt[0])}.")
            if not advice:
                continue
            try:
                mended = model.comparing(list(dict.fromkeys(respelt)), texts[0])
                share = measure_behaviour(mended, texts).answers_share
            except RoleRulesError:  # This model may not tell the new spellings apart.
                continue
            yield _Respacing(" ".join(advice), share or 0)
