import io
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pygame
import pytest
from helpers import make
from PIL import Image

import planners
from gridworld_env import Cell, World, describe, draw, load_world
from gridworld_env.render import palette
from gridworld_env.render.layers import Layers
from gridworld_env.render.page import Page, Panel
from gridworld_env.render.window import Picture, require_pygame_ce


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


@pytest.mark.parametrize(
    "spec", ["S" + "." * 2998 + "G", "S" + "/." * 2998 + "/G", "rooms:200", "maze:1100"], ids=len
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
        ({"style": "bw"}, "style is 'bw'"),
        ({"decimals": -1}, "decimals is -1"),
        ({"size": 5}, "size is 5"),
        ({"values": range(9), "limits": (1, 0)}, "low below high"),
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
def test_after_the_window_is_closed_the_program_goes_on_without_it(event):
    env, other = (make("S...G", slip=0, render_mode="human") for _ in range(2))
    env.reset(seed=0)
    other.reset(seed=0)
    pygame.event.post(event)
    assert [env.step(2)[0], env.step(2)[0], other.step(2)[0], env.reset()[0]] == [1, 2, 1, 0]
    assert not pygame.display.get_init()
    env.close()
    env.reset()
    assert pygame.display.get_surface()
    env.close()


@pytest.mark.parametrize("layer", ["values", "visits"])
def test_the_print_style_has_no_colour_and_no_value_as_dark_as_a_wall(layer):
    world = load_world("S.#A/.PG.", legend={"A": {"teleport": "S"}})
    pixels = draw(world, **{layer: np.arange(8)}, agent=1, title="a title", style="print")
    assert not np.ptp(pixels, axis=2).any()
    view = Page.of([Panel.of(world)]).views[0]
    corners = [view.point(row + 0.9, col + 0.1) for row, col in ((0, 0), (1, 3), (0, 2))]
    low, high, wall = (int(pixels[int(y), int(x), 0]) for x, y in corners)
    assert min(low, high) > wall + 150
    assert abs(low - high) > 60


def test_the_window_suits_the_screen_and_keeps_the_score(monkeypatch):
    tallies, frame = [], Picture.frame
    monkeypatch.setattr(pygame.display, "get_desktop_sizes", lambda: [(1920, 1080)])
    monkeypatch.setattr(Picture, "frame", lambda *given: tallies.append(given[4]) or frame(*given))
    env = make("S.G/...", slip=0, gamma=0.5, living_reward=-1, render_mode="human")
    for _ in range(2):
        env.reset(seed=0)
        env.step(2)
        env.render()  # which shows the same step again
        env.step(2)
    assert list(tallies[-1].written().values()) == ["2", "2", "+1", "−0.500"]
    width, height = pygame.display.get_surface().size
    assert width > 700
    assert 600 < height < 1000
    env.close()


def test_a_vector_envs_window_shows_no_score():
    world = {"world": "S.G", "render_mode": "human"}
    heights = []
    for env in make(**world), gym.make_vec("BellmanGrid-v0", 2, **world):
        env.reset(seed=0)
        heights.append(pygame.display.get_surface().height)
        env.close()
    assert heights[1] < heights[0]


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


def test_the_tables_follow_the_worlds_moves():
    world = load_world("S../.../...", moves=9)
    text = describe(world, policy=range(9), q=np.arange(81).reshape(9, 9))
    assert text.split("Policy")[1].split()[3:] == list("0←↓→1↑↙↘2↗↖•")
    assert text.split("Q of up-right")[1].split()[4:7] == ["6.00", "15.00", "24.00"]
    assert "↓→" in describe("S./.G", policy=[[0, 0.5, 0.5, 0]] * 4)


def test_a_policy_may_have_no_action_where_no_agent_acts():
    assert np.array_equal(draw("S#G", policy=[2, np.nan, -1]), draw("S#G", policy=[2, 0, 0]))


def test_a_frame_shows_the_agent_where_the_env_has_it():
    env = make("S../..G", slip=0, render_mode="rgb_array")
    env.reset(seed=0)
    view = Picture(env.unwrapped.world, Layers()).view
    for action, state in (1, 3), (2, 4), (3, 1):
        env.step(action)
        y, x = np.median(np.argwhere((env.render() == palette.GOLD).all(axis=2)[:, :280]), axis=0)
        assert view.state_at(x, y) == state
        assert env.render()[-30:].min() < 100  # the caption


@pytest.mark.parametrize("spec", ["intro", "rooms:200"])
def test_a_world_and_a_solution_show_themselves_in_a_notebook(spec):
    env = make(spec)
    pictures = (
        env.unwrapped.world._repr_png_(),
        env.unwrapped.picture(policy=planners.solve(env).policy),
    )
    bare, solved = (Image.open(io.BytesIO(png)) for png in pictures)
    assert 280 <= min(bare.size) <= max(bare.size) <= 700
    assert bare.tobytes() != solved.tobytes()


def test_a_drawing_shows_itself_in_a_notebook_and_stays_an_array():
    pixels = draw("intro")
    assert np.array_equal(Image.open(io.BytesIO(pixels._repr_png_())), pixels)
    assert pixels[0]._repr_png_() is None
    assert (type(pixels / 255), type(pixels.max())) == (np.ndarray, np.uint8)
    pixels[0] = 0


def test_a_scene_needs_no_painters_library():
    code = (
        "import sys; from gridworld_env.render import page;"
        "from gridworld_env.render import svg;"
        "svg.markup(page.Page.of([page.Panel.of('intro', range(9))]).scene);"
        "assert not {'pygame', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("world", "most_bytes"), [("intro", 200_000), ("rooms:20", 1_000_000)])
def test_a_rollouts_gif_is_small_and_keeps_its_flat_colours(run, world, most_bytes):
    assert run("rollout", world, "--episodes=1", "--seed=6", "--gif", "one.gif")[0] == 0
    assert Path("one.gif").stat().st_size < most_bytes
    with Image.open("one.gif") as gif:
        gif.seek(gif.n_frames - 1)
        colours = {colour for _, colour in gif.convert("RGB").getcolors()}
    assert {palette.PAPER, palette.BACKDROP, palette.GOLD, palette.COLOUR.goal} <= colours
