"""Train ROLE on a network's encodings."""

import copy
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from ...networks.small.seeding import seeded_on_one_thread
from ..features.parsed import Parsed
from ..fit.bag import BagOfWords
from .learner import InputIds, RoleLearner, regulariser
from .recipes import RoleRecipe

CHECKS = 20  # How often validation error is measured, when the number of steps is fixed.
_FOLDS = 4  # With more, each held-out bag of words is nearer the real one, and more are fitted.
_SLOW_OUTPUT = 0.05  # Scales W's learning rate if there is a bag of words, or W would fit noise.


class _Examples(NamedTuple):
    ids: InputIds
    targets: Tensor  # [inputs, d]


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
    """Train ROLE, and return it as it was at its lowest validation loss. A `bag` starts it off."""
    content_classes = content_classes if recipe.hides_content else ()
    with seeded_on_one_thread(seed, device):
        model = _untrained(train, content_classes, recipe, bag).to(device)
        _train(model, train, validation, bag, np.random.default_rng(seed), on_check)
    return model.eval()


def _untrained(
    train: Parsed, content_classes: Collection[str], recipe: RoleRecipe, bag: BagOfWords | None
) -> RoleLearner:
    """Build a model for these inputs, with any frozen word vectors and bag of words filled in."""
    fillers = bag.lexicon.words if bag else [str(word) for word in train.words.values]
    symbols = [str(symbol) for symbol in train.symbols(content_classes).values]
    basis = bag.lexicon.basis if bag else None
    model = RoleLearner(
        fillers,
        symbols if content_classes else fillers,
        content_classes,
        train.encodings.shape[1],
        recipe,
        vector_size=0 if basis is None else basis.shape[1],
        has_bag=bag is not None and recipe.starts_from_bag,
        features={name: list(map(str, train.column(name).values)) for name in recipe.features},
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
    """Stack a bag of words for each fold, fitted without it, as [folds × (1 + fillers), d].

    The model's own bag has memorised the training inputs, and ROLE would learn to overrate it.
    """
    folds = np.arange(len(bag.train)) % _FOLDS
    bags = (np.pad(bag.without(folds == fold).vectors, ((1, 0), (0, 0))) for fold in range(_FOLDS))
    return torch.as_tensor(np.concatenate(list(bags)))


def _train(
    model: RoleLearner,
    train: Parsed,
    validation: Parsed,
    bag: BagOfWords | None,
    random: np.random.Generator,
    on_check: Callable[[], None],
) -> None:
    """Train the model in place on standardised encodings, and then undo the standardising."""
    device = model.roles.device
    mean = np.zeros_like(train.encodings[0])
    scale = 1.0
    if model.recipe.standardises:
        mean = train.encodings.mean(axis=0)
        scale = math.sqrt(train.encodings.var(axis=0).mean()) or 1.0

    def examples(parsed: Parsed) -> _Examples:
        targets = torch.as_tensor((parsed.encodings - mean) / scale, dtype=torch.float32)
        return _Examples(model.prepare(parsed), targets.to(device))

    bags = None  # The held-out bags of words, if the model has a bag.
    if bag is not None and model.gains is not None:
        bags = _held_out_bags(bag).to(device) / scale
        model.bag /= scale
        model.output.bias.data /= scale
    _descend(model, examples(train), examples(validation), bags, random, on_check)
    with torch.no_grad():
        model.output.weight *= scale
        if bags is not None:
            model.bag *= scale
        model.output.bias.mul_(scale).add_(torch.as_tensor(mean, device=device))


def _descend(
    model: RoleLearner,
    train: _Examples,
    validation: _Examples,
    bags: Tensor | None,
    random: np.random.Generator,
    on_check: Callable[[], None],
) -> None:
    """Take gradient steps, and leave the model with the weights of the lowest validation loss."""
    recipe = model.recipe
    others = [p for p in model.parameters() if p.requires_grad and p is not model.output.weight]
    optimiser = _Adam(others, recipe.betas)
    output_optimiser = _Adam([model.output.weight], recipe.betas)
    epoch = len(train.targets) / recipe.batch_size
    check_every = math.ceil(recipe.steps / CHECKS if recipe.steps else epoch)
    steps = recipe.steps or check_every * recipe.max_epochs
    best = copy.deepcopy(model.state_dict())
    best_loss = math.inf
    checks_since_best = 0
    for step, rows in enumerate(islice(_batches(train.ids, recipe, random), steps), start=1):
        rate, regularisation = _schedule(recipe, step / steps)
        torch.autograd.backward(_batch_loss(model, train, rows, bags, regularisation))
        optimiser.step(rate)
        output_optimiser.step(rate if bags is None else rate * _SLOW_OUTPUT)
        if step % check_every != 0 and step < steps:
            continue
        on_check()
        if regularisation == recipe.regularisation:  # Losses compare only once the ramp is over.
            loss = _validation_loss(model, validation)
            checks_since_best = 0 if loss < best_loss else checks_since_best + 1
            if checks_since_best == 0:
                best = copy.deepcopy(model.state_dict())
                best_loss = loss
            elif checks_since_best >= recipe.patience:
                break
    model.load_state_dict(best)


def _batch_loss(
    model: RoleLearner, train: _Examples, rows: Tensor, bags: Tensor | None, regularisation: float
) -> Tensor:
    """Return the squared error plus the penalty, for one of the batches from `_batches`."""
    data, targets = train
    patterns = data.pattern_of[rows[:, 0]]
    lengths = data.lengths[patterns]
    longest = int(lengths.max())
    noise = model.recipe.attention_noise
    attention = model.attention(data.patterns[patterns, :longest], lengths, noise)
    fillers = data.fillers[rows.flatten(), :longest]
    held_out = None
    if bags is not None:  # Each input reads the bag that was fitted without its fold.
        held_out = (fillers + rows.view(-1, 1) % _FOLDS * len(model.bag), bags)
    loss = nn.functional.mse_loss(model(fillers, attention, held_out), targets[rows.flatten()])
    if regularisation:
        loss = loss + regularisation * regulariser(attention, model.recipe.r3_weight).mean()
    return loss


class _Adam:
    """A bare Adam. torch's class imports its compiler, which costs a third of a training's time."""

    def __init__(self, parameters: Sequence[Tensor], betas: Sequence[float]) -> None:
        self.parameters = list(parameters)
        self.settings: Any = {"beta1": betas[0], "beta2": betas[1], "eps": 1e-8, "fused": True}
        self.settings |= {"weight_decay": 0, "amsgrad": False, "maximize": False}
        self.means = [torch.zeros_like(p) for p in parameters]
        self.squares = [torch.zeros_like(p) for p in parameters]
        self.steps = [torch.zeros((), device=p.device) for p in parameters]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Update the parameters from their gradients, and clear those."""
        gradients = [cast(Tensor, parameter.grad) for parameter in self.parameters]
        state: Any = self.parameters, gradients, self.means, self.squares, [], self.steps
        adam(*state, lr=rate, **self.settings)
        for parameter in self.parameters:
            parameter.grad = None


def _schedule(recipe: RoleRecipe, done: float) -> tuple[float, float]:
    """Return the learning rate and the regulariser's weight, at this share of the steps."""
    start, end = recipe.ramp
    if recipe.steps is None or start == end:
        return recipe.learning_rate, recipe.regularisation
    rate = min(done / 0.1, 0.5 + 0.5 * math.cos(math.pi * done))  # Warm-up, then cosine decay.
    ramp = min(1.0, max(0.0, (done - start) / (end - start)))
    return recipe.learning_rate * rate, recipe.regularisation * ramp


def _validation_loss(model: RoleLearner, validation: _Examples) -> float:
    attention = model.all_attention(validation.ids)
    error = (model.approximate(validation.ids, attention) - validation.targets).square().mean()
    penalty = regulariser(attention, model.recipe.r3_weight)[validation.ids.pattern_of].mean()
    return float(error + model.recipe.regularisation * penalty)


def _batches(data: InputIds, recipe: RoleRecipe, random: np.random.Generator) -> Iterator[Tensor]:
    """Yield input numbers [batch, inputs per pattern] for ever. A row's inputs share a pattern."""
    pattern_of = data.pattern_of.cpu().numpy()
    by_pattern = np.argsort(pattern_of, kind="stable")
    sizes = np.bincount(pattern_of)
    starts = np.cumsum(sizes) - sizes
    lengths = data.lengths.cpu().numpy()[pattern_of]
    while True:
        order = random.permutation(len(pattern_of))
        batches = np.array_split(order, math.ceil(len(order) / recipe.batch_size))
        if recipe.sorts_by_length:  # Noise on the lengths varies the batches from epoch to epoch.
            blurred = lengths[order] * random.uniform(0.7, 1.3, len(order))
            batches = np.array_split(order[np.argsort(blurred)], len(batches))
            batches = [batches[index] for index in random.permutation(len(batches))]
        for leaders in batches:  # Each leader is joined by random inputs of its pattern.
            patterns = pattern_of[leaders][:, None]
            picks = random.integers(
                sizes[patterns], size=(len(leaders), recipe.inputs_per_pattern - 1)
            )
            rows = np.column_stack([leaders, by_pattern[starts[patterns] + picks]])
            yield torch.as_tensor(rows, device=data.fillers.device)
