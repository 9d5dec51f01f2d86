"""The report in real Chromium, on runs whose words look like markup, and the terminal's screen."""

import csv
import html
import io
import json
import re
import shlex
import shutil
from contextlib import chdir
from typing import get_args
from xml.etree import ElementTree

import numpy as np
import planted
import pytest
from browsing import SCRIPT, at_both_widths, visiting
from common import ROOT, planted_corpus
from playwright.sync_api import expect

import rolerules
from rolerules.render.tables import Table
from rolerules.runs.causal.results import Verdict
from rolerules.runs.fit.role_map import RoleMap
from rolerules.runs.report.formula_tables import lost_without
from rolerules.runs.report.glossary import verdict_means
from rolerules.runs.report.html import html_report
from rolerules.runs.report.markdown import markdown_report
from rolerules.runs.report.terminal import finding_text, run_text
from rolerules.support.wording import marked

SCALES = "[...document.images].map((i) => i.getBoundingClientRect().width / i.naturalWidth)"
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
        fitted = run.summary.fitted_rules
        expect(page.locator("#finding")).to_have_text(" ".join(fitted.lead))
        expect(page.locator("#surgery")).to_contain_text("not unique")
        shown = [" ".join(fitted.example.words), *filter(None, [fitted.example.output])]
        expect(page.locator("#example dd")).to_have_text(shown)
        assert len(shown) == (2 if run.summary.data.can_decode else 1)
        parts = ("#example", "#coloured", "#finding", "#reasons")
        tops = [page.locator(part).bounding_box()["y"] for part in parts]
        assert tops == sorted(tops)
        expect(page.locator(".hosts")).to_have_count(2 if kind == "both_ways" else 0)
        page.get_by_role("button", name="Unfold everything").click()
        expect(page.locator("#chart mark").first).to_be_visible()
        assert min(page.evaluate(SCALES)) > 0.9 and not re.search(
            r"-0\.0+\b", page.inner_text("main")
        )
        expect(page.locator("#roles, #fit").get_by_text("first line that fits")).to_have_count(0)
        assert page.evaluate(CUT_OFF) == []
        assert page.locator("figure:not(:has(figcaption))").count() == 1  # The opening table.
        for row in page.locator("#controls > .table tbody tr").all()[:3]:
            name, score = (row.locator(cell).bounding_box() for cell in (".name", ".main"))
            assert abs(name["y"] - score["y"]) < 10 and score["x"] + score["width"] <= width


@at_both_widths
def test_each_verdict_is_shown_with_its_reasons(browser, toy_run, tmp_path, width):
    figures = {path.name: b"<svg/>" for path in (toy_run.path / "figures").iterdir()}
    colours = set()
    for number, verdict in enumerate(get_args(Verdict)):
        audit = toy_run.summary.audit.model_copy(update={"verdict": verdict, "reasons": [SCRIPT]})
        summary = toy_run.summary.model_copy(update={"audit": audit})
        path = tmp_path / f"{number}.html"
        path.write_text(html_report(summary, figures, toy_run.path), encoding="utf-8")
        with visiting(browser, path.as_uri(), width) as page:
            expect(page.locator("#reasons")).to_contain_text(
                f"Verdict: {verdict}. {verdict_means(summary.formula_account)} {SCRIPT}"
            )
            colours.add(
                page.locator("#reasons").evaluate("e => getComputedStyle(e).borderLeftColor")
            )
    assert len(colours) == 4


def test_the_report_tells_the_networks_mistakes_from_the_formulas(toy_run):
    summary = toy_run.summary.model_copy(deep=True)
    summary.fitted_rules.example.correct = "other"
    unedited, like_network, unlike_network = summary.example.steps[:3]
    assert like_network.own == like_network.output
    unedited.expected = like_network.expected = unlike_network.output = "other"
    figures = {path.name: b"<svg/>" for path in (toy_run.path / "figures").iterdir()}
    page = html.unescape(html_report(summary, figures, toy_run.path))
    own = "the network's own mistake"
    assert re.findall("✗ ([^<]*)", page) == [own, own, own, "wrong"]
    assert re.findall(rf"\(({own}|WRONG)\)", markdown_report(summary)) == [own, own, "WRONG"]


def test_the_default_report_prints_on_a_few_pages_with_the_rules(browser):
    with visiting(browser, (ROOT / "reports/scan/report.html").as_uri(), 800) as page:
        page.emulate_media(media="print")
        expect(page.locator(".legend")).to_be_visible()
        expect(page.locator("#rules .rules summary:visible")).to_have_count(43)
        margin = dict.fromkeys(("top", "bottom", "left", "right"), "15mm")
        pages = len(re.findall(rb"/Type /Page\b", page.pdf(format="A4", margin=margin)))
        assert 3 <= pages <= 8  # It takes 5 or 6, by the machine's fonts.


def test_rules_open_and_counterexamples_can_be_searched(browser, cli, run_copy):
    cases = [
        {"split": "test", "input": text, "expected": ["1", "2"], "got": ["1", "<b>"]}
        for text in (f"red {SCRIPT}", "big cat")
    ]
    (run_copy / "mismatches.jsonl").write_text("\n".join(map(json.dumps, cases)))
    cli("report", run_copy)
    with visiting(browser, (run_copy / "report.html").as_uri()) as page:
        expect(page.locator("#core_reasons")).to_contain_text("supported")
        page.locator("#coverage > summary").click()
        page.locator("#rules summary").first.focus()
        page.keyboard.press("Enter")
        expect(page.locator("#rules summary mark").first).to_be_visible()
        expect(page.locator("#rules .detail").first).to_contain_text("Swaps of its words succeed")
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
            page.locator("#evidence").get_by_text("The shortest failing cases").click()
            case = page.locator("#evidence .failure").first
            expected, got = case.locator("dd").all()
            expect(expected.locator("mark").first).to_be_visible()
            expect(got.locator("mark").first).to_be_visible()
            got = " ".join(got.inner_text().replace("‸", "").split())
            command = case.locator("code").inner_text()
        assert f"{got}  (WRONG)" in cli(*shlex.split(command)[1:]).out
        effects = rolerules.Run(".").summary.core_rules.effects
        case = next(effect.failure_without for effect in effects if effect.failure_without)
        assert f"{case.got}  (WRONG)" in cli(*shlex.split(case.command)[1:]).out
        assert "no rule" in cli("surgery", ".", "walk", "--to=run", "--without=3", status=2).err


def test_the_first_screen_has_the_chain_from_roles_rules_to_surgery(browser):
    with visiting(browser, (ROOT / "reports/scan/report.html").as_uri(), 1280) as page:
        expect(page.locator("#induction")).to_contain_text("43 rules")
        expect(page.locator("#verdict tbody")).to_contain_text("core.rules")
        for part in ("#core", "#core-equation", "#verdict table"):
            box = page.locator(part).bounding_box()
            assert box["y"] + box["height"] < 900


def test_outputs_are_marked_where_they_differ():
    assert marked("a b c d", "a x c") == "a «b» c «d»"
    assert marked("a x c", "a b c d") == "a «x» c «‸»"


def test_a_figure_has_the_commonest_labels_and_their_own_values():
    counts = np.arange(1, 48 * 30 + 1).reshape(48, 30)
    whole = RoleMap(
        roles=[str(n) for n in range(48)],
        fillers=[str(n) for n in range(30)],
        counts=counts.tolist(),
        similarity=np.subtract.outer(range(48), range(48)).tolist(),
        totals=counts.sum(axis=0).tolist(),
    )
    drawn = whole.commonest()
    assert drawn.roles == whole.roles[-14:] and drawn.fillers == whole.fillers[-14:]
    assert np.array_equal(drawn.shares, whole.shares[-14:, -14:]) and drawn.similarity[0][13] == -13


def test_the_terminal_is_brief_and_in_order(toy_run, both_ways):
    for run in (toy_run, both_ways[0], rolerules.Run(ROOT / "reports/scan")):
        opening = finding_text(run.summary.data, run.summary.fitted_rules)
        screen = f"{opening}\n\n{run_text(run.summary, run.path)}"
        assert opening.count("\n") < 25 and screen.count("\n") < (95 if run.summary.role else 50)
        assert len(screen) < len(run_text(run.summary, run.path, full=True))
        parts = ["Input ", "Output ", "Roles ", "binds each", "Verdict: supported", "report.html"]
        if run.summary.core_rules:
            parts[4:4] = ["(exact match)", "(rule 1)", "e(S) = W", "Surgery, "]
        assert sorted(parts, key=" ".join(screen.split()).index) == parts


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


def test_only_losses_that_were_measured_are_said(toy_run):
    effect = toy_run.summary.audit.by_rule[0]
    unmeasured = {"substitution_loss": None, "surgery_loss": None, "r2_loss": 1e-9}
    assert lost_without(effect.model_copy(update=unmeasured)).endswith("changes R² by +0.000.")
