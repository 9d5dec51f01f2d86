"""The report in real Chromium, on runs whose words look like markup, and the terminal's screen."""

import csv
import io
import json
import shlex
import shutil
from contextlib import chdir
from typing import get_args
from xml.etree import ElementTree

import planted
import pytest
from browsing import SCRIPT, at_both_widths, visiting
from conftest import ROOT, planted_corpus
from playwright.sync_api import expect

import rolerules
from rolerules.causal.results import Verdict
from rolerules.report.html import html_report
from rolerules.report.tables import Table
from rolerules.report.terminal import finding_text, run_text

OPEN_ALL = "document.querySelectorAll('details').forEach((part) => (part.open = true))"
CUT_OFF = """[...document.querySelectorAll('figure.table .scroll')]
    .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.ariaLabel)"""


def report_of(run):
    return (run.path / "report.html").as_uri()


@pytest.fixture(scope="module")
def without_decoder(toy, tmp_path_factory):
    corpus = planted_corpus(300)
    return rolerules.run(
        train=corpus,
        train_encodings=planted.Planted().encode(corpus.inputs),
        grammar=toy,
        no_role=True,
        max_fitted_rules=2,
        out=tmp_path_factory.mktemp("fits"),
    )


@at_both_widths
@pytest.mark.parametrize("kind", ["toy_run", "without_decoder", "both_ways"])
@pytest.mark.usefixtures("toy_run")  # Made on request, it would have blank figures.
def test_each_kind_of_run_can_be_read(browser, request, kind, width):
    run = request.getfixturevalue(kind)
    run = run[0] if kind == "both_ways" else run
    with visiting(browser, report_of(run), width) as page:
        expect(page.locator("#finding")).to_have_text(run.summary.fitted_rules.finding)
        expect(page.locator("#verdict")).to_contain_text("not unique")
        verdict = page.get_by_text(f"Verdict: {run.summary.audit.verdict}").locator("visible=true")
        expect(verdict.first).to_be_in_viewport()
        if width == 1280:
            expect(page.locator("#coloured")).to_be_in_viewport()
        expect(page.locator("#chart mark").first).to_be_visible()
        expect(page.locator(".hosts")).to_have_count(2 * (kind == "both_ways"))
        page.evaluate(OPEN_ALL)
        assert page.evaluate(CUT_OFF) == []
        assert page.locator("figure:not(:has(figcaption))").count() == 0
        for row in page.locator("#surgery > .table tbody tr").all()[:3]:
            name, score = (row.locator(cell).bounding_box() for cell in (".name", ".main"))
            assert abs(name["y"] - score["y"]) < 10 and score["x"] + score["width"] <= width


@at_both_widths
def test_each_verdict_is_shown_with_its_reasons(browser, toy_run, tmp_path, width):
    figures = {path.name: b"<svg/>" for path in (toy_run.path / "figures").iterdir()}
    colours = set()
    for number, verdict in enumerate(get_args(Verdict)):
        audit = toy_run.summary.audit.model_copy(update={"verdict": verdict, "reasons": [SCRIPT]})
        summary, path = (
            toy_run.summary.model_copy(update={"audit": audit}),
            tmp_path / f"{number}.html",
        )
        path.write_text(html_report(summary, figures, toy_run.path), encoding="utf-8")
        with visiting(browser, path.as_uri(), width) as page:
            expect(page.locator(".verdict")).to_contain_text(f"Verdict: {verdict}. {SCRIPT}")
            colours.add(
                page.locator(".verdict").evaluate("e => getComputedStyle(e).borderLeftColor")
            )
    assert len(colours) == 4


def test_print_shows_the_legend_and_each_rules_evidence(browser, toy_run):
    with visiting(browser, report_of(toy_run), 800) as page:
        expect(page.locator(".rules .detail").last).to_be_hidden()
        page.emulate_media(media="print")
        expect(page.locator(".legend")).to_be_visible()
        assert page.evaluate(
            "[...document.querySelectorAll('.detail')].every((part) => part.checkVisibility())"
        )


def test_rules_open_and_counterexamples_can_be_searched(browser, cli, run_copy):
    cases = [
        {"split": "test", "input": text, "expected": ["1", "2"], "got": ["1", "<b>"]}
        for text in (f"red {SCRIPT}", "big cat")
    ]
    (run_copy / "mismatches.jsonl").write_text("\n".join(map(json.dumps, cases)))
    cli("report", run_copy)
    with visiting(browser, (run_copy / "report.html").as_uri()) as page:
        expect(page.locator(".verdict")).to_contain_text("supported")
        page.locator(".rules summary").first.focus()
        page.keyboard.press("Enter")
        expect(page.locator(".rules .detail mark").first).to_be_visible()
        expect(page.locator(".rules .detail").first).to_contain_text("Swaps of its words succeed")
        page.get_by_label("Search").fill("alert")
        expect(page.locator("#counterexamples > li:visible")).to_have_count(1)
        expect(page.locator("#counterexamples > li:visible")).to_contain_text(SCRIPT)
        assert page.locator("script").count() == page.locator("math").count() == 1
        assert (
            page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
        )


def test_a_failure_replays_wherever_the_folder_is(browser, cli, tmp_path):
    with chdir(shutil.copytree(ROOT / "reports/scan", tmp_path / "sent to me")):
        with visiting(browser, (tmp_path / "sent to me/report.html").as_uri()) as page:
            page.locator(".rules summary").first.click()
            case = page.locator(".rules .failure").first
            expect(case).to_contain_text("A case that fails")
            got, command = case.locator("q").last.inner_text(), case.locator("code").inner_text()
        assert f"{got}  (WRONG)" in cli(*shlex.split(command)[1:]).out


def test_the_terminal_gets_one_screen(toy_run, both_ways):
    for run in (toy_run, both_ways[0], rolerules.Run(ROOT / "reports/scan")):
        opening = finding_text(run.summary.data, run.summary.fitted_rules)
        screen = f"{opening}\n\n{run_text(run.summary, run.path)}"
        assert screen.count("\n") < 50 < run_text(run.summary, run.path, full=True).count("\n")
        assert "Verdict: supported" in screen and "report.html" in screen


def test_words_stay_text_in_tables_and_plots(toy_run):
    table = Table(
        "t",
        "t",
        {"Word": "text", "Change": "real"},
        [["=1+1", -0.5], [r"$\alpha_1$ 50% <b>|", None]],
    )
    assert list(csv.reader(io.StringIO(table.csv())))[1] == ["'=1+1", "-0.5"]
    assert (
        r"\$\textbackslash{}alpha\_1\$ 50\% \textless{}b\textgreater{}\textbar{}" in table.latex()
    )
    assert r"\$\\alpha\_1\$ 50% \<b\>\|" in table.markdown()
    labels = {node.text for node in ElementTree.parse(toy_run.path / "figures/role_map.svg").iter()}
    assert {r"$\alpha_1$", SCRIPT} <= labels
    assert (toy_run.path / "figures/surgery.pdf").read_bytes().startswith(b"%PDF")
