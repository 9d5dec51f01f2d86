"""Let many tasks share the model's batches, though each is written as if it ran alone."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet

T = TypeVar("T")
R = TypeVar("R")


class _Task(greenlet):
    pass


def served(serve: Callable[[list[T]], list[R]], requests: list[T]) -> list[R]:
    """Give `serve(requests)`. Within `by_turns`, that waits for the other tasks' requests."""
    task = getcurrent()
    if not isinstance(task, _Task) or task.parent is None:
        return serve(requests)
    answers: list[R] = task.parent.switch(serve, requests)
    return answers


def by_turns(works: Sequence[Callable[[], T]]) -> list[T]:
    """Give each work's result. Whenever all are waiting, their requests are served together."""
    tasks = [_Task(work) for work in works]
    given: dict[_Task, Any] = {task: task.switch() for task in tasks}  # A request, or the result.
    while waiting := [task for task in tasks if not task.dead]:
        by_server: dict[Any, list[_Task]] = {}
        for task in waiting:
            by_server.setdefault(given[task][0], []).append(task)
        for serve, asking in by_server.items():
            answers = iter(serve([request for task in asking for request in given[task][1]]))
            for task in asking:
                given[task] = task.switch([next(answers) for _ in given[task][1]])
    return [given[task] for task in tasks]
