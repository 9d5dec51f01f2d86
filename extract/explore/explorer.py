"""What the page can ask of a run. No request names a path or code, or leaves anything behind."""

from __future__ import annotations

from collections import Counter
from itertools import chain, repeat
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from ..api import Run
from ..causal.intervention import Intervention
from ..causal.surgery import Edit
from ..data.corpus import Corpus, Pair, Words, as_words
from ..data.roles import read_roles
from ..data.trees import Node
from ..features.catalogue import feature_named
from ..fit.fit import Fit
from ..schemes.diff import compare
from ..schemes.rule_list import RuleList
from ..schemes.verify import check_language, coverage
from ..store.stages.fitted import FITTED_RULES
from ..store.stages.role import snapped_file
from ..support.arrays import Floats
from ..support.errors import RoleRulesError
from ..support.threads import with_one_blas_thread
from ..support.wording import counted, fit_text, percent
from .schemes import Schemes

Answer = dict[str, Any]  # It goes to the page as JSON.
_MAX_CHOICES = 40
_NOT_STORED = "the run has no encoding of this input"


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    scheme: str = FITTED_RULES
    input: str = ""
    origin: str | None = None  # The input whose real encoding the swaps started from.
    terms: list[str] = []  # a, b, c and d of the analogy a − b + c = d. The last may be empty.
    rules: str = ""  # The text of the edited rules.
    factors: list[str] | None = None  # Those that are switched on, if not the scheme's own.
    host: int | None = None  # Where each word has a state: the word whose state is shown, from 0.


class Explorer:
    page, script, request = "page.html", "page.js", Request
    actions = ("start", "analyse", "analogy", "score", "file")

    def __init__(self, run: Run) -> None:
        self.run, self.data, self.schemes = run, run.study.data, Schemes(run)
        self.study, self.network = run.study, run.study.network
        self.answer_key = suite.answer_key if (suite := self.study.test_suite) else None
        # Whatever a user tunes here, the test split must still be fair to it.
        self.scored = self.data.splits.validation
        roles = run.path / snapped_file("validation")
        self.snapped = read_roles(roles, self.scored.corpus) if run.summary.role else None
        self.classes = run.task.word_classes(map(str, self.data.splits.train.words.values))
        self.stored: dict[Words, Floats] = {}
        for _, parsed in self.data.splits.items():
            states = np.split(parsed.encodings, parsed.last_states[:-1] + 1)
            self.stored.update(zip(parsed.inputs, states, strict=True))
        self.analyse(Request(input=" ".join(self.scored.inputs[0])))  # The first answer is slow.

    def start(self, request: Request) -> Answer:
        data, schemes = self.run.summary.data, self.schemes
        by_length = sorted(self.scored.inputs, key=len)
        cause = "the network was not named. Start the page with --network."
        cause = cause if data.can_decode else "this run has no decoder."
        return {
            "title": f"{self.run.path.name}: grammar {data.task}",
            "schemes": list(schemes.fits),
            "texts": {name: schemes.editable(rules) for name, rules in schemes.files.items()},
            "input": " ".join(by_length[len(by_length) // 10]),
            "analogy": None if data.hosts else self._example_analogy(by_length),
            "missing": "" if self.answer_key else f"Nothing can be decoded, because {cause}",
        }

    def analyse(self, request: Request) -> Answer:
        fitted = self._fit(request)
        origin, words = as_words(request.origin or request.input), as_words(request.input)
        both = self.data.parse([origin, words] if origin != words else [words])
        before, parsed = both.take([0]), both.take([len(both) - 1])
        assigned = fitted.scheme.assign(parsed)
        host = min(len(words) - 1, max(0, len(words) if request.host is None else request.host))
        state = int(parsed.state_at(np.array([0]), np.array([host]))[0])
        sums = dict(zip(assigned.roles, assigned.summands, strict=False))
        reasons = fitted.scheme.reasons(parsed)[parsed.offsets[state] : parsed.offsets[state + 1]]
        reasons += ["It comes after the host, so this state does not hold it."] * len(words)

        def described(word: str, role: str, rule: str) -> Answer:
            pairs = [(word, part) for part in sums.get(role, [role])] if role else []
            unseen, choices = not all(map(fitted.bindings.knows, pairs)), self._swaps_of(word)
            return {"word": word, "role": role, "rule": rule, "unseen": unseen, "choices": choices}

        def built(name: str, change: Intervention) -> Answer:
            for lacking, _ in change.unknown(fitted).values():
                return self._vector(name, None, words) | {"why": f"training never showed {lacking}"}
            return self._vector(name, change.states(fitted), words, state, change.originals[0])

        closed = Intervention(parsed, np.zeros(1, np.int64), parsed, is_surgery=False)
        vectors = [self._vector("Real encoding", self._real(words), words, state)]
        vectors.append(built("Closed form", closed))
        edit = ""
        if origin != words:
            if (start := self._real(origin)) is None:
                vectors.append(self._vector("After surgery", None, words))
            else:
                surgery = Intervention.on_one(before.with_encodings(start), parsed)
                vectors.append(built("After surgery", surgery))
            held = both.bindings(fitted.scheme.assign(both))
            shown = both.state_at(np.arange(2), np.full(2, host))
            edit = str(Edit.between(both.inputs, [held[n] for n in shown]))
        return {
            "tree": _tree(parsed.shapes[0].root),
            "words": list(map(described, words, chain(assigned[state], repeat("")), reasons)),
            "correct": self._correct(words),
            "vectors": vectors,
            "edit": edit,
            "host": host if self.data.task.hosting else None,
        }

    def analogy(self, request: Request) -> Answer:
        """`left_over` has the bindings of a − b + c, less those of any d, each with its count."""
        if self.data.task.hosting:
            raise RoleRulesError("an analogy needs one state for each input")
        texts = dict(zip("abcd", [*request.terms, ""], strict=False))
        if len(request.terms) not in (3, 4) or not all(texts[name].strip() for name in "abc"):
            raise RoleRulesError("an analogy needs a, b and c. You may leave d empty.")
        fitted, terms, left = self._fit(request), {}, Counter[Pair]()
        for (name, text), sign in zip(texts.items(), (1, -1, 1, -1), strict=True):
            if words := as_words(text):
                self.run.task.grammar.shape(words, f"term {name}")
                terms[name], parsed = words, self.data.parse([words])
                for pair in parsed.bindings(fitted.scheme.assign(parsed))[0]:
                    left[pair] += sign
        a, b, c = (self._real(terms[name]) for name in "abc")
        total = None if any(states is None for states in (a, b, c)) else a - b + c
        d = terms.get("d")
        vectors = [self._vector("a − b + c", total, d or terms["c"], origin=terms["c"])]
        vectors += [self._vector("Real encoding of d", self._real(d), d)] if d else []
        return {
            "predicted": None if d is None else not any(left.values()),
            "left_over": [[*pair, count] for pair, count in left.items() if count],
            "correct": None if d is None else self._correct(d),
            "vectors": vectors,
        }

    @with_one_blas_thread
    def score(self, request: Request) -> Answer:
        fitted, scored = self._fit(request), self.scored
        scores, rules = self.study.scores(fitted, "validation"), fitted.scheme
        figures = {"Roles": f"{scores.roles}", "R²": fit_text(scores.r2).removeprefix("R² ")}
        figures["Substitution"] = percent(scores.substitution, 2)
        if scores.surgery is not None and (suite := self.study.validation_suite):
            figures[f"Surgery, {counted(suite.typical_length, 'swap')}"] = percent(scores.surgery)
        for noun, count in (("Inputs", scores.unknown_inputs), ("Edits", scores.unknown_edits)):
            if count:
                figures[f"{noun} with an unknown word or role"] = f"{count:,}"
        own = self.schemes.named(request.scheme, request.rules)
        factors, switched = self.schemes.factors(own), self.schemes.switched(own, request.factors)
        # A formula does not set out to describe ROLE, and its size is its factors.
        if isinstance(rules, RuleList) and not factors:
            size = rules.size(self.data.splits.train)
            figures = {"Rules": f"{size}", "Tests": f"{rules.test_count}", **figures}
            if self.snapped is not None:
                renamed = compare(scored, rules.assign(scored), self.snapped).input_agreement
                exact = coverage(rules, scored, self.snapped).exact_match
                figures["Exact match with ROLE"] = percent(exact, 2)
                figures["The same, up to renaming"] = percent(renamed, 2)
        return {
            "figures": figures,
            "note": str(check_language(rules, scored)) if isinstance(rules, RuleList) else "",
            "switched": switched and self.schemes.editable(switched),
            "factors": [
                {"name": name, "about": feature_named(name).about, "is_own": is_own}
                for name, is_own in factors.items()
            ],
        }

    def file(self, request: Request) -> Answer:
        return {"text": self.schemes.as_file(request.rules, request.factors)}

    def _fit(self, request: Request) -> Fit:
        return self.schemes.fit(request.scheme, request.rules, request.factors)

    def _real(self, words: Words) -> Any:
        """[states, d], or None if the run has no such input and there is no network to ask."""
        if words in self.stored or self.network is None:
            return self.stored.get(words)
        return self.network.encode(Corpus([words]))

    def _correct(self, words: Words) -> str | None:
        known = self.answer_key.known.get(words) if self.answer_key else None
        output = self.run.task.interpret(words) if known is None else known
        return None if output is None else " ".join(output)

    def _vector(
        self, name: str, states: Any, words: Words, shown: int = 0, origin: Words | None = None
    ) -> Answer:
        """All the states are decoded, and one is shown."""
        if states is None:
            return {"name": name, "values": None, "output": None, "why": _NOT_STORED}
        key, values = self.answer_key, np.round(states[shown].astype(float), 4).tolist()
        output = key and " ".join(key.output(key.decode(states, [words], [origin or words])[0]))
        return {"name": name, "values": values, "output": output}

    def _swaps_of(self, word: str) -> list[str]:
        alike = self.classes.get(self.run.task.grammar.class_of(word), [])
        return [other for other in alike if other != word][:_MAX_CHOICES]

    def _example_analogy(self, inputs: list[Words]) -> list[str]:
        """Two swaps at different places of one input, made apart and together."""
        for words in inputs:
            swaps = [
                {n: others[0]} for n, others in enumerate(map(self._swaps_of, words)) if others
            ]
            if len(swaps) >= 2:
                changes = [swaps[0], {}, swaps[-1], swaps[0] | swaps[-1]]
                return [" ".join(c.get(n, word) for n, word in enumerate(words)) for c in changes]
        return [""] * 4


def _tree(node: Node | int) -> Answer:
    if isinstance(node, int):
        return {"position": node}
    return {"label": node.alias or node.label, "children": [_tree(c) for c in node.children]}
