"""Read a record that any release stored as JSON."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from ..support.errors import RoleRulesError
from .upgrade import upgraded

M = TypeVar("M", bound=BaseModel)


class DamagedError(RoleRulesError):
    """A stored file is missing, malformed, or not as it was written."""


def read_record(path: Path, kind: type[M], stored_as: str | None = None) -> M:
    """Read a JSON file as a `kind`, and upgrade it if an earlier release wrote it.

    `stored_as` is the name under which `upgrade.py` knows the record, if not that of its class.
    """
    format_field = kind.model_fields.get("format")
    try:
        stored = json.loads(path.read_bytes())
        stored_format = stored.get("format") if format_field else None
        if format_field and isinstance(stored_format, int) and stored_format > format_field.default:
            raise RoleRulesError(
                f"{path} has format {stored_format}, but this release reads formats up to "
                f"{format_field.default}. Upgrade rolerules."
            )
        return kind.model_validate(upgraded(stored_as or kind.__name__, stored))
    except OSError as error:
        raise RoleRulesError(f"cannot read {path}: {error.strerror}") from None
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
    except KeyError as error:
        cause = f"it lacks {error}"
    except (ValueError, TypeError, AttributeError) as error:
        cause = str(error)
    raise DamagedError(f"{path} is damaged: {cause}")
