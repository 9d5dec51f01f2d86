"""The report and the explorer, in real Chromium, on a run whose words look like markup."""

import csv
import http.client
import io
import json
import os
import shutil
import threading
from contextlib import contextmanager
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect, sync_playwright

import rolerules
from rolerules.explore.explorer import Explorer, Request
from rolerules.explore.server import make_server
from rolerules.report.tables import Table

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def browser():
    path = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    )
    if not path:
        pytest.skip("Chromium is not on PATH; set CHROMIUM to its location")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@contextmanager
def visiting(browser, url):
    page = browser.new_page(viewport={"width": 390, "height": 800})
    faults = []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append("a dialog"), dialog.dismiss()))
    page.on("request", lambda r: r.url.startswith((url, "data:")) or faults.append(r.url))
    page.goto(url)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not faults
    page.close()


@pytest.fixture(scope="module")
def port(toy_run):
    with make_server(toy_run) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert server.server_address[0] == "127.0.0.1"
        yield server.server_port
        server.shutdown()


def test_report(browser, cli, run_copy):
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


def test_explorer(browser, port):
    with visiting(browser, f"http://127.0.0.1:{port}/") as page:
        expect(page.locator("#figures")).to_contain_text("Substitution")
        expect(page.locator("#analogy-vectors figure")).to_have_count(2)
        page.locator("#input").fill("red cat on cat")
        expect(page.locator("#words tr")).to_have_count(4)
        page.locator("#word-1").click()
        page.locator("#choices").get_by_text(SCRIPT).click()
        expect(page.locator("#edit")).to_contain_text(f"f[{SCRIPT}]")
        expect(page.locator("#vectors figure").nth(2)).to_contain_text(
            f"✓ correct cat on {SCRIPT} red"
        )
        page.get_by_label("Role scheme").select_option("RTL")
        expect(page.locator("#word-0 small")).to_have_text("3")

        page.locator("#input").fill("red on")
        expect(page.locator("#input-error")).to_contain_text("does not allow 'on' here")
        page.locator("#rules").fill("rolerules 1\nrole a if wrod = 1")
        expect(page.locator("#rules-error")).to_contain_text("line 2: there is no feature 'wrod'")
        page.locator("#rules").fill("rolerules 1\nrole a otherwise")
        expect(page.locator("#figures dd").first).to_have_text("1")
        expect(page.get_by_label("Role scheme")).to_have_value("edited rules")


def post(port, action, body, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(
        "POST", f"/api/{action}", json.dumps(body), {"Content-Type": "application/json", **headers}
    )
    response = connection.getresponse()
    return response.status, json.load(response)


def test_explorer_refuses_other_origins_paths_and_code(port, toy_run):
    assert post(port, "start", {})[0] == 200
    assert post(port, "start", {}, Origin="http://localhost:1")[0] == 403
    assert post(port, "start", {}, Host="other.invalid")[0] == 403
    assert post(port, "start", {}, **{"Content-Type": "text/plain"})[0] == 415
    assert post(port, "analyse", {"input": 7})[0] == 400
    for scheme in (str(toy_run.path / "role.rules"), "planted.py:roles"):
        assert (
            "there is no scheme"
            in post(port, "analyse", {"input": "cat", "scheme": scheme})[1]["error"]
        )
    assert (
        "figures"
        in post(port, "rules", {"rules": "rolerules 1\ngrammar absent.lark\nrole a otherwise"})[1]
    )


def test_explorer_without_the_network_says_what_is_missing(run_copy):
    explorer = Explorer(rolerules.Run(run_copy))
    state = explorer.start(Request())
    assert "--network" in state["missing"]
    real, closed = explorer.analyse(Request(input=state["input"]))["vectors"]
    assert real["output"] is None and real["values"] == pytest.approx(closed["values"], abs=0.1)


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
