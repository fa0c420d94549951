"""What a trainer has learned, as arrays over the states of the model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from planners.adapters.agents import Reader
from planners.adapters.observations import plain
from planners.array_types import Floats
from planners.checks import shown
from planners.diagnosis.task import Task
from planners.engine.evaluation import policy_visits
from planners.models.mdp import MAX_REWARD
from planners.models.policies import evenly, one_hot, soft_maximum


@dataclass(frozen=True, eq=False)
class Agent:
    """A policy and a table of values, with the tasks that they are compared with.

    Attributes:
        optimum: The task with no policy, which the regret is measured from.
        actor: The task of evaluating the agent's policy; None if it has only values.
        uniform: The task of evaluating the policy that acts uniformly at random.
        table: The (states,) values or (states, actions) Q; None if there is only a policy.
        has_q: Whether the critic values actions. With continuous actions, `table` is then its
            value of the actor's actions, plus the entropy bonus.
        is_greedy: Whether the policy was derived from Q, which then aims at the optimum.
        may_explore: Whether the targets may rightly come from a noisy form of the policy, as in
            SARSA and in TD3's target smoothing.
        standard_error: That of the actor's value at the start, if its actions were sampled.
    """

    optimum: Task
    actor: Task | None
    uniform: Task
    table: Floats | None
    has_q: bool = False
    is_greedy: bool = False
    may_explore: bool = False
    standard_error: float = 0.0

    @property
    def task(self) -> Task:
        """The task that the table should solve."""
        return self.optimum if self.actor is None or self.is_greedy else self.actor


def discrete_agent(optimum: Task, policy: Floats | None, table: Floats | None) -> Agent:
    """The agent with these (states, actions) probabilities, or else the greedy policy of Q."""
    uniform = replace(optimum, policy=evenly(optimum.mdp.available))
    has_q = table is not None and table.ndim == 2
    if table is None or policy is not None or not has_q:
        actor = None if policy is None else replace(optimum, policy=policy)
        return Agent(optimum, actor, uniform, table, has_q)
    q = np.where(optimum.mdp.available, np.nan_to_num(table).clip(-MAX_REWARD, MAX_REWARD), -np.inf)
    is_soft = optimum.temperature is not None
    if is_soft:
        greedy = soft_maximum(q, optimum.temperatures)[1]
    else:
        greedy = one_hot(optimum.mdp, q.argmax(axis=1))
    actor = replace(optimum, policy=greedy)
    return Agent(optimum, actor, uniform, table, has_q, is_greedy=True, may_explore=not is_soft)


REPEATS = 128  # actions asked for in each state, to see whether the actor samples
SAMPLES = 1024  # actions drawn in each state from one that does
NOISE = 1e-5  # a network's sums round differently in another row of a batch
NEIGHBOUR = 4  # the density at a sample is estimated from its distance to this nearest neighbour
GRID = 64  # points along each side of the box, for integrals over the actions
SOFT_ROUNDS = 8  # of soft policy iteration; the values stop changing after about four


def has_continuous_actions(reader: Reader) -> bool:
    """Whether the env's actions set the probabilities of the actions of its `P`."""
    return bool(reader.envs) and hasattr(reader.envs[-1].unwrapped, "move_probabilities")


def continuous_agent(
    reader: Reader, task: Task, actor: Any, values: Floats | None, q: Any
) -> Agent:
    """Read `actor(observation)`, with a table of `values` or a critic `q(observation, action)`."""
    if not callable(actor) or not (q is None or callable(q)):
        raise ValueError(
            "this env has continuous actions; pass policy= as a function from an observation to "
            "an action, and any q= as a function of an observation and an action"
        )
    box = _Box(reader, task)
    actions = box.draw(actor)
    samples = actions.shape[1] > 1
    moves = box.moves(actions)
    acting, surprises = replace(task, policy=moves.mean(axis=1)), np.zeros(actions.shape[:2])
    if task.temperature is not None:
        if not samples:
            raise ValueError(
                "the actor gives one action in each state, so it has no entropy to measure; with "
                "temperature=, pass the actor that samples, as it does in training"
            )
        surprises = np.array([box.surprises(drawn) for drawn in actions])
        acting = replace(acting, entropy=surprises.mean(axis=1))
    if q is not None:
        values = box.ask("q", q, actions, 1).mean(axis=(1, 2)) + acting.bonus
    step_values = np.einsum("sna,sa->sn", moves, acting.answer.q)
    step_values += task.temperatures[:, None] * surprises
    assert task.mdp.starts is not None
    visits = policy_visits(task.mdp, moves.mean(axis=1), task.gamma, task.mdp.starts)
    spread = float(np.linalg.norm(visits * step_values.std(axis=1)))
    return Agent(
        optimum=box.optimum(),
        actor=acting,
        uniform=box.weighted(np.ones(box.grid_moves.shape[:2])),
        table=values,
        has_q=q is not None,
        may_explore=q is not None and not samples,
        standard_error=spread / SAMPLES**0.5 / task.reward_scale,
    )


class _Box:
    """The env's space of actions. Arrays of actions have the shape (states, count, dimensions)."""

    def __init__(self, reader: Reader, task: Task) -> None:
        self.reader, self.task = reader, task
        self.env: Any = reader.envs[-1].unwrapped
        self.low = np.asarray(self.env.action_space.low, float)
        self.widths = self.env.action_space.high - self.low
        cells = np.indices((GRID,) * len(self.low)).reshape(len(self.low), -1).T
        centres = self.low + self.widths * (cells + 0.5) / GRID  # of equal cells that cover the box
        self.grid_moves = self.moves(np.broadcast_to(centres, (task.mdp.n_states, *centres.shape)))

    def ask(
        self, name: str, function: Callable[..., Any], given: Floats | int, width: int
    ) -> Floats:
        """The answers in each state: to each given action, or else so many times over."""
        assert self.reader.observer
        n_states = self.task.mdp.n_states
        count = given if isinstance(given, int) else given.shape[1]
        arguments = [np.repeat(self.reader.observer.observations(np.arange(n_states)), count, 0)]
        if not isinstance(given, int):
            actions = given.reshape(n_states * count, -1)
            arguments.append(actions.astype(self.env.action_space.dtype))
        if self.reader.batched:
            answers = [function(*arguments)]
        else:
            answers = [function(*each) for each in zip(*arguments, strict=True)]
        try:
            numbers = np.array([plain(answer) for answer in answers], float)
            return numbers.reshape(n_states, count, width)
        except (TypeError, ValueError):
            wanted = "one number" if width == 1 else f"one action of {width} numbers"
            each = " for each observation" if self.reader.batched else ""
            raise ValueError(
                f"the {name} function returned {shown(answers[0])}; return {wanted}{each}"
            ) from None

    def draw(self, actor: Callable[..., Any]) -> Floats:
        """One action in each state from a deterministic actor, and many from one that samples."""
        actions = self.ask("policy", actor, REPEATS, len(self.low))
        if np.isnan(actions).any():
            raise ValueError("the policy function returned nan; its training has diverged")
        if (np.ptp(actions, axis=1) <= NOISE * self.widths).all():
            return actions[:, :1]
        return np.hstack([actions, self.ask("policy", actor, SAMPLES - REPEATS, len(self.low))])

    def moves(self, actions: Floats) -> Floats:
        """(states, count, moves): the probabilities to which the env turns these actions."""
        states = np.arange(len(actions)).repeat(actions.shape[1])
        moves = self.env.move_probabilities(states, actions.reshape(len(states), -1))
        return np.reshape(moves, (*actions.shape[:2], -1))

    def surprises(self, actions: Floats) -> Floats:
        """An estimate of `-log density` at each of one state's actions. Their mean is the entropy.

        This is the nearest-neighbour estimator of Kozachenko and Leonenko. It is biased at an edge
        and in a narrow distribution, so the box is first stretched over the whole plane, and each
        dimension is scaled to unit variance.
        """
        from scipy.spatial import KDTree
        from scipy.special import digamma

        tiny = np.finfo(np.float32).eps  # a network's actions can come no closer to each other
        unit = ((actions - self.low) / self.widths).clip(tiny, 1 - tiny)
        logits = np.log(unit / (1 - unit))
        spread = logits.std(axis=0) + tiny
        points = logits / spread
        distances = np.ravel(KDTree(points).query(points, [NEIGHBOUR + 1], p=np.inf)[0])
        log_volumes = len(spread) * np.log(2 * distances + tiny)
        stretching = np.log(self.widths * unit * (1 - unit) * spread).sum(axis=1)
        return np.asarray(digamma(len(points)) - digamma(NEIGHBOUR) + log_volumes + stretching)

    def weighted(self, weights: Floats) -> Task:
        """The task of evaluating the policy whose density on each cell is in this proportion."""
        from scipy.special import entr

        probabilities = weights / weights.sum(axis=1, keepdims=True)
        entropy = entr(probabilities).sum(axis=1) + np.log(self.widths.prod() / weights.shape[1])
        policy = np.einsum("sn,sna->sa", probabilities, self.grid_moves)
        return replace(self.task, policy=policy, entropy=entropy)

    def optimum(self) -> Task:
        """The best that any actor can do. Under a temperature, `V = τ log ∫ exp(Q / τ) da`."""
        if self.task.temperature is None:
            return self.task  # some action is sure to make the best move
        q = np.zeros(self.task.mdp.shape)
        for _ in range(SOFT_ROUNDS):
            logits = np.einsum("sna,sa->sn", self.grid_moves, q) / self.task.temperature
            best = self.weighted(np.exp(logits - logits.max(axis=1, keepdims=True)))
            q = best.answer.q
        return best
