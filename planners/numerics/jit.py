"""Run the loops that NumPy cannot express, which are called kernels.

A kernel is written once, in plain Python. numba takes longer to load than a small job takes, so
kernels are interpreted at first. They are compiled from the first large job on, or once the process
has spent as long on interpreting as numba takes to load. Both ways do the same arithmetic.

numba's cache does not notice a change in another file. So a kernel reads only the constants of its
own file, and takes any other as an argument.
"""

import operator
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from time import perf_counter
from types import FunctionType
from typing import Any

import numpy as np

from planners import progress

# Interpreted, these two give their argument back, and `operator.pos` is the quickest way to do so.
# `U` marks an index. Compiled, it is unsigned, which saves a check of its sign. `Signed` undoes it.
U: Callable[[Any], int] = operator.pos
Signed: Callable[[Any], int] = operator.pos

_time_to_interpret = 0.25  # seconds; about the time to import numba and load kernels from its cache


def expect(is_large: bool) -> None:
    """Announce a job. From the first large one on, all kernels are compiled."""
    global _time_to_interpret
    if is_large:
        _time_to_interpret = 0.0


def call(kernel: Callable[..., Any], *arguments: Any) -> Any:
    """Call a kernel, compiled or interpreted."""
    if _time_to_interpret > 0:
        return _interpret(kernel, *arguments)
    machine_code = compiled(kernel)
    try:
        return machine_code(*arguments)
    except (EOFError, pickle.UnpicklingError):  # its cache on disk was cut short
        with suppress(OSError):
            machine_code.recompile()
    except OSError:  # it was compiled, but the disk is too full to cache it
        pass
    return machine_code(*arguments)


@cache
def compiled(kernel: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and keep the result on disk if there is a place."""
    from numba import config

    if config.DISABLE_JIT:  # as debuggers and coverage tools set it
        return partial(_interpret, kernel)
    names = kernel.__globals__ | {"U": np.uint64, "Signed": np.intp}
    machine_code = _njit()(FunctionType(kernel.__code__, names))
    with suppress(RuntimeError):  # no folder is writable
        machine_code.enable_caching()
    return machine_code


@cache
def _njit() -> Any:
    import numba
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            progress.report("compiling the solver, once for this machine", 0)

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Announcer())
    # Kernels allocate nothing, and counting references would double the time to compile them.
    return numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)


def _interpret(kernel: Callable[..., Any], *arguments: Any) -> Any:
    global _time_to_interpret
    began = perf_counter()
    result = kernel(*map(_plain, arguments))
    _time_to_interpret -= perf_counter() - began
    return result


def _plain(item: Any) -> Any:
    """A memoryview gives plain numbers, which the interpreter handles much faster than NumPy's."""
    if isinstance(item, np.ndarray):
        return item.data
    return tuple(map(_plain, item)) if isinstance(item, tuple) else item
