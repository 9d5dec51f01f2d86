"""Make the runs that docs/results.md quotes, and print their rows.

    python benchmarks/runs.py [CASE ...] [--seeds 0 1 2] [--data FOLDER] [--out FOLDER]

The cases other than `scan`, `arithmetic` and `edits` need the files that docs/results.md describes.
A run that is already in the output folder is read, not made again.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from measuring import measure

import rolerules
from rolerules.report.run_tables import comparison
from rolerules.store.summary import Summary
from rolerules.support.wording import percent


def cases(data: Path) -> dict[str, list[object]]:
    def split(name: str) -> list[object]:
        return [
            word
            for part in ("train", "test")
            for word in (f"--{part}", data / f"data/scan/tasks_{part}_{name}.txt")
        ]

    paper = ["--network", f"{data}/networks/scan_gru.py:paper"]
    texts = {
        "cogs": [
            word
            for part, name in (("train", "train"), ("validation", "dev"), ("test", "test"))
            for word in (f"--{part}", data / f"data/cogs/{name}.tsv")
        ],
        "ewt": [
            word
            for part, name in (("train", "dev"), ("test", "test"))
            for word in (f"--{part}", data / f"data/ewt/en_ewt-ud-{name}.conllu")
        ],
    }
    encoders = {
        "minilm": ["--network", "hf:sentence-transformers/all-MiniLM-L6-v2"],
        "bert": ["--network", "hf:google-bert/bert-base-uncased", "--pooling", "cls"],
    }
    return {
        **{f"{e}-{t}": [*encoders[e], *texts[t]] for e in encoders for t in texts},
        "scan": [],
        "paper": [*split("simple"), *paper],
        "hurried": [*split("simple"), "--network", f"{data}/networks/scan_gru.py:hurried"],
        "paper-recipe": [*split("simple"), *paper, "--recipe", "paper"],
        "arithmetic": ["--grammar", "arithmetic"],
        "edits": ["--grammar", "edits"],
        "digits": [
            "--encodings",
            data / "data/digits/example",
            "--grammar",
            "none",
            "--network",
            f"{data}/networks/digit_gru.py:published",
        ],
    }


def cells(summary: Summary) -> tuple[list[object], list[object]]:
    described, fitted, chain = summary.role_rules, summary.fitted_rules, str(summary.data.chain)
    held_out = described.held_out.exact_match if described.held_out else None
    extra = fitted.rules - max(1, len(fitted.factors))
    below = sum(
        line.condition.count(", and ") + 1
        for line in described.outline
        if line.rule and line.condition != "Otherwise"
    )
    structural = min(figure.score.value for figure in summary.audit.structural)
    return (
        [
            described.rules,
            below,
            *(percent(share, 2) for share in (described.exact_match, held_out)),
            f"{described.r2:.3f}",
            *map(
                percent, (described.substitution, described.surgery["1"], described.surgery[chain])
            ),
        ],
        [
            f"`{fitted.formula}`" + f", with {extra} exceptions" * bool(extra),
            fitted.roles,
            f"{fitted.r2:.3f}",
            *(percent(share, 2) for share in (summary.data.own_accuracy, fitted.substitution)),
            *map(percent, (summary.audit.lowest_surgery, structural)),
            summary.audit.verdict,
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["scan"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--out", type=Path, default=Path("reports/benchmarks"))
    options = parser.parse_args()
    tables: tuple[list[str], list[str]] = ([], [])
    for name in options.cases:
        for seed in options.seeds:
            folder = options.out / f"{name}-{seed}"
            if not (folder / "report.html").exists():
                seconds, memory, _ = measure(
                    "run", *cases(options.data)[name], "--seed", seed, "--out", folder
                )
                print(f"{name}, seed {seed}: {seconds:.0f} s, {memory:.2f} GB", flush=True)
            summary = rolerules.Run(folder).summary
            if not summary.data.can_decode:
                print(name, comparison(summary).markdown(), summary.order.statement, sep="\n")
                continue
            for table, row in zip(tables, cells(summary), strict=True):
                table.append(f"| {name} | {seed} | {' | '.join(map(str, row))} |")
    print("role.rules", *tables[0], "fitted.rules", *tables[1], sep="\n")


if __name__ == "__main__":
    main()
