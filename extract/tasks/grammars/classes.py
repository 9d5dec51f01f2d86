"""Word classes: words that can replace each other anywhere in the grammar."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable

import networkx as nx

from .compile import Spellings
from .parser import WordParser

Terminals = tuple[str, ...]


class WordClasses:
    """Names the class of a word, from the terminals that the word matches.

    Two words are in one class when the productions offer them the same contexts. This never
    joins words that cannot replace each other, but it can miss a pair that a roundabout
    grammar happens to treat alike.
    """

    def __init__(self, parser: WordParser, spellings: Spellings) -> None:
        self._parser = parser
        self._renames: nx.DiGraph[str] = nx.DiGraph()
        self._renames.add_nodes_from([*parser.terminals, *(p.name for p in parser.productions)])
        self._renames.add_edges_from(
            (p.symbols[0], p.name) for p in parser.productions if len(p.symbols) == 1
        )
        self._places: dict[str, set[tuple[str, Hashable, Terminals, Terminals]]] = defaultdict(set)
        for p in parser.productions:
            for index, symbol in enumerate(p.symbols):
                self._places[symbol].add(
                    (p.name, p.alias, p.symbols[:index], p.symbols[index + 1 :])
                )
        self._block = self._interchangeable_rules()

        listed = dict.fromkeys(word for words in spellings.values() for word in words or ())
        groups = [parser.matches(word) for word in listed]
        groups += [(name,) for name, words in spellings.items() if words is None]
        graph: nx.Graph[Hashable] = nx.Graph()
        graph.add_edges_from((terminals, self._contexts(terminals)) for terminals in groups)
        self.names: dict[Terminals, str] = {}
        for component in nx.connected_components(graph):
            members = [terminals for terminals in dict.fromkeys(groups) if terminals in component]
            name = self._name(members, spellings)
            while name in self.names.values():
                name += "_"
            self.names.update(dict.fromkeys(members, name))

    def shape(self, word: str) -> Hashable:
        """Words with the same shape give the same parse, so one parse serves them all."""
        terminals = self._parser.matches(word)
        return frozenset(place for terminal in terminals for place in self._places[terminal])

    def _contexts(self, symbols: Terminals) -> frozenset[Hashable]:
        """Where these symbols can stand, looking through rules such as `verb: "run"`."""
        above = {*symbols, *(a for s in symbols for a in nx.descendants(self._renames, s))}
        contexts: set[Hashable] = {
            (self._block[name], before, after)
            for symbol in above
            for name, _, before, after in self._places[symbol]
            if before or after
        }
        return frozenset(contexts | (above & {self._parser.start}))

    def _interchangeable_rules(self) -> dict[str, str]:
        """Map each rule to the first that can stand in the same places, until nothing changes."""
        self._block = {p.name: p.name for p in self._parser.productions}
        while True:
            first: dict[Hashable, str] = {}
            merged = {n: first.setdefault(self._contexts((n,)), n) for n in self._block}
            if merged == self._block:
                return merged
            self._block = merged

    def _name(self, members: list[Terminals], spellings: Spellings) -> str:
        """Its terminal's name, else the name of the rule that lists it, else its first words."""
        terminals = list(dict.fromkeys(name for names in members for name in names))
        if all(any(spellings[name] for name in names) for names in members):
            # A keyword also matches an open terminal such as NAME, but is not named after it.
            terminals = [name for name in terminals if spellings[name]]
        named = [name for name in terminals if name[0].isalpha()]
        if named == terminals and len(named) <= 3:
            return "_".join(named)
        shared = set.intersection(*(nx.descendants(self._renames, name) for name in terminals))
        for rule in sorted(shared, key=lambda r: (len(nx.ancestors(self._renames, r)), r)):
            below = {s for s in nx.ancestors(self._renames, rule) if s in spellings}
            lists_words = all(
                len(p.symbols) == 1 for p in self._parser.productions if p.name == rule
            )
            if below == set(terminals) and lists_words:
                return rule.strip("_").upper()
        labels = [(spellings[name] or ("WORD",))[0] for name in terminals]
        return _identifier(named[:3] or labels[:3])


def _identifier(words: list[str]) -> str:
    def spelled(word: str) -> str:
        if re.fullmatch(r"\w+", word):
            return word
        return "_".join(c if c.isalnum() else unicodedata.name(c, "SIGN") for c in word[:3])

    name = re.sub(r"\W+", "_", "_".join(map(spelled, words))).upper().strip("_")
    return name if name[:1].isupper() else "WORD_" + name
