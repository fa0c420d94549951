"""`solve` picks the method that suits the model, and the certificate has the last word."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from planners import checks
from planners.certify import Certificate, improved, with_absorbing_ended
from planners.checks import ModelError
from planners.evaluation import start_chances
from planners.fast.speedup import plain_sweeps, quick_backup
from planners.fast.wavefront import solve_wavefront, suits
from planners.horizon import solve_horizon
from planners.models import loops
from planners.models.mdp import MDP, Floats
from planners.models.policies import mean_under, moves_under
from planners.models.sources import Source, as_mdp
from planners.numerics.linear import MOST_DENSE, solve_linear
from planners.solution import Solution, best_of

MOST_ROUNDS = 1000
WARM_SWEEPS = 3
POLISHED = 1e-10


def solve(
    source: Source,
    gamma: float | None = None,
    tol: float | None = None,
    horizon: int | None = None,
) -> Solution:
    """The optimal values and policy, with a proven bound on their error.

    `tol` is 1e-6 by default, or a billionth of the largest value if that is more. With
    `horizon`, this is the optimum with that many steps left.
    """
    mdp = as_mdp(source)
    gamma = mdp.discount(gamma)
    if horizon is not None:
        return solve_horizon(mdp, gamma, checks.count(horizon, "horizon"), tol)

    values = solve_wavefront(mdp, gamma, tol) if suits(mdp) else None
    if isinstance(values, Solution):
        return values
    certificate = Certificate(mdp, gamma, tol)
    if certificate.waiting_costs and (solution := _iterate_policies(certificate, values)):
        return solution
    return certificate.bracketed()


def _iterate_policies(certificate: Certificate, values: Floats | None) -> Solution | None:
    """Policy iteration that evaluates each policy only as finely as is of use yet."""
    mdp, gamma = certificate.mdp, certificate.gamma
    values = _warm_start(mdp, gamma) if values is None else values
    policy, exact = None, False
    for done in range(1, MOST_ROUNDS):
        if not loops.is_large(mdp) and values.min() > -np.inf:
            # About as many sweeps as cost one linear solve.
            values = plain_sweeps(mdp, values, gamma, 6 if mdp.n_states <= MOST_DENSE else 24)
        q = quick_backup(mdp, values, gamma) if values.any() else mdp.rewards.copy()
        accepted = certificate.accepts(values, q)
        # A small model is worth finishing, so that every digit printed is right.
        if accepted and (exact or loops.is_large(mdp) or certificate.bound < POLISHED):
            return certificate.solution(values, q, done, "modified policy iteration")
        if policy is not None:
            better = improved(policy, q, certificate.best)
        elif gamma == 1 or (loops.is_large(mdp) and mdp.terminated.any() and not values.any()):
            better = certificate.first_policy
        else:
            better = q.argmax(axis=1)
        stable = policy is not None and np.array_equal(better, policy)
        if stable and exact:
            break
        policy, exact = better, stable or accepted or gamma == 1
        moves, rewards = moves_under(policy, mdp), mean_under(policy, mdp.rewards)
        if gamma < 1:
            moves *= gamma
            values = solve_linear(
                moves, rewards, certificate.best, certificate.next_residual(exact)
            )
        else:
            live = np.flatnonzero(~certificate.sure[0].cut_off)
            values = np.full(mdp.n_states, -np.inf)
            values[live] = solve_linear(moves[live][:, live], rewards[live])
            if not np.isfinite(values[live]).all():
                break
    return None


def _warm_start(mdp: MDP, gamma: float) -> Floats:
    """With no ending to head for, a few sparse sweeps save dearer rounds of policy iteration."""
    if (
        gamma == 1
        or not loops.is_large(mdp)
        or mdp.terminated.any()
        or isinstance(mdp.transitions, np.ndarray)
    ):
        return np.zeros(mdp.n_states)
    values = best_of(mdp.rewards)
    for _ in range(WARM_SWEEPS):
        values = best_of(quick_backup(mdp, values, gamma))
    return values


def plan(source: Source, gamma: float | None = None, start: object = None) -> list[Any]:
    """The optimal actions from the start to the end. Only a deterministic model has such a list."""
    mdp = with_absorbing_ended(as_mdp(source))
    arrival = np.where(mdp.terminated, -1, mdp.next_state.astype(np.int64))
    if (forks := arrival != arrival[np.repeat(mdp.first[:-1], mdp.lengths)]).any():
        raise mdp.fault(
            int(forks.argmax()),
            "the outcome is a matter of chance, so no fixed plan is optimal; "
            "use solve for a policy, or remove the slips",
        )
    starts = np.flatnonzero(start_chances(mdp, start))
    if len(starts) > 1:
        raise ValueError(f"there are {len(starts)} starts, each with its own plan; pass start=")
    policy, state = solve(mdp, gamma).policy, int(starts[0])
    actions: dict[int, Hashable] = {}
    while state >= 0:
        if state in actions:
            raise ModelError(
                f"the best way circles through {mdp.place(state)} for ever, so no list holds it; "
                "use solve for a policy"
            )
        actions[state] = mdp.action_name(state, policy[state])
        state = int(arrival[mdp.first[state * mdp.n_actions + policy[state]]])
    return list(actions.values())
