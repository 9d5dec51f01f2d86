"""Read what a release stored, and check that all of it is kept."""

import json

import pytest
from common import ROOT

RELEASED = ROOT / "tests/released"


def stored(name):
    return json.loads((RELEASED / name).read_text(encoding="utf-8"))


def assert_kept(old, new, tolerances=None, ignored=(), path="", rounding=0):
    """All of `old` is in `new`, which may have more keys. `tolerances` and `ignored` name keys."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), path
        for key in old.keys() - set(ignored):
            assert_kept(old[key], new[key], tolerances, ignored, f"{path}/{key}", rounding)
    elif isinstance(old, list):
        for number, pair in enumerate(zip(old, new, strict=True)):
            assert_kept(*pair, tolerances, ignored, f"{path}/{number}", rounding)
    elif isinstance(old, float):
        tolerance = (tolerances or {}).get(path.rpartition("/")[2], rounding)
        assert new == pytest.approx(old, rel=1e-9, abs=tolerance), path
    else:
        assert new == old, path
