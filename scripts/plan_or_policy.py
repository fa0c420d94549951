"""The way that would be best without slips, against the optimal policy, on a slippery floor."""

import gymnasium as gym

import gridworld_env
import planners

world = gridworld_env.load_world("lesson", gamma=0.99, start=(1, 1))
slippery = gym.make("BellmanGrid-v0", world=world)
firm = gym.make("BellmanGrid-v0", world=world.without_slip())

print("The plan without slips:", [gridworld_env.Action(a).name for a in planners.plan(firm)])
for name, env in (("No-slip plan", firm), ("Optimal policy", slippery)):
    policy = planners.solve(env).policy
    grade = planners.grade(slippery, policy)
    print(f"\n{name}: worth {grade.expected_return:.3f}, ends in the pit {grade.p_pit:.1%}")
    print(gridworld_env.describe(world, policy=policy))
