"""What holds of some roles without exception."""

from __future__ import annotations

import numpy as np

from ...data.corpus import Assignment
from ...support.wording import quoted
from ..features.parsed import Parsed

_MIN_INPUTS = 5  # A regularity must be seen in so many inputs.


def regularities(parsed: Parsed, roles: Assignment) -> list[str]:
    """Sentences like the ROLE paper's "role 30 iff *and*", in its section 5.2."""
    words, classes = parsed.words, parsed.column("class")
    uses = np.bincount(words.codes)
    with_word = np.unique(parsed.input_of * len(words.values) + words.codes) % len(words.values)
    inputs_with = np.bincount(with_word)
    found = []
    for code in sorted(
        np.unique(roles.codes).tolist(), key=lambda c: (len(roles.roles[c]), roles.roles[c])
    ):
        role, is_own = roles.roles[code], roles.codes == code
        present = np.bincount(parsed.input_of[is_own], minlength=len(parsed)) > 0
        if present.sum() < _MIN_INPUTS:
            continue
        fillers = np.unique(words.codes[is_own]).tolist()
        filler_classes = np.unique(classes.codes[is_own]).tolist()
        word = quoted(str(words.values[fillers[0]]))
        if len(fillers) == 1 and is_own.sum() == uses[fillers[0]]:
            found.append(f"A word has role {role} if and only if it is {word}.")
            continue
        if len(fillers) == 1:
            found.append(f"Role {role} goes only to {word}.")
        elif len(filler_classes) == 1 and len(classes.values) > 1:
            found.append(f"Role {role} goes only to {classes.values[filler_classes[0]]} words.")
        for other in np.flatnonzero(inputs_with == present.sum()).tolist():
            if not present.all() and present[parsed.input_of[words.codes == other]].all():
                word = quoted(str(words.values[other]))
                found.append(f"An input has role {role} if and only if it holds {word}.")
    return found
