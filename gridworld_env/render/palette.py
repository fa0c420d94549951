"""Colours. Each scale runs one way in lightness, so it reads in greyscale and to any eye."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gridworld_env.render.layers import Layers, number_format
from gridworld_env.world import World

Colour = tuple[int, int, int]

PAPER = (255, 255, 255)
INK = (24, 28, 38)
FAINT = (108, 114, 128)
FLOOR = (236, 238, 242)
WALL = (48, 50, 58)
GOAL = (255, 247, 214)
GOLD = (250, 190, 30)
PIT = (196, 72, 60)
AGENT = (255, 122, 26)
PORTAL = (150, 60, 200)
HOPELESS = (150, 140, 150)  # a value that is not finite
CROWD = 2000


def _ramp(*stops: Colour) -> NDArray[np.uint8]:
    at = np.linspace(0, 255, len(stops))
    channels = [np.interp(np.arange(256), at, channel) for channel in zip(*stops, strict=True)]
    return np.vstack([np.transpose(channels), HOPELESS]).astype(np.uint8)


VALUE_RAMP = _ramp((52, 78, 160), (44, 130, 184), (84, 182, 182), (170, 220, 172), (240, 246, 190))
VISIT_RAMP = _ramp((250, 247, 250), (226, 184, 220), (190, 106, 180), (122, 36, 130))


class Scale(NamedTuple):
    """Numbers to colours."""

    title: str
    low: float
    high: float
    ramp: NDArray[np.uint8]

    @classmethod
    def of(cls, world: World, layers: Layers) -> Self | None:
        """The scale of whichever layer colours the cells: visits, else Q, else values."""
        choices = ("visits", layers.visits), ("Q", layers.q), ("value", layers.values)
        for title, numbers in choices:
            if numbers is not None:
                shown = numbers[world.per_state(world.holds)]
                shown = shown[np.isfinite(shown)]
                low, high = (shown.min(), shown.max()) if shown.size else (0, 0)
                if title == "visits":
                    return cls(title, min(low, 0), high or 1, VISIT_RAMP)
                if shown.size > CROWD:
                    # A few sealed-off cells should not squeeze all the others into one colour.
                    usual = np.quantile(shown[:: shown.size // CROWD], 0.02)
                    if usual - low > (high - usual) / 2 > 0:
                        return cls(f"{title}, at most", float(usual), high, VALUE_RAMP)
                return cls(title, low, high, VALUE_RAMP)
        return None

    def __call__(self, numbers: NDArray[np.float64]) -> NDArray[np.uint8]:
        span = self.high - self.low
        share = (numbers - self.low) / span if span > 0 else np.full(numbers.shape, 0.5)
        index = np.where(np.isfinite(numbers), np.clip(share, 0, 1) * 255, 256)
        return self.ramp.take(index.astype(np.intp), axis=0)

    def label(self, number: float) -> str:
        return format(number, number_format(np.array([self.low, self.high]), 3))


def is_dark(colours: NDArray[np.uint8]) -> NDArray[np.bool_]:
    dark: NDArray[np.bool_] = colours @ np.array([0.299, 0.587, 0.114]) < 135
    return dark
