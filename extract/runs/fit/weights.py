"""An equation's weights as safetensors. Exported programs read the same file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ...data.hosts import WORD_END, Hosting
from ...data.text import read_bytes
from ...support.errors import RoleRulesError
from .compact import CompactFactors
from .low_rank import LowRankFactors
from .table import PairTable, PairVectors

FORMAT = 2


def weights_bytes(
    factors: CompactFactors | PairTable, hosting: Hosting | None, layers: int
) -> bytes:
    """Store the factors as float32 arrays, beside `names`: JSON that says what their rows are."""
    names: dict[str, object]
    arrays: dict[str, Any]
    if isinstance(factors, CompactFactors):
        names = {"fillers": factors.fillers, "roles": factors.roles, "seen": factors.seen}
        if hosting:
            names["kinds"] = factors.kinds
        arrays = factors.arrays
    else:
        kinds = factors.kinds.values()
        names = {"kinds": {kind: vectors.pairs for kind, vectors in factors.kinds.items()}}
        arrays = {"table": np.concatenate([k.table for k in kinds]), "b": [k.bias for k in kinds]}
    if hosting:
        names["tokens"] = hosting.counts.model_dump() if hosting.counts else None
        names["layers"] = layers
    text = json.dumps({"format": FORMAT, **names}).encode()
    arrays = {key: np.ascontiguousarray(array, np.float32) for key, array in arrays.items()}
    return save({**arrays, "names": np.frombuffer(text, np.uint8)})


def tables_by_kind(arrays: dict[str, Any], names: dict[str, Any]) -> dict[str, Any]:
    """Cut a stored table of pairs into one [pairs, d] for each kind of token."""
    ends = np.cumsum([len(pairs) for pairs in names["kinds"].values()])
    return dict(zip(names["kinds"], np.split(arrays["table"], ends[:-1]), strict=True))


def load_weights(path: Path, class_of: Callable[[str], str]) -> CompactFactors | PairTable:
    """Read what `weights_bytes` stored. A table needs `class_of` to predict unseen pairs."""
    try:
        arrays = load(read_bytes(path))
        names = json.loads(arrays["names"].tobytes())
        if "W" in arrays:
            cls, keys = (LowRankFactors, "WFRbUg") if "U" in arrays else (CompactFactors, "WFRb")
            labels = names["fillers"], names["roles"], list(map(tuple, names["seen"]))
            kinds = names.get("kinds", (WORD_END,))
            return cls(*labels, *(arrays[key] for key in keys), kinds=kinds)
        tables = tables_by_kind(arrays, names)
        by_kind = {}
        for (kind, pairs), bias in zip(names["kinds"].items(), arrays["b"], strict=True):
            by_kind[kind] = PairVectors(list(map(tuple, pairs)), tables[kind], bias, class_of)
        return PairTable(by_kind)
    except (SafetensorError, KeyError, ValueError) as error:
        raise RoleRulesError(f"{path} does not hold an equation's weights: {error}") from None
