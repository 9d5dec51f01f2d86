"""The text that a model reads for an input, and which of its tokens belong to which word."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from ...corpus.corpus import Corpus
from ...corpus.hosts import Layout
from ...corpus.splits import Splits
from ...corpus.word_vectors import WordVectors
from ...support.errors import RoleRulesError
from ...support.wording import counted, percent
from ..site import INPUT_MARK

_BATCH_TOKENS = 1024
_NO_LIMIT = 10**6

Ids = tuple[int, ...]


class Tokenizing:
    """The model reads an input's words joined by spaces, inside the prompt."""

    def __init__(self, tokenizer: Any, config: Any, prompt: str | None) -> None:
        self.tokenizer = tokenizer
        self.before, _, self.after = (prompt or INPUT_MARK).partition(INPUT_MARK)
        limits = (getattr(config, "max_position_embeddings", 0), tokenizer.model_max_length)
        self.longest: int = min([_NO_LIMIT, *(n for n in limits if n and n > 0)])
        self._specials = [*map(str, tokenizer.all_special_tokens)]
        self._layouts: dict[tuple[str, ...], Layout] = {}

    def _tokenized(self, words: Sequence[str], **options: Any) -> Any:
        text = " ".join(words)
        # A word such as [SEP] is the user's text. In a prompt it is meant for the model.
        is_text = any(special in text for special in self._specials)
        whole = self.before + text + self.after
        return self.tokenizer(whole, split_special_tokens=is_text, verbose=False, **options)

    def ids(self, words: Sequence[str], *, truncation: bool = False) -> Ids:
        options = {"truncation": True, "max_length": self.longest} if truncation else {}
        return tuple(self._tokenized(words, **options)["input_ids"])

    def layout(self, words: Sequence[str]) -> Layout:
        if (key := tuple(words)) not in self._layouts:
            self._layouts[key] = self._measured(key)
        return self._layouts[key]

    def _measured(self, words: Sequence[str]) -> Layout:
        """A space belongs to the word after it, and a token to the word of its last character."""
        if not self.tokenizer.is_fast:
            raise RoleRulesError("--at all needs a tokenizer that can say where its tokens lie")
        found = self._tokenized(words, return_offsets_mapping=True)
        ends = [len(self.before) + end - 1 for end in accumulate(len(word) + 1 for word in words)]
        opening = len(self.before) - self.before.endswith(" ")
        owners, owner = Counter[int](), -1
        for (start, end), source in zip(found["offset_mapping"], found.sequence_ids(), strict=True):
            last = max(start, end - 1)
            if source is None:  # The tokenizer added it.
                owner = -1 if owner < 0 else len(words)
            elif start >= ends[-1]:
                owner = len(words)
            elif last >= opening:
                owner = min(bisect_right(ends, last), len(words) - 1)
            owners[owner] += 1
        return Layout(owners[-1], tuple(owners[n] for n in range(len(words))), owners[len(words)])

    def too_long(self, corpus: Corpus) -> list[int]:
        return [n for n, words in enumerate(corpus.inputs) if len(self.ids(words)) > self.longest]

    def notes(self, splits: Splits[Corpus]) -> list[str]:
        texts = [" ".join(words) for words in splits.train.inputs]
        found = self.tokenizer(
            texts, add_special_tokens=False, split_special_tokens=True, verbose=False
        )
        pieces = [piece for ids in found["input_ids"] for piece in ids]
        notes = []
        if (share := pieces.count(self.tokenizer.unk_token_id) / max(1, len(pieces))) >= 0.001:
            notes.append(
                f"Its tokenizer does not know {percent(share)} of the training inputs' pieces."
            )
        for name, corpus in splits.items():
            if rows := self.too_long(corpus):
                notes.append(
                    f"The model truncates {counted(len(rows), name + ' input')} to "
                    f"{self.longest} tokens, the first at {corpus.where(rows[0])}. "
                    "Their last words still get roles."
                )
        return notes

    def word_vectors(self, reader: Any, words: Sequence[str]) -> WordVectors | None:
        """The sum of the model's input embeddings of each word's pieces."""
        try:
            table = reader.get_input_embeddings().weight.detach().float().cpu()
        except (AttributeError, NotImplementedError):
            return None
        texts = [f" {word}" for word in words]
        pieces = self.tokenizer(texts, add_special_tokens=False, split_special_tokens=True)
        found = zip(words, pieces["input_ids"], strict=True)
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
