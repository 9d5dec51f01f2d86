"""A pretrained model as a network whose states are read at a site, and written there again."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any, TypeVar

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor

from ...data.corpus import Corpus, Words
from ...data.hosts import Hosting
from ...data.splits import Splits
from ...support.arrays import Floats, common_prefix_length
from ...support.errors import RoleRulesError
from ..checked import Inputs, SequencePairs
from ..site import ALL, Setup, Site, layer_number
from .batching import Work, in_batches, through_cache
from .encoders import TextEncoder
from .readouts import LanguageModel, readout_of
from .stream import Stream, with_states
from .tokens import Ids, Tokenizing

_TOKENS = {ALL: slice(None), "last": slice(-1, None), "first": slice(1)}
_CACHE_BYTES = 2**28  # More would take memory, and with fewer, more inputs are read again.
_ENDED = -1  # Stands for the next token of an output that has no more.

T = TypeVar("T")


class PatchedNetwork(TextEncoder):
    """Runs inputs with patched states at a site. With `--layer all`, layers are concatenated."""

    encode_batch = 128

    def __init__(self, model: Any, tokenizer: Any, name: str, setup: Setup) -> None:
        site = setup.site
        if site.position not in _TOKENS:
            raise RoleRulesError(f"{name} cannot be patched at {site}")
        self._device = model.device
        self._stream = Stream(model, setup.blocks)
        self._stream_cache: LRUCache[Ids, Tensor] = LRUCache(_CACHE_BYTES, lambda t: t.nbytes)
        self._site_tokens = _TOKENS[site.position]
        self._site_layers = list(range(len(self._stream.blocks) + 1))
        if site.layer != ALL:
            self._site_layers = [layer_number(site.layer, len(self._stream.blocks), name)]
            site = Site(self._site_layers[0], site.position)
        tokens = Tokenizing(tokenizer, self._stream.reader.config, setup.prompt)
        super().__init__(self._states, f"{name} ({site})", tokens, self._stream.reader)
        self.site = str(site)
        self.layers = len(self._site_layers)
        self._can_skip = site.layer != ALL  # Whether the blocks below the site need not run.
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
        rivals: SequencePairs,
        asked: SequencePairs | None = None,
    ) -> tuple[Floats, Floats]:
        asked = asked or [(words, words) for words in inputs]
        forks = []
        for answered, outputs in zip(asked, rivals, strict=True):
            forks.append(_fork(*map(self._readout.ids, answered, outputs)))
        shared, old, new = zip(*forks, strict=True)
        logits: list[Tensor] = []
        for batch, native in self._charged_batches(states, inputs):
            logits += self._logits_after(native, inputs[batch], shared[batch])
        log_probabilities = torch.stack(logits).float().log_softmax(dim=1).cpu().numpy()
        rows = np.arange(len(forks))
        leads = log_probabilities[rows, new] - log_probabilities[rows, old]
        return log_probabilities, np.where(np.minimum(old, new) == _ENDED, 0, leads)

    def _logits_after(self, states: Any, inputs: Inputs, written: Sequence[Ids]) -> list[Tensor]:
        """Give each patched input's logits [choices] for the token after those `written`."""

        def predict(ids: Tensor, numbers: list[int]) -> Tensor:
            return self._readout.logits(ids, ids.new_tensor([written[n] for n in numbers]))

        return self._run_patched(predict, states, inputs, [len(ids) + 1 for ids in written])

    def _outputs(self, states: Any, inputs: list[list[str]], wanted: Any) -> list[Words]:
        """Write each output greedily, for as many tokens as the readout allows the `wanted` one."""
        asked = [(tuple(words), want or ()) for words, want in zip_longest(inputs, wanted or ())]

        def write(steps: dict[int, int]) -> dict[int, Words]:
            """Write `steps[n]` tokens for each input n in `steps`."""
            counts = list(steps.values())
            written = self._run_patched(
                lambda ids, numbers: self._readout.outputs(ids, counts[numbers[0]]),
                [states[n] for n in steps],
                [inputs[n] for n in steps],
                counts,
            )
            return dict(zip(steps, written, strict=True))

        fewest = {n: self._readout.steps(words, want) for n, (words, want) in enumerate(asked)}
        outputs = write(fewest)
        # An output that begins a longer spelling of the wanted one is written again, in full.
        needed = {n: self._readout.steps(*asked[n], so_far=outputs[n]) for n in outputs}
        outputs.update(write({n: steps for n, steps in needed.items() if steps > fewest[n]}))
        return list(outputs.values())

    @torch.no_grad()
    def _check_outputs(self, states: Floats, inputs: Sequence[Words]) -> None:
        """Require that writing the states back changes nothing. If needed, stop skipping blocks."""
        unhooked = self._readout.first_logits([self.tokens.ids(words) for words in inputs])
        # Raw logits are compared, since a classifier with one label has no probabilities.
        tolerance = (0.05 if self.is_half else 1e-3) * float(unhooked.abs().max())
        native = self._by_input(self._as_native(states), inputs)

        def largest_change() -> float:
            self.budget.charge(len(inputs))
            written_back = torch.stack(self._logits_after(native, inputs, [()] * len(inputs)))
            return float((written_back - unhooked).abs().max())

        with suppress(TypeError, ValueError, IndexError):  # Some models fail without a block.
            if self._can_skip and largest_change() <= tolerance:
                return
        self._can_skip = False
        gap = largest_change()
        if gap <= tolerance:
            return
        raise RoleRulesError(
            f"{self.name}: writing its own states back changes its logits by {gap:.2g}, so this is "
            "not its residual stream. Name its blocks with --blocks, or wrap it as FILE.py:FACTORY."
        )

    def _states(self, inputs: Inputs) -> list[Tensor] | Tensor:
        """Give the states at the site: [tokens, width] for each input, or one [inputs, width]."""
        streams = self._streams([self.tokens.ids(words) for words in inputs])
        states = [stream[self._site_tokens] for stream in streams]
        return states if self.hosting else torch.cat(states)

    def _streams(self, texts: Sequence[Ids]) -> list[Tensor]:
        """Give each text's unpatched stream [tokens, layers × width] at the site's layers."""

        def read_batch(ids: Tensor, numbers: list[int]) -> list[Tensor]:
            streams = torch.cat(self._stream.read(ids, self._site_layers), dim=2)
            return [stream.clone() for stream in streams]  # A view would keep the whole batch.

        def read(missing: list[Ids]) -> Iterable[tuple[Ids, Tensor]]:
            return zip(missing, in_batches(read_batch, missing, self._device), strict=True)

        return through_cache(self._stream_cache, texts, read)

    @torch.no_grad()
    def _run_patched(self, work: Work[T], states: Any, inputs: Inputs, steps: list[int]) -> list[T]:
        """Call `work` on batches with `states` patched in. Text n gets `steps[n]` new tokens."""
        texts = [self.tokens.ids(words) for words in inputs]

        def run_batch(ids: Tensor, numbers: list[int]) -> Iterable[T]:
            patch = torch.stack([torch.atleast_2d(states[n]) for n in numbers])
            tokens = slice(*self._site_tokens.indices(ids.shape[1]))
            needs_lower_blocks = self._readout.rereads_input and steps[numbers[0]] > 1
            skip = 0
            if self._can_skip and not needs_lower_blocks:
                skip = self._site_layers[0]
                if not self.hosting:  # Skipped blocks compute no token, so patch in the others too.
                    unpatched = torch.stack(self._streams([texts[n] for n in numbers]))
                    patch = with_states(patch, tokens, unpatched)
                    tokens = slice(ids.shape[1])
            by_layer = dict(zip(self._site_layers, patch.chunk(self.layers, dim=2), strict=True))
            with self._stream.patched(by_layer, tokens, skip):
                return work(ids, numbers)

        return in_batches(run_batch, texts, self._device, steps)


def _fork(one: Ids, other: Ids) -> tuple[Ids, int, int]:
    """Give the tokens that two outputs both start with, and then each one's next token."""
    shared = common_prefix_length(one, other)
    return one[:shared], (*one, _ENDED)[shared], (*other, _ENDED)[shared]
