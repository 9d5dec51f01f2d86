"""A module for each way of naming a network. Each has a `KIND`, and imports torch only to load."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..checked import CheckedNetwork
from ..site import Setup


@dataclass(frozen=True)
class NetworkKind:
    """One way of naming a network, with how to load it and what such a network allows."""

    claims: Callable[[str], bool]  # Whether a reference, as given to --network, is of this kind.
    load: Callable[[str, str, Setup], CheckedNetwork]  # From the reference and the device.
    files: Callable[[str], list[Path]] = lambda reference: [Path(reference)]  # For their digests.
    is_bundled: bool = False  # Then a folder may load it unasked, and need not store its encodings.
    has_sites: bool = False  # Whether a site can be chosen.
    reads_text: bool = False  # Then inputs need no grammar.
