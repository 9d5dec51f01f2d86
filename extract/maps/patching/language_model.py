"""A causal language model that reads prompts, and predicts from patched states."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor

from ...networks.pretrained.readouts import LanguageModel, readout_of
from ...support.arrays import Floats
from ...support.errors import RoleRulesError
from ...support.wording import quoted
from ..prompts.prompt import LAST, Pair, Prompt, Prompts
from ..sites import Site
from .answers import Answers
from .prompting import Prompting
from .resuming import Patch, Resuming

_SAMPLED_PROMPTS = 8
_SAMPLED_TOKENS = 8  # `sampled_outputs` takes this many top tokens, and about as many others.


class PromptedModel:
    """A language model, set up to give states and patched predictions for one task's prompts.

    `examples` are a few of the task's prompts. The answers are tokenized as if after the first.
    With `chat`, which has the chat template's options, each prompt is a user's message.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        task: Prompts,
        examples: Sequence[Prompt],
        blocks: str | None,
        *,
        chat: Mapping[str, Any] | None = None,
        heads: bool = False,
    ) -> None:
        kinds = (readout_of(kind.__name__, model.config) for kind in type(model).__mro__)
        if LanguageModel not in kinds:
            raise RoleRulesError(
                f"a map needs a causal language model, and a {type(model).__name__} is none. "
                "For other models, use a grammar's task with --at all or --at last."
            )
        self.model = model
        self.prompting = Prompting(tokenizer, model.config.get_text_config(), task.prefix, chat)
        self.answers = Answers(task.answers, self.prompting, examples[0].text)
        self.places = lru_cache(2**12)(lambda prompt: task.places(prompt, self.prompting.tokens))
        self._resuming = Resuming(LanguageModel(model, self.prompting), blocks, heads=heads)
        self._resuming.prepare([self.ids(prompt) for prompt in examples])
        self.heads = self._resuming.heads.count if self._resuming.heads else 0
        self.depth = self._resuming.depth
        self.is_fast = self._resuming.is_fast

    def comparing(self, answers: Sequence[str] | None, prompt: Prompt) -> PromptedModel:
        """Give the same model with other answers, which would follow this prompt."""
        other = copy(self)
        other.answers = Answers(answers, self.prompting, prompt.text)
        return other

    def ids(self, prompt: Prompt) -> tuple[int, ...]:
        return self.prompting.tokens(prompt.text).ids

    @torch.no_grad()
    def fingerprint(self) -> list[float]:
        """Add up a sample of the weights, in eight sums that tell one model from another."""
        samples = (
            p.flatten()[:: 1 + p.numel() // 999].cpu()
            for p in self.model.parameters()
            if not p.is_meta
        )
        sums = np.array([float(sample.double().sum()) for sample in samples])
        return [round(float(sums[start::8].sum()), 6) for start in range(8)]

    def sampled_outputs(self, prompts: Sequence[Prompt]) -> list[float]:
        """Sample its log-probabilities. Unlike the weights, they show if an adapter is off."""
        logits = self.comparing(None, prompts[0]).logits(prompts[:_SAMPLED_PROMPTS])
        chances = log_softmax(logits, axis=1)
        likeliest = np.sort(chances, axis=1)[:, -_SAMPLED_TOKENS:]
        others = chances[:, :: 1 + chances.shape[1] // _SAMPLED_TOKENS]
        return [round(float(value), 4) for value in np.hstack([likeliest, others]).ravel()]

    def record(
        self, prompts: Sequence[Prompt], sites: Sequence[Site], *, keep: bool = False
    ) -> Iterator[tuple[int, Floats]]:
        """Give each prompt's number and its states [sites, width], in no particular order.

        Sites that a prompt lacks get NaN. `keep` caches the prompts' readings for later patches.
        """
        numbers: dict[tuple[int, ...], list[int]] = {}
        for number, prompt in enumerate(prompts):
            numbers.setdefault(self.ids(prompt), []).append(number)
        texts = list(numbers)
        layers_and_heads = {(site.layer, site.head) for site in sites}
        resuming = self._resuming
        readings = zip(texts, resuming.keep(texts), strict=True) if keep else resuming.read(texts)
        for ids, reading in readings:
            streams = {part: resuming.states(reading, *part) for part in layers_and_heads}
            for number in numbers[ids]:
                places = self.places(prompts[number])
                rows = [streams[s.layer, s.head][places.get(s.position, 0)] for s in sites]
                states = torch.stack(rows).float().cpu().numpy()
                states[[site.position not in places for site in sites]] = np.nan
                yield number, states

    def changes(self, edits: Sequence[Pair], site: Site) -> tuple[list[Pair], Floats]:
        """Give the edits whose prompts have a site, and their real changes there [edits, width]."""
        edits = [pair for pair in edits if all(site.position in self.places(p) for p in pair)]
        states = dict(self.record([prompt for pair in edits for prompt in pair], [site], keep=True))
        return edits, np.array([states[2 * n + 1][0] - states[2 * n][0] for n in range(len(edits))])

    def logits(self, prompts: Sequence[Prompt]) -> Floats:
        """[prompts, answers]: the unpatched logits, computed by adding zero at the last layer."""
        return self.patched(prompts, Site(self.depth, LAST), np.zeros((len(prompts), 1)))

    @torch.no_grad()
    def patched(self, prompts: Sequence[Prompt], site: Site, changes: Floats) -> Floats:
        """[prompts, answers]: the logits with `changes` [prompts, width] added at a site."""
        return self._in_batches(prompts, site, changes, lambda batch, _: self._logits(batch, site))

    def gradients(
        self, prompts: Sequence[Prompt], site: Site, changes: Floats, directions: Floats
    ) -> Floats:
        """[prompts, width]: the gradients of the patched logits along `directions`."""

        def gradient(patches: list[Patch], numbers: list[int]) -> Tensor:
            varied = torch.stack([patch.change for patch in patches]).requires_grad_()
            patches = [p._replace(change=row) for p, row in zip(patches, varied, strict=True)]
            logits = self._logits(patches, site)
            return torch.autograd.grad(logits, varied, logits.new_tensor(directions[numbers]))[0]

        with torch.enable_grad():
            return self._in_batches(prompts, site, changes, gradient)

    def _logits(self, patches: list[Patch], site: Site) -> Tensor:
        forks = self.answers.forks
        first = self._resuming.logits(patches, site.layer, self.answers.first_tokens, site.head)
        if not forks:
            return first
        if max(len(patch.ids) for patch in patches) + len(forks[-1]) > self.prompting.max_tokens:
            raise RoleRulesError(
                f"the model reads {self.prompting.max_tokens:,} tokens, and the prompts leave no "
                f"room for {quoted(self.prompting.shown(*forks[-1]))}, with which several answers "
                "begin"
            )
        further = self._resuming.after_forks(patches, site.layer, forks, site.head)
        return self.answers.scores(first, further)

    def _token(self, prompt: Prompt, site: Site) -> int:
        if site.position == LAST:
            return len(self.ids(prompt)) - 1
        return self.places(prompt)[site.position]

    def _in_batches(
        self,
        prompts: Sequence[Prompt],
        site: Site,
        changes: Floats,
        work: Callable[[list[Patch], list[int]], Tensor],
    ) -> Floats:
        """Call `work` on each batch of patches and their indices. Stack the results in order."""
        patches = [
            Patch(self.ids(prompt), self._token(prompt, site), change)
            for prompt, change in zip(prompts, torch.tensor(changes).float(), strict=True)
        ]
        by_number: dict[int, Floats] = {}
        for numbers in self._resuming.batches(patches, len(self.answers.forks)):
            rows = work([patches[n] for n in numbers], numbers).cpu().numpy()
            by_number.update(zip(numbers, rows, strict=True))
        stacked = np.stack([by_number[number] for number in range(len(patches))])
        if not np.isfinite(stacked).all():
            raise RoleRulesError(f"the model's logits or gradients are not finite at {site}")
        return stacked
