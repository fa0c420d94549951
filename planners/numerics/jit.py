"""Compiling with numba, which importing this module loads."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, without the GIL, and keep the result on disk if there is a place."""
    kernel = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder is writable
        kernel.enable_caching()
    return kernel  # type: ignore[no-any-return]
