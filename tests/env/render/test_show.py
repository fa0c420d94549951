import numpy as np
import pygame
import pytest
from helpers import make

import planners
from gridworld_env import Cell, World, builtin_names, describe, draw, load_world
from gridworld_env.moves import RIGHT, UP, Move
from gridworld_env.render import palette
from gridworld_env.render.layers import Layers
from gridworld_env.render.picture import Picture
from gridworld_env.render.window import require_pygame_ce

GREY = [0.299, 0.587, 0.114]


def test_the_tables_of_intro():
    solution = planners.solve(make())
    text = describe("intro", values=solution.values, policy=solution.optimal_actions, agent=(2, 0))
    assert [line.split() for line in text.splitlines() if line] == [
        line.split()
        for line in (
            *("Values", "0 1 2", "0 0.675 0.908 0.000", "1 # 0.509 0.000", "2 0.123 0.279 0.012"),
            *("Policy", "0 1 2", "0 → → G", "1 # ↑ P", "2 @ ↑ ←"),
        )
    ]


def test_every_tied_action_is_shown():
    ties = planners.solve(make("S./.G")).optimal_actions
    assert "↓→" in describe("S./.G", policy=ties)
    assert not np.array_equal(draw("S./.G", policy=ties), draw("S./.G", policy=ties.argmax(axis=1)))


@pytest.mark.parametrize("name", builtin_names())
def test_each_layer_changes_the_picture(name):
    solution = planners.solve(make(name))
    visits = planners.occupancy(make(name), solution.policy)
    layers = {
        "values": solution.values,
        "q": solution.q,
        "policy": solution.policy,
        "visits": visits,
        "agent": 0,
    }
    pictures = [draw(name, size=400), *(draw(name, size=400, **{k: v}) for k, v in layers.items())]
    assert len({picture.tobytes() for picture in pictures}) == 6


def test_the_scales_and_the_endings_read_in_greyscale():
    assert (np.diff(palette.VALUE_RAMP[:256:8] @ GREY) > 0).all()
    assert (np.diff(palette.VISIT_RAMP[:256:8] @ GREY) < 0).all()
    picture = Picture(load_world("SGP"), Layers())
    grey = picture.frame(None) @ GREY
    goal, pit = (
        grey[int(y) - 50 : int(y) + 50, int(x) - 50 : int(x) + 50].mean()
        for x, y in map(picture.view.centre, (1, 2))
    )
    assert goal > pit + 100


@pytest.mark.parametrize(
    "spec", ["S" + "." * 2998 + "G", "S" + "/." * 2998 + "/G", "rooms:512", "maze:1500"], ids=len
)
def test_a_large_map_gives_a_sensible_picture_and_table(spec):
    world = load_world(spec)
    values = np.linspace(0, 1, world.size)
    picture = draw(world, values=values, policy=np.zeros(world.size, int))
    assert 100 < min(picture.shape[:2]) <= max(picture.shape[:2]) < 1200
    assert len(np.unique(picture[::3, ::3] @ [1, 256, 65536])) > 100
    lines = describe(world, values=values).splitlines()
    assert len(lines) < 30
    assert max(map(len, lines)) <= 100


def test_a_slip_shows_the_move_meant_and_the_move_made():
    picture = Picture(load_world("intro"), Layers())
    slipped, meant = Move(7, UP, RIGHT, 8), Move(7, RIGHT, RIGHT, 8)
    assert (str(slipped), str(meant)) == ("meant up, slipped right", "went right")
    assert not np.array_equal(picture.frame(8, slipped), picture.frame(8, meant))
    assert not np.array_equal(picture.frame(8, meant, 0.5), picture.frame(8, meant))


def test_an_overlay_lies_under_the_agent():
    env = make(render_mode="ansi")
    env.reset(seed=0)
    env.unwrapped.overlay(values=np.arange(9))
    assert "8.000" in env.render()
    env.unwrapped.overlay()
    assert "@" in env.render()
    assert "Values" not in env.render()


@pytest.mark.parametrize(
    ("layer", "words"),
    [
        ({"values": [1, 2]}, r"shape \(2,\)"),
        ({"policy": [7] * 9}, "policy is 7"),
        ({"agent": 9}, "off the"),
        ({"size": 5}, "size is 5"),
    ],
)
def test_bad_layers(layer, words):
    with pytest.raises(ValueError, match=words):
        draw("intro", **layer)


def test_drawing_survives_another_envs_quit():
    before = draw("intro", values=np.arange(9.0))
    pygame.quit()
    assert draw("intro", values=np.arange(9.0) + 0.5).shape == before.shape


@pytest.mark.parametrize(
    "event",
    [pygame.event.Event(pygame.QUIT), pygame.event.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE)],
)
def test_closing_the_window_ends_the_program_cleanly(event):
    env = make(render_mode="human")
    env.reset(seed=0)
    pygame.event.post(event)
    with pytest.raises(SystemExit) as stop:
        env.step(0)
    assert not stop.value.code
    env.close()


@pytest.mark.parametrize("symbol", ["F", "S", ".", "SF", "T"])
def test_a_goal_has_its_star_whatever_its_symbol(symbol):
    def drawn(symbol):
        legend = Cell("@", start=True), Cell(symbol, ending="goal")
        return draw(World(np.array([[0, 1]]), legend))

    assert (drawn(symbol) == palette.GOLD).all(axis=2).sum() > 500
    assert np.array_equal(drawn(symbol), drawn("G"))


def test_pygame_over_pygame_ce_names_the_mend(monkeypatch):
    require_pygame_ce()
    monkeypatch.delattr(pygame, "IS_CE")
    with pytest.raises(ValueError, match=r"pip uninstall -y pygame .* --force-reinstall pygame-ce"):
        require_pygame_ce()
