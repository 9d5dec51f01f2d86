"""Make a grammar's text stand alone, so that rules files and run folders can carry it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from pathlib import Path

from ...data.text import read_text
from .notations import as_lark

_MARK = "// The files that it imports: "
_IMPORT = re.compile(r"^\s*%import\s+\.?([\w.]+)", re.MULTILINE)


def read_grammar(path: Path) -> str:
    """The file's text, with any grammar files that it imports kept in a last comment."""
    text = as_lark(path, read_text(path))
    imported: dict[str, str] = {}
    waiting = [(path.parent, text)]
    for folder, importer in waiting:
        for parts in (name.split(".") for name in _IMPORT.findall(importer)):
            # The last part names either the file, or one rule of it.
            for name in (
                Path(*found).with_suffix(".lark") for found in (parts, parts[:-1]) if found
            ):
                if (folder / name).is_file() and name.as_posix() not in imported:
                    imported[name.as_posix()] = read_text(folder / name)
                    waiting.append(((folder / name).parent, imported[name.as_posix()]))
    return f"{text.rstrip()}\n{_MARK}{json.dumps(imported)}\n" if imported else text


def import_loader(text: str) -> Callable[[object, str], tuple[str, str]]:
    """A loader for lark, which serves the files that `read_grammar` kept."""
    _, mark, kept = text.rpartition(_MARK)
    imported: dict[str, str] = json.loads(kept) if mark else {}

    def load(base: object, name: str) -> tuple[str, str]:
        if Path(name).as_posix() not in imported:
            raise FileNotFoundError(name)  # lark then looks among its own grammars.
        return name, imported[Path(name).as_posix()]

    return load
