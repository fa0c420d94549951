"""The transition and reward arrays that toolboxes use, to and from a row for each action."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from planners.checks import ModelError, shown
from planners.numerics.types import Floats, Matrix


class Matrices(NamedTuple):
    """What came as arrays, and so need not be worked out again from the outcomes."""

    transitions: Matrix
    rewards: Floats
    came_dense: bool


def read_arrays(transitions: Any, rewards: Any, layout: str) -> tuple[Matrix, Floats, Matrices]:
    """A new CSR array with a row for each state and action, and the reward of each entry."""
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
    given = Matrices(matrix, table.copy(), not _is_sparse(transitions))
    return matrix, np.repeat(table.ravel(), lengths), given


def in_layout(rows: Matrix, layout: str, dense: bool) -> Any:
    _check_layout(layout)
    states, actions = rows.shape[1], rows.shape[0] // rows.shape[1]
    rows.sum_duplicates()
    if dense:
        cube = rows.toarray().reshape(states, actions, states)
        return cube if layout == "sas" else np.ascontiguousarray(cube.swapaxes(0, 1))
    if layout == "sas":
        return rows
    # pymdptoolbox needs the matrix interface.
    return [sparse.csr_matrix(rows[action::actions]) for action in range(actions)]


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
