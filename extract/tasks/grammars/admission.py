"""Decide which inputs of a file go on to be analysed."""

from dataclasses import replace

from ...data.corpus import Corpus
from ...support.errors import RoleRulesError, log
from ...support.wording import counted
from .grammar import Grammar

_LISTED = 5  # A warning shows this many of the skipped inputs.


def lowercased(corpus: Corpus) -> Corpus:
    inputs = [tuple(word.lower() for word in words) for words in corpus.inputs]
    return replace(corpus, inputs=inputs)


def rejected_rows(corpus: Corpus, grammar: Grammar, *, skip_slow: bool = False) -> list[int]:
    """List the rows that do not parse. Unless `skip_slow`, too many parses raise an error."""
    rejected = []
    for number, words in enumerate(corpus.inputs):
        if not grammar.accepts(words):
            rejected.append(number)
            if not skip_slow and grammar.gives_up_on(words):
                grammar.shape(words, corpus.where(number))  # This raises the error.
    return rejected


def admit(corpus: Corpus, grammar: Grammar, *, skip: bool) -> tuple[list[int], list[str]]:
    """Return the rows that parse, and a line on each skipped row. Unless `skip`, all must parse."""
    rejected = rejected_rows(corpus, grammar, skip_slow=skip)
    if not rejected:
        return list(range(len(corpus))), []
    if not skip or len(rejected) == len(corpus):
        try:  # Parse the first rejected input again, for the error that says why it fails.
            grammar.shape(corpus.inputs[rejected[0]], corpus.where(rejected[0]))
        except RoleRulesError as error:
            if len(rejected) == len(corpus):
                advice = f"No input parses under {grammar.source}. Is --grammar the right one?"
            else:
                advice = (
                    f"{len(rejected):,} of {len(corpus):,} inputs do not parse; "
                    "--skip-unparsed leaves them out."
                )
            raise RoleRulesError(f"{error}\n{advice}") from None
    skipped = [f"{corpus.where(n)}: {' '.join(corpus.inputs[n])}" for n in rejected]
    listed = "\n  ".join(skipped if len(skipped) <= _LISTED else [*skipped[:_LISTED], "…"])
    count = counted(len(skipped), "input")
    log.warning("skipped %s that the grammar rejects:\n  %s", count, listed)
    return sorted(set(range(len(corpus))) - set(rejected)), skipped
