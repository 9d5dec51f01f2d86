"""What `fit` and `audit` do with a map's folder."""

import re
from pathlib import Path

import typer

from ..runs.settings import Settings
from ..storage.layers_file import LAYERS, LayersRecord
from ..support.errors import RoleRulesError, log
from ..support.wording import percent


def is_map(folder: Path) -> bool:
    return (folder / LAYERS).is_file() and LayersRecord.read(folder).kind == "map"


def refuse(meant_for: str, **options: object) -> None:
    """Stop if any of some options was given for the other kind of folder."""
    for name, value in options.items():
        if value is not None and value is not False and value != []:
            raise RoleRulesError(f"--{name.replace('_', '-')} is for the folder of {meant_for}")


def fit(
    folder: Path,
    settings: Settings,
    site: str | None,
    formula: str | None,
    variables: list[str],
    as_json: bool,
) -> None:
    from ..maps.opened import Map
    from ..maps.report.terminal import hypothesis_text

    where = re.fullmatch(r"(\d+)(?:\.(\d+))?:(.+)", site or "", re.DOTALL)
    if where is None or not formula:
        raise RoleRulesError(
            "a map needs a site and a formula, as in --site 10:last --rules 'word(a) + word(b)'. "
            "A head's site is written 9.6:last."
        )
    head = None if where[2] is None else int(where[2])
    found = Map.open(folder, settings.network).fit(
        int(where[1]), where[3], formula, head, variables=variables, device=settings.device
    )
    print(found.model_dump_json(indent=1) if as_json else hypothesis_text(found))


def audit(
    folder: Path,
    settings: Settings,
    prompts: str | None,
    program: Path | None,
    least: float | None,
    as_json: bool,
) -> None:
    from ..maps.opened import Map
    from ..maps.report.terminal import audit_text

    mapped = Map.open(folder, settings.network)
    found = mapped.audit(prompts=prompts, program=program, device=settings.device)
    print(found.model_dump_json(indent=1) if as_json else audit_text(found))
    if least is not None and (short := found.short_of(least)):
        name, recovered = next(iter(short.items()))
        how = "could not be tested" if recovered is None else f"recovers {percent(recovered)}"
        log.warning("--min-recovered %s is not met: %s %s", least, name, how)
        raise typer.Exit(1)
