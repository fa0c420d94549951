"""Finds bugs with no training, in stored transitions, targets, advantages or an env's own step."""

import copy
from collections.abc import Set
from dataclasses import replace
from typing import Any

import numpy as np

from planners import checks, progress
from planners.adapters.agents import Reader
from planners.adapters.observations import plain
from planners.adapters.playing import an_env, one_env
from planners.adapters.sources import as_mdp
from planners.array_types import Floats, Ints, Mask
from planners.diagnosis import storage
from planners.diagnosis.diagnosis import Cause, Diagnosis, failure
from planners.diagnosis.targets import Critic, Rollout
from planners.diagnosis.transitions import Support, TransitionReader, Transitions, per_transition
from planners.models.mdp import MDP

STEPS = 100_000  # enough to tell a probability of 0.8 from 0.75 on a small world
STRETCH = 1000  # steps between forced resets, so that play is not stuck in one corner
FALSE_ALARM = 1e-9  # the largest probability with which sound code is accused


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
    visited = np.stack([stored.states, stored.next_states])
    support = Support.of(reader.mdp, visited, arrays.tolerance)
    if arrays.is_continuous:  # action 0 stands for every action
        support = replace(support.changed(actions=0 * support.listed.actions), probabilities=None)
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


def check_step(env: Any, steps: int, seed: int) -> Diagnosis:
    """Play the env at random, and compare what happens with its model."""
    one_env(env, "audit with no transitions")
    arrays = TransitionReader(Reader(env, mdp=as_mdp(env, trust_subclass=True)))
    mdp, steps, seed = arrays.mdp, checks.count(steps, "steps"), checks.count(seed, "seed", 0)
    if arrays.is_continuous:
        raise ValueError("audit with no transitions needs discrete actions; pass transitions")
    played, begins = _play(env, arrays, steps, seed)
    support = Support.of(mdp, played.states, arrays.tolerance)
    if (wrong := (met := support.find(played)) < 0).any():
        place, table = support.evidence(played.at(wrong.argmax()), "step")
        verdict = f"step and P disagree: {wrong.sum():,} of {steps:,} steps are impossible by P."
        return Diagnosis(False, None, verdict, (f"That step is from {place}.",), table)

    # An outcome that P lists twice is counted under its first listing.
    listed, size = support.listed, len(support.listed.states)
    probabilities = np.bincount(support.find(listed), support.probabilities, size)
    counts = np.bincount(met, minlength=size)
    _, pair = np.unique(listed.states * mdp.n_actions + listed.actions, return_inverse=True)
    tries_by_pair = np.bincount(pair, counts).astype(int)
    tries = tries_by_pair[pair]
    if (at := _least_likely(counts, tries, probabilities)) is not None:
        verdict = (
            f"step and P disagree: {mdp.place(listed.states[at], listed.actions[at])} led to "
            f"{mdp.place(listed.next_states[at])} with a reward of {listed.rewards[at]:g} in "
            f"{counts[at]:,} of {tries[at]:,} tries, where P gives that a probability of "
            f"{probabilities[at]:.4g}."
        )
        return Diagnosis(False, None, verdict)
    if mdp.starts is not None:
        counts = np.bincount(played.states[begins], minlength=mdp.n_states)
        if (at := _least_likely(counts, counts.sum(), mdp.starts)) is not None:
            verdict = (
                f"reset and initial_state_distrib disagree: {counts[at]:,} of {counts.sum():,} "
                f"episodes began in {mdp.place(at)}, whose probability is {mdp.starts[at]:.4g}."
            )
            return Diagnosis(False, None, verdict)
    tried, pairs = np.count_nonzero(tries_by_pair), Reader(mdp).live[mdp.row_states].sum()
    verdict = (
        f"step agrees with P in {steps:,} steps, which tried {tried:,} of the {pairs:,} pairs of "
        "a state and an action."
    )
    return Diagnosis(True, None, verdict)


def _play(env: Any, arrays: TransitionReader, steps: int, seed: int) -> tuple[Transitions, Mask]:
    """Steps with random actions, and which of them begin an episode."""
    mdp, rng = arrays.mdp, np.random.default_rng([seed, 1])
    # An env that lacks some actions may fail on them.
    lacks_actions = mdp.acts_as is None and not mdp.available.all()
    stretches, begins = [], []
    for done in range(0, steps, STRETCH):
        progress.report("playing the env", done, steps)
        record, over = [], True
        for draw in rng.random(min(STRETCH, steps - done)).tolist():
            begins.append(over)
            if over:
                observation = copy.copy(env.reset(seed=seed if len(begins) == 1 else None)[0])
            options: Any = range(mdp.n_actions)
            if lacks_actions:
                (state,) = arrays.recogniser.states([observation], 1)
                options = np.flatnonzero(mdp.available[state])
            action = arrays.first_action + int(options[int(draw * len(options))])
            following, reward, terminated, truncated, _ = env.step(action)
            following = copy.copy(following)
            record.append((observation, action, reward, following, terminated))
            observation = following
            over = terminated or truncated
        stretches.append(arrays.read(*map(list, zip(*record, strict=True))))
    fields = (np.concatenate(field).ravel() for field in zip(*stretches, strict=True))
    return Transitions._make(fields), np.array(begins)


def _least_likely(counts: Ints, tries: Any, probabilities: Any) -> int | None:
    """The index of a count that is too far from its expectation, if there is one.

    It uses Chernoff's bound, with a union bound over all counts and all numbers of tries.
    """
    from scipy.special import rel_entr

    observed, expected = counts / np.maximum(tries, 1), probabilities.clip(0, 1)
    divergence = rel_entr(observed, expected) + rel_entr(1 - observed, 1 - expected + 1e-12)
    surprise = tries * divergence
    limit = np.log(2 * len(counts) * np.sum(tries) / FALSE_ALARM)
    return int(surprise.argmax()) if surprise.max() > limit else None


def check_actions(arrays: TransitionReader, steps: Transitions, stored: Any) -> Diagnosis | None:
    """A verdict if the actions fit neither in the env's units nor as scaled to [-1, 1].

    On the continuous probe an action only sets the probabilities of the moves, so a wrong action
    leaves every transition possible. It shows as outcomes that are too improbable.
    """
    bare, mdp = arrays.bare, arrays.mdp
    actions = arrays.continuous_actions(stored, steps.states.size)
    low, high = bare.action_space.low, bare.action_space.high
    readings = actions, low + (actions + 1) / 2 * (high - low)

    def fit(offset: int) -> bool:
        moved = (np.roll(each, offset * steps.states.shape[1], axis=0) for each in readings)
        return any(_evidence(bare, mdp, steps, each) < -np.log(FALSE_ALARM) for each in moved)

    if fit(0):
        return None
    summary = "The outcomes of the choices are far too improbable under the stored actions."
    for offset, side in ((1, "after"), (-1, "before")):
        if fit(offset):
            cause = Cause("shifted", f"so each observation has the actions of the step {side}")
            return failure("transitions", summary, [cause], ["ordinary"])
    note = "Store the action that step was given, with its noise, or that action scaled to [-1, 1]."
    return failure("transitions", summary, [], ["ordinary"], [note])


def _evidence(bare: Any, mdp: MDP, steps: Transitions, actions: Floats) -> float:
    """The log of a likelihood ratio against the actions.

    The rival gives each outcome the mean of two probabilities: under the stored action, and under
    moves drawn uniformly. If the actions are right, the ratio has a mean of 1, so by Markov's
    inequality it exceeds 1 / p with a probability of at most p.
    """
    states, next_states = steps.states.ravel(), steps.next_states.ravel()
    # A sample from a buffer may hold a transition twice, which is no new evidence.
    _, once = np.unique(np.c_[states, actions], axis=0, return_index=True)
    once = once[~steps.terminated.ravel()[once]]
    rows = mdp.row_of(states[once, None], np.arange(mdp.n_actions))
    leads_there = mdp.row_transitions[rows, next_states[once, None]]
    stored = (bare.move_probabilities(states[once], actions[once]) * leads_there).sum(axis=1)
    with np.errstate(divide="ignore"):
        return float(np.log((1 + leads_there.mean(axis=1) / stored) / 2).sum())
