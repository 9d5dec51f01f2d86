"""A causal language model that reads prompts, and predicts from patched states."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...support.arrays import Floats
from ...support.errors import RoleRulesError
from ...tasks.prompts.prompt import LAST, Pair, Prompt, Prompts
from ..site import Setup, Site
from .models import load_model
from .prompting import Answers, Prompting
from .readouts import LanguageModel, readout_of
from .resuming import Patch, Resuming


class PromptedModel:
    """`examples` are some of the task's prompts. The first shows how answers are tokenized."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        task: Prompts,
        examples: Sequence[Prompt],
        blocks: str | None,
        *,
        chat: bool,
        heads: bool = False,
    ) -> None:
        kinds = (readout_of(kind.__name__, model.config) for kind in type(model).__mro__)
        if LanguageModel not in kinds:
            raise RoleRulesError(
                f"a map needs a causal language model, and a {type(model).__name__} is none. "
                "For other models, use a grammar's task with --at all or --at last."
            )
        self.model = model
        self.prompting = Prompting(
            tokenizer, model.config.get_text_config(), task.prefix, chat=chat
        )
        self.answers = Answers(task.answers, self.prompting, examples[0].text)
        self.places = lru_cache(2**12)(lambda prompt: task.places(prompt, self.prompting.tokens))
        self._resuming = Resuming(LanguageModel(model, self.prompting), blocks, heads=heads)
        self._resuming.prepare([*map(self.ids, examples)])
        self.heads = self._resuming.heads.count if self._resuming.heads else 0
        self.depth, self.is_fast = self._resuming.depth, self._resuming.is_fast

    def ids(self, prompt: Prompt) -> tuple[int, ...]:
        return self.prompting.tokens(prompt.text).ids

    @torch.no_grad()
    def fingerprint(self) -> list[float]:
        """It tells one model's weights from another's."""
        samples = (
            p.flatten()[:: 1 + p.numel() // 999].cpu()
            for p in self.model.parameters()
            if not p.is_meta
        )
        sums = np.array([float(sample.double().sum()) for sample in samples])
        return [round(float(sums[start::8].sum()), 6) for start in range(8)]

    def record(
        self, prompts: Sequence[Prompt], sites: Sequence[Site], *, keep: bool = False
    ) -> Iterator[tuple[int, Floats]]:
        """Each prompt's number and its states [sites, width]. A position that it lacks has NaN.

        With `keep`, they need not be read again to be patched.
        """
        numbers: dict[tuple[int, ...], list[int]] = {}
        for number, prompt in enumerate(prompts):
            numbers.setdefault(self.ids(prompt), []).append(number)
        texts, sources = list(numbers), {(_layer(site), site.head) for site in sites}
        kept = zip(texts, self._resuming.keep(texts), strict=True) if keep else None
        for ids, reading in kept or self._resuming.read(texts):
            streams = {source: self._resuming.states(reading, *source) for source in sources}
            for number in numbers[ids]:
                places = self.places(prompts[number])
                tokens = [places.get(site.position or LAST, -1) for site in sites]
                found = [streams[_layer(s), s.head][n] for s, n in zip(sites, tokens, strict=True)]
                states = torch.stack(found).float().cpu().numpy()
                yield number, np.where(np.less(tokens, 0)[:, None], np.nan, states)

    def changes(self, edits: Sequence[Pair], site: Site) -> tuple[list[Pair], Floats]:
        """The edits whose prompts have a site, and what they really change there [edits, width]."""
        edits = [pair for pair in edits if all(site.position in self.places(p) for p in pair)]
        states = dict(self.record([prompt for pair in edits for prompt in pair], [site], keep=True))
        return edits, np.array([states[2 * n + 1][0] - states[2 * n][0] for n in range(len(edits))])

    def logits(self, prompts: Sequence[Prompt]) -> Floats:
        """[prompts, answers], with no patch."""
        return self.patched(prompts, Site(self.depth, LAST), np.zeros((len(prompts), 1)))

    @torch.no_grad()
    def patched(self, prompts: Sequence[Prompt], site: Site, changes: Floats) -> Floats:
        """[prompts, answers], with `changes` [prompts, width] added to the states at the site."""
        return self._in_batches(prompts, site, changes, lambda some, _: self._logits(some, site))

    def gradients(
        self, prompts: Sequence[Prompt], site: Site, changes: Floats, directions: Floats
    ) -> Floats:
        """Of the patched logits along `directions` [prompts, answers], by the changes."""

        def gradient(patches: list[Patch], numbers: list[int]) -> Tensor:
            varied = torch.stack([patch.change for patch in patches]).requires_grad_()
            patches = [p._replace(change=row) for p, row in zip(patches, varied, strict=True)]
            logits = self._logits(patches, site)
            return torch.autograd.grad(logits, varied, logits.new_tensor(directions[numbers]))[0]

        with torch.enable_grad():
            return self._in_batches(prompts, site, changes, gradient)

    def _logits(self, patches: list[Patch], site: Site) -> Tensor:
        def after(more: tuple[int, ...], only: Sequence[int] | None) -> Tensor:
            longer = [patch._replace(ids=patch.ids + more) for patch in patches]
            return self._resuming.logits(longer, _layer(site), only, site.head)

        return self.answers.logits(after)

    def _in_batches(
        self,
        prompts: Sequence[Prompt],
        site: Site,
        changes: Floats,
        work: Callable[[list[Patch], list[int]], Tensor],
    ) -> Floats:
        patches = [
            Patch(self.ids(prompt), self.places(prompt)[site.position or LAST], change)
            for prompt, change in zip(prompts, torch.tensor(changes).float(), strict=True)
        ]
        found: dict[int, Floats] = {}
        for numbers in self._resuming.batches(patches):
            rows = work([patches[n] for n in numbers], numbers).cpu().numpy()
            found.update(zip(numbers, rows, strict=True))
        if not np.isfinite(stacked := np.stack([found[n] for n in range(len(patches))])).all():
            raise RoleRulesError(f"the model overflows at {site}. Try --precision float32.")
        return stacked


def _layer(site: Site) -> int:
    return int(site.layer or 0)


@contextmanager
def borrowed(network: Any, device: str, setup: Setup) -> Iterator[tuple[Any, Any]]:
    """A model and its tokenizer, from their name or as given. A given one is left as it was."""
    if isinstance(network, str):
        network = load_model(
            network.removeprefix("hf:"), device, setup.precision, with_readout=True
        )
    network, tokenizer = network if isinstance(network, tuple | list) else (network, None)
    if not isinstance(network, torch.nn.Module) or not hasattr(network, "config") or not tokenizer:
        raise RoleRulesError(
            "network must be hf:NAME, a model's folder, or a model of transformers with its "
            "tokenizer: network=(model, tokenizer)"
        )
    modes = {module: module.training for module in network.modules()}
    try:
        with torch.inference_mode(False):
            yield network.eval(), tokenizer
    finally:
        for module, mode in modes.items():
            module.training = mode
