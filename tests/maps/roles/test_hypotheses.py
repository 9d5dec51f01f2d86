"""A user's own formulas and variables, on a model that is wired to look a city up by its name."""

import json
import runpy

import numpy as np
import pytest
import tiny
import torch
import wired
from mapping import mapped

from rolerules import Layers, RoleRulesError
from rolerules.maps.variables import number_of

pytestmark = pytest.mark.xdist_group("hypotheses")


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    network, prompts = wired.case("keys")
    return mapped(tmp_path_factory.mktemp("keys"), network, prompts=prompts)


def test_every_formula_of_a_map_is_read_back_and_scores_as_the_maps_own(found):
    for site in (site for site in found.sites if site.formula and site.layer):
        tested = found.fit(site.layer, site.position, site.formula)
        assert tested.formula == site.formula
        assert tested.difference.value == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("formula", "is_enough"),
    [
        ("word(x, y) * paired(q)", True),
        ("word(x,y)*[offset(q)=0,other]*slot", True),
        ("word(x) * source(q) + word(y) * source(q)", True),
        ("word(x, y) + source(q)", False),
        ("word(a, b, q) * count + word(a, b) * same(q) + word(x) * word(y) + template", False),
    ],
)
def test_a_formula_is_scored_beside_the_maps(found, formula, is_enough):
    tested = found.fit(2, "last", formula)
    assert tested.low <= tested.recovered <= tested.high and tested.own.recovered > 0.99
    assert tested.recovered > 0.98 if is_enough else tested.difference.high < -0.1


@pytest.mark.parametrize(
    ("formula", "cause", "marked"),
    [
        ("word(x, z)", "no slot 'z'", "z"),
        ("word(x, y) * piared(q)", "Did you mean 'paired'", "piared"),
        ("word(x, y) * [count = 1]", "never '1' here", "1"),
        ("word(x, y) * [other, count = once]", "after other", "count"),
        ("word(x) + count", "said of a word", "count"),
        ("word(x) + + word(y)", "cannot stand here", "+"),
        ("word(x, y", "ends too early", " "),
        ("curve(x, knots = 3)", "needs words that are numbers", "curve"),
        ("group(x)", "no clear groups", "group"),
        ("source(a, b)", "takes 1 slot", "source"),
    ],
)
def test_a_mistake_gets_a_caret(found, formula, cause, marked):
    with pytest.raises(RoleRulesError, match=cause) as error:
        found.fit(2, "last", formula)
    *_, line, carets = str(error.value).split("\n")
    assert "".join(c for c, mark in zip(line + " ", carets, strict=False) if mark == "^") == marked


def asked_city(words):
    return words["x"] if words["q"] == words["a"] else words["y"]


def test_a_users_variable_is_tried_and_only_its_values_are_stored(tmp_path):
    network, prompts = wired.case("keys")
    mapped(tmp_path, network, prompts=prompts, variables=[asked_city], layers=[2])
    site = Layers(tmp_path).site(2, "last")
    assert (
        site.formula == "asked_city" and "holds the value of asked_city" in Layers(tmp_path).finding
    )
    [change] = site.change(["n0 c0 n1 c1 n0 is"], ["n1 c2 n0 c3 n0 is"])
    words = network[0].words.detach()
    wanted = words[wired.WORDS.index("c3")] - words[wired.WORDS.index("c0")]
    np.testing.assert_allclose(change[-wired.WIDTH :], wanted, atol=0.02)
    assert "if words" not in (tmp_path / "prompts.json").read_text()


def test_a_variable_may_come_with_the_formula(found):
    assert found.fit(2, "last", "asked_city", variables=[asked_city]).recovered > 0.99
    for function, cause in ((lambda words: 1, "is no name"), (list, "must give text")):
        with pytest.raises(RoleRulesError, match=cause):
            found.fit(2, "last", "word(x)", variables=[function])


def test_the_exported_equation_knows_the_rules(found):
    encode = runpy.run_path(f"{found.folder}/equation.py")["encode"]
    words = {"a": "n0", "x": "c0", "b": "n1", "y": "c1", "q": "n0"}
    change = encode("layer 2, last", words | {"q": "n1"}) - encode("layer 2, last", words)
    [wanted] = found.site(2, "last").change(["n0 c0 n1 c1 n0 is"], ["n0 c0 n1 c1 n1 is"])
    assert torch.cosine_similarity(torch.tensor(change), torch.tensor(wanted), 0) > 0.9
    backwards = dict(reversed(words.items()))
    assert (encode("layer 2, last", backwards) == encode("layer 2, last", words)).all()
    del backwards["x"]
    with pytest.raises(ValueError, match="needs the word in 'x'"):
        encode("layer 2, last", backwards)


def test_the_command_fits_a_formula(cli, tmp_path):

    for part in (tiny.model("gpt2"), tiny.tokenizer()):
        part.save_pretrained(tmp_path / "model")
    odd = {"template": "{a, b} saw {a, b} {c)}", "slots": {"a, b": tiny.WORDS[5:12], "c)": "a, b"}}
    found = mapped(tmp_path / "map", str(tmp_path / "model"), prompts=odd, layers=[3])
    options = "fit", tmp_path / "map", "--site", "3:last", "--rules", found.site(3, "last").formula
    assert json.loads(cli(*options, "--json").out)["difference"]["value"] == pytest.approx(
        0, abs=1e-3
    )
    assert "The map's" in cli(*options).out
    assert "needs a site" in cli(*options[:2], status=2).err
    assert "no site layer 2" in cli(*options[:3], "2:last", *options[4:], status=2).err


def test_numbers_and_ordered_words():
    words = ["07", " -1.5", "Tuesday", "march", "twelve", "C", "1e5", "cat"]
    assert [number_of(word) for word in words] == [7, -1.5, 2, 3, 12, 3, None, None]
