"""The trials that one split offers."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from ...data.corpus import Words
from ...support.arrays import at_most
from ...support.wording import counted
from ..features.parsed import Parsed
from .allowance import Allowance
from .answer_key import NO_ANSWER, AnswerKey
from .edits import EditedInput, Editor
from .intervention import Intervention
from .trials import Trials

SUBSTITUTION = "substitution"
TYPICAL_CHAIN = 5  # The chain length that stands for surgery where there is room for one figure.
# So many edits of a kind are drawn. The allowance says how many of them are tried.
SINGLE_SWAPS = 10_000
CHAINS = 2000
OTHER_EDITS = 1500


class Edits(NamedTuple):
    """The edits of one kind that can be scored, and the numbers of those that cannot."""

    kind: str
    changes: Sequence[EditedInput]
    by_correctness: bool  # Otherwise the expected output is the network's own.
    no_answer: int = 0  # Left out because their correct output is not known.
    other_tokens: int = 0  # Left out because they change the number of words or of their tokens.


@dataclass(eq=False)
class TrialSuite:
    """One split's trials, the same for every scheme. No edit leads to an input in `avoided`."""

    parsed: Parsed
    train: Parsed
    answer_key: AnswerKey
    seed: int
    allowance: Allowance
    avoided: Collection[Words] = ()
    _swap_edits: dict[int, Edits] = field(default_factory=dict, init=False)
    _trials: dict[str, Trials] = field(default_factory=dict, init=False)

    def like(self, parsed: Parsed) -> TrialSuite:
        """Return a suite with the same settings for other inputs."""
        return replace(self, parsed=parsed)

    @cached_property
    def editor(self) -> Editor:
        lengths = np.concatenate([self.train.lengths, self.parsed.lengths])
        vocabulary = map(str, self.train.words.values)
        span = range(lengths.min(), lengths.max() + 1)
        return Editor(self.parsed, self.answer_key.task, vocabulary, span, self.seed)

    @cached_property
    def substitution(self) -> Trials:
        return self.every_substitution.sample(self.allowance.main)

    @cached_property
    def every_substitution(self) -> Trials:
        key = self.answer_key
        known = bool((key.correct(self.parsed.inputs) != NO_ANSWER).all())
        inputs = np.arange(len(self.parsed))
        intervention = Intervention(self.parsed, inputs, self.parsed, is_surgery=False)
        no_positions = np.full_like(inputs, -1)
        return Trials(SUBSTITUTION, key, intervention, no_positions, inputs, known, self.seed)

    @property
    def chain_lengths(self) -> list[int]:
        """The numbers of swaps to try: each up to 12, then doubling, then the most possible."""
        longest = self.editor.longest_chain
        steps = [*range(1, 13), *(2**power for power in range(4, 10)), longest]
        return sorted({swaps for swaps in steps if 1 <= swaps <= longest})

    @cached_property
    def typical_length(self) -> int:
        """The chain length that stands for surgery. It drops if under 1 in 11 can be scored."""
        for swaps in range(min(TYPICAL_CHAIN, self.editor.longest_chain), 0, -1):
            edits = self.swap_edits(swaps)
            if 10 * len(edits.changes) >= edits.no_answer + edits.other_tokens:
                return swaps
        return min(1, self.editor.longest_chain)

    @property
    def headline(self) -> dict[str, Trials]:
        """The two kinds by which schemes are compared."""
        return {SUBSTITUTION: self.substitution, "surgery": self.swaps(max(1, self.typical_length))}

    def swaps(self, count: int) -> Trials:
        """Return the trials that swap `count` words at once."""
        return self.allowed(self.swap_edits(count))

    def swap_edits(self, count: int) -> Edits:
        if count not in self._swap_edits:
            self._swap_edits[count] = self.scorable(counted(count, "swap"), self._draw_swaps(count))
        return self._swap_edits[count]

    @cached_property
    def repeat_edits(self) -> list[Edits]:
        return [self.scorable(*kind) for kind in self.editor.of_repeats(OTHER_EDITS).items()]

    @cached_property
    def structural_edits(self) -> list[Edits]:
        return [self.scorable(*kind) for kind in self.editor.structural(OTHER_EDITS).items()]

    @property
    def edits(self) -> dict[str, Edits]:
        """The edits of every kind, by its name, with single swaps first."""
        swaps = map(self.swap_edits, self.chain_lengths or [1])
        return {e.kind: e for e in (*swaps, *self.repeat_edits, *self.structural_edits)}

    def limit(self, kind: str, allowance: Allowance) -> int:
        """Return the most trials that a kind of edit gets."""
        main_swaps = counted(1, "swap"), counted(self.typical_length, "swap")
        is_main = kind in main_swaps or any(kind == edits.kind for edits in self.repeat_edits)
        return allowance.main if is_main else allowance.minor

    def allowed(self, edits: Edits) -> Trials:
        """Return as many trials of one of this suite's kinds as its allowance permits."""
        if edits.kind not in self._trials:
            self._trials[edits.kind] = self.trials(edits, self.limit(edits.kind, self.allowance))
        return self._trials[edits.kind]

    def trials(self, edits: Edits, limit: int | None = None) -> Trials:
        """Make up to `limit` trials. A sample skips edits known to leave the output as it is."""
        changes = edits.changes
        key = self.answer_key
        if limit is not None and len(changes) > limit:
            if edits.by_correctness:
                before = key.correct([self.parsed.inputs[change.input] for change in changes])
                after = key.correct([change.words for change in changes])
                changes = list(compress(changes, before != after))
            drawn = at_most(np.arange(len(changes)), limit, np.random.default_rng(self.seed))
            changes = [changes[number] for number in drawn.tolist()]
        inputs = [change.input for change in changes]
        edited = self.parsed.like(self.parsed.corpus.edited(inputs, [c.words for c in changes]))
        surgery = Intervention(self.parsed, np.array(inputs, dtype=np.int64), edited)
        positions = np.array([change.position for change in changes], dtype=np.int64)
        numbers = np.arange(len(changes))
        return Trials(edits.kind, key, surgery, positions, numbers, edits.by_correctness, self.seed)

    def scorable(self, kind: str, changes: Sequence[EditedInput]) -> Edits:
        """Drop edits that are avoided, lack a correct output, or change the layout of tokens."""
        key = self.answer_key
        changes = [change for change in changes if change.words not in self.avoided]
        by_correctness = False
        answered = changes
        if self._edits_have_answers:
            has_answer = key.correct([change.words for change in changes]) != NO_ANSWER
            by_correctness = key.task.interpreter is not None or bool(has_answer.all())
            if by_correctness:
                answered = list(compress(changes, has_answer))
        aligned = answered
        if key.task.hosting:
            layout = key.task.hosting.layout
            inputs = self.parsed.inputs
            aligned = [c for c in answered if layout(c.words) == layout(inputs[c.input])]
        no_answer, other_tokens = len(changes) - len(answered), len(answered) - len(aligned)
        return Edits(kind, aligned, by_correctness, no_answer, other_tokens)

    @cached_property
    def _edits_have_answers(self) -> bool:
        """Whether an interpreter answers some swaps, or else the files answer every one."""
        key = self.answer_key
        if key.task.interpreter is not None:
            return any(key.task.interpret(c.words) is not None for c in self._draw_swaps(1))
        changes = chain.from_iterable(map(self._draw_swaps, self.chain_lengths))
        return bool(key.known) and all(change.words in key.known for change in changes)

    def _draw_swaps(self, count: int) -> list[EditedInput]:
        if count == 1:
            return self.editor.single_swaps(SINGLE_SWAPS)
        return self.editor.chains(count, CHAINS)
