"""What the page can ask of a run. Nothing here takes a path or code from the page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from ..causal.intervention import Intervention
from ..causal.surgery import Edit
from ..data.corpus import Corpus, Pair, Words, as_words
from ..data.roles import read_roles
from ..data.trees import Node
from ..features.catalogue import feature_named
from ..fit.approximation import Approximation
from ..schemes.diff import compare
from ..schemes.rule_list import RuleList
from ..schemes.verify import check_language, coverage
from ..store.finished import Run
from ..store.stages.fitted import FITTED_RULES
from ..store.stages.role import snapped_file
from ..support.errors import RoleRulesError
from ..support.threads import with_one_blas_thread
from ..support.wording import counted, fit_text, percent
from .schemes import EDITED, Schemes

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
    def __init__(self, run: Run) -> None:
        self.run, self.study, self.data = run, run.study, run.study.data
        suite, splits = self.study.scorer.test_suite, self.data.splits
        # Whatever a user tunes here, the test split must still be fair to it.
        self.answer_key, self.scored = suite.answer_key if suite else None, splits.validation
        roles = run.path / snapped_file("validation")
        self.snapped = read_roles(roles, self.scored.corpus) if run.summary.role else None
        self.classes = run.task.word_classes(map(str, splits.train.words.values))
        self.stored = {
            words: states
            for _, parsed in splits.items()
            for words, states in zip(
                parsed.inputs, np.split(parsed.encodings, parsed.last_states[:-1] + 1), strict=True
            )
        }
        self.schemes = Schemes(run)
        self.actions: dict[str, Callable[[Request], dict[str, Any]]] = {
            "start": self.start,
            "analyse": self.analyse,
            "analogy": self.analogy,
            "rules": self.edit_rules,
            "score": self.score,
            "file": lambda r: {"text": self.schemes.as_file(r.rules, r.factors)},
        }
        self.analyse(Request(input=" ".join(self.scored.inputs[0])))

    def start(self, request: Request) -> dict[str, Any]:
        data, scored = self.run.summary.data, self.scored
        missing = ""
        if self.answer_key is None:
            missing = "Nothing can be decoded, because " + (
                "the network was not named. Start the page with --network."
                if data.can_decode
                else "this run has no decoder."
            )
        return {
            "title": f"{self.run.path.name}: grammar {data.task}",
            "schemes": list(self.schemes.fits),
            "texts": {
                name: self.schemes.editable(rules) for name, rules in self.schemes.files.items()
            },
            "input": " ".join(
                scored.inputs[int(np.argsort(scored.lengths, kind="stable")[len(scored) // 10])]
            ),
            "analogy": None if data.hosts else self._example_analogy(),
            "missing": missing,
        }

    def analyse(self, request: Request) -> dict[str, Any]:
        fitted = self._fit(request)
        origin, words = as_words(request.origin or request.input), as_words(request.input)
        both = self.data.parse([origin, words] if origin != words else [words])
        before, parsed = both.take([0]), both.take([len(both) - 1])
        assigned = fitted.scheme.assign(parsed)
        host = min(len(words) - 1, max(0, len(words) if request.host is None else request.host))
        state = int(parsed.state_at(np.array([0]), np.array([host]))[0])
        roles, sums = assigned[state], dict(zip(assigned.roles, assigned.summands, strict=False))
        rows = np.zeros(1, np.int64)
        closed = Intervention(parsed, rows, parsed, is_surgery=False)
        reasons = fitted.scheme.reasons(parsed)[parsed.offsets[state] : parsed.offsets[state + 1]]
        reasons += ["It comes after the host, so this state does not hold it."] * len(words)
        answer: dict[str, Any] = {
            "tree": _tree(parsed.shapes[0].root),
            "words": [
                {
                    "word": word,
                    "role": role,
                    "rule": reasons[n],
                    "unseen": role != ""
                    and not all(fitted.bindings.knows((word, r)) for r in sums.get(role, [role])),
                    "choices": [
                        w for w in self.classes.get(parsed.grammar.class_of(word), []) if w != word
                    ][:_MAX_CHOICES],
                }
                for n, (word, role) in enumerate(zip_longest(words, roles, fillvalue=""))
            ],
            "correct": self._correct(words),
            "vectors": [
                self._vector("Real encoding", self._real(words), words, state),
                self._built("Closed form", closed, fitted, state),
            ],
            "edit": "",
            "host": host if self.data.task.hosting else None,
        }
        if origin != words:
            edited = self._vector("After surgery", None, words)
            if (start := self._real(origin)) is not None:
                surgery = Intervention.on_one(before.with_encodings(start), parsed)
                edited = self._built("After surgery", surgery, fitted, state)
            answer["vectors"].append(edited)
            held = both.bindings(fitted.scheme.assign(both))
            shown = both.state_at(np.arange(2), np.full(2, host))
            answer["edit"] = str(Edit.between(both.inputs, [held[state] for state in shown]))
        return answer

    def analogy(self, request: Request) -> dict[str, Any]:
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
        return {
            "predicted": None if d is None else not any(left.values()),
            "left_over": [[*pair, count] for pair, count in left.items() if count],
            "correct": None if d is None else self._correct(d),
            "vectors": vectors
            + ([self._vector("Real encoding of d", self._real(d), d)] if d else []),
        }

    def edit_rules(self, request: Request) -> dict[str, Any]:
        self.schemes.read(request.rules)
        self.schemes.last_edit = request.rules
        return self.score(request.model_copy(update={"scheme": EDITED}))

    @with_one_blas_thread
    def score(self, request: Request) -> dict[str, Any]:
        fitted, scored, scorer = self._fit(request), self.scored, self.study.scorer
        figures, rules = scorer.scores(fitted, "validation"), fitted.scheme
        rows = {"Roles": f"{figures.roles}", "R²": fit_text(figures.r2).removeprefix("R² ")}
        rows["Substitution"] = percent(figures.substitution, 2)
        if figures.surgery is not None and (suite := scorer.validation_suite):
            rows[f"Surgery, {counted(suite.typical_length, 'swap')}"] = percent(figures.surgery)
        for noun, count in (("Inputs", figures.unknown_inputs), ("Edits", figures.unknown_edits)):
            if count:
                rows[f"{noun} with an unknown word or role"] = f"{count:,}"
        if isinstance(rules, RuleList):
            size = rules.size(self.data.splits.train)
            rows = {"Rules": f"{size}", "Tests": f"{rules.test_count}", **rows}
            if self.snapped is not None:
                renamed = compare(scored, rules.assign(scored), self.snapped).input_agreement
                exact = coverage(rules, scored, self.snapped).exact_match
                rows["Exact match with ROLE"] = percent(exact, 2)
                rows["The same, up to renaming"] = percent(renamed, 2)
        return {
            "scheme": request.scheme,
            "figures": rows,
            "note": str(check_language(rules, scored)) if isinstance(rules, RuleList) else "",
            "switched": self.schemes.switched_text(request.scheme, request.rules, request.factors),
            "factors": [
                {"name": name, "about": feature_named(name).about, "is_own": is_own}
                for name, is_own in self.schemes.factors(request.scheme, request.rules).items()
            ],
        }

    def _fit(self, request: Request) -> Approximation:
        return self.schemes.fit(request.scheme, request.rules, request.factors)

    def _real(self, words: Words) -> Any:
        if words in self.stored or self.study.network is None:
            return self.stored.get(words)
        return self.study.network.encode(Corpus([words]))

    def _correct(self, words: Words) -> str | None:
        known = self.answer_key.known.get(words) if self.answer_key else None
        output = self.run.task.interpret(words) if known is None else known
        return None if output is None else " ".join(output)

    def _built(
        self, name: str, intervention: Intervention, fitted: Approximation, shown: int
    ) -> dict[str, Any]:
        words, origin = intervention.edited.inputs[0], intervention.originals[0]
        for lacking, _ in intervention.unknown(fitted).values():
            return {**self._vector(name, None, words), "why": f"training never showed {lacking}"}
        return self._vector(name, intervention.states(fitted), words, shown, origin)

    def _vector(
        self, name: str, states: Any, words: Words, shown: int = 0, origin: Words | None = None
    ) -> dict[str, Any]:
        """All the states are decoded, and one is shown."""
        if states is None:
            return {"name": name, "values": None, "output": None, "why": _NOT_STORED}
        key, values = self.answer_key, np.round(states[shown].astype(float), 4).tolist()
        output = key and " ".join(key.output(key.decode(states, [words], [origin or words])[0]))
        return {"name": name, "values": values, "output": output}

    def _example_analogy(self) -> list[str]:
        """Two swaps at different places of one input, made apart and together."""
        grammar = self.run.task.grammar
        for words in sorted(self.scored.inputs, key=len):
            options = [
                (n, other)
                for n, word in enumerate(words)
                for other in [w for w in self.classes.get(grammar.class_of(word), []) if w != word][
                    :1
                ]
            ]
            if len(options) >= 2:
                first, second = dict(options[:1]), dict(options[-1:])
                changes: list[dict[int, str]] = [first, {}, second, first | second]
                return [" ".join(c.get(n, word) for n, word in enumerate(words)) for c in changes]
        return [""] * 4


def _tree(node: Node | int) -> dict[str, Any]:
    if isinstance(node, int):
        return {"position": node}
    return {"label": node.alias or node.label, "children": [_tree(c) for c in node.children]}
