"""Value iteration, as in the book."""

from planners import checks
from planners.bellman import action_values
from planners.certify import Certificate
from planners.models.sources import Source, as_mdp
from planners.solution import Solution


def value_iteration(
    source: Source,
    gamma: float | None = None,
    tol: float | None = None,
    max_iterations: int = 100_000,
) -> Solution:
    """Replace every value with that of its best action, until the values are provably right.

        V(s) <- max over a of E[reward + gamma V(next)]

    It stops once the certificate shows every value to be within `tol` of the optimum, and
    raises `NotConverged` if `max_iterations` sweeps do not get there.
    """
    mdp = as_mdp(source)
    gamma = mdp.discount(gamma)
    certificate = Certificate(mdp, gamma, tol)

    values = certificate.first_values()  # zeros, unless gamma is 1
    for sweep in range(1, checks.count(max_iterations, "max_iterations") + 1):
        q = action_values(mdp, values, gamma)
        if certificate.accepts(values, q):
            return certificate.solution(values, q, sweep, "value iteration")
        values = q.max(axis=1)

    raise certificate.refusal(f"value iteration reached max_iterations={max_iterations}")
