"""Word classes: words that can replace each other anywhere in the grammar."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable

import networkx as nx

from .compile import Spellings
from .parser import WordParser

Terminals = tuple[str, ...]


class WordClasses:
    """This names the class of a word, from the terminals that the word matches.

    Two words are in one class when the productions offer them the same contexts. This never
    joins words that cannot replace each other, but it can miss a pair that a roundabout
    grammar happens to treat alike.
    """

    def __init__(self, parser: WordParser, spellings: Spellings) -> None:
        self._parser = parser
        # An edge leads from a symbol to each rule that can consist of that symbol alone.
        self._unit_rules: nx.DiGraph[str] = nx.DiGraph()
        self._unit_rules.add_nodes_from([*parser.terminals, *(p.name for p in parser.productions)])
        # A symbol's place is a rule, its alias, and the symbols before and after it there.
        self._places: dict[str, set[tuple[str, Hashable, Terminals, Terminals]]] = defaultdict(set)
        for rule, symbols, alias, *_ in parser.productions:
            if len(symbols) == 1:
                self._unit_rules.add_edge(symbols[0], rule)
            for index, symbol in enumerate(symbols):
                self._places[symbol].add((rule, alias, symbols[:index], symbols[index + 1 :]))
        self._representative = {p.name: p.name for p in parser.productions}
        self._merge_interchangeable_rules()
        self.names = self._class_names(spellings)

    def _class_names(self, spellings: Spellings) -> dict[Terminals, str]:
        """Map each group of terminals that a word can match to the name of that word's class."""
        listed = dict.fromkeys(word for words in spellings.values() for word in words or ())
        groups = [self._parser.matches(word) for word in listed]
        groups += [(name,) for name, words in spellings.items() if words is None]
        classes: dict[Hashable, list[Terminals]] = defaultdict(list)
        for terminals in dict.fromkeys(groups):
            classes[self._contexts(terminals)].append(terminals)
        names: dict[Terminals, str] = {}
        for members in classes.values():
            name = self._name(members, spellings)
            while name in names.values():
                name += "_"
            names.update(dict.fromkeys(members, name))
        return names

    def places_of(self, word: str) -> Hashable:
        """Return a word's places in the productions. Words with the same places parse alike."""
        terminals = self._parser.matches(word)
        return frozenset(place for terminal in terminals for place in self._places[terminal])

    def _contexts(self, symbols: Terminals) -> frozenset[Hashable]:
        """Return where these symbols can stand, looking through rules such as `verb: "run"`."""
        above = set(symbols).union(
            *(nx.descendants(self._unit_rules, symbol) for symbol in symbols)
        )
        contexts: set[Hashable] = set()
        for symbol in above:
            for rule, _, before, after in self._places[symbol]:
                if before or after:
                    contexts.add((self._representative[rule], before, after))
        return frozenset(contexts | (above & {self._parser.start}))

    def _merge_interchangeable_rules(self) -> None:
        """Represent each rule by the first that has the same contexts, until nothing changes."""
        while True:
            first: dict[Hashable, str] = {}
            merged = {n: first.setdefault(self._contexts((n,)), n) for n in self._representative}
            if merged == self._representative:
                return
            self._representative = merged

    def _name(self, members: list[Terminals], spellings: Spellings) -> str:
        """Name a class after its terminals, or the rule that lists it, or else its first words."""
        terminals = list(dict.fromkeys(name for names in members for name in names))
        if all(any(spellings[name] for name in names) for names in members):
            # A keyword also matches an open terminal such as NAME, but is not named after it.
            terminals = [name for name in terminals if spellings[name]]
        named = [name for name in terminals if name[0].isalpha()]  # Not literals, such as "run".
        if named == terminals and len(named) <= 3:
            return "_".join(named)
        shared = set.intersection(*(nx.descendants(self._unit_rules, name) for name in terminals))
        # Look for the narrowest rule that lists exactly these words, like `verb: "run" | "walk"`.
        for rule in sorted(shared, key=lambda r: (len(nx.ancestors(self._unit_rules, r)), r)):
            below = {s for s in nx.ancestors(self._unit_rules, rule) if s in spellings}
            lists_words = all(
                len(p.symbols) == 1 for p in self._parser.productions if p.name == rule
            )
            if below == set(terminals) and lists_words:
                return rule.strip("_").upper()
        labels = [(spellings[name] or ("WORD",))[0] for name in terminals]
        return _identifier(named[:3] or labels[:3])


def _identifier(words: list[str]) -> str:
    """Join words into a name in capitals. A sign is spelled out, as in PLUS_SIGN."""

    def spelled(word: str) -> str:
        if re.fullmatch(r"\w+", word):
            return word
        return "_".join(c if c.isalnum() else unicodedata.name(c, "SIGN") for c in word[:3])

    name = re.sub(r"\W+", "_", "_".join(map(spelled, words))).upper().strip("_")
    return name if name[:1].isupper() else "WORD_" + name
