"""One of the library's learners, stepped a transition at a time, with each update worked out."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium.wrappers import TimeLimit

import planners
from gridworld_env import BellmanGridEnv, World
from gridworld_env.moves import Move
from planners.app.explorer.stages import Stage, Stages
from planners.app.study.equation import Decimals, Table, bracketed, exact, place
from planners.app.study.yardstick import LEAST_TIME_LIMIT, Yardstick
from planners.array_types import Floats
from planners.learners.double_q_learning import DoubleQLearning
from planners.learners.learn_model import LearnModel
from planners.learners.loop import Kind
from planners.learners.records import Step, Update
from planners.ties import best_actions

MOST_REWARDS = 4  # a target with more rewards than this shows only their sum
MOST_CHANGES = 5  # after the first; of more, only the last change to each entry is shown


class _Filmed(TimeLimit[Any, Any]):
    """Keeps the last move, which the env forgets when the learner resets it."""

    move: Move | None = None

    def step(self, action: int) -> Any:
        outcome = super().step(action)
        self.move = self.get_wrapper_attr("last_move")
        return outcome


class Learning:
    """A learner at work. Call `follow` before anything else.

    Attributes:
        kind: Its entry in the registry.
        rewards: The undiscounted return of each episode, exploration included.
        errors: Its error after each episode, by `Yardstick`.
        state: Where the agent is shown.
        move: The move that took it there.
        ended: Whether its last step ended an episode.
    """

    def __init__(self, kind: Kind, seeds: Iterator[int]) -> None:
        self.kind, self._seeds = kind, seeds
        self.rewards: list[float] = []
        self.errors: list[float] = []
        self.steps = 0
        self._task: object = None

    def follow(self, stages: Stages, epsilon: float, options: Mapping[str, Any]) -> None:
        """If the task or an option has changed, begin a new episode with the table learned so far.

        Raises:
            ValueError: If the options do not suit the learner. Then nothing has changed.
        """
        task = stages, dict(options), epsilon if self.kind.predicts else None
        if task == self._task:
            return
        limit, moves = max(stages.world.time_limit, LEAST_TIME_LIMIT), stages.world.moves
        # A learner of values is given the optimal policy, with some random actions.
        probs = (1 - epsilon) * np.eye(moves)[stages.solution.policy] + epsilon / moves
        measure = Yardstick(stages.env, limit, probs if self.kind.predicts else None)
        env = _Filmed(BellmanGridEnv(stages.world), limit)
        given: dict[str, Any] = {**measure.given, **options}
        if self._task:
            given["values" if self.kind.predicts else "q"] = self._table()
        self._learner = planners.Learner(env, self.kind.name, seed=next(self._seeds), **given)
        if not self._task:
            self._visits = np.zeros(stages.world.size)
        self._task, self._stages, self._env, self._yardstick = task, stages, env, measure
        self._epsilon, self._trace = epsilon, options.get("trace")
        self._last: Step | None = None
        self._show_start()

    def _show_start(self) -> None:
        self.state, self.ended = self._learner.state, False
        self.move: Move | None = None

    def step(self, epsilon: float, alpha: float, action: int | None = None) -> None:
        """Take one step. `action` steers it, in place of the learner's own choice."""
        learner = self._learner
        if self.ended and action is not None:
            self._show_start()
            return
        learner.epsilon, learner.alpha = epsilon, alpha
        self._last = step = learner.step(action)
        self.steps += 1
        self._visits[step.state] += 1
        self.state, self.move = step.next_state, self._env.move
        self.ended = step.terminated or step.truncated
        if self.ended:
            learned = learner.values if self.kind.predicts else learner.policy
            self.errors.append(self._yardstick.error(learned))
            self.rewards.append(learner.returns[-1])

    def _table(self) -> Floats:
        return self._learner.values if self.kind.predicts else self._learner.q

    def stage(self) -> Stage:
        """What the learner knows now, and what its last step changed."""
        world, table, traces = self._stages.world, self._table(), self._learner.traces
        updates = self._last.updates if self._last else []
        worked = WorkedStep(world, self.kind, updates, table, traces)

        def explain(state: int) -> Table:
            return worked.table(state)._replace(verdict=self._comparison(table, state))

        name = titled(self.kind, self._trace)
        episode = len(self.rewards) + (not self.ended)
        caption = f"{name}, episode {episode:,}, step {self.steps:,} in all."
        if self.kind is DoubleQLearning:
            caption += " The grid shows the mean of its two tables."
        if self.kind.predicts:
            caption += (
                f" It evaluates the optimal policy with {self._epsilon * 100:g}% random moves."
            )
            policy = self._stages.solution.policy
            stage = Stage(caption, table, None, policy, policy, explain)
        else:
            ties = best_actions(table)
            arrows = ties & ~ties.all(axis=1, keepdims=True)
            stage = Stage(caption, table.max(axis=1), table, ties, arrows, explain)
        return stage._replace(
            number=self.steps,
            marked=sorted({update.state for update in updates if not update.planned}),
            planned=sorted({update.state for update in updates if update.planned}),
            traces=None if traces is None else traces.reshape(world.size, -1).max(axis=1),
            visits=self._visits.copy(),
        )

    @property
    def news(self) -> str:
        """What the last step did, in words."""
        if not (self._last and self.move):
            return "Step or play to let it act."
        step, algorithm = self._last, self._learner.algorithm
        words = [f"{str(self.move).capitalize()}, for a reward of {step.reward:z.4g}."]
        if self.ended:
            terminal = self._stages.world.cell(self.state).ending
            words.append(f"Reached the {terminal}." if step.terminated else "Time is up.")
        if planned := sum(update.planned for update in step.updates):
            words.append(f"Then it planned {planned:,} more, in the cells with gold frames.")
        elif len(step.updates) > 1:
            words.append(f"That led to {len(step.updates):,} updates, in the marked cells.")
        elif isinstance(algorithm, LearnModel) and not algorithm.recent:
            words.append("It counted this step, and solved its model again.")
        elif not step.updates:
            words.append("It keeps this step for a later update.")
        return " ".join(words)

    def _comparison(self, table: Floats, state: int) -> str:
        """A sentence that sets what has been learned about a cell beside the exact answer."""
        answer = self._yardstick.values if self.kind.predicts else self._stages.solution.q
        world, learned, right = self._stages.world, table[state], answer[state]
        cell = f"Cell {divmod(state, world.shape[1])}"
        if not self._stages.standing[state]:
            return ""
        if self.kind.predicts:
            return f"{cell}: V so far {learned:z.4g}; the exact value is {right:z.4g}"
        best = [f"{q.max():z.4g} ({world.actions[q.argmax()].name})" for q in (learned, right)]
        return f"{cell}: best Q so far {best[0]}; at the optimum {best[1]}"


def titled(kind: Kind, trace: float | None) -> str:
    """A learner's name, with its lambda if it has traces."""
    return f"{kind.title}(λ = {trace:g})" if trace else kind.title


class Change(NamedTuple):
    """One entry's move: new = old + alpha × trace × (target - base)."""

    cause: str
    state: int
    action: int
    old: float
    alpha: float
    trace: float
    target: float
    base: float  # the old number of the entry that was visited


class WorkedStep:
    """The updates of a learner's step, as sums that come out right by hand.

    Args:
        world: The grid.
        kind: The learner's entry in the registry.
        updates: Those of its last step.
        table: Its V or Q after that step.
        traces: Its eligibility traces, with the shape of `table`, or None.
    """

    def __init__(
        self, world: World, kind: Kind, updates: list[Update], table: Floats, traces: Floats | None
    ) -> None:
        self._world, self._kind = world, kind
        self._title = self._rule(updates[0] if updates else None, traces is not None)
        self._first: list[list[str]] = []
        self._others = [_change("planned" if u.planned else "also", u) for u in updates[1:]]
        if not updates:
            return
        self._visited, first = updates[0].state, updates[0]
        self._total = Decimals.usual([first.future, first.old, first.target, first.new])
        own = _change(f"new {first.table}", first)
        row, decimals = self._moved(own)
        self._first = [self._target(first, decimals), row]
        if kind is DoubleQLearning:
            mean = table[first.state, first.action]
            numbers = first.new, 2 * mean - first.new
            cells, _ = _worked("({} + {}) / 2", lambda a, b: (a + b) / 2, numbers, self._total)
            self._first.append([f"mean of Q1 and Q2{self._entry(own)}", *cells])
        for entry in [] if traces is None else map(tuple, np.argwhere(traces).tolist()):
            if traces is not None and entry != (own.state, own.action)[: len(entry)]:
                old = table[entry] - own.alpha * traces[entry] * (own.target - own.base)
                where = {"state": entry[0], "action": entry[-1], "trace": traces[entry]}
                self._others.append(own._replace(cause="by trace", old=old, **where))

    def table(self, state: int) -> Table:
        """The first update in full, and each later change to its cell or to this one."""
        if not self._first:
            return Table(self._title)
        changes = [each for each in self._others if each.state in (state, self._visited)]
        if len(changes) > MOST_CHANGES:
            lasts = {(each.state, each.action): each for each in changes}
            changes = [each._replace(cause=f"last {each.cause}") for each in lasts.values()]
        return Table(self._title, (), [*self._first, *(self._moved(c)[0] for c in changes)], [1])

    def _rule(self, update: Update | None, has_traces: bool) -> str:
        name, target = "V" if self._kind.predicts else "Q", self._kind.rule
        if "alpha" not in self._kind.rates:
            return f"{name} = {target}"
        if update and (count := len(update.rewards)) > 1:
            target = f"{count} discounted rewards + gamma^{count} × {name}(where they lead)"
        step = "alpha × trace" if has_traces else "alpha"
        return f"new {name} = {name} + {step} × (target - {name}),  where target = {target}"

    def _target(self, update: Update, total: Decimals) -> list[str]:
        world, count = self._world, len(update.rewards)
        powers = [f"{exact(world.gamma)}^{k}".removesuffix("^1") for k in range(1, count + 1)]
        earned = sum(world.gamma**k * reward for k, reward in enumerate(update.rewards))
        numbers = [update.future, earned]
        if count > MOST_REWARDS:
            pattern = f"{{1}} + {powers[-1]} × {{0}}"
        else:
            later = [*(bracketed(exact(reward)) for reward in update.rewards[1:]), "{0}"]
            pattern = " + ".join([exact(update.rewards[0]), *map("{} × {}".format, powers, later)])
            numbers.pop()

        def target(future: float, earned: float = earned) -> float:
            return float(earned + world.gamma**count * future)

        action = "" if update.next_action is None else world.actions[update.next_action].name
        there = place(world, update.next_state)
        source = f"with {self._kind.source.format(next_state=there, next_action=action)}"
        name = f"target, {'at a terminal state' if update.terminated else source}"
        return [name, *_worked(pattern, target, numbers, total)[0]]

    def _moved(self, change: Change) -> tuple[list[str], Decimals]:
        """The row of a change, and the decimals of the numbers in its sum."""
        step = exact(change.alpha) + (" × {1}" if change.trace != 1 else "")
        numbers = change.old, change.trace, change.target, change.base
        new = partial(_new, change.alpha)
        cells, decimals = _worked(f"{{0}} + {step} × ({{2}} - {{3}})", new, numbers, self._total)
        return [change.cause + self._entry(change), *cells], decimals

    def _entry(self, change: Change) -> str:
        action = "" if self._kind.predicts else f", {self._world.actions[change.action].name}"
        return f"{action} in {place(self._world, change.state)}"


def _change(cause: str, update: Update) -> Change:
    numbers = update.old, update.alpha, update.trace, update.target, update.old
    return Change(cause, update.state, update.action, *numbers)


def _new(alpha: float, old: float, trace: float, target: float, base: float) -> float:
    return old + alpha * trace * (target - base)


def _worked(
    pattern: str, formula: Callable[..., float], numbers: Any, total: Decimals
) -> tuple[list[str], Decimals]:
    """A sum and its total. Its numbers get the fewest decimals with which it is right by hand."""
    result, hair = formula(*numbers), 10.0 ** -(total.places + 6)
    # A total that ends in exactly a half gets one more decimal, so nobody has to round it.
    total = total.raised(lambda each: each.round(result - hair) == each.round(result + hair))
    result = total.round(result)
    write = total.raised(lambda each: total.round(formula(*map(each.round, numbers))) == result)
    terms = pattern.format(*(bracketed(write(number)) for number in numbers))
    # A negative number needs no brackets where it comes first.
    return [re.sub(r"(^|(?<=\())\((-[^()]+)\)", r"\2", terms), f"= {total(result)}"], write
