"""Writing any model as a CSV file that `load_model` reads, or as a graph in the DOT language."""

import os
from collections.abc import Hashable, Iterable
from itertools import chain
from typing import Any

import numpy as np

from gridworld_env.files import write_csv
from planners.adapters.agents import Reader
from planners.adapters.sources import Source, as_mdp
from planners.checks import ModelError, shown
from planners.models.spelling import write_name

MOST_OUTCOMES = 2000  # past this, `dot` takes minutes to lay out a picture that nobody can read
CHOSEN = 'color="#0b57d0", fontcolor="#0b57d0", penwidth=2.2'
PLAIN = 'color="#666666", fontcolor="#444444"'


def save_model(source: Source, path: str | os.PathLike[str]) -> None:
    """Write a model as a CSV file, with a line for each outcome.

    The file holds no discount and no start. A name that a spreadsheet would run or convert gets
    an apostrophe in front, which `load_model` removes. A model in costs is saved in costs.

    Args:
        source: An env that has `P`, a `P` table or an `MDP`.
        path: The file. An earlier one is replaced only once the new one is complete.

    Raises:
        ModelError: If two names would be saved as the same text.
        ValueError: If the file cannot be written.
    """
    mdp = as_mdp(source)
    state, action = np.divmod(mdp.rows, mdp.n_actions)
    kept = np.flatnonzero(~mdp.kinds.without_actions[state])
    taken = list(map(mdp.action_name, state[kept].tolist(), action[kept].tolist()))
    actions = _spellings(dict.fromkeys(taken))
    states = np.array(list(_spellings(map(mdp.state_name, range(mdp.n_states))).values()), object)
    heading, amounts = ("cost", 0.0 - mdp.reward) if mdp.costs else ("reward", mdp.reward)
    header = ("state", "action", "next_state", "probability", heading, "terminated")
    rows = zip(
        states[state[kept]],
        map(actions.__getitem__, taken),
        states[mdp.next_state[kept]],
        mdp.prob[kept].tolist(),
        amounts[kept].tolist(),
        mdp.terminated[kept].astype(int).tolist(),
        strict=True,
    )
    write_csv(path, chain([header], rows))


def _spellings(names: Iterable[Hashable]) -> dict[Hashable, str]:
    owners: dict[str, Hashable] = {}
    for name in names:
        if (text := write_name(name)) in owners:
            raise ModelError(
                f"{shown(owners[text])} and {shown(name)} would both be saved as {shown(text)}; "
                "rename one"
            )
        owners[text] = name
    return {name: text for text, name in owners.items()}


def to_dot(source: Source, policy: Any = None, values: Any = None) -> str:
    """Describe a model as a graph in the DOT language, which Graphviz draws.

    States are ovals, with a double border if they are terminal, and actions are boxes.

    Args:
        source: An `MDP`, a `P` table or an env with `P`, of at most 2,000 outcomes.
        policy: A policy whose actions are drawn in bold.
        values: (states,) numbers to write in the states.

    Returns:
        The text of the graph.

    Raises:
        ValueError: If the model is too large, or `policy` or `values` does not fit it.

    Example:
        >>> import planners
        >>> print(planners.to_dot({"a": {"go": [(1.0, "a", 2, False)]}}))
        digraph {
        ...
          s0a0 -> s0 [label="r=2", ...]
        }
    """
    reader = Reader(source)
    mdp = reader.mdp
    if len(mdp.reward) > MOST_OUTCOMES:
        raise ModelError(
            f"the model has {len(mdp.reward):,} outcomes, and a graph can show {MOST_OUTCOMES:,}; "
            "draw a smaller version of it"
        )
    if values is not None and np.shape(values) != (mdp.n_states,):
        raise ValueError(f"values have shape {np.shape(values)}; give one for each state")
    chosen = np.zeros(mdp.shape, bool)
    if policy is not None:
        rule = reader.policy(policy).rule(0)
        chosen = rule > 0 if rule.ndim == 2 else rule[:, None] == np.arange(mdp.n_actions)
    terminal = mdp.kinds.terminal

    lines = [
        "rankdir=LR",
        'node [fontname="Helvetica"]',
        'edge [fontname="Helvetica", fontsize=11]',
    ]
    for state in range(mdp.n_states):
        label = _quoted(
            mdp.state_name(state), *([] if values is None else [f"{values[state]:.4g}"])
        )
        lines.append(f"s{state} [label={label}, peripheries={1 + terminal[state]}]")
    for state, action in np.argwhere(mdp.available & ~terminal[:, None]).tolist():
        node, style = f"s{state}a{action}", CHOSEN if chosen[state, action] else PLAIN
        label = _quoted(mdp.action_name(state, action))
        lines.append(f"{node} [label={label}, shape=box, fontsize=11, height=0.25, {style}]")
        lines.append(f"s{state} -> {node} [arrowhead=none, weight=4, {style}]")
        for prob, arrival, reward, ended in mdp.outcomes(state, action):
            words = [f"p={prob:.3g}"] if prob < 1 else []
            words += [f"cost={-reward:g}" if mdp.costs else f"r={reward:g}"] if reward else []
            words += ["ends"] if ended and not terminal[arrival] else []
            lines.append(f"{node} -> s{arrival} [label={_quoted(' '.join(words))}, {style}]")
    return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _quoted(*lines: object) -> str:
    """A label in which no backslash, quote or HTML entity has any effect."""
    escapes = str.maketrans(
        {"\\": "\\\\", '"': '\\"', "&": "&amp;"} | dict.fromkeys(map(chr, range(32)), " ")
    )
    return '"' + "\\n".join(str(line).translate(escapes) for line in lines) + '"'
