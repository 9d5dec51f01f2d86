"""A site's fitted formula: how it is stored and described, and how users steer with it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...fit.site_fit import Pair, SiteFit, TermColumns
from ...networks.site import Site
from ...schemes.terms import Binding, Term, braced
from ...support.arrays import Floats
from ...support.errors import RoleRulesError
from ...support.latex import escape
from ...support.wording import quoted
from ...tasks.prompts.prompt import Prompts
from .map_folder import Step
from .site_results import SiteResult

_MOSTLY = 0.9  # A label names a group if so many of the group's words have it, and the reverse.


def _key(site: Site) -> str:
    return f"{site.layer}/{site.position}"


def stored(fits: Mapping[Site, SiteFit]) -> Step:
    """Each site has one array: its columns' weights, and then the bias."""
    columns = {_key(site): [part.columns for part in fit.parts] for site, fit in fits.items()}
    arrays = {_key(site): np.vstack([fit.weights, fit.bias]) for site, fit in fits.items()}
    return {"format": 1, "columns": columns}, arrays


def described(fit: SiteFit, task: Prompts) -> dict[str, Any]:
    """The fields of a `SiteResult` that say what a fit's formula is."""
    terms = [part.term for part in fit.parts]
    roles = [sorted({role for _, role in fit.bindings(n)}) for n in range(len(terms))]
    names = {group: _name(group, term, task) for term in terms for group in term.groups}
    return {
        "formula": " + ".join(map(str, terms)),
        "terms": [*map(str, terms)],
        "roles": max(len(its) if term.slots else 1 for term, its in zip(terms, roles, strict=True)),
        "groups": [*map(list, names)],
        "group_names": [*names.values()],
        "role_names": roles,
        "structure": terms,
    }


def _name(group: Sequence[str], term: Term, task: Prompts) -> str | None:
    """Labels only name the groups, after those were found."""
    labels = {word: task.label(term.slots[0], word) for each in term.groups for word in each}
    label, count = Counter(labels[word] for word in group).most_common(1)[0]
    return label if count >= _MOSTLY * max(len(group), [*labels.values()].count(label)) else None


def equation(terms: Sequence[Term], *, latex: bool = False) -> str:
    """The state, as a sum of vectors that are looked up in a table for each term."""

    def written(number: int, term: Term) -> str:
        each = "s" if term.slots[1:] else "".join(term.slots)
        filler = [f"{'group' if term.groups else 'word'}({each})"] * bool(term.slots)
        keys, slots = ", ".join([*filler, *map(str, term.factors)]), ", ".join(term.slots)
        if not latex:
            return (
                f"Σ(s in {slots}) " * (each == "s" and len(term.slots) > 1) + f"V{number}[{keys}]"
            )
        total = rf"\sum_{{s \in \{{\text{{{escape(slots)}}}\}}}} " * (len(term.slots) > 1)
        return rf"{total}V_{number}[\text{{{escape(keys)}}}]"

    return " + ".join(["h = b", *(written(n, term) for n, term in enumerate(terms, start=1))])


@dataclass(frozen=True)
class SiteFormula:
    """One site of a map. It also has the fields of that site's entry in `layers.json`."""

    result: SiteResult
    task: Prompts
    fit: SiteFit

    @classmethod
    def of(cls, result: SiteResult, task: Prompts, vectors: Step) -> SiteFormula:
        array, columns = vectors[1][_key(result.site)], vectors[0]["columns"][_key(result.site)]
        parts = [
            TermColumns(term, result.position, [(word, role) for word, role in its])
            for term, its in zip(result.structure or (), columns, strict=True)
        ]
        return cls(result, task, SiteFit(parts, array[:-1], array[-1]))

    def __getattr__(self, name: str) -> Any:
        if name not in SiteResult.model_fields:
            raise AttributeError(f"a site has no {name!r}")
        return getattr(self.result, name)

    def __repr__(self) -> str:
        return f"Layer {self.layer}, {self.position}: {self.equation}"

    @property
    def equation(self) -> str:
        return equation(self.structure)

    def latex(self) -> str:
        return equation(self.structure, latex=True)

    @property
    def bias(self) -> Floats:
        return self.fit.bias

    @property
    def vectors(self) -> list[dict[Binding, Floats]]:
        """For each term, the vector of each (word, role). A group goes by its first word."""
        seen = [*map(self.fit.bindings, range(len(self.fit.parts)))]
        return [dict(zip(b, self.fit.vectors(n, b), strict=True)) for n, b in enumerate(seen)]

    def change(self, prompts: Sequence[str], edited: Sequence[str]) -> Floats:
        """[prompts, width]: what the formula adds to the state here to make each edit."""
        if isinstance(prompts, str) or isinstance(edited, str) or len(prompts) != len(edited):
            raise RoleRulesError("change takes two lists of prompts, which must be equally long")
        pairs = [self.task.parse(*texts) for texts in zip(prompts, edited, strict=True)]
        for pair in pairs:
            self._require_known(pair)
        return self.fit.change(pairs)

    def _require_known(self, pair: Pair) -> None:
        """A prompt may have a word that the user's file lacks, unless its vector is needed."""
        for part in self.fit.parts:
            one, other = (Counter(part.term.bindings(prompt, self.position)) for prompt in pair)
            needed = {word for word, _ in (one - other) + (other - one)}
            keys = {factor.of for factor in part.term.factors if factor.feature == "word"}
            for word in (word for prompt in pair for word in prompt.slots_up_to(self.position)):
                is_needed = word.slot in part.term.slots and word.text in needed
                if (is_needed or (word.slot in keys and needed)) and not self.task.knows(word):
                    raise RoleRulesError(
                        f"{quoted(word.text)} is not one of the words of {braced(word.slot)}, so "
                        "the formula has no vector for it"
                    )
