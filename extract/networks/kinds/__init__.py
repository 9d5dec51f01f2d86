"""A module for each way of naming a network. Each has a `KIND`, and imports torch only to load."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..checked import CheckedNetwork
from ..site import Setup


@dataclass(frozen=True)
class NetworkKind:
    """One way of naming a network, with how to load it and what such a network allows."""

    matches: Callable[[str], bool]  # Whether a reference, the value of --network, is of this kind.
    load: Callable[[str, str, Setup], CheckedNetwork]  # It takes (reference, device, setup).
    files: Callable[[str], list[Path]] = lambda reference: [Path(reference)]  # What `load` reads.
    is_bundled: bool = False  # If so, runs reopen it without --network, and store no encodings.
    has_sites: bool = False  # Whether it takes --layer, --at and the other options of a `Setup`.
    reads_text: bool = False  # Whether it reads any text, so that inputs need no grammar.
