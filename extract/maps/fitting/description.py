"""Describe a chosen formula: its roles, its sizes, and the names of its groups."""

from collections import Counter
from collections.abc import Sequence

from ..prompts.prompt import Prompt
from ..results import Formula
from ..roles.terms import Term
from ..settings import MapSettings
from .fit import SiteFit
from .search import Chosen


def describe(
    chosen: Chosen, example: Prompt, contexts: Sequence[Prompt], settings: MapSettings
) -> Formula:
    fit = chosen.fit
    terms = [part.term for part in fit.parts]
    names = {
        group: _label(group, slots, groups, example, settings)
        for term in terms
        for slots, groups in term.all_groups
        for group in groups
    }
    return Formula(
        terms=terms,
        role_names=[sorted(fit.roles(term)) for term in range(len(terms))],
        examples=[_examples(term, example, fit.parts[0].position) for term in terms],
        group_names=list(names.values()),
        role_shares=_role_shares(fit, contexts) if terms[0].binds else None,
        sizes=[(product.f.shape[1], product.r.shape[1]) for product in chosen.products],
        full_sizes=[(len(product.f), len(product.r)) for product in chosen.products],
    )


def _examples(term: Term, example: Prompt, position: str) -> dict[str, str]:
    """Give the first word that each of a term's rules picks in a prompt."""
    picked = Term(term.slots, rules=term.rules).bindings(example, position) if term.rules else []
    return {role: str(word) for word, role in reversed(picked)}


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


def _label(
    group: Sequence[str],
    slots: Sequence[str],
    groups: Sequence[Sequence[str]],
    example: Prompt,
    settings: MapSettings,
) -> str | None:
    """Name a group by a value of a user's variable, if one covers nearly the same words."""
    every = {word for words in groups for word in words}
    for table in example.given.values():
        for value, words in table.groups_of(slots).items():
            labelled = every.intersection(words)
            inside = len(labelled.intersection(group))
            if value and inside >= settings.label_agreement * max(len(group), len(labelled)):
                return (
                    value if table.variable.kind == "label" else f"{table.name} = {value.strip()}"
                )
    return None
