"""Finds bugs with no training, in stored transitions, in advantages, or in an env's own step."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from planners import checks
from planners.adapters.agents import Reader
from planners.adapters.observations import plain
from planners.adapters.playing import an_env
from planners.array_types import Floats
from planners.diagnosis import storage
from planners.diagnosis.conformance import STEPS, check_actions, check_step
from planners.diagnosis.diagnosis import Diagnosis
from planners.diagnosis.findings import failure
from planners.diagnosis.storage import Case
from planners.diagnosis.targets import Rollout
from planners.diagnosis.transitions import Support, TransitionReader, index_of, per_transition


def audit(
    env: Any,
    observations: Any = None,
    actions: Any = None,
    rewards: Any = None,
    next_observations: Any = None,
    terminated: Any = None,
    *,
    truncated: Any = None,
    values: Any = None,
    advantages: Any = None,
    returns: Any = None,
    gae_lambda: float | None = None,
    gamma: float | None = None,
    n_steps: int = 1,
    reward_scale: float = 1.0,
    batched: bool = False,
    steps: int = STEPS,
    seed: int = 0,
) -> Diagnosis:
    """Check stored transitions and advantages against an env's model, and name what is wrong.

    A transition is impossible if `P` has no outcome with its next state, its flag and its reward,
    to one part in a million. The right advantages are the generalised advantage estimates::

        delta[t] = reward[t] + gamma * (1 - terminated[t]) * V(next[t]) - V(state[t])
        A[t] = delta[t] + gamma * gae_lambda * (1 - (terminated[t] or truncated[t])) * A[t + 1]

    With no arrays, the env is played at random, to check that `step` does what `P` says.

    Args:
        env: An env or vector env with `P`, with the observation wrappers that made the data.
            Each state must have an observation of its own.
        observations: The observation before each step. This and the other arrays may be lists
            or tensors. They have a leading shape such as (steps,) or (steps, envs).
        actions: The action of each step.
        rewards: The reward of each step. With `values`, it may have gamma * V(final observation)
            added at a time limit.
        next_observations: The observation after each step, from before any reset. It is not
            read where the step is terminated.
        terminated: The flag with which the code masks the next value.
        truncated: Whether the time limit fell on each step.
        values: The critic from which the advantages were made, as a table by state or a function
            of the observation.
        advantages: The advantage of each step, as it is or standardised over the whole rollout.
            It needs `values` and `gae_lambda`, and the steps in order along the first axis.
        returns: The critic's targets, if they are meant to be the advantages plus the values.
            It needs `advantages`.
        gae_lambda: The lambda that the code is meant to have. Use 1 for returns minus values,
            and 0 for one-step errors.
        gamma: The discount that the code is meant to have. The default is the env's own.
        n_steps: Each stored transition spans up to this many steps, and its reward is their
            discounted sum. It is at most 100.
        reward_scale: The code multiplies the rewards by this on purpose.
        batched: Whether the function `values` takes many observations at once.
        steps: With no arrays, the number of steps to play.
        seed: With no arrays, the seed of that play.

    Returns:
        A `Diagnosis`, which is true only if nothing is wrong.

    Raises:
        ValueError: If the arrays do not fit the env or each other, or if two states give the
            same observation.

    Example:
        >>> import gymnasium as gym
        >>> from planners import audit
        >>> env = gym.make("gridworld_env:BellmanGrid-v0", world="S.G", slip=0)
        >>> rollout = [0, 1], [2, 2], [-0.1, 1.0], [1, 2], [False, True]
        >>> audit(env, *rollout)
        All 2 transitions are possible, with 1 terminated among them.
        >>> critic = {"values": [0.5, 0.5, 0.0], "gamma": 0.9, "gae_lambda": 0.5}
        >>> audit(env, *rollout, advantages=[0.075, 0.5], **critic).ok
        True
        >>> audit(env, *rollout, advantages=[0.1, 0.5], **critic).mistake
        'trace-without-gamma'
    """
    columns = observations, actions, rewards, next_observations, terminated
    if all(array is None for array in (*columns, truncated, values, advantages, gae_lambda)):
        return check_step(env, steps, seed)
    if any(array is None for array in columns):
        raise ValueError(
            "audit needs observations, actions, rewards, next_observations and terminated; "
            "pass all five, or none to check the env's own step"
        )
    if (advantages is None) != (gae_lambda is None) or (advantages is not None and values is None):
        raise ValueError("to check advantages, pass all of advantages=, values= and gae_lambda=")
    if returns is not None and advantages is None:
        raise ValueError("to check returns, pass advantages=, values= and gae_lambda= too")
    if (n_steps := checks.count(n_steps, "n_steps")) > 1 and values is not None:
        raise ValueError("values= needs transitions of one step each; pass those, without n_steps=")
    if gae_lambda is not None:
        gae_lambda = checks.fraction(gae_lambda, "gae_lambda")

    reader = Reader(an_env(env, "audit"), batched)
    if (scale := checks.positive(reward_scale, "reward_scale")) != 1:
        reader.mdp = replace(reader.mdp, reward=scale * reader.mdp.reward)
    arrays = TransitionReader(reader, _precision(*columns, advantages, returns))
    stored, shape = arrays.read(*columns, truncated), np.shape(plain(rewards))
    visited = np.stack([stored.states, stored.next_states])
    support = Support.of(reader.mdp, visited, arrays.tolerance)
    if arrays.is_continuous:
        support = support.of_any_action()
    discount = reader.mdp.discount(gamma) if n_steps > 1 or values is not None else 1.0
    case = Case(stored, support, reader.time_limit, n_steps, discount)
    if values is not None:
        given = None if advantages is None else per_transition("advantages", advantages, shape)
        rollout = Rollout(case, _critic(reader, values, shape), given)
        case = rollout.case

    if case.impossible.any():
        return _impossible(case, shape)
    if arrays.is_continuous and n_steps == 1:
        improbable = check_actions(arrays, case.steps, actions)
        if improbable is not None:
            return improbable
    if gae_lambda is not None:
        targets = None if returns is None else per_transition("returns", returns, shape)
        return rollout.verdict(gae_lambda, targets, partial(index_of, shape=shape))
    count, ends = case.impossible.size, np.count_nonzero(case.steps.terminated)
    verdict = f"All {count:,} transitions are possible, with {ends:,} terminated among them."
    return Diagnosis(True, None, verdict)


def _precision(*arrays: Any) -> Any:
    """The coarsest type of float in which the arrays may have been kept."""
    halved = any(str(getattr(array, "dtype", "")).endswith("float16") for array in arrays)
    return np.float16 if halved else np.float32


def _critic(reader: Reader, values: Any, shape: tuple[int, ...]) -> Floats:
    """The critic as a table by state. `shape` is that of the rewards."""
    try:
        return reader.numbers("values", values)
    except ValueError:
        if getattr(values, "shape", None) != shape:
            raise
        raise ValueError(
            "values has a number for each step; give the critic itself, as a table by state or a "
            "function of the observation"
        ) from None


def _impossible(case: Case, shape: tuple[int, ...]) -> Diagnosis:
    """The verdict on transitions of which some are impossible."""
    wrong, found = case.impossible, storage.findings(case)
    summary = f"{np.count_nonzero(wrong):,} of {wrong.size:,} transitions are impossible"
    example = found[0].example if found else int(wrong.argmax())
    step = case.steps.at(np.unravel_index(example, wrong.shape))
    place, table = case.support.evidence(step, "stored")
    notes = [f"That is transition {index_of(example, shape)}, from {place}."]
    if not found:
        notes += filter(None, [storage.hint(case)])
    return failure(summary, found, notes, table)
