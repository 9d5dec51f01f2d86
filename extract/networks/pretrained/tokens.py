"""The text that a model reads for an input, and which of its tokens belong to which word."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import Any

from ...data.corpus import Corpus
from ...data.hosts import Layout
from ...data.splits import Splits
from ...data.word_vectors import WordVectors
from ...support.errors import RoleRulesError
from ...support.wording import percent
from ..site import INPUT_MARK

_BATCH_TOKENS = 1024
_NO_LIMIT = 10**6

Ids = tuple[int, ...]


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
        self._bare_before, self._bare_after = self.before, self.after
        for token in list(self._opening):
            if (text := self._bare_before.lstrip()).startswith(name(token)):
                self._bare_before = text.removeprefix(name(token))
                self._opening.remove(token)
        for token in self._closing[::-1]:
            if (text := self._bare_after.rstrip()).endswith(name(token)):
                self._bare_after = text.removesuffix(name(token))
                self._closing.remove(token)
        self._layouts: dict[tuple[str, ...], Layout] = {}

    def unframed_prompt(self) -> str:
        """Without the markers that the tokenizer would add itself."""
        return self._bare_before + INPUT_MARK + self._bare_after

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

    def ids(self, words: Sequence[str]) -> Ids:
        parts = (self._tokenized(*part)["input_ids"] for part in self._parts(words))
        return tuple(chain(self._opening, *parts, self._closing))

    def spellings(self, words: Sequence[str], answer: Sequence[str]) -> list[Ids]:
        """An answer's tokens as they would follow this input's prompt: after a space, and at once.

        Words cannot show which is meant, unless the prompt ends in white space.
        """
        prompt, text = self.before + " ".join(words) + self.after, " ".join(answer)
        joints = [""] if prompt[-1].isspace() or not text else [" ", ""]
        return list(dict.fromkeys(self._following(prompt, joint + text) for joint in joints))

    def _following(self, prompt: str, text: str) -> Ids:
        # If the text would merge with the prompt's last token, a line break keeps them apart.
        for context in (prompt, "\n", ""):
            own, both = (self._tokenized(t)["input_ids"] for t in (context, context + text))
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

    def too_long(self, corpus: Corpus) -> list[int]:
        return [n for n, words in enumerate(corpus.inputs) if len(self.ids(words)) > self.longest]

    def notes(self, splits: Splits[Corpus]) -> list[str]:
        found = (self._tokenized(" ".join(words))["input_ids"] for words in splits.train.inputs)
        pieces = [piece for ids in found for piece in ids]
        if (share := pieces.count(self.tokenizer.unk_token_id) / max(1, len(pieces))) < 0.001:
            return []
        return [f"Its tokenizer does not know {percent(share)} of the training inputs' pieces."]

    def word_vectors(self, reader: Any, words: Sequence[str]) -> WordVectors | None:
        """The sum of the model's input embeddings of each word's pieces."""
        try:
            table = reader.get_input_embeddings().weight.detach().float().cpu()
        except (AttributeError, NotImplementedError):
            return None
        found = ((word, self._tokenized(f" {word}")["input_ids"]) for word in words)
        return {word: table[ids].sum(dim=0).numpy() for word, ids in found if ids}


def unpadded_batches(
    rows: Sequence[Sequence[int]], keys: Sequence[object] = ()
) -> Iterator[list[int]]:
    """The numbers of rows that are equally long, and have the same key, so that none is padded."""
    groups: dict[tuple[int, object], list[int]] = {}
    for number, ids in enumerate(rows):
        groups.setdefault((len(ids), keys[number] if keys else None), []).append(number)
    for (length, _), numbers in groups.items():
        size = max(1, _BATCH_TOKENS // max(1, length))
        yield from (numbers[start : start + size] for start in range(0, len(numbers), size))
