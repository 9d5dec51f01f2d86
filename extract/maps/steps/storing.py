"""Put a map's results together, and write its files."""

from collections.abc import Mapping, Sequence

from ...storage.digests import digest
from ...storage.layers_file import LAYERS
from ..fitting.search import Chosen
from ..formats import PROMPTS, VECTORS, origin_text, stored_map, vectors_bytes
from ..report.equations import equation_files
from ..report.page import map_files
from ..results import Coverage, MapResult, SiteResult, Survey
from ..sites import Site
from .drawing import Drawn
from .job import Job


def gather(
    job: Job, drawn: Drawn, survey: Survey, sites: Sequence[SiteResult], heads: Sequence[SiteResult]
) -> MapResult:
    is_fitted = any(result.is_used for result in (*sites, *heads))
    return MapResult(
        network=job.network,
        settings=job.settings,
        prefix=job.model.prompting.prefix,
        answers=job.task.answers,
        legend=job.task.legend,
        behaviour=job.behaviour,
        precision=job.origin.precision,
        survey=survey,
        coverage=drawn.coverage() if is_fitted else Coverage(),
        sites=sites,
        heads=heads,
    )


def store(job: Job, result: MapResult, finding: str, formulas: Mapping[Site, Chosen]) -> None:
    vectors = vectors_bytes(formulas)
    read_back = {PROMPTS: origin_text(job.origin).encode(), VECTORS: vectors}
    digests = {name: digest(content) for name, content in read_back.items()}
    job.folder.finish(
        {
            **read_back,
            LAYERS: stored_map(result, finding, digests).json_text(),
            **map_files(result, finding),
            **equation_files(result, formulas, job.contexts, vectors),
        }
    )
