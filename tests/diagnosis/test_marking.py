"""Homework with known mistakes, from a value iteration that shares no code with ours."""

from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal

import gymnasium as gym
import numpy as np
import pytest
from helpers import make
from hypothesis import given, settings
from hypothesis import strategies as st

import planners
from planners import diagnose
from planners.diagnosis.marking import mark
from planners.diagnosis.task import Task


def homework(env, gamma=None, sweeps=400, backup=None, policy=None, in_place=False):
    """Q after some sweeps over `P`."""
    P, gamma = env.unwrapped.P, gamma or env.unwrapped.gamma
    P = [P[state] for state in range(len(P))]
    backup = backup or (lambda reward, later, done: reward + gamma * later * (not done))
    values, q = [0.0] * len(P), np.zeros((len(P), 4))
    for _ in range(sweeps):
        seen, before = values if in_place else values.copy(), values.copy()
        for s, menu in enumerate(P):
            row = [sum(p * backup(r, seen[n], done) for p, n, r, done in menu[a]) for a in range(4)]
            q[s], values[s] = row, max(row) if policy is None else float(policy[s] @ row)
        if np.allclose(values, before, 0, 1e-7):
            break
    return q


def exit_world(**settings):
    return make("classic", **{"gamma": 0.9, "reward_on": "exit", **settings})


MISTAKEN = {
    "other-reward-convention": lambda: homework(exit_world(reward_on="entry")),
    "living-reward-forgotten": lambda: homework(exit_world(living_reward=0)),
    "living-reward-flipped": lambda: homework(exit_world(living_reward=0.04)),
    "slip-forgotten": lambda: homework(exit_world(slip=0)),
    "slip-to-each-side": lambda: homework(exit_world(slip=0.4)),
    "slip-three-ways": lambda: homework(
        exit_world(slip=dict.fromkeys(["left", "right", "back"], 0.2 / 3))
    ),
    "reward-discounted": lambda: homework(
        exit_world(), backup=lambda r, later, done: 0.9 * (r + later * (not done))
    ),
    "terminated-ignored": lambda: homework(exit_world(), backup=lambda r, v, _: r + 0.9 * v),
    "wrong-gamma": lambda: homework(exit_world(), gamma=0.81),
    "stopped-early": lambda: homework(exit_world(), sweeps=5, in_place=False),
    "actions-reordered": lambda: homework(exit_world())[:, [3, 2, 1, 0]],
}


@pytest.mark.parametrize("name", MISTAKEN)
def test_each_mistake_is_named_from_q_and_from_values(name):
    task, q = Task.of(exit_world()), MISTAKEN[name]()
    found = mark(task, "q", q.round(3))
    assert (found.ok, found.mistake, found.alike) == (False, name, ())
    assert mark(task, "values", q.max(1)).mistake == (None if "actions" in name else name)


def test_a_mistake_is_named_though_the_sweeps_stopped_a_little_short():
    found = mark(Task.of(exit_world()), "values", homework(exit_world(slip=0.4), sweeps=22).max(1))
    assert (found.mistake, "last digits" in str(found)) == ("slip-to-each-side", True)


def test_no_gamma_is_fitted_to_one_number():
    assert mark(Task.of(make("SG")), "values", np.array([0.8584, 0])).mistake is None


def test_the_lessons_048_is_the_discount_forgotten_once():
    task = Task.of(make("lesson"), sweeps=3)
    table = np.array([0.52, 0.78, 1, np.nan, 0.43, -1, 0, 0, 0])
    assert mark(task, "values", table).ok
    table[4] = 0.48
    found = mark(task, "values", table)
    assert found.mistake == "discount-forgotten-once"
    assert found.table[1:] == (("row 1, column 1", "0.48", "0.43"),)
    assert found.share_right == 7 / 8


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"sweeps": 3}, None),
        ({"sweeps": 2}, "stopped-early"),
        ({"sweeps": 4}, "too-many-sweeps"),
        ({"sweeps": 3, "in_place": True}, "swept-in-place"),
    ],
)
def test_sweeps_under_a_policy(settings, name):
    env, uniform = make("corners"), np.full((16, 4), 0.25)
    values = homework(env, policy=uniform, **settings).mean(1).round(2)
    found = mark(Task.of(env, policy=uniform, sweeps=3), "values", values)
    assert (found.ok, found.mistake) == (name is None, name)


def test_precision_follows_the_table_unless_it_is_set():
    task = Task.of(make("cliff", gamma=0.99))
    three_figures = np.array([float(f"{value:.3g}") for value in task.answer.values])
    assert mark(task, "values", three_figures).ok
    assert not mark(task, "values", three_figures, decimals=2).ok
    corridor = Task.of(make("corridor"))
    assert not mark(corridor, "values", np.array([1, 0.7, 0.8, 0.9, 1])).ok
    assert (
        mark(corridor, "values", np.array([0.65, 0.72, 0.81, 0.9, 1])).mistake == "digits-cut-off"
    )


def test_slips_of_copying_and_blanks():
    task = Task.of(make("intro"))
    grid = task.answer.values.reshape(3, 3).round(3)
    assert mark(task, "values", grid[::-1].ravel()).mistake == "upside-down"
    assert mark(task, "values", grid.T.ravel()).mistake == "transposed"
    grid[0, 2], grid[2, 0] = 1, np.nan  # an ending may show its reward
    assert mark(task, "values", grid.ravel()).verdict.startswith("Incomplete: 1 of")
    grid[2, 0] = 0.2
    assert "None of the usual" in str(mark(task, "values", grid.ravel()))
    with pytest.raises(ValueError, match="no values"):
        mark(task, "values", np.full(9, np.nan))


def test_any_of_tied_actions_is_right_unless_they_go_round_for_ever():
    task = Task.of(make("S./.G", slip=0))
    for actions in ([1, 1, 2, 0], [2, 1, 2, 3]):
        assert mark(task, "policy", np.eye(4, dtype=bool)[actions]).ok
    found = mark(task, "policy", np.eye(4, dtype=bool)[[0, 1, 2, 0]])
    assert [row[0] for row in found.table[1:]] == ["row 0, column 0"]
    lake = Task.of(gym.make("FrozenLake-v1", desc=["SFG"], is_slippery=False), 1)
    assert mark(lake, "policy", np.eye(4, dtype=bool)[[2, 0, 0]]).mistake == "never-ends"
    assert mark(lake, "policy", np.eye(4, dtype=bool)[[2, 2, 0]]).ok


def test_a_policy_shows_a_mistake_too():
    env = make("classic")
    chosen = np.eye(4, dtype=bool)[homework(make("classic", slip=0)).argmax(1)]
    found = mark(Task.of(env), "policy", chosen)
    assert "slip-forgotten" in (found.mistake, *found.alike)


def test_one_sweep_is_too_many_where_none_is_asked_for():
    env = make("corners")
    found = mark(Task.of(env, sweeps=0), "values", homework(env, sweeps=1).max(1))
    assert (found.mistake, found.alike) == ("too-many-sweeps", ())


def by_hand(env, sweeps, places, rounding):
    """Value iteration in decimal arithmetic, with the values rounded after each sweep."""

    def exact(number):
        return Decimal(f"{number:.12g}")

    P, gamma, values = env.unwrapped.P, exact(env.unwrapped.gamma), [0] * len(env.unwrapped.P)

    def backup(outcomes):
        return sum(
            exact(p) * (exact(r) + gamma * values[n] * (not end)) for p, n, r, end in outcomes
        )

    for _ in range(sweeps):
        best = (max(backup(P[state][action]) for action in range(4)) for state in range(len(P)))
        values = [value.quantize(Decimal(10) ** -places, rounding) for value in best]
    return np.array(values, float)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.sampled_from(["lesson", "intro", "classic"]),
    st.sampled_from([2, 5, 7, 12, None]),
    st.sampled_from([2, 3]),
    st.sampled_from([ROUND_HALF_UP, ROUND_HALF_EVEN]),
)
def test_a_sheet_that_was_rounded_at_each_sweep_is_right(world, sweeps, places, rounding):
    env = make(world)
    sheet = by_hand(env, sweeps or 40, places, rounding)
    assert diagnose(env, values=sheet, sweeps=sweeps, decimals=places).ok


@pytest.mark.parametrize("rest", [[0.07, 0.13], [0.06, 0.12]])
def test_half_way_may_be_rounded_up_or_down(rest):
    env = make("S....G", gamma=0.5, slip=0, living_reward=0)
    assert diagnose(env, values=[*rest, 0.25, 0.5, 1, 0], sweeps=5).ok


def test_no_mistake_is_named_from_a_last_digit():
    env, sheet = make("lesson"), np.array([0.74, 0.85, 1, 0, 0.57, -1, 0.37, 0.45, 0.24])
    assert "as by hand" in str(diagnose(env, values=sheet, sweeps=7))
    for state in (0, 1, 4, 6, 7, 8):
        for slip in (-0.01, 0.01):
            found = diagnose(env, values=(sheet + slip * np.eye(9)[state]).round(2), sweeps=7)
            assert found.mistake is None
    found = diagnose(env, values=planners.solve(env, horizon=10).values.round(2), sweeps=12)
    assert (found.ok, found.mistake) == (False, None)


def test_a_teacher_sets_the_tolerance():
    env = make("classic")
    early = homework(env, sweeps=16)
    assert diagnose(env, values=early.max(1)).mistake == "stopped-early"
    assert diagnose(env, values=early.max(1), tol=0.01).ok
    assert "within 0.01. Marked as" in diagnose(env, q=early, tol=0.01, learned=False).verdict
    assert "Judged as learned" in diagnose(env, q=early, tol=0.01).verdict
    assert not diagnose(env, values=early.max(1) + 0.02, tol=0.01).ok
    second_best = planners.solve(env).policy.copy()
    second_best[10] = 3  # up, which loses 0.019
    marks = [diagnose(env, policy=second_best, tol=tol, learned=False) for tol in (0.01, 0.02)]
    assert [found.ok for found in marks] == [False, True]


@pytest.mark.parametrize("world", ["lesson", "teleports"])
@pytest.mark.parametrize("decimals", [1, 2, 16])
def test_a_float32_table_gets_the_same_marks(world, decimals):
    env = make(world)
    values = planners.solve(env).values.round(decimals)
    found = diagnose(env, values=values.astype(np.float32))
    assert (found.ok, found.verdict) == (True, diagnose(env, values=values).verdict)


def test_the_share_is_of_the_open_cells_whatever_the_terminal_ones_show():
    task = Task.of(make("intro"))
    sheet = task.answer.values.round(2)
    sheet[0] = 5
    for shown in (0, np.nan, 7):
        sheet[[2, 5]] = shown
        assert mark(task, "values", sheet).share_right == 5 / 6


def test_one_wrong_entry_fails_a_table_that_is_marked():
    env = make("intro")
    best = planners.solve(env)
    q = best.q.copy()
    q[4, 0] -= 0.01
    assert diagnose(env, q=q, learned=False).table[1][0] == "row 1, column 1, left"
    assert diagnose(env, q=q, decimals=0).ok
    assert diagnose(env, policy=best.policy, learned=False).ok
    assert not diagnose(env, policy=lambda _: 2, learned=False).ok


def test_a_function_is_marked_in_states_that_no_episode_reaches():
    env = make("SG#.", gamma=0.9)
    assert diagnose(env, values=planners.solve(env).values.__getitem__).ok


@pytest.mark.parametrize(
    ("changes", "sweeps"), [({}, None), ({"slip": 0}, None), ({"gamma": 1}, 2), ({}, 3)]
)
def test_it_says_what_check_says(run, changes, sweeps):
    values = planners.solve(make("lesson", **changes), horizon=sweeps).values.round(3)
    np.savetxt("v.csv", values.reshape(3, 3), "%.3f", ",")
    options = ["--sweeps", 2] if sweeps else []
    status, out, _ = run("solve", "lesson", "--check", "v.csv", *options)
    found = diagnose(make("lesson"), values=values.reshape(3, 3), sweeps=sweeps and 2, decimals=3)
    assert status == (not found.ok)
    assert " ".join(
        str(found).replace("Marked as worked out, entry by entry.", "").split()
    ) in " ".join(out.split())
