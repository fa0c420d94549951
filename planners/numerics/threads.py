"""Use the second core. Compiled kernels release the GIL, so plain threads are enough.

No thread is kept, so it is safe to fork afterwards.
"""

from _thread import start_new_thread  # `threading` would wait for the thread to start
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from threading import Lock
from typing import Any

MANY_ENTRIES = 500_000  # a pass over fewer gains less than starting a thread costs


def together(entries: int, one: Callable[[], Any], other: Callable[[], Any]) -> tuple[Any, Any]:
    """Run two jobs that read so many entries, side by side if that pays.

    Whichever thread is free first takes the second job, so a busy machine is not waited for.
    """
    if entries < MANY_ENTRIES:
        return one(), other()
    unclaimed, future = Lock(), Future[Any]()

    def second() -> None:
        if unclaimed.acquire(blocking=False):
            _fulfil(future, other)

    start_new_thread(second, ())
    first = one()
    second()
    return first, _result_of(future)


def in_halves(entries: int, job: Callable[[int, int], Any], size: int) -> tuple[Any, Any]:
    """Call `job(begin, end)` for each half of `range(size)`."""
    return together(entries, partial(job, 0, size // 2), partial(job, size // 2, size))


def interruptibly(entries: int, job: Callable[..., Any], *arguments: Any) -> Any:
    """Ctrl-C waits for compiled code, so a long job runs on a thread that can be abandoned."""
    if entries < MANY_ENTRIES:
        return job(*arguments)
    future = Future[Any]()
    start_new_thread(_fulfil, (future, partial(job, *arguments)))
    return _result_of(future)


def _fulfil(future: Future[Any], job: Callable[[], Any]) -> None:
    try:
        future.set_result(job())
    except BaseException as error:
        future.set_exception(error)


def _result_of(future: Future[Any]) -> Any:
    """Wait in short steps, since on Windows Ctrl-C cannot interrupt a wait with no timeout."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(timeout=0.1)
    return future.result()
