"""A pretrained model that only encodes: pooled at a layer, or as sentence-transformers has it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from ...data.corpus import Corpus
from ...data.splits import Splits
from ...data.word_vectors import WordVectors
from ...support.errors import RoleRulesError
from ...support.wording import percent
from ..checked import CheckedNetwork, Inputs
from ..site import INPUT_MARK, Setup, layer_number
from .stream import text_reader
from .tokens import Tokenizing, in_batches


class TextEncoder(CheckedNetwork):
    """A network that reads text through a tokenizer. `reader` holds its input embeddings."""

    encode_batch = 256

    def __init__(
        self, encode: Callable[[Inputs], Any], name: str, tokens: Tokenizing, reader: Any
    ) -> None:
        super().__init__(SimpleNamespace(encode=encode), name, self.encode_batch)
        self.tokens, self._reader = tokens, reader

    def too_long(self, corpus: Corpus) -> list[int]:
        lengths = (len(self.tokens.ids(words)) for words in corpus.inputs)
        return [number for number, length in enumerate(lengths) if length > self.tokens.longest]

    def notes(self, splits: Splits[Corpus]) -> list[str]:
        notes = [f"The {'states' if self.site else 'encodings'} are those of {self.name}."]
        ids = [n for words in splits.train.inputs for n in self.tokens.text_ids(" ".join(words))]
        if (share := ids.count(self.tokens.tokenizer.unk_token_id) / max(1, len(ids))) >= 0.001:
            unknown = f"{percent(share)} of the training inputs' pieces"
            notes.append(f"Its tokenizer does not know {unknown}.")
        return notes

    def word_vectors(self, words: Sequence[str]) -> WordVectors | None:
        """The sum of the model's input embeddings of each word's pieces."""
        try:
            table = self._reader.get_input_embeddings().weight.detach().float().cpu()
        except (AttributeError, NotImplementedError):
            return None
        found = ((word, self.tokens.text_ids(f" {word}")) for word in words)
        return {word: table[ids].sum(dim=0).numpy() for word, ids in found if ids}


def pooled_encoder(model: Any, tokenizer: Any, name: str, setup: Setup) -> TextEncoder:
    """Nothing is written back, so it takes the model's own record of a layer, and needs no blocks.

    As is usual for sentence vectors, the last layer comes after any final norm.
    """
    reader, pooling = text_reader(model), setup.pooling or "mean"
    tokens = Tokenizing(tokenizer, reader.config, setup.prompt)
    layer = layer_number(setup.site.layer, reader.config.num_hidden_layers, name)
    if pooling == "cls" and tokenizer.cls_token is None:
        raise RoleRulesError(f"{name} has no CLS token. Give --pooling mean or last.")

    def pooled(ids: Tensor, numbers: list[int]) -> Tensor:
        mask = torch.ones_like(ids)
        found = reader(input_ids=ids, attention_mask=mask, output_hidden_states=True)
        # In some models, such as CLIP, the last of `hidden_states` lacks the final norm.
        states: Tensor = (*found.hidden_states[:-1], found.last_hidden_state)[layer]
        place = 0 if pooling == "cls" else -1
        return states.mean(dim=1) if pooling == "mean" else states[:, place].clone()

    def encode(inputs: Inputs) -> Tensor:
        return torch.stack(in_batches(pooled, [*map(tokens.ids, inputs)], model.device))

    return TextEncoder(encode, f"{name} (layer {layer}, {pooling} pooling)", tokens, reader)


def sentence_encoder(model: Any, name: str, setup: Setup) -> CheckedNetwork:
    """The library tokenizes the text itself, since a model may add a prompt or change the case."""
    reader = getattr(model[0], "auto_model", None)
    name = f"{name} ({_cut(model, reader, name, setup) or 'as sentence-transformers gives them'})"
    before, _, after = (setup.prompt or INPUT_MARK).partition(INPUT_MARK)

    def vectors(inputs: Inputs) -> Any:
        texts = [before + " ".join(words) + after for words in inputs]
        return model.encode(texts, convert_to_tensor=True, show_progress_bar=False)

    if reader is None:
        return CheckedNetwork(SimpleNamespace(encode=vectors), name)
    tokens = Tokenizing(model.tokenizer, reader.config, setup.prompt)
    tokens.longest = model.max_seq_length or tokens.longest
    before, after = tokens.unframed

    def encode(inputs: Inputs) -> Tensor:
        """A tokenizer reads either all of a batch's markers as text, or none."""
        quoting, found = [*map(tokens.quotes_marker, inputs)], dict[int, Tensor]()
        if any(quoting) and tokens.markers.search(f"{before} {after}"):
            raise RoleRulesError(
                f"both --prompt and the input {' '.join(inputs[quoting.index(True)])!r} hold a "
                "special token, which sentence-transformers cannot tell apart"
            )
        for as_text in set(quoting):
            tokens.tokenizer.split_special_tokens = as_text
            some = [number for number, flag in enumerate(quoting) if flag == as_text]
            found.update(zip(some, vectors([inputs[number] for number in some]), strict=True))
        return torch.stack([found[number] for number in range(len(inputs))])

    return TextEncoder(encode, name, tokens, reader)


def _cut(model: Any, reader: Any, name: str, setup: Setup) -> str | None:
    """End a sentence model at another layer or pooling, and describe that. None leaves it whole."""
    if setup.site.layer is None and setup.pooling is None:
        return None
    if reader is None or len(model) < 2 or not hasattr(model[1], "pooling_mode"):
        raise RoleRulesError(f"{name} is no Transformer with a pooling, so it has no others")
    depth, own = reader.config.num_hidden_layers, model[1].pooling_mode
    layer = layer_number(setup.site.layer, depth, name)
    mode = "lasttoken" if setup.pooling == "last" else setup.pooling or own
    if (layer, mode) == (depth, own):
        return None

    def take_layer(module: Any, arguments: Any, features: dict[str, Any]) -> None:
        features["token_embeddings"] = features["all_layer_embeddings"][layer]

    if layer < depth:
        reader.config.output_hidden_states = True
        model[0].register_forward_hook(take_layer)
    model[1] = type(model[1])(model[1].embedding_dimension, mode, model[1].include_prompt)
    model.truncate_dim = None
    while len(model) > 2:
        del model[-1]
    pooling = setup.pooling or (own if isinstance(own, str) else " and ".join(own))
    return f"layer {layer}, {pooling} pooling"
