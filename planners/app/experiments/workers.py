"""Where runs are performed: in local processes, or on a Dask cluster."""

import asyncio
import logging
import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent import futures
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from importlib.util import find_spec
from itertools import islice
from typing import Any

from planners import progress
from planners.app.experiments.runs import Row, Run, Setup, perform

ATTEMPTS = 3  # workers that may die under one run before the run gets the blame
IN_FLIGHT = 1000  # batches handed over at once: enough for a large cluster, and few to cancel
POLL = 0.2  # seconds; on Windows, Ctrl-C cannot interrupt a wait that has no timeout
PATIENCE = 10  # seconds for a scheduler to answer; a mistyped address should fail soon

Submit = Callable[[list[Run]], Future[list[Row]]]  # starts a batch of runs on one world


@contextmanager
def processes(count: int) -> Iterator[Callable[..., Future[Any]]]:
    """Give a `submit(function, *arguments)` that runs jobs in `count` processes.

    Each process has its own thread, so its death disturbs only one job, which is tried again.
    A `ProcessPoolExecutor` would wait for ever for a worker that dies while it sends a result.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the workers already fill the cores
    spawn = multiprocessing.get_context("spawn")
    lifeline, held = spawn.Pipe(duplex=False)
    own, others = threading.local(), set(multiprocessing.active_children())

    def attempt(*job: Any) -> Any:
        for _ in range(ATTEMPTS):
            if held.closed:
                break
            if not getattr(own, "pipe", None):
                own.pipe, theirs = spawn.Pipe()
                with theirs:  # only the worker keeps this end, so its death ends any wait
                    spawn.Process(target=_serve, args=(lifeline, theirs)).start()
            try:
                own.pipe.send(job)
                result, error = own.pipe.recv()
            except (EOFError, OSError):
                own.pipe = None
                continue
            if error:
                raise error
            return result
        raise ChildProcessError(f"{ATTEMPTS} workers died under this run; it may need more memory")

    threads = futures.ThreadPoolExecutor(count)
    try:
        yield partial(threads.submit, attempt)
    finally:
        held.close()
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()  # it may still be starting, which is not worth waiting for
            worker.join()
        threads.shutdown(cancel_futures=True)


def results_of(jobs: Sequence[Callable[[], Row]]) -> list[Row]:
    """The result of each job. This process begins at once, and others join in as they are ready."""
    helpers, own = min(os.cpu_count() or 1, len(jobs)) - 1, {}
    pool: Any = processes(helpers) if helpers else nullcontext(lambda job: Future())
    with pool as submit:
        for _ in range(helpers):
            submit(os.getpid)  # so that no real job waits for a process to start
        pending = [submit(job) for job in jobs]
        for done, (job, future) in enumerate(zip(jobs, pending, strict=True)):
            progress.report("runs", done, len(jobs))
            if future.cancel():  # no helper has begun it
                own[future] = job()
        while futures.wait(set(pending) - own.keys(), POLL).not_done:
            continue
        return [own.get(future) or future.result() for future in pending]


def sweep(
    submit: Submit, waiting: Iterator[list[Run]], explain: Callable[[Any], str] = str
) -> Iterator[list[Row]]:
    """The rows of each batch as it finishes, and an empty list while none does.

    The row of a run that fails has the message from `explain` under "error".
    """
    pending: dict[Future[list[Row]], list[Run]] = {}
    while True:
        pending |= {submit(batch): batch for batch in islice(waiting, IN_FLIGHT - len(pending))}
        if not pending:
            return
        if not (finished := futures.wait(pending, POLL, futures.FIRST_COMPLETED).done):
            yield []
        # A lost scheduler cancels runs. That raises an error here, after the last results are out.
        for future in sorted(finished, key=lambda one: (one.cancelled(), pending[one][0].number)):
            batch, error = pending.pop(future), future.exception()
            results = [{"error": error}] * len(batch) if error else future.result()
            rows = [run.row() | result for run, result in zip(batch, results, strict=True)]
            for row in filter(lambda row: "error" in row, rows):
                row["error"] = explain(row["error"])
            yield rows


@contextmanager
def local(setups: Mapping[str, Setup], count: int) -> Iterator[Submit]:
    """Perform a sweep's runs in `count` processes on this machine."""
    with processes(count) as submit:
        yield lambda batch: submit(perform, setups[batch[0].world], batch)


def _serve(lifeline: Any, pipe: Any) -> None:
    """A worker ignores Ctrl-C, and ends when the command does, even if that is killed."""

    def follow() -> None:
        lifeline.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            function, *arguments = pipe.recv()
            try:
                pipe.send((function(*arguments), None))
            except Exception as error:
                pipe.send((None, error))


@contextmanager
def cluster(setups: Mapping[str, Setup], address: str) -> Iterator[Submit]:
    """Perform a sweep's runs on the workers of the Dask scheduler at this address."""
    if not find_spec("distributed"):
        raise ValueError("--scheduler needs Dask; install the extra, bellman-grid[dask]")
    from distributed import Client

    logging.disable()  # Dask and Tornado log tracebacks of a lost scheduler, up to the exit
    try:
        client = Client(address, timeout=PATIENCE)
    except OSError:
        raise ValueError(f"no Dask scheduler answers at {address}; check the address") from None
    with client, warnings.catch_warnings(action="ignore", category=UserWarning):  # "large graph"
        # As a task, unlike scattered data, a world is sent once and outlives any worker.
        sent = {
            name: client.submit(partial(Setup, *setup), pure=False)
            for name, setup in setups.items()
        }

        def submit(batch: list[Run]) -> Future[list[Row]]:
            task = client.submit(partial(perform, runs=batch), sent[batch[0].world], pure=False)
            return asyncio.run_coroutine_threadsafe(_result(task), client.loop.asyncio_loop)

        try:
            yield submit
        except Exception as error:
            if client.status == "running" and not isinstance(error, futures.CancelledError):
                raise
            raise ValueError(f"the scheduler at {address} has stopped; start it again") from None


async def _result(task: Any) -> Any:
    """Wait for a task. Dask's own executor would wait for ever if the scheduler stopped."""
    try:
        return await task
    except Exception:
        if task.status == "error":
            raise
        raise asyncio.CancelledError from None
