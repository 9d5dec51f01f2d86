"""Make the runs on Transformers that docs/results.md quotes, and print their figures.

    python benchmarks/patching.py [CASE ...] [--data FOLDER] [--out FOLDER]

`scan` reads a network that is not part of this project from the data folder. A run that is already
in the output folder is read, not made again.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from measuring import measure

import rolerules
from rolerules.report import audit_tables

PROMPTS = Path(__file__).with_name("prompts")
GPT2 = ["--network", "hf:openai-community/gpt2"]


def cases(data: Path) -> dict[str, list[object]]:
    def own(grammar: str, answer: str) -> list[object]:
        files = ["--grammar", PROMPTS / grammar, "--interpreter", f"{PROMPTS}/answers.py:{answer}"]
        return [*files, "--sample", 1000, "--at", "all"]

    simple = [f"--{part}={data}/data/scan/tasks_{part}_simple.txt" for part in ("train", "test")]
    return {
        "bundled": ["run", "--network", "scan_transformer"],
        "scan": ["run", "--network", f"{data}/networks/scan_transformer.py:network", *simple],
        "ioi": ["run", *GPT2, "--grammar", "ioi", "--layer", 7, "--at", "all"],
        "ioi-layers": ["layers", *GPT2, "--grammar", "ioi", "--at", "last"],
        "cities": [
            *("run", "--network", "hf:google/flan-t5-small", "--layer", 4, "--budget", 6000),
            *("--prompt", "Extract the answer. Context: {} Answer:"),
            *own("cities.lark", "who_lives_there"),
        ],
        "lists": [
            *("run", *GPT2, "--layer", "all", "--budget", 3000),
            *("--prompt", "List: sun hat. Again: sun hat. List: {}. Again:"),
            *own("lists.lark", "the_same"),
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["bundled"])
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--out", type=Path, default=Path("reports/benchmarks"))
    options = parser.parse_args()
    for name in options.cases:
        folder = options.out / f"patching-{name}"
        if not (folder / "report.html").exists():
            seconds, memory, _ = measure(*cases(options.data)[name], "--out", folder)
            print(f"{name}: {seconds:.0f} s, {memory:.2f} GB")
        if (folder / "layers.json").exists():
            print((folder / "tables/layers.csv").read_text(encoding="utf-8"), flush=True)
            continue
        summary = rolerules.Run(folder).summary
        tables = (
            make(summary.audit).text() for make in (audit_tables.surgery, audit_tables.logits)
        )
        fitted = summary.fitted_rules
        print(fitted.formula, fitted.finding, summary.audit, *tables, sep="\n", flush=True)


if __name__ == "__main__":
    main()
