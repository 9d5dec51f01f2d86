"""The closed form e(S) = W Σ f ⊗ r + b, with a rule list as the role function."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ..arrays import Floats
from ..corpus.corpus import Corpus, InputsLike, Words, as_words
from ..corpus.text import read_bytes
from ..errors import RoleRulesError, log
from ..rules.export import to_latex, to_python
from ..rules.language import RuleList
from ..syntax.parsed import Parsed
from .factors import Factors
from .fit import Bindings, Pair
from .low_rank import LowRankFit

FORMULA = "e(S) = W Σₜ f(sₜ) ⊗ r(ρ(t)) + b"
LATEX = (
    r"\mathbf{e}(S) = W \sum_{t=1}^{T} \mathbf{f}_{s_t} \otimes \mathbf{r}_{\rho(t)} + \mathbf{b}"
)
WEIGHTS_FORMAT = 1
_ENCODER = '''
def encode(inputs, features=None):
    """The encodings [inputs, d] of strings, or of lists of words."""
    arrays, fillers, roles, seen = _weights()
    W, F, R, b = (arrays[key] for key in "WFRb")
    bound = np.zeros((len(inputs), F.shape[1], R.shape[1]))
    shared = np.zeros((len(inputs), len(b)))
    for row, words in enumerate(inputs):
        words = words.split() if isinstance(words, str) else list(words)
        for pair in zip(words, assign(words, features), strict=True):
            if pair not in seen:
                warnings.warn(f"training never showed the (filler, role) pair {pair}", stacklevel=2)
            # A low-rank fit has U and g, and under "" a filler and a role for all that it lacks.
            f, r = fillers.get(pair[0], fillers.get("")), roles.get(pair[1], roles.get(""))
            if f is not None and r is not None:
                bound[row] += np.outer(F[f], R[r])
                shared[row] += arrays["g"][r] * arrays["U"][f] if "U" in arrays else 0
    return bound.reshape(len(inputs), -1) @ W.reshape(len(W), -1).T + shared + b


@cache
def _weights():
    arrays = load_file(Path(__file__).with_suffix(".safetensors"))
    names = json.loads(arrays["names"].tobytes())
    fillers, roles = ({name: n for n, name in enumerate(names[k])} for k in ("fillers", "roles"))
    return arrays, fillers, roles, set(map(tuple, names["seen"]))


if __name__ == "__main__":
    for vector in encode(sys.argv[1:] or [line for line in sys.stdin if line.strip()]):
        print(*(f"{number:.6g}" for number in vector))
'''
_ENCODER_IMPORTS = (
    "import sys",
    "import warnings",
    "from pathlib import Path",
    "import numpy as np",
    "from safetensors.numpy import load_file",
)


@dataclass(frozen=True, eq=False, repr=False)
class Equation:
    """Rules, and the factors that were fitted with them.

    `stored_parse` finds a typed input in a treebank.
    """

    rules: RuleList
    factors: Factors
    stored_parse: Callable[[Sequence[Words]], Parsed] | None = None

    def __str__(self) -> str:
        factors = self.factors
        fillers, roles = factors.sizes
        return (
            f"{FORMULA}, where ρ is the {len(self.rules)} rules; {len(factors.fillers)} fillers of "
            f"size {fillers}, {len(factors.roles)} roles of size {roles}, "
            f"{factors.parameters:,} parameters"
        )

    __repr__ = __str__

    def _repr_latex_(self) -> str:
        return f"${LATEX}$"

    @cached_property
    def fit(self) -> Bindings:
        return self.factors.as_fit()

    def encode(self, inputs: Corpus | InputsLike) -> Floats:
        """The encodings [inputs, d]. Warns of a (filler, role) pair that training never showed."""
        parsed = self.rules.task.parse(inputs)
        roles = self.rules.assign(parsed)
        pairs = {
            p
            for row in zip(parsed.inputs, roles.rows(), strict=True)
            for p in zip(*row, strict=True)
        }
        if unseen := self.unseen(sorted(pairs)):
            log.warning("training never showed these (filler, role) pairs: %s", unseen[:10])
        return self.fit.predict(parsed, roles)

    def bindings(self, words: str | Sequence[str]) -> list[Pair]:
        return list(zip(as_words(words), self.rules.assign(self._parse(words))[0], strict=True))

    def _parse(self, words: str | Sequence[str]) -> Parsed:
        return (self.stored_parse or self.rules.task.parse)([as_words(words)])

    def unseen(self, pairs: Sequence[Pair]) -> list[Pair]:
        seen = set(self.factors.seen)
        return [pair for pair in pairs if pair not in seen]

    def expanded(self, words: str | Sequence[str]) -> str:
        """The equation written out for one input."""
        pairs = self.bindings(words)
        text = f"e({' '.join(as_words(words))}) = W({' + '.join(map(term, pairs))}) + b"
        return text + unseen_note(self.unseen(pairs))

    def latex(self) -> str:
        """Two displayed equations; they need amsmath."""
        return f"\\[\n{LATEX}\n\\]\n\\[\n{to_latex(self.rules)}\n\\]\n"

    def sympy(self, words: str | Sequence[str] | None = None) -> Any:
        """Component i of the encoding, for any input or with one input's features put in."""
        from .symbolic import general_form, with_input

        form = general_form(self.rules, self.factors.sizes, isinstance(self.factors, LowRankFit))
        return form if words is None else with_input(form, self.rules, self._parse(words))

    def python(self) -> str:
        """A module with `encode(inputs)`. It reads the weights file of the same name."""
        return to_python(
            self.rules,
            docstring=(
                "The closed form e(S) = W sum(f (x) r) + b: "
                "`encode(inputs)` gives the encodings.\n\n"
                "It needs numpy, lark, safetensors, and the weights file of the same name."
            ),
            imports=_ENCODER_IMPORTS,
            ending=_ENCODER,
        )

    def weights(self) -> bytes:
        factors = self.factors
        names = {
            "format": WEIGHTS_FORMAT,
            "fillers": factors.fillers,
            "roles": factors.roles,
            "seen": factors.seen,
        }
        keys = "WFRbUg" if isinstance(factors, LowRankFit) else "WFRb"
        arrays: dict[str, Any] = {
            key: np.ascontiguousarray(getattr(factors, key), np.float32) for key in keys
        }
        return save({**arrays, "names": np.frombuffer(json.dumps(names).encode(), np.uint8)})


def load_factors(path: Path) -> Factors:
    try:
        arrays = load(read_bytes(path))
        names = json.loads(arrays["names"].tobytes())
        seen = [(filler, role) for filler, role in names["seen"]]
        kind, keys = (LowRankFit, "WFRbUg") if "U" in arrays else (Factors, "WFRb")
        return kind(names["fillers"], names["roles"], seen, *(arrays[key] for key in keys))
    except (SafetensorError, KeyError, ValueError) as error:
        raise RoleRulesError(f"{path} does not hold an equation's weights: {error}") from None


def term(pair: Pair) -> str:
    return f"f[{pair[0]}]⊗r[{pair[1]}]"


def unseen_note(pairs: Sequence[Pair]) -> str:
    return f"\nTraining never showed: {', '.join(map(term, pairs))}" if pairs else ""
