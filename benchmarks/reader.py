"""Score a reader who had only the printed rules of the default run, and 20 commands to label.

    python benchmarks/reader.py [--task]

`--task` prints what the reader gets. `reader.roles` has one reader's answers, a line for each
command. They are model-labelled, by a language model that ran no code, and hold for the rules in
reports/scan: if those change, a new reader is needed.
"""

from __future__ import annotations

import argparse
import random
from pathlib import Path

import rolerules
from rolerules.runs.schemes.nesting import HOW_TO_READ, outline_text

RUN = Path(__file__).parent.parent / "reports/scan"


def commands() -> list[tuple[str, ...]]:
    """From the test split. Three have one clause, which a plain sample would miss."""
    inputs, chooser = rolerules.read_inputs(RUN / "test.txt").inputs, random.Random(0)
    single = [words for words in inputs if not {"and", "after"} & set(words)]
    return [*chooser.sample(sorted({*inputs} - {*single}), 17), *chooser.sample(single, 3)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", action="store_true")
    run, inputs = rolerules.Run(RUN), commands()
    if parser.parse_args().task:
        described = run.summary.role_rules
        print(*described.terms, HOW_TO_READ, outline_text(described.outline), sep="\n")
        print("\nGive each word of these commands its role:", *map(" ".join, inputs), sep="\n")
    else:
        print(rolerules.verify(run.role_rules, inputs, Path(__file__).with_suffix(".roles")))


if __name__ == "__main__":
    main()
