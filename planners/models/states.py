"""The one classification of a model's states."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from planners.array_types import Floats, Mask
from planners.models.outcomes import Outcomes
from planners.numerics.frozen import Frozen, frozen_property
from planners.numerics.groups import Groups


@dataclass(frozen=True, eq=False)
class StateKinds(Frozen):
    """Masks over the states. Read them from a model, as in `mdp.kinds.terminal`."""

    model: Outcomes
    starts: Floats | None
    action_names: Sequence[Sequence[Hashable]] | None

    @frozen_property
    def terminal(self) -> Mask:
        """The absorbing states: every outcome stays there and pays nothing, so the value is 0.

        These are the walls, the goals and pits that pay on entry, and the terminal states of arrays
        and model files.
        """
        model, by_state = self.model, Groups(self.model.graph[0])
        leads = np.where(model.reward == 0, model.next_state, model.n_states)
        least, most = (by_state.reduce(end, leads) for end in (np.minimum, np.maximum))
        return np.asarray((least == most) & (most == np.arange(model.n_states)))

    @frozen_property
    def without_actions(self) -> Mask:
        """The terminal states for which the user listed no action. Their actions have no name."""
        if self.action_names is None:
            return np.zeros(self.model.n_states, bool)
        return np.where(self.terminal, [names[0] is None for names in self.action_names], False)

    @frozen_property
    def unreachable(self) -> Mask:
        """The terminal states, such as walls, in which no episode starts and none arrives.

        There are none in a model without starts, since an episode may then start anywhere.
        """
        if self.starts is None:
            return np.zeros(self.model.n_states, bool)
        unreachable: Mask = self.terminal & (self.starts == 0)
        from_others = np.repeat(~self.terminal, np.diff(self.model.graph[0]))
        unreachable[self.model.next_state[from_others]] = False
        return unreachable

    @frozen_property
    def exit(self) -> Mask:
        """The other states in which every action ends the episode, with the same reward.

        These are the goals and pits that pay on exit. The agent takes one real step there.
        """
        model = self.model
        ends = Groups(model.graph[0]).reduce(np.minimum, model.terminated)
        least, most = (
            model.by_state.reduce(end, model.row_rewards) for end in (np.minimum, np.maximum)
        )
        return np.asarray(ends & (least == most) & ~self.terminal)

    @frozen_property
    def deciding(self) -> Mask:
        """The states that are neither terminal nor exits, in which the action can matter."""
        return ~(self.terminal | self.exit)
