"""Solving  x = b + M x  for the transition matrix of one policy, by the method that suits it."""

from typing import Any

import numpy as np
from scipy import sparse

from planners.numerics.graphs import entry_rows
from planners.numerics.types import ROUNDING, Floats, Ints, Matrix

MOST_DENSE = 120  # states for which a dense solve beats setting up anything cleverer
MOST_BANDS = 100
LONG_ELIMINATION = 200_000  # states


def solve_linear(
    moves: Matrix, rewards: Floats, guess: Floats | None = None, residual: float = 0.0
) -> Floats:
    """Exact up to rounding, or, if that is quicker, to within `residual` of satisfying it.

    `rewards` may have several columns. A singular system gives NaN.
    """
    size = len(rewards)
    try:
        if size <= MOST_DENSE or isinstance(moves, np.ndarray):
            if size > 4 * MOST_DENSE and (x := _iterate(moves, rewards, guess, residual, 30)).size:
                return x
            dense = moves if isinstance(moves, np.ndarray) else moves.toarray()
            return np.asarray(np.linalg.solve(np.eye(size) - dense, rewards), float)
        below = entry_rows(moves) - moves.indices
        lower, upper = int(below.max(initial=0)), int(-below.min(initial=0))
        if lower + upper <= MOST_BANDS:
            return _solve_banded(moves, rewards, below, lower, upper)
        # Elimination stays sparse where states lead to their neighbours, as on a map. Where they
        # lead anywhere it fills in, but then the chain mixes fast and iteration converges.
        scattered = size > 4 * MOST_DENSE and not is_local(below[:: len(below) // 999 | 1], size)
        if scattered and (x := _iterate(moves, rewards, guess, residual, 500)).size:
            return x
        return _eliminate(moves, rewards)
    except (np.linalg.LinAlgError, RuntimeError):
        return np.full(rewards.shape, np.nan)


def is_local(jumps: Ints, size: int) -> bool:
    """Whether most of these differences in state number are those of neighbours on a map."""
    return bool(5 * np.count_nonzero(np.abs(jumps) > 4 * np.sqrt(size)) <= len(jumps))


def _solve_banded(moves: Matrix, rewards: Floats, below: Ints, lower: int, upper: int) -> Floats:
    from scipy.linalg import solve_banded

    size = len(rewards)
    cells = (below + upper).astype(np.intp) * size + moves.indices
    bands = np.bincount(cells, -moves.data, (lower + upper + 1) * size).astype(float, copy=False)
    bands = bands.reshape(-1, size)
    bands[upper] += 1
    x = solve_banded((lower, upper), bands, rewards, overwrite_ab=True, check_finite=False)
    return np.asarray(x, float)


def _eliminate(moves: Matrix, rewards: Floats) -> Floats:
    from multiprocessing.pool import ThreadPool

    from scipy.sparse.linalg import splu

    system = sparse.csr_array(sparse.eye_array(len(rewards), format="csr") - moves)
    system.indices, system.indptr = system.indices.astype(np.int32), system.indptr.astype(np.int32)
    # The diagonal dominates, so no pivoting is needed, which keeps the factors sparse.
    options: Any = "MMD_AT_PLUS_A", 0, 1, 1  # ordering, pivot threshold, supernode and panel sizes
    factors: Any
    if len(rewards) < LONG_ELIMINATION:
        factors = splu(system.T, *options)
    else:
        with ThreadPool(1) as pool:  # its threads are daemons, so Ctrl-C need not wait for it
            factors = pool.apply(splu, (system.T, *options))
    return np.asarray(factors.solve(rewards, "T"), float)


def _iterate(
    moves: Matrix, rewards: Floats, guess: Floats | None, residual: float, most: int
) -> Floats:
    """Sweeps while they gain fast, then BiCGSTAB. An empty array if neither gets there."""
    if rewards.ndim == 2:
        columns = [_iterate(moves, column, None, residual, most) for column in rewards.T]
        return np.transpose(columns) if all(map(len, columns)) else np.zeros(0)
    x = np.zeros(len(rewards)) if guess is None else guess
    going_on = moves @ np.ones(len(x))
    leak, before, restarts = len(x) - going_on.sum(), np.inf, 0
    while restarts < 5:
        error = moves @ x
        error += rewards
        error -= x
        worst = max(error.max(), -error.min())
        enough = max(residual, 16 * ROUNDING * max(x.max(), -x.min()))
        if worst <= enough:
            return x
        if worst < 0.8 * before and leak > 0:
            # What all states lack alike fades slowest, so it is added in one go.
            error += error.sum() / leak * going_on
            x, before = x + error, worst
            continue
        from scipy.sparse.linalg import LinearOperator, bicgstab

        system = LinearOperator(moves.shape, lambda x: x - moves @ x, dtype=float)
        with np.errstate(all="ignore"):
            share = max(0.5 * enough / worst, 1e-10)
            step, status = bicgstab(system, error / worst, rtol=share, maxiter=most)
        if status > 0 or not np.isfinite(step).all():
            break
        x, before, restarts = x + worst * step, 0.0, restarts + 1
    return np.zeros(0)
