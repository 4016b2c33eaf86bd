"""Evaluation data: JSON lines, checked before any work starts."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from proxy.errors import UserError, first_problem

Row = TypeVar("Row", bound=BaseModel)


def read_rows(path: Path, shape: type[Row]) -> list[Row]:
    rows = []
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                try:
                    rows += [shape.model_validate_json(line)] if line.strip() else []
                except ValidationError as error:
                    raise UserError(f"{path}, line {number}: {first_problem(error)}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if not rows:
        raise UserError(f"{path} has no rows")
    return rows
