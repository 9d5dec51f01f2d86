"""A title or Excel's `sep=` line above a table changes nothing, and TOML says what is wrong."""

import re

import pytest

from rolerules import Corpus, RoleRulesError, read_inputs
from rolerules.data.analogies import read_analogies
from rolerules.data.encodings import with_encodings
from rolerules.data.roles import read_roles
from rolerules.data.vector_tables import read_encoded_inputs
from rolerules.maps.prompts.pairs import Columns
from rolerules.maps.prompts.reading import read_prompts
from rolerules.runs.settings import read_settings
from rolerules.studies.sweeps.plan import read_cells

TEXTS = ["up two", "go left"]
WORDS = [("up", "two"), ("go", "left")]
VECTORS = [[0.5, 1], [2, 2.5]]


def vectors(path):
    return with_encodings(Corpus.of(TEXTS), path).encodings.tolist()


# A table, its reader, and what that gives.
TABLES = {
    "inputs": ("input,output\nup two,U\ngo left,G\n", lambda p: read_inputs(p).inputs, WORDS),
    "chosen": (
        "fr,en\nU,up two\nG,go left\n",
        lambda p: read_inputs(p, input_column="en").inputs,
        WORDS,
    ),
    "roles": (
        "input,roles\nup two,a b\ngo left,a c\n",
        lambda p: read_roles(p, TEXTS).rows(),
        [["a", "b"], ["a", "c"]],
    ),
    "pairs": (
        "clean,corrupted\nHe ran,She ran\nHe sat,She sat\n",
        lambda p: read_prompts(p).rows,
        [("He ran", "She ran"), ("He sat", "She sat")],
    ),
    "encoded": (
        "input,0,1\nup two,0.5,1\ngo left,2,2.5\n",
        lambda p: read_encoded_inputs(p).encodings.tolist(),
        VECTORS,
    ),
    "vector cells": ("text,embedding\nup two,0.5 1\ngo left,2 2.5\n", vectors, VECTORS),
    "analogies": (
        "c,a,b,note\nup,go left,go,x\nup,go two,go,y\n",
        lambda p: [terms[0] for _, terms in read_analogies(p)],
        [("go", "left"), ("go", "two")],
    ),
}
TOPS = [
    "",
    "My study\n",
    "My study,\n,\n",
    "Roles\nSentences\n\n",
    '"Study 2.1, with\na second line",\n',
    '"First" study: draft\n',
    "Our study, of cups, of pots, of pans, and of lids\n",
    "Saved,2 May\nBy,our lab\n\n",
    "# A comment\nMy study\n",
]


def saved(folder, text, name="a.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@pytest.mark.parametrize("kind", TABLES)
def test_known_headings_are_found_below_any_title(tmp_path, kind):
    table, read, expected = TABLES[kind]
    for top in TOPS:
        for delimiter in ",;\t":
            text = (top + table).replace(",", delimiter)
            for first in ("", f"sep={delimiter}\n", f'\ufeff"sep={delimiter}"\r\n'):
                assert read(saved(tmp_path, first + text)) == expected, first + text


@pytest.mark.parametrize("kind", TABLES)
def test_errors_below_a_title_give_the_files_own_line(tmp_path, kind):
    table, read, _ = TABLES[kind]
    with pytest.raises(RoleRulesError, match="a.csv, line 7: "):
        read(saved(tmp_path, f"sep=,\nMy study\n\n{table}stray\n"))


def test_a_skipped_title_is_reported(tmp_path, caplog):
    corpus = read_inputs(saved(tmp_path, "sep=,\nMy study,\n,\n" + TABLES["inputs"][0]))
    assert corpus.lines == [5, 6]
    assert "skipped 1 title line, starting at line 2: 'My study,'" in caplog.text


@pytest.mark.parametrize("heading", ["", "d1;d2\n", "0;1\n"])
@pytest.mark.parametrize("top", ["sep=;\n", "Layer 12, last token\n\n", "States;\nof a GRU;\n"])
def test_a_row_without_numbers_is_no_vector(tmp_path, top, heading):
    assert vectors(saved(tmp_path, f"{top}{heading}0,5;1\n2;2,5\n")) == VECTORS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "My study\n\ninput\toutput\nup two\tU\ngo left\tG\n"),
        ("a.txt", "sep=:\ninput:output\nup two:U\ngo left:G\n"),
        ("a.csv", "sep=;\nup two;U\ngo left;G\n"),
        ("a.csv", "Sentences\nsentence;gloss\nup two;U\ngo left;G\n"),
        ("a.csv", "Saved,2 May,\nid,gloss,sentence\n1,U,up two\n2,G,go left\n"),
    ],
)
def test_other_tables_with_one_reading(tmp_path, name, text):
    assert read_inputs(saved(tmp_path, text, name)).inputs == WORDS


@pytest.mark.parametrize(
    ("text", "options", "inputs"),
    [
        ("text,label\nup,x\nin,out\n", {}, ["up", "in"]),
        ("word,tag\nup,x\nword,in\n", {"input_column": "word"}, ["up", "word"]),
        (",word\ns1,text\ns2,up\n", {"input_column": "2", "format": "heading"}, ["text", "up"]),
        ("text,,label\nin,x,y\nup,x,y\n", {}, ["in", "up"]),
        (",word\n0,In\n1,up\n", {"input_column": "2", "format": "heading"}, ["In", "up"]),
        ("up,down\nin,out\n", {"input_column": "1", "format": "no-heading"}, ["up", "in"]),
        ("input\na | input\nb | a\n", {}, ["a | input", "b | a"]),
    ],
)
def test_data_above_a_row_with_a_known_name_is_kept(tmp_path, text, options, inputs):
    assert read_inputs(saved(tmp_path, text), **options).inputs == Corpus.of(inputs).inputs


@pytest.mark.parametrize("row", ["input,output", "source,target", "text,image"])
@pytest.mark.parametrize("at", [0, 1, 3, 12, 20])
def test_no_row_is_lost_to_a_row_of_known_names(tmp_path, row, at):
    rows = [f"w{n},v{n}" for n in range(20)]
    rows.insert(at, row)
    body = "\n".join(rows)
    inputs = [(row.split(",")[0],) for row in rows]
    numbers = {"input_column": "1", "output_column": "2"}
    for options in ({}, numbers, {"input_column": "text"}, {"format": "heading"}):
        assert read_inputs(saved(tmp_path, f"text,antonym\n{body}"), **options).inputs == inputs
    headless = saved(tmp_path, f"hot,cold\n{body}")
    assert read_inputs(headless, format="no-heading", **numbers).inputs == [("hot",), *inputs]
    with pytest.raises(RoleRulesError, match="--format no-heading"):
        read_inputs(headless, **numbers)


def test_no_other_reader_loses_rows_to_known_names(tmp_path):
    path = saved(tmp_path, "word,role\nhot,a\ntext,label\nwet,b\n")
    assert read_roles(path, ["hot", "text", "wet"]).rows() == [["a"], ["label"], ["b"]]
    path = saved(tmp_path, "prompt,new\nhot,cold\nclean,corrupted\nwet,dry\n")
    assert len(read_prompts(path, columns=Columns(edited="2")).rows) == 3
    for top in ("hot,3,1\n", "text,x,y\nhot,3,1\n", "word,x,y\nhot,3,1\n"):
        path = saved(tmp_path, f"{top}source,7,3\nwet,3,5\n")
        assert len(read_encoded_inputs(path, source="1")) == 3
    path = saved(tmp_path, "word,x,y\nsource,7,3\nwet,3,5\nhot,3,1\n")
    assert len(read_encoded_inputs(path)) == 3
    for top in ("", "My study\n"):
        path = saved(tmp_path, f"{top}input,40,72\nhot,0.5,1\nwet,2,2.5\n")
        assert read_encoded_inputs(path).encodings.tolist() == VECTORS
    for heading in ("", "a,b,c\n"):
        assert len(read_analogies(saved(tmp_path, f"{heading}e,f,g\na,b,c\nb,c,d\n"))) == 3


@pytest.mark.parametrize(
    ("top", "line"),
    [
        ("Source,Smith 2020\nDate,2021\n\nsentence,gloss", 4),
        ("Source,Smith\nDate,2021\ninput,output", 3),
        ("Saved,2 May\nsentence,gloss", 2),
        ("Sentences\nsentence", 2),
        ("Sentences\n\ninput", 3),
    ],
)
def test_a_title_that_could_be_data_stops_until_the_line_is_given(tmp_path, top, line):
    path = saved(tmp_path, "\n".join([top, *(text + ",x" * ("," in top) for text in TEXTS)]))
    with pytest.raises(RoleRulesError, match=f"line {line}: .*--format heading={line}"):
        read_inputs(path)
    assert read_inputs(path, format=f"heading={line}").inputs == WORDS


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
def test_a_source_line_is_no_heading_over_single_words(tmp_path, name, delimiter):
    def table(text):
        return saved(tmp_path, text.replace(",", delimiter), name)

    path = table("Source,Smith\ninput,output\ncat,C\ndog,D\n")
    with pytest.raises(RoleRulesError, match="line 2: .*--format heading=2"):
        read_inputs(path)
    assert read_inputs(path, format="heading=2").inputs == [("cat",), ("dog",)]
    for top in ("Source,Smith\n", "Source,Smith,\n", ""):
        for heading in ("word,d1,d2\n", "word,0,1\n", "source,d1,d2\n", ""):
            corpus = read_encoded_inputs(table(f"{top}{heading}cat,0.5,1\ndog,2,2.5\n"))
            assert (corpus.inputs, corpus.encodings.tolist()) == ([("cat",), ("dog",)], VECTORS)
    for top in ("Source,Smith", "Author,Smith"):
        with pytest.raises(RoleRulesError, match="line 2: .*remove the title"):
            read_encoded_inputs(table(f"{top}\nword,vec\ncat,0.5 1\ndog,2 2.5\n"))


@pytest.mark.parametrize("kind", [kind for kind in TABLES if kind != "analogies"])
@pytest.mark.parametrize("last", ["Total,2.5,3.5", "Total,2", "Grand total,,", ",mean,-1e-3"])
def test_a_total_is_never_read_as_data(tmp_path, kind, last):
    table, read, _ = TABLES[kind]
    for delimiter in ",\t":
        with pytest.raises(RoleRulesError, match="line 4: .*may be a total"):
            read(saved(tmp_path, (table + last).replace(",", delimiter)))


@pytest.mark.parametrize(
    "text", ["input\nup\ntotal", "input,output\nup,U\ntotal,T", "input,output\ntotal,1\nup,2"]
)
def test_the_word_total_may_be_an_input(tmp_path, text):
    assert sorted(read_inputs(saved(tmp_path, text)).inputs) == [("total",), ("up",)]


def test_a_known_word_between_a_sentences_commas_is_no_heading(tmp_path):
    lines = ["He left", "Call, text, or write", "Well, no", "She stayed"]
    for name in ("a.txt", "a.tsv"):
        corpus = read_inputs(saved(tmp_path, "\n".join(lines), name))
        assert corpus.inputs == Corpus.of(lines).inputs


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("inputs", "up,down\nin,out\nhot,cold\n", "line 1: .* headings, a title or data"),
        ("inputs", "Sentences,\nen,fr\na b,c\n", "line 1: 'Sentences' may be a title"),
        ("chosen", "text,fr\nin,dans\nby,en\nup,haut\n", "line 3: .* below a title, or data"),
        ("analogies", "e,f,g\n\na,b,c\nb,c,d\n", "line 3: .*start the file with the headings"),
        ("inputs", "My study\nen,fr\na b,c\n", "line 2: 2 columns.*Remove any title"),
        ("roles", "Saved,2 May\nid,roles\n1,a b\n", "line 2: .* headings below a title"),
        ("roles", "My study\ninput,mine\nup two,a b\n", "line 2: .*--role-column"),
        ("pairs", "My study,\nhis,hers\nHe ran,She ran\n", "line 1: 'My study' may be a title"),
        ("analogies", "My study\nup two,up,go\n", "line 1: .*A title needs those headings"),
        ("vector cells", "Source,Smith\n0.5,1\n2,2.5\n", "line 2: .*Remove any title"),
        ("analogies", "b,c,d\nup two,up,go\n", "line 1: no column 'a'"),
        ("encoded", "d1,d2,d3\n0.5,1,2\n1.5,2,3\n", "line 2: .*numbers where the inputs should"),
    ],
)
def test_a_guess_stops_with_its_cause(tmp_path, kind, text, message):
    with pytest.raises(RoleRulesError, match=message):
        TABLES[kind][1](saved(tmp_path, text))


@pytest.mark.parametrize(
    ("name", "text", "format", "message"),
    [
        ("a.txt", "My study\ninput,output\na b,c\n", None, "line 2: this may be a heading"),
        ("a.csv", "up,V\ntwo,N\n\ngo,V\n", "words", "line 1: every word is like 'up,V'"),
        ("a.json", '[\n"a b",\n]', None, "line [23]: .*no comma before a closing bracket"),
        ("a.json", '// mine\n["a b"]', None, "line 1: .*no comments"),
        ("a.json", "[“a b”]", None, "line 1: .*curly"),
        ("a.jsonl", '[\n"a b"\n]', None, "line 1: .*--format json"),
    ],
)
def test_other_refusals_name_their_cause(tmp_path, name, text, format, message):
    with pytest.raises(RoleRulesError, match=message):
        read_inputs(saved(tmp_path, text, name), format=format)


@pytest.mark.parametrize("read", [read_prompts, read_settings, read_cells])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a = “b c”", "curly"),
        ('a = ["b”, "c"]', "curly"),
        ('first name = ["b"]', 'needs quotes: "first name" ='),
        ('größe = ["b"]', 'needs quotes: "größe" ='),
        ('b.é=["x"]', 'needs quotes: b."é" ='),
        ("b = {c = 1, é = 2}", 'needs quotes: "é" ='),
        ("[slots.é]", "an accent in quotes"),
        ('a = "She said "hi" to {a}"', "Escape each quotation mark"),
        ('a = ["a "b" c", "d"]', "Escape each quotation mark"),
        ('a = "She said "1 true thing""', "Escape each quotation mark"),
        ("a = 'It's {a}'", "apostrophe in double quotes"),
        ("a=[1st, 2nd]", "1st in quotes"),
        ("a=[10%, 20%]", "10% in quotes"),
        ("a = [10 kg]", "10 kg in quotes"),
        ("a = [1 2]", "A comma"),
        ("a =\u00a01", "no-break space"),
        ("```toml", "code fence"),
        ("a: 1", "name = value"),
        ("a = [cat, dog]", "cat in quotes"),
        ("a = [007]", "007 without the zeros"),
        ("a = True", "lower case"),
        (r'a = "C:\Users\me"', "backslash"),
        ("x = 2", "x is set twice"),
        ('a = ["b" "c"]', "A comma"),
        ('a = ["b", "c"', "]"),
        ('a = "b', "no closing quotation mark"),
    ],
)
def test_bad_toml_gets_its_line_and_cause(tmp_path, read, line, cause):
    with pytest.raises(RoleRulesError, match=f"a.toml.* line 2: .*{re.escape(cause)}"):
        read(saved(tmp_path, f"x = 1\n{line}\n", "a.toml"))


@pytest.mark.parametrize(
    "typed", ["1_000", "0x10", "0b1", "+5", "-0", "007", "1.50", "1e3", "2024-01-02", "07:30:00"]
)
def test_a_template_never_rewrites_a_number(tmp_path, typed):
    text = "template = '''It's {a}\n+1''' # Not 0x1\n[slots.a]\n01 = [-3,\n@, \"\\\" +2\"]\n"
    with pytest.raises(RoleRulesError, match="line [45]: .*in quotes"):
        read_prompts(saved(tmp_path, text.replace("@", typed), "a.toml"))
    template = read_prompts(saved(tmp_path, text.replace("@", f'"{typed}"'), "a.toml"))
    assert template.slots["a"].values == ["-3", typed, '" +2']


def test_a_slots_name_may_have_a_space_in_quotes(tmp_path):
    text = 'template = "{first name} is"\n[slots]\n"first name" = ["Al", "Bo"]\n'
    assert read_prompts(saved(tmp_path, text, "a.toml")).slots["first name"].values == ["Al", "Bo"]
