"""The explorer, fed the events that a mouse and a keyboard would send."""

from pathlib import Path

import pygame
import pytest
from pygame.event import Event

from gridworld_env import load_world
from gridworld_env.render import palette
from planners.app.explorer.state import stages
from planners.app.explorer.state.session import MODES, VIEWS
from planners.app.explorer.window.controller import Explorer
from planners.app.explorer.window.panel import _track


class Driver:
    def __init__(self, world, size=(1240, 800), **settings):
        self.app = Explorer(load_world(world, **settings), size)
        self.session = self.app.session
        self.send()

    def send(self, *events, seconds=0.01):
        self.app.frame([*events, Event(pygame.USEREVENT)], seconds)
        self.app.frame([*pygame.event.get(), Event(pygame.USEREVENT)], 0)

    def press(self, *names, mod=0):
        for name in names:
            self.send(Event(pygame.KEYDOWN, key=pygame.key.key_code(name), mod=mod, unicode=""))

    def click(self, point, *dragged_to):
        self.send(Event(pygame.MOUSEBUTTONDOWN, button=1, pos=point))
        for to in dragged_to:
            way = to[0] - point[0], to[1] - point[1]
            self.send(Event(pygame.MOUSEMOTION, pos=to, rel=way, buttons=(1, 0, 0)))
        self.send(Event(pygame.MOUSEBUTTONUP, button=1, pos=point))

    def cell(self, state):
        return tuple(map(int, self.app.canvas.view.centre(state)))

    def answer(self, label):
        self.click(next(b for b in self.app.question.actions if b.text == label).rect.center)

    @property
    def caption(self):
        return self.session.shown()[2]

    @property
    def values(self):
        return self.session.shown()[0].values

    @property
    def map(self):
        return "".join(self.session.world.cell(s).symbol for s in range(self.session.world.size))


@pytest.fixture(autouse=True)
def closed_afterwards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pygame.display.quit()


@pytest.mark.parametrize("kept", [stages.KEPT_BYTES, 0])
def test_value_iteration_forward_and_back(kept, monkeypatch):
    monkeypatch.setattr(stages, "KEPT_BYTES", kept)
    user = Driver("lesson")
    user.press("v", ".", ".", ".")
    assert user.values[4] == pytest.approx(0.4284)
    user.press(".", ".", ",", ",", ",")
    assert (user.values[1], user.values[4]) == pytest.approx((0.72, 0))


@pytest.mark.parametrize(("key", "ending"), [("v", "settled"), ("i", "optimal")])
def test_playing_runs_to_the_optimum(key, ending):
    user = Driver("classic")
    user.press(key, "space")
    while user.session.playing:
        user.send(seconds=1)
    assert ending in user.caption
    assert user.values[8] == pytest.approx(0.745308, abs=1e-5)


@pytest.mark.parametrize(("world", "size"), [("windy", (900, 600)), ("scatter:100", (1240, 800))])
def test_every_view_of_every_mode_differs(world, size):
    user, frames = Driver(world, size, slip=0.2), set()
    for mode in "onvi":
        user.press(mode, *"." * (mode in "vi"))
        for view in "1234":
            user.press(view)
            assert user.session.shown()[0], user.caption
            frames.add(pygame.image.tobytes(user.app.window.surface, "RGB"))
    assert len(frames) == len(MODES) * len(VIEWS)


def test_the_grid_is_painted_with_each_cell_in_its_colour():
    user = Driver("classic")
    size = user.app.canvas.view.cell

    def colour(state):
        x, y = user.cell(state)
        return tuple(user.app.window.surface.get_at((x + size * 2 // 5, y)))[:3]

    assert [colour(state) for state in (5, 3, 7)] == [palette.WALL, palette.GOAL, palette.PIT]
    best, worst = palette.VALUE_RAMP[[255, 0]].tolist()
    assert (list(colour(2)), list(colour(11))) == (best, worst)


def test_a_click_shows_that_cells_equation():
    user = Driver("classic")
    strip = pygame.Rect(300, 640, 900, 150)
    before = pygame.image.tobytes(user.app.window.surface.subsurface(strip), "RGB")
    user.click(user.cell(6))
    assert user.session.selected == 6
    assert pygame.image.tobytes(user.app.window.surface.subsurface(strip), "RGB") != before


def test_sliders_solve_again_and_explain_the_impossible():
    user = Driver("classic")
    track = _track(user.app.panel.sliders["living_reward"])
    user.click(track.midright)
    assert "earns without end" in user.caption
    user.click(track.midleft)
    assert user.session.world.living_reward == -2
    assert user.values[8] < -5
    assert not user.session.unsaved


def test_ticks_mark_where_the_policy_changes():
    ticks = Driver("classic").session.ticks
    ticks.work(60)
    assert len(ticks.found["living_reward"]) == 8
    assert ticks.found["living_reward"][0] == pytest.approx(-1.649707, abs=1e-6)


def test_painting_and_undoing():
    user = Driver("S.../..../...G")
    user.press("w")
    user.click(user.cell(4), user.cell(7))
    assert user.map == "S...####...G"
    user.click(user.cell(0))
    assert "start" in user.session.notice
    user.click(user.app.panel.keys["s"].rect.center)
    user.click(user.cell(9))
    assert user.map == "....####.S.G"
    user.press("z", "z")
    assert (user.map, user.session.unsaved) == ("S..........G", False)
    user.press("y")
    assert user.map == "S...####...G"


def test_edits_are_never_dropped_without_a_question():
    Path("intro-1.toml").write_text("precious")
    user = Driver("intro")
    user.press("p")
    user.click(user.cell(0))
    user.send(Event(pygame.QUIT))
    user.press("escape")
    assert user.app.running
    user.send(Event(pygame.QUIT))
    user.press("return")
    user.app.question.entry.set_text("nowhere/a")
    user.press("return")
    assert "no folder" in user.app.question.words
    user.app.question.entry.set_text("intro-1")
    user.press("return")
    assert "exists" in user.app.question.words
    user.answer("Rename")
    user.answer("Save")
    assert not user.app.running
    assert load_world("intro-2.toml").cell(0).ending == "pit"
    assert Path("intro-1.toml").read_text() == "precious"


def test_only_an_unchanged_world_keeps_its_description_and_source():
    user = Driver("classic")
    user.press("w")
    user.click(user.cell(0))
    user.session.save(Path("painted.toml"))
    user.press("z")
    user.session.save(Path("same.toml"))
    painted = load_world("painted.toml")
    assert (painted.name, painted.description, painted.source) == ("painted", "", "")
    assert load_world("same.toml") == load_world("classic")


def test_pygame_installed_over_pygame_ce_is_named(run, monkeypatch):
    monkeypatch.delattr(pygame, "IS_CE")
    status, _, errors = run("explore")
    assert (status, "--force-reinstall pygame-ce" in errors) == (2, True)


def test_steering_shows_what_a_move_cost():
    user = Driver("cliff")
    user.press("right")
    assert "cost 100 against up" in user.session.notice
    user.press("up")
    assert (user.session.agent, "A best move" in user.session.notice) == (24, True)
    user.press("a")
    for _ in range(12):
        user.send(seconds=1)
    assert "Reached the goal" in user.session.notice


def test_the_plan_and_the_policy_are_compared():
    user = Driver("lesson", gamma=0.99, start=(1, 1))
    user.press("n")
    assert "pit 12.3%" in user.caption.partition("Optimal")[0]
    assert "pit 0.0%" in user.caption.partition("Optimal")[2]


def test_zooming_and_panning_a_large_map():
    user = Driver("rooms:512")
    canvas = user.app.canvas
    fitted, middle = canvas.view, canvas.state_at(canvas.grid.center)
    user.press(*"=" * 14)
    assert canvas.view.cell > 30
    assert abs(canvas.state_at(canvas.grid.center) - middle) <= 513
    middle = canvas.state_at(canvas.grid.center)
    user.send(
        Event(pygame.MOUSEMOTION, pos=(700, 300), rel=(canvas.view.cell, 0), buttons=(0, 0, 1))
    )
    assert canvas.state_at(canvas.grid.center) == middle - 1
    user.press("0")
    assert canvas.view == fitted
