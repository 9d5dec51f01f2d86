"""Digests, by which a run tells whether anything has changed."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path


def digest(*parts: object) -> str:
    total = hashlib.sha256()
    for part in parts:
        is_raw = isinstance(part, bytes | memoryview)
        total.update(part if is_raw else json.dumps(part, sort_keys=True).encode())  # type: ignore[arg-type]
    return total.hexdigest()


def file_digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
