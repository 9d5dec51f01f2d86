"""Read TOML, and say why a TOML or JSON file that someone typed or pasted does not parse."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from ..support.errors import RoleRulesError, place
from .table import shortened

_CURLY = "“”„\u2018\u2019«»"
_BARE = re.compile(r"[^\s,=\[\]{}#\"']+")
# Strings and comments are matched only to be passed over.
_TOML_TOKEN = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\])*"|'
    r"'''.*?'{3,5}|'[^']*'|#[^\n]*|"
    rf"(?P<bare>{_BARE.pattern})(?P<as_key>[ \t]*[=\"'])?",
    re.DOTALL,
)


def parse_toml(path: str | Path, text: str) -> dict[str, Any]:
    """Parse TOML, or raise an error that shows the faulty line and says how to mend it."""
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        message, _, where = str(error).partition(" (at ")
        if not where:
            raise RoleRulesError(f"{path} is not valid TOML: too long or too nested") from None
        lines = text.rstrip().split("\n")
        end_of_text = (len(lines), len(lines[-1]) + 1)  # An error there comes with no numbers.
        number, column = map(int, re.findall(r"\d+", where) or end_of_text)
        line = text.split("\n")[number - 1]
        cause = _pasting_fault(line, column - 1) or _toml_fault(line, column - 1, message)
        raise RoleRulesError(
            f"{path} is not valid TOML at line {number}: {cause}\n  {shortened(line)}"
        ) from None


def require_plain_numbers(path: str | Path, text: str) -> None:
    """Refuse an unquoted number or date that TOML would alter, such as 1.50. Integers pass."""
    for token in _TOML_TOKEN.finditer(text):
        bare = token["bare"] or ""
        if token["as_key"] or not re.match(r"[-+\d]", bare) or re.fullmatch(r"0|-?[1-9]\d*", bare):
            continue
        where = place(path, text.count("\n", 0, token.start()) + 1)
        raise RoleRulesError(
            f"{where}: TOML would not keep {bare} as it is typed. Put it in quotes."
        )


def json_fault(text: str, at: int) -> str:
    """Return advice on a JSON text that fails at this offset, or "" if there is none."""
    start = text.rfind("\n", 0, at) + 1
    if cause := _pasting_fault(text[start:].partition("\n")[0], at - start):
        return cause
    if text.startswith(("//", "/*", "#"), at):
        return "JSON has no comments."
    if re.match(r",\s*[\]}]", text[text.rfind(",", 0, at + 1) :]) and text[at : at + 1] in ",]}":
        return "JSON allows no comma before a closing bracket."
    if text.startswith("'", at):
        return 'JSON takes only the quotation mark ".'
    return ""


def _pasting_fault(line: str, at: int) -> str:
    """Return advice if a word processor or a web page made the line fail at this offset, or ""."""
    character = line[at : at + 1] or " "
    if line.lstrip().startswith("```"):
        return "Remove the code fence that was copied with the text."
    if character in _CURLY or (line.count('"') % 2 and any(mark in line for mark in _CURLY)):
        return 'Replace the curly quotation marks with straight ones, ".'
    if character != " " and unicodedata.category(character) in ("Zs", "Cf"):
        return f"Replace the {unicodedata.name(character).lower()} with a plain space."
    return ""


def _has_inner_quotes(line: str, at: int) -> bool:
    """Tell whether a quotation mark meant as text closed a string just before this offset."""
    mark = line[:at].rstrip()[-1:]
    rest = line[at:]
    if mark not in ("'", '"') or mark not in rest:
        return False
    starts_next_item = re.match(rf"{mark}[^,\]\s]|[\w.-]+ *= *[\[{mark}]", rest)
    return not starts_next_item


def _toml_fault(line: str, at: int, message: str) -> str:
    """Turn tomllib's `message`, about a line that fails at this offset, into advice."""
    name, equals, _ = line.partition("=")
    word = next((m[0] for m in _BARE.finditer(line) if m.start() <= at < m.end()), "")
    if message.startswith(("Expected '='", "Invalid statement")) or (
        equals and "key part" in message
    ):
        if not equals:
            return "A line must have the form name = value."
        if at > len(name):  # The name is inside { }.
            name = re.split("[{,]", line[:at])[-1] + line[at:].partition("=")[0]
        parts = [part.strip() for part in name.split(".")]
        name = ".".join(p if re.fullmatch(r'[\w-]+|".*"', p, re.ASCII) else f'"{p}"' for p in parts)
        return f"A name with a space, an accent or a sign needs quotes: {name} = …"
    if message.startswith(("Expected ']'", "Invalid initial character")):
        return (
            "Close the [name] of the table, and put any part with a space or an accent in quotes."
        )
    if message.startswith("Cannot overwrite"):
        return f"{name.strip()} is set twice."
    if message.startswith(("Unescaped", "Invalid hex")):
        return "Write each backslash twice, or put the text in single quotes."
    if _has_inner_quotes(line, at):
        return (
            'Escape each quotation mark inside the text, as \\", or put the text in single quotes.'
            if line[:at].rstrip().endswith('"')
            else "Put text that holds an apostrophe in double quotes."
        )
    if re.fullmatch(r"0\d+", word):
        return f"Write {word} without the zeros before it, or as text, in quotes."
    if word.lower() in ("true", "false"):
        return "Write true and false in lower case."
    # The parser stopped in the middle of unquoted text, as at the s of [1990s].
    is_cut_short = message.startswith("Unclosed") and bool(_BARE.match(line[at - 1 : at]))
    is_bad_value = message.startswith(("Invalid value", "Expected newline", "Invalid date"))
    if number := re.search(r"[-+\d.]*\d +$", line[:at]):  # As in [10 kg], but not [1 2].
        is_cut_short = word[:1].isalpha() or word == "%"
        word = number[0] + word
    if word and (is_bad_value or is_cut_short):
        return f"Put text such as {word} in quotes."
    if message.startswith("Unclosed array"):
        return "A comma, a quotation mark or the list's ] is missing here or just above."
    if message.startswith(("Illegal character '\\n'", "Unterminated")):
        return (
            "The text has no closing quotation mark. Text of several lines goes in triple quotes."
        )
    return f"{message}."
