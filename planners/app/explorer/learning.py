"""One of the library's learners, stepped a transition at a time, with a record of its episodes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.wrappers import TimeLimit

import planners
from gridworld_env import BellmanGridEnv, World
from gridworld_env.moves import Move
from planners.app.explorer.stages import Stage, Stages
from planners.app.study.decimals import (
    bracketed,
    enough_places,
    exact,
    rounded,
    usual_places,
    written,
)
from planners.app.study.equation import Backup, Draft, Line, place
from planners.array_types import Floats, Ints, Mask
from planners.learners.loop import Kind
from planners.learners.records import Step, Update
from planners.ties import best_actions

MOST_LINES = 3
MOST_REWARDS = 4  # a target with more rewards than this shows only their sum


class WorkedUpdates:
    """The first update of a step in full, and one more line for any other entry that changed.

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
        self._first: list[Line] = []
        self._others: dict[int, Line] = {}  # by state
        if not updates:
            return
        first, *others = updates
        self._write = _writer(first, world.gamma)
        target = self._write(first.target)
        self._first = [
            Line("target", [self._target(first)], [f"({self._source(first)})"], target),
            self._move(f"new {first.table}", first, target)._replace(best=True),
        ]
        for update in others:
            label = "planned" if update.planned else "also"
            self._others.setdefault(update.state, self._move(label, update, self._target(update)))
        if traces is not None:
            self._add_traces(first, table, traces)
        self._usual = Backup(self._title, [*self._first, *self._others.values()][:MOST_LINES])

    def backup(self, state: int) -> Backup:
        """The equation. Its last line is about this cell, if the step changed it as well."""
        if state in self._others:
            return Backup(self._title, [*self._first, self._others[state]])
        return self._usual if self._first else Backup(self._title)

    def _rule(self, update: Update | None, has_traces: bool) -> str:
        name, target = "V" if self._kind.predicts else "Q", self._kind.rule
        if "alpha" not in self._kind.rates:
            return f"{name} = {target}"
        if update and (count := len(update.rewards)) > 1:
            target = f"{count} discounted rewards + gamma^{count} × {name}(where they lead)"
        step = "alpha × trace" if has_traces else "alpha"
        return f"new {name} = {name} + {step} × (target - {name}),  where target = {target}"

    def _target(self, update: Update) -> str:
        gamma, rewards = self._world.gamma, update.rewards
        numbers = [*map(exact, rewards), self._write(update.future)]
        powers = [f"{exact(gamma)}{f'^{k}' if k > 1 else ''}" for k in range(1, len(numbers))]
        terms = [f"{power} × {bracketed(n)}" for power, n in zip(powers, numbers[1:], strict=True)]
        if len(rewards) > MOST_REWARDS:
            return f"{self._write(np.dot(rewards, gamma ** np.arange(len(rewards))))} + {terms[-1]}"
        return " + ".join([numbers[0], *terms])

    def _source(self, update: Update) -> str:
        if update.terminated:
            return "nothing follows a terminal state"
        action = "" if update.next_action is None else self._world.actions[update.next_action].name
        there = place(self._world, update.next_state)
        return self._kind.source.format(next_state=there, next_action=action)

    def _move(self, label: str, update: Update, target: str) -> Line:
        """The line in which an entry moves toward its target."""
        old = self._write(update.old)
        step = f"{exact(update.alpha)}{'' if update.trace == 1 else f' × {exact(update.trace)}'}"
        term = f"{old} + {step} × ({target} - {bracketed(old)})"
        entry = self._entry(update.state, update.action)
        return Line(label, [term], [entry], self._write(update.new))

    def _add_traces(self, first: Update, table: Floats, traces: Floats) -> None:
        """Every entry with a trace moves by a part of the first update's error. Largest first."""
        error = first.target - first.old
        own = (first.state,) if self._kind.predicts else (first.state, first.action)
        entries: list[Any] = [tuple(entry) for entry in np.argwhere(traces).tolist()]
        for entry in sorted(entries, key=lambda entry: -traces[entry]):
            if entry != own and entry[0] not in self._others:
                trace, new = traces[entry], table[entry]
                old = self._write(new - first.alpha * trace * error)
                term = (
                    f"{old} + {exact(first.alpha)} × {trace:.6g} × {bracketed(self._write(error))}"
                )
                where = self._entry(entry[0], entry[-1])
                self._others[entry[0]] = Line("by trace", [term], [where], self._write(new))

    def _entry(self, state: int, action: int) -> str:
        here = place(self._world, state)
        if self._kind.predicts:
            return f"(in {here})"
        return f"({self._world.actions[action].name} in {here})"


def _writer(update: Update, gamma: float) -> Callable[[float], str]:
    """Writes numbers with enough decimals for this update's two sums to come out right by hand."""
    numbers = np.array([[update.future, update.old, update.target, update.new]])

    def wrong_by_hand(places: Ints) -> Mask:
        ((future, old, target, new),) = rounded(numbers, places)
        by_hand = [
            update.target + gamma ** len(update.rewards) * (future - update.future),
            old + update.alpha * update.trace * (target - old),
        ]
        # A step size of 1/2 often gives an exact half, which may be rounded either way.
        gap = np.abs(np.subtract(by_hand, [target, new])).max()
        return np.asarray(gap > 0.50001 * 10.0**-places)

    usual, plain = usual_places(numbers, 4)
    places = enough_places(usual, wrong_by_hand)
    return lambda number: written(np.array([[number]]), places, plain)[0][0]


LEAST_TIME_LIMIT = 1000  # a learner that knows nothing needs many steps to stumble on a goal


class _Filmed(TimeLimit[Any, Any]):
    """Keeps an episode's final move, which the env forgets when the learner resets it."""

    final_move: Move | None = None

    def step(self, action: int) -> Any:
        outcome = _, _, terminated, truncated, _ = super().step(action)
        if terminated or truncated:
            self.final_move = self.get_wrapper_attr("last_move")
        return outcome


class _Yardstick:
    """The policy that a learner of values is given, and that policy's exact values.

    The policy is the optimal one, but with probability `epsilon` it takes a random action.
    """

    def __init__(self, stages: Stages, epsilon: float) -> None:
        moves = stages.world.moves
        self.probs = (1 - epsilon) * np.eye(moves)[stages.solution.policy] + epsilon / moves
        self.values = planners.evaluate(stages.mdp, probs=self.probs)
        visits = planners.occupancy(stages.mdp, probs=self.probs)
        self._weights = np.isinf(visits) * 1.0 if np.isinf(visits).any() else visits

    def error(self, values: Floats) -> float:
        """The root mean square error, with each state weighted by how often it is visited."""
        met = self._weights > 0
        squares = (values[met] - self.values[met]) ** 2
        return float(np.sqrt(np.average(squares, weights=self._weights[met])))


class Learning:
    """A learner at work. Call `follow` before anything else.

    Attributes:
        kind: Its entry in the registry.
        rewards: The undiscounted return of each episode, exploration included.
        errors: After each episode, the exact regret of the greedy policy or, for a learner of a
            given policy's values, the error of those values.
        state: Where the agent is shown.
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
        world, table = stages.world, self._table() if self._task else None
        env = _Filmed(BellmanGridEnv(world), max(world.time_limit, LEAST_TIME_LIMIT))
        yardstick = _Yardstick(stages, epsilon) if self.kind.predicts else None
        given: Any = {"probs": yardstick.probs, "values": table} if yardstick else {"q": table}
        seed = next(self._seeds)
        self._learner = planners.Learner(env, self.kind.name, seed=seed, **given, **options)
        if not self._task:
            self._visits = np.zeros(world.size)
        self._task, self._stages, self._env, self._yardstick = task, stages, env, yardstick
        self._epsilon = epsilon
        self._last: Step | None = None
        self._graded: tuple[bytes, float] | None = None
        self.state, self.ended = self._learner.state, False

    @property
    def move(self) -> Move | None:
        """The move that took the agent to `state`."""
        return self._env.final_move if self.ended else self._env.get_wrapper_attr("last_move")

    def step(self, epsilon: float, alpha: float, action: int | None = None) -> None:
        """Take one step. `action` steers it, in place of the learner's own choice."""
        learner = self._learner
        if self.ended and action is not None:  # first show where the new episode begins
            self.state, self.ended = learner.state, False
            return
        learner.epsilon, learner.alpha = epsilon, alpha
        self._last = step = learner.step(action)
        self.steps += 1
        self._visits[step.state] += 1
        self.state, self.ended = step.next_state, step.terminated or step.truncated
        if self.ended:
            self.errors.append(self._error())
            self.rewards.append(learner.returns[-1])

    def _table(self) -> Floats:
        return self._learner.values if self.kind.predicts else self._learner.q

    def _error(self) -> float:
        if self._yardstick:
            return self._yardstick.error(self._learner.values)
        policy = self._learner.policy
        if not self._graded or self._graded[0] != policy.tobytes():
            self._graded = policy.tobytes(), planners.grade(self._stages.env, policy).regret
        return self._graded[1]

    def stage(self) -> Stage:
        """What the learner knows now, and what its last step changed."""
        world, table, traces = self._stages.world, self._table(), self._learner.traces
        updates = self._last.updates if self._last else []
        worked = WorkedUpdates(world, self.kind, updates, table, traces)

        def explain(states: Sequence[int]) -> list[Draft]:
            comparisons = zip(states, self._comparisons(table, states), strict=True)
            return [Draft(worked.backup(state), words) for state, words in comparisons]

        episode = len(self.rewards) + (not self.ended)
        caption = f"{self.kind.title}, episode {episode:,}, step {self.steps:,} in all."
        if self.kind.predicts:
            caption += (
                f" It evaluates the optimal policy with {100 * self._epsilon:g}% random moves."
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
        step, world = self._last, self._stages.world
        words = [f"{str(self.move).capitalize()}, for a reward of {step.reward:z.4g}."]
        if step.terminated or step.truncated:
            terminal = world.cell(self.state).ending
            words.append(f"Reached the {terminal}." if step.terminated else "Time is up.")
        if planned := sum(update.planned for update in step.updates):
            words.append(f"Then it planned {planned:,} more, in the cells with gold frames.")
        elif len(step.updates) > 1:
            words.append(f"That led to {len(step.updates):,} updates, in the marked cells.")
        elif not step.updates:
            words.append("It keeps this step for a later update.")
        return " ".join(words)

    def _comparisons(self, table: Floats, states: Sequence[int]) -> list[str]:
        """For each cell, a sentence that sets what has been learned beside the exact answer."""
        world, cells = self._stages.world, np.array(states)

        def best(q: Floats) -> list[str]:
            pairs = zip(q.max(axis=1).tolist(), q.argmax(axis=1).tolist(), strict=True)
            return [f"{value:z.4g} ({world.actions[action].name})" for value, action in pairs]

        if self._yardstick:
            pattern = "Cell {}: V so far {:z.4g}; the exact value is {:z.4g}"
            learned, right = table[cells].tolist(), self._yardstick.values[cells].tolist()
        else:
            pattern = "Cell {}: best Q so far {}; at the optimum {}"
            learned, right = best(table[cells]), best(self._stages.solution.q[cells])
        standing = self._stages.standing[cells].tolist()
        return [
            pattern.format(divmod(state, world.shape[1]), *numbers) if stands else ""
            for state, stands, *numbers in zip(states, standing, learned, right, strict=True)
        ]
