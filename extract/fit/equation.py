"""The closed form e(S) = W Σ f ⊗ r + b, with a rule list as the role function."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ..data.corpus import Corpus, InputsLike, Pair, Words, as_words
from ..data.text import read_bytes
from ..features.parsed import Parsed, parse
from ..schemes.exports import latex, python
from ..schemes.exports.standalone.runtime import encode
from ..schemes.rule_list import RuleList
from ..schemes.text import format_expression
from ..support.arrays import Floats
from ..support.errors import RoleRulesError, log
from ..support.wording import counted
from .compact import CompactFactors
from .low_rank import LowRankFactors
from .unknown import require_known

FORMULA = "e(S) = W Σₜ f(sₜ) ⊗ r(ρ(t)) + b"
LATEX = (
    r"\mathbf{e}(S) = W \sum_{t=1}^{T} \mathbf{f}_{s_t} \otimes \mathbf{r}_{\rho(t)} + \mathbf{b}"
)
WEIGHTS_FORMAT = 1


@dataclass(frozen=True, eq=False, repr=False)
class Equation:
    """Rules, and the factors that were fitted with them.

    `stored_parse` finds a typed input in a treebank.
    """

    rules: RuleList
    factors: CompactFactors
    stored_parse: Callable[[Sequence[Words]], Parsed] | None = None

    def __str__(self) -> str:
        factors = self.factors
        fillers, roles = factors.sizes
        return (
            f"{FORMULA}, where ρ is {self._rho}; {len(factors.fillers)} fillers of "
            f"size {fillers}, {len(factors.roles)} roles of size {roles}, "
            f"{factors.parameters:,} parameters"
        ) + (f". {self.rules.caveat}" if self.rules.caveat else "")

    __repr__ = __str__

    @property
    def _rho(self) -> str:
        formula = self.rules.formula
        rho = format_expression(formula, " × ") if formula else f"the {len(self.rules)} rules"
        if formula and (exceptions := len(self.rules.rules) - 1):
            rho += f" with {counted(exceptions, 'exception')}"
        return rho

    def _repr_latex_(self) -> str:
        return f"${LATEX}$"

    def encode(self, inputs: Corpus | InputsLike) -> Floats:
        """The encodings [inputs, d]. It refuses a word or a role that training never showed."""
        parsed = parse(self.rules.task, inputs)
        roles = self.rules.assign(parsed)
        require_known(self.factors, parsed, roles)
        pairs = {pair for row in parsed.bindings(roles) for pair in row}
        if unseen := self.unseen(sorted(pairs)):
            log.warning(
                "these (filler, role) pairs are predicted, as training never showed them: %s",
                unseen[:10],
            )
        return self.factors.predict(parsed, roles)

    def bindings(self, words: str | Sequence[str]) -> list[Pair]:
        """Of the input's last state."""
        parsed = self._parse(words)
        return parsed.bindings(self.rules.assign(parsed))[-1]

    def _parse(self, words: str | Sequence[str]) -> Parsed:
        chain = [as_words(words)]
        parsed = self.stored_parse(chain) if self.stored_parse else parse(self.rules.task, chain)
        require_known(self.factors, parsed, self.rules.assign(parsed))
        return parsed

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
        return f"\\[\n{LATEX}\n\\]\n\\[\n{latex.write(self.rules)}\n\\]\n"

    def sympy(self, words: str | Sequence[str] | None = None) -> Any:
        """Component i of the encoding, for any input or with one input's features put in."""
        from .symbolic import general_form, with_input

        form = general_form(self.rules, self.factors.sizes, self.factors.has_word_term)
        return form if words is None else with_input(form, self.rules, self._parse(words))

    def python(self) -> str:
        """A module with `encode(inputs)`. It reads the weights file of the same name."""
        return python.program(
            self.rules,
            docstring=(
                "The closed form e(S) = W sum(f (x) r) + b: "
                "`encode(inputs)` gives the encodings.\n\n"
                "It needs numpy, lark, safetensors, and the weights file of the same name."
            ),
            encode=encode,
        )

    def weights(self) -> bytes:
        factors = self.factors
        names = {
            "format": WEIGHTS_FORMAT,
            "fillers": factors.fillers,
            "roles": factors.roles,
            "seen": factors.seen,
        }
        arrays: dict[str, Any] = {
            key: np.ascontiguousarray(array, np.float32) for key, array in factors.arrays.items()
        }
        return save({**arrays, "names": np.frombuffer(json.dumps(names).encode(), np.uint8)})


def load_factors(path: Path) -> CompactFactors:
    try:
        arrays = load(read_bytes(path))
        names = json.loads(arrays["names"].tobytes())
        seen = [(filler, role) for filler, role in names["seen"]]
        kind, keys = (LowRankFactors, "WFRbUg") if "U" in arrays else (CompactFactors, "WFRb")
        return kind(names["fillers"], names["roles"], seen, *(arrays[key] for key in keys))
    except (SafetensorError, KeyError, ValueError) as error:
        raise RoleRulesError(f"{path} does not hold an equation's weights: {error}") from None


def term(pair: Pair) -> str:
    return f"f[{pair[0]}]⊗r[{pair[1]}]"


def unseen_note(pairs: Sequence[Pair]) -> str:
    return (
        f"\nPredicted, as training never showed them: {', '.join(map(term, pairs))}"
        if pairs
        else ""
    )
