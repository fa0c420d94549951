"""What the explorer is showing and doing. A front end changes it through `controls`."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple, Self

import planners
from gridworld_env import World
from gridworld_env.render import board
from gridworld_env.render.layers import Layers
from gridworld_env.render.look import Scale
from gridworld_env.render.marks import Stamps, View
from gridworld_env.render.numerals import with_minus
from planners.app.explorer.editor import Editor, Ticks
from planners.app.explorer.learning import Learning
from planners.app.explorer.stages import Stage, Stages, Walk
from planners.app.study.equation import Table
from planners.array_types import Floats
from planners.checks import InputError
from planners.learners.registry import LEARNERS

VIEWS = {"values": "Values", "q": "Q", "arrows": "Arrows", "visits": "Visits"}


class Shown(NamedTuple):
    """What is on the grid. If there is no answer, `stage` is None and the caption says why."""

    caption: str
    stage: Stage | None = None
    layers: Layers = Layers()
    scale: Scale | None = None

    @classmethod
    def of(cls, stages: Stages, stage: Stage, view: str, steady: bool) -> Self:
        """With `steady`, values and Q get the same colours at every step of an algorithm."""
        if view == "visits" and stage.visits is None:
            stage = stage._replace(visits=_visits(stages, stage))
        numbers = {} if view == "arrows" else {view: getattr(stage, view)}
        layers = Layers.of(stages.world, policy=stage.arrows, **numbers)
        caption = with_minus(stage.caption)
        if steady and view != "visits" and layers.coloured is not None:
            return cls(caption, stage, layers, stages.steady_scale(view, layers))
        return cls(caption, stage, layers, Scale.of([(stages.world, layers)]))


def _visits(stages: Stages, stage: Stage) -> Floats:
    """Those of an agent that follows the arrows, and picks evenly where a cell has several."""
    stages.require_start()
    arrows = stage.arrows
    if arrows.ndim == 1:
        return planners.occupancy(stages.mdp, arrows)
    return planners.occupancy(stages.mdp, probs=arrows / arrows.sum(axis=1, keepdims=True))


PLANNERS = {
    "optimal": "Optimal",
    "plan": "No-slip plan",
    "value": "Value iteration",
    "policy": "Policy iteration",
}
SPEEDS = (1, 10, 100)  # to follow each step, to follow an episode, and to see the trend
BEAT = 0.4  # seconds for one step of an algorithm or of the agent, which the eye can follow
SHORT_WAY = 24  # rows plus columns; on a larger map, the steps come faster in proportion
ROUND_BEATS = 4  # a step of policy iteration lasts this many beats, since it has a caption to read
GLIDE = 0.7  # the part of a beat in which the agent moves
SLICE = 0.012  # the most seconds of work between two frames, so that the explorer keeps responding
SKIPPING_SLICE = 0.1  # the same while episodes are skipped, or drawing would take most of the time


class Session:
    """The state of one explorer.

    Attributes:
        mode: A key of `PLANNERS`, or the name of a learner.
        view: A key of `VIEWS`.
        step: The index of the stage of value or policy iteration that is shown.
        rates: Epsilon and alpha, which all the learners share.
        options: Each learner's own options.
        runs: The learners that have been started.
    """

    def __init__(self, world: World) -> None:
        self.editor, self.stages, self.ticks = Editor(world), Stages(world), Ticks(world)
        self.mode, self.view, self.step = "optimal", "values", 0
        self.selected = int(world.starts[0]) if len(world.starts) else 0
        self.playing, self.watching, self.speed = False, False, 1
        self.rates = {"epsilon": 0.1, "alpha": 0.5}  # Sutton and Barto's, on the cliff
        self.options = {
            name: {key: option.default for key, option in kind.options.items()}
            for name, kind in LEARNERS.items()
        }
        self.runs: dict[str, Learning] = {}
        self.walk: Walk | None = None
        self.message, self.refused = "", False  # about the last thing that the user did
        self._clock, self._since_move = 0.0, 0.0
        self._moment: object = None  # what `_shown` was worked out for
        self._seeds = count()  # the same steps give the same run every time
        self._skipping_to = 0  # the count of episodes at which skipping stops
        self._turn = 0  # counts the changes to what has been learned

    @property
    def world(self) -> World:
        return self.stages.world

    @contextmanager
    def acting(self, slid: str | None = None) -> Iterator[None]:
        """Wraps each action of the user's. An error becomes the message, and edits take effect."""
        self.message, self.refused = "", False
        try:
            yield
        except ValueError as error:
            self._stop()
            self.message, self.refused = f"Cannot do that: {reason(error)}.", True
        if self.editor.world is not self.world:
            self.stages, self.walk = Stages(self.editor.world), None
            self.ticks.restart(self.world, keep=slid)

    def _stop(self) -> None:
        self.playing, self.watching, self._skipping_to = False, False, 0

    # What is shown

    def shown(self) -> Shown:
        """The present stage, in the present view."""
        if self._moment != self._now:
            try:
                steady = self.mode not in ("optimal", "plan")
                self._shown = Shown.of(self.stages, self._stage(), self.view, steady)
            except ValueError as error:
                self._stop()
                self._shown = Shown(f"No answer: {reason(error)}.")
            self._moment = self._now
        return self._shown

    @property
    def _now(self) -> object:
        return self.stages, self.mode, self.view, self.step, self._turn

    def _stage(self) -> Stage:
        if self.learning:
            return self._run().stage()
        if self.mode not in self.stages.replays:
            return self.stages.optimal if self.mode == "optimal" else self.stages.plan
        wanted = self.step
        self.step, stage = self.stages.replays[self.mode].at(wanted)
        self.playing &= self.step == wanted
        return stage

    @property
    def notice(self) -> str:
        """The line below the caption."""
        return self.message or (with_minus(self.agent.news) if self.agent else "")

    def working(self) -> Table:
        """The selected cell's equation, or a learner's last update."""
        stage = self.shown().stage
        return stage.explain(self.selected) if stage else Table("")

    def agent_marks(self, view: View, gliding: bool = False) -> list[Stamps]:
        """The agent, if there is one. With `gliding`, it may be partway through its move."""
        if not self.agent:
            return []
        progress = min(self._since_move / (GLIDE * self.beat), 1) if gliding else 1
        return board.agent(view, self.shown().layers, self.agent.state, self.agent.move, progress)

    # The algorithms

    @property
    def learning(self) -> bool:
        return self.mode in LEARNERS

    def _run(self) -> Learning:
        """Each learner keeps what it has learned, through other modes and other worlds."""
        self.stages.solution  # noqa: B018  with no optimum there is no regret
        self.stages.require_start()
        run = self.runs.get(self.mode) or Learning(LEARNERS[self.mode], self._seeds)
        run.follow(self.stages, self.rates["epsilon"], self.options[self.mode])
        self.runs[self.mode] = run
        return run

    def set_rate(self, name: str, value: float) -> None:
        """Change epsilon or alpha."""
        self.rates[name], self._turn = value, self._turn + 1

    def set_option(self, name: str, value: Any) -> None:
        """Change one of the present learner's own options, unless the learner rejects it."""
        options = self.options[self.mode] | {name: value}
        self._run().follow(self.stages, self.rates["epsilon"], options)
        self.options[self.mode], self._turn = options, self._turn + 1

    def set_mode(self, mode: str) -> None:
        """Choose an algorithm. A new kind of learner also brings the view of what it learns."""
        watching = self.watching and mode not in LEARNERS
        self._stop()
        kind, before = LEARNERS.get(mode), LEARNERS.get(self.mode)
        if kind and not (before and before.predicts == kind.predicts):
            self.view = "values" if kind.predicts else "q"
        self.mode, self.step, self.walk, self.watching = mode, 0, None, watching

    def advance(self, steps: int) -> None:
        """Go forward or back. A learner only goes forward, and an answer starts the sweeps."""
        if self.learning:
            for _ in range(steps):
                self._learn()
        elif self.mode in self.stages.replays:
            self.step = max(self.step + steps, 0)
        else:
            self.set_mode("value")

    def toggle_play(self) -> None:
        """Play or pause. At the last step of an algorithm, playing begins again from the first."""
        if not self.learning and not self.playing:
            self.advance(0)
            if self.stages.replays[self.mode].at(self.step + 1)[0] <= self.step:
                self.step = 0
        self.playing, self._clock = not self.playing, 0.0

    def next_speed(self) -> None:
        self.speed = SPEEDS[(SPEEDS.index(self.speed) + 1) % len(SPEEDS)]

    def skip(self, episodes: int) -> None:
        """Have the learner play this many more episodes, as time passes."""
        self._skipping_to = max(self._skipping_to, len(self._run().rewards)) + episodes

    def forget(self) -> None:
        """Drop all that the present learner has learned."""
        self._stop()
        self.runs.pop(self.mode, None)
        self._turn += 1

    def _learn(self, action: int | None = None) -> None:
        self._run().step(**self.rates, action=action)
        self._turn, self._since_move = self._turn + 1, 0.0

    # The agent

    @property
    def agent(self) -> Walk | Learning | None:
        if self.learning:
            return self._run() if self.shown().stage else None
        return self.walk

    def toggle_watch(self) -> None:
        self.watching = not self.watching

    def dismiss_agent(self) -> None:
        self.walk, self.watching = None, False

    def steer(self, action: int) -> None:
        """Make the agent take an action. A learner learns from it."""
        self.watching = False
        if self.learning:
            self._stop()
            self._learn(action)
        else:
            self.walk = self.walk or Walk(self.stages)
            self._walk(lambda _: action)

    def _walk(self, choose: Callable[[int], int]) -> None:
        if self.walk and not self.walk.ended:
            self.walk.step(choose(self.walk.state))
        else:
            self.walk = Walk(self.stages)
        self._since_move = 0.0

    # Time

    @property
    def beat(self) -> float:
        """The seconds for one step. On a large map there are many more to get through."""
        if self.mode == "policy" and self.playing:
            return BEAT * ROUND_BEATS / self.speed
        return BEAT * min(SHORT_WAY / sum(self.world.shape), 1) / self.speed

    @property
    def skipping(self) -> bool:
        return self.mode in self.runs and len(self.runs[self.mode].rewards) < self._skipping_to

    @property
    def rest(self) -> float | None:
        """The seconds until `pass_time` has something to do, or None if it has nothing."""
        if self.skipping:
            return 0.0
        if self.playing or self.watching:
            return max(self.beat - self._clock, 0.0)
        return self.ticks.rest

    def pass_time(self, seconds: float, idle: bool = True) -> None:
        """Take the steps that are due, as far as one slice of time allows."""
        deadline = time.perf_counter() + (SKIPPING_SLICE if self.skipping else SLICE)
        self._clock, self._since_move = self._clock + seconds, self._since_move + seconds
        while self.skipping or ((self.playing or self.watching) and self._clock >= self.beat):
            self._clock = max(self._clock - self.beat, 0.0)
            with self.acting():
                self._take_step()
            if time.perf_counter() > deadline:
                break
        self._clock = min(self._clock, self.beat)
        if idle:
            self.ticks.work(min(deadline - time.perf_counter(), SLICE))

    def _take_step(self) -> None:
        if self.learning:
            self._learn()
            return
        if self.playing:
            self.advance(1)
        if (stage := self.shown().stage) and self.watching:
            self._walk(stage.action)


def reason(error: ValueError) -> str:
    """An error in the explorer's words.

    A solver may advise a keyword, such as `horizon=`, that the explorer does not have. Those
    errors all come from rewards that go on for too long, so a lower gamma is advised in its place.
    """
    if isinstance(error, InputError) and error.keywords:
        return f"{error.reason.partition(';')[0]}; try a lower gamma"
    return str(error)
