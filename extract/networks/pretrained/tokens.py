"""The text that a model reads for an input, and which of its tokens belong to which word."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, chain
from typing import Any, TypeVar

import torch
from torch import Tensor

from ...data.hosts import Layout
from ...support.errors import RoleRulesError
from ..site import INPUT_MARK

_BATCH_TOKENS = 1024
_NO_LIMIT = 10**6

Ids = tuple[int, ...]
T = TypeVar("T")


class Tokenizing:
    """The model reads an input's words joined by spaces, inside the prompt.

    A *marker* is the text of a special token, such as <s>. In the prompt it is that token, and in
    an input it is text. The tokenizer puts its own around both, unless the prompt has them there.
    """

    def __init__(self, tokenizer: Any, config: Any, prompt: str | None) -> None:
        self.tokenizer = tokenizer
        self.before, _, self.after = (prompt or INPUT_MARK).partition(INPUT_MARK)
        limits = (getattr(config, "max_position_embeddings", 0), tokenizer.model_max_length)
        self.longest: int = min([_NO_LIMIT, *(n for n in limits if n and n > 0)])
        added = (token for token in tokenizer.added_tokens_decoder.values() if token.special)
        markers = sorted({*map(str, [*tokenizer.all_special_tokens, *added])}, key=len)
        self.markers = re.compile("|".join(map(re.escape, reversed(markers))) or "(?!)")
        framed = tokenizer("a", return_special_tokens_mask=True)
        is_added, name = framed["special_tokens_mask"], tokenizer.convert_ids_to_tokens
        self._opening = framed["input_ids"][: is_added.index(0)]
        self._closing = framed["input_ids"][len(is_added) - is_added[::-1].index(0) :]
        before, after = self.before, self.after
        for token in list(self._opening):
            if before.lstrip().startswith(name(token)):
                before = before.lstrip().removeprefix(name(token))
                self._opening.remove(token)
        for token in self._closing[::-1]:
            if after.rstrip().endswith(name(token)):
                after = after.rstrip().removesuffix(name(token))
                self._closing.remove(token)
        self.unframed = before, after  # Without the markers that the tokenizer would add itself.
        self._layouts: dict[tuple[str, ...], Layout] = {}

    def quotes_marker(self, words: Sequence[str]) -> bool:
        return len(self._parts(words)) > 1

    def _parts(self, words: Sequence[str]) -> list[tuple[str, bool]]:
        """The text in pieces, each with whether its markers are only text."""
        whole = self.before + " ".join(words) + self.after
        start, end = len(self.before), len(whole) - len(self.after)
        spans = [found.span() for found in self.markers.finditer(whole)]
        if all(b <= start or a >= end for a, b in spans):
            return [(whole, False)]
        first = max((b for _, b in spans if b <= start), default=0)
        last = min((a for a, _ in spans if a >= end), default=len(whole))
        return [(whole[:first], False), (whole[first:last], True), (whole[last:], False)]

    def _tokenized(self, text: str, is_text: bool = True, **options: Any) -> Any:
        return self.tokenizer(
            text, add_special_tokens=False, split_special_tokens=is_text, verbose=False, **options
        )

    def text_ids(self, text: str) -> list[int]:
        """With neither the prompt nor any special token."""
        return list(self._tokenized(text)["input_ids"])

    def ids(self, words: Sequence[str]) -> Ids:
        parts = (self._tokenized(*part)["input_ids"] for part in self._parts(words))
        return tuple(chain(self._opening, *parts, self._closing))

    def spellings(self, words: Sequence[str], answer: Sequence[str]) -> list[Ids]:
        """An answer's tokens as they would follow this input's prompt: after a space, and at once.

        Words cannot show which is meant, unless the prompt ends in white space.
        """
        prompt, text = self.before + " ".join(words) + self.after, " ".join(answer)
        joints = [""] if prompt[-1].isspace() or not text else [" ", ""]
        return list(dict.fromkeys(self.following(prompt, joint + text) for joint in joints))

    def following(self, prompt: str, text: str) -> Ids:
        # If the text would merge with the prompt's last token, a line break keeps them apart.
        for context in (prompt, "\n", ""):
            own, both = self.text_ids(context), self.text_ids(context + text)
            if both[: len(own)] == own:
                break
        return tuple(both[len(own) :])

    def layout(self, words: Sequence[str]) -> Layout:
        if (key := tuple(words)) not in self._layouts:
            self._layouts[key] = self._measured(key)
        return self._layouts[key]

    def _measured(self, words: Sequence[str]) -> Layout:
        """A space belongs to the word after it, and a token to the word of its last character."""
        if not self.tokenizer.is_fast:
            raise RoleRulesError("--at all needs a tokenizer that can say where its tokens lie")
        ends = [len(self.before) + end - 1 for end in accumulate(len(word) + 1 for word in words)]
        opening = len(self.before) - self.before.endswith(" ")
        owners = Counter({-1: len(self._opening), len(words): len(self._closing)})
        owner, shift = -1, 0
        for part in self._parts(words):
            for start, end in self._tokenized(*part, return_offsets_mapping=True)["offset_mapping"]:
                if shift + start >= ends[-1]:
                    owner = len(words)
                elif (last := shift + max(start, end - 1)) >= opening:
                    owner = min(bisect_right(ends, last), len(words) - 1)
                owners[owner] += 1
            shift += len(part[0])
        return Layout(owners[-1], tuple(owners[n] for n in range(len(words))), owners[len(words)])


def in_batches(
    work: Callable[[Tensor, list[int]], Iterable[T]],
    ids: Sequence[Ids],
    device: torch.device,
    keys: Sequence[object] = (),
) -> list[T]:
    """What `work` gives for each text, from a batch's ids [texts, tokens] and their numbers.

    A batch's texts have the same key and are equally long, so no padding can shift a position.
    """
    groups: dict[tuple[int, object], list[int]] = {}
    for number, tokens in enumerate(ids):
        groups.setdefault((len(tokens), keys[number] if keys else None), []).append(number)
    found: dict[int, T] = {}
    for (length, _), numbers in groups.items():
        size = max(1, _BATCH_TOKENS // max(1, length))
        for batch in (numbers[start : start + size] for start in range(0, len(numbers), size)):
            tensor = torch.tensor([ids[number] for number in batch], device=device)
            found.update(zip(batch, work(tensor, batch), strict=True))
    return [found[number] for number in range(len(ids))]
