import csv
import gzip
import io
import json
import os
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file

from rolerules import Corpus, RoleRulesError, read_inputs
from rolerules.data.encodings import encoded_files, with_encodings
from rolerules.data.inputs import format_inputs, read_stored
from rolerules.data.roles import read_roles
from rolerules.data.splits import complete_splits, overlap
from rolerules.data.vector_tables import read_encoded_inputs
from rolerules.support import limits

PAIRS = [("NA 007", "null"), ("café 猫", "1.50 x"), ("NA", "x"), ("007 café", "null x")]
INPUTS = [tuple(source.split()) for source, _ in PAIRS]
OUTPUTS = [tuple(target.split()) for _, target in PAIRS]
VECTORS = np.array([[0.5, -1.25, 2], [1, 0, 3.5], [-0.125, 4, 1], [2, 2.5, 0]], dtype=np.float32)


def rows(template):
    return "".join(template.format(n=n, a=a, b=b) + "\n" for n, (a, b) in enumerate(PAIRS))


FORMATS = {
    "scan.txt": rows("IN: {a} OUT: {b}"),
    "loose.txt": rows("in:  {a}   out: {b} "),
    "bare.tsv": rows("{a}\t{b}"),
    "three.tsv": rows("{a}\t{b}\tignored"),
    "named.csv": "Target,Source\n" + rows("{b},{a}"),
    "quoted.csv": '"input","output"\n' + rows('"{a}","{b}"'),
    "semicolons.csv": "input;output;\n" + rows("{a}; {b};") + ";;\n",
    "pandas.csv": ",input,output\n" + rows("{n},{a},{b}"),
    "r.tsv": '"input"\t"output"\n' + rows('"{a}"\t"{b}"'),
    "lines.json": rows('{{"src": "{a}", "tgt": "{b}"}}'),
    "meta.jsonl": rows('{{"src": "{a}", "tgt": "{b}", "meta": {{"input": null}}}}'),
    "lines.jsonl": rows('{{"id": {n}, "src": "{a}", "tgt": "{b}"}}'),
}
SAVINGS = {
    "plain": str.encode,
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "unmarked utf-16": lambda text: text.encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n  \n")).encode(),
    "comment": lambda text: ("# made by a script\n" + text.rstrip()).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_format_saved_in_every_way_gives_the_same_inputs(tmp_path, saving):
    for name, text in FORMATS.items():
        if (name, saving) == ("lines.json", "comment"):
            continue  # A JSON document has no comments.
        corpus = read_inputs(
            saved(tmp_path, name + ".gz" * (saving == "gzip"), SAVINGS[saving](text))
        )
        assert (corpus.inputs, corpus.outputs) == (INPUTS, OUTPUTS), name


def test_parallel_files_and_columns_by_name(tmp_path):
    source, target = saved(tmp_path, "s", rows("{a}")), saved(tmp_path, "t", rows("{b}"))
    assert read_inputs(source).outputs is None
    assert read_inputs(source, targets=target).outputs == OUTPUTS
    table = saved(tmp_path, "t.csv", "en,fr\n" + rows("{b},{a}"))
    corpus = read_inputs(table, input_column="fr", output_column="en")
    assert (corpus.inputs, corpus.outputs) == (INPUTS, OUTPUTS)


def test_parallel_files_whose_blank_lines_differ_are_refused(tmp_path):
    source, target = saved(tmp_path, "s", "a\n\nb\nc\n"), saved(tmp_path, "t", "A\nX\nB\n\n")
    with pytest.raises(RoleRulesError, match="line 2"):
        read_inputs(source, targets=target, format="lines")


@pytest.mark.parametrize(
    ("name", "text", "inputs"),
    [
        ("a.txt", "a , b\nb , a\n", ["a , b", "b , a"]),
        ("a.txt", "# a\nb # c\n", ["# a", "b # c"]),
        ("a.txt", "the text\ntext\n", ["the text", "text"]),
        ("a.csv", "command\nwalk\n", ["walk"]),
        ("a.txt", "0\n1\n2\n", ["0", "1", "2"]),
        ("a.tsv", '" a b\tx\nc , d\ty\n', ['" a b', "c , d"]),
        ("a.csv", 'input\n"a , b"\nc\n', ["a , b", "c"]),
        ("a.csv", "input\na | b\nc | d\nb | a\n", ["a | b", "c | d", "b | a"]),
        ("a.jsonl", '{"tokens": [1.50, "x"]}\n', ["1.50 x"]),
    ],
)
def test_tokens_that_look_like_markup_stay_tokens(tmp_path, name, text, inputs):
    assert [" ".join(w) for w in read_inputs(saved(tmp_path, name, text)).inputs] == inputs


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "", "holds no inputs"),
        ("a.txt", "IN: a OUT: b\n\nc OUT: d\n", "line 3: expected 'IN:"),
        ("a.txt", "IN: a OUT: b\nIN: c\n", "line 2: .* no output"),
        ("a.txt", "IN: OUT: b\n", "line 1: the input is empty"),
        ("a.txt", "a\ncafé\n".encode("latin-1"), "line 2: the byte 0xe9"),
        ("a.txt.gz", gzip.compress(b"a b c", mtime=0)[:-6], "damaged gzip"),
        ("a.txt", gzip.compress(b"a b c", mtime=0), "extension, such as .gz"),
        ("a.txt", "My commands\nIN: a OUT: b\n", "line 1: expected 'IN:"),
        ("a.csv", "My commands,\na b,c\nb a,d\n", "line 1: .* a title"),
        ("a.csv", 'a b,c\n"b" a,d\n', "line 2: .*--format no-quotes"),
        ("a.txt", pickle.dumps(["a"]), "pickle.*numpy.save"),
        ("a.csv", "input,output\na,b\nc,d,e\nf,g\n", "line 3: 3 columns"),
        ("a.csv", "In English,In French\n" + "a c,b\n" * 30, "line 1.*--input-column"),
        ("a.csv", "en,fr\na b,b\nc,d\n", "line 1.*--input-column"),
        ("a.jsonl", '{"input": "a"}\n{"input": \n', "line 2: not a JSON"),
        ("a.jsonl", '{"input": null}\n', "line 1: 'input' must be text"),
        ("a.jsonl", '{"input": ["a b"]}\n', "line 1: a word must be text without spaces"),
    ],
)
def test_bad_inputs_are_located(tmp_path, name, content, message):
    with pytest.raises(RoleRulesError, match=f"{name}.*{message}"):
        read_inputs(saved(tmp_path, name, content))


def test_a_shuffled_index_is_no_dimension(tmp_path):
    frame, path = pd.DataFrame(VECTORS, index=[7, 2, 9, 4]), tmp_path / "e.csv"
    frame.to_csv(path)
    assert (with_encodings(Corpus(INPUTS), path).encodings == VECTORS).all()
    frame.rename(columns=str).to_parquet(tmp_path / "e.parquet")
    assert (with_encodings(Corpus(INPUTS), tmp_path / "e.parquet").encodings == VECTORS).all()
    frame.to_csv(path, header=False)
    with pytest.raises(RoleRulesError, match="line 1: this column may number the rows"):
        with_encodings(Corpus(INPUTS), path)


def test_inputs_can_come_from_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, b"a b\nb a\n")
    os.close(writing)
    with open(reading, "rb"):
        assert read_inputs(f"/dev/fd/{reading}").inputs == [("a", "b"), ("b", "a")]


def test_limits_are_enforced(tmp_path, monkeypatch):
    path = saved(tmp_path, "a.txt.gz", gzip.compress(b"a b c\n" * 1000))
    for name, value in (("ROWS", 999), ("VOCABULARY", 2), ("FILE_BYTES", 1000)):
        with monkeypatch.context() as patch, pytest.raises(RoleRulesError, match="limit"):
            patch.setattr(limits, name, value)
            read_inputs(path)


words = st.one_of(
    st.sampled_from(["#", ",", '"', "IN:", "OUT:", "input", "NA", "007", "{", ";", "sep=,"]),
    st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=4),
)
sentences = st.lists(words, min_size=1, max_size=4).map(tuple)
pairs = st.lists(st.tuples(sentences, sentences), min_size=1, max_size=5)


@given(pairs, st.booleans())
def test_stored_inputs_read_back(tmp_path, pairs, with_outputs):
    corpus = Corpus([a for a, _ in pairs], [b for _, b in pairs] if with_outputs else None)
    for read in read_stored, read_inputs:
        again = read(saved(tmp_path, "stored.txt", format_inputs(corpus)))
        assert (again.inputs, again.outputs) == (corpus.inputs, corpus.outputs)


def test_a_stored_split_has_no_heading(tmp_path):
    """Version 0.1 wrote such a first input as a plain line."""
    assert read_stored(saved(tmp_path, "train.txt", "out\nin\n")).inputs == [("out",), ("in",)]


@given(pairs, st.sampled_from(",;\t"))
def test_tables_and_json_written_by_libraries_read_back(tmp_path, pairs, delimiter):
    records = [{"input": " ".join(a), "output": " ".join(b)} for a, b in pairs]
    stream = io.StringIO()
    writer = csv.DictWriter(stream, ["input", "output"], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(records)
    for name, text in (
        ("a.csv", stream.getvalue()),
        ("a.jsonl", "\n".join(map(json.dumps, records))),
    ):
        corpus = read_inputs(saved(tmp_path, name, text))
        assert list(zip(corpus.inputs, corpus.outputs, strict=True)) == pairs


@given(
    st.text(alphabet='ab ,;\t\n"#{}[]:01.', max_size=40),
    st.sampled_from(["a.txt", "a.csv", "a.jsonl"]),
)
def test_any_text_is_read_or_refused_by_name(tmp_path, text, name):
    path = saved(tmp_path, name, text)
    for reader in (read_inputs, read_encoded_inputs, lambda p: with_encodings(Corpus(INPUTS), p)):
        try:
            assert len(reader(path)) > 0
        except RoleRulesError as error:
            assert name in str(error)


def test_roles_are_any_labels(tmp_path):
    path = saved(tmp_path, "r", "(0,4) NA\r\n\r\n(0, 1) (1, 0)\n007\nfirst 7\n")
    assert read_roles(path, INPUTS).rows() == [
        ["(0,4)", "NA"],
        ["(0,1)", "(1,0)"],
        ["007"],
        ["first", "7"],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2\n\n1\n1\n1 2\n", "r, line 3: 1 role for the 2 words of input 2"),
        ("1 2\n1 2\n1\n", "r has 3 role lines.*4 inputs"),
        ("1 2\n1 2\n1\n1 2\n1\n", "extra one is at line 5"),
    ],
)
def test_roles_that_do_not_line_up_are_located(tmp_path, text, message):
    with pytest.raises(RoleRulesError, match=message):
        read_roles(saved(tmp_path, "r", text), INPUTS)


@pytest.mark.parametrize(
    ("separator", "decimal"),
    [(" ", "."), ("\t", "."), (",", "."), (", ", "."), (";", ",")],
)
def test_authors_format_with_any_separator(tmp_path, separator, decimal):
    lines = [
        " ".join(tokens) + "\t" + separator.join(str(x).replace(".", decimal) for x in vector)
        for tokens, vector in zip(INPUTS, VECTORS, strict=True)
    ]
    corpus = read_encoded_inputs(saved(tmp_path, "e", "\n".join(lines)))
    assert corpus.inputs == INPUTS
    np.testing.assert_array_equal(corpus.encodings, VECTORS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\t1 2\nb\t1 2 3\nc\t1 2\n", "line 2: 3 numbers, but the first vector has 2"),
        ("a\t1 2\nb\t1 nan\n", "line 2: number 2 is 'nan'"),
        ("a\t1 2\nb\t1e99 x\n", "line 2: number 1 is '1e99'"),
        ("a\t0,5 1,5\n", "line 1: number 2 is '5 1'"),
        ("a b\n", "line 1: expected an input's words, a tab"),
    ],
)
def test_bad_vectors_are_located(tmp_path, text, message):
    with pytest.raises(RoleRulesError, match=message):
        read_encoded_inputs(saved(tmp_path, "e", text))


WRITERS = {
    "e.npy": lambda path: np.save(path, VECTORS.astype(np.float16)),
    "e.npz": lambda path: np.savez(path, states=VECTORS, ids=np.arange(4)),
    "e.safetensors": lambda path: save_file({"x": torch.tensor(VECTORS).bfloat16()}, path),
    "e.txt": lambda path: np.savetxt(path, VECTORS),
    "e.csv": lambda path: pd.DataFrame(VECTORS).to_csv(path),
    "f.csv": lambda path: pd.DataFrame(VECTORS).to_csv(path, sep=";", decimal=",", index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_arrays_beside_inputs(tmp_path, name):
    WRITERS[name](tmp_path / name)
    np.testing.assert_array_equal(
        with_encodings(Corpus(INPUTS), tmp_path / name).encodings, VECTORS
    )
    with pytest.raises(RoleRulesError, match=f"{name} has 4 .* 3 inputs"):
        with_encodings(Corpus(INPUTS[:3]), tmp_path / name)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[1], [1, 2]], dtype=object), "pickle"),
        (VECTORS[None], r"shape \[1, 4, 3\]"),
        (np.where(VECTORS == 4, np.nan, VECTORS), "row 3.*NaN"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, array, message):
    np.save(tmp_path / "e.npy", array)
    with pytest.raises(RoleRulesError, match=message):
        with_encodings(Corpus(INPUTS), tmp_path / "e.npy")


def test_encodings_prefix_finds_its_files(tmp_path):
    for name in ("a.data_from_dev", "a.data_from_test.gz", "b.npy", "b.txt", "c.pt"):
        saved(tmp_path, name, "")
    assert set(encoded_files(f"{tmp_path}/a")) == {"validation", "test"}
    assert encoded_files(f"{tmp_path}/b") == {"train": (f"{tmp_path}/b.txt", f"{tmp_path}/b.npy")}
    with pytest.raises(RoleRulesError, match="pickle"):
        encoded_files(f"{tmp_path}/c.pt")


def test_missing_splits_are_carved_and_announced():
    corpus = Corpus([(str(n % 150),) for n in range(300)], source="all.txt")
    splits, notes = complete_splits(corpus, None, None)
    assert [len(part) for _, part in splits.items()] == [210, 30, 60]
    assert overlap(splits.train, splits.validation) == overlap(splits.train, splits.test) == 0
    assert len(notes) == 2 and all("carved from all.txt" in note for note in notes)
