import json
import subprocess
import sys
from itertools import combinations, count

import numpy as np
import planted
import pytest
from common import PLANTED, planted_corpus

import rolerules
from rolerules.data.corpus import Assignment
from rolerules.runs.features.parsed import parse
from rolerules.runs.role.induction.conjunctions import fewest_tests
from rolerules.runs.role.induction.problem import Problem, pack
from rolerules.runs.role.induction.quality import lower_bound
from rolerules.runs.role.induction.shortest import RuleOptions, shortest_list
from rolerules.runs.schemes.portraits import portraits
from rolerules.runs.schemes.reading import parse_rules
from rolerules.runs.schemes.regularities import regularities

INPUTS = planted_corpus(800).inputs
ROLES = [planted.roles(words) for words in INPUTS]


def fewest_rules(passes, labels):
    """Breadth-first search over every list. A state is the set of rows that no rule has taken."""
    conjunctions = {frozenset(range(len(labels)))}
    for row in passes:
        conjunctions |= {rows & frozenset(np.flatnonzero(row).tolist()) for rows in conjunctions}
    states = {frozenset(range(len(labels)))}
    for length in count(1):
        states = {
            s - c for s in states for c in conjunctions if len({labels[r] for r in s & c}) == 1
        }
        if frozenset() in states:
            return length


def small_problem(seed):
    random = np.random.default_rng(seed)
    columns = np.unique(random.integers(3, size=(3, 12)), axis=1)
    equal = np.array([column == value for column in columns for value in range(3)])
    passes = np.concatenate([equal, ~equal])
    labels = np.unique(random.integers(3, size=columns.shape[1]), return_inverse=True)[1]
    return (
        columns,
        passes,
        labels,
        Problem.of(passes, np.ones(len(passes)), labels, np.ones_like(labels)),
    )


def test_search_and_bound_against_exhaustive_search():
    """The search is heuristic, so it may miss by a rule now and then. The bound may never."""
    excess = []
    for seed in range(12):
        columns, passes, labels, problem = small_problem(seed)
        listing = shortest_list(problem, RuleOptions(max_rules=20, effort=0.5), budget=0)
        fewest = fewest_rules(passes, labels)
        assert listing.errors == 0 and lower_bound(columns, labels) <= fewest <= len(listing)
        excess.append(len(listing) - fewest)
    assert sum(excess) <= 1


def test_bound_sees_that_two_interlocked_roles_need_three_rules():
    assert lower_bound(np.array([[0, 0, 1, 1], [0, 1, 0, 1]]), np.array([0, 1, 1, 0])) == 3


@pytest.mark.parametrize("seed", range(4))
def test_set_cover_against_exhaustive_search(seed):
    _, passes, _, problem = small_problem(seed)
    keep = problem.everything & pack(np.arange(64) == 0)
    exclude = problem.everything & ~keep
    options = (t for n in range(4) for t in combinations(range(len(passes)), n))
    fewest = next(t for t in options if np.array_equal(problem.passing(t), keep))
    assert len(fewest_tests(problem, keep, exclude)) == len(fewest)


def test_planted_rules_come_back_in_natural_terms(toy):
    induced = rolerules.induce(INPUTS, ROLES, toy, effort=0.1)
    assert (len(induced.rules), induced.rules.test_count, induced.quality.proved_minimal) == (
        5,
        4,
        True,
    )
    assert 'role top if phrase.word_after = "on"' in str(induced.rules)
    everything = planted.language()
    assert (
        rolerules.verify(induced.rules, everything, map(planted.roles, everything)).exact_match == 1
    )


def test_roles_get_names_and_true_regularities(toy):
    parsed, roles = parse(toy, INPUTS), Assignment.of(ROLES)
    top = {p.role: p for p in portraits(parsed, roles, toy.content_classes)}["top"]
    assert top.name == 'a word in a phrase before "on"' and top.is_exact and top.fits == 1
    assert planted.roles(top.example.input.split())[top.example.position] == "top"
    assert top.share == sum(row.count("top") for row in ROLES) / parsed.word_count
    strays = [[role if at else "top" for at, role in enumerate(row)] for row in ROLES[:40]]
    mixed = Assignment.of(strays + ROLES[40:])
    formula = parse_rules("rolerules 2\nformula phrase.word_after", task=toy).formula
    top = {p.role: p for p in portraits(parsed, mixed, toy.content_classes, formula)}["top"]
    true, marked = (sum(row.count("top") for row in rows) for rows in (ROLES, mixed.rows()))
    first, *others = top.name.split("; or ")
    assert (
        first == f'a word in a phrase before "on" ({true / marked:.0%})' and top.in_formula == "on"
    )
    assert "first" in others[0] or "starts" in others[0]  # The strays are named too.
    assert not top.is_exact
    sentences = regularities(parsed, roles)
    assert 'An input has role top if and only if it holds "on".' in sentences
    broken = Assignment.of([["top"] * len(words) for words in INPUTS[:9]] + ROLES[9:])
    assert not any("role top" in sentence for sentence in regularities(parsed, broken))


def noisy(share):
    random = np.random.default_rng(0)
    return [
        [random.choice(planted.ROLES) if random.random() < share else r for r in row]
        for row in ROLES
    ]


def test_wrong_labels_become_exceptions_not_rules(toy):
    labels = noisy(0.02)
    induced = rolerules.induce(INPUTS, labels, toy, effort=0.1)
    assert len(induced.rules) == 5
    assert rolerules.verify(induced.rules, INPUTS, ROLES).exact_match == 1
    assert (
        induced.quality.exceptions
        == (~Assignment.of(labels).agrees_with(Assignment.of(ROLES))).sum()
    )


def test_error_budget_buys_a_shorter_list(toy):
    labels = [
        [
            "rare" if i == 0 and len(words) == 7 and words[0] == "big" else role
            for i, role in enumerate(row)
        ]
        for words, row in zip(INPUTS, ROLES, strict=True)
    ]
    exact, loose = (
        rolerules.induce(INPUTS, labels, toy, error_budget=b, effort=0.1) for b in (0, 0.03)
    )
    assert (len(exact.rules), exact.quality.exceptions) == (6, 0)
    assert len(loose.rules) == 5
    assert 0 < loose.quality.exceptions <= 0.03 * sum(map(len, INPUTS))


@pytest.mark.parametrize("limit", [1, 3])
def test_limit_holds_and_failure_is_stated(toy, limit):
    induced = rolerules.induce(INPUTS, ROLES, toy, max_rules=limit, effort=0.05)
    assert len(induced.rules) == limit and not induced.rules.rules[-1].tests
    assert induced.quality.statement.startswith("No short list was found")


def test_ceiling_when_identical_features_carry_different_roles():
    induced = rolerules.induce(["a b"] * 4, ["1 2", "1 2", "1 2", "3 2"], "none")
    assert induced.quality.ceiling == 7 / 8
    assert induced.rules.assign(["a b"])[0] == ["1", "2"]


def test_tiny_data_is_matched_exactly():
    inputs, roles = ["walk left", "run", "jump twice and look"], ["a b", "c", "a d e c"]
    assert rolerules.verify(rolerules.induce(inputs, roles).rules, inputs, roles).exact_match == 1


def random_inputs(words, count, shortest, longest):
    random = np.random.default_rng(0)
    return [[*random.choice(words, random.integers(shortest, longest + 1))] for _ in range(count)]


MANY = [f"w{n}" for n in range(60)]
RARE = [
    [*w[: n % 4], "not", *w[n % 4 + 1 :]] if n < 6 else w
    for n, w in enumerate(random_inputs(MANY, 300, 4, 4))
]
LONG = random_inputs([*"abc"], 20, 50, 70)


@pytest.mark.parametrize(
    ("inputs", "role", "expected"),
    [
        (RARE, lambda at, word: "no" if word == "not" else "yes", 2),
        (LONG, lambda at, word: "early" if at <= 47 else "late", 2),
        (random_inputs(MANY[:45], 120, 3, 3), lambda at, word: word.upper(), 45),
        (LONG, lambda at, word: at, "role {position} otherwise"),
        (
            LONG,
            lambda at, word: "x" if word == "a" else at,
            'role x if word = "a"\nrole {position} otherwise',
        ),
    ],
)
def test_any_value_threshold_or_whole_feature_is_within_reach(inputs, role, expected):
    roles = [[role(*pair) for pair in enumerate(words, start=1)] for words in inputs]
    induced = rolerules.induce(inputs, roles, "none", error_budget=0, effort=0.02)
    assert induced.quality.exceptions == 0 and induced.quality.proved_minimal
    assert expected in (len(induced.rules), str(induced.rules))


def test_no_proof_is_claimed_for_a_list_that_could_get_more_words_right():
    roles = [["no" if word == "not" else "yes" for word in words] for words in RARE]
    induced = rolerules.induce(RARE, roles, "none", max_rules=1)
    assert not induced.quality.proved_minimal and "Proved" not in induced.quality.statement


def test_the_order_of_the_rows_changes_nothing():
    inputs = ["walk left", "run", "jump twice and look", "look after run right", "turn left twice"]
    roles = ["a b", "c", "a d e c", "f e g b", "a b h"]
    first, second = (rolerules.induce(inputs[::s], roles[::s], effort=0.1) for s in (1, -1))
    assert first.rules.rules == second.rules.rules and first.quality.exceptions == 0


def test_commands_with_a_users_grammar_and_features(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = [[str(len(word) > 3) for word in words] for words in INPUTS]
    for name, rows in (("in.txt", INPUTS), ("in.roles", labels)):
        (tmp_path / name).write_text(
            "".join(" ".join(row) + "\n" for row in rows), encoding="utf-8"
        )
    (tmp_path / "g.lark").write_text(planted.GRAMMAR, encoding="utf-8")
    files, features = (
        ("--inputs", "in.txt", "--roles", "in.roles"),
        ("--features", f"{PLANTED}:features"),
    )
    cli("induce", *files, *features, "--grammar", "g.lark", "--effort", 0.05, "--out", "r.rules")
    (tmp_path / "g.lark").unlink()
    assert (
        cli("assign", "r.rules", *files[:2], *features).out == (tmp_path / "in.roles").read_text()
    )
    figures = json.loads(
        cli("verify", "r.rules", *files, *features, "--json", "--min-exact", 1).out
    )
    assert (figures["rules"], figures["tests"], figures["exact_match"]) == (2, 1, 1)
    assert "--features" in cli("verify", "r.rules", *files, status=2).err
    assert "is an input of this command" in cli("induce", *files, "--out", "in.roles", status=2).err


def test_verify_gates_lists_mismatches_and_skips_on_request(cli, tmp_path):
    (tmp_path / "in").write_text("walk\n\nwalk fast\nrun\n")
    (tmp_path / "roles").write_text("46\n1 2\n7\n")
    command = (
        "verify",
        "scan-appendix-a5",
        "--inputs",
        tmp_path / "in",
        "--roles",
        tmp_path / "roles",
    )
    assert "in, line 3: the grammar has no word 'fast'" in cli(*command, status=2).err
    result = cli(*command, "--skip-unparsed", "--min-exact", 0.6, status=1)
    assert "line 4: [run: 7, but rule 34 gives 46]" in result.out
    assert "line 3: walk fast" in result.err
    cli(*command, "--min-exact", 99, status=2)


def test_explain_needs_no_torch():
    code = (
        "import sys, rolerules.cli as c\ntry: c.main(['explain', 'scan-appendix-a5', "
        "'run left and look'])\nfinally: print('torch' in sys.modules)"
    )
    out = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout
    assert "[start [clause run left] and [clause look]]" in out
    assert 'and   role 30  rule 11  If the word is "and"' in out
    assert out.endswith("False\n")


@pytest.mark.parametrize(("style", "most"), [("shortest", 30), ("outline", 38)])
def test_authors_roles_take_few_rules(shared, style, most):
    scan, roles = shared / "data/scan", shared / "data/scan-roles"
    rules = rolerules.induce(
        scan / "tasks_train_simple.txt", roles / "authors.train.roles", effort=0.2, style=style
    ).rules
    score = rolerules.verify(rules, scan / "tasks_test_simple.txt", roles / "authors.test.roles")
    assert score.rules <= most and score.exact_match >= 0.999


@pytest.mark.parametrize("style", ["shortest", "outline"])
def test_the_seed_repeats(toy, style):
    first, second = (
        rolerules.induce(INPUTS, noisy(0.02), toy, effort=0.05, style=style).rules for _ in range(2)
    )
    assert first.rules == second.rules


def test_outline_has_a_heading_for_each_value_and_short_positive_lines(toy):
    def finer(words):
        ends = [at == len(words) - 1 or words[at + 1] in planted.LINKS for at in range(len(words))]
        pairs = zip(planted.roles(words), ends, strict=True)
        return [f"{role}-head" if is_end else role for role, is_end in pairs]

    labels = [finer(words) for words in INPUTS]
    rules = rolerules.induce(INPUTS, labels, toy, effort=0.2, style="outline").rules
    assert rolerules.verify(rules, INPUTS, labels).exact_match == 1
    *lines, default = rules.rules
    assert len({rule.tests[0].feature for rule in lines}) == 1 and not default.tests
    assert all(len(rule.tests) <= 3 and not any(t.negated for t in rule.tests) for rule in lines)
    assert len(rules) <= 11
    for limit in (1, 4, 8):
        assert (
            len(
                rolerules.induce(
                    INPUTS, labels, toy, max_rules=limit, effort=0.05, style="outline"
                ).rules
            )
            <= limit
        )
    with pytest.raises(rolerules.RoleRulesError, match="shortest and outline"):
        rolerules.induce(INPUTS, labels, toy, style="tree")
