"""The two checks of `audit` that rest on probabilities: an env's own step, and stored actions."""

import copy
from typing import Any

import numpy as np

from planners import checks, progress
from planners.adapters.agents import Reader
from planners.adapters.playing import one_env
from planners.adapters.sources import as_mdp
from planners.array_types import Floats, Ints, Mask
from planners.diagnosis.diagnosis import Cause, Diagnosis, failure
from planners.diagnosis.transitions import Support, TransitionReader, Transitions
from planners.models.mdp import MDP

STEPS = 100_000  # enough to tell a probability of 0.8 from 0.75 on a small world
STRETCH = 1000  # steps between forced resets, so that play is not stuck in one corner
FALSE_ALARM = 1e-9  # the largest probability with which sound code is accused


def check_step(env: Any, steps: int, seed: int) -> Diagnosis:
    """Play the env at random, and compare what happens with its model."""
    one_env(env, "audit with no transitions")
    arrays = TransitionReader(Reader(env, mdp=as_mdp(env, trust_subclass=True)))
    mdp, steps, seed = arrays.mdp, checks.count(steps, "steps"), checks.count(seed, "seed", 0)
    if arrays.is_continuous:
        raise ValueError("audit with no transitions needs discrete actions; pass transitions")
    played, begins = _play(env, arrays, steps, seed)
    support = Support.of(mdp, played.states, arrays.tolerance)
    if (wrong := (met := support.find(played)) < 0).any():
        place, table = support.evidence(played.at(wrong.argmax()), "step")
        verdict = f"step and P disagree: {wrong.sum():,} of {steps:,} steps are impossible by P."
        return Diagnosis(False, None, verdict, (f"That step is from {place}.",), table)

    # An outcome that P lists twice is counted under its first listing.
    listed, size = support.listed, len(support.listed.states)
    probabilities = np.bincount(support.find(listed), support.probabilities, size)
    counts = np.bincount(met, minlength=size)
    _, pair = np.unique(listed.states * mdp.n_actions + listed.actions, return_inverse=True)
    tries_by_pair = np.bincount(pair, counts).astype(int)
    tries = tries_by_pair[pair]
    if (at := _least_likely(counts, tries, probabilities)) is not None:
        verdict = (
            f"step and P disagree: {mdp.place(listed.states[at], listed.actions[at])} led to "
            f"{mdp.place(listed.next_states[at])} with a reward of {listed.rewards[at]:g} in "
            f"{counts[at]:,} of {tries[at]:,} tries, where P gives that a probability of "
            f"{probabilities[at]:.4g}."
        )
        return Diagnosis(False, None, verdict)
    if mdp.starts is not None:
        counts = np.bincount(played.states[begins], minlength=mdp.n_states)
        if (at := _least_likely(counts, counts.sum(), mdp.starts)) is not None:
            verdict = (
                f"reset and initial_state_distrib disagree: {counts[at]:,} of {counts.sum():,} "
                f"episodes began in {mdp.place(at)}, whose probability is {mdp.starts[at]:.4g}."
            )
            return Diagnosis(False, None, verdict)
    tried, pairs = np.count_nonzero(tries_by_pair), Reader(mdp).live[mdp.row_states].sum()
    verdict = (
        f"step agrees with P in {steps:,} steps, which tried {tried:,} of the {pairs:,} pairs of "
        "a state and an action."
    )
    return Diagnosis(True, None, verdict)


def _play(env: Any, arrays: TransitionReader, steps: int, seed: int) -> tuple[Transitions, Mask]:
    """Steps with random actions, and which of them begin an episode."""
    mdp, rng = arrays.mdp, np.random.default_rng([seed, 1])
    # An env that lacks some actions may fail on them.
    lacks_actions = mdp.acts_as is None and not mdp.available.all()
    stretches, begins = [], []
    for done in range(0, steps, STRETCH):
        progress.report("playing the env", done, steps)
        record, over = [], True
        for draw in rng.random(min(STRETCH, steps - done)).tolist():
            begins.append(over)
            if over:
                observation = copy.copy(env.reset(seed=seed if len(begins) == 1 else None)[0])
            options: Any = range(mdp.n_actions)
            if lacks_actions:
                (state,) = arrays.recogniser.states([observation], 1)
                options = np.flatnonzero(mdp.available[state])
            action = arrays.first_action + int(options[int(draw * len(options))])
            following, reward, terminated, truncated, _ = env.step(action)
            following = copy.copy(following)
            record.append((observation, action, reward, following, terminated))
            observation = following
            over = terminated or truncated
        stretches.append(arrays.read(*map(list, zip(*record, strict=True))))
    fields = (np.concatenate(field).ravel() for field in zip(*stretches, strict=True))
    return Transitions._make(fields), np.array(begins)


def _least_likely(counts: Ints, tries: Any, probabilities: Any) -> int | None:
    """The index of a count that is too far from its expectation, if there is one.

    It uses Chernoff's bound, with a union bound over all counts and all numbers of tries.
    """
    from scipy.special import rel_entr

    observed, expected = counts / np.maximum(tries, 1), probabilities.clip(0, 1)
    divergence = rel_entr(observed, expected) + rel_entr(1 - observed, 1 - expected + 1e-12)
    surprise = tries * divergence
    limit = np.log(2 * len(counts) * np.sum(tries) / FALSE_ALARM)
    return int(surprise.argmax()) if surprise.max() > limit else None


def check_actions(arrays: TransitionReader, steps: Transitions, stored: Any) -> Diagnosis | None:
    """A verdict if the actions fit neither in the env's units nor as scaled to [-1, 1].

    On the continuous probe an action only sets the probabilities of the moves, so a wrong action
    leaves every transition possible. It shows as outcomes that are too improbable.
    """
    bare, mdp = arrays.bare, arrays.mdp
    actions = arrays.continuous_actions(stored, steps.states.size)
    low, high = bare.action_space.low, bare.action_space.high
    readings = actions, low + (actions + 1) / 2 * (high - low)

    def fit(offset: int) -> bool:
        moved = (np.roll(each, offset * steps.states.shape[1], axis=0) for each in readings)
        return any(_evidence(bare, mdp, steps, each) < -np.log(FALSE_ALARM) for each in moved)

    if fit(0):
        return None
    summary = "The outcomes of the choices are far too improbable under the stored actions."
    for offset, side in ((1, "after"), (-1, "before")):
        if fit(offset):
            cause = Cause("shifted", f"so each observation has the actions of the step {side}")
            return failure("transitions", summary, [cause], ["ordinary"])
    note = "Store the action that step was given, with its noise, or that action scaled to [-1, 1]."
    return failure("transitions", summary, [], ["ordinary"], [note])


def _evidence(bare: Any, mdp: MDP, steps: Transitions, actions: Floats) -> float:
    """The log of a likelihood ratio against the actions.

    The rival gives each outcome the mean of two probabilities: under the stored action, and under
    moves drawn uniformly. If the actions are right, the ratio has a mean of 1, so by Markov's
    inequality it exceeds 1 / p with a probability of at most p.
    """
    states, next_states = steps.states.ravel(), steps.next_states.ravel()
    # A sample from a buffer may hold a transition twice, which is no new evidence.
    _, once = np.unique(np.c_[states, actions], axis=0, return_index=True)
    once = once[~steps.terminated.ravel()[once]]
    rows = mdp.row_of(states[once, None], np.arange(mdp.n_actions))
    leads_there = mdp.row_transitions[rows, next_states[once, None]]
    stored = (bare.move_probabilities(states[once], actions[once]) * leads_there).sum(axis=1)
    with np.errstate(divide="ignore"):
        return float(np.log((1 + leads_there.mean(axis=1) / stored) / 2).sum())
