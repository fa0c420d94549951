"""Showing an episode that has been played: in a window, as a GIF, or in the terminal."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from gridworld_env.moves import Move
from gridworld_env.render.show import save_gif as save_frames
from planners import Episode, discounted_return, progress
from planners.app.study.answers import as_shown
from planners.app.subjects.subject import Subject

if TYPE_CHECKING:
    from gridworld_env.render.window import Picture

MOST_LINES = 20  # of an episode in the terminal, so that it fits a screen
MOST_MOVES = 150  # that are animated; a longer episode skips some
MOST_FRAMES = 240  # of a GIF, which Pillow holds in memory all at once
MOVE_SECONDS, LAST_SECONDS = 0.45, 0.8  # in a window: time to see a slip, and how it ended
EPISODE_SECONDS = 20  # the longest that an episode plays; a longer one goes faster
GLIDE_FRAMES, FRAME_MS = 5, 50  # of a move in a GIF: the fewest that look smooth
# The pause in a GIF after a move, after each move of a long episode, and after the last move.
REST_MS, HURRIED_MS, LAST_MS = 250, 60, 1200


class Recording(NamedTuple):
    """An episode, with what is needed to animate it."""

    episode: Episode
    moves: list[Move]  # of a grid world; a model has none

    def stops(self, most: int) -> Iterator[tuple[int, Move | None]]:
        """The start, and then about `most` evenly spaced states, each with the move into it."""
        yield self.episode.states[0], None
        for move in self.moves[:: -(len(self.moves) // most + 1)][::-1]:
            yield move.arrival, move


def narrate(subject: Subject, recording: Recording) -> str:
    """The episode as a table, with a line for each step."""
    episode = recording.episode
    rewards = [as_shown(subject.costs, reward) for reward in episode.rewards]
    each, whole = ("cost", "cost") if subject.costs else ("reward", "return")
    states, steps = subject.episode_in_words(episode, recording.moves)
    width = max(12, *(len(state) + 2 for state in states[:-1]))
    lines = [
        f"{step:>5}  {origin:<{width}}{move:<40}{reward:>+z8.3g}"
        for step, origin, move, reward in zip(count(1), states, steps, rewards)
    ]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 5 : -4] = [f"{'...':>5}"]
    outcome = f"Reached {states[-1]}" if episode.terminated else "Ran out of time"
    total = discounted_return(rewards, subject.gamma)
    head = f"{'step':>5}  {'from':<{width}}{'move':<40}{each:>8}"
    return "\n".join([head, *lines, f"{outcome} after {len(steps)} steps: {whole} {total:z.3f}"])


def show(picture: "Picture", recordings: Iterable[Recording]) -> None:
    """Play the episodes in a window, until they end or it is closed."""
    from gridworld_env.render.window import Window

    with closing(Window(picture.size)) as window:
        for recording in recordings:
            seconds = min(MOVE_SECONDS, EPISODE_SECONDS / min(len(recording.moves), MOST_MOVES))
            for state, move in recording.stops(MOST_MOVES):
                window.glide(picture, state, move, seconds)
            window.glide(picture, state, None, LAST_SECONDS)
            if window.dismissed:
                return


def save_gif(path: Path, picture: "Picture", recordings: list[Recording]) -> None:
    """Save the episodes as one animation, in which each gets an equal number of frames."""
    frames_each = max(MOST_FRAMES // len(recordings), 2)
    poses = []
    for recording in recordings:
        glide = max(min(frames_each // len(recording.moves), GLIDE_FRAMES), 1)
        for state, move in recording.stops(frames_each):
            steps = glide if move else 1
            poses += [(state, move, (step + 1) / steps, FRAME_MS) for step in range(steps)]
            poses[-1] = (state, move, 1.0, REST_MS if glide > 1 else HURRIED_MS)
        poses[-1] = (*poses[-1][:3], LAST_MS)

    def frames() -> Iterator[Any]:
        for index, (state, move, along, _) in enumerate(poses):
            progress.report("recording", index, len(poses))
            yield picture.frame(state, move, along)

    save_frames(path, frames(), [pose[3] for pose in poses], picture.frame(*poses[1][:2]))
