"""The best reward a step, in the long run:  g + h(s) = max over a of E[reward + h(next)].

g is the gain, and h the bias: how much more is earned in all by beginning in one state than in
another. As gamma nears 1, the discounted values near  g / (1 - gamma) + h.  So policy iteration
with a vanishing discount finds h, whether or not the model is periodic, and whether or not the
policies on the way keep its states connected. (This is the vanishing discount approach.)
"""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from planners import progress
from planners.adapters.sources import Source, as_mdp
from planners.array_types import Floats, Ints
from planners.certify.gain import GainBracket, Gap
from planners.certify.tolerance import Tolerance
from planners.checks import ModelError, NotConverged
from planners.engine.linear import solve_linear
from planners.html_table import MOST_ROWS, html_table
from planners.models import naming
from planners.models.endless import Endless, best_of, endless
from planners.models.mdp import MDP
from planners.models.policies import mean_under
from planners.numerics import jit
from planners.ties import rounding_error

# 1 / (1 - gamma) in each round. A round divides the error by about its horizon over the time that
# the model takes to mix. Longer horizons round off more, so they come only if they are needed.
HORIZONS = (1e9, 1e9, 1e11, 1e11, 1e13, 1e13, 1e13, 1e13)
# The sweeps before the first policy. They spare a model that mixes fast most of its policies.
LOOKAHEAD = 6
# A model of up to this many outcomes gets a second round, to have every digit right.
SMALL = 10_000
# The graph is searched once in this many policies. Most models need fewer, and so no search.
PATIENCE = 6


@dataclass(frozen=True, eq=False)
class AverageSolution:
    """The result of `solve_average`.

    Attributes:
        gain: The best reward a step, in the long run.
        bias: (states,): how much more is earned in all from each state than from the first. The
            proof does not cover it. If the best policy avoids termination, the bias is -inf in a
            state from which that cannot be done for sure, and 0 in a terminal state.
        q: (states, actions): E[reward - gain + bias(next)]. It is -inf for an action that risks a
            termination which the best policy avoids.
        policy: (states,) actions.
        error_bound: The best gain and that of `policy` are proven to be this near `gain`.
        iterations: The number of policies that were tried.
        mdp: The model.
        method: The name of the method.
    """

    gain: float
    bias: Floats
    q: Floats = field(repr=False)
    policy: Ints
    error_bound: float
    iterations: int
    mdp: MDP = field(repr=False)
    method: str = "policy iteration with a vanishing discount"

    @property
    def named_bias(self) -> dict[Hashable, float]:
        """A dict from the name of each state to its bias."""
        return naming.named_values(self.mdp, self.bias)

    @property
    def named_policy(self) -> dict[Hashable, Hashable]:
        """A dict from the name of each state to the name of its action."""
        return naming.named_policy(self.mdp, self.policy)

    @property
    def named_q(self) -> dict[Hashable, dict[Hashable, float]]:
        """A dict from the name of each state to a dict from its actions to their Q."""
        return naming.named_q(self.mdp, self.mdp.per_row(self.q))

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
    jit.begin_job()
    whole = endless(mdp)
    if isinstance(overall := _solve(whole, tolerance), AverageSolution):
        return overall

    # The gains may differ only because some states are terminal, or cannot avoid termination.
    safe = whole.avoiding_termination()
    starts = np.flatnonzero(0 if mdp.starts is None else mdp.starts)
    if 0 < len(safe.states) < len(whole.states) and np.isin(starts, safe.states).all():
        found = _solve(safe, tolerance)
        can_terminate = np.any((safe.rewards == -np.inf) & mdp.available[safe.states])
        if isinstance(found, Gap):
            if found.poor_gain > 0 or not can_terminate:
                raise _refusal(safe, found, "the best gain without terminating")
        elif found.gain > 0 or not can_terminate:  # terminating gains 0
            return found
    raise _refusal(whole, overall, "the best gain")


def _solve(model: Endless, tolerance: Tolerance) -> AverageSolution | Gap:
    """The solution, or two states that are proven to have different gains."""
    bracket = GainBracket(model, model.rewards, model.rewards)
    policy, bias, tried = _first_policy(model), np.zeros(len(model.states)), 0

    for refining, horizon in enumerate(HORIZONS):
        policy, upper, count = _policy_iteration(model, bracket.high, policy, horizon)
        lower = upper
        if refining:  # the two sides now differ by their rounding
            lower = _evaluate(model, _centred(bracket.low, policy), policy, horizon)
        # Shaped by its own bias, a policy earns its gain on every step. The next round, on the
        # shaped rewards, finds what this one's discount and rounding left out.
        bracket = bracket.shaped(lower, upper)
        bias, tried = bias + (lower - lower[0]), tried + count
        gain, bound = bracket.gain(policy)
        polished = refining or len(model.source.reward) > SMALL
        if polished and bound <= tolerance.at(abs(gain)):
            return _solution(model, gain, bias, policy, bound, tried)
        if gap := bracket.gap(policy):
            return gap
    raise NotConverged(
        f"the gain is {gain:.9g}, but only to within {bound:.3g}; to accept that, raise", ("tol",)
    )


def _first_policy(model: Endless) -> Ints:
    q = model.rewards
    for _ in range(LOOKAHEAD):
        q = model.rewards + model.expected(best_of(q))
    return np.asarray(q.argmax(axis=1))


def _policy_iteration(
    model: Endless, rewards: Floats, policy: Ints, horizon: float
) -> tuple[Ints, Floats, int]:
    """The best policy for this horizon, its values up to a constant, and how many were tried."""
    tried: set[int] = set()
    while True:
        tried.add(hash(policy.tobytes()))
        progress.report("iterating", len(tried))
        paid = _centred(rewards, policy)
        values = _evaluate(model, paid, policy, horizon)
        q = paid + (1 - 1 / horizon) * model.expected(values)
        better = _improved(policy, q)
        if hash(better.tobytes()) in tried:  # the same one, unless rounding leads in a circle
            return policy, values, len(tried)
        if len(tried) % PATIENCE == 0:
            # In a long queue, each round improves only a few more states. So also try the policy
            # that heads for the best state. Taking the better of two policies in each state is at
            # least as good as either.
            direct = model.heading_for(int(values.argmax()))
            worth, direct_worth = (_evaluate(model, paid, p, horizon) for p in (better, direct))
            better = np.where(direct_worth > worth, direct, better)
        policy = better


def _improved(policy: Ints, q: Floats) -> Ints:
    """The greedy policy. The values hold an arbitrary constant, so all states round alike."""
    best, better = best_of(q), policy.copy()
    beaten = mean_under(policy, q) < best - 2 * rounding_error(best).max()
    better[beaten] = q[beaten].argmax(axis=1)
    return better


def _evaluate(model: Endless, rewards: Floats, policy: Ints, horizon: float) -> Floats:
    return solve_linear((1 - 1 / horizon) * model.under(policy), mean_under(policy, rewards))


def _centred(rewards: Floats, policy: Ints) -> Floats:
    """The rewards less an estimate of the gain, which would otherwise swamp the bias in values."""
    return rewards - float(np.median(mean_under(policy, rewards)))


def _solution(
    model: Endless, gain: float, bias: Floats, policy: Ints, bound: float, tried: int
) -> AverageSolution:
    mdp = model.source
    # A state that the model leaves out is terminal, or may be forced into termination.
    elsewhere = np.where(mdp.kinds.terminal, 0.0, -np.inf)
    q = model.rewards - gain + model.expected(bias)
    q = model.for_source(q, mdp.rewards + elsewhere[:, None])
    policy = model.for_source(policy, mdp.available.argmax(axis=1))
    return AverageSolution(gain, model.for_source(bias, elsewhere), q, policy, bound, tried, mdp)


def _refusal(model: Endless, gap: Gap, subject: str) -> ModelError:
    decimals = 3 - int(np.log10(gap.rich_gain - gap.poor_gain))
    rich, poor = (f"{round(gain, decimals):z.15g}" for gain in (gap.rich_gain, gap.poor_gain))
    return ModelError(
        f"{subject} is {rich} a step from {model.place(gap.rich)} but {poor} from "
        f"{model.place(gap.poor)}, so the model has no one gain; with a discount, each state has a "
        "value of its own"
    )
