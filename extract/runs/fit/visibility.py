"""Choose the word classes to hide from role assignment, for a grammar that declares none."""

import numpy as np

from ...data.corpus import Assignment
from ...support.arrays import Ints
from ...tasks.task import Task
from ..features.parsed import Column, Parsed
from ..schemes.hand_made import hand_made
from ..schemes.scheme import FunctionScheme
from .bindings import mean_squared_error, sketch_of
from .fit import Fit
from .table import TableFitter, TooManyPairsError

_FIRST_GAIN = 0.25  # The share of the error that the first visible class must remove.
_LATER_GAIN = 0.5  # Once the error is small, even a content word accounts for much of it.
_MAX_FUNCTION_WORDS = 8  # A class with more words is always hidden.


def classes_to_hide(task: Task, train: Parsed, validation: Parsed) -> tuple[str, ...]:
    """Name the classes of several words, except those whose words help to predict the states."""
    classes = task.word_classes(map(str, train.words.values))
    content_classes = [name for name, words in classes.items() if len(words) > 1]
    train = sketch_of(train)  # Only ratios of errors matter, and a sketch keeps those.
    validation = sketch_of(validation)
    visible: list[str] = []
    options = [name for name in content_classes if len(classes[name]) <= _MAX_FUNCTION_WORDS]
    current = _error_with(visible, task, train, validation) if options else 0.0
    negligible = 1e-4 * validation.encodings.var(axis=0).mean()
    while options and negligible < current < np.inf:
        errors = {name: _error_with([*visible, name], task, train, validation) for name in options}
        best = min(errors, key=lambda name: errors[name])
        if errors[best] > (1 - (_LATER_GAIN if visible else _FIRST_GAIN)) * current:
            break
        visible.append(best)
        options.remove(best)
        current = errors[best]
    return tuple(name for name in content_classes if name not in visible)


def _error_with(visible: list[str], task: Task, train: Parsed, validation: Parsed) -> float:
    """Return the error if a role is a word's place and the nearest word of each visible class."""
    # Unlabelled paths, since a rule's name could give away a word that the assigner would not see.
    base = hand_made(task.grammar.is_flat, ())["Bi" if task.grammar.is_flat else "Tree"]

    def assign(parsed: Parsed) -> Assignment:
        roles = base.assign(parsed)
        words = ("", *parsed.words.values)  # The first is for an input with no such word.
        for name in visible:
            labels = [f"{role} {word}" for role in roles.roles for word in words]
            codes = roles.codes * len(words) + _nearest_of_class(parsed, name) + 1
            roles = parsed.as_roles(Column.of(labels, codes))
        return roles

    try:
        fit = Fit.of(FunctionScheme(assign), TableFitter(predicts_unseen=False), train, validation)
    except TooManyPairsError:
        return np.inf
    return mean_squared_error(validation.encodings, fit.encode(validation))


def _nearest_of_class(parsed: Parsed, name: str) -> Ints:
    """Give each word the code of the nearest other word of this class in its input, or -1."""
    classes = parsed.column("class")
    if name not in classes.values:
        return np.full(parsed.word_count, -1)
    members = np.flatnonzero(classes.codes == classes.values.index(name))
    words = np.arange(parsed.word_count)
    before = np.searchsorted(members, words) - 1
    after = np.searchsorted(members, words, "right")
    neighbours = members[np.stack([before, after]).clip(0, len(members) - 1)]  # [2, words]
    is_valid = (parsed.input_of[neighbours] == parsed.input_of) & (neighbours != words)
    distance = np.where(is_valid, np.abs(neighbours - words), len(words))
    nearest = neighbours[distance.argmin(axis=0), words]
    return np.where(is_valid.any(axis=0), parsed.words.codes[nearest].astype(np.int64), -1)
