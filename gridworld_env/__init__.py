"""A Gymnasium grid world that exposes its transition model. Importing it registers the envs."""

from gridworld_env.cells import Cell, Slip
from gridworld_env.checks import WorldError
from gridworld_env.dynamics import Model
from gridworld_env.env import BellmanGridEnv
from gridworld_env.levels import BellmanGridLevelsEnv, shared_levels
from gridworld_env.maps.generators import maze, rooms, scatter
from gridworld_env.maps.loading import builtin_names, load_world, reward_map
from gridworld_env.maps.worldfile import save_world
from gridworld_env.moves import Action
from gridworld_env.registration import register_envs
from gridworld_env.render.page import Panel
from gridworld_env.render.show import describe, draw, plot, save_animation, save_figure
from gridworld_env.world import World

__version__ = "0.4.0"
__all__ = [
    "Action",
    "BellmanGridEnv",
    "BellmanGridLevelsEnv",
    "Cell",
    "Model",
    "Panel",
    "Slip",
    "World",
    "WorldError",
    "builtin_names",
    "describe",
    "draw",
    "load_world",
    "maze",
    "plot",
    "reward_map",
    "rooms",
    "save_animation",
    "save_figure",
    "save_world",
    "scatter",
    "shared_levels",
]

register_envs()
