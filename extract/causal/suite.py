"""The trials that one split offers, and how many of each kind a budget allows."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..data.corpus import Words
from ..features.parsed import Parsed
from ..fit.approximation import Approximation
from ..support.arrays import at_most
from .answer_key import NO_ANSWER, AnswerKey
from .edits import EditedInput, Editor
from .intervention import Intervention
from .trials import Trials

TYPICAL_CHAIN = 5  # The chain length that stands for surgery where there is room for one figure.
CHAINS = 3000
MAX_SINGLE_SWAPS = 60_000
CONTROL_TRIALS = 1500  # The hand-made control decodes a sample of so many, the ceiling all,
NULL_TRIALS = 500  # and the other controls, which should fail, so many.
_OTHER_EDITS = 1500
_BUDGETED_SWAPS = 10_000  # To draw the trials from.
_PER_CONTROL = 5  # Within a budget, a control decodes one trial in so many.


class Edits(NamedTuple):
    """Those of one kind that can be scored, and the numbers of those that cannot."""

    changes: Sequence[EditedInput]
    by_correctness: bool
    no_answer: int
    other_tokens: int


class Allowance(NamedTuple):
    """The most trials of a main kind, and of another: a structural edit or most chain lengths."""

    main: int | None = None
    minor: int | None = None

    def controls(self, trials: int) -> int:
        return CONTROL_TRIALS if self.main is None else -(-trials // _PER_CONTROL)


class TrialSuite:
    """One split, with the trials that every role scheme is put through.

    No swap leads to an input in `avoided`. Set `allowance` before asking for any trials.
    """

    def __init__(
        self,
        parsed: Parsed,
        train: Parsed,
        answer_key: AnswerKey,
        seed: int,
        avoided: Collection[Words] = (),
    ) -> None:
        self.parsed, self.train, self.answer_key, self.seed = parsed, train, answer_key, seed
        self.avoided, self.allowance = avoided, Allowance()
        self.is_budgeted = answer_key.network.budget.limit is not None
        self._swap_edits: dict[int, Edits] = {}
        self._chains: dict[int, Trials] = {}

    @cached_property
    def editor(self) -> Editor:
        return self.editor_of(self.parsed)

    def editor_of(self, some: Parsed) -> Editor:
        lengths = np.concatenate([self.train.lengths, self.parsed.lengths])
        vocabulary = map(str, self.train.words.values)
        span = range(lengths.min(), lengths.max() + 1)
        return Editor(some, self.answer_key.task, vocabulary, span, self.seed)

    @cached_property
    def training_inputs(self) -> set[Words]:
        return set(self.train.inputs)

    @cached_property
    def substitution(self) -> Trials:
        rows = np.arange(len(self.parsed))
        known = bool((self.answer_key.correct(self.parsed.inputs) != NO_ANSWER).all())
        intervention = Intervention(self.parsed, rows, self.parsed, is_surgery=False)
        trials = Trials(self, intervention, np.full(len(rows), -1), known)
        return trials.sample(self.allowance.main or len(rows))

    @cached_property
    def edits_have_answers(self) -> bool:
        """Whether an interpreter answers some swaps, or else the files answer every one."""
        key = self.answer_key
        if key.task.interpreter is not None:
            return any(key.task.interpret(c.words) is not None for c in self._swap_changes(1))
        return bool(key.known) and all(
            change.words in key.known
            for swaps in self.chain_lengths
            for change in self._swap_changes(swaps)
        )

    @property
    def chain_lengths(self) -> list[int]:
        """Every length up to 12, then doubling, then the longest."""
        longest = self.editor.longest_chain
        steps = [*range(1, 13), *(2**power for power in range(4, 10)), longest]
        return sorted({swaps for swaps in steps if 1 <= swaps <= longest})

    @cached_property
    def typical_length(self) -> int:
        """Shorter where few chains of that length can be scored."""
        lengths = range(min(TYPICAL_CHAIN, self.editor.longest_chain), 0, -1)
        kinds = ((swaps, self.swap_edits(swaps)) for swaps in lengths)
        usable = (n for n, e in kinds if 10 * len(e.changes) >= e.no_answer + e.other_tokens)
        return next(usable, min(1, self.editor.longest_chain))

    @property
    def typical_chain(self) -> Trials:
        return self.swaps(max(1, self.typical_length))

    def shares(self, fitted: Approximation) -> dict[str, float]:
        """Substitution, and surgery at the typical length, as far as there are any."""
        kinds = {"substitution": self.substitution, "surgery": self.typical_chain}
        return {n: share for n, t in kinds.items() if (share := t.share(fitted)) is not None}

    def swaps(self, count: int) -> Trials:
        if count not in self._chains:
            is_main = count in (1, self.typical_length)
            limit = self.allowance.main if is_main else self.allowance.minor
            self._chains[count] = self.trials(self.swap_edits(count), limit)
        return self._chains[count]

    def swap_edits(self, count: int) -> Edits:
        if count not in self._swap_edits:
            self._swap_edits[count] = self.sorted_out(self._swap_changes(count))
        return self._swap_edits[count]

    @cached_property
    def repeat_edits(self) -> dict[str, Edits]:
        return {
            kind: self.sorted_out([c for c in changes if c.words not in self.avoided])
            for kind, changes in self.editor.of_repeats(_OTHER_EDITS).items()
        }

    @cached_property
    def structural_edits(self) -> dict[str, Edits]:
        return {k: self.sorted_out(c) for k, c in self.editor.structural(_OTHER_EDITS).items()}

    def sorted_out(self, changes: Sequence[EditedInput]) -> Edits:
        """A budget is not spent on edits that are known to leave the output as it is."""
        key, inputs = self.answer_key, self.parsed.inputs
        known, no_answer = self.edits_have_answers, 0
        if known:
            answers = key.correct([change.words for change in changes])
            wanted = answers != NO_ANSWER
            if known := key.task.interpreter is not None or bool(wanted.all()):
                no_answer = int((~wanted).sum())
                if self.is_budgeted:
                    wanted &= answers != key.correct([inputs[change.row] for change in changes])
                changes = list(compress(changes, wanted))
        aligned = changes
        if hosting := key.task.hosting:
            aligned = [
                c for c in changes if hosting.layout(c.words) == hosting.layout(inputs[c.row])
            ]
        return Edits(aligned, known, no_answer, len(changes) - len(aligned))

    def trials(self, edits: Edits, limit: int | None = None) -> Trials:
        drawn = at_most(np.arange(len(edits.changes)), limit, np.random.default_rng(self.seed))
        changes = [edits.changes[number] for number in drawn.tolist()]
        rows, inputs = [change.row for change in changes], [change.words for change in changes]
        edited = self.parsed.like(self.parsed.corpus.edited(rows, inputs))
        return Trials(
            self,
            Intervention(self.parsed, np.array(rows, dtype=np.int64), edited),
            positions=np.array([change.position for change in changes], dtype=np.int64),
            by_correctness=edits.by_correctness,
        )

    def _swap_changes(self, count: int) -> list[EditedInput]:
        if count == 1:
            most = _BUDGETED_SWAPS if self.is_budgeted else MAX_SINGLE_SWAPS
            changes = self.editor.single_swaps(most)
        else:
            changes = self.editor.chains(count, 2 * CHAINS if self.avoided else CHAINS)
        return [change for change in changes if change.words not in self.avoided]
