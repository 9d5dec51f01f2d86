"""Turn what an earlier release stored into what this one stores. No other code knows old formats.

A record is upgraded once, as it is read, and its file stays as it is. The records under `stages/`
need no upgrade: a run reads one back only if today's revision of that stage wrote it.
"""

import shlex
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from ..support.wording import counted

Json = dict[str, Any]

# Small records, such as a score, are nested in many files. `_ADDED_FIELDS` maps the keys by which
# one is recognised to the fields that later releases added, with their defaults.
_FIT = ("roles", "mse", "r2", "substitution", "surgery")
_FAILURE = ("input", "edited", "expected", "got", "command")
_ADDED_FIELDS: dict[tuple[str, ...], Json] = {
    ("value", "count", "low", "high"): {"inputs": None},
    _FIT: {"unknown_inputs": 0, "unknown_edits": 0},
    _FAILURE: {"unedited": None},
    ("measure", "agreement", "outside_training"): {"unpatched": None, "logits": None, "unknown": 0},
    ("rule", "r2_loss", "surgery_loss"): {"failure": None, "failure_without": None},
    ("ceiling", "among", "is_clear"): {"low": None, "high": None},
}


def upgraded(kind: str, stored: Json) -> Json:
    """Return a stored record in today's format. `kind` names the record's class."""
    if kind not in _UPGRADES:
        return stored
    record = deepcopy(stored)
    _UPGRADES[kind](record)
    return record


def _fill(record: Json, **missing: Any) -> None:
    """Add each keyword to the record as a key, unless the record has that key already."""
    record.update(missing | record)


def _records_with(keys: tuple[str, ...], value: Any) -> Iterator[Json]:
    """Yield the objects that have all these keys, at any depth of `value`."""
    if isinstance(value, dict):
        if value.keys() >= set(keys):
            yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _records_with(keys, item)


def _fill_small_records(record: Json) -> None:
    """Give every small record inside this one the fields that its kind has gained."""
    for keys, gained in _ADDED_FIELDS.items():
        for small in _records_with(keys, record):
            _fill(small, **gained)


def _manifest(manifest: Json) -> None:
    for name, stage in manifest.get("stages", {}).items():
        _fill(stage, revisions={name: 1})  # In version 0.1, every revision was 1.


def _sweep(sweep: Json) -> None:
    _fill(sweep, recurrences=[])


def _summary_to_format_2(summary: Json) -> None:
    """Upgrade the summary of version 0.1 or 0.2."""
    summary.update(format=2, comparison=summary.pop("table1"))
    if "limit" not in summary["frontier"]:
        _from_lists_of_rules(summary)
    for row in summary["frontier"]["rows"]:
        del row["control"]  # It repeats `added.random`.
    fitted = summary["fitted_rules"]
    _fill(fitted, evidence=None, lead=[fitted["finding"]], remarks=[], limits=[])
    if described := summary.get("role_rules"):
        named = [{"role": role, "name": name} for role, name in described["names"].items()]
        _fill(described, portraits=named, terms=[])
    _fill(summary["data"], shared_inputs_left_out=0, sampled=None)
    role_map = summary["equation"]["role_map"]
    _fill(role_map, totals=[sum(uses) for uses in zip(*role_map["counts"], strict=True)])
    _fill_small_records(summary)


def _summary(summary: Json) -> None:
    if summary["format"] == 1:
        _summary_to_format_2(summary)
    if summary["format"] != 2:
        return
    # Format 3 drops two fields that only format 1 filled. They are now said with the finding.
    summary["format"] = 3
    fitted = summary["fitted_rules"]
    for role, condition in fitted.pop("exceptions").items():
        fitted["limits"].append(f"As an exception, a word has the role {role} if {condition}.")
    if shared := summary["data"].pop("test_inputs_in_train"):
        fitted["limits"].append(
            f"The test includes {counted(shared, 'training input')}, which inflates its figures: "
            "repeat the run."
        )


def _from_lists_of_rules(summary: Json) -> None:
    """Upgrade a summary of version 0.1, which fitted lists of rules in place of formulas."""
    frontier = summary["frontier"]
    baseline = (summary["audit"]["hand_made"] or "").rpartition(" (")[0]  # From "LTR (5 roles)".
    _fill(summary, why_no_role="", baseline=baseline or "BOW")
    _fill(summary["data"], site=None, layers=1, hosts=None, budget=None)
    _fill(frontier, limit=summary["settings"]["max_fitted_rules"], rivals=None)
    _fill(
        summary["fitted_rules"],
        finding="Version 0.1 made this run. It fitted a list of rules, and stated no finding. "
        "Here, “the formula” means that list.",
        formula="",
        caveat="",
        example=None,
        chart=None,
        classes_read=None,
        factors=[],
        legend=[],
        exceptions={},
        error_removed={},
    )

    # `added` now describes a row's last factor. Treat an old list as one factor added to a bag.
    bag = {row["name"]: row for row in summary["comparison"]}["BOW"]
    for row in frontier["rows"]:
        row["factors"] = []
        row["added"] = {
            "factor": f"{counted(row['rules'], 'rule')}, {counted(row['tests'], 'test')}",
            "values": row["roles"],
            "before": {key: bag[key] for key in _FIT},
            "after": {key: row[key] for key in _FIT},
            "gains": {},
            "random": row["control"],
            "random_gains": {},
        }

    for failure in _records_with(_FAILURE, summary):  # Commands now name the folder as ".".
        if failure["command"]:
            program, command, _folder, *options = shlex.split(failure["command"])
            failure["command"] = shlex.join([program, command, ".", *options])


def _layers(layers: Json) -> None:
    """Add the `kind` of result, which formats before 3 showed only by the fields they filled."""
    if layers["format"] < 3:
        kinds = {"measured": "map", "reading": "word by word"}
        kind = next((kinds[key] for key in kinds if layers.get(key)), "scan")
        layers.update(format=3, kind=kind)
        for site in (*layers.get("sites", ()), *layers.get("heads", ())):
            site["used"] = "formula" in site
            for term in site.get("structure", ()):  # A factor was a name and a slot, or "".
                term["factors"] = [
                    {"kind": kind, "of": [slot] if slot else []} for kind, slot in term["factors"]
                ]


def _made_from(made_from: Json) -> None:
    """Upgrade a map's origin. Format 1 has no outputs to identify the model, and no chat date."""
    if made_from["format"] == 1:
        options = {"date": "2025-01-01"} if made_from["chat"] else {}
        made_from.update(format=2, outputs=[], floor=0, chat_options=options)
        made_from["computed_in"] = made_from["precision"]


_UPGRADES: dict[str, Callable[[Json], None]] = {
    "Manifest": _manifest,
    "Summary": _summary,
    "Audit": _fill_small_records,
    "Sweep": _sweep,
    "Layers": _layers,
    "MapOrigin": _made_from,
}
