"""Train ROLE and induce its rules, here or in other processes, with the same result.

None of it calls the network or a user's code, so a process needs only the dataset.
"""

from collections.abc import Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from ...data.corpus import Assignment
from ...data.splits import Splits
from ...data.word_vectors import WordVectors
from ...support.progress import Progress
from ...support.workers import InProcess
from ..features.dataset import PortableDataset
from ..fit.scheme_fitter import SchemeFitter
from ..settings import Settings
from .inducing import HeldOut, Induced, held_out, induce
from .restarts import Trained, best_of_restarts, restart, rule_options

SLOW_IMPORTS = (__name__, "rolerules.runs.role.training")  # A new worker imports these early.

Inductions = tuple[Future[Induced], Future[HeldOut | None]]

_worker_fitter: SchemeFitter | None = None  # A worker's fitter. A worker serves only one run.


class RoleSearch:
    """Trains ROLE and induces its rules. `workers` start at once; without any, it works lazily."""

    def __init__(
        self,
        scheme_fitter: SchemeFitter,
        settings: Settings,
        progress: Progress,
        workers: Executor | None = None,
    ) -> None:
        self._settings = settings
        self._scheme_fitter = scheme_fitter
        self._executor = workers or InProcess()
        self._data: Any = _PortableFitter(scheme_fitter) if workers else scheme_fitter
        self._progress = Progress() if workers else progress
        self._training: Future[Trained] | None = None
        self._inducing: Future[Inductions] | None = None
        if workers:
            director = ThreadPoolExecutor(1)
            self._training = director.submit(self._train)
            self._inducing = director.submit(lambda: self._induce(self.trained().snapped))
            director.shutdown(wait=False)  # Its thread ends with the workers, at the latest.

    def trained(self) -> Trained:
        """Return the best restart, waiting for the workers or else training now."""
        return self._training.result() if self._training else self._train()

    def induced(self, snapped: Splits[Assignment], features: Sequence[str]) -> Inductions:
        """Return futures of the rules for the `snapped` roles, and of their held-out test.

        `features` are those of a guided restart. Computing them can need the network, so the search
        then runs in this process. With workers and no features, it is already under way.
        """
        if self._inducing and not features:
            return self._inducing.result()
        return self._induce(snapped, features)

    def _train(self) -> Trained:
        work = partial(restart, self._data, self._settings, self._progress)
        start = partial(self._executor.submit, work)
        return best_of_restarts(self._settings, self._scheme_fitter.bag, start)

    def _induce(self, snapped: Splits[Assignment], features: Sequence[str] = ()) -> Inductions:
        executor = InProcess() if features else self._executor
        data = self._scheme_fitter if features else self._data
        arguments = data, snapped, rule_options(self._settings, features)
        return executor.submit(induce, *arguments), executor.submit(held_out, *arguments)


class _PortableFitter:
    """Pickles as plain values, and unpickles in a worker as a `SchemeFitter`."""

    def __init__(self, scheme_fitter: SchemeFitter) -> None:
        self.values = PortableDataset(scheme_fitter.data), scheme_fitter.word_vectors

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive, self.values


def _receive(data: PortableDataset, vectors: WordVectors | None) -> SchemeFitter:
    """Build a worker's fitter once, so that later jobs reuse the features it has computed."""
    global _worker_fitter
    _worker_fitter = _worker_fitter or SchemeFitter(data.opened(), vectors)
    return _worker_fitter
