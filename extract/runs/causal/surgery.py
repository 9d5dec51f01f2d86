"""Surgery on one input, step by step, like the paper's Figure 5."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from pydantic import BaseModel

from ...data.corpus import Pair, Words
from ...support.errors import RoleRulesError, caret
from ...support.records import Record
from ..features.parsed import Parsed
from ..fit.equation import term
from ..fit.fit import Fit
from .answer_key import NO_ANSWER, AnswerKey
from .edits import with_word
from .intervention import Intervention
from .outcome import Outcome


class Edit(BaseModel):
    """An input, the edited input, and the bindings that turn one's encoding into the other's."""

    before: str
    after: str
    remove: list[Pair]
    add: list[Pair]

    @classmethod
    def between(cls, inputs: Sequence[Words], bindings: Sequence[Sequence[Pair]]) -> Edit:
        """Make the edit between two inputs, given the (word, role) pairs of each."""
        before, after = (" ".join(words) for words in inputs)
        old, new = (Counter(pairs) for pairs in bindings)
        removed, added = list((old - new).elements()), list((new - old).elements())
        return cls(before=before, after=after, remove=removed, add=added)

    def difference(self) -> str:
        """Write what is added to the encoding, as `+ W(new bindings − old bindings)`."""
        terms = [f"+ {term(pair)}" for pair in self.add]
        terms += [f"− {term(pair)}" for pair in self.remove]
        return f"+ W({' '.join(terms).removeprefix('+ ')})" if terms else "+ W(0)"

    def __str__(self) -> str:
        return f"e({self.after}) = e({self.before}) {self.difference()}"


class Step(BaseModel):
    """One edit and its output. The first step has no edit: it decodes the real encoding.

    Where an input has many states, all are edited, and the bindings shown are the last one's.
    """

    input: str
    roles: list[str]
    edit: Edit | None
    unseen: list[Pair]  # Bindings of this edit that training never showed, and so are predicted.
    output: str
    expected: str
    is_correct_known: bool  # Otherwise `expected` is the network's own output.
    own: str | None = None  # The network's own output for `input`. Older runs did not store it.

    @property
    def succeeded(self) -> bool:
        return self.output == self.expected

    @property
    def is_networks_mistake(self) -> bool:
        return not self.succeeded and (self.edit is None or self.output == self.own)


class Surgery(Record):
    """A chain of edits of one input's encoding, with the output after each."""

    steps: list[Step]


def run_surgery(answer_key: AnswerKey, fit: Fit, parsed: Parsed) -> Surgery:
    """Edit the real encoding of the first input into each of the others in turn."""
    chain = parsed.inputs
    first = parsed.take([0])
    first = first.with_encodings(answer_key.network.encode(first.corpus))
    intervention = Intervention.on_one(first, parsed)
    intervention.require_known(fit)
    outputs = answer_key.decode(intervention.states(fit), chain, intervention.originals)
    roles = fit.scheme.assign(parsed)
    last_states = parsed.last_states.tolist()
    held = parsed.bindings(roles)
    bindings = [held[state] for state in last_states]
    edits = [None, *map(Edit.between, pairwise(chain), pairwise(bindings))]
    steps = []
    for row, (edit, correct) in enumerate(zip(edits, answer_key.correct(chain), strict=True)):
        [own] = answer_key.own([chain[row]])
        moved = [*edit.remove, *edit.add] if edit else []
        steps.append(
            Step(
                input=" ".join(chain[row]),
                roles=roles[last_states[row]],
                edit=edit,
                unseen=[pair for pair in moved if not fit.bindings.knows(pair)],
                output=answer_key.text(outputs[row]),
                expected=answer_key.text(own if correct == NO_ANSWER else correct),
                is_correct_known=correct != NO_ANSWER,
                own=answer_key.text(own),
            )
        )
    return Surgery(steps=steps)


def remarks(surgery: Surgery) -> list[str]:
    """Return a remark on each step for which "correct" or "wrong" alone would mislead."""
    first, *edited = surgery.steps
    lines = []
    for number, step in enumerate(edited, start=1):
        correct = step.expected if step.is_correct_known else None
        outcome = Outcome(step.output, correct, step.own or "", first.output)
        caveats = outcome.caveats("its input")
        if caveats or outcome.needs_no_edit:
            lines.append(" ".join([outcome.sentence(f"Step {number}"), *caveats]))
    return lines


def swapped(words: Words, swap: str) -> Words:
    """Apply `OLD=NEW`, or `@POSITION=NEW` with positions counted from 1."""
    old, _, new = swap[1:].partition("=")  # The old word may itself start with "=".
    old = swap[:1] + old
    if not new:
        raise RoleRulesError(f"expected a swap as OLD=NEW or @POSITION=NEW, but got {swap!r}")
    positions = [position for position, word in enumerate(words) if word == old]
    if not positions and old[0] == "@" and old[1:].isdecimal() and 1 <= int(old[1:]) <= len(words):
        positions = [int(old[1:]) - 1]
    if not positions:
        raise RoleRulesError(f"the swap {swap!r} finds no {old!r} in {' '.join(words)!r}")
    if len(positions) > 1:
        choices = " or ".join(f"@{position + 1}={new}" for position in positions)
        raise RoleRulesError(
            f"{old!r} occurs more than once, so say which: {choices}\n{caret(words, positions[1])}"
        )
    return with_word(words, positions[0], new)


def one_at_a_time(before: Words, after: Words) -> list[Words]:
    """List the inputs on the way from one to another of the same length, one swap apart."""
    steps = (after[:cut] + before[cut:] for cut in range(len(before) + 1))
    return list(dict.fromkeys(steps))
