"""Visit a page in real Chromium, at the width of a phone and of a laptop."""

import threading
from contextlib import contextmanager

import pytest

from rolerules.explore.explorer import Explorer
from rolerules.explore.server import make_server

SCRIPT = "<script>alert(1)</script>"
at_both_widths = pytest.mark.parametrize("width", [390, 1280])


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
def serving(opened):
    with make_server(opened if hasattr(opened, "actions") else Explorer(opened)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        assert server.server_address[0] == "127.0.0.1"
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()
