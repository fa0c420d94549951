"""Value iteration written by hand on the env's model, then checked against the planner."""

import numpy as np

import gridworld_env
import planners

env = gridworld_env.BellmanGridEnv("classic")
prob, next_state, reward, terminated, _ = env.model  # each (states, actions, outcomes)

values = np.zeros(env.world.size)
for _sweep in range(100):
    q = (prob * (reward + env.gamma * values[next_state] * ~terminated)).sum(axis=2)
    values = q.max(axis=1)

print(gridworld_env.describe(env.world, values, policy=q.argmax(axis=1)))
print(f"Furthest from the proven answer: {np.abs(values - planners.solve(env).values).max():.6f}")
