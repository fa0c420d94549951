"""Train learners with and without planted bugs, and count how often `diagnose` is right.

Needs the `deep` extra. Exits with 1 if under 90% of the bugs are named, or sound code is accused.
"""

import argparse
import pickle
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
from planted import deep, tabular
from planted.bugs import BUGS, Planted, Snapshots

import planners

PROBE = "gridworld_env:BellmanGridProbe-v0"
TABULAR = [tabular.q_learning, tabular.sarsa, tabular.double_q]
TABULAR += [tabular.sarsa_lambda, tabular.actor_critic]
DEEP = [deep.dqn, deep.ppo, deep.sb3_dqn, deep.sb3_ppo, deep.sb3_a2c]
ELSEWHERE = ("classic", "cliff", "frozenlake")  # for sound code alone

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, default=10)
parser.add_argument("--keep", type=Path, help="a folder for what is learned, to judge it again")
options = parser.parse_args()
Learner = Callable[[Planted, int], Snapshots]


def make(world: str, observation: str = "index") -> Any:
    if world == "probe":
        return gym.make(PROBE, observation=observation)
    return gym.make("gridworld_env:BellmanGrid-v0", world=world)


def trained(world: str, learner: Learner, bug: str | None, seed: int) -> list[Any]:
    """What the learner had at each check, as `diagnose`'s keywords."""
    kept = options.keep and options.keep / f"{world}-{learner.__name__}-{bug}-{seed}.pickle"
    if kept and kept.exists():
        snapshots = pickle.loads(kept.read_bytes())
    else:
        env = make(world, "index" if learner in TABULAR else "onehot")
        snapshots = list(learner(Planted(env, bug, seed, env.unwrapped.gamma), seed))
        if kept:
            options.keep.mkdir(parents=True, exist_ok=True)
            kept.write_bytes(pickle.dumps(snapshots))
    return [keywords for _, keywords in snapshots]


def measure(world: str, learner: Learner, bugs: tuple[str, ...] = ()) -> Counter[str]:
    """A bug is judged at the end of training, and sound code at every check."""
    env, counts = make(world), Counter[str]()
    for seed in range(options.seeds):
        for bug in bugs:
            named = planners.diagnose(env, **trained(world, learner, bug, seed)[-1]).mistake
            counts.update({bug: named == bug, "misnamed": named not in (bug, None), "bugs": 1})
        sound = [planners.diagnose(env, **held) for held in trained(world, learner, None, seed)]
        accused = sum(found.mistake is not None for found in sound)
        counts.update(ok=int(sound[-1].ok), accused=accused, checks=len(sound))
    cells = [str(counts[name]) if bugs else "" for name in (*BUGS, "misnamed")]
    cells += [str(counts["ok"]), f"{counts['accused']} of {counts['checks']}"]
    print(f"| {learner.__name__} on {world} | {' | '.join(cells)} |", flush=True)
    return counts


print(f"| Runs of {options.seeds} | {' | '.join(BUGS)} | misnamed | sound: ok | sound: accused |")
rows = [measure("probe", learner, BUGS) for learner in TABULAR + DEEP]
rows += [measure("probe", deep.sb3_ppo_defaults)]
for world in ELSEWHERE:
    rows += [measure(world, tabular.double_q), measure(world, tabular.actor_critic)]
total = sum(rows, Counter[str]())
named = sum(total[bug] for bug in BUGS)
print(f"Named {named} of {total['bugs']} bugs; accused {total['accused']} of {total['checks']}.")
sys.exit(named < 0.9 * total["bugs"] or total["accused"] > 0)
