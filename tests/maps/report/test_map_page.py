"""A map's report, its terminal output and its view in a notebook, for a model wired by hand."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from browsing import SCRIPT, at_both_widths, visiting
from playwright.sync_api import expect

from rolerules.maps.claims.conduct import conduct_claims
from rolerules.maps.claims.finding import map_claims
from rolerules.maps.claims.passages import located_claims
from rolerules.maps.claims.program import program_claims
from rolerules.maps.claims.quality import quality_claims
from rolerules.maps.claims.words import changed_by, place
from rolerules.maps.fitting.fit import SiteFit, TermColumns
from rolerules.maps.formats.layers import stored_map
from rolerules.maps.report.graph import _lanes, _sources
from rolerules.maps.report.overview import overview
from rolerules.maps.report.page import map_files
from rolerules.maps.report.picture import grid, label_columns, leaders, number, which_kinds
from rolerules.maps.report.tables import with_interval
from rolerules.maps.report.terminal import map_text
from rolerules.maps.report.vectors import scatter
from rolerules.maps.results import Effect, Passage, SiteResult
from rolerules.maps.roles.terms import Term
from rolerules.maps.sites import ModelPart, Site

pytestmark = pytest.mark.xdist_group("map page")
QUESTIONS = [
    "Does the model do the task?",
    "What is stored where?",
    "What is the program?",
    "How far can I trust it?",
]
# The least contrast of a cell's number with its colour, which lies over white.
CONTRAST = """() => Math.min(...[...document.querySelectorAll(".cell")].map((cell) => {
  const style = getComputedStyle(cell), numbers = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const over = (below, [r, g, b, a = 1]) => [r, g, b].map((c, n) => a * c + (1 - a) * below[n]);
  const layers = [style.backgroundColor, ...(style.backgroundImage.match(/rgba?\\(.*?\\)/) ?? [])];
  const light = (rgb) => 0.05 + rgb.reduce(
    (sum, c, n) => sum + [0.2126, 0.7152, 0.0722][n] * ((c / 255 + 0.055) / 1.055) ** 2.4, 0);
  const ground = layers.map(numbers).reduce(over, [255, 255, 255]);
  const ratio = light(ground) / light(numbers(style.color));
  return Math.max(ratio, 1 / ratio);
}))"""


@pytest.fixture(scope="module")
def found(pointer_map):
    return pointer_map[0]


def address(found):
    return Path(found.folder, "report.html").as_uri()


def cell(page, name):
    return page.locator(f'.cell[data-site="{name}"]')


def written(result, folder):
    (folder / "report.html").write_text(map_files(stored_map(result, [], {}), {})["report.html"])
    return (folder / "report.html").as_uri()


def test_each_claim_answers_its_own_question(found):
    conduct = replace(found.result.survey.conduct, accuracy=Effect(0.9, 0.8, 0.95, 200), chance=0.5)
    result = replace(found.result, survey=replace(found.result.survey, conduct=conduct))
    found = stored_map(result, map_claims(result), {})
    task, stored, _, trust, _ = ([c.text for c in a.claims] for a in overview(found, result))
    on_trust = [*program_claims(result), *quality_claims(result), *located_claims(result)]
    assert task == [claim.text for claim in conduct_claims(result)] != []
    assert trust == [claim.text for claim in on_trust] and stored
    assert sorted(task + stored + trust) == sorted(claim.text for claim in found.claims)
    printed = map_text(found)
    assert [line for line in printed.splitlines() if line in QUESTIONS] == QUESTIONS
    assert all(text in " ".join(printed.split()) for text in (*task, *stored, *trust))


@at_both_widths
def test_the_first_screen_has_the_answers_and_a_site_opens_beside_the_map(found, browser, width):
    with visiting(browser, address(found), width) as page:
        for question in QUESTIONS:
            expect(page.get_by_text(question).locator("visible=true").first).to_be_in_viewport()
        expect(page.locator("#task")).to_contain_text("no right answers were given")
        expect(page.locator("#rules")).to_contain_text("that {slot_of_q} points to")
        assert page.evaluate(CONTRAST) >= 4.5
        row = page.locator("tbody", has=cell(page, "layer 1, last"))
        expect(row.get_by_text("which slot {q} repeats")).to_have_attribute("title", "layer 1")
        (opener := cell(page, "layer 1, last")).click()
        expect(opener).to_have_attribute("aria-current", "true")
        site = page.locator(".site:visible")
        for text in (found.site(1, "last").formula, "Formula's patch", SCRIPT):
            expect(site).to_contain_text(text)
        expect(site.locator("circle")).to_have_count(2)
        opener.click(trial=True)  # Nothing covers it.
        page.keyboard.press("Escape")
        expect(site).to_have_count(0)
        expect(opener).to_be_focused()


def test_keys_views_and_claims_work_on_the_map(found, browser):
    with visiting(browser, address(found), 1280) as page:
        page.get_by_role("radio", name="a ↔ b").check()
        for site in found.sites:
            effect = f"{round(100 * site.effects['a<>b'])}%"
            if site.position in ("a", "last"):
                name = f"Layer {site.layer}, {site.position}: {effect}"
                expect(page.get_by_label(name, exact=True)).to_be_visible()
        page.get_by_role("radio", name=re.compile(r"^y \d")).check()
        expect(cell(page, "layer 0, x")).to_have_text("")
        expect(cell(page, "layer 0, y")).to_have_text("100")
        for key in ("Tab", *["ArrowDown"] * 7, "Enter", "ArrowRight"):
            page.keyboard.press(key)
        expect(cell(page, "layer 1, last")).to_be_focused()
        expect(page.locator(".site:visible h3")).to_contain_text("Layer 1, the last token")
        expect(page.locator('.cell[tabindex="0"]')).to_have_count(1)
        chosen = page.locator(".site:visible .chosen-kind")
        expect(chosen).to_contain_text("For edits that change {y}, 0% of the effect passes here.")
        page.get_by_role("radio", name="any").check()
        expect(chosen).to_be_hidden()
        claim = next(claim for claim in found.claims if len(claim.sites) > 1)
        page.get_by_text(claim.text).click()
        expect(page.locator("[data-claimed=true]")).to_have_count(len(claim.sites))
        page.get_by_role("link", name=claim.sites[-1], exact=True).click()
        expect(cell(page, claim.sites[-1])).to_have_attribute("aria-current", "true")


def test_a_row_names_the_kinds_of_edit_that_its_numbers_are_of(found, browser):
    with visiting(browser, address(found), 1280) as page:
        names = page.locator("tbody", has=cell(page, "layer 1, last")).locator(".leaders div")
        expect(names.first).to_have_text("q etc.")
        expect(names.first).to_be_visible()
        page.get_by_role("radio", name=re.compile(r"^y \d")).check()
        expect(names.first).to_be_hidden()


def test_a_large_effect_that_may_be_noise_is_in_brackets(found):
    [site] = [each for each in found.result.sites if each.site == Site(1, "last")]
    for low, shown in ((-0.17, "(60)"), (0.3, "60")):
        assert number(found.result, replace(site, effect=Effect(0.6, low, 1.38, 8))) == shown


def test_an_interval_that_is_wider_than_all_shares_gives_no_figure():
    assert with_interval(Effect(0.6, -0.17, 1.38, 8)) == "cannot tell"
    assert with_interval(Effect(0.6, 0.3, 0.9, 8)) == "60% [30%, 90%]"


def test_no_one_kind_leads_where_all_pass(found):
    row = [site for site in found.result.sites if site.site.position == "last"]
    assert leaders(found.result, row)[-1][0] == "q etc."


def test_a_cell_is_of_the_kind_that_moves_the_prediction_most_through_it(found):
    survey = found.result.survey
    kinds = {name: replace(kind, moved=0.09) for name, kind in survey.kinds.items()}
    kinds["x"] = replace(kinds["x"], moved=1, is_strong=True)
    result = replace(found.result, survey=replace(survey, kinds=kinds))
    row = []
    for layer, main in enumerate((0.1, 0.6)):
        effects = {"q": Effect(1.5, 1, 2, 8), "x": Effect(main, 0.05, 0.7, 8)}
        row.append(SiteResult(Site(layer, "last"), Passage(effects, {}), "q", effects["q"], True))
    result = replace(result, sites=row)
    cells = [(each.number, each.shade) for each in grid(result)["last"]]
    assert cells == [("150", pytest.approx(0.3)), ("60", pytest.approx(0.6))]
    assert "For the last token, that is q at layer 0; x at layer 1." in which_kinds(result)


def test_the_kind_is_named_for_a_number_at_an_unused_site_too(found):
    effects = {"q": Effect(0.15, 0.1, 0.2, 8)}
    row = [SiteResult(Site(1, "y"), Passage(effects, {}), "q", effects["q"], False)]
    assert leaders(found.result, row) == [("q", 1)]
    assert which_kinds(replace(found.result, sites=row)).endswith("For {y}, that is q.")


def test_a_line_break_in_a_positions_name_is_escaped_once(found):
    assert place(r".\nWho", found.result) == r'".\nWho"'


def test_a_kind_of_edit_names_the_copy_that_follows_it(found):
    kinds = found.result.survey.kinds
    assert changed_by(kinds["a"]) == "{a}, and with it {q} wherever that depends on it"
    assert [changed_by(kinds[name]) for name in ("x", "a<>b")] == ["{x}", kinds["a<>b"].noun]


def test_a_model_is_judged_on_as_few_answers_as_the_guess(found):
    conduct = replace(
        found.result.survey.conduct,
        accuracy=Effect(0.36, 0.3, 0.43, 200),
        in_prompt=Effect(0.67, 0.6, 0.73, 200),
        chance=0.5,
    )
    [claim] = conduct_claims(
        replace(found.result, survey=replace(found.result.survey, conduct=conduct))
    )
    assert claim.text.endswith("only from the prompt, it gets 67%.")


def test_a_stretchs_words_never_run_across_a_gap():
    layers, held = range(10), [4, 6, 7, 8]
    assert label_columns("x" * 30, held, layers) == (range(6, 10), False)
    assert label_columns("x" * 35, held, layers) == (range(4), True)


def test_the_graph_leads_from_where_a_variable_is_to_where_it_is_used(found):
    layers = [joint.layer for joint in found.result.located]
    lanes = _lanes(found.result.program, found.result, layers)
    sources = {
        (lane.position, lane.node.name): {lanes[row].node.name for row in _sources(lanes, lane)}
        for lane in lanes
    }
    assert sources["last", "slot_of_q"] == {"a", "b", "q"} and sources["x", "x"] == set()
    assert sources["last", "at_slot_of_q"] == {"x", "y", "slot_of_q"}


def test_every_file_is_linked_and_the_page_is_rebuilt_alike(found):
    folder = Path(found.folder)
    page = (folder / "report.html").read_text()
    files = {str(file.relative_to(folder)) for file in folder.rglob("[!.]*") if file.is_file()}
    assert set(re.findall(r'<a href="([^#"]+)"', page)) == files - {"report.html"}
    again = map_files(found, found.fits())["report.html"]  # Its figure is blank in a test.
    assert again.partition("<img")[0] == page.partition("<img")[0]


def test_a_deep_model_with_a_long_prompt_and_parts_stays_legible(found, browser, tmp_path):
    [model] = [each for each in found.result.sites if each.site == Site(1, "last")]
    names = [f"{SCRIPT}{n}" for n in range(19)] + ["last"]
    plain = replace(model, formula=None, score=None)
    sites = [replace(plain, site=Site(n, name)) for name in names for n in range(33)]
    parts = [ModelPart("head", 0), ModelPart("head", 1), ModelPart("mlp")]
    result = replace(
        found.result,
        survey=replace(found.result.survey, positions=names),
        sites=sites,
        parts=[replace(model, site=Site(n, "last", part)) for n in range(2) for part in parts],
        program=None,
    )
    with visiting(browser, written(result, tmp_path), 1280) as page:
        fits = "(each) => each.every((e) => e.scrollWidth <= e.clientWidth)"
        assert page.locator("#stored > .scroll, #stored .cell").evaluate_all(fits)
        for name, title in (
            ("head 1.0, last", "Head 1.0,"),
            ("mlp 0, last", "MLP 0,"),
        ):
            cell(page, name).click()
            expect(page.locator(".site:visible h3")).to_contain_text(title)
        page.set_viewport_size({"width": 390, "height": 800})


def test_a_map_with_no_sites_still_has_four_answers(found, browser, tmp_path):
    empty = replace(found.result, sites=[], located=[], together=[], program=None)
    with visiting(browser, written(empty, tmp_path)) as page:
        expect(page.locator(".sides h2")).to_have_text(QUESTIONS)
        expect(page.locator("#rules")).to_contain_text("The map has no program")


def test_the_picture_of_a_curve_keeps_distances_and_the_numbers_order():
    numbers = [10, 2, 7, 1]
    part = TermColumns(Term(("n",), knots=2), "last", [(str(n), "") for n in numbers])
    drawn = scatter(SiteFit([part], np.outer(numbers, [3.0, 4.0, 0.0]), np.zeros(3)))
    assert [dot.lines for dot in drawn.dots] == [["1"], ["2"], ["7"], ["10"]]
    assert [abs(dot.x - drawn.dots[0].x) for dot in drawn.dots] == [0, 36, 216, 324]
    assert drawn.variance == pytest.approx(1)


def test_a_map_a_site_and_a_program_show_themselves_in_a_notebook(found, browser, tmp_path):
    shown = (each._repr_html_() for each in (found, found.site(1, "last"), found.program))
    cells = "".join(f"<article>{html}</article>" for html in shown)
    (tmp_path / "n.html").write_text(f'<meta charset="utf-8"><p class="note">mine</p>{cells}')
    with visiting(browser, (tmp_path / "n.html").as_uri(), 1280) as page:
        whole, site, program = page.locator("article").all()
        expect(whole.locator("h3")).to_have_text(QUESTIONS)
        expect(whole).to_contain_text(f"A map of {found.result.network}")
        expect(whole.locator(".cell")).to_have_count(len(found.sites))
        expect(site).to_contain_text(SCRIPT)
        expect(program.locator("pre")).to_have_text(found.program.listing)
        expect(page.locator("script, a")).to_have_count(0)
        expect(page.get_by_text("mine", exact=True)).to_have_css("font-size", "16px")
        expect(site.locator("dt").first).to_have_css("color", "rgb(0, 99, 156)")
