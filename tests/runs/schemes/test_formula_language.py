"""Formulas and outlines as text, and every form that they can be written in."""

import json
import re
import runpy
from dataclasses import replace
from functools import cache

import planted
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import rolerules
from rolerules import RoleRulesError, RuleList
from rolerules.runs.features.catalogue import feature_named
from rolerules.runs.features.parsed import feature_names, parse
from rolerules.runs.fit.symbolic import general_form, with_input
from rolerules.runs.schemes.chart import role_chart
from rolerules.runs.schemes.formula import Factor, Formula
from rolerules.runs.schemes.language import Rule, Test
from rolerules.runs.schemes.reading import parse_rules
from rolerules.tasks.grammars.language import sample_language
from rolerules.tasks.registry import task_of_text

ORDER = """
factor slot(clause)
  first: "_ and clause", "clause after _"
  second: "clause and _", "_ after clause"
factor clause.ROTATION
formula slot(clause) * clause.ROTATION
"""
OUTLINE = """
when slot(clause) = "_"
  role a if class = COUNT and length = 2
  role b otherwise
when slot(clause) = none
  role c if word = "and"
role d otherwise
"""


def read(text, grammar="scan"):
    return parse_rules(f"rolerules 2\ngrammar {grammar}\n{text.strip()}\n", "my.rules")


def values(grammar, text, feature):
    column = parse(rolerules.load_task(grammar), [text]).column(feature)
    return [column.values[code] for code in column.codes]


@pytest.mark.parametrize(
    ("grammar", "text", "feature", "expected"),
    [
        ("scan", "walk after run", "slot(clause)", ["_ after clause", None, "clause after _"]),
        ("scan", "walk twice", "slot(clause)", ["_", "_"]),
        ("edits", "copy a", "slot(1)", ["_ string", "copy _"]),
        ("edits", "copy a", "slot(1,none)", ["_ string", "UNARY _"]),
        ("arithmetic", "1 - 2", "slot(word)", ["_ - DIGIT", "DIGIT _ DIGIT", "DIGIT - _"]),
        ("scan", "walk left and run", "other(clause).ACTION", ["run", "run", "walk", "walk"]),
        ("none", "a b a a", "count(word)", [3, 1, 3, 3]),
        ("none", "a b a a", "occurrence(word)", [1, 1, 2, 3]),
        ("edits", "shift a a b", "output(position)", [None, 3, 1, 2]),
        ("edits", "reverse a b", "output(position_from_end)", [None, 1, 2]),
        ("scan", "walk around left", "output(count)", [4, 0, 4]),
        ("scan", "walk twice", "output(length)", [2, 2]),
        ("scan", "turn left after run", "output_order(clause)", [2, 2, None, 1]),
    ],
)  # fmt: skip
def test_feature_values(grammar, text, feature, expected):
    assert values(grammar, text, feature) == expected


def test_clauses_get_the_same_roles_in_either_wording():
    assert read(ORDER).assign(
        ["jump around left and run", "run after jump around left"]
    ).rows() == [
        [*["first·around"] * 3, "none·none", "second·none"],
        ["second·none", "none·none", *["first·around"] * 3],
    ]


def test_size_counts_factors_and_exceptions():
    rules = read(ORDER.replace("formula", 'role link if word in {"and", "after"}\nformula'))
    assert (len(rules), rules.test_count) == (3, 2)
    assert rules.assign(["run and run"])[0] == ["first·none", "link", "second·none"]


def test_a_sum_binds_a_word_once_for_each_product():
    rules = read("factor length for COUNT\nformula position + length")
    parsed = parse(rules.task, ["run twice"])
    assert rules.assign(parsed)[0] == ["*·1", "2·2"]
    assert parsed.bindings(rules.assign(parsed)) == [
        [("run", "*·1"), ("run", "*·*"), ("twice", "*·2"), ("twice", "2·*")]
    ]


def test_outline_lines_are_rules_with_their_heading_as_a_test():
    rules = read(OUTLINE)
    assert rules.assign(["run twice", "run and run"]).rows() == [["b", "a"], ["d", "c", "d"]]
    exported = json.loads(rolerules.export(rules, "json"))["rules"]
    assert [len(rule["tests"]) for rule in exported] == [3, 1, 2, 0]
    assert {rule["tests"][0]["feature"] for rule in exported[:-1]} == {"slot(clause)"}
    assert OUTLINE.strip() in rolerules.export(rules)


def test_a_file_of_version_1_is_written_in_the_current_version():
    rules = parse_rules("rolerules 1\ngrammar scan\nrole {position} otherwise")
    assert rolerules.export(rules).startswith("rolerules 2\n")


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("formula position * lenght", 3, "no feature 'lenght'. Did you mean 'length'"),
        ("formula position length", 3, r"expected '\*', '\+' or the end"),
        ("formula position *", 3, "expected a feature"),
        ("formula output(place)", 3, "of the output, there are position"),
        ("formula slot(claus)", 3, "no rule 'claus'"),
        ("factor length\nformula position", 3, "no formula line uses length"),
        ("factor length\nrole a otherwise", 3, "no formula line uses length"),
        ("factor length\nfactor length\nformula length", 4, "described twice"),
        ("factor length for VERB\nformula length", 3, "no word class 'VERB'"),
        ("short: 1, 2\nformula length", 3, "belongs below a line such as"),
        ("factor length\n a: 1, 2\n b: 2\nformula length", 5, "already in a"),
        ("factor length\n a·b: 1\nformula length", 4, "a group's name cannot"),
        ('factor slot(clause)\n a: "_ adn clause"\nformula slot(clause)', 4, "'adn'"),
        ('factor slot(clause)\n a: "and clause"\nformula slot(clause)', 4, "a slot has one _"),
        ("formula length\nrole a if position = 1", 4, "after the default"),
        ("when length = 1\nrole a otherwise\nrole b if index = 1", 5, "its heading's"),
        ('trace by "walk"\nformula output(length)', 3, "'interpreter' or 'network'"),
    ],
)  # fmt: skip
def test_mistakes_get_their_line_cause_and_caret(text, line, message):
    with pytest.raises(RoleRulesError, match=f"my.rules, line {line}: .*{message}.*\n.*\n +\\^"):
        read(text)


@cache
def setting(name):
    if name == "toy":
        task = replace(task_of_text(planted.GRAMMAR, "toy.lark"), interpreter=planted.interpret)
    else:
        task = rolerules.load_task(name)
    return task, parse(task, sample_language(task.grammar, 25, max_words=9, seed=0))


@st.composite
def formulas(draw):
    task, parsed = setting(draw(st.sampled_from(["toy", "arithmetic", "edits"])))
    offered = feature_names(parsed, as_factors=True)
    rarer = [name for name in offered if feature_named(name).factor_only]
    names = draw(
        st.lists(
            st.sampled_from(rarer) | st.sampled_from(offered), min_size=1, max_size=3, unique=True
        )
    )

    def some(options, least):
        return tuple(
            draw(st.lists(st.sampled_from(options), min_size=least, max_size=2, unique=True))
        )

    def factor(name):
        label = draw(st.sampled_from(["role", "when", "a:b", '#"x', "é\\'", "none"]))
        members = some(parsed.column(name).values, 0)
        return Factor(
            name, ((label, members),) if members else (), some(parsed.column("class").values, 0)
        )

    everything = tuple(range(len(names)))
    terms = (
        (everything,)
        if len(names) < 2 or draw(st.booleans())
        else (everything[:-1], everything[1:])
    )
    exceptions = [Rule("odd", (Test("position", "=", (2,)),))] * draw(st.booleans())
    return RuleList.of(Formula(tuple(map(factor, names)), terms), task, exceptions), parsed


@settings(max_examples=25)
@given(formulas())
def test_text_and_exports_agree_with_the_interpreter(tmp_path, case):
    rules, parsed = case
    expected = rules.assign(parsed).rows()
    interpreter = planted.interpret if rules.task.name == "toy.lark" else None

    (tmp_path / "f.rules").write_text(rolerules.export(rules), encoding="utf-8")
    again = rolerules.load_rules(tmp_path / "f.rules", interpreter=interpreter)
    assert (again.rules, again.formula) == (rules.rules, rules.formula)
    assert again.assign(parsed.inputs).rows() == expected

    (tmp_path / "exported.py").write_text(rolerules.export(rules, "python"), encoding="utf-8")
    assign = runpy.run_path(tmp_path / "exported.py")["assign"]
    assert [assign(words, interpreter=interpreter) for words in parsed.inputs] == expected

    stored = json.loads(rolerules.export(rules, "json"))["rules"][-1]["formula"]
    assert [factor["feature"] for factor in stored["factors"]] == rules.formula.features
    assert not re.search(r"(?<!\\)[#$%<]", rolerules.export(rules, "latex"))
    for form in ("text", "english", "json", "python", "latex"):
        assert ("depend on the output" in rolerules.export(rules, form)) == rules.needs_output


@settings(max_examples=15)
@given(formulas())
def test_sympy_gives_each_word_the_interpreters_bindings(case):
    rules, parsed = case
    one = parsed.take([0])
    form = with_input(general_form(rules, (1, 1), False), rules, one)
    found = {str(r.indices[0]) for r in form.atoms(sympy.Indexed) if r.base.name == "R"}
    assert found == {role for _, role in one.bindings(rules.assign(one))[0]}


@pytest.mark.parametrize("role", ["odd", "{word}", "{position}"])
def test_a_chart_leaves_out_the_roles_of_exceptions(role):
    rules = read(f"role {role} if length = 1\nformula position * length", "none")
    chart = role_chart(rules, parse(rules.task, ["a b", "c"]))
    assert [[cell.role for cell in row] for row in chart.cells] == [["1·2"], ["2·2"]]
    assert chart.roles_left_out == 1
    assert role_chart(rules, parse(rules.task, ["c"])).cells == []
