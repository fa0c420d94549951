"""Learning when the probabilities are unknown, through `reset` and `step` alone.

A time limit is not an ending: all three look past a truncation to the state that it cut off.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from planners import checks, progress
from planners.models.mdp import Floats, Ints
from planners.models.playing import one_env
from planners.models.policies import certain
from planners.solve import solve

STEPS = 100_000
CHECKPOINTS = 50
RATE_DECAY = 0.65  # by default the nth update of a pair has a step size of n ** -RATE_DECAY


class Checkpoint(NamedTuple):
    steps: int
    policy: Ints


@dataclass(frozen=True, eq=False)
class Learned:
    q: Floats = field(repr=False)
    policy: Ints
    history: list[Checkpoint] = field(repr=False)  # the greedy policy along the way
    returns: list[float] = field(repr=False)  # of each training episode, undiscounted


def q_learning(
    env: Any,
    steps: int = STEPS,
    gamma: float | None = None,
    seed: int | None = None,
    epsilon: float = 0.1,
    alpha: float | None = None,
) -> Learned:
    """Q(s, a) moves toward  reward + gamma max Q(next, .),  whatever the agent does next.

    Exploration falls from 1 to `epsilon` over the first half of the steps. The step size is
    `alpha`, or by default shrinks as each pair is visited.
    """
    return _temporal_difference(_Training(env, steps, gamma, seed, epsilon), alpha, on_policy=False)


def sarsa(
    env: Any,
    steps: int = STEPS,
    gamma: float | None = None,
    seed: int | None = None,
    epsilon: float = 0.1,
    alpha: float | None = None,
) -> Learned:
    """Like `q_learning`, but toward the Q of the action taken next, so it fears its own slips."""
    return _temporal_difference(_Training(env, steps, gamma, seed, epsilon), alpha, on_policy=True)


def learn_model(
    env: Any,
    steps: int = STEPS,
    gamma: float | None = None,
    seed: int | None = None,
    epsilon: float = 0.1,
) -> Learned:
    """Count what each action leads to, solve the model that the counts make, and repeat."""
    training = _Training(env, steps, gamma, seed, epsilon)
    counts: Counter[tuple[int, int, int, bool]] = Counter()
    paid: defaultdict[tuple[int, int, int, bool], float] = defaultdict(float)
    state = training.begin()
    for whims in training.stages():
        for whim in whims:
            action = training.choice.get(state, 0) if whim < 0 else whim
            arrival, reward, terminated, truncated = training.step(action)
            counts[state, action, arrival, terminated] += 1
            paid[state, action, arrival, terminated] += reward
            state = training.begin() if terminated or truncated else arrival
        _replan(training, counts, paid)
    return training.result()


def _temporal_difference(training: "_Training", alpha: float | None, on_policy: bool) -> Learned:
    alpha = None if alpha is None else checks.share(alpha, "alpha")
    q, gamma, step = training.q, training.gamma, training.step
    updates: defaultdict[int, list[int]] = defaultdict(lambda: [0] * training.shape[1])
    state, action = training.begin(), 0
    for whims in training.stages():
        for whim in whims:
            arrival, reward, terminated, truncated = step(action)
            here, there, seen = q[state], q[arrival], updates[state]
            best = max(there)
            then = there.index(best) if whim < 0 else whim
            later = 0.0 if terminated else there[then] if on_policy else best
            seen[action] = count = seen[action] + 1
            rate = count**-RATE_DECAY if alpha is None else alpha
            here[action] += rate * (reward + gamma * later - here[action])
            if terminated or truncated:
                arrival = training.begin()
                then = q[arrival].index(max(q[arrival])) if whim < 0 else whim
            state, action = arrival, then
    return training.result()


def _replan(training: "_Training", counts: Counter[Any], paid: dict[Any, float]) -> None:
    """An action that was never tried counts as the best ending seen, so it gets tried."""
    hope = max(0.0, *(paid[key] / count for key, count in counts.items()))
    tries: Counter[tuple[int, int]] = Counter()
    for (state, action, _, _), count in counts.items():
        tries[state, action] += count
    known = sorted({key[0] for key in counts} | {key[2] for key in counts})
    table: dict[int, list[list[Any]]] = {s: [[] for _ in range(training.shape[1])] for s in known}
    for key, count in counts.items():
        state, action, arrival, ended = key
        table[state][action].append(
            (count / tries[state, action], arrival, paid[key] / count, ended)
        )
    for state, rows in table.items():
        table[state] = [row or [(1.0, state, hope, True)] for row in rows]
    # Noisy counts can make a cycle seem to earn for ever, which has no answer at gamma 1.
    solution = solve(table, min(training.gamma, 1 - 1e-6))
    training.q = dict(zip(known, solution.q.tolist(), strict=True))
    training.choice = dict(zip(known, solution.policy.tolist(), strict=True))


class _Training:
    """What the learners share: the env with its states numbered, exploration and the record."""

    def __init__(
        self, env: Any, steps: int, gamma: float | None, seed: int | None, epsilon: float
    ) -> None:
        self.env, self.seed = (
            one_env(env, "a learner"),
            None if seed is None else checks.count(seed, "seed", 0),
        )
        self.steps, self.epsilon = checks.count(steps, "steps"), checks.share(epsilon, "epsilon")
        gamma = getattr(env.unwrapped, "gamma", None) if gamma is None else gamma
        if gamma is None:
            raise ValueError("this env has no discount of its own; pass gamma=, from 0 to 1")
        self.gamma = checks.share(gamma, "gamma")
        states, self.number = _numbering(env.observation_space)
        if not hasattr(env.action_space, "start") or env.action_space.shape:
            raise ValueError(f"the actions are {env.action_space}; the learners need Discrete ones")
        self.shape = states, int(env.action_space.n)
        self.first_action = int(env.action_space.start)
        # Only the states that are visited get a row.
        self.q: dict[int, list[float]] = defaultdict(lambda: [0.0] * self.shape[1])
        self.choice: dict[int, int] = {}  # a plan, where there is more to it than the best Q
        self.rng = np.random.default_rng(None if seed is None else [seed, 1])
        self.history: list[Checkpoint] = []
        self.returns: list[float] = []
        self.total = 0.0

    def begin(self) -> int:
        seen, _ = self.env.reset(seed=self.seed)
        self.seed, self.total = None, 0.0
        return self.number(seen)

    def step(self, action: int) -> tuple[int, float, bool, bool]:
        seen, reward, terminated, truncated, _ = self.env.step(action + self.first_action)
        self.total += reward
        if terminated or truncated:
            self.returns.append(float(self.total))
        return self.number(seen), reward, terminated, truncated

    def stages(self) -> Iterator[list[int]]:
        """For each step up to the next checkpoint, a random action, or -1 for the greedy one."""
        done = 0
        for end in np.unique(np.linspace(0, self.steps, CHECKPOINTS + 1).astype(int))[1:].tolist():
            progress.report("learning", done, self.steps)
            exploring = np.interp(np.arange(done, end), [0, self.steps / 2], [1, self.epsilon])
            actions = self.rng.integers(self.shape[1], size=end - done)
            yield np.where(self.rng.random(end - done) < exploring, actions, -1).tolist()
            policy = np.zeros(self.shape[0], np.min_scalar_type(-self.shape[1]))
            choice = self.choice or {s: row.index(max(row)) for s, row in self.q.items()}
            policy[list(choice)] = list(choice.values())
            self.history.append(Checkpoint(done := end, policy))

    def result(self) -> Learned:
        q = np.zeros(self.shape)
        q[list(self.q)] = list(self.q.values())
        policy: Ints = self.history[-1].policy.astype(np.int64)
        policy = certain(policy) if self.first_action else policy
        return Learned(q, policy, self.history, self.returns)


def _numbering(space: Any) -> tuple[int, Callable[[Any], int]]:
    """How many observations a discrete space has, and the number of each."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        return int(space.n), (lambda seen: int(seen - space.start)) if space.start else int
    if isinstance(space, spaces.MultiDiscrete) and len(space.shape) == 1:
        space = spaces.Tuple(space[index] for index in range(len(space)))
    if isinstance(space, spaces.Tuple) and all(isinstance(s, spaces.Discrete) for s in space):
        sizes, starts = [int(part.n) for part in space], [part.start for part in space]
        return math.prod(sizes), lambda seen: int(
            np.ravel_multi_index(np.subtract(seen, starts), sizes)
        )
    raise ValueError(
        f"the observations are {checks.shown(space)}, but a table needs discrete ones; "
        "make the env with observation='index'"
    )
