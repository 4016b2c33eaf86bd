"""The one kind of error that is the user's to fix."""

from pydantic import ValidationError


class UserError(Exception):
    """Shown as one line that names the cause, never as a traceback."""


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    message = "unknown name" if problem["type"] == "extra_forbidden" else problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
