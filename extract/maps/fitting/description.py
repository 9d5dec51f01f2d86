"""Describe a chosen formula: its roles, its sizes, and the names of its groups."""

from collections import Counter
from collections.abc import Sequence

from ..prompts.prompt import Prompt, Prompts
from ..results import Formula
from ..roles.terms import Term
from ..settings import MapSettings
from .fit import SiteFit
from .search import Chosen


def describe(
    chosen: Chosen, task: Prompts, contexts: Sequence[Prompt], settings: MapSettings
) -> Formula:
    fit = chosen.fit
    terms = [part.term for part in fit.parts]
    names = {group: _label(group, term, task, settings) for term in terms for group in term.groups}
    return Formula(
        terms=terms,
        role_names=[sorted(fit.roles(term)) for term in range(len(terms))],
        group_names=list(names.values()),
        role_shares=_role_shares(fit, contexts) if terms[0].binds else None,
        sizes=[(product.f.shape[1], product.r.shape[1]) for product in chosen.products],
        full_sizes=[(len(product.f), len(product.r)) for product in chosen.products],
    )


def _role_shares(fit: SiteFit, prompts: Sequence[Prompt]) -> dict[str, float]:
    """Work out each role's share of the variance that the words give the first term."""
    part = fit.parts[0]
    variances = dict(zip(fit.roles(0), fit.table(0).var(axis=0).sum(axis=1), strict=True))
    totals = dict.fromkeys(variances, 0.0)
    for prompt in prompts:
        for (_, role), count in Counter(part.term.bindings(prompt, part.position)).items():
            # A vector that is added `count` times has count² times the variance.
            if role in variances:
                totals[role] += count**2 * float(variances[role])
    whole = sum(totals.values()) or 1
    return {role: total / whole for role, total in totals.items()}


def _label(group: Sequence[str], term: Term, task: Prompts, settings: MapSettings) -> str | None:
    """Name a group by the user's label, if one covers nearly the same words as the group."""
    labels = {word: task.label(term.slots[0], word) for words in term.groups for word in words}
    [(label, inside)] = Counter(labels[word] for word in group).most_common(1)
    everywhere = list(labels.values()).count(label)
    return label if inside >= settings.label_agreement * max(len(group), everywhere) else None
