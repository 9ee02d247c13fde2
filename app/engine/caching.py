"""Results that are kept for as long as what they were worked out from."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def cached_on_argument(function: Function) -> Function:
    """As `cached_property`, for a function of an object that never changes, such as a table.

    `lru_cache` would keep the object, and its memory, after everybody else had let it go.
    """
    name = f"{function.__module__}.{function.__qualname__}"

    @wraps(function)
    def cached(owner: object, *arguments: object) -> Any:
        results = vars(owner).setdefault(name, {})
        if arguments not in results:
            results[arguments] = function(owner, *arguments)
        return results[arguments]

    return cast(Function, cached)
