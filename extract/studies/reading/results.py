"""What following a recurrent network word by word finds. Scores are on the test inputs."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from ...stats.intervals import Score
from ...storage.layers_file import LayersRecord


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Rebinding(_Frozen):
    """Swaps of a word, made `delay` words after one of the `words` has decided its `label`.

    `old` makes them with the true change from just before that. `old_elsewhere` does so with as
    old a change, where the swapped word's role has stayed the same.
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


class Reading(_Frozen):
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


class StateAfterWord(_Frozen):
    """The state after some word. Its keys are those of a map's site, and its scores are shares.

    `effect` is for the true state, `effects` for that by word class, and `recovered` the account.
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
