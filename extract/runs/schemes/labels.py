"""How a formula names its roles. Exported programs carry a copy."""

import json
from collections.abc import Collection, Sequence

from ...tasks.grammars.shape import Value

TIMES = "·"
ANY = "*"  # In place of a factor that does not apply.


def plain_label(value: Value) -> str:
    """Name a value that is in no group. It is quoted if it could be taken for something else."""
    if value is None:
        return "none"
    text = "-".join(str(value).split())
    return json.dumps(text) if text in ("none", ANY, "") or TIMES in text else text


def summand_labels(labels: Sequence[str], terms: Sequence[Collection[int]]) -> tuple[str, ...]:
    """Name the role in each product of a sum, given the word's label for each factor."""
    return tuple(
        TIMES.join(label if n in term else ANY for n, label in enumerate(labels)) for term in terms
    )
