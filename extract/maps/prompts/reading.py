"""Find out which kind of prompts a user has given, and read them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...data.formats import file_of, read_table
from ...data.records import decoded
from ...data.syntax import parse_toml, require_plain_numbers
from ...data.table import Row, Table
from ...data.text import read_text, suffix_of
from ...support.errors import RoleRulesError
from .pairs import HEADINGS, Pairs
from .template import Template
from .template_files import Source, from_causalgym, from_toml, is_causalgym

_FROM_PYTHON = "the prompts"


def read_prompts(
    given: Any, format: str | None = None, prompt: str | None = None, edited: str | None = None
) -> Template | Pairs:
    """`given` is a file's name, a dict or a DataFrame. The rest is for a table: its two columns."""
    found = _opened(given, format, prompt, edited)
    if isinstance(found, Table):
        return Pairs.of(found, prompt, edited)
    if format or prompt or edited:
        raise RoleRulesError(
            "--format, --input-column and --edited-column are for a table of pairs"
        )
    return found


def _opened(given: Any, format: str | None, *columns: str | None) -> Template | Table:
    if isinstance(given, Mapping):
        if is_causalgym(tasks := {"task": given} if "variables" in given else given):
            return from_causalgym(tasks, None, Source(_FROM_PYTHON))
        if {"template", "templates", "slots"} & set(given):
            return from_toml(given, Source(_FROM_PYTHON))
    if not isinstance(given, str | Path):
        return _frame(given)
    path, task = str(given), None
    if ".json:" in path and not Path(path).exists():
        stem, _, task = path.rpartition(".json:")
        path = f"{stem}.json"
    if suffix_of(path) == ".toml":
        text = read_text(path)
        template = from_toml(parse_toml(path, text), Source(path, text))
        require_plain_numbers(path, text)
        return template
    known = [name for pair in HEADINGS for name in pair]
    file = replace(file_of(path, format, *columns), known=known, verbatim=True)
    if file.format == "json":
        try:
            document = decoded(file, file.text, 1)
        except RoleRulesError:
            if task is not None:
                raise
            document = None  # It may be JSON Lines.
        if is_causalgym(document) or task is not None:
            tasks = document if isinstance(document, dict) else {}
            return from_causalgym(tasks, task, Source(path, file.text))
    return read_table(file)


def _frame(given: Any) -> Table:
    import pandas as pd

    try:
        frame = pd.DataFrame(given)
    except (ValueError, TypeError) as error:
        raise RoleRulesError(
            f"prompts must be a file's name, a template as a dict, or a table of pairs: {error}"
        ) from None
    rows = [Row(n, [*cells]) for n, cells in enumerate(frame.itertuples(index=False), start=1)]
    return Table(_FROM_PYTHON, [*map(str, frame.columns)], rows, has_lines=False)
