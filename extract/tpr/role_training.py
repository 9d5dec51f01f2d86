"""Train ROLE on a network's encodings."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Collection, Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from ..networks.seeding import repeatably
from ..syntax.parsed import Parsed
from .role import Batchable, RoleLearner, regulariser
from .role_recipes import RoleRecipe

CHECKS = 20  # How often validation error is measured, when the number of steps is fixed.


def train_role(
    train: Parsed,
    validation: Parsed,
    hidden: Collection[str],
    recipe: RoleRecipe,
    *,
    seed: int,
    device: str = "cpu",
    on_check: Callable[[], None] = lambda: None,
) -> RoleLearner:
    """Return the weights with the lowest validation loss."""
    hidden = hidden if recipe.hides_content else ()
    with repeatably(seed):
        model = RoleLearner(
            [str(word) for word in train.words.values],
            [str(symbol) for symbol in train.symbols(hidden).values],
            hidden,
            train.encodings.shape[1],
            recipe,
        ).to(device)
        _train(model, train, validation, recipe, np.random.default_rng(seed), on_check)
    return model.eval()


def _train(
    model: RoleLearner,
    train: Parsed,
    validation: Parsed,
    recipe: RoleRecipe,
    random: np.random.Generator,
    on_check: Callable[[], None],
) -> None:
    encodings, device = train.encodings, model.roles.device
    mean, scale = np.zeros_like(encodings[0]), 1.0
    if recipe.standardises:
        mean, scale = encodings.mean(axis=0), math.sqrt(encodings.var(axis=0).mean()) or 1.0
    data, held = model.prepare(train), model.prepare(validation)
    targets, held_targets = (
        torch.as_tensor((e - mean) / scale, dtype=torch.float32, device=device)
        for e in (encodings, validation.encodings)
    )
    optimiser = torch.optim.Adam(model.parameters(), recipe.learning_rate, fused=True)
    between = math.ceil(recipe.steps / CHECKS if recipe.steps else len(train) / recipe.batch_size)
    steps = recipe.steps or between * recipe.max_epochs
    best, best_loss, waited = copy.deepcopy(model.state_dict()), math.inf, 0
    batches = _batches(data, recipe, random)
    for step, rows in enumerate(islice(batches, steps), start=1):
        rate, weight = _schedule(recipe, step / steps)
        optimiser.param_groups[0]["lr"] = rate
        patterns = data.pattern_of[rows[:, 0]]
        longest = int(data.lengths[patterns].max())
        attention = model.attention(
            data.patterns[patterns, :longest], data.lengths[patterns], recipe.attention_noise
        )
        predicted = model(
            data.fillers[rows.flatten(), :longest], attention.repeat_interleave(rows.shape[1], 0)
        )
        error = (predicted - targets[rows.flatten()]).square().mean()
        optimiser.zero_grad()
        torch.autograd.backward(error + weight * regulariser(attention, recipe.r3_weight).mean())
        optimiser.step()
        if step % between and step < steps:
            continue
        on_check()
        if weight == recipe.regularisation:  # Losses compare only once the ramp is over.
            loss = _loss(model, held, held_targets, recipe)
            waited = 0 if loss < best_loss else waited + 1
            if not waited:
                best, best_loss = copy.deepcopy(model.state_dict()), loss
            elif waited >= recipe.patience:
                break
    model.load_state_dict(best)
    with torch.no_grad():
        model.output.weight *= scale
        model.output.bias.mul_(scale).add_(torch.as_tensor(mean, device=device))


def _schedule(recipe: RoleRecipe, done: float) -> tuple[float, float]:
    """The learning rate and the regulariser's weight, when this share of the steps is done."""
    if recipe.steps is None:
        return recipe.learning_rate, recipe.regularisation
    rate = min(done / 0.1, 0.5 + 0.5 * math.cos(math.pi * done))
    start, end = recipe.ramp
    ramp = min(1.0, max(0.0, (done - start) / (end - start)))
    return recipe.learning_rate * rate, recipe.regularisation * ramp


def _loss(model: RoleLearner, data: Batchable, targets: Tensor, recipe: RoleRecipe) -> float:
    attention = model.all_attention(data)
    error = (model.approximate(data, attention) - targets).square().mean()
    penalty = regulariser(attention, recipe.r3_weight)[data.pattern_of].mean()
    return float(error + recipe.regularisation * penalty)


def _batches(data: Batchable, recipe: RoleRecipe, random: np.random.Generator) -> Iterator[Tensor]:
    """Input numbers [batch, inputs per pattern]. The inputs of one row share a pattern."""
    pattern_of = data.pattern_of.cpu().numpy()
    by_pattern = np.argsort(pattern_of, kind="stable")
    sizes = np.bincount(pattern_of)
    starts = np.cumsum(sizes) - sizes
    while True:
        order = random.permutation(len(pattern_of))
        for leaders in np.array_split(order, math.ceil(len(order) / recipe.batch_size)):
            patterns = pattern_of[leaders][:, None]
            picks = random.integers(
                sizes[patterns], size=(len(leaders), recipe.inputs_per_pattern - 1)
            )
            rows = np.column_stack([leaders, by_pattern[starts[patterns] + picks]])
            yield torch.as_tensor(rows, device=data.fillers.device)
