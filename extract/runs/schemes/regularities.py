"""What holds of some roles without exception."""

import numpy as np

from ...data.corpus import Assignment
from ...support.wording import quoted
from ..features.parsed import Parsed

_MIN_INPUTS = 5  # What holds of a role in fewer inputs may well be an accident.


def regularities(parsed: Parsed, roles: Assignment) -> list[str]:
    """Write sentences like the ROLE paper's "role 30 iff *and*", in its section 5.2."""
    words = parsed.words
    classes = parsed.column("class")
    word_uses = np.bincount(words.codes)
    input_word_pairs = np.unique(parsed.input_of * len(words.values) + words.codes)
    inputs_with_word = np.bincount(input_word_pairs % len(words.values))
    sentences = []
    used = np.unique(roles.codes).tolist()
    for code in sorted(used, key=lambda code: (len(roles.roles[code]), roles.roles[code])):
        role = roles.roles[code]
        has_role = roles.codes == code  # [words]
        occurs_in = np.bincount(parsed.input_of[has_role], minlength=len(parsed)) > 0  # [inputs]
        if occurs_in.sum() < _MIN_INPUTS:
            continue
        fillers = np.unique(words.codes[has_role]).tolist()
        filler_classes = np.unique(classes.codes[has_role]).tolist()
        word = quoted(str(words.values[fillers[0]]))
        if len(fillers) == 1 and has_role.sum() == word_uses[fillers[0]]:
            sentences.append(f"A word has role {role} if and only if it is {word}.")
            continue
        if len(fillers) == 1:
            sentences.append(f"Role {role} goes only to {word}.")
        elif len(filler_classes) == 1 and len(classes.values) > 1:
            sentences.append(f"Role {role} goes only to {classes.values[filler_classes[0]]} words.")
        # Look for a word that occurs in just the inputs in which the role occurs.
        for other in np.flatnonzero(inputs_with_word == occurs_in.sum()).tolist():
            if not occurs_in.all() and occurs_in[parsed.input_of[words.codes == other]].all():
                word = quoted(str(words.values[other]))
                sentences.append(f"An input has role {role} if and only if it holds {word}.")
    return sentences
