"""One site's fitted formula, with which users steer the model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..support.arrays import Floats
from ..support.errors import RoleRulesError
from ..support.wording import quoted
from .fitting.curves import with_numbers
from .fitting.unseen import measuring_edits, with_word
from .formats.sites import StoredSite, stored_site
from .formats.vectors import VECTORS, read_vectors, unpacked
from .origin import Origin
from .prompts.prompt import UNKNOWN, Pair, Part, braced
from .reopening import reopened
from .report.equations import bilinear_latex, bilinear_sympy, table_equation, table_latex
from .results import MapResult, SiteResult
from .roles.terms import Binding
from .variables import number_of

if TYPE_CHECKING:
    from .patching.language_model import PromptedModel


class SiteFormula:
    """One site of a map. It also has the keys of that site's entry in `layers.json`.

    `network` is the model, if it is at hand to measure new words.
    """

    def __init__(
        self, result: SiteResult, folder: Path, origin: Origin, whole: MapResult, network: Any
    ) -> None:
        assert result.formula
        self.result = result
        stored = unpacked(folder / VECTORS)
        self.fit, self.products = read_vectors(stored, result.site, result.formula)
        self._formula = result.formula
        self._keys = stored_site(result)
        self._origin = origin
        self._whole = whole
        self._network = network

    def __getattr__(self, name: str) -> Any:
        if name not in StoredSite.model_fields:
            raise AttributeError(f"a site has no {name!r}")
        return getattr(self._keys, name)

    def __repr__(self) -> str:
        return f"{self.result.site}: {self.equation}"

    def _repr_html_(self) -> str:
        from .report.page import html_of  # It loads matplotlib.

        return html_of("notebook", self._whole, site=self.result, fit=self.fit)

    @property
    def equation(self) -> str:
        return table_equation(self._formula.terms)

    def latex(self) -> str:
        """Write the equation, in its bilinear form if the formula has roles."""
        return bilinear_latex(self._formula) if self.products else table_latex(self._formula.terms)

    def sympy(self) -> Any:
        """Give the bilinear form, which only a formula with roles has."""
        if not self.products:
            raise RoleRulesError(f"{self.result.site} has no roles, so it has no bilinear equation")
        return bilinear_sympy(self._formula)

    @property
    def bias(self) -> Floats:
        return self.fit.bias

    @property
    def vectors(self) -> list[dict[Binding, Floats]]:
        """For each term, the vector of each (word, role). A group is listed by its first word."""
        tables = []
        for term in range(len(self.fit.parts)):
            bindings = self.fit.bindings(term)
            tables.append(dict(zip(bindings, self.fit.vectors(term, bindings), strict=True)))
        return tables

    def change(self, prompts: Sequence[str], edited: Sequence[str]) -> Floats:
        """Give what the formula adds to the state here to make each edit: [prompts, width]."""
        if isinstance(prompts, str) or isinstance(edited, str) or len(prompts) != len(edited):
            raise RoleRulesError("change takes two lists of prompts, which must be equally long")
        pairs = list(map(self._origin.task.parse_loosely, prompts, edited))
        self.learn_words(pairs)
        self._require_seen_roles(pairs)
        return self.fit.change(pairs)

    def learn_words(self, pairs: Sequence[Pair], model: PromptedModel | None = None) -> None:
        """Add vectors for the words that some edits need: from a curve, or from real states."""
        self._place_numbers(pairs)
        words = list({word.text: word for word in self._unseen_words(pairs)}.values())
        if not words:
            return
        if model is None and self._network is None:
            raise RoleRulesError(
                f"{quoted(words[0].text)} is no word that the fit saw in {braced(words[0].slot)}. "
                "To measure it, open the map with its model: Layers(DIR, network=…)"
            )
        origin = self._origin
        tested = {prompt.text for pair in pairs for prompt in pair} if model else ()
        with nullcontext(model) if model else reopened(origin, self._network) as reader:
            for word in words:
                edits = measuring_edits(
                    origin.task, origin.contexts, word.text, word.kind, self._whole.settings, tested
                )
                self.fit = with_word(self.fit, word.text, *reader.changes(edits, self.result.site))

    def _place_numbers(self, pairs: Sequence[Pair]) -> None:
        """Give each new number of a term with a curve its vector from that curve."""
        for term, part in enumerate(self.fit.parts):
            met = {str(word) for pair in pairs for word, _ in part.changed(pair)}
            new = [word for word in met - set(self.fit.words(term)) if number_of(word) is not None]
            if part.term.knots and new:
                self.fit = with_numbers(self.fit, term, sorted(new))

    def _unseen_words(self, pairs: Sequence[Pair]) -> Iterator[Part]:
        """Find the words that the fit has not seen, and whose vectors these edits need."""
        # A word can be another's role, so the words and the roles of a binding both count.
        seen = [set().union(*self.fit.bindings(term)) for term in range(len(self.fit.parts))]
        for pair in pairs:
            words = [word for p in pair for word in p.slots_up_to(self.result.site.position)]
            for part, known in zip(self.fit.parts, seen, strict=True):
                unseen = set().union(*part.changed(pair)) - known
                read = part.term.slots_read
                yield from (word for word in words if word.slot in read and word.text in unseen)

    def _require_seen_roles(self, pairs: Sequence[Pair]) -> None:
        for term, part in enumerate(self.fit.parts):
            known = set(self.fit.roles(term))
            for prompt, edited in pairs:
                roles = (
                    b[1] for p in (prompt, edited) for b in part.term.bindings(p, part.position)
                )
                if any(UNKNOWN in role for role in roles):
                    raise RoleRulesError(
                        f"{part.term} has a variable of which the map has stored no value for "
                        f"{quoted(prompt.text)} or {quoted(edited.text)}"
                    )
                unknown = {role for _, role in part.changed((prompt, edited))} - known
                if unknown:
                    raise RoleRulesError(
                        f"the edit to {quoted(edited.text)} needs the role {quoted(min(unknown))} "
                        f"of {part.term}, which no fitted prompt has"
                    )
