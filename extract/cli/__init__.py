"""The `rolerules` command. To start fast, a command imports slow libraries only when it runs."""

import io
import logging
import os
import sys
import traceback
from importlib.metadata import version

import typer

from ..support.errors import OUT_OF_MEMORY, RoleRulesError, is_out_of_memory, log
from ..support.threads import collect_seldom, usable_cores, using_cores
from . import auditing, layers, rules, running, training
from .options import flag

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(running.run)
app.command(cls=layers.LayersCommand)(layers.layers)
for command in (*running.COMMANDS, *rules.COMMANDS, *auditing.COMMANDS, *training.COMMANDS):
    app.command()(command)


@app.callback(invoke_without_command=True, no_args_is_help=True)
def _before(show_version: bool = flag("--version", "Print the version and exit.")) -> None:
    """Turn a neural network's encodings into a short, readable, causally tested program."""
    if show_version:
        print(f"rolerules {version('rolerules')}")
        raise typer.Exit


class _StandardError(logging.Handler):
    """Looks `sys.stderr` up each time, because a progress bar replaces it while it is drawn."""

    def emit(self, record: logging.LogRecord) -> None:
        print(f"note: {record.getMessage()}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 when done, 1 when a threshold was missed, 2 on bad input, and 3 on a fault."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    collect_seldom()
    log.handlers[:] = [_StandardError()]
    log.setLevel(logging.INFO)
    try:
        with using_cores(usable_cores):
            app(arguments, prog_name="rolerules")
    except RoleRulesError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:  # As after `| head`. Without this, the flush at exit would fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        print(f"error: {error.filename or 'the system'}: {error.strerror}", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        if not is_out_of_memory(error):
            traceback.print_exc()
            sys.exit(3)
        print(f"error: {OUT_OF_MEMORY}", file=sys.stderr)
        sys.exit(2)
