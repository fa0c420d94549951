"""Pack a map for the wavefront, and sweep it. States that look alike share one block of weights."""

from typing import Any, NamedTuple

import numpy as np

from planners.array_types import Floats, Ints
from planners.models.mdp import MDP
from planners.numerics import jit
from planners.numerics.jit import Signed, U

CHUNK = 32  # states that are woken and swept together
WIDTHS = (4, 8, 16)  # the distinct next states of a state; the sweep is compiled for each
UNUSABLE = -1e300  # the reward of a missing action, since a weight of 0 would turn -inf into NaN
PACE = 2  # levels that the front gains in a pass
MOST_LEVELS = 100  # that the front may be ahead of a state that still changes
NOISE = 2.0**-51  # a change of this fraction of a value may be only rounding


class Blocks(NamedTuple):
    """Bellman's equation for each kind of state.

    Two states are of one kind if their outcomes are the same, relative to the states themselves.
    """

    kind: Ints  # of each state
    examples: Ints  # a state of each kind
    offsets: Ints  # [kind, slot]: how far the next state in that slot is from the state
    weights: Floats  # [kind, action, slot]; one more slot holds the reward
    width: int  # the number of slots
    lowest_reward: float  # of any action
    lowest_wait: float  # the least, over the states, of the best action that cannot terminate
    worst_step: float  # the lowest reward of an action that cannot terminate
    best_step: float  # the highest


def kinds(mdp: MDP) -> tuple[Ints, Ints]:
    """Each state's kind, and a state of each kind."""
    table = np.zeros(2 << mdp.n_states.bit_length(), np.uint32)
    kind, examples = np.empty(mdp.n_states, np.uint32), np.empty(mdp.n_states, np.uint32)
    bits = mdp.reward.view(np.uint64), mdp.prob.view(np.uint64)
    return kind, examples[: mdp.run(_classify, *bits, table, kind, examples)]


def blocks_of(
    mdp: MDP, gamma: float, kind: Ints, examples: Ints, toll: float = 0.0
) -> Blocks | None:
    """Pack the model. An action is repeated for as long as it stays put, which has a closed form.

    Args:
        mdp: The model.
        gamma: The discount.
        kind: From `kinds`.
        examples: From `kinds`.
        toll: An extra cost for each step.

    Returns:
        None if a state has too many next states.
    """
    for width in WIDTHS:
        offsets = np.zeros(len(examples) * width, np.int32)
        weights = np.zeros(len(examples) * mdp.n_actions * (width + 1))
        fits, *rewards = mdp.run(
            _fill_blocks, examples, gamma, toll, mdp.n_actions, offsets, weights
        )
        if fits:
            return Blocks(kind, examples, offsets, weights, width, *rewards)
    return None


def laid_out(blocks: Blocks, order: Ints) -> tuple[Ints, Ints, Ints, Ints, bool]:
    """Renumber the states by `order`. Those that it leaves out share the place after the last.

    Returns:
        Each state's place; each place's next places, followed by its kind; the two arrays that
        list the chunks which read each chunk; and whether any state leads to one left out.
    """
    size = len(order)
    place = np.full(len(blocks.kind), size, np.uint32)
    packed = np.empty(size * (blocks.width + 1), np.uint32)
    readers = np.zeros(size // CHUNK + 1, np.uint32)
    links = np.empty(2 * size * blocks.width + 2, np.uint32)
    arguments = order, place, blocks.kind, blocks.offsets, packed, readers, links
    return place, packed, readers, links, jit.call(_renumber, *arguments)


def _classify(model: Any, rewards: Any, probs: Any, table: Any, kind: Any, examples: Any) -> int:
    """Fill `kind` and `examples`, and return the number of kinds.

    `rewards` and `probs` are the bits of those numbers. `table` is an empty hash table, whose
    length is a power of two. Compiled, unsigned differences wrap round, which does no harm.
    """
    state_rows, first, _, next_state, _, terminated = model
    one, kinds, mask = U(1), 0, U(len(table) - 1)
    for state in range(U(len(kind))):
        row, rows = U(state_rows[state]), U(state_rows[state + one] - state_rows[state])
        begin, end, code = U(first[row]), U(first[row + rows]), U(0)
        for at in range(begin, end):
            step = (next_state[at] - state) * U(2) + U(terminated[at])
            step += rewards[at] + probs[at]
            code = (code << U(13) | code >> U(51)) + step
        slot = (code ^ code >> U(32)) * U(0x9E3779B97F4A7C15) >> U(32) & mask
        while table[slot]:
            other = U(examples[table[slot] - one])
            its_row = U(state_rows[other])
            shift, differs = first[its_row] - begin, (state_rows[other + one] - its_row) ^ rows
            for action in range(one, one if differs else rows + one):
                differs |= (first[row + action] + shift) ^ first[its_row + action]
            for at in range(end if differs else begin, end):
                its = at + shift
                differs |= (next_state[at] - state) ^ (next_state[its] - other)
                differs |= (rewards[at] ^ rewards[its]) | (probs[at] ^ probs[its])
                differs |= U(terminated[at] != terminated[its])
            if not differs:
                break
            slot = (slot + one) & mask
        if not table[slot]:
            examples[kinds] = state
            table[slot] = kinds = kinds + 1
        kind[state] = table[slot] - one
    return kinds


def _fill_blocks(
    model: Any, examples: Any, gamma: float, toll: float, actions: int, offsets: Any, weights: Any
) -> tuple[bool, float, float, float, float]:
    """Return whether the next states fit, and the last four fields of `Blocks`."""
    state_rows, first, probs, next_state, reward, terminated = model
    width, lowest, lowest_wait = len(offsets) // len(examples), 0.0, np.inf
    least_step, most_step = np.inf, -np.inf
    for kind in range(len(examples)):
        state, used, best_wait = Signed(examples[kind]), 0, -np.inf
        for action in range(actions):
            line = (kind * actions + action) * (width + 1)
            weights[line + width] = UNUSABLE
            row = state_rows[state] + action
            if row >= state_rows[state + 1]:
                continue
            paid, leaves, may_end = 0.0, 0.0, False
            for at in range(first[row], first[row + 1]):
                prob, offset = probs[at], next_state[at] - state
                paid, may_end = paid + prob * reward[at], may_end or terminated[at]
                if terminated[at] or offset:
                    leaves += prob
                if offset and not terminated[at]:
                    slot = 0
                    while slot < used and offsets[kind * width + slot] != offset:
                        slot += 1
                    if slot == width:
                        return False, 0.0, 0.0, 0.0, 0.0
                    offsets[kind * width + slot], used = offset, used + (slot == used)
                    weights[line + slot] += gamma * prob
            lowest = min(lowest, paid)
            if not may_end:
                best_wait = max(best_wait, paid)
                least_step, most_step = min(least_step, paid), max(most_step, paid)
            leaves = (1 - gamma) + gamma * leaves
            if leaves > 0:
                weights[line + width], repeats = paid - toll, 1 / leaves
                for slot in range(width + 1):
                    weights[line + slot] *= repeats
        lowest_wait = min(lowest_wait, best_wait) if best_wait > -np.inf else lowest_wait
    return True, lowest, lowest_wait, least_step, most_step


def _renumber(
    order: Any, place: Any, kind: Any, offsets: Any, packed: Any, readers: Any, links: Any
) -> bool:
    """Fill the arrays that `laid_out` returns. Chunks are listed as `Routes` lists states."""
    size, one = U(len(order)), U(1)
    width, at, free, begun, leads_out = U(len(packed)) // size - one, U(0), U(2), U(2), False
    for index in range(size):
        place[order[index]] = index
    for index in range(size):
        state = order[index]
        own, begun = kind[state], begun if index % U(CHUNK) else free
        for slot in range(own * width, own * width + width):
            packed[at] = target = place[U(state + offsets[slot])]
            chunk, at = target // U(CHUNK), at + one
            leads_out |= target == size
            if readers[chunk] < begun:
                links[free], links[free + one] = index // U(CHUNK), readers[chunk]
                readers[chunk], free = free, free + one + one
        packed[at], at = own, at + one
    return leads_out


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

    `shape` has two tuples, as long as the slots and the actions. The compiler knows their lengths.
    """
    weights, packed, shape, readers, links, depth = model
    (drop, floor, terminating), (low, front), spent = guesses, cursor, 0
    size, chunks = len(values) - 1, len(depth)
    slots, actions = len(shape[0]), len(shape[1])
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
                row = state * (slots + 1)
                if is_new:  # its unswept successors start a little below its swept ones
                    known = -np.inf
                    for slot in range(slots):
                        target = packed[U(row + slot)]
                        value = values[target] if target < state else -np.inf
                        known = value if value > known else known
                    guess = (known if known > -np.inf or state >= terminating else 0.0) - drop
                    values[U(state)] = guess = guess if guess > floor else floor
                    for slot in range(slots):
                        target = packed[U(row + slot)]
                        values[target] = guess if state < target < size else values[target]
                line, best = packed[U(row + slots)] * actions * (slots + 1), -np.inf
                for _ in range(actions):
                    q = weights[U(line + slots)]
                    for slot in range(slots):
                        q += weights[U(line + slot)] * values[packed[U(row + slot)]]
                    best = q if q > best else best
                    line += slots + 1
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
