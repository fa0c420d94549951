"""A whole picture: one grid or several, with row and column numbers, colour bars and a title."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from gridworld_env.checks import number, printable
from gridworld_env.maps.loading import WorldSpec, load_world
from gridworld_env.render import board, palette
from gridworld_env.render.layers import Layers
from gridworld_env.render.look import Look
from gridworld_env.render.marks import Area, Mark, Scene, Texts, Tiles, View, in_grey, text
from gridworld_env.render.numerals import Numerals
from gridworld_env.render.palette import FAINT
from gridworld_env.world import World

MIN_SIZE, MAX_SIZE = 64, 8192  # pixels; a picture of the largest size takes 200 MB
LEAST_WIDTH = 280  # pixels, so that there is room for a caption
LARGEST_CELL = 128  # pixels, unless a size is given; a cell of this size shows every detail
ROW_ASPECT = 5.5  # a row of panels may be this many times as wide as it is high
BAR_STEPS = 48  # a colour bar is made of this many flat colours, which look like a smooth ramp


class Panel(NamedTuple):
    """One grid of a figure or an animation, with what is shown on it. Make one with `Panel.of`."""

    world: World
    layers: Layers
    heading: str = ""
    agent: int | None = None

    @classmethod
    def of(
        cls,
        world: WorldSpec,
        values: ArrayLike | None = None,
        policy: ArrayLike | None = None,
        q: ArrayLike | None = None,
        visits: ArrayLike | None = None,
        agent: object = None,
        heading: str = "",
        *,
        losses: ArrayLike | None = None,
    ) -> Self:
        """Make a panel. All the arguments but `heading` are as `draw` takes them.

        Args:
            heading: Text to stand above the grid.

        Raises:
            ValueError: If a table does not fit the world, or the agent is off the grid.
        """
        world = load_world(world)
        layers = Layers.of(world, values, policy, q, visits, losses)
        if isinstance(agent, int | np.integer):
            agent = divmod(int(agent), world.shape[1])
        state = None if agent is None else world.state(agent, "agent")
        return cls(world, layers, str(heading), state)


class Page(NamedTuple):
    """The scene of one or more panels."""

    scene: Scene
    views: list[View]  # where each panel's cells lie

    @classmethod
    def of(
        cls,
        panels: Sequence[Panel],
        size: int | None = None,
        looks: Sequence[Look] | None = None,
        title: str = "",
    ) -> Self:
        """Lay out the panels in rows.

        Args:
            panels: The grids to show.
            size: The most pixels along the longer side of one grid.
            looks: A look for each panel. The default is `shared_looks(panels)`.
            title: Small print below the picture.
        """
        across = _across(panels)
        views = [_fitted(panel.world.shape, size, across) for panel in panels]
        width, height = np.max([view.extent for view in views], axis=0).tolist()
        side = max(width * across, height)  # a large page is often shrunk, so its type is larger
        font = max(13, min(views[0].cell // 9, side // 40), side // 64)
        rows = max(panel.world.shape[0] for panel in panels)
        left = round(text(str(rows - 1), 0, 0, font).width + 1.5 * font)
        top = font * (4 if any(panel.heading for panel in panels) else 2)
        pitch, drop = left + width + font + 4, top + height + font
        full_width, y = max(across * pitch, LEAST_WIDTH), math.ceil(len(panels) / across) * drop

        looks = looks or shared_looks(panels)
        marks: list[Mark] = []
        for index, (world, layers, heading, agent) in enumerate(panels):
            row, col = divmod(index, across)
            x = left + col * pitch + (full_width - across * pitch) // 2
            views[index] = view = views[index]._replace(left=x, top=top + row * drop)
            marks += [*board.grid(world, layers, view, looks[index]), *axes(view, font)]
            if agent is not None:
                marks += board.agent(view, layers, agent)
            if heading:
                label = text(printable(heading), x + width / 2, view.top - 2.7 * font, font * 4 / 3)
                marks.append(label.within(max(width, full_width / across - 8)))
        for look in dict.fromkeys(look for look in looks if look.scale):
            marks += colour_bar(look, (font, y, full_width - 2 * font, font))
            y += 2 * font
        if title:
            label = text(printable(str(title)), full_width / 2, y + 0.6 * font, font, FAINT)
            marks.append(label.within(full_width - 8))
            y += 2 * font
        if looks[0].theme == palette.PRINT:
            marks = list(map(in_grey, marks))
        # Video encoders need an even width and height.
        return cls(Scene(full_width + full_width % 2, y + y % 2, marks), views)


def shared_looks(
    panels: Sequence[Panel],
    style: str = "colour",
    decimals: int | None = None,
    limits: tuple[float, float] | None = None,
) -> list[Look]:
    """A look for each panel. Values and Q share one, and visits and losses share another."""
    groups: dict[bool, list[tuple[World, Layers]]] = {}
    for world, layers, *_ in panels:
        groups.setdefault(layers.amounts is None, []).append((world, layers))
    looks = {kind: Look.of(group, style, decimals, limits) for kind, group in groups.items()}
    return [looks[panel.layers.amounts is None] for panel in panels]


def _across(panels: Sequence[Panel]) -> int:
    """How many panels go in a row, so that the rows are about equally full."""
    rows, cols = panels[0].world.shape
    most = min(max(int(ROW_ASPECT * rows / cols), 2), 6)
    return math.ceil(len(panels) / math.ceil(len(panels) / most))


def _fitted(shape: tuple[int, int], size: int | None, across: int) -> View:
    if size is not None:
        side = int(number(size, "size", MIN_SIZE, MAX_SIZE // across))
        return View.fit(shape, side, side, side)
    # The default fits a laptop's screen. For a large map it is 1024, so that the usual sides,
    # which are powers of two, get cells of whole pixels.
    width, height = (1024, 1024) if max(shape) > 80 else (1100, 800)
    return View.fit(shape, width, height, LARGEST_CELL if across == 1 else LARGEST_CELL * 3 // 4)


def axes(view: View, font: int, area: Area | None = None) -> tuple[Texts, Texts]:
    """The numbers of the rows and of the columns, beside the grid or the part of it in `area`."""
    rows, cols = view.visible(area)
    left, top, width, height = area or (view.left, view.top, *view.extent)
    x, y = max(view.left, left) - font / 2, max(view.top, top) - font * 0.9
    rows = _ticks(rows, 1.5 * font / view.cell_height)
    cols = _ticks(cols, font * (0.7 * len(str(cols.stop)) + 0.8) / view.cell_width)
    ys = {str(row): view.point(row + 0.5, 0)[1] for row in rows}
    xs = {str(col): view.point(0, col + 0.5)[0] for col in cols}
    down = {row: (x, at) for row, at in ys.items() if top <= at <= top + height}
    across = {col: (at, y) for col, at in xs.items() if left <= at <= left + width}
    return (
        Texts([*down], np.array([*down.values()]), font, FAINT, "end"),
        Texts([*across], np.array([*across.values()]), font, FAINT),
    )


def _ticks(span: range, least: float) -> range:
    """The multiples in `span` of the first round step that is at least `least`."""
    step = next(m * 10**power for power in range(9) for m in (1, 2, 5) if m * 10**power >= least)
    return range(-(-span.start // step) * step, span.stop, step)


def colour_bar(look: Look, area: Area) -> list[Mark]:
    """In one line: the scale's label, its colours between its two ends, and any outliers."""
    if (scale := look.scale) is None:
        return []
    left, top, width, font = area
    ends, middle = np.array([scale.low, scale.high]), top + font / 2
    low, high = (look.bar_numerals or Numerals.brief(ends)).typeset(ends)
    # Each piece is some words, and then the colours of some numbers.
    pieces = [
        (f"{scale.label}\N{NO-BREAK SPACE} {low}", np.linspace(scale.low, scale.high, BAR_STEPS))
    ]
    pieces += [(f"{high}  ", np.array([]))] * (scale.low < scale.high)
    pieces += [(f"below {low}", np.nextafter(ends[:1], -np.inf))] * scale.outliers[0]
    pieces += [(f"above {high}", np.nextafter(ends[1:], np.inf))] * scale.outliers[1]
    labels = [text(words, 0, middle, font, FAINT) for words, _ in pieces]
    taken = sum(label.width + font for label in labels) + font * sum(scale.outliers)
    length = int(max(min(width - taken, 18 * font), font))
    zero = np.interp(0, ends, (0, length))
    x, marks = left + (width - taken - length) / 2, list[Mark]()
    for label, (words, numbers) in zip(labels, pieces, strict=True):
        start, x = x, x + label.width + font / 2
        stretch = length if len(numbers) > 1 else font * len(numbers)
        if stretch:  # the words keep close to their colours, whatever the font
            marks.append(text(words, x - font / 2, middle, font, FAINT, "end"))
            marks.append(Tiles(scale(numbers)[None], (round(x), top, stretch, font)))
        else:
            marks.append(text(words, start, middle, font, FAINT, "start"))
        if len(numbers) > 1 and font / 2 < zero < length - font / 2:
            marks.append(text("0", x + zero, middle, font))
        x += stretch + font / 2
    return marks
