"""A model whose residual stream is read at a site and written there again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from ...data.corpus import Corpus, Words
from ...data.hosts import Hosting
from ...data.splits import Splits
from ...data.word_vectors import WordVectors
from ...support.arrays import Floats
from ...support.errors import RoleRulesError
from ..checked import CheckedNetwork
from ..kind import NetworkRequest
from ..site import ALL, layer_number
from .heads import HEADS, fork
from .models import load_model, text_reader
from .stream import Stream
from .tokens import Ids, Tokenizing, unpadded_batches

_PLACES = {ALL: slice(None), "last": slice(-1, None), "first": slice(1)}
_KEPT_BYTES = 2**28  # Of streams, for inputs that are met again.

T = TypeVar("T")


class PatchedModel(CheckedNetwork):
    """It goes on from the original input. With every layer, a state joins their vectors."""

    encode_batch = 128

    def __init__(self, request: NetworkRequest) -> None:
        tokenizer, model, head = load_model(request, with_head=True)
        site, self._device = request.site, request.device
        self._reader = text_reader(model)
        self._tokens = Tokenizing(tokenizer, self._reader.config, site.prompt)
        self._stream = Stream(model, self._reader, site.blocks)
        self._head = HEADS[head](model, self._tokens) if head else None
        self.depth = depth = len(self._stream.blocks)
        layer = ALL if site.layer == ALL else layer_number(site.layer, depth, request.reference)
        self._layers = list(range(depth + 1)) if layer == ALL else [int(layer)]
        self._places, self._kept = _PLACES[site.at or ALL], dict[Ids, Tensor]()
        self._can_skip = layer != ALL
        self.site = str(replace(site, layer=layer))
        name = f"{request.reference} ({self.site})"
        super().__init__(SimpleNamespace(encode=self._states), name, self.encode_batch)
        self.layers = len(self._layers)
        self.resumes = self.can_decode = self.has_logits = self._head is not None
        if site.at == ALL:
            self.hosting = Hosting(causal=head == "CausalLM", measure=self._tokens.layout)

    def word_vectors(self, words: Sequence[str]) -> WordVectors | None:
        return self._tokens.word_vectors(self._reader, words)

    def too_long(self, corpus: Corpus) -> list[int]:
        return self._tokens.too_long(corpus)

    def notes(self, splits: Splits[Corpus]) -> list[str]:
        notes = [f"The states are those of {self.name}.", *self._tokens.notes(splits)]
        if self._head is None:
            return [*notes, "It was saved with no head that writes or classifies."]
        if not self._head.rereads_input:
            return notes
        if not self._tokens.after[-1:].isspace():
            notes.append(
                "Words cannot show whether a space comes before an answer. Either spelling counts "
                "as correct, and logits are those of the one that the model finds likelier."
            )
        steps = map(self._head.steps, splits.train.inputs, splits.train.outputs or ())
        if self.layers == 1 and any(count > 1 for count in steps):
            notes.append(
                "Some outputs have several tokens. All but the first can read the input below the "
                "site, which --layer all prevents."
            )
        return notes

    def logits(
        self,
        states: Floats,
        inputs: Sequence[Words],
        rivals: Sequence[tuple[Words, Words]],
        asked: Sequence[tuple[Words, Words]] | None = None,
    ) -> tuple[Floats, Floats]:
        head = self._head
        assert head is not None
        answered = zip(asked or zip(inputs, inputs, strict=True), rivals, strict=True)
        forks = [fork(*map(head.ids, words, outputs)) for words, outputs in answered]
        found: list[Tensor] = []
        for rows, native in self._paid_batches(states, inputs):
            written = [shared for shared, _, _ in forks[rows]]

            def after(ids: Tensor, some: list[int], written: list[Ids] = written) -> Tensor:
                return head.logits(ids, ids.new_tensor([written[row] for row in some]))

            found += self._patched(native, inputs[rows], [len(w) + 1 for w in written], after)
        chances = torch.stack(found).float().log_softmax(dim=1).cpu().numpy()
        old, new = np.array([fork[1:] for fork in forks]).T
        each = np.arange(len(forks))
        return chances, np.where((old < 0) | (new < 0), 0, chances[each, new] - chances[each, old])

    def _outputs(self, states: Any, inputs: list[list[str]], wanted: Any) -> list[Words]:
        head = self._head
        assert head is not None
        asked = [(tuple(words), want or ()) for words, want in zip_longest(inputs, wanted or ())]

        def written(steps: dict[int, int]) -> dict[int, Words]:
            some, counts = [inputs[row] for row in steps], list(steps.values())
            found = self._patched(
                [states[row] for row in steps],
                some,
                counts,
                lambda ids, rows: head.outputs(ids, counts[rows[0]]),
            )
            return dict(zip(steps, found, strict=True))

        least = {row: head.steps(*pair) for row, pair in enumerate(asked)}
        found = written(least)
        needed = {row: head.steps(*asked[row], output) for row, output in found.items()}
        return [*(found | written({n: s for n, s in needed.items() if s > least[n]})).values()]

    @torch.no_grad()
    def _check_outputs(self, states: Floats, inputs: Sequence[Words]) -> None:
        """Writing the recorded states back must change nothing."""
        head, ids = self._head, [self._tokens.ids(words) for words in inputs]
        assert head is not None

        def first_logits(some: Tensor, rows: list[int]) -> Tensor:
            return head.logits(some, some[:, :0]).float()

        def patched(given: Floats) -> Tensor:
            self.budget.charge(len(inputs))
            native = self._by_input(self._native(given), inputs)
            return torch.stack(self._patched(native, inputs, [1] * len(ids), first_logits))

        plain = torch.cat([first_logits(self._tensor([row]), []) for row in ids])
        allowed = (0.05 if self.is_half else 1e-3) * float(plain.abs().max())
        for can_skip in dict.fromkeys([self._can_skip, False]):
            self._can_skip = can_skip
            with suppress(TypeError, ValueError, IndexError) if can_skip else nullcontext():
                if (gap := float((patched(states) - plain).abs().max())) <= allowed:
                    return
        raise RoleRulesError(
            f"{self.name}: writing its own states back changes its logits by {gap:.2g}, so this is "
            "not its residual stream. Name its blocks with --blocks, or wrap it as FILE.py:FACTORY."
        )

    def _tensor(self, rows: Sequence[Ids]) -> Tensor:
        return torch.tensor(rows, device=self._device)

    def _states(self, inputs: Sequence[Sequence[str]]) -> list[Tensor] | Tensor:
        found = [s[self._places] for s in self._streams([*map(self._tokens.ids, inputs)])]
        return found if self.hosting else torch.cat(found)

    def _streams(self, ids: Sequence[Ids]) -> list[Tensor]:
        """For each input, [tokens, layers × width]."""
        found = {row: self._kept.pop(row) for row in ids if row in self._kept}
        new = [row for row in dict.fromkeys(ids) if row not in found]
        for numbers in unpadded_batches(new):
            rows = [new[number] for number in numbers]
            joined = torch.cat(self._stream.read(self._tensor(rows), self._layers), dim=2)
            found.update(zip(rows, map(torch.clone, joined), strict=True))
        self._kept.update(found)
        excess = sum(stream.nbytes for stream in self._kept.values()) - _KEPT_BYTES
        while excess > 0:
            excess -= self._kept.pop(next(iter(self._kept))).nbytes
        return [found[row] for row in ids]

    @torch.no_grad()
    def _patched(
        self,
        states: Any,
        inputs: Sequence[Sequence[str]],
        steps: Sequence[int],
        work: Callable[[Tensor, list[int]], Iterable[T]],
    ) -> list[T]:
        """Do `work` on batches of the inputs' tokens, with the states in place."""
        assert self._head is not None
        ids, found = [self._tokens.ids(words) for words in inputs], dict[int, T]()
        for rows in unpadded_batches(ids, steps):
            given, some = torch.stack([states[row] for row in rows]), [ids[row] for row in rows]
            given = given if self.hosting else given[:, None]
            places, skipped = slice(*self._places.indices(len(some[0]))), 0
            if self._can_skip and not (self._head.rereads_input and steps[rows[0]] > 1):
                skipped = self._layers[0]
                if not self.hosting:  # The other tokens keep the states that they would have had.
                    whole = torch.stack(self._streams(some))
                    given, places = _written(given, places, whole), slice(len(some[0]))
            parts = zip(self._layers, given.chunk(self.layers, dim=2), strict=True)
            writers = {layer: partial(_written, part, places) for layer, part in parts}
            with self._stream.skipping(skipped), self._stream.visiting(writers):
                found.update(zip(rows, work(self._tensor(some), rows), strict=True))
        return [found[row] for row in range(len(ids))]


def _written(states: Tensor, places: slice, stream: Tensor) -> Tensor:
    patched = stream.clone()
    patched[:, places] = states
    return patched
