"""`diagnose` reads an agent, and has it marked as worked out or judged as learned."""

from dataclasses import replace
from typing import Any

import numpy as np

from planners import checks
from planners.adapters.agents import Reader
from planners.adapters.sources import Source
from planners.array_types import Mask
from planners.diagnosis.agent import Agent, continuous_agent, discrete_agent, has_continuous_actions
from planners.diagnosis.diagnosis import Diagnosis
from planners.diagnosis.judge import judge
from planners.diagnosis.marking import mark
from planners.diagnosis.task import Task, grid_in
from planners.models.policies import one_hot


def diagnose(
    env: Source,
    *,
    values: Any = None,
    q: Any = None,
    policy: Any = None,
    probs: Any = None,
    gamma: float | None = None,
    learned: bool | None = None,
    sweeps: int | None = None,
    decimals: int | None = None,
    tol: float | None = None,
    fixed_policy: bool = False,
    reward_scale: float = 1.0,
    temperature: float | None = None,
    batched: bool = False,
) -> Diagnosis:
    """Compare values and a policy with the truth, and say where any errors arise.

    The truth is the optimum or, if a policy is given too, that policy's values. Each of `values`,
    `q`, `policy` and `probs` may be an array, a dict or a function of the observation.

    The arguments choose one of two ways to judge, and the verdict says which:

    - **Marked as worked out.** Every entry must be right to the decimals that the table shows.
      This is for `values` with no policy, and wherever `sweeps` or `decimals` is given.
    - **Judged as learned.** The values must be close in the states that the agent visits, and no
      error at terminated or truncated steps may stand out. The policy's regret must be
      negligible, or under half of the uniform policy's. This is for everything else.

    Args:
        env: An env with a model `P`, or a model. Pass the env that the agent trained in, since
            its time limit is part of the evidence.
        values: The value of each state.
        q: The value of each action. With continuous actions, `critic(observation, action)`.
        policy: The action in each state. With continuous actions, an actor that may sample.
        probs: In place of `policy`, the probability of each action.
        gamma: The discount that the code is meant to have. By default, the env's own.
        learned: True or False chooses the way to judge, in place of the rule above.
        sweeps: The truth is the table after this many sweeps from zero.
        decimals: Every entry must be right to this many decimal places.
        tol: An entry may be this far from the right one, in either way of judging.
        fixed_policy: The policy was given and not learned, so only its values are judged. A table
            that is marked always has its policy taken as fixed.
        reward_scale: The factor by which the code multiplies rewards on purpose.
        temperature: The weight of entropy in the values, as in soft actor-critic.
        batched: Whether a function takes an array of observations.

    Returns:
        A `Diagnosis`, which is true if all is well, and prints as its explanation. Its
        `wrong_at` has the kinds of step at which a learner's errors arise. That needs an env such
        as the probe, in which the steps from each state are of one kind.

    Raises:
        ValueError: If there is nothing to judge, the arguments conflict, or the agent cannot be
            read.

    Example:
        >>> import gymnasium as gym, gridworld_env, planners
        >>> env = gym.make("BellmanGridProbe-v0")
        >>> q = planners.solve(env).q
        >>> found = planners.diagnose(env, q=q)
        >>> found.ok, found.regret
        (True, 0.0)
        >>> planners.diagnose(env, q=q / 100).mistake
        'reward-scaled'
    """
    if values is not None and q is not None:
        raise ValueError("both values= and q= were given; pass one")
    form, numbers = ("values", values) if q is None else ("q", q)
    has_policy = policy is not None or probs is not None
    if numbers is None and (fixed_policy or not has_policy):
        wanted = "its values= or q= too" if has_policy else "values=, q=, policy= or probs="
        raise ValueError(f"there is nothing to diagnose; pass {wanted}")
    is_exact = sweeps is not None or decimals is not None
    if learned is None:
        learned = not is_exact and (has_policy or q is not None)
    elif learned and is_exact:
        raise ValueError(
            "sweeps= and decimals= are for a table that was worked out; drop them, or learned=True"
        )
    tol = None if tol is None else checks.positive(tol, "tol")

    reader = Reader(env, batched)
    if temperature is not None:  # the entropy of an episode's last step counts too
        temperature = checks.positive(temperature, "temperature")
        reader.choices = ~reader.mdp.kinds.terminal
    mdp = reader.mdp
    if mdp.starts is None:
        mdp = replace(mdp, starts=reader.live / reader.live.sum())
    task = Task.of(mdp, gamma, sweeps=sweeps).scaled(checks.positive(reward_scale, "reward_scale"))
    grid = grid_in(reader.envs[-1]) if reader.envs else None
    task = replace(task, grid=grid, temperature=temperature)
    if learned:
        agent = _learned_agent(reader, task, form, numbers, policy, probs)
        return judge(agent, reader.time_limit, fixed_policy, tol)
    if has_continuous_actions(reader):
        raise ValueError(
            "with continuous actions only a learned agent can be judged; pass its actor as "
            "policy=, and learned=True"
        )
    probabilities, blank = _policy(reader, policy, probs)
    if numbers is None:
        # Mark the most probable actions. A state that the policy leaves out counts as right.
        ranks = np.where(blank[:, None], task.answer.q, probabilities)
        found = mark(task, "policy", ranks == ranks.max(axis=1, keepdims=True), tol=tol)
    else:
        everywhere = Reader(env, batched, reader.mdp)
        everywhere.starts = None  # so that a function is asked about every state that a sheet has
        task = replace(task, policy=probabilities)
        found = mark(task, form, everywhere.numbers(form, numbers), decimals=decimals, tol=tol)
    if not (found.ok or is_exact):
        found = replace(found, notes=(*found.notes, "If it came from samples, pass learned=True."))
    return replace(found, verdict=f"{found.verdict} Marked as worked out, entry by entry.")


def _learned_agent(
    reader: Reader, task: Task, form: str, numbers: Any, policy: Any, probs: Any
) -> Agent:
    reader.require_own_observations()
    is_continuous = has_continuous_actions(reader)
    if is_continuous and form == "q":
        return continuous_agent(reader, task, policy, None, numbers)
    table = None
    if numbers is not None:
        # A function is not asked about states that never occur, so they are dropped from any table.
        table = np.where(reader.reached, reader.numbers(form, numbers).T, np.nan).T
    if is_continuous:
        return continuous_agent(reader, task, policy, table, None)
    return discrete_agent(task, _policy(reader, policy, probs)[0], table)


def _policy(reader: Reader, policy: Any, probs: Any) -> tuple[Any, Mask]:
    """The (states, actions) probabilities or None, and the states that are given no action."""
    if policy is None and probs is None:
        return None, reader.live
    rules = reader.policy(policy, probs)
    if rules.timed:
        raise ValueError("the policy has a rule for each step; pass one rule, such as policy[0]")
    rule = rules.rule(0)
    return rule if rule.ndim == 2 else one_hot(reader.mdp, rule), rules.blank
