"""What the page can ask of a run. Nothing here takes a path or code from the page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from ..api import SNAPPED, Run
from ..audit.intervention import Intervention
from ..audit.surgery import Edit
from ..corpus.corpus import Corpus, Pair, Words, as_words
from ..corpus.roles import read_roles
from ..corpus.trees import Node
from ..rules.diff import compare
from ..rules.reading import parse_rules
from ..rules.verify import check_language, coverage
from ..rules.writing import GRAMMAR_MARK, format_rules
from ..stages.fitted import FITTED_RULES
from ..stages.role import snapped_file
from ..stages.role_rules import ROLE_RULES
from ..support.errors import RoleRulesError
from ..support.threads import with_one_blas_thread
from ..support.wording import percent
from ..tpr.approximation import Approximation

EDITED = "edited rules"
_MAX_CHOICES = 40


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    scheme: str = FITTED_RULES
    input: str = ""
    origin: str | None = None  # The input whose real encoding the swaps started from.
    terms: list[str] = []  # a, b, c and d of the analogy a − b + c = d.
    rules: str = ""


class Explorer:
    def __init__(self, run: Run) -> None:
        self.run, self.study, self.data = run, run.study, run.study.data
        suite, splits = self.study.scorer.test_suite, self.data.splits
        self.answer_key, test = suite.answer_key if suite else None, splits.test
        self.snapped = read_roles(run.path / snapped_file("test"), test.corpus)
        self.classes = run.task.word_classes(map(str, splits.train.words.values))
        self.stored = {
            words: parsed.encodings[row]
            for _, parsed in splits.items()
            for row, words in enumerate(parsed.inputs)
        }
        self.editable = {FITTED_RULES: run.fitted_rules, ROLE_RULES: run.role_rules}
        schemes = {**self.editable, SNAPPED: run.scheme(SNAPPED)}
        # Fitting everything now keeps each answer quick.
        self.fits = {name: self.study.approximator.fit(found) for name, found in schemes.items()}
        self.fits.update(self.study.approximator.baselines)
        self.actions: dict[str, Callable[[Request], dict[str, Any]]] = {
            "start": self.start,
            "analyse": self.analyse,
            "analogy": self.analogy,
            "rules": self.edit_rules,
        }
        self.analyse(Request(input=" ".join(test.inputs[0])))

    def start(self, request: Request) -> dict[str, Any]:
        data, test = self.run.summary.data, self.data.splits.test
        missing = ""
        if self.answer_key is None:
            missing = "Nothing can be decoded, because " + (
                "the network was not named. Start the page with --network."
                if data.can_decode
                else "this run has no decoder."
            )
        return {
            "title": f"{self.run.path.name}: grammar {data.task}",
            "schemes": list(self.fits),
            "texts": {
                name: format_rules(rules, hidden=data.hidden).split(GRAMMAR_MARK)[0]
                for name, rules in reversed(self.editable.items())
            },
            "input": " ".join(
                test.inputs[int(np.argsort(test.lengths, kind="stable")[len(test) // 10])]
            ),
            "analogy": self._example_analogy(),
            "missing": missing,
        }

    def analyse(self, request: Request) -> dict[str, Any]:
        fitted = self._fit(request.scheme)
        origin, words = as_words(request.origin or request.input), as_words(request.input)
        both = self.data.parse([origin, words] if origin != words else [words])
        before, parsed = both.take([0]), both.take([len(both) - 1])
        assigned = fitted.scheme.assign(parsed)
        roles, sums = assigned[0], dict(zip(assigned.roles, assigned.summands, strict=False))
        closed, real = fitted.encode(parsed)[0], self._real(words)
        reasons = fitted.scheme.reasons(parsed)
        answer: dict[str, Any] = {
            "tree": _tree(parsed.shapes[0].root),
            "words": [
                {
                    "word": word,
                    "role": role,
                    "rule": reasons[n],
                    "unseen": not all(
                        fitted.bindings.knows((word, r)) for r in sums.get(role, [role])
                    ),
                    "choices": [
                        w for w in self.classes.get(parsed.grammar.class_of(word), []) if w != word
                    ][:_MAX_CHOICES],
                }
                for n, (word, role) in enumerate(zip(words, roles, strict=True))
            ],
            "correct": self._correct(words),
            "vectors": [
                self._vector("Real encoding", real, words),
                self._vector("Closed form", closed, words),
            ],
            "edit": "",
        }
        if origin != words:
            edited = None
            if (start := self._real(origin)) is not None:
                surgery = Intervention.on_one(before.with_encodings(start[None]), parsed)
                edited = surgery.states(fitted)[0]
            answer["vectors"].append(self._vector("After surgery", edited, words))
            answer["edit"] = str(
                Edit.between(both.inputs, both.bindings(fitted.scheme.assign(both)))
            )
        return answer

    def analogy(self, request: Request) -> dict[str, Any]:
        if len(request.terms) != 4:
            raise RoleRulesError("an analogy has four inputs: a − b + c = d")
        a, b, c, d = self.run.task.parse(request.terms).inputs
        fitted = self._fit(request.scheme)
        left, right = (
            Counter(self._bindings(fitted, x) + self._bindings(fitted, y))
            for x, y in ((a, c), (b, d))
        )
        real = [vector for vector in map(self._real, (a, b, c)) if vector is not None]
        return {
            "predicted": left == right,
            "correct": self._correct(d),
            "vectors": [
                self._vector(
                    "a − b + c", real[0] - real[1] + real[2] if len(real) == 3 else None, d
                ),
                self._vector("Real encoding of d", self._real(d), d),
            ],
        }

    @with_one_blas_thread
    def edit_rules(self, request: Request) -> dict[str, Any]:
        """The task is fixed, so a `grammar` line in the text opens no file."""
        rules = parse_rules(request.rules, "the rules", self.run.task)
        test = self.data.splits.test
        self.fits[EDITED] = fitted = self.study.approximator.fit(rules)
        self.editable[EDITED] = rules
        figures = self.study.scorer.scores(fitted, "test", surgery=False)
        covered = coverage(rules, test, self.snapped)
        renamed = compare(test, rules.assign(test), self.snapped)
        rows = {
            "Rules": f"{covered.rules}",
            "Tests": f"{covered.tests}",
            "Exact match with ROLE": percent(covered.exact_match, 2),
            "The same, up to renaming": percent(renamed.input_agreement, 2),
            "R²": f"{figures.r2:.3f}",
            "Substitution": percent(figures.substitution, 2),
        }
        return {"scheme": EDITED, "figures": rows, "note": str(check_language(rules, test))}

    def _fit(self, name: str) -> Approximation:
        if name not in self.fits:
            raise RoleRulesError(f"there is no scheme {name!r}; there are {', '.join(self.fits)}")
        return self.fits[name]

    def _bindings(self, fitted: Approximation, words: Words) -> list[Pair]:
        parsed = self.data.parse([words])
        return parsed.bindings(fitted.scheme.assign(parsed))[0]

    def _real(self, words: Words) -> Any:
        if words in self.stored or self.study.network is None:
            return self.stored.get(words)
        return self.study.network.encode(Corpus([words]))[0]

    def _correct(self, words: Words) -> str | None:
        known = self.answer_key.known.get(words) if self.answer_key else None
        output = self.run.task.interpret(words) if known is None else known
        return None if output is None else " ".join(output)

    def _vector(self, name: str, vector: Any, words: Words) -> dict[str, Any]:
        if vector is None:
            return {"name": name, "values": None, "output": None}
        decoded = (
            self.answer_key.network.decode(vector[None], [words])[0] if self.answer_key else None
        )
        values = np.round(vector.astype(float), 4).tolist()
        return {
            "name": name,
            "values": values,
            "output": None if decoded is None else " ".join(decoded),
        }

    def _example_analogy(self) -> list[str]:
        """Two swaps at different places of one input, made apart and together."""
        grammar = self.run.task.grammar
        for words in sorted(self.data.splits.test.inputs, key=len):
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
