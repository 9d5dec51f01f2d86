"""Generate inputs from a grammar: all of them where they are few, otherwise a seeded sample."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import chain, product

from ...data.corpus import Words
from .grammar import Grammar

MAX_LANGUAGE = 250_000


def whole_language(grammar: Grammar, limit: int = MAX_LANGUAGE) -> list[Words] | None:
    """List every input in the grammar's order, or return None if there are over `limit` parses."""
    if grammar.recursive or grammar.open_terminals:
        return None
    if any("(?i:" in pattern for pattern in grammar.parser.terminals.values()):
        return None  # Each word is listed in one letter case only.
    options = grammar.alternatives
    words = grammar.spellings

    @cache
    def count(symbol: str) -> int:
        if symbol in words:
            return len(words[symbol] or ())
        return sum(math.prod(map(count, symbols)) for symbols in options[symbol])

    @cache
    def expand(symbol: str) -> list[Words]:
        if symbol in words:
            return [(word,) for word in words[symbol] or ()]
        choices = (parts for symbols in options[symbol] for parts in product(*map(expand, symbols)))
        return list(dict.fromkeys(tuple(chain.from_iterable(parts)) for parts in choices))

    if count(grammar.parser.start) > limit:
        return None
    return [sentence for sentence in expand(grammar.parser.start) if sentence]


def sample_language(
    grammar: Grammar, count: int, *, max_words: int, seed: int, vocabulary: Iterable[str] = ()
) -> list[Words]:
    """Draw up to `count` distinct inputs, by random choices at each rule.

    An open terminal takes its words from `vocabulary`.
    """
    choose = random.Random(seed).choice
    options = grammar.alternatives
    known = sorted(vocabulary)
    words = {
        name: listed or [word for word in known if name in grammar.parser.matches(word)]
        for name, listed in grammar.spellings.items()
    }
    # The fewest words that each symbol can become.
    shortest: dict[str, float] = defaultdict(lambda: math.inf, {t: 1 for t in words if words[t]})
    for _ in range(len(options)):
        for name, alternatives in options.items():
            shortest[name] = min(sum(shortest[s] for s in symbols) for symbols in alternatives)

    def derive() -> Words:
        """Draw one input, or () on failure. A choice costs the words it adds to the minimum."""
        done: list[str] = []
        stack = [grammar.parser.start]
        spare = max_words - shortest[stack[0]]  # How many words the choices may still add.
        for _ in range(50 * max_words):  # Rules that derive themselves could go round for ever.
            if not stack or spare < 0:
                break
            symbol = stack.pop()
            if symbol in words:
                done.append(choose(words[symbol]))
                continue
            costs = [(sum(shortest[s] for s in o) - shortest[symbol], o) for o in options[symbol]]
            cost, symbols = choose([(cost, option) for cost, option in costs if cost <= spare])
            spare -= cost
            stack.extend(reversed(symbols))
        return () if stack else tuple(done)

    sample: dict[Words, None] = {}
    for _ in range(20 * count):
        if len(sample) == count:
            break
        if derived := derive():
            sample[derived] = None
    return list(sample)
