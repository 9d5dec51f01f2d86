"""What people really bring: each file is read rightly, or the message names what settles it."""

import json

import numpy as np
import pandas as pd
import pytest

from rolerules import Corpus, RoleRulesError, read_inputs
from rolerules.data.encodings import with_encodings
from rolerules.data.roles import read_roles
from rolerules.data.vector_tables import read_encoded_inputs
from rolerules.runs.preparing.split_files import read_splits
from rolerules.runs.settings import Settings

TEXTS, TAGS = ["up two", "go left two"], [["V", "N"], ["V", "D", "N"]]
FRAME = pd.DataFrame({"text": TEXTS, "tags": TAGS, "embedding": [[0.5, 1, -2], [3, 0.25, 0]]})
WRITERS = {
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.csv": lambda frame, path: frame.to_csv(path),
    "a.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "records.json": lambda frame, path: frame.to_json(path, orient="records", indent=1),
    "columns.json": lambda frame, path: frame.to_json(path),
    "wrapped.json": lambda frame, path: path.write_text(
        json.dumps({"data": frame.to_dict("records")})
    ),
}


def saved(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def texts(rows):
    return [" ".join(words) for words in rows]


@pytest.mark.parametrize("name", WRITERS)
def test_inputs_roles_and_vectors_in_one_file(tmp_path, name):
    for frame in (FRAME, FRAME.assign(text=[text.split() for text in TEXTS])):
        WRITERS[name](frame, path := tmp_path / name)
        corpus = read_inputs(path)
        assert texts(corpus.inputs) == TEXTS and read_roles(path, corpus).rows() == TAGS
        for found in (with_encodings(corpus, path), read_encoded_inputs(path)):
            assert found.inputs == corpus.inputs
            np.testing.assert_array_equal(found.encodings, list(FRAME.embedding))


@pytest.mark.parametrize(
    ("name", "text", "message", "options", "inputs"),
    [
        (
            "a.tsv",
            "ask\treply\nany reply\tyes\nwho is it\tme\n",
            "--format heading",
            {"format": "heading"},
            ["any reply", "who is it"],
        ),
        (
            "a.csv",
            "claim,ok\na claim here,1\nit is dry,0\n",
            "line 1: this row may be headings",
            {"format": "no-heading"},
            ["claim", "a claim here", "it is dry"],
        ),
        (
            "a.tsv",
            "tr\ta b\ntr\tc d\nte\ta d\n",
            "--input-column.*\n  1: 'tr'\n  2: 'a b'",
            {"input_column": "2"},
            ["a b", "c d", "a d"],
        ),
        (
            "a.tsv",
            "1\ti\n2\tii\n3\tiii\n",
            "as a label or an index would",
            {"input_column": "1"},
            ["1", "2", "3"],
        ),
        (
            "a.txt",
            "up\tV\ntwo\tN\n\ngo\tV\n",
            "--format words",
            {"format": "words"},
            ["up two", "go"],
        ),
        (
            "a.tsv",
            '"no"\tx y\nyes sir\tz\n',
            "--format no-quotes",
            {"format": "no-quotes"},
            ['"no"', "yes sir"],
        ),
        (
            "a.tsv",
            '"a b\tx\nc d"\ty\n',
            "--format quotes",
            {"format": "tsv,no-quotes"},
            ['"a b', 'c d"'],
        ),
        (
            "a.json",
            '{"t": {"en": "a b", "fr": "c"}}\n',
            r"--input-column.\n  1 \(t.en\)",
            {"input_column": "t.fr"},
            ["c"],
        ),
        (
            "a.json",
            '{"input": ["a", "b"], "output": ["c"]}',
            "one length.*--format jsonl",
            {"format": "jsonl"},
            ["a b"],
        ),
        (
            "a.json",
            '{"name": "x", "input": ["a", "b"]}',
            "one length.*--format jsonl",
            {"format": "jsonl"},
            ["a b"],
        ),
        ("a.tsv", "a b;c\nd;e f\n", "--format semicolons", {"format": "semicolons"}, ["a b", "d"]),
        ("a.csv", "a b|c\nd|e f\n", "--format pipes", {"format": "pipes"}, ["a b", "d"]),
        ("a.csv", ",x\n7,a b\n", "--input-column", {"input_column": "x"}, ["a b"]),
        ("a.csv", "0,1\na b,c\n", "--format heading", {"format": "heading"}, ["a b"]),
        ("a.txt", "a b\tc\n\nd\te f\n", "--format tsv", {"format": "tsv"}, ["a b", "d"]),
        ("a.txt", "input,output\na b,c\n", "--format csv", {"format": "csv"}, ["a b"]),
        ("a.txt", "text\na b\n", "--format lines", {"format": "lines"}, ["text", "a b"]),
        ("a.txt", "up\ntwo\n\ngo\n", "--format words", {"format": "words"}, ["up two", "go"]),
        ("a.txt", "(3 (2 It) (4 is))", "--format brackets", {"format": "brackets"}, ["It is"]),
        ("a.tsv", '" oh "\tA\nb\tB\n', "no-quotes", {"format": "no-quotes"}, ['" oh "', "b"]),
    ],
)
def test_two_readings_stop_and_an_option_settles_them(
    tmp_path, name, text, message, options, inputs
):
    path = saved(tmp_path, name, text)
    with pytest.raises(RoleRulesError, match=message):
        read_inputs(path)
    assert texts(read_inputs(path, **options).inputs) == inputs


@pytest.mark.parametrize(
    ("name", "text", "inputs"),
    [
        ("a.tsv", "input\toutput\n1\ti\n2\tii\n3\tiii\n", ["1", "2", "3"]),
        ("a.csv", 'input\na b\n"c\nd"\ne f\n', ["a b", "c d", "e f"]),
        ("a.tsv", 'text\tb\n"a" b\tc\n" d "\te\n', ['"a" b', '" d "']),
        ("a.tsv", 'text\tb\n"a ""b"""\tc\n', ['a "b"']),
        ("a.tsv", "go , in , now\tx\nstay\ty\n", ["go , in , now", "stay"]),
        ("a.tsv", '"input"\t"n"\n"a b"\t1\n', ["a b"]),
        ("a.txt", "a b\nIn: a journal\nc d\n", ["a b", "In: a journal", "c d"]),
        ("a.txt", "['a' 'b']\n[\"it's\"]\n", ["a b", "it's"]),
        ("a.txt", "[ 1 , 2 ]\n[ 3 ]\n", ["[ 1 , 2 ]", "[ 3 ]"]),
        ("a.csv", 'input,n\n"a\n#b\nc",1\n', ["a #b c"]),
        ("a.txt", "IN: a b\nIN: c\n", ["a b", "c"]),
        ("a.txt", "[1 2]\n[3 4]\n", ["[1 2]", "[3 4]"]),
        ("a.tsv", 'a b\tx\n""\t""\n', ["a b"]),
        ("a.json", '{"input": ["a b", "c"], "label": [0, 1]}', ["a b", "c"]),
        ("a.json", '{"input": ["a", "b"], "output": ["c", "d"]}', ["a", "b"]),
        ("a.json", '{"inputs": ["a", "b", "c"]}', ["a", "b", "c"]),
        ("a.json", '["a b", ["c", 1.50]]', ["a b", "c 1.50"]),
    ],
)
def test_what_has_one_reading_is_read(tmp_path, name, text, inputs):
    assert texts(read_inputs(saved(tmp_path, name, text)).inputs) == inputs


@pytest.mark.parametrize(
    ("name", "text", "format"),
    [
        ("a.conllup", "# global.columns = FORM UPOS\nup\tV\n3 1/2\tN\n", None),
        ("a.conllup", "# global.columns = ID FORM UPOS HEAD\n1\tup\tV\t0\n2\t3 1/2\tN\t1\n", None),
        ("a.mrg", "(S (V up) (N 3\u00a01/2))", None),
        ("a.txt", "up V\n3_1/2 N\n", "words"),
    ],
)
def test_tagged_words(tmp_path, name, text, format):
    corpus = read_inputs(path := saved(tmp_path, name, text), format=format)
    assert corpus.inputs == [("up", "3_1/2")] and corpus.word_features[0]["tag"] == ["V", "N"]
    assert read_roles(path, corpus, column="tag", format=format).rows() == [["V", "N"]]


def test_roles_as_printed_lists(tmp_path):
    path = saved(tmp_path, "r", "[0, 1]\n[0, 0, 1]\n")
    assert texts(read_roles(path, TEXTS).rows()) == ["0 1", "0 0 1"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"input": "a"}\n{"input": "\\ud83d4"}\n', "line 2: .* half of a character"),
        ("a.json", '[\n{"input": "a"},\n\n{"input": 5.0, "output": "b"}]', "row 1: .* no output"),
        ("a.json", '[\n{"input": "a"},\n{"input" "b"}]', "line 3: not a JSON value"),
        ("a.parquet", "PAR1", "not a whole Parquet file"),
    ],
)
def test_bad_records_are_located(tmp_path, name, text, message):
    with pytest.raises(RoleRulesError, match=message):
        read_inputs(saved(tmp_path, name, text))


@pytest.mark.parametrize(
    ("text", "format", "inputs"),
    [
        ('{"input": "a", "vector": [1, 2]}\n{"input": "b", "vector": [3, 4]}\n', "jsonl", "a b"),
        ("x\t7\t8\na\t1\t2\nb\t3\t4\n", "tsv,heading", "a b"),
        ("a\t0\t1\nb\t1.0\t2\nc\t3\t4\n", "no-heading", "a b c"),
        ("in\t1.0 2.0\nout\t3 4\n", None, "in out"),
        ('"a"\t1\t2\n"b"\t3\t4\n', "no-quotes", '"a" "b"'),
        ("input,output,d1,d2\na,x,1,2\nb,y,3,4\n", "csv", "a b"),
    ],
)
def test_encodings_are_read_by_the_given_format(tmp_path, text, format, inputs):
    settings = Settings(encodings=str(saved(tmp_path, "e.dat", text)), format=format)
    found = read_splits(settings, {}, [])["train"]
    assert texts(found.inputs) == inputs.split()
    assert found.encodings[-2:].tolist() == [[1, 2], [3, 4]]
    with pytest.raises(RoleRulesError, match="expected an input's words, a tab"):
        read_splits(settings.model_copy(update={"format": "lines"}), {}, [])


@pytest.mark.parametrize("heading", ["0,1,label", "d1,d2,label"])
def test_a_column_that_is_no_dimension_is_named(tmp_path, heading):
    path = saved(tmp_path, "e.csv", f"{heading}\n0.5,1.5,1\n2.5,0.1,0\n")
    with pytest.raises(RoleRulesError, match="line 1: the column 'label'"):
        with_encodings(Corpus.of(TEXTS), path)


def test_vectors_are_never_paired_with_other_inputs(tmp_path):
    FRAME[::-1].to_csv(tmp_path / "e.csv")
    with pytest.raises(RoleRulesError, match="line 2: this is the vector of 'go left two'"):
        with_encodings(Corpus.of(TEXTS), tmp_path / "e.csv")
    for text in (
        "[ 1 2 ]\t0.5 3\n[ 2 1 ]\t1 4\n",
        'input,state\n[ 1 2 ],"[0.5,3]"\n[ 2 1 ],"[1,4]"',
    ):
        found = read_encoded_inputs(saved(tmp_path, "e", text))
        assert texts(found.inputs)[0] == "[ 1 2 ]" and found.encodings.tolist() == [
            [0.5, 3],
            [1, 4],
        ]


def test_the_first_row_is_shown_as_it_was_read(cli, tmp_path):
    path = saved(tmp_path, "a.dat", "walk twice;W W\nrun;R\n")
    said = cli("assign", "scan-appendix-a5", "--inputs", path, "--format", "semicolons").err
    assert "2 inputs; the first is 'walk twice', with the output 'W W'" in said


def test_a_spreadsheets_text_with_a_tab_on_every_line_is_a_table(tmp_path):
    corpus = read_inputs(saved(tmp_path, "a.txt", "a b\tc\nd\te f\n"))
    assert (texts(corpus.inputs), texts(corpus.outputs)) == (["a b", "d"], ["c", "e f"])
