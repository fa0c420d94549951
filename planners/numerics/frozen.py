"""Objects whose arrays cannot be edited, since an edit would change every later answer."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

T = TypeVar("T")


def read_only(value: T) -> T:
    """The same value. If it is a dense or CSR array, writing to it now raises a `ValueError`."""
    for part in vars(value).values() if type(value) is sparse.csr_array else [value]:
        if isinstance(part, np.ndarray):
            part.setflags(write=False)
    return value


def frozen_property(method: Callable[[Any], T]) -> cached_property[T]:
    """A cached property whose result is read-only."""
    return cached_property(wraps(method)(lambda self: read_only(method(self))))


class Frozen:
    """A base for frozen dataclasses, which makes their arrays read-only, in copies too."""

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Take these fields, and the values of these cached properties."""
        vars(self).update({name: read_only(value) for name, value in state.items()})
