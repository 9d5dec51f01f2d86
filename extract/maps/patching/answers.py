"""Score the answers to a prompt from a language model's predictions of its next tokens."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from ...networks.pretrained.tokens import Ids
from ...support import limits
from ...support.errors import RoleRulesError
from ...support.wording import quoted
from .readouts import Readout


class Answers:
    """What the scores compare: the whole vocabulary, or the `texts` that may follow a prompt.

    An answer is scored by its first token, unless others start with the same tokens. Such a shared
    start is a *fork*, as " New" is for " New York" and " New Delhi", and the token after each fork
    is scored too. If " New" is itself an answer, it gets the chance of any other next token.
    """

    def __init__(self, texts: Sequence[str] | None, readout: Readout, example: str) -> None:
        """The answers are tokenised as they would follow the prompt `example`."""
        self.texts = texts
        self._readout = readout
        self.by_tokens: dict[Ids, str] = {}
        for text in texts or ():
            ids = readout.continuation(example, text)
            if not ids or ids in self.by_tokens:
                cause = f"the same tokens as {quoted(self.by_tokens[ids])}" if ids else "no token"
                raise RoleRulesError(f"the answer {quoted(text)} has {cause} for this model")
            self.by_tokens[ids] = text
        self.first_tokens = [ids[0] for ids in self.by_tokens] or None
        starts = Counter(ids[:n] for ids in self.by_tokens for n in range(1, len(ids) + 1))
        self.forks = sorted((start for start in starts if starts[start] > 1), key=len)
        if self.forks and not readout.writes_on:
            shared = quoted(readout.shown(*self.forks[0]))
            raise RoleRulesError(f"a mask holds one token, and several answers begin with {shared}")
        if len(self.forks) > limits.SHARED_BEGINNINGS:
            raise RoleRulesError(
                f"the answers have {len(self.forks):,} shared beginnings for this model, such as "
                f"{quoted(readout.shown(*self.forks[0]))}. Each adds to the cost of every patch, "
                f"so the limit is {limits.SHARED_BEGINNINGS}. Give fewer answers, or none, which "
                "compares the whole vocabulary."
            )
        self._fork_numbers = {fork: number for number, fork in enumerate(self.forks)}
        # Each row has an answer's number, a fork that it starts with, and its token after the fork.
        self._steps = torch.tensor(
            [
                (answer, self._fork_numbers[ids[:n]], ids[n])
                for answer, ids in enumerate(self.by_tokens)
                for n in range(1, len(ids))
                if ids[:n] in self._fork_numbers
            ],
            dtype=torch.long,
        )

    def name(self, column: int) -> str:
        """Name what a column's probability is of: a token, an answer, or an answer's beginning."""
        if not self.texts:
            return self._readout.column_name(column)
        text = self.texts[column]
        beginning = self.cut_short.get(text)
        if beginning is None:
            return text
        return f"{beginning}…" if text.startswith(beginning) else f"{beginning}… of {text}"

    @cached_property
    def cut_short(self) -> dict[str, str]:
        """The answers whose last tokens are not scored, each with its beginning that is scored."""
        scored = {}
        for ids, text in self.by_tokens.items():
            count = 1
            while ids[:count] in self._fork_numbers and count < len(ids):
                count += 1
            if count < len(ids):
                scored[text] = self._readout.shown(*ids[:count])
        return scored

    def scores(self, first: Tensor, after_forks: Tensor) -> Tensor:
        """[prompts, answers]: each answer's logit, on the scale of the first token's.

        `first` has the logits of `first_tokens`, and `after_forks` is [prompts, forks, vocabulary].
        """
        log_probs = after_forks.log_softmax(2)
        answers, forks, tokens = self._steps.to(first.device).unbind(1)
        scores = first.index_add(1, answers, log_probs[:, forks, tokens])
        # An answer that is itself a fork gets every next token that continues no other answer.
        for answer, ids in enumerate(self.by_tokens):
            if (fork := self._fork_numbers.get(ids)) is not None:
                ending = log_probs[:, fork].index_fill(1, tokens[forks == fork], -torch.inf)
                scores[:, answer] += ending.logsumexp(1)
        return scores
