"""A sentence encoder from the Hugging Face hub or a folder. It needs the `hf` extra."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..corpus.word_vectors import WordVectors
from ..support.errors import RoleRulesError
from ..support.wording import counted
from .site import Site

_BATCH_TOKENS = 2048
_SAVED_POOLING = {"cls": "cls", "mean": "mean", "lasttoken": "last"}
Inputs = Sequence[Sequence[str]]


class SentenceEncoder:
    """The model reads an input's words joined by spaces, however it then cuts them up.

    Roles are given to the words, so pieces, padding and special tokens cannot shift one.
    """

    def __init__(self, name: str, site: Site, device: str) -> None:
        layer, pooling = site.layer, site.pooling
        self.tokenizer, model = _load(name)
        self.model = (model.get_encoder() if model.config.is_encoder_decoder else model).to(device)
        self.device = device
        layers = int(model.config.num_hidden_layers)
        if layer is not None and not -layers - 1 <= layer <= layers:
            raise RoleRulesError(
                f"{name} has the layers 0 (the embeddings) to {layers}, not {layer}"
            )
        self.layer = layers if layer is None else layer % (layers + 1)
        saved, normalises, longest = _sentence_settings(name)
        self.pooling = pooling or saved or "mean"
        if self.pooling == "cls" and self.tokenizer.cls_token is None:
            raise RoleRulesError(f"{name} has no CLS token. Give --pooling mean or last.")
        self.normalises = normalises and (self.pooling, self.layer) == (saved, layers)
        positions = getattr(model.config, "max_position_embeddings", None)
        self.max_tokens = min(filter(None, (longest, positions, self.tokenizer.model_max_length)))
        self.description = str(Site(self.layer, self.pooling)) + (
            ", scaled to unit length" if self.normalises else ""
        )

    def _token_ids(self, inputs: Inputs, **options: Any) -> list[list[int]]:
        texts = [" ".join(words) for words in inputs]
        # A word such as [SEP] is the user's text, and no instruction to the model.
        found = self.tokenizer(texts, split_special_tokens=True, verbose=False, **options)
        return list(found["input_ids"])

    def truncated(self, inputs: Inputs) -> list[int]:
        """The rows whose ends the model never sees."""
        return [
            row for row, ids in enumerate(self._token_ids(inputs)) if len(ids) > self.max_tokens
        ]

    def unknown_share(self, inputs: Inputs) -> float:
        """Of the pieces that the tokenizer makes."""
        pieces = [n for ids in self._token_ids(inputs, add_special_tokens=False) for n in ids]
        unknown = self.tokenizer.unk_token_id
        return pieces.count(unknown) / max(1, len(pieces))

    @torch.no_grad()
    def encode(self, inputs: Inputs) -> Tensor:
        """Only inputs with equally many tokens share a batch, so there is no padding."""
        ids = self._token_ids(inputs, truncation=True, max_length=min(self.max_tokens, 10**6))
        by_length: dict[int, list[int]] = {}
        for row, tokens in enumerate(ids):
            by_length.setdefault(len(tokens), []).append(row)
        found: dict[int, Tensor] = {}
        for length, rows in by_length.items():
            for batch in torch.tensor(rows).split(max(1, _BATCH_TOKENS // length)):
                tokens_in = torch.tensor([ids[row] for row in batch.tolist()], device=self.device)
                found.update(zip(batch.tolist(), self._pooled(tokens_in), strict=True))
        encodings = torch.stack([found[row] for row in range(len(ids))])
        return torch.nn.functional.normalize(encodings, dim=1) if self.normalises else encodings

    def _pooled(self, ids: Tensor) -> Tensor:
        states: Tensor = self.model(
            input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True
        ).hidden_states[self.layer]
        if self.pooling == "mean":
            return states.mean(dim=1)
        return states[:, 0 if self.pooling == "cls" else -1].clone()

    @torch.no_grad()
    def word_vectors(self, words: Iterable[str]) -> WordVectors:
        """The sum of the model's input embeddings of each word's pieces."""
        words = list(words)
        table = self.model.get_input_embeddings().weight.float().cpu()
        pieces = self._token_ids([["", word] for word in words], add_special_tokens=False)
        return {
            w: table[ids].sum(dim=0).numpy() for w, ids in zip(words, pieces, strict=True) if ids
        }


def _load(name: str) -> tuple[Any, Any]:
    try:
        import transformers
    except ImportError:
        raise RoleRulesError(
            "pretrained encoders need the `hf` extra: in a clone, pip install '.[hf]'"
        ) from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        # Neither a pickle nor a model's own code is ever loaded.
        model, loading = transformers.AutoModel.from_pretrained(
            name,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
            output_loading_info=True,
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # The hub, the file formats and each model all have their own.
        cause = str(error).strip().split("\n")[0]
        raise RoleRulesError(
            f"cannot load the model {name}, which needs safetensors weights: {cause}"
        ) from None
    unused = ("pooler.", "decoder.") if model.config.is_encoder_decoder else ("pooler.",)
    if missing := sorted(key for key in loading["missing_keys"] if not key.startswith(unused)):
        raise RoleRulesError(
            f"{name} has no weights for {counted(len(missing), 'part')} of a "
            f"{type(model).__name__}, such as {missing[0]}, so they would be random. "
            "Wrap the model as FILE.py:FACTORY."
        )
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)):
        raise RoleRulesError(f"{name} has no tokenizer. Save one there with its save_pretrained.")
    return tokenizer, model.eval()


def _sentence_settings(name: str) -> tuple[str | None, bool, int | None]:
    """The pooling, normalising and token limit that a sentence encoder was saved with."""
    modules = {m["type"].rpartition(".")[2]: m for m in _saved_json(name, "modules.json") or ()}
    if "Pooling" not in modules:
        return None, False, None
    config = _saved_json(name, f"{modules['Pooling']['path']}/config.json") or {}
    modes = [config.get("pooling_mode")] + [
        key.split("_")[2] for key, on in config.items() if key.startswith("pooling_mode_") and on
    ]
    pooling = next(
        (_SAVED_POOLING[mode] for mode in map(str, modes) if mode in _SAVED_POOLING), None
    )
    longest = (_saved_json(name, "sentence_bert_config.json") or {}).get("max_seq_length")
    # A Dense module is not applied, and then neither is the normalising that follows it.
    return pooling, "Normalize" in modules and "Dense" not in modules, longest


def _saved_json(name: str, file: str) -> Any:
    from transformers.utils.hub import cached_file

    try:
        path = cached_file(name, file)
    except OSError:
        return None
    return json.loads(Path(path).read_text(encoding="utf-8")) if path else None
