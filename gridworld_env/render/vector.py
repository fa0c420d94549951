"""Painting a scene with matplotlib, in vector form."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from gridworld_env.render.icons import as_points
from gridworld_env.render.marks import Lines, Mark, Points, Polygons, Stamps, Texts, Tiles
from gridworld_env.render.page import Page

try:
    import matplotlib
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.backend_bases import RendererBase
    from matplotlib.collections import LineCollection, PolyCollection
    from matplotlib.figure import Figure
    from matplotlib.transforms import Affine2D, Transform
except ModuleNotFoundError:
    raise ValueError("a figure needs matplotlib; install the extra, bellman-grid[plot]") from None

PIXELS_AN_INCH = 100  # matplotlib's default
FONT_RATIO = 0.9  # matplotlib's default font is wider than the one that a scene assumes
MOST_TILES = 20_000  # with more, a vector file is slow to open, so they go in as one image
SEAM = 0.3  # points by which tiles overlap, or PDF viewers show hairlines between them
ALIGNMENTS: dict[str, Any] = {"start": "left", "middle": "center", "end": "right"}
# Text is never read as TeX. It has the shapes' z-order, so marks are painted in their own order.
PLAIN_TEXT: Any = {"parse_math": False, "usetex": False, "in_layout": False, "zorder": 1}
# Publishers refuse Type 3 fonts, and an SVG with random ids changes each time that it is saved.
SAVING: Any = {"pdf.fonttype": 42, "svg.hashsalt": "bellman-grid"}


def paint(page: Page, ax: Axes | None) -> Axes:
    """Paint a page on axes, whose x is then the first panel's column, and whose y is its row.

    With no axes, it fills a new pyplot figure of the page's size.
    """
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=_inches(page)).add_axes((0, 0, 1, 1))
    (width, height, marks), view = page.scene, page.views[0]
    x, y = view.point(0.5, 0.5)
    to_cells = Affine2D().translate(-x, -y).scale(1 / view.cell_width, 1 / view.cell_height)
    ax.add_artist(painter := _Painter(ax, to_cells + ax.transData))
    for mark in marks:
        painter.add(mark)
    across, down = to_cells.transform([(0, height), (width, 0)]).T
    ax.set(xlim=across, ylim=down, aspect=view.cell_height / view.cell_width)
    ax.set_axis_off()
    return ax


def save(file: BinaryIO, kind: str, pages: Iterable[Page], sharpness: int = 1) -> None:
    """Write pages as "svg", "png" or "pdf", with no display. Only a PDF can hold several."""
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


class _Painter(Artist):
    """Adds marks to axes. It is drawn first, and then sizes their text and lines to the cells."""

    def __init__(self, ax: Axes, transform: Transform) -> None:
        super().__init__()
        self.set(transform=transform, zorder=0, in_layout=False)
        self._ax = ax
        self._sized: list[tuple[Callable[[float], None], float]] = []  # a setter, and its pixels

    def draw(self, renderer: RendererBase) -> None:
        (left, _), (right, _) = self.get_transform().transform([(0, 0), (1, 0)])
        for resize, pixels in self._sized:
            resize(pixels * abs(right - left) / renderer.points_to_pixels(1))

    def add(self, mark: Mark) -> None:
        ax, placed = self._ax, dict[str, Any](transform=self.get_transform())

        def fill(corners: Points, colours: ArrayLike, seam: float = 0) -> None:
            rgb = np.divide(colours, 255)
            shapes = PolyCollection(list(corners), color=rgb, linewidth=seam, **placed)
            ax.add_collection(shapes, autolim=False)

        match mark:
            case Texts(words, places, size, colour, anchor):
                style = {"color": np.divide(colour, 255), "ha": ALIGNMENTS[anchor], **PLAIN_TEXT}
                for line, (x, y) in zip(words, places, strict=True):
                    label = ax.text(x, y + 0.35 * size, line, clip_on=True, **style, **placed)
                    self._sized.append((label.set_fontsize, size * FONT_RATIO))
            case Stamps(icon, size, centres):
                for colour, outline in icon:
                    fill(centres[:, None] + as_points(outline) * size / 2, colour)
            case Tiles(colours, (x, y, width, height)):
                if colours[..., 0].size <= MOST_TILES:
                    fill(*mark.boxes(), SEAM)
                else:
                    extent = (x, x + width, y + height, y)
                    ax.imshow(
                        colours, origin="upper", extent=extent, interpolation="none", **placed
                    )
            case Polygons(corners, colours):
                fill(corners, colours)
            case Lines(ends, colour, width):
                lines = LineCollection(list(ends), zorder=1, capstyle="round", **placed)
                lines.set(color=np.divide(colour, 255))
                ax.add_collection(lines, autolim=False)
                self._sized.append((lines.set_linewidth, width))
