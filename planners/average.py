"""The best reward a step, in the long run:  g + h(s) = max over a of E[reward + h(next)].

g is the gain, and h the bias: how much more is earned in all by beginning in one state than in
another. As gamma nears 1, the discounted values near  g / (1 - gamma) + h.  So policy iteration
with a vanishing discount finds h, whether or not the model is periodic, and whether or not the
policies on the way keep its states connected. (This is the vanishing discount approach.)
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from planners import progress
from planners.adapters.sources import Source, as_mdp
from planners.array_types import Floats, Ints
from planners.bellman import max_over_actions, q_values
from planners.certify.gain import Endless, GainBracket, Gap
from planners.certify.verdict import Tolerance
from planners.checks import ModelError, NotConverged
from planners.engine.linear import solve_linear
from planners.html_table import MOST_ROWS, html_table
from planners.models.mdp import MDP
from planners.numerics import jit
from planners.numerics.graphs import merged_rows, steps_to
from planners.ties import improved, rounding_error

# 1 / (1 - gamma) in each round. A round divides the error by about its horizon over the time that
# the model takes to mix. Longer horizons round off more, so they come only if they are needed.
HORIZONS = (1e9, 1e9, 1e11, 1e11, 1e13, 1e13, 1e13, 1e13)
# The sweeps before the first policy. They spare a model that mixes fast most of its policies.
LOOKAHEAD = 6
# The graph is searched once in this many policies. Most models need fewer, and so no search.
PATIENCE = 6
# The states within this fraction of the range of the values count as the best region.
TOP = 1e-4


@dataclass(frozen=True, eq=False)
class AverageSolution:
    """The result of `solve_average`.

    Attributes:
        gain: The best reward a step, in the long run.
        bias: (states,): how much more is earned in all from each state than from the first. The
            proof does not cover it. If the best policy avoids termination, the bias is -inf in a
            state from which that cannot be done for sure, and 0 in a terminal state.
        policy: (states,) actions.
        error_bound: The best gain and that of `policy` are proven to be this near `gain`.
        iterations: The number of policies that were tried.
        mdp: The model.
        method: The name of the method.
    """

    gain: float
    bias: Floats
    _row_q: Floats = field(repr=False)
    policy: Ints
    error_bound: float
    iterations: int
    mdp: MDP = field(repr=False)
    method: str = "policy iteration with a vanishing discount"

    @cached_property
    def q(self) -> Floats:
        """The (states, actions) table of E[reward - gain + bias(next)].

        It is -inf for an action that risks a termination which the best policy avoids.
        """
        return self.mdp.table(self._row_q, -np.inf)

    @property
    def named_bias(self) -> dict[Hashable, float]:
        """A dict from the name of each state to its bias."""
        return self.mdp.named_values(self.bias)

    @property
    def named_policy(self) -> dict[Hashable, Hashable]:
        """A dict from the name of each state to the name of its action."""
        return self.mdp.named_policy(self.policy)

    @property
    def named_q(self) -> dict[Hashable, dict[Hashable, float]]:
        """A dict from the name of each state to a dict from its actions to their Q."""
        return self.mdp.named_q(self._row_q)

    def _repr_html_(self) -> str:
        mdp, states = self.mdp, range(min(self.mdp.n_states, MOST_ROWS))
        return html_table(
            f"A gain of {self.gain:z.6f} a step: {len(states)} of {mdp.n_states:,} states",
            (
                (mdp.state_name(s), f"{self.bias[s]:z.6f}", mdp.action_name(s, self.policy[s]))
                for s in states
            ),
            ("state", "bias", "action"),
        )


def solve_average(source: Source, tol: float | None = None) -> AverageSolution:
    """The best long-run reward a step, with a proven bound, and a policy that earns it.

    It solves this equation for the gain g and the bias h::

        g + h(s) = max over a of E[reward + h(next)]

    Nothing is earned after termination. If the agent does best by avoiding termination, the gain
    is that of the states from which it can do so for sure.

    Args:
        source: An env, a `P` table or an `MDP`. Its discount is ignored.
        tol: The error that the gain may have. By default 1e-6, or a billionth of the gain.

    Returns:
        The gain, the bias and the policy.

    Raises:
        ModelError: If the best gain differs between states. The message names two of them.
        NotConverged: If the gain cannot be proven to within `tol`.

    Example:
        >>> import planners
        >>> found = planners.solve_average(planners.load_model("racing"))
        >>> round(found.gain, 6), found.named_policy["cool"], found.named_policy["warm"]
        (1.5, 'fast', 'slow')
    """
    mdp, tolerance = as_mdp(source), Tolerance.of(tol)
    jit.expect(mdp.is_large)
    whole = Endless.of(mdp)
    overall = _solve(mdp, whole, tolerance)
    if isinstance(overall, AverageSolution):
        return overall

    # The gains may differ only because some states are terminal, or cannot avoid termination.
    safe = whole.avoiding(np.append(mdp.kinds.terminal, True)[whole.states])
    starts = np.flatnonzero(0 if mdp.starts is None else mdp.starts)
    if 0 < len(safe.states) < len(whole.states) and np.isin(starts, safe.states).all():
        found = _solve(mdp, safe, tolerance)
        can_terminate = safe.mdp.n_rows < mdp.by_state.counts[safe.states].sum()
        if isinstance(found, Gap):
            if found.poor_gain > 0 or not can_terminate:
                raise _no_one_gain(mdp, safe, found, "the best gain without terminating")
        elif found.gain > 0 or not can_terminate:  # terminating gains 0
            return found
    raise _no_one_gain(mdp, whole, overall, "the best gain")


def _solve(source: MDP, model: Endless, tolerance: Tolerance) -> AverageSolution | Gap:
    """The solution, or two states that are proven to have different gains."""
    mdp, q = model.mdp, model.mdp.row_rewards
    bracket = GainBracket(mdp, q, q)
    for _ in range(LOOKAHEAD):
        q = q_values(mdp, max_over_actions(mdp, q), 1.0)
    policy, bias, tried = mdp.by_state.argmax(q), np.zeros(mdp.n_states), 0

    for refining, horizon in enumerate(HORIZONS):
        gamma = 1 - 1 / horizon
        policy, upper, count = _policy_iteration(mdp, bracket.high, policy, gamma)
        lower = upper
        if refining:  # the two sides now differ by their rounding
            lower = _evaluate(mdp, _centred(bracket.low, policy), policy, gamma)
        # Shaped by its own bias, a policy earns its gain on every step. The next round, on the
        # shaped rewards, finds what this one's discount and rounding left out.
        bracket = bracket.shaped(lower, upper)
        bias, tried = bias + (lower - lower[0]), tried + count
        gain, bound = bracket.gain(policy)
        # A small model gets a second round, to have every digit right.
        if (refining or mdp.is_large) and bound <= tolerance.at(abs(gain)):
            bias, q, actions = _in_source(source, model, gain, bias, policy)
            return AverageSolution(gain, bias, q, actions, bound, tried, source)
        if gap := bracket.gap(policy):
            return gap
    raise NotConverged(
        f"the gain is {gain:.9g}, but only to within {bound:.3g}; to accept that, raise", ("tol",)
    )


def _policy_iteration(
    mdp: MDP, rewards: Floats, policy: Ints, gamma: float
) -> tuple[Ints, Floats, int]:
    """The best policy, its values up to a constant, and how many policies were tried."""
    tried: set[int] = set()
    while True:
        tried.add(hash(policy.tobytes()))
        progress.report("iterating", len(tried))
        paid = _centred(rewards, policy)
        values = _evaluate(mdp, paid, policy, gamma)
        q = paid + gamma * mdp.row_expectations(values)
        # The values hold an arbitrary constant, so all states round alike.
        better = improved(mdp.by_state, policy, q, rounding_error(values).max())
        if hash(better.tobytes()) in tried:  # the same one, unless rounding leads in a circle
            return policy, values, len(tried)
        if len(tried) % PATIENCE == 0:
            better = _toward_the_best_region(mdp, paid, better, gamma)
        policy = better


def _toward_the_best_region(mdp: MDP, rewards: Floats, policy: Ints, gamma: float) -> Ints:
    """In a long chain, each round draws only a few more states toward the best region.

    So also try the policy that heads there from everywhere. Taking the better of two policies in
    each state is at least as good as either.
    """
    values = _evaluate(mdp, rewards, policy, gamma)
    is_top = values >= values.max() - TOP * np.ptp(values)
    steps = steps_to(merged_rows(mdp.row_transitions, mdp.state_rows), is_top)
    direct = np.where(is_top, policy, mdp.by_state.argmax(-mdp.row_expectations(steps)))
    return np.where(_evaluate(mdp, rewards, direct, gamma) > values, direct, policy)


def _evaluate(mdp: MDP, rewards: Floats, policy: Ints, gamma: float) -> Floats:
    return solve_linear(gamma * mdp.row_transitions[policy], rewards[policy])


def _centred(rewards: Floats, policy: Ints) -> Floats:
    """The rewards less an estimate of the gain, which would otherwise swamp the bias in values."""
    return rewards - float(np.median(rewards[policy]))


def _in_source(
    source: MDP, model: Endless, gain: float, bias: Floats, policy: Ints
) -> tuple[Floats, Floats, Ints]:
    """The bias, the Q of each row and the actions, for all the states of the user's model."""
    own = model.states < source.n_states
    states = model.states[own]
    # A state that the model leaves out is terminal, or may be forced into termination.
    whole_bias = np.where(source.kinds.terminal, 0.0, -np.inf)
    q = np.where(source.kinds.terminal[source.row_states], source.row_rewards, -np.inf)
    actions = source.action_of(source.state_rows[:-1])
    whole_bias[states] = bias[own]
    rows = np.flatnonzero(own[model.mdp.row_states])
    in_source = source.row_of(model.states[model.mdp.row_states[rows]], model.mdp.action_of(rows))
    q[in_source] = q_values(model.mdp, bias, 1.0)[rows] - gain
    actions[states] = model.mdp.action_of(policy)[own]
    return whole_bias, q, actions


def _no_one_gain(source: MDP, model: Endless, gap: Gap, subject: str) -> ModelError:
    decimals = 3 - int(np.log10(gap.rich_gain - gap.poor_gain))

    def described(gain: float, state: int) -> tuple[str, str]:
        number = int(model.states[state])
        place = source.place(number) if number < source.n_states else "a terminal state"
        return f"{round(gain, decimals):z.15g}", place

    high, rich = described(gap.rich_gain, gap.rich)
    low, poor = described(gap.poor_gain, gap.poor)
    return ModelError(
        f"{subject} is {high} a step from {rich} but {low} from {poor}, so the model has no one "
        "gain; with a discount, each state has a value of its own"
    )
