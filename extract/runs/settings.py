"""A run's settings, each declared once for the command line, TOML files and Python."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..data.splits import SPLITS
from ..data.syntax import parse_toml
from ..data.text import read_text
from ..networks.budget import LEAST_BUDGET
from ..networks.loading import kind_of
from ..networks.site import Setup, Site
from ..support.errors import RoleRulesError, place, suggest
from ..support.usercode import split_references

CODE_KEYS = ("network", "interpreter", "features")
_DATA_KEYS = (*SPLITS, *(f"{split}_encodings" for split in SPLITS), "word_vectors")
_FILE_KEYS = (*_DATA_KEYS, *(f"{split}_targets" for split in SPLITS), "encodings")
OBJECT_KEYS = (*_DATA_KEYS, *CODE_KEYS, "grammar")  # From Python, these need not be names.
FROM_PYTHON = "<given from Python>"


def _takes(form: str, about: str, default: object = None, **limits: Any) -> Any:
    """Declare an option that takes a value. `--help` shows the value as `form`, then `about`."""
    return Field(default, title=form, description=about, **limits)


def _switch(about: str) -> Any:
    """Declare an option that is off unless it is given."""
    return Field(False, description=about)


class Settings(BaseModel):
    """Each field is an option of `rolerules run`. `--help` lists them in this order."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    train: str | None = _takes("FILE", "The inputs to fit on.")
    validation: str | None = _takes("FILE", "The inputs to choose the formula on.")
    test: str | None = _takes("FILE", "The inputs to score on.")
    sample: int | None = _takes(
        "N", "Draw so many inputs from the grammar, in place of --train.", ge=10, le=100_000
    )
    encodings: str | None = _takes(
        "PREFIX", "PREFIX.data_from_train, _dev and _test, or an array beside its inputs."
    )
    network: str | None = _takes(
        "FILE.py:FACTORY", "Your network, weights from train-network, hf:NAME, or a model's folder."
    )
    grammar: str | None = _takes(
        "NAME|FILE|none",
        "A bundled task (scan, arithmetic, digits-copy, …), a lark, NLTK or .gr grammar, "
        "or none. Default: scan, or what the rules record.",
    )
    hidden: list[str] | None = _takes("A,B", "The classes of content words, or none.")
    swappable: list[str] | None = _takes("A,B", "The classes that surgery swaps within.")
    interpreter: str | None = _takes(
        "FILE.py:NAME", "Your function from an input to its correct output."
    )
    features: str | None = _takes(
        "FILE.py:NAME", "Your function from an input to more features, or to roles."
    )
    schemes: list[str] = _takes(
        "FILE.py:NAME", "Your own role scheme, to compare and as a factor. Repeatable.", []
    )
    seed: int = _takes("N", "For every random choice.", 0, ge=0, lt=2**31)
    device: str = _takes("NAME", "A torch device, such as cuda.", "cpu")

    # The search for a formula
    budget: int | None = _takes(
        "ROWS", "The most rows to decode. Default: 24,000 where a model resumes.", ge=LEAST_BUDGET
    )
    max_fitted_rules: int = _takes("N", "The most factors; never more than 8.", 47, ge=1, le=1000)
    choose: int | None = _takes("N", "Take the frontier's row of size N.", ge=1)
    one_word_per_role: bool = _switch("Fit rules that give no role to two words of an input.")
    word_vectors: str | None = _takes(
        "FILE|none", "GloVe or word2vec text, for fillers to be a map of."
    )

    # ROLE
    no_role: bool = _switch("Find and audit the formula, but train no ROLE.")
    recipe: Literal["classes", "paper"] = _takes("classes|paper", "How ROLE is trained.", "classes")
    restarts: int | None = _takes(
        "N", "How often ROLE is trained. Default: 2 to 6, and up to 3 guided.", ge=1
    )
    role_steps: int | None = _takes(
        "N", "Steps in each training of ROLE. Default: 450, or 800 on many words.", ge=1
    )
    style: Literal["outline", "shortest"] = _takes(
        "outline|shortest", "The form of role.rules.", "outline"
    )
    max_rules: int = _takes("N", "The limit for role.rules.", 47, ge=1)
    error_budget: float | None = _takes(
        "X", "The share of words that rules may get wrong. Default: set from the data.", ge=0, le=1
    )

    # Pretrained models
    layer: int | Literal["all"] | None = _takes(
        "N|all", "Of a pretrained model; 0 is the embeddings. Default: the last."
    )
    at: Literal["all", "last", "first", "each"] | None = _takes(
        "all|last|first|each",
        "Patch these tokens' states, in place of pooling them. "
        "For `layers`, each makes a map with a position for each word.",
    )
    pooling: Literal["cls", "mean", "last"] | None = _takes(
        "cls|mean|last", "Default: a sentence encoder's own, or else mean."
    )
    prompt: str | None = _takes("TEXT", "Fixed text around each input, which stands at its {}.")
    blocks: str | None = _takes("NAME", "The model's list of blocks, such as transformer.h.")
    precision: Literal["float32", "float16", "bfloat16"] = _takes(
        "float32|float16|bfloat16", "Of a pretrained model.", "float32"
    )

    # Files
    train_targets: str | None = _takes("FILE", "The outputs for --train, line for line.")
    validation_targets: str | None = _takes("FILE", "The same for --validation.")
    test_targets: str | None = _takes("FILE", "The same for --test.")
    train_encodings: str | None = _takes(
        "FILE", "The encodings for --train: .npy, .npz, .safetensors or CSV."
    )
    validation_encodings: str | None = _takes("FILE", "The same for --validation.")
    test_encodings: str | None = _takes("FILE", "The same for --test.")
    input_column: str | None = _takes("NAME|N", "The column or JSON key that holds the inputs.")
    output_column: str | None = _takes("NAME|N", "The column or JSON key that holds the outputs.")
    format: str | None = _takes(
        "WORDS",
        "How to read the inputs, if not by their extension: lines, scan, words, csv, tsv, "
        "semicolons, pipes, json, jsonl, parquet, conllu or brackets; and [no-]heading or "
        "[no-]quotes, after commas.",
    )
    lowercase: bool = _switch("Put the inputs in lower case.")
    skip_unparsed: bool = _switch("Leave out inputs that do not parse, and list them.")

    @property
    def setup(self) -> Setup:
        """How a pretrained model is loaded, and where it is read."""
        site = Site(self.layer, self.at)
        return Setup(site, self.pooling, self.prompt, self.blocks, self.precision)

    def command(self) -> list[str]:
        """Return the command line that gives these settings."""
        words = ["rolerules", "run"]
        for key, value in self.model_dump(exclude_defaults=True).items():
            if key == "schemes":
                for scheme in value:
                    words += [flag_of(key), scheme]
            elif value is True:
                words.append(flag_of(key))
            else:
                words += [flag_of(key), ",".join(value) if isinstance(value, list) else str(value)]
        return words


def flag_of(key: str) -> str:
    return "--scheme" if key == "schemes" else f"--{key.replace('_', '-')}"


def make_settings(values: Mapping[str, Any], source: str | Path | None = None) -> Settings:
    """Check the values and make settings of them. An error names their TOML file, `source`."""
    normalised = dict(values)
    for key, value in values.items():
        if isinstance(value, Path):
            normalised[key] = str(value)
        elif isinstance(value, tuple):
            normalised[key] = list(value)
    try:
        return Settings.model_validate(normalised)
    except ValidationError as error:
        fault = error.errors()[0]
        key = str(fault["loc"][0])
        where = f"{locate_key(source, key)}: " if source else ""
        if fault["type"] == "extra_forbidden":
            hint = suggest(key, Settings.model_fields)
            raise RoleRulesError(f"{where}there is no setting {key!r}.{hint}") from None
        cause = fault["msg"].replace("Input should", "should")
        raise RoleRulesError(f"{where}{key} {cause}, but is {fault['input']!r}") from None


def split_objects(given: Mapping[str, Any]) -> tuple[Settings, dict[str, Any]]:
    """Take out the values that are Python objects, and put FROM_PYTHON for each in the settings."""
    values = {key: value for key, value in given.items() if value is not None}
    objects = {}
    for key in OBJECT_KEYS:
        if key in values and not isinstance(values[key], str | Path):
            objects[key] = values[key]
            values[key] = FROM_PYTHON
    if isinstance(values.get("schemes"), Mapping):
        objects["schemes"] = values["schemes"]
        values["schemes"] = [FROM_PYTHON]
    return make_settings(values), objects


def read_toml(path: str | Path) -> dict[str, Any]:
    return parse_toml(path, read_text(path))


def read_settings(path: str | Path) -> dict[str, Any]:
    """Read and check the settings of a TOML file. Paths in it are relative to its folder."""
    return checked_values(read_toml(path), path, Path(path).parent)


def checked_values(values: Mapping[str, Any], source: str | Path, folder: Path) -> dict[str, Any]:
    """Check settings from the file `source`, and return them with paths taken from `folder`."""
    values = {key.replace("-", "_"): value for key, value in values.items()}
    make_settings(values, source)
    return {key: resolved_in(folder, key, value) for key, value in values.items()}


def resolved_in(folder: Path, key: str, value: Any) -> Any:
    """Return a setting's value, with `folder` put before it if it is a relative path."""
    if key == "schemes":
        # A scheme is named as features are: FILE.py:NAME.
        return [resolved_in(folder, "features", item) for item in value]
    if key == "features" and len(references := split_references(value)) > 1:
        return ",".join(resolved_in(folder, key, reference) for reference in references)
    is_path = key in _FILE_KEYS and (key, value) != ("word_vectors", "none")
    if key in (*CODE_KEYS, "grammar"):
        path = folder / value.split(":")[0]
        is_path = path.suffix in (".py", ".safetensors", ".lark") or path.is_file()
        if key == "network":  # It may be a folder of files.
            is_path = is_path or any(f.is_file() for f in kind_of(str(path)).files(str(path)))
    return str(folder / value) if is_path else value


def locate_key(path: str | Path, key: str) -> str:
    """Name the file, and the first line of it that sets this key, for an error message."""
    sets_key = re.compile(rf"\b{re.escape(key.replace('-', '_'))}[\"\s]*(=|\]\])")
    lines = enumerate(read_text(path).replace("-", "_").split("\n"), start=1)
    return place(path, next((number for number, line in lines if sets_key.search(line)), None))
