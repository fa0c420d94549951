"""The one window loop, which the env and the explorer share."""

import os
import sys
from collections.abc import Iterator

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame.event import Event

from gridworld_env.moves import Action, Move
from gridworld_env.render import board, raster
from gridworld_env.render.layers import Layers
from gridworld_env.render.marks import Text
from gridworld_env.render.page import Page, Panel
from gridworld_env.world import World


class Picture:
    """The map and its layers are painted once. Each frame is a copy, with the agent on top."""

    def __init__(self, world: World, layers: Layers, *, size: int | None = None) -> None:
        scene, (self.view,), font = Page.of([Panel(world, layers)], size, title="")
        self.size = scene.width, scene.height
        self._still, self._on_q = raster.pixels(scene), layers.q is not None
        self._caption = Text("", scene.width / 2, scene.height - 1.4 * font, font + 2)

    def frame(
        self, state: int | None, move: Move | None = None, progress: float = 1.0
    ) -> NDArray[np.uint8]:
        """An RGB array with the agent `progress` of the way, from 0 to 1, through its last move."""
        pixels = self._still.copy()
        surface = pygame.image.frombuffer(pixels.data, self.size, "RGB")
        if state is not None:
            raster.paint(surface, board.agent(self.view, state, move, progress, self._on_q))
        if move:
            raster.paint(
                surface, [self._caption._replace(words=str(move)).within(self.size[0] - 8)]
            )
        return pixels


ARROW_KEYS = {
    pygame.K_LEFT: Action.LEFT,
    pygame.K_DOWN: Action.DOWN,
    pygame.K_RIGHT: Action.RIGHT,
    pygame.K_UP: Action.UP,
}
FRAME_RATE = 60  # as most screens have
GLIDE = 0.7  # the part of a step's time in which the agent moves; it rests for the remainder


def require_pygame_ce() -> None:
    """Raise `ValueError` if the `pygame` module is not pygame-ce, which pygame_gui needs."""
    if not getattr(pygame, "IS_CE", False):
        raise ValueError(
            "pygame has been installed over pygame-ce, which the explorer needs; run: "
            "pip uninstall -y pygame && pip install --force-reinstall pygame-ce"
        )


def has_display() -> bool:
    """Whether a window could be seen. With no display, SDL still opens one, off the screen."""
    hints = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")
    if sys.platform == "linux" and not any(map(os.environ.get, hints)):
        return False  # asking SDL would only make Wayland complain on the terminal
    try:
        pygame.display.init()
    except pygame.error:
        return False
    return pygame.display.get_driver() not in ("dummy", "offscreen")


class Window:
    """pygame's window. A process has only one, so all the objects of this class share it."""

    _dismissals = 0  # how often the user has closed the window

    def __init__(self, size: tuple[int, int], title: str = "Bellman Grid", flags: int = 0) -> None:
        self._mode, self._title = (size, flags), title
        self._earlier_dismissals = Window._dismissals
        self._open()

    @property
    def dismissed(self) -> bool:
        """Whether the user has closed the window since this object was made."""
        return Window._dismissals > self._earlier_dismissals

    def _open(self) -> pygame.Surface:
        self._seen = has_display()
        pygame.display.init()
        pygame.display.set_caption(self._title)
        return pygame.display.set_mode(*self._mode)

    @property
    def surface(self) -> pygame.Surface:
        """The window's pixels. Another env in the process may have closed it; it then reopens."""
        return pygame.display.get_surface() or self._open()

    def frames(self) -> Iterator[tuple[list[Event], float]]:
        """Yield each frame's events and the seconds since the last, then show what was drawn."""
        clock, seconds = pygame.time.Clock(), 0.0
        self.surface  # noqa: B018  events need an open display
        while True:
            yield pygame.event.get(), seconds
            pygame.display.flip()
            seconds = clock.tick(FRAME_RATE) / 1000

    def glide(self, picture: Picture, state: int | None, move: Move | None, seconds: float) -> None:
        """Play one move over `seconds`. Once the user has closed the window, this does nothing."""
        if self.dismissed:
            return
        if self.surface.get_size() != picture.size:
            self._mode = (picture.size, self._mode[1])
            self._open()
        elapsed, done = 0.0 if self._seen else seconds, False  # no wait where nobody can see
        for events, passed in self.frames():
            keys = [event.key for event in events if event.type == pygame.KEYDOWN]
            if pygame.K_ESCAPE in keys or any(event.type == pygame.QUIT for event in events):
                Window._dismissals += 1
                self.close()
                return
            if done:
                return
            elapsed += passed
            done = elapsed >= seconds
            pixels = picture.frame(state, move, min(elapsed / seconds / GLIDE, 1))
            self.surface.blit(pygame.image.frombuffer(pixels.data, picture.size, "RGB"), (0, 0))

    def close(self) -> None:
        """Take the window off the screen."""
        pygame.display.quit()
