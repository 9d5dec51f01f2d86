"""Following a recurrent network word by word, on one whose rebinding is planted."""

import numpy as np
import pytest
import torch
from browsing import visiting

import rolerules
from rolerules import Corpus, RoleRulesError
from rolerules.networks.checked import CheckedNetwork
from rolerules.networks.loading import load_network
from rolerules.networks.small.topologies import Transducer
from rolerules.studies.reading.report import bound_anew

ITEMS = "abcdef"
GRAMMAR = 'start: pair LINK pair\npair: ITEM ITEM\nITEM: "a".."f"\nLINK: "then" | "after"'


class Shelves:
    """It writes the set of each pair's items. The link moves the first pair from its buffer."""

    def read_on(self, states, inputs):
        found = np.zeros((len(inputs), 3, 8)) if states is None else states.reshape(-1, 3, 8).copy()
        for (buffer, early, late), words in zip(found, inputs, strict=True):
            for word in words:
                if word in ITEMS:
                    shelf = late if early[6] > 0.5 else early if late[7] > 0.5 else buffer
                    shelf[ITEMS.index(word)] += 1
                else:
                    shelf = early if word == "then" else late
                    shelf += buffer + np.eye(8)[6 if word == "then" else 7]
                    buffer[:] = 0
        return found.reshape(len(inputs), -1)

    def encode(self, inputs):
        return self.read_on(None, inputs)

    def decode(self, encodings, inputs):
        counts = encodings.reshape(-1, 3, 8)[:, 1:, :6].round().clip(0, 2).astype(int)
        return [
            ["".join(map(str.__mul__, ITEMS, n.tolist())) + ";" for n in each] for each in counts
        ]


@pytest.fixture
def options(tmp_path):
    (tmp_path / "pairs.lark").write_text(GRAMMAR)
    return {
        "grammar": tmp_path / "pairs.lark",
        "at": "each",
        "out": tmp_path / "out",
        "hidden": ["ITEM"],
    }


def test_the_planted_rebinding_is_found_at_its_word(options, browser):
    found = rolerules.layers(network=Shelves(), max_fitted_rules=1, **options)
    reading = found.reading
    assert reading.account == "role so far" and reading.surgery["role so far"].value > 0.99
    assert reading.ceiling.value == 1 and reading.surgery["role when read"].value < 0.8
    assert all(each.is_anew and each.old.value < 0.05 for each in reading.rebindings)
    assert 'bound anew at "then"' in found.finding and 'bound anew at "after"' in found.finding
    assert reading.roles[1] == ["open", "open"] and "open" not in reading.roles[2]
    assert bound_anew(reading) == {(2, 0), (2, 1)}
    # The picture follows what was measured, and not the word that decides the label.
    later = [r for r in reading.rebindings if r.delay]
    assert bound_anew(reading.model_copy(update={"rebindings": later})) == {(3, 0), (3, 1)}
    assert not bound_anew(reading.model_copy(update={"rebindings": []}))
    assert [site.position for site in found.sites] == ["word 1", "word 2", "word 3", "word 4"]
    with visiting(browser, f"file://{found.folder}/report.html") as page:
        assert page.locator("img").get_attribute("alt").count("After ") == 5


def test_a_network_that_cannot_read_on_is_refused(options):
    with pytest.raises(RoleRulesError, match="read_on"):
        rolerules.layers(network="scan_transformer", at="each", out=options["out"])
    forgetful = Shelves()
    forgetful.encode = Shelves().encode
    forgetful.read_on = lambda states, inputs: Shelves().encode(inputs)
    with pytest.raises(RoleRulesError, match="in two parts"):
        CheckedNetwork(forgetful, "it").check_reading_on(Corpus.of(["a b then c d"]))


def test_the_bundled_grus_read_on():
    torch.manual_seed(0)
    one_way = Transducer("123", "123", width=6, topologies=("uni", "bi"), tree_of=None).eval()
    scan = load_network("scan")
    for network, inputs in (
        (CheckedNetwork(one_way, "it"), ["1 2 3", "3 1 1 2 2"]),
        (scan, ["jump after walk left"]),
    ):
        network.check_reading_on(corpus := Corpus.of(inputs))
        np.testing.assert_allclose(
            network.read_on(None, corpus.inputs), network.encode(corpus), atol=1e-6
        )


def test_no_word_is_swapped_if_no_class_is_swappable(options):
    with pytest.raises(RoleRulesError, match="no swap of a word"):
        rolerules.layers(network=Shelves(), max_fitted_rules=1, swappable=[], **options)
