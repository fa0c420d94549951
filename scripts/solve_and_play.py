"""Solve the default world, and watch the policy play in a window."""

import gymnasium as gym

import gridworld_env
import planners

env = gym.make("BellmanGrid-v0", render_mode="human")
grid = env.unwrapped
assert isinstance(grid, gridworld_env.BellmanGridEnv)

solution = planners.solve(env)
print(gridworld_env.describe(grid.world, solution.values, solution.optimal_actions))

grid.overlay(values=solution.values, policy=solution.optimal_actions)
for episode in planners.rollout(env, solution.policy, episodes=3, seed=0):
    earned = planners.discounted_return(episode.rewards, solution.gamma)
    print(f"{len(episode.actions)} steps, return {earned:.3f}")
print(f"On average the return is {solution.start_value:.3f}")
env.close()
