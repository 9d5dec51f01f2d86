"""Find out which kind of prompts a user has given, and read them."""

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
from .causalgym import from_causalgym, is_causalgym
from .pairs import ANSWER_HEADINGS, HEADINGS, Columns, Pairs
from .suites import ONE_PREFIX, from_one_prefix, from_syntaxgym, is_syntaxgym
from .template import Template
from .template_files import Source
from .toml_template import from_toml

_FROM_PYTHON = "the prompts"  # What an error calls prompts that come from no file.
_UNNAMED = Columns()


def read_prompts(
    given: Any, format: str | None = None, columns: Columns = _UNNAMED
) -> Template | Pairs:
    """Read a file, a dict or a DataFrame. A table may have a `format`, and its columns named."""
    if isinstance(given, str | Path):
        contents = _from_file(str(given), format, *columns)
    else:
        contents = _from_python(given)
    if isinstance(contents, Table):
        names = set(contents.names)
        if names >= set(ONE_PREFIX) and names.isdisjoint(HEADINGS[-1]) and not any(columns):
            contents = from_one_prefix(contents)
        return Pairs.of(contents, columns)
    if format or any(columns):
        raise RoleRulesError("--format and the options that name columns are for a table of pairs")
    return contents


def _from_file(path: str, format: str | None, *columns: str | None) -> Template | Table:
    """Read a TOML template, a CausalGym task named as in FILE.json:TASK, or else a table."""
    task = None
    if ".json:" in path and not Path(path).exists():
        stem, _, task = path.rpartition(".json:")
        path = f"{stem}.json"
    if suffix_of(path) == ".toml":
        text = read_text(path)
        template = from_toml(parse_toml(path, text), Source(path, text))
        require_plain_numbers(path, text)
        return template
    known = [name for pair in (*HEADINGS, *ANSWER_HEADINGS) for name in pair]
    file = replace(file_of(path, format, *columns), known=known, verbatim=True)
    if file.format == "json":
        try:
            document = decoded(file, file.text, 1)
        except RoleRulesError:
            if task is not None:
                raise
            document = None  # It may be JSON Lines.
        if is_syntaxgym(document):
            return from_syntaxgym(document, path)
        if is_causalgym(document) or task is not None:
            tasks = document if isinstance(document, dict) else {}
            return from_causalgym(tasks, task, Source(path, file.text))
    return read_table(file)


def _from_python(given: Any) -> Template | Table:
    """Read a dict in the form of a CausalGym or TOML file, or else what pandas takes as a table."""
    if is_syntaxgym(given):
        return from_syntaxgym(given, _FROM_PYTHON)
    if isinstance(given, Mapping):
        tasks = {"task": given} if "variables" in given else given
        if is_causalgym(tasks):
            return from_causalgym(tasks, None, Source(_FROM_PYTHON))
        if {"template", "templates", "slots"} & set(given):
            return from_toml(given, Source(_FROM_PYTHON))
    import pandas as pd

    try:
        frame = pd.DataFrame(given)
    except (ValueError, TypeError) as error:
        raise RoleRulesError(
            f"prompts must be a file's name, a template as a dict, or a table of pairs: {error}"
        ) from None
    rows = [Row(n, list(cells)) for n, cells in enumerate(frame.itertuples(index=False), start=1)]
    return Table(_FROM_PYTHON, [str(name) for name in frame.columns], rows, has_lines=False)
