"""Analogies a − b + c = d: test them on real encodings, and score schemes on predicting them."""

import random
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, zip_longest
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
from ..features.table import numbered
from ..schemes.scheme import RoleScheme
from .answer_key import NO_ANSWER
from .edits import with_word
from .suite import TrialSuite

LEFT = "left-to-right"
RIGHT = "right-to-left"
BOTH = "bidirectional"
AMBIGUOUS = {side: f"ambiguous, {side} answer" for side in (LEFT, RIGHT)}
_ATTEMPTS = 200  # Random tries for each analogy that is wanted, before a kind is given up.


class Analogy(NamedTuple):
    """The claim that a − b + c = d. `kind` says from which end positions predict it."""

    kind: str
    a: Words
    b: Words
    c: Words
    d: Words

    @property
    def terms(self) -> tuple[Words, Words, Words, Words]:
        return self.a, self.b, self.c, self.d


class KindResult(BaseModel):
    """How often the analogies of one kind hold, beside two controls."""

    kind: str
    example: str
    holds: Score
    without_arithmetic: Score  # Decoding c alone.
    true_encoding: Score  # Decoding d itself.


class Prediction(BaseModel):
    """A scheme predicts an analogy if the bindings of a and c are those of b and d."""

    scheme: str
    predicted: Score | None  # How often the analogies that it predicts hold.
    others: Score | None
    right: Score  # How often it is right, either way.


class Case(BaseModel):
    """One analogy, with what a − b + c decodes to."""

    analogy: str
    output: str
    holds: bool
    predicted_by: list[str]


class AnalogyResults(Record):
    """Which analogies hold: by kind, by the scheme that predicts them, and one by one."""

    by_correctness: bool  # Otherwise an analogy holds if it gives the network's own output for d.
    kinds: list[KindResult]
    schemes: list[Prediction]
    cases: list[Case]


def answers(a: Words, b: Words, c: Words) -> dict[str, Words]:
    """Work out a − b + c by positions from each end. A side that gives no input is left out."""
    by_side = {}
    for side, step in ((LEFT, 1), (RIGHT, -1)):
        if d := _by_position(a[::step], b[::step], c[::step]):
            by_side[side] = d[::step]
    return by_side


def _by_position(a: Words, b: Words, c: Words) -> Words:
    """Give a − b + c from the left, or nothing unless one word remains at each place, gap-free."""
    d: list[str] = []
    for place, (in_a, in_b, in_c) in enumerate(zip_longest(a, b, c)):
        if in_b not in (in_a, in_c):
            return ()
        word = in_c if in_b == in_a else in_a
        if word is not None:
            if len(d) < place:
                return ()
            d.append(word)
    return tuple(d)


def generate(suite: TrialSuite, count: int) -> list[Analogy]:
    """Draw up to `count` analogies of each kind from the suite's inputs. All their terms parse."""
    grammar = suite.parsed.grammar
    chooser = random.Random(suite.seed)

    def swapping(a: Words, c: Words) -> tuple[Words, Words]:
        """Make b by swapping a word of a, and put the new word in c at its place from each end."""
        at = chooser.randrange(len(a))
        new = chooser.choice(suite.editor.classes.get(grammar.class_of(a[at]), [a[at]]))
        for place in (at, at + len(c) - len(a)):
            if 0 <= place < len(c):
                c = with_word(c, place, new)
        return with_word(a, at, new), c

    # Each recipe turns two random inputs, a and c, into the b and c of an analogy.
    recipes: dict[tuple[str, ...], Callable[[Words, Words], tuple[Words, Words]]] = {
        (LEFT,): lambda a, c: (a[:-1], c),
        (RIGHT,): lambda a, c: (a[1:], c),
        (BOTH,): swapping,
        tuple(AMBIGUOUS.values()): swapping,
    }
    analogies: list[Analogy] = []
    for kinds, recipe in recipes.items():
        accepted: dict[tuple[Words, ...], list[Analogy]] = {}
        for _ in range(_ATTEMPTS * count):
            a = chooser.choice(suite.parsed.inputs)
            b, c = recipe(a, chooser.choice(suite.parsed.inputs))
            made = [] if b in (a, c, ()) else _analogies_of(a, b, c)
            is_wanted = tuple(analogy.kind for analogy in made) == kinds
            if is_wanted and all(grammar.accepts(words) for x in made for words in x.terms):
                accepted[a, b, c] = made
            if len(accepted) == count:
                break
        analogies += chain.from_iterable(accepted.values())
    return analogies


def from_file(path: str | Path, grammar: Grammar) -> list[Analogy]:
    """Read a user's analogies. Where a row gives no d, positions must supply one."""
    analogies = []
    for where, (a, b, c, *given_d) in read_analogies(path):
        for words in (a, b, c, *given_d):
            grammar.shape(words, where)  # It raises if the words do not parse.
        made = [analogy for analogy in _analogies_of(a, b, c) if grammar.accepts(analogy.d)]
        if given_d:
            made = [x for x in made if [x.d] == given_d] or [Analogy("other", a, b, c, *given_d)]
        if not made:
            raise RoleRulesError(
                f"{where}: positions from neither end give a − b + c an answer. Add its d."
            )
        analogies += made
    return analogies


def _analogies_of(a: Words, b: Words, c: Words) -> list[Analogy]:
    """Return an analogy for each different answer that positions give to a − b + c."""
    by_side = answers(a, b, c)
    if len(by_side) < 2:
        return [Analogy(side, a, b, c, d) for side, d in by_side.items()]
    if by_side[LEFT] == by_side[RIGHT]:
        return [Analogy(BOTH, a, b, c, by_side[LEFT])]
    return [Analogy(AMBIGUOUS[side], a, b, c, d) for side, d in by_side.items()]


def try_analogies(
    suite: TrialSuite, analogies: Sequence[Analogy], schemes: Mapping[str, RoleScheme]
) -> AnalogyResults:
    """Decode a − b + c for each analogy, and score each scheme on predicting which ones hold."""
    key = suite.answer_key
    columns = zip(*(analogy.terms for analogy in analogies), strict=True)
    a, b, c, d = (suite.parsed.like(Corpus(column, source="the analogies")) for column in columns)
    a_states, b_states, c_states = (key.network.encode(term.corpus) for term in (a, b, c))
    own, correct = key.own(d.inputs), key.correct(d.inputs)
    by_correctness = bool((correct != NO_ANSWER).all())
    expected = correct if by_correctness else own
    outputs = key.decode(a_states - b_states + c_states, d.inputs, c.inputs)
    holds = outputs == expected
    c_suffices = key.decode(c_states, d.inputs, c.inputs) == expected
    # The two answers of an ambiguous analogy are not independent, so intervals count them as one.
    _, draws = numbered((x.a, x.b, x.c) for x in analogies)

    def share(hits: Bools, among: Bools | slice = slice(None)) -> Score:
        result = score(hits[among], draws[among])
        assert result is not None
        return result

    predictions = {}
    for name, scheme in schemes.items():
        bindings = zip(*(term.bindings(scheme.assign(term)) for term in (a, b, c, d)), strict=True)
        predictions[name] = np.array([sorted(A + C) == sorted(B + D) for A, B, C, D in bindings])
    kinds = []
    for kind in dict.fromkeys(analogy.kind for analogy in analogies):
        among = np.array([analogy.kind == kind for analogy in analogies])
        kinds.append(
            KindResult(
                kind=kind,
                example=_written(analogies[int(among.argmax())]),
                holds=share(holds, among),
                without_arithmetic=share(c_suffices, among),
                true_encoding=share(own == expected, among),
            )
        )
    rated = [
        Prediction(
            scheme=name,
            predicted=share(holds, predicts) if predicts.any() else None,
            others=None if predicts.all() else share(holds, ~predicts),
            right=share(holds == predicts),
        )
        for name, predicts in predictions.items()
    ]
    cases = [
        Case(
            analogy=_written(analogy),
            output=key.text(outputs[row]),
            holds=holds[row],
            predicted_by=[name for name, predicts in predictions.items() if predicts[row]],
        )
        for row, analogy in enumerate(analogies)
    ]
    return AnalogyResults(by_correctness=by_correctness, kinds=kinds, schemes=rated, cases=cases)


def _written(analogy: Analogy) -> str:
    return "[{}] − [{}] + [{}] = [{}]".format(*(" ".join(words) for words in analogy.terms))
