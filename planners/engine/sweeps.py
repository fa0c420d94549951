"""In-place sweeps: the book's, and those that take a graph's components in order."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from planners.array_types import ROUNDING, Floats
from planners.certify.choices import Choices, Moves
from planners.models.mdp import MDP
from planners.numerics import jit
from planners.numerics.graphs import component_order, flow_order
from planners.numerics.jit import Signed, U
from planners.numerics.threads import interruptibly

SMALL_WINDOW = 32  # a window that fits so many times into the model is cheap to sweep for longer
BACKWARD_EVERY = 6  # passes, so that a change of action can spread against the order
ROUND_COST = 300  # entries that can be swept in the time that an elimination takes for one state


def sweep_in_place(mdp: MDP, values: Floats, gamma: float) -> None:
    """Back up the states one by one, so that each sees the new values of those before it."""
    mdp.run(_sweep_in_place, mdp.row_rewards, gamma, values)


def _sweep_in_place(model: Any, rewards: Any, gamma: float, values: Any) -> None:
    state_rows, first, prob, next_state, _, terminated = model
    for state in range(len(values)):
        best = -np.inf
        for row in range(state_rows[state], state_rows[state + 1]):
            later = 0.0
            for at in range(first[row], first[row + 1]):
                later += 0.0 if terminated[at] else prob[at] * values[next_state[at]]
            best = max(best, rewards[row] + gamma * later)
        values[state] = best


class Sweeper:
    """Solves  x[s] = max over the rows of s of (reward + moves @ x),  iterating only inside cycles.

    It keeps a copy of the rows, with each state after most of those that it leads to.
    """

    def __init__(self, moves: Moves) -> None:
        state_rows, first, targets, _ = moves.arrays
        size, rows, entries = len(state_rows) - 1, len(first) - 1, len(targets)
        graph = first.take(state_rows), targets
        order, labels = component_order(*graph)
        self.order = flow_order(*graph, labels, order).astype(np.intp)
        self.place = np.empty(size, np.intp)
        self.rows, self.repeats = np.empty(rows, np.intp), np.empty(rows)
        indices = (np.empty(count, np.uint32) for count in (size + 1, rows + 1, entries))
        self.copy = *indices, np.empty(entries)
        self.window = np.empty(size + 1, np.uint32), np.empty(size, np.uint32)
        arguments = self.order, self.place, self.copy, self.window, self.rows, self.repeats
        jit.call(_arrange, moves.arrays, *arguments)
        self.passes = ROUND_COST * size / (entries + rows + 4 * size)

    def swept(
        self, rewards: Floats, threshold: float, guess: Floats, effort: float = 1.0
    ) -> tuple[Floats, bool]:
        """Better values, and whether no backup moves them by more than `threshold`.

        It sweeps for at most `effort` times as long as an elimination would take.
        """
        values, paid = guess.take(self.order), rewards.take(self.rows)
        paid[self.repeats == np.inf] = -np.inf  # a row that never leaves is ruled out
        paid *= self.repeats
        fronts = np.zeros(max(int(effort * self.passes), BACKWARD_EVERY), np.intp)
        arguments = self.copy, self.window, paid, values, float(threshold), 8 * ROUNDING, fronts
        has_converged = interruptibly(len(paid), jit.call, _sweep, *arguments)
        return values.take(self.place), has_converged


_sweepers = WeakKeyDictionary[Moves, Sweeper]()


def sweeper_of(model: Choices) -> Sweeper:
    """The same sweeper serves all models that have these moves, whatever their rewards."""
    if model.moves not in _sweepers:
        _sweepers[model.moves] = Sweeper(model.moves)
    return _sweepers[model.moves]


def _arrange(
    moves: Any, order: Any, place: Any, copy: Any, window: Any, rows: Any, repeats: Any
) -> None:
    """Copy the rows in order. Each is repeated for as long as it stays put, in closed form.

    The states before place `i` read none from `reach[i]` on, and `back[i]` is the first of the
    earlier states that reads the one at place `i`.
    """
    old_state_rows, old_first, old_targets, old_probs = moves
    (state_rows, first, targets, probs), (reach, back) = copy, window
    row = entry = furthest = state_rows[0] = first[0] = reach[0] = U(0)
    for index in range(len(back)):
        back[index], place[order[index]] = len(back), index
    for index in range(U(len(order))):
        state = order[index]
        for old in range(U(old_state_rows[state]), U(old_state_rows[state + U(1)])):
            leaves = 1.0
            for at in range(U(old_first[old]), U(old_first[old + U(1)])):
                target = place[old_targets[at]]
                if target == index:
                    leaves -= old_probs[at]
                    continue
                back[target] = min(back[target], index if target > index else U(len(back)))
                furthest = max(furthest, U(target))
                targets[entry], probs[entry] = target, old_probs[at]
                entry += U(1)
            rows[row], repeats[row] = old, 1 / leaves if leaves > 0 else np.inf
            if leaves < 1:
                for at in range(U(first[row]), entry):
                    probs[at] *= repeats[row] if leaves > 0 else 0.0
            row += U(1)
            first[row] = entry
        state_rows[index + U(1)], reach[index + U(1)] = row, furthest + U(1)


def _sweep(
    copy: Any, window: Any, rewards: Any, values: Any, threshold: float, noise: float, fronts: Any
) -> bool:
    """Sweep a window, from the first state whose inputs have moved to the last that is read.

    Where nothing leads back, that is one backup for each state. A state drops out of the window
    after `len(fronts)` passes, converged or not, though small windows share some spare backups.
    """
    (state_rows, first, targets, probs), (reach, back) = copy, window
    size, low, front, passes, turn = len(values), 0, 0, 0, 0
    spare, has_converged = size * len(fronts) // 4, True
    while low < size:
        front = max(front, Signed(reach[front]), low + 1)
        backward = (passes + 1) % BACKWARD_EVERY == 0 and front > low + 1
        moved = low if backward else front
        for step in range(front - low):
            index, best = U(front - 1 - step if backward else low + step), -np.inf
            for row in range(U(state_rows[index]), U(state_rows[index + U(1)])):
                total = rewards[row]
                for at in range(U(first[row]), U(first[row + U(1)])):
                    total += probs[at] * values[targets[at]]
                best = total if total > best else best
            change = abs(best - values[index])
            if change > threshold and not change < noise * abs(best):
                values[index], moved = best, min(moved, Signed(back[index]))
        fronts[turn] = front
        passes, turn = passes + 1, turn + 1 if turn + 1 < len(fronts) else 0
        low = max(moved, fronts[turn])
        if moved < low and SMALL_WINDOW * (front - moved) < size and spare > 0:
            low, spare = moved, spare - (front - moved)
        has_converged &= moved >= low
    return has_converged
