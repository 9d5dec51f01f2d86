"""Make the maps that docs/results.md quotes, and compare them with the usual methods.

    python benchmarks/maps.py [CASE ...] [--rivals] [--fresh] [--data FOLDER] [--out FOLDER]

It prints each map's time, memory and scores. `--rivals` also trains one-dimensional DAS and takes
the difference of means, at the same sites and on the same test edits. `--fresh` scores the formulas
on new edits, to check the intervals. With either, a map that is already there is not made again.
"""

from __future__ import annotations

import argparse
import json
import time
from pathlib import Path
from statistics import median
from timeit import timeit

import numpy as np
import torch
import transformers
from measuring import measure
from rivals import Oracle, das, difference_of_means

import rolerules
from rolerules.maps.patching.language_model import PromptedModel
from rolerules.maps.patching.patches import Patches
from rolerules.maps.prompts.edits import draw_edits, in_turns, validation_and_test_edits
from rolerules.maps.prompts.reading import read_prompts
from rolerules.maps.settings import MapSettings

PROMPTS = Path(__file__).with_name("prompts")
GPT2, PYTHIA = "openai-community/gpt2", "EleutherAI/pythia-70m"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Wang et al. (2023): name movers, negative movers, and inhibitors.
PUBLISHED = ("9.9", "9.6", "10.0", "10.7", "11.10", "7.3", "7.9", "8.6", "8.10")
DAS_PAIRS, FRESH_EDITS = 400, 200


def cases(data: Path) -> dict[str, tuple[object, ...]]:
    """Each has a model, prompts, and any further options."""
    gym = data / "data/prompts/causalgym.json"
    tasks = json.loads(gym.read_text(encoding="utf-8")) if gym.exists() else ()
    return {
        "ioi": (GPT2, PROMPTS / "ioi.toml"),
        "towns": (GPT2, PROMPTS / "towns.toml"),
        "agreement": (GPT2, f"{gym}:agr_sv_num_pp"),
        **{task: (PYTHIA, f"{gym}:{task}") for task in tasks},
        "ioi-pairs": (GPT2, gym.with_name("ioi-pairs.csv")),
        "gender-pairs": (GPT2, gym.with_name("gender-pairs.csv")),
        "chat": (CHAT, PROMPTS / "countries.toml", "--chat"),
        "ioi-heads": (GPT2, PROMPTS / "ioi.toml", "--heads"),
        "ioi-few-layers": (GPT2, PROMPTS / "ioi.toml", "--layers", "0,4,8,11"),
        "ioi-more-prompts": (GPT2, PROMPTS / "ioi.toml", "--layers", "0,4,8,11", "--sample", 3200),
        "ioi-shallow": ("distilbert/distilgpt2", PROMPTS / "ioi.toml"),
    }


def speed() -> float:
    """GFLOP/s, on matrices of GPT-2's sizes. Nearly all of a map's time goes with it."""
    states, weights = torch.ones(256, 768), torch.ones(768, 3072)
    return 0.2 * 256 * 768 * 3072 / 1e6 / timeit(lambda: states @ weights, number=100)


def scores(values: list[float]) -> str:
    return f"median {median(values):.1%}, lowest {min(values):.1%}"


def compare(
    found: rolerules.Layers, name: str, prompts: object, options: argparse.Namespace
) -> None:
    task = read_prompts(prompts)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    validation, test = validation_and_test_edits(task, found.result.settings)
    examples = [edit.prompt for edit in validation]
    chat = found.chat_options if found.chat else None
    prompted = PromptedModel(
        model.requires_grad_(False), tokenizer, task, examples, None, chat=chat
    )
    sites = [found.site(s.layer, s.position) for s in found.sites if s.recovered is not None]

    def others(count: int) -> list:
        drawn = draw_edits(task, count // len(task.kinds), MapSettings(seed=1))["validation"]
        return [edit for edit in in_turns(list(drawn.values())) if edit not in test]

    if options.fresh:
        fresh = Patches(
            prompted,
            others(FRESH_EDITS),
            [site.result.site for site in sites],
            found.result.settings,
        )
        inside, values = 0, []
        for site in sites:
            rows = fresh.reaching(site.position)
            changes = site.fit.change(fresh.pairs(rows))
            values.append(fresh.outcome(site.result.site, rows, changes).recovered.value)
            inside += site.low - 0.001 <= values[-1] <= site.high + 0.001
        print(f"  fresh edits: {scores(values)}; {inside} of {len(sites)} lie in the interval")
    if options.rivals:
        oracle, training = Oracle(prompted), others(DAS_PAIRS)
        own = [oracle.recovered(site, test, oracle.by_formula(site)) for site in sites]
        gap = max(abs(value - site.recovered) for value, site in zip(own, sites, strict=True))
        print(f"  the formulas, by plain hooks: {scores(own)}; at most {gap:.4f} from the map's")
        for method in (das, difference_of_means):
            started = time.perf_counter()
            oracle.forget()
            directions = [method(oracle, task, site, training) for site in sites]
            seconds = time.perf_counter() - started
            pairs = zip(sites, directions, strict=True)
            theirs = [oracle.recovered(site, test, oracle.along(site, d)) for site, d in pairs]
            closer = np.greater_equal(own, theirs).sum()
            print(
                f"  {method.__name__}: {seconds:.0f} s, {scores(theirs)}; the formula is at least "
                f"as close at {closer} of {len(sites)} sites"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--rivals", action="store_true")
    parser.add_argument("--fresh", action="store_true")
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--out", type=Path, default=Path("reports/benchmarks"))
    options = parser.parse_args()
    known, is_compared = cases(options.data), options.rivals or options.fresh
    for case in options.cases or known:
        (name, prompts, *more), folder, cost = known[case], options.out / f"map-{case}", ""
        if not is_compared or not (folder / "layers.json").exists():
            given = "--network", f"hf:{name}", "--prompts", prompts, "--out", folder, "--overwrite"
            taken = measure("layers", *given, *more)
            cost = f"{taken.seconds:.0f} s at {speed():.0f} GFLOP/s, {taken.memory:.1f} GB, "
        found = rolerules.Layers(folder)
        used = [site for site in found.sites if site.recovered is not None]
        print(
            f"{case}: {cost}{len(used)} of {len(found.sites)} sites used, "
            f"{scores([site.recovered for site in used])}, "
            f"random {median(s.random for s in used):.0%}, "
            f"at most {max(len(site.terms) for site in used)} terms\n  {found.finding}",
            flush=True,
        )
        for head in (head for head in found.heads if f"{head.block}.{head.head}" in PUBLISHED):
            name = f"head {head.block}.{head.head}, {head.position}"
            print(f"  {name}: {head.effect:+.0%}, {head.formula}, recovered {head.recovered}")
    # Afterwards, since a new process would count the memory of the models that this one has loaded.
    for case in (options.cases or known) if is_compared else ():
        print(f"{case}:", flush=True)
        compare(rolerules.Layers(options.out / f"map-{case}"), *known[case][:2], options)


if __name__ == "__main__":
    main()
