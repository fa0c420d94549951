import json
import re
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from helpers import make
from PIL import Image

import planners
from gridworld_env import builtin_names, load_world


def test_alone_it_solves_intro_and_plays_in_the_terminal(run):
    status, out, _ = run()
    assert status == 0
    for words in (
        "gamma 0.9, slip 0.2, living reward -0.1",
        "0.908",
        "↑",
        "0.122816",
        "Reached the",
    ):
        assert words in out


def test_json_is_strict(run):
    out = run("solve", "SG#.", "--slip", 0, "--gamma", 1, "--json")[1]
    answer = json.loads(out, parse_constant=pytest.fail)
    assert answer["values"] == [[1, 0, None, None]]
    assert (answer["policy"][0][0], answer["policy"][0][2]) == (2, None)
    assert answer["q"][0][0] == pytest.approx([0.9, 0.9, 1, 0.9])
    assert (answer["settings"]["gamma"], answer["error_bound"] <= 1e-6) == (1, True)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("lesson --sweeps 3 --show q", "0.428"),
        ("frozenlake --horizon 100", "0.744190"),
        ("S.G --slip stay=0.5 --show visits", "2.000"),
        ("classic --reward-on exit --start 0,0", "0.811558"),
        ("classic --breakpoints living-reward", "-0.022145  "),
        ("lesson --breakpoints gamma --between 0.96 1 --json", "[0.97313"),
        ("--csv corridor", "0.81"),
        ("corridor --csv --show q", "0,3,0.7"),
    ],
)
def test_solve(run, words, expected):
    status, out, _ = run("solve", *words.split())
    assert (status, expected in out) == (0, True)


def test_pictures_are_saved(run):
    assert run("solve", "classic", "--png", "a.png", "--size", 300)[0] == 0
    assert 300 < Image.open("a.png").width < 380
    assert run("rollout", "--gif", "a.gif", "--seed", 1, "--size", 200)[0] == 0
    assert Image.open("a.gif").n_frames > 10


def test_a_rollout_stands_beside_the_exact_value(run):
    out = run("rollout", "classic", "--episodes", 2000, "--seed", 0)[1]
    mean, error = map(float, re.search(r"episodes: (\S+) ± (\S+)", out).groups())
    assert "Exact value within 100 steps: 0.7453" in out
    assert abs(mean - 0.7453) < 4 * error < 0.03
    assert run("rollout", "classic", "--episodes", 2000, "--seed", 0)[1] == out


@pytest.mark.parametrize(
    "text",
    [
        "→→G\n#↑P\n→↑←\n",
        "> > G\r\n# ^ P\r\n> ^ <",
        "right,right,\n,up,\nright,up,left",
        "[[2 2 0]\n [0 3 0]\n [2 3 0]]",
    ],
)
def test_a_given_policy_is_evaluated(run, text):
    Path("p.txt").write_bytes(text.encode())
    assert "Under this policy the start is worth 0.122816" in run("solve", "--policy", "p.txt")[1]


@pytest.mark.parametrize(
    "text",
    [
        ".67 .91 0\n# .51 0\n.12 .28 .01",
        "\ufeff0,675;0,908;+1\r\n;0,509;−1\r\n0,123;0,279;0,012\r\n",
        "Homework,,,\n,,,\n.67,.91,0,\n\n#,.51,0,\n.12,.28,.01,\n,,,\n",
        "array([[0.67, 0.91, 0.  ], [0.  , 0.51, 0.  ], [0.12, 0.28, 0.01]])",
        "| | 0 | 1 | 2 |\n|---|---|---|---|\n"
        "| 0 | .67 | .91 | G |\n| 1 | | .51 | P |\n| 2 | .12 | .28 | .01 |",
        "My answer\n0.7,0.9,G\n#,0.5,P\n0.1,0.3,0.0\n",
        "[[0.67, 0.91, 0.0],\n [0.0, 0.51, 0.0],\n [0.12, 0.28, 0.01]]",
        "Values\n   0 1 2\n0 0.675 0.908 0.000\n1 # 0.509 0.000\n2 0.123 0.279 0.012",
    ],
)
def test_a_right_table_is_marked_right(run, text):
    Path("v.txt").write_bytes(text.encode())
    status, out, _ = run("solve", "--check", "v.txt")
    assert (status, "Right" in out) == (0, True)


def ignoring_the_flag():
    P = make("lesson").unwrapped.P
    return {s: {a: [(*o[:3], False) for o in row] for a, row in P[s].items()} for s in P}


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (lambda: planners.solve(make("lesson", reward_on="entry")).values, "rewards on entry"),
        (lambda: planners.solve(make("lesson", gamma=1)).values, "no discount"),
        (lambda: planners.solve(make("lesson", slip=0)).values, "no slips"),
        (lambda: planners.solve(ignoring_the_flag(), 0.9).values, "terminated flag"),
        (lambda: planners.solve(make("lesson")).values.reshape(3, 3)[::-1], "upside down"),
        (lambda: list(islice(planners.value_sweeps(make("lesson")), 4))[-1], "after 4 sweeps"),
        (
            lambda: planners.solve(make("lesson")).values + np.eye(9)[7] / 100,
            "row 2, column 1: 0.484 should be 0.474.\nNone",
        ),
    ],
)
def test_a_wrong_table_is_explained(run, values, cause):
    np.savetxt("v.csv", values().reshape(3, 3), "%.3f", ",")
    status, out, _ = run("solve", "lesson", "--check", "v.csv")
    assert (status, cause in out, out.count("reproduces")) == (1, True, 1)


@pytest.mark.parametrize(
    ("words", "text", "status", "expected"),
    [
        ("corridor", "1 1 1 1 G", 1, "no discount"),
        ("corridor", ".65 .72 .81 .9 1", 1, "cut off"),
        ("lesson --sweeps 2", "0 0.72 1\n# 0 -1\n0 0 0", 0, "Right"),
        ("lesson --sweeps 2", "0 0.80 1\n# 0 -1\n0 0 0", 1, "no discount"),
    ],
)
def test_marking(run, words, text, status, expected):
    Path("v.txt").write_text(text)
    result = run("solve", *words.split(), "--check", "v.txt")
    assert (result[0], expected in result[1]) == (status, True)


def test_a_narrow_terminal_gets_the_whole_cliff(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = run("solve", "cliff")[1].splitlines()
    assert max(map(len, lines)) <= 80
    assert ["3", "↑", *"C" * 10, "G"] in [line.split() for line in lines]
    assert any(line.endswith("-1.00") for line in lines)


def test_our_own_csv_reads_back(run):
    run("solve", "classic", "--csv", "v.csv")
    run("solve", "classic", "--show", "policy", "--csv", "p.csv")
    assert run("solve", "classic", "--check", "v.csv")[0] == 0
    assert "start is worth 0.745308; at best" in run("solve", "classic", "--policy", "p.csv")[1]


def test_worlds(run):
    assert all(name in run("worlds")[1] for name in builtin_names())
    assert "Sutton and Barto" in run("worlds", "cliff", "--slip", 0.1, "--save", "mine.toml")[1]
    assert load_world("mine.toml") == load_world("cliff", slip=0.1)


def test_text_from_a_file_stays_text(run):
    Path("w.toml").write_text(
        'name = "[red]a\\u001b[2J"\ndescription = "\\u001b]0;b\\u0007"\nmap = "SG"'
    )
    for command in ("solve", "worlds", "rollout"):
        out = run(command, "w.toml")[1]
        assert "[red]a" in out
        assert "\x1b" not in out


def test_learn(run):
    status, out, _ = run("learn", "--steps", 3000, "--seeds", 2, "--plot", "regret.png")
    assert status == 0
    assert len(re.findall(r"\n\w+ +[▁-█]{50} +0\.\d{4}", out)) == 3
    assert Image.open("regret.png").width > 500


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("solve S../.G", "row 1, column 2"),
        ("solve Mine.xlsx", "a spreadsheet as .csv"),
        ("solve --png a.pdf", "end the name in .png"),
        ("solve absent.txt", "absent.txt"),
        ("solve --slip 1.5", "slip is 1.5"),
        ("solve --gamma nan", "gamma is nan"),
        ("solve --gamma high", "'high' is not a number"),
        ("solve --start 9", "ROW,COL"),
        ("solve --png nowhere/a.png", "no folder nowhere"),
        ("solve classic --living-reward 0.1 --png a.png", "earns without end"),
        ("solve --png a.png --size 3", "size is 3"),
        ("solve --sweeps 2 --horizon 2", "do not go together"),
        ("solve --check map.csv", "has 1 rows"),
        ("solve --csv map.csv", "could be the world"),
        ("solve map.csv --csv map.csv", "overwritten"),
        ("rollout --episodes 0", "--episodes"),
        ("explore", "needs a display"),
        ("lesson 11", "11"),
        ("sweep --gamma 1:0:0.1", "range 1:0:0.1 is empty"),
        ("sweep --learner sarsa --seed 0:9999 --gamma 0:1:0.001", "limit"),
        ("worlds intro --save mine.txt", ".toml"),
        ("solv", "no command 'solv'"),
        ("--gamma 1 solve", "after 'solve'"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, words, expected):
    Path("map.csv").write_text("S,,G\n")
    status, out, err = run(*words.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert expected in err
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"map.csv": "S,,G\n"}


@pytest.mark.parametrize(
    ("chapter", "numbers"),
    [
        (3, ["1, 1, 1", "1, 0.9, 0.81"]),
        (5, ["0.9, 0.81, 0.73, 0.66"]),
        (6, ["0.41"]),
        (7, ["= 0.72", "= 0.43", "= 0.06", "0.48 and 0.07"]),
        (8, ["0.57", "0.53", "0.973", "0.12"]),
        (9, ["= -0.02", "-1.58"]),
    ],
)
def test_the_lessons_numbers(run, chapter, numbers):
    text = " ".join(run("lesson", chapter)[1].split())
    assert [number for number in numbers if number not in text] == []
