"""Read stored encodings: the TPDN and ROLE authors' text format, or an array beside inputs."""

from __future__ import annotations

import io
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..support import limits
from ..support.arrays import Floats, as_numpy
from ..support.errors import RoleRulesError, place
from ..support.wording import counted
from .corpus import Corpus
from .delimited import Row, are_row_numbers, read_rows, without_index
from .inputs import require_one_each
from .states import is_per_word, stacked
from .text import Line, note_skipped, pickle_refusal, read_bytes, read_lines

ARRAY_SUFFIXES = (".npy", ".npz", ".safetensors")
PICKLE_SUFFIXES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")
_DECIMAL_COMMA = re.compile(r"[-+−]?\d+,\d+([eE][-+]?\d+)?")


def read_encoded_inputs(path: str | Path) -> Corpus:
    """Read lines of tokens, a tab, and numbers."""
    lines = read_lines(path)
    tabbed = any("\t" in line.text.strip() for line in lines[:20])
    rows = read_rows(path, lines, "\t" if tabbed else ";,")
    if not rows or len(rows[0].cells) < 2:
        where = place(path, rows[0].number if rows else None)
        raise RoleRulesError(f"{where}: expected an input's words, a tab, and its numbers")
    unnamed = not rows[0].cells[0]  # pandas gives its index no heading.
    rows = _without_heading(path, rows)
    if len(rows[0].cells) > 2:
        is_index = unnamed and are_row_numbers([row.cells[0] for row in rows])
        rows = without_index(path, rows, lambda row: True, is_index=is_index)
    return Corpus(
        inputs=[tuple(row.cells[0].split()) for row in rows],
        encodings=_matrix(path, [Row(row.number, row.cells[1:]) for row in rows]),
        source=str(path),
        lines=[row.number for row in rows],
    ).checked()


def with_encodings(corpus: Corpus, path: str | Path) -> Corpus:
    """Attach the rows of an array file, or of a table of numbers, to the inputs in order."""
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix
    if suffix in PICKLE_SUFFIXES:
        raise pickle_refusal(path)
    if suffix not in ARRAY_SUFFIXES:
        lines = read_lines(path)
        spaced = lines and not re.search(r"[;\t]|,\s|\.\d+,", lines[-1].text.strip())
        spaced = spaced and len(lines[-1].text.split()) > 1
        rows = [Row(n, text.split()) for n, text in lines] if spaced else read_rows(path, lines)
        rows = _numbers_only(path, rows) if rows else []
        require_one_each(corpus, path, [row.number for row in rows], "encoding")
        return replace(corpus, encodings=_matrix(path, rows))
    return with_array(corpus, _read_array(path, suffix), path)


def with_array(corpus: Corpus, values: Any, path: str | Path) -> Corpus:
    """Attach a NumPy or torch array, or a matrix for each input. `path` names it in messages.

    An array has a row for each input, or else for each word.
    """
    lengths = [len(words) for words in corpus.inputs]
    is_nested = is_per_word(values)
    array = (
        stacked(values, corpus, range(len(corpus)), lengths, path)
        if is_nested
        else as_numpy(values)
    )
    if array.ndim != 2 or array.dtype.kind not in "fiu":
        raise RoleRulesError(
            f"{path}: expected numbers of shape [inputs, width], or [words, width] for each input, "
            f"but found {array.dtype} of shape {list(array.shape)}"
        )
    sizes = lengths if is_nested or len(corpus) != len(array) == sum(lengths) else None
    if sizes is None:
        require_one_each(corpus, path, range(1, len(array) + 1), "row")
    require_width(path, array.shape[1])
    with np.errstate(over="ignore"):
        array = array.astype(np.float32)
    if (row := first_not_finite(array, sizes)) is not None:
        raise RoleRulesError(
            f"{path}{f', row {row + 1}' * (sizes is None)}: the encoding of {corpus.where(row)} "
            "holds NaN or an infinite value"
        )
    return replace(corpus, encodings=array, sizes=sizes)


def first_not_finite(states: Floats, sizes: Sequence[int] | None) -> int | None:
    """The first input with NaN or an infinite value."""
    if not len(bad := np.flatnonzero(~np.isfinite(states).all(axis=1))):
        return None
    return int(bad[0] if sizes is None else np.searchsorted(np.cumsum(sizes), bad[0], "right"))


def require_width(source: object, width: int) -> None:
    if not 1 <= width <= limits.WIDTH:
        raise RoleRulesError(
            f"{source}: encodings have {width:,} numbers; the limit is 1 to {limits.WIDTH:,}"
        )


def _read_array(path: str | Path, suffix: str) -> Any:
    data = read_bytes(path)
    if suffix == ".safetensors":
        # Through torch, because NumPy has no bfloat16.
        from safetensors import SafetensorError
        from safetensors.torch import load

        try:
            arrays = {name: tensor.float().numpy() for name, tensor in load(data).items()}
        except SafetensorError as error:
            raise RoleRulesError(f"{path} is not a safetensors file: {error}") from None
    else:
        if not data.startswith((b"\x93NUMPY", b"PK")):
            raise RoleRulesError(f"{path} is not a NumPy file; numpy.save writes one")
        try:
            loaded = np.load(io.BytesIO(data), allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return loaded
            names = ["encodings"] if "encodings" in loaded else list(loaded)
            arrays = {name: np.asarray(loaded[name]) for name in names}
        except (ValueError, EOFError, OSError, zipfile.BadZipFile) as error:
            if "allow_pickle" in str(error):
                raise pickle_refusal(path) from None
            raise RoleRulesError(f"{path} is a damaged NumPy file: {error}") from None
    stems = {re.sub(r"\d+$", "", name) for name in arrays}
    if len(arrays) > 1 and len(stems) == 1 and all(array.ndim == 2 for array in arrays.values()):
        # As numpy.savez names a list of arrays: arr_0, arr_1 and so on.
        return [arrays[name] for name in sorted(arrays, key=lambda name: (len(name), name))]
    matrices = [name for name, array in arrays.items() if array.ndim in (2, 3)] or list(arrays)
    if "encodings" in arrays or len(matrices) == 1:
        return arrays["encodings" if "encodings" in arrays else matrices[0]]
    raise RoleRulesError(f"{path} holds the arrays {sorted(arrays)}; name one of them 'encodings'")


def _numbers_only(path: str | Path, rows: list[Row]) -> list[Row]:
    """A table without its heading and its index."""
    data = _without_heading(path, rows)
    has_fractions = not all(cell.lstrip("-").isdecimal() for cell in data[-1].cells)
    is_index = (len(data) < len(rows) and not rows[0].cells[0]) or (
        has_fractions and are_row_numbers([row.cells[0] for row in data])
    )
    return without_index(path, data, lambda row: True, is_index=is_index)


def _without_heading(path: str | Path, rows: list[Row]) -> list[Row]:
    """Drop a first row of names, or of column numbers as pandas writes them."""
    cells = rows[0].cells
    numbered = len(cells) > 2 and any(
        cells[skip:] == [str(n) for n in range(len(cells) - skip)]
        for skip in (0, 1, 2)[: len(cells) - 2]
    )
    values = re.split(r"[\s,;\[\]]+", " ".join(cells[1:] or cells))
    if len(rows) > 1 and (numbered or not any(map(is_number, values))):
        note_skipped(path, [Line(rows[0].number, " ".join(cells))], "heading")
        return rows[1:]
    return rows


def _matrix(path: str | Path, rows: Sequence[Row]) -> Floats:
    vectors = [finite_numbers(path, row) for row in rows]
    width = Counter(map(len, vectors)).most_common(1)[0][0]
    require_width(path, width)
    for row, vector in zip(rows, vectors, strict=True):
        if len(vector) != width:
            raise RoleRulesError(
                f"{place(path, row.number)}: {counted(len(vector), 'number')}, "
                f"but the other lines have {width}"
            )
    return np.stack(vectors)


def finite_numbers(path: str | Path, row: Row) -> Floats:
    text = " ".join(row.cells).strip("[]").replace(";", " ").replace(", ", " ")
    values = text.split()
    if len(values) == 1 and (text.count(",") > 1 or "." in text):
        values = text.split(",")
    with np.errstate(over="ignore"):
        try:
            vector = np.array(values, dtype=np.float32)
        except ValueError:
            vector = np.array([_number(value) for value in values], dtype=np.float32)
    if len(bad := np.flatnonzero(~np.isfinite(vector))):
        raise RoleRulesError(
            f"{place(path, row.number)}: number {bad[0] + 1} is {values[bad[0]]!r}, "
            "which is not a finite number"
        )
    return vector


def is_number(text: str) -> bool:
    return _number(text) is not None


def _number(text: str) -> float | None:
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return None
