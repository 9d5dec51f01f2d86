"""Name each role by the kinds of word that have it, with an example and its place in a formula."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np
from pydantic import BaseModel

from ...data.corpus import Assignment
from ...support.arrays import Bools, Ints, at_most
from ...support.wording import listed, ordinal, percent, probability, with_article
from ..features.catalogue import feature_named
from ..features.families.slot import BLANK
from ..features.families.structure.words import OF_WORD
from ..features.parsed import Column, Parsed, feature_names
from .english import say
from .formula import Formula
from .labels import TIMES
from .language import Test
from .text import format_value

_MOST = 3  # The most tests in a name, and values in a test. More would fit better and read worse.
_KINDS = 4  # The most kinds of word in a name. The last must fit all the words that are left.
_OTHERS = 8000  # The words of other roles on which a name is tried. More would take longer.
_PRICE = 0.03  # The F-score that a test must gain for each value and each unit of feature cost.
_SHARED = 0.9  # A role is said to have a factor's label if this share of its words have it.
_LEAST_WORDS = 3  # A shorter example shows too little, unless there is no other.
_MANY = "a word of no one kind"
_NO_NEIGHBOUR = {"next_word": "that ends the input", "previous_word": "that starts the input"}
_NEIGHBOURS = {
    **dict.fromkeys(("next_word", "next_class", "word_after"), "before"),
    **dict.fromkeys(("previous_word", "previous_class", "word_before"), "after"),
}


class Example(BaseModel):
    """One word in its input."""

    input: str
    position: int  # Of the word, from 0.

    def __str__(self) -> str:
        words = enumerate(self.input.split())
        return " ".join(f"[{word}]" if n == self.position else word for n, word in words)


class Portrait(BaseModel):
    """A role's description. `name` is true of a share `fits` of its words: all, in a new run."""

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
        formula = f". In the formula: {self.in_formula}" if self.in_formula else ""
        example = f". Example: {self.example}" if self.example else ""
        return self.heading + formula + example


def example_word(parsed: Parsed, words: Ints) -> int:
    """Choose among some words, by index, the one whose input is shortest but not too short."""
    lengths = parsed.lengths[parsed.input_of[words]]
    return int(words[np.where(lengths < _LEAST_WORDS, lengths.max() + 1, lengths).argmin()])


def example_among(parsed: Parsed, words: Ints) -> Example:
    word = example_word(parsed, words)
    text = " ".join(parsed.inputs[parsed.input_of[word]])
    return Example(input=text, position=parsed.position_of[word])


def portraits(
    parsed: Parsed,
    roles: Assignment,
    content_classes: Collection[str],
    formula: Formula | None = None,
    also: Collection[str] = (),
) -> list[Portrait]:
    """Describe each role that occurs, by the features that rules may use and those in `also`."""
    factor_columns = [factor.column(parsed) for factor in formula.factors] if formula else []
    features = feature_names(parsed, also=also)
    described = []
    for code in np.unique(roles.codes).tolist():
        has_role = roles.codes == code
        kinds = list(_kinds_of_word(parsed, has_role, features, content_classes))
        _, first = kinds[0]
        shared = [_shared_label(column, has_role) for column in factor_columns]
        is_exact = np.array_equal(has_role, np.any([fitting for _, fitting in kinds], axis=0))
        names = [_noun_phrase(tests) if tests or is_exact else _MANY for tests, _ in kinds]
        if len(kinds) > 1:
            sizes = (np.mean(fitting[has_role]) for _, fitting in kinds)
            names = [f"{n} ({probability(size)})" for n, size in zip(names, sizes, strict=True)]
        portrait = Portrait(
            role=roles.roles[code],
            name="; or ".join(names),
            is_exact=is_exact,
            share=float(has_role.mean()),
            example=example_among(parsed, np.flatnonzero(has_role & first)),
            in_formula=TIMES.join(label or "mixed" for label in shared) if any(shared) else "",
        )
        described.append(portrait)
    return sorted(described, key=lambda portrait: (len(portrait.role), portrait.role))


def _shared_label(column: Column, has_role: Bools) -> str | None:
    counts = np.bincount(column.codes[has_role])
    return str(column.values[counts.argmax()]) if counts.max() >= _SHARED * counts.sum() else None


def _kinds_of_word(
    parsed: Parsed, has_role: Bools, features: Sequence[str], content_classes: Collection[str]
) -> Iterator[tuple[list[Test], Bools]]:
    """Describe kinds of word until each of the role's is of one. Yield the tests, and the words."""
    unnamed = np.ones(len(has_role), bool)  # All words but the role's own of the kinds so far.
    for number in range(1, _KINDS + 1):
        left = has_role & unnamed
        describe = partial(_describing_tests, parsed, left, unnamed, features, content_classes)
        tests, fitting = describe(of_all=number == _KINDS)
        if not tests:
            tests, fitting = describe(of_all=True)
        yield tests, fitting
        unnamed = unnamed & ~(has_role & fitting)
        if not (has_role & unnamed).any():
            return


def _describing_tests(
    parsed: Parsed,
    has_role: Bools,
    among: Bools,
    features: Sequence[str],
    content_classes: Collection[str],
    *,
    of_all: bool,
) -> tuple[list[Test], Bools]:
    """Add tests that pick out a role's words, while the F-score gains more than they cost.

    Return the tests, and which words [words] `among` pass them. `of_all` the role's words must.
    """
    tests: list[Test] = []
    fitting = among.copy()
    role_size = np.count_nonzero(has_role)

    def gains(hits: Ints, others: Ints) -> Iterator[tuple[float, Test]]:
        """Yield each next test's net gain, from the passing words with the role and without."""
        score_now = 2 * len(hits) / (role_size + len(hits) + len(others))
        drawn = at_most(others, _OTHERS, np.random.default_rng(0))
        weight = len(others) / max(1, len(drawn))
        for name in features:
            column = parsed.column(name)
            cost = feature_named(name).cost_in(parsed.grammar)
            hit_counts = np.bincount(column.codes[hits], minlength=len(column.values))
            other_counts = np.bincount(column.codes[drawn], minlength=len(column.values))
            pass_counts = hit_counts + weight * other_counts
            commonest = np.argsort(-hit_counts, kind="stable")[:_MOST].tolist()
            for count in range(1, len(commonest) + 1):
                codes = commonest[:count]
                test = Test(name, "=", tuple(column.values[code] for code in sorted(codes)))
                if None in test.values and count > 1:  # "None or x" has no short wording.
                    continue
                if of_all and hit_counts[codes].sum() < role_size:
                    continue
                if name == "word" or not test.is_on_content(parsed.task, content_classes):
                    score = 2 * hit_counts[codes].sum() / (role_size + pass_counts[codes].sum())
                    # A few words have a low score at best, so they pay in proportion to it.
                    yield (
                        (score - score_now) / (score if of_all else 1) - _PRICE * (cost + count),
                        test,
                    )

    while len(tests) < _MOST:
        options = gains(np.flatnonzero(fitting & has_role), np.flatnonzero(fitting & ~has_role))
        gain, best = max(options, key=lambda option: option[0], default=(0.0, None))
        if best is None or gain <= 0:
            break
        # A second test of one feature narrows the first, and so replaces it.
        tests = [*(test for test in tests if test.feature != best.feature), best]
        fitting &= best.holds(parsed)
    return tests, fitting


def _noun_phrase(tests: Sequence[Test]) -> str:
    """Say tests as a name, such as: an ACTION before "opposite", in a clause with no COUNT."""
    noun = "a word" if tests else "any word"
    modifiers = []  # What follows the noun.
    clauses = []  # The tests that need a whole statement.
    by_scope: dict[str, list[str]] = {}  # What is said of each constituent around the word.
    for test in tests:
        scope, _, fact = test.feature.rpartition(".")  # Such as "clause" and "length".
        said = _in_short(test, fact) if scope.isidentifier() or not scope else None
        if test.feature in ("word", "class") and noun == "a word":
            noun = _values(test) if fact == "word" else with_article(_values(test))
        elif said is None:
            clauses.append(say(test))
        elif fact.startswith("position"):
            modifiers.append(f"{said} in {f'its {scope}' if scope else 'the input'}")
        elif test.feature in OF_WORD or feature_named(test.feature).kind == "slot":
            modifiers.append(said)
        else:
            by_scope.setdefault(scope or "input", []).append(said)
    for scope, phrases in by_scope.items():
        phrases.sort(key=lambda phrase: (not phrase.startswith("of "), phrase))
        modifiers.append(f"in {with_article(scope)} {' '.join(phrases)}")
    if clauses:
        modifiers.append(f"where {listed(clauses)}")
    return f"{noun} {', '.join(modifiers)}".strip()


def _values(test: Test) -> str:
    return listed([format_value(test.feature, value) for value in test.values], "or")


def _in_short(test: Test, fact: str) -> str | None:
    """Say a test in a few words that follow a noun, or return None if that cannot be done."""
    feature = feature_named(test.feature)
    is_none = test.values == (None,)
    if feature.kind == "word" and fact.isupper():  # A word class, as in `clause.COUNT`.
        return f"with no {fact}" if is_none else f"with {_values(test)}"
    if is_none:
        return _NO_NEIGHBOUR.get(fact)
    if fact in _NEIGHBOURS:
        shown = with_article(_values(test)) if feature.kind == "class" else _values(test)
        return f"{_NEIGHBOURS[fact]} {shown}"
    if fact in ("position", "position_from_end"):
        places = [ordinal(int(value or 0), from_end=fact != "position") for value in test.values]
        return f"that is {listed(places, 'or')}"
    if fact == "length":
        return f"of {_values(test)} {'word' if test.values == (1,) else 'words'}"
    if feature.kind == "slot" and test.values != (BLANK,):
        return f"in the {BLANK} of {_values(test)}"
    return None
