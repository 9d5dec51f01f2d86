"""Load a user's Python function. Nothing calls this unless the user has named the file."""

import hashlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .errors import RoleRulesError, place, suggest


def split_references(references: str) -> list[str]:
    """Split some references `FILE.py:NAME` at the commas between them. A path may have commas."""
    return re.findall(r"(.*?\.py:\w+|.+)(?:,|$)", references)


def source_file(reference: str) -> Path:
    """Return the file of a reference `FILE.py:NAME`."""
    return Path(reference.rpartition(":")[0])


def load_function(reference: str) -> Callable[..., Any]:
    """Run FILE.py and return NAME from it, given `FILE.py:NAME`."""
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise RoleRulesError(f"expected FILE.py:NAME, but got {reference!r}")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise RoleRulesError(f"cannot read {file}: No such file")
    # The name keeps a user's `models.py` apart from any other module of that name.
    identity = str(path).encode() + path.read_bytes()
    module_name = f"_rolerules_user_{hashlib.sha256(identity).hexdigest()[:12]}"
    if module_name not in sys.modules:
        spec = importlib.util.spec_from_file_location(module_name, path)
        assert spec is not None and spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        sys.modules[module_name] = module
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # So that it can import the files beside it.
        try:
            spec.loader.exec_module(module)
        except Exception as error:
            del sys.modules[module_name]
            raise RoleRulesError(f"cannot load {file}: {describe_failure(error)}") from error
    names = vars(sys.modules[module_name])
    function: Callable[..., Any] | None = names.get(name)
    if not callable(function):
        raise RoleRulesError(f"{file} has no function {name!r}." + suggest(name, names))
    return function


def describe_failure(error: BaseException) -> str:
    """Describe an exception from a user's code, with the line of theirs that it came from."""
    package = str(Path(__file__).parent.parent)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", package)) and "-packages" not in frame.filename
    ]
    where = f" (at {place(frames[-1].filename, frames[-1].lineno)})" if frames else ""
    return f"{type(error).__name__}: {error}{where}"
