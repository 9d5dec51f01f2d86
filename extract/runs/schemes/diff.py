"""Compare two role schemes, up to a renaming of their roles."""

import numpy as np
from pydantic import BaseModel
from scipy.optimize import linear_sum_assignment

from ...data.corpus import Assignment
from ...support.records import Record
from ..features.parsed import Parsed
from .portraits import example_among

_EXAMPLES = 5  # Inputs on which the schemes disagree, the shortest first.


class Part(BaseModel):
    """The words of a divided role that the other scheme gives one role."""

    role: str
    words: int
    example: str  # An input, with one such word in brackets.


class Division(BaseModel):
    """A role of one scheme whose words the other scheme divides among several roles."""

    role: str
    parts: list[Part]


class Disagreement(BaseModel):
    """An input, with the roles that each scheme gives its words."""

    input: str
    first: list[str]
    second: list[str]


class Difference(Record):
    """How two schemes differ, under the one-to-one `renaming` that makes most words agree."""

    inputs: int
    word_agreement: float
    input_agreement: float
    renaming: dict[str, str]
    splits: list[Division]  # Roles of the first scheme that the second splits.
    merges: list[Division]  # Roles of the second scheme that merge roles of the first.
    examples: list[Disagreement]


def compare(parsed: Parsed, first: Assignment, second: Assignment) -> Difference:
    """Pair up the roles by the Hungarian algorithm on their confusion matrix, and compare."""
    shape = (len(first.roles), len(second.roles))
    cells = first.codes * shape[1] + second.codes
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    matched = [(a, b) for a, b in zip(*linear_sum_assignment(-counts), strict=True) if counts[a, b]]
    agree = np.isin(cells, [a * shape[1] + b for a, b in matched])
    differing = np.unique(parsed.input_of[~agree])
    shortest = differing[np.argsort(parsed.lengths[differing], kind="stable")[:_EXAMPLES]]
    return Difference(
        inputs=len(parsed),
        word_agreement=float(agree.mean()),
        input_agreement=1 - len(differing) / len(parsed),
        renaming={first.roles[a]: second.roles[b] for a, b in matched},
        splits=_divisions(parsed, first, second),
        merges=_divisions(parsed, second, first),
        examples=[
            Disagreement(input=" ".join(parsed.inputs[row]), first=first[row], second=second[row])
            for row in shortest.tolist()
        ],
    )


def _divisions(parsed: Parsed, coarse: Assignment, fine: Assignment) -> list[Division]:
    """List the `coarse` roles that `fine` splits, most words outside the largest part first."""
    by_length = np.argsort(parsed.lengths[parsed.input_of], kind="stable")
    divisions = []
    for code, role in enumerate(coarse.roles):
        words = by_length[coarse.codes[by_length] == code]
        others, firsts, sizes = np.unique(fine.codes[words], return_index=True, return_counts=True)
        pieces = []
        for n in np.argsort(-sizes, kind="stable"):
            example = str(example_among(parsed, words[[firsts[n]]]))
            pieces.append(Part(role=fine.roles[others[n]], words=sizes[n], example=example))
        if len(pieces) > 1:
            divisions.append(Division(role=role, parts=pieces))
    return sorted(divisions, key=lambda division: -sum(part.words for part in division.parts[1:]))
