"""Between an `MDP` and the transition and reward arrays that toolboxes use."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from planners import checks
from planners.checks import ModelError, shown
from planners.models.mdp import MDP, Floats


def from_arrays(transitions: Any, rewards: ArrayLike, layout: str, gamma: float | None) -> MDP:
    _check_layout(layout)
    table = _floats(rewards, "rewards")
    if table.ndim != 2 or not table.size:
        raise ModelError(f"rewards have shape {table.shape}; give a (states, actions) table")
    states, actions = table.shape
    matrix = _rows(transitions, layout, states, actions)
    offered = table.ravel() != -np.inf
    if not offered.all():
        matrix.data[np.repeat(~offered, np.diff(matrix.indptr))] = 0
    matrix.eliminate_zeros()
    lengths = np.diff(matrix.indptr)
    if (empty := offered & (lengths == 0)).any():
        state, action = divmod(int(empty.argmax()), actions)
        raise ModelError(
            f"state {state}, action {action}: the probabilities sum to 0; make it 1, "
            "or set the reward to -inf if the action is unavailable"
        )
    mdp = MDP(
        states,
        actions,
        first=matrix.indptr.astype(np.uint32),
        chances=matrix.data,
        next_state=matrix.indices.astype(np.uint32),
        reward=np.repeat(table.ravel(), lengths),
        terminated=np.zeros(matrix.nnz, bool),
        gamma=None if gamma is None else checks.share(gamma, "gamma"),
    ).checked()
    # These came as they are needed, so they are not worked out again from the outcomes.
    matrix.data = mdp.chances.copy()
    is_dense = np.prod(matrix.shape) <= max(30_000, 2 * matrix.nnz)
    vars(mdp).update(rewards=table.copy(), transitions=matrix.toarray() if is_dense else matrix)
    vars(mdp)["came_dense"] = not _is_sparse(transitions)
    return mdp


def to_arrays(mdp: MDP, layout: str, dense: bool | None) -> tuple[Any, Floats]:
    _check_layout(layout)
    states, actions = mdp.shape
    prob, target, first = mdp.prob, mdp.next_state.astype(np.int64), mdp.first.astype(np.int64)
    rewards = mdp.rewards.copy()
    if (loose := mdp.terminated & ~mdp.absorbing()[target]).any():
        target = np.r_[np.where(loose, states, target), [states] * actions]
        prob, first = np.r_[prob, [1.0] * actions], np.r_[first, first[-1] + 1 + np.arange(actions)]
        rewards, states = np.vstack([rewards, np.zeros(actions)]), states + 1
    matrix = sparse.csr_array((prob, target, first), shape=(states * actions, states), copy=True)
    matrix.sum_duplicates()
    if vars(mdp).get("came_dense", False) if dense is None else dense:
        cube = matrix.toarray().reshape(states, actions, states)
        return cube if layout == "sas" else np.ascontiguousarray(cube.swapaxes(0, 1)), rewards
    if layout == "sas":
        return matrix, rewards
    # pymdptoolbox needs the matrix interface.
    return [sparse.csr_matrix(matrix[action::actions]) for action in range(actions)], rewards


def _check_layout(layout: str) -> None:
    if layout not in ("sas", "ass"):
        raise ValueError(
            f"layout is {shown(layout)}; use 'sas' for (states, actions, states) "
            "or 'ass' for (actions, states, states)"
        )


def _floats(given: Any, name: str) -> Floats:
    try:
        return np.asarray(given, float)
    except (TypeError, ValueError):
        raise ModelError(
            f"{name} are {shown(given)}; give a rectangular array of numbers"
        ) from None


def _is_sparse(transitions: Any) -> bool:
    listed = isinstance(transitions, list | tuple) or getattr(transitions, "dtype", None) == "O"
    return any(map(sparse.issparse, transitions if listed else [transitions]))


def _rows(transitions: Any, layout: str, states: int, actions: int) -> Any:
    """A new CSR array with a row for each state and action."""
    cube = (states, actions, states) if layout == "sas" else (actions, states, states)
    flat = (states * actions, states)
    given: Any
    if _is_sparse(transitions) and not sparse.issparse(transitions):
        parts = [sparse.csr_array(part) for part in transitions]
        shape = next((s for p in parts if (s := (len(parts), *p.shape)) != cube), cube)
        given = sparse.vstack(parts, format="csr") if shape == cube else None
    else:
        given = transitions if sparse.issparse(transitions) else _floats(transitions, "transitions")
        shape = given.shape
    if given is None or not (shape == cube or (shape == flat and layout == "sas")):
        raise ModelError(
            f"transitions have shape {shape}, but layout {layout!r} with {states} states and "
            f"{actions} actions, as in rewards, needs {cube}; check the layout"
        )
    matrix = sparse.csr_array(given.reshape(flat), dtype=float, copy=True)
    if layout == "ass":
        matrix = matrix[np.arange(states * actions).reshape(actions, states).T.ravel()]
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return matrix
