"""`vectors.safetensors`: the fitted vectors of each site."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ...support.arrays import Floats
from ...support.errors import RoleRulesError
from .. import results
from ..fitting.bilinear import Product
from ..fitting.fit import SiteFit, TermColumns
from ..fitting.search import Chosen
from ..sites import HEAD, STREAM, Site

VECTORS = "vectors.safetensors"


def packed(record: Any, arrays: Mapping[str, Floats]) -> bytes:
    """Put some arrays, and a record that JSON can hold, into one safetensors file."""
    contiguous = {name: array.copy(order="C") for name, array in arrays.items()}
    return save(contiguous, {"record": json.dumps(record)})


def unpacked(path: Path) -> tuple[Any, dict[str, Floats]]:
    try:
        with safe_open(path, "numpy") as file:
            names = file.keys()
            return json.loads(file.metadata()["record"]), {n: file.get_tensor(n) for n in names}
    except (SafetensorError, OSError, ValueError, TypeError, KeyError) as error:
        raise RoleRulesError(f"cannot read {path}: {error}") from None


def array_name(site: Site) -> str:
    """Name the array that has a site's weights, a row for each column, and then its bias."""
    return f"{site.number if site.part.kind in (STREAM.kind, HEAD) else site.name}/{site.position}"


def product_names(site: Site, term: int) -> list[str]:
    """Name the arrays f, r and w of one of a site's terms."""
    return [f"{term}{name}/{array_name(site)}" for name in "frw"]


def vectors_bytes(formulas: Mapping[Site, Chosen]) -> bytes:
    columns = {}
    arrays = {}
    for site, chosen in formulas.items():
        columns[array_name(site)] = [part.columns for part in chosen.fit.parts]
        arrays[array_name(site)] = np.vstack([chosen.fit.weights, chosen.fit.bias])
        for term, product in enumerate(chosen.products):
            arrays.update(zip(product_names(site, term), product, strict=True))
    return packed({"format": 1, "columns": columns}, arrays)


def read_vectors(
    stored: tuple[Any, Mapping[str, Floats]], site: Site, formula: results.Formula
) -> tuple[SiteFit, Sequence[Product]]:
    """Take a site's fit from the `unpacked` file, with its tensor products if it has roles."""
    record, arrays = stored
    parts = [
        TermColumns(term, site.position, [(word, role) for word, role in columns])
        for term, columns in zip(formula.terms, record["columns"][array_name(site)], strict=True)
    ]
    rows = arrays[array_name(site)]
    products = [
        Product(*(arrays[name] for name in product_names(site, term)))
        for term in range(len(formula.sizes))
    ]
    return SiteFit(parts, weights=rows[:-1], bias=rows[-1]), products
