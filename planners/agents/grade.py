"""How good an agent is, exactly: by dynamic programming, against the best that can be done."""

import math
import warnings
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from planners import checks, progress
from planners.certify.heading import Routes
from planners.evaluation import evaluate, occupancy, start_chances, whereabouts
from planners.horizon import stages
from planners.models.agents import agent_policy
from planners.models.mdp import MDP, ROUNDING, Floats
from planners.models.policies import Policy, Rule, mean_under
from planners.models.sources import Env, as_mdp, member_of
from planners.models.wrappers import time_limit
from planners.solution import mean_over
from planners.solve import solve

KEPT_NUMBERS = 20_000_000  # of the agent's whereabouts, before they are worked out twice instead


@dataclass(frozen=True, eq=False)
class Grade:
    """Means over the env's starts. A field that the env cannot supply is None."""

    expected_return: float
    optimal_return: float
    regret: float
    gamma: float
    horizon: int | None
    undiscounted_return: float
    p_goal: float | None
    p_pit: float | None
    p_timeout: float  # with no time limit, the chance of never ending
    mean_steps: float
    note: str
    policy: Rule = field(repr=False)
    visits: Floats = field(repr=False)
    losses: Floats = field(repr=False)  # each state's share of the regret
    best_actions: Any = field(repr=False)
    mdp: MDP = field(repr=False)

    def worst_states(self, count: int = 5) -> list[tuple[int, float]]:
        """The states in which the agent loses most, weighted by how often it is there."""
        states = np.argsort(-self.losses, kind="stable")[:count]
        return [
            (int(state), float(self.losses[state]))
            for state in states
            if self.losses[state] > 1e-3 * self.regret + 1e-9 or self.losses[state] == np.inf
        ]

    @property
    def layers(self) -> dict[str, Any]:
        """Keywords for `gridworld_env.draw`: the agent's arrows over what it loses where."""
        return {"values": -self.losses, "policy": self.policy}

    def __str__(self) -> str:
        limit = f"{self.horizon} steps at most" if self.horizon else "no time limit"
        odds = {"goal": self.p_goal, "pit": self.p_pit, "timeout": self.p_timeout}
        lines = [
            f"Regret {self.regret:z.4f} at gamma {self.gamma:g}, {limit}",
            f"  return {self.expected_return:z.4f}, against {self.optimal_return:z.4f} at best; "
            f"undiscounted {self.undiscounted_return:z.4f}",
            "  "
            + ", ".join(f"{name} {p:z.1%}" for name, p in odds.items() if p is not None)
            + f"; {self.mean_steps:.1f} steps on average",
        ]
        for state, loss in self.worst_states():
            took = self.policy[state]
            took = f"action {took}" if self.policy.ndim == 1 else f"odds {took.round(2).tolist()}"
            lines.append(
                f"  loses {loss:.4f} in {self.mdp.place(state)}: {self.visits[state]:.2f} visits, "
                f"{took}, best {self.best_actions[state]}"
            )
        return "\n".join(lines + [f"  Note: {self.note}"] * bool(self.note))


class _Tally(NamedTuple):
    expected: float
    optimal: float
    undiscounted: float
    endings: list[float]  # the chance of any ending, and of one in a goal
    visits: Floats
    losses: Floats
    q: Floats


def grade(
    env: Env,
    policy: Any = None,
    gamma: float | None = None,
    horizon: int | None = None,
    *,
    probs: Any = None,
    q: Any = None,
) -> Grade:
    """Grade actions (`policy`), action probabilities (`probs`) or action values (`q`).

    Each is a table over states or a function of one observation; `q` is followed greedily.
    `gamma` is the env's own, or 1 if it has none, and `horizon` is its time limit.
    """
    forms = {"policy": policy, "probs": probs, "q": q}
    given = [form for form, agent in forms.items() if agent is not None]
    if len(given) != 1:
        raise ValueError(
            f"grade was given {given or 'no agent'}; pass one of policy, probs= and q="
        )
    if not hasattr(env, "unwrapped"):
        raise ValueError(
            f"grade needs an env, not {checks.shown(env)}; use evaluate on a bare model"
        )
    mdp = as_mdp(env)
    starts = start_chances(mdp)
    envs = [env, member_of(env.unwrapped)] if hasattr(env.unwrapped, "env_fns") else [env]
    rules = agent_policy(envs, mdp, given[0], forms[given[0]])
    gamma = mdp.discount(1.0 if gamma is None and mdp.gamma is None else gamma)
    horizon = rules.horizon(
        time_limit(envs[-1]) if horizon is None else checks.count(horizon, "horizon")
    )

    endings = [mdp.ending, mdp.winning]
    if horizon is None:
        try:
            tally, note = _without_limit(mdp, rules, gamma, starts, endings), ""
        except ValueError:  # how the agent ends may be beyond reach; what it earns is not
            if gamma == 1:
                raise
            horizon = math.ceil(math.log(ROUNDING) / math.log(gamma or 0.5))
            tally = _within_limit(mdp, rules, gamma, starts, endings, horizon)
            note = "the agent may never end, so it was followed until the discount left nothing"
    else:
        tally = _within_limit(mdp, rules, gamma, starts, endings, horizon)
        if note := _out_of_reach(mdp, starts, horizon):
            warnings.warn(note, stacklevel=2)
    ended, won = (min(max(chance, 0.0), 1.0) for chance in tally.endings)
    return Grade(
        expected_return=tally.expected,
        optimal_return=tally.optimal,
        regret=tally.optimal - tally.expected if tally.optimal > tally.expected else 0.0,
        gamma=gamma,
        horizon=horizon,
        undiscounted_return=tally.undiscounted,
        p_goal=None if mdp.goal is None else won,
        p_pit=None if mdp.goal is None else max(ended - won, 0.0),
        p_timeout=1 - ended,
        mean_steps=float(tally.visits.sum()),
        note=note,
        policy=rules.rule(0),
        visits=tally.visits,
        losses=tally.losses,
        best_actions=tally.q.argmax(axis=1),
        mdp=mdp,
    )


def _within_limit(
    mdp: MDP, rules: Policy, gamma: float, starts: Floats, endings: list[Floats], horizon: int
) -> _Tally:
    """The regret is the sum, over steps and states, of the chance of being there times the gap."""
    optimum, left = stages(mdp, gamma, horizon), 0
    latest: deque[tuple[Floats, Floats]] = deque(maxlen=1)
    visits, losses, discounted = np.zeros((3, mdp.n_states))
    totals, tables = np.zeros(4), [mdp.rewards, mdp.rewards, *endings]

    def settle(rule: Rule) -> None:
        for index, table in enumerate(tables):
            totals[index] += (visits - counted if index else discounted) @ mean_under(rule, table)
        counted[:], discounted[:] = visits, 0

    counted = np.zeros(mdp.n_states)
    for step, here in _backward(mdp, rules, starts, horizon):
        latest.extend(islice(optimum, horizon - step - left))
        q, values = latest[0]
        left, weighted = horizon - step, gamma**step * here
        visits += here
        discounted += weighted
        losses += weighted * (values - mean_under(rules.rule(step), q))
        if rules.timed or not step:
            settle(rules.rule(step))
    expected, undiscounted, *chances = totals.tolist()
    return _Tally(expected, mean_over(starts, values), undiscounted, chances, visits, losses, q)


def _backward(
    mdp: MDP, rules: Policy, starts: Floats, horizon: int
) -> Iterator[tuple[int, Floats]]:
    """The agent's whereabouts, last step first, with only a stretch of them in memory at once."""
    stretch = max(KEPT_NUMBERS // mdp.n_states, math.isqrt(horizon))
    marks: list[tuple[int, Floats]] = []
    last: list[tuple[int, Floats]] = []
    for step, here in enumerate(islice(whereabouts(mdp, rules, starts), horizon)):
        progress.report("following the agent", step, horizon)
        if step % stretch == 0:
            marks.append((step, here))
            last = []
        last.append((step, here))
    yield from reversed(last)
    for step, here in marks[-2::-1]:
        again = islice(whereabouts(mdp, rules, here, step), stretch)
        yield from reversed(list(enumerate(again, step)))


def _without_limit(
    mdp: MDP, rules: Policy, gamma: float, starts: Floats, endings: list[Floats]
) -> _Tally:
    rule, best = rules.rule(0), solve(mdp, gamma)
    visits = occupancy(mdp, rule)
    expected, undiscounted = (mean_over(starts, evaluate(mdp, rule, g)) for g in (gamma, 1))
    with np.errstate(invalid="ignore"):
        gaps = np.nan_to_num(best.values - mean_under(rule, best.q), posinf=np.inf)
        weights = visits if gamma == 1 else occupancy(mdp, rule, gamma)
        losses = np.where((gaps > 2 * best.error_bound) & (weights > 0), weights * gaps, 0.0)
    chances = [mean_over(mean_under(rule, table), visits) for table in endings]
    optimal = mean_over(starts, best.values)
    return _Tally(expected, optimal, undiscounted, chances, visits, losses, best.q)


def _out_of_reach(mdp: MDP, starts: Floats, horizon: int) -> str:
    wins = mdp.wins
    if mdp.goal is None:  # then the best-paying ending stands for the goal
        wins = mdp.terminated & (mdp.reward == mdp.reward[mdp.terminated].max(initial=-np.inf))
    if horizon >= mdp.n_states or not wins.any():
        return ""
    race = replace(mdp, reward=np.zeros(len(wins))).keeping(wins | ~mdp.terminated)
    levels = Routes.of(race, mdp.available).level[starts > 0]
    steps = int(levels[levels < mdp.n_states].max(initial=0)) + 1
    if steps <= horizon:
        return ""
    return (
        f"the goal is {steps} steps from a start, beyond the time limit of {horizon}, so even an "
        "idle agent may show no regret; make the env with a larger max_episode_steps="
    )
