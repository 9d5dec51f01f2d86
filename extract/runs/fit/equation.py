"""The closed form e(S) = W Σ f ⊗ r + b, with rules as the role function."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.corpus import Corpus, InputsLike, Pair, Words, as_words
from ...support.errors import log
from ...support.wording import counted
from ..features.parsed import Parsed, parse
from ..schemes.exports import latex, python
from ..schemes.rule_list import RuleList
from .compact import CompactFactors
from .standalone import encode, encode_states, print_encodings
from .table import PairTable
from .unknown import require_known
from .weights import weights_bytes


def general_text(has_hosts: bool) -> str:
    """Write the equation as plain text. With a state for each word, h is that word, the host."""
    host = ", h" if has_hosts else ""
    return f"e(S{host}) = W Σₜ f(sₜ) ⊗ r(ρ(t{host})) + b"


def general_latex(has_hosts: bool, is_causal: bool) -> str:
    """Write the equation as LaTeX. A causal state sums only the words up to its host."""
    host = ", h" if has_hosts else ""
    last = "h" if is_causal else "T"
    return (
        rf"\mathbf{{e}}(S{host}) = W \sum_{{t=1}}^{{{last}}} "
        rf"\mathbf{{f}}_{{s_t}} \otimes \mathbf{{r}}_{{\rho(t{host})}} + \mathbf{{b}}"
    )


@dataclass(frozen=True, eq=False, repr=False)
class Equation:
    """Rules, and the factors that were fitted with them. A table is W for one-hot f and r."""

    rules: RuleList
    factors: CompactFactors | PairTable
    stored_parse: Callable[[Sequence[Words]], Parsed] | None = None  # Looks up a treebank's parse.
    layers: int = 1  # How many layers of the network each state joins.

    def __str__(self) -> str:
        rules = self.rules
        rho = rules.formula.expression(" × ") if rules.formula else f"the {len(rules)} rules"
        if rules.formula and rules.rules:
            rho += f" with {counted(len(rules.rules), 'exception')}"
        hosts = ""
        if hosting := rules.task.hosting:
            over = "the words up to h" if hosting.causal else "all the words"
            hosts = f"h is the state's host, t runs over {over}, and "
        text = f"{general_text(bool(hosting))}, where {hosts}ρ is {rho}; {_size_text(self.factors)}"
        return f"{text}. {rules.caveat}" if rules.caveat else text

    __repr__ = __str__

    @property
    def _general_latex(self) -> str:
        hosting = self.rules.task.hosting
        return general_latex(bool(hosting), bool(hosting and hosting.causal))

    def _repr_latex_(self) -> str:
        return f"${self._general_latex}$"

    def encode(self, inputs: Corpus | InputsLike) -> Any:
        """Compute the encodings [inputs, d]. A word or role that training never showed is refused.

        With a state for each word, each input has an array [states, d], or [layers, states, d].
        """
        parsed = parse(self.rules.task, inputs)
        roles = self.rules.assign(parsed)
        require_known(self.factors, parsed, roles)
        if unseen := self.unseen(pair for held in parsed.bindings(roles) for pair in held):
            log.warning(
                "these (filler, role) pairs are predicted, as training never showed them: %s",
                sorted(unseen)[:10],
            )
        states = self.factors.predict(parsed, roles)
        if not self.rules.task.hosting:
            return states
        by_input = np.split(states, parsed.last_states[:-1] + 1)
        if self.layers == 1:
            return by_input
        return [np.stack(np.hsplit(joined, self.layers)) for joined in by_input]

    def bindings(self, words: str | Sequence[str]) -> list[Pair]:
        """List the (filler, role) pairs that the input's last state holds."""
        parsed = self._parse(words)
        return parsed.bindings(self.rules.assign(parsed))[-1]

    def _parse(self, words: str | Sequence[str]) -> Parsed:
        """Parse one input, and refuse it if some binding has no vector."""
        inputs = [as_words(words)]
        parsed = self.stored_parse(inputs) if self.stored_parse else parse(self.rules.task, inputs)
        require_known(self.factors, parsed, self.rules.assign(parsed))
        return parsed

    def unseen(self, pairs: Iterable[Pair]) -> list[Pair]:
        """List those of the pairs that training never showed, each once."""
        seen = set(self.factors.seen)
        return [pair for pair in dict.fromkeys(pairs) if pair not in seen]

    def expanded(self, words: str | Sequence[str]) -> str:
        """Write the equation out for one input, with a line for each word that has a state."""
        parsed = self._parse(words)
        held = parsed.bindings(self.rules.assign(parsed))
        text = " ".join(parsed.inputs[0])
        lines = []
        shown = {text: held[0]}  # The pairs of each line, by what stands in its e(…).
        if self.rules.task.hosting:
            places = np.arange(parsed.lengths[0])
            states = parsed.state_at(np.zeros_like(places), places)
            lines.append(f"S = {text}")
            shown = {f"S, {n + 1}: {w}": held[states[n]] for n, w in enumerate(parsed.inputs[0])}
        for argument, pairs in shown.items():
            lines.append(f"e({argument}) = W({' + '.join(map(term, pairs))}) + b")
        unseen = self.unseen(pair for pairs in shown.values() for pair in pairs)
        return "\n".join(lines) + unseen_note(unseen)

    def latex(self) -> str:
        """Write the equation and its role function as two displays, which need no package."""
        return f"\\[\n{self._general_latex}\n\\]\n\\[\n{latex.write(self.rules)}\n\\]\n"

    def sympy(self, words: str | Sequence[str] | None = None) -> Any:
        """Express component i of a state in sympy: in general, or for the last state of `words`."""
        from .symbolic import general_form, table_form, with_input

        if isinstance(self.factors, CompactFactors):
            form = general_form(self.rules, self.factors.sizes, self.factors.has_word_term)
        else:
            form = table_form(self.rules)
        return form if words is None else with_input(form, self.rules, self._parse(words))

    def python(self) -> str:
        """Write a module with `encode(inputs)`. It reads the weights file of the same name."""
        program = python.program(
            self.rules,
            docstring=(
                "The closed form e(S) = W sum(f (x) r) + b: "
                "`encode(inputs)` gives the network's states.\n\n"
                "It needs numpy, lark, safetensors, and the weights file of the same name."
            ),
            encode=encode_states if self.rules.task.hosting else encode,
            print_encodings=print_encodings,
        )
        return f'{program}\n\nif __name__ == "__main__":\n    print_encodings(encode)\n'

    def weights(self) -> bytes:
        """Return the content of the safetensors file that the exported module reads."""
        return weights_bytes(self.factors, self.rules.task.hosting, self.layers)


def _size_text(factors: CompactFactors | PairTable) -> str:
    """Say how large the vectors are, and how many parameters that makes."""
    if isinstance(factors, CompactFactors):
        per_kind = "r"
        text = (
            f"{len(factors.fillers)} fillers of size {factors.F.shape[1]}, "
            f"{len(factors.roles)} roles of size {factors.R.shape[1]}, "
        )
    else:
        per_kind = "W"
        text = "f and r are one-hot, so that each pair has a free vector; "
    if len(factors.kinds) > 1:
        text = f"each kind of token has its own {per_kind} and b; {text}"
    return f"{text}{factors.parameters:,} parameters"


def term(pair: Pair) -> str:
    filler, role = pair
    return f"f[{filler}]⊗r[{role}]"


def unseen_note(pairs: Sequence[Pair]) -> str:
    """Write a further line that lists these pairs as predicted, or nothing if there are none."""
    listed = ", ".join(map(term, pairs))
    return f"\nPredicted, as training never showed them: {listed}" if pairs else ""
