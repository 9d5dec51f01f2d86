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

from ...networks.pretrained.batching import batches
from ...networks.pretrained.readouts import LanguageModel, readout_of
from ...support.arrays import Floats
from ...support.errors import RoleRulesError
from ...support.wording import quoted
from ..prompts.prompt import Pair, Prompt, Prompts
from ..sites import Site
from .answers import Answers
from .prompting import Prompting
from .resuming import Resuming
from .running import Intervention, Row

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
        self.spans = lru_cache(2**12)(lambda prompt: task.spans(prompt, self.prompting.tokens))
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

    def scoring(self, tokens: Mapping[str, int]) -> PromptedModel:
        """Give the same model with some single tokens as its answers, each under a name."""
        other = copy(self)
        other.answers = copy(self.answers)
        other.answers.texts = list(tokens)
        other.answers.first_tokens = list(tokens.values())
        return other

    def ids(self, prompt: Prompt) -> tuple[int, ...]:
        return self.prompting.tokens(prompt.text).ids

    def places(self, prompt: Prompt) -> dict[str, int]:
        """Find each position's last token. An empty word has the token before it."""
        return {position: span.stop - 1 for position, span in self.spans(prompt).items()}

    def span_ids(self, prompt: Prompt, position: str) -> tuple[int, ...]:
        span = self.spans(prompt)[position]
        return self.ids(prompt)[span.start : span.stop]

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
        """Give each prompt's number and its last tokens' states [sites, width], in any order.

        Sites that a prompt lacks get NaN. `keep` caches the prompts' readings for later patches.
        """
        numbers: dict[tuple[int, ...], list[int]] = {}
        for number, prompt in enumerate(prompts):
            numbers.setdefault(self.ids(prompt), []).append(number)
        texts = list(numbers)
        layers_and_parts = {(site.layer, site.part) for site in sites}
        resuming = self._resuming
        readings = zip(texts, resuming.keep(texts), strict=True) if keep else resuming.read(texts)
        for ids, reading in readings:
            streams = {at: resuming.states(reading, *at) for at in layers_and_parts}
            for number in numbers[ids]:
                places = self.places(prompts[number])
                rows = [streams[s.layer, s.part][places.get(s.position, 0)] for s in sites]
                states = torch.stack(rows).float().cpu().numpy()
                states[[site.position not in places for site in sites]] = np.nan
                yield number, states

    def changes(self, edits: Sequence[Pair], site: Site) -> tuple[list[Pair], Floats]:
        """Give the edits whose prompts have a site, and their real changes there [edits, width]."""
        edits = [pair for pair in edits if all(site.position in self.spans(p) for p in pair)]
        states = dict(self.record([prompt for pair in edits for prompt in pair], [site], keep=True))
        return edits, np.array([states[2 * n + 1][0] - states[2 * n][0] for n in range(len(edits))])

    def logits(self, prompts: Sequence[Prompt]) -> Floats:
        """[prompts, answers]: the unpatched logits."""
        return self._predict([(prompt,) for prompt in prompts], lambda n: Row(self.ids(prompts[n])))

    def patched(self, prompts: Sequence[Prompt], site: Site, changes: Floats) -> Floats:
        """[prompts, answers]: the logits with `changes` [prompts, width] at a site's last token."""
        return self.added([(p, {site: change}) for p, change in zip(prompts, changes, strict=True)])

    def added(self, rows: Sequence[tuple[Prompt, Mapping[Site, Floats]]]) -> Floats:
        """[rows, answers]: each prompt's logits, with a change at some sites of one layer."""
        return self._predict([(prompt,) for prompt, _ in rows], lambda n: self._adding(*rows[n]))

    def interchanged(self, rows: Sequence[tuple[Prompt, Mapping[Site, Prompt]]]) -> Floats:
        """[rows, answers]: each prompt's logits, with all of some sites' states from other prompts.

        A row's sites are of one layer and one part. Those that either prompt lacks are left alone.
        """
        needed = [list({prompt, *sources.values()}) for prompt, sources in rows]
        return self._predict(needed, lambda n: self._interchanging(*rows[n]))

    def gradients(
        self, prompts: Sequence[Prompt], site: Site, changes: Floats, directions: Floats
    ) -> Floats:
        """[prompts, width]: the gradients of the `patched` logits along `directions`."""

        def gradient(rows: list[Row], numbers: list[int]) -> Tensor:
            varied = [row.interventions[0].states.requires_grad_() for row in rows]
            logits = self._logits(rows)
            along = logits.new_tensor(directions[numbers])
            return torch.cat(torch.autograd.grad(logits, varied, along))

        with torch.enable_grad():
            needed = [(prompt,) for prompt in prompts]
            return self._in_batches(
                needed, lambda n: self._adding(prompts[n], {site: changes[n]}), gradient
            )

    def _states(self, prompt: Prompt, site: Site) -> Tensor:
        """[tokens, width]: the states of a site's layer and part, at all of a prompt's tokens."""
        [reading] = self._resuming.keep([self.ids(prompt)])
        return self._resuming.states(reading, site.layer, site.part)

    def _adding(self, prompt: Prompt, changes: Mapping[Site, Floats]) -> Row:
        interventions = []
        for site, change in changes.items():
            token = self.spans(prompt)[site.position].stop - 1
            state = self._states(prompt, site)[token : token + 1].float()
            changed = state + state.new_tensor(change)
            interventions.append(Intervention(site.layer, site.part, token, changed))
        return Row(self.ids(prompt), interventions)

    def _interchanging(self, prompt: Prompt, others: Mapping[Site, Prompt]) -> Row:
        """Put the other prompt's tokens in place of each span, so that it may change its length."""
        own = self.spans(prompt)
        spans = [
            (own[site.position], self.spans(other)[site.position], other)
            for site, other in others.items()
            if site.position in own.keys() & self.spans(other).keys()
        ]
        both = [prompt, *others.values()]
        # For each token of the row: which of `both` has its state, and at which token.
        sources: list[tuple[int, int]] = []
        done = 0
        for old, new, other in sorted(spans, key=lambda span: (span[0].start, span[0].stop)):
            overlap = max(0, done - old.start)  # Two positions may share tokens.
            sources += [(0, token) for token in range(done, old.start)]
            sources += [(both.index(other, 1), token) for token in new[overlap:]]
            done = max(done, old.stop)
        sources += [(0, token) for token in range(done, len(self.ids(prompt)))]
        sources = sources[-self.prompting.max_tokens :]
        ids = self.ids(prompt)
        if len(sources) != len(ids):
            ids = tuple(self.ids(both[side])[token] for side, token in sources)
        start = next((n for n, source in enumerate(sources) if source != (0, n)), len(ids) - 1)
        site = next(iter(others))
        streams = [self._states(each, site) for each in both]
        states = torch.stack([streams[side][token] for side, token in sources[start:]])
        return Row(ids, [Intervention(site.layer, site.part, start, states)])

    def _logits(self, rows: list[Row]) -> Tensor:
        forks = self.answers.forks
        first = self._resuming.logits(rows, self.answers.first_tokens)
        if not forks:
            return first
        if max(len(row.ids) for row in rows) + len(forks[-1]) > self.prompting.max_tokens:
            raise RoleRulesError(
                f"the model reads {self.prompting.max_tokens:,} tokens, and the prompts leave no "
                f"room for {quoted(self.prompting.shown(*forks[-1]))}, with which several answers "
                "begin"
            )
        return self.answers.scores(first, self._resuming.after_forks(rows, forks))

    @torch.no_grad()
    def _predict(self, needed: Sequence[Sequence[Prompt]], row: Callable[[int], Row]) -> Floats:
        return self._in_batches(needed, row, lambda rows, _: self._logits(rows))

    def _in_batches(
        self,
        needed: Sequence[Sequence[Prompt]],
        row: Callable[[int], Row],
        work: Callable[[list[Row], list[int]], Tensor],
    ) -> Floats:
        """Call `work` on each batch of rows and their numbers. Stack the results in order.

        `row` makes the row with a number, from the readings of the prompts that it has `needed`.
        """
        by_number: dict[int, Floats] = {}
        tokens = [sum(len(self.ids(prompt)) for prompt in prompts) for prompts in needed]
        by_size = sorted(range(len(needed)), key=tokens.__getitem__)
        # The readings must stay in the cache until their rows have run.
        for numbers in batches(by_size, tokens.__getitem__, self._resuming.kept_tokens):
            self._resuming.keep([self.ids(prompt) for n in numbers for prompt in needed[n]])
            rows = [row(number) for number in numbers]
            for batch in self._resuming.batches(rows, len(self.answers.forks)):
                in_batch = [numbers[n] for n in batch]
                results = work([rows[n] for n in batch], in_batch).cpu().numpy()
                by_number.update(zip(in_batch, results, strict=True))
        stacked = np.stack([by_number[number] for number in range(len(needed))])
        if not np.isfinite(stacked).all():
            raise RoleRulesError("the model's logits or gradients are not finite")
        return stacked
