"""Visit a page in real Chromium, at the width of a phone and of a laptop."""

import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from rolerules.explore.explorer import Explorer
from rolerules.explore.server import make_server

expect.set_options(timeout=30_000)  # Only a failure waits so long, and a busy machine is none.

SCRIPT = "<script>alert(1)</script>"
at_both_widths = pytest.mark.parametrize("width", [390, 1280])
_HOLD = """action => {
  const usual = fetch, held = new Promise((resolve) => (window.release = resolve));
  window.fetch = async (url, body) => (url.endsWith(action) && (await held), usual(url, body));
}"""


@contextmanager
def visiting(browser, url, width=390):
    """The page must raise no error, fetch nothing from elsewhere, and fit its width."""
    page = browser.new_page()
    page.set_viewport_size({"width": width, "height": 800})
    faults, own = [], (url.partition("#")[0], "data:", "blob:")
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append("a dialog"), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    page.goto(url)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not faults
    page.close()


@contextmanager
def holding(page, action):
    """The server's answers to this action arrive only after the block, as if it were slow."""
    page.evaluate(_HOLD, action)
    yield
    page.evaluate("release()")


@contextmanager
def failing(page):
    """No answer can be read, as when the server has stopped."""
    page.route("**/api/*", lambda route: route.fulfill(body=""))
    yield
    page.unroute("**/api/*")


def settle(page):
    """Wait until every panel is up to date."""
    expect(page.locator("#about")).not_to_be_empty()
    expect(page.locator("[inert]")).to_have_count(0)


@contextmanager
def serving(opened):
    with make_server(opened if hasattr(opened, "actions") else Explorer(opened)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        assert server.server_address[0] == "127.0.0.1"
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()
