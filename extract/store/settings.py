"""A run's settings, from flags or a TOML file. `docs/runs.md` lists them."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..data.text import read_text
from ..networks.budget import LEAST_BUDGET
from ..networks.loading import kind_of
from ..networks.site import Setup, Site
from ..support.errors import RoleRulesError, place, suggest

FILE_KEYS = (
    *(
        split + part
        for split in ("train", "validation", "test")
        for part in ("", "_targets", "_encodings")
    ),
    "encodings",
    "word_vectors",
)
CODE_KEYS = ("network", "interpreter", "features")
OBJECT_KEYS = (
    *(key for key in FILE_KEYS if "targets" not in key and key != "encodings"),
    *CODE_KEYS,
    "grammar",
)
FROM_PYTHON = "<given from Python>"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    train: str | None = None
    validation: str | None = None
    test: str | None = None
    train_targets: str | None = None
    validation_targets: str | None = None
    test_targets: str | None = None
    train_encodings: str | None = None
    validation_encodings: str | None = None
    test_encodings: str | None = None
    encodings: str | None = None
    sample: int | None = Field(default=None, ge=10, le=100_000)
    format: str | None = None
    input_column: str | None = None
    output_column: str | None = None
    lowercase: bool = False
    skip_unparsed: bool = False

    network: str | None = None
    layer: int | Literal["all"] | None = None
    at: Literal["all", "last", "first"] | None = None
    prompt: str | None = None
    blocks: str | None = None
    precision: Literal["float32", "float16", "bfloat16"] = "float32"
    pooling: Literal["cls", "mean", "last"] | None = None
    word_vectors: str | None = None
    device: str = "cpu"
    grammar: str | None = None
    hidden: list[str] | None = None
    swappable: list[str] | None = None
    interpreter: str | None = None
    features: str | None = None
    schemes: list[str] = []

    seed: int = Field(default=0, ge=0, lt=2**31)
    budget: int | None = Field(default=None, ge=LEAST_BUDGET)
    no_role: bool = False
    recipe: Literal["classes", "paper"] = "classes"
    restarts: int | None = Field(default=None, ge=1)
    role_steps: int | None = Field(default=None, ge=1)
    style: Literal["outline", "shortest"] = "outline"
    max_rules: int = Field(default=47, ge=1)
    error_budget: float | None = Field(default=None, ge=0, le=1)
    max_fitted_rules: int = Field(default=47, ge=1, le=1000)
    choose: int | None = Field(default=None, ge=1)
    one_word_per_role: bool = False

    @property
    def setup(self) -> Setup:
        site = Site(self.layer, self.at)
        return Setup(site, self.pooling, self.prompt, self.blocks, self.precision)

    def command(self) -> list[str]:
        """The command line that gives these settings."""
        words = ["rolerules", "run"]
        for key, value in self.model_dump(exclude_defaults=True).items():
            flag = "--" + ("scheme" if key == "schemes" else key.replace("_", "-"))
            if key == "schemes":
                words += [word for scheme in value for word in (flag, scheme)]
            elif value is True:
                words.append(flag)
            else:
                words += [flag, ",".join(value) if isinstance(value, list) else str(value)]
        return words


def make_settings(values: Mapping[str, Any], source: str | Path | None = None) -> Settings:
    """`source` is the TOML file that the values came from, if any."""
    try:
        return Settings.model_validate(
            {
                k: str(v) if isinstance(v, Path) else list(v) if isinstance(v, tuple) else v
                for k, v in values.items()
            }
        )
    except ValidationError as error:
        fault = error.errors()[0]
        key = str(fault["loc"][0])
        where = f"{locate_key(source, key)}: " if source else ""
        if fault["type"] == "extra_forbidden":
            hint = suggest(key, Settings.model_fields)
            raise RoleRulesError(f"{where}there is no setting {key!r}.{hint}") from None
        cause = fault["msg"].replace("Input should", "should")
        raise RoleRulesError(f"{where}{key} {cause}, but is {fault['input']!r}") from None


def read_toml(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise RoleRulesError(f"{path} is not valid TOML: {error}") from None


def read_settings(path: str | Path) -> dict[str, Any]:
    """The checked values of a TOML file. Its paths are taken from the file's own folder."""
    return checked_values(read_toml(path), Path(path))


def checked_values(
    values: Mapping[str, Any], path: Path, *, absolute: bool = False
) -> dict[str, Any]:
    values = {key.replace("-", "_"): value for key, value in values.items()}
    make_settings(values, path)
    folder = path.absolute().parent if absolute else path.parent
    return {key: beside(folder, key, value) for key, value in values.items()}


def beside(folder: Path, key: str, value: Any) -> Any:
    """A setting's value, with any relative path in it taken from `folder`."""
    if key == "schemes":
        return [beside(folder, "features", item) for item in value]
    is_path = key in FILE_KEYS and (key, value) != ("word_vectors", "none")
    if key in (*CODE_KEYS, "grammar"):
        path = folder / value.split(":")[0]
        is_path = path.suffix in (".py", ".safetensors", ".lark") or path.is_file()
        if key == "network":  # It may be a folder of files.
            is_path = is_path or any(f.is_file() for f in kind_of(str(path)).files(str(path)))
    return str(folder / value) if is_path else value


def locate_key(path: str | Path, key: str) -> str:
    lines = read_text(path).replace("-", "_").split("\n")
    found = (
        n
        for n, line in enumerate(lines, start=1)
        if key in re.findall(r"(\w+)[\"\s]*(?:=|\]\])", line)
    )
    return place(path, next(found, None))
