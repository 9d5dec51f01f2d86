"""Refuse encodings whose variance is nothing but rounding, or does not fit in 32 bits."""

import numpy as np

from ...data.corpus import Corpus
from ...data.splits import Splits
from ...support.errors import RoleRulesError

_LARGEST = 1e12  # Sums of the squares of such values still fit in 32 bits.
_ROUNDING = 4 * float(np.finfo(np.float32).eps)  # Smaller relative differences mean nothing.


def require_usable_magnitudes(splits: Splits[Corpus]) -> None:
    for name, corpus in splits.items():
        states = np.asarray(corpus.encodings)
        low = states.min(axis=0).astype(float)  # [width], like `high` and `peaks`.
        high = states.max(axis=0).astype(float)
        peaks = np.maximum(-low, high)
        source = corpus.source or f"the {name} split"
        if peaks.max() > _LARGEST:
            row = int(np.abs(states[:, peaks.argmax()]).argmax())
            if corpus.sizes is not None:  # An input has many states, so find this state's input.
                row = int(np.searchsorted(np.cumsum(corpus.sizes), row, "right"))
            raise RoleRulesError(
                f"{corpus.where(row)}: its encoding has a value of size {peaks.max():.1e}, and "
                f"the limit is {_LARGEST:.0e}. Divide all the encodings by one number."
            )
        are_alike = (high - low <= _ROUNDING * peaks).all() and len(set(corpus.inputs)) > 1
        if are_alike or (name == "train" and (high == low).all()):
            raise RoleRulesError(
                f"{source}: every {'training' if name == 'train' else name} input has the same "
                "encoding, so there is nothing to explain"
            )
        spread = (high - low).max()
        if 0 < spread < 1 / _LARGEST:
            raise RoleRulesError(
                f"{source}: the encodings differ by at most {spread:.1e}, and the limit is "
                f"{1 / _LARGEST:.0e}. Multiply them all by one number."
            )
