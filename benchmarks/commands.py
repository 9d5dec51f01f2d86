"""Time the commands that work on a finished SCAN run or map, and the explorer's answers."""

from __future__ import annotations

import json
import threading
import time
from http.client import HTTPConnection
from pathlib import Path

from measuring import measure

import rolerules
from rolerules.explore.explorer import Explorer
from rolerules.explore.server import make_server


def time_commands(folder: Path) -> None:
    rules, inputs = folder / "role.rules", ("--inputs", folder / "test.txt")
    commands = {
        "--help": ["--help"],
        "explain": ["explain", rules, "jump twice"],
        "assign": ["assign", rules, *inputs],
        "verify": ["verify", rules, *inputs, "--roles", folder / "snapped.test.roles"],
        "audit": ["audit", folder],
        "audit --exhaustive": ["audit", folder, "--exhaustive"],
    }
    for name, arguments in commands.items():
        seconds, memory, _ = measure(*arguments)
        # A small process's peak is hidden by that of this one, from which it is forked.
        print(f"{name}: {seconds:.1f} s" + f", {memory:.2f} GB" * ("audit" in name), flush=True)

    run = rolerules.Run(folder)
    typed = [" ".join(words) for words in rolerules.read_inputs(inputs[1]).inputs[:50]]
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
    calls = {
        "change": lambda: site.change(texts, texts[::-1]),
        "predict": lambda: list(map(found.program.predict, texts, patches)),
    }
    for name, call in calls.items():
        started = time.perf_counter()
        call()
        print(f"{name}, on {len(texts):,} prompts: {time.perf_counter() - started:.2f} s")
    fit = "--site", f"{last.layer}:{last.position}", "--rules", last.formula
    for name, *more in (["report"], ["fit", *fit], ["audit"]):
        seconds, memory, _ = measure(name, folder, *more)
        print(f"{name}: {seconds:.1f} s, {memory:.2f} GB", flush=True)
