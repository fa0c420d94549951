"""The rules of movement, written once: a `World` becomes the arrays that everything else reads."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridworld_env.moves import DOWN, RIGHT, STAY, graph_of, open_moves, steps_to, turned
from gridworld_env.world import World

LARGE = 1000  # cells; up to this, spreading a mask takes less than importing SciPy's graphs


class Model(NamedTuple):
    """Read-only arrays, each (states, actions, outcomes), except `goal`, which is (states,)."""

    prob: NDArray[np.float64]
    next_state: NDArray[np.int32]
    reward: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    goal: NDArray[np.bool_]


def outcomes(world: World) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The outcomes in use: each one's chance, (slips, actions, outcomes), and its heading.

    `slips` is 1 where all cells slip alike, and otherwise runs over the legend. The headings,
    (actions, outcomes), are indices into the world's actions followed by a stall.
    """
    actions, slips = world.actions, [cell.slip or world.slip for cell in world.legend]
    by_slip = np.array([slip.chances for slip in (slips if len(set(slips)) > 1 else slips[:1])])
    used = by_slip.any(axis=0)
    chances = np.repeat(by_slip[:, None, used], len(actions), axis=1)
    headings = np.empty(chances.shape[1:], np.intp)
    for action, meant in enumerate(actions):
        if meant == STAY:
            chances[:, action], headings[action] = np.eye(used.sum())[0], action
        else:
            astray = [*map(actions.index, turned(meant, actions)), len(actions)]
            headings[action] = np.array([action, *astray])[used]
    return chances, headings


def build_model(world: World) -> Model:
    here = np.arange(world.size, dtype=np.int32)
    wall = world.per_state(lambda cell: cell.wall)
    ending = world.per_state(lambda cell: cell.ending is not None)
    pays = world.per_state(lambda cell: 0 if cell.wall else world.reward_of(cell), float)
    portal = world.per_state(lambda cell: world.teleports.get(cell, -1), np.int32)
    chances, headings = outcomes(world)

    # Work out each heading once, as (states, headings); the actions then share those columns.
    landing, blocked = world.neighbours((*world.actions, STAY)[: headings.max() + 1])
    if STAY in world.actions:
        blocked[:, world.actions.index(STAY)] = False
    stuck = wall | ending
    landing[stuck], blocked[stuck] = here[stuck, None], False
    if world.reward_on == "entry":
        reward = pays.take(landing)
        reward[stuck] = 0.0
        if world.teleports:
            jumps = portal[landing] >= 0
            arrival = landing[jumps] = portal[landing[jumps]]
            reward[jumps] += pays[arrival] * ending[arrival]
        terminated = stuck.take(landing)
    else:
        jumps = portal >= 0
        landing[jumps], blocked[jumps] = portal[jumps, None], False
        reward = np.repeat(pays[:, None], landing.shape[1], axis=1)
        terminated = np.broadcast_to(stuck[:, None], landing.shape)
    if world.bump_reward:
        reward += world.bump_reward * blocked

    prob = chances[world.layout.ravel()] if len(chances) > 1 else chances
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


def goal_in_reach(world: World) -> bool:
    """Whether a goal can be reached from a start or, if there is none, from any open cell."""
    origins = world.starts if len(world.starts) else world.per_state(world.holds)
    if world.size > LARGE and _floor_joins_goal(world, origins):
        return True
    model = build_model(world)
    here = np.arange(world.size, dtype=np.int32)[:, None, None]
    landing = np.where(model.prob > 0, model.next_state, here).reshape(world.size, -1)
    if world.size > LARGE:
        return bool(np.isfinite(steps_to(np.flatnonzero(model.goal), landing)[origins]).any())
    reaching = model.goal
    while ((more := reaching[landing].any(axis=1)) & ~reaching).any():
        reaching = reaching | more
    return bool(reaching[origins].any())


def _floor_joins_goal(world: World, origins: NDArray[Any]) -> bool:
    """Enough to reach a goal, and many times quicker than a search of the model."""
    from scipy.sparse import csgraph

    goal = world.per_state(lambda cell: cell.ending == "goal")
    calm = world.per_state(
        lambda cell: cell.ordinary and not any(cell.wind) and (cell.slip or world.slip).stay < 1
    )
    free, steps = calm | goal, np.array([1, world.shape[1]], np.int32)
    joined = open_moves(~free.reshape(world.shape), (RIGHT, DOWN)) & free[:, None]
    landing = np.arange(world.size, dtype=np.int32)[:, None] + joined * steps
    regions = csgraph.connected_components(graph_of(landing), directed=False)[1]
    return bool(np.isin(regions[origins], regions[goal]).any())
