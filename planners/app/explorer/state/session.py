"""The explorer's state, and everything that can be done to it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import planners
from gridworld_env import World, save_world
from gridworld_env.moves import Move
from gridworld_env.render.layers import Layers
from planners.app.explorer.state.stages import Stage, Stages
from planners.app.explorer.state.ticks import Ticks
from planners.app.study import parameters

MODES = {
    "optimal": "Optimal",
    "plan": "No-slip plan",
    "value": "Value iteration",
    "policy": "Policy iteration",
}
VIEWS = {"values": "Values", "q": "Q", "arrows": "Arrows", "visits": "Visits"}
TOOLS = {"": "Inspect", ".": "Floor", "#": "Wall", "G": "Goal", "P": "Pit", "S": "Start"}
BEAT = 0.4  # seconds for a step of an algorithm or of the agent
MOST_UNDONE_BYTES = 500_000_000


class Session:
    def __init__(self, world: World) -> None:
        self.original = self.saved = world
        self.mode, self.view, self.tool = "optimal", "values", ""
        self.step, self.playing = 0, False
        self.selected = int(world.starts[0])
        self.undone: list[World] = []
        self.history: list[World] = []
        self.watching, self.clock = False, 0.0
        self.glide = 1.0  # how far the agent is through its move
        self.ticks = Ticks()
        self._adopt(world)

    def _adopt(self, world: World, slid: str | None = None) -> None:
        self.world, self.notice = world, ""
        self._stages: Stages | None = None
        self._shown: tuple[Any, ...] | None = None
        self.ticks.restart(world, keep=slid)
        self.dismiss_agent(keep_watching=True)

    @property
    def stages(self) -> Stages:
        self._stages = self._stages or Stages(self.world)
        return self._stages

    def shown(self) -> tuple[Stage | None, Layers, str]:
        """The stage, its layers and its caption; with no answer, the reason in its place."""
        if self._shown is None or self._shown[0] != (self.mode, self.step, self.view):
            try:
                stage = self._stage()
                result: Any = stage, self._layers(stage), stage.caption
            except ValueError as error:
                self.playing = self.watching = False
                result = None, Layers(), f"No answer: {error}".replace(", or horizon=", "")
            self._shown = (self.mode, self.step, self.view), result
        return self._shown[1]  # type: ignore[no-any-return]

    def _stage(self) -> Stage:
        if self.mode not in self.stages.replays:
            return self.stages.optimal if self.mode == "optimal" else self.stages.plan
        wanted = self.step
        self.step, stage = self.stages.replays[self.mode].at(wanted)
        self.playing &= self.step == wanted
        return stage

    def _layers(self, stage: Stage) -> Layers:
        layer: dict[str, Any] = {}
        if self.view == "visits":
            layer["visits"] = planners.occupancy(self.stages.mdp, stage.policy)
        elif self.view != "arrows":
            layer[self.view] = getattr(stage, self.view)
        return Layers.of(self.world, policy=stage.arrows, **layer)

    # The algorithms

    def set_mode(self, mode: str) -> None:
        self.mode, self.step, self.playing = mode, 0, False

    def advance(self, steps: int) -> None:
        if self.mode not in self.stages.replays:
            self.set_mode("value")
        else:
            self.step = max(self.step + steps, 0)

    def toggle_play(self) -> None:
        playing = not self.playing
        self.advance(0)
        self.playing, self.clock = playing, 0.0

    def pass_time(self, seconds: float) -> None:
        # On a large map there are many more steps to get through.
        beat = BEAT * min(24 / sum(self.world.shape), 1)
        self.glide = min(self.glide + seconds / beat / 0.7, 1)
        self.clock += seconds
        if self.clock >= beat:
            self.clock = 0.0
            if self.playing:
                self.advance(1)
            if self.watching and (stage := self.shown()[0]):
                self.steer(None if self.agent is None else int(stage.policy[self.agent]))

    # The world

    def slide(self, name: str, value: float) -> None:
        self._adopt(parameters.with_value(self.world, name, value, self.original), slid=name)

    def paint(self, state: int, same_stroke: bool = False) -> bool:
        """Apply the tool to a cell. Returns whether that changed the world."""
        self.selected = state
        if not self.tool or (self.world.cell(state).symbol == self.tool != "S"):
            return False
        try:
            painted = self._painted(state)
        except ValueError as error:
            last_start = self.world.starts.tolist() == [state]
            self.notice = "That is the start; move it first." if last_start else str(error)
            return False
        if painted == self.world:
            return False
        if not same_stroke:
            self.history = [*self.history[-MOST_UNDONE_BYTES // self.world.size :], self.world]
        self.undone.clear()
        self._adopt(painted)
        return True

    def _painted(self, state: int) -> World:
        world = self.world
        if self.tool != "S":
            return world.with_cell(state, world.meaning(self.tool))
        world = replace(world.with_cell(state, world.meaning("S")), start=None)
        for other in world.starts[world.starts != state].tolist():  # the start moves
            world = world.with_cell(other, world.meaning("."))
        return world

    def undo(self) -> None:
        self._travel(self.history, self.undone)

    def redo(self) -> None:
        self._travel(self.undone, self.history)

    def _travel(self, source: list[World], trail: list[World]) -> None:
        if source:
            trail.append(self.world)
            self._adopt(self._with_sliders(source.pop()))

    def _with_sliders(self, world: World) -> World:
        return replace(world, **{name: getattr(self.world, name) for name in parameters.NAMES})

    @property
    def unsaved(self) -> bool:
        """Whether cells were painted. Moving a slider is only looking."""
        return self._with_sliders(self.saved) != self.world

    def save(self, path: Path) -> None:
        """What was said of the original, and its credit, may not be true of a changed world."""
        world = self.world
        if world != self.original:
            world = replace(world, name=path.stem, description="", source="")
        save_world(world, path)
        self.saved, self.notice = self.world, f"Saved as {path}."

    # The agent

    def dismiss_agent(self, keep_watching: bool = False) -> None:
        self.agent: int | None = None
        self.move: Move | None = None
        self.glide, self.cost, self.ended = 1.0, 0.0, False
        self.watching &= keep_watching

    def steer(self, action: int | None) -> None:
        """Take a step, and say what it cost against the best one. None only places the agent."""
        env = self.stages.env
        if self.agent is None or self.ended:
            again = self.ended
            self.dismiss_agent(keep_watching=True)
            self.agent, self.notice = env.reset()[0], "The agent is at the start."
            if again or action is None:
                return
        assert action is not None and self.agent is not None
        try:
            q = self.stages.optimal.q[self.agent]
            cost = 0.0 if q[action] == q.max() else float(q.max() - q[action])
            best = self.world.actions[q.argmax()].name
            verdict = f"That cost {cost:.3g} against {best}" if cost > 2e-6 else "A best move"
            self.cost += cost * (cost > 2e-6)
            verdict += f"; mistakes so far cost {self.cost:.3g}."
        except ValueError:
            verdict = ""
        self.agent, _, self.ended, _, _ = env.step(action)
        self.move, self.glide = env.last_move, 0.0
        ending = f" Reached the {self.world.cell(env.s or 0).ending}." * self.ended
        self.notice = f"{str(self.move).capitalize()}. {verdict}{ending}"
