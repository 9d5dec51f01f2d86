"""Execute rules, and compare what they give with stored roles."""

from functools import lru_cache

import numpy as np
from pydantic import BaseModel

from ...data.corpus import Assignment, Corpus
from ...support.errors import RoleRulesError
from ...support.records import Record
from ...support.wording import counted, percent
from ...tasks.grammars.language import sample_language, whole_language
from ...tasks.task import Task
from ..features.parsed import Parsed, parse
from .rule_list import RuleList

_SAMPLE = 1000  # Inputs drawn from a large language. More reach rarer rules, and take longer.


class RuleUse(BaseModel):
    """How many words one rule gives a role, and how many of those roles are wrong."""

    number: int  # Counted from 1.
    rule: str
    support: int  # Words that get their role from this rule.
    errors: int


class Mismatch(BaseModel):
    """An input in which the rules give some word another role than the stored one."""

    line: int
    input: str
    expected: list[str]
    got: list[str]
    rules: list[int]  # The rule that fired on each word.


class Coverage(Record):
    """How well rules reproduce stored roles: the shares of whole inputs and of words."""

    rules: int
    tests: int
    inputs: int
    words: int
    exact_match: float
    word_match: float
    by_rule: list[RuleUse]
    mismatches: list[Mismatch]

    def __str__(self) -> str:
        return (
            f"{counted(self.rules, 'rule')}, {counted(self.tests, 'test')}: exact match "
            f"{percent(self.exact_match, 2)} of {counted(self.inputs, 'input')}, "
            f"{percent(self.word_match, 2)} of {counted(self.words, 'word')}."
        )


class LanguageCheck(BaseModel):
    """The rules, by number, that match no word, or only words which earlier rules take."""

    whole_language: bool
    sampled: bool
    inputs: int
    never_match: list[int]
    shadowed: list[int]

    def __str__(self) -> str:
        scope = "the whole language" if self.whole_language else "the given inputs"
        if self.sampled and not self.whole_language:
            scope += " and a seeded sample of the grammar"
        faults = []
        if self.never_match:
            faults.append(f"rules that never fire: {', '.join(map(str, self.never_match))}")
        if self.shadowed:
            faults.append(f"rules shadowed by earlier ones: {', '.join(map(str, self.shadowed))}")
        outcome = "; ".join(faults) or "every rule fires"
        return f"Over {scope} ({counted(self.inputs, 'input')}), {outcome}."


def require_no_hosts(task: Task) -> None:
    if task.hosting is not None:
        raise RoleRulesError(
            "these rules give a word a role for each host, so they cannot be compared with one "
            "role for each word"
        )


def require_aligned(parsed: Parsed, roles: Assignment) -> None:
    """Fail unless there is exactly one role for each word of each input."""
    if len(roles) != len(parsed):
        raise RoleRulesError(
            f"there are roles for {len(roles):,} inputs, but {len(parsed):,} inputs"
        )
    wrong = np.flatnonzero(np.diff(roles.offsets) != parsed.lengths)
    if len(wrong):
        row = int(wrong[0])
        raise RoleRulesError(
            f"{parsed.corpus.where(row)}: {counted(len(roles[row]), 'role')} for "
            f"{counted(len(parsed.inputs[row]), 'word')}"
        )


def coverage(rules: RuleList, parsed: Parsed, roles: Assignment) -> Coverage:
    require_no_hosts(rules.task)
    require_aligned(parsed, roles)
    given = rules.assign(parsed)
    fired = rules.fired(parsed)
    wrong = ~given.agrees_with(roles)
    support = np.bincount(fired, minlength=len(rules.lines))
    errors = np.bincount(fired[wrong], minlength=len(rules.lines))
    lines = parsed.corpus.lines
    mismatches = [
        Mismatch(
            line=lines[row] if lines else row + 1,
            input=" ".join(parsed.inputs[row]),
            expected=roles[row],
            got=given[row],
            rules=(fired[parsed.offsets[row] : parsed.offsets[row + 1]] + 1).tolist(),
        )
        for row in np.unique(parsed.input_of[wrong]).tolist()
    ]
    return Coverage(
        rules=rules.size(parsed),
        tests=rules.test_count,
        inputs=len(parsed),
        words=parsed.word_count,
        exact_match=(len(parsed) - len(mismatches)) / len(parsed),
        word_match=float(np.mean(~wrong)),
        by_rule=[
            RuleUse(number=n + 1, rule=line, support=support[n], errors=errors[n])
            for n, line in enumerate(rules.lines)
        ],
        mismatches=mismatches,
    )


@lru_cache(maxsize=2)
def parsed_language(task: Task) -> Parsed | None:
    """Parse every input of the task's grammar, or return None if there are too many to list."""
    inputs = whole_language(task.grammar)
    return parse(task, Corpus(inputs, source="the grammar's language")) if inputs else None


def check_language(rules: RuleList, given: Parsed, seed: int = 0) -> LanguageCheck:
    """Run the rules on the whole language, or else on `given` and a sample of the grammar."""
    # New inputs would lack a treebank's features, or the tokens that decide their states.
    only_given = given.corpus.word_features is not None or given.hosting is not None
    whole = None if only_given else parsed_language(rules.task)
    parsed = given if only_given else whole
    if parsed is None:
        sample = sample_language(
            given.grammar,
            _SAMPLE,
            max_words=int(given.lengths.max()),
            seed=seed,
            vocabulary=map(str, given.words.values),
        )
        inputs = dict.fromkeys([*given.inputs, *filter(given.grammar.accepts, sample)])
        parsed = given.like(Corpus(list(inputs), source="a sample of the grammar"))
    uses = np.bincount(rules.fired(parsed), minlength=len(rules.lines))
    unfired = np.flatnonzero(uses == 0).tolist()
    # The line after the last rule is the formula, which matches every word.
    shadowed = [n for n in unfired if n == len(rules.rules) or rules.rules[n].matches(parsed).any()]
    return LanguageCheck(
        whole_language=whole is not None,
        sampled=whole is None and not only_given,
        inputs=len(parsed),
        never_match=[index + 1 for index in unfired if index not in shadowed],
        shadowed=[index + 1 for index in shadowed],
    )
