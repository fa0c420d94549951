"""The colours, and the two themes: one for a screen and one for black-and-white print."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Colour = tuple[int, int, int]
Stops = tuple[Colour, ...]  # evenly spaced along a ramp, from the lowest number to the highest

PAPER = (255, 255, 255)
BLACK = (0, 0, 0)
INK = (24, 28, 38)
INKS = (INK, PAPER)  # for a light background, and for a dark one
FAINT = (108, 114, 128)
FLOOR = (236, 238, 242)
WALL = (48, 50, 58)
GOAL = (255, 247, 214)
GOLD = (250, 190, 30)
PIT = (196, 72, 60)
AGENT = (255, 122, 26)
PORTAL = (150, 60, 200)
NOT_FINITE = (120, 120, 120)
LUMA = (0.299, 0.587, 0.114)  # how much red, green and blue add to lightness, by BT.601


class Theme(NamedTuple):
    """The colours of a picture. Each ramp runs one way in lightness, so it reads in greyscale."""

    values: Stops  # also for Q
    amounts: Stops  # for visits and losses
    floor: Colour
    wall: Colour
    goal: Colour
    pit: Colour
    portal: Colour
    rule: Colour  # the lines between cells
    seam: Colour  # the lines between the parts of a cell that shows Q


COLOUR = Theme(
    values=((52, 78, 160), (44, 130, 184), (84, 182, 182), (170, 220, 172), (240, 246, 190)),
    amounts=((250, 247, 250), (226, 184, 220), (190, 106, 180), (122, 36, 130)),
    floor=FLOOR,
    wall=WALL,
    goal=GOAL,
    pit=PIT,
    portal=PORTAL,
    rule=PAPER,
    seam=PAPER,
)
# Every grey of a ramp is light, so that black numbers can be read on it and it is never a wall's.
PRINT = Theme(
    values=((165, 165, 165), (250, 250, 250)),
    amounts=((250, 250, 250), (165, 165, 165)),
    floor=PAPER,
    wall=BLACK,
    goal=PAPER,
    pit=PAPER,
    portal=(80, 80, 80),
    rule=BLACK,
    seam=(140, 140, 140),
)
THEMES = {"colour": COLOUR, "print": PRINT}


@cache
def ramp(stops: Stops) -> NDArray[np.uint8]:
    """256 colours that run through the stops, and one more for a number that is not finite."""
    at = np.linspace(0, 255, len(stops))
    channels = [np.interp(np.arange(256), at, channel) for channel in zip(*stops, strict=True)]
    return np.vstack([np.transpose(channels), NOT_FINITE]).astype(np.uint8)


def is_dark(colours: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Whether white ink shows better than black on each of these colours."""
    dark: NDArray[np.bool_] = colours @ np.array(LUMA) < 128
    return dark


def grey(colour: Colour) -> Colour:
    """The grey that is as light as a colour."""
    level = round(float(np.dot(colour, LUMA)))
    return level, level, level
