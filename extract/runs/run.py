"""A finished run, and what can be done with it without training anything again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..audit.analogies import Analogies, from_file, generate, try_analogies
from ..audit.audit import audit_scheme
from ..audit.bench import Bench
from ..audit.results import Audit
from ..audit.surgery import Surgery, operate, swapped
from ..corpus.corpus import as_words
from ..errors import RoleRulesError
from ..networks.probe import Network
from ..progress import Progress
from ..rules.language import RuleList
from ..rules.reading import load_rules, parse_rules
from ..stages.audit import replay_command
from ..stages.equation import WEIGHTS, compact_equation
from ..stages.frontier import FITTED_RULES, row_of
from ..study import Figures, Study
from ..syntax.parsed import FeatureFunction
from ..tasks.task import Interpreter
from ..threads import with_one_blas_thread
from ..tpr.equation import Equation, load_factors
from ..tpr.schemes import RoleScheme, scheme_of
from ..usercode import load_function
from .folder import read_manifest, read_record
from .reopening import reopen, stored_task
from .settings import FROM_PYTHON, Settings
from .summary import SUMMARY, Summary

if TYPE_CHECKING:
    import pandas as pd

SchemeLike = RuleList | str | Path | Callable[[list[str]], Sequence[object]]
SNAPPED = "ROLE"


class Run:
    """Opens a run's folder. A user's network, interpreter and features run only if given here.

    Where a method takes a `scheme`, it may be a rule list, a rules file, the name of a hand-made
    scheme such as "LTR", "ROLE" for the snapped roles, or a function from words to roles.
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
        if not read_manifest(self.path).finished:
            raise RoleRulesError(
                f"the run in {path} is not finished. The same `rolerules run` command resumes it."
            )
        self.summary = read_record(self.path / SUMMARY, Summary)
        self.task = stored_task(self.path, self.summary.data, interpreter, features)
        self._network, self._device = network, device
        named = {"network": network, "interpreter": interpreter, "features": features}
        self._named = Settings.model_validate(
            {k: v if v is None or isinstance(v, str) else FROM_PYTHON for k, v in named.items()}
        )

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}: {self.summary.audit.verdict})"

    def _repr_html_(self) -> str:
        from ..report.html import notebook_html

        return notebook_html(self.summary)

    @property
    def role_rules(self) -> RuleList:
        return load_rules(self.path / "role.rules", self.task)

    @property
    def fitted_rules(self) -> RuleList:
        return load_rules(self.path / FITTED_RULES, self.task)

    @property
    def table1(self) -> pd.DataFrame:
        return self.summary.table("table1").set_index("name")

    @property
    def frontier(self) -> pd.DataFrame:
        return self.summary.frontier.table("rows").drop(columns="text").set_index("rules")

    def frontier_rules(self, size: int) -> RuleList:
        """The rules of another row of the frontier."""
        return parse_rules(row_of(self.summary.frontier, size).text, task=self.task)

    @with_one_blas_thread
    def fit(self, scheme: SchemeLike | None = None) -> Figures:
        """Fit a scheme on the training split, and score it on the test split."""
        return self.study.figures(self.study.fit(self.scheme(scheme)), "test")

    @with_one_blas_thread
    def equation(self, rules: RuleList | str | Path | None = None) -> Equation:
        """The run's equation, or a new one for other rules."""
        wanted = self.scheme(rules)
        if not isinstance(wanted, RuleList):
            raise RoleRulesError(f"an equation needs rules as its role function, not {rules}")
        if (
            self._network is None
            and wanted.rules == parse_rules(self.summary.fitted_rules.text, task=self.task).rules
        ):
            parse = self.study.parse if self.summary.data.has_word_features else None
            return Equation(wanted, load_factors(self.path / WEIGHTS), parse)
        return compact_equation(self.study, wanted)

    @with_one_blas_thread
    def audit(
        self,
        scheme: SchemeLike | None = None,
        *,
        exhaustive: bool = False,
        progress: Progress | None = None,
    ) -> Audit:
        """Refit the scheme and audit it. `changes` compares it with the run's own audit."""
        self._require_network()
        name, options = FITTED_RULES, []
        if scheme is not None:
            name = str(scheme) if isinstance(scheme, str | Path) else FROM_PYTHON
            options = ["--rules", name]
        audit = audit_scheme(
            self.study,
            self.scheme(scheme),
            name=name,
            replay=replay_command(self.path, self._named, *options),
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
    ) -> Surgery:
        """Apply swaps such as "left=right" or "@2=right" in turn, then edit into each of `to`."""
        oracle = self._bench("surgery needs").oracle
        chain = [as_words(words)]
        self.task.parse(chain)
        for swap in swaps:
            chain.append(swapped(chain[-1], swap))
        chain += map(as_words, [to] if isinstance(to, str) else to)
        return operate(oracle, self.study.fit(self.scheme(scheme)), self.study.parse(chain))

    def analogies(self, file: str | Path | None = None, *, count: int = 1000) -> Analogies:
        """Decode a − b + c for `count` generated analogies of each kind, or for those of a file."""
        bench = self._bench("analogies need")
        if self.summary.data.has_word_features:
            raise RoleRulesError("analogies need a grammar, to parse inputs that a treebank lacks")
        found = generate(bench, count) if file is None else from_file(file, self.task.grammar)
        if not found:
            raise RoleRulesError("the grammar allows no analogies of these kinds. Give --file.")
        learned = {name: self.scheme(self.path / name) for name in (FITTED_RULES, "role.rules")}
        return try_analogies(bench, found, {**self.study.schemes, **learned})

    @cached_property
    def study(self) -> Study:
        summary = self.summary
        return reopen(
            self.path,
            summary.data,
            self.task,
            Settings.model_validate(summary.settings),
            self._network,
            self._device,
        )

    def _bench(self, needs: str) -> Bench:
        self._require_network()
        if self.study.benches is None:
            raise RoleRulesError(f"{needs} a network with a decoder. Name one with --network.")
        return self.study.benches.test

    def _require_network(self) -> None:
        data = self.summary.data
        if data.can_decode and self.study.network is None:
            flag = data.network if data.network != FROM_PYTHON else "FILE.py:FACTORY"
            raise RoleRulesError(
                f"this needs the run's network, and a folder never runs code on its own. "
                f"If you trust it, add: --network {flag}"
            )

    def scheme(self, scheme: Any) -> RoleScheme:
        if scheme is None:
            return self.fitted_rules
        if isinstance(scheme, RuleList):
            return parse_rules(f"rolerules 1\n{scheme}", task=self.task)
        if callable(scheme):
            return scheme_of(scheme)
        name = str(scheme)
        if Path(name).is_file():
            return load_rules(name, self.task)
        if name == SNAPPED:
            from ..stages.role import ROLE_FILE
            from ..tpr.role_storage import load_role

            return load_role(self.path / ROLE_FILE)
        if name.lower() in (row.name.lower() for row in self.summary.table1 if "." not in row.name):
            named = {key.lower(): found for key, found in self.study.schemes.items()}
            if name.lower() in named:
                return named[name.lower()]
        if ".py:" in name:
            return scheme_of(load_function(name))
        return load_rules(self.path / name if (self.path / name).is_file() else name, self.task)
