"""Where a model's prediction is read: the next token, a mask, a decoder or a label."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from ...networks.pretrained import readouts
from ...networks.pretrained.stream import input_device
from ...networks.pretrained.tokens import Ids
from ...support.errors import RoleRulesError, suggest
from ...support.wording import listed, quoted
from ..prompts.prompt import CLASS, DECODER, LAST, MASK, Tokens
from .prompting import Prompting

_MASK_MARK = "[MASK]"
_DECODER_START = -1  # It stands between the encoder's tokens and the decoder's later ones.


class Readout(Prompting):
    """A causal model predicts the next token. The other readouts extend this one."""

    position = LAST
    predicts = "next tokens"
    labels: Mapping[str, int] = {}  # A classifier's. They are the answers, unless some are given.
    writes_on = True  # Whether an answer may have further tokens.

    def __init__(
        self, model: Any, tokenizer: Any, prefix: str | None, chat: Mapping[str, Any] | None
    ) -> None:
        super().__init__(tokenizer, model.config.get_text_config(), prefix, chat)
        self.model = model
        self.device = input_device(model)
        self.cache_name, self.last_only = readouts.cache_options(model)

    @property
    def decoder(self) -> Any:
        """A second stack of blocks, if the prediction is read in one."""
        return None

    def stacks(self, ids: Ids) -> list[range]:
        """Give the tokens that each stack of blocks reads."""
        return [range(len(ids))]

    def read_at(self, ids: Ids) -> int:
        return len(ids) - 1

    def with_position(self, spans: dict[str, range], ids: Ids) -> dict[str, range]:
        """Add its own position. If that is the end of a word of several tokens, it has them all."""
        token = self.read_at(ids)
        ending = (span.start for span in spans.values() if span.stop == token + 1)
        return spans | {self.position: range(min([token, *ending]), token + 1)}

    def column_name(self, column: int) -> str:
        return self.shown(column)

    def logits(self, ids: Tensor, **options: Any) -> Tensor:
        """Give [texts, columns]. Only a causal model takes `options`, such as a cache."""
        options = options or {"attention_mask": torch.ones_like(ids), "use_cache": False}
        return self._all_logits(input_ids=ids, **options, **self.last_only)[:, -1]

    def _all_logits(self, **arguments: Any) -> Tensor:
        logits: Tensor = self.model(**arguments).logits
        return logits


class _Masked(Readout):
    position = MASK
    predicts = "tokens at the mask"
    writes_on = False

    def _around_mask(self, prompt: str) -> list[str]:
        mask = self.tokenizer.mask_token or _MASK_MARK
        parts = re.split(f"{re.escape(_MASK_MARK)}|{re.escape(mask)}", prompt)
        if len(parts) != 2 or not self.tokenizer.mask_token:
            raise RoleRulesError(
                f"a masked model is read at one {_MASK_MARK}, which its tokenizer must know. "
                f"{quoted(prompt)} has {len(parts) - 1}."
            )
        return parts

    def _tokens(self, prompt: str) -> Tokens:
        before, after = self._around_mask(prompt)
        text = before + self.tokenizer.mask_token + after
        ids, starts = super()._tokens(text)
        shift = len(prompt) - len(text)
        return Tokens(ids, tuple(n + shift if n > len(before) else n for n in starts))

    def read_at(self, ids: Ids) -> int:
        return ids.index(self.tokenizer.mask_token_id)

    def continuation(self, prompt: str, text: str) -> Ids:
        before, _ = self._around_mask(prompt)
        spaced = f" {text.lstrip(' ')}" if before.endswith(" ") else text
        ids = self.following(before.rstrip(" "), spaced)
        return () if self.tokenizer.unk_token_id in ids else ids

    def logits(self, ids: Tensor, **options: Any) -> Tensor:
        logits = self._all_logits(input_ids=ids, attention_mask=torch.ones_like(ids))
        return logits[ids == self.tokenizer.mask_token_id]


class _Decoded(Readout):
    """The decoder's opening follows the prompt's tokens, so one text has the sites of both."""

    position = DECODER
    predicts = "first tokens of the output"

    @property
    def decoder(self) -> Any:
        return self.model.get_decoder()

    def _tokens(self, prompt: str) -> Tokens:
        ids, starts = super()._tokens(prompt)
        forced = self.model.generation_config.forced_bos_token_id
        opening = (_DECODER_START,) if forced is None else (_DECODER_START, forced)
        return Tokens(ids + opening, starts + (max(*starts, len(prompt)),) * len(opening))

    def stacks(self, ids: Ids) -> list[range]:
        split = ids.index(_DECODER_START)
        return [range(split), range(split, len(ids))]

    def continuation(self, prompt: str, text: str) -> Ids:
        return tuple(
            self.tokenizer(text_target=text.strip(" "), add_special_tokens=False).input_ids
        )

    def shown(self, *tokens: int) -> str:
        return "⟨start⟩" if tokens == (_DECODER_START,) else super().shown(*tokens)

    def logits(self, ids: Tensor, **options: Any) -> Tensor:
        split = ids[0].tolist().index(_DECODER_START)
        read = ids[:, :split]
        written = ids[:, split:].clone()
        written[:, 0] = self.model.generation_config.decoder_start_token_id
        return self._all_logits(
            input_ids=read,
            attention_mask=torch.ones_like(read),
            decoder_input_ids=written,
            use_cache=False,
        )[:, -1]


class _Labelled(Readout):
    predicts = "labels"
    writes_on = False

    def __init__(
        self, model: Any, tokenizer: Any, prefix: str | None, chat: Mapping[str, Any] | None
    ) -> None:
        super().__init__(model, tokenizer, prefix, chat)
        if model.config.num_labels < 2 or model.config.problem_type not in _ONE_LABEL:
            raise RoleRulesError("a map needs a classifier that picks one of several labels")
        self.labels = {str(name): int(n) for n, name in model.config.id2label.items()}
        self.position = CLASS if self._opening[:1] == [tokenizer.cls_token_id] else LAST

    def read_at(self, ids: Ids) -> int:
        return 0 if self.position == CLASS else len(ids) - 1

    def continuation(self, prompt: str, text: str) -> Ids:
        if text not in self.labels:
            hint = suggest(text, self.labels) or f" It has {listed(map(quoted, self.labels))}."
            raise RoleRulesError(f"this classifier has no label {quoted(text)}.{hint}")
        return (self.labels[text],)

    def column_name(self, column: int) -> str:
        return str(self.model.config.id2label[column])

    def logits(self, ids: Tensor, **options: Any) -> Tensor:
        config = self.model.config.get_text_config()
        padding = config.pad_token_id
        config.pad_token_id = -1 if padding is None else padding  # A decoder's batches need one.
        try:
            return self._all_logits(input_ids=ids, attention_mask=torch.ones_like(ids))
        finally:
            config.pad_token_id = padding


_ONE_LABEL = (None, "single_label_classification")
_READOUTS = {
    readouts.LanguageModel: Readout,
    readouts.Translator: _Decoded,
    readouts.Classifier: _Labelled,
}


def readout_type(model: Any) -> type[Readout]:
    for name in (kind.__name__ for kind in type(model).__mro__):
        if name.endswith(readouts.MASKED):
            return _Masked
        if kind := readouts.readout_of(name, model.config):
            return _READOUTS[kind]
    raise RoleRulesError(
        f"a {type(model).__name__} predicts neither a token nor one label for a text, so it gets "
        "no map. `rolerules run` can study its vectors."
    )
