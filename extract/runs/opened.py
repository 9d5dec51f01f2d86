"""A finished run's folder, and what can be asked of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..data.corpus import Words, as_words
from ..networks.checked import Network
from ..storage.records import read_record
from ..support.errors import RoleRulesError, log
from ..support.progress import Progress
from ..support.threads import at_full_speed
from ..support.usercode import load_function
from ..tasks.task import FeatureFunction, Interpreter
from .causal.addition import Addition, addition, times
from .causal.analogies import AnalogyResults, from_file, generate, try_analogies
from .causal.results import Audit
from .causal.study import FitScores, Study
from .causal.suite import TrialSuite
from .causal.surgery import Surgery, run_surgery, swapped
from .features.catalogue import fault_in
from .features.parsed import parse
from .fit.equation import Equation
from .fit.weights import load_weights
from .folder.integrity import files_read_back, require_unchanged
from .folder.manifest import read_manifest
from .preparing.stored_states import ENCODINGS
from .preparing.tracing import own_outputs
from .schemes.formula import Factor
from .schemes.reading import load_rules, parse_rules
from .schemes.rule_list import RuleList
from .schemes.scheme import FunctionScheme, RoleScheme, scheme_of
from .schemes.writing import FORMAT
from .settings import FROM_PYTHON, Settings, split_objects
from .stages.audit import replay_command
from .stages.equation import WEIGHTS, compact_equation
from .stages.fitted import FITTED_RULES
from .stages.role import ROLE_FILE
from .stages.role_rules import CORE_RULES, ROLE_RULES
from .stored.reopening import reopen, stored_task
from .stored.summary import SUMMARY, Summary

if TYPE_CHECKING:
    import pandas as pd

SchemeLike = RuleList | str | Path | Callable[[list[str]], Sequence[object]]
SNAPPED = "ROLE"


class Run:
    """A finished run's folder. A user's network, interpreter and features run only if given here.

    Where a method takes a `scheme`, it may be a rule list, a rules file, the name of a hand-made
    scheme such as "LTR", "ROLE" for the snapped roles, a line such as "formula position * length",
    or a function from words to roles.
    The default is the folder's `fitted.rules`, with any edits made to it.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        network: Network | str | None = None,
        interpreter: Interpreter | str | None = None,
        features: FeatureFunction | str | None = None,
        device: str = "cpu",
    ) -> None:
        self.path = Path(path)
        self._manifest = read_manifest(self.path)
        if not self._manifest.finished:
            raise RoleRulesError(
                f"the run in {path} is not finished. The same `rolerules run` command resumes it."
            )
        # The encodings can be large, so `study` checks them only once they are needed.
        small = [name for name in files_read_back(self._manifest) if name != ENCODINGS]
        require_unchanged(self.path, self._manifest, small)
        self.summary = read_record(self.path / SUMMARY, Summary)
        self.task = stored_task(self.path, self.summary.data, interpreter, features)
        self._network = network
        self._device = device
        data = self.summary.data
        if data.can_decode and not data.used_interpreter and data.budget is None:
            # Features of the output come from the network, which is loaded only if one is used.
            self.task = self.task.traced(own_outputs=self._own_outputs, by_network=True)
        named = {"network": network, "interpreter": interpreter, "features": features}
        self._code_settings, _ = split_objects(named)

    def _own_outputs(self, inputs: Sequence[Words]) -> Sequence[Words | None]:
        suite = self._test_suite("the output's features need")
        return own_outputs(suite.answer_key.network, inputs)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}: {self.summary.audit.verdict})"

    def _repr_html_(self) -> str:
        from .report.html import notebook_html

        return notebook_html(self.summary)

    @property
    def role_rules(self) -> RuleList:
        self._require_role()
        return load_rules(self.path / ROLE_RULES, self.task)

    @property
    def core_rules(self) -> RuleList:
        self._require_role()
        return load_rules(self.path / CORE_RULES, self.task)

    def _require_role(self) -> None:
        if self.summary.role is None:
            raise RoleRulesError(self.summary.why_no_role)

    @property
    def fitted_rules(self) -> RuleList:
        return load_rules(self.path / FITTED_RULES, self.task)

    @property
    def rules_files(self) -> tuple[str, ...]:
        optional = {ROLE_RULES: self.summary.role_rules, CORE_RULES: self.summary.core_rules}
        return FITTED_RULES, *(name for name, record in optional.items() if record)

    @property
    def comparison(self) -> pd.DataFrame:
        """Every role scheme's scores on the test inputs."""
        return self.summary.table("comparison").set_index("name")

    @property
    def frontier(self) -> pd.DataFrame:
        """The test figures of the best formula of each size."""
        return self.summary.frontier.table("rows").drop(columns="text").set_index("rules")

    def frontier_rules(self, size: int) -> RuleList:
        """Return the rules of another row of the frontier."""
        return self.summary.frontier.row(size).rule_list(self.task)

    @at_full_speed
    def fit(self, scheme: SchemeLike | None = None) -> FitScores:
        """Fit a scheme on the training split, and score it on the test split."""
        return self.study.scores(self.study.scheme_fitter.fit(self.scheme(scheme)), "test")

    @at_full_speed
    def add(self, feature: str, scheme: SchemeLike | None = None) -> Addition:
        """Measure what a feature adds to a scheme as one more factor, beside a random factor."""
        if fault := fault_in(feature, self.task.grammar):
            raise RoleRulesError(fault)
        study = self.study
        base = self.scheme(scheme)
        factor = Factor(feature)
        longer = FunctionScheme(lambda parsed: times(base, parsed, factor.column(parsed)))
        if study.data.splits.train.looks_ahead(feature):
            raise RoleRulesError(f"the feature {feature} depends on words after the host")
        values = len(factor.column(study.data.splits.train).values)
        joined = partial(times, base)
        return addition(study, base, joined, longer, name=feature, values=values)

    @at_full_speed
    def equation(self, rules: RuleList | str | Path | None = None) -> Equation:
        """Return the run's stored equation, or fit a new one for other rules or another network."""
        wanted = self.scheme(rules)
        if not isinstance(wanted, RuleList):
            raise RoleRulesError(f"an equation needs rules as its role function, not {rules}")
        saved = self.summary.fitted_rules
        if self._network is None and str(wanted) == str(saved.rule_list(self.task)):
            parse = self.study.data.parse if self.summary.data.has_word_features else None
            factors = load_weights(self.path / WEIGHTS, self.task.grammar.class_of)
            return Equation(wanted, factors, parse, self.summary.data.layers)
        return compact_equation(self.study, wanted)

    @at_full_speed
    def audit(
        self,
        scheme: SchemeLike | None = None,
        *,
        exhaustive: bool = False,
        progress: Progress | None = None,
    ) -> Audit:
        """Refit the scheme and audit it. `changes` compares it with the run's own audit."""
        from .causal.audit import audit_scheme

        self._require_network()
        if self.summary.settings.get("schemes") and not self.task.schemes:
            log.warning(
                "The run's own --scheme functions are not loaded, so they are no controls here."
            )
        name = FITTED_RULES
        options = []
        if scheme is not None:
            name = str(scheme) if isinstance(scheme, str | Path) else FROM_PYTHON
            options = ["--rules", name]
        audit = audit_scheme(
            self.study,
            self.scheme(scheme),
            name=name,
            replay=replay_command(self.path, self._code_settings, *options),
            exhaustive=exhaustive,
            progress=progress or Progress(),
        )
        return audit.compared_with(self.summary.audit)

    def surgery(
        self,
        words: str | Sequence[str],
        *swaps: str,
        to: Sequence[str | Sequence[str]] = (),
        scheme: SchemeLike | None = None,
        without: int | None = None,
    ) -> Surgery:
        """Apply swaps such as "left=right" or "@2=right" in turn, then edit into each of `to`.

        `without` leaves out the scheme's rule or factor of that number, as an audit counts them.
        """
        answer_key = self._test_suite("surgery needs").answer_key
        chain = [as_words(words)]
        parse(self.task, chain)  # An input that does not parse is refused before any swap.
        for swap in swaps:
            chain.append(swapped(chain[-1], swap))
        chain += map(as_words, [to] if isinstance(to, str) else to)
        used = self.scheme(scheme)
        if without is not None:
            shorter = {n: part.without for n, part in enumerate(used.parts(), 1) if part.without}
            if without not in shorter:
                raise RoleRulesError(f"the scheme has no rule or factor {without} to leave out")
            used = shorter[without]
        fit = self.study.scheme_fitter.fit(used)
        return run_surgery(answer_key, fit, self.study.data.parse(chain))

    def analogies(self, file: str | Path | None = None, *, count: int = 1000) -> AnalogyResults:
        """Decode a − b + c for `count` generated analogies of each kind, or for those of a file."""
        suite = self._test_suite("analogies need")
        if self.summary.data.has_word_features:
            raise RoleRulesError("analogies need a grammar, to parse inputs that a treebank lacks")
        if self.task.hosting:
            raise RoleRulesError("analogies need one state for each input, but each word has one")
        cases = generate(suite, count) if file is None else from_file(file, self.task.grammar)
        if not cases:
            raise RoleRulesError("the grammar allows no analogies of these kinds. Give --file.")
        learned = {name: self.scheme(self.path / name) for name in self.rules_files}
        return try_analogies(suite, cases, {**self.study.scheme_fitter.hand_made, **learned})

    @cached_property
    def study(self) -> Study:
        """The run's data and network, which are loaded on first use."""
        summary = self.summary
        require_unchanged(self.path, self._manifest, [ENCODINGS])
        return reopen(
            self.path,
            summary.data,
            self.task,
            Settings.model_validate(summary.settings),
            self._network,
            self._device,
            is_interpreter_named=self._code_settings.interpreter is not None,
        )

    def _test_suite(self, needs: str) -> TrialSuite:
        """Return the test trials. With no decoder, raise an error that starts with `needs`."""
        self._require_network()
        if (suite := self.study.test_suite) is None:
            raise RoleRulesError(f"{needs} a network with a decoder. Name one with --network.")
        return suite

    def _require_network(self) -> None:
        data = self.summary.data
        if data.can_decode and self.study.network is None:
            flag = data.network if data.network != FROM_PYTHON else "FILE.py:FACTORY"
            raise RoleRulesError(
                f"this needs the run's network, and a folder never runs code on its own. "
                f"If you trust it, add: --network {flag}"
            )

    def scheme(self, scheme: Any) -> RoleScheme:
        """Turn anything that `Run` takes as a scheme into one. None gives `fitted.rules`."""
        if scheme is None:
            return self.fitted_rules
        if isinstance(scheme, RuleList):
            # The rules may be for another grammar. Parsing them again checks them against ours.
            return parse_rules(f"rolerules {FORMAT}\n{scheme}", task=self.task)
        if callable(scheme):
            return scheme_of(scheme)
        name = str(scheme)
        if Path(name).is_file():
            return load_rules(name, self.task)
        if name == SNAPPED:
            from .role.storage import load_role

            self._require_role()
            return load_role(self.path / ROLE_FILE)
        compared = [row.name.lower() for row in self.summary.comparison if "." not in row.name]
        if name.lower() in compared:  # Checked first, since loading the study is slow.
            named = {key.lower(): made for key, made in self.study.scheme_fitter.hand_made.items()}
            if name.lower() in named:
                return named[name.lower()]
        if ".py:" in name:
            return scheme_of(load_function(name))
        if name.startswith("formula "):
            return parse_rules(f"rolerules {FORMAT}\n{name}", "the formula", self.task)
        return load_rules(self.path / name if (self.path / name).is_file() else name, self.task)
