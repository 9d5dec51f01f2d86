"""Where ROLE's rules fall well short of the formula, train ROLE again with the formula's features.

The usual assigner sees only the classes of content words. So it cannot learn a role that depends on
one of them, nor one that takes the whole task to work out, such as a word's place in the output.
"""

from __future__ import annotations

from dataclasses import replace

from ...support.progress import Progress
from ..causal.results import SUPPORTED
from ..causal.study import Study
from ..schemes.rule_list import RuleList
from .recipes import RECIPES, with_features
from .restarts import DESCRIBABLE, RoleOptions, Trained, restart

_MOST = 3


def with_guided_restarts(
    study: Study, usual: Trained, formula: RuleList, options: RoleOptions, progress: Progress
) -> Trained:
    """The training whose rules substitute best on validation inputs, with all the restarts."""
    recipe, trials = RECIPES[options.recipe], study.tuning.get("substitution")
    is_fixed = options.restarts or not recipe.adapts or study.approximator.bag or study.budget
    if is_fixed or trials is None or not (features := tuple(formula.features())):
        return usual

    def substitution(rules: RuleList) -> float:
        return trials.share(study.approximator.fit(rules)) or 0.0

    def scored(trained: Trained) -> float:
        trained.kept.substitution = substitution(RuleList(trained.rules, study.data.task))
        return trained.kept.substitution

    goal, tried = SUPPORTED * substitution(formula), {0: usual}
    scores, restarts = {0: scored(usual)}, list(usual.restarts)
    if scores[0] >= goal:
        return usual
    recipe = with_features(recipe, features)
    recipe = replace(recipe, steps=options.steps or recipe.steps)
    for number in range(len(restarts), len(restarts) + _MOST):
        tried[number] = found = restart(study.approximator, options, progress, number, recipe)
        scores[number] = scored(found)
        restarts.append(found.kept)
        if scores[number] >= goal and found.kept.exact_match >= DESCRIBABLE:
            break
    best = tried[max(scores, key=scores.__getitem__)]
    kept = best.kept
    for each in restarts:
        each.chosen = each is kept
    return best._replace(restarts=restarts)
