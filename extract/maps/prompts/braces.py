"""Split and fill in text that names slots between braces, as in "{giver} gave it to"."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from string import Formatter

from ...support import limits


def pieces(template: str) -> list[tuple[str, str]]:
    """Split "a {b} c" into ("a ", "b") and (" c", ""). A stray brace raises ValueError."""
    split = []
    text = ""
    for literal, name, form, conversion in Formatter().parse(template):
        text += literal  # A doubled brace ends a literal, but not the fixed text.
        if name is not None:
            if form or conversion or not name:
                raise ValueError("a slot is written {name}, with nothing else between the braces")
            split.append((text, name))
            text = ""
    return [*split, (text, "")] if text else split


def references(template: str) -> list[str]:
    """List the slots that a template names, in order and with repeats."""
    return [name for _, name in pieces(template) if name]


def escaped(text: str) -> str:
    """Make a template that gives this text as it stands."""
    return text.replace("{", "{{").replace("}", "}}")


def filled(template: str, word_of: Callable[[str], str]) -> str:
    """Put each slot's word in place of its name."""
    if "{" not in template and "}" not in template:
        return template  # Most are plain words, and a map fills in many thousands.
    return "".join(text + (word_of(name) if name else "") for text, name in pieces(template))


def all_fillings(template: str, words_of: Callable[[str], Sequence[str]]) -> Iterator[str]:
    """Fill in the template with each choice among its slots' words."""
    choices = []
    for text, name in pieces(template):
        choices += [[text], words_of(name) if name else [""]]
    return map("".join, product(*choices))


def distinct_texts(texts: Iterable[str]) -> list[str]:
    """Drop repeats. Stop just past the limit, as nested slots can make more than memory holds."""
    distinct: dict[str, None] = {}
    for text in texts:
        distinct[text] = None
        if len(distinct) > limits.SLOT_VALUES:
            break
    return list(distinct)
