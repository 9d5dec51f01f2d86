import json
import re
import runpy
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
from rolerules.runs.schemes.english import say
from rolerules.runs.schemes.language import Rule, Test
from rolerules.runs.schemes.nesting import outline
from rolerules.runs.schemes.precedence import flattened, grouped, in_reading_order
from rolerules.runs.schemes.reading import parse_rules
from rolerules.runs.schemes.verify import check_language, parsed_language
from rolerules.tasks.grammars.language import sample_language
from rolerules.tasks.registry import task_of_text


@cache
def setting(name):
    task = task_of_text(planted.GRAMMAR, "toy.lark") if name == "toy" else rolerules.load_task(name)
    return task, parse(task, sample_language(task.grammar, 40, max_words=11, seed=0))


@st.composite
def rule_lists(draw):
    task, parsed = setting(draw(st.sampled_from(["toy", "arithmetic"])))
    features = st.sampled_from(feature_names(parsed))

    def test():
        feature = draw(features)
        values = parsed.column(feature).values
        if feature_named(feature).kind == "number" and draw(st.booleans()):
            return Test(feature, draw(st.sampled_from(["<=", ">="])), (draw(st.integers(0, 4)),))
        chosen = draw(st.lists(st.sampled_from(values), min_size=1, max_size=2, unique=True))
        return Test(feature, draw(st.sampled_from(["=", "!="])), tuple(chosen))

    def rule(count):
        tests = tuple(test() for _ in range(count))
        if draw(st.integers(0, 5)) == 5:
            return Rule(draw(features), tests, from_feature=True)
        return Rule(
            draw(st.sampled_from(["1", "(0,4)", "if", '#"x', "{a}", "é\\'", "none"])), tests
        )

    rules = [rule(draw(st.integers(1, 3))) for _ in range(draw(st.integers(0, 6)))]
    return RuleList((*rules, rule(0)), task), parsed


@given(rule_lists())
def test_text_and_exports_agree_with_the_interpreter(tmp_path, case):
    rules, parsed = case
    expected = rules.assign(parsed).rows()

    again = parse_rules(rolerules.export(rules))
    assert again.rules == rules.rules
    assert again.assign(parsed.inputs).rows() == expected

    (tmp_path / "exported.py").write_text(rolerules.export(rules, "python"), encoding="utf-8")
    assign = runpy.run_path(tmp_path / "exported.py")["assign"]
    assert [assign(words) for words in parsed.inputs] == expected

    from_json = [
        Rule(
            rule.get("role") or rule["role_from"],
            tuple(Test(t["feature"], t["operator"], tuple(t["values"])) for t in rule["tests"]),
            "role_from" in rule,
        )
        for rule in json.loads(rolerules.export(rules, "json"))["rules"]
    ]
    assert RuleList(tuple(from_json), rules.task).assign(parsed).rows() == expected

    cases = rolerules.export(rules, "latex").splitlines()[1:-1]
    assert [line.count(r"\land") for line in cases] == [
        max(0, len(r.tests) - 1) for r in rules.rules
    ]
    assert not any(re.search(r"(?<!\\)[#$%_<]", line) for line in cases)


@settings(max_examples=15)
@given(rule_lists())
def test_sympy_gives_each_word_the_interpreters_role(case):
    rules, parsed = case
    words = parsed.inputs[0]
    form = with_input(general_form(rules, (1, 1), False), rules, parse(rules.task, [words]))
    found = {str(r.indices[0]) for r in form.atoms(sympy.Indexed) if r.base.name == "R"}
    assert found == set(rules.assign([words])[0])


@given(rule_lists())
def test_grouping_keeps_the_meaning(case):
    rules, parsed = case
    parsed = parsed_language(rules.task) or parsed
    assert sorted(flattened(grouped(rules))) == list(range(len(rules)))
    assert in_reading_order(rules, parsed).assign(parsed).agrees_with(rules.assign(parsed)).all()
    assert len(re.findall(r"\(rule \d+\)$", rolerules.export(rules, "english"), re.M)) == len(rules)


def scan_rules(*lines):
    return parse_rules("\n".join(["rolerules 1", "grammar scan", *lines]), "my.rules")


@pytest.mark.parametrize(
    ("test", "english"),
    [
        ("clause.position_from_end = 1", "it is the last word of its clause"),
        ("clause.position_from_end <= 2", "it is among the last 2 words of its clause"),
        ("clause.position > 1", "its clause has at least 1 word before it"),
        ("clause.word_after = after", 'its clause comes just before "after"'),
        ("clause.COUNT != none", "its clause has a COUNT"),
        ("class in {ACTION, TURN}", "the word is an ACTION or TURN"),
        ("right(clause).length = none", "there is no clause to the right of it"),
        ("previous_word = none", "no word precedes it"),
    ],
)
def test_english(test, english):
    assert say(scan_rules(f"role a if {test}", "role b otherwise").rules[0].tests[0]) == english


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "role 1 if clause.postion = 1",
            "no feature 'clause.postion'. Did you mean 'clause.position'",
        ),
        ("role 1 if claus.length = 1", "no rule 'claus'. Did you mean 'clause.length'"),
        ('role 1 if word = "wlak"', "no word 'wlak'. Did you mean 'walk'"),
        ("role 1 if class = action", "no word class 'action'.*letter case"),
        ("role 1 if word <= 2", "not a number"),
        ("role 1 if position = first", "whole number"),
        ("role 1 if position = 1 or position = 2", "expected 'and'"),
        ("role 1 if position in {1 2}", "expected ',' or '}'"),
        ("role 1 if word = “and”", "straight quotation marks"),
        ("role 1 when position = 1", "expected 'if' or 'otherwise'"),
        ("position = 1", "expected a rule"),
        ("formla position", "Did you mean 'formula'"),
        ("formula: position", "leave out the ':'"),
        ("grammar scan", "belongs at the top"),
    ],
)
def test_mistakes_get_their_line_cause_and_caret(line, message):
    with pytest.raises(RoleRulesError, match=f"my.rules, line 4: .*{message}.*\n.*\n +\\^"):
        scan_rules("# a comment", line, "role 0 otherwise")


EVERY_KEYWORD = """rolerules 2
grammar scan
hosts causal
trace interpreter
factor position for ACTION
when length in {1, 2}
  role a if position not in {1} and index = 1
  role b otherwise
formula position"""


def test_a_misspelt_keyword_gets_the_right_one():
    parse_rules(EVERY_KEYWORD)
    for keyword in set(re.findall("[a-z]{2,}", EVERY_KEYWORD)) - {
        "scan",
        "position",
        "length",
        "index",
    }:
        for wrong in (keyword[0] + keyword, keyword.title()):
            text = re.sub(rf"\b{keyword}\b", wrong, EVERY_KEYWORD, count=1)
            with pytest.raises(RoleRulesError, match=rf"Did you mean '{keyword}'.*\n.*{wrong}"):
                parse_rules(text)


def test_default_rule_must_exist_and_come_last():
    with pytest.raises(RoleRulesError, match="line 3: the last rule must be a default"):
        scan_rules("role 1 if position = 1")
    with pytest.raises(RoleRulesError, match="line 4: this comes after the default"):
        scan_rules("role 0 otherwise", "role 1 if position = 1")
    with pytest.raises(RoleRulesError, match="formats 1 to 2 only"):
        parse_rules("rolerules 3\n")


def test_role_from_a_feature_extends_and_counts_once_per_role():
    rules = parse_rules(
        "rolerules 1\ngrammar none\nrole end if next_word = none\nrole {position} otherwise"
    )
    assert rules.assign(["a b c d e f"])[0] == ["1", "2", "3", "4", "5", "end"]
    assert rolerules.verify(rules, ["a b c d"], ["1 2 3 end"]).rules == 4


def test_set_valued_test_counts_once_per_member():
    assert (
        scan_rules("role 1 if position in {1, 2, 3} and length > 4", "role 0 otherwise").test_count
        == 4
    )


def test_idle_rules_are_named():
    rules = scan_rules(
        "role 1 if class = COUNT",
        "role 2 if word = twice",
        "role 3 if word = twice and position = 1",
        "role 0 otherwise",
    )
    found = check_language(rules, parse(rules.task, ["walk"]))
    assert (found.inputs, found.shadowed, found.never_match) == (20_910, [2], [3])
    deep = parse_rules(
        "rolerules 1\ngrammar arithmetic\nrole 1 if depth(bracket) = 2\nrole 0 otherwise"
    )
    found = check_language(deep, parse(deep.task, ["( 1 + 2 ) + ( 3 + 4 )"]))
    assert not found.whole_language and not found.never_match


def test_diff_sees_through_renaming_and_finds_splits():
    first = scan_rules("role a if class = COUNT", "role b otherwise")
    renamed = scan_rules("role y if class != COUNT", "role x otherwise")
    finer = scan_rules("role 1 if word = twice", "role 2 if word = thrice", "role 3 otherwise")
    same = rolerules.diff(first, renamed)
    assert (same.input_agreement, same.renaming, same.splits) == (1, {"a": "x", "b": "y"}, [])
    found = rolerules.diff(first, finer, ["walk twice", "run twice", "look thrice", "jump"])
    assert (found.word_agreement, found.input_agreement) == (6 / 7, 3 / 4)
    assert [(d.role, [p.example for p in d.parts]) for d in found.splits] == [
        ("a", ["walk [twice]", "look [thrice]"])
    ]
    assert not found.merges and rolerules.diff(finer, first).merges[0].role == "a"


@pytest.mark.parametrize(("first", "depth"), [('if word = "walk"', 0), ("otherwise", 1)])
def test_the_default_is_shown_under_a_heading_only_if_no_other_leads_to_it(first, depth):
    text = f'when position = 1\nrole A {first}\nwhen position = 2\nrole B if word = "left"\n'
    rules = parse_rules(f"rolerules 2\ngrammar scan\n{text}role C otherwise")
    assert outline(rules)[-1].depth == depth


def test_rules_on_given_features_are_put_in_order_without_the_whole_language():
    text = 'when position = 1\nrole A if @tag = "N"\nrole B if @tag = "V"\nrole C otherwise'
    rules = parse_rules(f"rolerules 2\ngrammar scan\n{text}")
    tags = [{"tag": ["V", "N"]}, {"tag": ["N"]}]
    corpus = rolerules.Corpus([("walk", "left"), ("run",)], word_features=tags)
    parsed = parse(rules.task, corpus)
    assert in_reading_order(rules, parsed).assign(parsed).rows() == [["B", "C"], ["A"]]


@pytest.mark.parametrize(
    ("version", "works"), [("1.2.2", False), ("1.3.0", True), ("1.10.0", True)]
)
def test_an_export_refuses_a_lark_that_gives_wrong_roles(tmp_path, monkeypatch, version, works):
    rules = rolerules.load_rules("scan-appendix-a5")
    (path := tmp_path / "exported.py").write_text(rolerules.export(rules, "python"), "utf-8")
    monkeypatch.setattr("lark.__version__", version)
    if works:
        assert len(runpy.run_path(path)["assign"]("walk twice")) == 2
    else:
        with pytest.raises(ImportError, match="needs lark 1.3 or later, since lark 1.2.2"):
            runpy.run_path(path)
