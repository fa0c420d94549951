"""Packing a model for the sweeps: states that look alike share one small block of weights."""

from typing import Any

import numpy as np

U = np.uint64  # unsigned indices spare numba its check for negative ones
LANES = 4  # actions that one instruction handles
CHUNK = 16  # states that are woken and swept together
UNUSABLE = -1e300


def classify(model: Any, slots: Any, kind: Any, examples: Any) -> int:
    """Give one `kind` to states whose outcomes are the same, relative to the state itself.

    `slots` is a zeroed hash table, a power of two long. Returns the number of kinds.
    """
    actions, first, chances, next_state, reward, terminated = model
    repeated, stride = len(chances) < len(reward), U(actions)
    reward_bits, chance_bits = reward.view(np.uint64), chances.view(np.uint64)
    kinds, mask = 0, U(len(slots) - 1)
    for state in range(U(len(kind))):
        begin = U(first[state * stride])
        length = U(first[(state + U(1)) * stride]) - begin
        code = length
        for k in range(length):
            mixed = (U(next_state[begin + k]) - state) * U(2) + U(terminated[begin + k])
            mixed += reward_bits[begin + k] + (U(0) if repeated else chance_bits[begin + k] * U(3))
            code = ((code << U(13)) | (code >> U(51))) + mixed
        code = (code ^ (code >> U(32))) * U(0x9E3779B97F4A7C15)
        slot = (code >> U(32)) & mask
        while slots[slot]:
            other = U(examples[slots[slot] - 1])
            start = U(first[other * stride])
            differs = U(0)
            for action in range(U(1), stride + U(1)):
                own = U(first[state * stride + action]) - begin
                differs |= own ^ (U(first[other * stride + action]) - start)
            for k in range(U(0) if differs else length):
                mine, its = begin + k, start + k
                differs |= (U(next_state[mine]) - state) ^ (U(next_state[its]) - other)
                differs |= (reward_bits[mine] ^ reward_bits[its]) | U(
                    terminated[mine] != terminated[its]
                )
                differs |= U(0) if repeated else chance_bits[mine] ^ chance_bits[its]
            if not differs:
                break
            slot = (slot + U(1)) & mask
        if not slots[slot]:
            examples[kinds] = state
            kinds += 1
            slots[slot] = kinds
        kind[state] = slots[slot] - 1
    return kinds


def fill_blocks(model: Any, examples: Any, gamma: float, offsets: Any, blocks: Any) -> bool:
    """List each kind's successors, and weigh them: `blocks[kind, group, successor, lane]`.

    The rewards take the place of one more successor. An action is repeated for as long as it
    stays put, which has a closed form. Returns False if `offsets` is too narrow.
    """
    actions, first, chances, next_state, reward, terminated = model
    width = offsets.shape[1]
    for kind in range(len(examples)):
        state = np.int64(examples[kind])
        blocks[kind, :, width, :] = UNUSABLE
        for action in range(actions):
            row, group, lane = state * actions + action, action // LANES, action % LANES
            paid = leaves = 0.0
            for at in range(first[row], first[row + 1]):
                chance, offset = chances[at % len(chances)], next_state[at] - state
                paid += chance * reward[at]
                if terminated[at] or offset:
                    leaves += chance
                if offset and not terminated[at]:
                    slot = 0
                    while slot < width and offsets[kind, slot] and offsets[kind, slot] != offset:
                        slot += 1
                    if slot == width:
                        return False
                    offsets[kind, slot] = offset
                    blocks[kind, group, slot, lane] += gamma * chance
            share = (1 - gamma) + gamma * leaves
            if first[row] < first[row + 1] and share > 0:
                blocks[kind, group, width, lane] = paid
                for slot in range(width + 1):
                    blocks[kind, group, slot, lane] /= share
    return True


def renumber(
    order: Any, place: Any, kind: Any, offsets: Any, packed: Any, readers: Any, links: Any
) -> bool:
    """Write each state's successors and then its kind into `packed`, in sweep order.

    Also list the chunks that read each chunk, as `loops.link` lists states. Returns whether any
    state leads to one that is not in `order`.
    """
    width, free, outside = offsets.shape[1], 2, False
    for index in range(len(order)):
        place[order[index]] = index
    for begin in range(0, len(order), CHUNK):
        begun = free
        for index in range(U(begin), U(min(begin + CHUNK, len(order)))):
            state = order[index]
            packed[index, width] = own = kind[state]
            for slot in range(width):
                packed[index, slot] = target = place[U(state + offsets[own, slot])]
                outside |= target == len(order)
                chunk = U(target) // U(CHUNK)
                if readers[chunk] < begun:
                    links[free], links[free + 1] = begin // CHUNK, readers[chunk]
                    readers[chunk] = free
                    free += 2
    return outside
