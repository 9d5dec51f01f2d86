"""What a model does after the site: it writes tokens, or picks a label."""

from __future__ import annotations

import inspect
from itertools import takewhile
from operator import eq
from typing import Any

import torch
from torch import Tensor

from ...corpus.corpus import Words, as_words
from ...support.errors import RoleRulesError
from .tokens import Ids, Tokenizing

_USUAL_TOKENS = 20  # The most that an encoder-decoder writes, unless a correct output is longer.


class Classifier:
    """The output is the name of the likeliest label. Other heads differ from this one."""

    rereads_input = False  # Whether a token after the first looks at the input below the site.

    def __init__(self, model: Any, tokens: Tokenizing) -> None:
        self.model, self.tokenizer = model, tokens.tokenizer
        if self.model.config.get_text_config().pad_token_id is None:
            # Without one, a decoder's classifier refuses batches, though none is padded.
            self.model.config.get_text_config().pad_token_id = -1

    def ids(self, output: Words) -> Ids:
        labels = self.model.config.id2label.items()
        return tuple(int(number) for number, name in labels if as_words(name) == output)[:1]

    def steps(self, wanted: Words | None) -> int:
        """How many tokens to write for an input with this correct output."""
        return 1

    def logits(self, ids: Tensor, written: Tensor) -> Tensor:
        """[rows, choices], for the step after the tokens that are `written`."""
        found: Tensor = self.model(input_ids=ids, attention_mask=torch.ones_like(ids)).logits
        return found

    def outputs(self, ids: Tensor, steps: int) -> list[Words]:
        best = self.logits(ids, ids[:, :0]).argmax(dim=1).tolist()
        return [as_words(self.model.config.id2label[number]) for number in best]

    def fork(self, first: Words, second: Words) -> tuple[Ids, int, int]:
        """The tokens that two outputs start with, and each one's next: -1 if it has none."""
        one, other = self.ids(first), self.ids(second)
        shared = len(list(takewhile(bool, map(eq, one, other))))
        return one[:shared], (*one[shared:], -1)[0], (*other[shared:], -1)[0]


class LanguageModel(Classifier):
    """It never stops by itself, so it writes as many tokens as the correct output has, or one."""

    rereads_input = True

    def __init__(self, model: Any, tokens: Tokenizing) -> None:
        self.model, self.tokenizer = model, tokens.tokenizer
        self._joint = "" if tokens.after[-1:].isspace() else " "
        ends = model.generation_config.eos_token_id
        self._ends = torch.tensor(() if ends is None else ends, device=model.device).flatten()
        takes = inspect.signature(model.forward).parameters
        self._last_only = {"logits_to_keep": 1} if "logits_to_keep" in takes else {}
        self._cache = (
            "cache" if "cache" in takes else "past_key_values"
        )  # Its name in older releases.

    def ids(self, output: Words) -> Ids:
        text = self._joint + " ".join(output) if output else ""
        return tuple(self.tokenizer(text, add_special_tokens=False)["input_ids"])

    def steps(self, wanted: Words | None) -> int:
        return max(1, len(self.ids(wanted or ())))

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
        rows = (row[~ended].tolist() for row, ended in zip(written, has_ended, strict=True))
        return [as_words(self.tokenizer.decode(row, skip_special_tokens=True)) for row in rows]

    def _start(self, ids: Tensor, written: Tensor, *, use_cache: bool) -> Any:
        whole = torch.cat([ids, written], dim=1)
        mask = torch.ones_like(whole)
        return self.model(whole, attention_mask=mask, use_cache=use_cache, **self._last_only)

    def _go_on(self, state: Any, token: Tensor) -> Any:
        if self._cache not in state:
            raise RoleRulesError(f"a {type(self.model).__name__} can write only one token here")
        return self.model(token, use_cache=True, **{self._cache: state[self._cache]})


class Translator(LanguageModel):
    """An encoder-decoder, which writes until its end token."""

    rereads_input = False

    def ids(self, output: Words) -> Ids:
        return tuple(self.tokenizer(text_target=" ".join(output))["input_ids"])

    def steps(self, wanted: Words | None) -> int:
        return _USUAL_TOKENS * (1 + len(self.ids(wanted or ())) // _USUAL_TOKENS)

    def _start(self, ids: Tensor, written: Tensor, *, use_cache: bool) -> Any:
        opening = ids.new_full((len(ids), 1), self.model.generation_config.decoder_start_token_id)
        so_far, mask = torch.cat([opening, written], dim=1), torch.ones_like(ids)
        return self.model(ids, attention_mask=mask, decoder_input_ids=so_far, use_cache=use_cache)

    def _go_on(self, state: Any, token: Tensor) -> Any:
        return self.model(
            encoder_outputs=(state.encoder_last_hidden_state,),
            decoder_input_ids=token,
            use_cache=True,
            **{self._cache: state[self._cache]},
        )


HEADS = {"SequenceClassification": Classifier, "CausalLM": LanguageModel, "Seq2SeqLM": Translator}
