"""Regular expressions that users write. RE2 runs them in linear time, whatever the pattern and the text."""

from functools import lru_cache
from typing import Any


@lru_cache(maxsize=256)
def compile_pattern(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise ValueError(
            f"not an RE2 regular expression, which has no look-around or back-references: {reason}"
        ) from None
