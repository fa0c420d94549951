"""Solve  x = b + M x  for the transition matrix M of one policy, by the method that suits it.

These are tried in turn, each only where it applies:

1. Iteration, if the chain mixes fast.
2. Dense elimination, if there are few states or the matrix is dense.
3. Iteration with an approximate elimination as its preconditioner, on a large sparse model.
4. Sparse elimination, by SuperLU.

The iteration corrects x by its residual, and then turns to BiCGSTAB if that is slow. Nothing here
bounds the error of x. `chains` does that for a policy, and `certify` for the optimum.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse

from planners.array_types import ROUNDING, Floats, Matrix
from planners.engine.reduction import Reduction
from planners.models.outcomes import LARGE
from planners.numerics.graphs import Spread
from planners.numerics.threads import interruptibly

MOST_DENSE = 99  # states for which a dense solve beats setting up anything cleverer
FEW = 480  # states that are quick to eliminate even if every entry fills in
SAMPLES = 199  # moves, from which to judge a chain's drift
LEAST_DRIFT = 0.25  # on a map with less drift, iteration takes longer than a full elimination
NOISE = 16 * ROUNDING  # the residual that rounding leaves, relative to the largest value

KRYLOV = 40  # steps of BiCGSTAB that take about as long as making a `Reduction`
MOST_KRYLOV = 600  # steps with a `Reduction`, where a full elimination could fill in
# BiCGSTAB is restarted this many times before the method gives up.
RESTARTS = 5
# One run of BiCGSTAB cannot be trusted to leave less than this fraction of the residual.
FINEST_FRACTION = 1e-8
# A "pace" is the fraction of the residual that a step leaves. Above these, BiCGSTAB is quicker.
SWEEP_PACE, REDUCED_PACE = 0.8, 0.2

# `relaxed` looks at the residual after each stride of a few sweeps.
STRIDE = 4
STRIDES = 12  # together they take about as long as an elimination
STRIDE_PACE = 0.92  # above this, `solve_linear` is quicker

Solver = Callable[[Floats], Floats]


def solve_linear(
    moves: Matrix, rewards: Floats, guess: Floats | None = None, residual: float = 0.0
) -> Floats:
    """The solution, up to rounding. An iterative method stops once its residual is `residual`."""
    return LinearSystem(moves, guess).solve(rewards, guess, residual)


def relaxed(moves: Matrix, rewards: Floats, x: Floats, residual: float) -> tuple[Floats, bool]:
    """A few sweeps from `x` toward the solution, and whether more of them would be worthwhile."""
    errors: list[float] = []
    is_fair = True
    while is_fair and len(errors) < STRIDES and (not errors or errors[-1] > residual):
        for _ in range(STRIDE):
            x, before = moves @ x, x
            x += rewards
        errors.append(np.ptp(error := x - before))
        is_fair = errors[-1] <= errors[0] * STRIDE_PACE ** (len(errors) - 1)
    # This last step can make things worse, if episodes end from some states and not from others.
    evened = before + _evenly(moves)(error)
    is_fair &= np.abs(rewards + moves @ evened - evened).max() <= max(errors[0], residual)
    return evened, is_fair


class LinearSystem:
    """The equation for one matrix. It keeps its factors, so that further rewards are cheap.

    Args:
        moves: A dense or CSR matrix, or the transpose of one, which is a CSC matrix.
        heights: (states,) numbers, such as values, that tend to rise along the chain's moves.
    """

    def __init__(self, moves: Matrix, heights: Floats | None = None) -> None:
        self._methods = _methods(moves, heights)
        self._method: Callable[..., Floats | None] = lambda *_: None

    def solve(self, rewards: Floats, guess: Floats | None = None, residual: float = 0.0) -> Floats:
        """As `solve_linear`. A singular system gives NaN."""
        try:
            with np.errstate(all="ignore"):
                while (x := self._method(rewards, guess, residual)) is None:
                    self._method = next(self._methods)
            return x
        except (np.linalg.LinAlgError, RuntimeError):
            self._method = lambda *_: np.full(len(rewards), np.nan)
            return np.full(len(rewards), np.nan)


def _methods(moves: Matrix, heights: Floats | None) -> Iterator[Callable[..., Floats | None]]:
    """The methods that apply, cheapest first. An iterative one returns None if it gives up."""
    size, dense = moves.shape[0], isinstance(moves, np.ndarray)
    # Elimination stays sparse on a flat map. Elsewhere it fills in, but the chain may mix fast.
    flat, mixing = (
        Spread.of(moves.indptr, moves.indices) if size > FEW and not dense else (True, False)
    )
    if size > FEW and (dense or mixing):
        yield partial(_iterate, moves, _evenly(moves), SWEEP_PACE, KRYLOV)
    if size <= MOST_DENSE or dense:
        system = np.eye(size) - (moves if dense else moves.toarray())
        yield lambda rewards, *_: np.asarray(np.linalg.solve(system, rewards), float)
    if size >= LARGE and not (flat and _diffuses(moves)):
        transposed = moves.format == "csc"
        reduced = Reduction(moves.T if transposed else moves, heights)
        if np.isfinite(reduced.repeats).all():  # otherwise it ran out of room
            # On a flat map, this many steps take as long as a full elimination.
            most = int(size**0.5 / 4) if flat else MOST_KRYLOV
            nearly = partial(reduced.solve, transposed=transposed)
            yield partial(_iterate, moves, nearly, REDUCED_PACE, most)
    factors = _factors(moves)
    yield lambda rewards, *_: np.asarray(factors.solve(rewards, "T"), float)


def _diffuses(moves: Matrix) -> bool:
    """Whether moves are about as likely as their reverses. A `Reduction` can then drop no path."""
    sample = np.arange(0, moves.nnz, moves.nnz // SAMPLES | 1, dtype=moves.indptr.dtype)
    rows, others = moves.indptr.searchsorted(sample, side="right") - 1, moves.indices[sample]
    if not (apart := rows != others).any():
        return False
    there, back = moves[rows[apart], others[apart]], moves[others[apart], rows[apart]]
    drift = np.abs(there - back).sum() / (there + back).sum()
    return bool(drift < LEAST_DRIFT)


def _factors(moves: Matrix) -> Any:
    """SuperLU's factors of the transpose of `I - moves`."""
    from scipy.sparse.linalg import splu

    system = sparse.csr_array(sparse.eye_array(moves.shape[0], format="csr") - moves)
    system.indices, system.indptr = system.indices.astype(np.int32), system.indptr.astype(np.int32)
    # The diagonal dominates, so no pivoting is needed, which keeps the factors sparse.
    options = "MMD_AT_PLUS_A", 0, 1, 1  # ordering, pivot threshold, supernode and panel sizes
    return interruptibly(system.nnz, splu, system.T, *options)


def _evenly(moves: Matrix) -> Solver:
    """A rough inverse: one sweep, plus the limit of the part of the error that all states share.

    That part shrinks only by the discount on each sweep, so it would take the longest to remove.
    """
    going_on = moves @ np.ones(moves.shape[0])
    leak = len(going_on) - going_on.sum()
    return lambda error: error + error.sum() / leak * going_on


def _iterate(
    moves: Matrix,
    nearly: Solver,
    pace: float,
    most: int,
    rewards: Floats,
    guess: Floats | None,
    residual: float,
) -> Floats | None:
    """Correct x by the rough inverse `nearly`, for as long as the residual falls at this `pace`.

    Then run BiCGSTAB with it as the preconditioner, for at most `most` steps at a time.
    """
    x = nearly(rewards) if guess is None else guess
    due, restarts = np.inf, 0  # the residual that keeps up the pace
    while restarts < RESTARTS:
        error = moves @ x
        error += rewards
        error -= x
        worst = max(error.max(), -error.min())
        enough = max(residual, NOISE * max(x.max(), -x.min()))
        if worst <= enough < np.inf:
            return x
        if worst < due:
            x, due = x + nearly(error), pace * min(due, 2 * worst)
            continue
        if not worst < np.inf:
            break
        from scipy.sparse.linalg import LinearOperator, bicgstab

        system = LinearOperator(moves.shape, lambda x: x - moves @ x, dtype=float)
        inverse = LinearOperator(moves.shape, nearly, dtype=float)
        # On a busy machine, BLAS's threads would spin in each of the many small dot products.
        with _threads().limit(limits=1):
            fraction = max(0.5 * enough / worst, FINEST_FRACTION)
            step, status = bicgstab(system, error / worst, rtol=fraction, maxiter=most, M=inverse)
        if status > 0:
            break
        x, due, restarts = x + worst * step, 0.0, restarts + 1
    return None


@cache
def _threads() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
