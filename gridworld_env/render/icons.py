"""The shapes that are drawn on cells.

A point is the complex number x + yj, so that one multiplication both turns and scales a shape.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridworld_env.render.palette import AGENT, GOLD, INK, PAPER, Colour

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
def arrows(steps: tuple[Step, ...], colour: Colour) -> Icon:
    """One arrow, or a fan of them for a tie, as large as will fit. Staying put is a dot."""
    if len(steps) == 1:
        lone = _arrow(steps[0], -0.8, 0.9, 0.56, 0.15) if any(steps[0]) else _disc(0.34)
        return ((colour, lone),)
    head, shaft = (0.21, 0.06) if has_diagonals(steps) else (0.34, 0.09)
    fan = [_arrow(step, -shaft, 1, head, shaft) if any(step) else _disc(head) for step in steps]
    corners = as_points(np.concatenate(fan))
    low, high = corners.min(axis=0), corners.max(axis=0)
    zoom = 1.96 / (high - low).max()
    return tuple((colour, _placed(each, zoom, -zoom * complex(*(low + high)) / 2)) for each in fan)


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


def number_place(step: Step, steps: tuple[Step, ...]) -> tuple[complex, float]:
    """The middle of a wedge's number, and the width that it may take."""
    down, right = step
    if has_diagonals(steps):
        return complex(right, down) * 2 / 3, 0.58
    across, room = (0.57, 0.54) if (0, 0) in steps else (0.5, 0.68)
    return complex(right * across, down * 0.62), room


@cache
def underline(colour: Colour) -> Icon:
    """A bar below a number."""
    return ((colour, (-0.8 + 0.5j, 0.8 + 0.5j, 0.8 + 0.62j, -0.8 + 0.62j)),)


@cache
def pointer(step: Step, steps: tuple[Step, ...], colour: Colour) -> Icon:
    """The mark of a chosen action on Q: an arrowhead on a wedge, or a frame on a square."""
    if any(step) and not has_diagonals(steps):
        return ((colour, _placed((0.85 - 0.1j, 0.97, 0.85 + 0.1j), _way(step))),)
    corners = wedge(step, steps)
    middle, half = sum(corners) / len(corners), (corners[1] - corners[0]) / 2
    outer, inner = (_placed(SQUARE, half - inset, middle) for inset in (0.02, 0.05))
    return ((colour, _hollow(outer, inner)),)


@cache
def move(step: Step, made: bool) -> Icon:
    """The move made is a solid arrow, and a move that was only meant is hollow."""
    return (
        (INK, _arrow(step, -0.9, 1, 0.72, 0.3)),
        (AGENT if made else PAPER, _arrow(step, -0.78, 0.82, 0.46, 0.18)),
    )


@cache
def wind(push: Step, colour: Colour) -> Icon:
    """A chevron for each cell of push, up to three."""
    count, way = min(max(map(abs, push)), 3), _way(push)
    chevron = (0, -0.6 + 0.7j, -0.9 + 0.7j, -0.3, -0.9 - 0.7j, -0.6 - 0.7j)
    tips = 0.45 + 0.55 * (np.arange(count) - (count - 1) / 2)
    return tuple((colour, _placed(chevron, way, way * tip)) for tip in tips)


@cache
def hatching(colour: Colour) -> Icon:
    """Diagonal stripes, by which a wall is told from a low value even in greyscale."""
    stripes = [
        (low - 1j, high - 1j, -1 + high * 1j, -1 + low * 1j)
        for low, high in ((-0.55, -0.45), (0.45, 0.55))
    ]
    return tuple((colour, _placed(stripe, turn)) for stripe in stripes for turn in (1, -1))


def frame(cell: int, colour: Colour, weight: float = 1) -> tuple[Icon, int]:
    """A border for a cell that is `cell` pixels across, and the size at which to stamp it."""
    size = max(cell, 8)  # a smaller frame could not be seen
    inner = max(1 - 2 * weight * max(size // 30, 2) / size, 0)
    return ((colour, _hollow(SQUARE, _placed(SQUARE, inner))),), size


_STAR = -1j * np.exp(np.arange(10) * np.pi / 5 * 1j) * np.tile([1, 0.5], 5)
_BAR = (0.34 + 0.07j, 0.34 - 0.07j, -0.34 - 0.07j, -0.34 + 0.07j)
_EYES = (-0.32 - 0.14j, 0.32 - 0.14j)

GOAL: Icon = ((INK, _placed(_STAR, 1, 0.08j)), (GOLD, _placed(_STAR, 0.82, 0.08j)))
PIT: Icon = (
    ((110, 30, 28), _disc(0.96)),
    ((0, 0, 0), _disc(0.82)),
    *((PAPER, _placed(_BAR, way)) for way in (1 + 1j, 1 - 1j)),
)
START: Icon = ((INK, _hollow(_disc(0.98), _disc(0.48))), (AGENT, _hollow(_disc(0.87), _disc(0.6))))
DOT: Icon = ((INK, _disc(0.98)), (AGENT, _disc(0.75)))  # the agent in a small cell
FACE: Icon = (
    (INK, _disc(0.98)),
    (AGENT, _disc(0.86)),
    *((PAPER, _disc(0.25, eye)) for eye in _EYES),
    *((INK, _disc(0.12, eye + 0.04j)) for eye in _EYES),
)
