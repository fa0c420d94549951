"""An env's frames, in which only the agent moves, and the window that shows them."""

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
from gridworld_env.render.marks import Scene, Texts, text
from gridworld_env.render.numerals import Tally
from gridworld_env.render.page import MIN_SIZE, Page, Panel
from gridworld_env.render.palette import ALERT, BACKDROP, FAINT, INK, PAPER
from gridworld_env.world import World

ARROW_KEYS = {
    pygame.K_LEFT: Action.LEFT,
    pygame.K_DOWN: Action.DOWN,
    pygame.K_RIGHT: Action.RIGHT,
    pygame.K_UP: Action.UP,
}
FRAME_RATE = 60  # as most screens have
GLIDE = 0.7  # the part of a step's time in which the agent moves; it rests for the remainder
GRID_ON_SCREEN = 0.86, 0.62  # the most of the screen's width and height that the grid takes
TALLY_LINES, CAPTION_LINES = 4.0, 2.6  # their heights, in lines of text


class Picture:
    """The map and its layers are painted once. Each frame is a copy, with the agent on top.

    Args:
        world: The map.
        layers: The tables on it.
        size: The most pixels along the grid's longer side.
        tallied: Whether the frames have room above the grid for a `Tally`.
    """

    def __init__(
        self, world: World, layers: Layers, size: int | None = None, tallied: bool = False
    ) -> None:
        scene, (view,) = Page.of([Panel(world, layers)], size)
        width = max(scene.width, 480 * tallied)
        self._font = font = max(min(width // 32, scene.height // 26), 14)
        left, top = (width - scene.width) // 2, int(TALLY_LINES * font) // 2 * 2 * tallied
        self.size = width, top + scene.height + int(CAPTION_LINES * font) // 2 * 2
        self.view = view._replace(left=view.left + left, top=view.top + top)
        self._layers, self._tallied = layers, tallied
        self._still = raster.pixels(Scene(*self.size, [])).copy()
        self._still[:top] = BACKDROP
        self._still[top : top + scene.height, left : left + scene.width] = raster.pixels(scene)

    def frame(
        self,
        state: int | None,
        move: Move | None = None,
        progress: float = 1.0,
        tally: Tally | None = None,
    ) -> NDArray[np.uint8]:
        """An RGB array with the agent `progress` of the way, from 0 to 1, through its last move."""
        pixels, (width, height), font = self._still.copy(), self.size, self._font
        surface = pygame.image.frombuffer(pixels.data, self.size, "RGB")
        if state is not None:
            raster.paint(surface, board.agent(self.view, self._layers, state, move, progress))
        if move:
            slipped, y = move.made != move.meant, height - 1.6 * font
            caption = text(str(move).capitalize(), width / 2, y, font, PAPER if slipped else INK)
            caption = caption.within(width - 2 * font)
            if slipped:
                banner = raster.box(int(caption.width) + font, font * 9 // 5, ALERT)
                surface.blit(banner, banner.get_rect(center=(width // 2, int(y))))
            raster.paint(surface, [caption])
        if tally and self._tallied:
            names, numbers = zip(*tally.written().items(), strict=True)
            places = np.array([(width * (index + 0.5) / 4, font) for index in range(4)])
            labels = Texts(names, places, font * 4 // 5, FAINT)
            figures = Texts(numbers, places * (1, 2.6), font * 8 // 5).within(width / 4 - font)
            raster.paint(surface, [labels, figures])
        return pixels


def size_on_screen(world: World) -> int:
    """The `size` of a picture whose window fills most of the screen."""
    pygame.display.init()
    screen = pygame.display.get_desktop_sizes()[0]
    width, height = np.multiply(screen, GRID_ON_SCREEN)
    cell = min(width / world.shape[1], height / world.shape[0], height / 3)
    return max(int(cell * max(world.shape)), MIN_SIZE)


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

    def glide(
        self, picture: Picture, state: int | None, move: Move | None, tally: Tally, seconds: float
    ) -> None:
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
            pixels = picture.frame(state, move, min(elapsed / seconds / GLIDE, 1), tally)
            self.surface.blit(pygame.image.frombuffer(pixels.data, picture.size, "RGB"), (0, 0))

    def close(self) -> None:
        """Take the window off the screen."""
        pygame.display.quit()
