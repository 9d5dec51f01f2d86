"""Grammars and inputs of any size, to time `check-grammar` on."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from pathlib import Path
from string import ascii_uppercase

# After PCFG SET (Hupkes, Dankers, Mul and Bruni 2020): functions on strings of elements.
UNARY = ("copy", "reverse", "shift", "echo", "swap", "repeat")
BINARY = ("append", "prepend", "remove_first", "remove_second")
FUNCTIONS = f"""
start: value
value: UNARY value | BINARY value "," value | string
string: ELEMENT+
UNARY: {" | ".join(f'"{word}"' for word in UNARY)}
BINARY: {" | ".join(f'"{word}"' for word in BINARY)}
ELEMENT: /[A-Z][0-9]+/
"""

Case = tuple[str, list[str]]


def distinct(count: int, draw: Callable[[], list[str]]) -> list[str]:
    inputs: dict[str, None] = {}
    while len(inputs) < count:
        inputs[" ".join(draw())] = None
    return list(inputs)


def functions(count: int = 5000, calls: int = 7) -> Case:
    """With `calls` functions in an input on average, and about three times as many words."""
    chooser = random.Random(0)

    def value(size: int) -> list[str]:
        if not size:
            letters = chooser.choices(ascii_uppercase, k=chooser.randint(1, 5))
            return [f"{letter}{chooser.randint(1, 20)}" for letter in letters]
        if chooser.random() < 0.6:
            return [chooser.choice(UNARY), *value(size - 1)]
        left = chooser.randrange(size)
        return [chooser.choice(BINARY), *value(left), ",", *value(size - 1 - left)]

    return FUNCTIONS, distinct(count, lambda: value(chooser.randint(1, 2 * calls - 1)))


def phrases(rules: int, count: int = 2000) -> Case:
    """Each rule but the first has two words of its own, and may hold two other rules."""
    chooser, size = random.Random(0), rules - 1
    inner = [[chooser.randrange(size) for _ in range(2)] for _ in range(size)]
    lines = ["start: " + " | ".join(f"p{n}" for n in range(size))]
    lines += [f'p{n}: "open{n}" p{a} p{b} | "leaf{n}"' for n, (a, b) in enumerate(inner)]

    def phrase(n: int, room: int) -> list[str]:
        if not room or chooser.random() < 0.3:
            return [f"leaf{n}"]
        return [f"open{n}", *(word for m in inner[n] for word in phrase(m, room - 1))]

    return "\n".join(lines), distinct(count, lambda: phrase(chooser.randrange(size), 4))


def operators(rules: int, count: int = 2000) -> Case:
    """One rule for each level of precedence."""
    chooser, size = random.Random(0), rules - 1
    lines = [f'?e{n}: e{n} "op{n}" e{n + 1} | e{n + 1}' for n in range(size)]
    lines.append(f'?e{size}: NAME | "(" e0 ")"\nNAME: "x" | "y" | "z"')

    def terms() -> Iterator[str]:
        yield chooser.choice("xyz")
        for _ in range(chooser.randint(2, 8)):
            yield from (f"op{chooser.randrange(size)}", chooser.choice("xyz"))

    return "\n".join(lines), distinct(count, lambda: list(terms()))


def ambiguous(words: int) -> Case:
    return 'e: e e | "a"', [" ".join("a" * words)]


CASES: dict[str, Callable[[], Case]] = {
    "5,000 nested functions": functions,
    "50,000 nested functions": lambda: functions(50_000),
    "5,000 nested functions, nine times as long": lambda: functions(calls=70),
    "21 phrase rules": lambda: phrases(21),
    "201 phrase rules": lambda: phrases(201),
    "21 levels of operators": lambda: operators(21),
    "201 levels of operators": lambda: operators(201),
    "200 words with any bracketing, refused": lambda: ambiguous(200),
}


def written(case: Case, folder: Path) -> list[object]:
    """The command that checks it."""
    (folder / "grammar.lark").write_text(case[0] + "\n")
    (folder / "inputs.txt").write_text("\n".join(case[1]) + "\n")
    return ["check-grammar", folder / "grammar.lark", "--inputs", folder / "inputs.txt"]
