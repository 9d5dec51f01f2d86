"""The one protocol of role schemes, and schemes that are plain functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ...data.corpus import Assignment
from ...support.arrays import Ints
from ...support.errors import RoleRulesError
from ...support.usercode import describe_failure
from ..features.parsed import Parsed


class SchemePart(NamedTuple):
    """A piece of a scheme that a reader can point at, such as one rule or one factor."""

    text: str
    without: RoleScheme | None  # The scheme less this part, if that leaves one.
    rule: int  # The index that `fired` returns for the words to which this part applies.


class RoleScheme(Protocol):
    """Anything that gives every word of any input a role.

    The defaults suit a scheme that cannot be read, such as a function or a trained ROLE.
    """

    def assign(self, parsed: Parsed, /) -> Assignment: ...

    def size(self, parsed: Parsed, /) -> int | None:
        """Count the scheme's rules and factors, or return None if it is not made of any."""
        return None

    def parts(self) -> Sequence[SchemePart]:
        return ()

    def fired(self, parsed: Parsed, /) -> Ints:
        """Return for each word [words] the index of the rule that gives its role, or -1."""
        return np.full(parsed.word_count, -1)

    def reasons(self, parsed: Parsed, /) -> list[str]:
        """Say for each word, in English, why it has its role."""
        return [""] * parsed.word_count


@dataclass(frozen=True)
class FunctionScheme(RoleScheme):
    function: Callable[[Parsed], Assignment]

    def assign(self, parsed: Parsed) -> Assignment:
        return self.function(parsed)


def scheme_of(function: Callable[[list[str]], Sequence[object]]) -> RoleScheme:
    """Wrap a user's function from one input's words to one role per word."""

    def roles_of(parsed: Parsed, row: int) -> list[str]:
        where = parsed.corpus.where(row)
        words = parsed.inputs[row]
        try:
            roles = ["".join(str(role).split()) for role in function(list(words))]
        except Exception as error:
            cause = describe_failure(error)
            raise RoleRulesError(f"{where}: the role scheme failed: {cause}") from error
        if len(roles) != len(words):
            raise RoleRulesError(
                f"{where}: the role scheme gave {len(roles)} roles for {len(words)} words"
            )
        return roles

    def assign(parsed: Parsed) -> Assignment:
        roles = Assignment.of(roles_of(parsed, row) for row in range(len(parsed)))
        # Where several states hold a word, each of its copies gets that word's role.
        words = parsed.without_hosts.word_at(parsed.input_of, parsed.position_of)
        return Assignment(roles.roles, roles.codes[words], parsed.offsets)

    return FunctionScheme(assign)
