"""In-place sweeps that follow the values as they spread, and skip whatever has converged."""

from functools import reduce
from typing import Any

import numpy as np

from planners.numerics import jit
from planners.numerics.jit import U

LANES, CHUNK = 4, 32  # as in pack.py; a cached kernel would not notice a change in another file
PACE = 2  # levels that the front gains in a pass
MOST_LEVELS = 100  # that the front may be ahead of a state that still changes
NOISE = 2.0**-51  # a change of this fraction of a value may be only rounding


def sweep(
    model: Any,
    values: Any,
    pending: Any,
    cursor: tuple[int, int],
    guesses: Any,
    threshold: float,
    budget: int,
) -> tuple[tuple[int, int], int]:
    """Sweep until no value can move by more than `threshold`, or `budget` backups are spent.

    Each pass takes in a few more levels at the front and revisits the chunks behind it whose
    inputs have moved, as counted in `pending`. `cursor` is the first chunk that still changes
    and the first new one. It is returned, with the number of backups.
    """
    blocks, packed, shape, readers, links, depth = model
    (drop, floor, terminating), (low, front), spent = guesses, cursor, 0
    size, chunks, slots = len(values) - 1, len(depth), len(shape[0])
    while low < chunks and spent < budget:
        fresh = front
        while front < chunks and depth[front] - depth[low] < MOST_LEVELS:
            if depth[front] - depth[fresh] >= PACE:
                break
            front += 1
        first, low = low, front
        for chunk in range(first, front):
            is_new = chunk >= fresh
            if not is_new and pending[U(chunk)] <= threshold:
                continue
            moved, pending[U(chunk)], begin = np.inf if is_new else 0.0, 0.0, chunk * CHUNK
            for state in range(begin, begin + CHUNK if begin + CHUNK < size else size):
                if is_new:  # its unswept successors start a little below its swept ones
                    row, known = state * (slots + 1), -np.inf
                    for slot in range(slots):
                        target = packed[U(row + slot)]
                        value = values[target] if target < state else -np.inf
                        known = value if value > known else known
                    guess = (known if known > -np.inf or state >= terminating else 0.0) - drop
                    values[U(state)] = guess = guess if guess > floor else floor
                    for slot in range(slots):
                        target = packed[U(row + slot)]
                        values[target] = guess if state < target < size else values[target]
                best = backup(blocks, packed, shape, values, state)
                change = abs(best - values[U(state)]) - NOISE * abs(best)
                values[U(state)] = best
                moved = change if change > moved else moved
            spent, at = spent + CHUNK, readers[U(chunk)]
            while at:
                reader, at = links[at], links[at + 1]
                pending[reader] += moved
                if reader <= chunk and reader < low and pending[reader] > threshold:
                    low = reader
    return (low, front), spent


def _in_vector_registers() -> Any:
    """`backup` for the compiler: the same arithmetic, with four actions in each instruction."""
    from llvmlite import ir
    from numba import types
    from numba.extending import intrinsic

    def typed(_: Any, blocks: Any, packed: Any, shape: Any, values: Any, state: Any) -> Any:
        slots, groups = map(len, shape)

        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector, lanes = (
                ir.VectorType(ir.DoubleType(), LANES),
                ir.VectorType(ir.IntType(32), LANES),
            )
            word = ir.IntType(64)

            def element(argument: int, index: Any, stride: int = 1, plus: int = 0) -> Any:
                array = context.make_array(signature.args[argument])(
                    context, builder, arguments[argument]
                )
                return builder.gep(
                    array.data, [builder.add(builder.mul(index, word(stride)), word(plus))]
                )

            def listed(slot: int) -> Any:
                return builder.zext(builder.load(element(1, arguments[4], slots + 1, slot)), word)

            def line(group: int, slot: int) -> Any:
                block = (slots + 1) * LANES
                start = element(0, listed(slots), groups * block, group * block + slot * LANES)
                return builder.load(builder.bitcast(start, vector.as_pointer()), align=8)

            def in_every_lane(value: Any) -> Any:
                first = builder.insert_element(vector(None), value, word(0))
                return builder.shuffle_vector(first, first, lanes([0] * LANES))

            def larger(one: Any, other: Any) -> Any:
                return builder.select(builder.fcmp_ordered(">", one, other), one, other)

            totals = [line(group, slots) for group in range(groups)]
            for slot in range(slots):
                value = in_every_lane(builder.load(element(3, listed(slot))))
                for group, total in enumerate(totals):
                    totals[group] = builder.fadd(total, builder.fmul(line(group, slot), value))
            best = reduce(larger, totals)
            for swap in ([2, 3, 0, 1], [1, 0, 3, 2]):
                best = larger(best, builder.shuffle_vector(best, best, lanes(swap)))
            return builder.extract_element(best, word(0))

        return types.float64(blocks, packed, shape, values, types.intp), build

    return intrinsic(typed)


@jit.compiled_as(_in_vector_registers)
def backup(blocks: Any, packed: Any, shape: Any, values: Any, state: int) -> float:
    """The value of a state's best action."""
    slots, groups = map(len, shape)
    listed, block = state * (slots + 1), (slots + 1) * LANES
    nexts, best = [values[place] for place in packed[listed : listed + slots]], -np.inf
    for group in range(groups):
        start = (packed[listed + slots] * groups + group) * block
        for line in range(start, start + LANES):
            q = blocks[line + slots * LANES]
            for value in nexts:
                q, line = q + blocks[line] * value, line + LANES
            best = q if q > best else best
    return best
