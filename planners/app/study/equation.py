"""Bellman's equation for one cell with the numbers filled in, for the explorer and the lesson."""

from typing import NamedTuple

from gridworld_env import Action
from planners.models.mdp import MDP, Floats


class Line(NamedTuple):
    action: str
    terms: list[str]  # one for each outcome
    arrivals: list[int]
    total: float


def equation(mdp: MDP, state: int, values: Floats, gamma: float, style: str = "z.2f") -> list[Line]:
    """Each action's Q as a sum of  chance × (reward + gamma × value of where it leads)."""
    lines = []
    for action in Action:
        terms, total = [], 0.0
        outcomes = mdp.outcomes(state, action)
        for chance, arrival, reward, ended in outcomes:
            later = "" if ended else f" + {gamma:.6g} × {values[arrival]:{style}}"
            terms.append(f"{chance:.3g} × ({reward:z.4g}{later})")
            total += chance * (reward + (0 if ended or not gamma else gamma * values[arrival]))
        lines.append(Line(action.name.lower(), terms, [outcome[1] for outcome in outcomes], total))
    return lines
