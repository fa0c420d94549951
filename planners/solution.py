"""What a solver returns."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from planners.array_types import Floats, Ints, Mask
from planners.bellman import q_values
from planners.html_table import MOST_ROWS, html_table
from planners.models.mdp import MDP
from planners.models.policies import one_hot
from planners.ties import best_rows


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The optimal values and policy of a model, with a proven bound on their error.

    Attributes:
        values: (states,) optimal values. With a `horizon`, those with all the steps left.
        policy: (states,) actions that earn the values. With a `horizon` it is (steps, states), and
            `policy[t]` is the rule after `t` steps. With a `temperature`, the likeliest actions.
        error_bounds: (states,) proven bounds on the error of each value.
        gamma: The discount.
        iterations: The sweeps or rounds that the method took.
        method: The name of the method.
        mdp: The model that was solved.
        horizon: The number of steps, or None for no limit.
        temperature: The weight of entropy, or None.
    """

    values: Floats
    policy: Ints
    error_bounds: Floats
    gamma: float
    iterations: int
    method: str
    mdp: MDP
    horizon: int | None = None
    _next_values: Floats | None = None  # those after the first step, if they are not `values`
    temperature: float | None = None
    _soft_probs: Floats | None = None

    @property
    def error_bound(self) -> float:
        """The largest of `error_bounds`. No value is further than this from the optimum."""
        return float(self.error_bounds.max())

    @cached_property
    def q(self) -> Floats:
        """The (states, actions) table of Q, with -inf where a state lacks the action."""
        return self.mdp.table(self._row_q, -np.inf)

    @cached_property
    def probs(self) -> Floats:
        """The (states, actions) probabilities of the policy; 0 or 1 with no temperature."""
        if self._soft_probs is not None:
            return self._soft_probs
        return one_hot(self.mdp, self._first_rule)

    @cached_property
    def optimal_actions(self) -> Mask:
        """A (states, actions) mask of the actions that the bounds cannot tell from the best."""
        return self.mdp.table(self._optimal_rows, False)

    @property
    def start_value(self) -> float | None:
        """The mean value over the start states, or None if the model has none."""
        return None if self.mdp.starts is None else mean_over(self.mdp.starts, self.values)

    @property
    def named_values(self) -> dict[Hashable, float]:
        """A dict from the name of each state to its value."""
        return self.mdp.named_values(self.values)

    @property
    def named_policy(self) -> dict[Hashable, Hashable]:
        """A dict from the name of each state to that of its action, or to None if it has none."""
        return self.mdp.named_policy(self._first_rule)

    @property
    def named_q(self) -> dict[Hashable, dict[Hashable, float]]:
        """A dict from the name of each state to a dict from its actions to their values."""
        return self.mdp.named_q(self._row_q)

    @property
    def _row_q(self) -> Floats:
        later = self.values if self._next_values is None else self._next_values
        return q_values(self.mdp, later, self.gamma)

    @property
    def _optimal_rows(self) -> Mask:
        # The error of an action's Q comes from its next states.
        errors = self.gamma * self.mdp.row_expectations(self.error_bounds)
        errors = np.maximum(errors, self.error_bounds[self.mdp.row_states])
        return best_rows(self.mdp.by_state, self._row_q, errors)

    @property
    def _first_rule(self) -> Ints:
        return self.policy if self.horizon is None else self.policy[0]

    def __repr__(self) -> str:
        names = ["values", "policy", "error_bound", "gamma", "iterations", "method"]
        names += [name for name in ("horizon", "temperature") if getattr(self, name) is not None]
        return f"Solution({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def _repr_png_(self) -> bytes | None:
        if self.mdp.picture is None:
            return None
        title = f"The optimum at gamma {self.gamma:g}"
        return self.mdp.picture(values=self.values, policy=self._first_rule, title=title)

    def _repr_html_(self) -> str | None:
        if self.mdp.picture is not None:  # a notebook would prefer the table to the picture
            return None
        mdp, states = self.mdp, range(min(self.mdp.n_states, MOST_ROWS))
        values, rule = -self.values if mdp.costs else self.values, self._first_rule
        return html_table(
            f"The optimum at gamma {self.gamma:g}, to within {self.error_bound:.0e}: "
            f"{len(states)} of {mdp.n_states:,} states",
            ((mdp.state_name(s), f"{values[s]:z.6f}", mdp.action_name(s, rule[s])) for s in states),
            ("state", "cost" if mdp.costs else "value", "action"),
        )


def largest(values: Floats) -> float:
    """The size of the largest finite number."""
    size = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    return size if size < np.inf else largest(values[np.isfinite(values)])


def mean_over(probs: Floats, values: Floats) -> float:
    """A weighted mean that ignores the states of probability 0, which may be worth -inf."""
    possible = np.flatnonzero(probs)
    return float(np.sum(probs[possible] * values[possible]))
