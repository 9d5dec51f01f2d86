"""Write files so that a crash or a full disk never leaves half of one."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from .errors import RoleRulesError

PARTIAL_SUFFIX = ".partial"


def write_atomically(path: str | Path, content: str | bytes) -> None:
    data = content.encode() if isinstance(content, str) else content
    target = Path(path)
    partial = None
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(data)  # A pipe or a device, such as /dev/stdout, is not replaced.
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{os.getpid()}{PARTIAL_SUFFIX}")
        with partial.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(target)
    except OSError as error:
        raise RoleRulesError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if partial is not None:
            with suppress(OSError):
                partial.unlink()
