"""HTML pages from templates, which escape all text."""

import base64

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from ..support.wording import counted, percent


def templates(*packages: str) -> Environment:
    """Load the templates that lie in these packages, and the shared ones that lie here."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(name, ".") for name in (*packages, __package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, counted=counted)
    return environment


def svg_data_url(svg: bytes) -> str:
    """Return a `data:` URL that holds the image, so that a page needs no other file."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
