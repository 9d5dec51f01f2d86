"""A model of sentence-transformers. That library loads it and gives its vectors."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from ...data.corpus import Corpus
from ...data.splits import Splits
from ...data.text import pickle_refusal
from ...data.word_vectors import WordVectors
from ...support.errors import RoleRulesError
from ..checked import CheckedNetwork
from ..kind import HUB, NetworkRequest
from ..site import ALL, INPUT_MARK, Site, layer_number
from .models import load_model, loading
from .tokens import Tokenizing

_MODULES = "modules.json"
_POOLING_MODES = {"cls": "cls", "mean": "mean", "last": "lasttoken"}


def sentence_modules(name: str) -> list[dict[str, str]]:
    """The modules of a sentence-transformers model. A plain model has none."""
    with loading(name):
        from sentence_transformers.util import load_file_path

        path = load_file_path(name, _MODULES)
        return list(json.loads(Path(path).read_text(encoding="utf-8"))) if path else []


class SentenceModel(CheckedNetwork):
    """With another layer or pooling than its own, nothing is applied after the pooling."""

    encode_batch = 256

    def __init__(self, request: NetworkRequest, modules: list[dict[str, str]]) -> None:
        name, site = request.reference.removeprefix(HUB), request.site
        self._model = _load(name, modules, request)
        self._reader = getattr(self._model[0], "auto_model", None)
        self._tokens = None
        self._prompt = (site.prompt or INPUT_MARK).partition(INPUT_MARK)
        if self._reader is not None:
            self._tokens = Tokenizing(self._model.tokenizer, self._reader.config, site.prompt)
            self._tokens.longest = self._model.max_seq_length or self._tokens.longest
            self._prompt = self._tokens.unframed_prompt().partition(INPUT_MARK)
        how = self._read_at(site, name) or "as sentence-transformers gives them"
        super().__init__(SimpleNamespace(encode=self._vectors), f"{request.reference} ({how})")

    def word_vectors(self, words: Sequence[str]) -> WordVectors | None:
        return self._tokens.word_vectors(self._reader, words) if self._tokens else None

    def notes(self, splits: Splits[Corpus]) -> list[str]:
        more = self._tokens.notes(splits) if self._tokens else []
        return [f"The encodings are those of {self.name}.", *more]

    def too_long(self, corpus: Corpus) -> list[int]:
        return self._tokens.too_long(corpus) if self._tokens else []

    def _vectors(self, inputs: Sequence[Sequence[str]]) -> Any:
        """The library tokenizes the text, so the tokenizer is told how to read markers in it."""
        tokens, (before, _, after) = self._tokens, self._prompt
        quoting = [bool(tokens and tokens.quotes_marker(words)) for words in inputs]
        found: dict[int, torch.Tensor] = {}
        for is_text in set(quoting):
            rows = [row for row, flag in enumerate(quoting) if flag == is_text]
            texts = [before + " ".join(inputs[row]) + after for row in rows]
            if tokens:
                if is_text and tokens.markers.search(f"{before} {after}"):
                    raise RoleRulesError(
                        f"both --prompt and the input {' '.join(inputs[rows[0]])!r} hold a special "
                        "token, which sentence-transformers cannot tell apart"
                    )
                tokens.tokenizer.split_special_tokens = is_text
            vectors = self._model.encode(texts, convert_to_tensor=True, show_progress_bar=False)
            found.update(zip(rows, vectors, strict=True))
        return torch.stack([found[row] for row in range(len(inputs))])

    def _read_at(self, site: Site, name: str) -> str | None:
        """Cut the model down to this site, and describe that. None leaves it whole."""
        if site.layer is None and site.pooling is None:
            return None
        model = self._model
        if self._reader is None or len(model) < 2 or not hasattr(model[1], "pooling_mode"):
            raise RoleRulesError(f"{name} is no Transformer with a pooling, so it has no others")
        assert site.layer != ALL
        layers, own = self._reader.config.num_hidden_layers, model[1].pooling_mode
        layer = layer_number(site.layer, layers, name)
        mode = _POOLING_MODES[site.pooling] if site.pooling else own
        if (layer, mode) == (layers, own):
            return None

        def take_layer(module: Any, arguments: Any, features: dict[str, Any]) -> None:
            features["token_embeddings"] = features["all_layer_embeddings"][layer]

        if layer < layers:
            self._reader.config.output_hidden_states = True
            model[0].register_forward_hook(take_layer)
        model[1] = type(model[1])(model[1].embedding_dimension, mode, model[1].include_prompt)
        model.truncate_dim = None
        while len(model) > 2:
            del model[-1]
        return str(
            Site(layer, site.pooling or (own if isinstance(own, str) else " and ".join(own)))
        )


def _load(name: str, modules: list[dict[str, str]], request: NetworkRequest) -> Any:
    if modules[0]["type"].endswith(".Transformer") and not modules[0]["path"]:
        load_model(replace(request, device="cpu"), with_head=False)  # It refuses random weights.
    with loading(name):
        from sentence_transformers import SentenceTransformer
        from sentence_transformers.util import load_file_path

        for folder in (module["path"] for module in modules if module["path"]):
            if not load_file_path(name, f"{folder}/model.safetensors") and load_file_path(
                name, pickled := f"{folder}/pytorch_model.bin"
            ):
                raise pickle_refusal(f"{name}/{pickled}")
        weights = {"use_safetensors": True, "dtype": getattr(torch, request.site.precision)}
        return SentenceTransformer(
            name, device=request.device, trust_remote_code=False, model_kwargs=weights
        ).eval()
