"""Name each role by what most of its words share, with an example and its place in a formula."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from pydantic import BaseModel

from ...data.corpus import Assignment
from ...support.arrays import Bools, Ints
from ...support.wording import listed, ordinal, percent, with_article
from ..features.catalogue import feature_named
from ..features.families.slot import BLANK
from ..features.families.structure.words import OF_WORD
from ..features.parsed import Parsed, feature_names
from .english import say
from .formula import Formula
from .labels import TIMES
from .language import Test
from .text import format_value

_MOST = 3  # Tests in a name, and values in a test.
_PRICE = 0.03  # In F-score, of each value in a name and of each unit of a feature's cost.
_SHARED = 0.9  # A role has a factor's label if so many of its words do.
_LEAST_WORDS = 3  # A shorter example shows too little, unless there is no other.
_NEIGHBOURS = {
    **dict.fromkeys(("next_word", "next_class", "word_after"), "before"),
    **dict.fromkeys(("previous_word", "previous_class", "word_before"), "after"),
}


class Example(BaseModel):
    input: str
    position: int  # Of the word, from 0.

    def __str__(self) -> str:
        words = enumerate(self.input.split())
        return " ".join(f"[{word}]" if n == self.position else word for n, word in words)


class Portrait(BaseModel):
    """A name describes a role, and does not define it: it `fits` a share of the role's words."""

    role: str
    name: str
    fits: float = 1.0
    is_exact: bool = False  # Whether the name fits all the role's words, and no other.
    share: float = 0.0  # Of all words.
    example: Example | None = None
    in_formula: str = ""  # For each factor, the label that nearly all of its words have.

    @property
    def heading(self) -> str:
        most = f" ({percent(self.fits, 0)} of its words)" if self.fits < 1 else ""
        return self.name + most

    def __str__(self) -> str:
        formula = f". In the formula: {self.in_formula}" * bool(self.in_formula)
        return self.heading + formula + f". Example: {self.example}" * bool(self.example)


def example_among(parsed: Parsed, words: Ints) -> Example:
    lengths = parsed.lengths[parsed.input_of[words]]
    word = words[np.where(lengths < _LEAST_WORDS, lengths.max() + 1, lengths).argmin()]
    text = " ".join(parsed.inputs[parsed.input_of[word]])
    return Example(input=text, position=parsed.position_of[word])


def portraits(
    parsed: Parsed,
    roles: Assignment,
    content_classes: Collection[str],
    formula: Formula | None = None,
    also: Collection[str] = (),
) -> list[Portrait]:
    """Names may use the features that rules may, and `also` those."""
    labels = [factor.column(parsed) for factor in formula.factors] if formula else []
    features, found = feature_names(parsed, also=also), []
    for code in np.unique(roles.codes).tolist():
        own = roles.codes == code
        tests, fitting = _description(parsed, own, features, content_classes)
        counts = [np.bincount(column.codes[own]) for column in labels]
        shared = [
            str(column.values[n.argmax()]) if n.max() >= _SHARED * n.sum() else None
            for column, n in zip(labels, counts, strict=True)
        ]
        is_exact = np.array_equal(own, fitting)
        found.append(
            Portrait(
                role=roles.roles[code],
                name=_name(tests) if tests or is_exact else "words of many kinds",
                fits=float(fitting[own].mean()),
                is_exact=is_exact,
                share=float(own.mean()),
                example=example_among(parsed, np.flatnonzero(own & fitting)),
                in_formula=TIMES.join(label or "any" for label in shared) * any(shared),
            )
        )
    return sorted(found, key=lambda portrait: (len(portrait.role), portrait.role))


def _description(
    parsed: Parsed, own: Bools, features: Sequence[str], content_classes: Collection[str]
) -> tuple[list[Test], Bools]:
    """Tests that pick out these words, added while the F-score gains more than they cost.

    With them come the words that pass.
    """
    tests, fitting, size = list[Test](), np.ones(len(own), bool), np.count_nonzero(own)

    def gains(inside: Ints, hits: Ints) -> Iterator[tuple[float, Test]]:
        now = 2 * len(hits) / (size + len(inside))
        for name in features:
            column, cost = parsed.column(name), feature_named(name).cost_in(parsed.grammar)
            right = np.bincount(column.codes[hits], minlength=len(column.values))
            total = np.bincount(column.codes[inside], minlength=len(column.values))
            commonest = np.argsort(-right, kind="stable")[:_MOST].tolist()
            for codes in (commonest[:count] for count in range(1, len(commonest) + 1)):
                test = Test(name, "=", tuple(column.values[code] for code in sorted(codes)))
                if None in test.values and len(codes) > 1:  # It would take two statements.
                    continue
                if name == "word" or not test.is_on_content(parsed.task, content_classes):
                    score = 2 * right[codes].sum() / (size + total[codes].sum())
                    yield score - now - _PRICE * (cost + len(codes)), test

    while len(tests) < _MOST:
        options = gains(np.flatnonzero(fitting), np.flatnonzero(fitting & own))
        gain, best = max(options, key=lambda option: option[0], default=(0.0, None))
        if best is None or gain <= 0:
            break
        tests = [*(test for test in tests if test.feature != best.feature), best]
        fitting &= best.holds(parsed)
    return tests, fitting


def _name(tests: Sequence[Test]) -> str:
    """A noun phrase, such as: an ACTION before "opposite", in a clause with no COUNT."""
    noun, own, clauses = "a word" if tests else "any word", [], []
    of_phrases: dict[str, list[str]] = {}
    for test in tests:
        scope, _, fact = test.feature.rpartition(".")
        said = _in_short(test, fact) if scope.isidentifier() or not scope else None
        if test.feature in ("word", "class") and noun == "a word":
            noun = _values(test) if fact == "word" else with_article(_values(test))
        elif said is None:
            clauses.append(say(test))
        elif fact.startswith("position"):
            own.append(f"{said} in {f'its {scope}' if scope else 'the input'}")
        elif test.feature in OF_WORD or feature_named(test.feature).kind == "slot":
            own.append(said)
        else:
            of_phrases.setdefault(scope or "input", []).append(said)
    for scope, phrases in of_phrases.items():
        phrases.sort(key=lambda phrase: (not phrase.startswith("of "), phrase))
        own.append(f"in {with_article(scope)} {' '.join(phrases)}")
    own += [f"where {listed(clauses)}"] if clauses else []
    return f"{noun} {', '.join(own)}".strip()


def _values(test: Test) -> str:
    return listed([format_value(test.feature, value) for value in test.values], "or")


def _in_short(test: Test, fact: str) -> str | None:
    """What follows a noun to say the test, where a few words can."""
    feature, is_none = feature_named(test.feature), test.values == (None,)
    if feature.kind == "word" and fact.isupper():
        return f"with no {fact}" if is_none else f"with {_values(test)}"
    if is_none:
        return {"next_word": "that ends the input", "previous_word": "that starts the input"}.get(
            fact
        )
    if fact in _NEIGHBOURS:
        shown = with_article(_values(test)) if feature.kind == "class" else _values(test)
        return f"{_NEIGHBOURS[fact]} {shown}"
    if fact in ("position", "position_from_end"):
        places = [ordinal(int(value or 0), from_end=fact != "position") for value in test.values]
        return f"that is {listed(places, 'or')}"
    if fact == "length":
        return f"of {_values(test)} word{'s' * (test.values != (1,))}"
    if feature.kind == "slot" and test.values != (BLANK,):
        return f"in the {BLANK} of {_values(test)}"
    return None
