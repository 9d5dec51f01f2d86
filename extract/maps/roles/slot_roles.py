"""The role of each word in a prompt. A map's `equation.py` carries a copy of this file."""

from collections.abc import Sequence
from typing import Any

Words = Sequence[Any]  # The filled slots up to a position. Each has `text`, `slot` and `kind`.


def source_of(words: Words, slot: str) -> Any:
    """Find the first other slot with the same word as this one, or None."""
    text = next((word.text for word in words if word.slot == slot), "")
    if not text:
        return None
    return next((word for word in words if word.text == text and word.slot != slot), None)


def _place_in_kind(words: Words, word: Any) -> int:
    """Count the earlier slots that draw on the same word list: 0 for the first name, and so on."""
    return [other.slot for other in words if other.kind == word.kind].index(word.slot)


def _label(feature: str, of: str, word: Any, words: Words, layout: int) -> str:
    """Label a word by one factor, such as paired(`of`). `layout` numbers the template from 0."""
    if feature == "count":
        count = sum(other.text == word.text for other in words)
        return {1: "once", 2: "twice"}.get(count, f"{count} times")
    if feature == "slot":
        return str(word.slot)
    if feature == "template":
        return str(layout + 1)
    if feature == "word":
        return next((other.text for other in words if other.slot == of), "")
    if feature not in ("source", "same", "paired"):
        raise ValueError(f"a role cannot depend on the unknown feature {feature!r}")
    source = source_of(words, of)
    if source is None:
        return "no repeat"
    if feature == "source":
        return str(source.slot)
    if feature == "same":
        return "same" if source.text == word.text else "other"
    # That leaves "paired": the first city goes with the first name, the second with the second.
    return "paired" if _place_in_kind(words, word) == _place_in_kind(words, source) else "other"


def bound(
    slots: Sequence[str], factors: Sequence[tuple[str, str]], words: Words, layout: int
) -> list[tuple[str | None, str]]:
    """List (word, role) for each of the `slots`. With no slots, give the one pair (None, role)."""

    def role_of(word: Any) -> str:
        return "·".join(_label(feature, of, word, words, layout) for feature, of in factors)

    if not slots:
        return [(None, role_of(None))]
    return [(word.text, role_of(word)) for word in words if word.slot in slots]
