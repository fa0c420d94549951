"""Changing a user's objects for the length of a `with` block, and then putting them back."""

import copy
import random
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np


@contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Set one attribute."""
    had = name in vars(owner) or isinstance(getattr(type(owner), name, None), property)
    kept = getattr(owner, name, None)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if had:
            setattr(owner, name, kept)
        else:
            delattr(owner, name)


@contextmanager
def attributes_restored(owners: Iterable[Any], shared: Iterable[Any]) -> Iterator[None]:
    """Let the `owners` work on copies of their attributes. The objects in `shared` are not copied.

    A copy of a whole env would not do, since a wrapper's function may refer to the original.
    """
    copies = {id(each): each for each in shared}
    with ExitStack() as stack:
        for owner in owners:
            attributes = vars(owner)
            stack.callback(attributes.update, dict(attributes))
            stack.callback(attributes.clear)
            attributes.update({name: _copy(value, copies) for name, value in attributes.items()})
        yield


def _copy(value: Any, copies: dict[int, Any]) -> Any:
    try:
        return copy.deepcopy(value, copies)
    except (TypeError, ValueError, RuntimeError):  # a window, a lock or a pointer has no copy
        return value


@contextmanager
def generators_restored() -> Iterator[None]:
    """Undo any draws from the global generators of `random` and `np.random`."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


def global_generators() -> tuple[Any, ...]:
    """The state of those two generators, in a form that can be compared. Any draw changes it."""
    _, words, *rest = np.random.get_state()  # noqa: NPY002
    return random.getstate(), np.asarray(words).tobytes(), *rest
