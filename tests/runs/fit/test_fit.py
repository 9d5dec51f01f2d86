import subprocess
import sys
from dataclasses import replace

import numpy as np
import planted
import pytest
import sympy
import torch
from common import r_squared
from jobs import job_of
from sklearn import linear_model

import rolerules
from rolerules.runs import stages
from rolerules.runs.features.parsed import parse
from rolerules.runs.fit.bindings import AssignedStates
from rolerules.runs.fit.compact import Factoriser
from rolerules.runs.fit.counts import count_matrix
from rolerules.runs.role.learner import regulariser
from rolerules.runs.role.recipes import RECIPES
from rolerules.runs.role.training import train_role
from rolerules.runs.schemes.hand_made import hand_made
from rolerules.runs.schemes.reading import parse_rules
from rolerules.runs.stages.equation import compact_equation
from rolerules.stats.ridge import Ridge


@pytest.fixture(scope="module")
def study(study_of):
    return study_of(planted.Planted())


@pytest.fixture(scope="module")
def rules(toy):
    return parse_rules(planted.RULES, task=toy)


def phrase_roles(scheme, parsed):
    """The link's role cannot be recovered: its fillers share a role with nothing that varies."""
    rows = zip(parsed.inputs, scheme.assign(parsed).rows(), strict=True)
    return [
        pair
        for words, roles in rows
        for word, pair in zip(words, zip(planted.roles(words), roles, strict=True), strict=True)
        if pair[0] != "other" and word in planted.NOUNS
    ]


@pytest.mark.parametrize(
    ("name", "roles"),
    [
        ("LTR", "0 1 2 3"),
        ("RTL", "3 2 1 0"),
        ("Bi", "(0,3) (1,2) (2,1) (3,0)"),
        ("Wickel", "#_left run_and left_look and_#"),
        ("BOW", "0 0 0 0"),
        ("Tree", "LLL LLR LR R"),
        (
            "Top-level slot",
            "start(_,and,clause) start(_,and,clause) start(clause,_,clause) start(clause,and,_)",
        ),
    ],
)
def test_hand_made_schemes(name, roles):
    task = rolerules.load_task("scan")
    scheme = hand_made(False, task.content_classes)[name]
    assert scheme.assign(parse(task, ["run left and look"]))[0] == roles.split()


def test_true_roles_fit_exactly_and_wrong_ones_do_not(study, rules):
    assert study.scores(study.scheme_fitter.fit(rules)).r2 > 0.9999
    assert study.scores(study.scheme_fitter.baselines["Bi"], "test").r2 < 0.9


def test_rules_fitted_to_planted_encodings_give_the_roles_back(toy_run, study):
    found = set(
        phrase_roles(
            parse_rules(toy_run.summary.fitted_rules.text, task=study.data.task),
            study.data.splits.test,
        )
    )
    assert len(found) == len({a for a, _ in found}) == len({b for _, b in found}) == 4
    assert toy_run.summary.fitted_rules.rules == 1
    assert toy_run.summary.fitted_rules.substitution > 0.99
    assert toy_run.summary.frontier.rows[0].added.random.r2 < 0.9


def test_role_learns_the_planted_roles_and_rules_describe_them(toy_run, study):
    found = set(phrase_roles(toy_run.role_rules, toy_run.study.data.splits.test))
    assert len({b for _, b in found}) == len(found) >= 4  # No learned role mixes planted ones.
    assert toy_run.summary.role_rules.exact_match > 0.99
    assert toy_run.summary.role_rules.r2 > 0.98
    assert set(toy_run.summary.data.hidden) == {"SIZE", "NOUN", "COLOUR"}


def test_factor_on_content_is_reported(study, toy_run):
    assert not toy_run.summary.frontier.content_gap.used
    # With the link hidden, the planted roles depend on a content word.
    hidden = replace(study, data=replace(study.data, content_classes=("LINK",)))
    job = job_of(hidden, max_fitted_rules=1)
    frontier = stages.frontier.score(job, stages.search.search(job))
    gap = frontier.content_gap
    assert gap.used and frontier.rows[0].content_tests == 1
    assert gap.content.substitution > 0.99 > 0.9 > gap.structure.substitution


def test_regulariser_is_the_papers():
    one_each = torch.eye(3)[None]
    one_shared = torch.tensor([[[1.0, 0, 0], [1, 0, 0], [0, 0, 0]]])
    undecided = torch.tensor([[[0.5, 0.5, 0], [0, 0, 0], [0, 0, 0]]])
    found = regulariser(torch.cat([one_each, one_shared, undecided]))
    assert found.tolist() == [0 - 3 + 0, 0 - 2 + 4, 0.5 - 0.5 + 2 * 0.25**2]


def test_papers_recipe_sees_every_word_and_the_default_does_not(study):
    train, validation = study.data.splits.train, study.data.splits.validation
    twins = parse(study.data.task, ["big cat on red cat", "007 =1+1 on blå cat"])
    for name, short in (("paper", {"max_epochs": 3}), ("classes", {"steps": 40})):
        models = [
            train_role(
                train,
                validation,
                study.data.content_classes,
                replace(RECIPES[name], **short),
                seed=1,
            )
            for _ in range(2)
        ]
        first, second = (model.encode(validation, snapped=False) for model in models)
        np.testing.assert_array_equal(first, second)
        assert len(models[0].prepare(twins).patterns) == (2 if name == "paper" else 1)
        assert r_squared(validation.encodings, first) > 0.2


def test_compact_equation_finds_the_planted_sizes(study, rules):
    equation = compact_equation(study, rules)
    # At exactly the planted sizes, (8, 3), the optimiser can stop just short of the table.
    assert equation.factors.sizes in ((8, 3), (9, 3))
    test = study.data.splits.test
    assert r_squared(test.encodings, equation.encode(test.inputs)) > 0.999
    assert (
        equation.expanded("cat on cat")
        == "e(cat on cat) = W(f[cat]⊗r[top] + f[on]⊗r[other] + f[cat]⊗r[bottom]) + b"
    )


def test_sympy_encoder_and_library_agree(toy_run, run_copy):
    equation = rolerules.Run(run_copy).equation()
    inputs = [" ".join(words) for words in toy_run.study.data.splits.test.inputs[:30]]
    expected = equation.encode(inputs)

    blocked = "import sys, runpy; sys.modules.update(torch=None, rolerules=None); "
    script = (
        blocked + "sys.argv = ['encoder.py']; runpy.run_path('encoder.py', run_name='__main__')"
    )
    printed = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", script],
        input="\n".join(inputs),
        cwd=run_copy,
        capture_output=True,
        encoding="utf-8",
        check=True,
    ).stdout
    np.testing.assert_allclose(np.loadtxt(printed.splitlines()), expected, atol=1e-3)

    factors = equation.factors
    names = {"F": factors.fillers, "R": factors.roles}
    form = equation.sympy(inputs[0]).doit().subs(sympy.Symbol("i", integer=True), 5)
    numbers = {
        entry: getattr(factors, entry.base.name)[
            tuple(
                int(i) if i.is_Number else names[entry.base.name].index(i.name)
                for i in entry.indices
            )
        ]
        for entry in form.atoms(sympy.Indexed)
    }
    assert float(form.xreplace(numbers)) == pytest.approx(expected[0, 5], abs=1e-3)


@pytest.mark.parametrize("solved", ["at once", "by blocks", "by iteration", "densely"])
def test_each_way_to_solve_gives_scikit_learns_ridge(solved):
    random = np.random.default_rng(0)
    blocks = 30 if solved in ("by blocks", "by iteration") else 2
    columns = 20 * random.integers(blocks, size=(4000, 1)) + random.integers(20, size=(4000, 3))
    design = count_matrix(columns.ravel(), 3 * np.arange(4001), 20 * blocks)
    targets, dense = 5 + design @ random.normal(size=(20 * blocks, 3)), design.toarray()
    ridge = Ridge(
        dense if solved == "densely" else design, 10 if solved == "by iteration" else 3000
    )
    (weights, bias), plain = ridge.solve(targets, 0.5), linear_model.Ridge(0.5).fit(dense, targets)
    np.testing.assert_allclose(dense @ weights + bias, plain.predict(dense), atol=0.005)


@pytest.mark.parametrize("sizes", [(2, 3), (12, 9)])
def test_the_kernel_trick_gives_the_same_error_and_gradients(study, rules, sizes):
    factoriser = Factoriser(AssignedStates(study.data.splits.train, rules))
    f, r = (np.random.default_rng(n).normal(size=(len(factoriser.pairs), n)) for n in sizes)
    plain, dual = (way(f, r, 1e-3) for way in (factoriser._error, factoriser._dual_error))
    for one, other in zip(plain, dual, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-8)
