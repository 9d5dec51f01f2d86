"""Train ROLE and induce its rules, here or in other processes, with the same result.

None of it calls the network or a user's code, so a process needs only the dataset.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from ....data.corpus import Assignment
from ....data.splits import Splits
from ....data.word_vectors import WordVectors
from ....features.dataset import PortableDataset
from ....fit.approximator import Approximator
from ....support.progress import Progress
from ....support.threads import with_one_blas_thread
from ....support.workers import Workers
from ...settings import Settings
from .inducing import HeldOut, Induced, held_out, induce
from .restarts import Plan, Trained, best_of_restarts, restart

T = TypeVar("T")

# For a worker to start on.
SLOW_IMPORTS = (__name__, "rolerules.role.training", "sklearn.tree")

_sent: tuple[PortableDataset, WordVectors | None]  # In a worker.


class RoleSearch:
    """Does each part in this process, when it is first asked for."""

    def __init__(self, approximator: Approximator, settings: Settings, progress: Progress) -> None:
        self.approximator, self.settings, self.progress = approximator, settings, progress

    def trained(self) -> Trained:
        def train(plan: Plan, *_: Plan) -> Trained:
            return restart(self.approximator, self.settings, plan, self.progress)

        return best_of_restarts(self.approximator, self.settings, train)

    def induced(self, snapped: Splits[Assignment]) -> Induced:
        self.progress.begin("Inducing rules for ROLE's roles")
        return induce(self.approximator, self.settings, snapped)

    def held_out(self, snapped: Splits[Assignment]) -> HeldOut | None:
        self.progress.begin("Inducing again, without some patterns")
        return held_out(self.approximator, self.settings, snapped)


class RoleSearchAhead(RoleSearch):
    """Has the workers do every part at once, while the caller goes on."""

    def __init__(
        self, approximator: Approximator, settings: Settings, progress: Progress, workers: Workers
    ) -> None:
        super().__init__(approximator, settings, progress)
        self._workers, self._restarts = workers, dict[Plan, Future[Trained]]()
        workers.each(_receive, PortableDataset(approximator.data), approximator.word_vectors)
        director = ThreadPoolExecutor(1)
        self._parts = director.submit(self._direct)
        director.shutdown(wait=False)  # Its thread ends with the workers, at the latest.

    def _direct(self) -> tuple[Trained, Future[Induced], Future[HeldOut | None]]:
        trained = best_of_restarts(self.approximator, self.settings, self._train)
        return (
            trained,
            self._submit(induce, trained.snapped),
            self._submit(held_out, trained.snapped),
        )

    def _train(self, plan: Plan, *likely: Plan) -> Trained:
        """Spare workers start on the restarts that will likely follow."""
        wanted = [plan, *likely][: len(self._workers)]
        for other, future in list(self._restarts.items()):
            if other not in wanted and future.cancel():
                del self._restarts[other]
        for each in wanted:
            if each not in self._restarts:
                self._restarts[each] = self._submit(restart, each, Progress())
        return self._restarts.pop(plan).result()

    def _submit(self, work: Callable[..., T], *arguments: object) -> Future[T]:
        return self._workers.submit(_on_sent_data, work, self.settings, *arguments)

    def trained(self) -> Trained:
        self.progress.begin("Training ROLE, in another process")
        return self._parts.result()[0]

    def induced(self, snapped: Splits[Assignment]) -> Induced:
        self.progress.begin("Inducing rules for ROLE's roles, in another process")
        return self._parts.result()[1].result()

    def held_out(self, snapped: Splits[Assignment]) -> HeldOut | None:
        future = self._parts.result()[2]
        return super().held_out(snapped) if future.cancel() else future.result()


def _receive(data: PortableDataset, vectors: WordVectors | None) -> None:
    global _sent
    _sent = data, vectors


@cache
def _approximator() -> Approximator:
    return Approximator(_sent[0].opened(), _sent[1])


@with_one_blas_thread
def _on_sent_data(work: Callable[..., T], settings: Settings, *arguments: object) -> T:
    return work(_approximator(), settings, *arguments)
