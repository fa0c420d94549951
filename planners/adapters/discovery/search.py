"""Finding every state of an env, and every way in which each action can go there."""

import copy
import math
import sys
import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np

from planners.adapters.discovery import draws
from planners.adapters.discovery.draws import CannotFollow, Script, ScriptedGenerator
from planners.adapters.discovery.replay import BEFORE_RESET, Branch, OtherGenerators, play
from planners.adapters.observations import key_of
from planners.checks import ModelError, shown

Job = TypeVar("Job")
StateOf = Callable[[Any], Any] | None
Seeds = Sequence[int | None]

# The wait before the first report of progress. Each later wait is twice as long.
QUIET_SECONDS = 2
LEAVES_OUT = (
    "so the state leaves out something that matters, such as a step count or a wrapper's memory, "
    "or else the env draws from a generator other than np_random; pass a function that gives "
    "everything that matters as"
)


def state_key(env: Any, state: StateOf, seen: Any) -> Hashable:
    """What identifies the present state of an env, which has just given the observation `seen`."""
    key: Hashable = key_of(seen if state is None else state(env.unwrapped))
    return key


class Search:
    """Plays an env with scripted draws, and records what each branch leads to.

    The states are numbered as they are found. Each list below has an entry for each state.

    Attributes:
        keys: What identifies the state.
        observations: What the agent sees there.
        branches: The branches of all its actions.
        way_in: By state, the last branch of a shortest way to it.
        truncated: Whether the env has truncated the present episode.
    """

    def __init__(
        self, env: Any, state: StateOf, actions: range, max_states: int, max_seconds: float
    ) -> None:
        self.env, self.actions, self._state = env, actions, state
        self.max_states, self._max_seconds = max_states, max_seconds
        self._began = time.monotonic()
        self._next_report: float = QUIET_SECONDS
        self._generator, self._others = ScriptedGenerator(), OtherGenerators(env)
        self._numbers: dict[Hashable, int] = {}
        self.keys: list[Hashable] = [None]
        self.observations: list[Any] = [None]
        self.branches: list[list[Branch]] = [[]]
        self.way_in: dict[int, Branch] = {}
        self.truncated = False
        self._looks: list[Any] = [None]  # the observations, in a form that can be compared
        self._untried: dict[int, list[tuple[Any, Script]]] = {}
        self._counts: Counter[tuple[int, Any]] = Counter()  # of the branches of each action
        self._stage = "finding states"

    def explore(self, seeds: Seeds) -> None:
        """Take every branch of every state that can be reached from these resets."""
        self._untried[BEFORE_RESET] = [(seed, ()) for seed in seeds]
        order = [BEFORE_RESET]
        for state in order:  # which grows, breadth first
            self.work_off(state, self._untried, self._discover)
            for branch in self.branches[state]:
                if not branch.terminated and branch.next_state not in self.way_in:
                    self.way_in[branch.next_state] = branch
                    order.append(branch.next_state)
        for state in order:
            for branch in self.branches[state]:
                self.way_in.setdefault(branch.next_state, branch)
        self._stage = "checking the model"

    def work_off(
        self, state: int, jobs: dict[int, list[Job]], take: Callable[[int, Job], Branch]
    ) -> None:
        """Do all the jobs of one state, each of which is a step.

        After each, the episode goes on while it meets states with jobs, which saves most replays.
        """
        while jobs.get(state):
            way = way_to(state, self.way_in)
            for branch in way[:-1]:
                self._play(*branch[:3])
            for branch in way[-1:]:
                self.repeat(branch)
            branch = take(state, jobs[state].pop())
            while not (branch.terminated or self.truncated) and jobs.get(branch.next_state):
                branch = take(branch.next_state, jobs[branch.next_state].pop())

    def repeat(self, branch: Branch) -> Branch:
        """Take a known branch from the present state, and raise an error if it goes differently."""
        again = self._take(*branch[:3])
        if again != branch:
            if again.next_state != branch.next_state:
                results = [f"led to {shown(self.keys[b.next_state])}" for b in (branch, again)]
            elif again[-2:] != branch[-2:]:
                ends = {True: " and terminated", False: ""}
                results = [f"paid {b.reward!r}{ends[b.terminated]}" for b in (branch, again)]
            else:
                results = ["made some draws", "made other draws"]
            self._inconsistent(
                f"{self._place(*branch[:2])} {results[0]} one time, and {results[1]} another time"
            )
        return again

    def check_generators(self) -> None:
        """Raise an error if the env has drawn from a generator that cannot be scripted."""
        if name := self._others.used():
            raise ModelError(
                f"the env draws from {name}, and only the draws from np_random can be followed; "
                "make it use self.np_random for every draw"
            )

    def watch_the_time(self) -> None:
        """Show the progress now and then, and raise an error when the time is up."""
        seconds = time.monotonic() - self._began
        if seconds < min(self._next_report, self._max_seconds):
            return
        found = f"{self._stage}, with {len(self.keys) - 1:,} states, after {seconds:.0f} s"
        if seconds >= self._max_seconds:
            advice = "use a smaller env, or raise"
            raise ModelError(f"with_model was still {found}; {advice}", ("max_seconds",))
        print(f"with_model: {found}", file=sys.stderr)
        self._next_report = 2 * seconds

    def _discover(self, state: int, job: tuple[Any, Script]) -> Branch:
        action, script = job
        branch = self._take(state, action, script)
        if branch.script[: len(script)] != script:
            self._inconsistent(f"{self._place(state, action)} does not always make the same draws")
        self.branches[state].append(branch)
        if untaken := self._generator.untaken:
            self._untried[state] += [(action, other) for other in untaken]
            self._counts[state, action] += len(untaken)
            if self._counts[state, action] > draws.MOST_BRANCHES:
                self._cannot_follow(state, action, draws.TOO_MANY)
        if not branch.terminated and branch.next_state not in self._untried:
            self._untried[branch.next_state] = [(each, ()) for each in self.actions]
        return branch

    def _take(self, state: int, action: Any, script: Script) -> Branch:
        """Step or reset, and say what happened."""
        seen, reward, terminated, _ = self._play(state, action, script)
        try:
            key, look = state_key(self.env, self._state, seen), key_of(seen)
            number = self._number(key)
            if np.size(reward) != 1 or not math.isfinite(paid := float(np.ravel(reward)[0])):
                raise ModelError(
                    f"{self._place(state, action)} pays {shown(reward)}; a reward must be one "
                    "finite number"
                )
        except CannotFollow as reason:
            self._cannot_follow(state, action, str(reason))
        if number == len(self.keys):
            self._add(key, seen, look)
        elif look != self._looks[number]:
            self._inconsistent(f"state {shown(key)} has two different observations")
        taken, probability = self._generator.taken, self._generator.probability
        return Branch(state, action, taken, probability, number, paid, bool(terminated))

    def _number(self, key: Hashable) -> int:
        try:
            return self._numbers.setdefault(key, len(self.keys))
        except TypeError:
            raise ModelError(f"the state is {shown(key)}; give one that can be hashed") from None

    def _add(self, key: Hashable, seen: Any, look: Any) -> None:
        if len(self.keys) > self.max_states:
            self.check_generators()
            raise ModelError(
                f"the env has more than {self.max_states:,} states, such as {shown(key)}; "
                "use a smaller env, or raise",
                ("max_states",),
            )
        self.keys.append(key)
        self.observations.append(copy.deepcopy(seen))
        self.branches.append([])
        self._looks.append(look)

    def _play(self, state: int, action: Any, script: Script) -> Any:
        self.watch_the_time()
        if state == BEFORE_RESET:
            self.check_generators()
        try:
            result = play(self.env, self._generator, state, action, script)
        except CannotFollow as reason:
            self._cannot_follow(state, action, str(reason))
        except Exception as error:
            self.check_generators()
            raise ModelError(
                f"{self._place(state, action)} raised {error!r}; every action must work in every "
                f"state, with only these draws: {draws.FOLLOWED}"
            ) from error
        if state == BEFORE_RESET:
            if action is None:  # a reset with a seed may seed other generators, and draw from them
                self.check_generators()
            self._others, self.truncated = OtherGenerators(self.env), False
        self.truncated |= bool(result[3])
        return result

    def _place(self, state: int, action: Any) -> str:
        if state == BEFORE_RESET:
            return f"reset(seed={action})" if action is not None else "reset"
        return f"action {action} in state {shown(self.keys[state])}"

    def _inconsistent(self, what: str) -> NoReturn:
        self.check_generators()
        raise ModelError(f"{what}, {LEAVES_OUT}", ("state",))

    def _cannot_follow(self, state: int, action: Any, reason: str) -> NoReturn:
        fix = "; to model only the episodes of some seeds, pass" if state == BEFORE_RESET else ""
        message = f"{self._place(state, action)} {reason}{fix}"
        raise ModelError(message, ("seeds",) if fix else ()) from None


def way_to(state: int, way_in: dict[int, Branch]) -> list[Branch]:
    """The branches of a shortest way to a state, beginning with a reset."""
    way: list[Branch] = []
    while state != BEFORE_RESET:
        way.append(way_in[state])
        state = way[-1].state
    return way[::-1]
