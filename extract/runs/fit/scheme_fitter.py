"""Fit role schemes to one dataset, and keep the fits that will be asked for again."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache

from ...data.word_vectors import WordVectors
from ..features.dataset import Dataset
from ..schemes.hand_made import WICKEL, baselines_for_hosts, hand_made
from ..schemes.scheme import RoleScheme, scheme_of
from .bag import BagOfWords
from .bindings import Fitter
from .fit import Fit
from .lexicon import MAX_TABLE_WORDS, Lexicon
from .low_rank import LowRankFitter
from .table import TableFitter, TooManyPairsError

_KEPT_FITS = 4  # More would save refitting, but each holds a table of pairs, which may be large.


class SchemeFitter:
    """Fits role schemes to a dataset's training states. `fit(scheme)` caches the latest fits.

    Each (filler, role) pair gets a free vector, unless a large vocabulary or word vectors call for
    low rank. Then `bag` is the bag of words from which the low-rank fit and ROLE start.
    """

    def __init__(self, data: Dataset, word_vectors: WordVectors | None = None) -> None:
        self.data = data
        self.word_vectors = word_vectors
        self._splits = data.splits.train, data.splits.validation
        train, validation = self._splits
        self.bag = None
        if not data.task.hosting and (word_vectors or len(train.words.values) > MAX_TABLE_WORDS):
            self.bag = BagOfWords(Lexicon(train, word_vectors), train, validation)
        self.fitter: Fitter = LowRankFitter(self.bag) if self.bag else TableFitter()
        self.fit: Callable[..., Fit] = lru_cache(_KEPT_FITS)(self._fit)

    def _fit(self, scheme: RoleScheme) -> Fit:
        fitted = Fit.of(scheme, self.fitter, *self._splits)
        fitted.key = scheme
        return fitted

    def fit_each(self, schemes: Iterable[RoleScheme]) -> Iterator[Fit]:
        """Fit the schemes on all free cores, without caching the fits."""
        for fitted in Fit.of_each(schemes, self.fitter, *self._splits):
            fitted.key = fitted.scheme
            yield fitted

    @cached_property
    def hand_made(self) -> dict[str, RoleScheme]:
        """The role schemes that serve as baselines, by name: ours, and then the user's."""
        task = self.data.task
        if task.hosting:
            schemes = baselines_for_hosts()
        else:
            features = self.data.splits.train.user_columns
            schemes = hand_made(task.grammar.is_flat, self.data.content_classes, features)
        if self.bag:
            del schemes[WICKEL]  # Nearly all of its roles would be too rare to fit.
        return schemes | {name: scheme_of(function) for name, function in task.schemes.items()}

    @cached_property
    def baselines(self) -> dict[str, Fit]:
        """The fit of each hand-made scheme, less any with too many (filler, role) pairs."""
        fitted = {}
        for name, scheme in self.hand_made.items():
            with suppress(TooManyPairsError):
                fitted[name] = self.fit(scheme)
        return fitted
