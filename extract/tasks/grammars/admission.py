"""Decide which inputs of a file go on to be analysed."""

from __future__ import annotations

from dataclasses import replace

from ...data.corpus import Corpus
from ...support.errors import RoleRulesError, log
from ...support.wording import counted
from .grammar import Grammar

_LISTED = 5


def lowercased(corpus: Corpus) -> Corpus:
    return replace(
        corpus, inputs=[tuple(word.lower() for word in words) for words in corpus.inputs]
    )


def rejected_rows(corpus: Corpus, grammar: Grammar, *, patient: bool = False) -> list[int]:
    """Unless `patient`, an input that the parser gives up on is an error at once."""
    rejected = []
    for number, words in enumerate(corpus.inputs):
        if not grammar.accepts(words):
            rejected.append(number)
            if not patient and grammar.gives_up_on(words):
                grammar.shape(words, corpus.where(number))
    return rejected


def admit(corpus: Corpus, grammar: Grammar, *, skip: bool) -> tuple[list[int], list[str]]:
    """The numbers of the inputs that parse, and a line about each other, if told to `skip` it."""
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
    log.warning(
        "skipped %s that the grammar rejects:\n  %s%s",
        counted(len(skipped), "input"),
        "\n  ".join(skipped[:_LISTED]),
        "\n  …" * (len(skipped) > _LISTED),
    )
    return sorted(set(range(len(corpus))) - set(rejected)), skipped
