"""Set a search up at one position, from a map's prompts and edits."""

from typing import NamedTuple

import numpy as np

from ...support.arrays import Ints
from ..patching.patches import Patches
from ..prompts.families import Fitted
from ..results import Survey
from ..roles.proposals import Proposals
from ..settings import MapSettings
from .fit import Fitter
from .rating import Rater
from .search import SiteSearch


class AtPosition(NamedTuple):
    """A search, with the `rows` of the fitted prompts and the `edits` that it works on."""

    rows: Ints
    edits: Ints
    proposals: Proposals
    rater: Rater
    search: SiteSearch


def choosing_edits(position: str, fitted: Fitted, patches: Patches, settings: MapSettings) -> Ints:
    """Find the validation edits that choose the formulas of a position."""
    rows = [n for n in patches.reaching(position) if not fitted.tests(patches.edits[n])]
    return np.array(rows[: settings.search_edits], int)


def search_at(
    position: str, fitted: Fitted, patches: Patches, survey: Survey, settings: MapSettings
) -> AtPosition | None:
    """Give None if no prompt or no validation edit of `patches` can serve there."""
    prompts = fitted.prompts
    sizes = [len(family) for family in fitted.families]
    family_numbers = np.repeat(np.arange(len(sizes)), sizes)
    rows = np.flatnonzero([position in patches.model.places(prompt) for prompt in prompts])
    edits = choosing_edits(position, fitted, patches, settings)
    if not len(rows) or not len(edits):
        return None
    fitter = Fitter([prompts[row] for row in rows], family_numbers[rows], position)
    is_retokenised = position in survey.retokenised
    proposals = Proposals(fitter.prompts, position, settings, is_retokenised=is_retokenised)
    rater = Rater(fitter, patches.pairs(edits), settings)
    return AtPosition(rows, edits, proposals, rater, SiteSearch(rater, proposals, settings))
