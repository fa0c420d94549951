"""The colours, and the two themes: one for a screen and one for black-and-white print.

A cell that stands for a number is light, and takes dark ink. On a screen, every other kind of cell
is dark, so that none can be taken for a number.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Colour = tuple[int, int, int]

PAPER = (255, 255, 255)
BLACK = (0, 0, 0)
INK = (28, 33, 44)
FAINT = (100, 108, 122)
RULE = (208, 213, 221)
BACKDROP = (244, 245, 247)
GOLD = (255, 205, 56)  # the agent, and a goal's star
ALERT = (200, 20, 110)  # a slip, and what has just changed
NOT_FINITE = (176, 176, 176)
LUMA = (0.299, 0.587, 0.114)  # how much red, green and blue add to lightness, by BT.601


class Ramp(NamedTuple):
    """The colours of numbers.

    Attributes:
        stops: Evenly spaced colours, from the lowest number to the highest.
        below: The colour of an outlier below the scale.
        above: The colour of an outlier above it.
        signed: Whether the middle stop stands for 0.
    """

    stops: tuple[Colour, ...]
    below: Colour
    above: Colour
    signed: bool = False


class Theme(NamedTuple):
    """The colours of a picture."""

    values: Ramp  # also for Q
    amounts: Ramp  # for visits and losses
    floor: Colour
    wall: Colour
    goal: Colour
    pit: Colour
    portal: Colour
    cliff: Colour
    label: Colour  # the ink on goals and pits
    rule: Colour  # the lines between cells
    seam: Colour  # the lines between the parts of a cell that shows Q


# Blue and orange stay apart in every common form of colour blindness.
LOSSES = (240, 140, 94), (246, 172, 132), (251, 209, 183)
GAINS = (194, 222, 244), (142, 194, 235), (96, 165, 224)
NEUTRAL = (241, 241, 241)
COLOUR = Theme(
    values=Ramp((*LOSSES, NEUTRAL, *GAINS), (226, 100, 62), (58, 138, 212), signed=True),
    amounts=Ramp((NEUTRAL, (216, 198, 238), (184, 150, 224)), NEUTRAL, (158, 116, 212)),
    floor=(234, 237, 241),
    wall=(88, 96, 112),
    goal=(20, 112, 80),
    pit=(112, 22, 44),
    portal=(72, 36, 148),
    cliff=(30, 28, 36),
    label=PAPER,
    rule=PAPER,
    seam=PAPER,
)
LIGHT, DARK, DARKER = (244, 244, 244), (170, 170, 170), (140, 140, 140)
PRINT = Theme(
    values=Ramp((DARK, LIGHT), DARKER, PAPER),
    amounts=Ramp((LIGHT, DARK), PAPER, DARKER),
    floor=PAPER,
    wall=BLACK,
    goal=PAPER,
    pit=PAPER,
    portal=(70, 70, 70),
    cliff=BLACK,
    label=BLACK,
    rule=BLACK,
    seam=(120, 120, 120),
)
THEMES = {"colour": COLOUR, "print": PRINT}
SHADES = 255  # along a ramp; an odd count gives 0 a shade of its own


@cache
def shades(ramp: Ramp) -> NDArray[np.uint8]:
    """A ramp's shades, and then its colours for below, above and a number that is not finite."""
    at = np.linspace(0, SHADES - 1, len(ramp.stops))
    channels = [np.interp(np.arange(SHADES), at, channel) for channel in np.transpose(ramp.stops)]
    return np.vstack([np.transpose(channels), ramp.below, ramp.above, NOT_FINITE]).astype(np.uint8)


def grey(colour: Colour) -> Colour:
    """The grey that is as light as a colour."""
    level = round(float(np.dot(colour, LUMA)))
    return level, level, level
