"""A map that a release stored still opens whole, and steers as it did."""

import html
import json
import re
import runpy

import pytest
from releases import RELEASED, assert_kept, stored

from rolerules import Layers
from rolerules.explore.opening import explorer_of
from rolerules.maps.formats.layers import stored_map
from rolerules.maps.formats.prompts import origin_text
from rolerules.maps.report.page import map_files
from rolerules.maps.report.terminal import map_text
from rolerules.runs.settings import Settings
from rolerules.studies.reading.report import reading_files, reading_text

_REWRITTEN = ["format", "factors"]  # The formulas' texts and their steering check the factors.
each_map = pytest.mark.parametrize("name", ["template", "pairs", "chat", "grammar"])


@pytest.fixture(autouse=True)
def beside_the_model(monkeypatch):
    monkeypatch.chdir(RELEASED / "0.3")


def assert_opens_whole(file, record):
    assert_kept(stored(f"0.3/{file}"), record.model_dump(mode="json"), ignored=_REWRITTEN)


@each_map
def test_a_map_opens_whole(name):
    assert_opens_whole(f"{name}/layers.json", Layers(name))
    again = json.loads(origin_text(Layers(name).origin))
    assert_kept(stored(f"0.3/{name}/prompts.json"), again, ignored=["format"])


@each_map
def test_todays_types_hold_all_of_a_stored_map(name):
    again = stored_map(Layers(name).result, [], {}).model_dump(mode="json")
    old = stored(f"0.3/{name}/layers.json")
    assert [old.pop(key) for key in ("reading", "budget", "layers")] == [None, 0, []]
    assert_kept(old, again, ignored=["finding", *_REWRITTEN])


def test_an_old_finding_is_kept_with_a_note_to_renew_it(caplog):
    assert Layers("template").finding == stored("0.3/template/layers.json")["finding"]
    assert "To renew the finding" in caplog.text


@each_map
def test_a_map_steers_as_it_did(name):
    old = stored("0.3/steered.json")[name]
    new = runpy.run_path("steer.py")["steered"](name, "model")
    assert old and old.keys() == new.keys()
    for site in (*old.values(), *new.values()):  # Its fonts and braces may change.
        site["latex"] = re.sub(r"\\(text|math)\w*|[{}]", "", site["latex"])
    assert_kept(old, new, rounding=1e-3)


@each_map
def test_the_explorer_patches_with_a_maps_model(name):
    with explorer_of(RELEASED / "0.3" / name, Settings()) as explorer:
        start = explorer.start(explorer.request())
        shown = explorer.patch(explorer.request(**start["state"]))
    worked = [site.get("worked", {}) for site in stored(f"0.3/{name}/layers.json")["sites"]]
    assert start["state"]["prompt"] in [each.get("prompt") for each in worked]
    assert "Formula's patch" in shown["cases"] and shown["chances"]


@each_map
def test_a_map_can_be_reported_again(name):
    old, layers = stored(f"0.3/{name}/layers.json"), Layers(name)
    page = html.unescape(map_files(layers, layers.fits())["report.html"])
    formulas = [site["formula"] for site in old["sites"] + old["heads"] if "formula" in site]
    assert formulas and all(formula in page for formula in formulas)
    assert formulas[0] in map_text(layers)


def test_a_word_by_word_folder_opens_whole_and_can_be_reported_again():
    old, layers = stored("0.3/word-by-word/layers.json"), Layers("word-by-word")
    assert_opens_whole("word-by-word/layers.json", layers)
    page = reading_files(layers)["report.html"]
    for account in old["reading"]["surgery"]:
        assert account in page and account in reading_text(layers)
