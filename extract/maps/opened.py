"""A finished map, opened from its folder."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import PrivateAttr

from ..networks.site import AUTO
from ..storage.ownership import has_digest, require_intact
from ..storage.records import read_record
from ..support.errors import RoleRulesError, log, suggest
from ..support.usercode import load_function
from ..support.wording import counted
from .claims.words import GAIN, LEFT_OVER, RECOVERED
from .fitting.fit import SiteFit
from .formats.audit import MapAudit
from .formats.hypothesis import Hypothesis
from .formats.layers import StoredMap, map_result
from .formats.prompts import PROMPTS, read_origin
from .formats.trials import TRIALS, read_trials
from .formats.vectors import VECTORS, read_vectors, unpacked
from .origin import Origin
from .program.definition import PROGRAM, Definition
from .program.opened import Program
from .prompts.edits import Drawn
from .prompts.families import Fitted
from .prompts.given import tabulate, user_variables
from .reopening import reopened
from .results import MapResult, SiteResult
from .sites import ModelPart, Site
from .steering import SiteFormula


class Map(StoredMap):
    """A map has the keys of its `layers.json`, and `site` gives a formula to steer with."""

    _model: Any = PrivateAttr(None)

    @classmethod
    def open(cls, folder: Path, network: Any = None) -> Map:
        """Open a map's folder. With its `network`, it can also measure new words."""
        opened = cls.read(folder)
        opened._model = str(network) if isinstance(network, Path) else network
        if opened.program:
            program = Program(**dict(opened.program))
            program._definition = opened.program_definition
            opened = opened.model_copy(update={"program": program})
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

    def __repr__(self) -> str:
        return f"Layers({str(self.folder)!r})"

    def __str__(self) -> str:
        from .report.terminal import map_text

        return map_text(self)

    def _repr_html_(self) -> str:
        from .report.overview import overview  # These load matplotlib.
        from .report.page import html_of

        return html_of("notebook", self.result, answers=overview(self, self.result))

    def fits(self) -> dict[Site, SiteFit]:
        """Read the vectors of every formula."""
        self._require_intact(VECTORS)
        stored = unpacked(Path(self.folder, VECTORS))
        every = (*self.result.sites, *self.result.parts)
        return {s.site: read_vectors(stored, s.site, s.formula)[0] for s in every if s.formula}

    def program_definition(self) -> Definition:
        self._require_intact(PROGRAM)
        return read_record(Path(self.folder, PROGRAM), Definition)

    def _require_intact(self, name: str) -> None:
        """Check a file against the folder's list of digests, if it has one, and `layers.json`."""
        file = Path(self.folder, name)
        require_intact(file.parent, name)
        if name in self.digests and not has_digest(file, self.digests[name]):
            raise RoleRulesError(
                f"{file} is damaged or missing. The command that made the map repairs it."
            )

    def _find(
        self, layer: int, position: str, head: int | None, part: str | None, origin: Origin
    ) -> SiteResult:
        site = Site(layer, self._row_of(position, origin), ModelPart.of(head, part))
        mapped = {result.site: result for result in (*self.result.sites, *self.result.parts)}
        if site not in mapped:
            names = [other.name for other in mapped if other.position == site.position]
            raise RoleRulesError(f"the map has no site {site}.{suggest(site.name, names)}")
        return mapped[site]

    def trials(self, origin: Origin) -> tuple[Drawn, Fitted]:
        """Read the map's edits, and the prompts that it was fitted on."""
        if TRIALS not in self.digests:
            raise RoleRulesError(
                f"{self.folder}: an earlier version made this map, and did not store its edits. "
                "Make it again with --overwrite."
            )
        self._require_intact(TRIALS)
        return read_trials(Path(self.folder), origin.task)

    def fit(
        self,
        layer: int,
        position: str,
        formula: str,
        head: int | None = None,
        *,
        part: str | None = None,
        variables: Sequence[Any] = (),
        device: str = AUTO,
    ) -> Hypothesis:
        """Fit a formula at a site, and score it beside the map's own on the same test edits.

        It may use further `variables`, which are functions as for `layers`.
        """
        from .hypothesis import fit_hypothesis  # It loads torch.

        origin = self.origin
        found = self._find(layer, position, head, part, origin)
        drawn, fitted = self.trials(origin)
        prompts = [*fitted.prompts, *(p for edits in drawn for edit in edits for p in edit.pair)]
        tabulate(origin.task, user_variables(origin.task, variables), prompts)
        own = self.site(layer, position, head, part=part).fit if found.formula else None
        with reopened(origin, self._model or self.network, device) as model:
            return fit_hypothesis(formula, found.site, own, self.result, model, (drawn, fitted))

    def audit(
        self, *, prompts: Any = None, program: str | Path | None = None, device: str = AUTO
    ) -> MapAudit:
        """Test the formulas and the program on fresh edits, or on other `prompts`.

        `program` is a file with a user's own `predict`. The map may have been opened with another
        model of the same shape.
        """
        from . import auditing  # It loads torch.

        result = self.result
        origin = self.origin
        sites = [each.site for each in result.sites if each.formula]
        if not sites:
            raise RoleRulesError(f"{self.folder} has no formula to test")
        trials = self.trials(origin)
        formulas = {site: self.site(site.layer, site.position) for site in sites}
        definition = self.program_definition() if self.program else None
        own = load_function(f"{program}:predict") if program else None
        about_sites = (
            claim for claim in self.claims or () if claim.measures in (GAIN, RECOVERED, LEFT_OVER)
        )
        claimed = {site for claim in about_sites for site in claim.sites}
        network = self._model or self.network
        with reopened(origin, network, device, may_differ=self._model is not None) as model:
            if prompts is None:
                edits, which = auditing.own_edits(result, origin, model, trials)
            else:
                model, edits = auditing.other_edits(result, origin, model, prompts)
                which = f"{counted(len(edits), 'edit')} of the other prompts"
            return MapAudit(
                edits=which,
                sites=auditing.audit_sites(result, model, formulas, claimed, edits),
                program=auditing.audit_program(result, model, definition, own, edits),
                has_program=bool(definition or own),
            )

    def site(
        self, layer: int, position: str, head: int | None = None, *, part: str | None = None
    ) -> SiteFormula:
        """Give the formula of a used site. With a `head` or a `part`, `layer` is its block."""
        origin = self.origin
        site = Site(layer, self._row_of(position, origin), ModelPart.of(head, part))
        every = (*self.result.sites, *self.result.parts)
        results = [result for result in every if result.site.part.kind == site.part.kind]
        in_row = {r.site: r for r in results if r.site.position == site.position and r.formula}
        if site not in in_row:
            others = ", ".join(other.name for other in in_row) or "none"
            raise RoleRulesError(
                f"the map has no formula at {site.name} of {position!r}. At that position, those "
                f"that the model uses have one: {others}."
            )
        self._require_intact(VECTORS)
        return SiteFormula(in_row[site], Path(self.folder), origin, self.result, self._model)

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
