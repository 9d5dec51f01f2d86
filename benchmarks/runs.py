"""Make the runs that docs/results.md quotes, print their rows, and check the goals that they meet.

    python benchmarks/runs.py [CASE ...] [--seeds 0 1 2] [--data FOLDER] [--out FOLDER]

With no case, it makes those that have goals, and then the grid of digit tasks. It exits with 1 if a
goal is missed. Networks and data that are not bundled come from the data folder. A run that is
already in the output folder is read, not made again.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

from measuring import measure

import rolerules
from rolerules.runs.report import audit_tables, formula_tables, opening, role_tables
from rolerules.runs.report.run_tables import comparison, equation_facts
from rolerules.runs.stages.equation import CAUSAL_TOLERANCE
from rolerules.runs.stored.summary import Summary
from rolerules.support.wording import percent

PROMPTS = Path(__file__).with_name("prompts")
# The most factors, and the scores that the intervals of substitution and surgery must reach.
GOALS = {
    "scan": (2, 0.999, 0.993),
    "paper": (3, 0.975, 0.96),
    "edits": (2, 0.999, 0.967),
    "digits": (2, 0.999, 0.996),
    "transformer": (3, 0.998, 0.974),
}
ROLE_GOALS = dict.fromkeys(("scan", "paper"), (47, 0.995))  # The most rules, and exact match.
CORE_GOALS = {"scan": 18, "paper": 25}  # The most rules.


def cases(data: Path) -> dict[str, list[object]]:
    def files(pattern: str, **names: str) -> list[object]:
        return [f"--{split}={data}/data/{pattern.format(name)}" for split, name in names.items()]

    def own(grammar: str, answer: str) -> list[object]:
        named = ["--grammar", PROMPTS / grammar, "--interpreter", f"{PROMPTS}/answers.py:{answer}"]
        return [*named, "--sample", 1000, "--at", "all"]

    simple = files("scan/tasks_{}_simple.txt", train="train", test="test")
    texts = {
        "cogs": files("cogs/{}.tsv", train="train", validation="dev", test="test"),
        "ewt": files("ewt/en_ewt-ud-{}.conllu", train="dev", test="test"),
    }
    encoders = {
        "minilm": ["--network", "hf:sentence-transformers/all-MiniLM-L6-v2"],
        "bert": ["--network", "hf:google-bert/bert-base-uncased", "--pooling", "cls"],
    }
    given, gpt2 = f"--network={data}/networks", "--network=hf:openai-community/gpt2"
    runs: dict[str, list[object]] = {
        "scan": [],
        "paper": [*simple, f"{given}/scan_gru.py:paper"],
        "hurried": [*simple, f"{given}/scan_gru.py:hurried"],
        "arithmetic": ["--grammar", "arithmetic"],
        "edits": ["--grammar", "edits"],
        "digits": [
            *("--encodings", data / "data/digits/example", "--grammar", "none"),
            f"{given}/digit_gru.py:published",
        ],
        "transformer": ["--network", "scan_transformer"],
        "other-transformer": [*simple, f"{given}/scan_transformer.py:network"],
        "ioi": [gpt2, "--grammar", "ioi", "--layer", 7, "--at", "all"],
        "cities": [
            *("--network", "hf:google/flan-t5-small", "--layer", 4, "--budget", 6000),
            *("--prompt", "Extract the answer. Context: {} Answer:"),
            *own("cities.lark", "who_lives_there"),
        ],
        "lists": [
            *(gpt2, "--layer", "all", "--budget", 3000),
            *("--prompt", "List: sun hat. Again: sun hat. List: {}. Again:"),
            *own("lists.lark", "the_same"),
        ],
        **{f"{e}-{t}": [*encoders[e], *texts[t]] for e in encoders for t in texts},
    }
    return {name: ["run", *options] for name, options in runs.items()} | {
        "digit-grid": ["digits"],
    }


def described(summary: Summary) -> Iterator[str]:
    fitted, rules, audit = summary.fitted_rules, summary.role_rules, summary.audit
    yield f"`{fitted.formula}`, {fitted.roles} roles, R² {fitted.r2:.3f}"
    yield fitted.finding
    if rules:
        held_out = rules.held_out.exact_match if rules.held_out else None
        yield (
            f"role.rules: {rules.rules} lines, exact match {percent(rules.exact_match, 2)}, on "
            f"held-out patterns {percent(held_out, 2)}"
        )
        yield role_tables.restarts(summary.role).text()
    if summary.core:
        yield from (opening.headline(summary).text(), str(summary.core.audit))
    yield comparison(summary).text()
    if summary.data.can_decode:
        yield f"The network's accuracy: {percent(summary.data.own_accuracy, 2)}"
        yield from (
            audit_tables.surgery(audit).text(),
            str(audit),
            equation_facts(summary, summary.formula_account),
        )
        yield audit_tables.systematicity(audit).text()
        yield from (
            formula_tables.frontier(summary).text(),
            formula_tables.content_finding(summary),
        )
    else:
        yield from (summary.order.statement, str(summary.order.gains))


def missed(name: str, summary: Summary) -> Iterator[str]:
    if name in GOALS:
        (factors, substitution, surgery), audit = GOALS[name], summary.audit
        if len(summary.fitted_rules.factors) > factors:
            yield f"{name} has more than {factors} factors"
        if audit.substitution is None or audit.substitution.score.high < substitution:
            yield f"{name}'s substitution is clearly below {percent(substitution)}"
        if min((figure.score.high for figure in audit.swaps), default=0) < surgery:
            yield f"{name}'s surgery is clearly below {percent(surgery)} at some number of swaps"
    formula, equation = summary.audit.substitution, summary.equation.figures.substitution
    if formula and equation is not None and equation < formula.score.low - CAUSAL_TOLERANCE:
        yield f"{name}'s equation loses clearly more of its formula's substitution than it may"
    if name in ROLE_GOALS:
        (most, least), rules = ROLE_GOALS[name], summary.role_rules
        if rules is None or rules.rules > most or rules.exact_match < least:
            yield f"{name}'s role.rules is not {percent(least)} exact within {most} lines"
    if name in CORE_GOALS and (summary.core_rules or summary.role_rules).rules > CORE_GOALS[name]:
        yield f"{name}'s core.rules has more than {CORE_GOALS[name]} lines"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*GOALS, "digit-grid"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--out", type=Path, default=Path("reports/benchmarks"))
    options, misses = parser.parse_args(), []
    for name in options.cases:
        for seed in options.seeds:
            folder, command = options.out / f"{name}-{seed}", cases(options.data)[name]
            print(f"\n== {name}, seed {seed}", flush=True)
            if not (folder / "report.html").exists():
                seconds, memory, _ = measure(*command, "--seed", seed, "--out", folder)
                print(f"{seconds:.0f} s, {memory:.2f} GB")
            if command[0] == "run":
                summary = rolerules.Run(folder).summary
                print(*described(summary), sep="\n", flush=True)
                misses += missed(name, summary)
            else:
                for table in (*folder.glob("*.csv"), *folder.glob("tables/*.csv")):
                    print(table.read_text(encoding="utf-8"), flush=True)
    if misses:
        raise SystemExit("\n".join(["Missed:", *misses]))


if __name__ == "__main__":
    main()
