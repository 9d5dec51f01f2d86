"""Find out whether the model does the task, or something simpler."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from statistics import fmean

import numpy as np

from ...stats.intervals import score
from ...support.arrays import Bools
from ...support.wording import quoted
from ..prompts.correct import drawn_prompts
from ..prompts.prompt import Prompt, Prompts
from ..results import Conduct, Effect
from ..settings import MapSettings
from .language_model import PromptedModel

_FROM_PROMPT = "a random answer from the prompt"


def likeliest_answers(
    model: PromptedModel, among: Callable[[Prompt], Sequence[str]], prompts: Sequence[Prompt]
) -> list[str]:
    """Give a prompt's likeliest answer `among` some, or with no answers its likeliest token."""
    if not prompts:
        return []
    logits = model.logits(prompts)
    if not model.answers.texts:
        return [model.answers.name(column) for column in logits.argmax(axis=1)]
    columns = {text: column for column, text in enumerate(model.answers.texts)}
    likeliest = []
    for prompt, row in zip(prompts, logits, strict=True):
        rivals = among(prompt)
        likeliest.append(rivals[int(row[[columns[rival] for rival in rivals]].argmax())])
    return likeliest


def _in_prompt(task: Prompts, prompt: Prompt) -> Sequence[str]:
    """List the answers that stand in a prompt, or all of them if that leaves no choice."""
    words = set(prompt.words.values())
    rivals = task.rival_answers(prompt)
    found = [answer for answer in rivals if answer.strip() in words]
    return found if len(found) > 1 else rivals


def are_correct(model: PromptedModel, task: Prompts, prompts: Sequence[Prompt]) -> Bools:
    given = zip(prompts, likeliest_answers(model, task.rival_answers, prompts), strict=True)
    return np.array([answer in task.correct_answers(prompt) for prompt, answer in given], bool)


def measure_conduct(model: PromptedModel, task: Prompts, settings: MapSettings) -> Conduct:
    """Ask the model a number of different prompts. A table's rows are asked from both sides."""
    drawn = drawn_prompts(task, settings.seed, settings.most_prompts)
    is_judged = any(task.correct_answers(prompt) for prompt in drawn)
    both_sides = (p for prompt in drawn for p in task.sides(prompt))
    by_text = {prompt.text: prompt for prompt in both_sides}  # One may stand in several rows.
    prompts = list(by_text.values())[: settings.asked_prompts if is_judged else settings.contexts]
    given = dict(zip(prompts, likeliest_answers(model, task.rival_answers, prompts), strict=True))
    [(commonest, _)] = Counter(given.values()).most_common(1)
    copies = {
        slot: _share(p.words.get(slot) == answer.strip() for p, answer in given.items())
        for slot in prompts[0].words
    }
    correct = {p: task.correct_answers(p) for p in prompts if task.correct_answers(p)}
    guess, chance = _best_guess(task, correct) if correct else ("", None)
    in_prompt = None
    if guess == _FROM_PROMPT:
        chosen = likeliest_answers(model, partial(_in_prompt, task), list(correct))
        in_prompt = _share(
            one in right for one, right in zip(chosen, correct.values(), strict=True)
        )
    return Conduct(
        accuracy=_share(given[p] in answers for p, answers in correct.items()) if correct else None,
        chance=chance,
        guess=guess,
        commonest=(commonest, _share(answer == commonest for answer in given.values())),
        copied=max(copies.items(), key=lambda copy: copy[1].value, default=None),
        in_prompt=in_prompt,
    )


def _share(hits: Iterable[bool]) -> Effect:
    each = np.array(list(hits))
    found = score(each, np.arange(len(each)))
    assert found
    return Effect(found.value, found.low, found.high, found.count)


def _best_guess(task: Prompts, correct: dict[Prompt, list[str]]) -> tuple[str, float]:
    """Find the best way to guess that needs no grasp of the task, and its accuracy."""

    def at_random(among: Sequence[str], prompt: Prompt) -> float:
        return len(set(among) & set(correct[prompt])) / len(among)

    [(commonest, count)] = Counter(a for each in correct.values() for a in each).most_common(1)
    is_two_way = any(len(task.rival_answers(p)) < len(task.answers or ()) for p in correct)
    blind = "chance, in a choice between its row's two answers" if is_two_way else "a random answer"
    guesses: dict[str, float] = {
        blind: fmean([at_random(task.rival_answers(p), p) for p in correct]),
        _FROM_PROMPT: fmean([at_random(_in_prompt(task, p), p) for p in correct]),
        f"always {quoted(commonest)}": count / len(correct),
    }
    # The commonest answer of a sample always leads a little, so it must lead by its noise.
    noise = dict(zip(guesses, [0, 0, 2 * np.sqrt(count) / len(correct)], strict=True))
    best = max(guesses, key=lambda guess: round(guesses[guess] - noise[guess], 9))
    return best, guesses[best]
