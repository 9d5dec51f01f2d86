"""Numbers and words as they are printed."""

import json
import math
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import groupby

from rich.cells import cell_len

NO_VARIANCE = "one input has no variance to explain"
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float | None, digits: int = 1) -> str:
    """Format a share in per cent, adding digits so that 0.9996 is 99.96% and not 100.0%."""
    if share is None:
        return "–"
    while share < 1 and digits < 6 and round(100 * share, digits) >= 100:
        digits += 1
    return f"{share:z.{digits}%}"


def probability(chance: float) -> str:
    """Format a probability in per cent, with digits enough to show that it is not 0: 0.003%."""
    if 0.9999 < chance < 1:
        return ">99.99%"
    digits = -math.floor(math.log10(100 * chance)) if 0 < chance < 0.01 else 0
    return percent(chance, digits) if digits <= 6 else "<0.000001%"


def r2_text(r2: float | None) -> str:
    return f"no R² ({NO_VARIANCE})" if r2 is None else f"R² {r2:z.3f}"


def ordinal(number: int, *, from_end: bool = False) -> str:
    """Name a place, such as "third", "21st", or from the end "second-to-last"."""
    if from_end and number == 1:
        return "last"
    suffix = "th" if 10 < number % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    name = _ORDINALS[number - 1] if 0 < number <= len(_ORDINALS) else f"{number}{suffix}"
    return f"{name}-to-last" if from_end else name


def with_article(noun: str) -> str:
    return f"{'an' if noun[:1].upper() in 'AEIOU' else 'a'} {noun}"


def visible(text: str) -> str:
    """Put text on one line, with an escape for each character that would not show as itself."""
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)


def quoted(text: str) -> str:
    return visible(json.dumps(text, ensure_ascii=False))


def padded(text: str, width: int) -> str:
    """Fill text with spaces to `width` of a terminal's columns."""
    return text + " " * (width - cell_len(text))


def listed(items: Iterable[str], last: str = "and") -> str:
    """Join one or more items as in "a, b and c"."""
    *others, final = items
    return f"{', '.join(others)} {last} {final}" if others else final


def as_sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def differences(text: str, other: str) -> list[tuple[str, bool]]:
    """Split `text` into stretches of words, each with whether it differs from `other`.

    Where `text` lacks words that `other` has, the stretch is the insertion mark "‸".
    """
    words = text.split()
    steps = SequenceMatcher(None, words, other.split(), autojunk=False).get_opcodes()
    return [(" ".join(words[start:end]) or "‸", kind != "equal") for kind, start, end, *_ in steps]


def marked(text: str, other: str) -> str:
    """Put «» round the words of `text` that differ from `other`."""
    return " ".join(f"«{part}»" if differs else part for part, differs in differences(text, other))


def layer_ranges(layers: Sequence[int]) -> str:
    """Name some layers, with runs of three or more shortened: "layers 0 to 7 and 9"."""
    parts = []
    # Within a run of consecutive numbers, a layer less its index is constant.
    for _, pairs in groupby(enumerate(layers), lambda pair: pair[1] - pair[0]):
        run = [str(layer) for _, layer in pairs]
        parts += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
    return f"{'layers' if len(layers) > 1 else 'layer'} {listed(parts)}"
