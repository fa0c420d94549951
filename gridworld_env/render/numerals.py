"""How the numbers of a picture are written, and which of them are outliers."""

import math
import re
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gridworld_env.checks import whole

SAMPLE = 2000  # this many numbers are enough to tell how a larger table is spread
NOISE = 1e-7  # a smaller relative difference comes from the solver, and not from the world
MOST_DECIMALS = 15  # a float holds no more


class Numerals(NamedTuple):
    """One format for all the numbers of a table. Call it to write a number.

    Attributes:
        style: A format specification, such as `z.2f`.
        reach: A number of this size or more is an outlier, and gets a format of its own.
        digits: The significant digits of an outlier.
    """

    style: str
    reach: float = math.inf
    digits: int = 3

    @classmethod
    def fixed(cls, decimals: int) -> Self:
        """The same count of decimals for every number."""
        return cls(f"z.{whole(decimals, 'decimals', 0, MOST_DECIMALS)}f")

    @classmethod
    def fitting(cls, numbers: NDArray[np.float64], digits: int) -> Self:
        """About `digits` significant digits for the largest number that is not an outlier."""
        _, low, high, _ = extremes(numbers)
        largest = max(-low, high)
        return cls(_style(largest, digits), 10 * (largest or 1), digits)

    @classmethod
    def brief(cls, numbers: NDArray[np.float64]) -> Self:
        """A short format, for a picture.

        Whole numbers get no decimals. Others get three significant digits, or up to five if they
        are so close together that they would all look the same.
        """
        finite = numbers[np.isfinite(numbers)]
        if ((abs(finite - finite.round()) <= NOISE * abs(finite)) & (abs(finite) < 1e6)).all():
            return cls.fixed(0)
        _, low, high, _ = extremes(finite)
        largest = max(-low, high) or 1
        spread = (high - low) / largest
        extra = (spread < 0.03) + (spread < 0.003) if spread > NOISE else 0
        return cls(_style(largest, 3 + extra), 10 * largest)

    def __call__(self, number: float) -> str:
        usual = abs(number) < self.reach or not math.isfinite(number)
        return format(number, self.style if usual else _style(abs(number), self.digits))

    def typeset(self, numbers: NDArray[np.float64]) -> list[str]:
        """Write each number as a picture shows it, with a true minus sign."""
        distinct, places = np.unique(numbers, return_inverse=True)
        words = np.array([with_minus(self(number)) for number in distinct.tolist()], object)
        return list(words[places])


class Tally(NamedTuple):
    """How far a rollout has come. `earned` is the discounted return of the episode so far."""

    episode: int = 0
    step: int = 0
    reward: float = 0.0
    earned: float = 0.0

    def next_episode(self) -> "Tally":
        """The tally after a reset. An episode with no steps does not count."""
        return Tally(self.episode + 1 if self.step else max(self.episode, 1))

    def after(self, reward: float, gamma: float) -> "Tally":
        """The tally after one more step."""
        return Tally(self.episode, self.step + 1, reward, self.earned + gamma**self.step * reward)

    def written(self) -> dict[str, str]:
        """Each number in words, by its name."""
        return {
            "Episode": f"{self.episode:,}",
            "Step": f"{self.step:,}",
            "Last reward": with_minus(f"{self.reward:+z.4g}") if self.step else "",
            "Return so far": with_minus(f"{self.earned:z.3f}"),
        }


def with_minus(words: str) -> str:
    """Words with a true minus sign in place of each hyphen that stands for one."""
    return re.sub(r"-(?=[\d ]|inf)", "−", words)


def _style(size: float, digits: int) -> str:
    """A format that shows a number of this size to about `digits` significant digits."""
    size = size or 1.0
    if not 1e-3 <= size < 1e6:
        return f"z.{max(digits - 3, 1)}e"
    return f"z.{max(digits - 1 - max(math.floor(math.log10(size)), 0), 0)}f"


def sample(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """The finite numbers. Of very many, an even sample that includes the least and the greatest."""
    finite = numbers[np.isfinite(numbers)]
    if finite.size <= SAMPLE:
        return finite
    spaced = np.linspace(0, finite.size - 1, SAMPLE - 2).astype(np.intp)
    return np.append(finite[spaced], (finite.min(), finite.max()))


def extremes(numbers: NDArray[np.float64]) -> tuple[float, float, float, float]:
    """Find the range of the finite numbers, with and without their outliers.

    The usual numbers begin as the middle half. Their range then grows outward, until it meets a
    gap that is wider than the range so far. The numbers beyond that gap are outliers, provided
    that they would take up most of the whole range.

    Returns:
        The least number, the least and the greatest usual number, and the greatest number.
    """
    if not (spaced := sample(numbers)).size:
        return 0.0, 0.0, 0.0, 0.0
    least, most = float(spaced.min()), float(spaced.max())
    mantissa, exponent = np.frexp(spaced)
    # Many cells have the same value, or nearly the same. Each such value is counted once.
    _, firsts = np.unique(np.ldexp(mantissa.round(4), exponent), return_index=True)
    ranked = spaced[firsts]
    ranked[[0, -1]] = least, most
    inner = max(len(ranked) // 4, 1)

    def edge(rising: NDArray[np.float64]) -> float:
        tail = rising[-1 - inner :]
        wide = np.diff(tail, append=np.inf) > tail - rising[inner]
        return float(tail[wide.argmax()])

    if len(ranked) >= 4:
        median = float(np.median(spaced))  # a value that most cells have is never an outlier
        low, high = min(-edge(-ranked[::-1]), median), max(edge(ranked), median)
        if high - low < (most - least) / 2:
            return least, low, high, most
    return least, least, most, most
