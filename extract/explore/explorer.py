"""Answer the page's requests about a run. A request names no path or code, and saves nothing."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import chain, repeat
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from ..data.corpus import Corpus, Pair, Words, as_words
from ..data.roles import read_roles
from ..data.trees import Node
from ..runs.causal.analogies import answers
from ..runs.causal.intervention import Intervention
from ..runs.causal.outcome import Outcome, standard
from ..runs.causal.surgery import Edit
from ..runs.features.catalogue import feature_named
from ..runs.features.parsed import Parsed
from ..runs.fit.fit import Fit
from ..runs.opened import Run
from ..runs.schemes.diff import compare
from ..runs.schemes.reading import rule_line_numbers
from ..runs.schemes.rule_list import RuleList
from ..runs.schemes.verify import check_language, coverage
from ..runs.stages.fitted import FITTED_RULES
from ..runs.stages.role import snapped_file
from ..support.arrays import Floats
from ..support.errors import RoleRulesError
from ..support.threads import at_full_speed
from ..support.wording import counted, percent, r2_text
from . import verdicts
from .schemes import Schemes, about
from .switching import has_switches
from .verdicts import Vector

Answer = dict[str, Any]  # It goes to the page as JSON.
_MAX_CHOICES = 40  # Of the words offered for a swap. More would crowd the page.
_NOT_HELD = "It comes after the host, so this state does not hold it."


class Request(BaseModel):
    """The part of the page's state that it sends with an action."""

    model_config = ConfigDict(extra="forbid", strict=True)

    scheme: str = FITTED_RULES
    input: str = ""
    origin: str | None = None  # The input whose real encoding the swaps started from.
    terms: list[str] = []  # a, b, c and d of the analogy a − b + c = d. The last may be empty.
    rules: str | None = None  # The scheme's text, if it was edited.
    factors: list[str] | None = None  # Those that are switched on, if not the scheme's own.
    host: int | None = None  # Where each word has a state: the word whose state is shown, from 0.


class Explorer:
    """Answers the page's requests about one run. Each of the `actions` is a method."""

    page = "page.html"
    script = "page.js"
    request = Request
    actions = ("start", "analyse", "analogy", "score", "file")

    def __init__(self, run: Run) -> None:
        self.run = run
        self.folder = run.path
        self.study = run.study
        self.data = run.study.data
        self.schemes = Schemes(run)
        self._unedited_figures = cache(lambda name: self._figures(self.schemes.fits[name]))
        self.answer_key = self.study.test_suite.answer_key if self.study.test_suite else None
        self._why_no_output = "this run has no decoder"
        if run.summary.data.can_decode and self.study.network is None:
            self._why_no_output = "the page was started without --network"
        # Score on validation inputs, so that the test split stays unseen by rules tuned here.
        self.scored = self.data.splits.validation
        roles = run.path / snapped_file("validation")
        self.snapped = read_roles(roles, self.scored.corpus) if run.summary.role else None
        self.classes = run.task.word_classes(map(str, self.data.splits.train.words.values))
        self.stored: dict[Words, Floats] = {}
        for _, parsed in self.data.splits.items():
            states = np.split(parsed.encodings, parsed.last_states[:-1] + 1)
            self.stored.update(zip(parsed.inputs, states, strict=True))
        self.analyse(Request(input=" ".join(self.scored.inputs[0])))  # Only to warm caches.

    def start(self, request: Request) -> Answer:
        """Give what the page needs to open: the schemes, and examples to start from."""
        data = self.run.summary.data
        by_length = sorted(self.scored.inputs, key=len)
        return {
            "title": f"{self.run.path.name}: grammar {data.task}",
            "schemes": {name: about(name, self.run) for name in self.schemes.fits},
            "texts": self.schemes.texts,
            "input": " ".join(by_length[len(by_length) // 10]),
            "analogy": None if data.hosts else self._example_analogy(by_length),
            "missing": "" if self.answer_key else f"Nothing can be decoded: {self._why_no_output}.",
            "scores_note": self._scores_note(),
        }

    def analyse(self, request: Request) -> Answer:
        """Show an input's parse and roles, its substitution, and any surgery from an `origin`."""
        fitted = self._fit(request)
        origin = as_words(request.origin or request.input)
        words = as_words(request.input)
        both = self.data.parse([origin, words] if origin != words else [words])
        parsed = both.take([len(both) - 1])  # `words` alone.
        last = len(words) - 1
        host = last if request.host is None else min(last, max(0, request.host))
        state = int(parsed.state_at(np.array([0]), np.array([host]))[0])
        substitution = Intervention(parsed, np.zeros(1, np.int64), parsed, is_surgery=False)
        real = self._vector("Real encoding", self._real_states(words), words, state)
        summed = self._intervened("Sum of the words' vectors", fitted, substitution, state)
        correct = self._correct_output(words)
        vectors = [real, summed]
        said = [
            verdicts.on_trial("Substitution", summed, verdicts.outcome_of(summed, real, correct)),
            verdicts.on_input(real, correct),
        ]
        edit = None
        if origin != words:
            after, unedited = self._after_surgery(fitted, both.take([0]), parsed, state)
            vectors.append(after)
            outcome = verdicts.outcome_of(after, real, correct, unedited)
            bindings = both.bindings(fitted.scheme.assign(both))
            shown = both.state_at(np.arange(2), np.full(2, host))
            change = Edit.between(both.inputs, [bindings[n] for n in shown])
            edit = {
                "sum": f"e({change.before}) {change.difference()}",
                "said": verdicts.on_trial("Surgery", after, outcome),
            }
        return {
            "tree": _tree(parsed.shapes[0].root),
            "words": self._word_rows(fitted, self._text(request), parsed, state),
            "correct": correct,
            "said": " ".join(said).rstrip(),
            "vectors": vectors,
            "edit": edit,
            "host": host if self.data.task.hosting else None,
        }

    def _word_rows(self, fitted: Fit, text: str, parsed: Parsed, state: int) -> list[Answer]:
        """Describe each word of one input: its role in a state, and why `text` gives it that."""
        assigned = fitted.scheme.assign(parsed)
        summands = dict(zip(assigned.roles, assigned.summands, strict=False))
        line_of_rule = dict(enumerate(rule_line_numbers(text)))
        in_state = slice(parsed.offsets[state], parsed.offsets[state + 1])
        # Each is padded, for the words that the state does not hold.
        roles = chain(assigned[state], repeat(""))
        reasons = chain(fitted.scheme.reasons(parsed)[in_state], repeat(_NOT_HELD))
        lines = chain(map(line_of_rule.get, fitted.scheme.fired(parsed)[in_state]), repeat(None))
        rows = []
        for word, role, why, line in zip(parsed.inputs[0], roles, reasons, lines, strict=False):
            pairs = [(word, part) for part in summands.get(role, [role])] if role else []
            why = re.sub(r"^rule \d+ +", "", why)  # The page shows the line's number instead.
            row: Answer = {"word": word, "role": role, "why": why, "line": line}
            row["unseen"] = not all(map(fitted.bindings.knows, pairs))
            row["choices"] = self._swaps_of(word)
            rows.append(row)
        return rows

    def analogy(self, request: Request) -> Answer:
        """Decode a − b + c, and say whether it gives d's output and the scheme predicts that."""
        if self.data.task.hosting:
            raise RoleRulesError("an analogy needs one state for each input")
        if len(request.terms) not in (3, 4) or not all(text.strip() for text in request.terms[:3]):
            raise RoleRulesError("an analogy needs a, b and c. You may leave d empty.")
        fitted = self._fit(request)
        terms = {n: as_words(t) for n, t in zip("abcd", request.terms, strict=False) if t.strip()}
        for name, words in terms.items():
            self.run.task.grammar.shape(words, f"term {name}")  # It raises if they do not parse.
        a, b, c = reals = [self._real_states(terms[name]) for name in "abc"]
        unstored = [terms[name] for name, real in zip("abc", reals, strict=True) if real is None]
        total = None if unstored else a - b + c

        def try_as_d(words: Words) -> tuple[list[Vector], Outcome | None]:
            def decoded(states: Floats | None) -> Vector:
                named = unstored[0] if unstored else words
                return self._vector("a − b + c", states, named, origin=terms["c"])

            summed = decoded(total)
            real = self._vector("Real encoding of d", self._real_states(words), words)
            # If a or c alone decodes to the same output, the analogy is no evidence.
            alone = (decoded(states)["output"] for states in (a, c))
            unedited = summed["output"] if summed["output"] in alone else None
            correct = self._correct_output(words)
            return [summed, real], verdicts.outcome_of(summed, real, correct, unedited)

        def holds(words: Words) -> bool:
            _, outcome = try_as_d(words)
            return outcome is not None and outcome.succeeded

        # Only the user's own d can make an analogy fail, so a guess counts only if it holds.
        guesses = _guesses(terms["a"], terms["b"], terms["c"])
        accepted = filter(self.run.task.grammar.accepts, guesses)
        d = terms.get("d") or next(filter(holds, accepted), None)
        left_over = self._left_over(fitted, [terms["a"], terms["b"], terms["c"], d])
        vectors, outcome = try_as_d(d or terms["c"])
        is_edited = fitted is not self.schemes.fits[request.scheme]
        scheme = f"your edit of {request.scheme}" if is_edited else request.scheme
        said = [
            verdicts.on_analogy(" ".join(d or ()), vectors[0], outcome),
            verdicts.on_bindings(scheme, has_d=bool(d), cancel=not left_over),
        ]
        return {
            "said": " ".join(said),
            "left_over": left_over,
            "correct": self._correct_output(d) if d else None,
            "vectors": vectors if d else vectors[:1],
        }

    def _left_over(self, fitted: Fit, terms: list[Words | None]) -> list[list[object]]:
        """List the bindings that do not cancel in a − b + c − d, each as [word, role, count]."""
        counts: Counter[Pair] = Counter()
        for term, sign in zip(terms, (1, -1, 1, -1), strict=True):
            if term:
                parsed = self.data.parse([term])
                for pair in parsed.bindings(fitted.scheme.assign(parsed))[0]:
                    counts[pair] += sign
        return [[*pair, count] for pair, count in counts.items() if count]

    @at_full_speed
    def score(self, request: Request) -> Answer:
        """Score the scheme with the user's edits and factor switches, and without them."""
        fitted = self._fit(request)
        text = self._text(request)
        unedited = self._unedited_figures(request.scheme)
        is_changed = fitted is not self.schemes.fits[request.scheme]
        factors = self.schemes.factors(self.schemes.text(request.scheme, request.rules, None))
        rules = fitted.scheme
        return {
            "figures": self._figures(fitted) if is_changed else unedited,
            "was": unedited if is_changed else None,
            "idle": self._unused_lines(rules, text) if text and isinstance(rules, RuleList) else "",
            "text": text,
            "factors": [
                {"name": name, "about": feature_named(name).about, "is_own": is_own}
                for name, is_own in factors.items()
            ],
        }

    def file(self, request: Request) -> Answer:
        """Give the editor's rules as a file to download."""
        return {"text": self.schemes.as_file(self._text(request))}

    def _figures(self, fitted: Fit) -> dict[str, str]:
        """Format a fit's scores on the validation inputs, by their headings."""
        scores = self.study.scores(fitted, "validation")
        rules = fitted.scheme
        figures = {"Roles": f"{scores.roles}", "R²": r2_text(scores.r2).removeprefix("R² ")}
        if scores.substitution is not None:
            figures["Substitution"] = percent(scores.substitution, 2)
        suite = self.study.validation_suite
        if scores.surgery is not None and suite:
            figures[f"Surgery, {counted(suite.typical_length, 'swap')}"] = percent(scores.surgery)
        for noun, count in (("Inputs", scores.unknown_inputs), ("Edits", scores.unknown_edits)):
            if count:
                figures[f"{noun} with an unknown word or role"] = f"{count:,}"
        # Formulas skip these figures: they do not imitate ROLE, and are measured in factors.
        if isinstance(rules, RuleList) and not has_switches(rules):
            size = rules.size(self.data.splits.train)
            figures = {"Rules": f"{size}", "Tests": f"{rules.test_count}", **figures}
            if self.snapped is not None:
                renamed = compare(self.scored, rules.assign(self.scored), self.snapped)
                exact = coverage(rules, self.scored, self.snapped).exact_match
                figures["Exact match with ROLE"] = percent(exact, 2)
                figures["The same, up to renaming"] = percent(renamed.input_agreement, 2)
        return figures

    def _scores_note(self) -> str:
        if (suite := self.study.validation_suite) is None:
            return ""
        substitution, surgery = (
            standard(is_correct_known=trials.by_correctness) for trials in suite.headline.values()
        )
        return (
            f"Substitution is how often the sum decodes to {substitution}. Surgery is how often "
            f"the real encoding, edited to swap some words, decodes to {surgery} for the new input."
        )

    def _unused_lines(self, rules: RuleList, text: str) -> str:
        """Say which lines of the rules give no word its role, and why."""
        check = check_language(rules, self.scored)
        lines = rule_line_numbers(text)
        inputs = counted(check.inputs, "input")
        too_late = f"comes too late: on {inputs}, earlier lines take all its words"
        causes = dict.fromkeys(check.never_match, f"matches no word of {inputs}")
        causes |= dict.fromkeys(check.shadowed, too_late)
        return " ".join(f"Line {lines[n - 1]} {cause}." for n, cause in sorted(causes.items()))

    def _text(self, request: Request) -> str:
        return self.schemes.text(request.scheme, request.rules, request.factors)

    def _fit(self, request: Request) -> Fit:
        return self.schemes.fit(request.scheme, self._text(request))

    def _real_states(self, words: Words) -> Any:
        """Give an input's states [states, d]. None if none are stored and no network is loaded."""
        if words in self.stored or self.study.network is None:
            return self.stored.get(words)
        return self.study.network.encode(Corpus([words]))

    def _correct_output(self, words: Words) -> str | None:
        known = self.answer_key.known.get(words) if self.answer_key else None
        output = self.run.task.interpret(words) if known is None else known
        return None if output is None else " ".join(output)

    def _intervened(self, name: str, fitted: Fit, change: Intervention, shown: int) -> Vector:
        """Make and decode the states of a substitution or a surgery, if the fit has the vectors."""
        if unknown := change.unknown(fitted):
            lacking, _ = next(iter(unknown.values()))
            return _missing_vector(name, f"training never showed {lacking}")
        words = change.edited.inputs[0]
        return self._vector(name, change.states(fitted), words, shown, change.originals[0])

    def _after_surgery(
        self, fitted: Fit, before: Parsed, after: Parsed, shown: int
    ) -> tuple[Vector, str | None]:
        """Return the vector after surgery, and what the encoding decodes to without it."""
        name = "After surgery"
        origin = before.inputs[0]
        if (start := self._real_states(origin)) is None:
            return self._vector(name, None, origin), None
        try:
            surgery = Intervention.on_one(before.with_encodings(start), after)
        except RoleRulesError as error:  # The new word has another number of tokens.
            return _missing_vector(name, str(error)), None
        unedited = self._vector(name, start, after.inputs[0], origin=origin)["output"]
        return self._intervened(name, fitted, surgery, shown), unedited

    def _vector(
        self, name: str, states: Any, words: Words, shown: int = 0, origin: Words | None = None
    ) -> Vector:
        """Decode `states` [states, d] as `words`, edited from `origin`. Row `shown` is charted."""
        if states is None:
            return _missing_vector(name, f"the run has no encoding of “{' '.join(words)}”")
        values = np.round(states[shown].astype(float), 4).tolist()
        output = None
        if key := self.answer_key:
            output = " ".join(key.output(key.decode(states, [words], [origin or words])[0]))
        return {"name": name, "values": values, "output": output, "why": self._why_no_output}

    def _swaps_of(self, word: str) -> list[str]:
        alike = self.classes.get(self.run.task.grammar.class_of(word), [])
        return [other for other in alike if other != word][:_MAX_CHOICES]

    def _example_analogy(self, inputs: list[Words]) -> list[str]:
        """Choose a, b and c: b is an input, and a and c each differ from it in a different word."""
        for words in inputs:
            positions = [n for n, word in enumerate(words) if self._swaps_of(word)]
            if len(positions) >= 2:
                a, c = list(words), list(words)
                for term, n in ((a, positions[0]), (c, positions[-1])):
                    term[n] = self._swaps_of(words[n])[0]
                return [" ".join(term) for term in (a, words, c)]
        return ["", "", ""]


def _guesses(a: Words, b: Words, c: Words) -> Iterator[Words]:
    """Work out a − b + c by positions, and then by putting one term in b's place in the other."""
    yield from answers(a, b, c).values()
    for whole, part in ((a, c), (c, a)):
        for at in range(len(whole)):
            if whole[at : at + len(b)] == b:
                yield whole[:at] + part + whole[at + len(b) :]


def _missing_vector(name: str, why: str) -> Vector:
    return {"name": name, "values": None, "output": None, "why": why}


def _tree(node: Node | int) -> Answer:
    if isinstance(node, int):
        return {"position": node}
    return {"label": node.alias or node.label, "children": [_tree(c) for c in node.children]}
