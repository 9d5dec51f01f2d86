"""Choose the word classes to hide from role assignment, for a grammar that declares none."""

from __future__ import annotations

import numpy as np

from ...data.corpus import Assignment
from ...stats.ridge import sketched
from ...support.arrays import Ints
from ...tasks.task import Task
from ..features.parsed import Column, Parsed
from ..schemes.hand_made import hand_made
from ..schemes.scheme import FunctionScheme
from .bindings import mean_squared_error
from .fit import Fit
from .table import TableFitter, TooManyPairsError

_FIRST_GAIN = 0.25
_LATER_GAIN = 0.5  # Once the error is small, even a content word accounts for much of it.
_MAX_FUNCTION_WORDS = 8
_SKETCH = 32


def choose_content(task: Task, train: Parsed, validation: Parsed) -> tuple[str, ...]:
    """Hide every class of several words, unless its words change how the others are encoded.

    A class stays visible if telling each role which of its words is nearest removes a quarter of
    the validation error of roles that know only the parse. Any further class must remove half.
    """
    classes = task.word_classes(map(str, train.words.values))
    content_classes = [name for name, words in classes.items() if len(words) > 1]
    # Only ratios of errors matter, and a sketch keeps those.
    train, validation = (
        p.with_encodings(sketched(p.encodings, _SKETCH)) for p in (train, validation)
    )
    # Unlabelled paths, since a rule's name could give away a word that the assigner would not see.
    base = hand_made(task.grammar.is_flat, ())["Bi" if task.grammar.is_flat else "Tree"]

    def error(visible: list[str]) -> float:
        def assign(parsed: Parsed) -> Assignment:
            roles = base.assign(parsed)
            for name in visible:
                nearest = _nearest_of_class(parsed, name)
                labels = [
                    f"{role} {word}" for role in roles.roles for word in ("", *parsed.words.values)
                ]
                codes = roles.codes * (len(parsed.words.values) + 1) + nearest + 1
                roles = parsed.as_roles(Column.of(labels, codes))
            return roles

        try:
            fitter = TableFitter(predicts_unseen=False)
            fitted = Fit.of(FunctionScheme(assign), fitter, train, validation)
        except TooManyPairsError:
            return np.inf
        return mean_squared_error(validation.encodings, fitted.encode(validation))

    visible: list[str] = []
    options = [name for name in content_classes if len(classes[name]) <= _MAX_FUNCTION_WORDS]
    current = error(visible) if options else 0.0
    while options and 1e-4 * validation.encodings.var(axis=0).mean() < current < np.inf:
        errors = {name: error([*visible, name]) for name in options}
        best = min(errors, key=errors.__getitem__)
        if errors[best] > (1 - (_LATER_GAIN if visible else _FIRST_GAIN)) * current:
            break
        visible.append(best)
        options.remove(best)
        current = errors[best]
    return tuple(name for name in content_classes if name not in visible)


def _nearest_of_class(parsed: Parsed, name: str) -> Ints:
    """For each word, the nearest other word of this class in its input, or -1."""
    classes = parsed.column("class")
    members = np.flatnonzero(
        classes.codes == (classes.values.index(name) if name in classes.values else -1)
    )
    words = np.arange(parsed.word_count)
    if not len(members):
        return np.full(len(words), -1)
    sides = np.stack(
        [np.searchsorted(members, words) - 1, np.searchsorted(members, words, "right")]
    )
    others = members[sides.clip(0, len(members) - 1)]
    real = (parsed.input_of[others] == parsed.input_of) & (others != words)
    distance = np.where(real, np.abs(others - words), len(words))
    nearest = others[distance.argmin(axis=0), words]
    return np.where(real.any(axis=0), parsed.words.codes[nearest].astype(np.int64), -1)
