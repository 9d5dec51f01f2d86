"""Variables that come from the user: labels, attributes, columns, correct answers and functions."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from numbers import Real
from random import Random
from typing import Any

from ...data.table import shortened
from ...support.errors import RoleRulesError
from ...support.usercode import describe_failure, load_function
from ..settings import MapSettings
from ..variables import KINDS
from .prompt import Given, Prompt, Prompts

_CORRECT = "correct"

Compute = Callable[[Prompt], str]  # It gives "" if it cannot tell.


def settle_variables(task: Prompts, settings: MapSettings) -> None:
    """Tabulate all of a task's variables, with any functions of `settings`."""
    computed = task.own_variables() | user_variables(task, settings.variables or ())
    some = list(sample_prompts(task, settings, settings.contexts))
    correct = [_correct(task, prompt) for prompt in some]
    labels = (list(map(of, some)) for name, of in computed.items() if name.startswith("label("))
    # A label that says the same is easier to read, and rules on both could cancel.
    if any(correct) and not any(_are_twins(correct, label) for label in labels):
        computed[_CORRECT] = partial(_correct, task)
    if computed:
        tabulate(task, computed, list(sample_prompts(task, settings, settings.tabulated_prompts)))


def _are_twins(one: Sequence[str], other: Sequence[str]) -> bool:
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))


def _correct(task: Prompts, prompt: Prompt) -> str:
    return " or ".join(task.correct_answers(prompt))


def revive_variables(task: Prompts) -> None:
    """Let a stored task work out further values of the variables that need no code of a user's."""
    computed = task.own_variables()
    computed[_CORRECT] = partial(_correct, task)
    for name in computed.keys() & task.given.keys():
        task.given[name].compute = computed[name]


def sample_prompts(task: Prompts, settings: MapSettings, count: int) -> Iterator[Prompt]:
    """Draw up to `count` prompts. Each comes with its edits, which show the slots that matter."""
    random = Random(settings.seed)
    met: set[Prompt] = set()
    attempt = 0
    while len(met) < count and attempt < settings.patience:
        prompt = task.draw(random, "train")
        attempt = attempt + 1 if prompt in met else 0
        for each in (prompt, *(kind.make(prompt, random) for kind in task.kinds)):
            if each and each not in met:
                met.add(each)
                yield each


def tabulate(task: Prompts, computed: dict[str, Compute], prompts: Sequence[Prompt]) -> None:
    """Give a task each variable that varies, as a table over the fewest slots that decide it."""
    words = [prompt.words for prompt in prompts]
    for name, compute in computed.items():
        values = [compute(prompt) or "(none)" for prompt in prompts]
        reads = list(dict.fromkeys(slot for each in words for slot in each))
        table = _table(words, values, reads)
        if table is None or len(set(values)) < 2:
            continue
        for slot in reads[::-1]:
            fewer = [other for other in reads if other != slot]
            if shorter := _table(words, values, fewer):
                reads = fewer
                table = shorter
        task.given[name] = Given(name=name, reads=reads, values=table, compute=compute)


def _table(
    words: Sequence[dict[str, str]], values: Sequence[str], reads: Sequence[str]
) -> dict[str, str] | None:
    """List the values by some slots' words, or give None if those do not decide them."""
    table: dict[str, str] = {}
    for each, value in zip(words, values, strict=True):
        if table.setdefault(Given.key(each, reads), value) != value:
            return None
    return table


def user_variables(task: Prompts, functions: Sequence[Any]) -> dict[str, Compute]:
    """Load a user's functions, each a callable or FILE.py:NAME."""
    computed: dict[str, Compute] = {}
    for given in functions:
        function = given if callable(given) else load_function(str(given))
        name = getattr(function, "__name__", "") if callable(given) else str(given).split(":")[-1]
        if not name.isidentifier() or name in (*KINDS, "curve", "other", *computed):
            raise RoleRulesError(
                f"a variable is named after its function, and {name!r} is taken or is no name. "
                "Define the function with `def`, under another name."
            )
        computed[name] = partial(_called, task, name, function)
    return computed


def _called(task: Prompts, name: str, function: Callable[..., Any], prompt: Prompt) -> str:
    words = task.texts_of(prompt)
    try:
        value = function(dict(words))
    except Exception as error:
        cause = describe_failure(error)
        raise RoleRulesError(f"the variable {name} fails on {words}: {cause}") from error
    plain = value.item() if getattr(value, "ndim", None) == 0 else value
    if plain is not None and not isinstance(plain, str | Real | tuple):
        raise RoleRulesError(
            f"the variable {name} must give text, a number, a truth value or None, but gives "
            f"{shortened(value)} for {words}"
        )
    return str(plain) or "(empty)"
