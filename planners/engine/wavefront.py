"""The method for grid-like models, or maps: they have terminal states, and moves can be undone.

The states are renumbered by their distance from the best terminal states, and updated in place in
that order, so that one pass carries a value as far as many plain sweeps would. This is backward
value iteration (Dai and Hansen, "Prioritizing Bellman Backups Without a Priority Queue", 2007).
"""

from functools import partial
from typing import Any

import numpy as np

from planners import progress
from planners.array_types import Floats, Ints
from planners.bellman import q_values
from planners.certify.residual import Backup
from planners.certify.routes import Routes
from planners.certify.verdict import Verdict
from planners.engine.blocks import CHUNK, WIDTHS, Blocks, blocks_of, kinds, laid_out, sweep
from planners.engine.problem import Attempt, Problem
from planners.engine.ties import LEAST_SAVING, has_choice, toward_termination
from planners.models.mdp import MDP
from planners.models.outcomes import LARGE
from planners.numerics import jit
from planners.numerics.graphs import Spread
from planners.numerics.jit import Signed
from planners.numerics.threads import together

MOST_ACTIONS, MOST_OUTCOMES = 32, 128  # a model with more in each state is not like a grid
SAMPLE = 200  # the number of outcomes from which a model is judged to be like a grid
PATIENCE = 10  # after this many sweeps for each cell of a map's side, linear solves are quicker
FEW_BACKUPS = 150_000  # these take about as long as setting up a linear solve
DETOUR = 4  # the steps that a proof may have to allow, for each step of the shortest way
SWEEPS_A_CALL = 20  # Ctrl-C is heard between calls
TOLL = 1e-5  # the fraction of a step's cost that is added to it, to break ties
LOST = -1e200  # stands for -inf, which a weight of 0 would turn into NaN


def wavefront(problem: Problem, values: Floats | None) -> Attempt | None:
    """Gives up at once if a sample shows that the model is not a map."""
    mdp, gamma = problem.mdp, problem.gamma
    if (step_cost := _step_cost_of_map(mdp, gamma)) is None:
        return None
    fading = gamma, step_cost * (1 - TOLL)  # a little slowly, so that the better prize wins a tie
    search = partial(Routes.of, mdp, fading=fading)
    routes, (kind, examples) = together(len(mdp.prob), search, partial(kinds, mdp))
    blocks = blocks_of(mdp, gamma, kind, examples)
    if blocks is None or not len(routes.order) or (gamma == 1 and blocks.best_step >= 0):
        return None
    front = _Front(mdp, gamma, blocks, routes)
    if front.leads_out:  # to a state that is worth -inf, so some of those in the order are too
        routes = problem.sure_routes[0]
        if not len(routes.order):
            return None
        front = _Front(mdp, gamma, blocks, routes)

    # The errors of a policy's steps add up. How many it takes is a guess at first.
    allowance = problem.tolerance.absolute * max(1 - gamma, 1 / (DETOUR * (front.deepest + 1)))
    for _ in range(3):
        sweeping = partial(front.swept, blocks, problem.aim * allowance / 2)
        (values, has_converged), (proof, _) = together(
            len(mdp.prob), sweeping, lambda: (problem.residual_proof, mdp.row_rewards)
        )
        if not front.is_through:
            return None
        backup = Backup.of(mdp, values, gamma)
        if (verdict := proof.verdict(backup)).holds:
            policy = _break_ties(problem, front, routes, blocks, verdict)
            return Attempt(verdict, front.sweeps, policy)
        if not has_converged:  # the next method goes on from these values
            break
        allowance = proof.allowance(backup.lowest, backup.highest)
    return Attempt(problem.verdict(backup.values, backup), front.sweeps)


class _Front:
    """The model and its values in the order of the routes, and how far the sweeps have got."""

    def __init__(self, mdp: MDP, gamma: float, blocks: Blocks, routes: Routes) -> None:
        order = routes.order
        # The states that cannot terminate come last. At gamma 1 they are worth -inf, and left out.
        if gamma < 1 and len(order) < mdp.n_states:
            order = np.concatenate([order, np.flatnonzero(routes.cut_off).astype(np.uint32)])
        self.size, self.terminating = len(order), len(routes.order)
        self.place, self.packed, *self.readers, self.leads_out = laid_out(blocks, order)
        self.depth = routes.level.take(order[::CHUNK])
        self.deepest = self.depth.item(-1)
        # Guesses err low, since a value that is too high falls by only one step's cost a sweep.
        self.drop, self.floor = -2 * blocks.lowest_reward, -np.inf
        if gamma < 1 and blocks.lowest_wait < np.inf:
            self.floor = blocks.lowest_wait / (1 - gamma)
        self.values, self.first_new, self.spent = np.full(self.size + 1, LOST), 0, 0
        self.shape = (0,) * blocks.width, (0,) * mdp.n_actions
        self.budget = PATIENCE * self.size**1.5 + FEW_BACKUPS

    @property
    def sweeps(self) -> int:
        return -(-self.spent // self.size)

    @property
    def is_through(self) -> bool:
        return self.first_new * CHUNK >= self.size

    def swept(self, blocks: Blocks, threshold: float) -> tuple[Floats, bool]:
        """Sweep on until no value moves by more than `threshold`, and say whether it got there."""
        model = blocks.weights, self.packed, self.shape, *self.readers, self.depth
        size, guesses = self.size, (self.drop, self.floor, self.terminating)
        pending, cursor = np.full(size // CHUNK + 1, np.inf), (0, self.first_new)
        while cursor[0] * CHUNK < size and self.spent < self.budget:
            progress.report("sweeping", cursor[0] * CHUNK, size)
            arguments = (
                model,
                self.values,
                pending,
                cursor,
                guesses,
                threshold,
                SWEEPS_A_CALL * size,
            )
            cursor, backups = jit.call(sweep, *arguments)
            self.first_new, self.spent = cursor[1], self.spent + backups
        self.values[size] = -np.inf
        values, self.values[size] = self.values.take(self.place), LOST
        return values, cursor[0] * CHUNK >= size


def _step_cost_of_map(mdp: MDP, gamma: float) -> float | None:
    """The usual cost of a step, judged from a sample. None if the model is not a map."""
    if mdp.n_actions > MOST_ACTIONS or len(mdp.reward) > MOST_OUTCOMES * mdp.n_states:
        return None
    rewards, offsets = np.empty(2 * SAMPLE), np.empty(WIDTHS[-1] + 1, np.intp)
    count, undone, distinct = mdp.run(_survey, rewards, offsets)
    if 2 * undone <= count or not mdp.can_terminate:
        return None
    (rewards := rewards[:count]).sort()
    if gamma == 1 and rewards[-1] >= 0:
        return None
    is_lattice = distinct <= WIDTHS[-1]
    return -float(rewards[count // 2]) if is_lattice or Spread.of(*mdp.graph).flat else None


def _survey(model: Any, rewards: Any, offsets: Any) -> tuple[int, int, int]:
    """Note the rewards of a sample of the outcomes that go on, and their distinct offsets.

    Returns how many there are, how many one step can undo, and how many offsets were noted.
    """
    state_rows, first, _, next_state, reward, terminated = model
    count = undone = distinct = 0
    for state in range(0, len(state_rows) - 1, len(reward) // SAMPLE | 1):
        for at in range(first[state_rows[state]], first[state_rows[state + 1]]):
            if terminated[at] or count == len(rewards):
                continue
            target, index = Signed(next_state[at]), 0
            rewards[count], count = reward[at], count + 1
            while index < distinct and offsets[index] != target - state:
                index += 1
            if index == distinct < len(offsets):
                offsets[index], distinct = target - state, distinct + 1
            for back in range(first[state_rows[target]], first[state_rows[target + 1]]):
                if next_state[back] == state:
                    undone += 1
                    break
    return count, undone, distinct


def _break_ties(
    problem: Problem, front: _Front, routes: Routes, blocks: Blocks, verdict: Verdict
) -> Ints | None:
    """The policy that ends soon, if what is at hand can give it."""
    mdp, gamma, tied = problem.mdp, problem.gamma, verdict.tied
    checked, steps_pay_alike = ~routes.cut_off, blocks.worst_step >= blocks.best_step
    if routes.has_one_prize and steps_pay_alike and blocks.lowest_wait < 0:
        # From a state that is worth more than never terminating, every tied action gets there, and
        # takes equally long.
        endless = blocks.lowest_wait / (1 - gamma) if gamma < 1 else LOST
        checked &= verdict.values <= endless + 2 * problem.tolerance.at(-endless)
    if not checked.any() or not has_choice(mdp, tied):
        return mdp.by_state.argmax(tied)
    if gamma == 1 and mdp.n_states < LARGE:
        # With a tiny toll on each step, the best of the tied actions is the one of fewest steps.
        toll = TOLL * problem.residual_proof.cost
        tolled = blocks_of(mdp, gamma, blocks.kind, blocks.examples, toll) or blocks
        values, has_converged = front.swept(tolled, toll * LEAST_SAVING / front.size**0.5)
        q = np.where(tied, q_values(mdp, values, gamma), -np.inf)
        return mdp.by_state.argmax(q) if has_converged else None
    if gamma == 1 and steps_pay_alike:  # the routes weigh prizes against steps, as the values do
        return routes.followed(mdp, tied)[0]
    if routes.is_by_prize:
        policy, gets_nearer = routes.followed(mdp, tied, checked)
        if gets_nearer:
            return policy
    return toward_termination(mdp, tied)
