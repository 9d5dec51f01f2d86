"""The search for a site's formula, on planted states whose formula is known."""

import numpy as np
import pytest

from rolerules.maps.fitting.fit import Fitter
from rolerules.maps.fitting.search import SiteSearch
from rolerules.maps.patching.patches import Slopes
from rolerules.maps.prompts.edits import validation_and_test_edits
from rolerules.maps.prompts.families import draw_families
from rolerules.maps.prompts.reading import read_prompts
from rolerules.maps.settings import MapSettings
from rolerules.support.threads import with_one_blas_thread

NAMES, CITIES, WIDTH = [f"n{n}" for n in range(12)], [f"c{n}" for n in range(6)], 48
SLOTS = {"a": NAMES, "b": "a", "x": CITIES, "y": "x", "asked": ["{a}", "{b}"]}
SETTINGS = MapSettings(sample=400)
TASK = read_prompts({"template": "{a} {x} {b} {y} {asked} of", "slots": SLOTS})


@with_one_blas_thread
def searched(keys, noise=0.1, vectors=()):
    """The state is a sum of random vectors, one for each of the `keys` of a prompt's words."""
    random, vectors = np.random.default_rng(0), dict(vectors)

    def state(prompt):
        words = {part.slot: part.text for part in prompt.parts if part.slot}
        found = [(key, 1) for key in keys(**words)] + [(prompt.text, noise)]
        return sum(size * vectors.setdefault(key, random.normal(size=WIDTH)) for key, size in found)

    validation, test = validation_and_test_edits(TASK, SETTINGS)
    families = draw_families(TASK, TASK.kinds, validation, test, SETTINGS).families
    prompts = [prompt for family in families for prompt in family]
    changes = np.array([state(edit.edited) - state(edit.prompt) for edit in validation])
    size = np.linalg.norm((changes * changes).sum(axis=1))
    fitter = Fitter(prompts, np.repeat(range(len(families)), [*map(len, families)]), "last")
    search = SiteSearch(fitter, [edit.pair for edit in validation], SETTINGS)
    slopes = Slopes(changes / size, changes @ changes.T / size, np.ones(len(changes)))

    def tried(fit):
        errors = np.square(fit.change([edit.pair for edit in validation]) - changes).sum(axis=1)
        return errors.sum() / np.square(changes).sum()

    found = search.best(np.array([*map(state, prompts)]), slopes, tried)
    fit = found.fit
    wanted = np.array([state(edit.edited) - state(edit.prompt) for edit in test])
    error = np.square(fit.change([edit.pair for edit in test]) - wanted).sum()
    assert error < 0.15 * np.square(wanted).sum()
    return [part.term for part in fit.parts], found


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
    assert set(map(str, searched(keys)[0])) == terms


def test_planted_groups_are_found():
    [term], _ = searched(lambda a, **_: [NAMES.index(a) % 3])
    assert set(map(frozenset, term.groups)) == {frozenset(NAMES[n::3]) for n in range(3)}


@pytest.mark.parametrize("is_product", [True, False])
def test_withheld_pairs_are_predicted_only_in_a_tensor_product(is_product):
    """In the product, a word has three numbers and a role two."""
    random = np.random.default_rng(1)
    f, r, w = (random.normal(size=size) for size in ((12, 3), (2, 2), (3, 2, WIDTH)))
    table = (
        np.einsum("am,bn,mnd->abd", f, r, w) if is_product else random.normal(size=(12, 2, WIDTH))
    )
    vectors = {(word, role): table[n, role] for n, word in enumerate(NAMES) for role in (0, 1)}
    [term], found = searched(
        lambda a, b, asked, **_: [(x, int(x == asked)) for x in (a, b)], 0.02, vectors
    )
    assert str(term) == "word(a, b, asked) * count" and len(found.withheld.pairs) == 3
    [(m, _, _)] = [product.w.shape for product in found.products]
    assert (m <= 4) == is_product

    def contrasts(fit):
        pairs = found.withheld.pairs
        other = next(name for name in NAMES if name not in dict(pairs))
        return fit.vectors(0, pairs) - fit.vectors(0, [(other, role) for _, role in pairs])

    wanted = contrasts(found.fit)
    error = np.square(contrasts(found.withheld.predicted) - wanted).sum() / np.square(wanted).sum()
    assert error < 0.02 if is_product else error > 0.3
