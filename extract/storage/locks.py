"""One command at a time works in a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ..support.errors import RoleRulesError

LOCK = ".lock"


class FolderInUseError(RoleRulesError):
    """Another process holds the folder's lock."""


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Make the folder and lock it. The system drops the lock if the process is killed."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / LOCK)
        lock.acquire(timeout=0)
    except Timeout:
        raise FolderInUseError(
            f"another run is using {path}. Wait, or give another --out. If none is, as after a "
            f"kill on a file system without locks, delete {path / LOCK}."
        ) from None
    except OSError as error:
        raise RoleRulesError(f"cannot write to {path}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()
