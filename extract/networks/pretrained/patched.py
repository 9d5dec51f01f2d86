"""A pretrained model as a network whose states are read at a site, and written there again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from itertools import zip_longest
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from ...data.corpus import Corpus, Words
from ...data.hosts import Hosting
from ...data.splits import Splits
from ...support.arrays import Floats, shared_start
from ...support.errors import RoleRulesError
from ..checked import Inputs
from ..site import ALL, Setup, Site, layer_number
from .encoders import TextEncoder
from .readouts import LanguageModel, readout_of
from .stream import Stream, with_states
from .tokens import Ids, Tokenizing, in_batches

_TOKENS = {ALL: slice(None), "last": slice(-1, None), "first": slice(1)}
_KEPT_BYTES = 2**28  # Of streams, for inputs that are met again.

T = TypeVar("T")


class PatchedNetwork(TextEncoder):
    """It goes on from the original input. With every layer, a state joins their vectors."""

    encode_batch = 128

    def __init__(self, model: Any, tokenizer: Any, name: str, setup: Setup) -> None:
        site, self._device = setup.site, model.device
        if site.head is not None or site.position not in _TOKENS:
            raise RoleRulesError(f"{name} cannot be patched at {site}")
        self._stream, self._kept = Stream(model, setup.blocks), dict[Ids, Tensor]()
        self._layers, self._at = list(range(len(self._stream.blocks) + 1)), _TOKENS[site.position]
        if site.layer != ALL:
            self._layers = [layer_number(site.layer, self._layers[-1], name)]
            site = Site(self._layers[0], site.position)
        tokens = Tokenizing(tokenizer, self._stream.reader.config, setup.prompt)
        super().__init__(self._states, f"{name} ({site})", tokens, self._stream.reader)
        self.site, self.layers, self._can_skip = str(site), len(self._layers), site.layer != ALL
        if readout := readout_of(type(model).__name__, model.config):
            self._readout = readout(model, tokens)
            self.resumes = self.can_decode = self.has_logits = True
        if site.position == ALL:
            self.hosting = Hosting(causal=readout is LanguageModel, measure=tokens.layout)

    def notes(self, splits: Splits[Corpus]) -> list[str]:
        notes = super().notes(splits)
        if not self.can_decode:
            return [*notes, "It was saved with no head that writes or classifies."]
        if not self._readout.rereads_input:
            return notes
        if not self.tokens.after[-1:].isspace():
            notes.append(
                "Words cannot show whether a space comes before an answer. Either spelling counts "
                "as correct, and logits are those of the one that the model finds likelier."
            )
        steps = map(self._readout.steps, splits.train.inputs, splits.train.outputs or ())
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
        answered = zip(asked or zip(inputs, inputs, strict=True), rivals, strict=True)
        forks = [_fork(*map(self._readout.ids, words, outputs)) for words, outputs in answered]
        found: list[Tensor] = []
        for batch, native in self._paid_batches(states, inputs):
            found += self._logits(native, inputs[batch], [start for start, _, _ in forks[batch]])
        chances = torch.stack(found).float().log_softmax(dim=1).cpu().numpy()
        old, new = np.array([fork[1:] for fork in forks]).T
        each = np.arange(len(forks))
        return chances, np.where((old < 0) | (new < 0), 0, chances[each, new] - chances[each, old])

    def _logits(self, states: Any, inputs: Inputs, written: Sequence[Ids]) -> list[Tensor]:
        def after(ids: Tensor, some: list[int]) -> Tensor:
            return self._readout.logits(ids, ids.new_tensor([written[n] for n in some]))

        return self._patched(after, states, inputs, [len(start) + 1 for start in written])

    def _outputs(self, states: Any, inputs: list[list[str]], wanted: Any) -> list[Words]:
        """An output that starts like a longer spelling of the wanted one is written in full."""
        asked = [(tuple(words), want or ()) for words, want in zip_longest(inputs, wanted or ())]

        def written(steps: dict[int, int]) -> dict[int, Words]:
            counts = list(steps.values())
            found = self._patched(
                lambda ids, some: self._readout.outputs(ids, counts[some[0]]),
                [states[n] for n in steps],
                [inputs[n] for n in steps],
                counts,
            )
            return dict(zip(steps, found, strict=True))

        least = {n: self._readout.steps(*pair) for n, pair in enumerate(asked)}
        found = written(least)
        needed = {n: self._readout.steps(*asked[n], output) for n, output in found.items()}
        return [*(found | written({n: s for n, s in needed.items() if s > least[n]})).values()]

    @torch.no_grad()
    def _check_outputs(self, states: Floats, inputs: Sequence[Words]) -> None:
        """Writing the recorded states back must change nothing. If skipping does, it stops."""
        texts = (torch.tensor([self.tokens.ids(words)], device=self._device) for words in inputs)
        plain = torch.cat([self._readout.logits(ids, ids[:, :0]) for ids in texts]).float()
        allowed = (0.05 if self.is_half else 1e-3) * float(plain.abs().max())
        native = self._by_input(self._native(states), inputs)
        for can_skip in dict.fromkeys([self._can_skip, False]):
            self._can_skip = can_skip
            self.budget.charge(len(inputs))
            with suppress(TypeError, ValueError, IndexError) if can_skip else nullcontext():
                patched = torch.stack(self._logits(native, inputs, [()] * len(inputs)))
                if (gap := float((patched - plain).abs().max())) <= allowed:
                    return
        raise RoleRulesError(
            f"{self.name}: writing its own states back changes its logits by {gap:.2g}, so this is "
            "not its residual stream. Name its blocks with --blocks, or wrap it as FILE.py:FACTORY."
        )

    def _states(self, inputs: Inputs) -> list[Tensor] | Tensor:
        found = [stream[self._at] for stream in self._streams([*map(self.tokens.ids, inputs)])]
        return found if self.hosting else torch.cat(found)

    def _streams(self, texts: Sequence[Ids]) -> list[Tensor]:
        """For each text, [tokens, layers × width]. The latest are kept."""

        def read(ids: Tensor, some: list[int]) -> Iterable[Tensor]:
            return map(torch.clone, torch.cat(self._stream.read(ids, self._layers), dim=2))

        found = {ids: self._kept.pop(ids) for ids in texts if ids in self._kept}
        new = [ids for ids in dict.fromkeys(texts) if ids not in found]
        found.update(zip(new, in_batches(read, new, self._device), strict=True))
        self._kept.update(found)
        excess = sum(stream.nbytes for stream in self._kept.values()) - _KEPT_BYTES
        while excess > 0:
            excess -= self._kept.pop(next(iter(self._kept))).nbytes
        return [found[ids] for ids in texts]

    @torch.no_grad()
    def _patched(
        self,
        work: Callable[[Tensor, list[int]], Iterable[T]],
        states: Any,
        inputs: Inputs,
        steps: Sequence[int],
    ) -> list[T]:
        """As `in_batches`, with the states in place. `work` goes so many `steps` for each input."""
        texts = [self.tokens.ids(words) for words in inputs]

        def patched(ids: Tensor, some: list[int]) -> Iterable[T]:
            given = torch.stack([torch.atleast_2d(states[n]) for n in some])
            tokens, skip = slice(*self._at.indices(ids.shape[1])), 0
            if self._can_skip and not (self._readout.rereads_input and steps[some[0]] > 1):
                skip = self._layers[0]
                if not self.hosting:  # The other tokens keep the states that they would have had.
                    own = torch.stack(self._streams([texts[n] for n in some]))
                    given, tokens = with_states(given, tokens, own), slice(ids.shape[1])
            by_layer = dict(zip(self._layers, given.chunk(self.layers, dim=2), strict=True))
            with self._stream.patched(by_layer, tokens, skip):
                return work(ids, some)

        return in_batches(patched, texts, self._device, steps)


def _fork(one: Ids, other: Ids) -> tuple[Ids, int, int]:
    """The tokens that two outputs start with, and each one's next: -1 if it has none."""
    shared = shared_start(one, other)
    return one[:shared], (*one[shared:], -1)[0], (*other[shared:], -1)[0]
