"""Records what a release gives, as `observed.json`. ../README.md says how that is kept.

Usage: python observe.py COMMANDS.txt CLONE, where the clone has the release's documentation.
"""

import io
import json
import re
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path

import typer

from rolerules.cli import app, main


def printed(command):
    with redirect_stdout(io.StringIO()) as out:
        try:
            main(shlex.split(command))
        except SystemExit as stop:
            assert not stop.code, command
    return out.getvalue()


def flags():
    """For each command, whether each of its flags takes a value."""
    return {
        name: {
            flag: not option.is_flag
            for option in command.params
            if option.param_type_name == "option" and not option.hidden
            for flag in option.opts
        }
        for name, command in typer.main.get_command(app).commands.items()
    }


def documented_flags(clone):
    pages = [clone / "README.md", *(p for p in clone.glob("docs/*.md") if p.name != "code.md")]
    shown = set(re.findall(r"--[a-z-]+", " ".join(page.read_text("utf-8") for page in pages)))
    return {
        name: {flag: takes_value for flag, takes_value in found.items() if flag in shown}
        for name, found in flags().items()
    }


if __name__ == "__main__":
    commands = Path(sys.argv[1]).read_text("utf-8").splitlines()
    seen = {
        "flags": documented_flags(Path(sys.argv[2])),
        "figures": {line: json.loads(printed(line)) for line in commands if "--json" in line},
        "text": {line: printed(line) for line in commands if "--json" not in line},
    }
    print(json.dumps(seen, indent=1, ensure_ascii=False))
