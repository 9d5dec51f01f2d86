"""HTML pages from templates, which escape all text."""

import base64
from types import CodeType

from jinja2 import BytecodeCache, ChoiceLoader, Environment, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket

from ..support.wording import counted, percent


class _Compiled(BytecodeCache):
    """Shares compiled templates among environments. Compiling takes longer than rendering."""

    def __init__(self) -> None:
        self._code: dict[tuple[str, str], CodeType | None] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.code = self._code.get((bucket.key, bucket.checksum))

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._code[bucket.key, bucket.checksum] = bucket.code


_COMPILED = _Compiled()


def templates(*packages: str) -> Environment:
    """Load the templates that lie in these packages, and the shared ones that lie here."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(name, ".") for name in (*packages, __package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        bytecode_cache=_COMPILED,
    )
    environment.filters.update(percent=percent, counted=counted)
    return environment


def svg_data_url(svg: bytes) -> str:
    """Return a `data:` URL that holds the image, so that a page needs no other file."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
