"""Checks a call's arguments against its tool's schema, which is the client's and may be anything."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache
from typing import Any

import orjson

from proxy.analysis.text.user_patterns import compile_pattern
from proxy.records import Json

_MOST_STEPS = 5000
_steps: ContextVar[Iterator[int]] = ContextVar("steps")


class _UndecidedError(Exception):
    pass


def argument_problem(arguments: str, schema: Json) -> str | None:
    """None if the arguments fit, and also if the schema is missing, broken, remote or too costly to apply."""
    if not schema:
        return None  # such a tool may take free text
    try:
        value = orjson.loads(arguments.strip() or "{}")
    except orjson.JSONDecodeError:
        return "the arguments are not JSON"
    try:
        return _first_problem(value, schema)
    except Exception:  # jsonschema raises whatever a broken schema happens to cause
        return None


def _first_problem(value: Any, schema: Json) -> str | None:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    draft = validators.validator_for(schema, default=Draft202012Validator)
    _steps.set(iter(range(_MOST_STEPS)))
    # An empty registry fetches nothing.
    error = next(_bounded(draft)(_tamed(schema), registry=Registry()).iter_errors(value), None)
    if error is None:
        return None
    draft.check_schema(schema)
    place = ".".join(map(str, error.absolute_path))
    message = error.message if len(error.message) <= 160 else f"…{error.message[-160:]}"
    return f"{place}: {message}" if place else str(message)


def _tamed(schema: Any) -> Any:
    """Without `$schema`, at which jsonschema would go back to its own unbounded validator."""
    if isinstance(schema, list):
        return [_tamed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "patternProperties" in schema:
        raise _UndecidedError  # several keywords run these through `re`
    return {key: _tamed(item) for key, item in schema.items() if key != "$schema" or not isinstance(item, str)}


@cache
def _bounded(draft: Any) -> Any:
    from jsonschema import validators

    # Comparing every pair of items is quadratic.
    keywords = {**draft.VALIDATORS, "pattern": _pattern, "uniqueItems": lambda *_: None}
    extend: Callable[..., Any] = validators.extend
    return extend(draft, {name: _counted(keyword) for name, keyword in keywords.items()})


def _counted(keyword: Callable[..., Any]) -> Callable[..., Any]:
    def step(*arguments: Any) -> Any:
        if next(_steps.get(), None) is None:
            raise _UndecidedError
        return keyword(*arguments)

    return step


def _pattern(_validator: Any, pattern: str, value: Any, _schema: Json) -> Iterator[Exception]:
    from jsonschema import ValidationError

    if isinstance(value, str) and not compile_pattern(pattern).search(value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")
