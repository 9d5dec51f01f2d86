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
from ...networks.site import Site
from ...support.arrays import Floats
from ...support.errors import RoleRulesError
from ...support.wording import quoted
from ..prompts.prompt import LAST, Pair, Prompt, Prompts
from .answers import Answers
from .prompting import Prompting
from .resuming import Patch, Resuming

_SAMPLED_PROMPTS = 8
_SAMPLED_TOKENS = 8  # Of the likeliest, and as many others, in a sample of the model's outputs.


class PromptedModel:
    """`examples` are some of the task's prompts. The first shows how answers are tokenized.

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
        self._resuming.prepare([*map(self.ids, examples)])
        self.heads = self._resuming.heads.count if self._resuming.heads else 0
        self.depth, self.is_fast = self._resuming.depth, self._resuming.is_fast

    def comparing(self, answers: Sequence[str] | None, prompt: Prompt) -> PromptedModel:
        """The same model with other answers, which would follow this prompt."""
        other = copy(self)
        other.answers = Answers(answers, self.prompting, prompt.text)
        return other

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

    def sampled_outputs(self, prompts: Sequence[Prompt]) -> list[float]:
        """Some log-probabilities. They tell apart models with equal weights, as adapters make."""
        logits = self.comparing(None, prompts[0]).logits(prompts[:_SAMPLED_PROMPTS])
        chances = log_softmax(logits, axis=1)
        likeliest = np.sort(chances, axis=1)[:, -_SAMPLED_TOKENS:]
        others = chances[:, :: 1 + chances.shape[1] // _SAMPLED_TOKENS]
        return [round(float(each), 4) for each in np.hstack([likeliest, others]).ravel()]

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
        forks = self.answers.forks
        first = self._resuming.logits(patches, _layer(site), self.answers.first_tokens, site.head)
        if not forks:
            return first
        if max(len(patch.ids) for patch in patches) + len(forks[-1]) > self.prompting.longest:
            raise RoleRulesError(
                f"the model reads {self.prompting.longest:,} tokens, and the prompts leave no room "
                f"for {quoted(self.prompting.shown(*forks[-1]))}, with which several answers begin"
            )
        further = self._resuming.after_forks(patches, _layer(site), forks, site.head)
        return self.answers.scores(first, further)

    def _token(self, prompt: Prompt, site: Site) -> int:
        if site.position in (None, LAST):
            return len(self.ids(prompt)) - 1
        return self.places(prompt)[site.position]

    def _in_batches(
        self,
        prompts: Sequence[Prompt],
        site: Site,
        changes: Floats,
        work: Callable[[list[Patch], list[int]], Tensor],
    ) -> Floats:
        patches = [
            Patch(self.ids(prompt), self._token(prompt, site), change)
            for prompt, change in zip(prompts, torch.tensor(changes).float(), strict=True)
        ]
        found: dict[int, Floats] = {}
        for numbers in self._resuming.batches(patches, len(self.answers.forks)):
            rows = work([patches[n] for n in numbers], numbers).cpu().numpy()
            found.update(zip(numbers, rows, strict=True))
        if not np.isfinite(stacked := np.stack([found[n] for n in range(len(patches))])).all():
            raise RoleRulesError(f"the model's logits or gradients are not finite at {site}")
        return stacked


def _layer(site: Site) -> int:
    return int(site.layer or 0)
