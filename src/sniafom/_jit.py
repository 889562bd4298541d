"""The one set of numba options.

Kernels are serial and release the GIL; thread pools run them over chunks. Kernels that call each
other share a file, because numba's cache misses edits to other files.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def _compile(func: F, fastmath: bool | set[str]) -> F:
    options: dict[str, Any] = {"nogil": True, "fastmath": fastmath, "error_model": "numpy"}
    try:
        return cast(F, numba.njit(cache=True, **options)(func))
    except RuntimeError:  # No writable cache directory.
        return cast(F, numba.njit(**options)(func))


def kernel(func: F) -> F:
    """Compile on first call, caching wherever that is possible."""
    return _compile(func, False)


def vector_kernel(func: F) -> F:
    """Like `kernel`, but sums may be reordered so that they vectorise. NaN still propagates."""
    return _compile(func, {"reassoc", "contract"})
