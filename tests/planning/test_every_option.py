"""Each public solver, with each of its options, against exact arithmetic."""

from contextlib import contextmanager
from itertools import islice

import exact
import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

import planners

GAMMAS = [0, 0.5, 0.9, 0.99, 0.999999, 1 - 1e-9, 1, 1, 1]
NOISE = 1e-30  # of the reference at gamma 1


class Case:
    def __init__(self, P, gamma, tol, seed):
        self.P, self.gamma, self.tol, rng = P, gamma, tol, np.random.default_rng(seed)
        self.rewards = [o[2] for menu in P.values() for outcomes in menu.values() for o in outcomes]
        self.values = rng.integers(-9, 9, len(P)).astype(float)
        self.policy = [int(rng.choice(list(menu))) for menu in P.values()]
        self.horizon, self.temperature = int(rng.integers(1, 9)), rng.choice([1e-3, 0.1, 1])
        self.best = exact.optimum(P, gamma)

    def allowed(self, right, tol=None):
        sizes = np.nan_to_num(np.abs(exact.as_floats(right)), posinf=0)
        return np.maximum(1e-6, 1e-9 * sizes) if tol is None else tol

    def check(self, solution, right, earned):
        assert (exact.errors(solution.values, right) <= solution.error_bounds + NOISE).all()
        assert (solution.error_bounds <= self.allowed(right, self.tol) * (1 + 1e-6)).all()
        assert (exact.errors(solution.values, earned) <= 2 * self.allowed(right, self.tol)).all()

    @contextmanager
    def with_fair_errors(self, is_hard=False):
        """An error passes only where the manual allows one."""
        best = exact.as_floats(self.best)
        try:
            yield
        except planners.NotConverged:
            is_huge = max(map(abs, self.rewards)) > 1e4
            assert is_hard or is_huge or (self.tol and 0.99 < self.gamma < 1)
        except planners.ModelError as error:
            assert self.gamma == 1
            if "without end" in str(error):
                assert best.max() == np.inf or min(self.rewards) < 0 < max(self.rewards)
            elif "cancel" in str(error):
                assert min(self.rewards) < 0 < max(self.rewards)
            else:
                assert set(best) <= {0, -np.inf}


def check_solvers(case):
    P, gamma, tol = case.P, case.gamma, case.tol
    most = {"max_iterations": 3000 if gamma == 0.99 else 300}
    for solver, options, is_hard in (
        (planners.solve, {}, False),
        (planners.value_iteration, most, gamma > 0.99),
        (planners.value_iteration, most | {"initial": case.values}, gamma > 0.99),
        (planners.policy_iteration, {}, 0.99 < gamma < 1),
        (planners.policy_iteration, {"initial": case.policy}, 0.99 < gamma < 1),
    ):
        with case.with_fair_errors(is_hard):
            found = solver(P, gamma, tol, **options)
            case.check(found, case.best, exact.policy_values(P, found.policy.tolist(), gamma))


def check_horizon(case):
    P, gamma = case.P, case.gamma
    with case.with_fair_errors():
        found = planners.solve(P, gamma, case.tol, case.horizon)
        right = earned = [0] * len(P)
        for rule in found.policy[::-1].tolist():
            right, earned = exact.swept(P, gamma, right), exact.swept(P, gamma, earned, rule)
        case.check(found, right, earned)
        evaluated = planners.evaluate(P, found.policy, gamma, case.horizon)
        assert (exact.errors(evaluated, earned) <= case.allowed(earned)).all()


def check_temperature(case):
    P, gamma, temperature = case.P, case.gamma, float(case.temperature)
    with case.with_fair_errors():
        found = planners.solve(P, gamma, case.tol, temperature=temperature)
        right = exact.soft_optimum(P, gamma, temperature)
        case.check(found, right, right)
        earned = planners.evaluate(P, probs=found.probs, gamma=gamma, temperature=temperature)
        assert (
            exact.errors(earned, right) <= case.allowed(right, case.tol) + case.allowed(right)
        ).all()


def check_evaluation(case):
    P, gamma = case.P, case.gamma
    with case.with_fair_errors():
        right = exact.policy_values(P, case.policy, gamma)
        found = planners.evaluate(P, case.policy, gamma)
        assert (exact.errors(found, right) <= case.allowed(right)).all()
    for in_place, policy in (
        (False, None),
        (True, None),
        (False, case.policy),
        (True, case.policy),
    ):
        right = case.values
        for found in islice(planners.value_sweeps(P, gamma, case.values, in_place, policy), 3):
            right = exact.swept(P, gamma, right, policy, in_place)
            assert exact.errors(found, right).max() <= 1e-14 * max(10, *map(abs, case.rewards))


def check_average(case):
    gains = [value * (1 - exact.NEARLY_ONE) for value in case.best]
    if max(gains) - min(gains) < NOISE:
        with case.with_fair_errors():
            found = planners.solve_average(case.P, case.tol)
            assert abs(found.gain - gains[0]) <= found.error_bound + NOISE


FREE, TRAPPED = [(1.0, 0, 0.0, False)], [(1.0, 1, -1e5, False)]


@example({0: {0: FREE, 1: FREE, 2: TRAPPED}, 1: {0: TRAPPED}}, 0.99, None, 0)
@given(
    exact.models(),
    st.sampled_from(GAMMAS),
    st.sampled_from([None, None, 1e-2, 1e-9]),
    st.integers(0, 999),
)
def test_every_solver_with_every_option(P, gamma, tol, seed):
    case = Case(P, gamma, tol, seed)
    check_solvers(case)
    check_horizon(case)
    check_evaluation(case)
    (check_temperature if gamma < 1 else check_average)(case)
