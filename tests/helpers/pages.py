"""Run the commands that a page of the docs shows."""

import re
import shlex
import subprocess
import sys

from common import ROOT


def blocks(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S)


def one_line(text):
    return " ".join(text.split())


def run_shell(cli, block, patterns, **quicker):
    """Each command must print what matches its pattern. `quicker` has more options for some."""
    for line in block.replace("\\\n", " ").splitlines():
        program, command, *arguments = shlex.split(line)
        if program == "python":
            script = line.removeprefix("python ")
            subprocess.run(f"{shlex.quote(sys.executable)} {script}", shell=True, check=True)
            continue
        assert command in patterns, f"say what this example should print: {line}"
        printed = one_line(cli(command, *arguments, *quicker.get(command, ())).out)
        assert re.search(patterns[command], printed), (line, printed)
