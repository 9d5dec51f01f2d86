import numpy as np
import pytest
import torch

from rolerules import Corpus, RoleRulesError
from rolerules.networks.loading import load_network
from rolerules.networks.site import Site
from rolerules.networks.small.gru import EncoderDecoder

CORPUS = Corpus([("a",), ("a", "b"), ("b", "b", "a")], source="in.txt", lines=[1, 2, 5])


def counts(inputs):
    return np.array([[words.count("a"), words.count("b")] for words in inputs], dtype=float)


def checked(encode, decode=None):
    network = type(
        "Mine", (), {"encode": staticmethod(encode), "decode": decode and staticmethod(decode)}
    )
    return load_network(network())


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.astype(np.float16),
        lambda x: torch.tensor(x),
        lambda x: torch.tensor(x).bfloat16(),
    ],
)
def test_decode_gets_the_kind_of_array_that_encode_gives(convert):
    network = checked(
        lambda inputs: convert(counts(inputs)), lambda e, inputs: [[str(e.dtype)]] * len(e)
    )
    network.check(CORPUS)
    encodings = network.encode(CORPUS)
    assert encodings.dtype == np.float32 and encodings.tolist() == [[1, 0], [1, 1], [1, 2]]
    assert network.decode(encodings, CORPUS.inputs)[0] == (str(convert(counts([])).dtype),)


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("encode", "decode", "message"),
    [
        (lambda x: counts(x) + max(map(len, x)), None, "depends on the other inputs in its batch"),
        (lambda x: counts(x) * RANDOM.random(), None, "dropout"),
        (lambda x: counts(x)[None], None, r"3 inputs, but states for 1.*\[1, 3, 2\]"),
        (lambda x: {"states": counts(x)}, None, "must return one array"),
        (lambda x: np.where(counts(x) == 2, np.nan, 0), None, "in.txt, line 5.*NaN"),
        (
            lambda x: [[{1: 1.0, 2: 2.0}[len(w)]] for w in x],
            None,
            "line 5.*'b b a': KeyError.*test_networks.py",
        ),
        (counts, lambda e, x: [["a"]], "1 output for 3 encodings"),
        (counts, lambda e, x: [[str(RANDOM.random())] for _ in x], "Decode greedily"),
    ],
)
def test_faulty_network_is_caught_early(encode, decode, message):
    with pytest.raises(RoleRulesError, match=message):
        checked(encode, decode).check(CORPUS)


@pytest.mark.parametrize(
    ("code", "reference", "message"),
    [
        ("", "m.py", "FILE.py:NAME"),
        ("", "other.py:make", "cannot read other.py"),
        ("def make(): pass", "m.py:mkae", "Did you mean 'make'"),
        ("def make(): pass", "m.py:make", "must have a method encode"),
        ("\nimport nothing_here", "m.py:make", "ModuleNotFoundError.*m.py, line 2"),
        ("", "model.pt", "pickle"),
    ],
)
def test_faulty_reference(tmp_path, monkeypatch, code, reference, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.py").write_text(code)
    with pytest.raises(RoleRulesError, match=message):
        load_network(reference)


@pytest.mark.parametrize(
    ("site", "text"),
    [
        (Site(), "the encoding"),
        (Site(0, "last"), "layer 0, at the last token"),
        (Site("all", "all"), "every layer, at every token"),
    ],
)
def test_a_site_is_printed_in_words(site, text):
    assert str(site) == text


def test_unusable_device_is_refused():
    with pytest.raises(RoleRulesError, match="cannot use the device 'cuda:99'"):
        load_network("scan", "cuda:99")


def test_the_gru_drops_out_only_in_training():
    network = EncoderDecoder(["a", "b"], ["A"], width=32, max_steps=3, dropout=0.5)
    batch = (*network.ids(CORPUS.inputs), torch.zeros(2, 3, dtype=torch.long))
    in_training = network(*batch)
    evaluated = network.eval()(*batch)
    network.dropout = 0.0
    assert torch.equal(evaluated, network(*batch))
    assert not torch.allclose(evaluated, in_training, atol=1e-3)
