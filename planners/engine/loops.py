"""Run a kernel over a model's outcomes, on two cores where that pays."""

from _thread import start_new_thread
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from threading import Lock
from typing import Any

import numpy as np

from planners.array_types import Floats, Matrix
from planners.models.mdp import MDP
from planners.numerics import jit
from planners.numerics.graphs import entries_of
from planners.numerics.jit import U

LARGE_OUTCOMES = 500_000  # too many to interpret, however few the states
WORTH_A_THREAD = 200_000  # outcomes; a pass over fewer is done before a thread has started


def is_large(mdp: MDP) -> bool:
    """Whether one job on this model is worth loading numba for."""
    return mdp.n_states >= jit.LARGE or len(mdp.reward) >= LARGE_OUTCOMES


def _is_worth_a_thread(mdp: MDP) -> bool:
    return len(mdp.reward) >= WORTH_A_THREAD and is_large(mdp)


def run(loop: Callable[..., Any], mdp: MDP, *arguments: Any) -> Any:
    """Call a kernel whose first argument is the tuple of the model's arrays."""
    return jit.call(loop, is_large(mdp), mdp.arrays, *arguments)


def together(mdp: MDP, one: Callable[[], Any], other: Callable[[], Any]) -> tuple[Any, Any]:
    """Run two jobs, side by side if that pays.

    Whichever thread is free first takes the second job, so a busy machine is not waited for. No
    thread is kept, so it is safe to fork afterwards.
    """
    if not _is_worth_a_thread(mdp):
        return one(), other()
    unclaimed, future = Lock(), Future[Any]()

    def second() -> None:
        if unclaimed.acquire(blocking=False):
            jit.fulfil(future, other)

    start_new_thread(second, ())  # `threading` would wait for the thread to start
    first = one()
    second()
    return first, jit.result_of(future)


def in_halves(loop: Callable[..., Any], mdp: MDP, *arguments: Any) -> Sequence[Any]:
    """`run` a kernel whose last two arguments are a range of states, half of it on each core."""
    size = mdp.n_states
    if not _is_worth_a_thread(mdp):
        return [run(loop, mdp, *arguments, 0, size)]
    job = partial(run, loop, mdp, *arguments)
    return together(mdp, partial(job, 0, size // 2), partial(job, size // 2, size))


def product_plus(mdp: MDP, matrix: Matrix, x: Floats, offsets: Floats) -> Floats:
    """`matrix @ x + offsets`, for a CSR array with the model's rows."""
    result, entries = np.empty(len(offsets)), entries_of(matrix)
    in_halves(_product_plus, mdp, entries, x, offsets, result)
    return result


def _product_plus(
    model: Any, entries: Any, x: Any, offsets: Any, result: Any, begin: int, end: int
) -> None:
    state_rows, (first, targets, probs) = model[0], entries
    for row in range(U(state_rows[begin]), U(state_rows[end])):
        total = 0.0
        for at in range(U(first[row]), U(first[row + U(1)])):
            total += probs[at] * x[targets[at]]
        result[row] = total + offsets[row]
