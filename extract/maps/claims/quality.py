"""Say how well the formulas do, where they fail, and where they could not have failed."""

from collections.abc import Mapping
from statistics import median

from ...stats.intervals import Estimate
from ..prompts.prompt import braced
from ..results import Claim, MapResult, SiteResult
from ..sites import Site
from .evidence import explains, on_curve, tested_score
from .words import EFFECT, RECOVERED, claim, places, share, share_range

_MOST_KINDS = 2  # How many failing kinds of edit are named. Each site's entry has them all.


def quality_claims(result: MapResult) -> list[Claim]:
    settings = result.settings
    scores = {s.site: score for s in result.sites if (score := tested_score(result, s))}
    tested = [site for site in result.sites if site.site in scores]
    recovered = {site: score.recovered for site, score in scores.items() if score.recovered}
    if not tested:
        return []
    claims = [_headline(recovered, settings.good)]
    if explained := [site for site in tested if explains(result, site)]:
        where = f"{'all' if explained == tested else len(explained)} of those {len(tested)} sites"
        where = "that site" if len(tested) == 1 else where
        text = f"At {where}, the formulas surely explain each kind of edit that matters there."
        if unsure := [s for s in tested if result.does_well(s) and s not in explained]:
            text += f" At {len(unsure)} more they seem to, but the intervals are too wide to tell."
        if short := len(tested) - len(explained) - len(unsure):
            text += f" At the other {short if short > 1 else 'one'}, the estimates fall short."
        sites = [site.site for site in explained]
        claims.append(claim(text, RECOVERED, [recovered[site] for site in sites], sites))
    if poor := [site for site in tested if recovered[site.site].high < settings.good]:
        text = (
            f"No formula was found, in up to {settings.most_steps} steps of growth, that recovers "
            f"{settings.good:.0%} for {places(result, poor)}."
        )
        figures = [recovered[site.site] for site in poor]
        claims.append(claim(text, RECOVERED, figures, [s.site for s in poor], is_upper_bound=True))
    failing: dict[str, list[SiteResult]] = {}
    for site in tested:
        for kind, found in scores[site.site].by_kind.items():
            if found.high < settings.poor and site not in poor:
                failing.setdefault(kind, []).append(site)
    for kind in sorted(failing, key=lambda kind: -len(failing[kind]))[:_MOST_KINDS]:
        noun = result.survey.kinds[kind].noun
        where = places(result, failing[kind])
        text = f"The formulas miss most of what changing {noun} does, for {where}."
        effects = filter(None, (site.passage.effects.get(kind) for site in failing[kind]))
        if passing := share_range(effect.value for effect in effects):
            text += f" Of that edit's effect, {passing} passes there."
        figures = [scores[site.site].by_kind[kind] for site in failing[kind]]
        sites = [site.site for site in failing[kind]]
        claims.append(claim(text, RECOVERED, figures, sites, is_upper_bound=True))
    return claims


def _headline(by_site: Mapping[Site, Estimate], good: float) -> Claim:
    recovered = by_site.values()
    value = median(each.value for each in recovered)
    opening = f"At the {len(recovered)} sites where they could fail, the formulas for the states "
    opening += "recover a median of"
    if len(recovered) == 1:
        opening = "At the one site where it could fail, the formula recovers"
    text = f"{opening} {share(value)} of what the real states do, on prompts that were not fitted."
    low = median(each.low for each in recovered)
    high = median(each.high for each in recovered)
    if low < good <= value:
        text += f" That is unsure: it may be as low as {share(low)}."
    return Claim(text, "median recovered", value, low, high, [str(site) for site in by_site])


def table_claims(result: MapResult) -> list[Claim]:
    """Say plainly where a word has arrived, but its formula is only a table that cannot fail."""
    tables: dict[str, list[SiteResult]] = {}
    for site in result.sites:
        if site.score and site.score.is_table and site.effect.edits >= result.settings.first_edits:
            [slot] = site.terms[0].slots
            is_own = site.site.position in result.survey.rows_of([slot])
            is_used = site.effect.low >= result.settings.used_site
            if is_used and not is_own and not on_curve(result, site):
                tables.setdefault(slot, []).append(site)
    return [
        claim(
            f"For {places(result, sites)}, only the word in {braced(slot)} matters. The formula "
            "there is a table with a vector for each word, which cannot fail and explains nothing.",
            EFFECT,
            [site.effect for site in sites],
            [site.site for site in sites],
        )
        for slot, sites in tables.items()
    ]
