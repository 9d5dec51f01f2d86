"""The explorer in real Chromium, on a user's grammar and network, and its routes."""

import http.client
import json
import re
from urllib.parse import urlsplit

import planted
import pytest
from browsing import SCRIPT, failing, holding, serving, settle, visiting
from common import CODE, PLANTED, planted_corpus
from playwright.sync_api import expect

import rolerules

ONE_ROLE = "rolerules 1\n# Mine.\nrole a otherwise"
BROKEN_WORDS = """() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
  while (texts.nextNode()) {
    for (const { 0: word, index } of texts.currentNode.data.matchAll(/\\w+/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, index);
      range.setEnd(texts.currentNode, index + word.length);
      const boxes = [...range.getClientRects()];
      if (boxes.some((box) => box.top > boxes[0].top + boxes[0].height / 2)) broken.push(word);
    }
  }
  return broken;
}"""
# How far the page has scrolled down depends on the fonts, so only the sides count.
HIDDEN_PIXELS = """(caret) => {
  const own = caret.getBoundingClientRect(), box = caret.parentNode.getBoundingClientRect();
  return Math.max(box.left - own.left, own.right - Math.min(box.right, innerWidth));
}"""


@pytest.fixture(scope="module")
def url(toy_run):
    with serving(toy_run) as address:
        yield address


def figure(page, name):
    return page.locator("#figures div", has_text=name).first.locator("dd")


def press(page, name):
    page.get_by_role("button", name=name).click()


def expect_dimmed(page, *panels):
    for panel in panels:
        expect(page.locator(f"#{panel}")).to_have_attribute("inert", "")


def test_quick_swaps_all_count_and_can_be_undone_and_reset(browser, url):
    with visiting(browser, url, 1280) as page:
        settle(page)
        page.locator("#input").fill("red cat on cat")
        settle(page)
        with holding(page, "analyse"):
            for position, word in ((1, SCRIPT), (0, "blå")):
                page.locator(f"#word-{position}").click()
                page.locator("#choices").get_by_text(word).click()
            page.locator("#word-3").click()
        expect(page.locator("#edit")).to_contain_text(f"f[{SCRIPT}]")
        expect(page.locator("#vectors figure").nth(2)).to_contain_text(
            f"✓ correct cat on {SCRIPT} blå"
        )
        expect(page.locator("#surgery-outcome")).to_contain_text("Surgery worked")
        expect(page.locator("#choices")).to_contain_text("Swap cat for")
        for button, words in (("Undo", f"red {SCRIPT} on cat"), ("Reset", "red cat on cat")):
            press(page, button)
            expect(page.locator("#input")).to_have_value(words)
        page.locator("#scheme").select_option("RTL")
        expect(page.locator("#word-0 small")).to_have_text("3")
        expect(page.locator("#about")).to_contain_text("from the right")
        expect(page.locator("#rules")).to_be_hidden()


def test_a_phone_shows_whole_words_and_the_caret_and_ignores_dimmed_words(browser, url):
    with visiting(browser, url) as page:
        settle(page)
        page.locator("#input").fill("big red cat under 007 blå cat")
        page.locator("#rules").fill("rolerules 2\nrole somewhere_or_other_in_the_input otherwise")
        settle(page)
        assert page.evaluate(BROKEN_WORDS) == []
        page.locator("#word-0").click()
        # In any font the caret is a screen from the start, and in the second case from the end.
        start = f"big red {SCRIPT} on big red {SCRIPT}"
        for mistake, rest in (("on", ""), ("under", f" {start}")):
            page.locator("#input").fill(wrong := f"{start} {mistake}{rest}")
            expect(page.locator("#input-error")).to_contain_text(f"not allow '{mistake}' here")
            assert page.locator("#input-error pre b").evaluate(HIDDEN_PIXELS) <= 1
        expect_dimmed(page, "picker", "analysis")
        page.locator("#word-1").click(force=True)
        expect(page.locator("#choices")).to_be_empty()
        expect(page.locator("#input")).to_have_value(wrong)


def test_edits_of_the_rules_are_undone_and_redone_step_by_step(browser, url):
    with visiting(browser, url) as page:
        settle(page)
        rules = page.locator("#rules")
        texts = [rules.input_value()]
        rules.press("Control+End")
        # A pause ends the first step, and a move to another line the second.
        for time, move, keys in (
            (0, "End", "# a"),
            (9000, "End", "bc"),
            (9000, "Control+Home", "  "),
        ):
            page.evaluate(f"Date.now = () => {time}")
            rules.press(move)
            rules.press_sequentially(keys)
            texts.append(rules.input_value())
        for text in texts[2::-1]:
            press(page, "Undo")
            expect(rules).to_have_value(text)
        expect(page.locator("#undo")).to_be_disabled()
        for keys, step in (("Control+Shift+Z", 1), ("Control+y", 2), ("Control+z", 1)):
            rules.press(keys)
            expect(rules).to_have_value(texts[step])
        press(page, "Discard")
        expect(rules).to_have_value(texts[0])
        expect(page.locator("#redo")).to_be_disabled()


def test_only_the_users_own_fourth_term_makes_an_analogy_fail(browser, url):
    with visiting(browser, url) as page:
        terms, said = page.locator("#analogy input"), page.locator("#prediction")
        expect(said).to_contain_text("The analogy holds")
        for number, words in enumerate(["red cat", "cat", "=1+1"]):
            terms.nth(number).fill(words)
        expect(said).to_contain_text("The analogy holds for d = “red =1+1”")
        terms.nth(1).fill("big cat")
        expect(page.locator("#analogy-vectors figure")).to_have_count(1)
        expect(page.locator("#left-over")).to_contain_text("− big as")
        terms.nth(3).fill("big cat on cat")
        expect(said).to_contain_text("The analogy fails for d = “big cat on cat”")
        terms.nth(0).fill("on")
        expect(page.locator("#analogy-error")).to_contain_text("term a")
        expect_dimmed(page, "analogy-result")


def test_a_request_that_failed_can_be_repeated(browser, url):
    with visiting(browser, url) as page:
        for button in ("Decode", "Try again"):
            settle(page)
            with failing(page):
                page.locator("#scheme").select_option("LTR" if button == "Decode" else "RTL")
                for panel in ("scores", "input", "analogy"):
                    expect(page.locator(f"#{panel}-error")).to_contain_text("did not answer")
            page.get_by_role("button", name=button).first.click()
        settle(page)
        assert set(page.locator(".error").all_text_contents()) == {""}


def test_edits_stay_in_their_own_tab_and_can_be_downloaded(browser, url, cli, toy_run, tmp_path):
    with visiting(browser, url) as page, visiting(browser, url) as other:
        settle(page)
        settle(other)
        page.locator("#rules").fill("rolerules 1\nrole a if phrase.positon = 1")
        other.locator("#rules").fill("rolerules 1\nrole {class} otherwise")
        expect(page.locator("#rules-error")).to_contain_text("Did you mean 'phrase.position'?")
        expect_dimmed(page, "figures", "factors", "analysis", "analogy-result")
        page.locator("#rules").fill(ONE_ROLE)
        expect(figure(page, "Roles")).to_have_text(re.compile("^1was"))
        expect(figure(other, "Roles")).to_have_text(re.compile("^4(was|$)"))

        for name in ("role.rules", "fitted.rules"):
            page.locator("#scheme").select_option(name)
            assert (page.locator("#rules").input_value() == ONE_ROLE) == (name == "fitted.rules")
        expect(page.locator("#numbers")).to_have_text("1 2 3")
        page.get_by_role("link", name="Line 3").first.click()
        chosen = page.locator("#rules").evaluate(
            "e => e.value.slice(e.selectionStart, e.selectionEnd)"
        )
        assert chosen == "role a otherwise"
        with page.expect_download() as download:
            press(page, "Download")
        download.value.save_as(saved := tmp_path / "mine.rules")
    assert "# Mine." in saved.read_text(encoding="utf-8")
    assert "role a" in cli("explain", saved, "red cat").out
    assert "1 role" in cli("audit", toy_run.path, *CODE, "--rules", saved).out


def test_a_factor_of_a_state_for_each_word_can_be_switched_off(browser, both_ways):
    with serving(both_ways[0]) as url, visiting(browser, url) as page:
        expect(figure(page, "R²")).to_have_text("1.000")
        expect(page.locator("#analogy-section")).to_be_hidden()
        page.locator("#input").fill("big cat on =1+1")
        expect(page.locator("#words tr")).to_have_count(4)
        page.get_by_label("State at").select_option("1")
        expect(page.locator("#word-0 small")).to_contain_text("same")
        page.get_by_label("same(phrase)").uncheck()
        expect(figure(page, "R²")).to_contain_text("was 1.000")
        expect(page.locator("#word-0 small")).not_to_contain_text("same")


def test_a_kept_address_works_after_a_restart_even_without_the_network(browser, run_copy):
    with serving(rolerules.Run(run_copy)) as url, visiting(browser, url) as page:
        expect(page.locator("#missing")).to_contain_text("--network")
        expect(page.locator("#outcome")).to_contain_text("cannot be tested")
        expect(page.get_by_role("button", name="Decode")).to_have_count(0)
        expect(page.locator("#vectors canvas")).to_have_count(2)
        expect(page.locator("#vectors .tag")).to_have_count(0)
        page.locator("#rules").fill("rolerules 2\nformula class * length")
        page.get_by_label("length:").uncheck()
        page.locator("#word-0").click()
        page.locator("#choices button").first.click()
        settle(page)
        expect(page.locator("#rules-note")).not_to_contain_text("Substitution")
        kept, shown = page.url, page.locator("main").inner_text()
    with serving(rolerules.Run(run_copy)), visiting(browser, kept) as page:
        settle(page)
        assert page.locator("main").inner_text() == shown
        expect(page.locator("#rules")).to_have_value(re.compile("\nformula class$"))
        page.locator("#rules").fill("rolerules 2\nformula clas")
        page.reload()
        expect(page.locator("#rules-error")).to_contain_text("clas")
        expect(page.locator("#figures")).to_be_empty()
        page.goto(kept[:-9])
        expect(page.locator("#address-error")).to_contain_text("incomplete")


def test_a_mistake_of_the_network_is_told_from_one_of_the_formula(browser, run_copy):
    def other_task(words):
        return ["other"] if words == unseen else planted.interpret(words)

    known = set(planted_corpus().inputs)
    unseen = next(w for w in planted.language() if len(w) == 7 and tuple(w) not in known)
    run = rolerules.Run(run_copy, network=f"{PLANTED}:network", interpreter=other_task)
    with serving(run) as url, visiting(browser, url) as page:
        expect(page.locator("#outcome")).to_have_text(
            "Substitution worked: it gives the correct output."
        )
        page.locator("#input").fill(" ".join(unseen))
        expect(page.locator("#outcome")).to_have_text(
            "Substitution gives the same wrong output as the network. "
            "The correct output is other. The network itself gets this input wrong."
        )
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
    body = {"rules": f"rolerules 2\n{lines}"}
    assert error in post(url, "score", body)[1]["error"]


def test_scores_are_those_of_the_validation_inputs(url, toy_run):
    study, figures = toy_run.study, post(url, "score", {"scheme": "LTR"})[1]["figures"]
    fit = study.scheme_fitter.baselines["LTR"]
    validation, test = (study.scores(fit, split) for split in ("validation", "test"))
    assert figures["R²"] == f"{validation.r2:.3f}" != f"{test.r2:.3f}"
    assert figures["Substitution"] == f"{validation.substitution:.2%}"


def test_the_editor_its_scores_and_its_download_agree(browser, url, tmp_path):
    with visiting(browser, url) as page:
        rules, note = page.locator("#rules"), page.locator("#rules-note")
        settle(page)
        rules.fill(typed := "rolerules 2\n# Mine.\nformula slot(phrase) * length")
        expect(note).to_contain_text("Your edits: R² 1.000")
        page.get_by_label("slot(phrase):").uncheck()
        expect(rules).to_have_value(re.compile("# Mine.*\nformula length$", re.S))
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


def test_what_was_typed_outlasts_switches_edits_undo_and_reload(browser, url):
    typed = "rolerules 2\nfactor length  # Few.\n  short: 1, 2\nformula length * class  # Both."
    with visiting(browser, url) as page:
        rules, length = page.locator("#rules"), page.get_by_label("length:")
        settle(page)
        rules.fill(typed)
        length.uncheck()
        expect(rules).to_have_value(re.compile("\nformula class  # Both.$"))
        rules.press("Control+End")
        page.keyboard.insert_text(" Or one.")
        page.reload()
        length.check()
        expect(rules).to_have_value(f"{typed} Or one.")
        press(page, "Undo")
        expect(length).not_to_be_checked()

        # A mistake in lines that are switched off shows when they come back, and can be mended.
        rules.fill(rules.input_value().replace("1, 2", "1, two"))
        length.check()
        expect(page.locator("#rules-error")).to_contain_text("line 3: length is a whole number")
        rules.fill(rules.input_value().replace("1, two", "1, 2"))
        expect(length).not_to_be_checked()


def test_edited_rules_are_cited_by_their_lines_and_not_remembered(url):
    rules = """rolerules 2
factor length
  formula: 2
# role
when class = COLOUR
  role a if position = 1
  role b if position = 1
role c if position = 1
formula length"""
    before = post(url, "analyse", {"input": "red cat"})
    words = post(url, "analyse", {"input": "red cat", "rules": rules})[1]["words"]
    assert [(word["line"], "rule" in word["why"]) for word in words] == [(6, False), (9, False)]
    assert post(url, "score", {"rules": rules})[1]["idle"].startswith("Line 7 comes too late")
    assert post(url, "analyse", {"input": "red cat"}) == before


def test_only_a_list_of_rules_is_compared_with_role(url):
    for name, is_compared in (("role.rules", True), ("fitted.rules", False)):
        figures = post(url, "score", {"scheme": name})[1]["figures"]
        assert ("Rules" in figures) == ("Exact match with ROLE" in figures) == is_compared
