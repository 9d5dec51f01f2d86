"""Digests, by which a run tells whether anything has changed."""

import hashlib
import json
from pathlib import Path


def digest(*parts: object) -> str:
    """Return one SHA-256 of all the parts: of bytes as they are, and of anything else as JSON."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, bytes | memoryview):
            total.update(part)
        else:
            total.update(json.dumps(part, sort_keys=True).encode())
    return total.hexdigest()


def file_digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
