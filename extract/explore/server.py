"""Serve the page on loopback, to its own origin only."""

import json
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path
from threading import Lock
from typing import Any, Protocol
from zlib import crc32

from pydantic import ValidationError

from ..support.errors import RoleRulesError

_MAX_BODY = 2**20
_PORTS = range(20_000, 30_000)  # Below those that systems give to outgoing connections.
_POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"
_CONTENT_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_ASSETS = {
    "/shared.js": ("explore", "shared.js"),
    "/explore.css": ("explore", "explore.css"),
    "/page.css": ("render", "page.css"),
    "/grid.js": ("maps.report", "grid.js"),
    "/map.css": ("maps.report", "map.css"),
}


class Served(Protocol):
    """A page with its script. Each of the `actions` is a method, which takes a `request`."""

    page: str
    script: str
    folder: Path
    request: type[Any]  # A pydantic model.

    @property
    def actions(self) -> Sequence[str]: ...


def make_server(served: Served, port: int = 0) -> ThreadingHTTPServer:
    """Listen on `port`. With 0, try first a port fixed by the folder's path, so bookmarks work."""

    class Handler(_Handler):
        explorer = served
        busy = Lock()  # A user's network need not be safe to call from two threads.

    if not port:
        usual = _PORTS[crc32(bytes(served.folder.resolve())) % len(_PORTS)]
        with suppress(OSError):
            return ThreadingHTTPServer(("127.0.0.1", usual), Handler)
    try:
        return ThreadingHTTPServer(("127.0.0.1", port), Handler)
    except OSError as error:
        raise RoleRulesError(f"cannot listen on port {port}: {error.strerror}") from None


class _Handler(BaseHTTPRequestHandler):
    """Answers GET with the page's files, and POST /api/ACTION with that method's JSON."""

    explorer: Served
    busy: Lock
    timeout = 30

    def do_GET(self) -> None:
        if not self._admit_origin():
            return
        page = {"/": ("explore", self.explorer.page), "/page.js": ("explore", self.explorer.script)}
        assets = _ASSETS | page
        if self.path not in assets:
            return self._refuse(HTTPStatus.NOT_FOUND, "there is no such page")
        package, name = assets[self.path]
        content = files(f"rolerules.{package}").joinpath(name).read_bytes()
        self._send(HTTPStatus.OK, _CONTENT_TYPES[Path(name).suffix], content)

    def do_POST(self) -> None:
        if not self._admit_origin():
            return
        action = self.path.removeprefix("/api/")
        length = self.headers.get("Content-Length", "")
        if action not in self.explorer.actions:
            return self._refuse(HTTPStatus.NOT_FOUND, "there is no such action")
        # A form on another site cannot send this type without a CORS preflight.
        if self.headers.get_content_type() != "application/json":
            return self._refuse(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "send application/json")
        if not length.isdecimal() or len(length) > 9 or int(length) > _MAX_BODY:
            return self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "send at most a megabyte")
        try:
            request = self.explorer.request.model_validate_json(self.rfile.read(int(length)))
        except ValidationError as error:
            return self._refuse(HTTPStatus.BAD_REQUEST, error.errors()[0]["msg"])
        try:
            with self.busy:
                answer = getattr(self.explorer, action)(request)
        except RoleRulesError as error:
            answer = {"error": str(error)}  # A typing mistake is an answer, not a failed request.
        self._send(HTTPStatus.OK, "application/json", json.dumps(answer).encode())

    def _admit_origin(self) -> bool:
        """Return True for a request from the page's own origin, and refuse any other."""
        # Checking the host too defeats DNS rebinding: a site that points its own name at loopback.
        host = self.headers.get("Host", "")
        is_local = host.rsplit(":", 1)[0] in ("127.0.0.1", "localhost")
        if is_local and self.headers.get("Origin", f"http://{host}") == f"http://{host}":
            return True
        self._refuse(HTTPStatus.FORBIDDEN, "requests from other origins are refused")
        return False

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(status, "application/json", json.dumps({"error": message}).encode())

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", _POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        """Log nothing, since a line for each keystroke would bury the address."""
