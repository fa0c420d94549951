"""Policy iteration, as in the book."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from planners import checks
from planners.bellman import action_values
from planners.certify import Certificate, improved
from planners.evaluation import evaluate
from planners.models.mdp import MDP, Floats, Ints
from planners.models.sources import Source, as_mdp
from planners.solution import Solution


def policy_iteration(
    source: Source,
    gamma: float | None = None,
    tol: float | None = None,
    max_iterations: int = 1_000,
) -> Solution:
    """Work out what the policy earns, act better where that shows how, and repeat.

    It stops once the certificate shows every value to be within `tol` of the optimum, and
    raises `NotConverged` if `max_iterations` rounds do not get there.
    """
    mdp = as_mdp(source)
    gamma = mdp.discount(gamma)
    certificate = Certificate(mdp, gamma, tol)

    rounds = policy_rounds(mdp, gamma, certificate.first_policy)  # one that heads for an ending
    done = 0
    for _, values, q in islice(rounds, checks.count(max_iterations, "max_iterations")):
        done += 1
        if certificate.accepts(values, q):
            return certificate.solution(values, q, done, "policy iteration")

    raise certificate.refusal(f"policy iteration stopped after {done} of {max_iterations=}")


def policy_rounds(mdp: MDP, gamma: float, policy: Ints) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Each policy in turn with its values and its Q, until none of its actions can be bettered."""
    while True:
        values = evaluate(mdp, policy, gamma)
        q = action_values(mdp, values, gamma)
        yield policy, values, q
        better = improved(policy, q, q.max(axis=1))  # a tie keeps the old action
        if np.array_equal(better, policy):
            return
        policy = better
