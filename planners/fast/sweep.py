"""In-place sweeps that follow the values as they spread, and skip whatever has settled."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

U = np.uint64
LANES, CHUNK = 4, 16  # as in pack.py; a cached kernel would not notice a change in another file
PACE = 2  # levels that the front gains in a pass
MOST_LEVELS = 100  # that it may be ahead of an unsettled state, whose news would sweep over them


@intrinsic  # type: ignore[untyped-decorator]
def best_action(
    _: Any, blocks: Any, at: Any, values: Any, packed: Any, row: Any, slots: Any
) -> Any:
    """The best of one block's four actions, computed side by side in vector registers.

    The block starts at `blocks[at]`, and `packed[row:]` lists its `len(slots)` successors.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, lanes = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(32), LANES)

        def element(argument: int, index: Any, plus: int = 0) -> Any:
            array = context.make_array(signature.args[argument])(
                context, builder, arguments[argument]
            )
            return builder.gep(array.data, [builder.add(index, index.type(plus))])

        def line(number: int) -> Any:
            start = element(0, arguments[1], number * LANES)
            return builder.load(builder.bitcast(start, vector.as_pointer()), align=8)

        total = line(len(slots))
        for slot in range(len(slots)):
            successor = builder.zext(builder.load(element(3, arguments[4], slot)), ir.IntType(64))
            value = builder.load(element(2, successor))
            spread = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            spread = builder.shuffle_vector(spread, spread, lanes([0] * LANES))
            total = builder.fadd(
                total, builder.fmul(line(slot), spread, flags=["contract"]), flags=["contract"]
            )
        for swap in ([2, 3, 0, 1], [1, 0, 3, 2]):
            other = builder.shuffle_vector(total, total, lanes(swap))
            total = builder.select(builder.fcmp_ordered(">", total, other), total, other)
        return builder.extract_element(total, ir.IntType(32)(0))

    return types.float64(blocks, at, values, packed, row, slots), build


def sweep(
    model: Any,
    shape: Any,
    values: Any,
    unrest: Any,
    cursor: tuple[int, int],
    guesses: Any,
    enough: float,
    budget: int,
) -> tuple[tuple[int, int], int]:
    """Sweep until no value can move by more than `enough`, or `budget` backups are spent.

    Each pass takes in a few more levels at the front and revisits the chunks behind it whose
    inputs have moved, as counted in `unrest`. The lengths of `shape` fix the loops' sizes.
    `cursor` is the first unsettled chunk and the first new one; it is returned, with the backups.
    """
    packed, blocks, readers, links, depth = model
    slots, groups = shape
    drop, floor = guesses
    size, chunks, width = U(len(values) - 1), len(depth), U(len(slots) + 1)
    (low, front), spent = cursor, 0

    def backed_up(index: Any) -> Any:
        row = index * width
        at = U(packed[row + U(len(slots))]) * U(len(groups) * LANES) * width
        best = best_action(blocks, at, values, packed, row, slots)
        for group in range(1, len(groups)):
            other = best_action(blocks, at + U(group * LANES) * width, values, packed, row, slots)
            best = max(best, other)
        return best

    def guess_ahead(index: Any) -> None:
        """Give a new state's unswept successors a value a little below its swept ones."""
        known = -np.inf
        for slot in range(len(slots)):
            target = packed[index * width + U(slot)]
            known = max(known, values[target] if target < index else -np.inf)
        values[index] = guess = max((known if known > -np.inf else 0.0) - drop, floor)
        for slot in range(len(slots)):
            target = packed[index * width + U(slot)]
            values[target] = guess if index < target < size else values[target]

    while low < chunks and spent < budget:
        fresh, reach = front, min(depth[min(front, chunks - 1)] + PACE, depth[low] + MOST_LEVELS)
        while front < chunks and depth[front] < reach:
            unrest[front] = np.inf
            front += 1
        lowest = front
        for chunk in range(U(low), U(front)):
            if unrest[chunk] <= enough:
                continue
            span = range(chunk * U(CHUNK), min((chunk + U(1)) * U(CHUNK), size))
            moved = 0.0
            if chunk >= fresh:
                for index in span:
                    guess_ahead(index)
                    values[index] = backed_up(index)
                moved = np.inf
            else:
                for index in span:
                    best = backed_up(index)
                    change, values[index] = abs(best - values[index]), best
                    moved = change if change > moved else moved
            spent += CHUNK
            unrest[chunk] = 0.0
            at = readers[chunk]
            while at:
                reader, at = links[at], links[at + 1]
                unrest[reader] += moved
                if reader <= chunk and unrest[reader] > enough:
                    lowest = min(lowest, int(reader))
        low = lowest
    return (low, front), spent


def plain_sweep(packed: Any, blocks: Any, shape: Any, values: Any, backed_up: Any) -> None:
    """One backup of every state, from the old values."""
    slots, groups = shape
    width = U(len(slots) + 1)
    for index in range(U(len(values))):
        row = index * width
        at, best = U(packed[row + U(len(slots))]) * U(len(groups) * LANES) * width, -np.inf
        for group in range(len(groups)):
            own = best_action(blocks, at + U(group * LANES) * width, values, packed, row, slots)
            best = own if own > best else best
        backed_up[index] = best
