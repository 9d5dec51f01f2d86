"""Tell a task its correct answers, by a user's function."""

from collections.abc import Callable
from random import Random
from typing import Any

from ...data.table import shortened
from ...support.errors import RoleRulesError, suggest
from ...support.usercode import describe_failure, load_function
from ...support.wording import quoted
from ..settings import MapSettings
from .prompt import Prompt, Prompts
from .template_files import Source, checked_answers


def drawn_prompts(task: Prompts, seed: int, count: int) -> list[Prompt]:
    random = Random(seed)
    return [task.draw(random, "train") for _ in range(count)]


def settle_correct_answers(task: Prompts, settings: MapSettings) -> None:
    """Give the task any function of `settings`. Require that correct answers are among all."""
    if settings.correct is not None:
        given = settings.correct
        task.judge = _checked(given if callable(given) else load_function(str(given)))
    prompts = drawn_prompts(task, settings.seed, settings.most_prompts)
    correct = {answer: prompt for prompt in prompts for answer in task.correct_answers(prompt)}
    if not correct:
        if settings.only_correct:
            raise RoleRulesError("--only-correct needs the correct answers: `correct` or --correct")
        return
    task.answers = task.answers or checked_answers(sorted(correct), Source("--correct"))
    for answer in sorted(correct.keys() - set(task.answers)):
        raise RoleRulesError(
            f"the correct answer to {quoted(correct[answer].text)} is {quoted(answer)}, which is "
            f"not among the answers.{suggest(answer, task.answers)}"
        )


def _checked(function: Callable[..., Any]) -> Callable[[dict[str, str]], list[str]]:
    """Make a user's function give a list of texts, or a clear error."""

    def answers(words: dict[str, str]) -> list[str]:
        try:
            given = function(dict(words))
        except Exception as error:
            raise RoleRulesError(
                f"--correct fails on {words}: {describe_failure(error)}"
            ) from error
        several = [] if given is None else given
        several = several if isinstance(several, list | tuple | set) else [several]
        if not all(isinstance(answer, str) and answer for answer in several):
            raise RoleRulesError(
                f'--correct must give text such as " Rome", a list of texts or None, but gives '
                f"{shortened(given)} for {words}"
            )
        return sorted(several)

    return answers
