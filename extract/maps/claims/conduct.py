"""Say whether the model does the task, and what it does instead."""

from ...support.wording import counted, probability, quoted
from ..prompts.prompt import braced
from ..results import Claim, Conduct, MapResult
from .words import claim, share

_INSTEAD = "so the map describes what it does instead"


def conduct_claims(result: MapResult) -> list[Claim]:
    conduct = result.survey.conduct
    assert conduct
    habits = [] if _does_task(result, conduct) else _habits(result, conduct)
    return [*_rare_answers(result), *_accuracy(result, conduct), *habits]


def _rare_answers(result: MapResult) -> list[Claim]:
    found = result.behaviour
    if not found or found.answers_share is None or found.answers_low is None:
        return []
    if found.answers_share >= result.settings.rare_answers_share:
        return []
    text = (
        "The model would hardly ever give the answers: together they have "
        f"{probability(found.answers_share)}. What follows is only about how it ranks them."
    )
    high = min(1, found.answers_high or 1)
    return [Claim(text, "the answers' probability", found.answers_share, found.answers_low, high)]


def _does_task(result: MapResult, conduct: Conduct) -> bool:
    """Whether the model is known to be well above chance."""
    accuracy = conduct.in_prompt or conduct.accuracy
    if accuracy is None or conduct.chance is None:
        return False
    return accuracy.low > conduct.chance and accuracy.value >= _enough(result, conduct.chance)


def _enough(result: MapResult, chance: float) -> float:
    return chance + result.settings.near_chance * (1 - chance)


def _accuracy(result: MapResult, conduct: Conduct) -> list[Claim]:
    accuracy, chance = conduct.accuracy, conduct.chance
    if accuracy is None or chance is None:
        return []
    text = (
        f"The model gets {share(accuracy.value)} of {counted(accuracy.edits, 'prompt')} right, "
        f"against {share(chance)} for {conduct.guess}."
    )
    judged = accuracy
    if conduct.in_prompt and accuracy.value < _enough(result, chance):
        judged = conduct.in_prompt  # The guess has fewer answers to choose from.
        text += f" If it too may choose only from the prompt, it gets {share(judged.value)}."
    if result.settings.only_correct:
        text += " The map is of those that it gets right."
    elif judged.high < chance:
        text += f" That is below chance, {_INSTEAD}."
    elif judged.high < _enough(result, chance):
        text += f" That is near chance, {_INSTEAD}."
    elif judged.low <= chance:
        text += " With so few prompts, that may be chance."
    elif judged.value < _enough(result, chance):
        text += " That is above chance, but may be only just."
    return [claim(text, "accuracy", [accuracy])]


def _habits(result: MapResult, conduct: Conduct) -> list[Claim]:
    """Say so if the model nearly always gives one answer, or repeats one slot."""
    habits = [(quoted(conduct.commonest[0]), conduct.commonest[1])]
    if conduct.copied:
        habits.append((f"the word in {braced(conduct.copied[0])}", conduct.copied[1]))
    what, how_often = max(habits, key=lambda habit: habit[1].value)
    halfway = (1 + 1 / len(result.answers)) / 2 if result.answers else 0.5  # From an even share.
    if how_often.value < result.settings.habit or how_often.low < halfway:
        return []
    text = (
        f"The model's likeliest {'answer' if result.answers else 'token'} is {what} for "
        f"{share(how_often.value)} of {counted(how_often.edits, 'prompt')}. If that is not the "
        "task, the map describes what it does instead."
    )
    return [claim(text, "share", [how_often])]
