"""Measure every figure in docs/results.md.

    python benchmarks/results.py [PART ...] [--data FOLDER] [--out FOLDER]

Each part is a section of that page. What it prints is kept in the output folder as PART.txt, and a
part that has that file is not measured again. All of them take about three hours on two cores.
`maps` and `speed` are timed, so leave the machine otherwise idle for those.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
Command = list[object]


def causalgym_sweep(data: Path, out: Path) -> Path:
    """Write a sweep of the CausalGym tasks over two models."""
    gym = (data / "data/prompts/causalgym.json").resolve()
    tasks = json.loads(gym.read_text(encoding="utf-8")) if gym.exists() else ()
    (out / "causalgym.toml").write_text(
        f"[grid]\nprompts = {json.dumps([f'{gym}:{task}' for task in tasks])}\n"
        'network = ["hf:EleutherAI/pythia-70m", "hf:distilbert/distilgpt2"]\n',
        encoding="utf-8",
    )
    return out / "causalgym.toml"


def parts(data: Path, out: Path) -> dict[str, list[Command]]:
    def script(name: str, *arguments: object) -> Command:
        return [sys.executable, HERE / f"{name}.py", *arguments]

    def cases(name: str, *arguments: str) -> Command:
        return script(name, *arguments, "--data", data, "--out", out)

    def rolerules(*arguments: object) -> Command:
        return [sys.executable, "-m", "rolerules", *arguments]

    copier = out / "digit-grid-0/uni-uni-copy-0"
    return {
        "small": [
            cases("runs", "scan", "paper", "hurried", "digits", "arithmetic", "edits"),
            script("reader"),
        ],
        "nulls": [script("nulls", "--data", data)],
        "maps": [cases("maps")],
        "rivals": [cases("maps", "causalgym", "--rivals", "--fresh")],
        "elsewhere": [rolerules("sweep", causalgym_sweep(data, out), "--out", out / "causalgym")],
        "claims": [script("claims", "--out", out)],
        "mib": [script("mib", "--data", data)],
        "map-speed": [script("speed", "maps"), script("lens"), script("map_speed")],
        "reading": [rolerules("layers", "--at", "each", "--out", out / "reading")],
        "layer": [cases("runs", "transformer", "other-transformer", "ioi", "cities", "lists")],
        "digits": [
            cases("runs", "digit-grid"),
            rolerules("analogies", copier, "--network", f"{copier}.safetensors"),
        ],
        "sentences": [cases("runs", "minilm-cogs", "minilm-ewt", "bert-cogs", "bert-ewt")],
        "studies": [
            ["bash", HERE / "studies/train.sh", data / "data/scan"],
            *(
                rolerules("sweep", HERE / f"studies/{name}.toml", "--out", out / name)
                for name in ("seeds", "checkpoints", "splits")
            ),
        ],
        "learners": [script("learners", data / "data")],
        "speed": [
            script("speed", "run", "wide", "grammar", "commands", "fit", "network", "grids"),
            script("recurrence"),
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--out", type=Path, default=Path("reports/benchmarks"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    known, failed = parts(options.data, options.out), []
    if unknown := set(options.parts) - set(known):
        parser.error(f"there is no part {min(unknown)}; there are {', '.join(known)}")
    for name in options.parts or known:
        kept = options.out / f"{name}.txt"
        if not kept.exists():
            with (partial := kept.with_suffix(".partial")).open("w", encoding="utf-8") as printed:
                ends = [subprocess.call([*map(str, c)], stdout=printed) for c in known[name]]
            if any(ends):
                failed.append(str(partial))
                continue
            partial.rename(kept)
        print(f"==== {name}\n{kept.read_text(encoding='utf-8')}", flush=True)
    if failed:
        raise SystemExit(f"A command failed or missed a goal. See {', '.join(failed)}.")


if __name__ == "__main__":
    main()
