"""How ROLE is trained. `docs/method.md` gives the reason for each departure from the paper."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class RoleRecipe:
    """The sizes of a ROLE model, and the settings of its training."""

    hides_content: bool  # Whether the assigner sees only the class of a content word.
    filler_size: int
    role_size: int
    lstm_size: int
    batch_size: int  # Patterns in a step. A pattern is what the assigner sees of an input.
    inputs_per_pattern: int
    learning_rate: float
    regularisation: float
    restarts: int
    # With `steps`, the learning rate rises and then decays, and the regulariser grows from zero
    # between the two shares of the steps in `ramp`. Without, both are constant, and training stops
    # after `patience` epochs with no better validation loss.
    steps: int | None = None
    ramp: tuple[float, float] = (0.0, 0.0)
    betas: tuple[float, float] = (0.9, 0.999)  # Adam's.
    r3_weight: float = 1.0  # Of the penalty on two words in one role.
    attention_noise: float = 0.0  # The scale of Gumbel noise on the logits, in training only.
    standardises: bool = False  # Scale encodings to unit variance, so settings suit any network.
    adapts: bool = False  # Whether restarts vary the regularisation, and prefer short rules.
    starts_from_bag: bool = False  # Whether it has the low-rank fit's term g · U too.
    sorts_by_length: bool = False  # Batches of like length waste little on padding.
    patience: int = 10
    max_epochs: int = 200
    roles: int = 50
    features: tuple[str, ...] = ()  # What the assigner is told of each word, besides its symbol.


RECIPES = {
    "classes": RoleRecipe(
        hides_content=True,
        filler_size=20,
        role_size=20,
        lstm_size=32,
        batch_size=48,
        inputs_per_pattern=4,
        learning_rate=0.03,
        regularisation=0.3,
        restarts=2,
        steps=450,
        ramp=(0.35, 0.85),  # Begun sooner, the regulariser freezes the roles while they are few.
        betas=(0.85, 0.97),  # A short memory suits so few steps.
        r3_weight=0.02,
        attention_noise=0.3,
        standardises=True,
        adapts=True,
    ),
    # Appendix A.4. It gives no size for the LSTM.
    "paper": RoleRecipe(
        hides_content=False,
        filler_size=100,
        role_size=50,
        lstm_size=64,
        batch_size=32,
        inputs_per_pattern=1,
        learning_rate=0.001,
        regularisation=0.02,
        restarts=1,
    ),
}


def for_large_vocabulary(recipe: RoleRecipe) -> RoleRecipe:
    """Adapt a recipe to sentences, which rarely share a pattern or follow short rules exactly."""
    if not recipe.adapts:
        return recipe
    return replace(
        recipe,
        batch_size=64,
        inputs_per_pattern=1,
        learning_rate=0.02,
        restarts=3,
        steps=800,
        ramp=(0.2, 0.7),
        betas=RoleRecipe.betas,
        regularisation=0.01,
        r3_weight=0.1,
        adapts=False,
        starts_from_bag=True,
        sorts_by_length=True,
    )


def with_features(recipe: RoleRecipe, features: tuple[str, ...]) -> RoleRecipe:
    """Adapt a recipe to an assigner that sees one word at a time, with these features.

    It cannot keep two words out of one role, so the penalty R3 is off. Its roles are finer and take
    longer to separate, so it trains for three times the steps.
    """
    return replace(recipe, features=features, r3_weight=0.0, steps=3 * (recipe.steps or 0))
