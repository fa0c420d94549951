"""A picture in which only the agent moves, for an env's frames."""

import numpy as np
import pygame
from numpy.typing import NDArray

from gridworld_env.moves import Move
from gridworld_env.render import board, raster
from gridworld_env.render.layers import Layers
from gridworld_env.render.page import Page, Panel
from gridworld_env.render.scene import Text
from gridworld_env.world import World


class Picture:
    """The still part is painted once; a frame is a copy of it with the agent and its move."""

    def __init__(self, world: World, layers: Layers, *, size: int | None = None) -> None:
        scene, (self.view,), self._font = Page.of([Panel(world, layers)], size, title="")
        self.size = scene.width, scene.height
        self._still, self._on_q = raster.pixels(scene), layers.q is not None

    def frame(
        self, state: int | None, move: Move | None = None, progress: float = 1.0
    ) -> NDArray[np.uint8]:
        pixels, (width, height) = self._still.copy(), self.size
        if state is not None:
            marks = board.agent(self.view, state, move, progress, self._on_q)
            if move:
                caption = Text(str(move), width / 2, height - 1.4 * self._font, self._font + 2)
                marks.append(caption.within(width - 8))
            raster.paint(pygame.image.frombuffer(pixels.data, self.size, "RGB"), marks)
        return pixels
