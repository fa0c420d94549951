"""A small DQN and PPO in PyTorch, and Stable-Baselines3's own. All see one-hot observations."""

import copy
from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
from torch import nn

from planted.bugs import Planted, Snapshots

torch.set_num_threads(1)  # the networks are tiny
CHECKS = (256, 512, 768, 1024, 1536, 2048, 3072, 4096)  # steps


def _network(env: Any, outputs: int, bend: Any) -> Any:
    inputs = env.observation_space.shape[0]
    return nn.Sequential(
        nn.Linear(inputs, 64), bend(), nn.Linear(64, 64), bend(), nn.Linear(64, outputs)
    )


def _on_every_state(env: Any, network: Any) -> Any:
    with torch.no_grad():
        return network(torch.eye(env.observation_space.shape[0])).squeeze(-1).numpy()


def _descend(optimizer: Any, loss: Any) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def _columns(rows: list[Any]) -> list[Any]:
    return [
        torch.tensor(np.array(column), dtype=torch.float32) for column in zip(*rows, strict=True)
    ]


def dqn(env: Planted, seed: int) -> Snapshots:
    torch.manual_seed(seed)
    rng, online = np.random.default_rng(seed), _network(env, 4, nn.ReLU)
    optimizer, replay = torch.optim.Adam(online.parameters(), 1e-3), []
    seen = env.reset(seed=seed)[0]
    for step in range(CHECKS[-1]):
        if step % 128 == 0:
            frozen = copy.deepcopy(online).requires_grad_(False)
        explore = rng.random() < max(0.1, 1 - step / 1000)
        action = int(rng.integers(4) if explore else online(torch.tensor(seen)).argmax())
        after, reward, terminated, truncated, _ = env.step(action)
        replay.append((seen, action, reward, after, terminated))
        seen = env.reset()[0] if terminated or truncated else after
        if step % 4 == 3:
            s, a, r, s2, ended = _columns([replay[i] for i in rng.integers(len(replay), size=64)])
            target = r + env.gamma * frozen(s2).amax(1) * (1 - ended)
            _descend(optimizer, (online(s)[range(64), a.long()] - target).square().mean())
        if step + 1 in CHECKS:
            yield step + 1, {"q": _on_every_state(env, online)}


def ppo(env: Planted, seed: int) -> Snapshots:
    torch.manual_seed(seed)
    actor, critic = _network(env, 4, nn.Tanh), _network(env, 1, nn.Tanh)
    optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], 2e-3)
    rng, seen = np.random.default_rng(seed), env.reset(seed=seed)[0]
    for steps in range(256, CHECKS[-1] + 1, 256):
        logits, rollout = _on_every_state(env, actor), []
        for _ in range(256):
            action = int(np.argmax(seen @ logits + rng.gumbel(size=4)))
            after, reward, terminated, truncated, _ = env.step(action)
            rollout.append((seen, action, reward, after, terminated, terminated or truncated))
            seen = env.reset()[0] if terminated or truncated else after
        s, a, r, s2, ended, over = _columns(rollout)
        with torch.no_grad():
            before, values = actor(s).log_softmax(1)[range(256), a.long()], critic(s)[:, 0]
            advantages = r + env.gamma * critic(s2)[:, 0] * (1 - ended) - values
        for t in reversed(range(255)):
            advantages[t] += env.gamma * 0.95 * (1 - over[t]) * advantages[t + 1]
        for batch in torch.cat([torch.randperm(256) for _ in range(8)]).split(64):
            chosen = actor(s[batch]).log_softmax(1)[range(64), a[batch].long()]
            ratio, gain = (chosen - before[batch]).exp(), advantages[batch]
            error = critic(s[batch])[:, 0] - values[batch] - gain
            clipped = torch.min(ratio * gain, ratio.clamp(0.8, 1.2) * gain)
            _descend(optimizer, (0.5 * error.square() - clipped).mean())
        if steps in CHECKS:
            probs = _on_every_state(env, lambda seen: actor(seen).softmax(1))
            yield steps, {"values": _on_every_state(env, critic), "probs": probs}


def _stable_baselines(
    kind: Any, env: Planted, seed: int, checks: Any, **settings: Any
) -> Snapshots:
    agent = kind("MlpPolicy", env, gamma=env.gamma, seed=seed, device="cpu", **settings)
    for steps in checks:
        agent.learn(steps - agent.num_timesteps, reset_num_timesteps=False)
        if kind is sb3.DQN:
            yield steps, {"q": _on_every_state(env, agent.q_net)}
        else:
            probs = _on_every_state(
                env, lambda s: agent.policy.get_distribution(s).distribution.probs
            )
            yield (
                steps,
                {"values": _on_every_state(env, agent.policy.predict_values), "probs": probs},
            )


def sb3_dqn(env: Planted, seed: int) -> Snapshots:
    settings = {"learning_rate": 1e-3, "target_update_interval": 128, "buffer_size": CHECKS[-1]}
    return _stable_baselines(sb3.DQN, env, seed, CHECKS, **settings)


def sb3_ppo(env: Planted, seed: int) -> Snapshots:
    return _stable_baselines(sb3.PPO, env, seed, CHECKS[:-1], n_steps=256, learning_rate=1e-3)


def sb3_a2c(env: Planted, seed: int) -> Snapshots:
    return _stable_baselines(sb3.A2C, env, seed, (50, 100, 250, 500, 1000, 2000, 3000))


def sb3_ppo_defaults(env: Planted, seed: int) -> Snapshots:
    """One long rollout, fitted well: the nearest that correct code comes to a bug."""
    return _stable_baselines(sb3.PPO, env, seed, (2048, 4096))
