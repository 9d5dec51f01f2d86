"""The closed form e(S) = W Σ f ⊗ r + b, with rules as the role function."""

from __future__ import annotations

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
from .standalone import encode, encode_by_table, encode_states, print_encodings
from .table import PairTable
from .unknown import require_known
from .weights import weights_bytes


def general_text(has_hosts: bool) -> str:
    return "e(S{0}) = W Σₜ f(sₜ) ⊗ r(ρ(t{0})) + b".format(", h" * has_hosts)


def general_latex(has_hosts: bool, is_causal: bool) -> str:
    host, last = ", h" * has_hosts, "h" if is_causal else "T"
    return (
        rf"\mathbf{{e}}(S{host}) = W \sum_{{t=1}}^{{{last}}} "
        rf"\mathbf{{f}}_{{s_t}} \otimes \mathbf{{r}}_{{\rho(t{host})}} + \mathbf{{b}}"
    )


@dataclass(frozen=True, eq=False, repr=False)
class Equation:
    """Rules, and the factors that were fitted with them. A table is W for one-hot f and r.

    `stored_parse` finds a typed input in a treebank. A state joins so many `layers`.
    """

    rules: RuleList
    factors: CompactFactors | PairTable
    stored_parse: Callable[[Sequence[Words]], Parsed] | None = None
    layers: int = 1

    def __str__(self) -> str:
        rules, factors, hosting = self.rules, self.factors, self.rules.task.hosting
        rho = rules.formula.expression(" × ") if rules.formula else f"the {len(rules)} rules"
        if rules.formula and (exceptions := len(rules.rules)):
            rho += f" with {counted(exceptions, 'exception')}"
        hosts = sizes = ""
        if hosting:
            over = "the words up to h" if hosting.causal else "all the words"
            hosts = f"h is the state's host, t runs over {over}, and "
        if isinstance(factors, CompactFactors):
            sizes = (
                f"{len(factors.fillers)} fillers of size {factors.sizes[0]}, "
                f"{len(factors.roles)} roles of size {factors.sizes[1]}, "
            )
        else:
            sizes = "f and r are one-hot, so that each pair has a free vector; "
        if len(factors.kinds) > 1:
            own = "r" if isinstance(factors, CompactFactors) else "W"
            sizes = f"each kind of token has its own {own} and b; {sizes}"
        return (
            f"{general_text(bool(hosting))}, where {hosts}ρ is {rho}; "
            f"{sizes}{factors.parameters:,} parameters"
        ) + (f". {rules.caveat}" if rules.caveat else "")

    __repr__ = __str__

    @property
    def _general(self) -> str:
        hosting = self.rules.task.hosting
        return general_latex(bool(hosting), bool(hosting and hosting.causal))

    def _repr_latex_(self) -> str:
        return f"${self._general}$"

    def encode(self, inputs: Corpus | InputsLike) -> Any:
        """The encodings [inputs, d]. It refuses a word or a role that training never showed.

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
        each = np.split(states, parsed.last_states[:-1] + 1)
        return each if self.layers == 1 else [np.stack(np.hsplit(s, self.layers)) for s in each]

    def bindings(self, words: str | Sequence[str]) -> list[Pair]:
        """Of the input's last state."""
        parsed = self._parse(words)
        return parsed.bindings(self.rules.assign(parsed))[-1]

    def _parse(self, words: str | Sequence[str]) -> Parsed:
        chain = [as_words(words)]
        parsed = self.stored_parse(chain) if self.stored_parse else parse(self.rules.task, chain)
        require_known(self.factors, parsed, self.rules.assign(parsed))
        return parsed

    def unseen(self, pairs: Iterable[Pair]) -> list[Pair]:
        seen = set(self.factors.seen)
        return [pair for pair in dict.fromkeys(pairs) if pair not in seen]

    def expanded(self, words: str | Sequence[str]) -> str:
        """The equation written out for one input, with a line for each word that has a state."""
        parsed = self._parse(words)
        held, text = parsed.bindings(self.rules.assign(parsed)), " ".join(parsed.inputs[0])
        lines, shown = [], {text: held[0]}
        if self.rules.task.hosting:
            places = np.arange(parsed.lengths[0])
            states = zip(parsed.inputs[0], parsed.state_at(0 * places, places), strict=True)
            lines = [f"S = {text}"]
            shown = {f"S, {n}: {word}": held[s] for n, (word, s) in enumerate(states, start=1)}
        lines += [f"e({of}) = W({' + '.join(map(term, p))}) + b" for of, p in shown.items()]
        unseen = self.unseen(pair for pairs in shown.values() for pair in pairs)
        return "\n".join(lines) + unseen_note(unseen)

    def latex(self) -> str:
        """The result is two displayed equations, which need no package."""
        return f"\\[\n{self._general}\n\\]\n\\[\n{latex.write(self.rules)}\n\\]\n"

    def sympy(self, words: str | Sequence[str] | None = None) -> Any:
        """Component i of a state, for any input or with the features of one's last state put in."""
        from .symbolic import general_form, table_form, with_input

        if isinstance(self.factors, CompactFactors):
            form = general_form(self.rules, self.factors.sizes, self.factors.has_word_term)
        else:
            form = table_form(self.rules)
        return form if words is None else with_input(form, self.rules, self._parse(words))

    def python(self) -> str:
        """A module with `encode(inputs)`. It reads the weights file of the same name."""
        encoder: Callable[..., Any] = encode
        if self.rules.task.hosting:
            encoder = encode_states
        elif isinstance(self.factors, PairTable):
            encoder = encode_by_table
        program = python.program(
            self.rules,
            docstring=(
                "The closed form e(S) = W sum(f (x) r) + b: "
                "`encode(inputs)` gives the network's states.\n\n"
                "It needs numpy, lark, safetensors, and the weights file of the same name."
            ),
            encode=encoder,
            print_encodings=print_encodings,
        )
        return f'{program}\n\nif __name__ == "__main__":\n    print_encodings(encode)\n'

    def weights(self) -> bytes:
        return weights_bytes(self.factors, self.rules.task.hosting, self.layers)


def term(pair: Pair) -> str:
    return f"f[{pair[0]}]⊗r[{pair[1]}]"


def unseen_note(pairs: Sequence[Pair]) -> str:
    listed = ", ".join(map(term, pairs))
    return listed and f"\nPredicted, as training never showed them: {listed}"
