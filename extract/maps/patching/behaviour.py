"""What the model really predicts, of which a map compares only the answers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np
from scipy.special import logsumexp, softmax

from ...support.arrays import Floats
from ...support.errors import RoleRulesError
from ...support.wording import counted, listed, probability, quoted
from ..prompts.prompt import Pair, Part, Prompt
from ..results import RARE, Behaviour, Worked, likeliest
from .language_model import PromptedModel

_MISSPELT = 100  # Answers are taken for misspelt if other spacing makes them so much likelier.


def _answers_share(answers: Floats, vocabulary: Floats) -> Floats:
    """[prompts]: the answers' probability together, from their logits and those of all tokens."""
    share = np.exp(logsumexp(answers.astype(np.float64), axis=1) - logsumexp(vocabulary, axis=1))
    return np.asarray(np.minimum(1, share))


def worked(
    model: PromptedModel,
    pair: Pair,
    compared: Floats,
    logits: Callable[[PromptedModel], Floats],
    always: Sequence[str] = (),
) -> Worked:
    """Some predictions for a reader, from the logits [cases, answers] that a map has `compared`.

    `logits` gives the same cases for a model with other columns. The answers in `always` are shown,
    however unlikely they are.
    """
    prompt, edited = pair
    columns = [n for n, text in enumerate(model.answers.texts or ()) if text in always]
    result = Worked(
        prompt=prompt.text,
        edited=edited.text,
        chances=likeliest(softmax(compared, axis=1), model.answers.name, columns),
    )
    if model.answers.texts:
        whole = model.comparing(None, prompt)
        vocabulary = logits(whole)
        result.top_tokens = likeliest(softmax(vocabulary, axis=1), whole.answers.name)
        result.answers_share = _answers_share(compared, vocabulary).tolist()
    return result


def measure_behaviour(model: PromptedModel, prompts: Sequence[Prompt]) -> Behaviour:
    if not model.answers.texts:
        return Behaviour(prompts=len(prompts))
    vocabulary = model.comparing(None, prompts[0]).logits(prompts)
    return Behaviour(
        prompts=len(prompts),
        answers_share=float(_answers_share(model.logits(prompts), vocabulary).mean()),
        cut_short=model.answers.cut_short,
    )


def require_likely_answers(model: PromptedModel, prompts: Sequence[Prompt], share: float) -> None:
    """Stop if the model would hardly ever give the answers, and name the likely cause."""
    if share * _MISSPELT > 1:
        return
    rivals = _other_spacings(model, prompts)
    best, advice = max(rivals, key=lambda rival: rival[0], default=(0.0, ""))
    is_misspelt = best >= max(RARE, _MISSPELT * share)
    if share >= RARE and not is_misspelt:
        return
    if is_misspelt:
        advice += f" The answers then have {probability(best)}."
    elif model.prompting.is_chat:
        advice = (
            "The reply starts otherwise, and only its first token is read. Ask in the prompt for "
            "the answer alone, or leave out --chat. If the model thinks first, switch that off "
            "with --chat-option."
        )
    else:
        advice = "Reword the prompts, so that an answer comes next."
    whole = model.comparing(None, prompts[0])
    chances = likeliest(softmax(whole.logits(prompts[:1]), axis=1), whole.answers.name)
    tokens = listed(f"{quoted(token)} ({probability(each[0])})" for token, each in chances)
    raise RoleRulesError(
        f"the model would hardly ever give the answers: together they have {probability(share)}, "
        f"on average over {counted(len(prompts), 'prompt')}. After {quoted(prompts[0].text)}, its "
        f"likeliest tokens are {tokens}. {advice} To map these answers regardless, add "
        "--rare-answers."
    )


def _other_spacings(model: PromptedModel, prompts: Sequence[Prompt]) -> Iterator[tuple[float, str]]:
    """The answers' share under each usual mend of the spaces, with that mend in words."""
    answers = list(model.answers.texts or ())
    ends = {"": prompts}
    if any(prompt.text != prompt.text.rstrip() for prompt in prompts):
        kind = "a newline" if any(prompt.text.endswith("\n") for prompt in prompts) else "a space"
        trimmed = [Prompt((Part(prompt.text.rstrip()),)) for prompt in prompts]
        ends[f"The prompts end in {kind}: remove it."] = trimmed
    for end_advice, texts in ends.items():
        for space, advice in (
            (" ", "Start each answer with a space"),
            ("", "Start no answer with a space"),
        ):
            spelt = [space + answer.lstrip(" ") for answer in answers]
            mends = [end_advice] if end_advice else []
            if spelt != answers:
                mends.append(f"{advice}, as in {quoted(spelt[0])}.")
            with suppress(RoleRulesError):  # This model may not tell the new spellings apart.
                if mends:
                    respelt = model.comparing(list(dict.fromkeys(spelt)), texts[0])
                    yield measure_behaviour(respelt, texts).answers_share or 0, " ".join(mends)
