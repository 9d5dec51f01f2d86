import os
import subprocess
import sys

import pytest

import rolerules
from rolerules import RoleRulesError
from rolerules.data.trees import bracketed
from rolerules.runs.features.catalogue import fault_in
from rolerules.runs.features.parsed import feature_names, parse
from rolerules.tasks.grammars.language import sample_language, whole_language
from rolerules.tasks.registry import task_of_text

# SCAN as someone else might write it: literals, phrases and a rule for each connective.
OTHER_SCAN = """
?start: both | reversed | s
both: s "and" s
reversed: s "after" s
s: v | v "twice" | v "thrice"
v: u | u dir | u rot dir | "turn left" | "turn right" | "turn" rot dir
u: "walk" | "look" | "run" | "jump"
dir: "left" | "right"
rot: "opposite" | "around"
%import common.WS
%ignore WS
"""
AMBIGUOUS = 'start: e\ne: e OP e | NUMBER\nOP: "+" | "*"\n%import common.NUMBER\n'


def task(text):
    return task_of_text(text, "test.lark")


def values_of(column):
    return [column.values[code] for code in column.codes]


def tree_of(text, words):
    return bracketed(task(text).grammar.shape(words.split()).root, words.split())


def test_another_grammar_for_scan_has_its_language_and_classes():
    other = task(OTHER_SCAN)
    assert set(whole_language(other.grammar)) == set(
        whole_language(rolerules.load_task("scan").grammar)
    )
    classes = other.word_classes(other.grammar.vocabulary)
    assert classes["U"] == ["jump", "look", "run", "walk"]
    assert classes["AND_AFTER"] == ["after", "and"]
    assert classes["TWICE_THRICE"] == ["thrice", "twice"]
    assert classes["TURN"] == ["turn"]


def test_words_that_replace_each_other_only_one_way_are_not_a_class():
    found = task('start: x "end" | "b"\nx: "a" | "b"')
    assert found.grammar.class_of("a") != found.grammar.class_of("b")


@pytest.mark.parametrize(
    ("grammar", "words", "tree"),
    [
        ('start: "turn left" ["now"] "!"', "turn left !", "[start turn left !]"),
        ('start: "a" " " "b"', "a b", "[start a b]"),
        (
            'start: item+\nitem: "a"i | _pair\n_pair: "b" "c"',
            "A b c",
            "[start [item A] [item b c]]",
        ),
        ('?start: x\n?x: "a" | x "+" "a" -> add', "a + a", "[add a + a]"),
        ('sentence: empty "a" empty\nempty:', "a", "[sentence a]"),
        (
            "start: n v\nn: N\nv: V\nN: /[a-z]+/\nV: /[a-z]+s/",
            "cats runs",
            "[start [n cats] [v runs]]",
        ),
        ('start: a | b\na: "x"\nb.2: "x"', "x", "[start [b x]]"),
        ('start: start | "a"', "a", "[start a]"),
        ('start: a | b\na: c\nb: d\nc: "x"\nd.2: "x"', "x", "[start [b [d x]]]"),
        ('start: a | b\na: A\nb: B\nA: "x"\nB.2: /x/', "x", "[start [b x]]"),
        (
            'start: sep{x, ","}\nsep{a, s}: a (s a)*\nx: "x"',
            "x , x",
            "[start [sep_x_COMMA [x x] , [x x]]]",
        ),
        ('start: a* "y"\na: "x"?', "x y", "[start [a x] y]"),
        ("start: /turn\\s+left/ NEWLINE\n%import common.NEWLINE", "turn left", "[start turn left]"),
        (AMBIGUOUS, "1 + 22 * 3", "[start [e [e [e 1] + [e 22]] * [e 3]]]"),
    ],
)
def test_leaves_are_exactly_the_words(grammar, words, tree):
    assert tree_of(grammar, words) == tree


def test_keywords_keep_their_own_class_and_any_case_makes_no_finite_list():
    grammar = task('start: "if" NAME\nNAME: /[a-z]+/').grammar
    assert (grammar.class_of("if"), grammar.class_of("x")) == ("IF", "NAME")
    assert whole_language(task('start: "a"i "b"').grammar) is None


def test_words_are_never_split():
    with pytest.raises(RoleRulesError, match="no word 'walkleft'"):
        parse(rolerules.load_task("scan"), ["walkleft"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "walk twice left",
            "does not allow 'left' here.*\n    walk twice left\n               \\^{4}$",
        ),
        ("walk and", "ends too early.*\n    walk and\n             \\^$"),
        ("Walk", "Did you mean 'walk'\\? It differs only in letter case"),
    ],
)
def test_rejected_input_gets_a_caret(text, message):
    with pytest.raises(RoleRulesError, match=message):
        parse(rolerules.load_task("scan"), [text])


@pytest.mark.parametrize(
    ("grammar", "message"),
    [('start: "a"\n  | missing', "test.lark, line 2.*missing"), ('start: "a" (', "line 1")],
)
def test_faulty_grammar_is_located(grammar, message):
    with pytest.raises(RoleRulesError, match=message):
        task(grammar)


def test_long_lists_parse_and_deep_nesting_is_refused():
    assert parse(task('start: "a"+'), [["a"] * 500]).word_count == 500
    with pytest.raises(RoleRulesError, match="deeper than the limit"):
        parse(task('start: "(" start ")" | "x"'), [["("] * 150 + ["x"] + [")"] * 150])
    with pytest.raises(RoleRulesError, match="limit is 512"):
        parse(rolerules.load_task("none"), [["a"] * 513])


@pytest.mark.parametrize(
    ("grammar", "text", "feature", "values"),
    [
        ("scan", "run left and turn right", "clause.position_from_end", [2, 1, None, 2, 1]),
        ("scan", "run left and look", "clause.word_after", ["and", "and", None, None]),
        ("scan", "run left and look", "clause.DIRECTION", ["left", "left", None, None]),
        ("scan", "run left and look", "left(clause).length", [None, None, 2, 2]),
        ("scan", "run left and look", "clause.index", [1, 1, None, 3]),
        ("scan", "run left", "next_class", ["DIRECTION", None]),
        ("scan", "run and look", "other(clause).ACTION", ["look", "run", "run"]),
        (
            "scan",
            "run left and look",
            "slot(1)",
            ["_ and clause"] * 2 + ["clause _ clause", "clause and _"],
        ),
        ("scan", "run left and look", "slot(2,none)", ["_ DIRECTION", "ACTION _", None, None]),
        (
            "scan",
            "run left twice",
            "slot(word,COUNT)",
            ["_ DIRECTION twice", "ACTION _ twice", "ACTION DIRECTION _"],
        ),
        ("arithmetic", "( 1 + 2 ) - 3", "SIGN", ["-"] * 7),
        ("arithmetic", "( 1 + 2 ) - 3", "depth(bracket,OPEN)", [1, 1, 1, 1, 1, 0, 0]),
        ("arithmetic", "( 1 + 2 ) - 3", "depth(start,OPEN)", [0] * 7),
        ("arithmetic", "( 1 + 2 ) - 3", "index", [1, 2, 3, 4, 5, 2, 3]),
        (
            "arithmetic",
            "1 - ( 2 - ( 3 + 4 ) )",
            'depth(bracket,"-")',
            [0, 0, 1, 1, 1, 2, 2, 2, 2, 2, 1],
        ),
        (
            "arithmetic",
            "1 - ( 2 - ( 3 + 4 ) )",
            "bracket.bracket.SIGN",
            [*[None] * 5, *"-----", None],
        ),
    ],
)
def test_feature_values(grammar, text, feature, values):
    column = parse(rolerules.load_task(grammar), [text]).column(feature)
    assert values_of(column) == values


@pytest.mark.parametrize("name", ["scan", "arithmetic"])
def test_columns_over_many_inputs_equal_each_input_alone(name):
    found = rolerules.load_task(name)
    parsed = parse(found, sample_language(found.grammar, 60, max_words=15, seed=1))
    alone = [parse(found, [words]) for words in parsed.inputs[:15]]
    for feature in feature_names(parsed, as_factors=True):
        assert fault_in(feature, found.grammar) is None
        expected = [value for one in alone for value in values_of(one.column(feature))]
        assert values_of(parsed.column(feature))[: len(expected)] == expected


def test_check_grammar_reports_rejections_and_ambiguity_whatever_the_hash_seed(tmp_path):
    (tmp_path / "g.lark").write_text(AMBIGUOUS)
    (tmp_path / "in.txt").write_text("1 + 2\n1 + 2 * 3\n1 +\n" + " + ".join(["4"] * 15))
    command = [sys.executable, "-m", "rolerules", "check-grammar", "g.lark", "--inputs", "in.txt"]
    first, second = (
        subprocess.run(
            command,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            env={**os.environ, "PYTHONHASHSEED": seed},
        )
        for seed in "12"
    )
    assert first.stdout == second.stdout
    assert first.returncode == 1
    for expected in (
        "Parsed: 3 of 4",
        "in.txt, line 3",
        "OP: * +",
        "Ambiguous: 2 inputs",
        "e.position",
    ):
        assert expected in first.stdout
    assert "other: [start [e [e 1] + [e [e 2] * [e 3]]]]" in first.stdout


def test_rules_carry_a_grammar_that_imports_other_files(tmp_path):
    (tmp_path / "main.lark").write_text("start: pair+\n%import .parts.pair\n")
    (tmp_path / "parts.lark").write_text('pair: "x" INT\n%import common.INT\n')
    rules = rolerules.induce(["x 1 x 22"], ["a b a b"], tmp_path / "main.lark").rules
    for file in tmp_path.iterdir():
        file.unlink()
    (tmp_path / "saved.rules").write_text(rolerules.export(rules))
    assert rolerules.load_rules(tmp_path / "saved.rules").assign(["x 7"])[0] == ["a", "b"]


def test_exported_rules_need_only_lark(tmp_path):
    (tmp_path / "f.rules").write_text(
        'rolerules 2\ngrammar scan\nrole a if depth(clause,"and") = 1 and count(word) = 2\n'
        'role b if slot(1,none) = "clause _ clause"\nrole {clause.position_from_end} otherwise'
    )
    rules = rolerules.load_rules(tmp_path / "f.rules")
    (tmp_path / "exported.py").write_text(rolerules.export(rules, "python"), encoding="utf-8")
    program = (
        "import sys; sys.modules.update(numpy=None, rolerules=None); import exported; "
        "print(*exported.assign('run left and run'))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed == "2 1 b a\n"
