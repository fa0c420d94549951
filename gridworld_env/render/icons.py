"""The shapes that are drawn on cells.

A point is the complex number x + yj, so that one multiplication both turns and scales a shape.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridworld_env.render.palette import ALERT, FAINT, GOLD, INK, PAPER, Colour

Outline = tuple[complex, ...]  # corners, as x + yj, in a square from -1 to 1
Icon = tuple[tuple[Colour, Outline], ...]  # filled in this order
Step = tuple[int, int]  # rows down, columns right

SQUARE = (-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j)
STAY_SQUARE = 0.3  # half the side of the square that holds the Q of staying put


def as_points(corners: ArrayLike) -> NDArray[np.float64]:
    """Turn complex numbers into an array whose last axis is (x, y)."""
    return np.stack([np.real(corners), np.imag(corners)], axis=-1)


def _way(step: Step) -> complex:
    """The direction of a step, with length 1."""
    return complex(step[1], step[0]) / abs(complex(*step))


def _placed(outline: Iterable[complex], times: complex, at: complex = 0) -> Outline:
    return tuple(complex(at + times * corner) for corner in outline)


def _disc(radius: float, at: complex = 0) -> Outline:
    return _placed(np.exp(np.arange(48) * np.pi / 24 * 1j), radius, at)


def _hollow(outer: Outline, inner: Outline) -> Outline:
    return (*outer, outer[0], inner[0], *inner[::-1])


def _arrow(step: Step, tail: float, tip: float, head: float, shaft: float) -> Outline:
    neck = tip - head * 1.2
    side = [tail + shaft * 1j, neck + shaft * 1j, neck + head * 1j]
    return _placed((*side, tip, *(corner.conjugate() for corner in side[::-1])), _way(step))


def has_diagonals(steps: tuple[Step, ...]) -> bool:
    """Whether any step is diagonal. A cell then shows Q in nine squares, and not in wedges."""
    return any(down and right for down, right in steps)


@cache
def arrows(steps: tuple[Step, ...]) -> Icon:
    """One arrow, or a fan of them for a tie, as large as will fit. Staying put is a dot."""
    if len(steps) == 1:
        lone = _arrow(steps[0], -0.85, 0.9, 0.52, 0.11) if any(steps[0]) else _disc(0.34)
        return ((INK, lone),)
    head, shaft = (0.21, 0.06) if has_diagonals(steps) else (0.3, 0.07)
    fan = [_arrow(step, -shaft, 1, head, shaft) if any(step) else _disc(head) for step in steps]
    corners = as_points(np.concatenate(fan))
    low, high = corners.min(axis=0), corners.max(axis=0)
    zoom = 1.96 / (high - low).max()
    return tuple((INK, _placed(each, zoom, -zoom * complex(*(low + high)) / 2)) for each in fan)


def wedge(step: Step, steps: tuple[Step, ...]) -> Outline:
    """The part of a cell that holds the Q of one of `steps`."""
    if has_diagonals(steps):
        return _placed(SQUARE, 1 / 3, complex(step[1], step[0]) * 2 / 3)
    if not any(step):
        return _placed(SQUARE, STAY_SQUARE)
    inner = STAY_SQUARE if (0, 0) in steps else 0
    return _placed((1 - 1j, 1 + 1j, inner * (1 + 1j), inner * (1 - 1j)), _way(step))


@cache
def seams(steps: tuple[Step, ...]) -> tuple[Outline, ...]:
    """The lines between the wedges."""
    if has_diagonals(steps):
        return tuple(_placed((-1 + 1j / 3, 1 + 1j / 3), 1j**turn) for turn in range(4))
    inner = STAY_SQUARE * (1 + 1j) if (0, 0) in steps else 0
    lines = ((1 + 1j, inner), (inner, inner * 1j)) if inner else ((1 + 1j, 0),)
    return tuple(_placed(line, 1j**turn) for line in lines for turn in range(4))


def number_places(steps: tuple[Step, ...]) -> tuple[list[complex], float]:
    """The middle of each wedge's number, and the width that it may take, in cells."""
    across, down, room = (0.285, 0.29, 0.27) if (0, 0) in steps else (0.25, 0.29, 0.33)
    if has_diagonals(steps):
        across, down, room = 1 / 3, 1 / 3, 0.28
    return [complex(col * across, row * down) for row, col in steps], room


@cache
def pointer(step: Step, steps: tuple[Step, ...]) -> Icon:
    """The mark of a chosen action on Q: an arrowhead on a wedge, or a frame on a square."""
    if any(step) and not has_diagonals(steps):
        return ((INK, _placed((0.83 - 0.1j, 0.95, 0.83 + 0.1j), _way(step))),)
    corners = wedge(step, steps)
    middle, half = sum(corners) / len(corners), (corners[1] - corners[0]) / 2
    outer, inner = (_placed(SQUARE, half - inset, middle) for inset in (0.02, 0.05))
    return ((INK, _hollow(outer, inner)),)


@cache
def badge(step: Step, fill: Colour) -> Icon:
    """A move, as an arrow on a disc. A white disc is a move that was only meant."""
    rim, ink = (FAINT, FAINT) if fill == PAPER else (PAPER, PAPER)
    return (rim, _disc(0.98)), (fill, _disc(0.88)), (ink, _arrow(step, -0.55, 0.62, 0.44, 0.12))


@cache
def face(looking: Step, slipped: bool) -> Icon:
    """The agent, which looks the way that it meant to go."""
    glance = 0.1 * _way(looking) if any(looking) else 0
    eyes = glance - 0.32 - 0.1j, glance + 0.32 - 0.1j
    return (
        (INK, _disc(0.98)),
        (ALERT if slipped else GOLD, _disc(0.89)),
        *((PAPER, _disc(0.26, eye)) for eye in eyes),
        *((INK, _disc(0.14, eye + glance)) for eye in eyes),
    )


@cache
def wind(push: Step) -> Icon:
    """A chevron for each cell of push, up to three."""
    count, way = min(max(map(abs, push)), 3), _way(push)
    chevron = (0, -0.6 + 0.7j, -0.85 + 0.7j, -0.25, -0.85 - 0.7j, -0.6 - 0.7j)
    tips = 0.45 + 0.55 * (np.arange(count) - (count - 1) / 2)
    return tuple((INK, _placed(chevron, way, way * tip)) for tip in tips)


def cliff(depths: Colour) -> Icon:
    """A ledge, and rock that falls away into the depths. Cliffs side by side join up."""
    across = np.linspace(-1, 1, 9)
    rock = across + 1j * np.array([-0.4, 0.0, -0.45, -0.2, -0.5, 0.05, -0.35, -0.15, -0.4])
    ledge = across + 1j * np.array([-0.74, -0.62, -0.78, -0.68, -0.8, -0.6, -0.76, -0.66, -0.74])
    top = 1 - 1j, -1 - 1j
    return (depths, SQUARE), ((104, 88, 80), (*rock, *top)), ((190, 168, 138), (*ledge, *top))


def frame(cell: int, colour: Colour, weight: float = 1, inset: float = 0) -> tuple[Icon, int]:
    """A border for a cell that is `cell` pixels across, and the size at which to stamp it.

    `weight` multiplies its usual thickness, and it lies `inset` such thicknesses inside the cell.
    """
    thickness = max(cell // 32, 2)
    size = max(cell - 2 * round(inset * thickness), 8)  # a smaller frame could not be seen
    inner = max(1 - 2 * weight * thickness / size, 0)
    return ((colour, _hollow(_rounded(1, 0.12), _rounded(inner, max(inner - 0.88, 0)))),), size


def _rounded(half: float, radius: float) -> Outline:
    """A square with round corners."""
    corner = (half - radius) * (1 + 1j) + radius * _QUARTER
    return tuple(point for turn in range(4) for point in _placed(corner, 1j**turn))


_QUARTER = np.exp(np.linspace(0, np.pi / 2, 7) * 1j)
_STAR = -1j * np.exp(np.arange(10) * np.pi / 5 * 1j) * np.tile([1, 0.5], 5)
_BAR = (0.34 + 0.07j, 0.34 - 0.07j, -0.34 - 0.07j, -0.34 + 0.07j)

GOAL: Icon = ((INK, _placed(_STAR, 1, 0.08j)), (GOLD, _placed(_STAR, 0.9, 0.08j)))
PIT: Icon = (
    (PAPER, _disc(0.92)),
    ((24, 8, 14), _disc(0.82)),
    *((PAPER, _placed(_BAR, way)) for way in (1 + 1j, 1 - 1j)),
)
PORTAL: Icon = tuple((PAPER, _hollow(_disc(r), _disc(r - 0.1))) for r in (0.9, 0.58, 0.26))
START: Icon = ((INK, _hollow(_disc(0.98), _disc(0.48))), (GOLD, _hollow(_disc(0.87), _disc(0.6))))
UNDERLINE: Icon = ((INK, (-0.8 + 0.5j, 0.8 + 0.5j, 0.8 + 0.62j, -0.8 + 0.62j)),)
# Where four cells meet, this rounds their corners.
CORNERS: Icon = tuple(
    (PAPER, _placed((0, 1, *(1 + 1j - 0.85 * _QUARTER[::-1]), 1j), 1j**turn)) for turn in range(4)
)
