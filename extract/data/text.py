"""Open a text file however it was saved. Every reader starts here."""

from __future__ import annotations

import gzip
import json
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..support import limits
from ..support.errors import RoleRulesError, log, place
from ..support.wording import counted

_NEWLINE = re.compile(r"\r*\n|\r")


class Line(NamedTuple):
    number: int
    text: str


def read_bytes(path: str | Path) -> bytes:
    """The file's content, unpacked if it is gzipped. Pickles are refused."""
    too_large = RoleRulesError(f"{path} is larger than the limit of {limits.FILE_BYTES:,} bytes")
    try:
        if Path(path).stat().st_size > limits.FILE_BYTES:
            raise too_large
        data = Path(path).read_bytes()
        if data.startswith(b"\x1f\x8b"):
            unpacked = bytearray()
            with gzip.open(path) as stream:
                while chunk := stream.read(2**24):
                    unpacked += chunk
                    if len(unpacked) > limits.FILE_BYTES:
                        raise too_large
            data = bytes(unpacked)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise RoleRulesError(f"{path} is a damaged gzip file: {error}") from None
    except OSError as error:
        raise RoleRulesError(f"cannot read {path}: {error.strerror}") from None
    is_pickle = data[:1] == b"\x80" and data[1:2] in b"\2\3\4\5" and data.endswith(b".")
    if is_pickle or (data.startswith(b"PK") and b"data.pkl" in data[:1024]):
        raise pickle_refusal(path)
    return data


def suffix_of(path: str | Path) -> str:
    return Path(str(path).lower().removesuffix(".gz")).suffix


def pickle_refusal(path: str | Path) -> RoleRulesError:
    return RoleRulesError(
        f"{path} is a pickle, and loading one can run code. If you trust it, load it in your own "
        "Python, then save the numbers with numpy.save('encodings.npy', "
        "numpy.asarray(data, dtype='float32')) and the inputs as text, one a line."
    )


def read_text(path: str | Path) -> str:
    """The file's text, with plain newlines and no byte-order mark."""
    data = read_bytes(path)
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if data.startswith(b"PAR1"):
            raise RoleRulesError(f"{path} is Parquet, not text. Give --format parquet.") from None
        if data.startswith(b"PK"):
            raise RoleRulesError(
                f"{path} is a zip archive or a spreadsheet, not text. Unpack it, or save it as CSV."
            ) from None
        raise RoleRulesError(
            f"{place(path, data.count(10, 0, error.start) + 1)}: the byte "
            f"0x{data[error.start]:02x} is not valid {encoding.upper()}. Save the file as UTF-8."
        ) from None
    # Joining files leaves marks in the middle, and DOS editors leave Ctrl-Z at the end.
    text = _NEWLINE.sub("\n", text.replace("\ufeff", "").rstrip("\x1a"))
    if (nul := text.find("\0")) >= 0:
        raise RoleRulesError(
            f"{place(path, text.count(chr(10), 0, nul) + 1)}: a NUL byte; this is not a text file"
        )
    return text


def read_lines(path: str | Path) -> list[Line]:
    lines, comments = split_comments(path, read_text(path))
    note_skipped(path, comments, "comment")
    return lines


def split_comments(path: str | Path, text: str) -> tuple[list[Line], list[Line]]:
    """The lines that hold data, and the comments.

    A line that starts with `#` is a comment, unless other lines use its first word as a token,
    or it is a row of a table: one below the first, with the delimiter that all the others have.
    """
    if text.count("\n") > 2 * limits.ROWS:
        raise RoleRulesError(f"{path} has too many lines; the limit is {limits.ROWS:,} rows")
    lines = [Line(n, line) for n, line in enumerate(text.split("\n"), start=1) if line.strip()]
    if "#" not in text:
        return lines, []
    marked = {line.number for line in lines if line.text.lstrip().startswith("#")}
    used = {word for line in lines if line.number not in marked for word in line.text.split()}
    plain = [line for line in lines if line.number not in marked]
    for delimiter in "\t;,":
        if plain and all(delimiter in line.text.strip() for line in plain):
            marked -= {n for n, text in lines if n > plain[0].number and delimiter in text}
    comments = [
        line for line in lines if line.number in marked and line.text.split()[0] not in used
    ]
    skipped = {line.number for line in comments}
    return [line for line in lines if line.number not in skipped], comments


def note_skipped(path: str | Path, lines: Sequence[Line], kind: str) -> None:
    if lines:
        log.warning(
            "%s: skipped %s, starting at line %d: %r",
            path,
            counted(len(lines), f"{kind} line"),
            lines[0].number,
            lines[0].text.strip()[:60],
        )
