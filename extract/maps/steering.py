"""A site's fitted formula: how it is stored and described, and how users steer with it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..networks.site import Site
from ..support.arrays import Floats
from ..support.errors import RoleRulesError
from ..support.wording import quoted
from .fitting.bilinear import Product
from .fitting.fit import SiteFit, TermColumns
from .fitting.search import Found
from .fitting.unseen import measuring_edits, with_word
from .folder import Step
from .made_from import MadeFrom
from .prompts.prompt import Pair, Part, Prompt, Prompts
from .reopening import reopened
from .report.equations import bilinear_latex, bilinear_sympy, table_equation
from .results import HeadResult, Result, SiteResult
from .roles.terms import Binding, Term, braced

_MOSTLY = 0.9  # A label names a group if so many of the group's words have it, and the reverse.


def key_of(site: Site) -> str:
    return f"{site.layer}{'' if site.head is None else f'.{site.head}'}/{site.position}"


def stored(fits: Mapping[Site, Found]) -> Step:
    """A site's array has its columns' weights, and then the bias. Each term may have f, r and w."""
    columns, arrays = {}, {}
    for site, found in fits.items():
        columns[key := key_of(site)] = [part.columns for part in found.fit.parts]
        arrays[key] = np.vstack([found.fit.weights, found.fit.bias])
        for number, product in enumerate(found.products):
            arrays |= {f"{number}{name}/{key}": each for name, each in product._asdict().items()}
    return {"format": 1, "columns": columns}, arrays


def described(found: Found, task: Prompts, contexts: Sequence[Prompt]) -> dict[str, Any]:
    """The fields of a `Result` that say what its formula is."""
    fit = found.fit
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
        "role_shares": _role_shares(fit, contexts) if terms[0].binds else None,
        "structure": terms,
        "sizes": [product.w.shape[:2] for product in found.products] or None,
        "full_sizes": [(len(product.f), len(product.r)) for product in found.products] or None,
    }


def _role_shares(fit: SiteFit, prompts: Sequence[Prompt]) -> dict[str, float]:
    """Each role's share of the variance that the words give the first term."""
    part, table, roles = fit.parts[0], fit.table(0), fit.keys(0)[1]
    spreads, totals = (
        dict(zip(roles, table.var(axis=0).sum(axis=1), strict=True)),
        dict.fromkeys(roles, 0.0),
    )
    for prompt in prompts:
        for (_, role), count in Counter(part.term.bindings(prompt, part.position)).items():
            totals[role] = totals.get(role, 0) + count**2 * float(spreads.get(role, 0))
    return {role: total / (sum(totals.values()) or 1) for role, total in totals.items()}


def _name(group: Sequence[str], term: Term, task: Prompts) -> str | None:
    """Labels only name the groups, after those were found."""
    labels = {word: task.label(term.slots[0], word) for each in term.groups for word in each}
    label, count = Counter(labels[word] for word in group).most_common(1)[0]
    return label if count >= _MOSTLY * max(len(group), [*labels.values()].count(label)) else None


class SiteFormula:
    """One site of a map. It also has the fields of that site's entry in `layers.json`.

    `network` is the model, if it is at hand to measure new words.
    """

    def __init__(self, result: Result, made_from: MadeFrom, vectors: Step, network: Any) -> None:
        self.result, self._made_from, self._network = result, made_from, network
        self._key, self._task = key_of(result.site), made_from.task
        array, columns = vectors[1][self._key], vectors[0]["columns"][self._key]
        parts = [
            TermColumns(term, result.position, [(word, role) for word, role in its])
            for term, its in zip(result.structure or (), columns, strict=True)
        ]
        self.fit = SiteFit(parts, array[:-1], array[-1])
        self.products = [
            Product(*(vectors[1][f"{number}{name}/{self._key}"] for name in Product._fields))
            for number in range(len(result.sizes or ()))
        ]

    def __getattr__(self, name: str) -> Any:
        if name not in {*SiteResult.model_fields, *HeadResult.model_fields}:
            raise AttributeError(f"a site has no {name!r}")
        return getattr(self.result, name)

    def __repr__(self) -> str:
        return f"{self.result.name}: {self.equation}"

    @property
    def equation(self) -> str:
        return table_equation(self.structure)

    def latex(self) -> str:
        """If the formula has roles, this is its bilinear form."""
        return (
            bilinear_latex(self.result)
            if self.products
            else table_equation(self.structure, latex=True)
        )

    def sympy(self) -> Any:
        """The bilinear form, which only a formula with roles has."""
        if not self.products:
            raise RoleRulesError(f"{self.result.name} has no roles, so it has no bilinear equation")
        return bilinear_sympy(self.result)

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
        pairs = [self._task.parse(*texts) for texts in zip(prompts, edited, strict=True)]
        if new := {word.text: word for pair in pairs for word in self._new_words(pair)}:
            self._measure([*new.values()])
        for number, part in enumerate(self.fit.parts):
            known = set(self.fit.keys(number)[1])
            for pair in pairs:
                if roles := {role for _, role in part.changed(pair)} - known:
                    raise RoleRulesError(
                        f"the edit to {quoted(pair[1].text)} needs the role {quoted(min(roles))} "
                        f"of {part.term}, which no fitted prompt has"
                    )
        return self.fit.change(pairs)

    def _new_words(self, pair: Pair) -> Iterator[Part]:
        """Those that the fit has not seen, and whose vectors this edit needs."""
        filled = [word for prompt in pair for word in prompt.slots_up_to(self.position)]
        for number, part in enumerate(self.fit.parts):
            seen = {name for binding in self.fit.bindings(number) for name in binding}
            term, unseen = part.term, {n for each in part.changed(pair) for n in each} - seen
            slots = {*term.slots, *(of for feature, of in term.factors if feature == "word")}
            yield from (word for word in filled if word.slot in slots and word.text in unseen)

    def _measure(self, words: Sequence[Part]) -> None:
        if self._network is None:
            raise RoleRulesError(
                f"{quoted(words[0].text)} is no word that the fit saw in {braced(words[0].slot)}. "
                "To measure it, open the map with its model: Layers(DIR, network=…)"
            )
        with reopened(self._made_from, self._network) as model:
            for word in words:
                edits = measuring_edits(self._task, self._made_from.contexts, word.text, word.kind)
                self.fit = with_word(self.fit, word.text, *model.changes(edits, self.result.site))
