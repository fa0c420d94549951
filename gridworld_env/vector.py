"""Many agents in one world, stepped as arrays on the same model as the single env."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from gridworld_env import checks
from gridworld_env.base import MAX_EPISODE_STEPS, METADATA, GridBase, ResetNeeded, Starts
from gridworld_env.maps.loading import WorldSpec
from gridworld_env.moves import STAY

# This many outcomes are drawn at a time, to spread the cost of a call to the generator.
DRAWN_AHEAD = 1 << 14
NEVER = 1 << 62  # a deadline that no clock reaches
NOBODY = np.zeros(0, np.intp)


class BellmanGridVectorEnv(GridBase, VectorEnv[Any, Any, Any]):
    """Many agents in one world, which `gym.make_vec("BellmanGrid-v0", ...)` builds.

    One generator serves all the agents, so a list of seeds is combined into one seed.

    Args:
        num_envs: The number of agents.
        world: Anything that `load_world` takes.
        max_episode_steps: The time limit; -1 for none. By default it is the registered one.
        autoreset_mode: Any of Gymnasium's three modes.
        observation: As for `BellmanGridEnv`.
        render_mode: As for `BellmanGridEnv`.
        **settings: The settings of `load_world`.
    """

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    _UNCOPIED = GridBase._UNCOPIED | {"_flat"}

    def __init__(
        self,
        num_envs: int = 1,
        world: WorldSpec = "intro",
        *,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        observation: str = "index",
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(world, observation, render_mode, settings)
        self.num_envs = checks.whole(num_envs, "num_envs", 1)
        if max_episode_steps == -1:
            self.max_episode_steps = None
        elif max_episode_steps is not None:
            self.max_episode_steps = checks.whole(max_episode_steps, "max_episode_steps", 1)
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        modes = [known.value for known in AutoresetMode]
        self.autoreset_mode = AutoresetMode(checks.one_of(mode, "autoreset_mode", modes))
        self.metadata["autoreset_mode"] = self.autoreset_mode
        self.single_observation_space = self._observer.space
        self.single_action_space = spaces.Discrete(self.world.moves)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

        self._states: NDArray[np.int64] | None = None
        self._clock = 0
        self._deadline = np.zeros(num_envs, np.int64)  # the clock at which each is truncated
        self._soonest = 0  # no deadline is earlier, so until then nobody is truncated
        self._ended = NOBODY  # the envs whose episode ended in the last step
        self._last = np.full(num_envs, -1)  # the outcome that each took, as an index into _flat
        self._everyone = np.ones(num_envs, bool)
        self._stay = self.world.actions.index(STAY) if STAY in self.world.actions else None

    @cached_property
    def max_episode_steps(self) -> int | None:
        """Where none was given, the registered limit, as in `gym.make`. -1 gives no limit."""
        return self.spec.max_episode_steps if self.spec else MAX_EPISODE_STEPS

    def _attach(self) -> None:
        super()._attach()
        self._flat: tuple[Any, ...] = tuple(array.reshape(-1) for array in self._model[1:])

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Any = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begin episodes: in every env, or in those of `options["reset_mask"]`."""
        starts = self._starts_for(options, "reset_mask")
        mask = np.asarray((options or {}).get("reset_mask", self._everyone))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"reset_mask is {checks.shown(mask)}; give {self.num_envs} booleans")
        if self.autoreset_mode is not AutoresetMode.DISABLED:
            self._world.needed_starts()  # or the first step that ends an episode would fail
        if self._states is None and not mask.all():
            raise ResetNeeded("the first reset() must reset every env; leave reset_mask out")
        if seed is not None:
            self._seed(seed)
        states = np.zeros(self.num_envs, np.int64) if self._states is None else self._states
        self._restart(states, mask.nonzero()[0], starts)
        self._states, self._ended = states, self._ended[~mask[self._ended]]
        if self.render_mode == "human":
            self.render()
        info = self._info(states, np.ones(self.num_envs), np.zeros(self.num_envs, bool), mask)
        return self._observer.many(states), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Sample one outcome for each agent, and reset as `autoreset_mode` says."""
        states, ended, mode = self._states, self._ended, self.autoreset_mode
        if states is None:
            raise ResetNeeded("step() was called before reset(); call envs.reset() first")
        if len(ended) and mode is AutoresetMode.DISABLED:
            raise ResetNeeded(
                f"env {ended[0]} has ended; call reset(options={{'reset_mask': ...}}) first"
            )
        taken, prob = self._sample(states, actions)
        self._last = taken
        next_state, reward, terminated, goal = self._flat
        self._states = states = next_state.take(taken).astype(np.int64)
        rewards, terminations = reward.take(taken), terminated.take(taken)
        self._clock += 1
        if len(ended):  # NEXT_STEP: their action is ignored
            self._restart(states, ended, self._starts)
            rewards[ended], terminations[ended], prob[ended] = 0.0, False, 1.0
        if self._clock < self._soonest:
            truncations, over = np.zeros(self.num_envs, bool), terminations
        else:
            truncations = self._deadline == self._clock
            over = terminations | truncations
            self._soonest = self._deadline.item(self._deadline.argmin())
        self._ended = ended = over.nonzero()[0]
        success = terminations & goal.take(states) if len(ended) else terminations.copy()
        info = self._info(states, prob, success, self._everyone)
        if self.render_mode == "human":
            self.render()
        if len(ended) and mode is AutoresetMode.SAME_STEP:
            info = self._restart_at_once(states, over, info)
        return self._observer.many(states), rewards, terminations, truncations, info

    def render(self) -> Any:
        """A frame for each env; the window shows the first."""
        if self._states is None:
            raise ResetNeeded("render() was called before reset(); call envs.reset() first")
        frames = []
        for env in range(1 if self.render_mode in ("human", None) else self.num_envs):
            taken = np.unravel_index(max(self._last[env], 0), self._model.prob.shape)
            move = self._move(*map(int, taken)) if self._last[env] >= 0 else None
            frames.append(self._render(int(self._states[env]), move))
        return None if frames[0] is None else tuple(frames)

    def close_extras(self, **kwargs: Any) -> None:
        self._close_window()

    def _seed(self, seed: int | Sequence[int | None]) -> None:
        if not isinstance(seed, int | np.integer):
            if len(seed) != self.num_envs:
                raise ValueError(f"there are {len(seed)} seeds; give one, or {self.num_envs}")
            if not (given := [each for each in seed if each is not None]):
                return
            seed = int(np.random.SeedSequence(given).generate_state(1, np.uint64)[0])
        VectorEnv.reset(self, seed=int(seed))
        self._drawn = []

    def _sample(
        self, states: NDArray[np.int64], given: Any
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Each agent's outcome, as an index into `_flat`, and its probability."""
        prob, actions = self._model.prob, np.asarray(given)
        if actions.shape != states.shape:
            raise ValueError(f"actions have shape {actions.shape}; give {states.shape}")
        try:
            if prob.strides[0]:
                probabilities = prob[states, actions]
                outcome = self._pick(probabilities, states.shape)
                probability = probabilities[np.arange(self.num_envs), outcome]
            else:  # all states have the same probabilities, so outcomes can be drawn ahead
                if not self._drawn:
                    steps = DRAWN_AHEAD // self.num_envs + 1
                    ahead = self._pick(prob[0, 0], (steps, self.num_envs))
                    self._drawn = list(zip(ahead, prob[0, 0][ahead], strict=True))
                outcome, probability = self._drawn.pop()
                if self._stay is not None:  # it never slips, so its outcomes are all alike
                    probability[actions == self._stay] = 1.0
            return np.ravel_multi_index((states, actions, outcome), prob.shape), probability
        except (IndexError, TypeError, ValueError):  # ravel_multi_index checks the actions
            env = int(np.isin(actions, range(self.world.moves)).argmin())
            raise self._bad_action(actions[env], f"the action of env {env}") from None

    def _pick(self, probabilities: NDArray[np.float64], shape: tuple[int, ...]) -> NDArray[np.intp]:
        draws, outcomes = self.np_random.random(shape), np.zeros(shape, np.uint8)
        *limits, total = probabilities.cumsum(axis=-1).T
        for limit in limits:
            outcomes += draws >= limit / total
        return outcomes.astype(np.intp)

    def _restart(self, states: NDArray[np.int64], envs: NDArray[np.intp], starts: Starts) -> None:
        states[envs] = starts.draw(self.np_random, len(envs))
        self._deadline[envs] = self._clock + (self.max_episode_steps or NEVER)
        self._last[envs] = -1

    def _restart_at_once(
        self, states: NDArray[np.int64], over: NDArray[np.bool_], info: dict[str, Any]
    ) -> dict[str, Any]:
        """SAME_STEP: the last step of an episode moves into `final_obs` and `final_info`."""
        ended, self._ended = self._ended, NOBODY
        final_obs = np.full(self.num_envs, None, object)
        final_obs[ended] = np.fromiter(self._observer.many(states[ended]), object, len(ended))
        final = self._info(states, info["prob"], info["is_success"], over)
        self._restart(states, ended, self._starts)
        prob = np.where(over, 1.0, info["prob"])
        return self._info(states, prob, np.zeros(self.num_envs, bool), self._everyone) | {
            "final_obs": final_obs,
            "_final_obs": over.copy(),
            "final_info": final,
            "_final_info": over.copy(),
        }

    def _info(
        self, states: Any, prob: Any, success: Any, mask: NDArray[np.bool_]
    ) -> dict[str, Any]:
        info = {
            "state": states.copy(),
            "_state": mask.copy(),
            "prob": prob,
            "_prob": mask.copy(),
            "is_success": success,
            "_is_success": mask.copy(),
        }
        if self._is_pool:
            info["level"], info["_level"] = states // self._cells, mask.copy()
        return info
