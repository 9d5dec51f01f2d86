"""Train ROLE on a network's encodings."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from ...networks.small.seeding import repeatably
from ..features.parsed import Parsed
from ..fit.bag import BagOfWords
from .learner import InputIds, RoleLearner, regulariser
from .recipes import RoleRecipe

CHECKS = 20  # How often validation error is measured, when the number of steps is fixed.
_FOLDS = 4
_SLOW_OUTPUT = 0.05  # Beside a bag of words, W has little left to learn, and would learn noise.


def train_role(
    train: Parsed,
    validation: Parsed,
    content_classes: Collection[str],
    recipe: RoleRecipe,
    *,
    seed: int,
    device: str = "cpu",
    bag: BagOfWords | None = None,
    on_check: Callable[[], None] = lambda: None,
) -> RoleLearner:
    """Return the weights with the lowest validation loss. A `bag` gives the fillers their start."""
    content_classes = content_classes if recipe.hides_content else ()
    with repeatably(seed, device):
        model = _untrained(train, content_classes, recipe, bag).to(device)
        _train(model, train, validation, recipe, bag, np.random.default_rng(seed), on_check)
    return model.eval()


def _untrained(
    train: Parsed, content_classes: Collection[str], recipe: RoleRecipe, bag: BagOfWords | None
) -> RoleLearner:
    fillers = bag.lexicon.words if bag else [str(word) for word in train.words.values]
    basis = bag.lexicon.basis if bag else None
    model = RoleLearner(
        fillers,
        [str(symbol) for symbol in train.symbols(content_classes).values]
        if content_classes
        else fillers,
        content_classes,
        train.encodings.shape[1],
        recipe,
        vector_size=0 if basis is None else basis.shape[1],
        shares=bag is not None and recipe.starts_from_bag,
        features={name: [*map(str, train.column(name).values)] for name in recipe.features},
    )
    with torch.no_grad():
        if basis is not None:
            model.vectors[1:] = torch.as_tensor(basis)
        if bag is not None and model.gains is not None:
            model.bag[1:] = torch.as_tensor(bag.vectors)
            model.output.weight.zero_()
            # The targets will be centred, and the bag of words is not.
            uses = bag.lexicon.uses / len(train)
            model.output.bias[:] = torch.as_tensor(-uses @ bag.vectors)
    return model


def _held_out_bags(bag: BagOfWords) -> Tensor:
    """One table after another, each fitted without a fold of the inputs, to use for that fold.

    The model's own bag has memorised the training inputs, and ROLE would learn to overrate it.
    """
    folds = np.arange(len(bag.train)) % _FOLDS
    bags = (np.pad(bag.without(folds == fold).vectors, ((1, 0), (0, 0))) for fold in range(_FOLDS))
    return torch.as_tensor(np.concatenate(list(bags)))


def _train(
    model: RoleLearner,
    train: Parsed,
    validation: Parsed,
    recipe: RoleRecipe,
    bag: BagOfWords | None,
    random: np.random.Generator,
    on_check: Callable[[], None],
) -> None:
    encodings, device = train.encodings, model.roles.device
    mean, scale = np.zeros_like(encodings[0]), 1.0
    if recipe.standardises:
        mean, scale = encodings.mean(axis=0), math.sqrt(encodings.var(axis=0).mean()) or 1.0
    bags = None
    if bag is not None and model.gains is not None:
        bags = _held_out_bags(bag).to(device) / scale
        model.bag /= scale
        model.output.bias.data /= scale
    data, held = model.prepare(train), model.prepare(validation)
    targets, held_targets = (
        torch.as_tensor((e - mean) / scale, dtype=torch.float32, device=device)
        for e in (encodings, validation.encodings)
    )
    learned = [p for p in model.parameters() if p.requires_grad]
    others = [p for p in learned if p is not model.output.weight]
    optimisers = _Adam(others, recipe.betas), _Adam([model.output.weight], recipe.betas)
    output_rate = 1.0 if bags is None else _SLOW_OUTPUT
    between = math.ceil(recipe.steps / CHECKS if recipe.steps else len(train) / recipe.batch_size)
    steps = recipe.steps or between * recipe.max_epochs
    best, best_loss, waited = copy.deepcopy(model.state_dict()), math.inf, 0
    batches = _batches(data, recipe, random)
    for step, rows in enumerate(islice(batches, steps), start=1):
        rate, weight = _schedule(recipe, step / steps)
        patterns = data.pattern_of[rows[:, 0]]
        longest = int(data.lengths[patterns].max())
        attention = model.attention(
            data.patterns[patterns, :longest], data.lengths[patterns], recipe.attention_noise
        )
        fillers, held_out = data.fillers[rows.flatten(), :longest], None
        if bags is not None:
            held_out = (fillers + rows.view(-1, 1) % _FOLDS * len(model.bag), bags)
        error = nn.functional.mse_loss(model(fillers, attention, held_out), targets[rows.flatten()])
        if weight:
            error = error + weight * regulariser(attention, recipe.r3_weight).mean()
        torch.autograd.backward(error)
        optimisers[0].step(rate)
        optimisers[1].step(rate * output_rate)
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
        if bags is not None:
            model.bag *= scale
        model.output.bias.mul_(scale).add_(torch.as_tensor(mean, device=device))


class _Adam:
    """The state for torch's `adam`. Its own class imports the compiler, which takes as long as a
    third of a training."""

    def __init__(self, parameters: Sequence[Tensor], betas: Sequence[float]) -> None:
        self.parameters = list(parameters)
        self.settings: Any = {"beta1": betas[0], "beta2": betas[1], "eps": 1e-8, "fused": True}
        self.settings |= {"weight_decay": 0, "amsgrad": False, "maximize": False}
        self.means, self.squares = ([*map(torch.zeros_like, parameters)] for _ in range(2))
        self.steps = [torch.zeros((), device=p.device) for p in parameters]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        gradients = [cast(Tensor, parameter.grad) for parameter in self.parameters]
        state: Any = self.parameters, gradients, self.means, self.squares, [], self.steps
        adam(*state, lr=rate, **self.settings)
        for parameter in self.parameters:
            parameter.grad = None


def _schedule(recipe: RoleRecipe, done: float) -> tuple[float, float]:
    """The learning rate and the regulariser's weight, when this share of the steps is done."""
    start, end = recipe.ramp
    if recipe.steps is None or start == end:
        return recipe.learning_rate, recipe.regularisation
    rate = min(done / 0.1, 0.5 + 0.5 * math.cos(math.pi * done))
    ramp = min(1.0, max(0.0, (done - start) / (end - start)))
    return recipe.learning_rate * rate, recipe.regularisation * ramp


def _loss(model: RoleLearner, data: InputIds, targets: Tensor, recipe: RoleRecipe) -> float:
    attention = model.all_attention(data)
    error = (model.approximate(data, attention) - targets).square().mean()
    penalty = regulariser(attention, recipe.r3_weight)[data.pattern_of].mean()
    return float(error + recipe.regularisation * penalty)


def _batches(data: InputIds, recipe: RoleRecipe, random: np.random.Generator) -> Iterator[Tensor]:
    """Input numbers [batch, inputs per pattern]. The inputs of one row share a pattern."""
    pattern_of = data.pattern_of.cpu().numpy()
    by_pattern = np.argsort(pattern_of, kind="stable")
    sizes = np.bincount(pattern_of)
    starts = np.cumsum(sizes) - sizes
    lengths = data.lengths.cpu().numpy()[pattern_of]
    while True:
        order = random.permutation(len(pattern_of))
        batches = np.array_split(order, math.ceil(len(order) / recipe.batch_size))
        if recipe.sorts_by_length:
            blurred = lengths[order] * random.uniform(0.7, 1.3, len(order))
            batches = np.array_split(order[np.argsort(blurred)], len(batches))
            batches = [batches[index] for index in random.permutation(len(batches))]
        for leaders in batches:
            patterns = pattern_of[leaders][:, None]
            picks = random.integers(
                sizes[patterns], size=(len(leaders), recipe.inputs_per_pattern - 1)
            )
            rows = np.column_stack([leaders, by_pattern[starts[patterns] + picks]])
            yield torch.as_tensor(rows, device=data.fillers.device)
