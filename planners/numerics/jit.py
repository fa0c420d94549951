"""Run the loops that NumPy cannot express, which are called kernels.

A kernel is written once, in plain Python. A large job compiles it with numba. A small job
interprets it, and so does not wait for numba, until the process has spent as long on interpreting
as numba takes to load. Both ways do the same arithmetic, so they give the same result.

numba's cache does not notice a change in another file, so a kernel keeps its constants in its own.
"""

import operator
import pickle
from _thread import start_new_thread
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from time import perf_counter
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from planners import progress

# Interpreted, these two give their argument back, and `operator.pos` is the quickest way to do so.
# `U` marks an index. Compiled, it is unsigned, which saves a check of its sign. `Signed` undoes it.
U: Callable[[Any], int] = operator.pos
Signed: Callable[[Any], int] = operator.pos
LARGE = 2000  # states, from which one job is worth loading numba for
LONG = 1_000_000  # rows, from which one call can take seconds
LOAD_TIME = 0.25  # seconds to import numba and load the kernels from its cache

Loop = TypeVar("Loop", bound=Callable[..., Any])

_interpreted_for = 0.0  # seconds
_compiles_small_jobs = False


def begin_job() -> None:
    """Decide whether small jobs are compiled from now on. The first job of a process never is."""
    global _compiles_small_jobs
    if not _compiles_small_jobs:
        _compiles_small_jobs = _interpreted_for > LOAD_TIME or compiled.cache_info().currsize > 0


def call(loop: Callable[..., Any], large: bool, *arguments: Any) -> Any:
    """Call a kernel, compiled or interpreted."""
    if not (large or _compiles_small_jobs):
        return _interpret(loop, *arguments)
    kernel = compiled(loop)
    try:
        return kernel(*arguments)
    except (EOFError, pickle.UnpicklingError):  # its cache on disk was cut short
        with suppress(OSError):
            kernel.recompile()
    except OSError:  # it was compiled, but the disk is too full to cache it
        pass
    return kernel(*arguments)


def interruptibly(size: int, job: Callable[..., Any], *arguments: Any) -> Any:
    """Ctrl-C waits for compiled code, so a long job runs on a thread that can be abandoned."""
    if size < LONG:
        return job(*arguments)
    future = Future[Any]()
    start_new_thread(fulfil, (future, partial(job, *arguments)))
    return result_of(future)


def fulfil(future: Future[Any], job: Callable[[], Any]) -> None:
    """Run a job, and put its result or its error into `future`."""
    try:
        future.set_result(job())
    except BaseException as error:
        future.set_exception(error)


def result_of(future: Future[Any]) -> Any:
    """Wait in short steps, since on Windows Ctrl-C cannot interrupt a wait with no timeout."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(timeout=0.1)
    return future.result()


def compiled_as(build: Callable[[], Any]) -> Callable[[Loop], Loop]:
    """Mark a function that kernels call. Compiled kernels call what `build` returns instead."""

    def mark(plain: Loop) -> Loop:
        vars(plain)["build_compiled"] = build
        return plain

    return mark


@cache
def compiled(loop: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and keep the result on disk if there is a place."""
    from numba import config

    if config.DISABLE_JIT:  # as debuggers and coverage tools set it
        return partial(_interpret, loop)
    names = loop.__globals__ | {"U": np.uint64, "Signed": np.intp}
    for name in loop.__code__.co_names:
        if build := getattr(names.get(name), "build_compiled", None):
            names[name] = build()
    kernel = _njit()(FunctionType(loop.__code__, names))
    with suppress(RuntimeError):  # no folder is writable
        kernel.enable_caching()
    return kernel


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


def _interpret(loop: Callable[..., Any], *arguments: Any) -> Any:
    global _interpreted_for
    began = perf_counter()
    result = loop(*map(_plain, arguments))
    _interpreted_for += perf_counter() - began
    return result


def _plain(item: Any) -> Any:
    """A memoryview gives plain numbers, which the interpreter handles much faster than NumPy's."""
    if isinstance(item, np.ndarray):
        return item.data
    return tuple(map(_plain, item)) if isinstance(item, tuple) else item
