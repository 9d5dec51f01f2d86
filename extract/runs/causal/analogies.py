"""Analogies a − b + c = d: decode the arithmetic on real encodings, and see who predicts it."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from ...data.analogies import read_analogies
from ...data.corpus import Corpus, Words
from ...stats.intervals import Score, score
from ...support.arrays import Bools
from ...support.errors import RoleRulesError
from ...support.records import Record
from ...tasks.grammars.grammar import Grammar
from ..schemes.scheme import RoleScheme
from .answer_key import NO_ANSWER
from .suite import TrialSuite

LEFT, RIGHT, BOTH = "left-to-right", "right-to-left", "bidirectional"
AMBIGUOUS = {side: f"ambiguous, {side} answer" for side in (LEFT, RIGHT)}
_ATTEMPTS = 200


class Analogy(NamedTuple):
    kind: str
    a: Words
    b: Words
    c: Words
    d: Words


class KindResult(BaseModel):
    kind: str
    example: str
    holds: Score
    without_arithmetic: Score  # Decoding c alone.
    true_encoding: Score


class Prediction(BaseModel):
    """A scheme predicts an analogy if the bindings of a and c are those of b and d."""

    scheme: str
    predicted: Score | None  # How often the analogies that it predicts hold.
    others: Score | None
    right: Score  # How often it is right, either way.


class Case(BaseModel):
    analogy: str
    output: str
    holds: bool
    predicted_by: list[str]


class AnalogyResults(Record):
    by_correctness: bool  # Otherwise an analogy holds if it gives the network's own output for d.
    kinds: list[KindResult]
    schemes: list[Prediction]
    cases: list[Case]


def answers(a: Words, b: Words, c: Words) -> dict[str, Words]:
    """What left-to-right and right-to-left roles make of a − b + c, where that is an input."""
    found = {}
    for side, step in ((LEFT, 1), (RIGHT, -1)):
        total = Counter([*enumerate(a[::step]), *enumerate(c[::step])])
        total.subtract(enumerate(b[::step]))
        left = sorted(total.elements())
        if min(total.values()) >= 0 and left and [n for n, _ in left] == list(range(len(left))):
            found[side] = tuple(word for _, word in left)[::step]
    return found


def generate(suite: TrialSuite, count: int) -> list[Analogy]:
    """Up to `count` of each kind, from the suite's inputs. All their terms parse."""
    inputs, grammar = suite.parsed.inputs, suite.parsed.grammar
    chooser = random.Random(suite.seed)

    def put(words: Words, at: int, word: str) -> Words:
        return (*words[:at], word, *words[at + 1 :])

    def swapping(a: Words, c: Words) -> tuple[Words, Words]:
        """b differs from a in one word, which c then holds at that place from either end."""
        at = chooser.randrange(len(a))
        new = chooser.choice(suite.editor.classes.get(grammar.class_of(a[at]), [a[at]]))
        for place in (at, at + len(c) - len(a)):
            c = put(c, place, new) if 0 <= place < len(c) else c
        return put(a, at, new), c

    recipes: dict[tuple[str, ...], Callable[[Words, Words], tuple[Words, Words]]] = {
        (LEFT,): lambda a, c: (a[:-1], c),
        (RIGHT,): lambda a, c: (a[1:], c),
        (BOTH,): swapping,
        tuple(AMBIGUOUS.values()): swapping,
    }
    analogies = []
    for kinds, make in recipes.items():
        found: dict[tuple[Words, ...], list[Analogy]] = {}
        for _ in range(_ATTEMPTS * count):
            a = chooser.choice(inputs)
            b, c = make(a, chooser.choice(inputs))
            made = labelled(a, b, c) if b not in (a, c, ()) else []
            if tuple(x.kind for x in made) == kinds and all(
                grammar.accepts(words) for x in made for words in x[1:]
            ):
                found[a, b, c] = made
            if len(found) == count:
                break
        analogies += [x for made in found.values() for x in made]
    return analogies


def from_file(path: str | Path, grammar: Grammar) -> list[Analogy]:
    analogies = []
    for where, (a, b, c, *given) in read_analogies(path):
        for words in (a, b, c, *given):
            grammar.shape(words, where)
        found = [x for x in labelled(a, b, c) if grammar.accepts(x.d)]
        if given:
            found = [x for x in found if [x.d] == given] or [Analogy("other", a, b, c, *given)]
        if not found:
            raise RoleRulesError(
                f"{where}: positions from neither end give a − b + c an answer. Add its d."
            )
        analogies += found
    return analogies


def labelled(a: Words, b: Words, c: Words) -> list[Analogy]:
    """An analogy for each answer that positions give, with its kind."""
    found = answers(a, b, c)
    if len(found) == 2 and found[LEFT] == found[RIGHT]:
        return [Analogy(BOTH, a, b, c, found[LEFT])]
    return [Analogy(AMBIGUOUS[s] if len(found) == 2 else s, a, b, c, d) for s, d in found.items()]


def try_analogies(
    suite: TrialSuite, analogies: Sequence[Analogy], schemes: Mapping[str, RoleScheme]
) -> AnalogyResults:
    answer_key = suite.answer_key
    columns = zip(*(x[1:] for x in analogies), strict=True)
    terms = [suite.parsed.like(Corpus(column, source="the analogies")) for column in columns]
    a, b, c = (answer_key.network.encode(term.corpus) for term in terms[:3])
    targets = terms[3].inputs
    own, correct = answer_key.own(targets), answer_key.correct(targets)
    by_correctness = bool((correct != NO_ANSWER).all())
    expected = correct if by_correctness else own
    outputs, alone = (answer_key.decode(v, targets, terms[2].inputs) for v in (a - b + c, c))
    holds, idle = outputs == expected, alone == expected
    # The two answers of an ambiguous analogy are one draw.
    numbers: dict[object, int] = {}
    draws = np.array([numbers.setdefault(x[1:4], len(numbers)) for x in analogies])

    def share(hits: Bools, among: Bools | slice = slice(None)) -> Score:
        found = score(hits[among], draws[among])
        assert found is not None
        return found

    predictions = {}
    for name, scheme in schemes.items():
        bindings = zip(*(term.bindings(scheme.assign(term)) for term in terms), strict=True)
        predictions[name] = np.array([sorted(p + r) == sorted(q + s) for p, q, r, s in bindings])
    kinds = []
    for kind in dict.fromkeys(x.kind for x in analogies):
        among = np.array([x.kind == kind for x in analogies])
        kinds.append(
            KindResult(
                kind=kind,
                example=_written(analogies[int(among.argmax())]),
                holds=share(holds, among),
                without_arithmetic=share(idle, among),
                true_encoding=share(own == expected, among),
            )
        )
    return AnalogyResults(
        by_correctness=by_correctness,
        kinds=kinds,
        schemes=[
            Prediction(
                scheme=name,
                predicted=share(holds, predicts) if predicts.any() else None,
                others=None if predicts.all() else share(holds, ~predicts),
                right=share(holds == predicts),
            )
            for name, predicts in predictions.items()
        ],
        cases=[
            Case(
                analogy=_written(x),
                output=answer_key.text(outputs[row]),
                holds=holds[row],
                predicted_by=[name for name, predicts in predictions.items() if predicts[row]],
            )
            for row, x in enumerate(analogies)
        ],
    )


def _written(analogy: Analogy) -> str:
    return "[{}] − [{}] + [{}] = [{}]".format(*(" ".join(words) for words in analogy[1:]))
