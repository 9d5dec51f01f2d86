"""The search for a site's formula, on planted states whose formula is known."""

import numpy as np
import pytest

from rolerules.causal.patches import Slopes
from rolerules.causal.prompt_edits import draw_families, held_edits
from rolerules.fit.site_fit import Fitter
from rolerules.search.halving import Loss
from rolerules.search.site_search import SiteSearch
from rolerules.support.threads import with_one_blas_thread
from rolerules.tasks.prompts.reading import read_prompts

NAMES, CITIES, WIDTH = [f"n{n}" for n in range(12)], [f"c{n}" for n in range(6)], 48
SLOTS = {"a": NAMES, "b": "a", "x": CITIES, "y": "x", "asked": ["{a}", "{b}"]}
TASK = read_prompts({"template": "{a} {x} {b} {y} {asked} of", "slots": SLOTS})


@with_one_blas_thread
def searched(keys, noise=0.1):
    """The state is a sum of random vectors, one for each of the `keys` of a prompt's words."""
    random, vectors = np.random.default_rng(0), {}

    def state(prompt):
        words = {part.slot: part.text for part in prompt.parts if part.slot}
        found = [(key, 1) for key in keys(**words)] + [(prompt.text, noise)]
        return sum(size * vectors.setdefault(key, random.normal(size=WIDTH)) for key, size in found)

    slots = ["a", "b", "x", "y", "asked"]
    validation, test = held_edits(TASK, slots, 40, 0)
    families = draw_families(TASK, slots, validation + test, 400, 0)
    prompts = [prompt for family in families for prompt in family]
    changes = np.array([state(edited) - state(prompt) for _, prompt, edited in validation])
    size = np.linalg.norm((changes * changes).sum(axis=1))
    fitter = Fitter(prompts, np.repeat(range(len(families)), [*map(len, families)]), "last")
    search = SiteSearch(fitter, [edit[1:] for edit in validation], 0)
    slopes = Slopes(changes / size, changes @ changes.T / size)

    def tried(fit):
        errors = np.square(fit.change([edit[1:] for edit in validation]) - changes).sum(axis=1)
        return Loss(errors / np.square(changes).sum())

    fit = search.best(np.array([*map(state, prompts)]), slopes, tried).fit
    wanted = np.array([state(edited) - state(prompt) for _, prompt, edited in test])
    error = np.square(fit.change([edit[1:] for edit in test]) - wanted).sum()
    assert error < 0.15 * np.square(wanted).sum()
    return [part.term for part in fit.parts]


@pytest.mark.parametrize(
    ("keys", "terms"),
    [
        (lambda asked, **_: [asked], {"word(asked)"}),
        (lambda a, asked, **_: [asked, a == asked], {"word(asked)", "source(asked)"}),
        (lambda x, y, **_: [x, y], {"word(x, y)"}),
        (lambda a, asked, x, y, **_: [x if a == asked else y], {"word(x, y) * paired(asked)"}),
        (lambda a, b, asked, **_: [b if a == asked else a], {"word(a, b, asked) * count"}),
    ],
)
def test_the_planted_formula_is_found_and_no_groups_are_invented(keys, terms):
    assert set(map(str, searched(keys))) == terms


def test_planted_groups_are_found():
    [term] = searched(lambda a, **_: [NAMES.index(a) % 3])
    assert set(map(frozenset, term.groups)) == {frozenset(NAMES[n::3]) for n in range(3)}
