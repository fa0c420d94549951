"""The ways to show and save a world. pygame and matplotlib load only when they are needed."""

import os
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridworld_env.files import writing
from gridworld_env.maps.loading import WorldSpec
from gridworld_env.render import svg
from gridworld_env.render.look import Look
from gridworld_env.render.page import Page, Panel, shared_looks
from gridworld_env.render.text import describe_layers
from gridworld_env.world import World

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NOTEBOOK_CELL, NOTEBOOK_SIDE = 96, 640  # pixels; a map of up to 16x16 then has room for numbers


class Pixels(np.ndarray[Any, np.dtype[np.uint8]]):
    """An array that a notebook shows as a picture."""

    def _repr_png_(self) -> bytes | None:
        whole = self.size and self.shape[2:] == (3,) and self.dtype == np.uint8
        return svg.png(self) if whole else None

    def __array_wrap__(self, array: Any, *_: Any, **__: Any) -> Any:
        """Arithmetic gives plain arrays and numbers."""
        return np.asarray(array)[()]


def draw(
    world: WorldSpec,
    values: ArrayLike | None = None,
    policy: ArrayLike | None = None,
    q: ArrayLike | None = None,
    visits: ArrayLike | None = None,
    agent: object = None,
    size: int | None = None,
    title: str = "",
    *,
    losses: ArrayLike | None = None,
    limits: tuple[float, float] | None = None,
    style: str = "colour",
    decimals: int | None = None,
) -> NDArray[np.uint8]:
    """Draw a world, with any tables on it.

    A table has a row for each state, or it has the shape of the grid. The cells take their
    colours from the first that is given of `losses`, `visits`, `q` and `values`.

    Args:
        world: Anything that `load_world` takes.
        values: Shape (states,). Shown as colours and numbers.
        policy: Actions, with shape (states,). Or shape (states, actions): a mask of tied actions,
            or probabilities, of which the largest are shown. Shown as arrows.
        q: Shape (states, actions). Each action gets a part of the cell.
        visits: Shape (states,). Shown in colours of their own, on a scale that starts at zero.
        agent: The agent's state, or its (row, col).
        size: The most pixels along the grid's longer side, from 64 to 8,192.
        title: Small print below the picture.
        losses: Shape (states,), as `Grade.layers` gives them. Shown in the colours of visits.
        limits: The numbers (low, high) at the ends of the colour scale.
        style: "colour", or "print" for black and white.
        decimals: How many decimals every number gets. The default suits the numbers.

    Returns:
        An RGB array of shape (height, width, 3). A notebook shows it as a picture.

    Raises:
        ValueError: If a table does not fit the world, or an argument is out of range.

    Example:
        >>> from gridworld_env import draw
        >>> draw("S.G", values=[0.8, 1, 0], policy=[2, 2, 0], size=300).shape
        (166, 344, 3)
    """
    from gridworld_env.render.raster import pixels

    panel = Panel.of(world, values, policy, q, visits, agent, losses=losses)
    page = Page.of([panel], size, shared_looks([panel], style, decimals, limits), title)
    return pixels(page.scene).view(Pixels).copy()


def plot(
    world: WorldSpec,
    values: ArrayLike | None = None,
    policy: ArrayLike | None = None,
    q: ArrayLike | None = None,
    visits: ArrayLike | None = None,
    agent: object = None,
    size: int | None = None,
    title: str = "",
    *,
    losses: ArrayLike | None = None,
    limits: tuple[float, float] | None = None,
    style: str = "colour",
    decimals: int | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot `draw`'s picture with matplotlib, in vector form.

    All the arguments but `ax` are as `draw` takes them. The picture fills the axes, so `size`
    only sets how much detail is shown.

    Args:
        ax: The axes to plot on. The default is a new pyplot figure.

    Returns:
        The axes. On them, x is the column and y is the row.

    Raises:
        ValueError: As `draw` does, or if matplotlib is not installed.
    """
    from gridworld_env.render import vector

    panel = Panel.of(world, values, policy, q, visits, agent, losses=losses)
    page = Page.of([panel], size, shared_looks([panel], style, decimals, limits), title)
    return vector.paint(page, ax)


def describe(
    world: WorldSpec,
    values: ArrayLike | None = None,
    policy: ArrayLike | None = None,
    q: ArrayLike | None = None,
    visits: ArrayLike | None = None,
    agent: object = None,
    *,
    losses: ArrayLike | None = None,
    decimals: int | None = None,
) -> str:
    """Write what `draw` shows as labelled tables. The arguments are as `draw` takes them.

    Returns:
        A table for each layer. A large map is cropped around the agent, or else the start.

    Raises:
        ValueError: If a table does not fit the world, or an argument is out of range.

    Example:
        >>> from gridworld_env import describe
        >>> print(describe("S.G", values=[0.8, 1, 0], decimals=1))
        Values
             0    1    2
        0  0.8  1.0  0.0
    """
    panel = Panel.of(world, values, policy, q, visits, agent, losses=losses)
    return describe_layers(panel.world, panel.layers, panel.agent, decimals=decimals)


def notebook_png(world: World, size: int | None = None, **layers: Any) -> bytes:
    """`draw`'s picture as the bytes of a PNG, by default of a size that suits a notebook."""
    size = size or min(NOTEBOOK_CELL * max(world.shape), NOTEBOOK_SIDE)
    return svg.png(draw(world, size=size, **layers))


# Set here, since pictures are made of worlds and world.py must not import them.
World._repr_png_ = notebook_png  # type: ignore[attr-defined]

FIGURE_TYPES, ANIMATION_TYPES = (".svg", ".pdf", ".png"), (".gif", ".pdf")
MOST_PANELS = 24  # with more, the panels are too small to read
MOST_FRAMES = 200  # Pillow holds them all in memory
FRAME_TIME, LAST_FRAME_TIME, RUNNING_TIME = 600, 2000, 15_000  # ms; many frames go faster


def save_figure(
    path: str | os.PathLike[str],
    panels: Panel | Iterable[Panel],
    title: str = "",
    size: int | None = None,
    *,
    style: str = "colour",
    decimals: int | None = None,
) -> None:
    """Save panels side by side. They share one colour scale and one count of decimals.

    Args:
        path: A file that ends in .svg, .pdf or .png.
        panels: One `Panel`, or up to 24.
        title: Small print below the picture.
        size: The most pixels along the longer side of one grid.
        style: "colour", or "print" for black and white.
        decimals: How many decimals every number gets. The default suits the numbers.

    Raises:
        ValueError: If an argument is out of range, the file cannot be written, or matplotlib is
            not installed.

    Example:
        >>> from gridworld_env import Panel, save_figure
        >>> panels = [Panel.of("S.G", [0, v, 0], heading=f"V = {v}") for v in (0.5, 1)]
        >>> save_figure("two.pdf", panels, style="print", decimals=2)
    """
    kind, panels = _type_of(path, FIGURE_TYPES), _listed(panels, MOST_PANELS)
    from gridworld_env.render import vector

    page = Page.of(panels, size, shared_looks(panels, style, decimals), title)
    with writing(path) as file:
        vector.save(file, kind, [page], sharpness=1 if size else 2)


def save_animation(
    path: str | os.PathLike[str],
    panels: Panel | Iterable[Panel],
    title: str = "",
    size: int | None = None,
    *,
    style: str = "colour",
    decimals: int | None = None,
) -> None:
    """Save panels one after another. They share one colour scale and one count of decimals.

    Args:
        path: A file that ends in .gif, or in .pdf for a page for each panel.
        panels: Up to 200 panels, whose worlds have one shape.
        title: Small print below the picture.
        size: The most pixels along the longer side of the grid.
        style: "colour", or "print" for black and white.
        decimals: How many decimals every number gets. The default suits the numbers.

    Raises:
        ValueError: If an argument is out of range, the file cannot be written, or a PDF is asked
            for and matplotlib is not installed.
    """
    kind, panels = _type_of(path, ANIMATION_TYPES), _listed(panels, MOST_FRAMES)
    if len({panel.world.shape for panel in panels}) > 1:
        raise ValueError("the panels' worlds differ in shape; give an animation only one shape")
    if any(panel.heading for panel in panels):  # leave room in every frame, or the grid would jump
        panels = [panel._replace(heading=panel.heading or " ") for panel in panels]
    looks = shared_looks(panels, style, decimals)

    def page(panel: Panel, look: Look) -> Page:
        return Page.of([panel], size, [look], title)

    if kind == "pdf":
        from gridworld_env.render import vector

        with writing(path) as file:
            vector.save(file, kind, map(page, panels, looks))
    else:
        from gridworld_env.render.raster import pixels

        # One panel of each look is enough for the palette, since its bar has all the colours.
        lasts = dict(zip(looks, panels, strict=True))
        sample = np.vstack([pixels(page(panel, look).scene) for look, panel in lasts.items()])
        pace = min(FRAME_TIME, RUNNING_TIME // len(panels))
        frames = (pixels(each.scene) for each in map(page, panels, looks))
        save_gif(path, frames, [pace] * (len(panels) - 1) + [LAST_FRAME_TIME], sample)


def save_gif(
    path: str | os.PathLike[str],
    frames: Iterable[NDArray[np.uint8]],
    milliseconds: list[int],
    sample: NDArray[np.uint8],
) -> None:
    """Save RGB frames as a GIF, each shown for its own time.

    Every frame uses the colours of the picture `sample`, so that none flickers.
    """
    from PIL import Image

    # Of colours that look alike, the commonest is kept as it is, so that flat areas get no tint.
    counted = Image.fromarray(sample).getcolors(256**3) or []
    colours = np.array([colour for _, colour in sorted(counted, reverse=True)], np.uint8)
    _, firsts = np.unique(colours // 8, axis=0, return_index=True)
    palette = Image.new("P", (1, 1))
    palette.putpalette(colours[np.sort(firsts)[:255]].tobytes())
    images = (
        Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE)
        for frame in frames
    )
    options = {"append_images": images, "duration": milliseconds, "loop": 0}
    with writing(path) as file:
        next(images).save(file, "GIF", save_all=True, **options)


def _type_of(path: str | os.PathLike[str], types: Sequence[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in types:
        raise ValueError(f"cannot tell what to write to {path}; end it in {' or '.join(types)}")
    return suffix[1:]


def _listed(panels: Panel | Iterable[Panel], most: int) -> list[Panel]:
    listed = [panels] if isinstance(panels, Panel) else list(islice(panels, most + 1))
    if not 1 <= len(listed) <= most:
        raise ValueError(f"there are {'too many' if listed else 'no'} panels; give 1 to {most}")
    return listed
