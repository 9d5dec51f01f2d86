"""MIB's indirect-object task (Mueller et al. 2025), by a formula's terms and by DAS.

    python benchmarks/mib.py [--data FOLDER]

Each method sets one variable, position or token, at four heads of GPT-2's last token. It is scored
by the squared error of the logit gap from MIB's linear model, on prompts that GPT-2 gets right.
Names have their leading space here, unlike in MIB's code, so compare only within one run. That
also shifts the gap, so the linear model is taken both as MIB publishes it and fitted anew.
"""

from __future__ import annotations

import argparse
import json
import time
from contextlib import nullcontext
from pathlib import Path
from random import Random

import numpy as np
import pyvene
import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

from rolerules.maps.fitting.fit import Fitter
from rolerules.maps.patching.language_model import PromptedModel
from rolerules.maps.prompts.reading import read_prompts
from rolerules.maps.roles.terms import Term
from rolerules.maps.sites import HEAD, ModelPart, Site
from rolerules.maps.variables import Variable
from rolerules.networks.pretrained.kernels import fastest_kernel

HEADS = [Site(n, "last", ModelPart(HEAD, h)) for n, h in ((7, 3), (7, 9), (8, 6), (8, 10))]
TERMS = {"position": Term((), (Variable("source", ("name_C",)),)), "token": Term(("name_C",))}
PUBLISHED = np.array([0.048, 2.005, 0.768])  # The bias, and the weight of each variable's signal.
FITTED, TESTED, STEPS, BATCH, DIMENSIONS = 600, 600, 120, 16, 32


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


def signals(pairs, variables) -> np.ndarray:
    """[pairs, 3]: 1 for the bias, and -1 for each variable that is set and that an edit flips."""

    def signal(pair, variable: str) -> int:
        before, after = (TERMS[variable].bindings(prompt, "last") for prompt in pair)
        return -1 if variable in variables and before != after else 1

    return np.array([[1, *(signal(pair, variable) for variable in TERMS)] for pair in pairs])


def names_of(prompt) -> tuple[str, str]:
    """The indirect object, and the giver."""
    giver = prompt.words["name_C"]
    [other] = {prompt.words["name_A"], prompt.words["name_B"]} - {giver}
    return f" {other}", f" {giver}"


def gaps(model: PromptedModel, logits: np.ndarray, prompts) -> np.ndarray:
    columns = np.array([[*map(model.answers.texts.index, names_of(p))] for p in prompts])
    return np.take_along_axis(logits, columns, axis=1) @ [1, -1]


def refitted(model: PromptedModel, pairs) -> np.ndarray:
    """Fit the linear model as MIB does: to the gaps with no patch, and with the heads patched."""
    prompts = [prompt for prompt, _ in pairs]
    states = dict(model.record([prompt for pair in pairs for prompt in pair], HEADS))
    changes = (states[2 * n + 1] - states[2 * n] for n in range(len(pairs)))
    rows = [(p, dict(zip(HEADS, c, strict=True))) for p, c in zip(prompts, changes, strict=True)]
    found = [gaps(model, logits, prompts) for logits in (model.logits(prompts), model.added(rows))]
    given = np.vstack([signals(pairs, ()), signals(pairs, TERMS)])
    return np.linalg.lstsq(given, np.concatenate(found))[0]


def by_terms(model: PromptedModel, pairs, linear):
    """Fit `source(name_C) + word(name_C)` at each head, by least squares to the states alone."""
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


def by_das(model: PromptedModel, pairs, linear):
    """Train a subspace of each head for each variable, with pyvene's DAS."""
    encode = model.readout.tokenizer.encode

    def inputs(prompts) -> dict:
        ids = [torch.tensor(model.ids(prompt)) for prompt in prompts]
        return {"input_ids": pad_sequence(ids, batch_first=True)}  # Later padding changes nothing.

    def run(intervenable, batch) -> torch.Tensor:
        prompts, sources = zip(*batch, strict=True)
        last = [len(model.ids(prompt)) - 1 for prompt in prompts]
        units = [[[[h.part.number]] * len(batch), [[token] for token in last]] for h in HEADS]
        # The heads' states are recorded once, which spares pyvene a pass for each head.
        states = dict(model.record(sources, HEADS, keep=True))
        states = torch.tensor(np.stack([states[n] for n in range(len(batch))], axis=1))
        _, output = intervenable(
            inputs(prompts),
            unit_locations={"sources->base": (None, units)},
            source_representations=list(states[:, :, None, None]),
        )
        final = output.last_hidden_state[range(len(batch)), last]
        names = torch.tensor([[encode(name)[0] for name in names_of(p)] for p in prompts])
        return model.model.lm_head(final).gather(1, names) @ torch.tensor([1.0, -1.0])

    trained = {}
    for variable in TERMS:
        torch.manual_seed(0)
        head = {"component": "head_attention_value_output", "unit": "h.pos"}
        heads = [{"layer": h.layer, "low_rank_dimension": DIMENSIONS, **head} for h in HEADS]
        config = pyvene.IntervenableConfig(heads, pyvene.LowRankRotatedSpaceIntervention)
        intervenable = pyvene.IntervenableModel(config, model.model.transformer)
        optimiser = torch.optim.Adam(intervenable.get_trainable_parameters(), 0.05)
        random = Random(0)
        for _ in range(STEPS):
            batch = random.sample(pairs, BATCH)
            wanted = torch.tensor(signals(batch, [variable]) @ linear)
            optimiser.zero_grad()
            (run(intervenable, batch) - wanted).square().mean().backward()
            optimiser.step()
        trained[variable] = intervenable
    return torch.no_grad()(lambda variable, tested: run(trained[variable], tested).numpy())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    task = task_in(parser.parse_args().data / "data/prompts/mib-ioi")
    name = "openai-community/gpt2"
    # pyvene writes in place, which the gradient of the default attention forbids.
    gpt2 = transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager")
    gpt2.requires_grad_(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    fitted, tested = draw_pairs(task, FITTED, 0), draw_pairs(task, TESTED, 1)
    prompts = [prompt for prompt, _ in tested]
    model = PromptedModel(gpt2, tokenizer, task, prompts, None, parts=[HEAD])
    right = gaps(model, model.logits(prompts), prompts) > 0
    tested = [pair for pair, is_right in zip(tested, right, strict=True) if is_right]
    for linear in (PUBLISHED, refitted(model, fitted[:200])):
        print(f"The linear model {linear.round(3)}, on {len(tested)} pairs:")
        for method in (by_terms, by_das):
            started = time.process_time()
            with fastest_kernel(gpt2) if method is by_terms else nullcontext():  # As in a map.
                patched = method(model, fitted, linear)
            print(f"  {method.__name__}: {time.process_time() - started:.0f} CPU seconds")
            for variable in TERMS:
                errors = (patched(variable, tested) - signals(tested, [variable]) @ linear) ** 2
                spread = 2 * errors.std() / len(errors) ** 0.5
                print(f"    {variable}: {errors.mean():.2f} ± {spread:.2f}", flush=True)


if __name__ == "__main__":
    main()
