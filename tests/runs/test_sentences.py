"""Treebanks, word vectors, the low-rank fit and pretrained encoders."""

import gzip
import json
import runpy

import numpy as np
import pytest
import sympy
import torch
from common import r_squared
from jobs import job_of
from safetensors.torch import save_file

import rolerules
from rolerules import RoleRulesError, read_inputs
from rolerules.data.inputs import format_inputs
from rolerules.data.word_vectors import read_word_vectors
from rolerules.explore.explorer import Explorer, Request
from rolerules.networks.loading import load_network
from rolerules.networks.site import Setup, Site
from rolerules.runs.preparing.preparation import prepare
from rolerules.runs.schemes.reading import parse_rules
from rolerules.runs.settings import Settings
from rolerules.runs.stages.order import compare

SMALL = {"restarts": 1, "role_steps": 30, "max_rules": 4, "max_fitted_rules": 4}
CONLLU = """# text = Don't # it
1-2	Don't	_	_	_	_	_	_	_	_
1	Do	do	AUX	_	_	3	aux	_	_
2	n't	not	PART	_	_	3	advmod	_	_
3	#	#	VERB	_	_	0	root	_	_
3.1	gone	go	VERB	_	_	_	_	_	_
4	it	it	PRON	_	_	3	obj	_	_

1	NA	NA	X	_	_	0	root	_	_
"""
PENN = """( (S (NP-SBJ-1 (DT The) (NN cat))
     (VP (VBD left) (NP (-NONE- *-1)))
     (. .)) )
(ROOT (NN Yes))
"""


def saved(folder, name, text, saving=str.encode):
    content = saving(text)
    path = folder / (name + ".gz" * content.startswith(b"\x1f\x8b"))
    path.write_bytes(content)
    return path


SAVINGS = [
    str.encode,
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: gzip.compress(text.rstrip().encode("utf-8-sig")),
]


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize(("name", "format"), [("a.conllu", None), ("a.txt", "conllu")])
def test_conllu(tmp_path, name, format, saving):
    corpus = read_inputs(saved(tmp_path, name, CONLLU, saving), format=format)
    assert corpus.inputs == [("Do", "n't", "#", "it"), ("NA",)] and corpus.lines == [3, 9]
    features = corpus.word_features[0]
    assert features["path"] == ["L", "L", "root", "R"]
    assert features["head_tag"] == ["VERB", "VERB", None, "VERB"]
    assert features["dependents"] == [0, 0, 3, 0]
    again = read_inputs(saved(tmp_path, "again.txt", format_inputs(corpus)))
    assert (again.inputs, again.word_features) == (corpus.inputs, corpus.word_features)


@pytest.mark.parametrize(("name", "format"), [("a.mrg", None), ("a.txt", "brackets")])
def test_penn_brackets(tmp_path, name, format):
    corpus = read_inputs(saved(tmp_path, name, PENN), format=format)
    assert corpus.inputs == [("The", "cat", "left", "."), ("Yes",)]
    features = corpus.word_features[0]
    assert features["tag"] == ["DT", "NN", "VBD", "."]
    assert features["phrase"] == ["NP-SBJ", "NP-SBJ", "VP", "S"]
    assert features["path"] == ["LLL", "LLR", "LR", "R"]


def test_snli_columns_are_parses_and_arithmetic_is_not(tmp_path):
    parse = "( ( A dog ) ( runs . ) )"
    for name, text in (
        ("a.jsonl", json.dumps({"sentence1_binary_parse": parse, "gold_label": "x"})),
        ("a.txt", f"gold_label\tsentence1_binary_parse\nx\t{parse}\n"),
    ):
        corpus = read_inputs(saved(tmp_path, name, text), input_column="sentence1_binary_parse")
        assert corpus.inputs == [("A", "dog", "runs", ".")]
        assert corpus.word_features[0]["path"] == ["LL", "LR", "RL", "RR"]
    assert read_inputs(saved(tmp_path, "sst.trees", "(3 (2 It) (4 works))")).inputs == [
        ("It", "works")
    ]
    assert read_inputs(saved(tmp_path, "b.txt", "( ( 1 + 2 ) - 3 )")).word_features is None


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.conllu", CONLLU.replace("\tobj", ""), "line 7: 9 columns"),
        ("a.conllu", CONLLU.replace("3\tobj", "9\tobj"), "line 7: the head must be"),
        ("a.conllu", CONLLU.replace("VERB\t_\t_\t0", "VERB\t_\t_\t4"), "line 3: .*cycle"),
        ("a.conllu", CONLLU.replace("4\tit", "5\tit"), "line 7: expected word 4"),
        ("a.mrg", "(S (A b))\n(S (A b)\n", "line 2: .*never close"),
        ("a.mrg", "(S (A b)))", "line 1: .*never opened"),
        ("a.mrg", "( S ( NP cats ) ( VP run ) )", "line 1: every bracket opens with a word"),
        ("a.mrg", "just words", "line 1: expected one tree"),
    ],
)
def test_bad_treebanks_are_located(tmp_path, name, text, message):
    with pytest.raises(RoleRulesError, match=message):
        read_inputs(saved(tmp_path, name, text))


def test_english_web_treebank(shared):
    corpus = read_inputs(shared / "data/ewt/en_ewt-ud-dev.conllu")
    assert len(corpus) == 2001
    assert all(features["path"].count("root") == 1 for features in corpus.word_features)


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("header", ["", "4 2\n"])
def test_word_vectors(tmp_path, header, saving):
    text = header + "# 0.5 1\ncat 1 2 \ncat @ home 9 9\nnull 3 4\n"
    vectors = read_word_vectors(saved(tmp_path, "v.txt", text, saving), ["#", "Cat", "null", "dog"])
    assert {w: v.tolist() for w, v in vectors.items()} == {
        "#": [0.5, 1],
        "Cat": [1, 2],
        "null": [3, 4],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\nb 1\n", "line 2: 1 number, but the first vector has 2"),
        (b"a 1 2\nb 1 nan\n", "line 2: number 2"),
        (
            b"2 2\na \x00\x00\x80\xbf\xcd\xcc\xcc\x3d\xcd\xcc\xcc\x3d more of it",
            "line 2: this is not text",
        ),
        (b"5 2\na 1 2\nb\xd0 1 2\n", "ends after 2 of the 5"),
        (b"x 1 2\n", "none of the inputs' words"),
    ],
)
def test_bad_word_vectors_are_located(tmp_path, content, message):
    with pytest.raises(RoleRulesError, match=message):
        read_word_vectors(saved(tmp_path, "v.txt", content, bytes), ["a", "b"])


def planted_text(ordered, count=1500):
    """Sentences over 300 words. If `ordered`, a word's vector depends on its relation."""
    random = np.random.default_rng(0)
    vectors = {f"w{n}": vector for n, vector in enumerate(random.normal(size=(300, 6)))}
    maps = dict(zip(("nsubj", "obj"), random.normal(size=(2, 6, 32)), strict=True))
    inputs, features, encodings = [], [], []
    for _ in range(count):
        words = tuple(f"w{n}" for n in random.integers(300, size=random.integers(2, 7)))
        relations = random.choice(list(maps), len(words)).tolist()
        used = relations if ordered else ["obj"] * len(words)
        bound = [vectors[word] @ maps[name] for word, name in zip(words, used, strict=True)]
        inputs.append(words)
        features.append({"relation": relations, "tag": ["X"] * len(words)})
        encodings.append(np.sum(bound, axis=0) / (1 if ordered else len(words)))
    noisy = (encodings + random.normal(0, 0.05, (count, 32))).astype(np.float32)
    return rolerules.Corpus(inputs, encodings=noisy, word_features=features), vectors


@pytest.fixture(scope="module")
def text_run(tmp_path_factory):
    corpus, vectors = planted_text(ordered=True)
    out = tmp_path_factory.mktemp("text")
    return rolerules.run(train=corpus, word_vectors=vectors, out=out, **SMALL)


def test_planted_structure_is_found_through_a_treebanks_features(text_run):
    summary, table = text_run.summary, text_run.comparison
    assert summary.fitted_rules.factors == ["@relation"]
    assert table.loc["fitted.rules", "r2"] > 0.99 > 0.7 > table.loc["BOW", "r2"]
    assert summary.order.statement.startswith("There is structure beyond bag-of-words")
    assert "Gain over BOW" in (text_run.path / "tables/comparison.csv").read_text(encoding="utf-8")


def test_an_average_of_words_beats_their_sum_but_is_no_structure(tmp_path):
    corpus, vectors = planted_text(ordered=False)
    run = rolerules.run(train=corpus, word_vectors=vectors, out=tmp_path, **SMALL)
    assert run.summary.order.gains[0].over == "BOW" and run.summary.order.gains[0].low > 0.5
    assert run.summary.order.statement.startswith("No evidence of structure beyond bag-of-words")


@pytest.mark.parametrize("pool", [lambda v: v.max(axis=0), lambda v: np.tanh(v.sum(axis=0))])
def test_a_nonlinear_bag_of_words_is_no_structure(pool):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(10, 16))
    rows = [random.integers(10, size=random.integers(3, 5)) for _ in range(3000)]
    objects = {
        "train": [" ".join(f"w{n}" for n in row) for row in rows],
        "train_encodings": np.array([pool(vectors[row]) for row in rows]),
    }
    study = prepare(Settings(train="given", grammar="none"), objects).study
    order = compare(
        job_of(study), parse_rules("rolerules 2\nformula next_word", task=study.data.task)
    )
    assert order.gains[0].over == "BOW" and order.gains[0].low > 0.05
    assert order.statement.startswith("No evidence")


def test_unseen_words_take_their_vector_or_else_the_shared_filler():
    corpus, vectors = planted_text(ordered=True, count=3000)
    is_new = np.array(["w7" in words for words in corpus.inputs])
    objects = {
        "train": corpus.take(np.flatnonzero(~is_new)),
        "test": corpus.take(np.flatnonzero(is_new)),
    }
    named = Settings.model_validate(dict.fromkeys(objects, "given"))
    for given, least, most in (({"word_vectors": vectors}, 0.99, 1), ({}, 0.4, 0.95)):
        study = prepare(named, {**objects, **given}).study
        fitted, (_, validation, test) = (
            study.scheme_fitter.baselines["Relation"],
            vars(study.data.splits).values(),
        )
        assert r_squared(validation.encodings, fitted.encode(validation)) > 0.98
        assert least < r_squared(test.encodings, fitted.encode(test)) < most


@pytest.mark.filterwarnings("ignore:training never showed")
def test_low_rank_equation_agrees_in_every_form_and_reopens(text_run):
    run = rolerules.Run(text_run.path)
    assert run.fit().r2 == pytest.approx(text_run.summary.fitted_rules.r2, abs=1e-5)
    assert run.fit("ROLE").r2 == pytest.approx(text_run.summary.role.discrete.r2, abs=1e-5)
    sentence = run.study.data.splits.test.corpus.take([0])
    words, equation = sentence.inputs[0], run.equation()
    expected = equation.encode(sentence)[0]
    np.testing.assert_allclose(expected, sentence.encodings[0], atol=0.5)
    encode = runpy.run_path(run.path / "encoder.py")["encode"]
    np.testing.assert_allclose(
        encode([words], lambda _: sentence.word_features[0])[0], expected, atol=1e-3
    )

    factors = equation.factors
    fitted = (factors.W, factors.F, factors.U, factors.g, factors.b)
    assert text_run.summary.equation.parameters == sum(array.size for array in fitted)
    names = {"F": factors.fillers, "U": factors.fillers, "R": factors.roles, "g": factors.roles}
    form = equation.sympy(words).doit().subs(sympy.Symbol("i", integer=True), 5)
    numbers = {
        entry: getattr(factors, entry.base.name)[
            tuple(
                int(i) if i.is_Number else names[entry.base.name].index(i.name)
                for i in entry.indices
            )
        ]
        for entry in form.atoms(sympy.Indexed)
    }
    assert float(form.xreplace(numbers)) == pytest.approx(expected[5], abs=1e-3)

    page = Explorer(run)
    assert len(page.analyse(Request(input=" ".join(words)))["words"]) == len(words)
    with pytest.raises(RoleRulesError, match="has no parse of 'w1'"):
        page.analyse(Request(input="w1"))


@pytest.fixture(scope="module")
def tiny_bert(tmp_path_factory):
    transformers = pytest.importorskip("transformers")
    folder = tmp_path_factory.mktemp("bert")
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cat", "##s", "run", "."]
    tokenizer = transformers.BertTokenizer(vocab={piece: n for n, piece in enumerate(pieces)})
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=10, max_position_embeddings=8, **sizes)
    model = transformers.BertModel(config).eval()
    for part in (tokenizer, model):
        part.save_pretrained(folder)
    return str(folder), tokenizer, model


@pytest.mark.parametrize(("pooling", "layer"), [("cls", None), ("mean", 1), ("last", -2)])
def test_pooling_ignores_the_rest_of_the_batch(tiny_bert, pooling, layer):
    folder, tokenizer, model = tiny_bert
    corpus = rolerules.Corpus.of(["cats", "the cats run .", "the cat"])
    encodings = load_network(folder, setup=Setup(Site(layer), pooling)).encode(corpus)
    for words, encoding in zip(corpus.inputs, encodings, strict=True):
        tokens = tokenizer(" ".join(words), return_tensors="pt")
        states = model(**tokens, output_hidden_states=True).hidden_states[layer or -1][0]
        expected = {"cls": states[0], "mean": states.mean(0), "last": states[-1]}[pooling]
        np.testing.assert_allclose(encoding, expected.detach(), atol=1e-5)


def test_fillers_are_words_and_inputs_that_would_be_cut_are_left_out(tiny_bert):
    inputs = ["the cats", "cats run .", "the cat", "cat", "cats cats cats cats", "run"]
    objects = {"train": inputs[:2], "validation": inputs[2:4], "test": inputs[4:]}
    settings = Settings.model_validate({**dict.fromkeys(objects, "given"), "network": tiny_bert[0]})
    prepared = prepare(settings, objects)
    assert prepared.study.data.splits.train.words.values == (".", "cats", "run", "the")
    assert prepared.study.data.splits.test.inputs == [("run",)]
    assert any("Left out: 1 test input longer than the model" in note for note in prepared.notes)
    with pytest.raises(RoleRulesError, match="layers 0 .* to 2, not 3"):
        load_network(tiny_bert[0], setup=Setup(Site(layer=3)))
    with pytest.raises(RoleRulesError, match="--pooling are for"):
        prepare(Settings(pooling="cls"), {})


def test_a_pickle_or_a_model_that_lacks_a_part_is_refused(tiny_bert, tmp_path):
    tiny_bert[2].config.save_pretrained(tmp_path)
    torch.save(tiny_bert[2].state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(RoleRulesError, match="no weights as safetensors"):
        load_network(str(tmp_path))
    tiny_bert[2].save_pretrained(tmp_path)
    with pytest.raises(RoleRulesError, match="has no tokenizer"):
        load_network(str(tmp_path))
    renamed = {f"module.{key}": value for key, value in tiny_bert[2].state_dict().items()}
    save_file(renamed, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(RoleRulesError, match="would be random"):
        load_network(str(tmp_path))
