"""Time every stage and command, with peak memory, beside the slower ways to do the same.

    python benchmarks/speed.py [PART ...]

With no part it does all, which takes up to an hour. Leave the machine otherwise idle.
It needs the `benchmark` extra.
"""

from __future__ import annotations

import argparse
import json
import random
import shutil
import tarfile
import time
from io import BytesIO
from pathlib import Path
from subprocess import check_output
from tempfile import TemporaryDirectory
from typing import Any

import grammars
import numpy as np
import questions
import torch
from commands import time_commands, time_explorer, time_functions, time_map_commands
from measuring import Measured, measure

import rolerules
from rolerules.runs.fit.bindings import AssignedStates, mean_squared_error
from rolerules.runs.fit.table import TableFitter
from rolerules.runs.preparing.preparation import prepare
from rolerules.runs.role.search import RoleSearch
from rolerules.runs.role.storage import load_role
from rolerules.runs.settings import Settings
from rolerules.support.progress import Progress
from rolerules.support.threads import at_full_speed, usable_cores

ROOT = Path(__file__).parent.parent
RELEASE = "7fcbbe2"  # Version 0.3.0.


def timed(label: str, *arguments: object, **options: Any) -> Measured:
    found = measure(*arguments, **options)
    print(f"{label}: {found.seconds:.1f} s, {found.memory:.2f} GB", flush=True)
    return found


def released(scratch: Path) -> Path:
    """A folder with the release's package, from this clone's history."""
    with tarfile.open(fileobj=BytesIO(check_output(["git", "archive", RELEASE], cwd=ROOT))) as tar:
        tar.extractall(scratch / "source", filter="data")
    package = shutil.copytree(scratch / "source/extract", scratch / "release/rolerules")
    for name in ("grammar", "models"):
        shutil.copytree(scratch / "source" / name, package / name)
    return package.parent


def run(scratch: Path) -> None:
    """The two versions take turns, since a machine's speed drifts."""
    package, ratios = released(scratch), []
    for turn in range(3):
        before = timed("run, released", "run", "--out", scratch / f"old{turn}", package=package)
        now = timed("run", "run", "--out", scratch / f"run{turn}")
        print(f"  the finding after {now.first_output:.1f} s")
        ratios.append(now.seconds / before.seconds)
    print("  shares of the release's time:", *(f"{ratio:.0%}" for ratio in ratios))
    timed("run --finding-only", "run", "--finding-only", "--out", scratch / "finding")


def maps(scratch: Path) -> None:
    """The README's map, beside the release's, which has no claims and no program."""
    package, prompts = released(scratch), ROOT / "benchmarks/prompts/ioi.toml"
    command = "layers", "--network", "hf:openai-community/gpt2", "--prompts", prompts
    for name, more in {"map": (), "map with heads": ("--heads",)}.items():
        timed(
            f"{name}, released", *command, *more, "--out", scratch / f"old {name}", package=package
        )
        timed(name, *command, *more, "--out", scratch / name)
    timed("its effects", *command, "--effects-only", "--out", scratch / "effects")
    time_map_commands(scratch / "map")


def cores(scratch: Path) -> None:
    summaries = set()
    for jobs in sorted({1, usable_cores()}):
        timed(f"run --jobs {jobs}", "run", "--jobs", jobs, "--out", scratch / str(jobs))
        summaries.add((scratch / f"{jobs}/summary.json").read_bytes())
    print("  the results are", "the same" if len(summaries) == 1 else "DIFFERENT")


def grammar(scratch: Path) -> None:
    for name, case in grammars.CASES.items():
        timed(name, *grammars.written(case(), scratch), status=2 * ("refused" in name))


def wide(scratch: Path) -> None:
    """The network is trained once, which takes some minutes, and kept."""
    options = questions.prepared(ROOT / "reports/benchmarks/questions")
    old = ("--out", scratch / "old")
    before = timed(
        "run on 10,000 sentences, released", "run", *options, *old, package=released(scratch)
    )
    print(f"  its finding after {before.first_output:.0f} s")
    found = timed("run on 10,000 sentences, width 256", "run", *options, "--out", scratch / "run")
    summary = rolerules.Run(scratch / "run").summary
    print(f"  the finding after {found.first_output:.0f} s: {summary.fitted_rules.formula}")
    print(summary.fitted_rules.finding, summary.audit, sep="\n")
    time_commands(scratch / "run", scratch, *options[-2:])
    time_functions(scratch / "run", str(options[-1]))


def commands(scratch: Path) -> None:
    time_commands(ROOT / "reports/scan", scratch)
    time_functions(ROOT / "reports/scan")
    time_explorer(ROOT / "reports/scan")


@at_full_speed
def role(scratch: Path) -> None:
    """On one core, with every restart and the quick rule searches that choose among them."""
    study = prepare(Settings(), {}).study
    warming = Settings(role_steps=2, restarts=1)
    RoleSearch(study.scheme_fitter, warming, Progress()).trained()  # Imports are not timed.
    for recipe in ("classes", "paper"):
        started, settings = time.perf_counter(), Settings.model_validate({"recipe": recipe})
        trained = RoleSearch(study.scheme_fitter, settings, Progress()).trained()
        seconds = time.perf_counter() - started
        (scratch / "role").write_bytes(trained.weights)
        figures = study.scores(study.scheme_fitter.fit(load_role(scratch / "role")), "test")
        print(
            f"ROLE, --recipe {recipe}: {seconds:.1f} s for {len(trained.restarts)} training(s), "
            f"discrete substitution {figures.substitution:.2%}",
            flush=True,
        )


@at_full_speed
def fit(scratch: Path) -> None:
    """Adam has the paper's batch size and rate, and stops within 2% of the least-squares error."""
    train = prepare(Settings(), {}).study.data.splits.train
    assigned = AssignedStates(train, rolerules.load_rules("scan-appendix-a5"))
    roles = assigned.assignment
    started = time.perf_counter()
    solved = TableFitter().fit(assigned, assigned)
    seconds = time.perf_counter() - started
    goal = mean_squared_error(train.encodings, solved.predict(train, roles))
    print(f"fit, least squares: {seconds:.3f} s, error {goal:.5f}")

    torch.manual_seed(0)
    torch.set_num_threads(1)
    pairs = torch.zeros(len(train), len(train.words.values), len(roles.roles))
    places = (train.input_of, train.words.codes.astype(np.int64), roles.codes)
    pairs.index_put_(tuple(map(torch.as_tensor, places)), torch.tensor(1.0), accumulate=True)
    targets = torch.as_tensor(train.encodings)
    fillers, role_vectors = (torch.randn(n, n, requires_grad=True) for n in pairs.shape[1:])
    output = torch.nn.Linear(pairs[0].numel(), targets.shape[1])
    optimiser = torch.optim.Adam([fillers, role_vectors, *output.parameters()], 0.001, fused=True)

    def error(rows: torch.Tensor) -> torch.Tensor:
        bound = fillers.T @ pairs[rows] @ role_vectors
        return (output(bound.flatten(1)) - targets[rows]).square().mean()

    started, reached = time.perf_counter(), np.inf
    while reached > 1.02 * goal and time.perf_counter() - started < 120:
        for rows in torch.randperm(len(train)).split(32):
            optimiser.zero_grad()
            error(rows).backward()
            optimiser.step()
        reached = error(torch.arange(len(train))).item()
    print(f"fit, Adam: {time.perf_counter() - started:.1f} s, error {reached:.5f}", flush=True)


def network(scratch: Path) -> None:
    for name, more in {"digits": ("--task", "digits-copy", "--steps", 600), "scan": ()}.items():
        out = scratch / f"{name}.safetensors"
        timed(f"train-network, {name}", "train-network", *more, "--out", out)
        print("  its accuracy:", json.loads(out.with_suffix(".json").read_text())["accuracy"])


def grids(scratch: Path) -> None:
    """Small grids. The parts `digits` and `elsewhere` of `results.py` have large ones."""
    cell = "--tasks", "copy", "--architectures", "uni/uni"
    timed("digits, one cell", "digits", *cell, "--out", scratch / "digits")
    timed("a run alone", "run", "--no-role", "--out", scratch / "alone")
    (scratch / "seeds.toml").write_text("no_role = true\n[grid]\nseed = [0, 1]\n")
    timed("a sweep of two such runs", "sweep", scratch / "seeds.toml", "--out", scratch / "seeds")


def scale(scratch: Path) -> None:
    """The bundled arithmetic expressions, with other digits put in."""
    chooser = random.Random(0)
    shapes = rolerules.load_task("arithmetic").data().train.inputs
    inputs: dict[str, None] = {}
    for size in (20_000, 200_000):
        while len(inputs) < size:
            words = (
                chooser.choice("123456789") if w.isdigit() else w for w in chooser.choice(shapes)
            )
            inputs[" ".join(words)] = None
        file = scratch / f"{size}.txt"
        file.write_text("\n".join(inputs))
        options = ("--grammar", "arithmetic", "--train", file, "--out", file.with_suffix(""))
        timed(f"run on {size:,} inputs", "run", *options)


def vocabulary(scratch: Path) -> None:
    """A planted tensor product: 20,000 words of size 16, 50 positions as roles, width 768."""
    draw = np.random.default_rng(0)
    fillers = draw.normal(size=(20_000, 16)).astype(np.float32)
    maps = draw.normal(size=(50, 16, 768)).astype(np.float32)
    inputs = [draw.integers(20_000, size=draw.integers(1, 51)) for _ in range(12_000)]
    encodings = [fillers[row].ravel() @ maps[: len(row)].reshape(-1, 768) for row in inputs]
    (scratch / "words.txt").write_text("\n".join(" ".join(f"w{n}" for n in r) for r in inputs))
    np.save(scratch / "words.npy", encodings)
    options = (
        "--encodings",
        scratch / "words.npy",
        "--grammar",
        "none",
        "--out",
        scratch / "words",
    )
    timed("run on 20,000 words", "run", *options)
    print("  its R²:", rolerules.Run(scratch / "words").comparison["r2"].round(3).to_dict())


def main() -> None:
    usual = (run, maps, wide, commands, network, grids)
    parts = {part.__name__: part for part in (*usual, cores, grammar, fit, role, scale, vocabulary)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    for name in parser.parse_args().parts or parts:
        with TemporaryDirectory() as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
