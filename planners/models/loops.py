"""Loops over a model's outcomes that NumPy cannot express.

Each is written once, in plain Python. `run` interprets it for a small model, which then never
waits for a compiler, and has numba compile it for a large one.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from planners.models.mdp import MDP

LARGE_STATES, LARGE_OUTCOMES = 2000, 500_000
WORTH_A_THREAD = 200_000  # outcomes


def is_large(mdp: MDP) -> bool:
    return mdp.n_states >= LARGE_STATES or len(mdp.reward) >= LARGE_OUTCOMES


def outcomes_of(mdp: MDP) -> tuple[Any, ...]:
    return mdp.n_actions, mdp.first, mdp.chances, mdp.next_state, mdp.reward, mdp.terminated


def run(loop: Callable[..., Any], mdp: MDP, *arguments: Any) -> Any:
    """Call a loop whose first argument is the model's outcomes."""
    return call(loop, is_large(mdp), outcomes_of(mdp), *arguments)


def call(loop: Callable[..., Any], large: bool, *arguments: Any) -> Any:
    if large:
        from planners.numerics.jit import compiled

        return compiled(loop)(*arguments)
    return loop(*map(_plain, arguments))


def _plain(item: Any) -> Any:
    """Views and lists yield plain numbers, which the interpreter handles much faster."""
    if isinstance(item, np.ndarray):
        return item.data if item.ndim == 1 else item.tolist()
    return tuple(map(_plain, item)) if isinstance(item, tuple) else item


def together(mdp: MDP, one: Callable[[], Any], other: Callable[[], Any]) -> tuple[Any, Any]:
    """Run two jobs, side by side if that pays. No thread outlives the call, so forking is safe."""
    if len(mdp.reward) < WORTH_A_THREAD or not is_large(mdp):
        return one(), other()
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(other)
        return one(), second.result()


def in_halves(loop: Callable[..., Any], mdp: MDP, *arguments: Any) -> Sequence[Any]:
    """`run` a loop whose last two arguments are a range of states, half on each core."""
    job, half = partial(run, loop, mdp, *arguments), mdp.n_states // 2
    if not is_large(mdp):
        return [job(0, mdp.n_states)]
    return together(mdp, partial(job, 0, half), partial(job, half, mdp.n_states))


def sweep_in_place(model: Any, gamma: float, values: Any) -> None:
    actions, first, chances, next_state, reward, terminated = model
    for state in range(len(values)):
        best = -math.inf
        for row in range(state * actions, (state + 1) * actions):
            total = 0.0 if first[row] < first[row + 1] else -math.inf
            for at in range(first[row], first[row + 1]):
                later = 0.0 if terminated[at] or not gamma else gamma * values[next_state[at]]
                total += chances[at % len(chances)] * (reward[at] + later)
            best = max(best, total)
        values[state] = best


def link(model: Any, allowed: Any, newest: Any, links: Any, prize: Any) -> None:
    """List who leads to each state by an allowed action, and note each state's best ending.

    `links[newest[t]]` is a state that leads to `t`, followed by the index of the next such link;
    0 ends the list.
    """
    actions, first, _, next_state, reward, terminated = model
    free = 2
    for state in range(len(newest)):
        best, begun = -math.inf, free
        for action in range(actions):
            if allowed[action][state]:
                row = state * actions + action
                for at in range(first[row], first[row + 1]):
                    target = next_state[at]
                    if terminated[at]:
                        best = max(best, reward[at])
                    elif newest[target] < begun and target != state:
                        links[free], links[free + 1] = state, newest[target]
                        newest[target] = free
                        free += 2
        prize[state] = best


def search(
    _: Any, newest: Any, links: Any, seeds: Any, joins: Any, prize: Any, order: Any, level: Any
) -> int:
    """Breadth first, backward from `seeds`, each of which joins after `joins` levels at most.

    It fills `order` and `level`, which must start at the number of states, and returns how many
    it reached. A state that is reached through another has its `prize` set to inf.
    """
    unseen = len(level)
    read = reached = joined = depth = wave = 0
    while read < reached or joined < len(seeds):
        if read == reached:
            wave = joins[joined]
        while joined < len(seeds) and joins[joined] <= wave:
            if level[seeds[joined]] == unseen:
                level[seeds[joined]], order[reached] = depth, seeds[joined]
                reached += 1
            joined += 1
        depth += read < reached
        wave += 1
        front = reached
        while read < front:
            at = newest[order[read]]
            while at:
                source, at = links[at], links[at + 1]
                if level[source] == unseen:
                    level[source], order[reached], prize[source] = depth, source, math.inf
                    reached += 1
            read += 1
    return reached


def choose(
    model: Any,
    allowed: Any,
    level: Any,
    prize: Any,
    policy: Any,
    counting: bool,
    start: int,
    stop: int,
) -> int:
    """Of the allowed actions that can get nearer the ending, take the one that gains the most.

    If `counting`, returns how many states that have a level have no such action.
    """
    actions, first, chances, next_state, reward, terminated = model
    far, repeated, stuck = float(len(level)), len(chances) < len(reward), 0
    for state in range(max(start, 0), stop):
        options = 0
        for action in range(0 if counting else actions):
            if allowed[action][state]:
                policy[state] = action
                options += 1
        if options == 1:
            continue
        here, wanted, least, taken = level[state], prize[state], math.inf, 0
        offset = first[state * actions] if repeated else 0
        for action in range(actions):
            if allowed[action][state]:
                row = state * actions + action
                cost = nearest = 0.0
                for at in range(first[row], first[row + 1]):
                    change = float(level[next_state[at]] - here)
                    if terminated[at]:
                        change = -1.0 if reward[at] >= wanted else far
                    cost += chances[at - offset] * change
                    nearest = change if change < nearest else nearest
                cost += 0.0 if nearest < 0 else 4 * far
                if cost < least:
                    taken, least = action, cost
        policy[state] = taken
        stuck += least > 2 * far and here < far
    return stuck
