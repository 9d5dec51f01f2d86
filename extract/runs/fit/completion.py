"""Name what a fit lacks, and the rows of its roles. Exported programs carry a copy."""

from __future__ import annotations

from ...data.hosts import WORD_END


def never_shown(pair: tuple[str, ...], has_filler: bool, has_role: bool) -> str:
    """What training lacks for this pair to have a vector, if anything."""
    if not has_filler:
        return f"the word {pair[0]!r}"
    return "" if has_role else f"the role {pair[1]!r}, which {pair[0]!r} has here"


def role_in(kind: str, role: str) -> str:
    """The name of a row of R. A role has a vector for each kind of token."""
    return role if kind == WORD_END else f"{role} ({kind})"
