"""The rules of movement, written once: a `World` becomes the arrays that everything else reads."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridworld_env.cells import STAY, STEPS, Action
from gridworld_env.world import World

# The heading that each action takes as meant, and on a slip left, right, back or to a stop.
HEADINGS = np.array([[a, (a + 1) % 4, (a - 1) % 4, (a + 2) % 4, STAY] for a in Action])


class Model(NamedTuple):
    """Read-only arrays, each (states, actions, outcomes), except `goal`, which is (states,)."""

    prob: NDArray[np.float64]
    next_state: NDArray[np.int32]
    reward: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    goal: NDArray[np.bool_]


def outcomes(world: World) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The outcomes in use: their chances, (legend, outcomes), and headings, (actions, outcomes)."""
    chances = np.array([(cell.slip or world.slip).chances for cell in world.legend])
    used = chances.any(axis=0)
    return chances[:, used], HEADINGS[:, used]


def build_model(world: World) -> Model:
    here = np.arange(world.size, dtype=np.int32)
    wall = world.per_state(lambda cell: cell.wall)
    ending = world.per_state(lambda cell: cell.ending is not None)
    pays = world.per_state(lambda cell: 0 if cell.wall else world.reward_of(cell), float)
    portal = world.per_state(lambda cell: world.teleports.get(cell, -1), np.int32)
    chances, headings = outcomes(world)

    # Work out each heading once, as (states, headings); the actions then share those columns.
    landing, blocked = _moves(world, wall, max(4, int(headings.max()) + 1))
    stuck = wall | ending
    landing[stuck], blocked[stuck] = here[stuck, None], False
    if world.reward_on == "entry":
        reward = pays[landing]
        reward[stuck] = 0.0
        if world.teleports:
            jumps = portal[landing] >= 0
            arrival = landing[jumps] = portal[landing[jumps]]
            reward[jumps] += pays[arrival] * ending[arrival]
        terminated = stuck[landing]
    else:
        jumps = portal >= 0
        landing[jumps], blocked[jumps] = portal[jumps, None], False
        reward = np.repeat(pays[:, None], landing.shape[1], axis=1)
        terminated = np.broadcast_to(stuck[:, None], landing.shape)
    if world.bump_reward:
        reward += world.bump_reward * blocked

    uniform = (chances == chances[0]).all()
    prob = chances[0] if uniform else chances[world.layout.ravel(), None, :]
    model = Model(
        prob=np.broadcast_to(prob, (world.size, *headings.shape)),
        next_state=np.take(landing, headings, axis=1),
        reward=np.take(reward, headings, axis=1),
        terminated=np.take(terminated, headings, axis=1),
        goal=world.per_state(lambda cell: cell.ending == "goal"),
    )
    for array in model:
        array.flags.writeable = False
    return model


def open_moves(world: World, wall: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """(states, actions): whether the neighbour that way is on the grid and no wall."""
    rows, cols = world.shape
    free = np.pad(~wall.reshape(rows, cols), 1)
    ahead = [free[1 + dr : 1 + dr + rows, 1 + dc : 1 + dc + cols] for dr, dc in STEPS[:4]]
    return np.stack(ahead, axis=-1).reshape(-1, 4)


def _moves(
    world: World, wall: NDArray[np.bool_], headings: int
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """Where each heading lands from each state, and whether it was blocked."""
    cols = world.shape[1]
    blocked = np.zeros((world.size, headings), bool)
    blocked[:, :4] = ~open_moves(world, wall)
    shift = np.array([dr * cols + dc for dr, dc in STEPS[:headings]], np.int32)
    landing = shift * ~blocked
    landing += np.arange(world.size, dtype=np.int32)[:, None]
    for index, cell in enumerate(world.legend):
        if any(cell.wind):
            windy = np.flatnonzero(world.layout == index)
            for heading, step in enumerate(STEPS[:headings]):
                moved = _blown(world, wall, windy, np.add(step, cell.wind))
                landing[windy, heading], blocked[windy, heading] = moved
    return landing, blocked


def _blown(
    world: World, wall: NDArray[np.bool_], states: NDArray[np.intp], push: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Carry `states` in a straight line by `push`, clipped to the grid, unless a wall bars it."""
    walls = wall.reshape(world.shape)
    origin = at = np.array(np.divmod(states, world.shape[1]))
    way = np.clip(origin + push[:, None], 0, np.subtract(world.shape, 1)[:, None]) - origin
    length = np.abs(way).max(axis=0)
    blocked = (length == 0) & push.any()
    for step in range(1, int(length.max(initial=0)) + 1):
        share = np.minimum(step / np.maximum(length, 1), 1)
        before, at = at, origin + np.trunc(way * share + np.sign(way) / 2).astype(int)
        squeezed = walls[before[0], at[1]] & walls[at[0], before[1]]
        blocked |= walls[at[0], at[1]] | squeezed
    return np.where(blocked, states, at[0] * world.shape[1] + at[1]), blocked


def longest_way(world: World) -> int:
    """The most steps that any state needs, without slips, to reach a best-paying goal."""
    from scipy.sparse import csgraph, csr_array

    fallback = sum(world.shape)
    prize = world.per_state(lambda c: world.reward_of(c) if c.ending == "goal" else -np.inf, float)
    if prize.max() == -np.inf:
        return fallback
    landing = build_model(world.without_slip()).next_state.ravel()
    rows = np.arange(0, landing.size + 1, 4, dtype=np.int32)
    moves = csr_array((np.ones(landing.size), landing, rows), shape=(world.size, world.size))
    goals = np.flatnonzero(prize == prize.max())
    steps = csgraph.dijkstra(moves.T, indices=goals, unweighted=True, min_only=True)
    return max(fallback, int(steps[np.isfinite(steps)].max()))


Transition = tuple[float, int, float, bool]


class TransitionTable(Mapping[int, dict[int, list[Transition]]]):
    """toy_text's `P[s][a] = [(prob, next_state, reward, terminated), ...]`, made on demand."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __getitem__(self, state: int) -> dict[int, list[Transition]]:
        if not isinstance(state, int | np.integer) or not 0 <= state < len(self):
            raise KeyError(state)
        columns = [array[state].tolist() for array in self.model[:4]]
        return {
            action: [outcome for outcome in zip(*row, strict=True) if outcome[0]]
            for action, row in enumerate(zip(*columns, strict=True))
        }

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.model.goal)
