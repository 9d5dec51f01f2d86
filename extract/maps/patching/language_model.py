"""A language model that reads prompts, and predicts from patched states."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import copy
from functools import lru_cache, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor

from ...support.arrays import Floats, common_prefix_length
from ...support.errors import RoleRulesError
from ...support.wording import quoted
from ..prompts.prompt import Pair, Prompt, Prompts
from ..sites import Site
from .answers import Answers
from .readouts import readout_type
from .resuming import Resuming
from .running import Intervention, Row
from .turns import served

_MOVED_TOGETHER = 32  # Prompts whose states leave the device at once.
_SAMPLED_PROMPTS = 8
_SAMPLED_TOKENS = 8  # `sampled_outputs` takes this many top tokens, and about as many others.


class _Request(NamedTuple):
    """A `row`, which is made once the prompts that it `needs` are read."""

    needs: Collection[Prompt]
    row: Callable[[], Row]
    direction: Floats | None = None  # Among the logits, for a gradient.


class PromptedModel:
    """A language model, set up to give states and patched predictions for one task's prompts.

    `examples` are a few of the task's prompts. The answers are tokenized as if after the first.
    With `chat`, which has the chat template's options, each prompt is a user's message.
    `parts` are the kinds of part that are read besides the stream.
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
        parts: Collection[str] = (),
    ) -> None:
        self.model = model
        self.readout = readout = readout_type(model)(model, tokenizer, task.prefix, chat)
        self.answers = Answers(
            task.answers or list(readout.labels) or None, readout, examples[0].text
        )
        self.spans = lru_cache(2**12)(partial(self._spans, task))
        self._resuming = Resuming(readout, blocks, parts, self.ids(examples[0]))
        self._resuming.prepare([self.ids(prompt) for prompt in examples])
        self.parts = self._resuming.parts
        self.depth = self._resuming.depth
        self.is_fast = self._resuming.is_fast
        self.sees_later = self._resuming.sees_later
        # The same model, comparing all that it can predict.
        self.whole = self.comparing(None, examples[0])
        self.whole.whole = self.whole

    def _spans(self, task: Prompts, prompt: Prompt) -> dict[str, range]:
        spans = task.spans(prompt, self.readout.tokens)
        if self.readout.position in spans:
            raise RoleRulesError(
                f"{quoted(self.readout.position)} names where this model is read. Rename that slot."
            )
        return self.readout.with_position(spans, self.ids(prompt))

    def comparing(self, answers: Sequence[str] | None, prompt: Prompt) -> PromptedModel:
        """Give the same model with other answers, which would follow this prompt."""
        other = copy(self)
        other.answers = Answers(answers, self.readout, prompt.text)
        return other

    def scoring(self, tokens: Mapping[str, int]) -> PromptedModel:
        """Give the same model with some single tokens as its answers, each under a name."""
        other = copy(self)
        other.answers = copy(self.answers)
        other.answers.texts = list(tokens)
        other.answers.first_tokens = list(tokens.values())
        return other

    def ids(self, prompt: Prompt) -> tuple[int, ...]:
        return self.readout.tokens(prompt.text).ids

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
        logits = self.whole.logits(prompts[:_SAMPLED_PROMPTS])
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
        resuming = self._resuming
        readings = zip(texts, resuming.keep(texts), strict=True) if keep else resuming.read(texts)
        waiting = iter(readings)
        layers_and_parts = {(site.layer, site.part) for site in sites}
        while some := list(islice(waiting, _MOVED_TOGETHER)):
            found = {}
            for ids, reading in some:
                streams = {at: resuming.states(reading, *at) for at in layers_and_parts}
                for number in numbers[ids]:
                    places = self.places(prompts[number])
                    rows = [streams[s.layer, s.part][places.get(s.position, 0)] for s in sites]
                    found[number] = torch.stack(rows)
            moved = torch.stack(list(found.values())).float().cpu().numpy()
            for number, states in zip(found, moved, strict=True):
                states[[site.position not in self.spans(prompts[number]) for site in sites]] = (
                    np.nan
                )
                yield number, states

    def changes(self, edits: Sequence[Pair], site: Site) -> tuple[list[Pair], Floats]:
        """Give the edits whose prompts have a site, and their real changes there [edits, width]."""
        edits = [pair for pair in edits if all(site.position in self.spans(p) for p in pair)]
        states = dict(self.record([prompt for pair in edits for prompt in pair], [site], keep=True))
        return edits, np.array([states[2 * n + 1][0] - states[2 * n][0] for n in range(len(edits))])

    def logits(self, prompts: Sequence[Prompt]) -> Floats:
        """[prompts, answers]: the unpatched logits."""
        return self._predict([_Request([p], partial(Row, self.ids(p))) for p in prompts])

    def patched(self, prompts: Sequence[Prompt], site: Site, changes: Floats) -> Floats:
        """[prompts, answers]: the logits with `changes` [prompts, width] at a site's last token."""
        return self.added([(p, {site: change}) for p, change in zip(prompts, changes, strict=True)])

    def added(self, rows: Sequence[tuple[Prompt, Mapping[Site, Floats]]]) -> Floats:
        """[rows, answers]: each prompt's logits, with a change at some sites of one layer."""
        return self._predict([_Request([row[0]], partial(self._adding, *row)) for row in rows])

    def interchanged(self, rows: Sequence[tuple[Prompt, Mapping[Site, Prompt]]]) -> Floats:
        """[rows, answers]: each prompt's logits, with all of some sites' states from other prompts.

        A row's sites are of one layer and one part. Those that either prompt lacks are left alone.
        """
        requests = [
            _Request([prompt, *sources.values()], partial(self._interchanging, prompt, sources))
            for prompt, sources in rows
        ]
        return self._predict(requests)

    def gradients(
        self, prompts: Sequence[Prompt], site: Site, changes: Floats, directions: Floats
    ) -> Floats:
        """[prompts, width]: the gradients of the `patched` logits along `directions`."""
        requests = [
            _Request([prompt], partial(self._adding, prompt, {site: change}), direction)
            for prompt, change, direction in zip(prompts, changes, directions, strict=True)
        ]
        return _finite(served(self._serve_gradients, requests))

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
            interventions.append(Intervention(site.layer, site.part, [token], changed))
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
        sources = sources[-self.readout.max_tokens :]
        ids = self.ids(prompt)
        # A token has its own state anyway, if it sees only tokens that the two prompts share.
        shared = [0 if self.sees_later else common_prefix_length(ids, self.ids(p)) for p in both]
        tokens = [
            n
            for n, (side, token) in enumerate(sources)
            if token != n or (side and n >= shared[side])
        ]
        if len(sources) != len(ids):  # The new text's own states must not show anywhere.
            ids = tuple(self.ids(both[side])[token] for side, token in sources)
            first = 0 if self.sees_later else min(tokens, default=len(ids) - 1)
            read = self.readout.stacks(ids)[0]
            tokens = [n for n in range(first, len(ids)) if n in read or sources[n][0]]
        site = next(iter(others))
        streams = [self._states(each, site) for each in both]
        interventions = []
        for stack in self.readout.stacks(ids):
            if inside := [n for n in tokens if n in stack]:
                states = torch.stack([streams[sources[n][0]][sources[n][1]] for n in inside])
                interventions.append(Intervention(site.layer, site.part, inside, states))
        return Row(ids, interventions)

    def _logits(self, rows: list[Row]) -> Tensor:
        forks = self.answers.forks
        first = self._resuming.logits(rows, self.answers.first_tokens)
        if not forks:
            return first
        if max(len(row.ids) for row in rows) + len(forks[-1]) > self.readout.max_tokens:
            raise RoleRulesError(
                f"the model reads {self.readout.max_tokens:,} tokens, and the prompts leave no "
                f"room for {quoted(self.readout.shown(*forks[-1]))}, with which several answers "
                "begin"
            )
        return self.answers.scores(first, self._resuming.after_forks(rows, forks))

    def _predict(self, requests: list[_Request]) -> Floats:
        return _finite(served(self._serve_logits, requests))

    @torch.no_grad()
    def _serve_logits(self, requests: list[_Request]) -> list[Floats]:
        return self._serve(requests, lambda rows, _: self._logits(rows))

    @torch.enable_grad()
    def _serve_gradients(self, requests: list[_Request]) -> list[Floats]:
        def gradients(rows: list[Row], asked: list[_Request]) -> Tensor:
            varied = [row.interventions[0].states.requires_grad_() for row in rows]
            logits = self._logits(rows)
            along = logits.new_tensor(np.array([request.direction for request in asked]))
            return torch.cat(torch.autograd.grad(logits, varied, along))

        return self._serve(requests, gradients)

    def _serve(
        self, requests: list[_Request], work: Callable[[list[Row], list[_Request]], Tensor]
    ) -> list[Floats]:
        """Give each request's result, from `work` on batches of rows."""

        def run(rows: Mapping[int, Row], batch: list[int]) -> Floats:
            return work([rows[n] for n in batch], [requests[n] for n in batch]).cpu().numpy()

        results: dict[int, Floats] = {}
        for numbers, texts in self._fitting_cache(requests):
            self._resuming.keep(texts)
            rows = {number: requests[number].row() for number in numbers}
            results |= self._resuming.in_batches(partial(run, rows), rows, len(self.answers.forks))
        return [results[number] for number in range(len(requests))]

    def _fitting_cache(self, requests: list[_Request]) -> Iterator[tuple[list[int], list[Any]]]:
        """Group the requests' numbers, each with texts whose readings the cache holds at once."""
        needs = [[self.ids(prompt) for prompt in request.needs] for request in requests]
        numbers: list[int] = []
        texts: dict[tuple[int, ...], None] = {}
        room = self._resuming.kept_tokens
        for number in sorted(range(len(requests)), key=needs.__getitem__):
            new = sum(len(ids) for ids in needs[number] if ids not in texts)
            if numbers and new > room:
                yield numbers, list(texts)
                numbers, texts = [], {}
                room = self._resuming.kept_tokens
            room -= new
            numbers.append(number)
            texts.update(dict.fromkeys(needs[number]))
        yield numbers, list(texts)


def _finite(results: Sequence[Floats]) -> Floats:
    stacked = np.stack(results)
    if not np.isfinite(stacked).all():
        raise RoleRulesError("the model's logits or gradients are not finite")
    return stacked
