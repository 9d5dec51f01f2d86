"""What every `layers.json` holds, whether it is a map's, a scan's or a word-by-word folder's."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field

from ..support.errors import RoleRulesError
from ..support.records import Record
from .ownership import require_intact
from .records import read_record

LAYERS = "layers.json"
# A folder with one of these holds a result of `layers`, or a user's files that one would displace.
RESULT_NAMES = (
    LAYERS,
    "prompts.json",
    "trials.json",
    "program.json",
    "program.py",
    "vectors.safetensors",
    "report.html",
    "figures",
    "tables",
    "cells",
)


class LayersRecord(Record):
    """The first keys of every `layers.json`. Each `kind` of result adds its own in a subclass."""

    model_config = ConfigDict(frozen=True, extra="allow")

    format: Literal[3] = 3
    kind: str
    network: str
    at: str
    finding: str = ""
    folder: str = Field(default="", exclude=True)

    @classmethod
    def read(cls, folder: Path) -> Self:
        require_intact(folder, LAYERS)
        if not (folder / LAYERS).is_file():
            raise RoleRulesError(f"{folder} has no {LAYERS}. `rolerules layers` makes one.")
        return read_record(folder / LAYERS, cls, "Layers").model_copy(
            update={"folder": str(folder)}
        )

    def json_text(self) -> str:
        return self.model_dump_json(indent=1) + "\n"

    @property
    def failed(self) -> list[Any]:
        """The layers whose analysis failed. Only a scan goes on after a failure."""
        return []
