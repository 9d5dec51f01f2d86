"""SCAN (Lake and Baroni 2018): commands, and the actions that they mean."""

from collections.abc import Sequence

from ...data.corpus import Corpus
from ...data.splits import Splits, shuffled_key
from ..grammars.language import whole_language
from ..task import Background, Published, Task, bundled_grammar, with_outputs

_REPEATS = {"twice": 2, "thrice": 3}
_PUBLISHED = Published(
    source="Soulos, McCoy, Linzen and Smolensky (2020)",
    conditions="their own network, the official simple split, "
    "an assigner that saw every word, and substitution with roles from ROLE",
    rules="47 lines by hand, 40 of them rules",
    lines=47,
    exact_match=0.987,
    table1={
        "ROLE continuous": 0.9483,
        "ROLE snapped": 0.8171,
        "ROLE discrete": 0.9244,
        "LTR": 0.0668,
        "RTL": 0.0696,
        "Bi": 0.1072,
        "Tree": 0.0431,
        "Wickel": 0.4400,
        "BOW": 0.0452,
    },
)


def interpret(words: Sequence[str]) -> list[str]:
    """Return the actions of a command that the grammar accepts."""
    for index, word in enumerate(words):
        if word in ("and", "after"):
            left = interpret(words[:index])
            right = interpret(words[index + 1 :])
            return left + right if word == "and" else right + left
    if words[-1] in _REPEATS:
        return interpret(words[:-1]) * _REPEATS[words[-1]]
    action = [] if words[0] == "turn" else [f"I_{words[0].upper()}"]
    if len(words) == 1:
        return action
    turn = [f"I_TURN_{words[-1].upper()}"]
    if words[1] == "around":
        return (turn + action) * 4
    return turn * (2 if words[1] == "opposite" else 1) + action


def _task() -> Task:
    grammar = bundled_grammar("scan.lark")

    def data() -> Splits[Corpus]:
        commands = sorted(whole_language(grammar) or (), key=shuffled_key)
        return with_outputs(commands, interpret, "SCAN")

    return Task(
        "scan",
        grammar,
        content_classes=("ACTION", "DIRECTION"),
        swappable=("ACTION", "ROTATION", "DIRECTION", "COUNT"),
        interpreter=interpret,
        data=data,
        background=Background(published=_PUBLISHED, output_verb="is carried out"),
    )


TASKS = {"scan": _task}
