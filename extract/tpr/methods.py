"""All that depends on the size of the vocabulary. `method_for` decides once; nothing else asks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from ..corpus.splits import Splits
from ..corpus.word_vectors import WordVectors
from ..support.arrays import Floats
from ..syntax.parsed import Parsed
from .bag import BagOfWords
from .compact import CompactFactors, CompactFitter
from .fit import Bindings, Fitter
from .hand_made import WICKEL
from .lexicon import MAX_TABLE_WORDS, Lexicon
from .low_rank import LowRankFitter
from .role_recipes import RoleRecipe, for_large_vocabulary
from .table import TableFitter
from .word_terms import FixedWords, ScaledWords, WordTerm


class FitMethod(Protocol):
    fitter: Fitter[Bindings]
    bag: BagOfWords | None  # What ROLE starts from.
    unfit_schemes: tuple[str, ...]  # Hand-made ones whose roles would be too rare.
    # The rule search is greedy, so it runs once with each emphasis, and is scored at these sizes.
    emphases: tuple[float, ...]
    frontier_sizes: tuple[int, ...]

    def compact_fitter(self, keeps_fit: Callable[[Bindings], bool], /) -> Fitter[CompactFactors]:
        """For the equation."""

    def word_term(self, parsed: Parsed, targets: Floats, /) -> WordTerm: ...

    def role_recipe(self, recipe: RoleRecipe, /) -> RoleRecipe: ...


class TableMethod(FitMethod):
    """Each (filler, role) pair gets a vector of its own."""

    fitter = TableFitter()
    bag = None
    unfit_schemes = ()
    emphases = (1.5, 2.0)
    frontier_sizes = (*range(1, 11), 12, 14, 16, 20, 24, 28, 32, 40, 47, *range(64, 1000, 32))

    def compact_fitter(self, keeps_fit: Callable[[Bindings], bool]) -> CompactFitter:
        return CompactFitter(keeps_fit)

    def word_term(self, parsed: Parsed, targets: Floats) -> FixedWords:
        return FixedWords(parsed, targets)

    def role_recipe(self, recipe: RoleRecipe) -> RoleRecipe:
        return recipe


class LowRankMethod(FitMethod):
    """Each fit takes seconds, and there is rarely a decoder to please, so it searches less."""

    unfit_schemes = (WICKEL,)
    emphases = (0.0,)
    frontier_sizes = (1, 2, 4, 8, 16, 32, 47, *range(64, 1000, 32))

    def __init__(self, bag: BagOfWords) -> None:
        self.bag = bag
        self.fitter = self._fitter = LowRankFitter(bag)

    def compact_fitter(self, keeps_fit: Callable[[Bindings], bool]) -> LowRankFitter:
        return self._fitter  # Its factors are compact already.

    def word_term(self, parsed: Parsed, targets: Floats) -> ScaledWords:
        return ScaledWords(self._fitter.bag, parsed, targets)

    def role_recipe(self, recipe: RoleRecipe) -> RoleRecipe:
        return for_large_vocabulary(recipe)


def method_for(splits: Splits[Parsed], word_vectors: WordVectors | None) -> FitMethod:
    train = splits.train
    if word_vectors is None and len(train.words.values) <= MAX_TABLE_WORDS:
        return TableMethod()
    return LowRankMethod(BagOfWords(Lexicon(train, word_vectors), train, splits.validation))
