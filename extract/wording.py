"""Numbers as they are printed."""

from __future__ import annotations


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float | None, digits: int = 1) -> str:
    """A share that falls short of 100% is never rounded up to it."""
    if share is None:
        return "–"
    while share < 1 and digits < 6 and round(100 * share, digits) >= 100:
        digits += 1
    return f"{share:.{digits}%}"
