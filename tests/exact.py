"""Small models, and their answers in exact arithmetic. Nothing here uses the planners."""

from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import product

import numpy as np
from hypothesis import strategies as st

# In place of gamma 1. A finite total differs from its discounted value by less than 1e-40.
NEARLY_ONE = 1 - Fraction(1, 10**70)
INFINITE = 10**50


@st.composite
def models(draw, huge=(0, 0, -1e5, -1e12, 1e9)):
    """Up to 4 states, with free self-loops, missing actions, and perhaps one huge reward."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    size = int(rng.integers(1, 5))
    rewards = [(0, 0, 1, -1), (-1, -1, -2, 0.5), (0, 0, -3, 1, 2)][rng.integers(3)]

    def action(state):
        if rng.random() < 0.25:
            return [(1.0, state, 0, False)]
        probs = [[1.0], [0.5, 0.5], [0.75, 0.25], [63 / 64, 1 / 64]][rng.integers(4)]
        return [
            (p, int(rng.integers(size)), float(rng.choice(rewards)), bool(rng.random() < 0.25))
            for p in probs
        ]

    P = {}
    for state in range(size):
        offered = rng.choice(3, rng.integers(1, 4), replace=False)
        P[state] = {int(a): action(state) for a in sorted(offered)}
    if reward := draw(st.sampled_from(huge)):
        outcomes = next(iter(P[size - 1].values()))
        outcomes[0] = (*outcomes[0][:2], reward, outcomes[0][3])
    return P


def q_of(outcomes, values, gamma, number=Fraction):
    return sum(
        number(p) * (number(reward) + (0 if ended else number(gamma) * values[arrival]))
        for p, arrival, reward, ended in outcomes
    )


def linear_values(P, probs, gamma, bonus=None, number=Fraction):
    """Gaussian elimination. `probs[state]` is a dict from actions to their probabilities."""
    size = len(P)
    rows = [[number(int(s == t)) for t in range(size + 1)] for s in range(size)]
    for state in P:
        rows[state][size] += bonus[state] if bonus else 0
        for action, weight in probs[state].items():
            for prob, arrival, reward, ended in P[state][action]:
                rows[state][size] += weight * number(prob) * number(reward)
                rows[state][arrival] -= 0 if ended else weight * number(prob) * number(gamma)
    for pivot in range(size):
        rows[pivot] = [entry / rows[pivot][pivot] for entry in rows[pivot]]
        for other in set(range(size)) - {pivot}:
            factor = rows[other][pivot]
            rows[other] = [a - factor * b for a, b in zip(rows[other], rows[pivot], strict=True)]
    return [row[size] for row in rows]


def policy_values(P, policy, gamma):
    """At gamma 1, a value beyond `INFINITE` stands for an infinite one."""
    return linear_values(P, [{a: 1} for a in policy], NEARLY_ONE if gamma == 1 else gamma)


def optimum(P, gamma):
    """The best of every policy."""
    every = [policy_values(P, policy, gamma) for policy in product(*P.values())]
    return list(map(max, zip(*every, strict=True)))


def swept(P, gamma, values, policy=None, in_place=False):
    """One sweep, with the max or with a policy's actions."""
    old = list(map(Fraction, values))
    new = old if in_place else list(old)
    for s in P:
        new[s] = max(q_of(P[s][a], old, gamma) for a in (P[s] if policy is None else [policy[s]]))
    return new


def soft_optimum(P, gamma, temperature):
    """Soft policy iteration from zeros, with 120 digits. A terminal state earns no entropy."""
    with localcontext(prec=120, Emin=-(10**17), Emax=10**17):
        tau, values = Decimal(temperature), [Decimal(0)] * len(P)
        for _ in range(500):
            probs, bonus = [], []
            for s, menu in P.items():
                q = {a: q_of(menu[a], values, gamma, Decimal) for a in menu}
                weights = {a: ((q[a] - max(q.values())) / tau).exp() for a in q}
                probs.append({a: w / sum(weights.values()) for a, w in weights.items() if w})
                is_terminal = all(o[1:3] == (s, 0) for outcomes in menu.values() for o in outcomes)
                bonus.append(
                    0 if is_terminal else -tau * sum(p * p.ln() for p in probs[s].values())
                )
            old, values = values, linear_values(P, probs, gamma, bonus, Decimal)
            if max(abs(a - b) for a, b in zip(old, values, strict=True)) < 1e-50:
                return [Fraction(round(value, 60)) for value in values]  # or a tiny one is slow
    raise AssertionError("the reference did not converge")


def as_floats(exact):
    return np.array([float(x) if abs(x) < INFINITE else np.inf * float(x) for x in exact])


def errors(values, exact):
    """How far each float is from its exact number. Infinities must agree."""
    pairs = zip(values.tolist(), exact, as_floats(exact), strict=True)
    return np.array(
        [
            float(abs(Fraction(v) - x))
            if np.isfinite([v, near]).all()
            else 0
            if v == near
            else np.inf
            for v, x, near in pairs
        ]
    )
