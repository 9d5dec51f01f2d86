"""What a kind of network must offer: each way of naming one on the command line is a kind."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..data.trees import TreeFunction
from .checked import CheckedNetwork
from .site import Site

HUB = "hf:"


@dataclass(frozen=True)
class NetworkRequest:
    """`tree_for` gives the tree of a task, by its name, to a network that follows one."""

    reference: str
    device: str
    site: Site
    tree_for: Callable[[str], TreeFunction | None]


@dataclass(frozen=True)
class NetworkKind:
    """`claims` says whether a reference is of this kind. A run records digests of its `files`."""

    claims: Callable[[str], bool]
    load: Callable[[NetworkRequest], CheckedNetwork]
    files: Callable[[str], list[Path]] = lambda reference: [Path(reference)]
    is_bundled: bool = False  # Then a folder may load it unasked, and need not store its encodings.
    has_sites: bool = False  # Whether a site can be chosen.
    reads_text: bool = False  # Then inputs need no grammar.
