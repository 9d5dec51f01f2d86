"""Our rule learner beside scikit-learn's pruned tree and RIPPER, on the same features.

    python benchmarks/learners.py [FOLDER] [--roles paper authors]

FOLDER holds scan/ (the official simple split) and scan-roles/ (a role for each of its words).
Every learner sees the training split only, and is scored on the test split. RIPPER needs the
`benchmark` extra.
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import wittgenstein
from sklearn.tree import DecisionTreeClassifier

import rolerules
from rolerules.data.corpus import Assignment
from rolerules.data.roles import read_roles
from rolerules.runs.features.parsed import Parsed, feature_names, parse
from rolerules.runs.role.induction.candidates import candidates, distinct
from rolerules.support.arrays import Bools, Ints, at_most

ROLE_SETS = {"paper": "paper", "authors": "authors", "paper-noisy": "paper", "tangled": "tangled"}
LIMIT = 47
RIPPER_WORDS = 20_000  # On all 121,000 words it takes too long.

Learned = tuple[int, int, Assignment]  # Rules, tests, and the roles of the test inputs.


def ours(train: Parsed, roles: Assignment, test: Parsed) -> Learned:
    rules = rolerules.induce(train.corpus, roles, max_rules=LIMIT).rules
    return len(rules), rules.test_count, rules.assign(test)


def pruned_tree(train: Parsed, roles: Assignment, test: Parsed) -> Learned:
    """Of four cost-complexity penalties, the one that does best on an eighth of the inputs."""
    found, passes = distinct(candidates(train, ()), train, np.arange(train.word_count))
    held = train.input_of % 8 == 0

    def fit(alpha: float, words: Bools) -> DecisionTreeClassifier:
        tree = DecisionTreeClassifier(
            criterion="entropy", max_leaf_nodes=LIMIT, ccp_alpha=alpha, random_state=0
        )
        return tree.fit(passes.T[words], roles.codes[words])

    alpha = max(
        (1e-3, 1e-4, 1e-5, 0), key=lambda a: fit(a, ~held).score(passes.T[held], roles.codes[held])
    )
    tree = fit(alpha, held | ~held)
    depths = tree.tree_.compute_node_depths()[tree.tree_.children_left < 0] - 1
    predicted = tree.predict(np.array([candidate.test.holds(test) for candidate in found]).T)
    return len(depths), int(depths.sum()), Assignment(roles.roles, predicted, test.offsets)


def ripper(train: Parsed, roles: Assignment, test: Parsed) -> Learned:
    """One rule set per role, the rarest first, on the words that are left. It takes no limit."""

    def frame(parsed: Parsed) -> pd.DataFrame:
        columns = {name: parsed.column(name) for name in feature_names(train)}
        return pd.DataFrame(
            {n: np.array([f"v{v}" for v in c.values], object)[c.codes] for n, c in columns.items()},
            dtype=object,
        )

    left: Ints = at_most(np.arange(train.word_count), RIPPER_WORDS, np.random.default_rng(0))
    known, unknown = frame(train), frame(test)
    *order, commonest = np.argsort(np.bincount(roles.codes), kind="stable").tolist()
    predicted = np.full(test.word_count, -1)
    rules, tests = 1, 0
    for role in order:
        wanted = roles.codes[left] == role
        if wanted.sum() < 2:
            continue
        learner = wittgenstein.RIPPER(random_state=0)
        learner.fit(known.iloc[left].reset_index(drop=True), wanted.astype(int), pos_class=1)
        for rule in learner.ruleset_.rules:
            matches = [unknown[cond.feature].to_numpy() == cond.val for cond in rule.conds]
            predicted[(predicted < 0) & np.all(matches, axis=0)] = role
            rules, tests = rules + 1, tests + len(rule.conds)
        left = left[~wanted]
    return (
        rules,
        tests,
        Assignment(roles.roles, np.where(predicted < 0, commonest, predicted), test.offsets),
    )


def main() -> None:
    learners = {"rolerules": ours, "tree": pruned_tree, "RIPPER": ripper}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--roles", nargs="+", choices=ROLE_SETS, default=list(ROLE_SETS))
    parser.add_argument("--learners", nargs="+", choices=learners, default=list(learners))
    options = parser.parse_args()
    task = rolerules.load_task("scan")
    train, test = (
        parse(task, rolerules.read_inputs(options.folder / f"scan/tasks_{part}_simple.txt"))
        for part in ("train", "test")
    )
    print("| Roles | Learner | Rules | Tests | Exact match | Seconds |\n|---|---|--:|--:|--:|--:|")
    for name in options.roles:
        roles = read_roles(options.folder / f"scan-roles/{name}.train.roles", train.corpus)
        wanted = read_roles(
            options.folder / f"scan-roles/{ROLE_SETS[name]}.test.roles", test.corpus
        )
        for learner in options.learners:
            started = time.perf_counter()
            rules, tests, given = learners[learner](train, roles, test)
            seconds = time.perf_counter() - started
            exact = 1 - len(set(test.input_of[~given.agrees_with(wanted)])) / len(test)
            print(
                f"| {name} | {learner} | {rules} | {tests} | {exact:.2%} | {seconds:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
