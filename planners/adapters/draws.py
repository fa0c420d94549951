"""A stand-in for `np_random` whose draws follow a script, so that every branch can be visited."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partialmethod
from itertools import pairwise
from numbers import Real
from typing import Any, NoReturn

import numpy as np

Script = tuple[int, ...]  # the option that each draw takes, in order

# The most branches that one step or reset may have.
MOST_BRANCHES = 100_000
# A loop that draws until it succeeds has no end of branches. It passes one of these two limits.
MOST_DRAWS = 1000
MANY_DRAWS, LEAST_PROBABILITY = 20, 1e-30
# A running sum of probabilities can fall short of 1 by this fraction.
ROUNDING = 1e-13
TOO_MANY = f"has too many branches: over {MOST_BRANCHES:,}, or a loop that draws until it succeeds"
FOLLOWED = "integers, choice, permutation, shuffle, binomial, and random or uniform in a comparison"
# Each draw is first made for real, which checks its arguments and shows the type of its result.
REAL = np.random.default_rng(0)


class CannotFollow(BaseException):
    """Stops the env's code. It is not an `Exception`, which that code might catch."""


class ScriptedGenerator:
    """Has the methods of NumPy's `Generator` whose results can be listed.

    Attributes:
        taken: The option that each draw has taken since `follow`.
        probability: The probability of those options.
        untaken: A script for each other option of the draws that came after the script's end.
    """

    def __init__(self) -> None:
        self.follow(())

    def follow(self, script: Script) -> None:
        """Take these options in the next draws, and the first possible option after that."""
        self._script, self.probability = script, 1.0
        self.taken: Script = ()
        self.untaken: list[Script] = []

    def pick(self, weights: Sequence[float]) -> int:
        """One draw among options with these relative probabilities."""
        possible = [option for option, weight in enumerate(weights) if weight > 0]
        if len(possible) == 1:
            return possible[0]
        draws = len(self.taken)
        if draws < len(self._script) and self._script[draws] in possible:
            option = self._script[draws]
        else:
            option = possible[0]
            self.untaken += [(*self.taken, other) for other in possible[1:]]
        self.taken += (option,)
        self.probability *= weights[option] / math.fsum(weights)
        endless = draws > (MANY_DRAWS if self.probability < LEAST_PROBABILITY else MOST_DRAWS)
        if endless or len(self.untaken) > MOST_BRANCHES:
            raise CannotFollow(TOO_MANY)
        return option

    def random(self, size: Any = None, dtype: Any = float, out: Any = None) -> Any:
        """Numbers from 0 to 1, which are decided only as far as they are compared."""
        if out is not None:
            raise CannotFollow("uses np_random.random(out=), which cannot be followed")
        return self.uniform(0.0, 1.0, size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        """Numbers from `low` to `high`, which are decided only as far as they are compared."""
        real = REAL.uniform(low, high, size)
        kind = float if isinstance(real, float) else np.float64
        drawn = [Uniform(self, [0.0, 1.0], b - a, a, kind) for a, b in _entries(real, low, high)]
        return drawn[0] if kind is float else np.array(drawn).reshape(real.shape).view(Uniforms)

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = "i8", endpoint: Any = False
    ) -> Any:
        """Whole numbers, all equally probable."""
        real = REAL.integers(low, high, size, dtype, endpoint)
        bounds = _entries(real, 0, low) if high is None else _entries(real, low, high)
        drawn = [int(a) + self.pick(_equal(int(b) - int(a) + endpoint)) for a, b in bounds]
        return _like(real, drawn)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        """The number of successes in `n` trials."""
        real = REAL.binomial(n, p, size)
        return _like(real, [self.pick(_binomial(*each)) for each in _entries(real, n, p)])

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        """Elements of `a`, or numbers below `a`."""
        if not shuffle:  # the order then depends on NumPy's algorithm
            raise CannotFollow("uses np_random.choice(shuffle=False), which cannot be followed")
        count = np.shape(a)[axis] if np.ndim(a) else a
        real = REAL.choice(count, size, replace, p)
        weights = _equal(count) if p is None else np.asarray(p, float).tolist()
        drawn = []
        for _ in range(np.size(real)):
            drawn.append(self.pick(weights))
            weights[drawn[-1]] *= replace
        indices = _like(real, drawn)
        return np.asarray(a).take(indices, axis) if np.ndim(a) else indices

    def permutation(self, x: Any, axis: int = 0) -> Any:
        """The elements of `x`, or the numbers below `x`, in a random order."""
        return self.choice(x, np.shape(x)[axis] if np.ndim(x) else x, replace=False, axis=axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Put an array, a list or another sequence in a random order."""
        if isinstance(x, np.ndarray):
            x[:] = self.permutation(x, axis)
            return
        items = list(x)
        for place, index in enumerate(self.permutation(len(items))):
            x[place] = items[index]

    def __getattr__(self, name: str) -> NoReturn:
        if name[0] == "_" or not hasattr(REAL, name):
            raise AttributeError(name)
        raise CannotFollow(f"uses np_random.{name}, and only these can be followed: {FOLLOWED}")


def _equal(count: int) -> list[float]:
    if count > MOST_BRANCHES:
        raise CannotFollow(TOO_MANY)
    return [1.0] * count


@lru_cache(256)
def _binomial(n: int, p: float) -> Sequence[float]:
    from scipy import stats

    if n >= MOST_BRANCHES:
        raise CannotFollow(TOO_MANY)
    return tuple(stats.binom.pmf(np.arange(n + 1), n, p).tolist())


def _entries(real: Any, *parameters: Any) -> Iterator[tuple[Any, ...]]:
    """The parameters of each entry of a real draw, broadcast as NumPy does it."""
    columns = (np.broadcast_to(each, np.shape(real)).ravel().tolist() for each in parameters)
    return zip(*columns, strict=True)


def _like(real: Any, drawn: list[int]) -> Any:
    """The scripted entries, with the type and the shape of a real draw."""
    if isinstance(real, np.ndarray):
        return np.array(drawn, real.dtype).reshape(real.shape)
    return type(real)(drawn[0])


class Uniforms(np.ndarray[Any, Any]):
    """An array of `Uniform`. As in a real one, `tolist` turns NumPy's floats into Python's."""

    def __array_wrap__(self, array: Any, *_: Any, **__: Any) -> Any:
        return array.view(Uniforms) if array.dtype == object else np.asarray(array)[()]

    def tolist(self) -> Any:
        plain = np.frompyfunc(lambda number: replace(number, kind=float), 1, 1)
        array = np.asarray(self)
        return (plain(array) if array.dtype == object else array).tolist()


@dataclass(eq=False)
class Uniform:
    """The number `shift + scale * u`, where `u` is uniform and known only to lie in `interval`.

    A comparison cuts the interval at the threshold, and the generator picks one of the pieces.
    `kind` is the type of the real number. It matters: `True + True` is 2, but NumPy's sum is True.
    """

    generator: ScriptedGenerator
    interval: list[float]
    scale: float
    shift: float
    kind: Callable[[float], float]

    __array_ufunc__ = None  # so that `array > uniform` calls the comparisons below

    def _decided(self, thresholds: Sequence[float]) -> float:
        """Decide between which thresholds the number lies, and return a value from there."""
        low, high = self.interval
        cuts = {(each - self.shift) / self.scale for each in thresholds} if self.scale else ()
        inside = (cut for cut in cuts if low * (1 + ROUNDING) < cut < high * (1 - ROUNDING))
        pieces = list(pairwise([low, *sorted(inside), high]))
        self.interval[:] = low, high = pieces[self.generator.pick([b - a for a, b in pieces])]
        return self.kind(self.shift + self.scale * (low + high) / 2)

    def _compare(self, compare: Callable[[Any, Any], Any], other: Any) -> Any:
        if other is self:  # as in `searchsorted`
            return compare(0, 0)
        if isinstance(other, Uniform):
            self._refuse()
        return compare(self._decided(np.ravel(other).tolist()), other)

    __lt__, __le__ = partialmethod(_compare, operator.lt), partialmethod(_compare, operator.le)
    __gt__, __ge__ = partialmethod(_compare, operator.gt), partialmethod(_compare, operator.ge)

    def _times_plus(self, factor: Any, term: Any) -> "Uniform":
        if not (isinstance(factor, Real) and isinstance(term, Real)):
            self._refuse()
        scale, shift = self.scale * float(factor), self.shift * float(factor) + float(term)
        kind = float if type(self.kind(0) * factor + term) is float else np.float64
        return replace(self, scale=scale, shift=shift, kind=kind)

    def __add__(self, other: Any) -> "Uniform":
        return self._times_plus(1, other)

    def __sub__(self, other: Any) -> "Uniform":
        return self._times_plus(1, -other)

    def __rsub__(self, other: Any) -> "Uniform":
        return self._times_plus(-1, other)

    def __mul__(self, other: Any) -> "Uniform":
        return self._times_plus(other, 0)

    __radd__, __rmul__ = __add__, __mul__

    def __int__(self) -> int:
        least, most = sorted([self.shift, self.shift + self.scale])
        if most - least > MOST_BRANCHES:
            raise CannotFollow(TOO_MANY)
        return int(self._decided(range(math.floor(least), math.ceil(most))))

    def _refuse(self, *_: Any) -> NoReturn:
        raise CannotFollow(
            "uses the value of np_random.random or uniform, which can be followed only if it is "
            "compared with a number or an array, or passed to int"
        )

    __float__ = __bool__ = __hash__ = __eq__ = __neg__ = __truediv__ = __pow__ = _refuse
