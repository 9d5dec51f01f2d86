"""All that depends on the vocabulary's size or the states' number. `method_for` decides once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np

from ..data.corpus import Assignment, Corpus
from ..data.splits import Splits
from ..data.word_vectors import WordVectors
from ..features.parsed import Parsed
from ..role.recipes import RoleRecipe, for_large_vocabulary
from ..schemes.hand_made import WICKEL
from ..support import limits
from ..support.arrays import Floats
from .bag import BagOfWords
from .compact import CompactFactors, CompactFitter
from .counts import pair_total
from .fit import Bindings, Fitter
from .host_table import HostFitter, blocks_of, by_kind, sketched
from .least_squares import DENSE_COLUMNS
from .lexicon import MAX_TABLE_WORDS, Lexicon
from .low_rank import MAX_ROLES, LowRankFitter
from .regression import principal_components
from .table import TableFitter
from .word_terms import FixedWords, ScaledWords, WordTerm

WIDE = 200  # From this width, fitting and decoding are so slow that a run does less of both.
_ROLES_PER_WORD = 16
_HOSTED_PAIRS = 30_000
_ROUGH_WIDTH = 32
_ROUGH_RIDGE = 0.1
_POOLED_SHARE = 0.05  # So many of the words may have roles too rare for a vector of their own.


class FitMethod(Protocol):
    fitter: Fitter[Bindings]
    bag: BagOfWords | None  # What ROLE starts from.
    unfit_schemes: tuple[str, ...]  # Hand-made ones whose roles would be too rare.
    emphasis: float  # On the worst-fitted inputs, in the search for exceptions.
    shortlist: int  # At each step, a search fits so many formulas in full.
    rough_fits_decode: bool
    screened: int | None = None  # With a number, only the most promising get even a rough fit.

    def rough(
        self, train: Parsed, validation: Parsed, /
    ) -> tuple[Fitter[Bindings], Parsed, Parsed]:
        """A quick way to fit, and these inputs with the states to fit it to."""

    def has_room(self, parsed: Parsed, roles: Assignment, /) -> bool:
        """Whether a search should fit these roles."""

    def compact_fitter(self, keeps_fit: Callable[[Bindings], bool], /) -> Fitter[CompactFactors]:
        """For the equation."""

    def word_term(self, parsed: Parsed, targets: Floats, /) -> WordTerm: ...

    def role_recipe(self, recipe: RoleRecipe, /) -> RoleRecipe: ...


class TableMethod(FitMethod):
    """Each (filler, role) pair gets a vector of its own."""

    fitter: Fitter[Bindings] = TableFitter()
    bag = None
    unfit_schemes = ()
    emphasis, shortlist, rough_fits_decode = 1.5, 8, True

    def rough(self, train: Parsed, validation: Parsed) -> tuple[Fitter[Bindings], Parsed, Parsed]:
        return TableFitter(_ROUGH_RIDGE, predicts_unseen=False), train, validation

    def has_room(self, parsed: Parsed, roles: Assignment) -> bool:
        room = max(DENSE_COLUMNS, _ROLES_PER_WORD * len(parsed.words.values))
        # The whole training split may hold more pairs than these inputs do.
        room = min(room, limits.TABLE_NUMBERS // parsed.encodings.shape[1] // 2)
        return pair_total(parsed, roles) <= room

    def compact_fitter(self, keeps_fit: Callable[[Bindings], bool]) -> CompactFitter:
        return CompactFitter(keeps_fit)

    def word_term(self, parsed: Parsed, targets: Floats) -> FixedWords:
        return FixedWords(parsed, targets)

    def role_recipe(self, recipe: RoleRecipe) -> RoleRecipe:
        return recipe


class WideMethod(TableMethod):
    shortlist, screened = 4, 10

    def compact_fitter(self, keeps_fit: Callable[[Bindings], bool]) -> CompactFitter:
        return CompactFitter(keeps_fit, is_frugal=True)


class LowRankMethod(FitMethod):
    """Each fit takes seconds, and there is rarely a decoder to please, so it searches less."""

    bag: BagOfWords
    unfit_schemes = (WICKEL,)
    emphasis, shortlist, rough_fits_decode = 0.0, 2, False

    def __init__(self, bag: BagOfWords) -> None:
        self.bag = bag
        self.fitter = self._fitter = LowRankFitter(bag)

    def rough(self, train: Parsed, validation: Parsed) -> tuple[LowRankFitter, Parsed, Parsed]:
        """One round, along the leading axes of the encodings."""
        both = np.concatenate([train.encodings, validation.encodings])
        leading = principal_components(both, _ROUGH_WIDTH).astype(np.float32)
        train, validation = map(
            Parsed.with_encodings, (train, validation), np.split(leading, [len(train)])
        )
        bag = BagOfWords(self.bag.lexicon, train, validation)
        return LowRankFitter(bag, rounds=1), train, validation

    def has_room(self, parsed: Parsed, roles: Assignment) -> bool:
        uses = np.sort(np.bincount(roles.bound[1].codes))[::-1]
        return bool(uses[MAX_ROLES - 1 :].sum() <= _POOLED_SHARE * uses.sum())

    def compact_fitter(self, keeps_fit: Callable[[Bindings], bool]) -> LowRankFitter:
        return self._fitter  # Its factors are compact already.

    def word_term(self, parsed: Parsed, targets: Floats) -> ScaledWords:
        return ScaledWords(self._fitter.bag, parsed, targets)

    def role_recipe(self, recipe: RoleRecipe) -> RoleRecipe:
        return for_large_vocabulary(recipe)


class HostMethod(TableMethod):
    """With a state for each word, each pair gets a vector of its own whatever the vocabulary."""

    fitter = HostFitter()

    def rough(self, train: Parsed, validation: Parsed) -> tuple[HostFitter, Parsed, Parsed]:
        narrow = (
            p.with_encodings(sketched(p.encodings, _ROUGH_WIDTH)) for p in (train, validation)
        )
        return HostFitter(_ROUGH_RIDGE, predicts_unseen=False), next(narrow), next(narrow)

    def has_room(self, parsed: Parsed, roles: Assignment) -> bool:
        """A block takes time by the cube of its size."""
        kinds = [counts for *_, counts in by_kind(parsed, roles) if counts.nnz]
        pairs, words = sum(counts.shape[1] for counts in kinds), len(parsed.words.values)
        room = limits.TABLE_NUMBERS // parsed.encodings.shape[1] // 2
        if pairs > min(room, max(_HOSTED_PAIRS, _ROLES_PER_WORD * words)):
            return False
        work = sum((np.bincount(blocks_of(counts)).astype(float) ** 3).sum() for counts in kinds)
        return bool(work <= len(kinds) * max(DENSE_COLUMNS, 2 * words) ** 3)


def is_wide(corpus: Corpus) -> bool:
    return corpus.encodings is not None and corpus.encodings.shape[1] >= WIDE


def method_for(splits: Splits[Parsed], word_vectors: WordVectors | None) -> FitMethod:
    train = splits.train
    if train.task.hosting is not None:
        return HostMethod()
    if word_vectors is None and len(train.words.values) <= MAX_TABLE_WORDS:
        return WideMethod() if is_wide(train.corpus) else TableMethod()
    return LowRankMethod(BagOfWords(Lexicon(train, word_vectors), train, splits.validation))
