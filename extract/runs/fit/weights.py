"""An equation's weights as safetensors. Exported programs read the same file."""

from __future__ import annotations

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
    names: dict[str, object]
    arrays: dict[str, Any]
    if isinstance(factors, CompactFactors):
        names = {"fillers": factors.fillers, "roles": factors.roles, "seen": factors.seen}
        names |= {"kinds": factors.kinds} if hosting else {}
        arrays = factors.arrays
    else:
        kinds = factors.kinds.values()
        names = {"kinds": {kind: own.pairs for kind, own in factors.kinds.items()}}
        arrays = {"table": np.concatenate([k.table for k in kinds]), "b": [k.bias for k in kinds]}
    if hosting:
        names |= {"tokens": hosting.counts and hosting.counts.model_dump(), "layers": layers}
    text = json.dumps({"format": FORMAT, **names}).encode()
    arrays = {key: np.ascontiguousarray(array, np.float32) for key, array in arrays.items()}
    return save({**arrays, "names": np.frombuffer(text, np.uint8)})


def load_weights(path: Path, class_of: Callable[[str], str]) -> CompactFactors | PairTable:
    try:
        arrays = load(read_bytes(path))
        names = json.loads(arrays["names"].tobytes())
        if "W" in arrays:
            kind, keys = (LowRankFactors, "WFRbUg") if "U" in arrays else (CompactFactors, "WFRb")
            listed = names["fillers"], names["roles"], [*map(tuple, names["seen"])]
            kinds = names.get("kinds", (WORD_END,))
            return kind(*listed, *(arrays[key] for key in keys), kinds=kinds)
        tables = np.split(arrays["table"], np.cumsum([*map(len, names["kinds"].values())])[:-1])
        parts = zip(names["kinds"].items(), tables, arrays["b"], strict=True)
        return PairTable(
            {k: PairVectors([*map(tuple, pairs)], t, b, class_of) for (k, pairs), t, b in parts}
        )
    except (SafetensorError, KeyError, ValueError) as error:
        raise RoleRulesError(f"{path} does not hold an equation's weights: {error}") from None
