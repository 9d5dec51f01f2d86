"""A plain model as a sentence encoder: one layer's states, pooled into one vector."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace

import torch
from torch import Tensor

from ...data.corpus import Corpus
from ...data.splits import Splits
from ...data.word_vectors import WordVectors
from ...support.errors import RoleRulesError
from ..checked import CheckedNetwork
from ..kind import HUB, NetworkRequest
from ..site import ALL, Site, layer_number
from .models import load_model, text_reader
from .tokens import Tokenizing, unpadded_batches


class PooledModel(CheckedNetwork):
    """Roles are given to the words, so pieces, padding and special tokens cannot shift one."""

    encode_batch = 256

    def __init__(self, request: NetworkRequest) -> None:
        tokenizer, model, _ = load_model(request, with_head=False)
        self._reader, self._device, site = text_reader(model), request.device, request.site
        config, name = self._reader.config, request.reference.removeprefix(HUB)
        self._tokens = Tokenizing(tokenizer, config, site.prompt)
        assert site.layer != ALL
        self._layer = layer_number(site.layer, config.num_hidden_layers, name)
        self._pooling = site.pooling or "mean"
        if self._pooling == "cls" and tokenizer.cls_token is None:
            raise RoleRulesError(f"{name} has no CLS token. Give --pooling mean or last.")
        described = f"{request.reference} ({Site(self._layer, self._pooling)})"
        super().__init__(SimpleNamespace(encode=self._vectors), described)

    def word_vectors(self, words: Sequence[str]) -> WordVectors | None:
        return self._tokens.word_vectors(self._reader, words)

    def notes(self, splits: Splits[Corpus]) -> list[str]:
        return [f"The encodings are those of {self.name}.", *self._tokens.notes(splits)]

    def too_long(self, corpus: Corpus) -> list[int]:
        return self._tokens.too_long(corpus)

    def _vectors(self, inputs: Sequence[Sequence[str]]) -> Tensor:
        ids = [self._tokens.ids(words) for words in inputs]
        found: dict[int, Tensor] = {}
        for rows in unpadded_batches(ids):
            batch = torch.tensor([ids[row] for row in rows], device=self._device)
            found.update(zip(rows, self._pooled(batch), strict=True))
        return torch.stack([found[row] for row in range(len(ids))])

    def _pooled(self, ids: Tensor) -> Tensor:
        found = self._reader(
            input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True
        )
        # In some models, such as CLIP, the last of `hidden_states` lacks the final norm.
        states: Tensor = (*found.hidden_states[:-1], found.last_hidden_state)[self._layer]
        if self._pooling == "mean":
            return states.mean(dim=1)
        return states[:, 0 if self._pooling == "cls" else -1].clone()
