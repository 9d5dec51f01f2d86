"""A map's finding: what the model does, what arrives where, what is held, and how well."""

from ...support.wording import counted
from ..results import Claim, MapResult
from .conduct import conduct_claims
from .contents import content_claims
from .parts import part_claims
from .passages import arrival_claims, located_claims, together_claims
from .program import program_claims
from .quality import quality_claims, table_claims


def map_claims(result: MapResult) -> list[Claim]:
    if not result.sites:
        return [*conduct_claims(result), _unmoved(result)]
    about_sites = [
        *arrival_claims(result),
        *together_claims(result),
        *content_claims(result),
        *table_claims(result),
        *part_claims(result),
        *quality_claims(result),
        *located_claims(result),
        *program_claims(result),
    ]
    return [*conduct_claims(result), *(about_sites or [_unsettled(result)])]


def _unmoved(result: MapResult) -> Claim:
    text = (
        "The edits do not move the model's prediction, so there is nothing to map. Check that the "
        "prompts end just before a word that depends on a slot."
    )
    moved = result.survey.strongest
    return Claim(text, "the strongest kind's mean divergence", moved, moved, moved, is_share=False)


def _unsettled(result: MapResult) -> Claim:
    count = result.survey.validation_edits
    text = (
        f"With {counted(count, 'validation edit')}, no statement about the sites passed its test, "
        "so none is made. Give more words or rows, or more --trials."
    )
    return Claim(text, "validation edits", count, count, count, is_share=False)
