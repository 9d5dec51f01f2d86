"""What a user's program can see of rolerules. README.md says how a release's answers are kept."""

import inspect
import io
import json
import os
import runpy
import shlex
import sys
import threading
from contextlib import redirect_stdout
from http.client import HTTPConnection
from pathlib import Path

import typer

import rolerules
from rolerules.cli import app, main
from rolerules.explore.server import make_server

CODE = {
    "network": "shelf.py:network",
    "interpreter": "shelf.py:interpret",
    "features": "shelf.py:features",
}
FEATURES = f"--features {CODE['features']}"
NAMED = " ".join(f"--{key} {value}" for key, value in CODE.items())
SUMS = ["( 2 - ( 1 + 3 ) ) + 4", "1 - ( ( 7 - 2 ) - 5 )", "( 1 + 2 ) + ( 3 + 4 )", "2 + ( 8 - 9 )"]
TEST = "--inputs run/test.txt --roles run/snapped.test.roles"

# Their figures must stay. Of the next, only the keys must: their searches may get better.
SAME_FIGURES = [
    f"fit run {NAMED} --json",
    f"fit run {NAMED} --rules run/role.rules --json",
    f"fit run {NAMED} --rules ROLE --json",
    f"fit run {NAMED} --rules LTR --json",
    f"fit run {NAMED} --rules shelf.py:roles --json",
    "fit low-rank --json",
    "fit low-rank --rules ROLE --json",
    f"surgery run 'red cup on key' --swap red=blue --swap @4=pen --to 'pen' {NAMED} --json",
    f"verify run/role.rules {TEST} {FEATURES} --json",
    f"diff run/role.rules run/snapped.test.roles --inputs run/test.txt {FEATURES} --json",
    "export every-form.rules --to json",
    "export run/fitted.rules --to json",
]
SAME_KEYS = [
    f"audit run {NAMED} --rules LTR --exhaustive --against audit.json --json",
    f"audit run {NAMED} --json",
    f"analogies run {NAMED} --count 20 --json",
]
SAME_TEXT = [
    f"assign run --inputs run/test.txt {FEATURES}",
    "assign low-rank --inputs low-rank/test.txt",
    "frontier run --choose 2",
    f"equation run 'red cup on key' {FEATURES}",
    f"equation run 'red cup on key' --to 'red cup under key' {FEATURES}",
]
REQUESTS = {
    "start": {},
    "analyse": {"input": "red cup on pen", "origin": "red cup on key", "scheme": "role.rules"},
    "analogy": {"terms": ["red cup", "blue cup", "blue key", "red key"], "scheme": "BOW"},
    "rules": {"rules": "rolerules 1\nrole a if position = 1\nrole b otherwise"},
}
PAGES = ["/", "/page.js", "/page.css", "/explore.css"]
_KEYED_BY_DATA = {"names", "renaming", "input_sha256", "files"}


def printed(command):
    with redirect_stdout(io.StringIO()) as out:
        try:
            main(shlex.split(command))
        except SystemExit as stop:
            assert not stop.code, command
    return out.getvalue()


def key_paths(value, path=""):
    """Such as `audit.swaps[].score`, for every key at any depth."""
    if isinstance(value, list):
        return sorted({found for item in value for found in key_paths(item, f"{path}[]")})
    if not isinstance(value, dict) or path.rpartition(".")[2] in _KEYED_BY_DATA:
        return []
    below = (key_paths(item, f"{path}.{key}") for key, item in value.items())
    return sorted({f"{path}.{key}" for key in value}.union(*below))


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return {
        p.name: {
            "kind": p.kind.name,
            "place": place if p.kind is p.POSITIONAL_OR_KEYWORD else None,
            "default": None if p.default is p.empty else repr(p.default),
        }
        for place, p in enumerate(found)
    }


def commands():
    """For each command, its arguments in order, and the form of each flag."""
    found = {}
    for name, command in typer.main.get_command(app).commands.items():
        flags = [p for p in command.params if p.param_type_name == "option"]
        found[name] = {
            "arguments": [p.required for p in command.params if p not in flags],
            "flags": {
                flag: {"takes_value": not p.is_flag, "repeats": p.multiple, "needed": p.required}
                for p in flags
                for flag in p.opts
            },
        }
    return found


def signatures():
    run = rolerules.Run("run", **CODE)
    methods = {
        "Run": (run, "frontier_rules fit audit surgery analogies equation"),
        "RuleList": (run.fitted_rules, "assign"),
        "Equation": (run.equation(), "encode expanded latex sympy python weights"),
        "Audit": (run.summary.audit, "passes table"),
        "Corpus": (rolerules.Corpus, "of"),
    }
    functions = {n: getattr(rolerules, n) for n in rolerules.__all__ if n != "RoleRulesError"}
    for kind, (owner, names) in methods.items():
        functions.update({f"{kind}.{name}": getattr(owner, name) for name in names.split()})
    return {name: parameters(function) for name, function in functions.items()}


def library():
    """Every member that docs/python.md names and that no command's JSON shows."""
    run = rolerules.Run("run", **CODE)
    corpus = rolerules.read_inputs("low-rank/test.txt")
    induced = rolerules.induce(["walk left", "run twice", "look"], ["a b", "a c", "a"], "scan")
    quality = "lower_bound proved_minimal exceptions ceiling short_list_found".split()
    assert induced.quality.statement and run.path == Path("run")
    return {
        "table1": json.loads(run.table1.to_json(orient="index")),
        "frontier": json.loads(run.frontier.to_json(orient="index")),
        "sizes": [[len(r), r.test_count] for r in (run.role_rules, run.frontier_rules(2))],
        "by_rule": run.summary.audit.table("by_rule")["support"].tolist(),
        "passes": run.audit().passes(0.9),
        "induced": {name: getattr(induced.quality, name) for name in quality},
        "induced roles": induced.rules.assign(["jump right"]).rows(),
        "corpus": [corpus.inputs[0], corpus.outputs, corpus.word_features[0]],
        "every form": rolerules.load_rules("every-form.rules").assign(SUMS).rows(),
    }


def equations():
    """From the library, and from the program in the folder."""
    found = {}
    for folder in ("run", "low-rank"):
        one = rolerules.read_inputs(f"{folder}/test.txt").take([0])
        features = runpy.run_path("shelf.py")["features"]
        equation = rolerules.Run(folder, features=features).equation()
        stored = (lambda _, one=one: one.word_features[0]) if one.word_features else features
        program = runpy.run_path(f"{folder}/encoder.py")["encode"]
        found[folder] = [equation.encode(one)[0].tolist(), program(one.inputs, stored)[0].tolist()]
    return found


def explorer():
    with make_server(rolerules.Run("run", **CODE)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def ask(method, route, body=None):
            connection = HTTPConnection("127.0.0.1", server.server_port)
            connection.request(method, route, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            assert response.status == 200, route
            return response.headers.get_content_type(), response.read()

        found = {route: [ask("GET", route)[0]] for route in PAGES}
        for action, body in REQUESTS.items():
            answer = json.loads(ask("POST", f"/api/{action}", json.dumps(body))[1])
            found[f"/api/{action}"] = key_paths(answer)
        server.shutdown()
    return found


# What each gives must still be given; it may have gained keys. Of the last two, lists are sets.
VALUES = {
    "commands": commands,
    "signatures": signatures,
    "library": library,
    "equations": equations,
    "figures": lambda: {command: json.loads(printed(command)) for command in SAME_FIGURES},
    "text": lambda: {command: printed(command) for command in SAME_TEXT},
}
KEYS = {
    "keys": lambda: {command: key_paths(json.loads(printed(command))) for command in SAME_KEYS},
    "explorer": explorer,
}

if __name__ == "__main__":
    os.chdir(sys.argv[1])
    seen = {name: look() for name, look in {**VALUES, **KEYS}.items()}
    text = json.dumps(seen, indent=1, ensure_ascii=False)
    Path("observed.json").write_text(text + "\n", encoding="utf-8")
