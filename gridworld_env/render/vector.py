"""Painting a scene with matplotlib, in vector form."""

from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from gridworld_env.render.page import Page
from gridworld_env.render.scene import Lines, Mark, Points, Polygons, Stamps, Text, Tiles, as_points

try:
    import matplotlib.text
    from matplotlib.axes import Axes
    from matplotlib.backend_bases import RendererBase
    from matplotlib.collections import LineCollection, PolyCollection
    from matplotlib.figure import Figure
    from matplotlib.transforms import Affine2D, Transform
except ModuleNotFoundError:
    raise ValueError("a figure needs matplotlib; install the extra, bellman-grid[plot]") from None

PIXELS_AN_INCH = 100
FONT_SHARE = 0.9  # matplotlib's own font is wider than a scene reckons
SEAM = 0.3  # points by which tiles overlap, or PDF viewers show hairlines between them
ALIGNMENTS: dict[str, Any] = {"start": "left", "middle": "center", "end": "right"}
# Publishers refuse Type 3 fonts, and an SVG with random ids changes each time that it is saved.
SAVING: Any = {"pdf.fonttype": 42, "svg.hashsalt": "bellman-grid"}


def paint(page: Page, ax: Axes) -> Axes:
    """The axes count the first panel's cells, as `imshow`'s do: x is the column and y the row."""
    (width, height, marks), view = page.scene, page.views[0]
    x, y = view.point(0.5, 0.5)
    to_cells = Affine2D().translate(-x, -y).scale(1 / view.cell_width, 1 / view.cell_height)
    for mark in marks:
        _add(ax, mark, to_cells + ax.transData)
    across, down = to_cells.transform([(0, height), (width, 0)]).T
    ax.set(xlim=across, ylim=down, aspect=view.cell_height / view.cell_width)
    ax.set_axis_off()
    return ax


def pyplot_axes(page: Page) -> Axes:
    from matplotlib import pyplot

    return pyplot.figure(figsize=_inches(page)).add_axes((0, 0, 1, 1))


def save(file: BinaryIO, kind: str, pages: Iterable[Page], sharpness: int = 1) -> None:
    """With no pyplot, and so no display. Only a PDF holds several pages."""
    from matplotlib.backends.backend_pdf import PdfPages

    with (
        matplotlib.rc_context(SAVING),
        PdfPages(file) if kind == "pdf" else nullcontext(file) as target,
    ):
        for page in pages:
            figure = Figure(_inches(page))
            paint(page, figure.add_axes((0, 0, 1, 1)))
            figure.savefig(target, format=kind, dpi=PIXELS_AN_INCH * sharpness)


def _inches(page: Page) -> tuple[float, float]:
    return page.scene.width / PIXELS_AN_INCH, page.scene.height / PIXELS_AN_INCH


def _add(ax: Axes, mark: Mark, transform: Transform) -> None:
    def fill(corners: Points, colours: ArrayLike, seam: float = 0) -> None:
        rgb = np.divide(colours, 255)
        shapes = PolyCollection(list(corners), color=rgb, linewidth=seam, transform=transform)
        ax.add_collection(shapes, autolim=False)

    match mark:
        case Text():
            ax.add_artist(_Label(mark, transform))
        case Stamps(icon, size, centres):
            for colour, outline in icon:
                fill(centres[:, None] + as_points(outline) * size / 2, colour)
        case Tiles(colours, (x, y, width, height)):
            if boxes := mark.boxes():
                fill(*boxes, SEAM)
            else:
                extent = (x, x + width, y + height, y)
                ax.imshow(
                    colours,
                    origin="upper",
                    extent=extent,
                    transform=transform,
                    interpolation="none",
                )
        case Polygons(corners, colours):
            fill(corners, colours)
        case Lines():
            ax.add_collection(_Strokes(mark, transform), autolim=False)


def _points_a_pixel(transform: Transform, renderer: RendererBase) -> float:
    (left, _), (right, _) = transform.transform([(0, 0), (1, 0)])
    return float(abs(right - left) / renderer.points_to_pixels(1))


class _Label(matplotlib.text.Text):
    """Text that keeps its size beside the cells, however large the axes turn out to be."""

    def __init__(self, mark: Text, transform: Transform) -> None:
        super().__init__(
            mark.x,
            mark.y + 0.35 * mark.size,
            mark.words,
            color=tuple(np.divide(mark.colour, 255)),
            horizontalalignment=ALIGNMENTS[mark.anchor],
            transform=transform,
            parse_math=False,
            usetex=False,
            in_layout=False,
            zorder=1,
        )
        self._pixels = mark.size * FONT_SHARE

    def draw(self, renderer: RendererBase) -> None:
        self.set_fontsize(max(self._pixels * _points_a_pixel(self.get_transform(), renderer), 1))
        super().draw(renderer)


class _Strokes(LineCollection):
    """Lines that do the same."""

    def __init__(self, mark: Lines, transform: Transform) -> None:
        colour = np.divide(mark.colour, 255)
        super().__init__(
            list(mark.ends), colors=colour, transform=transform, zorder=1, capstyle="round"
        )
        self._pixels = mark.width

    def draw(self, renderer: RendererBase) -> None:
        self.set_linewidth(self._pixels * _points_a_pixel(self.get_transform(), renderer))
        super().draw(renderer)
