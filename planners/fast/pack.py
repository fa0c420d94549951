"""Packing a model for the sweeps: states that look alike share one small block of weights."""

from typing import Any

import numpy as np

from planners.bellman import only_rows
from planners.models import loops
from planners.models.mdp import MDP
from planners.numerics import jit
from planners.numerics.types import Floats, Ints

U = np.uint64  # unsigned indices spare numba its check for negative ones
LANES = 4  # actions that one instruction handles
CHUNK = 16  # states that are woken and swept together
WIDTHS = (4, 8, 16)  # distinct successors of a state; the kernels are compiled for each
MOST_OUTCOMES = 128  # of a state; with more, it hardly has so few successors
UNUSABLE = -1e300  # the reward of a missing action, since a weight of 0 would turn -inf into NaN


def is_narrow(mdp: MDP) -> bool:
    """Whether the model is large, and may fit the blocks, which only compiled code can sweep."""
    return loops.is_large(mdp) and len(mdp.reward) <= MOST_OUTCOMES * mdp.n_states and jit.is_on()


def kinds(mdp: MDP) -> tuple[Ints, Ints]:
    """Each state's kind, and a state of each kind."""
    slots = np.zeros(2 << mdp.n_states.bit_length(), np.uint32)
    kind, examples = np.empty((2, mdp.n_states), np.uint32)
    bits = mdp.reward.view(np.uint64), mdp.chances.view(np.uint64)
    return kind, examples[: loops.run(_classify, mdp, *bits, slots, kind, examples)]


def only_states(mdp: MDP, states: Ints) -> MDP:
    rows = states[:, None].astype(np.intp) * mdp.n_actions + np.arange(mdp.n_actions)
    return only_rows(mdp, rows.ravel())


def blocks_of(mdp: MDP, examples: Ints, gamma: float, fold: bool) -> tuple[Ints, Floats] | None:
    """Each kind's successors, as offsets, and their weights: `[kind, group, successor, lane]`.

    The rewards take the place of one more successor. With `fold`, an action is repeated for as
    long as it stays put, which has a closed form. None if a state has too many successors.
    """
    for width in WIDTHS:
        offsets = np.zeros((len(examples), width), np.int32)
        blocks = np.zeros((len(examples), -(-mdp.n_actions // LANES), width + 1, LANES))
        blocks[:, :, width] = UNUSABLE
        if loops.run(_fill_blocks, mdp, examples, gamma, fold, offsets, blocks):
            return offsets, blocks
    return None


def _classify(
    model: Any, reward_bits: Any, chance_bits: Any, slots: Any, kind: Any, examples: Any
) -> int:
    """Give one `kind` to states whose outcomes are the same, relative to the state itself.

    `slots` is a zeroed hash table, a power of two long. Returns the number of kinds.
    """
    actions, first, chances, next_state, reward, terminated = model
    repeated, stride = len(chances) < len(reward), U(actions)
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
                differs |= reward_bits[mine] ^ reward_bits[its]
                differs |= U(terminated[mine] != terminated[its])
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


def _fill_blocks(
    model: Any, examples: Any, gamma: float, fold: bool, offsets: Any, blocks: Any
) -> bool:
    actions, first, chances, next_state, reward, terminated = model
    width = offsets.shape[1]
    for kind in range(len(examples)):
        state, used = np.int64(examples[kind]), 0
        for action in range(actions):
            row, group, lane = state * actions + action, action // LANES, action % LANES
            paid = leaves = 0.0
            for at in range(first[row], first[row + 1]):
                chance, offset = chances[at % len(chances)], next_state[at] - state
                paid += chance * reward[at]
                if terminated[at] or offset:
                    leaves += chance
                if not terminated[at] and (offset or not fold):
                    slot = 0
                    while slot < used and offsets[kind, slot] != offset:
                        slot += 1
                    if slot == width:
                        return False
                    offsets[kind, slot], used = offset, used + (slot == used)
                    blocks[kind, group, slot, lane] += gamma * chance
            share = (1 - gamma) + gamma * leaves if fold else 1.0
            if first[row] < first[row + 1] and share > 0:
                blocks[kind, group, width, lane] = paid
                for slot in range(width + 1):
                    blocks[kind, group, slot, lane] /= share
    return True


def renumber(
    order: Any, place: Any, kind: Any, offsets: Any, packed: Any, readers: Any, links: Any
) -> bool:
    """Write each state's successors and then its kind into `packed`, in sweep order.

    Also list the chunks that read each chunk, as `Routes` lists states. Returns whether any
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
