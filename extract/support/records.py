"""The base of results that users hold: typed, storable as JSON, and readable in a notebook."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

from pydantic import BaseModel

from .errors import RoleRulesError

if TYPE_CHECKING:
    import pandas as pd


class Record(BaseModel):
    """A result whose lists of rows can be had as tables, and which a notebook shows as HTML."""

    def table(self, field: str) -> pd.DataFrame:
        """Return a field that holds a list of rows as a pandas table."""
        import pandas as pd

        if field not in (known := self._table_fields()):
            raise RoleRulesError(f"there is no table {field!r}; there are {known}")
        return pd.json_normalize([row.model_dump() for row in getattr(self, field)])

    def _table_fields(self) -> list[str]:
        return [
            name
            for name, value in self
            if isinstance(value, list) and all(isinstance(row, BaseModel) for row in value)
        ]

    def _repr_html_(self) -> str:
        facts = "".join(
            f"<tr><th>{name}</th><td>{escape(str(value))}</td></tr>"
            for name, value in self
            if isinstance(value, int | float | str)
        )
        tables = "".join(
            f"<h4>{name}</h4>{self.table(name).to_html(max_rows=50, max_cols=12, index=False)}"
            for name in self._table_fields()
            if getattr(self, name)
        )
        return f"<table>{facts}</table>{tables}"
