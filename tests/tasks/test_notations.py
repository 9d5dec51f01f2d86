"""Grammars mean here what they mean to lark, in any of the notations."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lark import Lark
from lark.exceptions import GrammarError, UnexpectedInput

from rolerules import RoleRulesError, load_task
from rolerules.tasks.grammars.grammar import Grammar
from rolerules.tasks.grammars.language import whole_language

NAMES = ["start", "part", "_inner"]
atoms = st.sampled_from(['"a"', '"b"', "CLASS", *NAMES])
items = st.recursive(
    atoms,
    lambda inner: st.one_of(
        st.builds("({}){}".format, inner, st.sampled_from(["?", "*", "+", "~2"])),
        st.builds("({} | {})".format, inner, inner),
        st.builds("[{} {}]".format, inner, inner),
    ),
    max_leaves=2,
)
sequences = st.lists(items, min_size=1, max_size=3).map(" ".join)
bodies = st.lists(sequences, min_size=1, max_size=2, unique=True).map(" | ".join)


@settings(max_examples=15)
@given(st.tuples(bodies, bodies, bodies))
def test_our_parser_and_lark_accept_the_same_inputs(bodies):
    rules = "".join(f'{name}: {body} | "c"\n' for name, body in zip(NAMES, bodies, strict=True))
    text = rules + 'CLASS: "b" | "c"\n%ignore " "\n'
    try:
        lark = Lark(text, keep_all_tokens=True, ambiguity="forest")
    except GrammarError:  # Two of its alternatives come to the same.
        with pytest.raises(RoleRulesError, match="lark cannot load"):
            Grammar(text, "g")
        return
    ours = Grammar(text, "g")
    for words in (words for n in (1, 2, 3) for words in product("abc", repeat=n)):
        try:
            accepted = lark.parse(" ".join(words)) is not None
        except UnexpectedInput:
            accepted = False
        assert ours.accepts(words) == accepted, words


@pytest.mark.parametrize(
    ("text", "good", "bad"),
    [
        ('start: NAME "."\nNAME: /[A-Z ]+/', "AB C .", "."),
        ('start: NAME "."\nNAME: /[^a-z]+/', "AB .", "."),
        ('_all: one two\none: "x"\ntwo: "y"', "x y", "x"),
        ('_and: "&"\npair: "x" _and "y"', "x & y", "&"),
        ('start: row{x} ";" row_x\nrow{t}: t+\nx: "p"\nrow_x: "q"', "p p ; q", "q ; p"),
        ("start: " + " ".join(f'"w{n}"?' for n in range(30)) + ' "z"', "w1 w29 z", "w2 w1 z"),
    ],
)
def test_awkward_lark_grammars(text, good, bad):
    grammar = Grammar(text + "\n", "g")
    assert grammar.accepts(good.split()) and not grammar.accepts(bad.split())


def test_an_open_terminal_of_several_words_is_refused():
    with pytest.raises(RoleRulesError, match="g, line 2: the terminal GO .* Make it a rule"):
        Grammar('start: GO\nGO: "go " /[0-9]+/\n', "g")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "g.cfg",
            "# Mine\nS -> NP 'sat' | \\\n NP\nNP -> Det \"cat's\" [1.0]\nDet -> 'a' | '#' # Two\n",
        ),
        ("g.gr", "1\tNP\tDet cat's\n2\tROOT\tNP sat\n0.5 ROOT NP\n1\tDet\ta\n1\tDet\t#\n"),
    ],
)
def test_other_notations(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    grammar = load_task(tmp_path / name).grammar
    expected = {f"{word} cat's{end}" for word in "a#" for end in ("", " sat")}
    assert set(map(" ".join, whole_language(grammar))) == expected
    assert grammar.class_of("a") == "DET" and "np" in grammar.phrase_labels


def test_a_symbol_without_a_rule_is_located(tmp_path):
    (tmp_path / "g.cfg").write_text("S -> NP\nNP -> cat\n")
    with pytest.raises(RoleRulesError, match="line 2: cat has no rule"):
        load_task(tmp_path / "g.cfg")


@pytest.mark.parametrize(
    "definition",
    [
        "N.2: /[|-9]{1,2}/",
        "N: /(a/",
        "N: /a{99999999999}/",
        "N: /(?<=a+)b/",
        'N: "9".."0"',
        'N: "/" | /[z-a]/',
    ],
)
def test_an_invalid_regular_expression_is_located(tmp_path, definition):
    (tmp_path / "a.lark").write_text(f"start: N // a/(/b\n{definition}\n")
    with pytest.raises(RoleRulesError, match="a.lark, line 2: .* in N is not a valid regular"):
        load_task(str(tmp_path / "a.lark"))
