"""How good an agent is, exactly, against the best that can be done; and the report that says so."""

import math
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import Any, NamedTuple, Self

import numpy as np

from planners import checks
from planners.adapters.agents import Reader
from planners.adapters.playing import an_env
from planners.adapters.readings import as_dict
from planners.adapters.sources import Env
from planners.array_types import Floats, Ints, Mask
from planners.checks import NotConverged
from planners.engine.chains import visits_within
from planners.grading.optimum import optimum
from planners.grading.regret import Shortfall, within_limit, without_limit
from planners.grading.statistics import EpisodeStatistics, statistics_of
from planners.html_table import html_table
from planners.models.mdp import MDP
from planners.models.policies import Policy, Rule, moves_under, row_mean
from planners.numerics.graphs import leading_to
from planners.solution import mean_over

LONG_EPISODE = 10_000  # steps for which episodes are followed if their length overflows
NOTABLE = 1e-3  # a fraction of the regret or of the episodes; any less would not show in print
PRINTED, TABULATED, PICTURED = 5, 10, 4  # the most states or levels that are shown in each way
LEVEL_PIXELS = 440  # the side of a level's grid; the numbers on 11 by 11 cells can be read
TOY_TEXT_ACTIONS = {  # Gymnasium names these only in its documentation
    "FrozenLakeEnv": ("left", "down", "right", "up"),
    "CliffWalkingEnv": ("up", "right", "down", "left"),
    "TaxiEnv": ("south", "north", "east", "west", "pick up", "drop off"),
}


@dataclass(frozen=True, eq=False)
class Grade:
    """The result of `grade`. Print it, or show it in a notebook, to see where the agent loses.

    The returns and the regret ignore the env's time limit. That limit shapes only the statistics
    of episodes, from `undiscounted_return` to `visits`. Those and the losses are worked out when
    they are first read.

    Attributes:
        expected_return: The agent's discounted return, as a mean over the starts.
        optimal_return: The best that any policy can do.
        regret: Their difference. It is inf if the agent may never terminate, and keeps paying.
        gamma: The discount that was used.
        horizon: The number of steps that count, or None if all do.
        time_limit: The number of steps after which the statistics truncate an episode.
        mdp: The env's model.
    """

    expected_return: float
    optimal_return: float
    regret: float
    gamma: float
    horizon: int | None
    time_limit: int | None
    mdp: MDP = field(repr=False)
    _rules: Policy = field(repr=False)
    _shortfall: Shortfall = field(repr=False)
    _labels: "Labels" = field(repr=False)

    @property
    def policy(self) -> Rule:
        """The agent as it was read, in (states,) actions or (states, actions) probabilities."""
        return self._rules.rule(0)

    @property
    def best_actions(self) -> Ints:
        """An optimal action for each state. With a horizon, it is that of the first step."""
        return self._shortfall.best_actions

    @property
    def losses(self) -> Floats:
        """The part of the regret that the agent's action in each state causes, (states,)."""
        return self._shortfall.losses[0]

    @property
    def circling(self) -> Mask:
        """A mask of the states where the agent may stay for ever. Below gamma 1 it is empty."""
        return self._shortfall.losses[1]

    @cached_property
    def by_level(self) -> Floats:
        """An array of the regret on each level of a pool. Any other env counts as one level.

        The optimum is that of an agent which sees the whole level. One that sees only the cells
        around it may be unable to reach a regret of 0.
        """
        starts, regrets = self._shortfall.starts, self._shortfall.regrets
        by_state = np.stack([starts * regrets, starts]).reshape(2, self._labels.levels or 1, -1)
        return np.asarray(np.divide(*by_state.sum(axis=2)))

    @property
    def undiscounted_return(self) -> float:
        """The mean total reward of an episode, which is what a training log shows."""
        return self._episodes.undiscounted_return

    @property
    def p_goal(self) -> float | None:
        """The probability that an episode ends in a goal; None if the env marks no goal."""
        return self._episodes.p_goal

    @property
    def p_pit(self) -> float | None:
        """The probability that it terminates anywhere else; None if the env marks no goal."""
        return self._episodes.p_pit

    @property
    def p_timeout(self) -> float:
        """The probability that it is truncated or, with no time limit, that it never ends."""
        return self._episodes.p_timeout

    @property
    def mean_steps(self) -> float:
        """The expected length of an episode."""
        return self._episodes.mean_steps

    @property
    def visits(self) -> Floats:
        """The expected number of steps from each state in an episode, (states,)."""
        return self._episodes.visits

    @cached_property
    def _episodes(self) -> EpisodeStatistics:
        given = self.mdp, self._rules, self._shortfall.starts
        with suppress(NotConverged):
            return statistics_of(*given, self.time_limit)
        return statistics_of(*given, LONG_EPISODE)

    @cached_property
    def note(self) -> str:
        """A warning if the time limit truncates even the optimal policy, and otherwise empty."""
        if self.horizon is not None or self.time_limit is None:
            return ""
        mdp, rule = self.mdp, self.best_actions
        moves = moves_under(rule, mdp)
        left = visits_within(moves, self._shortfall.starts, self.time_limit)[1]
        cut = left[leading_to(moves, row_mean(rule, mdp, mdp.row_termination) > 0)].sum()
        if cut < NOTABLE:
            return ""
        return (
            f"the limit of {self.time_limit} steps cuts off even the optimal policy, in {cut:.1%} "
            "of episodes; a larger max_episode_steps= would let it finish"
        )

    def worst_states(self, count: int = 5) -> list[tuple[int, float]]:
        """Up to `count` pairs of a state and its loss, largest first. Tiny losses are left out."""
        return _largest(self.losses, count, NOTABLE * self.regret)

    def worst_levels(self, count: int = 5) -> list[tuple[int, float]]:
        """Up to `count` pairs of an index in the pool's `worlds` and its regret, largest first."""
        return _largest(self.by_level, count, 0.0)

    @property
    def layers(self) -> dict[str, Any]:
        """Keywords with which `gridworld_env.draw` shows the agent's arrows and its losses."""
        return {"losses": self.losses, "policy": self.policy}

    def __str__(self) -> str:
        return Report(self, self._episodes, self._labels).text()

    def _repr_html_(self) -> str:
        return Report(self, self._episodes, self._labels).html()


def _largest(amounts: Floats, count: int, least: float) -> list[tuple[int, float]]:
    order = np.argsort(-amounts, kind="stable")[:count].tolist()
    return [(at, amounts.item(at)) for at in order if amounts[at] > least or amounts[at] == np.inf]


def grade(
    env: Env,
    policy: Any = None,
    gamma: float | None = None,
    horizon: int | None = None,
    *,
    probs: Any = None,
    q: Any = None,
    batched: bool = False,
) -> Grade:
    """The exact regret of an agent, and where it arises, worked out from the env's model.

    The regret is a mean over the env's starts::

        regret = E[V*(start) - V(start)]

    Each of those values is within 1e-6, or within a billionth of its own size. The optimum is that
    of an agent which sees the state; on a pool of levels, that is the whole level. An env is solved
    once and remembered, so it is cheap to grade an agent all through its training.

    Args:
        env: An env or a vector env with `P` and `initial_state_distrib`.
        policy: The agent's actions, as a table, a dict or a function of the observation.
        gamma: The discount. By default the env's own, or 1 if it has none.
        horizon: If given, the task is to earn the most within this many steps.
        probs: In place of `policy`, the probability of each action.
        q: In place of `policy`, the value of each action. It is followed greedily.
        batched: Whether a function takes an array of observations.

    Returns:
        The grade.

    Raises:
        ValueError: If the env has no starts, if the agent has no valid action where it goes, or
            if it is a function that samples or has memory.
        ModelError: If the env has no model, or no finite optimum.
        NotConverged: If rounding could put a value further off than is promised above.

    Example:
        >>> import gymnasium as gym, gridworld_env, planners
        >>> env = gym.make("BellmanGrid-v0", world="S.G", slip=0, living_reward=0, gamma=0.9)
        >>> report = planners.grade(env, [2, 0, 0])  # right, and then back again
        >>> round(report.regret, 6), report.worst_states()[0][0]
        (0.9, 1)
    """
    reader = Reader(an_env(env, "grade"), batched)
    mdp = reader.mdp
    if (starts := mdp.starts) is None:
        raise ValueError(
            f"{type(env.unwrapped).__name__} does not say where episodes begin; give it an "
            "initial_state_distrib, the probability of starting in each state"
        )
    gamma = mdp.discount(1.0 if gamma is None and mdp.gamma is None else gamma)
    horizon = None if horizon is None else checks.count(horizon, "horizon")
    rules = reader.policy(policy, probs, q, horizon)
    if policy is not None and rules.rules.ndim == 3 and as_dict(policy) is None:
        raise ValueError(
            "the policy has a number for each action; pass it as probs= if those are "
            "probabilities, or as q= if they are values"
        )
    limit = horizon or reader.time_limit
    if horizon is not None or rules.timed:
        horizon = limit = rules.horizon(limit)
    if horizon is None:
        found = without_limit(rules.rule(0), optimum(reader, gamma), starts)
    else:
        found = within_limit(rules, mdp, gamma, starts, horizon)
    returns = (mean_over(starts, each) for each in (found.earned, found.optimal, found.regrets))
    expected, optimal, regret = returns
    labels = Labels.of(reader)
    return Grade(expected, optimal, regret, gamma, horizon, limit, mdp, rules, found, labels)


class Labels(NamedTuple):
    """What an env says about itself, beyond its model, that makes a report easier to read."""

    actions: Sequence[str] | None
    shared_observations: bool = False
    levels: int = 0  # of a pool, whose states are those of each level in turn
    level_picture: Callable[..., bytes] | None = None

    @classmethod
    def of(cls, reader: Reader) -> Self:
        """Read them from an env. A wrapper with its own `P` may give actions other meanings."""
        assert reader.layers
        owner, mdp = reader.layers.owner, reader.mdp
        actions = None
        if hasattr(owner, "get_action_meanings"):
            actions = owner.get_action_meanings()
        elif type(owner).__module__.startswith("gymnasium.envs.toy_text"):
            actions = TOY_TEXT_ACTIONS.get(type(owner).__name__)
        if not mdp.level_shape:
            return cls(actions, reader.shares_observations())
        levels = mdp.n_states // math.prod(mdp.level_shape)
        return cls(actions, levels=levels, level_picture=reader.layers.bare.level_picture)


@dataclass(frozen=True)
class Report:
    """The two forms in which a grade shows itself. Both say the same."""

    grade: Grade
    episodes: EpisodeStatistics
    labels: Labels

    def text(self) -> str:
        """A few lines for a terminal."""
        lines = self._summary()
        if not self.labels.levels:
            lines += [
                f"loses {loss} in {place}: {visits}, takes {taken}, best {best}"
                for loss, place, visits, taken, best in self._worst_states(PRINTED)
            ]
        elif levels := self.grade.worst_levels(PRINTED):
            worst = (f"{level} (regret {_number(regret)})" for level, regret in levels)
            lines.append(f"worst levels: {', '.join(worst)}")
        return "\n  ".join(lines + self._notes())

    def html(self) -> str:
        """Tables, and a picture of the world or of the worst levels."""
        headline, *summary = self._summary()
        page = html_table(headline, [[line] for line in summary + self._notes()])
        if self.labels.level_picture:
            return page + self._worst_levels(self.labels.level_picture)
        if worst := list(self._worst_states(TABULATED)):
            header = "loss", "in", "how often", "takes", "best"
            page += html_table("Where it loses most", worst, header)
        if picture := self.grade.mdp.picture:
            page += _image(picture, "The loss in each state", self.grade.layers)
        return page

    def _summary(self) -> list[str]:
        grade, limit = self.grade, self.episodes.limit
        horizon = f", {grade.horizon} steps at most" if grade.horizon else ""
        levels = f", as a mean over {self.labels.levels:,} levels" if self.labels.levels else ""
        return [
            f"Regret {_number(grade.regret)} at gamma {grade.gamma:.15g}{horizon}{levels}",
            f"return {_number(grade.expected_return)}, "
            f"against {_number(grade.optimal_return)} at best",
            f"{f'within {limit} steps' if limit else 'with no time limit'}: {self.episodes.odds}; "
            f"{_number(grade.mean_steps, 1)} steps and {_number(grade.undiscounted_return)} "
            "undiscounted",
        ]

    def _notes(self) -> list[str]:
        notes = [self.grade.note] if self.grade.note else []
        if self.labels.levels:
            notes.append(
                "the optimum is that of an agent which sees the whole level; one that sees only "
                "part of it may be unable to reach a regret of 0"
            )
        if self.labels.shared_observations:
            notes.append(
                "some states share an observation, and the optimum is that of an agent which sees "
                "every state; one that sees only the observation may never reach a regret of 0"
            )
        return [f"Note: {note}" for note in notes]

    def _worst_states(self, count: int) -> Iterator[tuple[str, str, str, str, str]]:
        """The loss, the place, the visits, what the agent does, and what it should do."""
        grade = self.grade
        for state, loss in grade.worst_states(count):
            visits = f"{_number(grade.visits[state], 2)} visits"
            yield (
                _number(loss),
                grade.mdp.place(state),
                "circles for ever" if grade.circling[state] else visits,
                self._taken(state),
                self._action(state, grade.best_actions[state]),
            )

    def _taken(self, state: int) -> str:
        if not (taken := self.grade.policy[state]).ndim:
            return self._action(state, taken)
        likeliest = np.argsort(-taken, kind="stable")[: min(np.count_nonzero(taken), TABULATED)]
        return " / ".join(f"{self._action(state, a)} {taken[a]:.0%}" for a in likeliest)

    def _action(self, state: int, action: int) -> str:
        if self.labels.actions:
            return self.labels.actions[action]
        name = self.grade.mdp.action_name(state, action)
        return f"action {name}" if isinstance(name, int) else str(name)

    def _worst_levels(self, picture: Callable[..., bytes]) -> str:
        """Each picture has the losses of episodes on its own level, so they sum to its regret."""
        grade, levels, images = self.grade, self.labels.levels, ""
        losses = levels * grade.losses.reshape(levels, -1)
        policies = grade.policy.reshape(*losses.shape, *grade.policy.shape[1:])
        for level, regret in grade.worst_levels(PICTURED):
            layers = {"level": level, "losses": losses[level], "policy": policies[level]}
            layers["size"] = LEVEL_PIXELS
            images += _image(picture, f"Level {level}: regret {_number(regret)}", layers)
        return images and f"<p><b>The worst levels</b></p><div>{images}</div>"


def _number(number: float, decimals: int = 4) -> str:
    return f"{number:z.{decimals}{'f' if abs(number) < 1e9 else 'e'}}"


def _image(picture: Callable[..., bytes], title: str, layers: dict[str, Any]) -> str:
    png = b64encode(picture(**layers, title=title)).decode()
    style = "display:inline-block;max-width:100%"
    return f'<img alt="{escape(title)}" style="{style}" src="data:image/png;base64,{png}">'
