"""Variables: named functions of a prompt's slots, from which roles are made.

A map's exported programs carry a copy of this file, so it needs only the standard library.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

NO_REPEAT = "no repeat"
OTHER = "other"
_ORDERED_LISTS = (
    "monday tuesday wednesday thursday friday saturday sunday",
    "january february march april may june july august september october november december",
    "one two three four five six seven eight nine ten eleven twelve",
    "a b c d e f g h i j k l m n o p q r s t u v w x y z",
)
PLACES = {word: n for words in _ORDERED_LISTS for n, word in enumerate(words.split(), start=1)}

Groups = tuple[tuple[str, ...], ...]
Word = Any  # A filled slot. It has `text`, `slot`, and the `kind` of list that it draws on.


def number_of(text: str) -> float | None:
    """Read a numeral, or the place of a day, a month, a number's name or a letter."""
    text = text.strip().lower()
    return float(text) if re.fullmatch(r"[-+]?\d{1,15}(\.\d+)?", text) else PLACES.get(text)


class Scene:
    """What a position can know of a prompt: the `words` so far, and the template's number.

    `given` looks up a variable that came from the user, by its name.
    """

    def __init__(self, words: Sequence[Word], layout: int, given: Callable[[str], str]) -> None:
        self.words = words
        self.layout = layout
        self.given = given
        self.texts = {word.slot: word.text for word in words}
        self.known: dict[object, str] = {}  # The values that have been worked out.

    def source_of(self, slot: str) -> Word:
        """Find the first other slot with the same word as this one, or None."""
        text = self.texts.get(slot)
        return next((w for w in self.words if text and w.text == text and w.slot != slot), None)

    def rank(self, word: Word) -> int:
        """Count the earlier slots of the same list: 0 for the first name, and so on."""
        return [other.slot for other in self.words if other.kind == word.kind].index(word.slot)


class Variable(NamedTuple):
    """A variable of one of the `KINDS`, which reads the slots that it is `of`.

    One that came from the user has a `name`. `values` counts those that the fitted prompts show.
    If it `is_joint`, it has so many that it can stand in for the words of all its slots.
    """

    kind: str
    of: tuple[str, ...] = ()
    name: str = ""
    groups: Groups = ()
    values: int = 2
    is_joint: bool = False

    @property
    def is_of_one_word(self) -> bool:
        """Whether it came from the user, and one slot's word decides it, as for a label."""
        return bool(self.name) and len(self.of) == 1

    def __str__(self) -> str:
        symbol = self.kind.split()[0]
        return self.name or (f"{symbol}({', '.join(self.of)})" if self.of else symbol)

    def value(self, scene: Scene, word: Word = None) -> str:
        """Give its value in a scene. Some kinds have one for each `word`."""
        key = (self.kind, self.of, self.name, word and word.slot)
        if self.groups or key not in scene.known:
            scene.known[key] = KINDS[self.kind].value(self, scene, word)
        return scene.known[key]


class Rule(NamedTuple):
    """A role for the words at which a `variable` has a `value`. With none, it is for any other."""

    variable: Variable | None = None
    value: str = ""

    def __str__(self) -> str:
        return f"{self.variable} = {self.value}" if self.variable else OTHER

    def passes(self, scene: Scene, word: Word) -> bool:
        return self.variable is None or self.variable.value(scene, word) == self.value


def bound(
    slots: Sequence[str], rules: Sequence[Rule], factors: Sequence[Variable], scene: Scene
) -> list[tuple[str | None, str]]:
    """List (word, role) for the `slots`. With no slots, give the one pair (None, role).

    A role is the first rule that a word passes, with its value of each factor. If there are rules,
    a word that passes none is not held.
    """
    pairs = []
    for word in [word for word in scene.words if word.slot in slots] if slots else [None]:
        passed = [str(rule) for rule in rules if rule.passes(scene, word)]
        if passed or not rules:
            role = "·".join([*passed[:1], *(factor.value(scene, word) for factor in factors)])
            pairs.append((word.text if word else None, role))
    return pairs


def _count(variable: Variable, scene: Scene, word: Word) -> str:
    count = sum(other.text == word.text for other in scene.words)
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def _source(variable: Variable, scene: Scene, word: Word) -> str:
    source = scene.source_of(variable.of[0])
    return str(source.slot) if source else NO_REPEAT


def _offset(variable: Variable, scene: Scene, word: Word) -> str:
    source = scene.source_of(variable.of[0])
    return str(scene.rank(word) - scene.rank(source)) if source else NO_REPEAT


def _paired(variable: Variable, scene: Scene, word: Word) -> str:
    return {"0": "paired", NO_REPEAT: NO_REPEAT}.get(_offset(variable, scene, word), OTHER)


def _same(variable: Variable, scene: Scene, word: Word) -> str:
    source = scene.source_of(variable.of[0])
    if source is None:
        return NO_REPEAT
    return "same" if source.text == word.text else OTHER


def _word(variable: Variable, scene: Scene, word: Word) -> str:
    """Give a slot's word. A group's first word stands for the group."""
    text = str(scene.texts.get(variable.of[0], ""))
    return next((group[0] for group in variable.groups if text in group), text)


def _compared(variable: Variable, scene: Scene, word: Word) -> str:
    one, other = (number_of(scene.texts.get(slot, "")) for slot in variable.of)
    if one is None or other is None:
        return "no number"
    if variable.kind != "order":
        return f"{one + other if variable.kind == 'sum' else one - other:.15g}"
    if one == other:
        return "equal"
    return "less" if one < other else "greater"


def _given(variable: Variable, scene: Scene, word: Word) -> str:
    return scene.given(variable.name)


class Kind(NamedTuple):
    """A kind of variable. In its English, {0} and {1} are its slots."""

    value: Callable[[Variable, Scene, Word], str]
    english: str  # It completes "the site holds …", or "each word is bound to …".
    slots: int | None  # How many a formula names. None if the user gave the variable.
    is_of_word: bool = False


KINDS = {
    "slot": Kind(lambda variable, scene, word: str(word.slot), "its slot", 0, True),
    "count": Kind(_count, "how often it has appeared", 0, True),
    "offset": Kind(_offset, "how far it stands from the word that {0} repeats", 1, True),
    "offset across": Kind(_offset, "its place, beside that of the word that {0} repeats", 1, True),
    "same": Kind(_same, "whether it is the word that {0} repeats", 1, True),
    "paired": Kind(_paired, "whether it goes with the word that {0} repeats", 1, True),
    "source": Kind(_source, "which slot {0} repeats", 1),
    "word": Kind(_word, "the word in {0}", 1),
    "group": Kind(_word, "the group of the word in {0}", 1),
    "template": Kind(lambda _, scene, word: str(scene.layout + 1), "which template is used", 0),
    "order": Kind(_compared, "whether {0} is less or greater than {1}", 2),
    "sum": Kind(_compared, "the sum of {0} and {1}", 2),
    "difference": Kind(_compared, "{0} minus {1}", 2),
    "label": Kind(_given, "the label of the word in {0}", None),
    "correct": Kind(_given, "the correct answer", None),
    "named": Kind(_given, "the value of {name}", None),
}
