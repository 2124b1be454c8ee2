"""Regular expressions that a model or a user wrote. RE2 matches them in linear time."""

from typing import Any

import re2


def compile_pattern(pattern: str, case_sensitive: bool = True) -> Any:
    """The compiled pattern. Raises `re2.error` if it is not valid, and prints nothing."""
    options = re2.Options()
    options.case_sensitive = case_sensitive
    options.log_errors = False
    return re2.compile(pattern, options)
