"""Write a program's file, and run a program from its definition."""

import inspect
import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pprint import pformat
from typing import Any

from ...support.wording import layer_ranges, quoted, visible
from .. import variables
from ..program_figures import HELD
from . import runtime
from .definition import Definition, Step, Table
from .runtime import CausalModel, Shares

Predict = Callable[..., dict[str, float]]

_OPENING = '''"""A program that predicts what a language model answers, with or without patches.

    predict(prompt, patches={(layer, position): other_prompt})

Each function in `PROGRAM` is a variable, or a rule if it takes an `answer`. Its other parameters
name the slots and variables that it reads. An answer's score is its constant in `ANSWERS`, plus
what each rule returns. `SITES` has the share of each variable that a position holds, at each layer.
To test your own version, run `rolerules audit MAP --program FILE`.
"""
'''
_ENDING = '''

_MODEL = CausalModel(PROGRAM, SITES, ANSWERS)
_READER = Reader(FRAMES, LISTS, LAYERS, POSITIONS, TABLED)


def predict(prompt, patches=None, only=None):
    """Give each answer's probability among the answers.

    A patch gives a site the state that it has in another prompt. With `only`, it sets just the
    variables with those names.
    """
    return _MODEL.chances(_READER.words(prompt), _READER.patches(patches or {}), only)
'''


def where_held(shares: Shares) -> str:
    """Say where a program reads a variable, as in `"giver", layers 0 to 8; "last", layer 9`."""
    layers: dict[str, list[int]] = {}
    for layer in sorted(shares):
        for position, share in shares[layer].items():
            if share >= HELD:
                layers.setdefault(position, []).append(layer)
    return "; ".join(f"{quoted(name)}, {layer_ranges(layers[name])}" for name in layers)


def listing(definition: Definition) -> str:
    """Write the variables and the rules, each below a comment on what and where it is."""
    sites = definition.sites_read()
    slots = [name for name in definition.slots if where_held(sites.get(name, {}))]
    blocks = ["\n".join(f"# {name} is read at {where_held(sites[name])}." for name in slots)]
    for step in definition.steps:
        where = where_held(sites[step.name])
        about = visible(definition.english(step))
        comments = [f"{about[0].upper()}{about[1:]}."]
        if where:
            comments.append(f"{'It' if step.weight is None else 'Its result'} is read at {where}.")
        lines = (line for comment in comments for line in textwrap.wrap(comment, 96))
        blocks.append("".join(f"# {line}\n" for line in lines) + step.code)
    return "\n\n".join(blocks)


def program_text(definition: Definition) -> str:
    looked_up = {
        name for s in definition.steps if s.name in definition.tables for name in s.parents
    }
    data = {
        "ANSWERS": definition.answers,
        "SITES": definition.sites,
        "TABLES": definition.tables,
        "FRAMES": definition.frames,
        "LISTS": definition.lists,
        "LAYERS": definition.layers,
        "POSITIONS": definition.positions,
        "TABLED": sorted(looked_up & definition.slots.keys()),
    }
    constants = [f"PROGRAM = [{', '.join(step.name for step in definition.steps)}]"]
    for name, value in data.items():
        constants.append(f"{name} = {pformat(value, width=100, compact=True, sort_dicts=False)}")
    numbers = f"PLACES = {variables.PLACES!r}\n\n\n{inspect.getsource(variables.number_of)}"
    _, _, engine = inspect.getsource(runtime).partition("\n\n")
    engine = engine.replace("from ..variables import number_of\n", f"import re\n\n{numbers}\n")
    program = listing(definition).replace("\n\n", "\n\n\n")
    return f"{_OPENING}\n{program}\n\n\n" + "\n".join(constants) + f"\n\n{engine}{_ENDING}"


def predictor(definition: Definition) -> Predict:
    """Execute the file that a definition gives, and take its `predict`."""
    namespace: dict[str, Any] = {}
    exec(program_text(definition), namespace)
    predict: Predict = namespace["predict"]
    return predict


def causal_model(
    steps: Sequence[Step], tables: Mapping[str, Table], answers: Sequence[str]
) -> CausalModel:
    """Make a model of some steps, which has no sites yet, without the rest of a file."""
    namespace: dict[str, Any] = {**vars(runtime), "math": math, "TABLES": tables}
    exec("\n".join(step.code for step in steps), namespace)
    return CausalModel([namespace[step.name] for step in steps], {}, dict.fromkeys(answers, 0))
