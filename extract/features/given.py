"""`@name`: the features that a treebank, a task or a user's function gives."""

from __future__ import annotations

from .feature import Claim, Feature
from .parsed import USER_PREFIX, Parsed


def named(name: str) -> Feature | None:
    def say(claim: Claim) -> str:
        return f"its {name.removeprefix(USER_PREFIX)} {claim.verb} {claim.shown}"

    if not name.startswith(USER_PREFIX):
        return None
    return Feature(name, "user", 0.2, say, compute=None, topic=f"its {name[1:]}")


def offered(parsed: Parsed) -> list[str]:
    return list(parsed.user_columns)
