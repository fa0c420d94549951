"""Finding every state of an env and every way in which each action can go, and checking them.

A state is reached by replaying the steps that lead to it. Copies of the env would not do: one that
uses Gymnasium's `EzPickle` loses its position when it is copied.
"""

import copy
import math
import pickle
import random
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, cycle, zip_longest
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np
from scipy import sparse

from planners.adapters import draws
from planners.adapters.draws import CannotFollow, Script, ScriptedGenerator
from planners.adapters.layers import layers_of
from planners.adapters.observations import key_of
from planners.adapters.restoring import global_generators, replaced
from planners.checks import ModelError, shown

BEFORE_RESET = 0  # the number of the state whose "actions" are the seeds of `reset`
# The `sample` of each of these spaces has a generator of its own.
SPACES = ("action_space", "observation_space")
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
# The random steps in a short detour, and how many branches get one.
SHORT_DETOUR, MOST_SHORT_DETOURS = 8, 500
# The random steps in each long detour. These reveal a counter that matters only late.
LONG_DETOURS = [2**power for power in range(4, 11)] * 3


class Branch(NamedTuple):
    """One way in which a step can go, or a reset if `state` is `BEFORE_RESET`."""

    state: int
    action: Any
    script: Script
    probability: float
    next_state: int
    reward: float
    terminated: bool


def reset_with(env: Any, seed: int | None, generator: Any) -> tuple[Any, dict[str, Any]]:
    """Reset an env, and let `generator` make every draw that the seed does not fix."""
    bare = env.unwrapped
    bare.np_random = generator
    seen, info = env.reset(seed=seed)
    if bare.np_random is not generator:
        bare.np_random = generator
    return seen, info


@contextmanager
def unseen(env: Any) -> Iterator[None]:
    """Keep an env's window still, and give the env its own generator back afterwards."""
    bare = env.unwrapped
    mode = None if bare.render_mode == "human" else bare.render_mode
    with replaced(bare, "render_mode", mode), replaced(bare, "np_random", bare.np_random):
        yield


def play(env: Any, generator: ScriptedGenerator, state: int, action: Any, script: Script) -> Any:
    """Reset or step with scripted draws: the observation, the reward and the two flags."""
    generator.follow(script)
    if state == BEFORE_RESET:
        return reset_with(env, action, generator)[0], 0.0, False, False
    return env.step(action)[:4]


class OtherGenerators:
    """Watches the global random generators, and those in the attributes of an env's layers."""

    def __init__(self, env: Any) -> None:
        self._generators = {}
        for layer in layers_of(env):
            spaces = {name: getattr(getattr(layer, name), "_np_random", None) for name in SPACES}
            for name, value in (vars(type(layer)) | vars(layer) | spaces).items():
                if type(value) in (np.random.Generator, np.random.RandomState, random.Random):
                    self._generators[f"{type(layer).__name__}.{name}"] = value
        self._before = self._states()

    def used(self) -> str | None:
        """The name of a generator that has been drawn from since the watch began."""
        return next((k for k, state in self._states().items() if state != self._before[k]), None)

    def _states(self) -> dict[str, Any]:
        states = {name: pickle.dumps(each) for name, each in self._generators.items()}
        return {"the global generator of random or np.random": global_generators(), **states}


def state_key(env: Any, state: StateOf, seen: Any) -> Hashable:
    """What identifies the present state of an env, which has just given the observation `seen`."""
    key: Hashable = key_of(seen if state is None else state(env.unwrapped))
    return key


class Search:
    """Plays an env with scripted draws, and records what each branch leads to.

    The states are numbered as they are found. Each list below has an entry for each state.

    Attributes:
        numbers: The number of each key.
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
        self.numbers: dict[Hashable, int] = {}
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
        """Take every branch of every state that these resets lead to, and then check them all."""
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
        rng = random.Random(0)
        _repeat_every_branch(self, rng)
        _take_detours(self, rng)
        self.check_generators()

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
            return self.numbers.setdefault(key, len(self.keys))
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


def _repeat_every_branch(search: Search, rng: random.Random) -> None:
    """Take each branch again, in another order, and so mostly by another way."""
    jobs = {state: rng.sample(each, len(each)) for state, each in enumerate(search.branches)}
    for state in rng.sample(list(jobs), len(jobs)):
        search.work_off(state, jobs, lambda _, branch: search.repeat(branch))


def _take_detours(search: Search, rng: random.Random) -> None:
    """Repeat each rewarded or terminating step by longer ways. Random play seldom gets there."""
    kinds: dict[tuple[float, bool], list[Branch]] = defaultdict(list)
    for branch in chain(*search.branches[1:]):
        kinds[branch.reward, branch.terminated].append(branch)
    # The kinds take turns, the rarest first, so that a goal is not lost among steps that cost 1.
    turns = zip_longest(*(rng.sample(each, len(each)) for each in sorted(kinds.values(), key=len)))
    targets = list(filter(None, chain(*turns)))
    notable = [each for each in targets if each.reward or each.terminated][:MOST_SHORT_DETOURS]
    detours = chain(
        zip(notable, cycle([SHORT_DETOUR])), zip(cycle(targets[: len(kinds)]), LONG_DETOURS)
    )
    backward, longest = _backward_graph(search), max(LONG_DETOURS)
    for target, length in detours:
        length = min(length, longest)
        while not _reach(search, backward, target.state, length, rng) and length:
            longest = length = length * 3 // 4  # the env truncated the episode
        search.repeat(target)


def _reach(
    search: Search, backward: sparse.csr_array, goal: int, length: int, rng: random.Random
) -> bool:
    """Go to `goal` by `length` random steps and then a shortest way; False if that is truncated."""
    from scipy.sparse import csgraph

    toward = csgraph.breadth_first_order(backward, goal)[1]  # negative where `goal` is out of reach
    toward[goal], state = goal, BEFORE_RESET
    for _ in range(length):
        going_on = [b for b in search.branches[state] if not b.terminated]
        if not (options := [b for b in going_on if toward[b.next_state] >= 0]):
            break
        state = search.repeat(rng.choice(options)).next_state
        if search.truncated:
            return False
    while state != goal:
        options = [b for b in search.branches[state] if b.next_state == toward[state]]
        state = search.repeat(rng.choice([b for b in options if not b.terminated])).next_state
        if search.truncated and length:
            return False
    return True


def _backward_graph(search: Search) -> sparse.csr_array:
    moves = [(b.next_state, b.state) for b in chain(*search.branches) if not b.terminated]
    rows, columns = np.array(moves, np.int32).T
    return sparse.csr_array((np.ones(len(moves)), (rows, columns)), (len(search.keys),) * 2)
