"""The explorer's window, fed the events that a mouse and a keyboard would send."""

from pathlib import Path

import pygame
import pytest
from pygame.event import Event

from gridworld_env import load_world
from gridworld_env.render import palette
from planners.app.explorer.chart import COLOURS
from planners.app.explorer.stages import PLANNED
from planners.app.explorer.window import Explorer

THEME = palette.COLOUR


class Driver:
    def __init__(self, world, size=(800, 600), **settings):
        self.app = Explorer(load_world(world, **settings), size)
        self.session = self.app.session

    def send(self, *events):
        self.app.frame([*events, Event(pygame.USEREVENT)], 0.01)
        self.app.frame([*pygame.event.get(), Event(pygame.USEREVENT)], 0)

    def press(self, *names, mod=0):
        keys = map(pygame.key.key_code, names)
        self.send(*(Event(pygame.KEYDOWN, key=key, mod=mod, unicode="") for key in keys))

    def type(self, text):
        for letter in text:
            key = Event(pygame.KEYDOWN, key=ord(letter), mod=0, unicode=letter)
            self.send(key, Event(pygame.TEXTINPUT, text=letter))

    def click(self, point, *dragged_to):
        self.send(Event(pygame.MOUSEBUTTONDOWN, button=1, pos=point))
        for to in dragged_to:
            self.send(Event(pygame.MOUSEMOTION, pos=to, rel=(0, 0), buttons=(1, 0, 0)))
        self.send(Event(pygame.MOUSEBUTTONUP, button=1, pos=point))

    def cell(self, state):
        return tuple(map(int, self.app.canvas.view.centres(state)[0]))

    def colour(self, state, across=0.4):
        x, y = self.cell(state)
        return self.app.window.surface.get_at((int(x + across * self.app.canvas.view.cell), y))[:3]

    def pixels(self, *area):
        surface = self.app.window.surface
        return pygame.image.tobytes(surface.subsurface(area or surface.get_rect()), "RGB")

    def answer(self, label):
        self.click(self.question.targets[label][0].center)

    def control(self, name):
        return self.app.panel.targets[name][0]

    @property
    def question(self):
        return self.app.saver.question

    @property
    def map(self):
        return "".join(self.session.world.cell(s).symbol for s in range(self.session.world.size))


@pytest.fixture(autouse=True)
def closed_afterwards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pygame.display.quit()


def test_the_grid_is_painted_with_each_cell_in_its_colour():
    user = Driver("classic")
    assert [user.colour(state) for state in (5, 3, 7)] == [THEME.wall, THEME.goal, THEME.pit]
    assert user.colour(2) == THEME.values.stops[-1] != user.colour(11)


@pytest.mark.parametrize(("world", "moves"), [("windy", 9), ("scatter:60", 4)])
def test_every_view_of_every_mode_differs(world, moves):
    user, frames = Driver(world, slip=0.2, moves=moves), set()
    for mode in ("o", "n", "v.", "i.", "q..", "l...", "9.."):
        user.press(*mode)
        for view in "1234":
            user.press(view)
            assert user.session.shown().stage, user.session.shown().caption
            frames.add(user.pixels(*user.app.canvas.area))
    assert len(frames) == 7 * 4


def test_the_cells_that_will_change_are_outlined():
    user = Driver("S..G", slip=0, living_reward=0)
    user.press("i", ".")
    assert [user.colour(state, -0.48) == palette.ALERT for state in (1, 2)] == [False, True]


def test_traces_and_planning_steps_are_outlined():
    def framed(colour):
        edge = [-0.48 + 0.005 * step for step in range(20)]
        return [colour in [user.colour(state, at) for at in edge] for state in (0, 1, 2, 3)]

    user = Driver("S....G", slip=0)
    user.press("l")
    user.click(user.control("trace slider").move(-1, 0).midright)
    user.press("right", "right", "right")
    assert framed(palette.ALERT) == [True, True, True, False]
    user.press("9")
    user.session.set_option("planning", 50)
    user.press("right", "right", "right")
    assert framed(PLANNED) == [True, True, True, False]  # also inside the frame of the step itself


def test_shift_and_an_arrow_selects_and_does_not_paint():
    user = Driver("S../..G")
    user.press("w")
    user.press("right", "up", mod=pygame.KMOD_SHIFT)
    assert (user.session.selected, user.map, user.session.agent) == (1, "S....G", None)


def test_the_agent_is_drawn_where_it_was_steered():
    user = Driver("S..G", slip=0)
    user.press("right", "right")
    user.app.frame([], 1)
    assert [user.colour(state, 0) == palette.GOLD for state in range(3)] == [False, False, True]


def test_learning_draws_its_chart():
    user = Driver("intro")
    user.press("l")
    assert bytes(COLOURS["sarsa"]) not in user.pixels(250, 500, 550, 100)
    user.click(user.control("t").center)
    while user.session.skipping:
        user.send()
    assert bytes(COLOURS["sarsa"]) in user.pixels(250, 500, 550, 100)


def test_all_fits_a_small_window_and_grows_with_a_large_one():
    user, sizes = Driver("classic"), []
    user.press("6")  # TD, which has the most settings
    for size in (780, 540), (1920, 1080):
        pygame.display.set_mode(size)
        user.send()
        panel = pygame.Rect(0, 0, user.app.canvas.area.left, size[1])
        assert all(panel.contains(place) for place, _ in user.app.panel.targets.values())
        sizes.append((user.control("gamma").height, user.app.canvas.view.cell))
    assert [large > 1.8 * small for small, large in zip(*sizes, strict=True)] == [True, True]


def test_a_click_shows_that_cells_equation():
    user = Driver("classic")
    before = user.pixels(260, 490, 540, 110)
    user.click(user.cell(6))
    assert user.session.working().title.startswith("Cell (1, 2)")
    assert user.pixels(260, 490, 540, 110) != before


def test_sliders_solve_again_and_explain_the_impossible():
    user = Driver("classic")
    track = user.control("living_reward slider").inflate(-2, 0)
    user.click(track.midright)
    assert "earns without end" in user.session.shown().caption
    user.click(track.center, track.move(-50, 90).midleft)
    assert user.session.world.living_reward == -2
    assert user.session.shown().stage.values[8] < -5


def test_the_wheel_moves_one_slider_by_a_notch(monkeypatch):
    user = Driver("intro")
    slider = user.control("gamma slider")
    monkeypatch.setattr(pygame.mouse, "get_pos", lambda: slider.center)
    user.send(Event(pygame.MOUSEWHEEL, x=0, y=2))
    assert (user.session.world.gamma, user.session.world.slip.total) == (0.902, 0.2)


def test_a_value_is_typed_without_pressing_the_buttons_of_its_keys():
    user = Driver("classic")
    for text, key in ("0.25", "return"), ("0.3", "escape"):
        user.click(user.control("gamma").center)
        user.type(text)
        user.press(key)
        assert user.session.world.gamma == 0.25
    assert (user.session.mode, user.session.view) == ("optimal", "values")


def test_an_algorithm_is_chosen_from_one_list():
    user = Driver("classic")
    assert "q" not in user.app.panel.targets
    user.click(user.control("Algorithm").center)
    user.click(user.control("q").center)
    assert (user.session.mode, "q" in user.app.panel.targets) == ("q_learning", False)
    user.click(user.control("Algorithm").center)
    user.click(user.cell(0))  # this only closes the list
    assert (user.session.selected, "q" in user.app.panel.targets) == (8, False)


def test_painting_and_undoing():
    user = Driver("S.../..../...G")
    user.press("w")
    user.click(user.cell(4), user.cell(7))
    assert user.map == "S...####...G"
    user.click(user.cell(0))
    assert "start" in user.session.notice
    user.click(user.control("Brush").center)
    user.click(user.control("s").center)
    user.click(user.cell(9))
    assert user.map == "....####.S.G"
    user.press("z", "z")
    assert (user.map, user.session.editor.unsaved) == ("S..........G", False)
    user.press("y")
    assert user.map == "S...####...G"


def test_escape_does_not_close_it():
    user = Driver("intro")
    user.press("escape")
    assert user.app.running
    user.send(Event(pygame.QUIT))
    assert not user.app.running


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
    for name, problem in ("nowhere/a", "no folder"), ("x" * 300, "long"), ("intro-1", "exists"):
        user.question.entry.line.set_text(name)
        user.press("return")
        assert problem in user.question.words
    user.answer("Rename")
    user.answer("Save")
    assert not user.app.running
    assert load_world("intro-2.toml").cell(0).ending == "pit"
    assert Path("intro-1.toml").read_text() == "precious"


def test_a_file_is_not_replaced_unasked_even_if_it_was_saved_from_here():
    user = Driver("intro")
    for _ in range(2):
        user.press("s", mod=pygame.KMOD_CTRL)
        user.press("return")
    assert "intro-1.toml exists" in user.question.words
    Path("intro-1.toml").write_text("edited by hand")
    user.answer("Replace")
    assert load_world("intro-1.toml") == load_world("intro")


def test_pygame_installed_over_pygame_ce_is_named(run, monkeypatch):
    monkeypatch.delattr(pygame, "IS_CE")
    status, _, errors = run("explore")
    assert (status, "--force-reinstall pygame-ce" in errors) == (2, True)


def test_zooming_and_panning_a_large_map():
    user = Driver("rooms:256")
    canvas = user.app.canvas
    fitted, middle = canvas.view, canvas.state_at(canvas.grid.center)
    user.press(*"=" * 14)
    assert canvas.view.cell > 30
    assert abs(canvas.state_at(canvas.grid.center) - middle) <= 257
    middle = canvas.state_at(canvas.grid.center)
    user.send(
        Event(pygame.MOUSEMOTION, pos=(700, 300), rel=(canvas.view.cell, 0), buttons=(0, 0, 1))
    )
    assert canvas.state_at(canvas.grid.center) == middle - 1
    user.press("0")
    assert canvas.view == fitted
