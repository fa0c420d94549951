"""The one window loop, which the env and the explorer share."""

import os
import sys
from collections.abc import Iterator

import pygame
from pygame.event import Event

from gridworld_env.moves import Action, Move
from gridworld_env.render.picture import Picture

ARROW_KEYS = {
    pygame.K_LEFT: Action.LEFT,
    pygame.K_DOWN: Action.DOWN,
    pygame.K_RIGHT: Action.RIGHT,
    pygame.K_UP: Action.UP,
}
FRAME_RATE = 60  # as most screens have
GLIDE = 0.7  # of a step's time; the pause after it keeps the moves apart


def require_pygame_ce() -> None:
    """Pictures need only what pygame and pygame-ce share, but pygame_gui needs the latter."""
    if not getattr(pygame, "IS_CE", False):
        raise ValueError(
            "pygame has been installed over pygame-ce, which the explorer needs; run: "
            "pip uninstall -y pygame && pip install --force-reinstall pygame-ce"
        )


def has_display() -> bool:
    """Whether anyone could see a window: SDL opens one on its offscreen driver too."""
    hints = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")
    if sys.platform == "linux" and not any(map(os.environ.get, hints)):
        return False  # asking SDL would only make Wayland complain on the terminal
    try:
        pygame.display.init()
    except pygame.error:
        return False
    return pygame.display.get_driver() not in ("dummy", "offscreen")


class Window:
    def __init__(self, size: tuple[int, int], title: str = "Bellman Grid", flags: int = 0) -> None:
        self._mode, self._title = (size, flags), title
        self._open()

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
        """Play one move over `seconds`. Closing the window ends the program quietly."""
        if self.surface.get_size() != picture.size:
            self._mode = (picture.size, self._mode[1])
            self._open()
        elapsed, done = 0.0 if self._seen else seconds, False  # no wait where nobody can see
        for events, passed in self.frames():
            keys = [event.key for event in events if event.type == pygame.KEYDOWN]
            if pygame.K_ESCAPE in keys or any(event.type == pygame.QUIT for event in events):
                self.close()
                raise SystemExit
            if done:
                return
            elapsed += passed
            done = elapsed >= seconds
            pixels = picture.frame(state, move, min(elapsed / seconds / GLIDE, 1))
            self.surface.blit(pygame.image.frombuffer(pixels.data, picture.size, "RGB"), (0, 0))

    def close(self) -> None:
        pygame.display.quit()
