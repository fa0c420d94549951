"""Until the explorer paints scenes."""

from gridworld_env.render.raster import stamp, text

__all__ = ["stamp", "text"]
