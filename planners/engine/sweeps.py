"""In-place sweeps that take a graph's components in order, and iterate only inside them."""

from functools import cached_property
from typing import Any

import numpy as np

from planners.array_types import ROUNDING, Floats
from planners.engine.krylov import GreedyEvaluator
from planners.numerics import jit
from planners.numerics.graphs import sweep_order
from planners.numerics.jit import Signed, U

SMALL_WINDOW = 32  # a window that fits so many times into the model is cheap to sweep for longer
BACKWARD_EVERY = 6  # passes, so that a change of action can spread against the order
ROUND_COST = 300  # entries that can be swept in the time that an elimination takes for one state
ROWS_A_ROUND = 20  # of each state, that a small model sweeps between two quick evaluations
ROUND_STEPS = 5  # the steps of a quick evaluation that take as long as those sweeps


class Sweeper:
    """Solves  x[s] = max over the rows of s of (reward + moves @ x).

    It keeps a copy of the rows, with the states in the order in which they are swept.

    On a small model, a quick evaluation of the greedy policy follows every few sweeps, until all
    calls together have taken `quick_steps` steps of that. A linear solver is then the better tool,
    above all while the kernels are interpreted.
    """

    def __init__(self, moves: tuple[Any, ...], is_large: bool, quick_steps: int = 0) -> None:
        state_rows, first, targets, _ = moves
        size, rows, entries = len(state_rows) - 1, len(first) - 1, len(targets)
        self.is_large, self.quick_steps = is_large, quick_steps
        self.order = sweep_order(first.take(state_rows), targets, is_large)
        self.place = np.empty(size, np.uint32)
        self.rows, self.repeats = np.empty(rows, np.uint32), np.empty(rows)
        self.paid = np.empty(rows)  # the rewards, in this order
        indices = (np.empty(count, np.uint32) for count in (size + 1, rows + 1, entries))
        self.copy = *indices, np.empty(entries)
        self.window = np.empty(size + 1, np.uint32), np.empty(size, np.uint32)
        arguments = self.order, self.place, self.copy, self.window, self.rows, self.repeats
        jit.call(_arrange, is_large, moves, *arguments)
        self.passes = ROUND_COST * size / (entries + rows + 4 * size)

    def swept(
        self, rewards: Floats, threshold: float, guess: Floats, effort: float = 1.0
    ) -> tuple[Floats, bool]:
        """Better values, and whether no backup moves them by more than `threshold`.

        A large model is swept for `effort` times as long as an elimination would take.
        """
        values, paid = guess.take(self.order), self.paid
        jit.call(_arrange_rewards, self.is_large, rewards, self.rows, self.repeats, paid)
        if self.is_large:
            passes, self.quick_steps = max(int(effort * self.passes), BACKWARD_EVERY), 0
        else:
            passes = max(ROWS_A_ROUND * len(values) // len(paid), 2)
        while (
            not (has_converged := self._sweep(values, threshold, passes)) and self.quick_steps > 0
        ):
            self.quick_steps -= ROUND_STEPS + self._evaluator.improve(paid, values, threshold)
        return values.take(self.place), has_converged

    @cached_property
    def _evaluator(self) -> GreedyEvaluator:
        return GreedyEvaluator(self.copy, self.is_large)

    def _sweep(self, values: Floats, threshold: float, passes: int) -> bool:
        fronts = np.zeros(passes, np.intp)
        arguments = self.copy, self.window, self.paid, values, float(threshold), fronts
        return bool(jit.interruptibly(len(self.paid), jit.call, _sweep, self.is_large, *arguments))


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
            rows[row], repeats[row] = old, 1 / leaves if leaves > 0 else 0.0
            if leaves < 1:
                for at in range(U(first[row]), entry):
                    probs[at] *= repeats[row]
            row += U(1)
            first[row] = entry
        state_rows[index + U(1)], reach[index + U(1)] = row, furthest + U(1)


def _arrange_rewards(rewards: Any, rows: Any, repeats: Any, paid: Any) -> None:
    """A row that never leaves is ruled out."""
    for row in range(len(paid)):
        paid[row] = rewards[rows[row]] * repeats[row] if repeats[row] else -np.inf


def _sweep(
    copy: Any, window: Any, rewards: Any, values: Any, threshold: float, fronts: Any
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
        backward = (passes + 1) % min(BACKWARD_EVERY, len(fronts)) == 0 and front > low + 1
        moved = low if backward else front
        for step in range(front - low):
            index, best = U(front - 1 - step if backward else low + step), -np.inf
            for row in range(U(state_rows[index]), U(state_rows[index + U(1)])):
                total = rewards[row]
                for at in range(U(first[row]), U(first[row + U(1)])):
                    total += probs[at] * values[targets[at]]
                best = total if total > best else best
            change = abs(best - values[index])
            if change > threshold and not change < 8 * ROUNDING * abs(best):
                values[index], moved = best, min(moved, Signed(back[index]))
        fronts[turn] = front
        passes, turn = passes + 1, turn + 1 if turn + 1 < len(fronts) else 0
        low = max(moved, fronts[turn])
        if moved < low and SMALL_WINDOW * (front - moved) < size and spare > 0:
            low, spare = moved, spare - (front - moved)
        has_converged &= moved >= low
    return has_converged
