"""Keep users' text as text in LaTeX."""

from __future__ import annotations

_SPECIAL = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # After a line break, a bare [ or * would be read as its argument.
        "]": "{]}",
        "*": "{*}",
        "²": r"\textsuperscript{2}",
        "\n": " ",
    }
)


def escape(text: str) -> str:
    return text.translate(_SPECIAL)
