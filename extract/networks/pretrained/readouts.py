"""What a model does after the site: it writes tokens, or picks a label."""

from __future__ import annotations

import inspect
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from ...data.corpus import Words, as_words
from ...support.errors import RoleRulesError
from .stream import input_device
from .tokens import Ids, Tokenizing

_REMEMBERED = 2**16  # Answers whose spellings are kept.
_USUAL_TOKENS = 20  # The most that an encoder-decoder writes, unless a correct output is longer.


class Classifier:
    """The output is the name of the likeliest label. The other readouts extend this one."""

    auto_class = "AutoModelForSequenceClassification"
    rereads_input = False  # Whether a token after the first looks at the input below the site.

    def __init__(self, model: Any, tokens: Tokenizing) -> None:
        self.model = model
        if (config := model.config.get_text_config()).pad_token_id is None:
            config.pad_token_id = -1  # Without one, a decoder refuses batches, padded or not.

    def ids(self, words: Words, output: Words) -> Ids:
        """The tokens of an input's output."""
        labels = self.model.config.id2label.items()
        return tuple(int(number) for number, name in labels if as_words(name) == output)[:1]

    def steps(self, words: Words, wanted: Words, so_far: Words | None = None) -> int:
        """How many tokens to write for an input with this correct output, or after `so_far`."""
        return 1

    def logits(self, ids: Tensor, written: Tensor) -> Tensor:
        """[texts, choices], for prompts [texts, tokens] and what is `written` [texts, steps]."""
        found: Tensor = self.model(input_ids=ids, attention_mask=torch.ones_like(ids)).logits
        return found

    def outputs(self, ids: Tensor, steps: int) -> list[Words]:
        best = self.logits(ids, ids[:, :0]).argmax(dim=1).tolist()
        return [as_words(self.model.config.id2label[number]) for number in best]


class LanguageModel(Classifier):
    """It never stops by itself, so it writes as many tokens as the correct output has, or one."""

    auto_class, rereads_input = "AutoModelForCausalLM", True

    def __init__(self, model: Any, tokens: Tokenizing) -> None:
        self.model, self.tokenizer = model, tokens.tokenizer
        self._tokens, self._spellings = tokens, lru_cache(_REMEMBERED)(tokens.spellings)
        self._likelier = lru_cache(_REMEMBERED)(self._likeliest)
        ends = model.generation_config.eos_token_id
        self.device = input_device(model)
        self._ends = torch.tensor(() if ends is None else ends, device=self.device).flatten()
        takes = inspect.signature(model.forward).parameters
        # Given a count in place of an index, some models also cut the stream that hooks see.
        self.last_only = {"logits_to_keep": torch.tensor([-1])} if "logits_to_keep" in takes else {}
        self.cache_name = "cache" if "cache" in takes else "past_key_values"  # Releases differ.

    def ids(self, words: Words, output: Words) -> Ids:
        return self._likelier(words, output)

    @torch.no_grad()
    def _likeliest(self, words: Words, output: Words) -> Ids:
        """Of an answer's spellings, the one that the unpatched model finds likeliest."""
        spellings = self._spellings(words, output)
        if len(spellings) == 1:
            return spellings[0]
        prompt = torch.tensor([self._tokens.ids(words)], device=self.device)

        def chances(written: Ids) -> Tensor:
            return self.logits(prompt, prompt.new_tensor([written])).float().log_softmax(1)[0]

        first, best, most = chances(()), spellings[0], -math.inf
        for ids in sorted(filter(None, spellings), key=lambda ids: -float(first[ids[0]])):
            chance = float(first[ids[0]])
            for done in range(1, len(ids)):
                if chance > most:  # Further tokens can only lower it.
                    chance += float(chances(ids[:done])[ids[done]])
            if chance > most:
                best, most = ids, chance
        return best

    def steps(self, words: Words, wanted: Words, so_far: Words | None = None) -> int:
        """As many as its shortest spelling has, unless `so_far` is the start of a longer one."""
        shortest, *longer = sorted(self._spellings(words, wanted), key=len)
        for ids in longer if so_far not in (None, wanted) else ():
            if self._words(ids[: len(shortest)]) == so_far:
                return len(ids)
        return max(1, len(shortest))

    def _words(self, ids: Sequence[int]) -> Words:
        return as_words(self.tokenizer.decode(list(ids), skip_special_tokens=True))

    def logits(self, ids: Tensor, written: Tensor) -> Tensor:
        found: Tensor = self._start(ids, written, use_cache=False).logits[:, -1]
        return found

    def outputs(self, ids: Tensor, steps: int) -> list[Words]:
        """Greedily. `generate` would add any sampling or penalties that it was saved with."""
        written = ids[:, :0]
        state = self._start(ids, written, use_cache=steps > 1)
        while True:
            written = torch.cat([written, state.logits[:, -1:].argmax(dim=2)], dim=1)
            has_ended = torch.isin(written, self._ends).cumsum(dim=1) > 0
            if written.shape[1] == steps or has_ended[:, -1].all():
                break
            state = self._go_on(state, written[:, -1:])
        return [self._words(w[~end].tolist()) for w, end in zip(written, has_ended, strict=True)]

    def _start(self, ids: Tensor, written: Tensor, *, use_cache: bool) -> Any:
        whole = torch.cat([ids, written], dim=1)
        mask = torch.ones_like(whole)
        return self.model(whole, attention_mask=mask, use_cache=use_cache, **self.last_only)

    def _go_on(self, state: Any, token: Tensor) -> Any:
        if self.cache_name not in state:
            raise RoleRulesError(f"a {type(self.model).__name__} can write only one token here")
        return self.model(token, use_cache=True, **{self.cache_name: state[self.cache_name]})


class Translator(LanguageModel):
    """An encoder-decoder, which writes until its end token."""

    auto_class, rereads_input = "AutoModelForSeq2SeqLM", False

    def ids(self, words: Words, output: Words) -> Ids:
        return tuple(self.tokenizer(text_target=" ".join(output))["input_ids"])

    def steps(self, words: Words, wanted: Words, so_far: Words | None = None) -> int:
        return _USUAL_TOKENS * (1 + len(self.ids(words, wanted)) // _USUAL_TOKENS)

    def _start(self, ids: Tensor, written: Tensor, *, use_cache: bool) -> Any:
        opening = ids.new_full((len(ids), 1), self.model.generation_config.decoder_start_token_id)
        so_far, mask = torch.cat([opening, written], dim=1), torch.ones_like(ids)
        return self.model(ids, attention_mask=mask, decoder_input_ids=so_far, use_cache=use_cache)

    def _go_on(self, state: Any, token: Tensor) -> Any:
        return self.model(
            encoder_outputs=(state.encoder_last_hidden_state,),
            decoder_input_ids=token,
            use_cache=True,
            **{self.cache_name: state[self.cache_name]},
        )


def readout_of(architecture: str, config: Any) -> type[Classifier] | None:
    """From the name of a model's class. None if it neither writes nor classifies."""
    writers = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration", "MTModel")
    if architecture.endswith(writers):
        return Translator if config.is_encoder_decoder else LanguageModel
    return Classifier if architecture.endswith("ForSequenceClassification") else None
