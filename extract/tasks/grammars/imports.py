"""Make a grammar's text stand alone, so that rules files and run folders can carry it."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ...data.text import read_text
from .notations import as_lark

_MARK = "// The files that it imports: "
_IMPORT = re.compile(r"^\s*%import\s+\.?([\w.]+)", re.MULTILINE)


def read_grammar(path: Path) -> str:
    """Read a grammar in lark's notation, with any files that it imports kept in a last comment."""
    text = as_lark(path, read_text(path))
    imported: dict[str, str] = {}
    waiting = [(path.parent, text)]
    for folder, importer in waiting:  # The list grows, since an imported file may import others.
        for name in _files_named_in(importer):
            if (folder / name).is_file() and name.as_posix() not in imported:
                imported[name.as_posix()] = read_text(folder / name)
                waiting.append(((folder / name).parent, imported[name.as_posix()]))
    return f"{text.rstrip()}\n{_MARK}{json.dumps(imported)}\n" if imported else text


def _files_named_in(text: str) -> Iterator[Path]:
    """Yield what each %import may mean: its last part names either a file, or one rule of it."""
    for parts in (name.split(".") for name in _IMPORT.findall(text)):
        yield Path(*parts).with_suffix(".lark")
        if len(parts) > 1:
            yield Path(*parts[:-1]).with_suffix(".lark")


def import_loader(text: str) -> Callable[[object, str], tuple[str, str]]:
    """Make a loader for lark, which serves the files that `read_grammar` kept."""
    _, mark, kept = text.rpartition(_MARK)
    imported: dict[str, str] = json.loads(kept) if mark else {}

    def load(base: object, name: str) -> tuple[str, str]:
        if Path(name).as_posix() not in imported:
            raise FileNotFoundError(name)  # lark then looks among its own grammars.
        return name, imported[Path(name).as_posix()]

    return load
