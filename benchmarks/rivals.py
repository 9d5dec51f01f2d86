"""The usual ways to steer at a site: one-dimensional DAS, and the difference of means.

Both find a direction, and patch in the edited prompt's state along it. They run the whole model
with plain hooks, as other tools do, and so also check the map's own short cuts.
"""

from __future__ import annotations

from functools import cache
from itertools import cycle, islice

import torch
from torch.nn.utils.rnn import pad_sequence

from rolerules.networks.pretrained.stream import Stream

STEPS, BATCH, RATE = 100, 4, 5e-3  # As in CausalGym.


class Oracle:
    """It takes tokens and positions from `prompted`. Answers must differ in their first token."""

    def __init__(self, prompted) -> None:
        self.prompted, self.model = prompted, prompted.model
        self.blocks, texts = Stream(self.model).blocks, prompted.answers.texts
        self.columns = [prompted.readout.text_ids(text)[0] for text in texts or ()] or slice(None)
        self.read = cache(self._read)
        self.forget = self.read.cache_clear

    def _hook(self, layer: int, change):
        if layer:
            return self.blocks[layer - 1].register_forward_hook(lambda b, given, out: change(out))
        return self.blocks[0].register_forward_pre_hook(lambda b, a: (change(a[0]), *a[1:]))

    def _run(self, prompts) -> torch.Tensor:
        """Log-probabilities. Padding comes after the prompt, where it changes nothing."""
        ids = [torch.tensor(self.prompted.ids(prompt)) for prompt in prompts]
        final = self.model.base_model(pad_sequence(ids, batch_first=True)).last_hidden_state
        last = final[range(len(ids)), [len(each) - 1 for each in ids]]
        return self.model.get_output_embeddings()(last)[:, self.columns].log_softmax(1)

    def _read(self, prompt) -> tuple[list[torch.Tensor], torch.Tensor]:
        streams: list[torch.Tensor] = []
        hooks = [
            self._hook(n, lambda s: streams.append(s[0]) or s) for n in range(len(self.blocks) + 1)
        ]
        chances = self._run([prompt])[0]
        for hook in hooks:
            hook.remove()
        return streams, chances

    def state(self, site, prompt) -> torch.Tensor:
        return self.read(prompt)[0][site.layer][self.prompted.places(prompt)[site.position]]

    def real(self, site, edits) -> torch.Tensor:
        return torch.stack([self.state(site, e.edited) - self.state(site, e.prompt) for e in edits])

    def patched(self, site, edits, changes: torch.Tensor) -> torch.Tensor:
        tokens = [self.prompted.places(edit.prompt)[site.position] for edit in edits]
        where = torch.arange(len(edits)), torch.tensor(tokens)
        with self._hook(site.layer, lambda s: s.index_put(where, changes, accumulate=True)):
            return self._run([edit.prompt for edit in edits])

    def reaching(self, site, edits) -> list:
        def start(prompt) -> tuple[int, ...]:
            return self.prompted.ids(prompt)[: self.prompted.places(prompt)[site.position] + 1]

        return [edit for edit in edits if start(edit.prompt) != start(edit.edited)]

    def by_formula(self, site):
        return lambda edits: torch.tensor(
            site.change([edit.prompt.text for edit in edits], [edit.edited.text for edit in edits])
        )

    def along(self, site, direction: torch.Tensor):
        unit = direction / direction.norm().clamp(min=1e-9)
        return lambda edits: (self.real(site, edits) @ unit)[:, None] * unit

    def recovered(self, site, edits, changes) -> float:
        edits = self.reaching(site, edits)
        real = self.patched(site, edits, self.real(site, edits))
        before = torch.stack([self.read(edit.prompt)[1] for edit in edits])
        error, whole = (
            ((other.exp() - real.exp()) * (other - real)).sum()
            for other in (self.patched(site, edits, changes(edits)), before)
        )
        return float(1 - error / whole)


def das(oracle: Oracle, task, site, edits) -> torch.Tensor:
    """Trained to give the edited prompt's own prediction, so that it needs no right answer."""
    width, edits = len(site.bias), cycle(oracle.reaching(site, edits))
    direction = torch.randn(width, generator=torch.Generator().manual_seed(0)) / width**0.5
    optimiser = torch.optim.Adam([direction.requires_grad_()], RATE)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(10 * (step + 1) / STEPS, (1 - step / STEPS) / 0.9)
    )
    for _ in range(STEPS):
        batch = list(islice(edits, BATCH))
        wanted = torch.stack([oracle.read(edit.edited)[1] for edit in batch]).exp()
        found = oracle.patched(site, batch, oracle.along(site, direction)(batch))
        optimiser.zero_grad()
        (-(wanted * found).sum(1).mean()).backward()
        optimiser.step()
        schedule.step()
    return direction.detach()


def difference_of_means(oracle: Oracle, task, site, edits) -> torch.Tensor:
    """Between the file's two labels, or else by whether the last slot repeats the first."""

    def side(prompt) -> str | bool:
        words = [part for part in prompt.parts if part.slot]
        labels = (min(s) for w in words if (s := task.slots[w.slot].labels_by_value.get(w.text)))
        return next(labels, words[0].text == words[-1].text)

    prompts = [prompt for edit in edits for prompt in edit.pair]
    states = torch.stack([oracle.state(site, prompt) for prompt in prompts])
    is_first = torch.tensor([side(prompt) == side(prompts[0]) for prompt in prompts])
    return states[is_first].mean(0) - states[~is_first].mean(0)
