"""Fit role schemes to one dataset, and keep the fits that will be asked for again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import cast

from ..data.word_vectors import WordVectors
from ..features.dataset import Dataset
from ..schemes.hand_made import for_hosts, hand_made
from ..schemes.scheme import RoleScheme, scheme_of
from .approximation import Approximation
from .compact import CompactFactors
from .fit import Bindings
from .methods import method_for
from .table import TooManyPairsError

_KEPT = 4  # A kept fit keeps its decoded outputs too, but holds a table of pairs.


class Approximator:
    def __init__(self, data: Dataset, word_vectors: WordVectors | None = None) -> None:
        self.data, self.word_vectors = data, word_vectors
        self.method = method_for(data.splits, word_vectors)
        fit = partial(Approximation.of, train=data.splits.train, validation=data.splits.validation)
        self._fit: Callable[..., Approximation] = lru_cache(_KEPT)(fit)

    def fit(self, scheme: RoleScheme) -> Approximation:
        fitted = self._fit(scheme, self.method.fitter)
        fitted.key = scheme
        return fitted

    def fit_each(self, schemes: Iterable[RoleScheme]) -> Iterator[Approximation]:
        """On all free cores. These fits are not kept."""
        train, validation = self.data.splits.train, self.data.splits.validation
        for fitted in Approximation.of_each(schemes, self.method.fitter, train, validation):
            fitted.key = fitted.scheme
            yield fitted

    def compact(self, scheme: RoleScheme, keeps_fit: Callable[[Bindings], bool]) -> CompactFactors:
        fitted = self._fit(scheme, self.method.compact_fitter(keeps_fit))
        return cast(CompactFactors, fitted.bindings)

    @cached_property
    def hand_made(self) -> dict[str, RoleScheme]:
        """Ours, and then the user's."""
        data = self.data
        own = {name: scheme_of(function) for name, function in data.task.schemes.items()}
        if data.task.hosting is not None:
            return for_hosts() | own
        schemes = hand_made(data.task.grammar.is_flat, data.hidden, data.splits.train.user_columns)
        return {
            name: s for name, s in schemes.items() if name not in self.method.unfit_schemes
        } | own

    @cached_property
    def baselines(self) -> dict[str, Approximation]:
        """The hand-made schemes, less any with too many (filler, role) pairs to fit."""
        fitted = {}
        for name, scheme in self.hand_made.items():
            with suppress(TooManyPairsError):
                fitted[name] = self.fit(scheme)
        return fitted
