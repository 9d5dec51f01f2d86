"""The closed form where each word has a state: e(S, h) = W Σ f ⊗ r + b, for each host h."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ..data.corpus import Corpus, InputsLike, Pair
from ..data.hosts import Hosting
from ..data.text import read_bytes
from ..schemes.exports import latex, python
from ..schemes.exports.standalone.runtime import encode_states
from ..support.arrays import Floats
from ..support.errors import RoleRulesError
from .equation import Equation, term, unseen_note
from .host_table import HostTable
from .table import PairTable

HOST_FORMULA = "e(S, h) = W Σₜ f(sₜ) ⊗ r(ρ(t, h)) + b"
_WEIGHTS_FORMAT = 2


def host_latex(causal: bool) -> str:
    return (
        rf"\mathbf{{e}}(S, h) = W \sum_{{t=1}}^{{{'h' if causal else 'T'}}} "
        r"\mathbf{f}_{s_t} \otimes \mathbf{r}_{\rho(t, h)} + \mathbf{b}"
    )


@dataclass(frozen=True, eq=False, repr=False)
class HostEquation(Equation):
    """f and r are one-hot, so W is the table of pairs. Each kind of token has its own W and b."""

    factors: HostTable  # type: ignore[assignment]
    layers: int = 1

    def __str__(self) -> str:
        over = "the words up to h" if self._hosting.causal else "all the words"
        return (
            f"{HOST_FORMULA}, where h is the state's host, t runs over {over}, and ρ is "
            f"{self._rho}; {self.factors.parameters:,} parameters"
        )

    __repr__ = __str__

    @property
    def _hosting(self) -> Hosting:
        assert self.rules.task.hosting is not None
        return self.rules.task.hosting

    def _repr_latex_(self) -> str:
        return f"${host_latex(self._hosting.causal)}$"

    def encode(self, inputs: Corpus | InputsLike) -> list[Floats]:  # type: ignore[override]
        """For each input, its states [words or tokens, d], or [layers, tokens, d]."""
        corpus = Corpus.of(inputs)
        ends = np.cumsum(self._hosting.sizes(corpus.inputs))
        each = np.split(super().encode(corpus), ends[:-1])
        return each if self.layers == 1 else [np.stack(np.hsplit(s, self.layers)) for s in each]

    def unseen(self, pairs: Sequence[Pair]) -> list[Pair]:
        return [pair for pair in pairs if not self.factors.knows(pair)]

    def expanded(self, words: str | Sequence[str]) -> str:
        """A line for each word's state."""
        parsed = self._parse(words)
        held, places = parsed.bindings(self.rules.assign(parsed)), np.arange(parsed.lengths[0])
        shown = [held[state] for state in parsed.state_at(0 * places, places)]
        lines = [
            f"e(S, {place + 1}: {word}) = W({' + '.join(map(term, pairs))}) + b"
            for place, (word, pairs) in enumerate(zip(parsed.inputs[0], shown, strict=True))
        ]
        unseen = self.unseen(list(dict.fromkeys(pair for pairs in shown for pair in pairs)))
        return "\n".join([f"S = {' '.join(parsed.inputs[0])}", *lines]) + unseen_note(unseen)

    def latex(self) -> str:
        roles = latex.write(self.rules)
        return f"\\[\n{host_latex(self._hosting.causal)}\n\\]\n\\[\n{roles}\n\\]\n"

    def sympy(self, words: str | Sequence[str] | None = None) -> Any:
        """Component i of one state, whose words t run to T. With an input, of its last state."""
        from .symbolic import table_form, with_input

        form = table_form(self.rules)
        return form if words is None else with_input(form, self.rules, self._parse(words))

    def python(self) -> str:
        return python.program(
            self.rules,
            docstring=(
                "The closed form e(S, h) = W sum(f (x) r) + b: `encode(inputs)` gives each input's "
                "states.\n\n"
                "It needs numpy, lark, safetensors, and the weights file of the same name."
            ),
            encode=encode_states,
        )

    def weights(self) -> bytes:
        tables, counts = self.factors.tables, self._hosting.counts
        names = {
            "format": _WEIGHTS_FORMAT,
            "kinds": {kind: table.pairs for kind, table in tables.items()},
            "tokens": counts and counts.model_dump(),
            "layers": self.layers,
        }
        return save(
            {
                "table": np.concatenate([table.table for table in tables.values()]),
                "b": np.stack([table.bias for table in tables.values()]),
                "names": np.frombuffer(json.dumps(names).encode(), np.uint8),
            }
        )


def load_host_table(path: Path, class_of: Callable[[str], str]) -> HostTable:
    try:
        arrays = load(read_bytes(path))
        kinds = json.loads(arrays["names"].tobytes())["kinds"]
        tables = np.split(arrays["table"], np.cumsum([*map(len, kinds.values())])[:-1])
        parts = zip(kinds.items(), tables, arrays["b"], strict=True)
        return HostTable(
            {k: PairTable([*map(tuple, pairs)], t, b, class_of) for (k, pairs), t, b in parts}
        )
    except (SafetensorError, KeyError, ValueError) as error:
        raise RoleRulesError(f"{path} does not hold an equation's weights: {error}") from None
