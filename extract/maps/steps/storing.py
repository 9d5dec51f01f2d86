"""Put a map's results together, and write its files."""

from collections.abc import Mapping, Sequence

from ...storage.digests import digest
from ...storage.layers_file import LAYERS
from ...support.errors import log
from ..fitting.search import Chosen
from ..formats.layers import stored_map
from ..formats.prompts import PROMPTS, origin_text
from ..formats.trials import TRIALS, trials_text
from ..formats.vectors import VECTORS, vectors_bytes
from ..program.definition import PROGRAM, Definition
from ..program.source import program_text
from ..prompts.edits import Drawn
from ..prompts.families import Fitted
from ..report.equations import equation_files
from ..report.page import map_files
from ..report.picture import grid_text
from ..results import Claim, Coverage, Joint, MapResult, SiteResult, Survey
from ..sites import Site
from .job import Job


def gather(
    job: Job,
    survey: Survey,
    coverage: Coverage,
    sites: Sequence[SiteResult],
    parts: Sequence[SiteResult],
    together: Sequence[Joint],
    located: Sequence[Joint],
) -> MapResult:
    return MapResult(
        network=job.network,
        settings=job.settings,
        prefix=job.model.readout.prefix,
        answers=job.task.answers,
        legend=job.task.legend,
        behaviour=job.behaviour,
        precision=job.origin.precision,
        survey=survey,
        coverage=coverage,
        sites=sites,
        parts=parts,
        together=together,
        located=located,
    )


def show_effects(job: Job, survey: Survey, sites: Sequence[SiteResult]) -> None:
    """Give a first look while the rest goes on."""
    if sites and not job.settings.effects_only:
        grid = grid_text(gather(job, survey, Coverage(), sites, (), (), ()))
        log.info("A first look, at the per cent of an edit's effect that passes:\n%s", grid)


def store(
    job: Job,
    result: MapResult,
    claims: Sequence[Claim],
    formulas: Mapping[Site, Chosen],
    trials: tuple[Drawn, Fitted],
    program: Definition | None,
) -> None:
    vectors = vectors_bytes(formulas)
    read_back = {
        PROMPTS: origin_text(job.origin).encode(),
        TRIALS: trials_text(*trials).encode(),
        VECTORS: vectors,
    }
    if program:
        read_back[PROGRAM] = program.model_dump_json().encode() + b"\n"
    digests = {name: digest(content) for name, content in read_back.items()}
    stored = stored_map(result, claims, digests)
    job.folder.finish(
        {
            **read_back,
            LAYERS: stored.json_text(),
            **({"program.py": program_text(program)} if program else {}),
            **map_files(stored, {site: chosen.fit for site, chosen in formulas.items()}),
            **equation_files(result, formulas, job.origin, vectors),
        }
    )
