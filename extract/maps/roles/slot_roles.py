"""The role of each word in a prompt. A map's `equation.py` carries a copy of this file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

Words = Sequence[Any]  # The filled slots up to a position. Each has `text`, `slot` and `kind`.


def source_of(words: Words, slot: str) -> Any:
    """The first other slot with the same word, or None."""
    text = next((word.text for word in words if word.slot == slot), "")
    return next((w for w in words if text and w.text == text and w.slot != slot), None)


def _rank(words: Words, word: Any) -> int:
    return [other.slot for other in words if other.kind == word.kind].index(word.slot)


def _value(feature: str, of: str, word: Any, words: Words, layout: int) -> str:
    if feature == "count":
        count = sum(other.text == word.text for other in words)
        return {1: "once", 2: "twice"}.get(count, f"{count} times")
    if feature in ("slot", "template"):
        return str(word.slot if feature == "slot" else layout + 1)
    if feature == "word":
        return next((other.text for other in words if other.slot == of), "")
    if (source := source_of(words, of)) is None:
        return "no repeat"
    if feature == "source":
        return str(source.slot)
    if feature == "same":
        return "same" if source.text == word.text else "other"
    return "paired" if _rank(words, word) == _rank(words, source) else "other"


def bound(
    slots: Sequence[str], factors: Sequence[tuple[str, str]], words: Words, layout: int
) -> list[tuple[str | None, str]]:
    """The words of some slots, each with its role. With no slots, there is one role and no word."""
    held = [word for word in words if word.slot in slots] if slots else [None]
    return [
        (word and word.text, "·".join(_value(*factor, word, words, layout) for factor in factors))
        for word in held
    ]
