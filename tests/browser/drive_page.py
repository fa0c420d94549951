"""`explore --html`, opened from a file in Chromium and in Firefox."""

import io
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from browser.harness import tab
from browser.looking import (
    choose,
    click,
    eventually,
    is_on_top,
    lit,
    numbers_on_the_grid,
    part_in_view,
    pick,
    point,
    scrolls_sideways,
    smallest_text,
    text,
    texts,
)
from PIL import Image

from gridworld_env import load_world
from gridworld_env.render import palette
from gridworld_env.render.numerals import with_minus
from planners.app.explorer import controls
from planners.app.explorer.page import page as html
from planners.app.explorer.session import Session

NAME = '<img src=x onerror="throw 1"></script>'
PHONE, LAPTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 800}


@pytest.fixture(scope="module")
def file_of(tmp_path_factory):
    @cache
    def write(world):
        path = tmp_path_factory.mktemp("page") / "page.html"
        path.write_text(html(replace(load_world(world), name=NAME)), "utf-8")
        return path

    return write


@pytest.fixture(params=["chromium", "firefox"])
def opened(request, file_of):
    """Opens a world's page, on a screen of some size."""

    def opened(world, size=LAPTOP):
        page.set_viewport_size(size)
        page.goto(file_of(world).as_uri())
        eventually(lambda: "Optimal" in text(page, ".caption"))
        return page

    browser = request.getfixturevalue(request.param)
    with tab(browser) if request.param == "chromium" else nullcontext(browser) as page:
        yield opened


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_by_the_keyboard_alone(opened):
    page = opened("lesson")
    assert text(page, "h1") == NAME
    press(page, "Tab", "ArrowDown", "ArrowDown", *"....,", "Tab")
    assert "Value iteration, sweep 3" in text(page, ".caption")
    press(page, "ArrowUp", "ArrowRight")
    assert "Cell (1, 1)" in text(page, ".working")
    assert "= 0.428" in text(page, ".working .best")
    pictures = set()
    for key, name in zip("2341", ("Q", "Arrows", "Visits", "Values"), strict=True):
        press(page, key)
        assert name in lit(page)
        pictures.add(text(page, ".board text"))
    assert len(pictures) == 4
    click(page, ".board")
    press(page, "Space")
    eventually(lambda: "sweep 3" not in text(page, ".caption"))
    assert page.evaluate("() => performance.getEntriesByType('resource').length") == 0


def test_the_grid_is_painted(opened):
    page = opened("lesson")
    corners = [np.add(point(page, *cell), (-45, 0)) for cell in ((0, 2), (1, 2))]
    screen = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    assert [screen.getpixel(tuple(at.astype(int))) for at in corners] == [
        palette.COLOUR.goal,
        palette.COLOUR.pit,
    ]


@pytest.mark.parametrize("keys", ["v...", "i.."])
def test_its_equations_and_numbers_are_the_explorers_own(opened, keys):
    page, session = opened("cliff"), Session(load_world("cliff"))
    page.mouse.click(*point(page, 2, 3))
    controls.select(session, 27)
    for key in keys:
        press(page, key)
        controls.press(session, key)
    title, heads, rows, best, verdict = session.working()
    assert texts(page, ".working p") == [with_minus(title), with_minus(verdict)]
    assert texts(page, ".working .best th") == [rows[index][0] for index in best]
    assert texts(page, ".working tr") == [with_minus("".join(row)) for row in (*heads, *rows)]
    printed = [float(words.replace("−", "-")) for words in texts(page, ".board text")[:37]]
    assert printed == pytest.approx(session.shown().stage.values[:37])


def test_a_learner_shows_its_update_its_traces_and_its_chart(opened):
    page = opened("cliff")
    for name, line in ("SARSA(λ = 0.8)", "by trace"), ("Dyna-Q", "planned"), ("TD", "new V"):
        pick(page, name)
        assert text(page, ".caption").startswith(f"{name}, episode 1, step 0")
        press(page, *".....")
        assert line in text(page, ".working th")
    click(page, "input[type=range]")
    press(page, "End")
    assert "Error of the values" in text(page, ".charts")
    assert "step 3,000" in text(page, ".caption")
    press(page, "Space")  # at the last frame, this plays from the first
    assert "step 3,000" not in text(page, ".caption")


def test_400_cells_are_small_to_send_and_every_number_can_be_read(opened, file_of):
    assert file_of("rooms:20").stat().st_size < 2_000_000
    standing = (world := load_world("rooms:20")).per_state(world.holds).sum()
    page = opened("rooms:20")
    for size in LAPTOP, PHONE:
        page.set_viewport_size(size)
        for view, count in ("Values", standing + 1), ("Q", 4 * standing + 1):
            choose(page, view)
            assert (numbers_on_the_grid(page), scrolls_sideways(page, "html")) == (count, False)
            assert smallest_text(page) >= 10
    press(page, *["ArrowRight"] * 6)  # the grid scrolls to keep the selected cell in view
    press(page, *["ArrowDown"] * 9)
    assert part_in_view(page, ".selection") > 0.9
    for axis, number in (3, 10), (1, 7):  # the numbers of its row and its column stay in view
        group = f".board svg > :nth-last-child({axis})"
        eventually(partial(is_on_top, page, f"{group} text:nth-child({number})"))
    choose(page, "Whole map")
    assert (numbers_on_the_grid(page), scrolls_sideways(page, ".board")) == (0, False)


@pytest.mark.parametrize("width", [360, 720, 900])
def test_on_a_narrow_screen_no_text_is_small_and_no_buttons_overlap(opened, width):
    page = opened("cliff", {"width": width, "height": 740})
    assert not scrolls_sideways(page, "html, .buttons")
    for key in "124q":
        press(page, key)
        assert smallest_text(page) >= 10
    click(page, ".player button span", "Next")
    page.evaluate("() => document.querySelector('.board').scrollIntoView()")
    assert min(part_in_view(page, part) for part in (".player", ".board")) > 0.99


def test_on_a_phone_and_a_projector_the_totals_of_an_equation_are_in_view(opened):
    page = opened("classic", {"width": 1024, "height": 660})
    assert min(part_in_view(page, part) for part in (".working", ".board")) > 0.99
    page = opened("rooms:20", PHONE)
    page.mouse.click(*point(page, 1, 1))
    eventually(lambda: is_on_top(page, ".working .best td:last-child"))


def test_the_number_beside_the_slider_is_the_sweep(opened):
    page = opened("rooms:20")
    pick(page, "Value iteration")
    click(page, ".setting label input")
    press(page, "End", "Backspace", "6", "0", "Enter")
    assert text(page, ".setting label *") == "sweep 50"  # the nearest that it holds
    assert "sweep 50:" in text(page, ".caption")
    assert "leaves out the sweeps between 25 and 50" in text(page, ".notice")


@pytest.mark.parametrize("world", ["lesson", "rooms:20"])
def test_a_clicked_cells_equation_is_in_view_with_the_cell(opened, world):
    page = opened(world)
    page.mouse.click(*point(page, 1, 1))
    assert "Cell (1, 1)" in text(page, ".working")
    assert min(part_in_view(page, ".working"), part_in_view(page, ".selection")) > 0.99


def test_a_tap_selects_and_a_scroll_by_touch_does_not(chromium, file_of):
    with tab(chromium, viewport=PHONE, is_mobile=True, has_touch=True) as page:
        page.goto(file_of("cliff").as_uri())
        eventually(lambda: "Optimal" in text(page, ".caption"))
        page.touchscreen.tap(*point(page, 0, 1))
        eventually(lambda: "Cell (0, 1)" in text(page, ".working"))
        (x, y), finger = point(page, 1, 5), page.context.new_cdp_session(page)
        moves = [("touchMove", [{"x": x - 20 * step, "y": y}]) for step in range(1, 9)]
        for kind, points in ("touchStart", [{"x": x, "y": y}]), *moves, ("touchEnd", []):
            finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        eventually(lambda: page.evaluate("() => document.querySelector('.board').scrollLeft") > 100)
        assert "Cell (0, 1)" in text(page, ".working")
