"""Finds bugs with no training, in stored transitions, targets, advantages or an env's own step."""

from collections.abc import Set
from dataclasses import replace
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
from planners.diagnosis.targets import Critic, Rollout
from planners.diagnosis.transitions import Support, TransitionReader, per_transition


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
    step_values: Any = None,
    next_values: Any = None,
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
    """Check stored transitions, TD targets and advantages, and say where any errors arise.

    A transition is impossible if `P` has no outcome with its next state, its flag and its reward,
    to one part in a million. The right TD targets and generalised advantage estimates are::

        target[t] = reward[t] + gamma * (1 - terminated[t]) * V(next_obs[t])
        delta[t] = target[t] - V(obs[t])
        A[t] = delta[t] + gamma * gae_lambda * (1 - (terminated[t] or truncated[t])) * A[t + 1]

    With no arrays, the env is played at random, to check that `step` does what `P` says.

    Args:
        env: An env or vector env with `P`, with the observation wrappers that made the data.
            Each state must have an observation of its own.
        observations: The observation before each step. This and the other arrays may be lists
            or tensors. They have a leading shape such as (steps,) or (steps, envs).
        actions: The action of each step.
        rewards: The reward of each step. With a critic, it may have gamma * V(final observation)
            added at a time limit.
        next_observations: The observation after each step, from before any reset. It is not
            read where the step is terminated.
        terminated: The flag with which the code masks the next value.
        truncated: Whether the time limit fell on each step. Without it, errors at truncated steps
            can be told from those at ordinary steps only on some envs, such as the probe.
        values: The critic V that the code used, as a table by state or a function of the
            observation. For Q-learning it is the max of the target network.
        step_values: With `next_values`, in place of `values`: what the critic gave for each
            observation, shaped like the rewards. TD targets do not need it.
        next_values: What the critic gave for each next observation, before any mask. At a
            truncated step it is the value of the final observation.
        advantages: The advantage of each step, as it is or standardised over the whole rollout.
            It needs the critic and `gae_lambda`, and the steps in order along the first axis.
        returns: The critic's targets. With `advantages`, they must be the advantages plus the
            values. Without, they must be TD targets, and the steps may be in any order.
        gae_lambda: The lambda that the code is meant to have. Use 1 for returns minus values,
            and 0 for one-step errors.
        gamma: The discount that the code is meant to have. The default is the env's own.
        n_steps: Each stored transition spans up to this many steps, and its reward is their
            discounted sum. Its target discounts the next value once for each step. At most 100.
        reward_scale: The code multiplies the rewards by this on purpose.
        batched: Whether the function `values` takes many observations at once.
        steps: With no arrays, the number of steps to play.
        seed: With no arrays, the seed of that play.

    Returns:
        A `Diagnosis`, which is true only if nothing is wrong. Its `wrong_at` has the kinds of
        step at which the errors arise.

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
        >>> audit(env, *rollout, next_values=[0.5, 0.2], returns=[0.35, 1.18], gamma=0.9).wrong_at
        ('terminated',)
    """
    columns = observations, actions, rewards, next_observations, terminated
    numbers = {"step_values": step_values, "next_values": next_values}
    numbers |= {"advantages": advantages, "returns": returns}
    numbers = {name: array for name, array in numbers.items() if array is not None}
    if not numbers and all(each is None for each in (*columns, truncated, values, gae_lambda)):
        return check_step(env, steps, seed)
    if any(array is None for array in columns):
        raise ValueError(
            "audit needs observations, actions, rewards, next_observations and terminated; "
            "pass all five, or none to check the env's own step"
        )
    n_steps = checks.count(n_steps, "n_steps")
    _check_together(numbers.keys(), values is not None, gae_lambda is not None, n_steps)
    if gae_lambda is not None:
        gae_lambda = checks.fraction(gae_lambda, "gae_lambda")

    reader = Reader(an_env(env, "audit"), batched)
    if (scale := checks.positive(reward_scale, "reward_scale")) != 1:
        reader.mdp = replace(reader.mdp, reward=scale * reader.mdp.reward)
    dtypes = [str(getattr(array, "dtype", "")) for array in (*columns, *numbers.values())]
    is_halved = any(dtype.endswith("float16") for dtype in dtypes)
    arrays = TransitionReader(reader, np.float16 if is_halved else np.float32)
    stored, shape = arrays.read(*columns, truncated), np.shape(plain(rewards))
    for name, array in numbers.items():
        read = per_transition(name, array, shape)
        numbers[name] = np.where(np.isfinite(read), read, np.nan)
    support = Support.of(
        reader.mdp, np.stack([stored.states, stored.next_states]), arrays.tolerance
    )
    if arrays.is_continuous:
        support = support.of_any_action()
    has_critic = values is not None or next_values is not None
    discount = reader.mdp.discount(gamma) if n_steps > 1 or has_critic else 1.0
    marks_limits = truncated is not None or advantages is not None
    case = storage.Case(stored, shape, support, reader.time_limit, marks_limits, n_steps, discount)
    if has_critic:
        critic = _stored_critic(case, numbers) if values is None else _critic(case, reader, values)
        rollout = Rollout(case, critic, numbers.get("advantages"))
        case = rollout.case

    if case.impossible.any():
        return storage.verdict(case)
    if arrays.is_continuous and n_steps == 1:
        improbable = check_actions(arrays, case.steps, actions)
        if improbable is not None:
            return improbable
    return rollout.verdict(gae_lambda, numbers.get("returns")) if has_critic else case.passed()


def _check_together(given: Set[str], has_values: bool, has_lambda: bool, n_steps: int) -> None:
    """Raise an error unless these arrays are enough for a check."""
    stored = {"step_values", "next_values"}
    if has_values and given & stored:
        raise ValueError("pass values=, or step_values= and next_values=; not both")
    needed = has_lambda, "advantages" in given, has_values or given >= stored
    if any(needed[:2]) and not all(needed):
        raise ValueError(
            "to check advantages, pass all of advantages=, gae_lambda= and the critic: "
            "values=, or step_values= and next_values="
        )
    if given and not (has_values or "next_values" in given):
        raise ValueError("to check returns or values, pass values= or next_values= too")
    if has_lambda and n_steps > 1:
        raise ValueError("advantages need transitions of one step each; drop n_steps=")


def _critic(case: storage.Case, reader: Reader, values: Any) -> Critic:
    """The critic, from a table by state or a function."""
    try:
        table = reader.numbers("values", values)
    except ValueError:
        if getattr(values, "shape", None) != case.shape:
            raise
        raise ValueError(
            "values has a number for each step; pass those as step_values= and next_values=, or "
            "give the critic itself, as a table by state or a function of the observation"
        ) from None
    listed = case.support.listed
    used = np.union1d(case.steps.states, listed.next_states[~listed.terminated])
    for state in used[(used >= 0) & ~np.isfinite(table[used])]:
        raise ValueError(
            f"values has {table[state]:g} for {reader.mdp.place(state)}; give the critic's value "
            "of every state"
        )
    return Critic.of(np.where(np.isfinite(table), table, np.nan), case.steps)


def _stored_critic(case: storage.Case, numbers: dict[str, Floats]) -> Critic:
    """The critic, from the values that were stored with the steps."""
    next_values = numbers["next_values"]
    needed = numbers.get("step_values", 0.0) + np.where(case.steps.terminated, 0.0, next_values)
    for at in np.flatnonzero(np.isnan(needed)).tolist():
        raise ValueError(
            f"the critic's value at transition {case.index(at)} is not finite; give a number, "
            "except for the next value of a terminated step"
        )
    return Critic(numbers.get("step_values", np.nan * next_values), next_values)
