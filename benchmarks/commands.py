"""Time the commands and functions that work on a finished run or map, and the explorer."""

from __future__ import annotations

import json
import shutil
import threading
import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path

from measuring import measure

import rolerules
from rolerules.explore.explorer import Explorer
from rolerules.explore.server import make_server


def time_commands(folder: Path, scratch: Path, *network: object) -> None:
    """`network` has the options that load a run's network, if it is not bundled."""
    folder = shutil.copytree(folder, scratch / "copy")  # Some commands write there.
    rules, inputs = folder / "role.rules", ("--inputs", folder / "train.txt")
    roles = "--roles", folder / "snapped.train.roles"
    grammar = next(folder.glob("*.lark"), "scan")
    one, other = (" ".join(words) for words in rolerules.read_inputs(inputs[1]).inputs[:2])
    commands = {
        "--help": [],
        "check-grammar": [grammar, *inputs],
        "explain": [rules, one],
        "assign": [rules, *inputs],
        "verify": [rules, *inputs, *roles],
        "diff": [rules, folder / "core.rules", *inputs],
        "export": [rules, "--to", "python"],
        "induce": [*inputs, *roles, "--grammar", grammar, "--out", scratch / "induced.rules"],
        "frontier": [folder],
        "report": [folder],
        "equation": [folder, one, *network],
        "surgery": [folder, one, "--to", other, *network],
        "fit": [folder, "--rules", "formula position", *network],
        "analogies": [folder, *network],
        "audit": [folder, *network],
    }
    for name, arguments in commands.items():
        print(f"{name}: {measure(name, *arguments).seconds:.1f} s", flush=True)


def time_calls(calls: dict[str, Callable[[], object]]) -> None:
    for name, call in calls.items():
        started = time.perf_counter()
        call()
        print(f"{name}: {time.perf_counter() - started:.2f} s", flush=True)


def time_functions(folder: Path, network: str | None = None) -> None:
    run = rolerules.Run(folder, network=network)
    file, roles = folder / "train.txt", folder / "snapped.train.roles"
    inputs, rules = rolerules.read_inputs(file).inputs, run.role_rules
    print(f"From Python, on {len(inputs):,} inputs:")
    time_calls(
        {
            "read_inputs": lambda: rolerules.read_inputs(file),
            "load_rules": lambda: rolerules.load_rules(folder / "role.rules"),
            "assign": lambda: rules.assign(inputs),
            "verify": lambda: rolerules.verify(rules, inputs, roles),
            "diff": lambda: rolerules.diff(rules, run.core_rules, inputs),
            "export": lambda: rolerules.export(rules),
            "encode": lambda: run.equation().encode(inputs),
            "fit": lambda: run.fit(rules),
            "add": lambda: run.add("position", run.fitted_rules),
            "analogies": run.analogies,
            "audit": run.audit,
        }
    )


def time_explorer(folder: Path) -> None:
    run = rolerules.Run(folder)
    typed = [" ".join(words) for words in rolerules.read_inputs(folder / "test.txt").inputs[:50]]
    requests = {
        "a typed input": [("analyse", {"input": text}) for text in typed],
        "a swap": [("analyse", {"input": t.replace("left", "right"), "origin": t}) for t in typed],
        "a rules edit": [
            ("score", {"rules": rolerules.export(run.frontier_rules(n))})
            for n in run.frontier.index
        ],
    }
    with make_server(Explorer(run)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, calls in requests.items():
            slowest = 0.0
            for action, body in calls:
                started = time.perf_counter()
                connection = HTTPConnection("127.0.0.1", server.server_port)
                connection.request(
                    "POST", f"/api/{action}", json.dumps(body), {"Content-Type": "application/json"}
                )
                if "error" in (answer := json.load(connection.getresponse())):
                    raise SystemExit(answer["error"])
                slowest = max(slowest, time.perf_counter() - started)
            print(f"explore, {name}: slowest of {len(calls)} is {1000 * slowest:.0f} ms")
        server.shutdown()


def time_map_commands(folder: Path) -> None:
    """Time what works on a finished map, at its last site with a formula."""
    started = time.perf_counter()
    found = rolerules.Layers(folder)
    print(f"Layers(): {time.perf_counter() - started:.2f} s")
    last = [site for site in found.sites if site.formula][-1]
    site = found.site(last.layer, last.position)
    texts = [prompt.text for prompt in found.origin.contexts] * 20
    patches = [{(last.layer, last.position): text} for text in reversed(texts)]
    print(f"On {len(texts):,} prompts:")
    time_calls(
        {
            "change": lambda: site.change(texts, texts[::-1]),
            "predict": lambda: list(map(found.program.predict, texts, patches)),
        }
    )
    fit = "--site", f"{last.layer}:{last.position}", "--rules", last.formula
    for name, *more in (["report"], ["fit", *fit], ["audit"]):
        seconds, memory, _ = measure(name, folder, *more)
        print(f"{name}: {seconds:.1f} s, {memory:.2f} GB", flush=True)
