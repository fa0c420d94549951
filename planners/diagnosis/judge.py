"""The verdict on an agent that learned from samples, and so can only be close to the truth.

1. Does a known mistake explain its values? See `explanation.py`.
2. If not, are the values close to the right ones, with no kind of step whose errors stand out?
3. Is its policy much better than acting at random?
"""

from dataclasses import replace
from typing import Any

import numpy as np

from planners.array_types import Floats
from planners.certify.verdict import Tolerance
from planners.diagnosis.agent import Agent
from planners.diagnosis.diagnosis import SHOWN, Diagnosis, failure
from planners.diagnosis.explanation import Explanation, Suspect, places_of_errors, standing_out
from planners.diagnosis.task import Task
from planners.diagnosis.td_target import CLOSE, Estimate
from planners.engine.evaluation import start_value
from planners.models.policies import evenly

CLOSE_BETWEEN_ACTIONS = 0.25  # the same for a critic that must interpolate continuous actions
DIVERGED = 1e30  # times the right value: far beyond it, and short of overflowing when squared
NEGLIGIBLE = 1e-3  # a regret beside a typical value, or that value beside a ruinous loss
LIKE_UNIFORM = 0.15  # the fraction by which a new network's regret may differ from the uniform one

ALL_IS_WELL = Diagnosis(True, None, "No mistake found.")
UNDECIDED = (
    "One snapshot cannot tell a bug from too little training. To tell, train for more steps, with "
    "a learning rate that falls to 0, and diagnose again: a bug's error does not shrink."
)
NOT_COVERED = "This does not cover the stored transitions or the advantages; audit checks those."


def judge(agent: Agent, time_limit: int | None, fixed_policy: bool, tol: float | None) -> Diagnosis:
    """Judge the agent's values, and its policy too unless that is fixed."""
    found, covered = ALL_IS_WELL, []
    if agent.table is not None and (divergence := _divergence(agent, agent.table)):
        found = Diagnosis(False, None, divergence)
        covered.append("the values")
    elif agent.table is not None and (fixed_policy or not _never_ends(agent)):
        estimate = Estimate(agent, agent.table, time_limit)
        first_policy = estimate.policy if fixed_policy else evenly(estimate.mdp.available)
        found = _judge_values(Explanation(estimate, first_policy), tol)
        covered.append(f"the values of {len(estimate.often):,} often visited states")
    # With no finite optimum, the values of a fixed policy can still be judged.
    if agent.actor is not None and (not fixed_policy or agent.optimum.has_answer):
        regret = _regret(agent, agent.actor)
        found = replace(found, regret=regret, standard_error=agent.standard_error)
        if not fixed_policy:
            found, words = _judge_policy(found, agent, regret)
            covered.append(words)
    verdict = (
        f"{found.verdict} Judged as learned from samples. This covers {', and '.join(covered)}."
    )
    notes = (*found.notes, NOT_COVERED) if found.ok else found.notes
    return replace(found, verdict=verdict, notes=notes)


def _never_ends(agent: Agent) -> bool:
    """At gamma 1, an actor that loses for ever has no finite values to compare a critic with."""
    task = agent.task
    return task is agent.actor and start_value(task.mdp, task.answer.values) == -np.inf


def _divergence(agent: Agent, table: Floats) -> str | None:
    """Words on an entry that has left all bounds. A NaN alone is only an entry that is left out."""
    right = agent.task.answer.like(table)
    if np.isnan(table[table != -np.inf]).all():
        return "The values have diverged: every entry is nan, or missing."
    for at in np.argwhere(np.isfinite(right) & (np.abs(table) / DIVERGED > 1 + np.abs(right))):
        entry = f"{agent.task.place(*at)} has {table[tuple(at)]:g}"
        if table[tuple(at)] == -np.inf and np.isfinite(table[at[0]]).any():
            return (
                f"{entry}, but the model allows that action. Action masks are not part of the "
                "model, so train without the mask for this test."
            )
        return f"The values have diverged: {entry}."
    return None


def _judge_values(explanation: Explanation, tol: float | None) -> Diagnosis:
    if suspect := explanation.confirmed:
        return _named(explanation, suspect)
    estimate, correct = explanation.estimate, explanation.correct
    right, errors, notes = _closest_truth(explanation, tol)
    worst = np.argsort(-errors, axis=None, kind="stable")[:SHOWN]
    visible = worst[errors.flat[worst] > NEGLIGIBLE]
    cells = zip(*np.unravel_index(visible, errors.shape), strict=True)
    rows = [(estimate.task.place(*at), *_figures(at, estimate.table, right)) for at in cells]
    table = (("largest errors", "learned", "true value"), *rows) if rows else ()
    if errors.max() <= 1 and not (rows and explanation.suspect) and not standing_out(correct):
        if alike := explanation.invisible():
            notes.append(f"This env cannot tell correct code from: {', '.join(alike)}.")
        return replace(ALL_IS_WELL, notes=tuple(notes), table=table, alike=alike)
    at = np.unravel_index(worst[0], errors.shape)
    gap = abs(estimate.table[at] - right[at])
    summary = f"The values are wrong: {estimate.task.place(*at)} is off by {gap:.3g}."
    places = places_of_errors(correct)
    notes += [*places.values(), UNDECIDED]
    return failure("values", summary, [], places, notes, table, explanation.candidates())


def _closest_truth(explanation: Explanation, tol: float | None) -> tuple[Floats, Floats, list[str]]:
    """The right table, the errors from it as multiples of what is allowed, and any note on it."""
    estimate = explanation.estimate
    right = estimate.right_table(0.0)
    close = CLOSE_BETWEEN_ACTIONS if estimate.agent.has_q and not estimate.is_q else CLOSE
    allowed = tol or close * np.maximum(np.nan_to_num(np.abs(right)).T, estimate.sizes).T
    errors = estimate.errors(right, allowed)
    for epsilon in explanation.epsilons() if errors.max() > 1 else ():
        exploring, effect = estimate.right_table(epsilon), np.zeros(right.shape)
        np.subtract(right, exploring, effect, where=np.isfinite(right))
        # Such targets are noisier, and only some of an n-step return's steps explore.
        smaller = estimate.errors(exploring, allowed + np.minimum(np.abs(effect) / 2, allowed))
        if smaller.max() <= 1:
            note = (
                f"The targets seem to act at random with epsilon {epsilon:.2f}, as they do in "
                "SARSA, in n-step returns and in TD3's target smoothing. That is allowed for."
            )
            return exploring, smaller, [note]
    return right, errors, []


def _named(explanation: Explanation, suspect: Suspect) -> Diagnosis:
    estimate, causes = explanation.estimate, suspect.causes
    correct, mistaken = explanation.correct.targets, suspect.target.targets
    effects = np.abs(estimate.weighted(mistaken - correct))
    columns = estimate.values, estimate.task.answer.values, correct, mistaken
    rows = [
        (estimate.task.place(state), *_figures(state, *columns))
        for state in estimate.often[np.argsort(-effects, kind="stable")[:SHOWN]]
        if abs(mistaken[state] - correct[state]) > 0
    ]
    ratio = explanation.correct.misfit / suspect.misfit
    times = f"{ratio:.0f}" if ratio < 1000 else "over 1,000"
    summary = f"They are {times} times closer to its targets than to correct ones."
    table = (("where", "learned", "true value", "correct target", "mistaken target"), *rows)
    changed = ~np.isclose(mistaken, correct)  # an error anywhere else is noise
    places = places_of_errors(explanation.correct)
    places = {kind: places[kind] for kind in places if (changed & estimate.kinds[kind]).any()}
    alike = explanation.candidates()
    return failure("values", summary, causes, places, places.values(), table, alike)


def _judge_policy(values: Diagnosis, agent: Agent, regret: float) -> tuple[Diagnosis, str]:
    """The verdict on the values, joined with that on the policy, and words on its regret."""
    best, mdp = agent.optimum.answer.values, agent.optimum.mdp
    typical = _lower_median(np.abs(best[np.isfinite(best) & ~mdp.kinds.terminal]))
    at_random = _without_ruin(agent, typical)
    uniform = _regret(agent, at_random) if at_random.has_answer else np.inf
    is_soft = agent.optimum.temperature is not None
    of_q, kind = ("softmax", "soft regret") if is_soft else ("greedy", "regret")
    policy = f"the {of_q} policy" if agent.is_greedy else "the policy"
    error = f" (standard error {values.standard_error:.2g})" if values.standard_error else ""
    words = f"{policy}, whose {kind} is {regret:.3g}{error}, against {uniform:.3g}"
    words += " for the uniform policy"
    negligible = max(NEGLIGIBLE * typical, 2 * Tolerance().absolute) / agent.optimum.reward_scale
    if regret <= negligible or regret < uniform / 2:
        return values, words

    name, advice = None, UNDECIDED
    is_reversed = not agent.is_greedy and regret > (1 + LIKE_UNIFORM) * uniform
    if is_reversed:
        name = "policy-gradient-reversed"
        advice = (
            f"It is worse than acting at random. A wrong sign in the actor's loss ({name}) does "
            "that, and so can a wrong target for the critic; audit checks the targets."
        )
    elif not agent.is_greedy and regret >= (1 - LIKE_UNIFORM) * uniform:
        name = "actor-not-learning"
        advice += f" Check too that each action is updated by its own advantage ({name})."
    verdict = "The policy is poor: its regret is not under half of the uniform policy's."
    notes, alike = (advice,), (name,) if name else ()
    if values.ok:
        return replace(values, ok=False, verdict=verdict, notes=notes, table=(), alike=alike), words
    if values.mistake or not is_reversed:
        return replace(values, verdict=f"{values.verdict} The policy is poor too."), words
    # An actor that is worse than random matters more than the errors of its critic.
    joined = replace(values, notes=notes + values.notes, alike=alike + values.alike)
    return replace(joined, verdict=f"{verdict} {values.verdict}"), words


def _figures(at: Any, *tables: Floats) -> list[str]:
    """The entry of each table, with enough digits to tell small numbers apart."""
    is_small = 0 < max(abs(table[at]) for table in tables) < 0.01
    return [format(table[at], "z.2e" if is_small else "z.3f") for table in tables]


def _regret(agent: Agent, policy: Task) -> float:
    """The mean over the starts of V* less the policy's value, in the env's own rewards."""
    best, own = agent.optimum.answer.values, policy.answer.values
    gaps = np.subtract(best, own, out=np.zeros(len(own)), where=best != own)
    gaps[gaps <= 2 * Tolerance().for_each(best)] = 0.0  # within what the solvers may err
    return start_value(policy.mdp, gaps) / policy.reward_scale


def _without_ruin(agent: Agent, typical_value: float) -> Task:
    """The uniform policy, less any ruinous action, beside which any policy would look good."""
    mdp, best = agent.optimum.mdp, agent.optimum.answer
    typical_reward = _lower_median(np.unique(np.abs(mdp.reward[mdp.reward != 0])))
    floor = best.q.max(axis=1) - max(typical_value, typical_reward) / NEGLIGIBLE
    ruinous = mdp.available & (best.q < floor[:, None])
    if not ruinous.any():
        return agent.uniform
    return replace(agent.uniform, policy=evenly(mdp.available & ~ruinous))


def _lower_median(numbers: Floats) -> float:
    return float(np.quantile(numbers, 0.5, method="lower")) if numbers.size else 0.0
