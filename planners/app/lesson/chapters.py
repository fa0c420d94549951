"""The chapters of the lesson. No result is typed in: each is computed as the chapter is read."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

import planners
from gridworld_env import Action, BellmanGridEnv, World, load_world
from planners.app.study.equation import Equation
from planners.app.study.parameters import env_of, searchable


class Working(NamedTuple):
    """Lines of arithmetic, or a small table, to be shown as they are."""

    lines: list[str]


class Figure(NamedTuple):
    """A picture in the docs, and tables in the terminal."""

    caption: str
    world: World
    layers: dict[str, Any]


class Command(NamedTuple):
    """A shell command that reproduces the chapter's result."""

    line: str


Block = str | Working | Figure | Command
Chapter = Iterator[Block]


# Each outcome is (probability, next state, reward, terminated).
TRIP: dict[str, dict[str, Any]] = {
    "home": {"walk": [(1, "park", -1, False)], "bus": [(1, "station", -2, False)]},
    "park": {"climb": [(1, "school", -6, True)], "cross": [(1, "station", -2, False)]},
    "station": {"tram": [(1, "school", -1, True)]},
    "school": {},
}
CENTRE, BESIDE_GOAL = 4, 1  # states of the 3x3 world


def _solved(caption: str, name: str, **settings: Any) -> tuple[planners.Solution, Figure]:
    env = BellmanGridEnv(name, **settings)
    solution = planners.solve(env)
    layers = {"values": solution.values, "policy": solution.optimal_actions}
    return solution, Figure(caption, env.world, layers)


def _listed(numbers: Any) -> str:
    return ", ".join(f"{round(number, 2):g}" for number in numbers)


def _working(state: int, values: Any, *actions: Action, **settings: Any) -> Working:
    env = BellmanGridEnv("lesson", **settings)
    backup = Equation(env.world, planners.as_mdp(env), state, values, digits=3)
    return Working(list(backup.rows(actions, ["as meant", "a slip", "a slip"])))


def _pit(policy: Any, **settings: Any) -> float:
    """The probability that an episode which starts in the centre ends in the pit."""
    return planners.grade(BellmanGridEnv("lesson", start=(1, 1), **settings), policy).p_pit or 0.0


def _centre_leaves(action: Action, name: str, **settings: Any) -> float:
    """The first value of a setting, going up, at which the centre gives up an action."""
    found = planners.breakpoints(*searchable(load_world("lesson", **settings), name))
    changes = zip(found.values, found.policies, found.policies[1:], strict=False)
    return next(at for at, old, new in changes if old[CENTRE] == action != new[CENTRE])


def purpose() -> Chapter:
    yield (
        "Some choices come in a chain: what you do now decides where you choose next. Richard "
        "Bellman's method, dynamic programming, finds the best chain without trying them all. It "
        "asks one small question in every place: how much reward can you get from here, at best?"
    )
    yield (
        "A place where you can be is a state, and something that you can do there is an action. "
        "On this trip to school each state has its own actions. The school has none: it is a "
        "terminal state, where the trip ends. Every action has a reward; here it is minus the "
        "minutes that it takes. States, actions, where they lead and what they pay make up a "
        "Markov decision process, or MDP. Markov means that what happens next depends only on the "
        "state and the action, not on how you got there."
    )
    yield Working(
        [
            f"{state:<8} {action:<6} leads to {arrival:<8} reward {reward}"
            for state, actions in TRIP.items()
            for action, [(_, arrival, reward, _)] in actions.items()
        ]
    )
    solution = planners.solve(TRIP, gamma=1)
    values, policy = solution.named_values, solution.named_policy
    yield (
        f"Work backward. From the station the best total is {values['station']:g}. Knowing that, "
        "the park and home each need only compare their own two actions."
    )
    yield Working(
        [
            f"{s:<8} best total {values[s]:>2g}" + (f", by {policy[s]}" if TRIP[s] else "")
            for s in TRIP
        ]
    )
    yield Command(
        'python -c "import planners; from planners.app.lesson.chapters import TRIP; '
        'print(planners.solve(TRIP, gamma=1).named_values)"'
    )


def reward_and_value() -> Chapter:
    solution, figure = _solved(
        "Every cell is worth the reward that it leads to", "corridor", gamma=1
    )
    yield (
        "A reward is what one step pays. A value is what a state is worth: all the rewards that "
        "are still to come, if you act well from there."
    )
    yield (
        "In this corridor the agent starts at S, and only the goal G pays. The start's reward is "
        f"{figure.world.living_reward:g}, yet its value is {solution.start_value:g}. In the grids "
        "of this lesson, a cell pays when the agent leaves it. So the agent takes one last step "
        "from G, and G is worth 1. The school was worth 0, because nothing was paid after arriving."
    )
    yield figure
    yield (
        "To an agent that looked only at the next reward, every action at the start would look "
        "the same. That is why we work out values."
    )
    yield Command("bellman-grid solve corridor --gamma 1")


def discount() -> Chapter:
    flat, _ = _solved("", "corridor", gamma=1)
    sloped, figure = _solved("With a discount the values slope toward the goal", "corridor")
    yield (
        f"Counting back from the goal, those values were {_listed(flat.values[:1:-1])}. They are "
        "correct, but they do not show the way: "
        "stepping away from the goal looks as good as stepping toward it."
    )
    yield (
        "So let a reward count for less the later it comes. Each step of delay multiplies it by "
        f"the discount, called gamma. At gamma {sloped.gamma:g} the same cells are worth "
        f"{_listed(sloped.values[:1:-1])}, so the agent can move toward higher values."
    )
    yield figure
    yield Command("bellman-grid solve corridor --gamma 0.9")


def the_equation() -> Chapter:
    env = BellmanGridEnv("corridor")
    solution, gamma = planners.solve(env), env.gamma
    rewards = planners.rollout(env, solution.policy)[0].rewards
    terms = [f"{gamma**step:.2f} × {reward:g}" for step, reward in enumerate(rewards)]
    yield (
        "The return of a trip is a sum: each reward on the way, times gamma once for every step "
        "before it. Here nothing is random, so a state's value is just the return from it. The sum "
        f"has {len(rewards)} rewards: {len(rewards) - 1} for the moves to G, and one for leaving G."
    )
    yield Working(["V(start) = " + " + ".join(terms), f"{'=':>10} {solution.values[0]:.2f}"])
    yield (
        "Everything after the first term is the same kind of sum for the next cell, times gamma. "
        "So the long sum can be written as one step:"
    )
    yield Working(
        [
            "V(here)  = reward + gamma × V(next)",
            f"V(start) = {rewards[0]:g} + {gamma:g} × {solution.values[1]:.2f} "
            f"= {solution.values[0]:.2f}",
        ]
    )
    yield "This is Bellman's equation, for an agent with no choices in a world with no randomness."
    yield Command("bellman-grid solve corridor")


def optimality() -> Chapter:
    solution, figure = _solved("Values spread from the goal", "lesson", slip=0)
    yield (
        "Now there are choices. This world has a wall (#), a goal (G) that pays 1 and a pit (P) "
        "that pays -1. The best path has a useful property: what remains of it, from any cell on "
        "it, is the best path from that cell. So each cell takes its best action:"
    )
    yield Working(["V(here) = max over actions of (reward + gamma × V(next))"])
    spread = np.unique(solution.values.round(9))[::-1][1:5]
    yield (
        "Start with every value at 0 and apply this to all the cells, again and again. Each pass "
        f"is a sweep, and carries the goal's value one cell further: {_listed(spread)}. "
        "Sweeping until the values converge is called value iteration."
    )
    yield figure
    yield (
        "The max gives the value: how good the best action is. The argmax gives the action: which "
        "one that was. The arrows are the argmax, and two in a cell are a tie. Taking the argmax "
        "is called being greedy with respect to the values, and once they have converged "
        "it is optimal."
    )
    yield Command("bellman-grid solve lesson --slip 0")


def plan_and_policy() -> Chapter:
    def with_plan(env: BellmanGridEnv) -> tuple[str, float]:
        plan = planners.plan(BellmanGridEnv(env.world.without_slip()))
        steps = np.repeat(np.array(plan)[:, None], env.world.size, axis=1)
        names = ", ".join(Action(action).name.lower() for action in steps[:-1, 0])
        return names, planners.grade(env, steps).p_goal or 0.0

    def with_policy(env: BellmanGridEnv) -> float:
        return planners.grade(env, planners.solve(env).policy).p_goal or 0.0

    robot, icy = BellmanGridEnv("corridor", slip={"stay": 0.2}), BellmanGridEnv("lesson")
    plan, success = with_plan(robot)
    yield (
        "So far the world was deterministic: an action always did the same thing. A plan, a fixed "
        f"list of actions, was enough. In the corridor it is: {plan}."
    )
    yield (
        "Now take a robot that falls one time in five, and gets up where it was. That world is "
        f"stochastic. The plan reaches the goal with a probability of only {success:.2f}. "
        "What works is a policy: an action for every state, so that the robot looks where it is "
        f"before it moves. Its probability is {with_policy(robot):.2f}."
    )
    plan, success = with_plan(icy)
    yield (
        "From here on the floor is slippery: a move goes as meant 80% of the time, and to each "
        f"side 10%. A move into a wall or the edge stays put. The plan ({plan}) now arrives with "
        f"a probability of {success:.2f}, and the best policy with {with_policy(icy):.2f}."
    )
    yield Figure(
        "A policy has an answer wherever a slip may lead",
        icy.world,
        {"policy": planners.solve(icy).optimal_actions},
    )
    yield Command("bellman-grid rollout lesson --seed 3")


def backups() -> Chapter:
    env = BellmanGridEnv("lesson")
    first, second, third = islice(planners.value_sweeps(env), 3)
    yield (
        "With slips this is a Markov decision process in full: each action has several outcomes, "
        "each with its probability. The action is worth their expectation: their average, weighted "
        "by those probabilities. That number is called Q, and working it out is a backup. Value "
        "iteration backs up every cell in each sweep."
    )
    yield Working(
        [
            "Q(here, action) = sum of probability × (reward + gamma × V(next))",
            "V(here)         = max over actions of Q(here, action)",
        ]
    )
    yield (
        "Sweep 1 gives the goal and the pit their values. "
        "Sweep 2 reaches the cell left of the goal:"
    )
    yield _working(BESIDE_GOAL, first, Action.RIGHT)
    yield (
        "Sweep 3 reaches the centre. Going up may slip into the pit; "
        "going left bumps the wall, and cannot."
    )
    yield _working(CENTRE, second, Action.UP, Action.LEFT)
    yield Figure("After three sweeps", env.world, {"values": third})
    q = planners.backup(env, second, gamma=1)[CENTRE]
    yield (
        f"A common mistake is to forget the discount in this step, which gives {q[Action.UP]:.2f} "
        f"and {q[Action.LEFT]:.2f}."
    )
    yield Command("bellman-grid solve lesson --sweeps 3 --show q")


def shortest_and_optimal() -> Chapter:
    solution, figure = _solved("", "lesson")
    q = solution.q[CENTRE]
    yield (
        "Keep sweeping, and the values converge. The shortest way from the centre is straight up, "
        "past the pit. The careful move is left into the wall, until a slip carries the agent "
        f"clear. Up is worth {q[Action.UP]:.2f} and left {q[Action.LEFT]:.2f}: at gamma "
        f"{solution.gamma:g}, waiting costs more than the risk does."
    )
    yield Figure(
        "The optimal Q of each action",
        figure.world,
        {"q": solution.q, "policy": solution.optimal_actions},
    )
    patient, figure = _solved("At gamma 0.99 the centre bumps the wall", "lesson", gamma=0.99)
    hasty, q = _solved("", "lesson", slip=0)[0].policy, patient.q[CENTRE]
    yield (
        f"A more patient agent decides otherwise. Above gamma "
        f"{_centre_leaves(Action.UP, 'gamma'):.3f} bumping the wall wins; "
        f"at {patient.gamma:g}, left has {q[Action.LEFT]:.2f} and up {q[Action.UP]:.2f}."
    )
    yield figure
    yield (
        f"From the centre, the shortest way ends in the pit with a probability of "
        f"{_pit(hasty):.2f}, and this policy with {_pit(patient.policy):.2f}. Optimal does not "
        "mean shortest, or safest: it means the highest expected return."
    )
    yield Command("bellman-grid solve lesson --breakpoints gamma")


def living_penalty() -> Chapter:
    penalty = load_world("intro").living_reward
    yield (
        "Make every step cost something, and waiting costs more. This is the living penalty, or "
        f"lifespan penalty. Try {penalty:g}. A common mistake is to use that number as the value "
        "of the centre and of the cell below it. For the cell above, it takes the value from "
        "sweep 2 in chapter 7, which had no penalty. Then it works out Q for going left:"
    )
    _, values = islice(planners.value_sweeps(BellmanGridEnv("lesson")), 2)
    values[[CENTRE, CENTRE + 3]] = penalty
    yield _working(CENTRE, values, Action.LEFT)
    solution, figure = _solved(
        "The risky move is back", "lesson", gamma=0.99, living_reward=penalty
    )
    q = solution.q[CENTRE]
    yield (
        "This puts a reward where a value belongs, which is the confusion that chapter 2 "
        "warned against. So its result is not the value of the move. The penalty belongs in the "
        "reward of every step. Solved that way, even the patient agent at gamma "
        f"{solution.gamma:g} goes up again: the risky move is worth {q[Action.UP]:.2f}, "
        f"against {q[Action.LEFT]:.2f}."
    )
    yield figure
    yield Command(
        f"bellman-grid solve lesson --living-reward {penalty:g} --gamma 0.99 --backup 1,1"
    )
    yield (
        "With a large enough penalty, walking on costs more than falling into the pit. "
        "At gamma 0.9, below a living reward of "
        f"{_centre_leaves(Action.RIGHT, 'living_reward'):.2f}, the agent in the centre steps into "
        "the pit on purpose. An agent does what the rewards say, not what you meant by them."
    )
    yield Command("bellman-grid solve lesson --breakpoints living-reward")


def beyond() -> Chapter:
    env, steps = env_of(load_world("lesson")), 20_000
    grade = planners.grade(env, planners.q_learning(env, steps, seed=0).policy)
    yield (
        "Value iteration needs the whole Markov decision process, with its probabilities. If "
        "nobody tells the agent those, it can learn by trying: after each step it moves Q a little "
        "toward reward + gamma × V(next), and over many steps the slips average out. That is "
        f"Q-learning. After {steps:,} steps here, its "
        f"policy earns {grade.expected_return:.2f} of a possible {grade.optimal_return:.2f}. The "
        "gap is called regret, and because this world's right answer is known, it is exact."
    )
    yield (
        "Size is the other obstacle. The same equation solves a map of millions of cells (try "
        "the world rooms:1000). When states are too many to list, as in chess, a neural network "
        "stands in for the table, and is trained on this same equation."
    )
    yield Command("bellman-grid learn lesson --steps 20000")


CHAPTERS = [
    ("Markov decision processes", purpose),
    ("Reward is not value", reward_and_value),
    ("The discount", discount),
    ("The equation", the_equation),
    ("Optimality and value iteration", optimality),
    ("A plan and a policy", plan_and_policy),
    ("Backups with probabilities", backups),
    ("Shortest against optimal", shortest_and_optimal),
    ("The living penalty", living_penalty),
    ("Beyond", beyond),
]
