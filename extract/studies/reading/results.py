"""What following a recurrent network word by word finds. Scores are on the test inputs."""

from typing import Literal

from pydantic import BaseModel

from ...stats.intervals import Score
from ...storage.layers_file import LayersRecord


class Rebinding(BaseModel, frozen=True):
    """Swaps of an earlier word, `delay` words after one of `words` has decided its `label`.

    `surgery` swaps by the chosen account. `old` adds the true change of state from just before the
    deciding word. Its control, `old_elsewhere`, adds an equally old change where no role changed.
    """

    feature: str
    label: str
    words: list[str]
    delay: int
    surgery: Score
    old: Score
    old_elsewhere: Score | None

    @property
    def is_anew(self) -> bool:
        """Whether the old vectors clearly fail more here than they do elsewhere."""
        return self.old.high < min(self.surgery.low, (self.old_elsewhere or self.surgery).low)


class Reading(BaseModel, frozen=True):
    """`formula` gives the final roles. Of the accounts in `surgery`, validation chose `account`.

    `roles[t][i]` is the role of word i of an example, once word t has been read.
    """

    formula: str
    topics: dict[str, str]
    account: str
    about: str
    surgery: dict[str, Score]
    ceiling: Score
    rebindings: list[Rebinding]
    words: list[str]
    roles: list[list[str]]


class StateAfterWord(BaseModel, frozen=True):
    """Surgery on the state after one word, stored under the same keys as a map's site.

    `effect` is the share of trials that succeed with the true state, and `effects` the same by the
    swapped word's class. `recovered` is the share that succeed with the chosen account.
    """

    layer: int = 1
    position: str
    effects: dict[str, float]
    effect: float
    effect_low: float
    effect_high: float
    edits: int
    formula: str
    terms: list[str]
    recovered: float
    low: float
    high: float
    test_edits: int


class WordByWord(LayersRecord):
    """How a recurrent network builds its encoding."""

    kind: Literal["word by word"] = "word by word"
    reading: Reading
    sites: list[StateAfterWord]
