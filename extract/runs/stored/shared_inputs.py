"""Leave out the test inputs that an old run also trained on."""

from __future__ import annotations

from dataclasses import replace

from ...data.corpus import Corpus
from ...data.splits import Splits, overlap, unseen_test
from ...support.errors import log
from ...support.wording import counted


def without_shared_inputs(splits: Splits[Corpus]) -> Splits[Corpus]:
    """Up to version 0.2, a run kept the test inputs that training has too."""
    if shared := overlap(splits.train, splits.test):
        splits = replace(splits, test=unseen_test(splits.train, splits.test))
        log.warning("Left out: %s that training has too.", counted(shared, "test input"))
    return splits
