"""A grammar: its parses, its word classes and its vocabulary."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache, cached_property

import networkx as nx

from ...data.trees import Node
from ...support import limits
from ...support.errors import RoleRulesError, caret, suggest
from .classes import WordClasses
from .compile import compile_grammar
from .deterministic import DeadEndError, DeterministicParser
from .parser import RejectedError, TooManyParsesError
from .shape import Shape

_ANY_WORDS = "start: WORD+\nWORD: /\\S+/\n"
_MOST_FUNCTION_WORDS = 5  # The most words in a class of function words.


class Grammar:
    """This is a lark grammar, read over whole words. Without text, it takes any words at all.

    A flat grammar allows its words in any order, so its parses offer no features. `labels` names
    the rules that make a node in a parse.
    """

    def __init__(self, text: str | None, source: str, *, flat: bool = False) -> None:
        self.text = text
        self.source = source
        self.is_flat = flat or text is None
        self.parser, self.spellings = compile_grammar(_ANY_WORDS if text is None else text, source)
        self.open_terminals = [name for name, words in self.spellings.items() if words is None]
        self.classes = WordClasses(self.parser, self.spellings)
        self.alternatives: dict[str, list[tuple[str, ...]]] = {}
        for production in self.parser.productions:
            self.alternatives.setdefault(production.name, []).append(production.symbols)
        self.labels = [name for name in self.alternatives if not name.startswith("_")]
        self.ambiguous: set[Shape] = set()
        # Words of one class and the same places in the productions are of one kind. Inputs with
        # the same sequence of kinds have the same shape, so only the first is parsed.
        self._kinds: dict[Hashable, int] = {}
        self._kind_of = cache(self._kind_number)
        self._shapes: dict[tuple[int, ...], Shape | RejectedError] = {}

    def _kind_number(self, word: str) -> int:
        kind = (self.classes.places_of(word), self.class_of(word))
        return self._kinds.setdefault(kind, len(self._kinds))

    @cached_property
    def _deterministic(self) -> DeterministicParser:
        return DeterministicParser(self.parser)

    @cached_property
    def vocabulary(self) -> list[str]:
        """List the words that the grammar spells out. An open terminal admits others."""
        listed = (word for words in self.spellings.values() for word in words or ())
        return list(dict.fromkeys(listed))

    @cached_property
    def _derives(self) -> nx.DiGraph[str]:
        return nx.DiGraph([(p.name, s) for p in self.parser.productions for s in p.symbols])

    @cached_property
    def recursive(self) -> set[str]:
        """Find the rules that can hold themselves."""
        cycles = [part for part in nx.strongly_connected_components(self._derives) if len(part) > 1]
        return {name for name, _ in nx.selfloop_edges(self._derives)}.union(*cycles)

    @cached_property
    def phrase_labels(self) -> list[str]:
        """List the labels that can span several words, the start rule only if it is recursive."""
        branching = {p.name for p in self.parser.productions if len(p.symbols) > 1}
        above = nx.bfs_layers(self._derives.reverse(copy=False), branching)
        wide = {label for layer in above for label in layer}
        return [
            label
            for label in self.labels
            if label in wide and (label != self.parser.start or label in self.recursive)
        ]

    @cached_property
    def function_classes(self) -> list[str]:
        """List the classes that are closed, and have only a few words."""
        sizes = Counter(map(self.class_of, self.vocabulary))
        small = (name for name, size in sizes.items() if size <= _MOST_FUNCTION_WORDS)
        return [name for name in small if name not in self.open_terminals]

    def class_of(self, word: str) -> str:
        """Name a word's class. A word that no terminal matches has the class ""."""
        terminals = self.parser.matches(word)
        return self.classes.names.get(terminals) or "_".join(terminals)

    def class_names(self) -> list[str]:
        return list(dict.fromkeys(self.classes.names.values()))

    def is_class(self, name: str) -> bool:
        """Tell whether a word could have this class: NAME_ID if it matches open NAME and ID."""
        rest = name
        for terminal in self.open_terminals:
            rest = rest.removeprefix(terminal + "_") if rest != terminal else rest
        return name in self.class_names() or rest in self.open_terminals

    def fault_in_label(self, label: str) -> str | None:
        if label in self.labels:
            return None
        return f"the grammar has no rule {label!r}." + suggest(label, self.labels)

    def fault_in_class(self, name: str) -> str | None:
        if self.is_class(name):
            return None
        return f"the grammar has no word class {name!r}." + suggest(name, self.class_names())

    def accepts(self, words: Sequence[str]) -> bool:
        return isinstance(self._cached_shape(words), Shape)

    def gives_up_on(self, words: Sequence[str]) -> bool:
        """Tell whether the input is past the limit on parses. Each such input takes seconds."""
        return isinstance(self._cached_shape(words), TooManyParsesError)

    def shape(self, words: Sequence[str], where: str = "the input") -> Shape:
        """Parse an input, or raise an error with a caret under the word that does not fit."""
        shape = self._cached_shape(words)
        if isinstance(shape, DeadEndError):
            shape = self._parse(words, by_earley=True)
        if isinstance(shape, Shape):
            return shape
        why = self._explain_rejection(words, shape)
        raise RoleRulesError(f"{where}: {why}\n{caret(words, shape.index)}")

    def _cached_shape(self, words: Sequence[str]) -> Shape | RejectedError:
        key = tuple(map(self._kind_of, words))
        if key not in self._shapes:
            self._shapes[key] = self._parse(words)
        return self._shapes[key]

    def _parse(self, words: Sequence[str], *, by_earley: bool = False) -> Shape | RejectedError:
        """Try the fast parser, then Earley's. A rejection is returned, so that it can be cached."""
        if not words:
            return RejectedError(0, [])
        classes = [self.class_of(word) for word in words]
        if self.is_flat and all(map(self.parser.matches, words)):
            return Shape(Node("start", list(range(len(words))), 0, len(words)), classes)
        most = limits.PARSES if len(words) > limits.NESTING else math.inf
        try:
            unique = None if by_earley else self._deterministic.parse(words)
            root, ambiguous = (unique, False) if unique else self.parser.parse(words, most=most)
        except RejectedError as error:
            return error.with_traceback(None)  # A cached traceback would keep the parser's frames.
        except RecursionError:
            return _TooDeepError(0, [])
        shape = Shape(root, classes, self.phrase_labels, self.function_classes)
        deepest = shape.nodes[-1]
        if len(list(deepest.lineage())) > limits.NESTING:
            return _TooDeepError(deepest.start, [])
        if ambiguous:
            self.ambiguous.add(shape)
        return shape

    def _explain_rejection(self, words: Sequence[str], error: RejectedError) -> str:
        if isinstance(error, _TooDeepError):
            return f"the parse is nested deeper than the limit of {limits.NESTING} levels."
        if isinstance(error, TooManyParsesError):
            return (
                f"the grammar is too ambiguous on an input this long: by this word, its parts can "
                f"be built in more than the limit of {limits.PARSES:,} ways. Make the grammar "
                "choose, as by grouping to the left, or use shorter inputs."
            )
        spelled = (repr(word) for name in error.expected for word in self.spellings[name] or ())
        options = list(dict.fromkeys(spelled))
        options += [name for name in error.expected if name in self.open_terminals]
        listed = ", ".join(options[:10]) + (", …" if len(options) > 10 else "")
        expected = f" Expected one of: {listed}." if options else " Expected the end of the input."
        if error.index == len(words):
            return "the input ends too early for the grammar." + (expected if words else "")
        word = words[error.index]
        if self.parser.matches(word):
            return f"the grammar does not allow {word!r} here.{expected}"
        hint = suggest(word, self.vocabulary)
        if any(known in word and not known.isalnum() for known in self.vocabulary):
            hint = " Words must be separated by spaces."
        return f"the grammar has no word {word!r}.{hint or expected}"


class _TooDeepError(RejectedError):
    """The input's parse is nested deeper than the limit."""
