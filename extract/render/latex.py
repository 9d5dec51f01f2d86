"""Keep users' text as text in LaTeX.

The result is ASCII, and needs no package in any engine. A character that LaTeX's own fonts lack
prints as its code point, such as ⟨U+732B⟩, so that none is lost and different names stay different.
"""

# ruff: noqa: RUF001

import re
import unicodedata
from string import ascii_letters

_TEXT = "%s{}"  # This and the next four are templates for the % operator.
_MATH = r"\ensuremath{%s}"
_ROMAN = r"\textnormal{%s}"  # For characters that the typewriter font would print wrongly.
_T1 = r"{\fontencoding{T1}\selectfont%s}"  # For what the default encoding lacks.
_CODE_POINT = r"\ensuremath{\langle}U+%04X\ensuremath{\rangle}"
_QUOTE = r'\texttt{"}'  # Other fonts would curl it.


def _commands(form: str, characters: str, names: str) -> dict[str, str]:
    """Map each character to the LaTeX command of the matching name, set in `form`."""
    pairs = zip(characters, names.split(), strict=True)
    return {character: form % ("\\" + name) for character, name in pairs}


_SIGNS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # After a line break, a bare [ or * would be read as its argument.
    **{character: "{" + character + "}" for character in "[]*"},
    '"': _QUOTE,
    "²": r"\textsuperscript{2}",
    "−": _MATH % "-",
    **_commands(_TEXT, "\\~^", "textbackslash textasciitilde textasciicircum"),
    **_commands(_TEXT, "<>|'`", "textless textgreater textbar textquotesingle textasciigrave"),
    **_commands(_TEXT, "‘’…°£€", "textquoteleft textquoteright dots textdegree pounds texteuro"),
    **_commands(_TEXT, "ßæÆœŒøØı", "ss ae AE oe OE o O i"),
    **_commands(_ROMAN, "łŁ–—¡¿", "l L textendash textemdash textexclamdown textquestiondown"),
    **_commands(_ROMAN, "“”", "textquotedblleft textquotedblright"),
    **_commands(
        _T1, "ðÐþÞđŋŊ«»„", "dh DH th TH dj ng NG guillemotleft guillemotright quotedblbase"
    ),
    **_commands(_MATH, "·×⊗±≤≥≠→←", "cdot times otimes pm leq geq neq rightarrow leftarrow"),
    # The other Greek letters would pass for Latin ones.
    **_commands(_MATH, "αβγδεζηθικ", "alpha beta gamma delta varepsilon zeta eta theta iota kappa"),
    **_commands(_MATH, "λμνξπρςστυ", "lambda mu nu xi pi rho varsigma sigma tau upsilon"),
    **_commands(_MATH, "φχψω", "varphi chi psi omega"),
    **_commands(_MATH, "ΓΔΘΛΞΠΣΦΨΩ", "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"),
}
# Accents go by their names in Unicode.
_ABOVE = {
    "GRAVE ACCENT": r"\`{%s}",
    "ACUTE ACCENT": r"\'{%s}",
    "CIRCUMFLEX ACCENT": r"\^{%s}",
    "TILDE": r"\~{%s}",
    "MACRON": r"\={%s}",
    "BREVE": r"\u{%s}",
    "DOT ABOVE": _ROMAN % r"\.{%s}",
    "DIAERESIS": r"\"{%s}",
    "RING ABOVE": r"\r{%s}",
    "DOUBLE ACUTE ACCENT": _ROMAN % r"\H{%s}",
    "CARON": r"\v{%s}",
}
_ABOVE_ANOTHER = {  # Text accents cannot be stacked, so a second accent is set in math mode.
    "GRAVE ACCENT": r"\grave",
    "ACUTE ACCENT": r"\acute",
    "TILDE": r"\tilde",
    "MACRON": r"\bar",
    "DOT ABOVE": r"\dot",
    "DIAERESIS": r"\ddot",
    "CARON": r"\check",
}
_BELOW = {
    "DOT BELOW": r"\d{%s}",
    "MACRON BELOW": r"\b{%s}",
    "CEDILLA": r"\c{%s}",
    "COMMA BELOW": r"\textcommabelow{%s}",
    "OGONEK": _T1 % r"\k{%s}",
}
_LOSE_THEIR_CEDILLA = "ḈḉḐḑȨȩḜḝḨḩ"  # In XeLaTeX and LuaLaTeX.
# TeX drops a space at either end or beside another, and joins such pairs as -- into one sign.
_PIECES = re.compile(
    r"(?P<space>(?<![^ ]) | (?![^ ]))|(?P<joins>[-–,<>‘’!?](?=[-,<>‘’]))|.", re.DOTALL
)


def escape(text: str) -> str:
    return _PIECES.sub(_escape_piece, text)


def typewriter(text: str) -> str:
    return r"\texttt{" + escape(text).replace(_QUOTE, '"') + "}"


def _escape_piece(match: re.Match[str]) -> str:
    if match["space"]:
        return r"\textvisiblespace{}"
    if match["joins"]:
        return _escape_character(match[0]) + r"\kern0pt{}"  # LuaTeX would join across a bare {}.
    return _escape_character(match[0])


def _escape_character(character: str) -> str:
    if character in _SIGNS:
        return _SIGNS[character]
    if character.isascii() and character.isprintable():
        return character
    return _accented(character) or _CODE_POINT % ord(character)


def _accented(character: str) -> str | None:
    """Build a Latin letter with its accents. The result is None for any other character."""
    letter, *marks = list(unicodedata.normalize("NFD", character))
    # The ångström sign, for one, would print just like the letter Å, which is another character.
    is_lookalike = not unicodedata.is_normalized("NFC", character)
    if letter not in ascii_letters or is_lookalike or character in _LOSE_THEIR_CEDILLA:
        return None
    names = [unicodedata.name(mark).removeprefix("COMBINING ") for mark in marks]
    above = [name for name in names if name in _ABOVE]
    below = [name for name in names if name in _BELOW]
    if len(above) + len(below) < len(names):
        return None
    if above:
        letter = _ABOVE[above[0]] % ("\\" + letter if letter in "ij" else letter)  # \i has no dot.
    for name in above[1:]:
        letter = _MATH % (_ABOVE_ANOTHER[name] + r"{\mbox{" + letter + "}}")
    for name in below:
        letter = _BELOW[name] % letter
    return letter
