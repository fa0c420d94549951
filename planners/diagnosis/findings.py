"""The mistakes that `audit` names: what the code does, how to fix it, and how that is reported."""

from typing import NamedTuple

from planners.diagnosis.diagnosis import Cause, Diagnosis
from planners.diagnosis.td_target import MISTAKES

_OWN = [
    # In stored transitions.
    Cause(
        "observations-aliased",
        "stored observations share their memory, so a later one overwrote an earlier one",
        "store a copy of each observation, before obs = next_obs",
    ),
    Cause(
        "observation-not-advanced",
        "the observation is not replaced by the next one after a step",
        "set obs = next_obs at the end of each step",
    ),
    Cause(
        "reset-observation-dropped",
        "an episode's first step is stored with the last observation of the episode before",
        "store the observation that reset returns",
    ),
    Cause(
        "reward-clipped",
        "the rewards are clipped",
        "store each reward as step returns it; turn clipping off for this test",
    ),
    Cause(
        "reward-rounded",
        "the rewards are stored as integers",
        "give the array of rewards a float type, and do not round them",
    ),
    Cause(
        "actions-shifted",
        "the stored actions are not the ones that the env was given",
        "store the same number that is passed to step",
    ),
    Cause(
        "shifted",
        "the stored columns are not aligned",
        "store the observation from before a step with all that this same step returns",
    ),
    Cause(
        "n-step-crosses-episodes",
        "n-step returns run on into the next episode",
        "end each return at the first step that is terminated or truncated",
    ),
    # In advantages.
    Cause(
        "trace-crosses-episodes",
        "an episode's last advantage takes in the first advantage of the next episode",
        "multiply the advantage that is carried back by 1 - (terminated or truncated)",
    ),
    Cause(
        "trace-crosses-envs",
        "advantages are carried from one env into another",
        "run the recursion along the time axis of a (steps, envs) array, from 0 in each env",
    ),
    Cause(
        "trace-runs-forward",
        "each advantage takes in that of the step before, not that of the step after",
        "run the recursion from the last step to the first",
    ),
    Cause(
        "trace-without-gamma",
        "the trace decays by lambda alone",
        "multiply the advantage that is carried back by gamma * gae_lambda",
    ),
    Cause(
        "wrong-lambda",
        "the trace decays at the wrong rate",
        "multiply the advantage that is carried back by gamma * gae_lambda",
    ),
    Cause(
        "done-mask-shifted",
        "the mask for the end of an episode is off by one step",
        "mask step t with the flags that step t returned",
    ),
    Cause(
        "rollout-end-not-bootstrapped",
        "the rollout's last step is treated as the end of an episode",
        "bootstrap from the value of the observation that follows the last step",
    ),
    Cause(
        "rollout-end-wrong-state",
        "the rollout's last step bootstraps from the wrong value",
        "bootstrap from the value of the observation that follows the last step",
    ),
    Cause(
        "advantage-sign-flipped",
        "the advantages have the wrong sign",
        "subtract the value from the return, not the return from the value",
    ),
    Cause(
        "baseline-not-subtracted",
        "these are returns, from which the values were not subtracted",
        "use advantages = returns - values",
    ),
    Cause(
        "returns-from-standardised-advantages",
        "the advantages are standardised before the values are added",
        "make returns = advantages + values first, and standardise only for the actor's loss",
    ),
]
_CAUSES = {cause.name: cause for cause in _OWN}


class Finding(NamedTuple):
    cause: Cause
    share: float = 1.0  # of the faulty transitions that it explains
    example: int = 0  # the flat index of one of them
    alike: tuple[str, ...] = ()  # mistakes that explain them just as well


def cause(name: str, detail: str = "") -> Cause:
    """A mistake's words, with a detail on the form that it takes here. `diagnose` has some."""
    words = _CAUSES.get(name) or MISTAKES[name].cause
    return words._replace(what=f"{words.what}, {detail}") if detail else words


def failure(
    summary: str, found: list[Finding], notes: list[str], table: tuple[tuple[str, ...], ...] = ()
) -> Diagnosis:
    """The verdict on faulty data. `found` has the chief mistake first, and may be empty."""
    if not found:
        verdict = f"{summary}, and no known mistake explains that."
        return Diagnosis(False, None, verdict, tuple(notes), table)
    (chief, _, _, alike), others = found[0], [finding.cause for finding in found[1:]]
    remarks = [f"Also {other.name}: {other.what}; {other.fix}." for other in others]
    remarks += [f"On these data it looks the same as {', '.join(alike)}."] if alike else []
    verdict = f"{chief.name}: {chief.what}. {summary}."
    also = tuple(other.name for other in others)
    return Diagnosis(False, chief.name, verdict, (*notes, *remarks), table, chief.fix, alike, also)
