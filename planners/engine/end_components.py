"""Find where an agent can circle for ever at gamma 1, and whether it gains or loses by that.

An *end component* is a set of states in which the agent can stay for ever and get from each state
to every other. If that costs nothing, Bellman's equation has many solutions there. With each such
set merged into one state it has only one (Haddad and Monmege, "Interval Iteration Algorithm for
MDPs and IMDPs", 2018).
"""

from typing import NamedTuple, Self

import numpy as np

from planners.array_types import Floats, Ints, Mask
from planners.certify.choices import Choices
from planners.checks import ModelError, NotConverged
from planners.engine.improvement import iterate_policies, sweep_and_evaluate
from planners.models.mdp import MDP
from planners.numerics import jit

CANCELS = 1e-13  # a step's gain counts as none below this fraction of the sums that it is part of
TOLL = 1e-9  # of the top reward, on each step, so that a free cycle never ties with moving on
OTHER_QUESTIONS = "for a different question that has an answer, use a gamma under 1, or"


class EndComponents(NamedTuple):
    """The end components in which the agent loses nothing."""

    labels: Ints  # for each state; only the states of one component share a label
    inner: Mask  # the rows that keep the agent inside, at no loss
    free: Mask  # those of them that can circle with no reward at all
    staying: Mask  # the states that have a free row, in which staying for ever is worth 0
    potential: Floats  # how values differ inside a component, which is 0 unless rewards cancel

    @classmethod
    def of(cls, mdp: MDP, model: Choices) -> Self:
        """Raises `ModelError` if a cycle earns without end."""
        labels, free = model.end_components(model.reward == 0)
        free |= model.stays
        plain = cls(labels, free, free, model.has_any(free), np.zeros(mdp.n_states))
        if not ((model.reward > 0) & (model.moves.termination == 0)).any():
            return plain
        cycles = model.only(model.end_components(np.ones(len(free), bool))[1])
        if not (cycles.reward > 0).any():
            return plain

        potential = _potential(mdp, cycles)
        lossless = cycles.advantage(potential)[0] >= -4 * CANCELS * cycles.magnitude(potential)
        labels, inside = cycles.end_components(lossless)
        if not cycles.reward[inside].any():
            return plain
        inner = free.copy()
        inner[cycles.origin[inside]] = True
        return plain._replace(labels=labels, inner=inner, potential=potential)

    def gathered(self, values: Floats) -> Floats:
        """From a value for each state to the highest in each component."""
        tops = np.full(self.labels.max() + 1, -np.inf)
        np.maximum.at(tops, self.labels, values - self.potential)
        return tops

    def spread(self, values: Floats) -> Floats:
        """From a value for each component to one for each state."""
        return values[self.labels] + self.potential

    def collapsed(self, model: Choices, allowed: Mask, stranded: Mask) -> Choices:
        """The model with one state for each component, in which staying is a way to stop."""
        if not ((self.inner & ~model.stays).any() or stranded.any()):
            return model
        rows = model.only(allowed) if stranded.any() else model
        rows = rows.with_stops(np.flatnonzero(self.staying | stranded))
        rows = (
            rows.with_rewards(rows.advantage(self.potential)[0]) if self.potential.any() else rows
        )
        return rows.merged(self.labels)

    def check_cancelling(self, mdp: MDP, values: Floats, bounds: Floats | float) -> None:
        """Raise if rewards cancel round a cycle, unless leaving that cycle is always better."""
        if not (paying := mdp.row_states[self.inner & (mdp.row_rewards != 0)]).size:
            return
        if (suspects := np.isin(self.labels, self.labels[paying]) & (values <= bounds)).any():
            raise ModelError(
                f"at gamma 1, {mdp.place(int(suspects.argmax()))} is on a best cycle whose "
                f"rewards cancel, so their total has no limit; {OTHER_QUESTIONS}",
                ("horizon",),
            )


def _potential(mdp: MDP, cycles: Choices) -> Floats:
    """The most that can be gathered by circling, if the agent may stop anywhere."""
    model = cycles.with_stops(np.arange(mdp.n_states))
    policy = model.best_rows(np.zeros(len(model.reward)))
    if model.size >= jit.LARGE:  # exact rounds alone would carry a reward only one step each
        toll = TOLL * model.reward.max()
        tolled = model.with_rewards(model.reward - toll * (model.moves.termination == 0))
        # Past the ceiling, rounding would hide a cycle's gain. The exact rounds then find it.
        swept = sweep_and_evaluate(tolled, toll / 4, policy=policy, ceiling=toll / TOLL**2)
        policy = policy if swept is None or swept.policy is None else swept.policy
    _, potential, _, fault = iterate_policies(model, policy, 0, least_fraction=CANCELS)
    if fault is None:
        return potential
    chain = model.only(fault)
    earning = chain.end_components(np.ones(mdp.n_states, bool))[1] & (chain.reward > 0)
    if not earning.any():
        raise NotConverged(
            f"at gamma 1, rounding hides whether a cycle earns without end; {OTHER_QUESTIONS}",
            ("horizon",),
        )
    raise ModelError(
        f"at gamma 1, {mdp.place(int(earning.argmax()))} is on a cycle that earns without end, "
        f"so its value is not finite; {OTHER_QUESTIONS}",
        ("horizon",),
    )
