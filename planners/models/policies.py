"""A policy, once it has been read, and what follows from it in one step, its entropy included."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from planners import checks
from planners.array_types import Floats, Ints, Mask, Matrix
from planners.checks import shown
from planners.models.mdp import MAX_REWARD, MDP
from planners.models.named import SUM_TOLERANCE
from planners.models.outcomes import CANCELLED

Rule = NDArray[Any]  # (states,) actions, or (states, actions) probabilities


@dataclass(frozen=True, eq=False)
class Policy:
    """One rule for all the steps or, if it is `timed`, a rule for each step in turn."""

    rules: NDArray[Any]  # the first axis is the step
    timed: bool
    blank: Mask  # the states for which no valid action was given; they take their first

    def rule(self, step: int) -> Rule:
        """The rule that is followed after this many steps."""
        rule: Rule = self.rules[step if self.timed else 0]
        return rule

    def horizon(self, horizon: int | None) -> int | None:
        """`horizon`, checked. If it is None, a timed policy lasts as long as its rules do."""
        if self.timed and horizon is not None and horizon > len(self.rules):
            raise ValueError(
                f"the policy has rules for {len(self.rules)} steps, but {horizon} are asked for; "
                f"solve with horizon={horizon}"
            )
        return len(self.rules) if self.timed and horizon is None else horizon


def actions_taken(mdp: MDP, states: ArrayLike, actions: ArrayLike) -> Ints:
    """What each action does. In an env from `as_env`, one that its state lacks acts as another."""
    if mdp.acts_as is None:
        return np.asarray(actions)
    return np.where(mdp.row_of(states, actions) < 0, mdp.acts_as[np.asarray(states)], actions)


def proper_actions(table: NDArray[Any], mdp: MDP) -> tuple[Ints, Mask]:
    """Check (steps, states) actions.

    Returns:
        The actions, with its state's first in place of each invalid one; and where those are.
    """
    wrong = ~((table >= 0) & (table < mdp.n_actions))
    if table.dtype.kind == "f":
        wrong |= table != np.floor(table)
    actions = np.where(wrong, 0, table).astype(table.dtype if table.dtype.kind == "i" else int)
    if not mdp.has_every_action:
        states = np.arange(mdp.n_states)
        actions = actions_taken(mdp, states, actions)
        wrong |= mdp.row_of(states, actions) < 0
        actions = np.where(wrong, mdp.action_of(mdp.state_rows[:-1]), actions)
    return actions, wrong


def proper_probabilities(table: NDArray[Any], mdp: MDP) -> tuple[Floats, Mask]:
    """The same for (steps, states, actions) probabilities, or booleans that are equally likely."""
    probs = table.astype(float)
    sums = np.einsum("tsa->ts", probs)  # several times as fast as `sum` over a short axis
    wrong = sums == 0 if table.dtype == bool else ~(np.abs(sums - 1) <= 10 * SUM_TOLERANCE)
    if (negative := probs < 0).any():
        wrong |= negative.any(axis=2)
    if mdp.acts_as is not None:
        lacking = probs.sum(axis=2, where=~mdp.available)
        probs[:, ~mdp.available] = 0
        probs[:, np.arange(mdp.n_states), mdp.acts_as] += lacking
    elif not mdp.has_every_action:
        wrong |= ((probs > 0) & ~mdp.available).any(axis=2)
    steps, states = np.nonzero(wrong)
    probs[wrong], sums[wrong] = 0, 1
    probs[steps, states, mdp.action_of(mdp.state_rows[states])] = 1
    return probs / sums[..., None], wrong


def invalid_action_error(
    mdp: MDP, state: int, entry: NDArray[Any], first_action: int = 0
) -> ValueError:
    """The error that says why a state's action, or its row of probabilities, is invalid."""
    place = mdp.place(state)
    if np.isnan(entry).all():
        return ValueError(f"the policy has nothing for {place}; give it an action")
    taken = np.flatnonzero(entry > 0 if entry.ndim else np.arange(mdp.n_actions) == entry)
    for action in taken[mdp.row_of(state, taken) < 0]:
        return ValueError(
            f"{mdp.place(state, action)}: the policy takes this action, but the state lacks it; "
            "pick another"
        )
    if entry.ndim:
        return ValueError(
            f"the policy's probabilities in {place} are {shown(entry.tolist())}; they must be 0 or "
            "more, with a sum of 1. If they are action values, pass them as q="
        )
    return ValueError(
        f"the policy has action {float(entry) + first_action:g} in {place}; "
        f"give one from {first_action} to {first_action + mdp.n_actions - 1}"
    )


def one_hot(mdp: MDP, actions: Ints) -> Floats:
    """The (states, actions) probabilities of a policy that has one action for each state."""
    return np.equal.outer(actions, range(mdp.n_actions)).astype(float)


def evenly(actions: Mask) -> Floats:
    """The policy that takes each of a state's marked actions with the same probability."""
    return np.asarray(actions / actions.sum(axis=1, keepdims=True))


def mean_under(rule: Rule, table: Floats) -> Floats:
    """Each state's mean of a (states, actions) table under a rule."""
    if rule.ndim == 1:
        return table[np.arange(len(rule)), rule]
    mean: Floats = np.einsum("sa,sa->s", rule, np.where(rule > 0, table, 0.0))
    return mean


def row_mean(rule: Rule, mdp: MDP, per_row: Floats) -> Floats:
    """The same for finite numbers that are given for each of the model's rows."""
    if rule.ndim == 1:
        return per_row.take(mdp.rows_under(rule))
    mean: Floats = np.einsum("sa,sa->s", rule, mdp.table(per_row, 0.0))
    return mean


def rewards_under(rule: Rule, mdp: MDP, bonus: Floats | float = 0.0) -> tuple[Floats, Floats]:
    """Each state's expected reward plus `bonus`, and the sum of the sizes of its terms.

    Terms that cancel to within their rounding count as exactly 0, as they do within one action.
    """
    rewards = row_mean(rule, mdp, mdp.row_rewards) + bonus
    if rule.ndim == 1:
        return rewards, np.abs(rewards)
    sizes = row_mean(rule, mdp, np.abs(mdp.row_rewards)) + bonus
    rewards[np.abs(rewards) < CANCELLED * sizes] = 0.0
    return rewards, sizes


def moves_under(rule: Rule, mdp: MDP) -> Matrix:
    """(states, states): the probability of going on from each state to each, under a rule."""
    if rule.ndim == 1:
        return mdp.row_transitions[mdp.rows_under(rule)]
    entries = (
        mdp.per_row(rule),
        np.arange(mdp.n_rows, dtype=np.int32),
        mdp.state_rows.view(np.int32),
    )
    choosing = sparse.csr_array(entries, shape=(mdp.n_states, mdp.n_rows))
    return choosing @ mdp.row_transitions


def state_temperatures(mdp: MDP, temperature: float) -> Floats:
    """The weight of entropy in each state, (states,). It is 0 where there is nothing to choose.

    Walls and terminal states get no bonus, so they stay worth 0.
    """
    if checks.positive(temperature, "temperature") > MAX_REWARD:
        raise ValueError(f"temperature is {temperature:g}; give one of at most {MAX_REWARD:g}")
    chooses = (mdp.by_state.counts > 1) & ~mdp.kinds.terminal
    return np.where(chooses, float(temperature), 0.0)


def entropy_bonus(rule: Rule, temperatures: Floats) -> Floats:
    """What a rule's entropy adds to the reward of each state: `-τ Σ π log π`, (states,)."""
    if rule.ndim == 1:
        return np.zeros(len(rule))
    logs = np.log(rule, where=rule > 0, out=np.zeros(rule.shape))
    bonus: Floats = -temperatures * np.einsum("sa,sa->s", rule, logs)
    return bonus


def soft_maximum(q: Floats, temperatures: Floats) -> tuple[Floats, Floats]:
    """The values `τ log Σ exp(Q / τ)`, and the policy `exp((Q - V) / τ)` that attains them.

    Args:
        q: (states, actions) action values, with -inf for an action that a state lacks.
        temperatures: From `state_temperatures`. At 0, the best actions are equally likely.

    Returns:
        The (states,) values and the (states, actions) probabilities.
    """
    weights = np.array(q.T, order="C")  # NumPy is much faster over long rows
    best = weights.max(axis=0)
    weights -= best  # now no exponent is above 0, so nothing overflows
    with np.errstate(over="ignore"):
        weights /= np.maximum(temperatures, np.finfo(float).smallest_subnormal)
    total = np.exp(weights, out=weights).sum(axis=0)
    weights /= total
    return best + temperatures * np.log(total), weights.T
