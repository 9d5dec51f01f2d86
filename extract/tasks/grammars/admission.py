"""Decide which inputs of a file go on to be analysed."""

from dataclasses import replace

from ...data.corpus import Corpus
from ...support.errors import RoleRulesError, log
from ...support.wording import counted
from .grammar import Grammar

_LISTED = 5  # A warning shows so many of the skipped inputs.


def lowercased(corpus: Corpus) -> Corpus:
    inputs = [tuple(word.lower() for word in words) for words in corpus.inputs]
    return replace(corpus, inputs=inputs)


def rejected_rows(corpus: Corpus, grammar: Grammar, *, patient: bool = False) -> list[int]:
    """List the inputs that do not parse. Unless `patient`, a too ambiguous one raises at once."""
    rejected = []
    for number, words in enumerate(corpus.inputs):
        if not grammar.accepts(words):
            rejected.append(number)
            if not patient and grammar.gives_up_on(words):
                grammar.shape(words, corpus.where(number))  # This raises the error.
    return rejected


def admit(corpus: Corpus, grammar: Grammar, *, skip: bool) -> tuple[list[int], list[str]]:
    """Return the rows that parse and a line about each other. Without `skip`, all must parse."""
    rejected = rejected_rows(corpus, grammar, patient=skip)
    if not rejected:
        return list(range(len(corpus))), []
    if not skip or len(rejected) == len(corpus):
        try:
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
