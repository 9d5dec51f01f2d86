"""A pretrained model that only encodes: pooled at a layer, or as sentence-transformers has it."""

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
from .batching import in_batches
from .stream import text_reader
from .tokens import Tokenizing


class TextEncoder(CheckedNetwork):
    """A network that reads text through a tokenizer. `reader` holds its input embeddings."""

    encode_batch = 256

    def __init__(
        self, encode: Callable[[Inputs], Any], name: str, tokens: Tokenizing, reader: Any
    ) -> None:
        super().__init__(SimpleNamespace(encode=encode), name, self.encode_batch)
        self.tokens = tokens
        self._reader = reader

    def too_long(self, corpus: Corpus) -> list[int]:
        lengths = (len(self.tokens.ids(words)) for words in corpus.inputs)
        return [number for number, length in enumerate(lengths) if length > self.tokens.max_tokens]

    def notes(self, splits: Splits[Corpus]) -> list[str]:
        notes = [f"The {'states' if self.site else 'encodings'} are those of {self.name}."]
        ids = [n for words in splits.train.inputs for n in self.tokens.text_ids(" ".join(words))]
        share = ids.count(self.tokens.tokenizer.unk_token_id) / max(1, len(ids))
        if share >= 0.001:
            unknown = f"{percent(share)} of the training inputs' pieces"
            notes.append(f"Its tokenizer does not know {unknown}.")
        return notes

    def word_vectors(self, words: Sequence[str]) -> WordVectors | None:
        """Give each word the sum of the model's input embeddings of its pieces."""
        try:
            table = self._reader.get_input_embeddings().weight.detach().float().cpu()
        except (AttributeError, NotImplementedError):
            return None
        pieces = {word: self.tokens.text_ids(f" {word}") for word in words}
        return {word: table[ids].sum(dim=0).numpy() for word, ids in pieces.items() if ids}


def pooled_encoder(model: Any, tokenizer: Any, name: str, setup: Setup) -> TextEncoder:
    """Make an encoder that pools a layer's tokens. It takes `hidden_states`, so needs no blocks."""
    reader = text_reader(model)
    pooling = setup.pooling or "mean"
    tokens = Tokenizing(tokenizer, reader.config, setup.prompt)
    layer = layer_number(setup.site.layer, reader.config.num_hidden_layers, name)
    if pooling == "cls" and tokenizer.cls_token is None:
        raise RoleRulesError(f"{name} has no CLS token. Give --pooling mean or last.")

    def pooled(ids: Tensor, numbers: list[int]) -> Tensor:
        mask = torch.ones_like(ids)
        output = reader(input_ids=ids, attention_mask=mask, output_hidden_states=True)
        # Sentence vectors usually come after any final norm, which CLIP's `hidden_states` lack.
        states: Tensor = (*output.hidden_states[:-1], output.last_hidden_state)[layer]
        token = 0 if pooling == "cls" else -1
        return states.mean(dim=1) if pooling == "mean" else states[:, token].clone()

    def encode(inputs: Inputs) -> Tensor:
        return torch.stack(in_batches(pooled, [tokens.ids(w) for w in inputs], model.device))

    return TextEncoder(encode, f"{name} (layer {layer}, {pooling} pooling)", tokens, reader)


def sentence_encoder(model: Any, name: str, setup: Setup) -> CheckedNetwork:
    """Wrap a sentence model. It tokenizes for itself, as it may add a prompt or change the case."""
    reader = getattr(model[0], "auto_model", None)
    change = _change_layer_or_pooling(model, reader, name, setup)
    name = f"{name} ({change or 'as sentence-transformers gives them'})"
    before, _, after = (setup.prompt or INPUT_MARK).partition(INPUT_MARK)

    def vectors(inputs: Inputs) -> Any:
        texts = [before + " ".join(words) + after for words in inputs]
        return model.encode(texts, convert_to_tensor=True, show_progress_bar=False)

    if reader is None:
        return CheckedNetwork(SimpleNamespace(encode=vectors), name)
    tokens = Tokenizing(model.tokenizer, reader.config, setup.prompt)
    tokens.max_tokens = model.max_seq_length or tokens.max_tokens
    before, after = tokens.unframed

    def encode(inputs: Inputs) -> Tensor:
        """Encode the inputs that hold a special token's text, such as <s>, in a separate batch."""
        quoting = [tokens.quotes_marker(words) for words in inputs]
        if any(quoting) and tokens.markers.search(f"{before} {after}"):
            raise RoleRulesError(
                f"both --prompt and the input {' '.join(inputs[quoting.index(True)])!r} hold a "
                "special token, which sentence-transformers cannot tell apart"
            )
        by_number: dict[int, Tensor] = {}
        for as_text in set(quoting):  # The tokenizer's setting holds for a whole batch.
            tokens.tokenizer.split_special_tokens = as_text
            numbers = [n for n, quotes in enumerate(quoting) if quotes == as_text]
            by_number.update(zip(numbers, vectors([inputs[n] for n in numbers]), strict=True))
        return torch.stack([by_number[n] for n in range(len(inputs))])

    return TextEncoder(encode, name, tokens, reader)


def _change_layer_or_pooling(model: Any, reader: Any, name: str, setup: Setup) -> str | None:
    """Alter a sentence model in place as `setup` asks. Describe how, or give None if unaltered."""
    if setup.site.layer is None and setup.pooling is None:
        return None
    if reader is None or len(model) < 2 or not hasattr(model[1], "pooling_mode"):
        raise RoleRulesError(f"{name} is no Transformer with a pooling, so it has no others")
    depth = reader.config.num_hidden_layers
    saved_mode = model[1].pooling_mode
    layer = layer_number(setup.site.layer, depth, name)
    mode = "lasttoken" if setup.pooling == "last" else setup.pooling or saved_mode
    if (layer, mode) == (depth, saved_mode):
        return None

    # A sentence model is a list of modules: the Transformer, the pooling, then any projections.
    def take_layer(module: Any, arguments: Any, features: dict[str, Any]) -> None:
        features["token_embeddings"] = features["all_layer_embeddings"][layer]

    if layer < depth:
        reader.config.output_hidden_states = True
        model[0].register_forward_hook(take_layer)
    model[1] = type(model[1])(model[1].embedding_dimension, mode, model[1].include_prompt)
    model.truncate_dim = None
    while len(model) > 2:
        del model[-1]
    saved_name = saved_mode if isinstance(saved_mode, str) else " and ".join(saved_mode)
    return f"layer {layer}, {setup.pooling or saved_name} pooling"
