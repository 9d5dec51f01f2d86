"""The correct outputs for the grammars beside this file."""

from __future__ import annotations


def who_lives_there(words: list[str]) -> list[str] | None:
    (first, here), (second, there), asked = words[0:4:3], words[5:9:3], words[-2]
    if first == second or here == there or asked not in (here, there):
        return None
    return [first if asked == here else second]


def the_same(words: list[str]) -> list[str]:
    return words
