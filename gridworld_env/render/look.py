"""How numbers become colours and words. Pictures that are compared share one look."""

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
from gridworld_env.render.palette import Colour, Stops, Theme
from gridworld_env.world import World

Mask = NDArray[np.bool_]
Words = NDArray[Any]  # of strings


class Kinds(NamedTuple):
    """Arrays with a row for each entry of the legend. Index them with a layout."""

    colour: NDArray[np.uint8]  # where no layer colours the cell
    wall: Mask
    goal: Mask
    pit: Mask
    holds: Mask  # an agent can stand here
    passage: Mask  # a teleport on which no agent ever stands
    paying: Mask  # it is marked only by its reward
    wind: NDArray[np.intp]  # (kinds, 2)
    symbol: Words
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
    kinds = Kinds(*map(np.array, columns))
    return kinds._replace(colour=kinds.colour.astype(np.uint8))


def _row(world: World, cell: Cell, theme: Theme) -> tuple[object, ...]:
    holds, target = world.holds(cell), world.teleports.get(cell)
    reward = with_minus(f"{world.reward_of(cell):+.4g}") if world.reward_of(cell) else "0"
    destination = "" if target is None else "to {},{}".format(*divmod(target, world.shape[1]))
    paying = cell.reward is not None and not destination
    # The symbol is shown only if no other mark says what kind of cell this is.
    plain = paying or any(cell.wind) or cell.start or cell.symbol in (".", "S", "F")
    notes = [
        "" if plain else cell.symbol,
        "" if cell.reward is None else reward,
        destination,
        "" if cell.slip is None else f"slip {cell.slip.total:.2g}",
    ]
    return (
        *(_colour(cell, theme), cell.wall, cell.ending == "goal", cell.ending == "pit"),
        *(holds, cell.enterable and not holds, paying and not cell.start, cell.wind),
        *(cell.symbol, reward, destination),
        *(" ".join(filter(None, shown)) for shown in (notes[:2], notes)),
    )


def _colour(cell: Cell, theme: Theme) -> Colour:
    if cell.ending:
        return theme.goal if cell.ending == "goal" else theme.pit
    if cell.teleport is not None:
        return theme.portal
    return theme.wall if cell.wall else theme.floor


Pictures = Sequence[tuple[World, Layers]]

OUTLIERS = 0.2  # the part of the ramp, at either end, that is kept for outliers


class Scale(NamedTuple):
    """A map from numbers to colours. Call it to colour an array.

    Attributes:
        label: What the numbers are, for the colour bar.
        stops: The colours of the ramp.
        knots: Some numbers, in rising order. The scale is linear between them.
        positions: Where each knot lies on the ramp, from 0 to 1.
    """

    label: str
    stops: Stops
    knots: tuple[float, ...]
    positions: tuple[float, ...]

    @classmethod
    def of(cls, pictures: Pictures, theme: Theme = palette.COLOUR) -> Self | None:
        """One scale for the cells of several pictures, or None if none of them has numbers."""
        labels, numbers = set(), []
        for world, layers in pictures:
            if layers.coloured is not None:
                labels.add(layers.label)
                standing = kinds_of(world, theme).holds.take(world.layout.ravel())
                numbers.append(sample(layers.coloured[standing]))
        if not numbers:
            return None
        label = labels.pop() if len(labels) == 1 else "value"
        from_zero = all(layers.amounts is not None for _, layers in pictures)
        stops = theme.amounts if from_zero else theme.values
        least, low, high, most = extremes(np.concatenate([*numbers, [0.0] * from_zero]))
        if most - least <= NOISE * abs(most):
            return cls(label, stops, (most,), (0.0 if from_zero else 0.5,))
        inner = {low: OUTLIERS, high: 1 - OUTLIERS}
        knots, positions = zip(*sorted({**inner, least: 0.0, most: 1.0}.items()), strict=True)
        return cls(label, stops, knots, positions)

    def __call__(self, numbers: NDArray[np.float64]) -> NDArray[np.uint8]:
        index = np.interp(numbers, self.knots, np.multiply(self.positions, 255))
        index = np.where(np.isfinite(numbers), index, 256)
        return palette.ramp(self.stops).take(index.astype(np.intp), axis=0)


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
            scale = scale._replace(knots=_checked_limits(limits), positions=(0.0, 1.0))
        written = []
        for world, layers in pictures:
            kinds = kinds_of(world, theme)
            numbered = (kinds.holds | kinds.goal | kinds.pit).take(world.layout.ravel())
            written += [] if layers.written is None else [sample(layers.written[numbered])]
        return cls(scale, fixed or Numerals.brief(np.concatenate(written)), fixed, theme)


def _checked_limits(limits: tuple[float, float]) -> tuple[float, ...]:
    ends = tuple(number(end, "a limit") for end in np.ravel(limits))
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise WorldError(f"limits is {shown(limits)}; give (low, high), with low below high")
    return ends
