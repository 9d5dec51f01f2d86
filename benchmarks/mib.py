"""MIB's indirect-object task (Mueller et al. 2025), by a formula's terms and by DAS.

    python benchmarks/mib.py [--data FOLDER]

Each method sets one variable, position or token, at four heads of GPT-2's last token. It is scored
by the squared error of the logit gap from MIB's linear model, on prompts that GPT-2 gets right.
Names have their leading space here, unlike in MIB's code, so compare only within one run.
"""

from __future__ import annotations

import argparse
import json
import time
from contextlib import ExitStack
from pathlib import Path
from random import Random

import numpy as np
import torch
import transformers
from torch.nn.utils.parametrizations import orthogonal
from torch.nn.utils.rnn import pad_sequence

from rolerules.maps.fitting.fit import Fitter
from rolerules.maps.patching.language_model import PromptedModel
from rolerules.maps.prompts.reading import read_prompts
from rolerules.maps.roles.terms import Term
from rolerules.maps.sites import HEAD, ModelPart, Site
from rolerules.maps.variables import Variable

HEADS = [Site(n, "last", ModelPart(HEAD, h)) for n, h in ((7, 3), (7, 9), (8, 6), (8, 10))]
TERMS = {"position": Term((), (Variable("source", ("name_C",)),)), "token": Term(("name_C",))}
BIAS, WEIGHTS = 0.048, {"position": 2.005, "token": 0.768}
FITTED, TESTED, STEPS, BATCH, DIMENSIONS = 300, 300, 120, 16, 32


def task_in(folder: Path):
    def read(name: str) -> list[str]:
        return json.loads((folder / f"{name}.json").read_text(encoding="utf-8"))

    slots = {"name_A": read("names"), "name_B": "name_A", "name_C": ["{name_A}", "{name_B}"]}
    slots |= {"place": read("places"), "object": read("objects")}
    return read_prompts({"template": read("templates"), "slots": slots, "answers": [" {name_A}"]})


def draw_pairs(task, count: int, seed: int) -> list:
    """By turns, the edit exchanges the two names, changes the giver, or does both."""
    random, pairs = Random(seed), []
    for number in range(count):
        edited = prompt = task.draw(random, "train")
        if number % 3 != 1:
            edited = task.exchanged(edited, "name_A", "name_B")
        if number % 3 != 0:
            edited = task.edit(edited, "name_C", random)
        pairs.append((prompt, edited))
    return pairs


def wanted_gap(pair, variable: str) -> float:
    before, after = (TERMS[variable].bindings(prompt, "last") for prompt in pair)
    return BIAS + sum(WEIGHTS.values()) - 2 * WEIGHTS[variable] * (before != after)


def names_of(prompt) -> tuple[str, str]:
    """The indirect object, and the giver."""
    giver = prompt.words["name_C"]
    [other] = {prompt.words["name_A"], prompt.words["name_B"]} - {giver}
    return f" {other}", f" {giver}"


def gaps(model: PromptedModel, logits: np.ndarray, prompts) -> np.ndarray:
    columns = np.array([[*map(model.answers.texts.index, names_of(p))] for p in prompts])
    return np.take_along_axis(logits, columns, axis=1) @ [1, -1]


def by_terms(model: PromptedModel, pairs):
    """Fit `source(name_C) + word(name_C)` at each head, by least squares."""
    prompts = [prompt for pair in pairs for prompt in pair]
    states = dict(model.record(prompts, HEADS))
    states = np.stack([states[n] for n in range(len(prompts))], axis=1)
    fitter = Fitter(prompts, np.arange(len(prompts)) // 2, "last")
    fits = [fitter.fit([*TERMS.values()], fitter.centred(each), 1.0) for each in states]

    def patched(variable: str, tested) -> np.ndarray:
        changes = [fit.only(list(TERMS).index(variable)).change(tested) for fit in fits]
        rows = zip(tested, zip(*changes, strict=True), strict=True)
        logits = model.added([(p, dict(zip(HEADS, each, strict=True))) for (p, _), each in rows])
        return gaps(model, logits, [prompt for prompt, _ in tested])

    return patched


def by_das(model: PromptedModel, pairs):
    """Train a subspace of each head for each variable, with plain hooks on the whole model."""
    gpt2, encode = model.model, model.readout.tokenizer.encode

    def run(batch, spaces) -> torch.Tensor:
        sources = dict(model.record([edited for _, edited in batch], HEADS))
        sources = torch.tensor(np.stack([sources[n] for n in range(len(batch))]))
        ids = [torch.tensor(model.ids(prompt)) for prompt, _ in batch]
        where = torch.arange(len(ids)), torch.tensor([len(each) - 1 for each in ids])

        def hook(number: int):
            def before(module, given):
                heads = given[0].unflatten(-1, (12, 64)).clone()
                at, basis = (*where, HEADS[number].part.number), spaces[number].weight
                heads[at] = heads[at] + (sources[:, number] - heads[at]) @ basis.T @ basis
                return (heads.flatten(-2),)

            projection = gpt2.transformer.h[HEADS[number].layer].attn.c_proj
            return projection.register_forward_pre_hook(before)

        with ExitStack() as hooks:
            for number in range(len(HEADS)):
                hooks.enter_context(hook(number))
            final = gpt2.transformer(pad_sequence(ids, batch_first=True)).last_hidden_state[where]
        names = torch.tensor([[encode(name)[0] for name in names_of(p)] for p, _ in batch])
        return gpt2.lm_head(final).gather(1, names) @ torch.tensor([1.0, -1.0])

    trained = {}
    for variable in TERMS:
        torch.manual_seed(0)
        spaces = [orthogonal(torch.nn.Linear(64, DIMENSIONS, bias=False)) for _ in HEADS]
        optimiser = torch.optim.Adam([p for space in spaces for p in space.parameters()], 0.05)
        random = Random(0)
        for _ in range(STEPS):
            batch = random.sample(pairs, BATCH)
            wanted = torch.tensor([wanted_gap(pair, variable) for pair in batch])
            optimiser.zero_grad()
            (run(batch, spaces) - wanted).square().mean().backward()
            optimiser.step()
        trained[variable] = spaces
    return torch.no_grad()(lambda variable, tested: run(tested, trained[variable]).numpy())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    task = task_in(parser.parse_args().data / "data/prompts/mib-ioi")
    name = "openai-community/gpt2"
    gpt2 = transformers.AutoModelForCausalLM.from_pretrained(name).eval().requires_grad_(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    fitted, tested = draw_pairs(task, FITTED, 0), draw_pairs(task, TESTED, 1)
    prompts = [prompt for prompt, _ in tested]
    model = PromptedModel(gpt2, tokenizer, task, prompts, None, parts=[HEAD])
    right = gaps(model, model.logits(prompts), prompts) > 0
    tested = [pair for pair, is_right in zip(tested, right, strict=True) if is_right]
    for method in (by_terms, by_das):
        started = time.process_time()
        patched = method(model, fitted)
        seconds = time.process_time() - started
        for variable in TERMS:
            errors = (patched(variable, tested) - [wanted_gap(p, variable) for p in tested]) ** 2
            spread = 2 * errors.std() / len(errors) ** 0.5
            print(f"{method.__name__}, {variable}: {errors.mean():.2f} ± {spread:.2f}")
        print(f"{method.__name__}: {seconds:.0f} CPU seconds, {len(tested)} pairs", flush=True)


if __name__ == "__main__":
    main()
