"""Make the maps that docs/results.md quotes, and compare them with the usual methods.

    python benchmarks/maps.py [CASE ...] [--rivals] [--fresh] [--data FOLDER] [--out FOLDER]

It prints each map's time, memory and scores. `--rivals` also trains one-dimensional DAS and takes
the difference of means, at the same sites and on the same test edits. `--fresh` scores the formulas
on new edits, to check the intervals. With either, a map that is already there is not made again.
The case `causalgym` stands for its eight tasks.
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
from rolerules.maps.prompts.edits import draw_edits, in_turns
from rolerules.maps.prompts.given import settle_variables
from rolerules.maps.prompts.reading import read_prompts
from rolerules.maps.settings import MapSettings

PROMPTS = Path(__file__).with_name("prompts")
GPT2, PYTHIA = "openai-community/gpt2", "EleutherAI/pythia-70m"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
DAS_PAIRS, FRESH_EDITS = 400, 200


def capitals(data: Path, out: Path) -> Path:
    """Write a template whose countries come from the records of Hernandez et al. (2024)."""
    records = (data / "data/prompts/records/country_capital_city.json").resolve()
    out.mkdir(parents=True, exist_ok=True)
    (out / "capitals.toml").write_text(
        'template = "{opening} the capital of {country} is the city of"\n'
        'correct = " {country.object}"\n[slots]\n'
        'opening = ["Today", "We know that", "Of course,", "As you know,", "In fact,"]\n'
        f'country = {{ file = {json.dumps(str(records))}, text = "subject" }}\n'
    )
    return out / "capitals.toml"


def cases(data: Path, out: Path) -> dict[str, tuple[object, ...]]:
    """Each has a model, prompts, and any further options."""
    gym, hard = data / "data/prompts/causalgym.json", data / "cases/maps"
    tasks = json.loads(gym.read_text(encoding="utf-8")) if gym.exists() else ()
    return {
        "ioi": (GPT2, PROMPTS / "ioi.toml"),
        "towns": (GPT2, PROMPTS / "towns.toml"),
        "agreement": (GPT2, f"{gym}:agr_sv_num_pp"),
        "induction": (GPT2, hard / "induction.toml", "--heads"),
        "induction-8": (GPT2, PROMPTS / "induction-8.toml", "--layers", "5,10"),
        "years": (GPT2, hard / "years.toml", "--parts", "mlp"),
        "capitals": (GPT2, capitals(data, out), "--parts", "attention,mlp"),
        "few-shot": (CHAT, hard / "few-shot.toml", "--layers", 26),
        "blimp": (GPT2, gym.with_name("blimp-agreement.jsonl")),
        "masked": ("google-bert/bert-base-uncased", hard / "masked.toml"),
        "question": ("google/flan-t5-small", PROMPTS / "towns-question.toml"),
        "negation": (SENTIMENT, PROMPTS / "negation.toml"),
        **{task: (PYTHIA, f"{gym}:{task}") for task in tasks},
        "ioi-pairs": (GPT2, gym.with_name("ioi-pairs.csv")),
        "chat": (CHAT, PROMPTS / "countries.toml", "--chat"),
        "ioi-heads": (GPT2, PROMPTS / "ioi.toml", "--heads"),
        "ioi-effects": (GPT2, PROMPTS / "ioi.toml", "--effects-only"),
    }


def speed() -> float:
    """GFLOP/s, on matrices of GPT-2's sizes. Nearly all of a map's time goes with it."""
    states, weights = torch.ones(256, 768), torch.ones(768, 3072)
    return 0.2 * 256 * 768 * 3072 / 1e6 / timeit(lambda: states @ weights, number=100)


def scores(values: list[float]) -> str:
    return f"median {median(values):.1%}, lowest {min(values):.1%}" if values else "no scores"


def tested_sites(found: rolerules.Layers) -> list:
    return [site for site in found.sites if site.recovered is not None]


def compare(
    found: rolerules.Layers, name: str, prompts: object, options: argparse.Namespace
) -> None:
    task = read_prompts(prompts)
    settle_variables(task, found.result.settings)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    (validation, test, _), fitted = found.trials(found.origin)
    test = [edit for edit in test if fitted.tests(edit)]
    examples = [edit.prompt for edit in validation]
    chat = found.chat_options if found.chat else None
    prompted = PromptedModel(
        model.requires_grad_(False), tokenizer, task, examples, None, chat=chat
    )
    sites = [found.site(s.layer, s.position) for s in tested_sites(found)]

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
        print(f"  the formulas, by plain hooks: {scores(own)}")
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
    known, is_compared = cases(options.data, options.out), options.rivals or options.fresh
    chosen = options.cases or list(known)
    if chosen == ["causalgym"]:
        chosen = [case for case in known if known[case][0] == PYTHIA]
    for case in chosen:
        (name, prompts, *more), folder, cost = known[case], options.out / f"map-{case}", ""
        if not is_compared or not (folder / "layers.json").exists():
            given = "--network", f"hf:{name}", "--prompts", prompts, "--out", folder, "--overwrite"
            taken = measure("layers", *given, *more)
            cost = f"{taken.seconds:.0f} s at {speed():.0f} GFLOP/s, {taken.memory:.1f} GB, "
        found = rolerules.Layers(folder)
        could_fail = [site.recovered for site in tested_sites(found) if not site.one_word]
        used = sum(bool(site.used) for site in found.sites)
        print(f"{case}: {cost}{used} of {len(found.sites)} sites used, {scores(could_fail)}")
        print(*(f"  - {claim.text}" for claim in found.claims), sep="\n")
        if program := found.program:
            baselines = {
                name: (round(each.similarity.value, 2), round(each.recovered.value, 2))
                for name, each in program.baselines.items()
            }
            print(
                *(f"  > {rule}" for rule in program.rules), f"  {baselines}", sep="\n", flush=True
            )
    # Afterwards, since a new process would count the memory of the models that this one has loaded.
    for case in chosen if is_compared else ():
        print(f"{case}:", flush=True)
        compare(rolerules.Layers(options.out / f"map-{case}"), *known[case][:2], options)


if __name__ == "__main__":
    main()
