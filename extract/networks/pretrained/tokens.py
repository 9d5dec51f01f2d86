"""The text that a model reads for an input, and which of its tokens belong to which word."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any

from ...data.hosts import Layout
from ...support.errors import RoleRulesError
from ..site import INPUT_MARK

_NO_LIMIT = 10**6  # Tokens, for a model that states no limit of its own.

Ids = tuple[int, ...]


class Tokenizing:
    """Turns an input into tokens: its words, joined by spaces, inside the prompt.

    A *marker* is the text of a special token, such as <s>. In the prompt it is that token, and in
    an input it is text. The tokenizer's usual opening and closing markers go around the whole,
    unless the prompt has them already. `unframed` is the prompt's two halves without those.
    """

    def __init__(self, tokenizer: Any, config: Any, prompt: str | None) -> None:
        self.tokenizer = tokenizer
        self.before, _, self.after = (prompt or INPUT_MARK).partition(INPUT_MARK)
        limits = (getattr(config, "max_position_embeddings", 0), tokenizer.model_max_length)
        self.max_tokens: int = min([_NO_LIMIT, *(n for n in limits if n and n > 0)])
        added = [token for token in tokenizer.added_tokens_decoder.values() if token.special]
        markers = {str(token) for token in [*tokenizer.all_special_tokens, *added]}
        patterns = [re.escape(marker) for marker in sorted(markers, key=len, reverse=True)]
        self.markers = re.compile("|".join(patterns) if patterns else "(?!)")  # That never matches.
        # The ids that the tokenizer puts before and after any text.
        framed = tokenizer("a", return_special_tokens_mask=True)
        of_text = [n for n, is_added in enumerate(framed["special_tokens_mask"]) if not is_added]
        self._opening = framed["input_ids"][: of_text[0]]
        self._closing = framed["input_ids"][of_text[-1] + 1 :]
        self.unframed = self._drop_doubled_markers()
        self._layouts: dict[tuple[str, ...], Layout] = {}

    def _drop_doubled_markers(self) -> tuple[str, str]:
        """Stop adding the markers that the prompt has already. Give its two parts without them."""
        before = self.before
        after = self.after
        marker_of = self.tokenizer.convert_ids_to_tokens
        for token in list(self._opening):
            if before.lstrip().startswith(marker_of(token)):
                before = before.lstrip().removeprefix(marker_of(token))
                self._opening.remove(token)
        for token in self._closing[::-1]:
            if after.rstrip().endswith(marker_of(token)):
                after = after.rstrip().removesuffix(marker_of(token))
                self._closing.remove(token)
        return before, after

    def quotes_marker(self, words: Sequence[str]) -> bool:
        """Say whether an input holds a marker, which must be read as plain text."""
        return len(self._parts(words)) > 1

    def _parts(self, words: Sequence[str]) -> list[tuple[str, bool]]:
        """Cut the prompted input into parts: (text, whether its markers are ordinary text)."""
        whole = self.before + " ".join(words) + self.after
        input_start = len(self.before)
        input_end = len(whole) - len(self.after)
        markers = list(self.markers.finditer(whole))
        if all(m.end() <= input_start or m.start() >= input_end for m in markers):
            return [(whole, False)]
        start = max((m.end() for m in markers if m.end() <= input_start), default=0)
        end = min((m.start() for m in markers if m.start() >= input_end), default=len(whole))
        return [(whole[:start], False), (whole[start:end], True), (whole[end:], False)]

    def _tokenized(self, text: str, as_text: bool = True, **options: Any) -> Any:
        return self.tokenizer(
            text, add_special_tokens=False, split_special_tokens=as_text, verbose=False, **options
        )

    def text_ids(self, text: str) -> list[int]:
        """Tokenize plain text, with neither the prompt nor any special token."""
        return list(self._tokenized(text)["input_ids"])

    def ids(self, words: Sequence[str]) -> Ids:
        """Give all that the model reads for an input, with the prompt and the special tokens."""
        parts = [self._tokenized(*part)["input_ids"] for part in self._parts(words)]
        return tuple(chain(self._opening, *parts, self._closing))

    def spellings(self, words: Sequence[str], answer: Sequence[str]) -> list[Ids]:
        """Tokenize an answer as it would follow this input's prompt, with and without a space."""
        prompt = self.before + " ".join(words) + self.after
        text = " ".join(answer)
        # A list of words does not show whether a space is meant, unless the prompt ends in one.
        joints = [""] if prompt[-1].isspace() or not text else [" ", ""]
        return list(dict.fromkeys(self.following(prompt, joint + text) for joint in joints))

    def following(self, prompt: str, text: str) -> Ids:
        """Give the tokens that a text has when it comes after a prompt."""
        # If the text would merge with the prompt's last token, a line break keeps them apart.
        for context in (prompt, "\n", ""):
            alone = self.text_ids(context)
            joined = self.text_ids(context + text)
            if joined[: len(alone)] == alone:
                break
        return tuple(joined[len(alone) :])

    def layout(self, words: Sequence[str]) -> Layout:
        """Count the tokens before an input's words, of each word, and after them."""
        words = tuple(words)
        if words not in self._layouts:
            self._layouts[words] = self._count_tokens(words)
        return self._layouts[words]

    def _count_tokens(self, words: Sequence[str]) -> Layout:
        """Give each token to the word that it ends in. A space belongs to the word after it."""
        if not self.tokenizer.is_fast:
            raise RoleRulesError("--at all needs a tokenizer that can say where its tokens lie")
        word_ends = [len(self.before) + end - 1 for end in accumulate(len(w) + 1 for w in words)]
        input_start = len(self.before.removesuffix(" "))
        # By a word's number. -1 is before the words, and len(words) is after them.
        counts = Counter({-1: len(self._opening), len(words): len(self._closing)})
        owner = -1
        part_start = 0
        for text, as_text in self._parts(words):
            spans = self._tokenized(text, as_text, return_offsets_mapping=True)["offset_mapping"]
            for start, end in spans:
                last_character = part_start + max(start, end - 1)
                if part_start + start >= word_ends[-1]:
                    owner = len(words)
                elif last_character >= input_start:
                    owner = min(bisect_right(word_ends, last_character), len(words) - 1)
                counts[owner] += 1
            part_start += len(text)
        return Layout(counts[-1], tuple(counts[n] for n in range(len(words))), counts[len(words)])
