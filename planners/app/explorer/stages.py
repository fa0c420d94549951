"""What can be worked out for one world: its optimum, and each step of value or policy iteration."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

import planners
from gridworld_env import BellmanGridEnv, World
from gridworld_env.moves import Move
from gridworld_env.render import board
from gridworld_env.render.layers import Layers
from gridworld_env.render.look import Scale
from gridworld_env.render.marks import Mark, View
from gridworld_env.render.palette import ALERT
from planners.app.study.answers import shown_arrows
from planners.app.study.equation import Equation, Table
from planners.array_types import Floats, Ints, Mask
from planners.engine.evaluation import start_value
from planners.grading.statistics import episode_statistics
from planners.ties import best_actions

PLANNED = (240, 170, 0)  # gold
TRACE_WEIGHTS = 6  # how many thicknesses of outline there are, from a faint trace to a trace of 1
KEPT_BYTES = 300_000_000  # of past steps; to go back further, they are worked out again
CONVERGED = 1e-6  # no printed number shows a smaller change

Explain = Callable[[int], Table]  # gives a cell's equation


class Stage(NamedTuple):
    """What the explorer shows at one moment.

    Attributes:
        caption: What this moment is, in a sentence or two.
        values: Shape (states,), or None if they are not known yet.
        q: Shape (states, actions), or None if it is not known.
        policy: What an agent that is watched does: actions, or a mask of equally likely ones.
        arrows: The actions to draw, in the same forms.
        explain: The equations.
        number: The sweep, the round or the step that this is.
        marked: The cells that change.
        planned: The cells that a learner updated by planning.
        traces: Each cell's largest eligibility trace, if there are traces.
        visits: As a learner counted them. If None, they are worked out from `arrows`.
    """

    caption: str
    values: Floats | None
    q: Floats | None
    policy: Ints | Mask
    arrows: Ints | Mask
    explain: Explain
    number: int = 0
    marked: Sequence[int] = ()
    planned: Sequence[int] = ()
    traces: Floats | None = None
    visits: Floats | None = None

    def action(self, state: int) -> int:
        """What the policy does in a state. Among tied actions it picks one at random."""
        rule = self.policy[state]
        return int(np.random.default_rng().choice(np.flatnonzero(rule)) if rule.ndim else rule)

    def outlines(self, view: View) -> Iterator[Mark]:
        """Frames around the cells to point out. A larger trace gets a thicker frame."""
        if self.traces is not None:
            levels = np.minimum(self.traces * TRACE_WEIGHTS, TRACE_WEIGHTS).round()
            for level in np.unique(levels[levels > 0]).tolist():
                yield board.outline(view, np.flatnonzero(levels == level), ALERT, level / 3)
        yield board.outline(view, self.planned, PLANNED, inset=1)
        yield board.outline(view, self.marked, ALERT)


Steps = Iterator[Callable[[], Stage]]  # a stage is made only if it is shown


class Replay:
    """Lets the steps of an algorithm be visited in any order."""

    def __init__(self, start: Callable[[], Steps], most_kept: int) -> None:
        self._start, self._most_kept = start, most_kept
        self._kept: dict[int, Callable[[], Stage]] = {}

    def at(self, wanted: int) -> tuple[int, Stage]:
        """That step and its index, or the last step if there are fewer."""
        if wanted < next(iter(self._kept), np.inf):
            self._steps, self._kept = enumerate(self._start()), {}
        while wanted not in self._kept and (step := next(self._steps, None)):
            self._kept[step[0]] = step[1]
            if len(self._kept) > self._most_kept:
                del self._kept[next(iter(self._kept))]
        index = min(wanted, next(reversed(self._kept)))
        return index, self._kept[index]()


class Stages:
    """Each result is worked out when first asked for, and raises `ValueError` if there is none."""

    def __init__(self, world: World) -> None:
        self.world = world
        most_kept = max(KEPT_BYTES // (16 * world.moves * world.size), 2)
        self.replays = {
            "value": Replay(self._sweeps, most_kept),
            "policy": Replay(self._rounds, most_kept),
        }
        self._scales: dict[str, Scale | None] = {}

    @cached_property
    def env(self) -> BellmanGridEnv:
        return BellmanGridEnv(self.world)

    @cached_property
    def mdp(self) -> planners.MDP:
        return planners.as_mdp(self.env)

    @cached_property
    def solution(self) -> planners.Solution:
        return planners.solve(self.mdp)

    @cached_property
    def standing(self) -> Mask:
        """Whether an agent ever stands on each cell."""
        return self.world.per_state(self.world.holds)

    def require_start(self) -> None:
        """Raise `ValueError` unless an episode can begin in this world."""
        if not len(self.world.starts):
            raise ValueError("the map has no start; paint one with the Start brush")

    @cached_property
    def optimal(self) -> Stage:
        """The optimal values and policy."""
        found = self.solution
        caption = f"Optimal.{self._worth(found.values)}"
        explain = self._explaining(found.values, error=found.error_bounds)
        return Stage(caption, found.values, found.q, found.policy, shown_arrows(found), explain)

    @cached_property
    def plan(self) -> Stage:
        """The policy that would be best with no slips, in the world that has them."""
        policy = planners.solve(BellmanGridEnv(self.world.without_slip())).policy
        values = planners.evaluate(self.mdp, policy)
        caption = "The plan that would be best with no slips, and what it is worth with them."
        if len(self.world.starts):
            caption = (
                f"No-slip plan: {self._record(policy, values)}. "
                f"Optimal policy: {self._record(self.solution.policy, self.solution.values)}."
            )
        q, explain = planners.backup(self.mdp, values), self._explaining(values, taken=policy)
        return Stage(caption, values, q, policy, policy, explain)

    def steady_scale(self, view: str, layers: Layers) -> Scale | None:
        """A scale from zero to the optimum, so that colours keep their meaning from step to step.

        It is widened only for `layers` whose numbers lie outside it. `view` is "values" or "q".
        """
        world, ends = self.world, []
        with suppress(ValueError):  # sweeps can be watched even where there is no optimum
            best = getattr(self.solution, view)
            ends = [(world, Layers(**{view: end})) for end in (np.zeros_like(best), best)]
        if view not in self._scales:
            self._scales[view] = Scale.of(ends)
        scale, numbers = self._scales[view], getattr(layers, view)[self.standing]
        if scale and scale.covers(numbers):
            return scale
        return Scale.of([*ends, (world, layers)])

    def _explaining(
        self, basis: Floats, swept: bool = False, **per_state: Ints | Floats
    ) -> Explain:
        """The equations that use the values `basis`. Each keyword has a row for each state."""

        def explain(state: int) -> Table:
            own = {name: table[state] for name, table in per_state.items()}
            return Equation(self.world, self.mdp, state, basis, swept, **own).as_table()

        return explain

    def _worth(self, values: Floats) -> str:
        if not len(self.world.starts):
            return ""
        return f" The start is worth {start_value(self.mdp, values):z.4f}."

    def _record(self, policy: Ints, values: Floats) -> str:
        pit = episode_statistics(self.mdp, policy).p_pit
        return f"worth {start_value(self.mdp, values):z.3f}, pit {pit:z.1%}"

    def _sweeps(self) -> Steps:
        zeros, tied = np.zeros(self.world.size), np.ones(self.mdp.shape, bool)
        caption = "Value iteration, sweep 0: every value starts at zero, so all the actions tie."
        remark = Table("Step forward to see each cell's first backup.")
        yield partial(Stage, caption, zeros, np.zeros(tied.shape), tied, tied, lambda _: remark)
        pairs = pairwise(chain([zeros], planners.value_sweeps(self.mdp)))
        for number, (before, values) in enumerate(pairs, 1):
            change = float(np.abs(values - before).max())
            yield partial(self._sweep, number, before, values, change)
            if change <= CONVERGED:
                return

    def _sweep(self, number: int, before: Floats, values: Floats, change: float) -> Stage:
        caption = f"Value iteration, sweep {number}: the largest change was {change:.3g}."
        caption += " It has converged." if change <= CONVERGED else ""
        q = planners.backup(self.mdp, before)
        ties = best_actions(q)
        return Stage(caption, values, q, ties, ties, self._explaining(before, True), number)

    def _rounds(self) -> Steps:
        """The first policy, and then an evaluation and an improvement in turn."""
        rounds = planners.policy_rounds(self.mdp)
        first = next(rounds)
        rule = f"always {self.world.actions[0].name}"
        if first.policy[self.standing].any():
            rule += ", except where that would never end"
        caption = f"Policy iteration starts from the first action: {rule}."
        remark = Table("Step forward to work out what this policy earns.")
        yield partial(Stage, caption, None, None, first.policy, first.policy, lambda _: remark)
        for number, (this, following) in enumerate(pairwise(chain([first], rounds, [None])), 1):
            assert this
            better = following.policy if following else this.policy
            marked = np.flatnonzero(self.standing & (this.policy != better)).tolist()
            yield partial(self._evaluation, number, this, marked, following is None)
            if following:
                yield partial(self._improvement, number, this, marked, better)

    def _evaluation(
        self, number: int, this: planners.Round, marked: list[int], is_last: bool
    ) -> Stage:
        policy, values, q = this
        outlook = f"The action will change in {_cells(marked)}."
        if is_last:
            # Where waiting costs nothing, it can tie with an action whose loss it would avoid.
            best = self.solution.values
            slack = 2 * self.solution.error_bounds + CONVERGED * (1 + np.abs(best))
            optimal = (values >= best - slack).all()
            verdict = "so it is optimal" if optimal else "yet waiting for ever would earn more"
            outlook = f"No action can be improved, {verdict}."
        caption = f"Round {number}, evaluation: this policy's own values.{self._worth(values)}"
        explain = self._explaining(values, taken=policy)
        return Stage(f"{caption} {outlook}", values, q, policy, policy, explain, number, marked)

    def _improvement(
        self, number: int, this: planners.Round, marked: list[int], better: Ints
    ) -> Stage:
        caption = (
            f"Round {number}, improvement: the action with the best Q is now taken in "
            f"{_cells(marked)}. The values are still those of the old policy."
        )
        explain = self._explaining(this.values, taken=this.policy, improved=better)
        return Stage(caption, this.values, this.q, better, better, explain, number, marked)


def _cells(marked: list[int]) -> str:
    return f"{len(marked):,} marked cell{'' if len(marked) == 1 else 's'}"


class Walk:
    """One episode, and how much its moves have lost against the best ones."""

    def __init__(self, stages: Stages) -> None:
        stages.require_start()
        self._stages, self._cost = stages, 0.0
        self.state: int = stages.env.reset()[0]
        self.move: Move | None = None
        self.ended, self.news = False, "The agent is at the start."

    def step(self, action: int) -> None:
        """Take an action, and put what happened into `news`."""
        env, verdict = self._stages.env, ""
        with suppress(ValueError):  # one can walk in a world that has no optimum
            verdict = self._judged(action)
        self.state, _, self.ended, _, _ = env.step(action)
        self.move = env.last_move
        arrival = f" Reached the {env.world.cell(self.state).ending}." if self.ended else ""
        self.news = f"{str(self.move).capitalize()}.{verdict}{arrival}"

    def _judged(self, action: int) -> str:
        solution, verdict = self._stages.solution, "A best move"
        if not solution.optimal_actions[self.state, action]:
            q = solution.q[self.state]
            cost, best = q.max() - q[action], self._stages.world.actions[q.argmax()]
            self._cost += cost
            verdict = f"That cost {cost:.3g} against {best.name}"
        return f" {verdict}; mistakes so far cost {self._cost:.3g}."
