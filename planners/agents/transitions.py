"""Stored transitions, and which of them a model allows."""

from typing import Any, NamedTuple

import numpy as np

from planners.checks import shown
from planners.models.agents import Reader
from planners.models.asking import plain
from planners.models.mdp import MDP
from planners.models.recognition import Recogniser, positions
from planners.numerics.types import Floats, Ints, Mask


class Transitions(NamedTuple):
    """Each is (steps, envs). A state or an action that the env does not have is -1."""

    states: Ints
    actions: Ints
    rewards: Floats
    arrivals: Ints
    terminated: Mask

    def at(self, index: Any) -> "Transitions":
        return Transitions(*(field[index] for field in self))


class Checker:
    """Reads transitions in an env's terms, and holds them against its model.

    Numbers count as equal if they would be at `precision`, in which they may once have been kept.
    """

    def __init__(self, env: Any, precision: Any = np.float32) -> None:
        if not hasattr(env, "unwrapped"):
            raise ValueError(f"audit needs an env, not {shown(env)}; as_env makes one of a model")
        reader = Reader(env)
        reader.starts = None  # an episode may have been placed anywhere
        assert reader.observer
        self.mdp, self.time_limit = reader.mdp, reader.time_limit
        self.first_action = reader.observer.first_action
        self.recogniser = Recogniser(reader.observer, reader.reached, precision)
        self.tolerance = 8 * float(np.finfo(precision).eps)  # of a reward, relative to its size

    def read(
        self, observations: Any, actions: Any, rewards: Any, next_observations: Any, terminated: Any
    ) -> Transitions:
        given = {"rewards": rewards, "actions": actions, "terminated": terminated}
        paid, taken, flags = arrays = [np.atleast_1d(plain(array)) for array in given.values()]
        for name, array in zip(given, arrays, strict=True):
            if (
                not array.size
                or array.dtype.kind not in "biuf"
                or array.squeeze().shape != paid.squeeze().shape
            ):
                raise ValueError(
                    f"{name} are {array.dtype} of shape {array.shape}; give one number for each "
                    f"transition, as in the rewards' shape {paid.shape}, and at least one"
                )
        if (odd := (flags != 0) & (flags != 1)).any():
            raise ValueError(f"terminated holds {shown(flags[odd][0])}; give booleans, or 0 and 1")
        fields = (
            self.recogniser.states(observations, paid.size),
            positions(taken, self.first_action, self.mdp.n_actions),
            paid.astype(float),
            self.recogniser.states(next_observations, paid.size),
            flags != 0,
        )
        return Transitions._make(field.reshape(len(paid), -1) for field in fields)

    def rows(self, steps: Transitions) -> Ints:
        """Each transition's row of the model; -1 if its state or action is unknown."""
        mdp, states, actions = self.mdp, steps.states, steps.actions
        taken = actions if mdp.acts_as is None else mdp.acts_as[states, actions]
        return np.where((states >= 0) & (actions >= 0), states * mdp.n_actions + taken, -1)

    def outcomes(
        self, steps: Transitions, anywhere: Mask | bool = False, any_reward: bool = False
    ) -> Ints:
        """The first outcome that each transition matches; -1 if it is impossible.

        Where `anywhere` holds, the next state need not match.
        """
        mdp, rows = self.mdp, self.rows(steps)
        found, anywhere = np.full(rows.shape, -1), np.broadcast_to(anywhere, rows.shape)
        candidates, owners = outcomes_of(mdp, rows)
        for asked, span in ((anywhere, 0), (~anywhere & (steps.arrivals >= 0), 1)):
            # Candidates and transitions meet on a key of the row, the flag and the next state.
            keys = (2 * owners + mdp.terminated[candidates]) * mdp.n_states + span * mdp.next_state[
                candidates
            ]
            order = keys.argsort(kind="stable")
            keys, ordered = np.append(keys[order], np.iinfo(keys.dtype).max), candidates[order]
            todo = np.flatnonzero(asked & (rows >= 0))
            wanted = ((2 * rows + steps.terminated) * mdp.n_states + span * steps.arrivals).take(
                todo
            )
            at = keys.searchsorted(wanted)
            while (listed := keys[at] == wanted).any():  # the same key may have several rewards
                todo, at, wanted = todo[listed], at[listed], wanted[listed]
                reward = mdp.reward[ordered[at]]
                error = np.abs(steps.rewards.take(todo) - reward)
                same = any_reward | (error <= self.tolerance * np.abs(reward) + 1e-12)
                found.put(todo[same], ordered[at[same]])
                todo, at, wanted = todo[~same], at[~same] + 1, wanted[~same]
        return found

    def possible(self, steps: Transitions) -> Mask:
        """Nothing is learned from what follows an ending, so anything may be stored there."""
        return self.outcomes(steps, anywhere=steps.terminated) >= 0

    def evidence(self, step: Transitions, heading: str) -> tuple[str, tuple[tuple[str, ...], ...]]:
        """Where one transition began, and a table of it over what the model allows there."""
        mdp, state, action = self.mdp, int(step.states), int(step.actions)
        allowed = (
            [] if (row := int(self.rows(step))) < 0 else mdp.outcomes(*divmod(row, mdp.n_actions))
        )
        chances: dict[tuple[int, float, bool], float] = {}
        for chance, arrival, reward, ended in allowed:
            chances[arrival, reward, ended] = chances.get((arrival, reward, ended), 0.0) + chance
        lines = [(heading, int(step.arrivals), float(step.rewards), bool(step.terminated))]
        lines += [(f"P, {chance:.3g}", *outcome) for outcome, chance in chances.items()]
        table = [
            (who, self._place(to), f"{paid:.7g}", str(ended)) for who, to, paid, ended in lines
        ]
        if state >= 0 and action >= 0 and mdp.available[state, action]:
            place = mdp.place(state, action)
        else:
            place = f"{self._place(state)}, " + (
                f"action {action + self.first_action}"
                if action >= 0
                else "an action that the env lacks"
            )
        return place, (("", "next", "reward", "terminated"), *table)

    def _place(self, state: int) -> str:
        return self.mdp.place(state) if state >= 0 else "an observation that the env never gives"


def outcomes_of(mdp: MDP, rows: Ints) -> tuple[Ints, Ints]:
    """The outcomes of the rows that occur, and the row of each."""
    used = np.zeros(len(mdp.lengths), bool)
    used[rows[rows >= 0]] = True
    return np.flatnonzero(np.repeat(used, mdp.lengths)), np.repeat(
        np.flatnonzero(used), mdp.lengths[used]
    )
