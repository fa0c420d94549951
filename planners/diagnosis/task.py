"""The question that a table answers, in a form that a mistake can change."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from planners import checks, progress
from planners.adapters.sources import Source, as_mdp
from planners.array_types import Floats
from planners.bellman import q_table, q_values
from planners.certify.verdict import Tolerance
from planners.diagnosis.diagnosis import Cause
from planners.engine.evaluation import policy_values
from planners.models.mdp import MDP
from planners.models.policies import entropy_bonus, soft_maximum, state_temperatures
from planners.soft import soft_optimum
from planners.solve import solve
from planners.value_iteration import value_sweeps


class Answer(NamedTuple):
    """The (states,) values and (states, actions) Q that solve a task."""

    values: Floats
    q: Floats
    error_bound: float = 0.0  # the largest of any state

    def like(self, table: Floats) -> Floats:
        """Q or the values, whichever `table` is."""
        return self.q if table.ndim == 2 else self.values

    def errors_like(self, table: Floats) -> Floats:
        """A bound on the error of each entry, so that one huge value loosens no other."""
        promised = Tolerance().for_each(self.like(table).ravel()).reshape(table.shape)
        return np.minimum(self.error_bound, promised)


@dataclass(frozen=True, eq=False)
class Task:
    """The optimal values or those of a policy, converged or after some sweeps.

    Attributes:
        mdp: The model.
        gamma: The discount.
        policy: (states, actions) probabilities, or None for the optimum.
        sweeps: The number of sweeps, or None for the converged values.
        initial: The values before the first sweep, if they are not zero.
        in_place: Whether a sweep sees the new values of the states before.
        grid: The unwrapped env, if it is a grid world. This package may not import its class.
        temperature: The weight of the policy's entropy in each step's reward.
        entropy: The (states,) entropy of a policy with continuous actions. That of any other
            policy follows from its probabilities.
        reward_scale: The factor by which the rewards of `mdp` exceed those of the env.
    """

    mdp: MDP
    gamma: float
    policy: Floats | None = None
    sweeps: int | None = None
    initial: Floats | None = None
    in_place: bool = False
    grid: Any = None
    temperature: float | None = None
    entropy: Floats | None = None
    reward_scale: float = 1.0

    @classmethod
    def of(
        cls,
        source: Source,
        gamma: float | None = None,
        policy: Floats | None = None,
        sweeps: int | None = None,
    ) -> Self:
        """The task on an env or a model."""
        mdp = as_mdp(source)
        sweeps = None if sweeps is None else checks.count(sweeps, "sweeps", 0)
        return cls(mdp, mdp.discount(gamma), policy, sweeps, grid=grid_in(source))

    def scaled(self, factor: float) -> Self:
        """The same task, with every reward multiplied by `factor`."""
        if factor == 1:
            return self
        mdp = replace(self.mdp, reward=factor * self.mdp.reward)
        return replace(self, mdp=mdp, reward_scale=factor * self.reward_scale)

    @cached_property
    def answer(self) -> Answer:
        """The solution. It raises a `ValueError` if there is no finite one."""
        if self.sweeps == 0:
            return Answer(np.zeros(self.mdp.n_states), np.zeros(self.mdp.shape))
        if self.sweeps is not None or self.policy is not None:
            before = self.before_last_backup
            values = before if self.sweeps is None else next(self.sweeps_from(before))
            return Answer(values, self.mdp.table(self.sweep_q(before, values), -np.inf))
        if self.temperature is not None:
            soft = soft_optimum(self.mdp, self.gamma, self.temperature)
            return Answer(soft.values, soft.q, float(soft.bounds.max()))
        best = solve(self.mdp, self.gamma)
        return Answer(best.values, best.q, best.error_bound)

    @cached_property
    def has_answer(self) -> bool:
        """Whether `answer` can be read without an error."""
        try:
            return bool(self.answer)
        except ValueError:
            return False

    @cached_property
    def before_last_backup(self) -> Floats:
        """The values from which the answer's Q is worked out."""
        if self.sweeps is None:
            if self.policy is None:
                return self.answer.values
            return policy_values(self._with_bonus, self.policy, self.gamma)
        values = np.zeros(self.mdp.n_states) if self.initial is None else self.initial
        for done, after in enumerate(islice(self.sweeps_from(values), max(self.sweeps - 1, 0))):
            progress.report("sweeping", done, self.sweeps)
            if np.array_equal(values, after):
                break
            values = after
        return values

    def sweep_q(self, before: Floats, after: Floats) -> Floats:
        """The Q of each of the model's rows, in the sweep that leads from `before` to `after`."""
        mdp = self.mdp
        if not self.in_place:
            return q_values(mdp, before, self.gamma)
        is_updated = mdp.next_state < mdp.rows // mdp.n_actions
        seen = np.where(is_updated, after[mdp.next_state], before[mdp.next_state])
        later = mdp.row_totals(mdp.prob * np.where(mdp.terminated, 0.0, seen))
        return mdp.row_rewards + self.gamma * later

    def replay(self) -> Iterator[tuple[Floats, Floats]]:
        """The values before and after each sweep from zero, without end."""
        zeros = np.zeros(self.mdp.n_states)
        return pairwise(chain([zeros], self.sweeps_from(zeros)))

    def sweeps_from(self, values: Floats) -> Iterator[Floats]:
        """The values after each sweep from these, without end."""
        if self.policy is None and self.temperature is not None:
            while True:
                q = q_table(self.mdp, values, self.gamma)
                yield (values := soft_maximum(q, self.temperatures)[0])
        yield from value_sweeps(self._one_action, self.gamma, values, self.in_place)

    @cached_property
    def temperatures(self) -> Floats:
        """The weight of entropy in each state, (states,)."""
        if self.temperature is None:
            return np.zeros(self.mdp.n_states)
        return state_temperatures(self.mdp, self.temperature)

    @cached_property
    def bonus(self) -> Floats:
        """What the policy's entropy adds to the reward of each state, (states,)."""
        if self.policy is None or self.temperature is None:
            return np.zeros(self.mdp.n_states)
        if self.entropy is not None:
            return self.temperatures * self.entropy
        return entropy_bonus(self.policy, self.temperatures)

    @cached_property
    def _with_bonus(self) -> MDP:
        mdp = self.mdp
        if not self.bonus.any():
            return mdp
        return replace(mdp, reward=mdp.reward + self.bonus[mdp.rows // mdp.n_actions])

    @cached_property
    def _one_action(self) -> MDP:
        return self.mdp if self.policy is None else self._with_bonus.following(self.policy)

    @cached_property
    def solved_mistakes(self) -> dict[Cause, Answer]:
        """The answers that mistakes lead to. Every sheet of a class is compared with the same."""
        return {}

    def answered(self, answer: Answer) -> Self:
        """The same task, with an answer that is already known."""
        task = replace(self)
        vars(task)["answer"] = answer
        return task

    def action_name(self, state: int, action: int) -> str:
        """An action, as a message names it."""
        if self.grid is None:
            return str(self.mdp.action_name(state, action))
        return str(self.grid.world.actions[action].name)

    def place(self, state: int, action: int | None = None) -> str:
        """An entry of a table, as a message names it."""
        if self.mdp.columns:
            where = "row {}, column {}".format(*divmod(int(state), self.mdp.columns))
        else:
            where = self.mdp.place(state)
        if action is None:
            return where
        return f"{where}, {'' if self.grid else 'action '}{self.action_name(state, action)}"


def grid_in(source: Source) -> Any:
    """The unwrapped env, if it is one grid world and not a pool of them."""
    bare: Any = getattr(source, "unwrapped", None)
    return bare if hasattr(bare, "table_of") and not hasattr(bare, "worlds") else None
