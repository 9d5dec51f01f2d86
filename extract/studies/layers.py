"""What `layers` does besides a map. `options` holds what the user gave, under the Python names."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..maps.settings import MapSettings
from ..runs.settings import split_objects
from ..storage.digests import digest
from ..support.progress import Progress
from .layer_options import (
    FOR_SCANS,
    non_run_options,
    refuse,
    run_options,
)

if TYPE_CHECKING:
    from .reading.results import WordByWord
    from .scan.results import Scan


def scan_command(
    options: Mapping[str, Any], out: Path | None, overwrite: bool, progress: Progress
) -> Scan:
    """Make a run for each layer of a pretrained model."""
    from .scan.scan import scan

    refuse(
        non_run_options(options) - {"layers", *FOR_SCANS},
        "is for a map. Give --prompts or --at each.",
    )
    return scan(
        run_options(options),
        MapSettings.of({"layers": options.get("layers")}).layers,
        out,
        overwrite,
        options.get("scheduler"),
        options.get("workers"),
        progress,
    )


def word_by_word_command(
    options: Mapping[str, Any], out: Path | None, overwrite: bool, progress: Progress
) -> WordByWord:
    """Follow a recurrent network as it reads."""
    from .reading.reading import follow_reading

    refuse(non_run_options(options), "needs a pretrained model")
    settings, objects = split_objects({**run_options(options), "at": None})
    out = out or Path("reports", f"layers-{digest(settings.model_dump())[:8]}")
    return follow_reading(settings, objects, out, overwrite, progress)
