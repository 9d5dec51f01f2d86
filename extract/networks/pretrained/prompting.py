"""The tokens that a language model reads for a prompt, and the scores of the answers to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from ...support.errors import RoleRulesError
from ...support.wording import quoted
from ...tasks.prompts.prompt import Tokens
from .tokens import Ids, Tokenizing

_MARK = "\ue000"  # Stands for the prompt in a chat template. No template has this character.
_REMEMBERED = 2**12

# The next token's logits [prompts, columns] after each prompt and some more tokens.
NextLogits = Callable[[Ids, Sequence[int] | None], Tensor]


class Prompting(Tokenizing):
    """The model reads `tokenizer(prefix + prompt)`, or with `chat`, that as a user's message."""

    def __init__(self, tokenizer: Any, config: Any, prefix: str | None, *, chat: bool) -> None:
        super().__init__(tokenizer, config, None)
        if not tokenizer.is_fast:
            raise RoleRulesError("a map needs a tokenizer that can say where its tokens lie")
        if chat and not tokenizer.chat_template:
            raise RoleRulesError("--chat needs a chat template, and this tokenizer has none")
        adds_bos = chat or tokenizer.bos_token_id in self._opening
        self.prefix = ("" if adds_bos else tokenizer.bos_token or "") if prefix is None else prefix
        self.chat, self.tokens = chat, lru_cache(_REMEMBERED)(self._tokens)
        self._lead = self.framed(_MARK).index(_MARK)

    def framed(self, prompt: str) -> str:
        if not self.chat:
            return self.prefix + prompt
        message = {"role": "user", "content": self.prefix + prompt}
        options = {"tokenize": False, "add_generation_prompt": True}
        return str(self.tokenizer.apply_chat_template([message], **options))

    def _tokens(self, prompt: str) -> Tokens:
        whole, lead = self.framed(prompt), self._lead
        if not whole.startswith(prompt.rstrip(), lead):  # A chat template may trim the message.
            lead -= len(prompt) - len(prompt.lstrip())
        found = self.tokenizer(
            whole,
            add_special_tokens=not self.chat,
            return_offsets_mapping=True,
            return_special_tokens_mask=True,
            verbose=False,
        )
        ids, is_added = tuple(found["input_ids"]), found["special_tokens_mask"]
        if not 0 < len(ids) <= self.longest:
            raise RoleRulesError(
                f"the prompt {quoted(prompt[:80])} has {len(ids):,} tokens, but the model reads "
                f"from 1 to {self.longest:,}"
            )
        starts = (
            (-1 if all(is_added[:n]) else len(whole)) if is_added[n] else start
            for n, (start, _) in enumerate(found["offset_mapping"])
        )
        return Tokens(ids, tuple(start - lead for start in accumulate(starts, max)))

    def shown(self, token: int) -> str:
        """With the space that some tokenizers drop at the start of a text."""
        before = self.text_ids("a")
        both, own = (self.tokenizer.decode(ids) for ids in ([*before, token], before))
        return str(both.removeprefix(own))


class Answers:
    """What the scores compare: the whole vocabulary, or the `texts` that may follow a prompt.

    An answer is scored by its first token. Where answers share that, each is scored by as many
    tokens as tell it from the others. One that another merely extends is scored by the chance that
    the model does not go on to that other.
    """

    def __init__(self, texts: Sequence[str] | None, prompting: Prompting, prompt: str) -> None:
        self.texts, self._shown = texts, prompting.shown
        self._ids = [prompting.following(prompting.framed(prompt), text) for text in texts or ()]
        for text, ids in zip(texts or (), self._ids, strict=True):
            if not ids or (other := (texts or ())[self._ids.index(ids)]) != text:
                cause = f"the same tokens as {quoted(other)}" if ids else "no token"
                raise RoleRulesError(f"the answer {quoted(text)} has {cause} for this model")
        starts = [ids[:n] for ids in self._ids for n in range(1, len(ids) + 1)]
        self.forks = sorted({start for start in starts if starts.count(start) > 1})

    def name(self, column: int) -> str:
        return self.texts[column] if self.texts else self._shown(column)

    def logits(self, after: NextLogits) -> Tensor:
        """[prompts, answers]"""
        if not self.texts:
            return after((), None)
        scores = list(after((), [ids[0] for ids in self._ids]).unbind(1))
        for fork in self.forks:
            chances = after(fork, None).log_softmax(1)
            nexts = {
                n: ids[len(fork) :] for n, ids in enumerate(self._ids) if ids[: len(fork)] == fork
            }
            others = chances.new_tensor(
                [rest[0] for rest in nexts.values() if rest], dtype=torch.long
            )
            for n, rest in nexts.items():
                ends = None if rest else chances.index_fill(1, others, -torch.inf).logsumexp(1)
                scores[n] = scores[n] + (chances[:, rest[0]] if ends is None else ends)
        return torch.stack(scores, dim=1)
