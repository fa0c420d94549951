"""What a picture shows, read back from the pixels of each painter."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageDraw

from gridworld_env import load_world
from gridworld_env.render import palette, raster, svg, vector
from gridworld_env.render.marks import Scene, Tiles, text
from gridworld_env.render.page import Page, Panel

THEME = palette.COLOUR
VALUE_RAMP = palette.shades(palette.COLOUR.values)
# By action, as (down, right). Written out, so that a fault in the table of moves shows too.
KING = [(0, -1), (1, 0), (0, 1), (-1, 0), (1, -1), (1, 1), (-1, 1), (-1, -1)]
STEPS = {4: KING[:4], 5: [*KING[:4], (0, 0)], 8: KING, 9: [*KING, (0, 0)]}
SVG = "{http://www.w3.org/2000/svg}"
LOW, HIGH = VALUE_RAMP[[127, 254]]


def by_pygame(page):
    return raster.pixels(page.scene)


def by_matplotlib(page):
    vector.save(file := io.BytesIO(), "png", [page])
    return np.asarray(Image.open(file).convert("RGB"))


def by_svg(page):
    """Its filled paths, as a browser would show them."""
    root = ElementTree.fromstring(svg.markup(page.scene))
    image = Image.new("RGB", tuple(map(int, root.get("viewBox").split()[2:])), "white")
    icons = {f"#{group.get('id')}": group for group in root.iterfind(f".//{SVG}defs/*")}
    for element in (each for group in root for each in group):
        at = [float(element.get(axis, 0)) for axis in "xy"]
        for path in icons.get(element.get("href"), [element]):
            for shape in path.get("d").split("M")[1:] if path.get("fill") and path.get("d") else ():
                corners = np.array(shape.split(), float).reshape(-1, 2) + at
                ImageDraw.Draw(image).polygon(corners.ravel().tolist(), path.get("fill"))
    return np.asarray(image)


@pytest.fixture(params=[by_pygame, by_matplotlib, by_svg])
def cells(request):
    """Paints a world, and gives the pixels of each state's cell."""

    def cells(world, size=None, **layers):
        page = Page.of([Panel.of(world, **layers)], size)
        pixels, (view,) = request.param(page).astype(int), page.views
        assert pixels.shape == (page.scene.height, page.scene.width, 3)
        (rows, cols), side = view.shape, view.cell
        grid = pixels[view.top :, view.left :][: rows * side, : cols * side]
        return grid.reshape(rows, side, cols, side, 3).swapaxes(1, 2).reshape(-1, side, side, 3)

    return cells


def where(cell, colour):
    """The (down, right) of each pixel of a colour, in cells from the centre."""
    return (np.argwhere(np.abs(cell - colour).max(axis=2) < 12) + 0.5) / len(cell) - 0.5


def colour_at(cell, down, right):
    return cell[int((0.5 + down) * len(cell)), int((0.5 + right) * len(cell))].tolist()


@pytest.mark.parametrize("moves", [4, 5, 8, 9])
def test_an_arrow_points_the_way_of_its_action(cells, moves):
    world = load_world("S../.../...", moves=moves)
    for state, cell in enumerate(cells(world, policy=np.arange(9) % moves)):
        ink, step = where(cell, palette.INK), np.array(STEPS[moves][state % moves])
        ink = ink[np.abs(ink).max(axis=1) < 0.3]  # not the start's S
        if not step.any():
            assert 0.06 < np.hypot(*ink.T).max() < 0.1
            continue
        way = step / np.hypot(*step)
        along, aside = ink @ way, np.abs(ink @ (way[1], -way[0]))
        # The barbs lie ahead of the centre, and only the shaft behind it.
        assert aside[along > 0].max() > 2 * aside[along < 0].max()
        assert np.ptp(along) > 0.33


def test_each_tied_action_has_an_arrow(cells):
    cell = cells("S.", policy=np.array([[0, 0, 0, 0], [0, 1, 1, 0]], bool))[1]
    # Down and right fan out from the top left.
    corners = [(-0.115, -0.115), (-0.115, 0.14), (0.14, -0.115), (0.14, 0.14)]
    assert [colour_at(cell, *at) == [*palette.INK] for at in corners] == [True, True, True, False]


def test_each_cell_has_the_colour_of_its_value(cells):
    painted = cells("S.#/G.P/...", values=[0, 127, 9, 9, -127, 9, np.inf, 60, -20])
    ramp = VALUE_RAMP
    expected = [ramp[127], ramp[254], THEME.wall, THEME.goal, ramp[0], THEME.pit]
    expected += [palette.NOT_FINITE, ramp[187], ramp[107]]
    assert [colour_at(cell, 0.4, 0.4) for cell in painted] == np.array(expected).tolist()
    assert [len(where(cell, palette.GOLD)) > 500 for cell in painted] == [s == 3 for s in range(9)]
    assert [len(where(cell, (24, 8, 14))) > 500 for cell in painted] == [s == 5 for s in range(9)]


@pytest.mark.parametrize("moves", [4, 5, 8, 9])
def test_each_q_lies_on_the_side_of_its_action(cells, moves):
    world = load_world(".../.../.../S..", moves=moves)
    painted = cells(world, 400, q=np.eye(moves)[np.arange(12) % moves])
    for cell, step in zip(painted, STEPS[moves], strict=False):
        assert len(where(cell, LOW)) > len(where(cell, HIGH))
        # The best action's part, and its number and pointer; eight moves have an arrow instead.
        for colour in (HIGH,) if moves == 8 else (HIGH, palette.INK):
            middle = where(cell, colour).mean(axis=0)
            assert (np.sign(middle) * (abs(middle) > 0.08)).tolist() == list(step)


def test_the_agent_stands_on_its_cell(cells):
    painted = cells("S../...", agent=(1, 0))
    assert [len(where(cell, palette.GOLD)) > 0 for cell in painted] == [s == 3 for s in range(6)]


@pytest.mark.parametrize("painter", [by_pygame, by_matplotlib])
@pytest.mark.parametrize(("anchor", "middle"), [("start", 148), ("middle", 100), ("end", 52)])
def test_text_stands_where_the_scene_puts_it(painter, anchor, middle):
    page = Page.of([Panel.of("SG")])
    page = page._replace(scene=Scene(300, 100, [text("8888", 100, 30, 42, THEME.pit, anchor)]))
    ink = np.argwhere((painter(page) == THEME.pit).all(axis=2))
    assert ink.mean(axis=0) == pytest.approx((30, middle), abs=3)
    assert 0.9 < np.ptp(ink[:, 1]) / page.scene.marks[0].width <= 1


def test_svg_text_stands_where_the_scene_puts_it_and_stays_text():
    words = '<script>alert("&")</script>'
    scene = Scene(300, 100, [text(words, 100, 30, 20, (255, 0, 1), "end")])
    ((line,),) = (group,) = ElementTree.fromstring(svg.markup(scene))
    assert (line.text, line.attrib) == (words, {"x": "100", "y": "30", "dy": ".35em"})
    assert group.attrib == {"font-size": "20", "fill": "#ff0001", "text-anchor": "end"}


def test_a_map_with_too_many_patches_goes_in_as_an_image():
    colours = np.random.default_rng(0).integers(256, size=(150, 200, 3), dtype=np.uint8)
    colours[:40, :60] = THEME.pit
    page = Page.of([Panel.of("SG")])
    page = page._replace(scene=Scene(440, 320, [Tiles(colours, (40, 20, 400, 300))]))
    for pixels in by_pygame(page), by_matplotlib(page):
        assert (pixels[22:98, 42:158] == THEME.pit).all()
        assert (pixels[:18] == 255).all()
    assert re.search('<image x="40" y="20" width="400" height="300"', svg.markup(page.scene))


def test_the_arrowhead_on_q_points_outward(cells):
    ink = where(cells(".S", q=np.eye(4)[[2, 2]])[0], palette.INK)
    down, right = ink[ink[:, 1] > 0.41].T
    assert np.ptp(down[right < 0.44]) > 1.5 * np.ptp(down[right > 0.45])


@pytest.mark.parametrize("painter", [by_pygame, by_matplotlib])
def test_lines_part_the_cells(painter):
    page = Page.of([Panel.of("S./..")])
    pixels, (x, y) = painter(page), map(int, page.views[0].point(1, 1))
    assert pixels[y, x + 30].tolist() == pixels[y + 30, x].tolist() == [*palette.PAPER]
    assert pixels[y + 30, x + 30].tolist() == [*THEME.floor]
