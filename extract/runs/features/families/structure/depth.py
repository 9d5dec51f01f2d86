"""`depth(R)`: how many constituents with the label R enclose the word.

`depth(R,2)` counts only those that are the second part of their parent, `depth(R,"and")` those
just after the word "and", and `depth(R,VERB)` those with a word of the class VERB as a child.
"""

import json
import re

from .....data.trees import Node
from .....support.wording import ordinal, quoted, with_article
from .....tasks.grammars.grammar import Grammar
from .....tasks.grammars.shape import CountOf, Shape
from ...feature import Feature

_NAME = re.compile(r'depth\((\w+)(?:,(?:(\d+|".*")|(\w+)))?\)')


def depth_of(
    place_or_word: int | str | None, word_class: str | None, shape: Shape, node: Node | None
) -> int | CountOf:
    """Count `node` and its ancestors of the same label that pass the name's filter, if any."""
    if node is None or (word_class and word_class not in shape.heads):
        return 0
    enclosing = [other for other in node.lineage() if other.label == node.label]
    if word_class is not None:
        return sum(shape.heads[word_class].get(other) in other.children for other in enclosing)
    if isinstance(place_or_word, str):
        # A shape has no words, so leave a placeholder that counts the word in each real input.
        places_before = {other.start - 1 for other in enclosing if other.start > 0}
        return CountOf(place_or_word, tuple(places_before))
    if place_or_word is None:
        return len(enclosing)
    return sum(other.index == place_or_word for other in enclosing)


def named(name: str) -> Feature | None:
    if not (match := _NAME.fullmatch(name)):
        return None
    label, literal, word_class = match.groups()
    place_or_word = json.loads(literal) if literal else None
    which = ""
    if word_class is not None:
        which = f" that directly hold {with_article(word_class)}"
    elif isinstance(place_or_word, str):
        which = f" that come just after {quoted(place_or_word)}"
    elif place_or_word is not None:
        which = f" that are the {ordinal(place_or_word)} part of their parent"

    def fault(grammar: Grammar) -> str | None:
        in_class = grammar.fault_in_class(word_class) if word_class else None
        return grammar.fault_in_label(label) or in_class

    return Feature(
        name,
        kind="number",
        cost=0.5 if which else 0.4,
        about=f"the number of {label} nodes around it{which}",
        compute=depth_of,
        arguments=(place_or_word, word_class),
        reads="node",
        steps=(("", label),),  # Up to the nearest node with this label.
        fault=fault,
        counted_word=place_or_word if isinstance(place_or_word, str) else None,
    )
