"""What `fit`, `audit`, `equation` and `report` do with a map's folder."""

import re
from pathlib import Path
from typing import Any

import typer

from ..networks.site import AUTO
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


def device_of(settings: Settings) -> str:
    return settings.device if "device" in settings.model_fields_set else AUTO


def _site(text: str) -> dict[str, Any]:
    """Read a site as the arguments of `Map.site`."""
    where = re.fullmatch(r"(\d+)(?:\.(?:(\d+)|(attention|mlp)))?:(.+)", text, re.DOTALL)
    if where is None:
        raise RoleRulesError("a site is written as in --site 10:last, 9.6:last or 9.mlp:last")
    head = None if where[2] is None else int(where[2])
    return {"layer": int(where[1]), "position": where[4], "head": head, "part": where[3]}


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

    if not site or not formula:
        raise RoleRulesError(
            "a map needs a site and a formula, as in --site 10:last --rules 'word(a) + word(b)'"
        )
    found = Map.open(folder, settings.network).fit(
        **_site(site), formula=formula, variables=variables, device=device_of(settings)
    )
    print(found.model_dump_json(indent=1) if as_json else hypothesis_text(found))


def equation(folder: Path, site: str | None, form: str) -> None:
    """Print one site's equation, or else that of each site that has one."""
    from ..maps.opened import Map
    from ..maps.report.equations import table_equation

    mapped = Map.open(folder)
    if site:
        formula = mapped.site(**_site(site))
        print(formula.equation if form == "text" else getattr(formula, form)())
        return
    if form != "text":
        raise RoleRulesError(f"for a map, --form {form} needs a --site, such as 10:last")
    for each in (*mapped.result.sites, *mapped.result.parts):
        if each.formula:
            print(f"{each.site}: {table_equation(each.terms)}")


def report(folder: Path) -> None:
    from ..maps.folder import rewrite_report
    from ..maps.opened import Map
    from ..maps.report.page import map_files

    mapped = Map.open(folder)
    rewrite_report(folder, map_files(mapped, mapped.fits()))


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
    found = mapped.audit(prompts=prompts, program=program, device=device_of(settings))
    print(found.model_dump_json(indent=1) if as_json else audit_text(found))
    if least is not None and (short := found.short_of(least)):
        name, recovered = next(iter(short.items()))
        how = "could not be tested" if recovered is None else f"recovers {percent(recovered)}"
        log.warning("--min-recovered %s is not met: %s %s", least, name, how)
        raise typer.Exit(1)
