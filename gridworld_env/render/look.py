"""How cells and numbers become colours and words. Pictures that are compared share one look."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gridworld_env.cells import Cell
from gridworld_env.checks import WorldError, number, one_of, shown
from gridworld_env.render import palette
from gridworld_env.render.layers import Layers
from gridworld_env.render.numerals import NOISE, Numerals, extremes, sample, with_minus
from gridworld_env.render.palette import SHADES, Ramp, Theme
from gridworld_env.world import World

Words = NDArray[Any]  # of strings
Pictures = Sequence[tuple[World, Layers]]

OUTLIER = 3  # an outlier is over this many times as far from 0 as any usual number
MOST_OUTLIERS = 0.25  # of the numbers; more would leave much of a picture in one colour


class Kinds(NamedTuple):
    """What a picture says of each entry of a world's legend. Index these arrays with a layout."""

    colour: NDArray[np.uint8]  # where no layer colours the cell
    # "floor" is any cell that an agent stands on. A "cliff" is a "portal" that has a cost.
    role: Words  # one of those, or "wall", "goal" or "pit"
    wind: NDArray[np.intp]  # (kinds, 2)
    reward: Words
    destination: Words  # of a teleport
    short_note: Words  # for the corner of a small cell
    long_note: Words


def kinds_of(world: World, theme: Theme) -> Kinds:
    """The table for a world. It is cached, since a map of rewards has a kind for every cell."""
    return _kinds(world, world.legend, theme)  # equal worlds may order their legends differently


@lru_cache(4)
def _kinds(world: World, legend: tuple[Cell, ...], theme: Theme) -> Kinds:
    columns = zip(*(_row(world, cell, theme) for cell in legend), strict=True)
    return Kinds(*map(np.array, columns))


def _row(world: World, cell: Cell, theme: Theme) -> tuple[object, ...]:
    target, pay = world.teleports.get(cell), world.reward_of(cell)
    reward = with_minus(f"{pay:+.4g}") if pay else "0"
    destination = "" if target is None else "to {},{}".format(*divmod(target, world.shape[1]))
    role: str = cell.ending or ("wall" if cell.wall else "floor")
    if destination and not world.holds(cell):
        role = "cliff" if (cell.reward or 0) < 0 else "portal"
    # The symbol is shown only if no other mark says what kind of cell this is.
    paying = cell.reward is not None and not destination
    plain = paying or any(cell.wind) or cell.start or cell.symbol in (".", "S", "F")
    notes = [
        "" if plain else cell.symbol,
        "" if cell.reward is None else reward,
        destination,
        "" if cell.slip is None else f"slip {cell.slip.total:.2g}",
    ]
    short_note, long_note = (" ".join(filter(None, some)) for some in (notes[:2], notes))
    colour = np.array(getattr(theme, role), np.uint8)
    return colour, role, cell.wind, reward, destination, short_note, long_note


def _in_cells(world: World, table: NDArray[np.float64], *roles: str) -> NDArray[np.float64]:
    """A sample of the numbers that a table has in the cells with these roles."""
    wanted = np.isin(kinds_of(world, palette.COLOUR).role, roles)
    return sample(table[wanted.take(world.layout.ravel())])


class Scale(NamedTuple):
    """A linear map from numbers to colours. Call it to colour an array.

    Attributes:
        label: What the numbers are, for the colour bar.
        ramp: The colours.
        low: The least number on the scale.
        high: The greatest.
        outliers: Whether there are outliers below `low`, and above `high`.
    """

    label: str
    ramp: Ramp
    low: float
    high: float
    outliers: tuple[bool, bool] = (False, False)

    @classmethod
    def of(cls, pictures: Pictures, theme: Theme = palette.COLOUR) -> Self | None:
        """One scale for the cells of several pictures, or None if none of them has numbers."""
        labels, numbers = set(), []
        for world, layers in pictures:
            if layers.coloured is not None:
                labels.add(layers.label)
                numbers.append(_in_cells(world, layers.coloured, "floor"))
        if not numbers:
            return None
        label = labels.pop() if len(labels) == 1 else "value"
        are_amounts = all(layers.amounts is not None for _, layers in pictures)
        ramp = theme.amounts if are_amounts else theme.values
        least, low, high, most = extremes(np.concatenate(numbers))
        least = min(least, 0.0) if are_amounts else least
        reach = max(-low, high)
        outliers = 0 < OUTLIER * reach < -least, 0 < OUTLIER * reach < most
        low = -reach if outliers[0] else least
        high = reach if outliers[1] else most
        return cls(label, ramp, low, high, outliers)

    def covers(self, numbers: NDArray[np.float64]) -> bool:
        """Whether these numbers are on the scale, apart from a few that it shows as outliers."""
        beyond = np.array([np.mean(numbers < self.low), np.mean(numbers > self.high)])
        return bool((beyond <= MOST_OUTLIERS * np.array(self.outliers)).all())

    def _ends(self) -> tuple[float, float]:
        """The numbers that the first and the last shade of the ramp stand for."""
        low, high = self.low, self.high
        are_alike = high - low <= NOISE * max(-low, high)
        if not self.ramp.signed:
            return (low, low + max(abs(low), 1)) if are_alike else (low, high)
        # Numbers that are all far from 0 on one side use most of its shades, but not the neutral.
        margin = np.inf if are_alike else (high - low) / 4
        neutral = float(np.clip(0, low - margin, high + margin))
        reach = max(neutral - low, high - neutral) or 1
        return neutral - reach, neutral + reach

    def __call__(self, numbers: NDArray[np.float64]) -> NDArray[np.uint8]:
        shade = np.interp(np.clip(numbers, self.low, self.high), self._ends(), (0, SHADES - 1))
        beyond = self.outliers[0] & (numbers < self.low), self.outliers[1] & (numbers > self.high)
        shade = np.select([~np.isfinite(numbers), *beyond], [SHADES + 2, SHADES, SHADES + 1], shade)
        return palette.shades(self.ramp).take(shade.round().astype(np.intp), axis=0)


class Look(NamedTuple):
    """All that decides how a grid's layers appear.

    Attributes:
        scale: The colours of the numbers, or None if no layer has numbers.
        numerals: The format of the numbers in the cells, or None to fit one to those in view.
        bar_numerals: The same for the colour bar, or None to fit one to its numbers.
        theme: The other colours.
    """

    scale: Scale | None = None
    numerals: Numerals | None = None
    bar_numerals: Numerals | None = None
    theme: Theme = palette.COLOUR

    @classmethod
    def of(
        cls,
        pictures: Pictures,
        style: str = "colour",
        decimals: int | None = None,
        limits: tuple[float, float] | None = None,
    ) -> Self:
        """One look for several pictures. The other arguments are as `draw` takes them."""
        theme = palette.THEMES[one_of(style, "style", palette.THEMES)]
        fixed = None if decimals is None else Numerals.fixed(decimals)
        if (scale := Scale.of(pictures, theme)) is None:
            return cls(theme=theme)
        if limits is not None:
            scale = Scale(scale.label, scale.ramp, *_checked_limits(limits))
        written = [
            _in_cells(world, layers.written, "floor", "goal", "pit")
            for world, layers in pictures
            if layers.written is not None
        ]
        return cls(scale, fixed or Numerals.brief(np.concatenate(written)), fixed, theme)


def _checked_limits(limits: tuple[float, float]) -> tuple[float, float]:
    ends = [number(end, "a limit") for end in np.ravel(limits)]
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise WorldError(f"limits is {shown(limits)}; give (low, high), with low below high")
    return ends[0], ends[1]
