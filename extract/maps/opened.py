"""A finished map, opened from its folder."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import PrivateAttr

from ..storage.ownership import has_digest, require_intact
from ..support.errors import RoleRulesError, log, suggest
from .formats.layers import StoredMap, map_result
from .formats.prompts import PROMPTS, read_origin
from .formats.vectors import VECTORS
from .origin import Origin
from .results import MapResult
from .sites import HEAD, STREAM, ModelPart, Site
from .steering import SiteFormula


class Map(StoredMap):
    """A map has the keys of its `layers.json`, and `site` gives a formula to steer with."""

    _model: Any = PrivateAttr(None)

    @classmethod
    def open(cls, folder: Path, network: Any = None) -> Map:
        """Open a map's folder. With its `network`, it can also measure new words."""
        opened = cls.read(folder)
        opened._model = str(network) if isinstance(network, Path) else network
        if opened.claims is None:
            log.warning(
                "%s: an earlier version made this map, and did not test the sentences of its "
                "finding. Its figures hold. To renew the finding, make it again with --overwrite.",
                folder,
            )
        return opened

    @cached_property
    def result(self) -> MapResult:
        return map_result(self)

    @property
    def origin(self) -> Origin:
        self._require_intact(PROMPTS)
        return read_origin(Path(self.folder))

    def _require_intact(self, name: str) -> None:
        """Check a file against the folder's list of digests, if it has one, and `layers.json`."""
        file = Path(self.folder, name)
        require_intact(file.parent, name)
        if name in self.digests and not has_digest(file, self.digests[name]):
            raise RoleRulesError(
                f"{file} is damaged or missing. The command that made the map repairs it."
            )

    def site(self, layer: int, position: str, head: int | None = None) -> SiteFormula:
        """Give the formula of a site that the model uses. With a `head`, `layer` is its block."""
        origin = self.origin
        part = STREAM if head is None else ModelPart(HEAD, head)
        site = Site(layer, self._row_of(position, origin), part)
        every = (*self.result.sites, *self.result.heads)
        results = [result for result in every if result.site.part.kind == part.kind]
        in_row = {r.site: r for r in results if r.site.position == site.position and r.formula}
        if site not in in_row:
            others = ", ".join(other.name for other in in_row) or "none"
            raise RoleRulesError(
                f"the map has no formula at {site.name} of {position!r}. At that position, those "
                f"that the model uses have one: {others}."
            )
        self._require_intact(VECTORS)
        return SiteFormula(
            in_row[site], Path(self.folder), origin, self.result.settings, self._model
        )

    def _row_of(self, position: str, origin: Origin) -> str:
        """Find the row of the map that a position's name stands for."""
        rows = list(dict.fromkeys(result.site.position for result in self.result.sites))
        aliases = {**origin.task.aliases, **self.result.survey.same_token}
        name = position if position in rows else aliases.get(position)
        if name not in rows:
            raise RoleRulesError(
                f"the map has no position {position!r}.{suggest(position, rows)} It has {rows}."
            )
        return name
