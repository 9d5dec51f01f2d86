"""The explorer in real Chromium, on a user's grammar and network, and its routes."""

import http.client
import json
import re
from urllib.parse import urlsplit

import planted
import pytest
from browsing import SCRIPT, at_both_widths, serving, visiting
from conftest import CODE, PLANTED, planted_corpus
from playwright.sync_api import expect

import rolerules

ONE_ROLE = "rolerules 1\n# Mine.\nrole a otherwise"


@pytest.fixture(scope="module")
def url(toy_run):
    with serving(toy_run) as address:
        yield address


def figure(page, name):
    return page.locator("#figures div", has_text=name).first.locator("dd")


@at_both_widths
def test_swaps_can_be_undone_reset_and_restored(browser, url, width):
    with visiting(browser, url, width) as page:
        expect(page.locator("#figures")).to_contain_text("Substitution")
        page.locator("#input").fill("red cat on cat")
        for position, word in ((1, SCRIPT), (0, "blå")):
            expect(page.locator("#analysis")).not_to_have_class("stale")
            page.locator(f"#word-{position}").click()
            page.locator("#choices").get_by_text(word).click()
        expect(page.locator("#edit")).to_contain_text(f"f[{SCRIPT}]")
        edited = f"✓ correct cat on {SCRIPT} blå"
        expect(page.locator("#vectors figure").nth(2)).to_contain_text(edited)
        with visiting(browser, page.url, width) as other:
            expect(other.locator("#vectors figure").nth(2)).to_contain_text(edited)
        for button, words in (("Undo", f"red {SCRIPT} on cat"), ("Reset", "red cat on cat")):
            page.get_by_role("button", name=button).click()
            expect(page.locator("#input")).to_have_value(words)
        page.get_by_label("Role scheme").select_option("RTL")
        expect(page.locator("#word-0 small")).to_have_text("3")

        page.locator("#input").fill("red on")
        expect(page.locator("#input-error")).to_contain_text("does not allow 'on' here")
        expect(page.locator("#analysis")).to_have_class("stale")
        assert page.locator("#input-error p").evaluate("e => e.scrollWidth <= e.clientWidth")


def test_an_analogy_needs_no_fourth_term(browser, url):
    with visiting(browser, url) as page:
        expect(page.locator("#analogy-vectors figure")).to_have_count(2)
        terms = page.locator("#analogy input")
        for number, words in enumerate(["red cat", "cat", "=1+1", ""]):
            terms.nth(number).fill(words)
        expect(page.locator("#analogy-vectors figure")).to_have_text(["a − b + c=1+1 red"])
        expect(page.locator("#left-over")).to_contain_text("+ red as")
        terms.nth(3).fill("big =1+1")
        expect(page.locator("#prediction")).to_contain_text("The analogy fails")
        terms.nth(0).fill("on")
        expect(page.locator("#analogy-error")).to_contain_text("term a")
        expect(page.locator("#analogy-result")).to_have_class("stale")


def test_edits_stay_in_their_own_tab_and_can_be_downloaded(browser, url, cli, toy_run, tmp_path):
    with visiting(browser, url) as page, visiting(browser, url) as other:
        expect(page.locator("#figures")).to_contain_text("Roles")
        page.locator("#rules").fill("rolerules 1\nrole a if phrase.positon = 1")
        expect(page.locator("#rules-error")).to_contain_text("Did you mean 'phrase.position'?")
        for panel in ("scores", "analysis", "analogy-result"):
            expect(page.locator(f"#{panel}")).to_have_class("stale")
        page.locator("#rules").fill(ONE_ROLE)
        expect(figure(page, "Roles")).to_have_text("1")
        expect(page.locator("#numbers")).to_have_text("1 2 3")
        other.locator("#rules").fill("rolerules 1\nrole {class} otherwise")
        expect(figure(other, "Roles")).to_have_text("4")

        for name in ("role.rules", "fitted.rules"):
            page.get_by_label("Start from").select_option(name)
        expect(page.locator("#rules")).to_have_value(ONE_ROLE)
        page.locator("#input").fill("red cat")
        expect(page.locator("#tree small")).to_have_text(["a", "a"])
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        download.value.save_as(saved := tmp_path / "mine.rules")
    assert "# Mine." in saved.read_text(encoding="utf-8")
    assert "role a" in cli("explain", saved, "red cat").out
    assert "1 role" in cli("audit", toy_run.path, *CODE, "--rules", saved).out


@at_both_widths
def test_a_factor_of_a_state_for_each_word_can_be_switched_off(browser, both_ways, width):
    with serving(both_ways[0]) as url, visiting(browser, url, width) as page:
        expect(figure(page, "R²")).to_have_text("1.000")
        expect(page.locator("#analogy-section")).to_be_hidden()
        page.locator("#input").fill("big cat on =1+1")
        expect(page.locator("#words tr")).to_have_count(4)
        page.get_by_label("State at").select_option("1")
        expect(page.locator("#word-0 small")).to_contain_text("same")
        page.get_by_label("same(phrase)").uncheck()
        expect(figure(page, "R²")).to_contain_text("0.")
        expect(page.locator("#word-0 small")).not_to_contain_text("same")


@at_both_widths
def test_without_the_network_it_says_what_is_missing(browser, run_copy, width):
    with serving(rolerules.Run(run_copy)) as url, visiting(browser, url, width) as page:
        expect(page.locator("#missing")).to_contain_text("--network")
        expect(page.locator("#vectors canvas")).to_have_count(2)
        expect(page.locator("#vectors .tag")).to_have_count(0)


def test_a_mistake_of_the_network_is_told_from_one_of_the_formula(browser, run_copy):
    def other_task(words):
        return ["other"] if words == unseen else planted.interpret(words)

    known = set(planted_corpus().inputs)
    unseen = next(w for w in planted.language() if len(w) == 7 and tuple(w) not in known)
    run = rolerules.Run(run_copy, network=f"{PLANTED}:network", interpreter=other_task)
    with serving(run) as url, visiting(browser, url) as page:
        expect(page.locator("#outcome")).to_contain_text("agree")
        page.locator("#input").fill(" ".join(unseen))
        said = "The correct output is other. The network itself gets it wrong."
        expect(page.locator("#outcome")).to_contain_text(said)
        expect(page.locator("#vectors figure").nth(1)).to_contain_text("✓ as the network")


def post(url, action, body, **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request(
        "POST", f"/api/{action}", json.dumps(body), {"Content-Type": "application/json", **headers}
    )
    response = connection.getresponse()
    return response.status, json.load(response)


def test_explorer_refuses_other_origins_paths_and_code(url, toy_run):
    assert post(url, "start", {})[0] == 200
    assert post(url, "start", {}, Origin="http://localhost:1")[0] == 403
    assert post(url, "start", {}, Host="other.invalid")[0] == 403
    assert post(url, "start", {}, **{"Content-Type": "text/plain"})[0] == 415
    assert post(url, "analyse", {"input": 7})[0] == 400
    for scheme in (str(toy_run.path / "role.rules"), "planted.py:roles"):
        assert (
            "there is no scheme"
            in post(url, "analyse", {"input": "cat", "scheme": scheme})[1]["error"]
        )


@pytest.mark.parametrize(
    ("lines", "error"),
    [
        ("grammar absent.lark\nrole a otherwise", "line 2: the run fixes the line 'grammar'"),
        ("grammar scan\nrole a otherwise", "line 2: the run fixes the line 'grammar'"),
        ("hosts causal\nrole a otherwise", "line 2: the run fixes the line 'hosts'"),
        ('role a otherwise\n--- grammar ---\nstart: "x"', "line 3: this is not the run's grammar"),
    ],
)
def test_lines_that_cannot_apply_are_refused(url, lines, error):
    body = {"scheme": "edited rules", "rules": f"rolerules 2\n{lines}"}
    assert error in post(url, "score", body)[1]["error"]


def test_scores_are_those_of_the_validation_inputs(url, toy_run):
    study, figures = toy_run.study, post(url, "score", {"scheme": "LTR"})[1]["figures"]
    fit = study.approximator.baselines["LTR"]
    validation, test = (study.scores(fit, split) for split in ("validation", "test"))
    assert figures["R²"] == f"{validation.r2:.3f}" != f"{test.r2:.3f}"
    assert figures["Substitution"] == f"{validation.substitution:.2%}"


def test_the_editor_its_scores_and_its_download_agree(browser, url, tmp_path):
    with visiting(browser, url) as page:
        rules, note = page.locator("#rules"), page.locator("#rules-note")
        rules.fill(typed := "rolerules 2\n# Mine.\nformula slot(phrase) * length")
        expect(note).to_contain_text("Your edits: R² 1.000")
        page.get_by_label("slot(phrase):").uncheck()
        expect(rules).to_have_value(re.compile("formula length\n"))
        expect(note).to_contain_text("Your edits: R² 0.")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        download.value.save_as(tmp_path / "mine.rules")
        assert rolerules.load_rules(tmp_path / "mine.rules").features() == ["length"]
        page.get_by_label("slot(phrase):").check()
        expect(note).to_contain_text("Your edits: R² 1.000")
        expect(rules).to_have_value(typed)
        rules.fill("rolerules 2\nformula lenght")
        expect(page.locator("#rules-error")).to_contain_text("lenght")
        expect(note).to_be_empty()


def test_edited_rules_are_not_remembered(url):
    asked = {"input": "red cat", "scheme": "edited rules"}
    words = post(url, "analyse", {**asked, "rules": ONE_ROLE})[1]["words"]
    assert [word["role"] for word in words] == ["a", "a"]
    assert post(url, "analyse", asked)[1]["error"].startswith("the rules")


def test_only_a_list_of_rules_is_compared_with_role(url):
    for name, is_compared in (("role.rules", True), ("fitted.rules", False)):
        figures = post(url, "score", {"scheme": name})[1]["figures"]
        assert ("Rules" in figures) == ("Exact match with ROLE" in figures) == is_compared
