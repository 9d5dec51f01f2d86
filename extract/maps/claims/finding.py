"""A map's finding: what its sites hold, how well that was tested, and what the heads write."""

from collections.abc import Iterable, Sequence
from statistics import median

from ...support.wording import counted, probability, visible
from ..results import MapResult, SiteResult
from .heads import head_sentences
from .stretches import site_sentences
from .words import share


def map_finding(result: MapResult) -> str:
    sentences = _claims(result)
    chance = result.behaviour.answers_share if result.behaviour else None
    if chance is not None and chance < result.settings.rare_answers_share:
        warning = (
            "The model would hardly ever give the answers: together they have "
            f"{probability(chance)}. What follows is only about how it ranks them."
        )
        sentences = [warning, *sentences]
    return " ".join(sentences)


def _claims(result: MapResult) -> list[str]:
    if not result.sites:
        return [
            "The edits do not move the model's prediction, so there is nothing to map and no claim "
            "is made. Check that the prompts end just before a word that depends on a slot."
        ]
    used = [site for site in result.sites if site.is_used]
    if not used:
        return [
            "The edits move the model's prediction, but no site that was measured carries "
            f"{result.settings.used_site:.0%} of that, so no formula was sought."
        ]
    return [
        *site_sentences(result),
        *_evidence(result, used),
        *_product_evidence(result, used),
        *head_sentences(result),
    ]


def _evidence(result: MapResult, used: Sequence[SiteResult]) -> list[str]:
    """Say how much the formulas recover, and what weakens that test."""
    scores = [site.recovered for site in used if site.recovered is not None]
    if not scores:
        return []
    sentences = [
        f"On test edits, the formulas recover a median of {share(median(scores))} of what the real "
        f"states do at {counted(len(scores), 'used site')}, and {share(min(scores))} at the worst."
    ]
    controls = [site.score.random or 0 for site in used if site.score and result.does_well(site)]
    weak = sum(control >= result.settings.weakly_tested for control in controls)
    if weak:
        sentences.append(
            f"At {weak} of them, even a random change of the same length recovers "
            f"{result.settings.weakly_tested:.0%}, so the formula is weakly tested there."
        )
    if result.coverage.test_edits_fitted:
        sentences.append(
            f"{result.coverage.test_edits_fitted} of the {result.coverage.test_edits} test edits "
            "have a prompt that was also fitted, so those do not test new prompts."
        )
    return sentences


def is_systematic(result: MapResult, site: SiteResult) -> bool | None:
    """Whether a word's vector in a withheld role can be predicted from its vectors in the others.

    True if the withheld pairs' whole interval is nearer the full table's score than the floor's,
    and False if it is all nearer the floor's. None if it is neither, if the formula does badly, or
    if the floor is so high that the edits hardly need those pairs.
    """
    pairs = site.product_tests.new_pairs
    if pairs is None or pairs.floor is None or not result.does_well(site):
        return None
    if pairs.floor > result.settings.good * pairs.table:
        return None
    halfway = (pairs.floor + pairs.table) / 2
    if pairs.low > halfway:
        return True
    return False if pairs.high < halfway else None


def _product_evidence(result: MapResult, used: Sequence[SiteResult]) -> list[str]:
    """Say how the sites with roles do on withheld pairs and on new words."""

    def median_share(values: Iterable[float | None]) -> str:
        return share(median(value or 0 for value in values))

    sentences = []
    with_roles = [site for site in used if site.formula and site.formula.sizes]
    tests = [site.product_tests for site in with_roles]
    pairs = [test.new_pairs for test in tests if test.new_pairs]
    if pairs:
        where = f"the {counted(len(with_roles), 'site')}"
        if len(pairs) < len(with_roles):
            where = f"{len(pairs)} of {where}"
        sentences.append(
            f"At {where} with roles, some words were withheld from one role. With their vectors "
            f"predicted, a median of {median_share(p.value for p in pairs)} is recovered, against "
            f"{median_share(p.table for p in pairs)} with them fitted and "
            f"{median_share(p.floor for p in pairs)} without them."
        )
    words = [test.new_words for test in tests if test.new_words]
    if words:
        recovered = median_share(tested.value for tested in words)
        sentences.append(f"New words, measured in a few prompts, recover a median of {recovered}.")
    failed = [visible(str(s.site)) for s in with_roles if is_systematic(result, s) is False]
    if failed:
        sentences.append(
            f"Binding is not systematic at {'; '.join(failed)}: a word's vector in one role does "
            "not follow from its vectors in the others."
        )
    return sentences
