"""What a model does after the site: it writes tokens, or picks a label."""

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

_CACHED_ANSWERS = 2**16  # Caching their spellings saves tokenizing and scoring them again.
_USUAL_TOKENS = 20  # An encoder-decoder may write the next multiple of this above what is wanted.
MASKED = "ForMaskedLM"  # The ending of such a model's class.


def cache_options(model: Any) -> tuple[str, dict[str, Tensor]]:
    """Name a model's argument for its cache, and give those that ask for its last logits alone."""
    takes = inspect.signature(model.forward).parameters
    # Ask for the last logits by index: with a count, some models cut the stream that hooks see.
    last_only = {"logits_to_keep": torch.tensor([-1])} if "logits_to_keep" in takes else {}
    return "cache" if "cache" in takes else "past_key_values", last_only


class Classifier:
    """Reads a model's output as its likeliest label. The other readouts extend this one."""

    auto_class = "AutoModelForSequenceClassification"
    rereads_input = False  # Whether later output tokens attend to the input below the site.

    def __init__(self, model: Any, tokens: Tokenizing) -> None:
        self.model = model
        self.device = input_device(model)
        config = model.config.get_text_config()
        if config.pad_token_id is None:
            config.pad_token_id = -1  # Without one, a decoder refuses batches, padded or not.

    def ids(self, words: Words, output: Words) -> Ids:
        """Give the tokens of an input's output. Here, that is its label's number, if it has one."""
        labels = self.model.config.id2label.items()
        return tuple(int(number) for number, name in labels if as_words(name) == output)[:1]

    def steps(self, words: Words, wanted: Words, so_far: Words | None = None) -> int:
        """Count the tokens to write for an input, given its correct output and a first try."""
        return 1

    def logits(self, ids: Tensor, written: Tensor) -> Tensor:
        """Give [texts, choices], after prompts [texts, tokens] and `written` [texts, steps]."""
        logits: Tensor = self.model(input_ids=ids, attention_mask=torch.ones_like(ids)).logits
        return logits

    def first_logits(self, texts: Sequence[Ids]) -> Tensor:
        """Give the logits [texts, choices] before anything is written. Each text is run alone."""
        rows = [torch.tensor([ids], device=self.device) for ids in texts]
        return torch.cat([self.logits(ids, ids[:, :0]) for ids in rows]).float()

    def outputs(self, ids: Tensor, steps: int) -> list[Words]:
        """Give the output of each prompt [texts, tokens], in at most `steps` tokens."""
        best = self.logits(ids, ids[:, :0]).argmax(dim=1).tolist()
        return [as_words(self.model.config.id2label[number]) for number in best]


class LanguageModel(Classifier):
    """Has a causal model write as many tokens as the correct output has, since it never stops."""

    auto_class = "AutoModelForCausalLM"
    rereads_input = True

    def __init__(self, model: Any, tokens: Tokenizing) -> None:
        self.model = model
        self.device = input_device(model)
        self._tokens = tokens
        self._spellings = lru_cache(_CACHED_ANSWERS)(tokens.spellings)
        self._likeliest_spelling = lru_cache(_CACHED_ANSWERS)(self._find_likeliest_spelling)
        ends = model.generation_config.eos_token_id
        self._ends = torch.tensor(() if ends is None else ends, device=self.device).flatten()
        self.cache_name, self.last_only = cache_options(model)

    def ids(self, words: Words, output: Words) -> Ids:
        return self._likeliest_spelling(words, output)

    @torch.no_grad()
    def _find_likeliest_spelling(self, words: Words, output: Words) -> Ids:
        """Give the spelling of an answer that the unpatched model finds likeliest."""
        spellings = self._spellings(words, output)
        if len(spellings) == 1:
            return spellings[0]
        prompt = torch.tensor([self._tokens.ids(words)], device=self.device)

        def log_probabilities(written: Ids) -> Tensor:
            return self.logits(prompt, prompt.new_tensor([written])).float().log_softmax(1)[0]

        first_step = log_probabilities(())
        best = spellings[0]
        best_score = -math.inf
        for ids in sorted(filter(None, spellings), key=lambda ids: -float(first_step[ids[0]])):
            score = float(first_step[ids[0]])
            for done in range(1, len(ids)):
                if score > best_score:  # Further tokens can only lower it.
                    score += float(log_probabilities(ids[:done])[ids[done]])
            if score > best_score:
                best = ids
                best_score = score
        return best

    def steps(self, words: Words, wanted: Words, so_far: Words | None = None) -> int:
        """Count the tokens of the shortest spelling, or of a longer one that `so_far` starts."""
        shortest, *longer = sorted(self._spellings(words, wanted), key=len)
        if so_far not in (None, wanted):
            for ids in longer:
                if self._words(ids[: len(shortest)]) == so_far:
                    return len(ids)
        return max(1, len(shortest))

    def _words(self, ids: Sequence[int]) -> Words:
        return as_words(self._tokens.tokenizer.decode(list(ids), skip_special_tokens=True))

    def logits(self, ids: Tensor, written: Tensor) -> Tensor:
        logits: Tensor = self._start(ids, written, use_cache=False).logits[:, -1]
        return logits

    def outputs(self, ids: Tensor, steps: int) -> list[Words]:
        """Write greedily. `generate` would add any sampling or penalties saved with the model."""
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
        """Run the model on the prompts and what is written so far, and give its whole result."""
        whole = torch.cat([ids, written], dim=1)
        mask = torch.ones_like(whole)
        return self.model(whole, attention_mask=mask, use_cache=use_cache, **self.last_only)

    def _go_on(self, state: Any, token: Tensor) -> Any:
        """Run the model on one more token [texts, 1], with the cache of its last result."""
        if self.cache_name not in state:
            raise RoleRulesError(f"a {type(self.model).__name__} can write only one token here")
        return self.model(token, use_cache=True, **{self.cache_name: state[self.cache_name]})


class Translator(LanguageModel):
    """Has an encoder-decoder write until its end token."""

    auto_class = "AutoModelForSeq2SeqLM"
    rereads_input = False

    def ids(self, words: Words, output: Words) -> Ids:
        return tuple(self._tokens.tokenizer(text_target=" ".join(output))["input_ids"])

    def steps(self, words: Words, wanted: Words, so_far: Words | None = None) -> int:
        return _USUAL_TOKENS * (1 + len(self.ids(words, wanted)) // _USUAL_TOKENS)

    def _start(self, ids: Tensor, written: Tensor, *, use_cache: bool) -> Any:
        opening = ids.new_full((len(ids), 1), self.model.generation_config.decoder_start_token_id)
        so_far = torch.cat([opening, written], dim=1)
        mask = torch.ones_like(ids)
        return self.model(ids, attention_mask=mask, decoder_input_ids=so_far, use_cache=use_cache)

    def _go_on(self, state: Any, token: Tensor) -> Any:
        return self.model(
            encoder_outputs=(state.encoder_last_hidden_state,),
            decoder_input_ids=token,
            use_cache=True,
            **{self.cache_name: state[self.cache_name]},
        )


def readout_of(architecture: str, config: Any) -> type[Classifier] | None:
    """Choose a readout by the name of a model's class. None if it neither writes nor classifies."""
    writers = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration", "MTModel")
    if architecture.endswith(writers):
        return Translator if config.is_encoder_decoder else LanguageModel
    return Classifier if architecture.endswith("ForSequenceClassification") else None
