"""Refuse encodings whose variance is nothing but rounding, or does not fit in 32 bits."""

from __future__ import annotations

import numpy as np

from ...data.corpus import Corpus
from ...data.splits import Splits
from ...support.errors import RoleRulesError

_LARGEST = 1e12
_ROUNDING = 4 * float(np.finfo(np.float32).eps)


def require_usable(splits: Splits[Corpus]) -> None:
    for name, corpus in splits.items():
        states = np.asarray(corpus.encodings)
        low, high = (extreme(axis=0).astype(float) for extreme in (states.min, states.max))
        sizes, source = np.maximum(-low, high), corpus.source or f"the {name} split"
        if sizes.max() > _LARGEST:
            row = int(np.abs(states[:, sizes.argmax()]).argmax())
            if corpus.sizes is not None:
                row = int(np.searchsorted(np.cumsum(corpus.sizes), row, "right"))
            raise RoleRulesError(
                f"{corpus.where(row)}: its encoding has a value of size {sizes.max():.1e}, and "
                f"the limit is {_LARGEST:.0e}. Divide all the encodings by one number."
            )
        if ((high - low <= _ROUNDING * sizes).all() and len(set(corpus.inputs)) > 1) or (
            name == "train" and (high == low).all()
        ):
            raise RoleRulesError(
                f"{source}: every {'training' if name == 'train' else name} input has the same "
                "encoding, so there is nothing to explain"
            )
        if 0 < (spread := (high - low).max()) < 1 / _LARGEST:
            raise RoleRulesError(
                f"{source}: the encodings differ by at most {spread:.1e}, and the limit is "
                f"{1 / _LARGEST:.0e}. Multiply them all by one number."
            )
