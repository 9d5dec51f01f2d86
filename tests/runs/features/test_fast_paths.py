"""The one-pass parser and the table of features give what Earley and single words give."""

import itertools
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rolerules
from rolerules import RoleRulesError
from rolerules.data.trees import Node, bracketed
from rolerules.runs.features.catalogue import feature_named, offered_by_families
from rolerules.runs.features.parsed import parse
from rolerules.support import limits
from rolerules.tasks.grammars.deterministic import DeadEndError, DeterministicParser
from rolerules.tasks.grammars.language import sample_language
from rolerules.tasks.grammars.parser import Production, RejectedError, WordParser
from rolerules.tasks.grammars.shape import filled_in
from rolerules.tasks.registry import task_of_text

FUNCTIONS = """
start: value
value: UNARY value -> call | BINARY value "," value | "(" value ")" ["!"] | string | pair
?pair: tag tag
tag: "#" | "$" string "."
string: ELEMENT+
UNARY: "copy" | "echo"
BINARY: "append" | "prepend"
ELEMENT: "a" | "b" | "c" | "d" | "e" | "f"
"""
SUMS = 'e: e OP t | t\n?t: NUMBER | "(" e ")"\nOP: "+" | "-"\nNUMBER: "1" | "2"'
NAMES = ["s", "x", "_y"]
PRODUCTIONS = st.builds(
    Production,
    st.sampled_from(NAMES),
    st.lists(st.sampled_from([*NAMES, "A", "B", "A", "B", "BC"]), max_size=3).map(tuple),
    st.sampled_from([None, None, "alias"]),
    st.booleans(),
)


def spelled_out(root, words):
    return bracketed(root, words), [(n.label, n.start, n.end, n.index) for n in root.walk()]


def compare_parsers(parser, inputs):
    """Returns how many were parsed in one pass."""
    fast, count = DeterministicParser(parser), 0
    for words in inputs:
        try:
            only = fast.parse(words)
        except DeadEndError:
            with pytest.raises(RejectedError):
                parser.parse(words)
            continue
        if only is not None:
            root, ambiguous = parser.parse(words)
            assert spelled_out(only, words) == spelled_out(root, words) and not ambiguous
            count += 1
    return count


@settings(max_examples=300)
@given(st.lists(PRODUCTIONS, min_size=2, max_size=6, unique_by=lambda p: p[:2]))
def test_one_pass_gives_earleys_parse_or_none(productions):
    least = [Production(name, (word,)) for name, word in zip(NAMES, ["A", "B", "BC"], strict=True)]
    used = {"s", *(symbol for p in productions for symbol in p.symbols)}
    productions += [p for p in least if p.name in used - {q.name for q in productions}]
    parser = WordParser(list(dict.fromkeys(productions)), {"A": "a", "B": "b", "BC": "b|c"}, "s")
    compare_parsers(parser, (w for n in range(1, 5) for w in itertools.product("abc", repeat=n)))


def test_an_ambiguous_grammar_needs_earley_only_where_there_is_a_choice():
    grammar = task_of_text('e: e "+" e | "1"', "test.lark").grammar
    assert compare_parsers(grammar.parser, [["1"], ["1", "+", "1"]]) == 2
    assert compare_parsers(grammar.parser, ["1 + 1 + 1".split(), ["1", "+"]]) == 0
    assert grammar.shape("1 + 1 + 1".split()) in grammar.ambiguous


def sampled(text):
    task = task_of_text(text, "test.lark") if ":" in text else rolerules.load_task(text)
    return task, sample_language(
        task.grammar, 90, max_words=12, seed=0, vocabulary=["a", "{b}", "_"]
    )


def climbed(shape, origin, side, label):
    """One step of a path, by looking around at each level above the origin."""
    above = shape.parents[origin] if isinstance(origin, int) else origin and origin.parent
    while above:
        at = above.children.index(origin)
        left, right = above.children[:at][::-1], above.children[at + 1 :]
        for node in {"": [above], "left": left, "right": right, "other": left + right}[side]:
            if isinstance(node, Node) and node.label == label:
                return node
        origin, above = above, above.parent
    return None


@pytest.mark.parametrize(
    "text", [FUNCTIONS, SUMS, 'x: y+ | x "!"\ny: "a" | "(" x ")" | z\nz: "b" y']
)
def test_paths_lead_where_climbing_the_tree_does(text):
    task, inputs = sampled(text)
    steps = list(itertools.product(("", "left", "right", "other"), task.grammar.labels))
    for shape in map(task.grammar.shape, inputs[:25]):
        for first in steps:
            origins = [climbed(shape, at, *first) for at in range(shape.root.end)]
            assert shape.scope((first,)) == origins
            for then in steps:
                assert shape.scope((first, then)) == [climbed(shape, n, *then) for n in origins]


@pytest.mark.parametrize("text", [FUNCTIONS, SUMS, "scan", "none"])
def test_columns_are_what_each_word_gives_alone(text):
    task, inputs = sampled(text)
    assert text == "none" or compare_parsers(task.grammar.parser, inputs) > 30
    parsed, labels = parse(task, inputs), task.grammar.labels
    names = [name for name in offered_by_families(parsed.table) if "output" not in name]
    names += [f"{a}.other({b}).right({a}).index" for a in labels for b in labels]
    names += [
        f"slot({of}{spelled})"
        for of in (*labels, "word", 1, 2, 3)
        for spelled in ("", ",none", *(f",{name}" for name in task.grammar.class_names()))
    ]

    def alone(feature, words):
        shape, compute = task.grammar.shape(words), partial(feature.compute, *feature.arguments)
        if feature.reads == "node":
            return [compute(shape, node) for node in shape.scope(feature.steps)]
        return compute(shape, words) if feature.reads == "words" else compute(shape)

    for name in names:
        feature, varies, column = feature_named(name), parsed.varies(name), parsed.column(name)
        expected = [filled_in(v, w, at) for w in inputs for at, v in enumerate(alone(feature, w))]
        assert [column.values[code] for code in column.codes] == expected, name
        assert varies == (len(set(expected)) > 1) and len(column.values) == len(set(expected)), name


def test_a_long_input_with_too_many_parses_stops_the_file(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PARSES", 2000)
    monkeypatch.setattr(limits, "NESTING", 40)
    (tmp_path / "g.lark").write_text('e: e e | "a"')
    (tmp_path / "in.txt").write_text("".join("a " * n + "\n" for n in (35, 200, 300)))
    error = cli("check-grammar", tmp_path / "g.lark", "--inputs", tmp_path / "in.txt", status=2).err
    assert "in.txt, line 2: the grammar is too ambiguous" in error and "2,000 ways" in error
    grammar = task_of_text('e: e e | "a"', "g.lark").grammar
    with pytest.raises(RejectedError) as raised:
        grammar.parser.parse(["a"] * 200, most=2000)
    assert raised.value.index < 30
    with pytest.raises(RoleRulesError, match="nested deeper"):
        task_of_text('e: "a" e | "a"', "g.lark").grammar.shape(["a"] * 200)
