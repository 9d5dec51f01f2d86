"""Where ROLE's rules fall well short of the formula, train ROLE again with the formula's features.

The usual assigner sees only the classes of content words. So it cannot learn a role that depends on
one of them, nor one that takes the whole task to work out, such as a word's place in the output.
"""

from dataclasses import replace

from ...support.progress import Progress
from ..causal.results import SUPPORTED
from ..causal.study import Study
from ..schemes.rule_list import RuleList
from ..settings import Settings
from .recipes import RECIPES, with_features
from .restarts import DESCRIBABLE, Trained, restart

_MOST_RESTARTS = 3  # Each is one more chance, and takes three times the usual steps.


def with_guided_restarts(
    study: Study, usual: Trained, formula: RuleList, settings: Settings, progress: Progress
) -> Trained:
    """Return the restart whose rules have the best validation substitution, with all the records.

    `usual` is the best restart without the formula's features. No more are trained if it nearly
    matches the formula, nor with a set number of restarts, a large vocabulary or a budget.
    """
    recipe = RECIPES[settings.recipe]
    trials = study.tuning.get("substitution")
    no_guiding = settings.restarts or not recipe.adapts or study.scheme_fitter.bag or study.budget
    if no_guiding or trials is None or not formula.features():
        return usual

    def substitution(rules: RuleList) -> float:
        return trials.share(study.scheme_fitter.fit(rules)) or 0.0

    def record_substitution(trained: Trained) -> float:
        trained.kept.substitution = substitution(RuleList(trained.rules, study.data.task))
        return trained.kept.substitution

    goal = SUPPORTED * substitution(formula)
    if record_substitution(usual) >= goal:
        return usual
    recipe = with_features(recipe, tuple(formula.features()))
    recipe = replace(recipe, steps=settings.role_steps or recipe.steps)
    trainings = [usual]
    for number in range(len(usual.restarts), len(usual.restarts) + _MOST_RESTARTS):
        guided = restart(study.scheme_fitter, settings, progress, number, recipe)
        trainings.append(guided)
        if record_substitution(guided) >= goal and guided.kept.exact_match >= DESCRIBABLE:
            break
    best = max(trainings, key=lambda trained: trained.kept.substitution or 0.0)
    restarts = [record for trained in trainings for record in trained.restarts]
    kept = best.kept  # Read it first: `kept` depends on the flags that the loop changes.
    for record in restarts:
        record.chosen = record is kept
    return best._replace(restarts=restarts)
