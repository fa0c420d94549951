"""What goes with a table or a picture of values: the world's settings, and the arrows."""

from gridworld_env import World
from gridworld_env.checks import printable
from gridworld_env.moves import STRAIGHT
from planners import Solution
from planners.numerics.types import Ints, Mask

TIES_UP_TO = 64  # cells a side; beyond, a picture has room only for the action taken


def heading(world: World) -> str:
    """The settings, which stand above every table."""
    settings = world.settings()
    slip = settings["slip"]
    ways = slip.items() if isinstance(slip, dict) else [("", slip)]
    parts = [
        f"gamma {world.gamma:.12g}",
        "slip " + " ".join(f"{way} {chance:.6g}".strip() for way, chance in ways),
        f"living reward {world.living_reward:g}",
        *([f"bump reward {world.bump_reward:g}"] if world.bump_reward else []),
        *([f"{world.moves} moves"] if world.actions != STRAIGHT else []),
        f"rewards on {world.reward_on}",
    ]
    name = printable(world.name[:60]) or "map"
    return f"{name} ({world.shape[0]}x{world.shape[1]}): {', '.join(parts)}"


def shown_arrows(solution: Solution) -> Ints | Mask:
    """Every tied action, unless the model is a grid too large to show them on."""
    columns = solution.mdp.columns
    if not columns or max(columns, solution.mdp.n_states // columns) <= TIES_UP_TO:
        return solution.optimal_actions
    return solution.policy if solution.horizon is None else solution.policy[0]
