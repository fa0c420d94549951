"""The proof where waiting is free: bounds from both sides, each checked by one backup.

Above the optimum lies any function that every backup lowers. Below it lies any function that one
policy's backup raises. A margin is what is added to the values to make such a function. Whoever
offers one has to find it; a wrong one proves nothing, and gives an infinite bound.
"""

from dataclasses import replace

import numpy as np

from planners.numerics.choices import Choices
from planners.numerics.types import Floats


def ceiling(model: Choices, values: Floats, margin: Floats) -> Floats:
    """What no policy earns more than."""
    gain, rounding = model.advantage(values)
    left, more_rounding = replace(model, reward=gain + rounding).advantage(margin)
    return values + (margin if (left + more_rounding < 0).all() else np.inf)


def floor(chain: Choices, values: Floats, margin: Floats) -> Floats:
    """What the policy of these rows, one a state, earns at least."""
    if chain.endless(np.arange(chain.size)).any():
        return np.full(chain.size, -np.inf)
    return -ceiling(chain.negated(), -values, margin)
