"""A grade in words, and as a page for a notebook."""

import math
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from planners.adapters.agents import Reader
from planners.grading.statistics import EpisodeStatistics
from planners.html_table import html_table

if TYPE_CHECKING:
    from planners.grading.grade import Grade

PRINTED, TABULATED, PICTURED = 5, 10, 4  # the most states or levels that are shown in each way
LEVEL_PIXELS = 440  # the side of a level's grid; the numbers on 11 by 11 cells can be read
TOY_TEXT_ACTIONS = {  # Gymnasium names these only in its documentation
    "FrozenLakeEnv": ("left", "down", "right", "up"),
    "CliffWalkingEnv": ("up", "right", "down", "left"),
    "TaxiEnv": ("south", "north", "east", "west", "pick up", "drop off"),
}


class Labels(NamedTuple):
    """What an env says about itself, beyond its model, that makes a report easier to read."""

    actions: Sequence[str] | None
    shared_observations: bool = False
    levels: int = 0  # of a pool, whose states are those of each level in turn
    level_picture: Callable[..., bytes] | None = None

    @classmethod
    def of(cls, reader: Reader) -> Self:
        """Read them from an env. A wrapper with its own `P` may give actions other meanings."""
        assert reader.layers
        owner, mdp = reader.layers.owner, reader.mdp
        actions = None
        if hasattr(owner, "get_action_meanings"):
            actions = owner.get_action_meanings()
        elif type(owner).__module__.startswith("gymnasium.envs.toy_text"):
            actions = TOY_TEXT_ACTIONS.get(type(owner).__name__)
        if not mdp.level_shape:
            return cls(actions, reader.shares_observations())
        levels = mdp.n_states // math.prod(mdp.level_shape)
        return cls(actions, levels=levels, level_picture=reader.layers.bare.level_picture)


@dataclass(frozen=True)
class Report:
    """The two forms in which a grade shows itself. Both say the same."""

    grade: "Grade"
    episodes: EpisodeStatistics
    labels: Labels

    def text(self) -> str:
        """A few lines for a terminal."""
        lines = self._summary()
        if not self.labels.levels:
            lines += [
                f"loses {loss} in {place}: {visits}, takes {taken}, best {best}"
                for loss, place, visits, taken, best in self._worst_states(PRINTED)
            ]
        elif levels := self.grade.worst_levels(PRINTED):
            worst = (f"{level} (regret {_number(regret)})" for level, regret in levels)
            lines.append(f"worst levels: {', '.join(worst)}")
        return "\n  ".join(lines + self._notes())

    def html(self) -> str:
        """Tables, and a picture of the world or of the worst levels."""
        headline, *summary = self._summary()
        page = html_table(headline, [[line] for line in summary + self._notes()])
        if self.labels.level_picture:
            return page + self._worst_levels(self.labels.level_picture)
        if worst := list(self._worst_states(TABULATED)):
            header = "loss", "in", "how often", "takes", "best"
            page += html_table("Where it loses most", worst, header)
        if picture := self.grade.mdp.picture:
            page += _image(picture, "The loss in each state", self.grade.layers)
        return page

    def _summary(self) -> list[str]:
        grade, limit = self.grade, self.episodes.limit
        horizon = f", {grade.horizon} steps at most" if grade.horizon else ""
        levels = f", as a mean over {self.labels.levels:,} levels" if self.labels.levels else ""
        return [
            f"Regret {_number(grade.regret)} at gamma {grade.gamma:.15g}{horizon}{levels}",
            f"return {_number(grade.expected_return)}, "
            f"against {_number(grade.optimal_return)} at best",
            f"{f'within {limit} steps' if limit else 'with no time limit'}: {self.episodes.odds}; "
            f"{_number(grade.mean_steps, 1)} steps and {_number(grade.undiscounted_return)} "
            "undiscounted",
        ]

    def _notes(self) -> list[str]:
        notes = [self.grade.note] if self.grade.note else []
        if self.labels.levels:
            notes.append(
                "the optimum is that of an agent which sees the whole level; one that sees only "
                "part of it may be unable to reach a regret of 0"
            )
        if self.labels.shared_observations:
            notes.append(
                "some states share an observation, and the optimum is that of an agent which sees "
                "every state; one that sees only the observation may never reach a regret of 0"
            )
        return [f"Note: {note}" for note in notes]

    def _worst_states(self, count: int) -> Iterator[tuple[str, str, str, str, str]]:
        """The loss, the place, the visits, what the agent does, and what it should do."""
        grade = self.grade
        for state, loss in grade.worst_states(count):
            visits = f"{_number(grade.visits[state], 2)} visits"
            yield (
                _number(loss),
                grade.mdp.place(state),
                "circles for ever" if grade.circling[state] else visits,
                self._taken(state),
                self._action(state, grade.best_actions[state]),
            )

    def _taken(self, state: int) -> str:
        if not (taken := self.grade.policy[state]).ndim:
            return self._action(state, taken)
        likeliest = np.argsort(-taken, kind="stable")[: min(np.count_nonzero(taken), TABULATED)]
        return " / ".join(f"{self._action(state, a)} {taken[a]:.0%}" for a in likeliest)

    def _action(self, state: int, action: int) -> str:
        if self.labels.actions:
            return self.labels.actions[action]
        name = self.grade.mdp.action_name(state, action)
        return f"action {name}" if isinstance(name, int) else str(name)

    def _worst_levels(self, picture: Callable[..., bytes]) -> str:
        """Each picture has the losses of episodes on its own level, so they sum to its regret."""
        grade, levels, images = self.grade, self.labels.levels, ""
        losses = levels * grade.losses.reshape(levels, -1)
        policies = grade.policy.reshape(*losses.shape, *grade.policy.shape[1:])
        for level, regret in grade.worst_levels(PICTURED):
            layers = {"level": level, "losses": losses[level], "policy": policies[level]}
            layers["size"] = LEVEL_PIXELS
            images += _image(picture, f"Level {level}: regret {_number(regret)}", layers)
        return images and f"<p><b>The worst levels</b></p><div>{images}</div>"


def _number(number: float, decimals: int = 4) -> str:
    return f"{number:z.{decimals}{'f' if abs(number) < 1e9 else 'e'}}"


def _image(picture: Callable[..., bytes], title: str, layers: dict[str, Any]) -> str:
    png = b64encode(picture(**layers, title=title)).decode()
    style = "display:inline-block;max-width:100%"
    return f'<img alt="{escape(title)}" style="{style}" src="data:image/png;base64,{png}">'
