"""Write files so that a crash or a full disk never leaves half of one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import RoleRulesError

PARTIAL_SUFFIX = ".partial"
Content = str | bytes | Callable[[Path], None]  # A function writes a large file to the path itself.


@contextmanager
def writing(path: str | Path) -> Iterator[None]:
    """Turn a failure to write, such as a full disk, into an error that names the path and cause."""
    try:
        yield
    except OSError as error:
        raise RoleRulesError(f"cannot write {path}: {error.strerror or error}") from None


def write_content(path: Path, content: Content) -> None:
    if callable(content):
        content(path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def write_atomically(path: str | Path, content: Content) -> None:
    """Write to a hidden file beside `path`, flush it to disk, and only then rename it."""
    target = Path(path)
    with writing(path):
        if target.exists() and not target.is_file():
            write_content(target, content)  # Never replace a pipe or a device, like /dev/stdout.
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{os.getpid()}{PARTIAL_SUFFIX}")
        try:
            write_content(partial, content)
            with partial.open("r+b") as stream:
                os.fsync(stream.fileno())
            partial.replace(target)
        finally:
            with suppress(OSError):
                partial.unlink()
