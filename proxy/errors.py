"""The one kind of error that is the user's to fix."""

from pydantic import ValidationError

_THINGS = {
    "q": "search",
    "since": "start date",
    "until": "end date",
    "cursor": "place in the list",
    "most": "number of claims",
    "samples": "number of answers",
    "max_tokens": "token limit",
    "top_n": "number of top tokens",
    "most_calls": "limit on calls",
    "most_seconds": "time limit",
    "most_interventions": "limit on interventions",
    "reflection": "reflection prompt",
    "system": "system prompt",
    "system_initial": "first system prompt",
    "system_reflection": "system prompt for reflections",
}
# By pydantic's type of error, or by how that begins.
_PROBLEMS = {
    "missing": "is missing",
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be less than {lt}",
    "less_than_equal": "must be at most {le}",
    "string_too_short": "needs at least {min_length} characters",
    "string_too_long": "can have at most {max_length} characters",
    "too_short": "must have at least {min_length} entries",
    "too_long": "can have at most {max_length} entries",
    "literal_error": "must be {expected}",
    "int_": "must be a whole number",
    "float_": "must be a number",
    "bool_": "must be true or false",
    "date_": "must be a date, such as 2025-03-01",
    "datetime_": "must be a date, such as 2025-03-01, with or without a time",
}


class UserError(Exception):
    """Shown as one line that names the cause, never as a traceback."""


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    message = "unknown name" if problem["type"] == "extra_forbidden" else problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def problem_in_words(error: ValidationError) -> str:
    """For someone at a page, who has never seen the names of the request's fields."""
    problem = error.errors()[0]
    kind, limits = problem["type"], problem.get("ctx", {})
    name = next((step for step in reversed(problem["loc"]) if isinstance(step, str) and step.isidentifier()), "request")
    thing = _THINGS.get(name) or name.removesuffix("_id").replace("_", " ")
    if kind in ("value_error", "assertion_error"):
        reason = str(limits.get("error", problem["msg"])).rstrip(".")
        return f"The {thing} cannot be used: {reason}." if problem["loc"] else f"{reason[:1].upper()}{reason[1:]}."
    if kind == "extra_forbidden":
        return f"thinktap has no option called “{problem['loc'][-1]}”."
    if kind in ("string_too_short", "too_short") and limits["min_length"] == 1:
        kind = "missing"
    words = _PROBLEMS.get(kind) or _PROBLEMS.get(f"{kind.partition('_')[0]}_", "is not valid")
    return f"The {thing} {words.format_map(limits)}."
