import re
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import planners
from gridworld_env import BellmanGridEnv
from planners.app.study.equation import Equation

SWEEP_2 = np.array([0, 0.72, 1, 0, 0, -1, 0, 0, 0])  # of the lesson's world


def backup(state, basis=SWEEP_2, world="lesson", moves=4, **keywords):
    env = BellmanGridEnv(world, moves=moves)
    return Equation(env.world, planners.as_mdp(env), state, basis, **keywords)


def test_the_centre_at_the_third_sweep():
    worked = backup(4, swept=True)
    assert worked.as_table().best == [3]
    text = worked.as_text().splitlines()
    assert text[0].startswith("Cell (1, 1)")
    assert text[0].endswith("from the sweep before)")
    assert text[-6:] == [
        "   up = 0.8 × (0 + 0.9 × 0.720)     to 0,1",
        "      + 0.1 × (0 + 0.9 × 0.000)     to 1,1",
        "      + 0.1 × (0 + 0.9 × (-1.000))  to 1,2",
        "      = 0.428",
        "",
        "V = max(0.065, -0.090, -0.655, 0.428) = 0.428",
    ]


def test_the_same_as_a_table_with_a_column_for_each_outcome():
    table = backup(4).as_table()
    assert table.heads == [
        ["", "to 1,1", "to 2,1", "to 0,1", "to 1,2", ""],
        ["", "0 + 0.9 × 0.000", "0 + 0.9 × 0.000", "0 + 0.9 × 0.720", "0 + 0.9 × (-1.000)", ""],
        ["", "= 0.000", "= 0.000", "= 0.648", "= -0.900", "Q"],
    ]
    assert table.rows[3] == [
        "up",
        "0.1 × 0.000",
        "",
        "+ 0.8 × 0.648",
        "+ 0.1 × (-0.900)",
        "= 0.428",
    ]


def test_the_same_in_latex():
    latex = backup(4).as_latex()
    assert latex.splitlines()[-4:-2] == [
        r"&\quad + 0.1 \times (0 + 0.9 \times (-1.000)) && \text{to 1,2} \\",
        r"&= \mathbf{0.428}",
    ]
    assert latex.isascii()
    assert r"$\gamma$" in latex
    assert r"\tfrac{1}{3} \times" in backup(4, np.zeros(16), "frozenlake").as_latex()
    assert r"\times (-7.2 \cdot 10^{-9}))" in backup(4, SWEEP_2 * -1e-8).as_latex()
    assert r"(-\infty)" in backup(4, np.full(9, -np.inf)).as_latex()


@pytest.mark.parametrize(
    ("taken", "verdict"),
    [
        (1, "V = Q(down) = -0.090 under"),
        ([0.5, 0, 0, 0.5], "V = 0.5 × 0.065 + 0.5 × 0.428 = 0.247 under"),
    ],
)
def test_a_policys_backup(taken, verdict):
    assert backup(4, taken=taken).as_table().verdict.startswith(verdict)


@pytest.mark.parametrize(("world", "moves"), [("windy", 9), ("classic", 5), ("teleports", 8)])
def test_every_cells_terms_add_up_to_the_solvers_q(world, moves):
    solution = planners.solve(BellmanGridEnv(world, moves=moves))
    for state in range(0, len(solution.q), 3):
        rows = backup(state, solution.values, world, moves).as_table().rows
        for (_, *terms, total), q in zip(rows, solution.q[state], strict=False):
            assert by_hand(" ".join(terms)) == pytest.approx(q, abs=0.01)
            assert float(total[2:]) == pytest.approx(q, abs=0.01)


def by_hand(words):
    """The exact sum of the printed numbers."""
    text = re.sub(r"[\d.]+(e[-+]\d+)?", r"Fraction('\g<0>')", words)
    return eval(text.replace("×", "*"), {"Fraction": Fraction})


@settings(max_examples=25)
@given(
    st.sampled_from(["frozenlake", "classic", "cliff"]),
    st.integers(0, 2**16),
    st.sampled_from([1e-7, 0.01, 1, 300]),
    st.sampled_from([None, 2]),
)
def test_each_sum_comes_out_right_by_hand(world, seed, size, decimals):
    env, rng = BellmanGridEnv(world), np.random.default_rng(seed)
    basis, probs = size * rng.normal(size=env.world.size), np.full(4, 0.25)
    worked = Equation(env.world, planners.as_mdp(env), 6, basis, taken=probs, decimals=decimals)
    table, text = worked.as_table(), " ".join(re.sub(r" to \S+", "", row) for row in worked.rows())
    sums = re.findall(r"[a-z]+ = (.*?) = (\S+)", text)
    sums += [(" ".join(terms), total[2:]) for _, *terms, total in table.rows]
    sums += [(terms, total[2:]) for _, terms, total in [*zip(*table.heads, strict=True)][1:-1]]
    assert len(sums) > 8
    if decimals is None:
        sums.append(re.match(r"V = (.*) = (\S+) under", table.verdict).groups())
    for terms, total in sums:
        half_a_last_digit = Fraction(10) ** Decimal(total).as_tuple().exponent / 2
        assert abs(by_hand(terms) - Fraction(total)) <= half_a_last_digit


def test_a_small_gain_can_be_seen_unless_it_is_within_the_error():
    basis = np.array([0, 0.5, 0, 0, 0, 0, 0, 0.500002, 0])
    verdict = backup(4, basis).as_table().verdict
    assert verdict == "V = max(0.090000, 0.360001, 0.090000, 0.360000) = 0.360001"
    tied = backup(4, basis, error=1e-6).as_table()
    assert [tied.rows[action][-1] for action in tied.best] == ["= 0.360", "= 0.360"]


def test_cells_with_nothing_to_work_out():
    assert (
        backup(3).as_text() == backup(3).as_latex() == "Cell (1, 0) is a wall: nothing enters it."
    )
    assert "pit: it pays on entry" in backup(5, world="intro").as_text()
    assert backup(37, np.zeros(48), "cliff").as_text() == (
        "Cell (3, 1) sends the agent straight on to (3, 0): it never stands here."
    )
    assert backup(5).as_table().heads[0][1] == "ends"
