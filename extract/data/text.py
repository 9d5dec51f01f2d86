"""Open a file as bytes, text or lines. Every reader starts here."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..support import limits
from ..support.errors import RoleRulesError, log, place
from ..support.wording import counted

_ADVICE = "Save the file as UTF-8 text, or give it its own extension, such as .gz or .parquet."


class Line(NamedTuple):
    number: int
    text: str


def suffix_of(path: str | Path) -> str:
    return Path(str(path).lower().removesuffix(".gz")).suffix


def one_word(text: str) -> str:
    return "_".join(text.split())


def split_cells(line: str) -> list[str]:
    return line.strip().split("\t" if "\t" in line else None)


def has_content(line: str) -> bool:
    """Tell whether a line is neither blank nor a comment."""
    return bool(line.strip()) and not line.lstrip().startswith("#")


def pickle_refusal(path: str | Path) -> RoleRulesError:
    return RoleRulesError(
        f"{path} is a pickle, and loading one can run code. If you trust it, load it in your own "
        "Python, then save the numbers with numpy.save('encodings.npy', "
        "numpy.asarray(data, dtype='float32')) and the inputs as text, one a line."
    )


@contextmanager
def opened(path: str | Path) -> Iterator[gzip.GzipFile | io.BufferedReader]:
    """Open a file for reading bytes, and unpack it if its name ends in .gz."""
    try:
        with gzip.open(path) if str(path).lower().endswith(".gz") else open(path, "rb") as stream:
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise RoleRulesError(f"{path} is a damaged gzip file: {error}") from None
    except OSError as error:
        raise RoleRulesError(f"cannot read {path}: {error.strerror}") from None


def read_bytes(path: str | Path) -> bytes:
    """Read a whole file. Refuse one that is too large, or a pickle, which could run code."""
    content = io.BytesIO()
    with opened(path) as stream:
        while content.write(stream.read(2**24)):
            if max(content.tell(), Path(path).stat().st_size) > limits.FILE_BYTES:
                raise RoleRulesError(f"{path} is over the limit of {limits.FILE_BYTES:,} bytes")
    data = content.getvalue()
    is_pickle = data[:1] == b"\x80" and data[1:2] in b"\2\3\4\5" and data.endswith(b".")
    if is_pickle or (data.startswith(b"PK") and b"data.pkl" in data[:1024]):
        raise pickle_refusal(path)
    return data


def read_text(path: str | Path) -> str:
    """Read a file's text, with plain newlines and no byte-order mark."""
    data = read_bytes(path)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        where = place(path, error.object.count(b"\n", 0, error.start) + 1)
        raise RoleRulesError(
            f"{where}: the byte 0x{error.object[error.start]:02x} is not valid "
            f"{error.encoding.upper()}. {_ADVICE}"
        ) from None
    text = text.replace("\ufeff", "")  # Concatenated files have byte-order marks in the middle.
    text = re.sub(r"\r*\n|\r", "\n", text)
    if "\0" in text:
        where = place(path, text.count("\n", 0, text.index("\0")) + 1)
        raise RoleRulesError(f"{where}: a NUL byte; this is not a text file. {_ADVICE}")
    return text


def numbered(path: str | Path, text: str) -> list[Line]:
    if text.count("\n") > 2 * limits.ROWS:
        raise RoleRulesError(f"{path} has too many lines; the limit is {limits.ROWS:,} rows")
    return [Line(number, line) for number, line in enumerate(text.split("\n"), start=1)]


def comments_among(lines: Sequence[Line]) -> set[Line]:
    """Return the lines that start with `#`, unless other lines use their first word as a token."""
    marked = {line for line in lines if line.text.lstrip().startswith("#")}
    others = [line for line in lines if "#" in line.text and line not in marked]
    used = {word for line in others for word in line.text.split()}
    return {line for line in marked if line.text.split()[0] not in used}


def note_skipped(path: str | Path, lines: Sequence[Line], kind: str) -> None:
    if lines:
        count = counted(len(lines), f"{kind} line")
        number, text = lines[0]
        log.warning("%s: skipped %s, starting at line %d: %r", path, count, number, text[:60])
