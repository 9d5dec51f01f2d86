"""`@name`: the features that a treebank, a task or a user's function gives."""

from ..feature import Feature
from ..table import USER_PREFIX, WordTable

ORDER = 10


def named(name: str) -> Feature | None:
    about = f"its {name.removeprefix(USER_PREFIX)}"
    return Feature(name, "user", 0.2, about) if name.startswith(USER_PREFIX) else None


def offered(table: WordTable) -> list[str]:
    return list(table.user_columns)
