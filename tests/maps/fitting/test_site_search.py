"""The search for a site's formula, on planted states whose formula is known."""

from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from rolerules.maps.fitting.fit import Fitter
from rolerules.maps.fitting.rating import Rater
from rolerules.maps.fitting.search import SiteSearch
from rolerules.maps.patching.patches import Outcome, Slopes
from rolerules.maps.prompts.edits import validation_and_test_edits
from rolerules.maps.prompts.families import draw_families
from rolerules.maps.prompts.given import settle_variables
from rolerules.maps.prompts.reading import read_prompts
from rolerules.maps.roles.proposals import Proposals
from rolerules.maps.settings import MapSettings
from rolerules.maps.steps.formulas import _real_loss
from rolerules.support.threads import at_full_speed

NAMES, CITIES, WIDTH = [f"n{n}" for n in range(12)], [f"c{n}" for n in range(6)], 48
SLOTS = {"a": NAMES, "b": "a", "x": CITIES, "y": "x", "asked": ["{a}", "{b}"]}
SETTINGS = MapSettings(sample=400)
TASK = read_prompts({"template": "{a} {x} {b} {y} {asked} of", "slots": SLOTS})


@at_full_speed
def searched(keys, noise=0.1, vectors=(), task=TASK):
    """The state is a sum of random vectors, one for each of the `keys` of a prompt's words."""
    random, vectors = np.random.default_rng(0), dict(vectors)

    def state(prompt):
        words = {part.slot: part.text for part in prompt.parts if part.slot}
        found = [(key, 1) for key in keys(**words)] + [(prompt.text, noise)]
        return sum(size * vectors.setdefault(key, random.normal(size=WIDTH)) for key, size in found)

    validation, test = validation_and_test_edits(task, SETTINGS)
    families = draw_families(task, task.kinds, validation, test, SETTINGS).families
    prompts = [prompt for family in families for prompt in family]
    changes = np.array([state(edit.edited) - state(edit.prompt) for edit in validation])
    size = np.linalg.norm((changes * changes).sum(axis=1))
    fitter = Fitter(prompts, np.repeat(range(len(families)), [*map(len, families)]), "last")
    rater = Rater(fitter, [edit.pair for edit in validation], SETTINGS)
    search = SiteSearch(rater, Proposals(prompts, "last", SETTINGS), SETTINGS)
    slopes = Slopes(changes / size, changes @ changes.T / size, np.ones(len(changes)))

    def tried(fit):
        errors = np.square(fit.change([edit.pair for edit in validation]) - changes).sum(axis=1)
        return errors.sum() / np.square(changes).sum()

    found = search.best(rater.target(np.array([*map(state, prompts)]), slopes), tried)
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
        (
            lambda a, asked, x, y, **_: [x if a == asked else y],
            {"word(x, y) * [offset(asked) = 0]"},
        ),
        (lambda a, b, asked, **_: [b if a == asked else a], {"word(a, b) * [count = once]"}),
    ],
)
def test_the_planted_formula_is_found_and_no_groups_are_invented(keys, terms):
    assert set(map(str, searched(keys)[0])) == terms


def listing(length):
    slots = {f"w{n}": "w0" if n else NAMES for n in range(length)}
    template = " ".join(f"{{{slot}}}" for slot in slots) + " {q} of"
    copies = [f"{{{slot}}}" for slot in slots][:-1]
    return read_prompts({"template": template, "slots": slots | {"q": copies}})


@pytest.mark.parametrize("length", [4, 7])
def test_a_list_of_any_length_gets_the_same_rules(length):
    def keys(q, **words):
        words = list(words.values())
        return [(word, n == words.index(q) + 1) for n, word in enumerate(words)]

    [term], _ = searched(keys, task=listing(length))
    assert len(term.slots) == length and term.role_parts == ["[offset(q) = 1, other]"]


@pytest.mark.parametrize(
    ("keys", "terms"),
    [
        (lambda m, n: [int(m) + int(n)], {"sum(m, n)"}),
        (lambda m, n: [int(m) - int(n)], {"difference(m, n)"}),
        (lambda m, n: [int(m) < int(n), ("m", m)], {"order(m, n)", "word(m)"}),
        (lambda m, n: [("m", m), ("n", n)], {"word(m)", "word(n)"}),
    ],
)
def test_two_numbers_may_be_compared(keys, terms):
    task = read_prompts({"template": "{m} {n} of", "slots": {"m": [*range(20)], "n": "m"}})
    assert set(map(str, searched(keys, task=task)[0])) == terms


@pytest.mark.parametrize("is_smooth", [True, False])
def test_numbers_get_a_curve_only_if_they_lie_on_one(is_smooth):
    task = read_prompts({"template": "{a} {n} of", "slots": {"a": NAMES, "n": [*range(40)]}})
    ends = np.random.default_rng(2).normal(size=(2, WIDTH))
    bent = {str(n): 3 * np.array([n / 40, abs(n - 20) / 20]) @ ends for n in range(40)}
    [term], _ = searched(lambda n, **_: [n], 0.01, bent if is_smooth else (), task)
    assert term.slots == ("n",) and (2 < term.knots < 9 if is_smooth else not term.knots)


@pytest.mark.parametrize("given", ["label", "function", "nothing"])
def test_a_word_may_be_bound_to_the_kind_of_another(given):
    kinds = {f"k{k}": [f"d{k}{n}" for n in range(4)] for k in range(3)}
    demos = kinds if given == "label" else [word for words in kinds.values() for word in words]
    slots = {"demo": demos, "x": CITIES, "filler": NAMES[:4]}
    task = read_prompts({"template": "{filler} {demo} {x} of", "slots": slots})

    def kind(words):
        return words["demo"][1]

    settle_variables(task, MapSettings(variables=[kind] if given == "function" else None))
    [term], _ = searched(lambda demo, x, **_: [(x, demo[1]), demo[1]], task=task)
    factor = {"label": "label(demo)", "function": "kind", "nothing": "group(demo)"}[given]
    assert set(str(term).split(" * ")) == {"word(x)", factor}


def test_planted_groups_are_found():
    [term], _ = searched(lambda a, **_: [NAMES.index(a) % 3])
    assert set(map(frozenset, term.groups)) == {frozenset(NAMES[n::3]) for n in range(3)}


@pytest.mark.parametrize("is_product", [True, False])
def test_withheld_pairs_are_predicted_only_in_a_tensor_product(is_product):
    """In the product, a word has three numbers and a role two."""
    random = np.random.default_rng(1)
    f, w = (random.normal(size=size) for size in ((12, 3), (3, 2, WIDTH)))
    r = np.array([[1, 0.5], [-0.5, 1]])
    table = (
        np.einsum("am,bn,mnd->abd", f, r, w) if is_product else random.normal(size=(12, 2, WIDTH))
    )
    vectors = {(word, role): table[n, role] for n, word in enumerate(NAMES) for role in (0, 1)}
    [term], found = searched(
        lambda a, b, asked, **_: [(x, int(x == asked)) for x in (a, b)], 0.02, vectors
    )
    assert str(term) == "word(a, b) * [count = once, other]" and len(found.withheld.pairs) == 3
    [(m, _, _)] = [product.w.shape for product in found.products]
    assert (m <= 4) == is_product

    def contrasts(fit):
        pairs = found.withheld.pairs
        other = next(name for name in NAMES if name not in dict(pairs))
        return fit.vectors(0, pairs) - fit.vectors(0, [(other, role) for _, role in pairs])

    wanted = contrasts(found.fit)
    error = np.square(contrasts(found.withheld.predicted) - wanted).sum() / np.square(wanted).sum()
    assert error < 0.02 if is_product else error > 0.3


def test_chance_repeats_count_only_for_a_lists_latest_slot():
    slots = dict.fromkeys("abcde", CITIES) | {"q": ["{a}", "{b}"], "z": CITIES}
    task = read_prompts({"template": "{a} {b} {c} {q} {d} {e} {z} of", "slots": slots})
    random = Random(0)
    prompts = [task.draw(random, "train") for _ in range(400)]
    assert Proposals(prompts, "last", SETTINGS).copies == ["q", "z"]
    assert Proposals(prompts, "c", SETTINGS).copies == ["c"]


def test_the_check_of_groups_sees_edits_that_do_little_but_are_predicted_to_do_much():
    real = np.array([[3.0, 0], [3, 0], [3, 0], [0.1, 0]] * 20)

    def outcome(site, rows, changes, real):
        return Outcome(0 * real, real, 0 * real + [3, 0])

    patches = SimpleNamespace(before=0 * real, pairs=list, outcome=outcome)
    job, fit = SimpleNamespace(settings=SETTINGS), SimpleNamespace(change=list)
    assert _real_loss(job, patches, None, np.arange(80), real, fit) > SETTINGS.lost_by_groups
